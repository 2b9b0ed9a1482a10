"""A class that a model all but never gets right is named wherever classes are reported."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

import budgetsweep as bs
from budgetsweep.data.splits import Split
from budgetsweep.models.export_scores import ExportPredictions, score_export
from budgetsweep.orders.goal import Goal
from tests.campaign import vendor
from tests.campaign.jobs import start
from tests.campaign.vendor import cli

ITEMS = vendor.items(1_200).rename(columns={"text": "tweet"})


def test_the_order_the_receipt_and_the_export_name_a_class_that_is_guessed_wrongly(tiny_model):
    """Most "mixed" items are at random, and three alike draw a few wrong predictions."""
    table = ITEMS[:300].copy()
    table["label"] = [vendor.CLASSES[vendor.label_probabilities(t).argmax()] for t in table.tweet]
    table.loc[table.index % 7 == 0, "label"] = "mixed"
    table.loc[:5, "tweet"] = [f"nurse nurse nurse nurse {place}" for place in vendor.PLACES[:6]]
    table.loc[:5, "label"] = ["mixed"] * 3 + ["pen"] * 3
    table.to_csv("pilot.csv", index=False)
    ITEMS[300:].to_csv("pool.csv", index=False)
    advice = start(tiny_model)
    [mixed] = [score for score in advice.classes if score.name == "mixed"]
    assert mixed.recall < 0.1 and mixed.predicted >= mixed.items / 10
    warning = 'is almost never right about "mixed"'
    assert warning in advice.notes[0]
    assert warning in bs.Campaign("job").status().notes[0]
    assert warning in " ".join(cli("export", "job", "-o", "model").stdout.split())
    assert warning in Path("model/README.md").read_text()
    assert f"the exported model {warning}" in bs.Campaign("job").status().notes[0]


def held_out_facts(data, probabilities, goal):
    rows = np.arange(len(data))
    predictions = ExportPredictions(rows, rows < 100, np.log(probabilities), False)
    return score_export(Split(data), goal, predictions, None)


def test_a_fine_tunes_classes_are_scored_as_sklearn_does():
    truth = np.array([0] * 15 + [1, 2] * 100)
    predicted = np.array([1] * 15 + [0, 0] + [1, 2] * 99)
    data = bs.load(ITEMS[:215].assign(label=np.array(vendor.CLASSES)[truth]))
    facts = held_out_facts(data, 0.1 + 0.7 * np.eye(3)[predicted], Goal("accuracy"))
    assert facts["never_predicted"] == ["bike"]
    precision, recall, _, items = precision_recall_fscore_support(truth, predicted)
    scores = pd.DataFrame(facts["class_scores"])[["precision", "recall", "items"]]
    np.testing.assert_allclose(scores.T, [precision, recall, items], atol=1e-6)


def test_a_tag_that_is_all_but_never_right_is_named():
    rng, rows = np.random.default_rng(0), np.arange(1_200)
    ticks = np.column_stack([rows % 2 == 0, rows % 50 == 0])
    labels = ["; ".join(np.array(["common", "rare"])[row]) for row in ticks]
    data = bs.load(ITEMS.assign(label=[label or "other" for label in labels]), multi_label=True)
    yes = {
        "common": 0.1 + 0.8 * ticks[:, 0],
        "other": 0.9 - 0.8 * ticks[:, 0],
        "rare": rng.uniform(0.01, 0.03, len(rows)),
    }
    probabilities = np.column_stack([p for tag in data.tags for p in (1 - yes[tag], yes[tag])])
    goal = Goal("average_precision", tags=((data.tags.index("common"), 1.0),))
    assert held_out_facts(data, probabilities, goal)["never_predicted"] == ["rare"]
