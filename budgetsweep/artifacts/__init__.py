"""This package measures annotation artifacts, and collects data that has fewer of them.

An artifact is a habit of the people who wrote a dataset's texts that gives their labels away. The
methods follow Han, Kim and Oh (2020). `gap` and `words` measure, and `tasks` and `validate`
collect. Names are imported on first use, as in `budgetsweep` itself.

Examples:
    >>> import budgetsweep as bs
    >>> bs.artifacts.words("demo").cues["contradiction"][0]
    'apparently'
    >>> bs.artifacts.gap("demo", model="tfidf", repeats=2)
    <Gaps of demo, by tfidf>
"""

from importlib import import_module
from typing import Any

_MODULE_BY_NAME = {
    "gap": "measuring",
    "words": "vocabulary",
    "tasks": "writing",
    "validate": "validation",
}
__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    """Import and return `gap`, `words`, `tasks` or `validate` when it is asked for by name.

    Raises:
        AttributeError: For any other name.
    """
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module '{__name__}' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    """List the public functions, whether they have been imported or not."""
    return list(__all__)
