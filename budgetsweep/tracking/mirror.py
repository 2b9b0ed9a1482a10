"""The mirror is the one writer to MLflow. It works in a thread, so training never waits for it."""

import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from budgetsweep.errors import SweepError
from budgetsweep.redaction import redact
from budgetsweep.scoring.study import Study
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.tracking.contents import point_identity
from budgetsweep.tracking.target import PermanentTrackingError, TrackingTarget, configure_client
from budgetsweep.tracking.watchdog import Watchdog

if TYPE_CHECKING:
    from budgetsweep.tracking.runs import ScoredFit, SweepRuns

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 30
"""How long a finished sweep waits for a server that does not answer."""
_RETRY_SECONDS = 2
_PROGRESS_MESSAGE_SECONDS = 20
_FITS_PER_WRITE = 200
_PERMANENT_ERROR_CODES = (
    "INVALID_PARAMETER_VALUE",
    "INVALID_STATE",
    "PERMISSION_DENIED",
    "UNAUTHENTICATED",
)
"""MLflow's codes for requests that fail however often they are made."""


class MlflowMirror:
    """A mirror queues a sweep's writes to MLflow, and a background thread makes them in order.

    A write that fails is tried again until MLflow is back, unless MLflow refuses it for good, which
    ends the tracking. Neither stops the sweep.

    Args:
        target: Where the sweep is tracked.
        store: The sweep's output.

    Attributes:
        accepts_texts: Whether the report that it is given may show the items' texts.
    """

    def __init__(self, target: TrackingTarget, store: Store) -> None:
        self._target = target
        self._store = store
        self.accepts_texts = target.accepts_texts
        self._writes: queue.Queue[Callable[[SweepRuns], None] | None] = queue.Queue()
        """None tells the thread to end."""
        self._thread: threading.Thread | None = None
        self._watchdog: Watchdog | None = None
        self._added_points: set[str] = set()
        self._unwritten_fits: list[ScoredFit] = []
        self._failing_since: float | None = None
        self._failure_cause = ""
        self._stopped = threading.Event()

    def start(self, stack: ExitStack) -> None:
        """Start the writing thread, unless it has been started, and mark the sweep as running.

        The output's manifest must be there, since it names the sweep.

        Args:
            stack: Stops the thread when it closes.
        """
        if not self._thread:
            self._thread = threading.Thread(target=self._write_queued, name="mlflow", daemon=True)
            self._thread.start()
            self._writes.put(self._begin)
            stack.callback(self._stop)

    def add_fit(self, row: dict[str, Any], epochs: list[dict[str, float]]) -> None:
        """Queue a scored fit, to become a child run of the sweep's run.

        Points that share a fit each get a run, so that a filter by strategy or policy finds them
        all. So does each tag of a multi-label task.

        Args:
            row: The fit's row of results.csv.
            epochs: For each epoch, its losses by name.
        """
        if isinstance(row.get("tag"), str):
            row = row | {"key": f"{row['key']} {row['tag']}"}
        if (identity := point_identity(row["key"], row)) not in self._added_points:
            self._added_points.add(identity)
            self._unwritten_fits.append((row, epochs))
            self._writes.put(self._write_fit_batch)

    def add_results(
        self, studies: list[Study], summary: Summary, fingerprint: str, report: bytes
    ) -> None:
        """Queue the sweep's curves, answers and files, after which its run is ended.

        Args:
            studies: The scores of each pair of a dataset and a model.
            summary: The contents of summary.json.
            fingerprint: A hash of what these results were made from, for `is_current`.
            report: The report's HTML.
        """
        self._writes.put(lambda runs: runs.log_results(studies, summary, fingerprint, report))

    def end(self, complete: bool) -> None:
        """Queue the end of MLflow's parent run, for fits that are no sweep and have no report.

        Args:
            complete: Whether to mark it as finished, and not as failed.
        """
        self._writes.put(lambda runs: runs.end(complete))

    def is_current(self, fingerprint: str) -> bool:
        """Ask MLflow whether it already shows these results.

        Asking creates the experiment if there is none.

        Args:
            fingerprint: A hash of what the results were made from.

        Returns:
            True if the sweep's run ended with this fingerprint. False also if MLflow fails.
        """
        try:
            return self._connect().fingerprint == fingerprint
        except Exception as error:  # The writing thread meets it again, and reports it.
            log.debug("MLflow: %s", error)
            return False

    def log_model(self, folder: Path) -> str:
        """Log an exported model under the sweep's run, and wait for that.

        Args:
            folder: The model's folder.

        Returns:
            The model's address in MLflow.

        Raises:
            SweepError: If MLflow fails.
        """
        from budgetsweep.tracking.models import logging_error

        try:
            return self._connect().log_model(folder)
        except Exception as error:  # The client's errors share no base class.
            raise logging_error(folder, error) from None

    def page_path(self, is_running: bool) -> str:
        """Find the page of MLflow's UI that lists the sweep's fits.

        Args:
            is_running: Whether the sweep is running. If not, a run that says so is marked as
                killed, which is left to this where the driver's whole machine went down.

        Returns:
            The part of its address after the host and port.

        Raises:
            SweepError: If MLflow cannot be opened.
        """
        try:
            runs = self._connect()
            if not is_running:
                runs.mark_killed_if_running()
            return runs.page_path
        except Exception as error:  # The client's errors share no base class.
            raise SweepError(f"MLflow at {self._target.uri} cannot be opened: {error}") from None

    def wait(self) -> None:
        """Block until all is written, or MLflow has refused or has failed for `PATIENCE_SECONDS`.

        Failure is logged as a warning, and raises nothing. What is then missing is left for the
        next run, or for `budgetsweep report`.
        """
        start_time = time.monotonic()
        last_message_time = start_time
        while self._writes.unfinished_tasks and not self._stopped.is_set():
            time.sleep(0.05)
            if (
                self._failing_since
                and time.monotonic() - max(self._failing_since, start_time) > PATIENCE_SECONDS
            ):
                log.warning(
                    "MLflow at %s is behind (%s). The results are safe, and `budgetsweep report` "
                    "brings it up to date once it works.",
                    self._target.uri,
                    self._failure_cause,
                )
                return
            if time.monotonic() - last_message_time > _PROGRESS_MESSAGE_SECONDS:
                last_message_time = time.monotonic()
                log.info("MLflow: %s runs left to write.", f"{len(self._unwritten_fits):,}")

    def _begin(self, runs: "SweepRuns") -> None:
        """Mark the sweep as running, and have that undone if this process is killed."""
        attempt = uuid.uuid4().hex
        runs.begin(attempt)
        if not self._stopped.is_set():
            self._watchdog = Watchdog(self._target.uri, runs.parent_run_id, attempt)

    def _write_fit_batch(self, runs: "SweepRuns") -> None:
        """Write the oldest unwritten fits, up to 200, to MLflow, and take them off the list.

        If that fails, the error is passed on and they stay on the list.

        Args:
            runs: The open connection to the sweep's MLflow runs.
        """
        if fits := self._unwritten_fits[:_FITS_PER_WRITE]:
            runs.log_fits(fits)
            del self._unwritten_fits[: len(fits)]

    def _stop(self) -> None:
        """Tell the writing thread to end without its queued writes, and give it two seconds."""
        self._stopped.set()
        self._writes.put(None)
        if self._thread:
            self._thread.join(timeout=2)

    def _connect(self) -> "SweepRuns":
        """Open a new MLflow client for the sweep's runs, and create their experiment if need be."""
        configure_client()
        from budgetsweep.tracking.runs import SweepRuns

        return SweepRuns(self._target, self._store)

    def _write_queued(self) -> None:
        """Make the queued writes in order, retrying each, until stopped. This is the thread's loop.

        After a failure it waits two seconds and connects again. At the end, if it is connected, a
        parent run that it has not ended is marked as killed.
        """
        runs = None
        while (write := self._writes.get()) and not self._stopped.is_set():
            while not self._stopped.is_set():
                try:
                    if runs is None:
                        runs = self._connect()
                    write(runs)
                    self._failing_since = None
                    break
                except Exception as error:  # Whatever it is, it must not stop the sweep.
                    # Reading the runs again shows whether the last request got through.
                    runs = None
                    self._handle_failure(error)
                    self._stopped.wait(_RETRY_SECONDS)
            self._writes.task_done()
        if runs:
            with suppress(Exception):
                runs.mark_killed_if_running()
        if self._watchdog:
            self._watchdog.dismiss()

    def _handle_failure(self, error: Exception) -> None:
        """Record why a write to MLflow failed, and warn of it once for each outage.

        If the experiment was deleted, or MLflow refused the request as invalid or not allowed, it
        always warns, and stops the writing thread for good. It raises nothing.
        """
        self._failure_cause = redact(str(error)).strip()[:300]
        log.debug("MLflow failed", exc_info=error)
        error_code = getattr(error, "error_code", "")
        if isinstance(error, PermanentTrackingError) or error_code in _PERMANENT_ERROR_CODES:
            log.warning(
                "MLflow refused the sweep, so it is not tracked. %s. The results are "
                "safe, and once that is fixed `budgetsweep report` sends them.",
                self._failure_cause.rstrip("."),
            )
            self._stopped.set()
        elif not self._failing_since:
            self._failing_since = time.monotonic()
            log.warning("MLflow failed, and will be caught up: %s", self._failure_cause)
