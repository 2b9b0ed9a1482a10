"""A session's side of a Ray cluster: sizing workers, base stages, the pool and the analysts."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property

from budgetsweep.config.schema import Config
from budgetsweep.errors import SweepError
from budgetsweep.execution.bases import find_stored_base
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.execution.ray.actors import Analysts
from budgetsweep.execution.ray.base_training import check_room, train_base
from budgetsweep.execution.ray.messages import Event
from budgetsweep.execution.ray.pool import Pool
from budgetsweep.execution.ray.resources import WorkerResources, find_card, worker_share
from budgetsweep.store.store import Store

log = logging.getLogger(__name__)


class ClusterTraining:
    def __init__(self, config: Config, store: Store, stack: ExitStack) -> None:
        self._config, self._store, self._stack = config, store, stack
        self.gpu = find_card(config.cluster)
        self._kinds: dict[object, PlannedFit] = {}
        self._share = WorkerResources(config.cluster.cpus_per_worker, 0)

    def expect(self, fits: Iterable[PlannedFit]) -> None:
        """Size the workers for fits like these too, or refuse."""
        kinds = {(fit.learner, fit.recipe): fit for fit in fits}
        if kinds.keys() <= self._kinds.keys():
            return
        self._kinds.update(kinds.items())
        sizes = [fit.learner.memory_bytes(fit.recipe) for fit in self._kinds.values()]
        on_card, on_host = map(max, zip(*sizes, strict=True))
        self._share = worker_share(self._config.cluster, self.gpu, on_card, on_host)
        for base in filter(None, {fit.base for fit in kinds.values()}):
            check_room(base, self._share, self._config.cluster.can_grow)

    def fit(self, fits: Mapping[str, PlannedFit], keep_states: bool) -> Iterator[list[Event]]:
        # Before the pool starts, since its workers would hold the resources.
        for fit in self._kinds.values():
            if base := fit.base:
                if not find_stored_base(base.key, self._store):
                    share = check_room(base, self._share, can_grow=True)
                    train_base(base, self._store, share, self._config.training.micro_batch)
                if not (folder := find_stored_base(base.key, self._store)):
                    raise SweepError("The base model has gone from the output. Run this again.")
                fit.learner.set_location(folder)
        return self._pool.run(fits, keep_states)

    def release(self, studies: int) -> None:
        self._pool.release()
        self.analysts.grow(studies)

    @cached_property
    def analysts(self) -> Analysts:
        self._stack.callback((analysts := Analysts()).close)
        return analysts

    @cached_property
    def _pool(self) -> Pool:
        log.info("Each worker gets %s.", self._share)
        self._stack.callback((pool := Pool(self._config, self._share)).close)
        return pool
