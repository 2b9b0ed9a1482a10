"""The driver's side of training: handing points to Tune, and hearing back."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import ray

from budgetsweep.config.schema import Config
from budgetsweep.errors import SweepError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.execution.ray.actors import Supervisor, start_actor
from budgetsweep.execution.ray.mailbox import Mailbox
from budgetsweep.execution.ray.messages import (
    Event,
    ModelPayload,
    QueuedFit,
    StateShard,
    TrialConfig,
)
from budgetsweep.execution.ray.resources import (
    WorkerResources,
    driver_memory,
    free_placement_groups,
    nodes,
)
from budgetsweep.learners.frozen import FrozenLayers
from budgetsweep.learners.learner import Learner

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.2
"""Between polls, so that very short fits share their trips to the mailbox and the analysts."""
_MANY_FITS = 100
"""Per worker. From here on, fits that differ only in their targets or recipe share a trial."""
_TRIAL_FITS = 50
_DRIVER_BYTES = 0.25e9
"""What each worker's Train controller and Tune trial take on the driver's node."""


class Pool:
    """Tune and its Train workers, which stay up from the first fit until `close`."""

    def __init__(self, config: Config, share: WorkerResources) -> None:
        self._config, self._share = config, share
        self._mailbox, self._supervisor = start_actor(Mailbox), start_actor(Supervisor)
        self._name = f"sweep-{time.strftime('%H%M%S')}"
        self._tune = self._supervisor.supervise.remote(
            "trials.run_trials", self._mailbox, share, self._name
        )
        self._shards: dict[str, FrozenLayers] = {}
        self._shards_done = 0
        self._loaded: set[str] = set()
        self._told: set[str] = set()
        self._counted = self._heard = 0.0
        self._workers = 1

    def run(self, fits: Mapping[str, PlannedFit], keep_states: bool) -> Iterator[list[Event]]:
        """Yield these fits' events, and the frozen layers' progress, at least once a second."""
        left, sent = Counter(fit.learner.key for fit in fits.values()), 0
        try:
            self._count_workers(len(fits))
            size = _TRIAL_FITS if len(fits) > _MANY_FITS * self._workers else 1
            waiting = deque(_trials(fits, size))
            while waiting or sent:
                self._count_workers(size * len(waiting) + sent)
                # Enough to keep workers busy through an outage of the store, and no more.
                if waiting and sent < (window := 64 + 4 * max(size, 2) * self._workers) // 2:
                    trials = []
                    while waiting and sent < window:
                        trials.append(waiting.popleft())
                        sent += len(trials[-1]["fits"])
                    queued = [self._queued(key, fits[key]) for t in trials for key, _ in t["fits"]]
                    ray.get(self._mailbox.submit.remote(trials, queued))
                yield (events := self._hear())
                for event in events:
                    if event.kind in ("done", "failed"):
                        sent -= 1
                        left[model := fits[event.key].learner.key] -= 1
                        if not left[model] and not keep_states:
                            self._loaded.remove(model)
                            ray.get(self._mailbox.drop_model.remote(model))
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SweepError(
                f"Ray failed: {cause}\nFinished fits are kept. Run the same command again to "
                "resume."
            ) from None

    def release(self) -> None:
        """Let the workers finish by themselves, so that the dashboard shows a clean end."""
        self._mailbox.close.remote()

    def close(self) -> None:
        with suppress(ray.exceptions.RayError):
            ray.kill(self._supervisor)
            ray.kill(self._mailbox)
            free_placement_groups(self._name)

    def _hear(self) -> list[Event]:
        if ray.wait([self._tune], timeout=0)[0]:
            ray.get(self._tune)
            raise SweepError("Ray Tune ended early. Run the same command again to resume.")
        time.sleep(max(0, self._heard + _PAUSE_SECONDS - time.monotonic()))
        self._heard, of_fits = time.monotonic(), []
        for event in ray.get(self._mailbox.pop_events.remote(1.0)):
            if event.kind == "fatal":
                raise SweepError(event.value)
            if event.kind == "states":
                self._shards[event.key].add_to_cache(ray.get(event.value))
                self._shards_done += 1
                of_fits.append(Event("states", value=self._shards_done / len(self._shards)))
            elif event.kind != "notice":
                of_fits.append(event)
            else:
                self._warn_once(event.value)
        return of_fits

    def _warn_once(self, warning: str) -> None:
        if warning not in self._told:
            self._told.add(warning)
            log.warning("%s", warning)

    def _count_workers(self, fits: int) -> None:
        if time.monotonic() - self._counted > 2:
            self._counted, cluster = time.monotonic(), self._config.cluster
            most = cluster.max_workers or self._share.capacity(by_memory=True)
            most = min(most, self._share.capacity()) if cluster.address == "local" else most
            if min(fits, most) > (room := max(int(driver_memory() / _DRIVER_BYTES), 4)):
                most = room
                self._warn_once(
                    f"The driver's node has memory for {room} workers. To use the rest of the "
                    "cluster, raise cluster.cpus_per_worker or give that node more."
                )
            wanted = max(1, min(fits, most))
            self._workers = max(self._workers, wanted)
            self._mailbox.want_workers.remote(wanted)

    def _queued(self, key: str, planned: PlannedFit) -> QueuedFit:
        learner = planned.learner
        if learner.key not in self._loaded:
            payload = [ray.put(ModelPayload.of(learner))]
            ray.get(self._mailbox.add_model.remote(learner.key, payload, *self._states(learner)))
            self._loaded.add(learner.key)
        fit, tested = planned.make_fit(self._config.training.micro_batch), planned.is_test_row
        return QueuedFit(key, learner.key, fit, tested, learner.data.tallies[fit.held_rows[tested]])

    def _states(self, learner: Learner) -> tuple[dict[int, object], list[StateShard]]:
        """The mailbox's states, with those of the driver's cache, and the shards to compute."""
        if not (frozen := learner.frozen_layers):
            return {}, []
        size, limit = frozen.total_bytes() / 1e9, self._config.cluster.cache_gb
        if limit is None:
            limit = min(filter(None, (n.get("object_store_memory") for n in nodes()))) / 2e9
        if size > limit:
            log.warning(
                "The frozen states of %s on %s need %.2g GB, over the limit of %.2g GB, so every "
                "fit computes them again. That is slower; raise cluster.cache_gb to avoid it.",
                *(frozen.model_name, learner.data.name, size, limit),
            )
            return {}, []
        cached, missing = frozen.look_up_cache(np.arange(len(learner.data)))
        message = (
            "The frozen layers of %s will run over %s once, for all of its fits."
            if missing
            else "Reusing the output of the frozen layers of %s on %s."
        )
        log.info(message, frozen.model_name, learner.data.name)
        shards = [
            StateShard(f"{learner.key}-{n}", learner.key, n, r) for n, r in enumerate(missing)
        ]
        self._shards |= {shard.key: frozen for shard in shards}
        return dict.fromkeys(range(len(shards))) | {-1: ray.put(cached)}, shards


def _trials(fits: Mapping[str, PlannedFit], size: int) -> list[TrialConfig]:
    """One learner's after another, since a worker keeps one loaded."""
    by_learner: dict[str, dict[object, list[str]]] = {}
    for key, fit in fits.items():
        shared = (fit.items, fit.seed) if size > 1 else key
        by_learner.setdefault(fit.learner.key, {}).setdefault(shared, []).append(key)
    parts = (
        keys[start : start + size]
        for groups in by_learner.values()
        for keys in groups.values()
        for start in range(0, len(keys), size)
    )
    return [
        TrialConfig(
            dataset=(fit := fits[keys[0]]).learner.data.name,
            model=fit.learner.name,
            policy=fit.policy,
            k=fit.k,
            items=fit.items,
            seed=fit.seed,
            fits=[(key, fits[key].name) for key in keys],
        )
        for keys in parts
    ]
