"""This module sizes a session's Ray workers, and starts its base stages, workers and analysts."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from budgetsweep.config.schema import Config
from budgetsweep.errors import SweepError
from budgetsweep.execution.bases import BaseStage, find_stored_base
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.execution.ray.actors import AnalystPool
from budgetsweep.execution.ray.base_training import base_worker_resources, train_base
from budgetsweep.execution.ray.messages import Event
from budgetsweep.execution.ray.pool import WorkerPool
from budgetsweep.execution.ray.resources import WorkerResources, choose_worker_resources, find_gpu
from budgetsweep.store.store import Store

log = logging.getLogger(__name__)


class ClusterTraining:
    """The training of a session's fits, on a Ray cluster that the process is connected to.

    Args:
        config: The settings for training and for the cluster.
        store: The output, which keeps base models.
        stack: Ends the workers and the analysis actors when it closes.

    Attributes:
        gpu: The kind of GPU that workers get, or None if they train on CPUs.
    """

    def __init__(self, config: Config, store: Store, stack: ExitStack) -> None:
        self._config = config
        self._store = store
        self._stack = stack
        self.gpu = find_gpu(config.cluster)
        self._distinct_fits: dict[object, PlannedFit] = {}
        """One fit for each pair of a learner and a recipe that the workers are sized for."""
        self._resources = WorkerResources(config.cluster.cpus_per_worker, 0)

    def size_workers_for(self, fits: Iterable[PlannedFit]) -> None:
        """Choose each worker's resources so that the largest fit so far has enough memory.

        Workers that have been started keep the resources that they had.

        Args:
            fits: Fits to allow for, besides those of earlier calls.

        Raises:
            InputError: If the cluster has no room for such a worker, or for the workers of a base
                stage (a long fine-tune on other data that fits start from).
        """
        distinct_fits = {(fit.learner, fit.recipe): fit for fit in fits}
        if distinct_fits.keys() <= self._distinct_fits.keys():
            return
        self._distinct_fits.update(distinct_fits.items())
        sizes = [fit.learner.memory_bytes(fit.recipe) for fit in self._distinct_fits.values()]
        gpu_bytes, host_bytes = map(max, zip(*sizes, strict=True))
        settings = self._config.cluster
        self._resources = choose_worker_resources(settings, self.gpu, gpu_bytes, host_bytes)
        for stage in {fit.base for fit in distinct_fits.values() if fit.base}:
            base_worker_resources(stage, self._resources, settings.can_grow)

    def fit(self, fits: Mapping[str, PlannedFit], keep_states: bool) -> Iterator[list[Event]]:
        """Train the base stages that the store lacks, and then hand fits to the workers.

        A base stage is a long fine-tune on other data that fits start from. It is trained and
        stored before this returns, and each such fit's learner is pointed at its model.

        Args:
            fits: The fits, by key. `size_workers_for` must have seen them.
            keep_states: Whether to keep each model and the output of its frozen layers on the
                cluster after its last fit.

        Returns:
            An iterator over batches of the fits' events. The fits run while it is read.
        """
        # Base stages come before the pool starts, since its workers would hold the resources.
        for fit in self._distinct_fits.values():
            if fit.base:
                fit.learner.set_location(self._find_or_train_base(fit.base))
        return self._pool.run(fits, keep_states)

    def release_workers(self, studies: int) -> None:
        """Let the training workers end, and start analysis actors in their place.

        Args:
            studies: How many analyses can run side by side, and so how many actors are wanted.
        """
        self._pool.release_workers()
        self.analysts.grow_to(studies)

    @cached_property
    def analysts(self) -> AnalystPool:
        """The analysis actors, which start on first use."""
        analysts = AnalystPool()
        self._stack.callback(analysts.close)
        return analysts

    @cached_property
    def _pool(self) -> WorkerPool:
        """The training workers, which start on first use with the resources chosen by then."""
        log.info("Each worker gets %s.", self._resources)
        pool = WorkerPool(self._config, self._resources)
        self._stack.callback(pool.close)
        return pool

    def _find_or_train_base(self, stage: BaseStage) -> Path:
        """Return a local folder with a base stage's model, training it if the store lacks it.

        Args:
            stage: A long fine-tune on other data, which fits start from. If it is trained here,
                that blocks, and the model is written to the output.

        Raises:
            SweepError: If training keeps failing, or the model is not in the output afterwards.
        """
        if not find_stored_base(stage.key, self._store):
            resources = base_worker_resources(stage, self._resources, can_grow=True)
            train_base(stage, self._store, resources, self._config.training.micro_batch)
        folder = find_stored_base(stage.key, self._store)
        if not folder:
            raise SweepError("The base model has gone from the output. Run this again.")
        return folder
