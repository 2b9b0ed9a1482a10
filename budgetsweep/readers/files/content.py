"""This module gets a file's bytes, unpacks them within limits, and decodes them into text."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.decoding import decode
from budgetsweep.readers.limits import MAX_BYTES, MAX_EXPANSION, max_unpacked_bytes

GZIP_MAGIC = b"\x1f\x8b"
PARQUET_MAGIC = b"PAR1"
ZIP_MAGIC = b"PK\x03\x04"
"""An xlsx workbook starts so too."""
OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
_BLOCK_BYTES = 2**22
_FOLDER_OR_HIDDEN_FILE = re.compile(r"(^|/)(__MACOSX/|\.[^./]|~\$|Thumbs\.db$)|/$")
_SAMPLED_CHARACTERS = 4096
"""A file is not text if more than a twentieth of its first so many characters are NUL."""


def read_bytes(path: Path) -> bytes:
    """Read a file, and unpack it if it is gzipped.

    Args:
        path: The file.

    Returns:
        Its content.

    Raises:
        InputError: If it cannot be read, is a damaged gzip file, is over 2 GB, or unpacks to over
            both 50 MB and 250 times its size.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB. Use a sample.")
        return gunzip(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def gunzip(raw: bytes, origin: str) -> bytes:
    """Unpack bytes if they are gzipped.

    Args:
        raw: A file's content.
        origin: The file's name, for messages.

    Returns:
        The unpacked content, or `raw` itself if it is not gzipped.

    Raises:
        InputError: If the file is damaged, or unpacks to over 2 GB, or to over both 50 MB and 250
            times its size.
    """
    if not raw.startswith(GZIP_MAGIC):
        return raw
    packed = io.BytesIO(raw)
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while unpacked.write(file.read(_BLOCK_BYTES)):
                # The limit follows what has been read so far, so that a large bomb stops early too.
                check_unpacked_size(unpacked.tell(), packed.tell(), origin)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{origin} is a damaged gzip file ({error}). Copy it again.") from None
    return unpacked.getvalue()


def unzip(raw: bytes, origin: str) -> dict[str, bytes] | None:
    """Unpack a zip archive in memory, unless it is an xlsx workbook.

    Args:
        raw: The archive's content.
        origin: Its name, for messages.

    Returns:
        Each file's content under its name, in sorted order, without folders and hidden files. It is
        None for a workbook.

    Raises:
        InputError: If the archive or workbook is damaged, or unpacks to over 2 GB, or to over both
            50 MB and 250 times its size.
    """
    try:
        archive = zipfile.ZipFile(io.BytesIO(raw))
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(unpacked_bytes, len(raw), origin)
        names = sorted(archive.namelist())
        if "[Content_Types].xml" in names:
            return None
        return {
            name: archive.read(name) for name in names if not _FOLDER_OR_HIDDEN_FILE.search(name)
        }
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(
            f"{origin} is not a readable xlsx workbook or zip archive ({error}). Unpack it, or "
            "save it again."
        ) from None


def check_unpacked_size(unpacked_bytes: int, packed_bytes: int, origin: str) -> None:
    """Stop if a compressed file grows so much that it may be a decompression bomb.

    Args:
        unpacked_bytes: The size to which it unpacks.
        packed_bytes: Its compressed size.
        origin: Its name, for the message.

    Raises:
        InputError: If it unpacks to over 2 GB, or to over both 50 MB and 250 times its size.
    """
    if unpacked_bytes > max_unpacked_bytes(packed_bytes):
        raise too_large_error(origin)


def too_large_error(origin: str) -> InputError:
    """Build, without raising it, the error for a file that may be a decompression bomb.

    Args:
        origin: The file's name.

    Returns:
        The error.
    """
    return InputError(
        f"{origin} unpacks to more than {MAX_EXPANSION} times its size or {MAX_BYTES / 1e9:g} "
        "GB. If that is really your data, save it as plain CSV or use a sample of it."
    )


def decode_text(raw: bytes, origin: str, encoding: str | None) -> tuple[str, list[str]]:
    """Decode a text file, and remove NULs and byte-order marks.

    Args:
        raw: The file's unpacked content.
        origin: Its name, for messages.
        encoding: The encoding that the user named, or None to detect it.

    Returns:
        The text with LF line ends, and a list of notes for the user. That has one note if no
        encoding was named and the file was not UTF, so that Windows-1252 was guessed, and is
        otherwise empty.

    Raises:
        InputError: If the file is not in the named encoding, or is not text: over a twentieth of
            its first 4,096 characters are NUL.
    """
    text, used_encoding = decode(raw, encoding)
    if encoding and used_encoding != encoding.lower():
        raise InputError(f"{origin} is not valid {encoding}. Check {option_name('encoding')}.")
    if text.count("\0", 0, _SAMPLED_CHARACTERS) > min(len(text), _SAMPLED_CHARACTERS) / 20:
        raise InputError(
            f"{origin} is not text. Use CSV, TSV, JSON, JSON Lines, Parquet or xlsx. If it is "
            f"UTF-16 without a byte-order mark, set {option_name('encoding')} to utf-16-le."
        )
    notes = []
    if not encoding and not used_encoding.startswith("utf"):
        non_ascii_excerpt = re.search(r"\w{0,9}[^\0-~].{0,20}", text)
        if non_ascii_excerpt:
            notes.append(
                "The file is not UTF-8, and was read as Windows-1252, as in "
                f'"{non_ascii_excerpt[0]}". If that looks wrong, name its encoding with '
                f"{option_name('encoding')}, such as cp1251, shift_jis or gbk."
            )
    # NULs pad fixed-width exports, and joined files have a mark at the start of each part.
    return text.replace("\0", "").replace("\ufeff", ""), notes
