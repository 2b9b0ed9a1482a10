"""This module computes the output of untrained layers once for each text, and keeps it on disk."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import model_inputs
from budgetsweep.hashing import digest
from budgetsweep.learners.array_cache import ArrayCache
from budgetsweep.paths import cache_folder
from budgetsweep.progress import Progress

States = dict[str, np.ndarray]
"""The frozen layers' output for some items, under the items' cache keys."""

CACHE_BYTES = 6 * 2**30
"""Past this size, the oldest states are dropped from the cache."""
SHARD_ITEMS = 128
"""The items that are computed together. It is fixed, so that the last bits of a result do not
depend on the number of workers."""


@dataclass(eq=False)
class FrozenLayers:
    """Frozen layers are a model's untrained lower ones, whose output this computes once and serves.

    States are cached by the items' texts, so datasets and commands share them.

    Attributes:
        data: The items, with their texts as the model reads them.
        model_name: What progress messages call the model.
        identity: All that determines a text's states, as values that can be hashed.
        run_layers: Returns the states of each of some rows, or an empty list if the model cannot
            go on from stored states.
        total_bytes: Returns the size of all items' states. The default returns 0.
        shared_states: On a Ray worker, the cluster's copy of the states, which is used in place of
            the cache. It is empty if they are not kept.
    """

    data: Annotations
    model_name: str
    identity: tuple[object, ...]
    run_layers: Callable[[np.ndarray], list[np.ndarray]]
    total_bytes: Callable[[], float] = float
    shared_states: States | None = None

    @cached_property
    def keys(self) -> list[str]:
        """Each item's key in the cache: a hash of its texts, and of the model and its settings."""
        sequences = list(zip(*filter(None, model_inputs(self.data)), strict=True))
        options = len(self.data.choices) or 1
        starts = range(0, len(sequences), options)
        return [digest(self.identity, sequences[start : start + options]) for start in starts]

    def read(self, rows: np.ndarray) -> list[np.ndarray]:
        """Get the untrained layers' output for some items, computing what the disk cache lacks.

        What is computed is added to the cache, with a progress bar. On a worker that has the
        cluster's copy of the states, only that is read.

        Args:
            rows: The items' positions.

        Returns:
            An array of hidden states for each row, or an empty list if the model cannot go on from
            stored states or the cluster's copy is empty.
        """
        states = self.shared_states
        if states is None:
            states, missing_shards = self.look_up_cache(rows)
            for new_states in self._compute_with_progress(missing_shards):
                if not new_states:
                    return []
                self.add_to_cache(new_states)
                states |= new_states
        if not states:
            return []
        return [states[self.keys[row]] for row in rows]

    def look_up_cache(self, rows: np.ndarray) -> tuple[States, list[np.ndarray]]:
        """Read some items' hidden states from the disk cache, and list those that must be computed.

        An entry that is damaged or cannot be read counts as missing.

        Args:
            rows: The items' positions.

        Returns:
            The states that the cache has, by cache key, and a list of arrays with a row for each
            other distinct text. An array has up to `SHARD_ITEMS` rows, of texts of similar length.
        """
        row_by_key = {self.keys[row]: row for row in rows}
        states = _state_cache().read(row_by_key)
        missing = [row for key, row in row_by_key.items() if key not in states]
        missing.sort(key=lambda row: sum(len(texts[row]) for texts in self.data.texts.values()))
        starts = range(0, len(missing), SHARD_ITEMS)
        return states, [np.array(missing[start : start + SHARD_ITEMS]) for start in starts]

    def compute(self, shard: np.ndarray) -> States:
        """Run the frozen layers on some items, without reading or writing the cache.

        Args:
            shard: The items' positions.

        Returns:
            Their hidden states by cache key. The dict is empty if the model cannot go on from
            stored states.
        """
        states = self.run_layers(shard)
        return {self.keys[row]: state for row, state in zip(shard, states, strict=False)}

    def add_to_cache(self, states: States) -> None:
        """Write states to the cache on disk, or do nothing if it cannot be written.

        Args:
            states: The frozen layers' output for some items, under the items' cache keys.
        """
        _remove_pickled_states()
        _state_cache().write(states)

    def _compute_with_progress(self, shards: list[np.ndarray]) -> Iterator[States]:
        """Run the frozen layers on one array of items after another, without using the cache.

        Args:
            shards: Arrays of the items' positions. Unless there are none, a progress bar is shown.

        Yields:
            For each array, the items' hidden states by cache key. The dict is empty if the model
            cannot go on from stored states.
        """
        if not shards:
            return
        total = sum(map(len, shards))
        with Progress(f"Encoding with {self.model_name}", total, "items") as progress:
            progress.begin(0)
            for shard in shards:
                yield self.compute(shard)
                progress.advance(len(shard))


def _state_cache() -> ArrayCache:
    """Return the store of frozen layers' output in the user's cache folder, of `CACHE_BYTES`."""
    return ArrayCache(cache_folder() / "states" / "arrays.db", CACHE_BYTES)


def _remove_pickled_states() -> None:
    """Delete the pickles that version 0.2 keeps in the cache folder, as far as that is allowed.

    They are never read, and would take up to `CACHE_BYTES` beside the arrays.
    """
    folder = cache_folder() / "states"
    with suppress(OSError):
        if not (folder / "cache.db").exists():
            return
        for subfolder in folder.glob("[0-9a-f][0-9a-f]"):
            shutil.rmtree(subfolder, ignore_errors=True)
        for file in folder.glob("cache.db*"):
            file.unlink()
