"""This module runs a sweep: it plans, trains what the store lacks, analyses and reports."""

import logging
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from budgetsweep.config.reading import read_config, with_absolute_paths
from budgetsweep.config.schema import Config
from budgetsweep.console import show_progress_messages
from budgetsweep.execution.ray.connection import is_inside_job
from budgetsweep.execution.ray.jobs.job import JOB_FILE, SubmittedJob
from budgetsweep.execution.ray.messages import Event
from budgetsweep.progress import Progress
from budgetsweep.scoring.wording import format_count
from budgetsweep.store.folds import record_folds
from budgetsweep.store.ownership import RESULT_FILES
from budgetsweep.store.records import RunState
from budgetsweep.store.run_log import LOG_FILE
from budgetsweep.store.store import Store
from budgetsweep.sweep.concluding import conclude, count_fits
from budgetsweep.sweep.fit_runner import FitRunner
from budgetsweep.sweep.planner import Planner, prepare_sweep
from budgetsweep.sweep.race import Race
from budgetsweep.sweep.result import Result
from budgetsweep.sweep.scoring import PointScorer

log = logging.getLogger(__name__)

_STATUS_SECONDS = 3


def run(config: Config | str | Path, *, publish: bool = True) -> Result:
    """Run or resume a sweep, from this process or as a Ray job, as `cluster.address` says.

    Args:
        config: A `Config`, or the path of a YAML file.
        publish: If false, a run in this process leaves the report and MLflow to `report`.

    Returns:
        The results. Fits that keep failing do not raise: the others finish, and `complete` is
        false.
    """
    show_progress_messages()
    config = (
        with_absolute_paths(config, Path.cwd())
        if isinstance(config, Config)
        else read_config(config)
    )
    if config.cluster.submits_job:
        from budgetsweep.sweep.submission import run_as_job

        return run_as_job(config)
    return run_here(config, publish)


def run_here(config: Config, publish: bool = True, inline: bool = False) -> Result:
    """Drive a sweep from this process. See `run` for `publish`, and `Session` for `inline`."""
    store, planner = prepare_sweep(config)
    with ExitStack() as stack:
        SweepRun(store, planner, stack, publish, inline).execute()
    if not store.folder:
        with suppress(OSError):
            store.write(LOG_FILE, (store.local_folder / LOG_FILE).read_bytes())
    return Result(store.location)


