"""Turning a data file's or a config's bytes into text."""

import io

from bs4 import UnicodeDammit


def decode(raw: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text with LF line ends, and the encoding that it was read in."""
    found = UnicodeDammit(
        raw, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"]
    )
    return io.StringIO(
        found.unicode_markup, newline=None
    ).read(), found.original_encoding or "utf-8"
