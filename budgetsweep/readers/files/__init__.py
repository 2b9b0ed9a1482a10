"""From files and frames to a `Table`. Nothing here knows what the columns mean."""

import re
from pathlib import Path

from budgetsweep.errors import InputError
from budgetsweep.readers.files import delimited, frames, records, workbook
from budgetsweep.readers.files.content import gunzipped, read_bytes, text_of, unzipped
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, concatenate_tables, format_names

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_DATA_FILE = re.compile(r"\.(csv|tsv|tab|jsonl?|ndjson|manifest|parquet|xlsx)(\.gz)?$", re.I)


def read_file(path: Path, spec: DataSource) -> Table:
    return concatenate_tables(read_parts(path, spec), str(path))


def read_parts(path: Path, spec: DataSource) -> list[Table]:
    """A table for the file, or one for each data file in a zip archive."""
    raw = read_bytes(path)
    members = unzipped(raw, str(path)) if raw.startswith(b"PK\x03\x04") else None
    if members is None:
        return [_table(raw, str(path), spec)]
    if not (names := list(filter(_DATA_FILE.search, members)) or [*members] * (len(members) == 1)):
        raise InputError(f"{path} holds no CSV, TSV, JSON, Parquet or xlsx file. Unpack it.")
    tables = [_table(gunzipped(members[n], n), f"{path}/{n}", spec) for n in names]
    if skipped := [name for name in members if name not in names]:
        tables[0].notes.append(f"Files in the archive that were not read: {format_names(skipped)}.")
    return tables


def _table(raw: bytes, origin: str, spec: DataSource) -> Table:
    """By what the file holds, since its extension may be missing or wrong."""
    if raw.startswith(b"PAR1"):
        return frames.from_parquet(raw, origin)
    if raw.startswith(b"PK\x03\x04") and unzipped(raw, origin) is None:
        return workbook.read(raw, origin, spec)
    if raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{origin} is an old or encrypted Excel file. Save it as xlsx or CSV.")
    text, notes = text_of(raw, origin, spec.encoding)
    if not text or text.isspace():
        raise InputError(f"{origin} is empty. Export the annotations again.")
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{origin} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    is_json = re.search(r"\.(jsonl?|ndjson)(\.gz)?$", origin, re.I) or _JSON_START.match(text)
    table = records.read(text, origin) if is_json else delimited.read(text, origin, spec)
    table.notes += notes
    return table


def read_lines(path: Path, spec: DataSource) -> list[str]:
    return text_of(read_bytes(path), str(path), spec.encoding)[0].rstrip().split("\n")
