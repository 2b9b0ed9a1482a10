"""This module keeps arrays on disk as checksummed bytes, so that damage only ever costs time."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

_LOCK_WAIT_SECONDS = 60
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS arrays (key TEXT UNIQUE, layout BLOB, checksum BLOB, content BLOB)
"""
_ERRORS = (OSError, sqlite3.Error, ValueError, MemoryError)
"""Damage also shows as a message that is not UTF-8, or as a cell of an absurd size."""
_PASSING_ERRORS = (
    "SQLITE_BUSY",
    "SQLITE_CANTOPEN",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_LOCKED",
    "SQLITE_READONLY_",
)
"""The starts of the names of SQLite's errors that do not mean that the file is damaged."""


@dataclass(frozen=True)
class ArrayCache:
    """An array cache is an SQLite file of numeric arrays by key, which processes may share.

    An entry holds an array's bytes, its type and shape, and a checksum of those and of its key.
    Nothing that is read is ever run. No method raises if the file is damaged, locked, read-only or
    on a full disk: the arrays are then missing.

    Attributes:
        file: The database. It and its folder are made on first use.
        max_bytes: The size past which the entries that were stored first are dropped.

    Examples:
        >>> cache = ArrayCache(Path("cache/arrays.db"), max_bytes=2**20)
        >>> cache.write({"a": np.arange(3)})
        >>> cache.read(["a", "b"])
        {'a': array([0, 1, 2])}
    """

    file: Path
    max_bytes: int

    def read(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Look up some arrays.

        Args:
            keys: The names that they were stored under.

        Returns:
            A read-only array for each key whose entry is there and has the right checksum.
        """
        query = "SELECT rowid, layout, checksum FROM arrays WHERE key = ?"
        arrays = {}
        with suppress(*_ERRORS), self._transaction("DEFERRED") as database:
            for key in keys:
                entry = database.execute(query, (key,)).fetchone()
                if entry is None or not isinstance(entry[1], bytes):
                    continue
                rowid, layout, checksum = entry
                # Selecting the content would copy it twice.
                with database.blobopen("arrays", "content", rowid, readonly=True) as blob:
                    content = blob.read()
                if checksum == _checksum(key, layout, content):
                    dtype, *shape = json.loads(layout)
                    arrays[key] = np.frombuffer(content, dtype).reshape(shape)
        return arrays

    def write(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Store some arrays in one transaction, and drop the oldest entries past the limit on size.

        Args:
            arrays: Numeric arrays by key. They replace any entries with those keys.
        """
        with suppress(*_ERRORS), self._transaction("IMMEDIATE") as database:
            for key, array in arrays.items():
                layout = json.dumps([array.dtype.str, *array.shape]).encode()
                content = array.tobytes()
                entry = (key, layout, _checksum(key, layout, content), content)
                database.execute("INSERT OR REPLACE INTO arrays VALUES (?, ?, ?, ?)", entry)
            drop_oldest = "DELETE FROM arrays WHERE rowid = (SELECT min(rowid) FROM arrays)"
            while _used_bytes(database) > self.max_bytes:
                if not database.execute(drop_oldest).rowcount:
                    break

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        """Open the database for one transaction, which is committed unless the block raises.

        A file that turns out to be damaged is deleted, so that the next use starts an empty one.

        Args:
            kind: "DEFERRED" to read, or "IMMEDIATE" to write. Either waits up to a minute for other
                processes.

        Yields:
            The connection.

        Raises:
            Exception: One of `_ERRORS`, if the file cannot be used.
        """
        self.file.parent.mkdir(parents=True, exist_ok=True)
        try:
            # The default journal is kept, since a write-ahead log does not work on NFS.
            connection = sqlite3.connect(self.file, _LOCK_WAIT_SECONDS, isolation_level=None)
            with closing(connection) as database:
                # What a power cut damages is passed over too, so no write waits for the disk.
                database.execute("PRAGMA synchronous = OFF")
                database.execute("PRAGMA page_size = 16384")
                database.execute(_SCHEMA)
                database.execute(f"BEGIN {kind}")
                yield database
                database.execute("COMMIT")
        except _ERRORS as error:
            if not getattr(error, "sqlite_errorname", "").startswith(_PASSING_ERRORS):
                self.file.unlink(missing_ok=True)
            raise


def _checksum(key: str, layout: bytes, content: bytes) -> bytes:
    """Hash all of an entry into 16 bytes, with XXH3.

    Args:
        key: The entry's name. It counts so that a damaged index cannot serve another's array.
        layout: The array's type and shape, as JSON.
        content: The array's bytes.
    """
    hasher = xxhash.xxh3_128(key.encode() + layout)
    hasher.update(content)
    return hasher.digest()


def _used_bytes(database: sqlite3.Connection) -> int:
    """Return the size of an open database, less the free pages that later entries will fill."""
    pages, free_pages, page_bytes = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free_pages) * page_bytes
