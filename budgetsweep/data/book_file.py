"""A campaign's book on disk: one SQLite file, in which each change is one transaction."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from budgetsweep.data.annotations import Annotations, MachineLabels, Reading, Tags, Votes
from budgetsweep.data.book import Book
from budgetsweep.errors import BudgetsweepError, InputError

FILE = "campaign.db"
FORMAT = 1
_WAIT_SECONDS = 60
_KINDS = get_type_hints(Book)


def is_campaign(source: Any) -> bool:
    if isinstance(source, list | tuple) and len(source) == 1:
        [source] = source
    return isinstance(source, str | os.PathLike) and os.path.isfile(Path(source, FILE))  # noqa: PTH113


class BookFile:
    """`book` is None in a new one. Set or change it, and then `save`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._saved = connection, dict[tuple[str, int], Any]()
        self.book: Book | None = None
        if version := connection.execute("PRAGMA user_version").fetchone()[0]:
            if version > FORMAT:
                raise InputError("A later version of budgetsweep made this campaign. Upgrade.")
            values: dict[str, Any] = {}
            for name, number, body in connection.execute("SELECT * FROM parts ORDER BY 1, 2"):
                self._saved[name, number] = part = _read(name, body)
                values[name] = [*values.get(name, ()), part] if _is_list(name) else part
            self.book = Book(**values)

    def save(self) -> None:
        run = self._connection.execute
        run("CREATE TABLE IF NOT EXISTS parts (name, number, json, PRIMARY KEY (name, number))")
        run(f"PRAGMA user_version = {FORMAT}")
        for name, value in vars(self.book).items():
            for number, part in enumerate(value if _is_list(name) else [value]):
                if part is not self._saved.get((name, number)):
                    run("REPLACE INTO parts VALUES (?, ?, ?)", (name, number, _written(name, part)))
        run("COMMIT")


@contextmanager
def opened(folder: Path, to_change: bool = False) -> Iterator[BookFile]:
    """One command at a time may change it."""
    is_new = not (path := folder / FILE).exists()
    try:
        with closing(sqlite3.connect(path, _WAIT_SECONDS, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE" if to_change else "BEGIN")
            yield BookFile(connection)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise BudgetsweepError(f"Another command is changing {folder}. Wait for it.") from None
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise InputError(f"{path} is damaged. Restore it from a copy.") from None
        raise InputError(f"{path} cannot be used, and is as it was: {error}.") from None
    finally:
        if is_new and path.exists() and not path.stat().st_size:
            path.unlink()


def read_book(folder: Path) -> Book:
    with opened(folder) as file:
        return required(file, folder)


def required(file: BookFile, folder: Path) -> Book:
    if file.book is None:
        raise InputError(
            f"{folder / FILE} is empty. Restore it from a copy, or run `advise -o` again."
        )
    return file.book


def _is_list(name: str) -> bool:
    return get_origin(_KINDS[name]) is list


def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_args(_KINDS[name])[0] if _is_list(name) else _KINDS[name])


def _written(name: str, part: Any) -> str:
    if not isinstance(part, Annotations):
        return _adapter(name).dump_json(part).decode()

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.ndim == 2:  # mostly zeros
            cells = np.flatnonzero(value)
            return {
                "shape": value.shape,
                "type": value.dtype.name,
                "cells": cells,
                "values": value.flat[cells],
            }
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return {own.name: getattr(value, own.name) for own in fields(value) if own.name != "ledger"}

    return json.dumps(part, default=plain)


def _read(name: str, body: str) -> Any:
    if name not in ("pilot", "pool"):
        return _adapter(name).validate_json(body)

    def restored(kind: type, entry: dict[str, Any]) -> Any:
        hints = kind.__annotations__
        inner = {"Votes": Votes, "MachineLabels": MachineLabels, "Reading": Reading, "Tags": Tags}
        for key, value in entry.items():
            if own := value and inner.get(hints[key].removesuffix(" | None")):
                entry[key] = restored(own, value)
            elif isinstance(value, dict) and "ndarray" in hints[key]:
                entry[key] = np.zeros(value["shape"], value["type"])
                entry[key].flat[value["cells"]] = value["values"]
            elif isinstance(value, list) and "ndarray" in hints[key]:
                entry[key] = np.array(value, dtype=float if key == "confidence" else np.int64)
            elif isinstance(value, list):
                entry[key] = tuple(value)
        if kind is Annotations:
            entry["texts"] = {field: tuple(own) for field, own in entry["texts"].items()}
        return kind(**entry)

    return restored(Annotations, json.loads(body))
