"""This module serves the commands that act on a sweep from outside its run, such as `status`."""

import logging
import os
import shlex
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import psutil

from budgetsweep.config.reading import read_config
from budgetsweep.config.schema import Config
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.ray.jobs.job import SubmittedJob
from budgetsweep.store.lock import lock_holder, lock_output
from budgetsweep.store.plan import Plan
from budgetsweep.store.run_log import LOG_FILE, log_to_output
from budgetsweep.store.store import Store
from budgetsweep.sweep.changes import find_change
from budgetsweep.tracking.target import TrackingTarget

if TYPE_CHECKING:
    from budgetsweep.sweep.result import Result

log = logging.getLogger(__name__)

_STOP_WAIT_SECONDS = 30


class SweepHandle:
    """A handle watches, stops and reports on a sweep, which may be running in another process.

    Args:
        target: The output's folder or `s3://` address, or its `Config`, or the path of a config
            file. With a config, stored results are checked against it.

    Attributes:
        store: The output.

    Examples:
        >>> status = SweepHandle("runs/sweep").status()
        >>> status["state"], status["planned"], status["done"]
        ('complete', 8, 8)
    """

    def __init__(self, target: str | Config) -> None:
        if isinstance(target, str) and "://" not in target and not Path(target).is_dir():
            target = read_config(target)
        self._config = target if isinstance(target, Config) else None
        self.store = Store(target.destination if isinstance(target, Config) else target)
        self._job = SubmittedJob.from_store(self.store)

    def status(self) -> dict[str, Any]:
        """Find out how far the sweep is. If its config has changed, count what it needs now.

        A submitted job's new files are first fetched into the output. If the config no longer
        matches the stored sweep and nothing is running, a warning is logged and the state is
        "incomplete".

        Returns:
            The `state`, which is "not started", "starting", "running", "complete" or "incomplete";
            the numbers of fits that are `planned`, `done` and `failed`; the `failures`; and during
            a run, the names of the fits that are `running` and the `seconds_left`.

        Raises:
            InputError: If an output was named directly, and holds no sweep.
        """
        is_running = self._is_running()
        self._fetch_job_files()
        if "plan.npz" not in self.store.file_sizes() and (self._config or self._job or is_running):
            return {
                "state": "starting" if is_running else "not started",
                "planned": 0,
                "done": 0,
                "failed": 0,
                "failures": [],
                "running": [],
                "seconds_left": None,
            }
        plan = Plan.load(self.store)
        stored_keys = self.store.fit_sizes().keys()
        run_state = self.store.run_state()
        failures = run_state.get("failures", {})
        if is_running:
            state = "running"
        elif self._config and (change := find_change(self._config, plan, self.store)):
            log.warning("%s", change.description)
            plan = change.plan
            state = "incomplete"
        else:
            state = "complete" if plan.is_complete(stored_keys) else "incomplete"
        return {
            "state": state,
            "planned": len(plan.keys),
            "done": len(plan.keys & stored_keys),
            "failed": len(plan.keys & (failures.keys() - stored_keys)),
            "failures": [failure for key, failure in failures.items() if key not in stored_keys],
            "running": run_state.get("running", []) if is_running else [],
            "seconds_left": run_state.get("seconds_left") if is_running else None,
        }

    def logs(self) -> str:
        """Read the sweep's log.

        Returns:
            The output of the submitted job if the cluster still knows it, and otherwise run.log.

        Raises:
            InputError: If there is no log yet.
        """
        if self._job and self._job.state():
            return self._job.logs()
        local_log = self.store.local_folder / LOG_FILE
        content = local_log.read_bytes() if local_log.exists() else self.store.read(LOG_FILE)
        if content is None:
            raise InputError(
                f"{self.store.location} has no log yet. Start a sweep with `budgetsweep run`."
            )
        return content.decode(errors="replace")

    def stop(self) -> str:
        """End the submitted job, or the local process, that is running the sweep.

        A local process is sent SIGTERM and waited for up to 30 seconds. Finished fits are kept.

        Returns:
            A message for the user: that it has stopped, is still ending, or was not running.

        Raises:
            SweepError: If the run is a process on another host or in a container.
        """
        stopped_message = "Stopped. Finished fits are kept, and `budgetsweep run` resumes."
        if self._job and self._job.is_active():
            self._job.stop()
            return stopped_message
        holder = lock_holder(self.store)
        if not holder:
            return "Nothing is running."
        _terminate_holder(holder)
        if lock_holder(self.store):
            return "Asked to stop, but it is still ending."
        return stopped_message

    def report(self) -> "Result":
        """Rebuild the tables, the summary and the report from the fits that are stored so far.

        Nothing is fine-tuned, and the earlier files are replaced. MLflow is brought up to date too,
        unless a run is doing that. A config's `costs`, `select` and `analysis` are applied, except
        after a search, and so is its `update_campaign`.

        Returns:
            The new results.

        Raises:
            InputError: If the output holds no sweep.
            SweepError: If nothing is running, and the config's data, models or sweep have changed
                since the last run.
        """
        from budgetsweep.sweep.concluding import conclude
        from budgetsweep.sweep.publishing import publish
        from budgetsweep.sweep.result import Result
        from budgetsweep.sweep.scoring import PointScorer
        from budgetsweep.sweep.winner import update_campaign
        from budgetsweep.tracking.mirror import MlflowMirror

        store = self.store
        self._fetch_job_files()
        plan = self._load_plan()
        is_idle = not self._is_running()
        if self._config and is_idle:
            self._refuse_if_changed(self._config)
        with ExitStack() as stack:
            mirror = MlflowMirror(TrackingTarget.of_output(self.store, self._config), store)
            if is_idle:
                stack.enter_context(lock_output(store))
            stack.enter_context(log_to_output(store))
            if is_idle:
                mirror.start(stack)
            if is_idle and plan.settings.search:
                self.update_studies()
            own_metrics = self._config.analysis.metrics if self._config else ()
            scorer = PointScorer(plan, store, mirror.add_fit, own_metrics)
            fit_sizes = store.fit_sizes()
            scorer.mark_stored(store.intact_keys(plan.all_keys & fit_sizes.keys()))
            fingerprint = plan.fingerprint({key: fit_sizes[key] for key in scorer.stored_keys})
            publish(scorer, conclude(scorer), mirror, fingerprint)
            if is_idle:
                mirror.wait()
        result = Result(store.location, self._config)
        if self._config and is_idle:
            update_campaign(self._config, result)
        return result

    def result(self) -> "Result":
        """Open the stored results, without rebuilding them.

        A submitted job's new files are first fetched into the output.

        Returns:
            The results of the latest run or report.

        Raises:
            InputError: If the output has no results.
            SweepError: If the config's data, models or sweep have changed since the last run.
        """
        from budgetsweep.sweep.result import Result

        self._fetch_job_files()
        if self._config:
            self._refuse_if_changed(self._config)
        return Result(self.store.location, self._config)

    @contextmanager
    def open_tracking(self) -> Iterator[tuple[TrackingTarget, str]]:
        """Make the sweep's MLflow runs ready to be shown, for the length of a `with` block.

        If the SQLite database is missing, `report` is run, which rebuilds it and the other results
        from the stored fits. A read-only output is shown from a temporary copy, since MLflow writes
        to its database even to show it. No server is started.

        Yields:
            Where the runs are tracked, and the path of their page in MLflow's UI.

        Raises:
            InputError: If the output holds no sweep, or has lost its manifest.
            SweepError: If MLflow cannot be opened.
        """
        from budgetsweep.tracking.mirror import MlflowMirror

        folder = self.store.folder
        if folder and folder.is_dir() and not os.access(folder, os.W_OK):
            with _writable_copy(folder) as copy, SweepHandle(str(copy)).open_tracking() as tracking:
                yield tracking
            return
        self._fetch_job_files()
        target = TrackingTarget.of_output(self.store, self._config)
        if target.is_embedded:
            database = self.store.local_folder / "mlflow.db"
        else:
            database = Path(target.uri.removeprefix("sqlite:///"))
        if target.uri.startswith("sqlite") and not database.exists():
            self.report()  # The sweep ran elsewhere, and MLflow is only a mirror.
        with log_to_output(self.store):
            page = MlflowMirror(target, self.store).page_path(is_running=self._is_running())
        yield target, page

    def update_studies(self) -> None:
        """Migrate a search's stored studies, and copy them to the config's `search.storage`."""
        from budgetsweep.store.optuna_file import open_study_file
        from budgetsweep.store.optuna_migration import upgrade_studies

        with open_study_file(self.store) as file:
            upgrade_studies(file, self.store)
            if self._config and self._config.search:
                file.copy_to(self._config.search.storage)

    def _fetch_job_files(self) -> None:
        """Copy into a local output the new files that its Ray job has written on the cluster.

        It does nothing if the sweep was not submitted as a job, or the cluster does not answer.
        """
        if self._job:
            self._job.fetch()

    def _refuse_if_changed(self, config: Config) -> None:
        """Check that the output's results are still for this config.

        New prices do not count as a change, except after a search.

        Raises:
            SweepError: If the config's data, models or sweep call for other fits than the stored
                plan's.
            InputError: If the output holds no sweep.
        """
        stored_plan = Plan.load(self.store)
        # New prices need no fits for a report, though a run may add some.
        if not stored_plan.settings.search:
            config = config.model_copy(update={"costs": stored_plan.settings.costs})
        if change := find_change(config, stored_plan, self.store):
            raise SweepError(
                f"{change.description} For the results as they are, name the output in place of "
                f"the config: {shlex.quote(self.store.location)}"
            )

    def _is_running(self) -> bool:
        """Say whether a submitted job is active, or a process holds the output's lock."""
        if self._job and self._job.is_active():
            return True
        return lock_holder(self.store) is not None

    def _load_plan(self) -> Plan:
        """Load the stored plan, with the config's `select`, `costs` and `analysis` put into it.

        Those sections need no training. The plan is left as it is stored if the handle has no
        config, or after a search, which chose its trials by the stored sections. Nothing is
        written.

        Raises:
            InputError: If the output has no plan, or a damaged one.
        """
        plan = Plan.load(self.store)
        if self._config and not plan.settings.search:
            settings = self._config.reporting()
            plan.settings = plan.settings.model_copy(
                update={name: getattr(settings, name) for name in ("select", "costs", "analysis")}
            )
        return plan


