"""Items as a frozen encoder sees them. A text is encoded once, and then read from disk."""

import logging
import sqlite3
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


def encode(data: Annotations, model: str, pooling: Pooling = "mean") -> np.ndarray:
    """Items × options × width. Only a multiple-choice task has more than one option."""
    checkpoint, options = find_checkpoint(model), len(data.choices) or 1
    sequences = list(zip(*filter(None, data.sequences()), strict=True))
    keys = [
        digest(checkpoint.revision, pooling, MAX_LENGTH, sequences[start : start + options])
        for start in range(0, len(sequences), options)
    ]
    with _cache() as cache:
        known = {key: cache.get(key) for key in keys}
        missing = {key: row for row, key in enumerate(keys) if known[key] is None}
        if missing:
            rows = np.array(list(missing.values()))
            for done, features in _encode(data.take(rows), checkpoint, pooling):
                with cache.transact():
                    for row, values in zip(rows[done], features, strict=True):
                        known[keys[row]] = cache[keys[row]] = values.tobytes()
    joined = bytearray().join(known[key] for key in keys)
    return np.frombuffer(joined, np.float32).reshape(len(data), options, -1)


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
