"""The receipt's gain is a measurement, and is held against the forecast for the same model."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.estimates import Estimate
from budgetsweep.orders.receipt import explain_receipt
from tests.campaign import vendor
from tests.campaign.jobs import start

UNSEEN = vendor.items(4_000)[2_000:]


@pytest.fixture(scope="module")
def _delivered(_started, tmp_path_factory):
    """A campaign with 800 of its labels as "job", and a copy that was exported as "exported"."""
    folder = shutil.copytree(_started, tmp_path_factory.mktemp("gain"), dirs_exist_ok=True)
    job = bs.Campaign(folder / "job")
    job.export(folder / "pilot-model")
    job.receive(vendor.answers(job.next(800).table))
    bs.Campaign(shutil.copytree(job.folder, folder / "exported")).export(folder / "model")
    return folder


@pytest.fixture
def delivered(_delivered):
    shutil.copytree(_delivered, ".", dirs_exist_ok=True)
    return bs.Campaign("job")


def expected_accuracy(model):
    """On unseen texts, against panels of three simulated annotators, where a tie is right."""
    predicted = bs.predict(model, UNSEEN.rename(columns={"text": "tweet"})).label
    classes, rng = predicted.map(vendor.CLASSES.index).to_numpy(), np.random.default_rng(0)
    probabilities = np.array([vendor.label_probabilities(text) for text in UNSEEN.text])
    panels = rng.multinomial(3, probabilities, (20, len(UNSEEN)))
    return (panels[:, np.arange(len(UNSEEN)), classes] == panels.max(axis=2)).mean()


def test_without_an_export_on_these_labels_the_gain_is_the_probes_alone(delivered):
    receipt = delivered.status()
    assert receipt.realised == receipt.realised_by_probe and receipt.realised_on == "probe"
    assert receipt.promised_by_probe.estimate < receipt.promised.estimate
    assert f"{receipt.promised_by_probe.describe()} that was forecast for the" in receipt.sentence
    assert receipt.sentence.endswith("run `export` again to measure it.")
    assert receipt.export.is_stale and "from earlier labels" in Path("job/report.html").read_text()


def test_fine_tuning_that_is_not_measured_yet_is_no_shortfall(delivered):
    advice = bs.Advice.from_json(json.loads(Path("job/order.json").read_text()))
    gain = Estimate(0.055, 0.04, 0.07)
    receipt = replace(
        delivered.status(),
        promised=Estimate(0.139, 0.1, 0.18),
        realised=gain,
        realised_by_probe=gain,
    )
    # An order that an earlier release stored has no forecast for the probe.
    for by_probe in (Estimate(0.05, 0.03, 0.07), None):
        explained = explain_receipt(replace(receipt, promised_by_probe=by_probe), advice, 0)
        assert explained.go_on and "less" not in explained.sentence
    exported = explain_receipt(replace(receipt, realised_on="export"), advice, 0)
    assert "clearly less than the 0.139" in exported.sentence


def test_after_an_export_the_gain_is_that_models_and_the_page_shows_it(delivered):
    page = Path("exported/report.html").read_text()  # `status` has not run.
    facts = json.loads(Path("model/budgetsweep.json").read_text())
    assert "The exported model</h2>" in page and f"{facts['score']['estimate']:.3f}" in page
    assert all(f">{name}</td>" in page for name in vendor.CLASSES)
    receipt = bs.Campaign("exported").status()
    true_gain = expected_accuracy("model") - expected_accuracy("pilot-model")
    assert receipt.realised_on == "export" and "run `export`" not in receipt.sentence
    assert receipt.realised.low < true_gain < receipt.realised.high
    assert f"{receipt.promised.describe()} that was forecast" in receipt.sentence
    json.dumps(receipt.to_json(), allow_nan=False)


def test_new_labels_make_an_export_stale(delivered):
    job = bs.Campaign("exported")
    job.receive(vendor.answers(job.next(random=True).table))
    receipt = job.status()
    assert receipt.realised == receipt.realised_by_probe
    assert receipt.export.is_stale and "Export the model" in receipt.sentence


def test_another_encoder_is_shown_but_is_not_the_orders_gain(delivered, tiny_model):
    delivered.export("other-model", model=shutil.copytree(tiny_model, "other-encoder"))
    receipt = delivered.status()
    assert receipt.realised == receipt.realised_by_probe and not receipt.export.is_stale
    assert "other-encoder" in receipt.export.model and "without --model" in receipt.sentence


def test_forecasts_of_another_score_are_not_added_up(delivered):
    delivered.advise(20, metric="kl_nats")
    receipt = delivered.status()
    assert receipt.promised is None and receipt.realised is not None
    assert "another score, accuracy" in receipt.sentence


def test_tags_are_measured_on_those_that_the_order_was_about(tiny_model):
    table = vendor.items(1_200).rename(columns={"text": "tweet"})
    is_rare = np.where(table.index < 300, table.index % 100 == 0, table.index % 10 == 0)
    table["label"] = np.where(table.tweet.str.contains("cycling"), "bike; any", "any")
    table.loc[is_rare, "label"] += "; rare"
    table[:300].to_csv("pilot.csv", index=False)
    table[300:].drop(columns="label").to_csv("pool.csv", index=False)
    assert start(tiny_model, budget=90, multi_label=True).tags == ["bike"]
    job = bs.Campaign("job")
    wanted = job.next(random=True).table
    job.receive(pd.merge(wanted[["id"]], table[["id", "label"]]), accept=True)
    facts = job.export("model").facts
    assert facts["judged_tags"] == ["bike", "rare"] and facts["promised"] is None
    # "bike" is learnt from the pilot already, while "rare" is noise on three of its items.
    gain = job.status().realised_by_probe
    assert max(-gain.low, gain.high) < 0.03