def _terminate_holder(holder: dict[str, Any]) -> None:
    """Send SIGTERM to the process that holds an output's lock, and wait up to 30 seconds.

    It is no error if the process is gone already, or is still there after the wait.

    Args:
        holder: The lock's record, with the `host`, the `pid` and the time that it `started`.

    Raises:
        SweepError: If the process is on another host, or the process with its id here started at
            another time, and so is not the run.
    """
    pid = holder["pid"]
    if holder["host"] != socket.gethostname():
        raise SweepError(f"The run is process {pid} on {holder['host']}. Stop it there.")
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if abs(process.create_time() - holder["started"]) > 1:
            raise SweepError(
                f"Process {pid} is not the run; it may be in a container. Stop it there."
            )
        process.terminate()
        with suppress(psutil.TimeoutExpired):
            process.wait(_STOP_WAIT_SECONDS)


@contextmanager
def _writable_copy(output: Path) -> Iterator[Path]:
    """Copy an output folder to a temporary, writable one for the length of a `with` block.

    The Parquet tables and the base models are left out. So are the fits, unless mlflow.db is
    missing and must be rebuilt from them.

    Yields:
        The copy's path. The copy is deleted when the block ends.
    """
    skipped = ["*.parquet", "bases"]
    if (output / "mlflow.db").exists():  # Otherwise it is rebuilt from the fits.
        skipped.append("fits")
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(
            output,
            Path(scratch, "copy"),
            ignore=shutil.ignore_patterns(*skipped),
            copy_function=shutil.copyfile,
        )
        for folder, _, _ in os.walk(copy):
            Path(folder).chmod(0o700)
        yield copy
