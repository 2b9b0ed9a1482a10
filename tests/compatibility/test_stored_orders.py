"""A half-spent order with its ledger, and an export, as the first release with those wrote them.

The data is synthetic. The folders are never regenerated: they stand for what users have.
The export's weights are in a stock format, so random ones stand in for them.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import save_model
from transformers import AutoConfig, AutoModelForSequenceClassification, pipeline

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor
from tests.campaign.vendor import cli

HERE = Path(__file__).parent
FILES = ["pilot.csv", "delivery1.csv", "--pool", "pool.csv", "--order", "order"]


@pytest.fixture
def half_spent(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "order-1", tmp_path / "work"))
    return pd.read_json("pilot.csv.ledger", lines=True)


@pytest.fixture
def stored_export(tmp_path):
    folder = shutil.copytree(HERE / "export-1", tmp_path / "model")
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(folder, initializer_range=0.3)
    save_model(AutoModelForSequenceClassification.from_config(config), folder / "model.safetensors")
    return folder


def test_the_rest_of_the_order_is_what_that_release_would_have_listed(half_spent):
    stopped = cli("next", *FILES, "--random", "-o", "round2.csv", status=2).stderr
    assert vendor.migrate_line(stopped) == ["migrate", *FILES, "-o", "order"]
    cli(*vendor.migrate_line(stopped))
    message = cli("next", "order", "--random", "-o", "round2.csv").stderr
    listed = pd.read_csv("round2.csv").drop(columns="budgetsweep_id")
    pd.testing.assert_frame_equal(listed, pd.read_csv("expected-round2.csv"))
    assert "Round 2" in message and "That leaves $0.02 of the order" in message


def test_it_becomes_a_campaign_that_needs_no_other_file(half_spent, tiny_model):
    with pytest.raises(bs.InputError, match="budgetsweep migrate"):
        bs.Campaign("order")
    cli("migrate", *FILES, "-o", "order")
    cli("next", "order", "--random", "-o", "round2.csv")
    owned, ordered = bs.load("order"), vendor.ordered("order")
    pd.testing.assert_frame_equal(ordered[: len(half_spent)], half_spent[ordered.columns])
    pilot = pd.read_csv("pilot.csv").filter(like="n_").to_numpy().sum()
    assert owned.counts.sum() == pilot + len(pd.read_csv("delivery1.csv"))
    campaign = bs.Campaign(shutil.move("order", "moved"))
    for file in Path().glob("p*"):
        file.unlink()
    assert bs.load("moved").sorted().digest == owned.sorted().digest
    labels = vendor.simulated_vendor("round2.csv", "delivery2.csv")
    assert campaign.receive("delivery2.csv", accept=True).labels == labels
    assert bs.load("moved").counts.sum() == owned.counts.sum() + labels
    assert bs.load("moved").is_test.sum() == owned.is_test.sum() > 0
    assert campaign.export("model", model=tiny_model).facts["test_items"] == owned.is_test.sum()


def test_its_test_items_and_chosen_items_stay_so(half_spent):
    data = bs.load(bs.migrate(["pilot.csv", "delivery1.csv"], "job").folder)
    ids, new = pd.Series(data.ids), half_spent[half_spent.labels_before == 0]
    assert set(ids[data.is_test]) == set(new.id[new.reason == "test"]) != set()
    assert set(ids[data.is_chosen]) == set(new.id[new.reason == "chosen"]) != set()


def test_an_export_is_still_known_as_ours(stored_export, tiny_model, tmp_path):
    result = sweeps.finished(
        sweeps.config(tiny_model, tmp_path / "out", sweep={"k": 1, "seeds": 1})
    )
    with pytest.raises(bs.InputError, match="holds a model"):
        result.export(stored_export)
    result.export(stored_export, force=True)


def test_predict_applies_an_export_that_does_not_name_its_columns(stored_export):
    pairs = [("A dog runs in the park.", "An animal moves."), ("Two men sit.", "Nobody is here.")]
    table = pd.DataFrame(pairs, columns=["premise", "hypothesis"])
    predictions = bs.predict(stored_export, table)
    classify = pipeline("text-classification", str(stored_export), top_k=None)
    for row, (text, other) in enumerate(pairs):
        for answer in classify({"text": text, "text_pair": other}):
            assert predictions[f"p_{answer['label']}"][row] == pytest.approx(
                answer["score"], abs=2e-6
            )
    with pytest.raises(bs.InputError, match="reads two texts"):
        bs.predict(stored_export, table[["premise"]])
