"""This module reads a large file block by block, so that memory does not grow with its rows.

CSV, TSV, JSON Lines and Parquet can be read so. Each block goes through the same parser as a whole
file does, and the delimiter and the header are settled on the first.
"""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, cast

from budgetsweep.errors import InputError
from budgetsweep.readers.files import content, delimited, frames, records
from budgetsweep.readers.limits import MAX_BYTES, MAX_EXPANSION, SMALL_BYTES
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

BLOCK_BYTES = 2**20
BLOCK_ROWS = 10_000

_WHOLE_FILE_MAGIC = (
    content.ZIP_MAGIC,
    content.OLD_EXCEL_MAGIC,
    codecs.BOM_UTF16_LE,
    codecs.BOM_UTF16_BE,
)


def read_first_block(path: Path, spec: DataSource) -> Table | None:
    """Read the first rows of a large file, and prepare the reading of the others.

    Args:
        path: Any data file, which may be gzipped.
        spec: The reading options, of which those about the format are used.

    Returns:
        The first rows, whose `later_blocks` yields the rest. It is None for a file that must be
        read whole, or may as well be: a small one, a workbook, a zip archive, a single JSON
        document, or text in UTF-16.

    Raises:
        InputError: If the file cannot be read, or its first block cannot be parsed.
    """
    if not path.is_file():  # A pipe can be read only once.
        return None
    origin, start = str(path), next(_byte_blocks(path), b"")
    if len(start) < BLOCK_BYTES or start.startswith(_WHOLE_FILE_MAGIC):
        return None
    if start.startswith(content.PARQUET_MAGIC):
        if _is_gzipped(path):
            return None
        tables = frames.parquet_blocks(path, BLOCK_ROWS)
    elif "".join(filter(str.isalnum, spec.encoding or "")).lower().startswith(("utf16", "utf32")):
        return None  # A line cannot be told by its last byte.
    else:
        notes: list[str] = []
        text = next(_text_blocks(path, spec, notes))
        if not records.looks_like_json(text, origin):
            tables = delimited.read_blocks(
                lambda: _text_blocks(path, spec, notes), origin, spec, BLOCK_ROWS
            )
        elif _has_an_object_per_line(text):
            tables = records.read_line_blocks(_text_blocks(path, spec, notes), origin)
        else:
            return None
        tables = _with_notes(tables, notes)
    first = next(tables, None)
    if first is not None:
        first.later_blocks = tables
    return first


def _is_gzipped(path: Path) -> bool:
    """Tell by its first bytes whether a file is gzipped."""
    with path.open("rb") as file:
        return file.read(len(content.GZIP_MAGIC)) == content.GZIP_MAGIC


def _byte_blocks(path: Path) -> Iterator[bytes]:
    """Yield a file's unpacked content in blocks of about `BLOCK_BYTES`, which end where lines do.

    Raises:
        InputError: If the file is unreadable or damaged, or may be a decompression bomb.
    """
    try:
        with path.open("rb") as packed:
            file = cast(IO[bytes], gzip.GzipFile(fileobj=packed) if _is_gzipped(path) else packed)
            while block := file.read(BLOCK_BYTES):
                limit = max(SMALL_BYTES, MAX_EXPANSION * packed.tell())
                rest_of_line = file.readline(min(limit, MAX_BYTES))
                if file.tell() > limit or len(rest_of_line) == MAX_BYTES:
                    raise content.too_large_error(str(path))
                yield block + rest_of_line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _text_blocks(path: Path, spec: DataSource, notes: list[str]) -> Iterator[str]:
    """Yield a file's text in blocks of whole lines, and put any on its encoding in `notes`."""
    for block in _byte_blocks(path):
        text, block_notes = content.decode_text(block, str(path), spec.encoding)
        if not notes:
            notes += block_notes
        yield text


def _with_notes(tables: Iterator[Table], notes: list[str]) -> Iterator[Table]:
    """Yield each table with the notes that decoding its file has made by then."""
    for table in tables:
        table.notes += notes
        yield table


def _has_an_object_per_line(text: str) -> bool:
    """Tell whether the first two filled lines of a file's text are each a whole JSON object."""
    lines = chain(filter(str.strip, text.split("\n")), ["", ""])
    try:
        return all(isinstance(json.loads(next(lines), strict=False), dict) for _ in range(2))
    except (ValueError, RecursionError):
        return False
