"""These limits on what is read are all far above real use, and docs/data.md lists them."""

MAX_BYTES = 2 * 10**9
"""The size of one file, once unpacked."""
MAX_EXPANSION = 250
"""How many times its own size a compressed file may unpack to, once past `SMALL_BYTES`."""
SMALL_BYTES = 50 * 10**6
"""The size to which any compressed file may unpack."""
MAX_ROWS = 50 * 10**6
MAX_COLUMNS = 20_000
MAX_DEPTH = 32
"""The levels of JSON objects inside one another."""
MAX_CLASSES = 1_000
MAX_LABELS = 200 * 10**6
"""The number of labels in all, and also of items × classes."""


def max_unpacked_bytes(packed_bytes: int) -> int:
    """Return the size beyond which a compressed file is taken for a decompression bomb.

    Args:
        packed_bytes: The size of the compressed file.

    Returns:
        `MAX_EXPANSION` times that size, but at least `SMALL_BYTES` and at most `MAX_BYTES`.
    """
    return min(MAX_BYTES, max(SMALL_BYTES, packed_bytes * MAX_EXPANSION))
