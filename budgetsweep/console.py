"""This module prints the package's log for the person at the terminal or notebook."""

import logging
import re
import sys

from budgetsweep.redaction import redact

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""All but the tab and the line feed, and also the marks that change the direction of text."""


def escape_control_characters(text: str) -> str:
    """Spell out control characters, so that users' data cannot drive the terminal.

    Args:
        text: What is about to be printed.

    Returns:
        The text with a Python escape for each control character, and for each mark that changes the
        direction of text. Tabs and line feeds stay.
    """
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


class _StandardErrorHandler(logging.Handler):
    """A log handler that prints to standard error, without credentials or control characters."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print a log record to standard error, with credentials hidden and controls escaped.

        The message is preceded by "Warning: " if it is a warning or worse.
        """
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        message = escape_control_characters(redact(record.getMessage()))
        print(prefix + message, file=sys.stderr, flush=True)


def show_progress_messages() -> None:
    """Print the package's log on standard error from now on, from the level INFO up.

    This gives the `budgetsweep` logger a handler, sets its level to DEBUG, and stops its records
    from reaching the root logger. It does nothing if that logger has a handler or a level already.
    """
    logger = logging.getLogger("budgetsweep")
    if not logger.handlers and logger.level == logging.NOTSET:
        logger.setLevel(logging.DEBUG)
        logger.propagate = False
        logger.addHandler(_StandardErrorHandler(logging.INFO))
