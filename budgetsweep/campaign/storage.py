"""A campaign's log is kept in one SQLite file, in which each command is one transaction.

The table `parts` has a row of JSON for each attribute of the log, or for each entry of a list.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from budgetsweep.campaign import migrations
from budgetsweep.campaign.entries import MachineAnswer
from budgetsweep.campaign.folder import DATABASE_FILE
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.data.annotations import Annotations, Reading
from budgetsweep.data.labels import Annotator, LabelTable
from budgetsweep.errors import BudgetsweepError, InputError

FORMAT = 2
_WAIT_SECONDS = 60
_PART_TYPES = get_type_hints(CampaignLog)
_DATASETS = ("pilot", "pool", "copies")
_JOURNAL_WAIT_SECONDS = 6 * 3_600
"""Paid answers are waiting to be stored, and another command may hold the lock while it trains."""


class CampaignTransaction:
    """An open campaign. Nothing that is done to its log lasts until `commit` is called.

    Args:
        connection: The database, with a transaction begun.
        folder: The campaign's folder.

    Attributes:
        stored_log: The log as it was read, or None if the campaign is new.

    Raises:
        InputError: If a later version of budgetsweep wrote the campaign.
    """

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._connection, self._folder = connection, folder
        self._unchanged: dict[tuple[str, int], Any] = {}
        self.stored_log: CampaignLog | None = None
        self._format = connection.execute("PRAGMA user_version").fetchone()[0]
        if self._format > FORMAT:
            raise InputError("A later version of budgetsweep made this campaign. Upgrade.")
        if not self._format:
            return
        texts = defaultdict[str, list[str]](list)
        for name, text in connection.execute("SELECT name, json FROM parts ORDER BY name, number"):
            texts[name].append(text)
        if self._format == 1:
            self.stored_log = migrations.read_format_1(texts)
        else:
            self.stored_log = _log_from_json(texts)
            self._unchanged = dict(_parts(self.stored_log))
        self.stored_log.folder = folder

    @property
    def log(self) -> CampaignLog:
        """The campaign's log as it was read, which the caller may change and then commit.

        Raises:
            InputError: If the database is empty, as that of a new campaign is.
        """
        if self.stored_log is None:
            raise InputError(
                f"{self._folder / DATABASE_FILE} is empty. Restore it from a copy, or run "
                "`advise -o` again."
            )
        return self.stored_log

    def commit(self, log: CampaignLog) -> None:
        """Save a log in the current format, and end the transaction.

        Only the parts that are not the very objects that were read are written, so an entry that
        was changed in place is missed. Parts that the log no longer has are deleted. A database in
        an earlier format is rewritten whole.

        Args:
            log: The log that was read, with its changes, or a new one with all of its entries.
        """
        execute = self._connection.execute
        if self._format != FORMAT:
            execute("DROP TABLE IF EXISTS parts")
            execute("CREATE TABLE parts (name, number, json, PRIMARY KEY (name, number))")
            execute(f"PRAGMA user_version = {FORMAT}")
        parts = dict(_parts(log))
        for key in self._unchanged.keys() - parts.keys():
            execute("DELETE FROM parts WHERE name = ? AND number = ?", key)
        for (name, number), part in parts.items():
            if (name, number) not in self._unchanged or part is not self._unchanged[name, number]:
                execute("REPLACE INTO parts VALUES (?, ?, ?)", (name, number, _to_json(name, part)))
        execute("COMMIT")


class AnswerJournal:
    """A journal stores a language model's requests one by one, without reading the rest of the log.

    Only one may be open on a campaign, which must be in the current format.

    Args:
        connection: The database, with no transaction begun.
        folder: The campaign's folder.
    """

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._connection, self._folder = connection, folder
        self._version: int | None = None
        self._next_position = 0

    @contextmanager
    def transaction(self) -> Iterator[CampaignLog | None]:
        """Begin a transaction for a `with` block, which is committed unless the block fails.

        Yields:
            The whole log the first time, and whenever another command has changed it. Else None.
        """
        execute = self._connection.execute
        execute("BEGIN IMMEDIATE")
        with self._connection:
            log, [version] = None, execute("PRAGMA data_version").fetchone()
            if version != self._version:
                log = CampaignTransaction(self._connection, self._folder).log
                self._version, self._next_position = version, len(log.machine_answers)
            yield log

    def append(self, answer: MachineAnswer) -> int:
        """Add an entry to the log's `machine_answers`.

        Args:
            answer: The entry.

        Returns:
            Its position.
        """
        self.replace(self._next_position, answer)
        self._next_position += 1
        return self._next_position - 1

    def replace(self, position: int, answer: MachineAnswer) -> None:
        """Put an entry in the place of one of the log's `machine_answers`.

        Args:
            position: The position that `append` gave.
            answer: The new entry.
        """
        row = ("machine_answers", position, _to_json("machine_answers", answer))
        self._connection.execute("REPLACE INTO parts VALUES (?, ?, ?)", row)


@contextmanager
def open_journal(folder: Path) -> Iterator[AnswerJournal]:
    """Open a campaign's database for a `with` block, to store a language model's answers.

    Args:
        folder: The campaign's folder.

    Yields:
        The journal.

    Raises:
        InputError: If the database cannot be used.
    """
    with _connect(folder, True, _JOURNAL_WAIT_SECONDS) as connection:
        yield AnswerJournal(connection, folder)


@contextmanager
def open_campaign(folder: Path, to_change: bool = False) -> Iterator[CampaignTransaction]:
    """Open a campaign's SQLite database, and begin a transaction for a `with` block.

    A missing database is created, and removed again if nothing is committed.

    Args:
        folder: The campaign's folder, which must exist.
        to_change: Whether to take the lock that lets one command at a time change it. The lock is
            waited for up to 60 seconds.

    Yields:
        The transaction. If it is not committed, the campaign stays as it was.

    Raises:
        BudgetsweepError: If another command keeps the database locked.
        InputError: If the database is damaged, cannot be used, or is of a later version.
    """
    with _connect(folder, to_change, _WAIT_SECONDS) as connection:
        connection.execute("BEGIN IMMEDIATE" if to_change else "BEGIN")
        yield CampaignTransaction(connection, folder)


@contextmanager
def _connect(folder: Path, to_change: bool, wait_seconds: float) -> Iterator[sqlite3.Connection]:
    """Connect to a campaign's database for a `with` block, with the errors of `open_campaign`."""
    path = folder / DATABASE_FILE
    if to_change and path.is_symlink():
        raise InputError(
            f"{path} is a link, and changing it would change a file outside the campaign. Put a "
            "copy of that file in its place."
        )
    is_new = not path.exists()
    try:
        with closing(sqlite3.connect(path, wait_seconds, isolation_level=None)) as connection:
            yield connection
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise BudgetsweepError(f"Another command is changing {folder}. Wait for it.") from None
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise InputError(f"{path} is damaged. Restore it from a copy.") from None
        raise InputError(f"{path} cannot be used, and is as it was: {error}.") from None
    finally:
        if is_new and path.exists() and not path.stat().st_size:
            path.unlink()


