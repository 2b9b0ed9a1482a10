"""From files and frames to a `Table`. Nothing here knows what the columns mean."""

import re
from pathlib import Path

from budgetsweep.data.files import delimited, frames, records, workbook
from budgetsweep.data.files.content import as_utf8, read_bytes
from budgetsweep.data.source import DataSource
from budgetsweep.data.table import Table
from budgetsweep.errors import InputError

_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\]])')


def read_file(path: Path, spec: DataSource) -> Table:
    """Read a file by what it holds, since its extension may be missing or wrong."""
    origin = str(path)
    raw = read_bytes(path)
    if raw.startswith(b"PAR1"):
        return frames.from_parquet(raw, origin)
    if raw.startswith(b"PK\x03\x04"):
        return workbook.read(raw, origin, spec)
    if raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{origin} is an old or encrypted Excel file. Save it as xlsx or CSV.")
    raw, notes = as_utf8(raw, origin, spec.encoding)
    if not raw or raw.isspace():
        raise InputError(f"{origin} is empty. Export the annotations again.")
    if raw.startswith(b"version https://git-lfs"):
        raise InputError(f"{origin} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(raw):
        table = records.read(raw.decode(), origin)
    else:
        table = delimited.read(raw, origin, spec)
    table.notes += notes
    return table


def read_lines(path: Path, spec: DataSource) -> list[str]:
    raw, _ = as_utf8(read_bytes(path), str(path), spec.encoding)
    return raw.decode().rstrip().split("\n")
