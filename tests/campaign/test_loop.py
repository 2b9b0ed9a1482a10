"""From a pilot to a model, through the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import transformers

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor
from tests.campaign.jobs import pipeline_probabilities
from tests.campaign.vendor import cli


def test_three_rounds_add_up_and_end_in_a_model(items, tiny_model):
    asked = ["--pool", "pool.csv", "--model", tiny_model]
    prices = ["--label-cost", 0.08, "--item-cost", 0.03, "--focus", "pen", "--detect", 0.15]
    source, left, seen, tested = "pilot.csv", 150.0, set(items.id[:450]), set()
    for number in (1, 2, 3):
        words = ["advise", source, "--budget", left, *asked, *prices, "--tolerance", 0, "--json"]
        advice = json.loads(cli(*words, "-o", "job").stdout)
        order, tests = advice["order"], advice["test_set"]
        assert order["cost"] + order["left"] + tests["cost"] == pytest.approx(left)
        assert advice["owned_items"] == len(seen) and advice["rounds"]["labels"] > 150
        assert (tests["items"] > 0) == (number == 1)

        done = cli("next", "job", "--choose", "-o", f"round{number}.csv")
        labels = vendor.simulated_vendor(f"round{number}.csv", f"delivery{number}.csv")
        cli("receive", "job", f"delivery{number}.csv")
        wanted = set(pd.read_csv(f"round{number}.csv").id)
        invoice = round(0.08 * labels + 0.03 * len(wanted - seen), 2)
        entries = vendor.ordered().query("round == @number")
        assert entries.price.sum() == pytest.approx(invoice)
        assert f"for {invoice:,.2f}".removesuffix(".00") in done.stderr
        assert not wanted & tested
        tested |= set(entries.id[entries.reason == "test"])
        source, left, seen = "job", round(left - invoice, 2), seen | wanted
        assert left >= 0 and len(tested) >= 100

    ordered = vendor.ordered()
    chosen = set(ordered.id[(ordered.reason == "chosen") & (ordered.labels_before == 0)])
    assert len(chosen) > 100 and ordered.price.sum() == pytest.approx(150 - left)
    assert bs.load("job").counts.sum() == 3 * 450 + ordered.labels.sum()
    config = sweeps.config_file(
        ".",
        tiny_model,
        data="job",
        models={"path": str(tiny_model), "head": "new"},
        sweep={"k": [3], "seeds": 2, "strategies": "distribution"},
        select={"epoch": True},
        analysis={"focus": "pen"},
    )
    sweeps.finished(config)
    predicted = pd.read_parquet("out/predictions.parquet")
    assert tested < set(predicted.item) and not chosen & set(predicted.item)
    trained = set(pd.read_parquet("out/cartography.parquet").item)
    assert chosen < trained and not tested & trained

    assert f"on the {len(tested)} test items" in " ".join(
        cli("export", config, "-o", "model").stdout.split()
    )
    engines = bs.Result("out").export("again")
    assert tested < set(engines.ids) and not chosen & set(engines.ids)
    texts = items.set_index("id").text[list(engines.ids)].tolist()
    answers = transformers.pipeline("text-classification", "model", device="cpu")(texts, top_k=None)
    stock_probabilities = pipeline_probabilities(answers)
    np.testing.assert_allclose(stock_probabilities, engines.probabilities, atol=1e-3)
    truth = np.array([vendor.label_probabilities(text) for text in texts])
    assert np.abs(stock_probabilities - truth).mean() < 0.7 * np.abs(truth - 1 / 3).mean()
    assert 0 < json.loads(Path("model/config.json").read_text())["budgetsweep"]["threshold"] < 1
