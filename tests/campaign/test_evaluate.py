"""`evaluate` beside scikit-learn and statsmodels, on what `predict` answers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import budgetsweep as bs
from tests.campaign import vendor
from tests.campaign.vendor import CLASSES, cli

ITEMS = vendor.items(900)
KNOWN, FRESH = ITEMS[:450], ITEMS[450:]


def labelled(items):
    rng = np.random.default_rng(5)
    return items.assign(
        label=[rng.choice(CLASSES, p=vendor.label_probabilities(t)) for t in items.text]
    )


def test_the_scores_are_scikit_learns(model):
    (table := labelled(FRESH)).to_csv("test.csv", index=False)
    answer = json.loads(cli("evaluate", model, "test.csv", "--json").stdout)
    said = bs.predict(model, table)
    chances = said[[f"p_{name}" for name in CLASSES]]
    expected = {
        "accuracy": metrics.accuracy_score(table.label, said.label),
        "macro_f1": metrics.f1_score(table.label, said.label, average="macro"),
        "cross_entropy_nats": metrics.log_loss(
            table.label, chances.div(chances.sum(axis=1), axis=0)
        ),
        "average_precision": metrics.average_precision_score(table.label == "pen", said.p_pen),
    }
    for key, value in expected.items():
        assert answer[key]["low"] < answer[key]["estimate"] < answer[key]["high"]
        assert answer[key]["estimate"] == pytest.approx(value, abs=1e-4)
    by_class = metrics.precision_recall_fscore_support(table.label, said.label)
    for score, *values, items in zip(answer["classes"], *by_class, strict=True):
        own = [score[key]["estimate"] for key in ("precision", "recall", "f1")]
        assert own == pytest.approx(values) and score["items"] == items
    matrix = [list(row.values()) for row in answer["confusion"].values()]
    assert matrix == metrics.confusion_matrix(table.label, said.label).tolist()
    flagged = said.flagged.to_numpy(bool)
    assert answer["flagged"]["recall"]["estimate"] == pytest.approx(
        flagged[table.label == "pen"].mean()
    )
    wilson = proportion_confint(round(450 * expected["accuracy"]), 450, method="wilson")
    assert (answer["accuracy"]["low"], answer["accuracy"]["high"]) == pytest.approx(
        wilson, abs=0.01
    )
    assert (answer["items"], answer["trained_on"]) == (450, 0)
    assert "People's class by row" in cli("evaluate", model, "test.csv").stdout


def test_what_the_model_has_learnt_from_is_left_out_however_it_is_spelt(model):
    copies = labelled(KNOWN[:40]).assign(
        id=lambda t: "x" + t.id, text=lambda t: t.text.str.upper() + " !"
    )
    mixed = bs.evaluate(model, pd.concat([labelled(FRESH), labelled(KNOWN[40:]), copies]))
    alone = bs.evaluate(model, labelled(FRESH))
    assert (mixed.items, mixed.trained_on) == (450, 450)
    assert mixed.scores["accuracy"].estimate == alone.scores["accuracy"].estimate
    assert "Left out: 450 items" in mixed.notes[0]
    with pytest.raises(bs.InputError, match="has learnt from all 450 items"):
        bs.evaluate(model, labelled(KNOWN))
    words = b"".join(file.read_bytes() for file in model.glob("trained_on*"))
    assert words and b"cycling" not in words


def test_an_export_without_the_record_says_that_it_cannot_tell(model):
    Path(shutil.copytree(model, "older"), "trained_on.bin").unlink()
    result = bs.evaluate("older", labelled(KNOWN))
    assert (result.items, result.trained_on) == (450, None)
    assert result.notes[0].startswith("Warning: this model has no trained_on.bin")


def test_the_files_classes_are_matched_by_name(model):
    table = labelled(FRESH)
    expected = bs.evaluate(model, table)
    backwards = bs.evaluate(model, table, classes=CLASSES[::-1])
    shouted = bs.evaluate(model, bs.load(table.assign(label=table.label.str.upper())))
    assert backwards.confusion == shouted.confusion == expected.confusion
    partial = bs.evaluate(model, table[table.label == "pen"])
    assert partial.confusion["pen"] == expected.confusion["pen"]
    assert partial.classes[0].recall is None and "no items of bike and broom" in partial.notes[-1]
    assert partial.scores["macro_f1"].estimate == partial.classes[2].f1.estimate
    with pytest.raises(bs.InputError, match="mop"):
        bs.evaluate(model, table.replace({"label": {"broom": "mop"}}))
    mapped = bs.evaluate(
        model, table.replace({"label": {"broom": "mop"}}), label_map={"mop": "broom"}
    )
    assert mapped.confusion == expected.confusion


def test_a_perfect_score_on_few_items_has_a_wide_interval(model):
    table = FRESH[:12].assign(label=bs.predict(model, FRESH[:12]).label.to_numpy())
    result = bs.evaluate(model, table)
    low, _ = proportion_confint(12, 12, method="wilson")
    assert (result.scores["accuracy"].estimate, result.scores["macro_f1"].estimate) == (1, 1)
    assert (
        result.scores["accuracy"].low == pytest.approx(low) and result.scores["macro_f1"].low < 0.9
    )


def test_tags_are_scored_at_the_models_thresholds(tiny_model):
    def ticked(table, seed):
        ticks = np.array([[verb in text for verb in vendor.VERBS] for text in table.text])
        ticks ^= np.random.default_rng(seed).random(ticks.shape) < 0.1
        return ticks, table.assign(label=["; ".join(np.array(CLASSES)[row]) for row in ticks])

    _, pilot = ticked(KNOWN.merge(pd.DataFrame({"annotator": list("abc")}), how="cross"), 0)
    bs.advise(pilot, 100, model=tiny_model, output="job")
    bs.Campaign("job").export("model")
    truth, table = ticked(FRESH, 1)
    table.to_csv("test.csv", index=False)
    result, said = bs.evaluate("model", "test.csv"), bs.predict("model", table)
    given = np.array([[tag in label for tag in CLASSES] for label in said.label])
    assert [score.estimate for score in result.scores.values()][:2] == pytest.approx(
        [metrics.accuracy_score(truth, given), metrics.f1_score(truth, given, average="macro")]
    )
    precision = metrics.average_precision_score(truth, said.filter(like="p_"))
    assert result.scores["average_precision"].estimate == pytest.approx(precision, abs=1e-4)
    matrices = [[list(row.values()) for row in tag.values()] for tag in result.confusion.values()]
    assert matrices == metrics.multilabel_confusion_matrix(truth, given).tolist()
    assert "Wrongly given" in cli("evaluate", "model", "test.csv").stdout
