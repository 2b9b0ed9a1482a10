"""Loose files, a ledger and an order, as earlier releases wrote them, become a campaign."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import budgetsweep as bs
from budgetsweep.hashing import digest
from tests import sweeps
from tests.campaign import tools, vendor
from tests.campaign.jobs import ITEMS, labels_of, pairs
from tests.campaign.vendor import cli

ORDER = ["--pool", "pool.csv", "--order", "order.json"]


def write_ledger(wanted, number=1, reason="random", order="order.json"):
    """Append a round to the ledger, in the documented form of the last release."""
    name = ""
    if order:
        advice = json.loads(Path(order).read_text())
        lines = [list(line.values()) for line in advice["order"]["lines"]]
        name = digest(advice["owned_items"], advice["owned_labels"], lines, None)
    with Path("pilot.csv.ledger").open("a") as ledger:
        for row in wanted.itertuples():
            line = {
                "id": row.id,
                "round": number,
                "reason": reason,
                "labels_before": row.labels_so_far,
                "labels": row.labels_to_buy,
                "price": 0.1 * row.labels_to_buy,
                "order": name,
                "line": 0 if order else None,
                "texts": [] if row.labels_so_far else [row.tweet],
            }
            ledger.write(json.dumps(line) + "\n")


@pytest.fixture
def rows(job):
    """The answers to a first round of 400 labels, of the order for 1,000 in order.json."""
    shutil.copy("job/order.json", "order.json")
    wanted = job.next(400).table
    write_ledger(wanted)
    answers = vendor.answers(wanted)
    tools.write(tools.filled_in, answers, "d1.csv")
    return answers


def bought(folder):
    pilot = bs.load(pd.read_csv("pilot.csv"))
    return labels_of(bs.load(folder)) - labels_of(pilot)


@pytest.mark.parametrize(
    "shape", [tools.filled_in, tools.label_studio, tools.argilla, tools.mturk, tools.ids_alone]
)
def test_the_labels_and_the_money_carry_over(rows, shape):
    ledger = Path("pilot.csv.ledger").read_bytes()
    cli("migrate", "pilot.csv", tools.write(shape, rows[:300], "d1.out"), *ORDER, "-o", "new")
    assert bought("new") == pairs(rows[:300])
    receipt = bs.Campaign("new").status()
    assert (receipt.spent, receipt.left, receipt.outstanding_labels) == (40, 60, 100)
    assert bs.Campaign("new").receive(rows[300:], accept=True).labels == 100
    rest = bs.Campaign("new").next(random=True)
    assert (rest.number, rest.cost, rest.left) == (2, 60, 0)
    assert not set(rest.table.id) & set(rows.id)
    assert Path("pilot.csv.ledger").read_bytes() == ledger


@pytest.mark.parametrize(
    "line",
    [
        "inspect pilot.csv",
        "advise pilot.csv d1.csv --budget 10 --pool pool.csv",
        "next pilot.csv d1.csv --pool pool.csv --order order.json --random",
        "next pilot.csv d1.csv",
        "init d1.csv pilot.csv",
        "annotators pilot.csv --label n_bike,n_broom,n_pen --label-map pen=ink --nominal",
        "forecast renamed.csv --ledger pilot.csv.ledger",
    ],
)
def test_an_old_command_stops_and_prints_a_line_that_works(rows, line):
    shutil.copy("pilot.csv", "renamed.csv")
    words = vendor.migrate_line(cli(*line.split(), status=2).stderr)
    cli(*words)
    data = bs.load(words[-1])
    assert data.counts.sum() == 3 * 450 + 400 * ("d1.csv" in line)
    assert ("ink" in data.classes) == ("ink" in line)
    assert vendor.ordered(words[-1]).id.tolist() == rows.id.tolist()
    assert "a campaign already" in cli(*words, status=2).stderr


def test_python_and_sweeps_stop_too(rows, tiny_model):
    for call in (
        lambda: bs.load("pilot.csv"),
        lambda: bs.load(pd.read_csv("pilot.csv"), ledger="pilot.csv.ledger"),
        lambda: bs.next_round(pd.read_csv("pilot.csv"), order="order.json"),
        lambda: sweeps.finished(sweeps.config(tiny_model, "out", data="pilot.csv")),
    ):
        with pytest.raises(bs.InputError, match=r"budgetsweep[ .]migrate"):
            call()


def test_a_delivery_beside_its_pilot_is_sent_to_receive(rows):
    Path("pilot.csv.ledger").unlink()
    assert "receive CAMPAIGN" in cli("inspect", "pilot.csv", "d1.csv", status=2).stderr


def lose_the_ledger():
    Path("pilot.csv.ledger").unlink()


def cut_the_ledger():
    lines = Path("pilot.csv.ledger").read_text().splitlines(keepends=True)
    Path("pilot.csv.ledger").write_text("".join(lines[:100]))


def edit_the_order():
    order = json.loads(Path("order.json").read_text())
    order["order"]["lines"][0] |= {"items": 2_000, "cost": 200}
    Path("order.json").write_text(json.dumps(order))


def mistype_the_ledger():
    return ["--ledger", "pilot.ledger"]


def join_the_files(rows, path="all.csv", times=1):
    counts = (times * pd.crosstab([rows.id, rows.tweet], rows.label)).add_prefix("n_").reset_index()
    pd.concat([pd.read_csv("pilot.csv"), counts]).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (lose_the_ledger, "not ordered"),
        (cut_the_ledger, "not ordered"),
        (edit_the_order, "edited"),
        (mistype_the_ledger, "Check --ledger"),
    ],
)
def test_a_spent_order_does_not_come_back_as_unspent(rows, mishap, message):
    more = mishap() or []
    done = cli("migrate", "pilot.csv", "d1.csv", *ORDER, *more, "-o", "new", status=None)
    assert done.exit_code and message in done.stderr
    assert not Path("new").exists()


def test_joined_files_need_their_ledger_named(rows):
    joined = join_the_files(rows)
    assert "pass for a random sample" in bs.load(joined).reading.notes[-1]
    assert "Name its ledger" in cli("migrate", joined, *ORDER, "-o", "new", status=2).stderr
    campaign = bs.migrate(joined, "new", order="order.json", ledger="pilot.csv.ledger")
    assert bought("new") == pairs(rows) and campaign.next(pool="pool.csv", random=True).cost == 60
    shutil.rmtree("new")
    with pytest.raises(bs.InputError, match="round 1 twice over"):
        bs.migrate(join_the_files(rows, times=2), "twice", ledger="pilot.csv.ledger")


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_campaign_that_was_kept_beside_the_files_catches_up_with_them(rows, is_joined):
    disputed = pd.read_csv("pilot.csv")[:30].assign(labels_so_far=3, labels_to_buy=1)
    write_ledger(disputed, 2, "chosen", order=None)
    files = [join_the_files(rows)] if is_joined else ["pilot.csv", "d1.csv"]
    with pytest.raises(bs.InputError, match="Give -o job"):
        bs.migrate(files, "new", order="job", ledger="pilot.csv.ledger")
    receipt = bs.migrate(files, "job", order="job", ledger="pilot.csv.ledger").status()
    assert bought("job") == pairs(rows)
    assert (receipt.rounds, receipt.spent, receipt.left, receipt.outstanding) == (2, 43, 60, 3)


def test_an_order_of_another_pilot_is_refused(rows):
    vendor.pilot(ITEMS[1_000:1_450], "other.csv")
    for order, output in (("job", "job"), ("order.json", "new")):
        done = cli("migrate", "other.csv", "--order", order, "-o", output, status=None)
        assert done.exit_code and ("other items" in done.stderr or "not ordered" in done.stderr)
    Path("not.json").write_text(json.dumps({"verdict": "buy"}))
    done = cli("migrate", "other.csv", "--order", "not.json", "-o", "new", status=2)
    assert "is not an order" in done.stderr


def test_an_order_stays_spent_when_its_wording_changes(rows):
    order = json.loads(Path("order.json").read_text())
    Path("order.json").write_text(json.dumps(order | {"notes": [], "sentence": "Buy."}))
    assert bs.migrate(["pilot.csv", "d1.csv"], "new", order="order.json").status().left == 60


def test_an_order_notices_labels_that_are_read_in_another_way(items, tiny_model):
    vendor.named_pilot(items[:450])
    reading = {"label_map": {"pen": "ink"}, "exclude": ["c"]}
    order = bs.advise("pilot.csv", 300, pool="pool.csv", tolerance=0, model=tiny_model, **reading)

    def first_round(folder, **options):
        campaign = bs.migrate("pilot.csv", folder, pool="pool.csv", order=order, **options)
        return campaign.next(model=tiny_model)

    with pytest.raises(bs.InputError, match=r'class "ink".*--label-map'):
        first_round("a")
    assert "left out 450 labels" in first_round("b", label_map=reading["label_map"]).notes[0]
    assert "left out" not in "".join(first_round("c", **reading).notes)


def test_a_delivery_that_is_passed_twice_is_noticed(rows):
    data = bs.load(bs.migrate(["pilot.csv", "d1.csv", "d1.csv"], "new").folder)
    assert data.counts.sum() == 3 * 450 + 400 and "listed twice" in " ".join(data.reading.notes)
    shutil.rmtree("new")
    shutil.copy("d1.csv", "copy.csv")
    pd.read_csv("d1.csv")[::-1].to_csv("sorted.csv", index=False)
    for twin in ("copy.csv", "sorted.csv"):
        with pytest.raises(bs.InputError, match="Pass each delivery once"):
            bs.migrate(["pilot.csv", "d1.csv", twin], "twice")


def test_a_shuffled_delivery_stops_it_until_it_is_accepted(rows):
    shuffled = rows.assign(label=np.random.default_rng(0).permutation(rows.label))
    words = ["migrate", "pilot.csv", tools.write(tools.filled_in, shuffled, "d1.csv"), "-o", "new"]
    assert "follow the texts only" in cli(*words, status=1).stderr and not Path("new").exists()
    cli(*words, "--accept")
    assert bought("new") == pairs(shuffled)


def test_rounds_without_an_order_make_a_campaign_that_can_get_one(job, tiny_model):
    wanted = job.next(200).table
    write_ledger(wanted, reason="chosen", order=None)
    files = [tools.write(tools.ids_alone, vendor.answers(wanted)[:150], "d1.csv"), "pilot.csv"]
    options = {"text": "tweet", "label": "n_*", "layout": "counts"}
    campaign = bs.migrate(files, "new", pool="pool.csv", **options)
    assert bs.load("new").is_chosen.sum() == 150
    receipt = campaign.status()
    assert (receipt.spent, receipt.left, receipt.outstanding_labels) == (20, 0, 50)
    assert "There is no order" in Path("new/report.html").read_text()
    assert campaign.export("model", model=tiny_model).facts["base_model"] == "tiny"
    assert yaml.safe_load(campaign.init().read_text())["data"] == "new"
    for ask in (lambda: campaign.next(10), lambda: campaign.advise(30, model=tiny_model)):
        with pytest.raises(bs.InputError, match=r"paid 20 for 200 labels\. Give --label-cost"):
            ask()
    campaign.advise(30, label_cost=0.1, tolerance=0, model=tiny_model)
    assert campaign.status().left == 25


def test_a_forgotten_order_and_a_damaged_ledger_are_named(rows):
    assert "an order that was not given" in cli("migrate", "pilot.csv", "-o", "new").stderr
    Path("pilot.csv.ledger").write_text("id,round\n")
    assert "line 1 is not a ledger" in cli("migrate", "pilot.csv", "-o", "other", status=2).stderr


def test_the_same_money_cannot_be_migrated_twice(rows):
    cli("migrate", "pilot.csv", "d1.csv", *ORDER, "-o", "new")
    for line in (["migrate", "pilot.csv", *ORDER, "-o", "other"], ["inspect", "pilot.csv"]):
        assert "Give new in their place" in cli(*line, status=2).stderr
    assert not Path("other").exists()
    shutil.rmtree("new")
    assert bs.migrate(["pilot.csv", "d1.csv"], "other", order="order.json").status().left == 60


def test_a_campaign_stops_while_a_ledger_has_spent_its_order(job):
    shutil.copytree("job", "copy")
    wanted = bs.Campaign("copy").next(400).table
    write_ledger(wanted, order="job/order.json")
    for command in (job.next, job.status, job.advise):
        with pytest.raises(bs.InputError, match="--order job -o job"):
            command()
    assert bs.migrate("pilot.csv", "job", order="job").status().left == 60


def test_a_policy_round_needs_no_pool(job, tiny_model):
    campaign = bs.migrate("pilot.csv", "new", order=shutil.copy("job/order.json", "order.json"))
    wanted = bs.next_round(campaign, 10, policy=bs.Uniform(k=5), model=tiny_model)
    assert (wanted.table.labels_to_buy.sum(), wanted.left) == (10, 99)
