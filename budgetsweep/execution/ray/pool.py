"""The worker pool is the driver's side of training: it hands fits to Tune and collects events."""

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
from budgetsweep.execution.ray.connection import as_ray_name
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
    driver_memory_bytes,
    free_placement_groups,
    live_node_resources,
)
from budgetsweep.learners.frozen import FrozenLayers
from budgetsweep.learners.learner import Learner

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
"""The least time between polls, so that short fits share trips to the mailbox and analysts."""
_RECOUNT_SECONDS = 2
"""The least time between two looks at how many workers the cluster holds."""
_MANY_FITS_PER_WORKER = 100
"""Above this, fits that differ only in their targets or recipe share a trial."""
_MAX_FITS_PER_TRIAL = 50
_DRIVER_BYTES_PER_WORKER = 0.25e9
"""What each worker's Train controller and Tune trial take on the driver's node."""
_WORKERS_ON_ANY_DRIVER = 4
"""This many are allowed however little memory the driver's node has."""
_CACHED_SHARD = -1
"""The shard number of the frozen states that the driver's cache already has."""


class WorkerPool:
    """A pool runs Tune and its Train workers, which stay up from the first fit until `close`.

    Args:
        config: The settings for training and for the cluster.
        resources: What each worker gets.
    """

    def __init__(self, config: Config, resources: WorkerResources) -> None:
        self._config = config
        self._resources = resources
        self._mailbox = start_actor(Mailbox)
        self._supervisor = start_actor(Supervisor)
        self._run_name = f"{as_ray_name(config.name)}-{time.strftime('%H%M%S')}"
        self._tune_run = self._supervisor.supervise.remote(
            "trials.run_trials", self._mailbox, resources, self._run_name
        )
        self._layers_by_shard: dict[str, FrozenLayers] = {}
        self._shards_done = 0
        self._sent_learners: set[str] = set()
        self._shown_warnings: set[str] = set()
        self._last_count_time = 0.0
        self._last_poll_time = 0.0
        self._peak_workers = 1

    def run(self, fits: Mapping[str, PlannedFit], keep_states: bool) -> Iterator[list[Event]]:
        """Have the workers train fits, until each is done or has failed.

        Args:
            fits: The planned trainings, by key.
            keep_states: Whether the cluster keeps a learner and the output of its frozen layers
                after the learner's last fit, for a later call.

        Yields:
            A list of new events, about once a second or more often, which may be empty. "started",
            "done" and "failed" are about a fit, "states" gives the frozen layers' progress, and
            "stage" says what the start-up has come to.

        Raises:
            SweepError: If Ray, Tune or the workers as a whole fail.
        """
        fits_left = Counter(fit.learner.key for fit in fits.values())
        in_flight = 0
        try:
            self._update_worker_count(len(fits))
            are_many = len(fits) > _MANY_FITS_PER_WORKER * self._peak_workers
            fits_per_trial = _MAX_FITS_PER_TRIAL if are_many else 1
            waiting = deque(_group_into_trials(fits, fits_per_trial))
            while waiting or in_flight:
                self._update_worker_count(fits_per_trial * len(waiting) + in_flight)
                # This is enough to keep workers busy through an outage of the store, and no more.
                max_in_flight = 64 + 4 * max(fits_per_trial, 2) * self._peak_workers
                if waiting and in_flight < max_in_flight // 2:
                    in_flight += self._submit_trials(waiting, fits, max_in_flight - in_flight)
                events = self._poll_events()
                yield events
                for event in events:
                    if event.kind in ("done", "failed"):
                        in_flight -= 1
                        learner_key = fits[event.key].learner.key
                        fits_left[learner_key] -= 1
                        if not fits_left[learner_key] and not keep_states:
                            self._sent_learners.remove(learner_key)
                            ray.get(self._mailbox.drop_model.remote(learner_key))
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SweepError(
                f"Ray failed: {cause}\nFinished fits are kept. Run the same command again to "
                "resume."
            ) from None

    def release_workers(self) -> None:
        """Let the workers finish by themselves, so that the dashboard shows a clean end.

        It only announces that no more work will come, and does not wait.
        """
        self._mailbox.close.remote()

    def close(self) -> None:
        """Kill Tune, the workers and the actor that queues their jobs, and free their resources.

        Ray's errors are ignored.
        """
        with suppress(ray.exceptions.RayError):
            ray.kill(self._supervisor)
            ray.kill(self._mailbox)
            free_placement_groups(self._run_name)

    def _submit_trials(
        self, waiting: deque[TrialConfig], fits: Mapping[str, PlannedFit], wanted_fits: int
    ) -> int:
        """Hand waiting Tune trials, with their fits' arrays, to the actor that queues them.

        Args:
            waiting: The trials that have not been submitted. Those that are get removed from its
                front.
            fits: The planned trainings that the trials name, by key.
            wanted_fits: How many fits to submit. Trials go whole, so it may be exceeded.

        Returns:
            The number of fits that were submitted.
        """
        trials = []
        keys: list[str] = []
        while waiting and len(keys) < wanted_fits:
            trial = waiting.popleft()
            trials.append(trial)
            keys += [key for key, _ in trial["fits"]]
        queued_fits = [self._make_queued_fit(key, fits[key]) for key in keys]
        ray.get(self._mailbox.submit.remote(trials, queued_fits))
        return len(keys)

    def _poll_events(self) -> list[Event]:
        """Collect the workers' events since the last call, waiting up to about a second.

        The output of frozen layers goes into the driver's cache. Notices are logged as warnings,
        once for each text, and are not returned.

        Returns:
            The events about fits, and a "states" event for each finished shard of frozen layers'
            output, whose value is the share of all shards that are done. It may be empty.

        Raises:
            SweepError: If Tune has ended, or workers keep failing to start.
        """
        ended, _ = ray.wait([self._tune_run], timeout=0)
        if ended:
            ray.get(self._tune_run)
            raise SweepError("Ray Tune ended early. Run the same command again to resume.")
        time.sleep(max(0, self._last_poll_time + _POLL_SECONDS - time.monotonic()))
        self._last_poll_time = time.monotonic()
        events = []
        for event in ray.get(self._mailbox.pop_events.remote(1.0)):
            if event.kind == "fatal":
                raise SweepError(event.value)
            if event.kind == "states":
                self._layers_by_shard[event.key].add_to_cache(ray.get(event.value))
                self._shards_done += 1
                events.append(Event("states", value=self._shards_done / len(self._layers_by_shard)))
            elif event.kind == "notice":
                self._warn_once(event.value)
            else:
                events.append(event)
        return events

    def _warn_once(self, warning: str) -> None:
        """Log a warning, unless this pool has logged the same text before."""
        if warning not in self._shown_warnings:
            self._shown_warnings.add(warning)
            log.warning("%s", warning)

    def _update_worker_count(self, unfinished_fits: int) -> None:
        """Ask for a worker per unfinished fit, as far as the settings and the cluster allow.

        The limit is `cluster.max_workers`, or else what the nodes' CPUs, GPUs and memory hold. A
        local Ray never gets more than its CPUs and GPUs hold. The driver's node allows one worker
        per 0.25 GB of its memory, or four if that is more, with a warning if that limits them. At
        least one is asked for. It does nothing if it ran in the last two seconds.

        Args:
            unfinished_fits: The number of fits that are waiting or running.
        """
        if time.monotonic() - self._last_count_time <= _RECOUNT_SECONDS:
            return
        self._last_count_time = time.monotonic()
        settings = self._config.cluster
        max_workers = settings.max_workers or self._resources.capacity(by_memory=True)
        if settings.address == "local":
            max_workers = min(max_workers, self._resources.capacity())
        driver_limit = max(
            int(driver_memory_bytes() / _DRIVER_BYTES_PER_WORKER), _WORKERS_ON_ANY_DRIVER
        )
        if min(unfinished_fits, max_workers) > driver_limit:
            max_workers = driver_limit
            self._warn_once(
                f"The driver's node has memory for {driver_limit} workers. To use the rest of the "
                "cluster, raise cluster.cpus_per_worker or give that node more."
            )
        wanted_workers = max(1, min(unfinished_fits, max_workers))
        self._peak_workers = max(self._peak_workers, wanted_workers)
        self._mailbox.set_wanted_workers.remote(wanted_workers)

    def _make_queued_fit(self, key: str, planned: PlannedFit) -> QueuedFit:
        """Build the job that has a worker train one fit.

        If the cluster does not have the fit's learner yet, that is sent first, and the jobs that
        run its frozen layers are queued.

        Args:
            key: The key that the fit is stored under.
            planned: What to train.

        Returns:
            The job, with the fit's arrays and its test items' label counts. It is not submitted
            yet.
        """
        learner = planned.learner
        if learner.key not in self._sent_learners:
            payload = ray.put(ModelPayload.from_learner(learner))
            states, missing_shards = self._plan_frozen_states(learner)
            ray.get(self._mailbox.add_model.remote(learner.key, [payload], states, missing_shards))
            self._sent_learners.add(learner.key)
        fit = planned.make_fit(self._config.training.micro_batch)
        is_test_row = planned.is_test_row
        test_counts = learner.data.tallies[fit.held_rows[is_test_row]]
        return QueuedFit(key, learner.key, fit, is_test_row, test_counts)

    def _plan_frozen_states(self, learner: Learner) -> tuple[dict[int, object], list[StateShard]]:
        """Share what the driver's cache has of a learner's frozen states, and plan the rest.

        Frozen states are the output of the layers that are not trained. The cached ones are put
        into Ray's object store, and the rest are divided into shards for workers to compute.

        Returns:
            A dict by shard number, with None for each missing shard and a Ray reference to the
            cached states under -1, and the jobs for the missing shards. Both are empty if the
            learner has no frozen layers or, with a warning, if the states would exceed
            `cluster.cache_gb`.
        """
        layers = learner.frozen_layers
        if not layers:
            return {}, []
        size_gb = layers.total_bytes() / 1e9
        limit_gb = self._config.cluster.cache_gb
        if limit_gb is None:
            limit_gb = _default_cache_gb()
        if size_gb > limit_gb:
            log.warning(
                "The frozen states of %s on %s need %.2g GB, over the limit of %.2g GB, so every "
                "fit computes them again. That is slower; raise cluster.cache_gb to avoid it.",
                layers.model_name,
                learner.data.name,
                size_gb,
                limit_gb,
            )
            return {}, []
        cached_states, missing_rows = layers.look_up_cache(np.arange(len(learner.data)))
        if missing_rows:
            message = "The frozen layers of %s encode %s only once, and all fits share the result."
        else:
            message = "Reusing the output of the frozen layers of %s on %s."
        log.info(message, layers.model_name, learner.data.name)
        shards = [
            StateShard(f"{learner.key}-{number}", learner.key, number, rows)
            for number, rows in enumerate(missing_rows)
        ]
        self._layers_by_shard |= {shard.key: layers for shard in shards}
        states: dict[int, object] = dict.fromkeys(range(len(shards)))
        states[_CACHED_SHARD] = ray.put(cached_states)
        return states, shards


