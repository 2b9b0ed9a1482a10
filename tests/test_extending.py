"""A new built-in metric needs one entry in one file, which is tried on a copy of the package."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, mean_squared_error

from budgetsweep.data.splits import Role
from tests import sweeps
from tests.campaign import vendor

ROOT = Path(__file__).parents[1]

NEW_METRICS = """
        MeanOverClasses(
            key="balanced_accuracy",
            name="balanced accuracy",
            heading="Balanced accuracy",
            per_class=lambda hits, predicted, true: hits / true,
            higher_is_better=True,
            bounds=(0, 1),
        ),
        MeanOverItems(
            key="squared_error",
            name="squared error",
            heading="Squared error",
            per_item=lambda human, log_probs: ((human - np.exp(log_probs)) ** 2).mean(axis=1),
            higher_is_better=False,
            bounds=(0, 1),
        ),"""

# Only the copy can open its own outputs, so it also saves the arrays that the scores came from.
PROGRAM = """
import json
import pickle
from pathlib import Path

import budgetsweep as bs
from budgetsweep.learners.fits import FitLogits
from budgetsweep.orders.advisor import Advisor
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store
from tests import sweeps
from tests.campaign.vendor import cli

assert Path(bs.__file__).is_relative_to(Path.cwd())
settings = json.loads(Path("settings.json").read_text())
saved = {}

decisions = []
decide = Advisor.decide


def decide_and_record(*arguments):
    decisions.append(decide(*arguments))
    return decisions[-1]


Advisor.decide = decide_and_record
for metric in ("balanced_accuracy", "squared_error"):
    options = ["--budget", 2000, "--tolerance", 0, "--detect", 0.1, "--model", settings["model"]]
    printed = cli("advise", "pilot.csv", "--metric", metric, *options, "--json").stdout
    evidence, goal = decisions[-1].evidence, decisions[-1].goal
    saved[metric] = {
        "advice": json.loads(printed),
        "counts": evidence.counts,
        "log_probs": evidence.largest_point.log_probs,
        "weights": evidence.weights,
        "scores": goal.scores(evidence, evidence.largest_point.log_probs),
    }

for config in settings["sweeps"]:
    sweeps.finished(bs.Config(**config), publish=True)
    store = Store(config["output"])
    plan = Plan.load(store)
    saved[config["output"]] = fits = []
    for point in plan.points:
        bought, outputs = plan.purchases[point.purchase], store.read_fits([point.key])
        fits.append({
            "k": point.k,
            "roles": bought.roles[bought.held_rows],
            "counts": plan.datasets["pilot"].counts[bought.held_rows],
            "logits": FitLogits.from_bytes(outputs[point.key]).held_logits[-1],
        })
