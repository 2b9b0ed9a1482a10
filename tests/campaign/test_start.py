"""`start` on bare texts: the pilot's size, and its extension where it settles nothing."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import budgetsweep as bs
from tests.campaign import vendor
from tests.campaign.jobs import ITEMS
from tests.campaign.vendor import CLASSES, cli


def start(budget, texts=ITEMS, **options):
    return bs.start(texts, budget, output="job", **{"classes": CLASSES} | options)


def deliver(job, labels=None):
    """Place the rest of the order, and deliver it."""
    rows = vendor.answers(job.next(random=True).table.rename(columns={"text": "tweet"}))
    rows = rows[["id", "label"]] if labels is None else rows[["id"]].assign(label=labels(len(rows)))
    job.receive(rows, accept=True)


@pytest.mark.parametrize(
    ("budget", "options", "expected"),
    [
        (220, {}, [(110, 1)]),  # Half of the money, and no fewer than 110 items.
        (1_000, {}, [(192, 1), (36, 3)]),  # 300 labels.
        (4_000, {}, [(492, 1), (36, 3)]),  # 15%.
        (10**6, {}, [(1_392, 1), (36, 3)]),  # 1,500 labels.
        (1_000, {"max_labels_per_item": 1}, [(300, 1)]),
        (2_000, {"item_cost": 1}, [(228, 1), (36, 3)]),  # 264 items and 336 labels cost 600.
    ],
)
def test_the_pilot_suits_the_budget(budget, options, expected):
    advice = start(budget, **options)
    assert [(line.items, line.labels_each) for line in advice.pilot] == expected
    placed = bs.Campaign("job").next()
    assert placed.table.labels_to_buy.value_counts().to_dict() == {
        n: items for items, n in expected
    }
    assert placed.cost == sum(line.cost for line in advice.pilot) <= budget / 2


def test_few_texts_get_more_labels_each():
    advice = start(1_000, ITEMS[:120])
    assert [(line.items, line.labels_each) for line in advice.pilot] == [(30, 1), (90, 3)]


def test_the_pilot_and_its_repeated_items_are_random_however_the_file_is_sorted():
    texts = ITEMS.sort_values("text").assign(id=range(len(ITEMS)))
    start(1_000, texts)
    table = bs.Campaign("job").next().table
    for rows in (table, table[table.labels_to_buy == 3]):
        assert kstest(rows.id.astype(int) / len(texts), "uniform").pvalue > 0.01


def test_a_file_of_lines_will_do_and_its_copies_are_bought_once():
    Path("texts.txt").write_text("\n".join([*ITEMS.text[:150]] * 2))
    words = ["texts.txt", "--classes", ",".join(CLASSES), "--budget", 1_000, "-o", "job", "--json"]
    assert json.loads(cli("start", *words).stdout)["verdict"] == "pilot"
    assert sorted(bs.Campaign("job").next().table.iloc[:, 1]) == sorted(ITEMS.text[:150])
    assert "pilot" in Path("job/report.html").read_text()
    assert "outstanding" in cli("status", "job").stdout.lower()


@pytest.mark.parametrize(
    ("budget", "options", "message"),
    [
        (None, {}, "--budget"),
        (219, {}, "--budget must be 220"),
        (1_000, {"texts": ITEMS[:109]}, "109 different texts"),
        (1_000, {"classes": None}, "--classes"),
        (1_000, {"classes": ["pen"]}, "--classes"),
        (1_000, {"classes": ["pen", "Pen"]}, "[Pp]en"),
        (1_000, {"focus": "pencil"}, "pencil"),
        (1_000, {"label": "text"}, "budgetsweep advise"),
        (1_000, {"instructions": "nowhere.txt"}, "nowhere.txt"),
    ],
)
def test_what_cannot_start_is_refused_and_leaves_no_folder(budget, options, message):
    with pytest.raises(bs.InputError, match=message):
        start(budget, **options)
    assert not Path("job").exists()


def test_a_campaign_can_be_started_anew_only_until_something_is_placed():
    start(1_000)
    start(2_000, classes=["yes", "no"])
    bs.Campaign("job").next()
    with pytest.raises(bs.InputError, match="holds a campaign already"):
        start(3_000)


@pytest.mark.parametrize(
    "words",
    ["export job -o model", "dataset job", "inspect job", "init job", "review job -o r.csv"],
)
def test_what_needs_labels_says_so(words):
    start(1_000)
    assert "pilot" in cli(*words.split(), status=2).stderr


def test_the_order_after_the_pilot_is_for_the_money_that_is_left(tiny_model):
    start(1_000, model=tiny_model, tolerance=0)
    job = bs.Campaign("job")
    deliver(job)
    assert "advise" in job.status().sentence
    advice = job.advise()
    assert (advice.verdict, advice.budget, advice.owned_labels) == ("buy", 700, 300)
    assert job.next(random=True).cost == advice.order.cost <= 700


def test_a_pilot_that_teaches_nothing_is_extended_up_to_half_of_the_money(tiny_model):
    start(1_000, model=tiny_model)
    job, rng = bs.Campaign("job"), np.random.default_rng(0)
    deliver(job, lambda count: rng.choice(CLASSES, count))
    first_ids = set(bs.load("job").ids)
    extension = job.advise()
    assert extension.verdict == "pilot" and extension.sentence.startswith("Extend the pilot.")
    assert [(line.items, line.labels_each) for line in extension.pilot] == [(200, 1)]

    deliver(job, lambda count: rng.choice(CLASSES, count))
    assert len(set(bs.load("job").ids) - first_ids) == 200
    last = job.advise()
    assert (last.verdict, last.budget, last.order) == ("no signal", 500, None)


def test_advice_waits_for_a_pilot_that_is_still_out(tiny_model):
    start(1_000, model=tiny_model)
    job = bs.Campaign("job")
    wanted = job.next().table
    job.receive(pd.DataFrame({"id": wanted.id[:30], "label": CLASSES * 10}), accept=True)
    with pytest.raises(bs.InputError, match="pilot"):
        job.advise()


def test_going_on_without_the_last_labels_keeps_the_budget(tiny_model):
    start(1_000, model=tiny_model, tolerance=0)
    job = bs.Campaign("job")
    rows = vendor.answers(job.next().table.rename(columns={"text": "tweet"}))
    job.receive(rows[["id", "label"]][:230], accept=True)
    assert "run the same command with --budget 770" in " ".join(cli("advise", "job").stderr.split())
    job.advise(770)
    assert job.status().budget == 1_000
