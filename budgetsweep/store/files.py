"""Whole files, written atomically to a folder or an object store."""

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


class OutputFiles:
    """Names are relative to the output, with forward slashes."""

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/") or "/"
        self.folder = None if "://" in location else Path(location).resolve()
        if self.folder:
            if any(path.is_file() for path in (self.folder, *self.folder.parents)):
                raise InputError(f"The output {location} is a file, or inside one. Name a folder.")
            self._system, self._root = fs.LocalFileSystem(), self.folder.as_posix()
        else:
            self._system, self._root = _connect_to_bucket(self.location)

    def location_of(self, name: str) -> str:
        return f"{self.location}/{name}"

    def read(self, name: str) -> bytes | None:
        def attempt() -> bytes | None:
            try:
                with self._system.open_input_stream(f"{self._root}/{name}", None) as stream:
                    return stream.read()
            except FileNotFoundError:
                return None

        return self._call_with_retries(attempt, f"read {name}")

    def file_sizes(self, folder: str = "") -> dict[str, int]:
        """Name → bytes, for the files directly in a folder."""
        selector = fs.FileSelector(f"{self._root}/{folder}".rstrip("/"), allow_not_found=True)
        found = self._call_with_retries(
            lambda: self._system.get_file_info(selector), f"list {folder}"
        )
        return {info.base_name: info.size for info in found if info.is_file}

    def write(self, name: str, content: bytes) -> None:
        def upload() -> None:
            with self._system.open_output_stream(f"{self._root}/{name}", None) as stream:
                stream.write(content)

        if not self.folder:
            return self._call_with_retries(upload, f"write {name}")
        with self.writing(name) as path:
            path.write_bytes(content)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A local path to write to. It appears under `name` only once it is whole."""
        if not self.folder:
            with TemporaryDirectory() as scratch:
                yield Path(scratch, "file")
                self.write(name, Path(scratch, "file").read_bytes())
            return
        partials, path = self.folder / ".partial", self.folder / name
        try:
            for folder in (partials, path.parent):
                folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(path, partials) as partial:
                yield partial
        except OSError as error:
            raise self._storage_error(f"write {name}", error) from None

    def remove_partial_files(self) -> None:
        """Remove what interrupted writes left in a folder, and nothing of the user's."""
        assert self.folder
        with suppress(OSError):
            for path in (self.folder / ".partial").glob("[0-9a-f]" * 32):
                path.unlink()
            (self.folder / ".partial").rmdir()

    def delete(self, name: str) -> None:
        def attempt() -> None:
            if self._system.get_file_info(f"{self._root}/{name}").is_file:
                self._system.delete_file(f"{self._root}/{name}")

        self._call_with_retries(attempt, f"delete {name}")

    def _call_with_retries(self, attempt: Callable[[], T], action: str) -> T:
        def is_passing(error: BaseException) -> bool:
            return isinstance(error, OSError) and not (self.folder or "ACCESS_DENIED" in str(error))

        def warn(state: tenacity.RetryCallState) -> None:
            if state.attempt_number == 1:
                log.warning(
                    "%s does not answer. Training goes on while it is retried.", self.location
                )

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_passing),
            stop=tenacity.stop_after_delay(RETRY_SECONDS),
            wait=tenacity.wait_exponential(0.5, max=5),
            before_sleep=warn,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except OSError as error:
            raise self._storage_error(action, error) from None

    def _storage_error(self, action: str, error: OSError) -> SweepError:
        return SweepError(
            f"Could not {action} in {self.location}: {redact(error.strerror or str(error))}. "
            "Finished fits are kept. Free space or restore access, and run the same command again."
        )


def _connect_to_bucket(location: str) -> tuple[fs.FileSystem, str]:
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
        system = fs.S3FileSystem(
            endpoint_override=endpoint,
            region=region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)),
            connect_timeout=5,
            request_timeout=30,
        )
        # Asked without patience: at the start, silence means a wrong address.
        system.get_file_info(f"{root}/manifest.json")
        problem = "no such bucket" if _is_bucket_missing(system, bucket) else None
    except OSError as error:
        problem = redact(str(error))
    if problem:
        raise InputError(
            f"The output {location} cannot be reached: {problem}. Check the bucket, "
            "AWS_ENDPOINT_URL and the AWS credentials."
        )
    return system, root


def _is_bucket_missing(system: fs.FileSystem, bucket: str) -> bool:
    try:
        return system.get_file_info(bucket).type != fs.FileType.Directory
    except OSError as error:
        if "ACCESS_DENIED" not in str(error):
            raise
        return False  # it is there, and this user's rights end at a prefix
