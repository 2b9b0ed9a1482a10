"""No threshold floods new texts, and the card's snippet answers as `predict` does.

The labels are synthetic. The verbs in a text are its tags, and two more tags are ticked at random.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit
from sklearn.metrics import f1_score

import budgetsweep as bs
from budgetsweep.data.splits import Split
from budgetsweep.models.thresholds import threshold_facts
from budgetsweep.orders.evidence import CurvePoint, Evidence
from budgetsweep.orders.goal import Goal
from tests.campaign import vendor
from tests.campaign.vendor import cli

ITEMS = vendor.items(700).sample(frac=1, random_state=0)
PILOT, NEW = ITEMS[:400], ITEMS[400:]
RANDOM_TAGS = {"rare": 4, "unlearnt": 80}


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_model):
    folder, rng = tmp_path_factory.mktemp("thresholds"), np.random.default_rng(0)
    ticks = pd.DataFrame({"pen": PILOT.text.str.contains("writing")})
    ticks["bike"] = PILOT.text.str.contains("cycling")
    for tag, items in RANDOM_TAGS.items():
        ticks[tag] = rng.permutation(len(PILOT)) < items
    tags = PILOT.assign(label=["; ".join(ticks.columns[row]) for row in ticks.to_numpy()])
    classes = PILOT.assign(label=np.where(ticks.pen, "pen", "other"))
    classes.loc[rng.permutation(len(PILOT)) < 25, "label"] = "unlearnt"
    for name, pilot, options in (
        ("tags", tags, {"multi_label": True}),
        ("learnt", classes, {"focus": "pen"}),
        ("unlearnt", classes, {"focus": "unlearnt"}),
    ):
        job = folder / f"{name}-job"
        pilot.to_csv(folder / f"{name}.csv", index=False)
        bs.advise(folder / f"{name}.csv", 500, model=tiny_model, output=job, **options)
        bs.Campaign(job).export(folder / name)
    return folder


def given(predictions, tag):
    return predictions.label.str.split("; ").map(lambda tags: tag in tags).to_numpy(bool)


def test_tags_that_are_rare_or_unlearnt_are_not_given_to_everything(models):
    predictions = bs.predict(models / "tags", NEW)
    for tag, items in RANDOM_TAGS.items():
        assert given(predictions, tag).mean() <= items / len(PILOT)
    assert f1_score(NEW.text.str.contains("writing"), given(predictions, "pen")) > 0.8
    assert 'learnt "rare" and "unlearnt"' in (models / "tags/README.md").read_text()


def test_an_unlearnt_focus_class_is_not_flagged_everywhere(models):
    assert bs.predict(models / "unlearnt", NEW).flagged.mean() <= 25 / len(PILOT)
    order = json.loads((models / "unlearnt-job/order.json").read_text())
    assert order["focus"]["threshold"] == 0.5


@pytest.mark.parametrize("name", ["tags", "learnt", "unlearnt"])
def test_the_cards_snippet_answers_as_predict_does(models, name):
    [snippet] = re.findall(r"(?s)```python\n(.*?)```", (models / name / "README.md").read_text())
    setup, use = snippet.replace("THIS_FOLDER", str(models / name)).split('text = "A text."')
    exec(setup, names := {})
    for text, row in zip(NEW.text, bs.predict(models / name, NEW[:60]).itertuples(), strict=False):
        names["text"] = text
        exec(use, names)
        if name == "tags":
            assert "; ".join(names["tags"]) == row.label
        else:
            assert (names["label"], names["flagged"]) == (row.label, row.flagged)


def as_released(model, **entries):
    """Copy a model, with a record as the last release wrote it."""
    file = Path(shutil.copytree(model, "released", dirs_exist_ok=True), "budgetsweep.json")
    record = json.loads(file.read_text())
    record.pop("default_thresholds", None)
    file.write_text(json.dumps(record | entries))
    return "released"


@pytest.mark.parametrize("judged", [["pen"], ["pen", "bike", "unlearnt"]])
def test_stored_thresholds_of_tags_that_would_flood_are_not_used(models, judged):
    thresholds = {"pen": 0.2, "bike": 0.5, "rare": 0.005, "unlearnt": 0.04}
    model = as_released(models / "tags", thresholds=thresholds, judged_tags=judged)
    predictions = bs.predict(model, NEW)
    assert not given(predictions, "rare").any() and not given(predictions, "unlearnt").any()
    assert (given(predictions, "pen") == (predictions.p_pen >= 0.2)).all()
    NEW.to_csv("new.csv", index=False)
    assert '"rare" and "unlearnt"' in cli("predict", model, "new.csv").stderr


@pytest.mark.parametrize(("precision", "applied"), [(0.06, 0.5), (0.6, 0.01)])
def test_a_stored_focus_threshold_is_used_unless_it_flooded(models, precision, applied):
    model = as_released(models / "unlearnt", threshold=0.01, recall=0.9, precision=precision)
    predictions = bs.predict(model, NEW)
    assert (predictions.flagged == (predictions.p_unlearnt >= applied)).all()


def test_a_probes_threshold_is_raised_for_a_fine_tune_whose_probabilities_drifted():
    rng = np.random.default_rng(0)
    has_it = rng.random(1_300) < 0.05
    ids = tuple(map(str, range(len(has_it))))
    counts = np.column_stack([~has_it, has_it]).astype(int)
    split = Split(bs.Annotations.from_counts("drift", ids, {"text": ids}, ("no", "yes"), counts))
    logits = 2 * has_it + rng.normal(size=len(has_it)) - 4

    def evidence(rows, drift):
        log_probs = log_expit(np.outer(logits[rows] + drift, [-1, 1]))
        return Evidence(split, rows, [CurvePoint(np.empty(0), log_probs)], log_probs, "")

    probe, dev = evidence(np.arange(1_000), 0), evidence(np.arange(1_000, 1_300), 3)
    threshold = threshold_facts(dev, probe, Goal("average_precision", 1))["threshold"]
    assert 0.02 < np.mean(expit(logits + 3) >= threshold) < 0.12
