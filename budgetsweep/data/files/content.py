"""A file's bytes: unpacked within limits, and turned into UTF-8."""

import codecs
import gzip
import io
import re
import zlib
from pathlib import Path

from budgetsweep.data.encodings import wide_encoding
from budgetsweep.data.limits import MAX_BYTES, MAX_EXPANSION, unpacked_limit
from budgetsweep.data.source import option
from budgetsweep.errors import InputError

_SAMPLE = 2**20


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size to ask for.
            size = path.stat().st_size
            raw = b"" if size > MAX_BYTES else _up_to_limit(file, size)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if max(size, len(raw)) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB. Use a sample of it.")
    if not raw.startswith(b"\x1f\x8b"):
        return raw
    packed, unpacked = io.BytesIO(raw), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while block := file.read(2**22):
                unpacked.write(block)
                # Against what has been read so far, so that a large bomb stops early too.
                if unpacked.tell() > unpacked_limit(packed.tell()):
                    raise unpacks_too_far(str(path))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None
    return unpacked.getvalue()


def unpacks_too_far(origin: str) -> InputError:
    return InputError(
        f"{origin} unpacks to more than {MAX_EXPANSION} times its size or {MAX_BYTES / 1e9:g} GB. "
        "If that is really your data, save it as plain CSV or use a sample of it."
    )


def as_utf8(raw: bytes, origin: str, encoding: str | None) -> tuple[bytes, list[str]]:
    """Valid UTF-8 with no byte-order mark and LF line ends, and a note if that took a guess."""
    notes = []
    encoding = encoding or wide_encoding(raw)
    if encoding:
        try:
            raw = raw.decode(encoding).encode()
        except UnicodeError as error:
            raise InputError(
                f"{origin} is not valid {encoding} ({error}). Set {option('encoding')}."
            ) from None
    elif raw.count(b"\0", 0, 4096) > min(len(raw), 4096) / 20:
        raise InputError(f"{origin} is not text. Use CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")
    elif not raw.isascii():
        try:
            raw.decode()
        except UnicodeDecodeError as error:
            raw = _from_windows(raw, origin, error.start)
            notes.append("The file is not UTF-8, and was read as Windows-1252.")
    # Files joined with `cat` have a mark at the start of each part.
    if b"\xef" in raw:
        raw = raw.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    if b"\0" in raw:  # padding, from fixed-width exports
        raw = raw.replace(b"\0", b"")
    if b"\r" in raw:
        raw = raw.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return raw.removesuffix(b"\x1a"), notes


def _up_to_limit(file: io.BufferedIOBase, expected: int) -> bytes:
    """Everything, or a little more than the limit, without reserving that much."""
    blocks, size = [], 0
    while size <= MAX_BYTES and (block := file.read(max(expected - size, 2**22))):
        blocks.append(block)
        size += len(block)
    return b"".join(blocks)


def _from_windows(raw: bytes, origin: str, first_bad: int) -> bytes:
    line = raw.count(b"\n", 0, first_bad) + 1
    sample = raw[: max(_SAMPLE, first_bad + _SAMPLE)]
    high = len(sample.translate(None, bytes(range(128))))
    if len(sample.decode(errors="ignore").encode()) > len(sample) - high / 2:
        raise InputError(
            f"{origin}, line {line}: bytes that are not UTF-8, in a file that otherwise is. "
            f"Retype that line, or set {option('encoding')}."
        )
    # Western text has an accent here and there. Other scripts come in runs.
    if sum(map(len, re.findall(rb"[\x80-\xff]{4,}", sample))) > high / 3:
        raise InputError(
            f"{origin}, line {line}: neither UTF-8 nor Windows-1252. Save the file as UTF-8, or "
            f"name its encoding with {option('encoding')}, such as cp1251, shift_jis or gbk."
        )
    return raw.decode("cp1252", errors="replace").encode()
