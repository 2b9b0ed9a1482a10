"""Small sweeps for tests, and a way to train them without Ray to compare Ray's results with."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
import yaml
from threadpoolctl import threadpool_limits

import budgetsweep as bs
from budgetsweep.console import show_progress_messages
from budgetsweep.learners.fits import FitLogits
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store
from budgetsweep.sweep.concluding import conclude
from budgetsweep.sweep.driver import run_here
from budgetsweep.sweep.planner import prepare_sweep
from budgetsweep.sweep.scoring import PointScorer


def settings(model, output, **changes):
    return {
        "name": "test",
        "output": str(output),
        "data": "demo",
        "models": str(model),
        "sweep": {"k": [1, 3], "seeds": 3},
        "training": {"layers": 1, "learning_rate": 3e-3, "epochs": 2, "precision": "float32"},
        "cluster": {"max_workers": 1, "gpus_per_worker": 0},
    } | {
        section: value | {"precision": "float32"} if section == "training" else value
        for section, value in changes.items()
    }


def config(model, output, **changes):
    return bs.Config(**settings(model, output, **changes))


def config_file(folder, model, **changes):
    path = Path(folder, "sweep.yaml")
    path.write_text(yaml.safe_dump(settings(model, Path(folder, "out"), **changes)))
    return path


def train_here(sweep, keep=lambda work: True):
    """Fill a sweep's store in this process. Returns key → outputs."""
    torch.set_num_threads(1)
    store, planner = prepare_sweep(sweep)
    planner.use_precision(store.resolve_precision(sweep.training.precision))
    planner.add_grid()
    trained, stored = {}, store.fit_sizes()
    for key, work in planner.fits.items():
        if key in stored or not keep(work):
            continue
        with threadpool_limits(1):  # as on a worker, or the last bits would differ
            [trained[key]] = work.learner.fit([work.make_fit()])
        store.write_fit(key, trained[key].to_bytes())
    return trained


def finished(sweep, publish=False):
    """A sweep's result, without Ray."""
    torch.set_num_threads(1)
    show_progress_messages()
    return run_here(sweep, publish, inline=True)


def concluded(output):
    """The result again, from what is stored alone, and without the report."""
    store = Store(str(output))
    scoring = PointScorer(Plan.load(store), store)
    scoring.mark_stored(store.fit_sizes())
    conclude(scoring)
    return bs.Result(output)


def assert_same_fits(store, expected):
    found = store.read_fits(store.fit_sizes())
    assert found.keys() == expected.keys()
    for key, raw in found.items():
        outputs = FitLogits.from_bytes(raw)
        assert np.array_equal(outputs.held_logits, expected[key].held_logits)
        assert np.array_equal(outputs.train_logits, expected[key].train_logits)


def fit_runs(uri, experiment="test"):
    """The MLflow runs that stand for fits."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return [run for run in runs if "budgetsweep.key" in run.data.tags]


COMMAND = [sys.executable, "-m", "budgetsweep"]


def command(*arguments, prefix=(), **options):
    line = [*prefix, *COMMAND, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=900, **options)


def status(target, **options):
    done = command("status", target, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value
