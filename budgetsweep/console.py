"""Messages for the person at the terminal or notebook."""

import logging
import re
import sys

from budgetsweep.redaction import redact

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    """Text with control characters spelt out, so that users' data cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(
            prefix + escape_control_characters(redact(record.getMessage())),
            file=sys.stderr,
            flush=True,
        )


def show_progress_messages() -> None:
    """Send the package's log to standard error, unless the caller has set its logger up."""
    logger = logging.getLogger("budgetsweep")
    if not logger.handlers and logger.level == logging.NOTSET:
        logger.setLevel(logging.DEBUG)
        logger.propagate = False
        logger.addHandler(_Messages(logging.INFO))
