"""Two campaigns of format 1 and an export, beside what the release that wrote them reported.

The data is synthetic. The folders are never regenerated: they stand for what users have. Each
database is kept as SQL, in which ENCODER stands for the folder of the tiny model beside it.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs

HERE = Path(__file__).parent
EXCLUDED_LABELS = 7
MONEY = (
    "budget",
    "spent",
    "left",
    "outstanding",
    "outstanding_labels",
    "delivered_labels",
    "rounds",
)


@pytest.fixture(params=["campaign-1", "campaign-1-tags"])
def expected(request, tmp_path, monkeypatch):
    """Makes "job" the stored campaign, and returns the release's figures for it."""
    monkeypatch.chdir(shutil.copytree(HERE / request.param, tmp_path / "work"))
    script = Path("campaign.sql").read_text().replace("ENCODER", str(HERE / "encoder"))
    with closing(sqlite3.connect("job/campaign.db")) as database:
        database.executescript(script)
    return json.loads(Path("expected.json").read_text())


def every_label(data):
    labels = data.labels.by_people
    names = [*(person.name for person in labels.annotators), ""]
    rows = []
    for item, who, answers, count in zip(
        labels.item, labels.annotator, labels.answers, labels.count, strict=True
    ):
        ticked = np.flatnonzero(answers) if data.tags else answers
        rows += [(data.ids[item], names[who], "; ".join(data.outcomes[n] for n in ticked))] * count
    return sorted(rows)


def assert_as_released(expected):
    data, stored = bs.load("job"), pd.read_csv("expected-labels.csv", keep_default_na=False)
    assert every_label(data) == list(stored.itertuples(index=False, name=None))
    assert data.sorted().digest == expected["digest"]
    assert data.reference.sum(axis=0).tolist() == expected["reference_totals"]
    assert sorted(np.array(data.ids)[data.is_test]) == expected["test_items"]
    assert sorted(np.array(data.ids)[data.is_chosen]) == expected["chosen_items"]
    if machine := expected.get("machine"):
        assert data.machine.name == machine["name"]
        assert np.bincount(data.machine.label[data.machine.known]).tolist() == machine["labels"]
        assert np.nansum(data.machine.confidence) == pytest.approx(machine["confidence"])
    receipt = bs.Campaign("job").status().to_json()
    # That release counted an excluded person's labels as delivered. They are owed again.
    owed = EXCLUDED_LABELS if machine else 0
    changes = {"outstanding": 0.1 * owed, "outstanding_labels": owed, "delivered_labels": -owed}
    for key in MONEY:
        assert receipt[key] == pytest.approx(expected["receipt"][key] + changes.get(key, 0)), key
    assert receipt["held"] == expected["receipt"]["held"]
    for key in ("promised", "realised", "realised_by_probe"):
        assert receipt[key] == pytest.approx(expected["receipt"][key], abs=1e-3), key
    # That release forecast a model without the machine's labels, though the order has them.
    still_to_gain = None if machine else expected["receipt"]["still_to_gain"]
    assert receipt["still_to_gain"] == pytest.approx(still_to_gain, abs=1e-3)


def stored_format():
    with closing(sqlite3.connect("job/campaign.db")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_it_has_the_same_labels_and_money_before_and_after_it_is_rewritten(expected):
    assert_as_released(expected)
    assert stored_format() == 1
    bs.Campaign("job").review()
    assert stored_format() > 1
    assert_as_released(expected)


def test_its_next_round_is_what_that_release_would_have_listed(expected):
    placed = bs.Campaign("job").next(random=True)
    pd.testing.assert_frame_equal(placed.table, pd.read_csv("expected-next.csv"))
    assert {"number": placed.number, "cost": placed.cost, "left": placed.left} == expected["next"]


@pytest.mark.parametrize("expected", ["campaign-1"], indirect=True)
def test_its_held_delivery_can_still_be_accepted(expected):
    assert bs.Campaign("job").receive(accept=True).labels == expected["accepting"]["labels"]
    assert bs.load("job").counts.sum() == expected["labels_after_accepting"]


@pytest.mark.parametrize("expected", ["campaign-1"], indirect=True)
def test_its_export_predicts_as_it_did_and_is_trained_again_alike(expected):
    stored = pd.read_csv("expected-predictions.csv")
    texts, predictions = stored[["id", "tweet"]], stored.drop(columns="tweet")
    pd.testing.assert_frame_equal(bs.predict("model", texts), predictions, atol=1e-5)
    bs.Campaign("job").export("model", force=True)
    # The machine's labels are corrected a little differently now.
    pd.testing.assert_frame_equal(bs.predict("model", texts), predictions, atol=1e-2)
