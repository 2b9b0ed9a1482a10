"""This module puts an exported model into its folder, so that no kill or full disk loses one.

A model is written into a hidden subfolder. Renaming that to `.new-model` is the moment at which it
takes the old model's place. What follows only deletes and renames, and whichever command comes next
can finish it. config.json goes first and comes last, so `transformers` never loads a mix of two.

The folder may have come from someone else. No link in it is followed for writing, and only its own
entries are ever deleted.
"""

import errno
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from budgetsweep.errors import InputError

RECORD_FILE = "budgetsweep.json"
CONFIG_FILE = "config.json"
_NEW_MODEL = ".new-model"
_SCRATCH_PREFIX = ".partial-"
_LOCK_FILE = ".export.lock"
_LOCK_WAIT_SECONDS = 2
"""An export that has begun to swap the files is done well within this."""


@contextmanager
def scratch_for_export(folder: Path, force: bool) -> Iterator[Path]:
    """Reserve a folder for one export, and give it a hidden subfolder to work in.

    What a killed export has left is first finished or removed. The subfolder is removed at the end,
    and so are the folder and its parents if they were made here and hold nothing.

    Args:
        folder: Where the model is to be saved. It need not exist.
        force: Whether an earlier export there may be replaced.

    Yields:
        The empty subfolder, in which to save the model for `install_model`.

    Raises:
        InputError: If the folder holds files that no export made, or an export without `force`.
            Also if another export is writing to it, or it cannot be written, as on a full disk.
    """
    new_folders = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _lock(folder):
            _move_new_model_in(folder)
            _check_replaceable(folder, force)
            _remove_scratch(folder)
            scratch = folder / f"{_SCRATCH_PREFIX}export"
            scratch.mkdir()
            try:
                yield scratch
            finally:
                _remove_scratch(folder)
    except OSError as error:
        if error.errno is None:
            raise  # It is a library's, and not about the disk.
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some space, or choose" if is_full else "Choose"
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. {remedy} another folder."
        ) from None
    finally:
        for path in new_folders:
            with suppress(OSError):
                path.rmdir()


def install_model(saved_in: Path, folder: Path) -> None:
    """Make a saved model the one that a folder holds, in place of any earlier export.

    Args:
        saved_in: A folder within that of `scratch_for_export`, with all of the model's files and
            its budgetsweep.json. They are flushed to disk, and then moved away.
        folder: The model's folder.

    Raises:
        OSError: If the files cannot be flushed or moved.
    """
    for file in saved_in.iterdir():
        # safetensors writes files that only their owner can read.
        shutil.copymode(saved_in / RECORD_FILE, file)
        with file.open("rb+") as written:
            os.fsync(written.fileno())
    saved_in.rename(folder / _NEW_MODEL)
    _move_new_model_in(folder)


def finish_interrupted_export(folder: Path) -> None:
    """Move in the model of an export that was killed while it swapped the files, if there is one.

    Args:
        folder: A model's folder, which need not exist. Without such a model, nothing is written.

    Raises:
        InputError: If there is one, and the folder cannot be written or an export is at work in it.
    """
    try:
        if _is_real_folder(folder / _NEW_MODEL):
            with _lock(folder):
                _move_new_model_in(folder)
    except OSError as error:
        raise InputError(
            f"An export to {folder} was interrupted, and cannot be finished: {error.strerror}. "
            "Copy the folder to a place that you can write to."
        ) from None


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    """Keep other exports out of a folder. The system frees the lock if this process dies.

    Args:
        folder: The model's folder, which has a hidden lock file for the length of the block.

    Raises:
        InputError: If another process still holds the lock after two seconds.
    """
    file = folder / _LOCK_FILE
    if file.is_symlink():
        file.unlink()
    lock = filelock.FileLock(file, timeout=_LOCK_WAIT_SECONDS)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another export is writing to {folder}. Wait until it is done.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            file.unlink()
        lock.release()


def _move_new_model_in(folder: Path) -> None:
    """Replace a folder's export with the one in `.new-model`, from wherever a kill stopped that.

    Args:
        folder: The model's folder, which must be locked. If `.new-model` is a link or a file, that
            is only deleted.
    """
    new_model = folder / _NEW_MODEL
    if not _is_real_folder(new_model):
        new_model.unlink(missing_ok=True)
        return
    # The record is moved first. Until then, all files in the folder are the old model's.
    if (new_model / RECORD_FILE).exists():
        for name in sorted(_exported_files(folder), key=lambda name: name != CONFIG_FILE):
            if name != RECORD_FILE:
                (folder / name).unlink()
        (new_model / RECORD_FILE).replace(folder / RECORD_FILE)
    for file in sorted(new_model.iterdir(), key=lambda file: file.name == CONFIG_FILE):
        file.replace(folder / file.name)
    new_model.rmdir()


def _exported_files(folder: Path) -> set[str]:
    """Name the entries of a folder that belong to the export in it.

    Args:
        folder: The model's folder.

    Returns:
        budgetsweep.json, and those of the folder's entries that it lists, other than hidden ones
        and subfolders. The set is empty if there is no readable record.
    """
    try:
        listed = [RECORD_FILE, *json.loads((folder / RECORD_FILE).read_bytes())["files"]]
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    return {
        entry.name
        for entry in folder.iterdir()
        if entry.name in listed and not entry.name.startswith(".") and not _is_real_folder(entry)
    }


def _check_replaceable(folder: Path, force: bool) -> None:
    """Stop unless a folder is empty, hidden files aside, or holds an export that may be replaced.

    Args:
        folder: Where the model is to be saved.
        force: Whether an earlier export may be replaced.

    Raises:
        InputError: If the folder holds other files, or holds an export and `force` is not set.
    """
    exported = _exported_files(folder)
    visible = {entry.name for entry in folder.iterdir() if not entry.name.startswith(".")}
    if foreign := visible - exported:
        raise InputError(
            f"{folder} holds {min(foreign)}, which no export made. Choose another folder."
        )
    if exported and not force:
        raise InputError(
            f"{folder} holds a model. Replace it with --force, or choose another folder."
        )


def _remove_scratch(folder: Path) -> None:
    """Delete the hidden subfolders that exports work in. Of a link so named, only the link goes."""
    for entry in folder.glob(f"{_SCRATCH_PREFIX}*"):
        if entry.is_symlink():
            entry.unlink()
        else:
            shutil.rmtree(entry, ignore_errors=True)


def _is_real_folder(path: Path) -> bool:
    """Tell whether a path is a folder itself, and not a link to one."""
    return os.path.isdir(path) and not path.is_symlink()  # noqa: PTH112  It never raises.
