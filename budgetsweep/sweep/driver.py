"""This module runs a sweep: it plans, trains what the store lacks, analyses and reports."""

import logging
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from budgetsweep.config.reading import read_config, with_absolute_paths
from budgetsweep.config.schema import Config
from budgetsweep.console import show_progress_messages
from budgetsweep.errors import InputError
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
from budgetsweep.sweep.winner import check_can_update_campaign, update_campaign

log = logging.getLogger(__name__)

_STATUS_SECONDS = 3
"""The least time between the updates of run.json that show `status` how training goes."""


def run(config: Config | str | Path, *, publish: bool = True) -> Result:
    """Run or resume a sweep, from this process or as a Ray job, as `cluster.address` says.

    Fits that the output already holds are not trained again. If it has them all, Ray is not
    started. With `update_campaign`, the winner of a complete sweep becomes its campaign's model.

    Args:
        config: A `Config`, whose relative paths start at the working directory, or the path of a
            YAML file.
        publish: If false, a run in this process leaves the report and MLflow to `report`.

    Returns:
        The results. Fits that keep failing do not raise: the others finish, and `complete` is
        false.

    Raises:
        InputError: If the config, the data, a model or the output cannot be used.
        SweepError: If the sweep cannot go on, as when another run holds its output.

    Examples:
        This resumes a sweep that has already finished, so all of its fits are reused.

        >>> import budgetsweep as bs
        >>> result = bs.run("sweep.yaml", publish=False)
        >>> result.complete
        True
        >>> result.summary["fits"]
        {'planned': 8, 'trained': 0, 'reused': 8, 'failed': 0}
    """
    show_progress_messages()
    if isinstance(config, Config):
        config = with_absolute_paths(config, Path.cwd())
    elif isinstance(config, str | Path):
        config = read_config(config)
    else:
        raise InputError("run takes a Config, as in bs.Config(**keys), or the path of a YAML file.")
    if config.cluster.submits_job:
        from budgetsweep.sweep.submission import run_as_job

        return run_as_job(config)
    return run_here(config, publish)


def run_here(config: Config, publish: bool = True, inline: bool = False) -> Result:
    """Run or resume a sweep with this process as its driver.

    It locks the output, trains the fits that are missing, and writes the tables and summary.json.
    It never submits a job.

    Args:
        config: The sweep.
        publish: Whether to write the report and track the fits in MLflow.
        inline: Whether to train in this process too, without Ray.

    Returns:
        The results, which are incomplete if any fit kept failing.

    Raises:
        InputError: If the config, the data, a model or the output cannot be used.
        SweepError: If the sweep cannot go on, as when another run holds its output.
    """
    check_can_update_campaign(config)
    store, planner = prepare_sweep(config)
    with ExitStack() as stack:
        SweepRun(store, planner, stack, publish, inline).execute()
    if not store.folder:  # An object store cannot be appended to, so it gets the log at the end.
        with suppress(OSError):
            store.write(LOG_FILE, (store.local_folder / LOG_FILE).read_bytes())
    result = Result(store.location, config)
    update_campaign(config, result)
    return result


