"""Keeping credentials out of what is stored or shown."""

import os
import re

_IN_ADDRESS = re.compile(r"(?<=://)[^/\s\"]+@")
_IN_QUERY = re.compile(r"(?i)([?&][\w-]*(?:password|token|secret|signature|key)[\w-]*=)[^&\s\"]+")
_SECRET_NAME = re.compile(r"SECRET|PASSWORD|TOKEN$|ACCESS_KEY")


def redact(text: str) -> str:
    """Text without credentials in addresses, or the values of secret environment variables."""
    text = _IN_QUERY.sub(r"\1***", _IN_ADDRESS.sub("***@", text))
    for name, value in os.environ.items():
        if len(value) >= 8 and _SECRET_NAME.search(name):
            text = text.replace(value, "***")
    return text
