"""Frozen layers' output: computed by the workers once, and kept on the driver's disk."""

import io
import logging
import sqlite3
from contextlib import suppress
from typing import Any

import numpy as np
import ray
from diskcache import Cache

from budgetsweep.config.schema import Cluster
from budgetsweep.execution.planned import ModelSetup, state_shards
from budgetsweep.execution.ray.messages import StateShard
from budgetsweep.execution.ray.resources import WorkerResources
from budgetsweep.hashing import digest
from budgetsweep.paths import cache_folder
from budgetsweep.training.tokens import Tokens

log = logging.getLogger(__name__)

CACHE_BYTES = 4 * 2**30
_DISK_ERRORS = (OSError, sqlite3.Error)
"""The cache only saves time, so a sweep goes on without it."""


class FrozenStates:
    def __init__(self, settings: Cluster, share: WorkerResources) -> None:
        self._settings, self._share = settings, share
        self._wanted = self._arrived = 0

    def plan(self, setup: ModelSetup, tokens: Tokens) -> tuple[dict[int, Any], list[StateShard]]:
        """Per shard, its object if the cache has it, and the shards that are left to compute."""
        if setup.layers == "all" or not self._has_room(setup, tokens):
            return {}, []
        # The last bits depend on the threads and the device, and a resumed sweep must not differ.
        computed_with = self._share.cpus, bool(self._share.gpus)
        shards = [
            StateShard(digest(setup.key, computed_with, number), setup.key, number, rows)
            for number, rows in enumerate(state_shards(tokens))
        ]
        states: dict[int, Any] = dict.fromkeys(range(len(shards)))
        with suppress(*_DISK_ERRORS), _cache() as cache:
            for shard in shards:
                if raw := cache.get(shard.key):
                    states[shard.number] = ray.put(np.load(io.BytesIO(raw)))
        missing = [shard for shard in shards if states[shard.number] is None]
        self._wanted += len(missing)
        message = (
            "The frozen layers of %s will run over %s once, for all of its fits."
            if missing
            else "Reusing the output of the frozen layers of %s on %s."
        )
        log.info(message, setup.subject.checkpoint.name, setup.data.name)
        return states, missing

    def keep(self, key: str, states: np.ndarray) -> None:
        np.save(buffer := io.BytesIO(), states)
        with suppress(*_DISK_ERRORS), _cache() as cache:
            cache[key] = buffer.getvalue()
        self._arrived += 1

    @property
    def share_done(self) -> float:
        return self._arrived / self._wanted

    def _has_room(self, setup: ModelSetup, tokens: Tokens) -> bool:
        size, limit = setup.state_bytes(tokens), self._settings.cache_gb
        if limit is None:
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            limit = min(filter(None, (node.get("object_store_memory") for node in nodes))) / 2e9
        if size > limit * 1e9:
            log.warning(
                "The frozen states of %s on %s need %.2g GB, over the limit of %.2g GB, so every "
                "fit computes them again. That is slower; raise cluster.cache_gb to avoid it.",
                *(setup.subject.checkpoint.name, setup.data.name, size / 1e9, limit),
            )
        return size <= limit * 1e9


def _cache() -> Cache:
    return Cache(cache_folder() / "frozen-states", size_limit=CACHE_BYTES)
