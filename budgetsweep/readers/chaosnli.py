"""This module finds or downloads the three files of ChaosNLI (Nie, Zhou and Bansal, 2020)."""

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
_MAX_DOWNLOAD_BYTES = 100 * 2**20


def locate(name: str) -> Path:
    """Find a ChaosNLI file under `BUDGETSWEEP_DATA` or in the cache, or else download it.

    A download logs a message, and saves all three of the dataset's files in the cache.

    Args:
        name: chaosnli-s, chaosnli-m or chaosnli-alpha.

    Returns:
        The path of a copy that has the published checksum.

    Raises:
        InputError: If the copy on this machine has another checksum, or the download fails.
    """
    cached = cache_folder() / "chaosnli" / FILES[name]
    candidates = [cached]
    if root := os.environ.get("BUDGETSWEEP_DATA"):
        candidates = [Path(root, "chaosnli", FILES[name]), Path(root, FILES[name]), cached]
    for path in candidates:
        if path.is_file():
            if not _has_published_checksum(name, path.read_bytes()):
                raise InputError(
                    f"{path} is not the published {FILES[name]}: its checksum differs. Delete "
                    "or replace it. To use an edited copy, give its path as data."
                )
            return path
    _download(name, cached.parent)
    return cached


def _has_published_checksum(name: str, content: bytes) -> bool:
    """Tell whether a file has the SHA-256 checksum of a published ChaosNLI dataset.

    Args:
        name: The dataset: chaosnli-s, chaosnli-m or chaosnli-alpha.
        content: The file's bytes.
    """
    return hashlib.sha256(content).hexdigest() == SHA256[name]


def _download(wanted: str, folder: Path) -> None:
    """Download the ChaosNLI archive, and save each dataset in it that has its published checksum.

    The download is logged, with the dataset's credit.

    Args:
        wanted: The dataset that is needed, such as "chaosnli-s". The other two are saved too.
        folder: Where to save the files, over any of the same names. It is made if need be.

    Raises:
        InputError: If the download fails, or holds no intact copy of `wanted`.
    """
    log.info("Downloading %s", CREDIT)
    try:
        with urllib.request.urlopen(URL, timeout=30) as response:
            archive = zipfile.ZipFile(io.BytesIO(response.read(_MAX_DOWNLOAD_BYTES)))
        members = {PurePosixPath(member).name: member for member in archive.namelist()}
        contents = {
            name: archive.open(members[file]).read(_MAX_DOWNLOAD_BYTES)
            for name, file in FILES.items()
            if file in members
        }
    except (OSError, HTTPException, zipfile.BadZipFile) as error:
        problem = f"it could not be downloaded ({error})"
    else:
        intact = [name for name in contents if _has_published_checksum(name, contents[name])]
        for name in intact:
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(folder / FILES[name]) as partial:
                partial.write_bytes(contents[name])
        if wanted in intact:
            return
        problem = "the download does not hold a copy with the published checksum"
    raise InputError(
        f"{wanted}: {FILES[wanted]} is not on this machine, and {problem}.\n"
        f"Get {URL} and put the file in {folder}, or in a folder that BUDGETSWEEP_DATA names.\n"
        f"{CREDIT}"
    )
