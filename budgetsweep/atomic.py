"""Files are written here so that a reader, or a crash, never meets half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_write(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Write a file under a temporary name, and rename it once the block has ended without error.

    The content is flushed to disk before the rename. If the block raises, the temporary file is
    removed, and any file at `path` stays as it was.

    Args:
        path: The file's final name. A file of that name is replaced.
        scratch: The folder of the temporary file, on the same disk. The default is that of `path`.

    Yields:
        The temporary path, at which the block must create the file.

    Examples:
        >>> with atomic_write(Path("notes.txt")) as partial:
        ...     _ = partial.write_text("whole")
        ...     Path("notes.txt").exists()
        False
        >>> Path("notes.txt").read_text()
        'whole'
    """
    unique = uuid.uuid4().hex
    partial = scratch / unique if scratch else path.with_name(f".{unique}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()
