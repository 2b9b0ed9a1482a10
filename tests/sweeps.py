"""These helpers make small sweeps, and train them without Ray to compare Ray's results with."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import yaml
from threadpoolctl import threadpool_limits

import budgetsweep as bs
from budgetsweep.config.reading import read_config
from budgetsweep.console import show_progress_messages
from budgetsweep.data.splits import Role
from budgetsweep.learners.fits import FitLogits
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store
from budgetsweep.sweep.concluding import conclude
from budgetsweep.sweep.driver import run_here
from budgetsweep.sweep.planner import prepare_sweep
from budgetsweep.sweep.scoring import PointScorer
from tests.campaign.vendor import cli


def settings(model, output, **changes):
    """Return the keys of a small config on the demo data. `changes` replace whole sections."""
    keys = {
        "name": "test",
        "output": str(output),
        "data": "demo",
        "models": str(model),
        "sweep": {"k": [1, 3], "seeds": 3},
        "training": {"layers": 1, "learning_rate": 3e-3, "epochs": 2, "precision": "float32"},
        "cluster": {"max_workers": 1, "gpus_per_worker": 0},
    } | changes
    # With `auto`, the results would depend on the processor.
    keys["training"] = keys["training"] | {"precision": "float32"}
    return keys


def config(model, output, **changes):
    """Return `settings` as a `Config`."""
    return bs.Config(**settings(model, output, **changes))


def config_file(folder, model, **changes):
    """Write `settings` to sweep.yaml in a folder, with `out` as the output, and return its path."""
    path = Path(folder, "sweep.yaml")
    path.write_text(yaml.safe_dump(settings(model, Path(folder, "out"), **changes)))
    return path


def train_here(sweep, keep=lambda fit: True):
    """Store the missing fits that `keep` accepts, in a plain loop, and return logits by key."""
    torch.set_num_threads(1)
    store, planner = prepare_sweep(sweep)
    planner.use_precision(store.resolve_precision(sweep.training.precision))
    planner.add_grid()
    stored = store.fit_sizes()
    trained = {}
    for key, fit in planner.fits.items():
        if key in stored or not keep(fit):
            continue
        with threadpool_limits(1):  # as on a worker, or the last bits would differ
            [trained[key]] = fit.learner.fit([fit.make_fit()])
        store.write_fit(key, trained[key].to_bytes())
    return trained


def finished(sweep, publish=False):
    """Run a `Config` or a config file in this process, without Ray, and return its result."""
    if not isinstance(sweep, bs.Config):
        sweep = read_config(sweep)
    torch.set_num_threads(1)
    show_progress_messages()
    return run_here(sweep, publish, inline=True)


def concluded(output):
    """Work out a sweep's result again from its stored fits alone, without the report."""
    store = Store(str(output))
    scorer = PointScorer(Plan.load(store), store)
    scorer.mark_stored(store.fit_sizes())
    conclude(scorer)
    return bs.Result(output)


def planned(sweep, precision="float32"):
    """Return the planner of a config, with its whole grid planned and nothing trained."""
    _, planner = prepare_sweep(sweep)
    planner.use_precision(precision)
    planner.add_grid()
    return planner


def stored_fits(output):
    """Return the logits and facts of every fit in an output, by key."""
    store = Store(str(output))
    contents = store.read_fits(store.fit_sizes())
    return {key: FitLogits.from_bytes(content) for key, content in contents.items()}


def overwrite_fits(output, fits):
    """Store made-up fits in an output, under the keys of this dictionary."""
    store = Store(str(output))
    for key, fit in fits.items():
        store.write_fit(key, fit.to_bytes())


@dataclass
class HeldOut:
    """These are the arrays behind a fit's scores on its dev, test or holdout items.

    Attributes:
        logits: The fit's logits, as epochs × items × classes.
        bought_counts: The labels that its policy bought, as items × classes.
        all_counts: All labels that the data has, as items × classes.
    """

    logits: np.ndarray
    bought_counts: np.ndarray
    all_counts: np.ndarray


def held_out(output, role):
    """Yield each point of a sweep on one dataset, with its `HeldOut` for a role such as "dev"."""
    plan, fits = Plan.load(Store(str(output))), stored_fits(output)
    [data] = plan.datasets.values()
    for point in plan.points:
        purchase = plan.purchases[point.purchase]
        has_role = purchase.roles == Role[role.upper()]
        logits = fits[point.key].held_logits[:, has_role[purchase.held_rows]]
        yield point, HeldOut(logits, purchase.counts[has_role], data.counts[has_role])


def forbid_training(monkeypatch):
    """Fail the test if a sweep gets ready to train a fit."""

    def refuse(*_):
        raise AssertionError("it wants to train")

    monkeypatch.setattr("budgetsweep.execution.session.Session.check", refuse)


def assert_matches_a_plain_loop(sweep, scratch):
    """Assert that a config's output holds exactly what `train_here` trains into `scratch`."""
    expected = train_here(sweep.model_copy(update={"output": str(scratch)}))
    assert_same_fits(Store(sweep.destination), expected)


def assert_same_fits(store, expected):
    """Assert that a store holds exactly the logits that `train_here` returned."""
    stored = store.read_fits(store.fit_sizes())
    assert stored.keys() == expected.keys()
    for key, content in stored.items():
        outputs = FitLogits.from_bytes(content)
        assert np.array_equal(outputs.held_logits, expected[key].held_logits)
        assert np.array_equal(outputs.train_logits, expected[key].train_logits)


def fit_runs(uri, experiment="test"):
    """Return the MLflow runs that stand for fits."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return [run for run in runs if "budgetsweep.key" in run.data.tags]


COMMAND = [sys.executable, "-m", "budgetsweep"]


def command(*arguments, prefix=(), **options):
    """Run the command line in a new process, after any `prefix`, and capture its output."""
    line = [*prefix, *COMMAND, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=900, **options)


def status(target, **options):
    """Return what `status --json` prints, in a new process if `command` is given options."""
    if not options:
        return json.loads(cli("status", target, "--json").stdout)
    process = command("status", target, "--json", **options)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def wait_for(condition, seconds=300, pause_seconds=0.1):
    """Poll a function until it returns a true value, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause_seconds)
    return value
