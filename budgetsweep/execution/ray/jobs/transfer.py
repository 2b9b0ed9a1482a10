"""This module brings an output folder's files back from a cluster's head.

The Jobs API returns only logs, so a small job prints the files, a bounded amount at a time.
"""

import base64
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from budgetsweep.errors import SweepError
from budgetsweep.store.files import OutputFiles

MAX_RESPONSE_BYTES = 2**25
_MARKER = "budgetsweep-files:"
"""In a job's log, the encoded files follow this."""
_LISTING_FILE = "index.json"
_STATE_FILES = (
    "manifest.json",
    "plan.npz",
    "folds.json",
    "run.json",
    "run.log",
    "optuna.db",
    "custom_scores.npz",
)
"""These change while a sweep runs, so every download brings them whole."""

FilePiece = tuple[str, int, int]
"""A file's name, and the start and end of some of its bytes."""
FetchPieces = Callable[[list[FilePiece]], str]
"""Runs `encode_files` on the head, and returns the log in which it printed the result."""


def list_trained_files(folder: Path) -> dict[str, int]:
    """List an output's fits and base models, which took training and never change.

    They are the files under `fits/` and `bases/`. The latter has models that were fine-tuned on
    other data before the sweep.

    Args:
        folder: The output folder.

    Returns:
        Each file's size in bytes, by its name within the folder.
    """
    # A base's listing comes after its files, since it says that they are whole.
    files = [*folder.glob("fits/*"), *folder.glob("bases/*/*"), *folder.glob("bases/*.json")]
    return {file.relative_to(folder).as_posix(): file.stat().st_size for file in files}


def encode_files(folder: Path, pieces: list[FilePiece]) -> str:
    """Pack parts of an output's files into one line of text, for a job on the head to print.

    Args:
        folder: The output folder on the head.
        pieces: Each wanted part's file name, first byte and end. An empty list asks instead for the
            files with the run's state, and for a listing of the trained files.

    Returns:
        A marker, followed by a zip archive in Base64.
    """
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, start, end in pieces:
            with (folder / name).open("rb") as file:
                file.seek(start)
                archive.writestr(f"{name}@{start}", file.read(end - start))
        if not pieces:
            for name in _STATE_FILES:
                if (folder / name).exists():
                    archive.writestr(name, (folder / name).read_bytes(), zipfile.ZIP_DEFLATED)
            listing = json.dumps(list_trained_files(folder))
            archive.writestr(_LISTING_FILE, listing, zipfile.ZIP_DEFLATED)
    return _MARKER + base64.b64encode(buffer.getvalue()).decode()


def list_files_on_head(fetch_pieces: FetchPieces) -> dict[str, int]:
    """Ask the head which fits and base models its copy of an output has.

    Args:
        fetch_pieces: Runs a job on the head that prints the given parts of files, and returns its
            log. It is called once, with none.

    Returns:
        The size in bytes of each file under `fits/` and `bases/` there, by its name in the output.

    Raises:
        SweepError: If the request brings no files.
    """
    return json.loads(_decode_archive(fetch_pieces([])).read(_LISTING_FILE))


def download(fetch_pieces: FetchPieces, output: OutputFiles) -> None:
    """Bring an output folder up to date with the head's copy.

    A trained file (a fit or a base model) is copied only if it is missing here or has another size.
    The files with the run's state, such as the manifest and the log, are always overwritten, and
    come last. Nothing is deleted.

    Args:
        fetch_pieces: Runs a job on the head that prints the given parts of files, and returns its
            log.
        output: The local output, which must be a folder.

    Raises:
        SweepError: If a request brings no files.
    """
    assert output.folder, "a job writes to an object store itself"
    state_archive = _decode_archive(fetch_pieces([]))
    local_sizes = list_trained_files(output.folder)
    missing_sizes = {
        name: size
        for name, size in json.loads(state_archive.read(_LISTING_FILE)).items()
        if local_sizes.get(name) != size and _stays_inside_folder(name)
    }
    content = bytearray()
    for pieces in _split_into_requests(missing_sizes):
        archive = _decode_archive(fetch_pieces(pieces))
        for name, start, end in pieces:
            content += archive.read(f"{name}@{start}")
            if end == missing_sizes[name]:
                output.write(name, bytes(content))
                content.clear()
    for name in set(_STATE_FILES) & set(state_archive.namelist()):
        output.write(name, state_archive.read(name))


def _stays_inside_folder(name: str) -> bool:
    """Tell whether a file name from the head is a relative path without `..`."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _split_into_requests(sizes: dict[str, int]) -> Iterator[list[FilePiece]]:
    """Cut files into pieces, and group those into requests of at most 32 MiB each.

    Args:
        sizes: Each file's size in bytes, by its name.

    Yields:
        A list of (name, first byte, end) for each request, with the files and their pieces in
        order. An empty file has one piece too.
    """
    request: list[FilePiece] = []
    request_bytes = 0
    for name, size in sizes.items():
        for start in range(0, max(size, 1), MAX_RESPONSE_BYTES):  # An empty file has a piece too.
            end = min(size, start + MAX_RESPONSE_BYTES)
            if request_bytes + end - start > MAX_RESPONSE_BYTES:
                yield request
                request = []
                request_bytes = 0
            request.append((name, start, end))
            request_bytes += end - start
    if request:
        yield request


def _decode_archive(job_log: str) -> zipfile.ZipFile:
    """Open the zip archive that `encode_files` printed, in Base64, into a Ray job's log.

    Raises:
        SweepError: If the log has none. The message quotes the log's end.
    """
    if _MARKER not in job_log:
        raise SweepError(f"The job's results could not be fetched:\n{job_log[-1000:]}")
    encoded = job_log.partition(_MARKER)[2].partition("\n")[0]
    return zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded)))
