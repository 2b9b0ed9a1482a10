"""Items as a frozen encoder sees them. A text is encoded once, and then read from disk."""

import logging
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
from diskcache import Cache

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.paths import cache_folder
from budgetsweep.progress import Progress
from budgetsweep.training.checkpoints import Checkpoint, find_checkpoint

log = logging.getLogger(__name__)

Pooling = Literal["mean", "first"]
"""The mean over tokens and the upper layers, or the last state that a classifier would read."""

MAX_LENGTH = 256
CACHE_BYTES = 2 * 2**30
"""Past this, the oldest encodings go."""
_PART_ITEMS = 4_096


def encode(data: Annotations, model: str, pooling: Pooling = "mean") -> np.ndarray:
    """Items × options × width. Only a multiple-choice task has more than one option."""
    return np.concatenate(list(encode_in_parts(data, model, pooling)))


def encode_in_parts(
    data: Annotations, model: str, pooling: Pooling = "mean"
) -> Iterator[np.ndarray]:
    """The same, a few thousand items at a time, so that memory does not grow with their number."""
    checkpoint, options = find_checkpoint(model), len(data.choices) or 1
    sequences = list(zip(*filter(None, data.sequences()), strict=True))
    keys = [
        digest(checkpoint.revision, pooling, MAX_LENGTH, sequences[start : start + options])
        for start in range(0, len(sequences), options)
    ]

    def fill(missing: dict[str, int]) -> Iterator[dict[str, bytes]]:
        rows = np.array(list(missing.values()))
        for done, features in _encode(data.take(rows), checkpoint, pooling) if missing else ():
            found = {
                keys[r]: values.tobytes() for r, values in zip(rows[done], features, strict=True)
            }
            with cache.transact():
                for key, raw in found.items():
                    cache[key] = raw
            yield found

    with _cache() as cache:
        if len(keys) > _PART_ITEMS:  # in one go, with one progress bar
            deque(fill({key: row for row, key in enumerate(keys) if key not in cache}), maxlen=0)
        for start in range(0, len(keys), _PART_ITEMS):
            part = keys[start : start + _PART_ITEMS]
            known = {key: cache.get(key) for key in part}
            for found in fill({k: row for row, k in enumerate(part, start) if known[k] is None}):
                known |= found
            joined = bytearray().join(known[key] for key in part)
            yield np.frombuffer(joined, np.float32).reshape(len(part), options, -1)


def _encode(
    data: Annotations, checkpoint: Checkpoint, pooling: Pooling
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    # Here, since an answer from the cache should not wait for torch.
    from budgetsweep.training.encoder import Encoder

    with Progress(f"Encoding with {checkpoint.name}", len(data), "items") as progress:
        progress.begin(0)
        encoder, done = Encoder(data, checkpoint, MAX_LENGTH), 0
        for rows in encoder.batches():
            yield rows, encoder.features(rows, pooling)
            progress.reach(done := done + len(rows))


@contextmanager
def _cache() -> Iterator[Cache]:
    folder = cache_folder() / "encodings"
    try:
        cache = Cache(folder, size_limit=CACHE_BYTES)
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"Encodings cannot be kept in {folder} ({error}). Delete that folder if it is "
            "damaged, or name another place in BUDGETSWEEP_CACHE."
        ) from None
    with cache:
        yield cache
