"""One run at a time on an output."""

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
LEASE_SECONDS = 10
_HOLDER_FILE = "running.json"


@contextmanager
def lock_output(files: OutputFiles) -> Iterator[threading.Event]:
    """Hold the output, or refuse. The event is set if another run takes a lapsed lease over."""
    me = {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "started": psutil.Process().create_time(),
        "token": uuid.uuid4().hex,
    }
    with (
        _hold_file_lock(files, files.folder, me) if files.folder else _hold_lease(files, me) as lost
    ):
        yield lost


def lock_holder(files: OutputFiles) -> dict[str, Any] | None:
    """The host, pid and start time of the run that holds the output, if one does."""
    record = _read_holder_record(files)
    if record is None:
        return None
    if not files.folder:
        return record if time.time() - record["renewed"] < 3 * LEASE_SECONDS else None
    try:
        with filelock.FileLock(files.folder / ".lock", timeout=0):
            return None
    except filelock.Timeout:
        return record


@contextmanager
def _hold_file_lock(
    files: OutputFiles, folder: Path, me: dict[str, Any]
) -> Iterator[threading.Event]:
    """The operating system frees this lock when its process dies, so a killed run blocks nobody."""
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
        files.write(_HOLDER_FILE, json.dumps(me).encode())
        yield threading.Event()
    finally:
        (folder / _HOLDER_FILE).unlink(missing_ok=True)
        files.remove_partial_files()
        lock.release()


@contextmanager
def _hold_lease(files: OutputFiles, me: dict[str, Any]) -> Iterator[threading.Event]:
    """A lease is live while its record changes, which needs no agreement between clocks."""
    lost, done = threading.Event(), threading.Event()

    def renew() -> None:
        files.write(_HOLDER_FILE, json.dumps(me | {"renewed": time.time()}).encode())

    def is_mine() -> bool:
        return (_read_holder_record(files) or me)["token"] == me["token"]

    def keep() -> None:
        with suppress(SweepError):
            while not done.wait(RENEW_SECONDS):
                if not is_mine():
                    return lost.set()
                renew()
            if is_mine():
                files.delete(_HOLDER_FILE)

    if first := _read_holder_record(files):
        log.info(
            "Another run held this output. Waiting up to %d s to see if it lives.", LEASE_SECONDS
        )
        for _ in range(LEASE_SECONDS):
            time.sleep(1)
            if (now := _read_holder_record(files)) is None:
                break
            if now != first:
                raise _in_use_error(files)
    renew()
    # Of two runs that start together, the later write wins and the other sees it.
    time.sleep(1)
    if not is_mine():
        raise _in_use_error(files)
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield lost
    finally:
        done.set()
        keeper.join(timeout=3)


def _read_holder_record(files: OutputFiles) -> dict[str, Any] | None:
    raw = files.read(_HOLDER_FILE)
    return json.loads(raw) if raw else None


def _in_use_error(files: OutputFiles) -> SweepError:
    record = _read_holder_record(files)
    who = f" (process {record['pid']} on {record['host']})" if record else ""
    return SweepError(
        f"Another run{who} is using {files.location}. Wait for it, end it with "
        "`budgetsweep stop`, or choose another output."
    )
