"""A multi-label task, from its order to its predictions. A verb in a text is its tag."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import transformers
from sklearn.metrics import average_precision_score

import budgetsweep as bs
from budgetsweep.campaign.task_forms import labeling_config
from budgetsweep.learners.finetune import FineTune
from tests import sweeps
from tests.campaign import vendor
from tests.campaign.jobs import pipeline_probabilities
from tests.campaign.vendor import cli

ITEMS, TAGS = vendor.items(2_500).sample(frac=1, random_state=0), np.array(vendor.CLASSES)


def truth(texts):
    return np.array([[verb in text for verb in vendor.VERBS] for text in texts])


def answered(table, seed=0):
    ticks = truth(table.text) ^ (np.random.default_rng(seed).random((len(table), 3)) < 0.12)
    return table.assign(label=["; ".join(TAGS[is_ticked]) for is_ticked in ticks])


@pytest.fixture(autouse=True)
def _pilot(_in_a_folder):
    answered(ITEMS[:400].merge(pd.DataFrame({"annotator": list("abc")}), how="cross")).to_csv(
        "pilot.csv", index=False
    )
    ITEMS[:1_500].to_csv("pool.csv", index=False)


def test_a_campaign_ends_in_a_stock_multi_label_model(tiny_model):
    terms = {"pool": "pool.csv", "model": tiny_model, "tolerance": 0, "detect": 0.1}
    advice = bs.advise("pilot.csv", 900, output="job", **terms)
    assert "mean average precision" in advice.sentence and sorted(advice.tags) == list(TAGS)
    assert advice.owned_labels == 1_200 and 0.3 < advice.noise_share.estimate < 0.95
    job = bs.Campaign("job")
    wanted = job.next(random=True).table
    rows = answered(wanted.loc[wanted.index.repeat(wanted.labels_to_buy)], 1)[["id", "label"]]
    assert (
        job.receive(rows.assign(label=np.random.default_rng(0).permutation(rows.label))).verdict
        == "held"
    )
    assert job.receive(rows).labels == len(rows) == 900
    assert bs.load("job").tallies[:, 1::2].sum() - bs.load("pilot.csv").tallies[
        :, 1::2
    ].sum() == sum(map(rows.label.sum().count, TAGS))
    assert job.status().realised.estimate > 0 and 'choice="multiple"' in labeling_config(
        bs.load("job")
    )

    exported, fresh = job.export("model"), ITEMS[1_500:]
    texts = ITEMS.set_index("id").text[list(exported.ids)].tolist()
    answers = transformers.pipeline("text-classification", "model", device="cpu")(texts, top_k=None)
    stock_probabilities = pipeline_probabilities(answers)
    np.testing.assert_allclose(stock_probabilities, exported.probabilities, atol=1e-3)
    predictions = bs.predict("model", fresh)
    assert (
        average_precision_score(truth(fresh.text), predictions.filter(like="p_"))
        > advice.order.expected.low
    )
    thresholds = json.loads(Path("model/config.json").read_text())["budgetsweep"]["thresholds"]
    assert (predictions.label.str.contains("pen") == (predictions.p_pen >= thresholds["pen"])).all()

    doubted, before = job.review()[:10], bs.load("job").tallies
    job.receive(doubted.assign(label=doubted.suggested))
    assert (bs.load("job").tallies != before).any(axis=1).sum() == 10


def test_the_focus_is_a_tag_and_gets_the_order_of_that_tag_alone(tiny_model):
    terms = {"model": tiny_model, "tolerance": 0}
    focused = bs.advise("pilot.csv", 500, focus="pen", **terms)
    alone = bs.advise("pilot.csv", 500, label="pen", focus="yes", **terms)
    assert focused.focus.name == "pen" and focused.now.estimate == pytest.approx(
        alone.now.estimate, abs=0.003
    )
    assert focused.noise_share.estimate == pytest.approx(alone.noise_share.estimate, abs=0.003)
    assert "--label" in cli("forecast", "pilot.csv", status=2).stderr


def test_one_fit_serves_all_tags_of_a_sweep(tiny_model, monkeypatch):
    fits, real_fit = [], FineTune.fit

    def recorded(requested):
        for fit in requested:
            fits.append(fit)
            yield fit

    monkeypatch.setattr(FineTune, "fit", lambda self, batch: real_fit(self, recorded(batch)))
    sweep = {
        "k": [1, 3],
        "items": [80, 160, "all"],
        "seeds": 2,
        "design": "curve",
        "strategies": "distribution",
    }
    keys = {
        "data": "pilot.csv",
        "sweep": sweep,
        "costs": {"budgets": 500},
        "select": {"epoch": True},
    }
    result = sweeps.finished(sweeps.config(tiny_model, "out", **keys))
    assert len(fits) == 8 and result.fits.groupby("tag").size().to_dict() == dict.fromkeys(TAGS, 8)
    [order], [lead] = result.summary["orders"], [s for s in result.summary["studies"] if s["tags"]]
    assert sorted(order["tags"]) == list(TAGS) and result.order(500).now.estimate == pytest.approx(
        order["now"]["estimate"]
    )
    assert all(tag["v_information_bits"] > 0.05 for tag in lead["tags"]) and len(lead["tags"]) == 3
    for table in ("pvi", "cartography"):
        assert pd.read_parquet(f"out/{table}.parquet").dataset.nunique() == 3
    assert "V-information" in cli("report", "out").stdout
    assert "What is learnt of each tag" in Path("out/report.html").read_text()
    facts = result.export("model").facts
    assert set(facts["thresholds"]) == set(TAGS)
    assert facts["promised"] == result.summary["orders"][0]["now"]


def test_sampling_annotators_is_refused(tiny_model):
    sweep = {"k": 1, "seeds": 1, "sample": "annotators"}
    with pytest.raises(bs.InputError, match="sample: annotators takes one class"):
        sweeps.finished(sweeps.config(tiny_model, "out", data="pilot.csv", sweep=sweep))
