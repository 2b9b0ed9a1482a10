"""This module writes an output's run.log, and keeps libraries' messages off the terminal."""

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
    """A run log's handler appends to run.log, without terminal colours or credentials."""

    def format(self, record: logging.LogRecord) -> str:
        """Return a record's line, with colour codes removed and credentials hidden."""
        return redact(unstyle(super().format(record)))

    def handleError(self, record: logging.LogRecord) -> None:
        """Ignore a failed write. A full disk is reported once, by the store, and not per line."""


@contextmanager
def log_to_output(store: Store) -> Iterator[None]:
    """Append log messages to the output's run.log for the length of a `with` block.

    Our own messages still go wherever they went. Those of noisy libraries, and Python's warnings,
    go to the file alone.

    Args:
        store: The output. The log is in its `local_folder`.

    Yields:
        Nothing. The loggers are restored when the block ends.

    Raises:
        InputError: If the log cannot be opened.
    """
    path = store.local_folder / LOG_FILE
    try:
        store.local_folder.mkdir(parents=True, exist_ok=True)
        handler = _RunLogHandler(path, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")
    loggers = [logging.getLogger(name) for name in _NOISY_LOGGERS]
    earlier_settings = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers = [handler]
        logger.propagate = False
    logging.getLogger("budgetsweep").addHandler(handler)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        logging.getLogger("budgetsweep").removeHandler(handler)
        for logger, (handlers, propagate) in zip(loggers, earlier_settings, strict=True):
            logger.handlers = handlers
            logger.propagate = propagate
        with suppress(OSError):
            handler.close()


def remove_terminal_handlers(name: str) -> None:
    """Take off the handlers that a library adds when it is imported, leaving that of run.log.

    So its messages stay off the terminal. If the logger has no handler for run.log, as outside
    `log_to_output`, this does nothing.

    Args:
        name: The name of the library's logger.
    """
    logger = logging.getLogger(name)
    run_log_handlers: list[logging.Handler] = [
        handler for handler in logger.handlers if isinstance(handler, _RunLogHandler)
    ]
    if run_log_handlers:
        logger.handlers = run_log_handlers
