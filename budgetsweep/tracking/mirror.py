"""The one MLflow writer: a thread that catches up by itself, so training never waits for it."""

import logging
import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from budgetsweep.errors import SweepError
from budgetsweep.redaction import redact
from budgetsweep.scoring.study import Study
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.tracking.target import PermanentTrackingError, TrackingTarget

if TYPE_CHECKING:
    from budgetsweep.tracking.runs import ScoredFit, SweepRuns

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 30
"""How long a finished sweep waits for a server that does not answer."""
_BATCH = 200
_PERMANENT = ("INVALID_PARAMETER_VALUE", "INVALID_STATE", "PERMISSION_DENIED", "UNAUTHENTICATED")
"""MLflow's codes for requests that fail however often they are made."""


class MlflowMirror:
    def __init__(self, target: TrackingTarget, store: Store) -> None:
        self._target, self._store, self.accepts_texts = target, store, target.accepts_texts
        self._queue: queue.Queue[Callable[[SweepRuns], None] | None] = queue.Queue()
        self._thread: threading.Thread | None = None
        self._seen: set[str] = set()
        self._fits: list[ScoredFit] = []
        self._failing_since: float | None = None
        self._cause = ""
        self._over = threading.Event()

    def start(self, stack: ExitStack) -> None:
        """Begin writing. The manifest must be there, since it names the sweep."""
        if not self._thread:
            self._thread = threading.Thread(target=self._write, name="mlflow", daemon=True)
            self._thread.start()
            self._queue.put(lambda runs: runs.begin())
            stack.callback(self._stop)

    def add_fit(self, row: dict[str, Any], epochs: list[dict[str, float]]) -> None:
        """Points that share a fit share its run, which shows the first of them."""
        if isinstance(row.get("tag"), str):  # each has a run, since each has its own scores
            row = row | {"key": f"{row['key']} {row['tag']}"}
        if row["key"] not in self._seen:
            self._seen.add(row["key"])
            self._fits.append((row, epochs))
            self._queue.put(self._log_waiting)

    def add_results(
        self, studies: list[Study], summary: Summary, fingerprint: str, report: bytes
    ) -> None:
        self._queue.put(lambda runs: runs.conclude(studies, summary, fingerprint, report))

    def end(self, complete: bool) -> None:
        """For fits that make no sweep."""
        self._queue.put(lambda runs: runs.end(complete))

    def is_current(self, fingerprint: str) -> bool:
        try:
            return self._open().fingerprint == fingerprint
        except Exception as error:  # the writer meets it again, and reports it
            log.debug("MLflow: %s", error)
            return False

    def page_path(self) -> str:
        """The path of the sweep's experiment in MLflow's UI."""
        try:
            return self._open().page
        except Exception as error:  # the client's errors share no base
            raise SweepError(f"MLflow at {self._target.uri} cannot be opened: {error}") from None

    def wait(self) -> None:
        """Until all is written, or MLflow has failed for long enough to leave it for next time."""
        started = told = time.monotonic()
        while self._queue.unfinished_tasks and not self._over.is_set():
            time.sleep(0.05)
            if (
                self._failing_since
                and time.monotonic() - max(self._failing_since, started) > PATIENCE_SECONDS
            ):
                log.warning(
                    "MLflow at %s is behind (%s). The results are safe, and `budgetsweep report` "
                    "brings it up to date once it works.",
                    *(self._target.uri, self._cause),
                )
                return
            if time.monotonic() - told > 20:
                told = time.monotonic()
                log.info("MLflow: %s runs left to write.", f"{len(self._fits):,}")

    def _log_waiting(self, runs: "SweepRuns") -> None:
        if fits := self._fits[:_BATCH]:
            runs.log_fits(fits)
            del self._fits[: len(fits)]

    def _stop(self) -> None:
        self._over.set()
        self._queue.put(None)
        if self._thread:
            self._thread.join(timeout=2)

    def _open(self) -> "SweepRuns":
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        # The client's own retries take minutes, and could create a run twice.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")
        from budgetsweep.tracking.runs import SweepRuns

        return SweepRuns(self._target, self._store)

    def _write(self) -> None:
        runs = None
        while (job := self._queue.get()) and not self._over.is_set():
            while not self._over.is_set():
                try:
                    runs = runs or self._open()
                    job(runs)
                    self._failing_since = None
                    break
                except Exception as error:  # whatever it is, it must not stop the sweep
                    # Reading the runs again shows whether the last request got through.
                    runs, self._cause = None, redact(str(error)).strip()[:300]
                    log.debug("MLflow failed", exc_info=True)
                    if (
                        isinstance(error, PermanentTrackingError)
                        or getattr(error, "error_code", "") in _PERMANENT
                    ):
                        log.warning(
                            "MLflow refused the sweep, so it is not tracked. %s. The results are "
                            "safe, and once that is mended `budgetsweep report` sends them.",
                            self._cause.rstrip("."),
                        )
                        self._over.set()
                    elif not self._failing_since:
                        self._failing_since = time.monotonic()
                        log.warning("MLflow failed, and will be caught up: %s", self._cause)
                    self._over.wait(2)
            self._queue.task_done()
        if runs:
            with suppress(Exception):
                runs.abandon()
