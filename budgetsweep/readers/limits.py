"""Limits on what is read. All are far above real use, and docs/data.md lists them."""

MAX_BYTES = 2 * 10**9
"""One file, once unpacked."""
MAX_EXPANSION = 250
"""How many times its own size a compressed file may unpack to, once past `SMALL_BYTES`."""
SMALL_BYTES = 50 * 10**6
MAX_ROWS = 50 * 10**6
MAX_COLUMNS = 20_000
MAX_DEPTH = 32
"""Levels of JSON objects inside one another."""
MAX_CLASSES = 1_000
MAX_LABELS = 200 * 10**6
"""Labels in all, and also items × classes."""


def max_unpacked_bytes(packed_bytes: int) -> int:
    return min(MAX_BYTES, max(SMALL_BYTES, packed_bytes * MAX_EXPANSION))
