"""An order's money is spent once, and no round that was paid for is lost."""

import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor
from tests.campaign.jobs import ITEMS, bought, pairs, start
from tests.campaign.vendor import cli


def test_an_edited_order_is_not_spent(job):
    order = json.loads((path := Path("job/order.json")).read_text())
    order["order"]["lines"][0] |= {"items": 500, "cost": 50}
    path.write_text(json.dumps(order))
    assert "may have been edited" in cli("next", "job", status=2).stderr
    path.unlink()
    assert job.next(random=True).cost == 100


def test_a_new_order_pays_for_just_the_labels_that_had_not_come(job):
    deep = bs.Campaign("deep")
    wanted = deep.next(random=True)
    depth = wanted.table.labels_to_buy
    assert depth.min() > 1
    rows = vendor.answers(wanted.table).rename(columns={"who": "annotator"})
    first = rows.groupby("id").head(1)
    deep.receive(first[["id", "annotator", "label"]], accept=True)
    deep.advise(1_000)
    prices = 3 * (wanted.table.labels_so_far == 0) + 0.1 * depth
    left = pytest.approx(1_000 - (prices * (depth - 1) / depth).sum())
    assert deep.status().left == left
    deep.receive(rows.drop(first.index)[["id", "annotator", "label"]], accept=True)
    assert deep.status().left == left


def test_a_withdrawn_round_gives_its_money_back_to_the_order_that_took_it_over(job):
    job.next(600)
    job.advise(80)
    assert job.status().left == 20
    assert job.next(100, redo=True).left == 70


def test_asking_again_adds_no_money_unless_it_is_meant(job, tiny_model):
    rows = vendor.answers(job.next(600).table)
    start(tiny_model, budget=110)
    receipt = job.status()
    assert (receipt.budget, receipt.left) == (110, 50)
    job.receive(rows)
    with pytest.raises(bs.InputError, match="600 labels that this data lacks"):
        start(tiny_model)
    assert job.advise().budget == 50 and job.status().left == 50
    assert job.advise(30).owned_labels == 1_950
    receipt = job.status()
    assert (receipt.budget, receipt.spent, receipt.left) == (90, 60, 30)


def test_a_campaign_with_rounds_keeps_its_pilot(job, tiny_model):
    job.next(10)
    vendor.pilot(ITEMS[1_000:1_450])
    with pytest.raises(bs.InputError, match="rounds for another pilot"):
        start(tiny_model)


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
    config = bs.Config(**yaml.safe_load(Path("sweeps/job.yaml").read_text()))
    assert (config.costs.budgets, config.costs.label_cost, config.models[0].path) == (
        [70],
        0.1,
        str(tiny_model),
    )
    assert len(bs.load(Path("sweeps", config.data[0].path))) == 750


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


def test_a_policys_round_keeps_to_its_labels_beside_a_test_set(items, tiny_model):
    tests = start(tiny_model, detect=0.15).test_set
    for extra in (0, 50):
        labels = tests.items * tests.labels_per_item + extra
        placed = bs.Campaign("job").next(labels, policy=bs.Uniform(5), redo=True)
        assert placed.table.labels_to_buy.sum() == labels


def test_corrections_stay_with_their_pilot(job, tiny_model):
    doubtful = job.review()
    job.receive(doubtful.assign(label=doubtful.suggested))
    corrected = bs.load("job").digest
    assert corrected != bs.load("pilot.csv").digest
    start(tiny_model)
    assert bs.load("job").digest == corrected
    vendor.pilot(ITEMS[:400])
    with pytest.raises(bs.InputError, match="another pilot"):
        start(tiny_model)
