"""Keeping libraries' chatter off the terminal and in the output's log."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from click import unstyle

from budgetsweep.errors import InputError
from budgetsweep.redaction import redact
from budgetsweep.store.store import Store

LOG_FILE = "run.log"
_NOISY_LOGGERS = (
    "ray",
    "transformers",
    "huggingface_hub",
    "mlflow",
    "alembic",
    "optuna",
    "urllib3",
    "py.warnings",
)


class _RunLogHandler(logging.FileHandler):
    def format(self, record: logging.LogRecord) -> str:
        return redact(unstyle(super().format(record)))

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, by the store, and not for each line."""


@contextmanager
def log_to_output(store: Store) -> Iterator[None]:
    try:
        store.local_folder.mkdir(parents=True, exist_ok=True)
        book = _RunLogHandler(store.local_folder / LOG_FILE, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"{store.local_folder / LOG_FILE} cannot be written: {error.strerror}."
        ) from None
    book.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")
    noisy = [logging.getLogger(name) for name in _NOISY_LOGGERS]
    before = [(logger.handlers, logger.propagate) for logger in noisy]
    for logger in noisy:
        logger.handlers, logger.propagate = [book], False
    logging.getLogger("budgetsweep").addHandler(book)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        logging.getLogger("budgetsweep").removeHandler(book)
        for logger, (handlers, propagate) in zip(noisy, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate
        with suppress(OSError):
            book.close()


def remove_terminal_handlers(name: str) -> None:
    """Take off the terminal handler that a library adds when it is imported."""
    logger = logging.getLogger(name)
    if books := [handler for handler in logger.handlers if isinstance(handler, _RunLogHandler)]:
        logger.handlers = list(books)
