"""`advise` starts small, and `export` looks again. The small encoder confuses two of the verbs."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import budgetsweep as bs
from budgetsweep.learners import encoders
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.encoders import Encoder
from budgetsweep.models import shortlist
from budgetsweep.models.choice import expected_losses
from tests import tiny
from tests.campaign import vendor
from tests.campaign.jobs import save_blind_model
from tests.campaign.vendor import cli

TERMS = {"pool": "pool.csv", "label_cost": 0.1, "currency": "$", "tolerance": 0, "output": "job"}


def describe(folder, **facts):
    return replace(Encoder.of(find_checkpoint(str(folder)), str(folder)), **facts)


@pytest.fixture
def defaults(items, tmp_path, monkeypatch):
    """Each token takes the small encoder about 2 ms, whatever this machine's speed is."""
    small = describe(save_blind_model(tmp_path / "small"))
    large = tiny.save_model(tmp_path / "large", hidden_size=64, intermediate_size=256)
    listed = (small, describe(large, lead=0.2, is_large=True))
    for name in ("ENGLISH_MODELS", "MULTILINGUAL_MODELS"):
        monkeypatch.setattr(encoders, name, listed)
    monkeypatch.setattr(shortlist, "flops_per_second", lambda: small.flops_per_token() / 0.002)
    return listed


@pytest.mark.parametrize(("lead", "has_price"), [(0.05, True), (2.0, False)])
def test_an_untried_encoder_is_priced_in_labels_only_if_labels_could_match_it(
    defaults, monkeypatch, lead, has_price
):
    small, large = defaults
    for name in ("ENGLISH_MODELS", "MULTILINGUAL_MODELS"):
        monkeypatch.setattr(encoders, name, (small, replace(large, lead=lead)))
    [note] = [note for note in bs.advise("pilot.csv", 100, **TERMS).notes if "not tried" in note]
    assert "may gain about" in note and ("of labels would" in note) == has_price


def test_export_finds_the_better_encoder_and_the_campaign_keeps_it(defaults, caplog, encoded):
    advice = bs.advise("pilot.csv", 100, **TERMS)
    assert [model.name for model in advice.models] == ["small"]
    [note] = [note for note in advice.notes if "was not tried" in note]
    assert "may gain about" in note

    campaign = bs.Campaign("job")
    with caplog.at_level(logging.INFO):
        facts = campaign.export("model").facts
    assert facts["base_model"] == "large" and facts["score"]["low"] > advice.now.estimate
    assert facts["promised_of"] == "small"
    assert caplog.text.index("That adds up to about") < caplog.text.index("Encoding with large")
    assert campaign.status().model == "large"

    caplog.clear()
    with caplog.at_level(logging.INFO):
        assert campaign.export("again").facts["base_model"] == "large"
    assert "Comparing" not in caplog.text
    later = campaign.advise(50)
    assert (later.model, later.layer) == ("large", facts["layer"])
    assert campaign.advise(50, model=defaults[0].path).model == "small"
    assert campaign.export("pinned").facts["base_model"] == "small"


def test_the_minutes_that_advise_suggests_are_enough(defaults):
    [note] = [note for note in bs.advise("pilot.csv", 100).notes if "was not tried" in note]
    minutes = float(note.split("--minutes ")[1].split("`")[0])
    assert bs.advise("pilot.csv", 100, minutes=minutes).model == "large"
    assert bs.advise("pilot.csv", 100, minutes=0.5).model == "small"


def test_the_receipt_measures_the_model_that_replaced_the_orders(defaults):
    bs.advise("pilot.csv", 50, **TERMS)
    campaign = bs.Campaign("job")
    campaign.next(output="round.csv")
    vendor.simulated_vendor("round.csv", "delivery.csv")
    campaign.receive("delivery.csv")
    campaign.export("model")
    receipt = campaign.status()
    assert (receipt.realised_on, receipt.export.model) == ("export", "large")
    assert "The forecast was made for small, and the gain is that of large." in receipt.notes


