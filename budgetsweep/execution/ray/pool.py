"""The driver's side of training: feeding the dispatcher and hearing back."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import ray

from budgetsweep.config.schema import Config
from budgetsweep.errors import SweepError
from budgetsweep.execution.events import Event
from budgetsweep.execution.planned import ModelSetup, PlannedFit, state_shards
from budgetsweep.execution.ray.actors import Supervisor, start_actor
from budgetsweep.execution.ray.dispatcher import Dispatcher
from budgetsweep.execution.ray.messages import ModelPayload, QueuedFit
from budgetsweep.execution.ray.resources import WorkerResources

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.2
"""Between polls, so that very short fits share their trips to the dispatcher and the analysts."""


class Pool:
    """Train workers that stay up from the first fit until `close`."""

    def __init__(
        self,
        config: Config,
        share: WorkerResources,
        workload_of: Callable[[ModelSetup], ModelPayload],
    ) -> None:
        self._config, self._share, self._workload_of = config, share, workload_of
        self._dispatcher, self._supervisor = start_actor(Dispatcher), start_actor(Supervisor)
        name = f"sweep-{time.strftime('%H%M%S')}"
        self._tune = self._supervisor.supervise.remote(
            "trials.run_trials", self._dispatcher, share, name
        )
        self._loaded: set[str] = set()
        self._told: set[str] = set()
        self._counted = self._heard = 0.0
        self.workers = 0

    def run(
        self, work: Mapping[str, PlannedFit], keep_states: bool = False
    ) -> Iterator[list[Event]]:
        """Do these fits, and yield their `done` and `failed` events, at least once a second."""
        first_use = {
            key: n for n, key in enumerate(dict.fromkeys(w.setup.key for w in work.values()))
        }
        waiting = deque(sorted(work, key=lambda key: first_use[work[key].setup.key]))
        left = Counter(item.setup.key for item in work.values())
        sent = 0
        try:
            while waiting or sent:
                self._count_workers(len(waiting) + sent)
                # Enough to keep workers busy through an outage of the store, and no more.
                if waiting and sent < (window := 64 + 8 * self.workers) // 2:
                    keys = [waiting.popleft() for _ in range(min(window - sent, len(waiting)))]
                    ray.get(
                        self._dispatcher.submit.remote([self._task(key, work[key]) for key in keys])
                    )
                    sent += len(keys)
                ended = self._hear()
                sent -= len(ended)
                yield ended
                for event in ended:
                    left[setup := work[event.key].setup.key] -= 1
                    if not left[setup] and not keep_states:
                        self._loaded.remove(setup)
                        self._dispatcher.drop_workload.remote(setup)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SweepError(
                f"Ray failed: {cause}\nFinished fits are kept. Run the same command again to "
                "resume."
            ) from None

    def release(self) -> None:
        """Let the workers finish by themselves, so that the dashboard shows a clean end."""
        self._dispatcher.close.remote()

    def close(self, wait_seconds: float = 0) -> None:
        with suppress(ray.exceptions.RayError):
            ray.wait([self._tune], timeout=wait_seconds)
            ray.kill(self._supervisor)
            ray.kill(self._dispatcher)

    def _hear(self) -> list[Event]:
        if ray.wait([self._tune], timeout=0)[0]:
            ray.get(self._tune)
            raise SweepError("Ray Tune ended early. Run the same command again to resume.")
        time.sleep(max(0, self._heard + _PAUSE_SECONDS - time.monotonic()))
        self._heard, ended = time.monotonic(), []
        for event in ray.get(self._dispatcher.events.remote(1.0)):
            if event.kind == "fatal":
                raise SweepError(event.value)
            if event.kind != "notice":
                ended.append(event)
            elif event.value not in self._told:
                self._told.add(event.value)
                log.warning("%s", event.value)
        return ended

    def _count_workers(self, fits: int) -> None:
        if time.monotonic() - self._counted > 2:
            self._counted = time.monotonic()
            room = self._share.capacity()
            cluster = self._config.cluster
            most = cluster.max_workers or self._share.capacity(by_memory=True)
            wanted = max(1, min(fits, min(most, room) if cluster.address == "local" else most))
            self.workers = max(self.workers, wanted)
            self._dispatcher.want_workers.remote(wanted)

    def _task(self, key: str, work: PlannedFit) -> QueuedFit:
        setup = work.setup
        if setup.key not in self._loaded:
            workload = self._workload_of(setup)
            shards = self._state_tasks(setup, workload)
            ray.get(self._dispatcher.add_workload.remote(setup.key, [ray.put(workload)], shards))
            self._loaded.add(setup.key)
        return QueuedFit(key, setup.key, work.fit(self._config.training.micro_batch))

    def _state_tasks(self, setup: ModelSetup, workload: ModelPayload) -> list[QueuedFit]:
        if setup.layers == "all":
            return []
        size = setup.state_bytes(workload.tokens)
        limit = self._config.cluster.cache_gb
        if limit is None:
            stores = [
                node["Resources"].get("object_store_memory", 0)
                for node in ray.nodes()
                if node["Alive"]
            ]
            limit = min(filter(None, stores)) / 2e9
        if size > limit * 1e9:
            log.warning(
                "The frozen states of %s on %s need %.2g GB, over the limit of %.2g GB, so every "
                "fit computes them again. That is slower; raise cluster.cache_gb to avoid it.",
                *(setup.subject.checkpoint.name, setup.data.name, size / 1e9, limit),
            )
            return []
        names = setup.subject.checkpoint.name, setup.data.name
        log.info("Running the frozen layers of %s over %s, once for all of its fits.", *names)
        shards = state_shards(workload.tokens)
        return [QueuedFit(f"{setup.key}/{rows[0]}", setup.key, rows) for rows in shards]