def _default_cache_gb() -> float:
    """Return half the size of the smallest Ray object store on a live node, in GB.

    That is the default limit on the output of one learner's frozen layers.
    """
    store_bytes = (node.get("object_store_memory") for node in live_node_resources())
    return min(filter(None, store_bytes)) / 2e9


def _group_into_trials(fits: Mapping[str, PlannedFit], fits_per_trial: int) -> list[TrialConfig]:
    """Divide fits among trials, in each of which they share a learner, a subset size and a seed.

    One learner's trials follow each other, since a worker keeps one learner loaded.

    Args:
        fits: The planned trainings, by key.
        fits_per_trial: The most fits in one Tune trial. With 1, each has its own.

    Returns:
        Each trial's config, which lists its fits' keys.
    """
    keys_by_learner: dict[str, dict[object, list[str]]] = {}
    for key, fit in fits.items():
        group = (fit.items, fit.seed) if fits_per_trial > 1 else key
        keys_by_learner.setdefault(fit.learner.key, {}).setdefault(group, []).append(key)
    return [
        _make_trial_config(fits, keys[start : start + fits_per_trial])
        for keys_by_group in keys_by_learner.values()
        for keys in keys_by_group.values()
        for start in range(0, len(keys), fits_per_trial)
    ]


def _make_trial_config(fits: Mapping[str, PlannedFit], keys: list[str]) -> TrialConfig:
    """Build the config of a Tune trial that runs some fits.

    Args:
        fits: All planned trainings, by key.
        keys: The keys of this trial's fits, of which there is one at least.

    Returns:
        The first fit's dataset, model, policy, labels per item, subset size and seed, and under
        "fits" the key and display name of each.
    """
    first = fits[keys[0]]
    return TrialConfig(
        dataset=first.learner.data.name,
        model=first.learner.name,
        policy=first.policy,
        k=first.k,
        items=first.items,
        seed=first.seed,
        fits=[(key, fits[key].name) for key in keys],
    )
