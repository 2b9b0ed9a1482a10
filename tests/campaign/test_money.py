"""An order's money is spent once, and no round that was paid for is lost."""

import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.config.reading import read_config
from tests import sweeps
from tests.campaign import tools, vendor
from tests.campaign.jobs import ITEMS, bought, pairs, start
from tests.campaign.vendor import cli


def lose_the_ledger():
    Path("pilot.csv.ledger").unlink()


def cut_the_ledger():
    lines = Path("pilot.csv.ledger").read_text().splitlines(keepends=True)
    Path("pilot.csv.ledger").write_text("".join(lines[:300]))


def join_the_files():
    rows = vendor.answers(pd.read_csv("r1.csv"))
    counts = pd.crosstab([rows.id, rows.tweet], rows.label).add_prefix("n_").reset_index()
    pd.concat([pd.read_csv("pilot.csv"), counts]).to_csv("all.csv", index=False)
    return ["all.csv"]


def edit_the_order():
    for path in map(Path, ("job/order.json", "order.json")):
        order = json.loads(path.read_text())
        order["order"]["lines"][0] |= {"items": 500, "cost": 50}
        path.write_text(json.dumps(order))


def mistype_the_ledger():
    return ["pilot.csv", "d1.csv", "--ledger", "pilot.ledger"]


@pytest.mark.parametrize("order", ["job", "order.json"])
@pytest.mark.parametrize(
    "mishap", [lose_the_ledger, cut_the_ledger, join_the_files, edit_the_order, mistype_the_ledger]
)
def test_a_spent_order_is_not_spent_again(job, mishap, order):
    shutil.copy("job/order.json", "order.json")
    asked = {"pool": "pool.csv", "order": order, "random": True}
    assert bs.next_round("pilot.csv", output="r1.csv", **asked).cost == 100
    tools.write(
        tools.vendors_ids if order == "job" else tools.filled_in,
        vendor.answers(pd.read_csv("r1.csv")),
        "d1.csv",
    )
    files = mishap() or ["pilot.csv", "d1.csv"]
    try:
        again = bs.next_round(files[:2], **asked, **{"ledger": files[3]} if files[3:] else {})
    except bs.InputError as error:
        assert any(word in str(error) for word in ("ledger", "edited", "Unmatched"))
    else:
        assert again.cost == 0


def test_asking_again_adds_no_money_unless_it_is_meant(job, tiny_model):
    rows = vendor.answers(job.next(600).table)
    start(tiny_model, budget=110)
    assert (job.status().budget, job.status().left) == (110, 50)
    job.receive(rows)
    with pytest.raises(bs.InputError, match="600 labels that this data lacks"):
        start(tiny_model)
    assert job.advise().budget == 50 and job.status().left == 50
    assert job.advise(30).owned_labels == 1_950
    assert (job.status().budget, job.status().spent, job.status().left) == (90, 60, 30)


def test_an_order_of_another_pilot_is_refused(job):
    vendor.pilot(ITEMS[1_000:1_450], "other.csv")
    shutil.copy("job/order.json", "order.json")
    for order, pool in (("job", "pool.csv"), ("order.json", "pool.csv")):
        assert (
            "other items"
            in cli("next", "other.csv", "--pool", pool, "--order", order, status=2).stderr
        )


def test_redo_cannot_erase_a_round_that_was_delivered(job):
    rows = vendor.answers(job.next(100).table)
    job.receive(rows.assign(label=rows.label + "s"))
    assert "--redo" not in cli("next", "job", status=2).stderr
    cli("next", "job", "--redo", status=2)
    assert job.receive(rows).labels == 100
    assert "has been delivered" in cli("next", "job", "--redo", status=2).stderr


def test_labels_of_a_withdrawn_round_are_not_lost(job):
    rows = vendor.answers(job.next(100).table)
    job.next(10, redo=True)
    assert "--redo replaced" in " ".join(job.receive(rows).reasons)
    job.receive(accept=True)
    assert bought() == pairs(rows) and job.status().spent == 10


def test_of_two_commands_at_once_one_places_the_round(job):
    runs = [
        subprocess.Popen(
            [*sweeps.COMMAND, "next", "job", "-o", f"{n}.csv"], stderr=subprocess.DEVNULL
        )
        for n in "ab"
    ]
    assert sorted(run.wait() for run in runs) == [0, 2]
    [listed] = map(pd.read_csv, Path().glob("[ab].csv"))
    assert job.status().outstanding_labels == len(listed)


def test_init_needs_no_budget(job, tiny_model):
    job.receive(vendor.answers(job.next(300).table))
    cli("init", "job", "-o", "sweeps/job.yaml")
    config = read_config("sweeps/job.yaml")
    assert (config.costs.budgets, config.costs.label_cost, config.models[0].path) == (
        [70],
        0.1,
        str(tiny_model),
    )
    assert len(bs.load(config.data[0])) == 750


def test_a_misspelt_focus_places_no_round(job):
    assert 'Did you mean "broom"' in cli("next", "job", "--focus", "brom", status=2).stderr
    assert job.status().spent == 0


def test_the_receipt_and_advise_agree_on_an_orders_last_part(items, tiny_model):
    gain = start(tiny_model, "trial").order.gain.estimate
    start(tiny_model, tolerance=gain / 2)
    job = bs.Campaign("job")
    job.receive(vendor.answers(job.next(900).table)[["id", "label"]])
    receipt, advice = job.status(), job.advise()
    assert receipt.still_to_gain.estimate < gain / 2
    assert receipt.go_on and advice.verdict == "buy"