@pytest.mark.parametrize("minutes", [0, 1])
def test_too_little_time_keeps_the_orders_model_until_there_is_more(defaults, minutes):
    bs.advise("pilot.csv", 100, **TERMS)
    said = cli("export", "job", "-o", "quick", "--minutes", minutes).output
    assert json.loads(Path("quick/budgetsweep.json").read_text())["base_model"] == "small"
    assert ("may be better, but is not tried" in said) == bool(minutes)
    assert bs.Campaign("job").export("patient").facts["base_model"] == "large"


def test_a_worse_encoder_does_not_replace_the_orders_whatever_its_name_promises(
    items, tiny_model, tmp_path, monkeypatch
):
    famous = describe(save_blind_model(tmp_path / "famous"), lead=5, is_large=True)
    for name in ("ENGLISH_MODELS", "MULTILINGUAL_MODELS"):
        monkeypatch.setattr(encoders, name, (describe(tiny_model), famous))
    advice = bs.advise("pilot.csv", 100, **TERMS)
    facts = bs.Campaign("job").export("model").facts
    assert (facts["base_model"], facts["layer"]) == ("tiny", advice.layer)


def test_an_exports_own_model_or_limit_is_for_that_export_alone(defaults):
    bs.advise("pilot.csv", 100, minutes=60, **TERMS)
    campaign = bs.Campaign("job")
    assert campaign.export("named", model=defaults[0].path).facts["base_model"] == "small"
    assert campaign.export("light", max_megabytes=0.4).facts["base_model"] == "small"
    assert sum(file.stat().st_size for file in Path("light").iterdir()) < 0.4e6
    said = cli(
        "export", "job", "-o", "both", "--model", defaults[1].path, "--model", defaults[0].path
    )
    assert said.stdout.startswith("large") and campaign.status().model == "large"


def test_an_orders_limit_holds_for_the_export(defaults):
    bs.advise("pilot.csv", 100, max_milliseconds=40, **TERMS)
    [note] = [note for note in bs.Campaign("job").advise().notes if "large is left out" in note]
    assert note.endswith("--max-milliseconds is 40.")
    assert bs.Campaign("job").export("model").facts["base_model"] == "small"
    said = cli("export", "job", "-o", "none", "--max-milliseconds", 1, status=2).stderr
    assert "No encoder keeps to the limits" in said and not Path("none").exists()
    assert (
        "--minutes should be" in cli("export", "job", "-o", "x", "--minutes", -1, status=2).stderr
    )


def test_a_taken_folder_is_refused_before_the_look(defaults, encoded):
    bs.advise("pilot.csv", 100, **TERMS)
    encoded.clear()
    Path("model").mkdir(), Path("model/notes.txt").write_text("mine")
    cli("export", "job", "-o", "model", status=2)
    assert not encoded


def test_the_expected_loss_is_the_textbook_posterior_of_a_difference():
    noise = np.random.default_rng(0).normal(size=400)
    noise = 0.03 * (noise - noise.mean()) / noise.std(ddof=1)
    losses = np.array([np.full(401, 0.7), 0.7 + 0.02 + np.append(0, noise)])
    first, second = expected_losses(losses, np.array([0, 0.01]), spread=0.02)
    prior_precision, precision = 1 / (2 * 0.02**2), 1 / 0.03**2
    mean = (-0.01 * prior_precision + 0.02 * precision) / (prior_precision + precision)
    assert second - first == pytest.approx(mean)


def test_the_estimated_size_is_that_of_e5_base_as_transformers_counts_it():
    config = transformers.BertConfig(num_hidden_layers=11)
    with torch.device("meta"):
        weights = transformers.BertForSequenceClassification(config).num_parameters()
    assert Encoder("e5-base", 12, 768, 30_522).megabytes(10) == pytest.approx(
        4 * weights / 1e6, rel=0.01
    )
