"""Telling the encodings that Windows calls Unicode, in data and in configs."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def wide_encoding(raw: bytes) -> str | None:
    """UTF-16 or UTF-32, where a byte-order mark or the zero bytes show it."""
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return encoding
    even, odd = raw[0:64:2].count(0), raw[1:64:2].count(0)
    if max(even, odd) >= 4 and not min(even, odd):
        return "utf-16-le" if odd else "utf-16-be"
    return None
