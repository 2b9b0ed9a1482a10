"""This module reads whole files from a folder or an object store, and writes them atomically."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import tenacity
from pyarrow import fs

from budgetsweep.atomic import atomic_write
from budgetsweep.errors import InputError, SweepError
from budgetsweep.redaction import redact

log = logging.getLogger(__name__)
T = TypeVar("T")

RETRY_SECONDS = 900
"""How long an object store may be away before a sweep gives up."""

_PARTIAL_FOLDER = ".partial"
"""Where a folder's files are while they are being written, each under 32 hexadecimal digits."""


class OutputFiles:
    """An output's files are read and written alike, whether it is a local folder or on S3.

    File names are relative to the output, with forward slashes. While an object store does not
    answer, operations are retried for `RETRY_SECONDS`. One that fails raises `SweepError`.

    Args:
        location: A folder, which need not exist yet, or `s3://bucket/prefix`.

    Attributes:
        location: The location as it was given, without a trailing slash.
        folder: The folder's absolute path, or None for an object store.

    Raises:
        InputError: If the location is a file, or a bucket that cannot be reached.
    """

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/") or "/"
        self.folder = None if "://" in location else Path(location).resolve()
        if self.folder:
            if any(path.is_file() for path in (self.folder, *self.folder.parents)):
                raise InputError(f"The output {location} is a file, or inside one. Name a folder.")
            self._filesystem = fs.LocalFileSystem()
            self._root = self.folder.as_posix()
        else:
            self._filesystem, self._root = _connect_to_bucket(self.location)

    def location_of(self, name: str) -> str:
        """Spell out where a file is, for a message.

        Args:
            name: The file's name in the output.

        Returns:
            Its path or `s3://` address.
        """
        return f"{self.location}/{name}"

    def read(self, name: str) -> bytes | None:
        """Read a whole file.

        Args:
            name: The file's name in the output.

        Returns:
            Its content, or None if there is no such file.

        Raises:
            SweepError: If it exists and cannot be read, or an object store stays away.
        """

        def read_once() -> bytes | None:
            """Return the file's content, or None if it is missing, without retrying."""
            try:
                with self._filesystem.open_input_stream(f"{self._root}/{name}", None) as stream:
                    return stream.read()
            except FileNotFoundError:
                return None

        return self._call_with_retries(read_once, f"read {name}")

    def file_sizes(self, folder: str = "") -> dict[str, int]:
        """List the files that are directly in one of the output's folders.

        Args:
            folder: The folder's name in the output. The default is the top level.

        Returns:
            Each file's size in bytes, by its base name. A folder that is missing has no files.
        """
        selector = fs.FileSelector(f"{self._root}/{folder}".rstrip("/"), allow_not_found=True)
        entries = self._call_with_retries(
            lambda: self._filesystem.get_file_info(selector), f"list {folder}"
        )
        return {entry.base_name: entry.size for entry in entries if entry.is_file}

    def write(self, name: str, content: bytes) -> None:
        """Create or replace a file, so that no reader ever sees a part of it.

        Args:
            name: The file's name in the output.
            content: All of its bytes.

        Raises:
            SweepError: If it cannot be written, or an object store stays away.
        """

        def upload() -> None:
            """Send the content to the object store, without retrying."""
            with self._filesystem.open_output_stream(f"{self._root}/{name}", None) as stream:
                stream.write(content)

        if self.folder:
            with self.writing(name) as path:
                path.write_bytes(content)
        else:
            self._call_with_retries(upload, f"write {name}")

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Create or replace a file through a temporary path, for a writer that needs a path.

        Args:
            name: The file's name in the output. It appears only when the block ends without error.

        Yields:
            The local path to write to.

        Raises:
            SweepError: If the file cannot be stored. In a local output, that includes any `OSError`
                from the block.
        """
        if not self.folder:
            with TemporaryDirectory() as scratch:
                yield Path(scratch, "file")
                self.write(name, Path(scratch, "file").read_bytes())
            return
        partial_folder = self.folder / _PARTIAL_FOLDER
        path = self.folder / name
        try:
            for folder in (partial_folder, path.parent):
                folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(path, partial_folder) as partial_path:
                yield partial_path
        except OSError as error:
            raise self._storage_error(f"write {name}", error) from None

    def remove_partial_files(self) -> None:
        """Remove what interrupted writes left in a local output, and nothing of the user's.

        It deletes the files in `.partial` that are named by 32 hexadecimal digits, and then that
        folder if it is empty. Errors are ignored. It must not be called for an object store.
        """
        assert self.folder
        partial_folder = self.folder / _PARTIAL_FOLDER
        with suppress(OSError):
            for path in partial_folder.glob("[0-9a-f]" * 32):
                path.unlink()
            partial_folder.rmdir()

    def delete(self, name: str) -> None:
        """Delete a file, if it exists.

        Args:
            name: The file's name in the output.
        """

        def delete_once() -> None:
            """Delete the file if it exists, without retrying."""
            if self._filesystem.get_file_info(f"{self._root}/{name}").is_file:
                self._filesystem.delete_file(f"{self._root}/{name}")

        self._call_with_retries(delete_once, f"delete {name}")

    def _call_with_retries(self, operation: Callable[[], T], action: str) -> T:
        """Return the result of a file operation, retrying it while an object store is away.

        Only an object store's `OSError` is retried, for up to `RETRY_SECONDS`, and not if access
        was denied. The first retry is logged as a warning.

        Args:
            operation: Does the work once, and takes no arguments.
            action: What it does, for the error's message, such as "read run.json".

        Raises:
            SweepError: In place of an `OSError` that is not retried, or that outlasts the retries.
        """

        def is_transient(error: BaseException) -> bool:
            """Say whether to retry: only an object store's errors, and not denied access."""
            if self.folder or not isinstance(error, OSError):
                return False
            return "ACCESS_DENIED" not in str(error)

        def warn_once(state: tenacity.RetryCallState) -> None:
            """Log after the first failed attempt that the store does not answer."""
            if state.attempt_number == 1:
                log.warning(
                    "%s does not answer. Training goes on while it is retried.", self.location
                )

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_transient),
            stop=tenacity.stop_after_delay(RETRY_SECONDS),
            wait=tenacity.wait_exponential(0.5, max=5),
            before_sleep=warn_once,
            reraise=True,
        )
        try:
            return retrying(operation)
        except OSError as error:
            raise self._storage_error(action, error) from None

    def _storage_error(self, action: str, error: OSError) -> SweepError:
        """Build, without raising it, the error that says which file operation failed.

        Args:
            action: What was tried, such as "write run.json".
            error: The cause, whose text is shown without credentials.

        Returns:
            A `SweepError`, whose message also says how to resume.
        """
        return SweepError(
            f"Could not {action} in {self.location}: {redact(error.strerror or str(error))}. "
            "Finished fits are kept. Free space or restore access, and run the same command again."
        )


