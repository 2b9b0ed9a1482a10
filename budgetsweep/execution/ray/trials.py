"""Ray Tune and Ray Train: each trial is a Train run whose worker explores part of the sweep."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray import train, tune
from ray.tune.search import Searcher

from budgetsweep.execution.ray.private import lean_trainer
from budgetsweep.execution.ray.resources import WorkerResources
from budgetsweep.execution.ray.worker import run_fits


def run_trials(dispatcher: Any, share: WorkerResources, name: str) -> None:
    """Keep as many trials going as the dispatcher wants, until it closes."""

    def fits(config: dict[str, Any]) -> None:
        trial = f"{name}-worker-{config['worker']}"
        run_trainer(run_fits, {"dispatcher": dispatcher, "trial": trial}, share, trial, retries=3)

    with tempfile.TemporaryDirectory(prefix="budgetsweep-tune-") as scratch:
        tune.Tuner(
            # A trial that held a CPU would starve its own worker.
            tune.with_resources(fits, {"CPU": 0, "memory": 1e8}),
            tune_config=tune.TuneConfig(search_alg=_OnDemand(dispatcher), num_samples=-1),
            run_config=tune.RunConfig(name, scratch, verbose=0, callbacks=[_Failures(dispatcher)]),
        ).fit()


def run_trainer(
    loop: Callable[[dict[str, Any]], None],
    config: dict[str, Any],
    share: WorkerResources,
    name: str,
    workers: int = 1,
    retries: int = 0,
) -> None:
    resources = {"CPU": share.cpus} | ({"GPU": share.gpus} if share.gpus else {})
    with tempfile.TemporaryDirectory(prefix="budgetsweep-train-") as scratch:
        lean_trainer()(
            loop,
            train_loop_config=config | {"threads": share.cpus},
            scaling_config=train.ScalingConfig(
                num_workers=workers, use_gpu=bool(share.gpus), resources_per_worker=resources
            ),
            run_config=train.RunConfig(
                name=name, storage_path=scratch, failure_config=train.FailureConfig(retries)
            ),
        ).fit()


class _OnDemand(Searcher):
    """Starts trials as nodes join, and replaces those that die. An autoscaler sees their demand."""

    def __init__(self, dispatcher: Any) -> None:
        super().__init__()
        self._dispatcher, self._started, self._running = dispatcher, 0, 0

    def suggest(self, trial_id: str) -> Any:
        wanted = ray.get(self._dispatcher.workers_wanted.remote())
        if wanted is None:
            return Searcher.FINISHED
        if self._running >= wanted:
            return None
        self._started, self._running = self._started + 1, self._running + 1
        return {"worker": self._started}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._running -= 1

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()  # the store, not Tune's snapshot, is what resumes


class _Failures(tune.Callback):
    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        lines = str(trial.get_error()).strip().splitlines()
        self._dispatcher.trial_failed.remote(lines[-1] if lines else "no cause was given")
