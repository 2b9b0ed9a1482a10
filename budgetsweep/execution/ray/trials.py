"""Ray Tune runs the sweep: each trial is one point, which waits for its fits and reports scores."""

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
from budgetsweep.execution.ray.train_runs import keep_workers_running

MAX_TRIAL_RETRIES = 5
_TRIALS_PER_EXPERIMENT = 1000
"""Tune looks at every trial of an experiment in each step, so a long sweep is several."""
_BUSY_PAUSE_SECONDS = 0.5
"""While all workers are busy, the mailbox is asked for a trial no more often than this."""


def run_trials(mailbox: Any, resources: WorkerResources, run_name: str) -> None:
    """Run the mailbox's trials in Tune, and keep Train workers up for them, until it closes.

    Args:
        mailbox: The `Mailbox` actor, which queues the driver's trials and passes their fits to the
            workers.
        resources: What each Train worker gets.
        run_name: The name of Tune's experiments, and how the workers' names begin.
    """

    class Point(tune.Trainable):
        """A Tune trial for one or more of the sweep's fits. A Train worker does its training."""

        @classmethod
        def default_resource_request(cls, config: dict[str, Any]) -> Any:
            """Reserve 100 MB whatever the config, and no CPU, which would starve the workers."""
            return tune.PlacementGroupFactory([{"memory": 1e8}])

        def step(self) -> dict[str, Any]:
            """Wait for all of the trial's fits, and report their scores. That ends the trial."""
            return _run_trial(mailbox, self.config["fits"])

        def reset_config(self, new_config: dict[str, Any]) -> bool:
            """Return True whatever the config, so that Tune reuses this process for a trial."""
            return True

    os.environ["TUNE_GLOBAL_CHECKPOINT_S"] = "1000000000"  # A sweep resumes from the store.
    skip_trial_snapshots()
    worker_keeper = threading.Thread(
        target=keep_workers_running, args=(mailbox, resources, run_name), daemon=True
    )
    worker_keeper.start()
    while not ray.get(mailbox.is_closed.remote()):
        with tempfile.TemporaryDirectory(prefix="budgetsweep-tune-") as scratch:
            tune.Tuner(
                Point,
                tune_config=tune.TuneConfig(
                    search_alg=_MailboxSearcher(mailbox),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    run_name,
                    scratch,
                    verbose=0,
                    failure_config=tune.FailureConfig(MAX_TRIAL_RETRIES),
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()
    worker_keeper.join()


def _run_trial(mailbox: Any, fits: list[tuple[str, str]]) -> dict[str, Any]:
    """Have the workers train a Tune trial's fits, and block until all have ended.

    The wait shows in the dashboard as a task that is named after the fits. A fit's failure is
    raised here, so that Tune tries the trial again.

    Args:
        mailbox: The `Mailbox` actor, which passes the fits to the workers.
        fits: Each fit's key and display name.

    Returns:
        The result for Tune: "done" as True, the first fit's scores, and under "by_fit" a list of
        every fit's.
    """
    keys, names = zip(*fits, strict=True)
    task_name = names[0]
    if len(names) > 1:
        task_name += f" and {len(names) - 1} more"
    scores = ray.get(mailbox.fit.options(name=task_name, enable_task_events=True).remote(*keys))
    ray.get(mailbox.wait_for_starting_trials.remote())
    return {"done": True, **scores[0], "by_fit": scores}


class _MailboxSearcher(Searcher):
    """A searcher that suggests the trials that the mailbox holds, one for each free worker.

    It chooses nothing itself: the driver's grid or Optuna has asked for them.

    Args:
        mailbox: The `Mailbox` actor.
    """

    def __init__(self, mailbox: Any) -> None:
        super().__init__()
        self._mailbox = mailbox
        self._suggested_trials = 0
        self._running_at_refusal = 0
        """How many trials were running when the mailbox last gave none."""
        self._next_ask_time = 0.0
        self._keys_by_running_trial: dict[str, list[str]] = {}

    def suggest(self, trial_id: str) -> Any:
        """Take the next trial from the mailbox, which is the actor that queues the driver's trials.

        It ends once the mailbox is closed and no trial runs, or after 1,000 trials.

        Args:
            trial_id: The id that Tune gives the trial, under which its fits are remembered.

        Returns:
            The trial's config, or None if none is queued or all workers are busy. It is `FINISHED`,
            which ends the experiment, after 1,000 trials, or once the mailbox is closed and none
            runs.
        """
        if self._suggested_trials == _TRIALS_PER_EXPERIMENT:
            return Searcher.FINISHED
        running = len(self._keys_by_running_trial)
        if 0 < self._running_at_refusal <= running and time.monotonic() < self._next_ask_time:
            return None  # Tune asks several times for each trial.
        if config := ray.get(self._mailbox.next_trial.remote(running)):
            self._suggested_trials += 1
            self._keys_by_running_trial[trial_id] = [key for key, _ in config["fits"]]
            return config
        self._running_at_refusal = running
        self._next_ask_time = time.monotonic() + _BUSY_PAUSE_SECONDS
        is_over = not running and ray.get(self._mailbox.is_closed.remote())
        return Searcher.FINISHED if is_over else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Tell the mailbox that Tune is done with a trial, whether it succeeded or not.

        The mailbox, which is the actor that queues the fits, reports the unfinished ones as failed.

        Args:
            trial_id: Tune's id of the trial.
            result: Tune's last result, which is not used.
            error: Whether the trial failed, which is not used.
        """
        self._mailbox.trial_ended.remote(self._keys_by_running_trial.pop(trial_id, []))

    def save(self, checkpoint_path: str) -> None:
        """Write an empty checkpoint. Tune expects a file, but a sweep resumes from the store."""
        Path(checkpoint_path).touch()
