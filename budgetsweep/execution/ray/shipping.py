"""Getting a model's files from the driver's disk to a worker that cannot see it."""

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
    """A model folder on the driver's machine."""

    folder: Path
    listing: tuple[tuple[str, int, int], ...]
    """Each file's name, size and time of change."""

    @classmethod
    def of(cls, folder: Path) -> "ModelFiles":
        return cls(folder, _listing(folder))

    def unpack(self, read: Callable[[Path, int], bytes]) -> Path:
        """A local folder with these files. `read` gives a chunk of a driver's file at an offset."""
        if _listing(self.folder) == self.listing:
            return self.folder
        target = cache_folder() / "models" / digest(str(self.folder), self.listing)
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not target.exists():
                partial = target.with_name(f".{uuid.uuid4().hex}")
                partial.mkdir()
                try:
                    for name, size, _ in self.listing:
                        with (partial / name).open("wb") as file:
                            for offset in range(0, size, CHUNK_BYTES):
                                file.write(read(self.folder / name, offset))
                    partial.rename(target)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
        return target


def read_chunk(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(CHUNK_BYTES)


def _listing(folder: Path) -> tuple[tuple[str, int, int], ...]:
    files = [(file.name, file.stat()) for file in model_files(folder)]
    return tuple((name, stat.st_size, stat.st_mtime_ns) for name, stat in files)