def read_log(folder: Path) -> CampaignLog:
    """Read a campaign without changing it.

    Args:
        folder: The campaign's folder.

    Returns:
        Its log: the pilot, the pool, and every order, round and delivery.

    Raises:
        InputError: If its database is empty, damaged or of a later version.
    """
    with open_campaign(folder) as transaction:
        return transaction.log


def _is_list_of_entries(name: str) -> bool:
    """Say whether the named attribute of `CampaignLog` is stored with a row per element.

    That holds for every list but a list of strings. Any other attribute is one row.
    """
    kind = _PART_TYPES[name]
    return get_origin(kind) is list and get_args(kind) != (str,)


def _parts(log: CampaignLog) -> Iterator[tuple[tuple[str, int], Any]]:
    """Split a campaign's log into the values that each get a row in the database.

    Yields:
        ((attribute name, position), value), with the value not yet serialised. A list of entries
        gives a pair for each entry, and any other attribute one pair with position 0.
    """
    for name in (field.name for field in fields(log) if field.metadata.get("stored", True)):
        value = getattr(log, name)
        for number, part in enumerate(value if _is_list_of_entries(name) else [value]):
            yield (name, number), part


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    """Return the cached pydantic adapter for one database row of the named log attribute.

    For a list of entries, it reads and writes a single entry.
    """
    kind = _PART_TYPES[name]
    return TypeAdapter(get_args(kind)[0] if _is_list_of_entries(name) else kind)


def _to_json(name: str, part: Any) -> str:
    """Serialise one database row of a campaign's log as JSON text.

    Args:
        name: The attribute of `CampaignLog` that the row belongs to.
        part: The attribute's value, or one entry if it is a list of entries.
    """
    if name not in _DATASETS:
        return _adapter(name).dump_json(part).decode()

    def to_record(value: Any) -> Any:
        """Make a dict of an array's type, shape and cells, or of a dataclass's fields."""
        if isinstance(value, np.ndarray):
            return {"type": value.dtype.name, "shape": value.shape, "flat": value.ravel().tolist()}
        return {field.name: getattr(value, field.name) for field in fields(value)}

    return json.dumps(part, default=to_record)


def _log_from_json(texts: dict[str, list[str]]) -> CampaignLog:
    """Rebuild a campaign's log from the rows of a database in the current format.

    Args:
        texts: For each attribute of `CampaignLog` by name, the JSON of its rows in order.
    """
    values: dict[str, Any] = {}
    for name, rows in texts.items():
        if name in _DATASETS:
            values[name] = _annotations_from_json(rows[0])
        else:
            parts = [_adapter(name).validate_json(row) for row in rows]
            values[name] = parts if _is_list_of_entries(name) else parts[0]
    return CampaignLog(**values)


def _annotations_from_json(text: str) -> Annotations | None:
    """Rebuild a stored pilot or pool from its JSON text, or return None if that is `null`."""
    if (record := json.loads(text)) is None:
        return None
    table = record.pop("labels")
    annotators = tuple(Annotator(*annotator) for annotator in table.pop("annotators"))
    columns = {
        name: np.array(array["flat"], array["type"]).reshape(array["shape"])
        for name, array in table.items()
        if array is not None
    }
    reading = Reading(**_lists_as_tuples(record.pop("reading")))
    return Annotations(
        labels=LabelTable(annotators=annotators, **columns),
        texts=_lists_as_tuples(record.pop("texts")),
        reading=reading,
        **_lists_as_tuples(record),
    )


def _lists_as_tuples(record: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of a dict in which values that are lists are tuples, at the top level only."""
    return {key: tuple(v) if isinstance(v, list) else v for key, v in record.items()}