class SweepRun:
    """This is one run of a sweep. It decides which fits are needed, and scores them as they come.

    Args:
        store: The output.
        planner: The sweep's data and models, without points yet.
        stack: Ends all that the run starts, and releases the output, when it closes.
        publish: Whether to write the report and track the fits in MLflow.
        inline: Whether to train in this process, without Ray.
    """

    def __init__(
        self, store: Store, planner: Planner, stack: ExitStack, publish: bool, inline: bool
    ) -> None:
        self.store, self.planner, self.plan = store, planner, planner.plan
        self._runner = FitRunner(planner.config, store, stack, inline)
        if not is_inside_job() and (job := SubmittedJob.from_store(store)):
            job.prepare_for_next_run()
            store.delete(JOB_FILE)  # status and logs are about this run from now on
        self._publishes = publish
        self.scoring = PointScorer(
            self.plan, store, self._runner.mirror.add_fit if publish else None
        )
        self._identity = ""
        self._status_written_at = 0.0

    def execute(self) -> None:
        """Train all that the sweep needs, analyse it, and publish the results."""
        planner, plan, store, runner = self.planner, self.plan, self.store, self._runner
        planner.use_precision(runner.session.choose_precision())
        if planner.config.search:
            from budgetsweep.sweep.search import run_search

            run_search(planner, self.scoring, self.train)
            self.write_records()
        else:
            race = Race(planner, store)
            while not race.extend_plan(runner.failures):
                with Progress("Racing", len(plan.keys), "fits") as progress:
                    self.train(progress)
            fingerprint = plan.fingerprint(stored := store.fit_sizes())
            done = plan.all_keys <= stored.keys() and "plan.npz" in store.file_sizes()
            if done and not runner.trained and self._is_published(fingerprint):
                return self._finish_without_training()
            with Progress(plan.settings.name, len(plan.keys), "fits") as progress:
                self.train(progress)
        runner.session.release_workers(len(planner.dataset_models))
        results = conclude(self.scoring)
        if self._publishes:
            from budgetsweep.sweep.publishing import publish  # slow to import

            publish(self.scoring, results, runner.mirror, plan.fingerprint(store.fit_sizes()))
            runner.mirror.wait()

    def train(self, progress: Progress) -> None:
        """Train the fits that the plan has so far and the store lacks.

        Args:
            progress: The bar that counts the plan's fits.
        """
        planner, plan, runner = self.planner, self.plan, self._runner
        missing = runner.find_missing(planner.fits)
        self.scoring.mark_stored(runner.stored - self.scoring.stored_keys)
        if missing:
            # A search's later trials may need any of its recipes.
            later = planner.representative_fits() if plan.searching else []
            runner.session.check([*missing.values(), *later])
        self.write_records()
        if self._publishes:
            runner.start_tracking()
        if missing and not plan.searching and (reused := self._count_reused()):
            log.info("Reusing %s of an earlier run.", format_count(reused, "fit"))
        self._status_written_at = 0.0
        runner.train(
            missing, progress, plan.keys, plan.searching, partial(self._handle_events, progress)
        )
        if missing:
            self._write_run_state()

    def write_records(self) -> None:
        """Write the manifest, the folds and the plan, which other commands read."""
        planner, checked = self.planner, self._runner.session.checked_learners
        cut = {
            (subject.data.name, learner.name): learner.truncated_items
            for (subject, visible, _), learner in planner.learners.items()
            if visible is None and learner in checked
        }
        self._runner.write_manifest(planner.dataset_models, planner.precision, cut)
        if not self._identity:  # a search comes here after every batch
            record_folds(self.store, self.planner.splits, self.planner.config.holdout)
        self.plan.save(self.store)
        self._identity = self.plan.identity()
        self._write_run_state()

    def _handle_events(self, progress: Progress, events: list[Event]) -> None:
        """Score the fits that have just been stored, and keep run.json current for `status`."""
        if any(event.kind == "failed" for event in events):
            self._write_run_state()
        self.scoring.submit = self._runner.session.submit_analysis
        self.scoring.mark_stored(event.key for event in events if event.kind == "done")
        self.scoring.advance()
        if time.monotonic() - self._status_written_at > _STATUS_SECONDS:
            self._status_written_at = time.monotonic()
            running = list(self._runner.running.values())
            self._write_run_state({"running": running, "seconds_left": progress.seconds_left})

    def _count_reused(self) -> int:
        """Count the plan's fits that an earlier run trained."""
        return len(self.plan.keys & (self.scoring.stored_keys - self._runner.trained))

    def _run_state(self) -> RunState:
        return {
            "reused": self._count_reused(),
            "failures": self._runner.failures,
            "plan": self._identity,
        }

    def _write_run_state(self, now: RunState | None = None) -> None:
        self.store.write_json("run.json", self._run_state() | (now or {}))

    def _is_published(self, fingerprint: str) -> bool:
        summary = self.store.read_json("summary.json") or {}
        return (
            summary.get("fingerprint") == fingerprint
            and set(RESULT_FILES) <= self.store.file_sizes().keys()
            and set(summary["figures"]) <= self.store.file_sizes("figures").keys()
            and (not self._publishes or self._runner.mirror.is_current(fingerprint))
        )

    def _finish_without_training(self) -> None:
        log.info("All %s fits are done, and the report is up to date.", f"{len(self.plan.keys):,}")
        self.scoring.stored_keys |= self.plan.all_keys
        self.write_records()
        summary = self.store.read_json("summary.json")
        fits = count_fits(self.plan, self.scoring.stored_keys, self._run_state())
        self.store.write_json("summary.json", summary | {"fits": fits})
