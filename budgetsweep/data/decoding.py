"""Turning a data file's or a config's bytes into text."""

import re

from bs4 import UnicodeDammit

_USUAL = ["utf-8", "windows-1252", "latin-1"]


def decode(raw: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text with LF line ends, and the encoding that it was read in."""
    if not raw:
        return "", encoding or "utf-8"
    # No library tells UTF-16 without a byte-order mark.
    if not encoding and re.match(rb"(?:[^\0]\0){4}|(?:\0[^\0]){4}", raw):
        encoding = "utf-16-le" if raw[0] else "utf-16-be"
    found = UnicodeDammit(raw, [encoding] if encoding else [], user_encodings=_USUAL)
    # Joined files have a mark at the start of each part, and old Windows programs an end mark.
    text = re.sub(r"\r\r\n|\r\n?", "\n", found.unicode_markup or "").removesuffix("\x1a")
    return re.sub("(?m)^\ufeff", "", text), found.original_encoding or "utf-8"
