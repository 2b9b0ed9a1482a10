"""The check of a delivery against its texts, and `review`, with a class that no text shows."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.campaign.reviewing import doubtful_labels
from budgetsweep.data.labels import LabelTable
from budgetsweep.learners.probe import FixedProbe, Probe
from budgetsweep.models.label_checks import LabelCheck
from budgetsweep.readers.deliveries import Delivery, Label
from tests.campaign import vendor
from tests.campaign.jobs import ITEMS, start

CLASSES, PILOT = (*vendor.CLASSES, "unclear"), 450
BY_TEXT = np.array([vendor.label_probabilities(text) for text in ITEMS.text])
IS_UNCLEAR = np.random.default_rng(0).random((len(ITEMS), 1)) < 0.15
SHARES = np.hstack([BY_TEXT * np.where(IS_UNCLEAR, 0.1, 1), 0.9 * IS_UNCLEAR])
"""Simulated annotators agree on which items are unclear, and the words do not tell."""
NEW = np.arange(PILOT, PILOT + 1_000)


def dataset(counts, classes=CLASSES):
    rows = ITEMS[: len(counts)]
    texts = {"text": tuple(rows.text)}
    return bs.Annotations.from_counts("synthetic", tuple(rows.id), texts, classes, counts)


def votes(depth, shares=SHARES):
    return np.random.default_rng(1).multinomial(depth, shares / shares.sum(axis=1, keepdims=True))


def answers(rows, shares=SHARES):
    return np.random.default_rng(2).multinomial(1, shares[rows]).argmax(axis=1)


def delivery(rows, given, names=("",)):
    people = np.resize(names, len(rows)).tolist()
    labels = [Label(f"t{r}", int(a), p) for r, a, p in zip(rows, given, people, strict=True)]
    return Delivery("d.csv", labels, list(range(2, len(rows) + 2)))


EVERY = dataset(votes(3))
OWNED = EVERY.take(np.arange(PILOT))


@pytest.fixture(scope="module")
def check(tiny_model):
    features = Probe(EVERY, tiny_model).features(np.arange(len(EVERY)))
    return LabelCheck(lambda data: FixedProbe(data, features[[int(n[1:]) for n in data.ids]]))


def reasons(check, rows, given, names=("",), owned=OWNED, items=EVERY):
    return " ".join(check.reasons_to_hold(delivery(rows, given, names), owned, items))


def test_honest_labels_pass_in_any_order_and_in_parts(check):
    given = answers(NEW)
    by_label = np.argsort(given, kind="stable")
    in_batches = np.lexsort((given, NEW // 250))
    one_class = np.flatnonzero(given == 0)
    for order in (by_label, by_label[::-1], in_batches, by_label[:500], one_class, np.arange(40)):
        assert reasons(check, NEW[order], given[order]) == ""


def test_sorting_hides_no_shuffle(check):
    given = answers(NEW)
    given[::2] = np.random.default_rng(0).permutation(given[::2])
    order = np.argsort(given)
    assert "follow the texts only" in reasons(check, NEW[order], given[order])


def test_a_class_that_is_never_used_is_named(check):
    given = answers(NEW, BY_TEXT)
    assert '"unclear" on 0 items' in reasons(check, NEW, given)
    given[0] = 3
    assert '"unclear" on 1 item,' in reasons(check, NEW, given)


def test_hard_items_that_are_filled_with_one_class_are_held(check):
    hard = PILOT + np.argsort(BY_TEXT[PILOT:].max(axis=1), kind="stable")[:300]
    given = answers(hard)
    assert reasons(check, hard, given) == ""
    given[149], given[150:] = 0, 1
    assert 'From row 152 to 301, every item has "broom"' in reasons(check, hard, given)
    assert '"bike" on 0 items' in reasons(check, hard, np.ones(300))


def test_more_labels_on_disputed_items_pass(check):
    # Two fifths of the items are a toss-up, although their words point to a class.
    shares = np.where(np.random.default_rng(3).random((len(ITEMS), 1)) < 0.4, 1 / 3, BY_TEXT)
    owned = dataset(votes(5, shares), vendor.CLASSES)
    disputed = np.repeat(np.flatnonzero(owned.counts.max(axis=1) <= 2), 3)
    assert reasons(check, disputed, answers(disputed, shares), owned=owned, items=owned) == ""


def test_a_class_that_was_added_after_the_pilot_is_no_fault(check):
    owned = dataset(np.c_[votes(3, BY_TEXT), np.zeros(len(ITEMS), int)]).take(np.arange(PILOT))
    given = answers(NEW, BY_TEXT)
    for is_of_new_class in (NEW % 5 < 2, given == 2):
        assert reasons(check, NEW, np.where(is_of_new_class, 3, given), owned=owned) == ""
    barely_used = owned.with_counts(owned.counts + (np.arange(PILOT) < 4)[:, None] * [0, 0, 0, 3])
    assert reasons(check, NEW, np.where(NEW % 5 < 2, 3, given), owned=barely_used) == ""
    shuffled = np.random.default_rng(0).permutation(np.where(NEW % 5 < 2, 3, given))
    assert "follow the texts only" in reasons(check, NEW, shuffled, owned=owned)


def test_tags_are_checked_one_by_one(check):
    ticks = (BY_TEXT > 0.1) ^ (np.random.default_rng(0).random(BY_TEXT.shape) < 0.1)
    ticks = np.c_[ticks, IS_UNCLEAR]
    given = ticks[NEW] @ [1, 2, 4, 8]

    def held(rows, given, pilot_ticks=ticks):
        table = LabelTable.from_rows(np.arange(len(ITEMS)), pilot_ticks)
        items = replace(EVERY, classes=("answer",), tags=CLASSES, labels=table)
        return reasons(check, rows, given, owned=items.take(np.arange(PILOT)), items=items)

    assert held(NEW, given) == held(NEW[np.argsort(given)], np.sort(given)) == ""
    assert held(NEW, given, ticks & [True, True, True, False]) == ""
    assert 'the tag "unclear" on 0 items' in held(NEW, given & 7)
    assert "every item has no tag" in held(NEW, given * (NEW[800] > NEW))


def test_the_one_careless_annotator_is_named(check):
    names, given = ["ada", "bo", "Cy", "di", "ed", "ada", "bo", "cy", "di", "ed"], answers(NEW)

    def careless(given):
        return check.careless_annotators(delivery(NEW, given, names), OWNED, EVERY)

    assert careless(given) == []
    everyone = np.random.default_rng(0).permutation(given)
    assert careless(everyone) == [] and "The labels of" not in reasons(check, NEW, everyone, names)
    for clicks in (np.random.default_rng(0).integers(4, size=200), 0):
        given[2::5] = clicks
        assert careless(given) == ["Cy"]
        assert "The labels of Cy (" in reasons(check, NEW, given, names)


def test_a_held_file_shows_rows_that_are_wrong(tiny_model):
    items = ITEMS.assign(text=ITEMS.text + "\n\x1b[2J")
    vendor.pilot(items[:PILOT])
    items.to_csv("pool.csv", index=False)
    start(tiny_model)
    job = bs.Campaign("job")
    rows = vendor.answers(job.next(400).table)[["id", "label"]]
    rows.loc[200:, "label"] = "pen"
    rows.to_csv("d.csv", index=False)
    shown = job.receive("d.csv").reasons[-1]
    wrong = rows[[f"row {n + 2} (id {name}, " in shown for n, name in enumerate(rows.id)]]
    texts = pd.merge(wrong, ITEMS).text
    assert len(wrong) == 3 and wrong.index.min() >= 200 and shown.isprintable()
    assert all(text in shown and "writing" not in text for text in texts)
    assert "These rows" not in Path("job/report.html").read_text()


@pytest.mark.parametrize("pilot_depth", [1, 3])
def test_review_spares_a_class_that_the_model_cannot_see(check, pilot_depth):
    data = dataset(votes(np.where(np.arange(len(ITEMS)) < PILOT, pilot_depth, 1)))
    listed = doubtful_labels(check.probe_for(data))
    unclear = data.counts.argmax(axis=1) == 3
    assert len(listed) > 20 and (listed.label == "unclear").sum() < 0.05 * unclear.sum()


def test_review_trusts_a_class_that_people_agree_on():
    # The model sees "pen" in some texts, and misses it in many others, on which people agree.
    rng = np.random.default_rng(0)
    truth = rng.choice(3, len(ITEMS), p=[0.4, 0.4, 0.2])
    seen = np.where((truth == 2) & (rng.random(len(ITEMS)) < 0.4), rng.choice(2, len(ITEMS)), truth)
    shares = np.array([[0.7, 0.3, 0], [0.3, 0.7, 0], [0, 0, 1]])[truth]
    data = dataset(votes(np.where(np.arange(len(ITEMS)) < 900, 3, 1), shares), vendor.CLASSES)
    features = np.float32(np.eye(3)[seen] + rng.normal(0, 0.1, (len(ITEMS), 3)))[:, None]
    listed = doubtful_labels(FixedProbe(data, features))
    panels = rng.multinomial(5, shares[[int(name[1:]) for name in listed.id]])
    is_wrong = panels.argmax(axis=1) != listed.answer
    assert is_wrong.mean() > 0.7 and not (listed.label == "pen").any()
