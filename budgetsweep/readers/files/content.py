"""A file's bytes, unpacked within limits, and its text."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.decoding import decode
from budgetsweep.readers.limits import MAX_BYTES, MAX_EXPANSION, max_unpacked_bytes


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB. Use a sample.")
        return gunzipped(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def gunzipped(raw: bytes, origin: str) -> bytes:
    if not raw.startswith(b"\x1f\x8b"):
        return raw
    packed, unpacked = io.BytesIO(raw), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while unpacked.write(file.read(2**22)):
                # Against what has been read so far, so that a large bomb stops early too.
                check_unpacked(unpacked.tell(), packed.tell(), origin)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{origin} is a damaged gzip file ({error}). Copy it again.") from None
    return unpacked.getvalue()


def unzipped(raw: bytes, origin: str) -> dict[str, bytes] | None:
    """Name → content, without what a file manager adds. None for an xlsx workbook."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(raw))
        check_unpacked(sum(member.file_size for member in archive.infolist()), len(raw), origin)
        if "[Content_Types].xml" in (names := archive.namelist()):
            return None
        hidden = re.compile(r"(^|/)(__MACOSX/|\.[^./]|~\$|Thumbs\.db$)|/$")
        return {name: archive.read(name) for name in sorted(names) if not hidden.search(name)}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(
            f"{origin} is not a readable xlsx workbook or zip archive ({error}). Unpack it, or "
            "save it again."
        ) from None


def check_unpacked(size: int, packed: int, origin: str) -> None:
    if size > max_unpacked_bytes(packed):
        raise InputError(
            f"{origin} unpacks to more than {MAX_EXPANSION} times its size or {MAX_BYTES / 1e9:g} "
            "GB. If that is really your data, save it as plain CSV or use a sample of it."
        )


def text_of(raw: bytes, origin: str, encoding: str | None) -> tuple[str, list[str]]:
    """And a note if that took a guess."""
    text, used = decode(raw, encoding)
    if encoding and used != encoding.lower():
        raise InputError(f"{origin} is not valid {encoding}. Check {option_name('encoding')}.")
    if text.count("\0", 0, 4096) > min(len(text), 4096) / 20:
        raise InputError(
            f"{origin} is not text. Use CSV, TSV, JSON, JSON Lines, Parquet or xlsx. If it is "
            f"UTF-16 without a byte-order mark, set {option_name('encoding')} to utf-16-le."
        )
    guess = (
        None if encoding or used.startswith("utf") else re.search(r"\w{0,9}[^\0-~].{0,20}", text)
    )
    note = guess and (
        f'The file is not UTF-8, and was read as Windows-1252, as in "{guess[0]}". If that looks '
        f"wrong, name its encoding with {option_name('encoding')}, such as cp1251, shift_jis or "
        "gbk."
    )
    # NULs pad fixed-width exports, and joined files have a mark at the start of each part.
    return text.replace("\0", "").replace("\ufeff", ""), [note] if note else []