class SweepRun:
    """A run decides which fits a sweep still needs, has them trained, and scores them.

    Making one locks the output. If the output was last run as a Ray job, that job's fits are
    fetched and its record is deleted.

    Args:
        store: The output.
        planner: The sweep's data and models, without points yet.
        stack: Ends all that the run starts, and releases the output, when it closes.
        publish: Whether to write the report and track the fits in MLflow.
        inline: Whether to train in this process, without Ray.

    Attributes:
        plan: The planner's plan, which grows during a search or a race.
        scoring: The scorer of the plan's points.
    """

    def __init__(
        self, store: Store, planner: Planner, stack: ExitStack, publish: bool, inline: bool
    ) -> None:
        self.store = store
        self.planner = planner
        self.plan = planner.plan
        self._runner = FitRunner(planner.config, store, stack, inline)
        if not is_inside_job() and (job := SubmittedJob.from_store(store)):
            job.prepare_for_next_run()
            store.delete(JOB_FILE)  # From now on, `status` and `logs` are about this run.
        self._publishes = publish
        on_scored = self._runner.mirror.add_fit if publish else None
        self.scoring = PointScorer(self.plan, store, on_scored, planner.config.analysis.metrics)
        self._saved_plan_identity = ""
        self._status_written_at = 0.0

    def execute(self) -> None:
        """Train all that the sweep needs, write its tables and summary, and publish the results.

        The report and MLflow are left out if the run was made with `publish` false. A grid whose
        fits are all stored, and whose published results are current, is not analysed again.
        """
        runner = self._runner
        self.planner.use_precision(runner.session.choose_precision())
        if self.planner.config.search:
            from budgetsweep.sweep.search import run_search

            run_search(self.planner, self.scoring, self.train)
            self.write_records()
        else:
            self._plan_grid()
            if self._is_up_to_date():
                self._finish_without_training()
                return
            with Progress(self.plan.settings.name, len(self.plan.keys), "fits") as progress:
                self.train(progress)
        runner.session.release_workers(len(self.planner.dataset_models))
        results = conclude(self.scoring)
        if self._publishes:
            from budgetsweep.sweep.publishing import publish  # It is slow to import.

            fingerprint = self.plan.fingerprint(self.store.fit_sizes())
            publish(self.scoring, results, runner.mirror, fingerprint)
            runner.mirror.wait()

    def train(self, progress: Progress) -> None:
        """Train the fits that the plan has so far and the store lacks.

        It writes the output's records first, and stores each fit and queues it for scoring as it
        ends. A fit that keeps failing is recorded in run.json, and raises nothing.

        Args:
            progress: The bar that counts the plan's fits.

        Raises:
            SweepError: If Ray fails, or another run takes over the output.
        """
        plan = self.plan
        runner = self._runner
        missing = runner.find_missing(self.planner.fits)
        self.scoring.mark_stored(runner.stored - self.scoring.stored_keys)
        if missing:
            fits_to_check = list(missing.values())
            if plan.searching:  # A search's later trials may need any of its recipes.
                fits_to_check += self.planner.representative_fits()
            runner.session.check(fits_to_check)
        self.write_records()
        if self._publishes:
            runner.start_tracking()
        if missing and not plan.searching and (reused := self._count_reused()):
            log.info("Reusing %s of an earlier run.", format_count(reused, "fit"))
        self._status_written_at = 0.0
        runner.train(
            missing,
            progress,
            counted_keys=plan.keys,
            more_to_come=plan.searching,
            on_events=partial(self._handle_events, progress),
        )
        if missing:
            self._write_run_state()

    def write_records(self) -> None:
        """Write manifest.json, plan.npz and run.json, which other commands read.

        The first call also adds each item's fold, its part of the train and test split, to
        folds.json.
        """
        planner = self.planner
        truncated_items: dict[tuple[str, str], int] = {}
        for use, learner in planner.learners.items():
            is_plain = use.visible_fields is None and not use.with_pool
            if is_plain and learner in self._runner.session.checked_learners:
                names = (learner.data.name, learner.name)
                truncated_items[names] = max(truncated_items.get(names, 0), learner.truncated_items)
        self._runner.write_manifest(planner.dataset_models, planner.precision, truncated_items)
        if not self._saved_plan_identity:  # Once is enough, and a search comes after every batch.
            record_folds(self.store, planner.splits, planner.config.holdout)
            self.scoring.custom_scores.discard_stored()
        self.plan.save(self.store)
        self._saved_plan_identity = self.plan.identity()
        self._write_run_state()

    def _plan_grid(self) -> None:
        """Add the whole grid to the plan, first training the fits that decide its race, if any.

        A race compares models and recipes on a few seeds, and the rest of the grid is planned only
        for those that are not dropped.
        """
        race = Race(self.planner, self.store)
        while not race.extend_plan(self._runner.failures):
            with Progress("Racing", len(self.plan.keys), "fits") as progress:
                self.train(progress)

    def _handle_events(self, progress: Progress, events: list[Event]) -> None:
        """Score the fits that have just been stored, and keep run.json current for `status`.

        run.json is written at once if a fit has failed, and otherwise at most every three seconds.
        Scoring is not waited for.

        Args:
            progress: The progress bar, whose estimate of the time left goes into run.json.
            events: What has happened in training since the last call, such as fits done or failed.
        """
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
        """Count the plan's stored fits that this run did not train, without baselines."""
        return len(self.plan.keys & (self.scoring.stored_keys - self._runner.trained))

    def _run_state(self) -> RunState:
        """Build the part of run.json that is always there, without writing it.

        Returns:
            The number of fits `reused` from earlier runs, this run's `failures` by fit key, and
            under `plan` the hash of the plan that was last saved.
        """
        return {
            "reused": self._count_reused(),
            "failures": self._runner.failures,
            "plan": self._saved_plan_identity,
        }

    def _write_run_state(self, training_state: RunState | None = None) -> None:
        """Replace run.json with this run's reused count, failures and plan hash.

        Args:
            training_state: During training, further keys to write: the fits that are `running` and
                the `seconds_left`. With None, the file has neither.
        """
        self.store.write_json("run.json", self._run_state() | (training_state or {}))

    def _is_up_to_date(self) -> bool:
        """Say whether this run has nothing to train and nothing to publish.

        Returns:
            True if every planned fit and the plan are stored, this run has trained none, and the
            published results were made from just these fits and settings. The user's own metrics
            may have been edited, so with any it is false.
        """
        fit_sizes = self.store.fit_sizes()
        return (
            not self.plan.settings.analysis.metrics
            and self.plan.all_keys <= fit_sizes.keys()
            and "plan.npz" in self.store.file_sizes()
            and not self._runner.trained
            and self._is_published(self.plan.fingerprint(fit_sizes))
        )

    def _is_published(self, fingerprint: str) -> bool:
        """Say whether the output's results and report are all there, and current.

        Args:
            fingerprint: The hash of the release, settings, plan and fits that they should be for.

        Returns:
            True if summary.json has that fingerprint, all result files and listed figures and
            tables exist, and, if this run publishes, MLflow has the fingerprint too.
        """
        summary = self.store.read_json("summary.json") or {}
        return (
            summary.get("fingerprint") == fingerprint
            and set(RESULT_FILES) <= self.store.file_sizes().keys()
            and set(summary["figures"]) <= self.store.file_sizes("figures").keys()
            and set(summary["tables"]) <= self.store.file_sizes("tables").keys()
            and (not self._publishes or self._runner.mirror.is_current(fingerprint))
        )

    def _finish_without_training(self) -> None:
        """End a run that has nothing to do, recording only that it reused every fit.

        It writes the manifest, the folds, the plan and run.json, and replaces the counts of fits in
        summary.json. The tables and the report are left as they are.
        """
        log.info("All %s fits are done, and the report is up to date.", f"{len(self.plan.keys):,}")
        self.scoring.stored_keys |= self.plan.all_keys
        self.write_records()
        summary = self.store.read_json("summary.json")
        fit_counts = count_fits(self.plan, self.scoring.stored_keys, self._run_state())
        self.store.write_json("summary.json", summary | {"fits": fit_counts})
