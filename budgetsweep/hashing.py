"""Content hashes and random numbers that are the same in every process and release.

Stored fits are found by these values: changing one orphans what users have trained.
"""

import hashlib
import json
from collections.abc import Iterable

import numpy as np


def digest(*parts: object) -> str:
    """A 96-bit hex digest of arrays and JSON values."""
    state = hashlib.blake2b(digest_size=12)
    for part in parts:
        if isinstance(part, np.ndarray):
            body = f"{part.dtype.str}{part.shape}".encode() + part.tobytes()
        else:
            body = json.dumps(part, sort_keys=True).encode()
        state.update(len(body).to_bytes(8, "little") + body)
    return state.hexdigest()


def hash_names(names: Iterable[str]) -> np.ndarray:
    """One uint64 per name."""
    raw = b"".join(
        hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
        for name in names
    )
    return np.frombuffer(raw, dtype="<u8")


def mix_hashes(values: np.ndarray, *salts: np.ndarray | int | str) -> np.ndarray:
    """Scramble uint64 values with each salt in turn (the SplitMix64 finaliser).

    Unlike a generator's stream, each output depends on its own inputs alone, so an item's
    draw is the same whatever other items there are.
    """
    for salt in salts:
        word = salt.astype(np.uint64) if isinstance(salt, np.ndarray) else hash_names([str(salt)])
        values = values + (word + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        values = values ^ (values >> np.uint64(31))
    return values


def hash_uniform(values: np.ndarray, *salts: np.ndarray | int | str) -> np.ndarray:
    """`mix`, as floats spread evenly over [0, 1)."""
    return (mix_hashes(values, *salts) >> np.uint64(11)) / 2.0**53
