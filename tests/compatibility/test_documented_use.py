"""What the user docs of the last release show. Change a line only with a step in CHANGELOG.md."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor

PRICES = "--label-cost 0.08 --item-cost 0.02 --currency '$'"
ESTIMATE = {"estimate", "low", "high"}


@pytest.fixture
def typed(tmp_path, monkeypatch, tiny_model):
    """Runs a line as the docs have it, on synthetic files and with a tiny encoder."""
    monkeypatch.chdir(tmp_path)
    pool = vendor.items(3_000)
    machine_labels = [
        vendor.CLASSES[vendor.label_probabilities(text).argmax()] for text in pool.text
    ]
    pool.assign(llm=machine_labels, llm_confidence=0.9).to_csv("pool.csv", index=False)
    vendor.named_pilot(pool[:400])

    def run(line):
        words, probe = shlex.split(line), ["--model", tiny_model]
        small = {"advise": [*probe, "--tolerance", 0]}
        printed = vendor.cli(*words, *small.get(words[0], ())).stdout
        if words[0] == "next":
            vendor.simulated_vendor(words[-1], words[-1].replace("round", "delivery"))
        return json.loads(printed) if "--json" in words else printed

    return run


@pytest.mark.slow
def test_the_guide(typed, tiny_model, shared_ray):
    from transformers import pipeline

    typed("inspect pilot.csv")
    typed("annotators pilot.csv")
    typed(
        f"advise pilot.csv --pool pool.csv --budget 600 {PRICES} "
        "--max-labels-per-item 5 --detect 0.05 -o order"
    )
    typed("next order --random --budget 1673 -o round1.csv")
    typed("receive order delivery1.csv")
    typed("next order --random --budget 1300 -o round2.csv")
    typed("receive order delivery2.csv")
    typed(f"advise order --budget 302.70 {PRICES} --max-labels-per-item 5")
    typed(f"init order --budget 302.70 {PRICES}")
    config = yaml.safe_load((path := Path("cluster.yaml")).read_text())
    config |= {"models": {"path": str(tiny_model), "head": "new"}, "analysis": {"probe": None}}
    path.write_text(yaml.safe_dump(config))
    settings = "--set sweep.seeds=2 --set cluster.max_workers=1"
    assert "Fits:" in typed(f"run cluster.yaml {settings} --dry-run")
    config["sweep"]["seeds"], config["cluster"] = 2, {"max_workers": 1}
    path.write_text(yaml.safe_dump(config))
    assert re.search(r"[1-9]\d* trained.* 0 failed", typed("run cluster.yaml"))
    for command in ("status", "logs", "stop", "report"):
        assert typed(f"{command} cluster.yaml")
    typed("export cluster.yaml -o model")
    assert pipeline("text-classification", "model")("baker writing")[0]["label"] in vendor.CLASSES
    assert Path("order/report.html").is_file()


@pytest.mark.slow
def test_orders_rounds_and_machine_labels(typed):
    machine = "--machine llm --machine-confidence llm_confidence --machine-cost 0.002"
    answer = typed(
        f"advise pilot.csv --pool pool.csv --budget 500 --label-cost 0.08 {machine} -o m --json"
    )
    assert {"comparison", "choices", "use", "accuracy_as_given", "relabellings"} <= {
        *answer["machine"]
    }
    assert Path("m/machine.csv").is_file()
    answer = typed("advise pilot.csv --exclude flagged --detect 0.03 --json")
    assert answer["verdict"] == "test set"
    assert {"items", "labels_per_item", "cost"} <= answer["test_set"].keys()
    answer = typed(
        "advise pilot.csv --pool pool.csv --budget 900 --focus pen --target 0.99 -o order --json"
    )
    for keys, part in (
        ("metric now noise_share owned_items owned_labels excluded_labels classes", answer),
        ("majority_baseline curve sentence notes", answer),
        ("new_items new_labels extra_labels lines cost left gain expected", answer["order"]),
        ("cost_for_most_gain checked machine_items machine_items_owned", answer["order"]),
        ("labels_per_item new_items cost expected wasted_share", answer["alternatives"][0]),
        ("cost low high", answer["target"]),
        ("threshold recall precision", answer["focus"]),
        ("gain labels saved_share", answer["rounds"]),
    ):
        assert set(keys.split()) <= part.keys()
    assert answer["now"].keys() == answer["order"]["gain"].keys() == ESTIMATE
    typed("next order -o round1.csv")
    typed("receive order delivery1.csv")
    typed("next order --pool pool.csv -o round2.csv")
    columns = {"id", "text", "labels_so_far", "labels_to_buy", "budgetsweep_id"}
    assert columns <= {*pd.read_csv("round2.csv")}


def test_a_policys_round(typed):
    typed('next pilot.csv --policy "UntilLead(lead=3, cap=15)" --budget 500 -o round2.csv')
    assert 0 < pd.read_csv("round2.csv").labels_to_buy.sum() <= 500


def test_python(typed, tiny_model):
    class MoreForLongTexts(bs.Policy):
        budget = 3

        def request(self, view):
            assert view.ids and view.classes and view.counts.ndim == 2
            assert len(view.lead) == len(view.lottery) == len(view.exhausted)
            return np.where([len(t) > 45 for t in view.texts["hypothesis"]], 3, 1) - view.bought

    data = bs.load("demo")
    for policy in (
        bs.Uniform(5),
        bs.Uneven(3, 0.5),
        bs.UntilLead(lead=3, cap=15),
        MoreForLongTexts(),
    ):
        assert bs.simulate(data, policy, seed=0, nested=True, sample="items").counts.shape == (
            600,
            3,
        )
    assert bs.ByProbe(0.5, "", 0).name and bs.WithMachine(1).k == 1
    pilot = bs.load("pilot.csv")
    assert bs.next_labels(pilot, bs.Uniform(4), 10).labels_to_buy.sum() == 10
    assert len(bs.annotators(pilot)) == 3
    forecast = bs.forecast(pilot, k=[1, 5, 10], panel=100)
    # The more labels a majority rests on, the more often it is that of the whole panel.
    assert 1 / 3 < forecast.agreement[1].estimate < forecast.agreement[5].estimate < 1
    saving = forecast.policy.saving
    assert saving.low <= saving.estimate <= saving.high < 1
    advice = bs.advise(
        "pilot.csv", 900, output="job", label_cost=0.5, model=tiny_model, tolerance=0
    )
    assert isinstance(advice, bs.Advice) and str(advice) == advice.sentence
    placed = bs.next_round("job", 50, pool="pool.csv", model=tiny_model)
    assert placed.table.labels_to_buy.sum() == 50 and placed.cost + placed.left == advice.order.cost

    sweep, costs = {"k": [1, 3], "seeds": 2}, {"budgets": 300}
    result = sweeps.finished(
        sweeps.config(tiny_model, "out", sweep=sweep, costs=costs, analysis={"probe": None})
    )
    opened = bs.Result("out")
    assert opened.complete and opened.summary["fits"] == result.summary["fits"]
    assert {"orders", "recommendations", "spending", "studies", "failures"} <= opened.summary.keys()
    columns = """dataset model strategy seed recipe policy k subset items labels machine_items cost
        accuracy v_information_bits_at_k rps rps_calibrated key fit_seconds tie_rate ran_out_rate
        epoch temperature dev_criterion chosen collapsed diverged superseded compared weight
        partial_accuracy partial_v_information_bits"""
    assert set(columns.split()) <= {*opened.fits}
    assert opened.order(500, dataset="demo", model="tiny", label_cost=0.5).budget == 500
    best = opened.recommend("accuracy", dataset=None, model=None)
    assert str(best) and best.recommended and hasattr(best, "safe") and best.could_lose >= 0
    spend = opened.spend(300, "accuracy")
    assert str(spend) == spend.sentence and type(spend.decisive) is bool
    assert [option.items * option.k for option in spend.options if option.k in (1, 3)] == [300] * 2
    opened.export("model")
    assert issubclass(bs.InputError, Exception) and issubclass(bs.SweepError, Exception)


def test_a_config_with_every_section():
    config = bs.Config(**yaml.safe_load((Path(__file__).parent / "every_key.yaml").read_text()))
    assert (config.sweep.k, config.search.trials, config.base[0].workers) == ([1, 2, 3], 30, 1)
