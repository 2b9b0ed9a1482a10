"""This module copies a model's files from the driver's disk to a worker that cannot see it."""

import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import model_files
from budgetsweep.paths import cache_folder

CHUNK_BYTES = 64 * 2**20


@dataclass(frozen=True)
class ModelFiles:
    """A listing of a model's folder on the driver's machine, without the files' contents.

    Attributes:
        folder: The folder's path there.
        listing: Each file's name, size in bytes and time of change in nanoseconds.
    """

    folder: Path
    listing: tuple[tuple[str, int, int], ...]

    @classmethod
    def from_folder(cls, folder: Path) -> "ModelFiles":
        """Describe a model's folder as it is now.

        Args:
            folder: A folder on this machine.

        Returns:
            Its path, with the name, size and time of change of each file that loading the model
            needs.
        """
        return cls(folder, _list_model_files(folder))

    def ensure_local_copy(self, read_from_driver: Callable[[Path, int], bytes]) -> Path:
        """Download the files into this machine's cache, unless the machine already has them.

        Args:
            read_from_driver: Takes the path of a file on the driver's machine and an offset, and
                returns the `CHUNK_BYTES` bytes that start there.

        Returns:
            A local folder with the files. That is `folder` itself if its files have the same names,
            sizes and times of change here.
        """
        if _list_model_files(self.folder) == self.listing:
            return self.folder
        target = cache_folder() / "models" / digest(str(self.folder), self.listing)
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not target.exists():
                self._download(target, read_from_driver)
        return target

    def _download(self, target: Path, read_from_driver: Callable[[Path, int], bytes]) -> None:
        """Copy the files into a new folder, which gets the name `target` only once it is whole.

        Args:
            target: The folder to create, which must not exist. After an error, nothing is left
                behind.
            read_from_driver: Takes the path of a file on the driver's machine and an offset, and
                returns the `CHUNK_BYTES` bytes that start there.
        """
        partial = target.with_name(f".{uuid.uuid4().hex}")
        partial.mkdir()
        try:
            for name, size, _ in self.listing:
                with (partial / name).open("wb") as file:
                    for offset in range(0, size, CHUNK_BYTES):
                        file.write(read_from_driver(self.folder / name, offset))
            partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def read_chunk(path: Path, offset: int) -> bytes:
    """Read a part of a file.

    Args:
        path: The file.
        offset: The position of the first byte.

    Returns:
        `CHUNK_BYTES` bytes (64 MiB), or fewer at the file's end.
    """
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(CHUNK_BYTES)


def _list_model_files(folder: Path) -> tuple[tuple[str, int, int], ...]:
    """List the weights, configs and tokenizer files in a model's folder, sorted by name.

    Returns:
        Each one's name, size in bytes and time of change in nanoseconds.
    """
    files = [(file.name, file.stat()) for file in model_files(folder)]
    return tuple((name, stat.st_size, stat.st_mtime_ns) for name, stat in files)
