"""What is said of an exported model holds for texts that it has not seen."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor
from tests.campaign.vendor import cli

ITEMS = vendor.items(4_000)


def with_rare_pens(table):
    is_pen = np.array([vendor.label_probabilities(text)[2] > 0.4 for text in table.text])
    return table[~is_pen | (is_pen.cumsum() % 8 == 0)]


def test_a_rare_classs_threshold_is_the_orders_and_does_what_is_said(tiny_model):
    table = with_rare_pens(ITEMS)
    advice = bs.advise(vendor.pilot(table[:300]), 500, model=tiny_model, focus="pen", output="job")
    facts = bs.Campaign("job").export("model").facts
    counts = pd.read_csv("pilot.csv")
    pens = int((counts.n_pen >= 2).sum())
    assert facts["focus_items"] == pens < 30
    assert any('items of "pen", so they are rough' in note for note in advice.notes)
    assert facts["threshold"] == pytest.approx(advice.focus.threshold, abs=0.02)

    unseen = pd.read_csv(vendor.pilot(table[300:], "unseen.csv"))
    flagged = bs.predict("model", unseen[["id", "tweet"]]).flagged.to_numpy(bool)
    assert facts["recall"] == pytest.approx(recall_score(unseen.n_pen >= 2, flagged), abs=0.25)
    assert facts["precision"] == pytest.approx(
        precision_score(unseen.n_pen >= 2, flagged), abs=0.25
    )


def test_a_common_classs_threshold_is_the_models_own(tiny_model):
    bs.advise(vendor.pilot(ITEMS[:1_500]), 500, model=tiny_model, focus="pen", output="job")
    exported = bs.Campaign("job").export("model")
    dev = pd.read_csv("pilot.csv").set_index("id").loc[list(exported.ids)]
    assert not exported.facts["threshold_from_probe"]
    assert exported.facts["focus_items"] == (dev.n_pen >= 2).sum()


def test_a_saved_probe_gains_nothing_over_itself_and_has_the_sweeps_promise(items, tiny_model):
    keys = {
        "data": "pilot.csv",
        "sweep": {"k": [3], "items": [100, 200, "all"], "seeds": 2, "strategies": "distribution"},
        "training": {"start": "probe", "epochs": 0, "layers": 0},
        "select": {"epoch": True},
        "costs": {"budgets": [500]},
    }
    result = sweeps.finished(sweeps.config(tiny_model, "out", **keys))
    facts = result.export("model").facts
    assert facts["over_probe"] == {"estimate": 0, "low": 0, "high": 0}
    assert facts["promised"] == json.loads(Path("out/summary.json").read_text())["orders"][0]["now"]
    assert len({file.stat().st_mode for file in Path("model").iterdir()}) == 1


@pytest.mark.parametrize("target", ["jbo", "."])
@pytest.mark.parametrize("command", [["status"], ["export", "-o", "model"]])
def test_a_wrong_target_is_neither_campaign_nor_sweep(command, target):
    message = " ".join(cli(*command, target, status=2).stderr.split())
    assert "no campaign either" in message and "report" not in message
