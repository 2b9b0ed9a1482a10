"""A session's side of a Ray cluster: sizing workers, base stages, the pool and the analysts."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property

from budgetsweep.config.schema import Config
from budgetsweep.errors import SweepError
from budgetsweep.execution.bases import stored_base
from budgetsweep.execution.events import Event
from budgetsweep.execution.planned import ModelSetup, PlannedFit
from budgetsweep.execution.ray.actors import Analysts
from budgetsweep.execution.ray.base_training import check_room, train_base
from budgetsweep.execution.ray.messages import ModelPayload
from budgetsweep.execution.ray.pool import Pool
from budgetsweep.execution.ray.resources import WorkerResources, find_card, worker_share
from budgetsweep.execution.ray.shipping import ModelFiles
from budgetsweep.execution.sizing import gpu_bytes, host_bytes
from budgetsweep.store.store import Store
from budgetsweep.training.tokens import Tokens

log = logging.getLogger(__name__)


class ClusterTraining:
    def __init__(
        self,
        config: Config,
        store: Store,
        stack: ExitStack,
        tokens_of: Callable[[ModelSetup], Tokens],
    ) -> None:
        self._config, self._store, self._stack, self._tokens_of = config, store, stack, tokens_of
        self.gpu = find_card(config.cluster)
        self._kinds: dict[tuple[ModelSetup, int], None] = {}
        self._share = WorkerResources(config.cluster.cpus_per_worker, 0)

    def expect(self, kinds: Iterable[tuple[ModelSetup, int]]) -> None:
        """Size the workers for these setups and batch sizes too, or refuse."""
        if not (new := [kind for kind in kinds if kind not in self._kinds]):
            return
        self._kinds |= dict.fromkeys(new)
        sized = [(setup, self._tokens_of(setup), batch) for setup, batch in self._kinds]
        on_card, on_host = (max(size(*kind) for kind in sized) for size in (gpu_bytes, host_bytes))
        self._share = worker_share(self._config.cluster, self.gpu, on_card, on_host)
        for base in filter(None, {setup.subject.base for setup, _ in new}):
            check_room(base, self._share, self._config.cluster.can_grow)

    def fit(self, fits: Mapping[str, PlannedFit], keep_states: bool) -> Iterator[list[Event]]:
        # Before the pool starts, since its workers would hold the resources.
        for base in filter(None, dict.fromkeys(setup.subject.base for setup, _ in self._kinds)):
            if not stored_base(base.key, self._store):
                share = check_room(base, self._share, can_grow=True)
                train_base(base, self._store, share, self._config.training.micro_batch)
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
        self._stack.callback((pool := Pool(self._config, self._share, self._payload)).close)
        return pool

    def _payload(self, setup: ModelSetup) -> ModelPayload:
        subject = setup.subject
        folder = (
            stored_base(subject.base.key, self._store)
            if subject.base
            else subject.checkpoint.folder
        )
        if folder is None:
            raise SweepError("The base model has gone from the output. Run the same command again.")
        files = ModelFiles.of(folder, subject.revision)
        return ModelPayload(
            files, subject.head, self._tokens_of(setup), setup.layers, setup.precision
        )
