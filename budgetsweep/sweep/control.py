"""Looking at an output from outside its run: status, logs, stop and report."""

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
from budgetsweep.config.schema import Config, Tracking
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.ray.jobs.job import SubmittedJob
from budgetsweep.store.lock import lock_holder, lock_output
from budgetsweep.store.plan import Plan
from budgetsweep.store.run_log import LOG_FILE, log_to_output
from budgetsweep.store.store import Store
from budgetsweep.sweep.changes import find_change

if TYPE_CHECKING:
    from budgetsweep.sweep.result import Result
    from budgetsweep.tracking.target import TrackingTarget

log = logging.getLogger(__name__)


class SweepHandle:
    """A sweep's output, named directly or by its config."""

    def __init__(self, target: str | Config) -> None:
        if isinstance(target, str) and "://" not in target and not Path(target).is_dir():
            target = read_config(target)
        self._config = target if isinstance(target, Config) else None
        self.store = Store(target.destination if isinstance(target, Config) else target)
        self._job = SubmittedJob.from_store(self.store)

    def status(self) -> dict[str, Any]:
        store, running = self.store, self._is_running()
        if self._job:
            self._job.fetch()
        if "plan.npz" not in store.file_sizes() and (self._config or self._job or running):
            state = "starting" if running else "not started"
            counts = {"state": state, "planned": 0, "done": 0, "failed": 0}
            return counts | {"failures": [], "running": [], "seconds_left": None}
        plan, stored = Plan.load(store), store.fit_sizes().keys()
        record = store.run_state()
        failures = record.get("failures", {})
        change = self._config and not running and find_change(self._config, plan, store)
        if change:
            log.warning("%s", change.description)
            plan = change.plan
        complete = plan.is_complete(stored) and not change
        return {
            "state": "running" if running else "complete" if complete else "incomplete",
            "planned": len(plan.keys),
            "done": len(plan.keys & stored),
            "failed": len(plan.keys & failures.keys() - stored),
            "failures": [entry for key, entry in failures.items() if key not in stored],
            "running": record.get("running", []) if running else [],
            "seconds_left": record.get("seconds_left") if running else None,
        }

    def logs(self) -> str:
        if self._job and self._job.state():
            return self._job.logs()
        local = self.store.local_folder / LOG_FILE
        raw = local.read_bytes() if local.exists() else self.store.read(LOG_FILE)
        if raw is None:
            raise InputError(
                f"{self.store.location} has no log yet. Start a sweep with `budgetsweep run`."
            )
        return raw.decode(errors="replace")

    def stop(self) -> str:
        stopped = "Stopped. Finished fits are kept, and `budgetsweep run` resumes."
        if self._job and self._job.is_active():
            self._job.stop()
            return stopped
        if not (run := lock_holder(self.store)):
            return "Nothing is running."
        if run["host"] != socket.gethostname():
            raise SweepError(f"The run is process {run['pid']} on {run['host']}. Stop it there.")
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(run["pid"])
            if abs(process.create_time() - run["started"]) > 1:
                raise SweepError(
                    f"Process {run['pid']} is not the run; it may be in a container. Stop it there."
                )
            process.terminate()
            with suppress(psutil.TimeoutExpired):
                process.wait(30)
        return "Asked to stop, but it is still ending." if lock_holder(self.store) else stopped

    def report(self) -> "Result":
        """Rebuild the outputs, and bring MLflow up to date unless a run is doing that."""
        from budgetsweep.sweep.concluding import conclude
        from budgetsweep.sweep.publishing import publish
        from budgetsweep.sweep.result import Result
        from budgetsweep.sweep.scoring import PointScorer
        from budgetsweep.tracking.mirror import MlflowMirror

        store = self.store
        if self._job:
            self._job.fetch()
        plan, alone = self._load_plan(), not self._is_running()
        if self._config and alone:
            self._refuse_if_changed(self._config)
        with ExitStack() as stack:
            mirror = MlflowMirror(self._tracking_target(), store)
            if alone:
                stack.enter_context(lock_output(store))
            stack.enter_context(log_to_output(store))
            if alone:
                mirror.start(stack)
            scoring = PointScorer(plan, store, mirror.add_fit)
            stored = store.fit_sizes()
            scoring.mark_stored(store.intact_keys(plan.all_keys & stored.keys()))
            fingerprint = plan.fingerprint({key: stored[key] for key in scoring.stored_keys})
            publish(scoring, conclude(scoring), mirror, fingerprint)
            if alone:
                mirror.wait()
        return Result(store.location)

    def result(self) -> "Result":
        """The stored results, unless the config has moved on from them."""
        from budgetsweep.sweep.result import Result

        if self._job:
            self._job.fetch()
        if self._config:
            self._refuse_if_changed(self._config)
        return Result(self.store.location)

    @contextmanager
    def open_tracking(self) -> "Iterator[tuple[TrackingTarget, str]]":
        """Where the sweep's MLflow runs are, and their page in its UI."""
        from budgetsweep.tracking.mirror import MlflowMirror

        folder = self.store.folder
        if folder and folder.is_dir() and not os.access(folder, os.W_OK):
            # MLflow writes to its database even to show it.
            unused = ("*.parquet", "bases", *["fits"] * (folder / "mlflow.db").exists())
            with TemporaryDirectory() as scratch:
                copy = shutil.copytree(
                    folder,
                    Path(scratch, "copy"),
                    ignore=shutil.ignore_patterns(*unused),
                    copy_function=shutil.copyfile,
                )
                for inner, _, _ in os.walk(copy):
                    Path(inner).chmod(0o700)
                with SweepHandle(str(copy)).open_tracking() as tracked:
                    yield tracked
            return
        if self._job:
            self._job.fetch()
        target = self._tracking_target()
        file = (
            self.store.local_folder / "mlflow.db"
            if target.is_embedded
            else target.uri.removeprefix("sqlite:///")
        )
        if target.uri.startswith("sqlite") and not Path(file).exists():
            self.report()  # the sweep ran elsewhere, and MLflow is only a mirror
        with log_to_output(self.store):
            page = MlflowMirror(target, self.store).page_path()
        yield target, page

    def _refuse_if_changed(self, config: Config) -> None:
        stored = Plan.load(self.store)
        if not stored.settings.search:  # new prices need no fits here, though a run may add some
            config = config.model_copy(update={"costs": stored.settings.costs})
        if change := find_change(config, stored, self.store):
            raise SweepError(
                f"{change.description} For the results as they are, name the output in place of "
                f"the config: {shlex.quote(self.store.location)}"
            )

    def _is_running(self) -> bool:
        return bool(self._job and self._job.is_active()) or lock_holder(self.store) is not None

    def _load_plan(self) -> Plan:
        """The stored plan, with a config's prices and analysis settings: they need no training."""
        plan = Plan.load(self.store)
        if self._config and not plan.settings.search:  # a search chose its trials by the old ones
            now = self._config.reporting()
            plan.settings = plan.settings.model_copy(
                update={name: getattr(now, name) for name in ("select", "costs", "analysis")}
            )
        return plan

    def _tracking_target(self) -> "TrackingTarget":
        from budgetsweep.tracking.target import TrackingTarget

        if not self.store.manifest:
            Plan.load(self.store)  # says so, if there is no sweep at all
            raise InputError(
                f"{self.store.location_of('manifest.json')} is missing or damaged. `budgetsweep "
                "run CONFIG` writes it again, and keeps the finished fits."
            )
        stored = self.store.manifest["config"]
        tracking = self._config.tracking if self._config else Tracking(**stored["tracking"])
        return TrackingTarget.from_settings(tracking, stored["name"], self.store)
