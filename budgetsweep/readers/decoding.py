"""This module turns the bytes of a data file or a config into text."""

import io

from bs4 import UnicodeDammit


def decode(raw: bytes, encoding: str | None = None) -> tuple[str, str]:
    """Decode a file's bytes, and guess their encoding where that is needed.

    Args:
        raw: The file's content.
        encoding: The encoding to try first. After it come that of a byte-order mark, UTF-8 and
            Windows-1252.

    Returns:
        The text with LF line ends, and the encoding that it was read in.
    """
    if not raw:  # The library would warn that it could not decode nothing.
        return "", (encoding or "utf-8").lower()
    decoded = UnicodeDammit(
        raw, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"]
    )
    text = io.StringIO(decoded.unicode_markup, newline=None).read()
    return text, decoded.original_encoding or "utf-8"
