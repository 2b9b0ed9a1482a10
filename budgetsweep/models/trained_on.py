"""This module records which texts a model has learnt from, so that it is not scored on them.

The record holds no text, but a short salted hash of each. Whoever has it can still check whether a
text that they know was among them, so it is a file of its own, which may be deleted.
"""

import hashlib
from pathlib import Path

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import near_copy_keys

TRAINED_ON_FILE = "trained_on.bin"
"""It holds the salt and then the sorted hashes, each as an unsigned little-endian 64-bit number."""

_NUMBER = np.dtype("<u8")


def write_trained_on(folder: Path, data: Annotations) -> None:
    """Write the hashes of the texts that a model has learnt from into its folder.

    Args:
        folder: The model's folder.
        data: The items that it was trained on, and those that chose its epoch or its thresholds.
    """
    salt = hashlib.blake2b(data.text_digest.encode(), digest_size=_NUMBER.itemsize).digest()
    (folder / TRAINED_ON_FILE).write_bytes(salt + np.unique(_hashes(data, salt)).tobytes())


def find_trained_on(folder: Path, data: Annotations) -> np.ndarray | None:
    """Find the items that a model has learnt from, going by their texts.

    A copy counts too, whatever its case, spacing, punctuation and links.

    Args:
        folder: The model's folder.
        data: Any items, with their text fields in the order that the model reads them.

    Returns:
        A mask of those items, or None if the folder has no usable record.
    """
    try:
        content = (folder / TRAINED_ON_FILE).read_bytes()
        hashes = np.frombuffer(content, _NUMBER, offset=_NUMBER.itemsize)
    except (OSError, ValueError):
        return None
    return np.isin(_hashes(data, content[: _NUMBER.itemsize]), hashes)


def _hashes(data: Annotations, salt: bytes) -> np.ndarray:
    """Hash each item's texts into a number, which its near copies share."""
    digests = (
        hashlib.blake2b("\0".join(key).encode(), digest_size=_NUMBER.itemsize, salt=salt).digest()
        for key in near_copy_keys(data)
    )
    return np.frombuffer(b"".join(digests), _NUMBER)
