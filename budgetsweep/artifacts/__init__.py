"""Annotation artifacts: measure them, and collect data that has fewer (Han, Kim and Oh, 2020).

Names are imported on first use, as in the package itself.
"""

from importlib import import_module
from typing import Any

_HOMES = {"gap": "measuring", "words": "vocabulary", "tasks": "writing", "validate": "validation"}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
