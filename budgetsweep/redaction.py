"""This module keeps credentials out of what is stored or shown."""

import os
import re

_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s\"]+@")
_SECRET_IN_QUERY = re.compile(
    r"(?i)([?&][\w-]*(?:password|token|secret|signature|key)[\w-]*=)[^&\s\"]+"
)
_SECRET_VARIABLE = re.compile(r"SECRET|PASSWORD|TOKEN$|ACCESS_KEY|API_KEY")
_MIN_SECRET_LENGTH = 8
"""A shorter value would also match ordinary text."""


def redact(text: str) -> str:
    """Replace the credentials in a text with `***`.

    Args:
        text: A message, a URL or a document.

    Returns:
        The text with `***` for a URL's login, for the value of a URL parameter whose name holds
        password, token, secret, signature or key, and for the value of a secret environment
        variable. That is one of 8 characters or more, whose name holds SECRET, PASSWORD,
        ACCESS_KEY or API_KEY, or ends in TOKEN.

    Examples:
        >>> redact("postgresql://ada:opensesame@localhost/runs")
        'postgresql://***@localhost/runs'
    """
    text = _LOGIN_IN_URL.sub("***@", text)
    text = _SECRET_IN_QUERY.sub(r"\1***", text)
    for name, value in os.environ.items():
        if len(value) >= _MIN_SECRET_LENGTH and _SECRET_VARIABLE.search(name):
            text = text.replace(value, "***")
    return text