Path("saved.pickle").write_bytes(pickle.dumps(saved))
"""


def insert(path, after, entry):
    source = path.read_text(encoding="utf-8")
    assert source.count(after) == 1
    path.write_text(source.replace(after, after + entry), encoding="utf-8")


@pytest.fixture(scope="module")
def folder(tiny_model, tmp_path_factory):
    """Run `advise`, a grid and a search in a copy of the package with just these entries added."""
    folder = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(ROOT / "budgetsweep", folder / "budgetsweep")
    insert(package / "scoring/metrics.py", "    for metric in (", NEW_METRICS)

    # Items whose labels tie are left out, since scikit-learn needs one true class for each.
    table = pd.read_csv(vendor.pilot(vendor.items(450), folder / "pilot.csv"))
    table[table.filter(like="n_").max(axis=1) > 1].to_csv(folder / "pilot.csv", index=False)
    shared = {"data": "pilot.csv", "models": {"path": str(tiny_model), "head": "new"}}
    grid = shared | {
        "sweep": {"k": 3, "items": [80, 160, "all"], "seeds": 2, "strategies": "distribution"},
        "costs": {"budgets": 2000},
        "analysis": {"metric": "squared_error", "tolerance": {"squared_error": 0}},
    }
    search = shared | {
        "sweep": {"k": [1, 3], "seeds": 2, "strategies": "distribution"},
        "search": {"metric": "balanced_accuracy", "max_cost": 10_000, "prune": False},
    }
    configs = [
        sweeps.settings(tiny_model, "grid", **grid),
        sweeps.settings(tiny_model, "search", **search),
    ]
    (folder / "settings.json").write_text(json.dumps({"model": str(tiny_model), "sweeps": configs}))
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def saved(folder):
    return pickle.loads((folder / "saved.pickle").read_bytes())


def expected_scores(counts, logits, weights=None):
    human, model = counts / counts.sum(axis=1, keepdims=True), softmax(logits, axis=1)
    return {
        "balanced_accuracy": balanced_accuracy_score(
            human.argmax(axis=1), model.argmax(axis=1), sample_weight=weights
        ),
        "squared_error": mean_squared_error(human, model, sample_weight=weights),
    }


def expected_of_fit(fit, role):
    rows = fit["roles"] == role
    return expected_scores(fit["counts"][rows], fit["logits"][rows])


@pytest.mark.parametrize(("metric", "sign"), [("balanced_accuracy", 1), ("squared_error", -1)])
def test_advise_orders_on_a_new_metric(saved, metric, sign):
    run = saved[metric]
    expected = [
        expected_scores(run["counts"], run["log_probs"], weights)[metric]
        for weights in run["weights"][:5]
    ]
    assert run["scores"][:5] == pytest.approx(expected, rel=1e-4)
    advice = run["advice"]
    assert (advice["metric"], advice["verdict"]) == (metric, "buy")
    assert f"Expect {metric.replace('_', ' ')} to go from" in advice["sentence"]
    # Today's model learns from a few more items than the cross-validated ones.
    assert advice["now"]["estimate"] == pytest.approx(expected[0], rel=0.03)
    assert sign * (advice["order"]["expected"]["estimate"] - advice["now"]["estimate"]) > 0
    assert advice["test_set"]["items"] >= 100


@pytest.mark.parametrize("metric", ["balanced_accuracy", "squared_error"])
def test_a_sweep_scores_compares_and_reports_a_new_metric(folder, saved, metric):
    results = pd.read_csv(folder / "grid/results.csv")
    expected = [expected_of_fit(fit, Role.TEST)[metric] for fit in saved["grid"]]
    assert results[metric].tolist() == pytest.approx(expected, rel=1e-5)

    summary = json.loads((folder / "grid/summary.json").read_text())
    [entry] = [entry for entry in summary["recommendations"] if entry["metric"] == metric]
    is_chosen = (results["items"] - entry["recommended"]["items"]).abs() < 10
    mean = np.average(np.array(expected)[is_chosen], weights=results.weight[is_chosen])
    assert entry["low"] < entry["estimate"] == pytest.approx(mean, rel=1e-5)
    page, name = (folder / "grid/report.html").read_text(), metric.replace("_", " ")
    assert f">{name.capitalize()}<" in page and f">{name}<" in page and f">{mean:.3f}<" in page


def test_a_sweeps_order_is_for_a_new_metric(folder):
    [order] = json.loads((folder / "grid/summary.json").read_text())["orders"]
    assert order["metric"] == "squared_error" and "squared error" in order["sentence"]


def test_a_search_maximises_a_new_metric(folder, saved):
    [study] = json.loads((folder / "search/summary.json").read_text())["search"]["studies"]

    def expected(k, role):
        fits = [fit for fit in saved["search"] if fit["k"] == k]
        scores = [expected_of_fit(fit, role)["balanced_accuracy"] for fit in fits]
        return np.average(scores, weights=[(fit["roles"] == role).sum() for fit in fits])

    on_dev = {k: expected(k, Role.DEV) for k in (1, 3)}
    assert {trial["k"]: trial["dev"] for trial in study["trials"]} == pytest.approx(on_dev)
    assert study["dev"] == pytest.approx(max(on_dev.values()))
    assert study["holdout"]["estimate"] == pytest.approx(expected(study["best"]["k"], Role.HOLDOUT))
    assert "The search, on balanced accuracy" in (folder / "search/report.html").read_text()
