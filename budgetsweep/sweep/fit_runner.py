"""This module trains a list of fits into an output, for a sweep and for `artifacts gap`."""

import logging
from collections.abc import Callable, Mapping
from collections.abc import Set as AbstractSet
from contextlib import ExitStack

from budgetsweep.config.schema import Config
from budgetsweep.errors import SweepError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.execution.ray.messages import Event, Stage
from budgetsweep.execution.session import Session
from budgetsweep.progress import Progress
from budgetsweep.redaction import redact
from budgetsweep.store.lock import lock_output
from budgetsweep.store.records import Failure
from budgetsweep.store.run_log import log_to_output
from budgetsweep.store.store import Store
from budgetsweep.sweep.dataset_models import DatasetModel
from budgetsweep.sweep.manifest import write_manifest
from budgetsweep.tracking.mirror import MlflowMirror
from budgetsweep.tracking.target import TrackingTarget

log = logging.getLogger(__name__)

_MAX_CAUSE_CHARACTERS = 1000


class FitRunner:
    """A runner holds an output's lock and log, and trains the fits that the output lacks.

    Args:
        config: The settings for training, the cluster and tracking.
        store: The output.
        stack: Ends all that the runner starts, and releases the output, when it closes.
        inline: Whether to train in this process, without Ray.

    Attributes:
        session: Where fits run.
        mirror: The writer to MLflow, which writes nothing before `start_tracking`.
        stored: The keys of the fits that are known to be in the store.
        trained: Those of them that this runner trained.
        failures: The fits that it gave up on, by key.
        running: The names of the fits that workers have now, by key.
    """

    def __init__(
        self, config: Config, store: Store, stack: ExitStack, inline: bool = False
    ) -> None:
        self._config = config
        self._store = store
        self._stack = stack
        self._lease_lost = stack.enter_context(lock_output(store))
        stack.enter_context(log_to_output(store))
        self.session = Session(config, store, stack, inline)
        target = TrackingTarget.from_settings(config.tracking, config.name, store)
        self.mirror = MlflowMirror(target, store)
        self._stage = Stage.FITS if inline else Stage.TUNE
        self.stored: set[str] = set()
        self.trained: set[str] = set()
        self.failures: dict[str, Failure] = {}
        self.running: dict[str, str] = {}

    def write_manifest(
        self, dataset_models: list[DatasetModel], precision: str, cut: dict[tuple[str, str], int]
    ) -> None:
        """Write manifest.json, which records what the output's fits are trained on and with.

        Args:
            dataset_models: The datasets and models.
            precision: The precision that they are trained in.
            cut: The number of items whose texts are cut at the length limit, by the names of the
                dataset and the model. Pairs that are left out keep their earlier count.
        """
        write_manifest(self._store, self._config, dataset_models, precision, cut)

    def start_tracking(self) -> None:
        """Start the thread that writes to MLflow, unless it is running.

        The manifest must have been written, since it names the sweep's parent run.
        """
        self.mirror.start(self._stack)

    def find_missing(self, fits: Mapping[str, PlannedFit]) -> dict[str, PlannedFit]:
        """Look fits up in the store, and note in `stored` those that are there and undamaged.

        Args:
            fits: The fits that are wanted, by key.

        Returns:
            Those that must be trained, in the same order. Fits that have failed are left out.
        """
        unknown = fits.keys() - self.stored - self.failures.keys()
        self.stored |= self._store.intact_keys(unknown)
        unknown -= self.stored
        return {key: fit for key, fit in fits.items() if key in unknown}

    def train(
        self,
        missing: Mapping[str, PlannedFit],
        progress: Progress,
        counted_keys: AbstractSet[str],
        more_to_come: bool = False,
        on_events: Callable[[list[Event]], None] | None = None,
    ) -> None:
        """Train fits and store them. One that keeps failing goes into `failures`.

        It blocks until all are stored or given up on, and keeps `stored`, `trained` and `running`
        current.

        Args:
            missing: The fits to train, by key.
            progress: The bar that shows how far training is.
            counted_keys: The keys of the fits that the bar counts, including those that are stored.
            more_to_come: Whether workers should keep frozen layers' output for a later call.
            on_events: Is called with each batch of training events, such as fits started, done or
                failed. A fit that is `done` is in the store by then.

        Raises:
            SweepError: If Ray fails, or another run takes over the output.
        """
        done = len(counted_keys & self.stored)
        progress.enter_stage(self._stage)
        progress.begin(done)
        for events in self.session.fit(missing, more_to_come):
            if self._lease_lost.is_set():
                raise SweepError(f"Another run took over {self._store.location} while it was away.")
            for event in events:
                if event.kind == "stage":
                    self._reach_stage(progress, event.value)
                elif event.kind == "states":
                    self._reach_stage(progress, Stage.FROZEN_LAYERS, f"{event.value:.0%} done")
                elif event.kind == "started":
                    self.running[event.key] = missing[event.key].name
                    self._reach_stage(
                        progress, Stage.FITS, "; ".join(list(self.running.values())[:2])
                    )
                elif event.kind == "done":
                    self._note_stored(event.key)
                    if event.key in counted_keys:
                        done += 1
                else:
                    self._note_failure(event.key, missing[event.key], event.value)
            progress.advance_to(done)
            if on_events:
                on_events(events)

    def _reach_stage(self, progress: Progress, stage: Stage, detail: str = "") -> None:
        """Show how far the start-up has come, unless another worker is further already."""
        order = list(Stage)
        if order.index(stage) > order.index(self._stage) or (stage == self._stage and detail):
            self._stage = stage
            progress.enter_stage(stage, detail)

    def _note_stored(self, key: str) -> None:
        """Move a fit's key from `running` into `stored` and `trained`. No file is written."""
        log.debug("Stored %s", key)
        self.running.pop(key, None)
        self.stored.add(key)
        self.trained.add(key)

    def _note_failure(self, key: str, fit: PlannedFit, cause: str) -> None:
        """Warn that a fit was given up on, and move it from `running` into `failures`.

        Args:
            key: The key that the fit would be stored under.
            fit: The fit, whose description is shown.
            cause: The error's text. It is kept without credentials, and cut to 1,000 characters.
        """
        cause = redact(cause)[:_MAX_CAUSE_CHARACTERS]
        log.warning("Gave up on %s: %s", fit.description, cause)
        self.running.pop(key, None)
        self.failures[key] = {"key": key, "fit": fit.description, "cause": cause}