def _connect_to_bucket(location: str) -> tuple[fs.FileSystem, str]:
    """Connect to an `s3://bucket/prefix` location, and check once that it answers.

    The endpoint, the region and the credentials come from the usual AWS variables.

    Returns:
        The pyarrow file system, and the `bucket/prefix` within it.

    Raises:
        InputError: If the location is malformed or cannot be reached, or the bucket does not exist.
    """
    scheme, _, root = location.partition("://")
    if scheme != "s3" or not root or "@" in root or "?" in root:
        raise InputError(
            f"output {redact(location)} should be a folder or s3://bucket/prefix. Credentials go "
            "in the usual AWS variables, and another server's address in AWS_ENDPOINT_URL."
        )
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    bucket = root.split("/")[0]
    try:
        if not region:
            region = "us-east-1" if endpoint else fs.resolve_s3_region(bucket)
        filesystem = fs.S3FileSystem(
            endpoint_override=endpoint, region=region, connect_timeout=5, request_timeout=30
        )
        # This is not retried: at the start, silence means a wrong address.
        filesystem.get_file_info(f"{root}/manifest.json")
        problem = "no such bucket" if _is_bucket_missing(filesystem, bucket) else None
    except OSError as error:
        problem = redact(str(error))
    if problem:
        raise InputError(
            f"The output {location} cannot be reached: {problem}. Check the bucket, "
            "AWS_ENDPOINT_URL and the AWS credentials."
        )
    return filesystem, root


def _is_bucket_missing(filesystem: fs.FileSystem, bucket: str) -> bool:
    """Say whether a bucket does not exist. One that denies access is taken to exist.

    Raises:
        OSError: If the request fails for any other reason than denied access.
    """
    try:
        return filesystem.get_file_info(bucket).type != fs.FileType.Directory
    except OSError as error:
        if "ACCESS_DENIED" not in str(error):
            raise
        return False  # This user's rights end at a prefix.
