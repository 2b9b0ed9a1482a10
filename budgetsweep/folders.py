"""This module writes a command's output where the user asked, and spares other people's files."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from budgetsweep.atomic import atomic_write
from budgetsweep.errors import InputError
from budgetsweep.spreadsheet import write_csv, write_table


def prepare_folder(folder: Path, names: Iterable[str], marker: str, key: str) -> None:
    """Create an output folder, and check that writing to it will destroy nobody's files.

    Files that an earlier run of the same command wrote may be overwritten. Such a run is known by
    a JSON file that has a certain key.

    Args:
        folder: The output folder, which may exist already.
        names: The files that the command is going to write there.
        marker: The name of the JSON file that every run of the command leaves.
        key: A top-level key that this file always has.

    Raises:
        InputError: If the folder cannot be made, or if one of `names` exists there and `marker` is
            not a JSON file with that key.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        existing = [name for name in names if (folder / name).exists()]
    except OSError as error:
        raise _unwritable_error(folder, error) from None
    if existing and not _json_file_has_key(folder / marker, key):
        raise InputError(f"{folder / existing[0]} would be overwritten. Choose another folder.")


@contextmanager
def removed_if_left_empty(folder: Path) -> Iterator[None]:
    """Clean up after a block that makes a folder and then fails.

    Args:
        folder: The folder. Of it and its parents, those that do not exist yet are removed again if
            the block raises and they are empty.

    Yields:
        Nothing.
    """
    new_folders = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    try:
        yield
    except BaseException:
        for path in new_folders:
            with suppress(OSError):
                path.rmdir()
        raise


def write_files(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Write files into a folder, over any of the same names.

    Args:
        folder: The output folder. It and its subfolders are made as needed.
        files: The content under each relative path. None removes a file that an earlier run may
            have left.

    Raises:
        InputError: If the folder cannot be written.
    """
    try:
        for name, content in files.items():
            path = folder / name
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                # Renaming replaces a link, where writing would follow it out of the folder.
                with atomic_write(path) as partial:
                    partial.write_bytes(content)
    except OSError as error:
        raise _unwritable_error(folder, error) from None


def refuse_existing(path: Path) -> None:
    """Stop if an output file exists, since it may have been filled in with paid labels.

    Args:
        path: The file that is about to be written.

    Raises:
        InputError: If something of that name exists.
    """
    if path.exists():
        raise InputError(f"{path} already exists. Choose another name, or remove it.")


@contextmanager
def write_new_file(path: Path) -> Iterator[Path]:
    """Write a file that must not exist yet, and name it only once the block has ended well.

    If the block raises, the temporary file is removed and nothing appears at `path`.

    Args:
        path: The file's final name.

    Yields:
        The temporary path to write to.

    Raises:
        InputError: If the file exists before or after the block, or cannot be written.
    """
    refuse_existing(path)
    try:
        with atomic_write(path) as partial:
            yield partial
            refuse_existing(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another.") from None


def json_bytes(value: Any) -> bytes:
    """Encode a value as the content of a JSON file.

    Args:
        value: Anything that JSON can hold, which excludes NaN and infinity.

    Returns:
        Indented UTF-8 JSON that ends in a line feed.
    """
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def csv_bytes(table: pd.DataFrame, header: bool = True) -> bytes:
    """Encode a table as the content of a CSV file, in which a spreadsheet will run no cell.

    Args:
        table: The rows. The index is not written.
        header: Whether to write the columns' names.

    Returns:
        UTF-8 CSV, as `spreadsheet.write_csv` writes it.
    """
    buffer = io.BytesIO()
    write_csv(table, buffer, header=header)
    return buffer.getvalue()


def _json_file_has_key(path: Path, key: str) -> bool:
    """Tell whether a file exists, holds a JSON object, and has this top-level key."""
    try:
        return key in dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def _unwritable_error(folder: Path, error: OSError) -> InputError:
    """Build, without raising it, the error that says why an output folder cannot be written.

    Args:
        folder: The output folder.
        error: What the operating system raised, whose reason the message quotes.
    """
    return InputError(f"{folder} cannot be written: {error.strerror}. Choose another folder.")


def write_new_table(parts: Iterable[pd.DataFrame], output: Path) -> None:
    """Write tables one after another to a new file, which appears only once it is complete.

    Args:
        parts: Tables with the same columns.
        output: The file. Its suffix selects the format.

    Raises:
        InputError: If the file exists, or cannot be written.
    """
    with write_new_file(output) as partial:
        write_table(parts, partial, output.suffix)
