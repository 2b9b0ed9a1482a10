"""This package reads files and frames into a `Table`, without knowing what the columns mean."""

import re
from pathlib import Path

from budgetsweep.errors import InputError
from budgetsweep.readers.files import blocks, delimited, frames, records, workbook
from budgetsweep.readers.files.content import (
    OLD_EXCEL_MAGIC,
    PARQUET_MAGIC,
    ZIP_MAGIC,
    decode_text,
    gunzip,
    read_bytes,
    unzip,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, concatenate_tables, format_names

_DATA_FILE = re.compile(r"\.(csv|tsv|tab|jsonl?|ndjson|manifest|parquet|xlsx)(\.gz)?$", re.I)


def read_file(path: Path, spec: DataSource) -> Table:
    """Read a file of any supported format into one table.

    Args:
        path: A CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, which may be gzipped, or a zip
            archive of such files, whose rows are joined.
        spec: The reading options, of which those about the format are used.

    Returns:
        The file's rows.

    Raises:
        InputError: If the file is unreadable, empty, damaged or over a limit.

    Examples:
        >>> _ = Path("small.csv").write_text("text;label\\nGood;1\\nBad;0\\n")
        >>> table = read_file(Path("small.csv"), DataSource(path="small.csv"))
        >>> table["text"].cells(), table.describe_row(1)
        (['Good', 'Bad'], 'small.csv, row 3')
    """
    return concatenate_tables(read_parts(path, spec), str(path))


def read_parts(path: Path, spec: DataSource, in_blocks: bool = False) -> list[Table]:
    """Read a data file into a table, or a zip archive into a table for each of its data files.

    Args:
        path: A CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, which may be gzipped, or a zip
            archive of such files.
        spec: The reading options, of which those about the format are used.
        in_blocks: Whether a large file's table may hold only its first rows, with the others in its
            `later_blocks`.

    Returns:
        The tables. In an archive of several files, those without a data file's extension are
        skipped, and a note on the first table names them.

    Raises:
        InputError: If a file is unreadable, empty, damaged or over a limit, or an archive holds no
            data file.
    """
    if in_blocks and (first := blocks.read_first_block(path, spec)) is not None:
        return [first]
    raw = read_bytes(path)
    members = unzip(raw, str(path)) if raw.startswith(ZIP_MAGIC) else None
    if members is None:
        return [_parse_content(raw, str(path), spec)]
    # An archive's only file is read whatever it is called.
    data_files = [name for name in members if len(members) == 1 or _DATA_FILE.search(name)]
    if not data_files:
        raise InputError(f"{path} holds no CSV, TSV, JSON, Parquet or xlsx file. Unpack it.")
    tables = [
        _parse_content(gunzip(members[name], name), f"{path}/{name}", spec) for name in data_files
    ]
    if skipped := [name for name in members if name not in data_files]:
        tables[0].notes.append(f"Files in the archive that were not read: {format_names(skipped)}.")
    return tables


def read_lines(path: Path, spec: DataSource) -> list[str]:
    """Read a text file as a list of lines.

    Args:
        path: The file, which may be gzipped.
        spec: The reading options, of which the encoding is used.

    Returns:
        The lines without their line ends, and without blank lines at the end of the file.

    Raises:
        InputError: If the file is unreadable, too large, not text, or not in the named encoding.
    """
    text, _ = decode_text(read_bytes(path), str(path), spec.encoding)
    return text.rstrip().split("\n")


def _parse_content(raw: bytes, origin: str, spec: DataSource) -> Table:
    """Parse a file's bytes in the format that they show, since extensions can be wrong.

    Parquet and xlsx are known by their first bytes. Text is JSON if it starts like JSON or the name
    has such an extension, and otherwise CSV or TSV.

    Args:
        raw: The file's content, already unpacked.
        origin: The file's name, for messages and for its extension.
        spec: The reading options, of which the encoding, delimiter, header row and sheet are used.

    Returns:
        The file's rows, with a note if the encoding was a guess.

    Raises:
        InputError: If the file is empty, an old or encrypted Excel file, a Git LFS pointer, or
            cannot be parsed.
    """
    if raw.startswith(PARQUET_MAGIC):
        return frames.from_parquet(raw, origin)
    if raw.startswith(ZIP_MAGIC) and unzip(raw, origin) is None:
        return workbook.read(raw, origin, spec)
    if raw.startswith(OLD_EXCEL_MAGIC):
        raise InputError(f"{origin} is an old or encrypted Excel file. Save it as xlsx or CSV.")
    text, notes = decode_text(raw, origin, spec.encoding)
    if not text or text.isspace():
        raise InputError(f"{origin} is empty. Export the annotations again.")
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{origin} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    is_json = records.looks_like_json(text, origin)
    table = (
        records.read(text, origin, spec.sheet) if is_json else delimited.read(text, origin, spec)
    )
    table.notes += notes
    return table
