"""Writing a command's files into the folder that the user named."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from budgetsweep.atomic import atomic_write
from budgetsweep.errors import InputError
from budgetsweep.spreadsheet import write_csv


def prepare_folder(folder: Path, names: Iterable[str], marker: str, key: str) -> None:
    """Make the folder. Its files are someone else's unless the JSON file `marker` has this key."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        taken = [name for name in names if (folder / name).exists()]
    except OSError as error:
        raise _unwritable(folder, error) from None
    if taken and not _has_key(folder / marker, key):
        raise InputError(f"{folder / taken[0]} would be overwritten. Choose another folder.")


def write_files(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """None removes a file that an earlier run may have left."""
    try:
        for name, content in files.items():
            if content is None:
                (folder / name).unlink(missing_ok=True)
            else:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
    except OSError as error:
        raise _unwritable(folder, error) from None


def refuse_existing(path: Path) -> None:
    # An earlier list may have been filled in with labels that were paid for.
    if path.exists():
        raise InputError(f"{path} already exists. Choose another name, or remove it.")


@contextmanager
def write_new_file(path: Path) -> Iterator[Path]:
    """A place to write, which gets this name only once the block has ended well."""
    refuse_existing(path)
    try:
        with atomic_write(path) as partial:
            yield partial
            refuse_existing(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another.") from None


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def csv_bytes(table: pd.DataFrame, header: bool = True) -> bytes:
    buffer = io.BytesIO()
    write_csv(table, buffer, header=header)
    return buffer.getvalue()


def _has_key(path: Path, key: str) -> bool:
    try:
        return key in dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"{folder} cannot be written: {error.strerror}. Choose another folder.")
