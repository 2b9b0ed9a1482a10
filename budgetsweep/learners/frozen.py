"""The output of layers that are not trained: computed once for each text, and kept on disk."""

import logging
import pickle
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from diskcache import Cache, Timeout

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import model_inputs
from budgetsweep.hashing import digest
from budgetsweep.paths import cache_folder
from budgetsweep.progress import Progress

log = logging.getLogger(__name__)

States = dict[str, np.ndarray]
"""By the keys of their items."""

CACHE_BYTES = 6 * 2**30
"""Past this, the oldest states go."""
SHARD_ITEMS = 128
"""Fixed, so that the last bits do not depend on the number of workers."""


@dataclass(eq=False)
class FrozenLayers:
    data: Annotations
    model_name: str
    identity: tuple[object, ...]
    """All that determines a text's states."""
    run: Callable[[np.ndarray], list[np.ndarray]]
    """Gives these rows' states, or none if the model cannot go on from stored ones."""
    total_bytes: Callable[[], float] = float
    shared_states: States | None = None
    """Set on a worker, which shares the cluster's copy and not the cache. It may be empty."""

    @cached_property
    def keys(self) -> list[str]:
        texts, options = model_inputs(self.data), len(self.data.choices) or 1
        sequences = list(zip(*filter(None, texts), strict=True))
        starts = range(0, len(sequences), options)
        return [digest(self.identity, sequences[start : start + options]) for start in starts]

    def read(self, rows: np.ndarray) -> list[np.ndarray]:
        """These rows' states, computing those that are not cached. Empty if there are none."""
        states = self.shared_states
        if states is None:
            states, shards = self.look_up_cache(rows)
            for found in self._computed(shards) if shards else ():
                if not found:
                    return []
                self.add_to_cache(found)
                states |= found
        return [states[self.keys[row]] for row in rows] if states else []

    def look_up_cache(self, rows: np.ndarray) -> tuple[States, list[np.ndarray]]:
        """What the cache has, and a row for each other text, in shards of like length."""
        row_of, states = {self.keys[row]: row for row in rows}, States()
        with suppress(*_CACHE_ERRORS), _cache() as cache, cache.transact():
            states = {key: own for key in row_of if (own := cache.get(key)) is not None}
        missing = [row for key, row in row_of.items() if key not in states]
        missing.sort(key=lambda row: sum(len(texts[row]) for texts in self.data.texts.values()))
        starts = range(0, len(missing), SHARD_ITEMS)
        return states, [np.array(missing[start : start + SHARD_ITEMS]) for start in starts]

    def compute(self, shard: np.ndarray) -> States:
        return {self.keys[row]: own for row, own in zip(shard, self.run(shard), strict=False)}

    def add_to_cache(self, states: States) -> None:
        with suppress(*_CACHE_ERRORS), _cache() as cache, cache.transact():
            for key, own in states.items():
                cache[key] = own

    def _computed(self, shards: list[np.ndarray]) -> Iterator[States]:
        with Progress(
            f"Encoding with {self.model_name}", sum(map(len, shards)), "items"
        ) as progress:
            progress.begin(done := 0)
            for shard in shards:
                yield self.compute(shard)
                progress.advance_to(done := done + len(shard))


_CACHE_ERRORS = (OSError, sqlite3.Error, Timeout, pickle.UnpicklingError, EOFError)
"""The cache only saves time, so a command goes on without it."""


def _cache() -> Cache:
    # SQLite's write-ahead log does not work on NFS, where many home folders are.
    return Cache(cache_folder() / "states", size_limit=CACHE_BYTES, sqlite_journal_mode="truncate")
