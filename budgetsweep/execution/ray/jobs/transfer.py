"""Bringing a folder's files back from the head.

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
_MARK, _INDEX = "budgetsweep-files:", "index.json"
_STATE = ("manifest.json", "plan.npz", "folds.json", "run.json", "run.log", "optuna.db")

Piece = tuple[str, int, int]
"""A file's name, and the start and end of some of its bytes."""
Ask = Callable[[list[Piece]], str]
"""Runs `answer` on the head, and returns what it printed."""


def list_trained_files(folder: Path) -> dict[str, int]:
    """Name → size of the files that took training, and never change."""
    # A base's listing comes after its files, since it says that they are whole.
    files = [*folder.glob("fits/*"), *folder.glob("bases/*/*"), *folder.glob("bases/*.json")]
    return {file.relative_to(folder).as_posix(): file.stat().st_size for file in files}


def encode_files(folder: Path, pieces: list[Piece]) -> str:
    """On the head: these pieces or, if none is asked for, the run's state and a listing."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, start, end in pieces:
            with (folder / name).open("rb") as file:
                file.seek(start)
                archive.writestr(f"{name}@{start}", file.read(end - start))
        if not pieces:
            for name in filter(lambda name: (folder / name).exists(), _STATE):
                archive.writestr(name, (folder / name).read_bytes(), zipfile.ZIP_DEFLATED)
            archive.writestr(_INDEX, json.dumps(list_trained_files(folder)), zipfile.ZIP_DEFLATED)
    return _MARK + base64.b64encode(buffer.getvalue()).decode()


def listing(ask: Ask) -> dict[str, int]:
    """The head's `durable_files`."""
    return json.loads(_open(ask([])).read(_INDEX))


def download(ask: Ask, output: OutputFiles) -> None:
    """Bring an output folder up to date with the head."""
    assert output.folder, "a job writes to an object store itself"
    state, have = _open(ask([])), list_trained_files(output.folder)
    sizes = {
        name: size
        for name, size in json.loads(state.read(_INDEX)).items()
        if have.get(name) != size and not Path(name).is_absolute() and ".." not in Path(name).parts
    }
    content = bytearray()
    for pieces in _requests(sizes):
        archive = _open(ask(pieces))
        for name, start, end in pieces:
            content += archive.read(f"{name}@{start}")
            if end == sizes[name]:
                output.write(name, bytes(content))
                content.clear()
    for name in set(_STATE) & set(state.namelist()):
        output.write(name, state.read(name))


def _requests(sizes: dict[str, int]) -> Iterator[list[Piece]]:
    request: list[Piece] = []
    total = 0
    for name, size in sizes.items():
        for start in range(0, size or 1, MAX_RESPONSE_BYTES):
            end = min(size, start + MAX_RESPONSE_BYTES)
            if total + end - start > MAX_RESPONSE_BYTES:
                yield request
                request, total = [], 0
            request.append((name, start, end))
            total += end - start
    if request:
        yield request


def _open(printed: str) -> zipfile.ZipFile:
    if _MARK not in printed:
        raise SweepError(f"The job's results could not be fetched:\n{printed[-1000:]}")
    encoded = printed.partition(_MARK)[2].partition("\n")[0]
    return zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded)))
