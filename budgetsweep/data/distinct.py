"""Finding the distinct values of a long Arrow column, which is most of the time spent reading."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_WORTH_FINGERPRINTS = 50_000
_ODD = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], dtype=np.uint64)


def encode(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Per row, its position among the distinct values; and those values."""
    if len(cells) >= _WORTH_FINGERPRINTS and cells.type == pa.string() and not cells.null_count:
        sample = cells.slice(0, 2_000)
        if len(sample.unique()) > len(sample) / 3:
            return by_fingerprint([chunk for chunk in cells.chunks if len(chunk)])
    return _by_hashing(cells)


def by_fingerprint(chunks: list[pa.Array]) -> tuple[np.ndarray, pa.Array]:
    """Group strings by a few of their bytes, then check every row against its group's first.

    Arrow's own table of strings is several times slower once it outgrows the CPU's cache.
    """
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        prints = pa.chunked_array(list(pool.map(_fingerprints, chunks)))
        codes, _ = _by_hashing(prints)
        parts = np.split(codes, np.cumsum([len(chunk) for chunk in chunks[:-1]]))
        # Codes are handed out in order, so a value's first row raises the running maximum.
        seen, firsts = -1, []
        for chunk, part in zip(chunks, parts, strict=True):
            highest = np.maximum.accumulate(np.insert(part, 0, seen))
            new = np.flatnonzero(highest[1:] > highest[:-1])
            firsts.append(chunk.take(_as_arrow(new)).cast(pa.large_string()))
            seen = highest[-1]
        distinct = pa.concat_arrays(firsts)

        def strays(chunk: pa.Array, part: np.ndarray) -> pa.Array:
            expected = distinct.take(_as_arrow(part))
            return pc.indices_nonzero(pc.not_equal(expected, chunk))

        wrong = list(pool.map(strays, chunks, parts))
    if any(map(len, wrong)):
        others = [chunk.take(rows) for chunk, rows in zip(chunks, wrong, strict=True)]
        extra_codes, extra = _by_hashing(pa.chunked_array(others))
        start = 0
        for part, rows in zip(parts, wrong, strict=True):
            if len(rows):
                np.put(
                    part, rows.to_pylist(), len(distinct) + extra_codes[start : start + len(rows)]
                )
                start += len(rows)
        distinct = pa.concat_arrays([distinct, extra.cast(pa.large_string())])
    return codes, distinct


def _by_hashing(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    chunks = pc.dictionary_encode(cells, null_encoding="encode").chunks
    if not chunks:
        return np.zeros(0, dtype=np.int32), pa.nulls(0)
    # All chunks share one dictionary. DLPack, unlike to_numpy, does not import pandas.
    codes = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks])
    return codes, chunks[-1].dictionary


def _fingerprints(chunk: pa.Array) -> pa.Array:
    """A number per string from its length and its first, middle and last eight bytes."""
    _, offsets, data = chunk.buffers()
    edges = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset).astype(np.intp)
    start, size = edges[:-1], np.diff(edges)
    padded = np.zeros(edges[-1] + 8, dtype=np.uint8)
    padded[: edges[-1]] = np.frombuffer(data or b"", np.uint8, edges[-1])
    words = np.ndarray(edges[-1] + 1, "<u8", padded, strides=1)
    mask = _LOW_BYTES[np.minimum(size, 8)]
    prints = (words[start] & mask) * _ODD + size.view(np.uint64)
    if size.max() > 8:
        spare = np.maximum(size - 8, 0)
        for position in (start + spare // 2, start + spare):
            mixed = (prints ^ (prints >> np.uint64(29))) * _ODD + words[position]
            # A short string's print must not depend on what else is in its chunk.
            prints = np.where(spare > 0, mixed, prints)
    return _as_arrow(prints ^ (prints >> np.uint64(32)))


def _as_arrow(values: np.ndarray) -> pa.Array:
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])
