"""ChaosNLI (Nie, Zhou and Bansal, 2020): finding and downloading its three files."""

import hashlib
import io
import logging
import os
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path, PurePosixPath

from budgetsweep.atomic import atomic_write
from budgetsweep.errors import InputError
from budgetsweep.paths import cache_folder

log = logging.getLogger(__name__)

URL = "https://www.dropbox.com/s/h4j7dqszmpt2679/chaosNLI_v1.0.zip?dl=1"
CREDIT = "ChaosNLI, by Nie, Zhou and Bansal (2020). CC BY-NC 4.0: non-commercial use only."
FILES = {
    "chaosnli-s": "chaosNLI_snli.jsonl",
    "chaosnli-m": "chaosNLI_mnli_m.jsonl",
    "chaosnli-alpha": "chaosNLI_alphanli.jsonl",
}
SHA256 = {
    "chaosnli-s": "99f9015ddda7d85f66a087452bc30d53974314fe27e7d589e2f41ad44bd509c1",
    "chaosnli-m": "8eb49b589488e7b1a9ec95fb8a864bd50f0509b4f808eed0aed3f8167617664d",
    "chaosnli-alpha": "f55817ecc11a02ba3030cd7d2c567d23843456809020723abad53f4fde024c9e",
}
_MAX_BYTES = 100 * 2**20


def locate(name: str) -> Path:
    """The file for a name: under BUDGETSWEEP_DATA, else in the cache, else downloaded."""
    cached = cache_folder() / "chaosnli" / FILES[name]
    places = [cached]
    if root := os.environ.get("BUDGETSWEEP_DATA"):
        places = [Path(root, "chaosnli", FILES[name]), Path(root, FILES[name]), cached]
    for path in places:
        if path.is_file():
            if hashlib.sha256(path.read_bytes()).hexdigest() != SHA256[name]:
                raise InputError(
                    f"{path} is not the published {FILES[name]}: its checksum differs. Delete "
                    "or replace it. To use an edited copy, give its path as data."
                )
            return path
    _download(name, cached.parent)
    return cached


def _download(wanted: str, folder: Path) -> None:
    log.info("Downloading %s", CREDIT)
    try:
        with urllib.request.urlopen(URL, timeout=30) as response:
            archive = zipfile.ZipFile(io.BytesIO(response.read(_MAX_BYTES)))
        members = {PurePosixPath(member).name: member for member in archive.namelist()}
        contents = {
            name: archive.open(members[file]).read(_MAX_BYTES)
            for name, file in FILES.items()
            if file in members
        }
    except (OSError, HTTPException, zipfile.BadZipFile) as error:
        problem = f"it could not be downloaded ({error})"
    else:
        good = [
            name for name in contents if hashlib.sha256(contents[name]).hexdigest() == SHA256[name]
        ]
        for name in good:
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(folder / FILES[name]) as partial:
                partial.write_bytes(contents[name])
        if wanted in good:
            return
        problem = "the download does not hold a copy with the published checksum"
    raise InputError(
        f"{wanted}: {FILES[wanted]} is not on this machine, and {problem}.\n"
        f"Get {URL} and put the file in {folder}, or in a folder that BUDGETSWEEP_DATA names.\n"
        f"{CREDIT}"
    )
