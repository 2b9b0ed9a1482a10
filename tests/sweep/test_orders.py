"""A sweep's own fine-tunes give the same kind of order as `advise`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from mlflow import MlflowClient
from sklearn.metrics import precision_recall_fscore_support

import budgetsweep as bs
from tests import sweeps
from tests.campaign.vendor import cli

PILOT = bs.simulate(bs.load("demo"), bs.Uniform(5))


def curve_config(model, output, **changes):
    keys = {
        "data": PILOT,
        "sweep": {
            "k": [1, 5],
            "items": [70, 140, 270, "all"],
            "seeds": 4,
            "design": "curve",
            "strategies": "distribution",
        },
        "training": {"layers": "all", "learning_rate": 3e-3, "epochs": 3},
        "select": {"epoch": True},
        "costs": {"label_cost": 0.1, "budgets": 400, "currency": "$"},
        "analysis": {"probe": str(model), "tolerance": {"accuracy": 0}},
    }
    return sweeps.config(model, output, **keys | changes)


@pytest.fixture(scope="module")
def result(tiny_model, tmp_path_factory):
    config = curve_config(tiny_model, tmp_path_factory.mktemp("orders"))
    return sweeps.finished(config)


def test_the_order_leads_everywhere_and_the_released_answers_remain(result):
    [entry] = result.summary["orders"]
    assert (entry["verdict"], entry["dataset"], entry["model"]) == ("buy", "demo", "tiny")
    assert entry["order"]["cost"] + entry["order"]["left"] == 400
    shown = " ".join(cli("report", result.output).stdout.split())
    assert len(re.findall(r"[Bb]uy \d", shown)) == 1 and entry["sentence"] in shown[:400]
    page = Path(result.output, "report.html").read_text()
    assert page.index("The order for a budget of $400") < page.index("from scratch")
    assert "Ways to spend $400 from scratch" in page and "Each mark is a budget" in page
    client = MlflowClient(f"sqlite:///{result.output}/mlflow.db")
    [parent] = client.search_runs(["1"], "tags.`budgetsweep.sweep` != ''")
    assert entry["sentence"][:20] in parent.data.tags["mlflow.note.content"]
    assert parent.data.metrics["order/400/new_items"] == entry["order"]["new_items"]
    assert result.spend(400).total == 400
    assert result.recommend("accuracy").recommended.policy in set(result.fits.policy)


def test_any_total_can_be_asked_of_a_stored_sweep(result):
    opened, [entry] = bs.Result(result.output), result.summary["orders"]
    assert json.loads(json.dumps(opened.order().to_json()))["order"] == entry["order"]
    assert opened.order(4_000).order.gain.estimate > entry["order"]["gain"]["estimate"]
    assert opened.order(400, label_cost=1, focus="neutral").metric == "average_precision"


def test_every_sweep_scores_each_class(result):
    predicted, gold = [], []
    for point, test in sweeps.held_out(result.output, "test"):
        if (point.k, point.subset) == (5, "all"):
            epoch = result.fits.set_index("key").epoch[point.key] - 1
            predicted += test.logits[epoch].argmax(axis=1).tolist()
            gold += test.all_counts.tolist()
    clear = np.sort(gold)[:, -1] > np.sort(gold)[:, -2]
    gold = np.argmax(gold, axis=1)
    precision, recall, *_ = precision_recall_fscore_support(gold[clear], np.array(predicted)[clear])
    [study] = result.summary["studies"]
    slack = 2 * (1 - clear.mean())  # for the tied items, on which either class is right
    assert [c["recall"] for c in study["classes"]] == pytest.approx(recall, abs=slack)
    assert [c["precision"] for c in study["classes"]] == pytest.approx(precision, abs=slack)
    assert [c["predicted"] for c in study["classes"]] == np.bincount(predicted).tolist()


def test_a_class_that_is_never_predicted_is_in_every_answer(tiny_model, tmp_path):
    config = sweeps.config(
        tiny_model, tmp_path, sweep={"k": 1, "seeds": 1}, analysis={"probe": None}
    )
    blind = {
        key: replace(fit, held_logits=fit.held_logits - [99, 0, 0])
        for key, fit in sweeps.train_here(config).items()
    }
    sweeps.overwrite_fits(tmp_path, blind)
    done = bs.run(config, publish=False)
    assert 'never predicts "entailment"' in " ".join(done.recommend("accuracy").notes)
    with pytest.raises(bs.InputError, match="several numbers of items"):
        done.order(100)


def test_init_plans_only_the_points_of_the_curve(tiny_model, tmp_path):
    path = tmp_path / "cluster.yaml"
    cli("init", "--budget", 500, "-o", path)
    keys = yaml.safe_load(path.read_text()) | {
        "models": str(tiny_model),
        "output": tmp_path / "out",
    }
    planner = sweeps.planned(bs.Config(**keys))
    points = {(point.k, point.subset, point.strategy) for point in planner.plan.points}
    budgets = {(1, "all"), (20, 67), (20, 135), (20, 270), (20, "all")}
    assert points == {(*budget, "distribution") for budget in budgets}


def test_an_unknown_focus_is_refused_before_training(tiny_model, tmp_path):
    with pytest.raises(bs.InputError, match='Did you mean "neutral"'):
        bs.run(curve_config(tiny_model, tmp_path, analysis={"focus": "neutrall"}))
