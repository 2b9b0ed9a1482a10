"""Ray Tune runs the sweep: a trial is one point, and reports its scores."""

import os
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.search import Searcher

from budgetsweep.execution.ray.private import skip_trial_snapshots
from budgetsweep.execution.ray.resources import WorkerResources
from budgetsweep.execution.ray.train_runs import keep_workers

RETRIES = 5
_TRIALS_PER_EXPERIMENT = 1000
"""Tune looks at every trial of an experiment in each step, so a long sweep is several."""


def run_trials(mailbox: Any, share: WorkerResources, name: str) -> None:
    """Until the mailbox closes."""

    class Point(tune.Trainable):
        @classmethod
        def default_resource_request(cls, config: dict[str, Any]) -> Any:
            return tune.PlacementGroupFactory([{"memory": 1e8}])  # a CPU would starve the workers

        def step(self) -> dict[str, Any]:
            return _run_point(mailbox, self.config["fits"])

        def reset_config(self, new_config: dict[str, Any]) -> bool:
            return True

    os.environ["TUNE_GLOBAL_CHECKPOINT_S"] = "1000000000"  # the store is what resumes
    skip_trial_snapshots()
    workers = threading.Thread(target=keep_workers, args=(mailbox, share, name), daemon=True)
    workers.start()
    while not ray.get(mailbox.is_closed.remote()):
        with tempfile.TemporaryDirectory(prefix="budgetsweep-tune-") as scratch:
            tune.Tuner(
                Point,
                tune_config=tune.TuneConfig(
                    search_alg=_PlannedPoints(mailbox),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    name,
                    scratch,
                    verbose=0,
                    failure_config=tune.FailureConfig(RETRIES),
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()
    workers.join()


def _run_point(mailbox: Any, fits: list[tuple[str, str]]) -> dict[str, Any]:
    keys, names = zip(*fits, strict=True)
    name = names[0] + f" and {len(names) - 1} more" * (len(names) > 1)
    scores = ray.get(mailbox.fit.options(name=name, enable_task_events=True).remote(*keys))
    ray.get(mailbox.wait_for_starting_trials.remote())
    return {"done": True, **scores[0], "by_fit": scores}


class _PlannedPoints(Searcher):
    """Suggests what the session's client, a grid or Optuna, has asked for: one per free worker."""

    def __init__(self, mailbox: Any) -> None:
        super().__init__()
        self._mailbox, self._suggested = mailbox, 0
        self._full_at, self._ask_again = 0, 0.0
        self._running: dict[str, list[str]] = {}

    def suggest(self, trial_id: str) -> Any:
        if self._suggested == _TRIALS_PER_EXPERIMENT:
            return Searcher.FINISHED
        if 0 < self._full_at <= len(self._running) and time.monotonic() < self._ask_again:
            return None  # Tune asks several times for each trial
        if config := ray.get(self._mailbox.next_trial.remote(len(self._running))):
            self._suggested += 1
            self._running[trial_id] = [key for key, _ in config["fits"]]
            return config
        self._full_at, self._ask_again = len(self._running), time.monotonic() + 0.5
        over = not self._running and ray.get(self._mailbox.is_closed.remote())
        return Searcher.FINISHED if over else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._mailbox.trial_ended.remote(self._running.pop(trial_id, []))

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()
