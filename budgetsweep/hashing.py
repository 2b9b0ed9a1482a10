"""This module gives hashes and random numbers that are the same in every process and release.

Stored fits are found by these values: changing one orphans what users have trained.
"""

import hashlib
import json
from collections.abc import Iterable

import numpy as np


def digest(*parts: object) -> str:
    """Hash arrays and JSON values into one short key, with BLAKE2b.

    Args:
        *parts: The values, whose order counts. An array's type and shape count too, but the order
            of a mapping's keys does not.

    Returns:
        96 bits, as 24 hexadecimal digits.

    Examples:
        >>> digest({"k": 3, "seed": 0}) == digest({"seed": 0, "k": 3})
        True
        >>> digest("a", "b") == digest("ab")
        False
    """
    hasher = hashlib.blake2b(digest_size=12)
    for part in parts:
        if isinstance(part, np.ndarray):
            body = f"{part.dtype.str}{part.shape}".encode() + part.tobytes()
        else:
            body = json.dumps(part, sort_keys=True).encode()
        hasher.update(len(body).to_bytes(8, "little") + body)
    return hasher.hexdigest()


def hash_names(names: Iterable[str]) -> np.ndarray:
    """Hash each name on its own, with BLAKE2b.

    Args:
        names: Any strings, such as items' ids or the names of classes.

    Returns:
        A read-only array with one uint64 for each name.
    """
    raw = b"".join(
        hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
        for name in names
    )
    return np.frombuffer(raw, dtype="<u8")


def mix_hashes(values: np.ndarray, *salts: np.ndarray | int | str) -> np.ndarray:
    """Scramble hashes with each salt in turn, using the SplitMix64 finaliser.

    Unlike a generator's stream, each output depends on its own inputs alone, so an item's
    draw is the same whatever other items there are.

    Args:
        values: An array of uint64, such as `hash_names` returns.
        *salts: What sets this draw apart from others, such as its purpose and a seed. Their order
            counts. An array of integers is broadcast against `values`.

    Returns:
        Pseudo-random uint64, in the broadcast shape of the values and the salts.
    """
    for salt in salts:
        word = salt.astype(np.uint64) if isinstance(salt, np.ndarray) else hash_names([str(salt)])
        values = values + (word + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        values = values ^ (values >> np.uint64(31))
    return values


def hash_uniform(values: np.ndarray, *salts: np.ndarray | int | str) -> np.ndarray:
    """Draw a uniform random number for each hash, which that hash and the salts fix.

    Args:
        values: An array of uint64, such as `hash_names` returns.
        *salts: What sets this draw apart from others, such as its purpose and a seed. Their order
            counts. An array of integers is broadcast against `values`.

    Returns:
        Floats in [0, 1) in the broadcast shape, made of the top 53 bits of `mix_hashes(values,
        *salts)`.

    Examples:
        >>> both = hash_uniform(hash_names(["item 1", "item 2"]), "split", 0)
        >>> alone = hash_uniform(hash_names(["item 2"]), "split", 0)
        >>> bool(both[1] == alone[0])
        True
    """
    return (mix_hashes(values, *salts) >> np.uint64(11)) / 2.0**53
