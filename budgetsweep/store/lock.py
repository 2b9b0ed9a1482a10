"""This module lets only one run at a time use an output.

A folder is held with a file lock. An object store has no locks, so it is held with a lease: a
record that its holder keeps rewriting. In both, running.json says who the holder is.
"""

import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import psutil

from budgetsweep.errors import InputError, SweepError
from budgetsweep.store.files import OutputFiles

log = logging.getLogger(__name__)

RENEW_SECONDS = 2
"""The time between renewals of a lease."""
LEASE_SECONDS = 10
"""How long a lease must stay unchanged before another run may take it over."""
_HOLDER_FILE = "running.json"


@contextmanager
def lock_output(files: OutputFiles) -> Iterator[threading.Event]:
    """Keep other runs out of an output for the length of a `with` block.

    A folder is held by a file lock, and files left half-written in it are removed. An object store
    is held by a lease, which is a record that a thread keeps renewing. Both have running.json while
    they are held.

    Args:
        files: The output. A folder is created if it does not exist.

    Yields:
        An event that is set if this run's lease lapses and another run takes the output over.
        For a folder it is never set.

    Raises:
        SweepError: If another run holds the output.
        InputError: If the folder cannot be written.
    """
    this_run = {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "started": psutil.Process().create_time(),
        "token": uuid.uuid4().hex,
    }
    if files.folder:
        with _hold_file_lock(files, files.folder, this_run):
            yield threading.Event()
    else:
        with _hold_lease(files, this_run) as lease_lost:
            yield lease_lost


def lock_holder(files: OutputFiles) -> dict[str, Any] | None:
    """Find out which run holds an output.

    Args:
        files: The output.

    Returns:
        The run's record, with its `host`, its `pid` and the time that the process `started`. It is
        None if no run holds the output, also where a dead one has left its record behind: a
        folder's lock is then free, and an object store's record has not been renewed for 30
        seconds.
    """
    record = _read_holder_record(files)
    if record is None:
        return None
    if not files.folder:
        is_live = time.time() - record["renewed"] < 3 * LEASE_SECONDS
        return record if is_live else None
    try:
        with filelock.FileLock(files.folder / ".lock", timeout=0):
            return None
    except filelock.Timeout:
        return record


@contextmanager
def _hold_file_lock(files: OutputFiles, folder: Path, this_run: dict[str, Any]) -> Iterator[None]:
    """Lock an output folder for the length of a `with` block, and record who holds it.

    running.json is written at the start and deleted at the end, and half-written files are cleared
    away at both. The operating system frees the lock when its process dies, so a killed run blocks
    nobody.

    Args:
        files: The output.
        folder: Its local folder, which is created if need be.
        this_run: What to write to running.json: the host, the process and a random token.

    Raises:
        SweepError: If another run still has the lock after a second.
        InputError: If the folder or its lock file cannot be created.
    """
    lock = filelock.FileLock(folder / ".lock", timeout=1)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise _in_use_error(files) from None
    except OSError as error:
        raise InputError(f"The output {folder} cannot be written: {error.strerror}.") from None
    try:
        files.remove_partial_files()
        files.write(_HOLDER_FILE, json.dumps(this_run).encode())
        yield
    finally:
        (folder / _HOLDER_FILE).unlink(missing_ok=True)
        files.remove_partial_files()
        lock.release()


@contextmanager
def _hold_lease(files: OutputFiles, this_run: dict[str, Any]) -> Iterator[threading.Event]:
    """Hold an output in an object store for the length of a `with` block.

    The hold is a lease: running.json, which a background thread rewrites every `RENEW_SECONDS`, and
    deletes at the end. Taking it needs a second, and up to `LEASE_SECONDS` more if an earlier run
    has left its record.

    Args:
        files: The output.
        this_run: What to write to running.json, with a random `token` that tells runs apart.

    Yields:
        An event that is set if another run takes the lease over.

    Raises:
        SweepError: If another run is renewing the lease, or takes it at the same moment.
    """
    lease_lost = threading.Event()
    finished = threading.Event()

    def renew() -> None:
        """Write this run's record, with the current time, as the lease."""
        files.write(_HOLDER_FILE, json.dumps(this_run | {"renewed": time.time()}).encode())

    def is_still_held() -> bool:
        """Say whether the lease's record is this run's, or missing, and so not another run's."""
        record = _read_holder_record(files)
        return not record or record["token"] == this_run["token"]

    def renew_until_finished() -> None:
        """Renew the lease until the run ends and then release it, or signal that it is lost."""
        with suppress(SweepError):
            while not finished.wait(RENEW_SECONDS):
                if not is_still_held():
                    lease_lost.set()
                    return
                renew()
            if is_still_held():
                files.delete(_HOLDER_FILE)

    _wait_for_lease_to_lapse(files)
    renew()
    # Of two runs that start together, the later write wins and the other sees it.
    time.sleep(1)
    if not is_still_held():
        raise _in_use_error(files)
    renewer = threading.Thread(target=renew_until_finished, daemon=True)
    renewer.start()
    try:
        yield lease_lost
    finally:
        finished.set()
        renewer.join(timeout=3)


def _wait_for_lease_to_lapse(files: OutputFiles) -> None:
    """Wait until it is clear that no other run holds an output in an object store.

    A run holds it by rewriting running.json, its lease, which needs no agreement between clocks.
    This returns as soon as there is no such file, or once it has not changed for `LEASE_SECONDS`.
    It writes nothing.

    Raises:
        SweepError: If the file changes, and so its run lives.
    """
    first_record = _read_holder_record(files)
    if not first_record:
        return
    log.info(
        "Another run held this output. Waiting up to %d s to see if it is still running.",
        LEASE_SECONDS,
    )
    for _ in range(LEASE_SECONDS):
        time.sleep(1)
        record = _read_holder_record(files)
        if record is None:
            return
        if record != first_record:
            raise _in_use_error(files)


def _read_holder_record(files: OutputFiles) -> dict[str, Any] | None:
    """Return the content of running.json, whether or not that run lives, or None without one."""
    content = files.read(_HOLDER_FILE)
    return json.loads(content) if content else None


def _in_use_error(files: OutputFiles) -> SweepError:
    """Build, without raising it, the `SweepError` that says that another run holds the output.

    It names that run's process and host, if running.json is there.
    """
    record = _read_holder_record(files)
    holder = f" (process {record['pid']} on {record['host']})" if record else ""
    return SweepError(
        f"Another run{holder} is using {files.location}. Wait for it, end it with "
        "`budgetsweep stop`, or choose another output."
    )
