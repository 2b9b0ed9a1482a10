"""Adapters for labelling tools. Each module here is one, and is found by its name.

It has `recognises(table)`, and `read(table, spec)`, which gives an `Export`. `label_studio.py` is
the layout `label-studio`.
"""

from importlib import import_module
from types import ModuleType

from budgetsweep.readers.source import TOOLS
from budgetsweep.readers.table import Table


def load_adapter(tool: str) -> ModuleType:
    return import_module(f"{__name__}.{tool.replace('-', '_')}")


def detect_tool(table: Table) -> str | None:
    """The tool that wrote this table, if any."""
    return next((tool for tool in TOOLS if load_adapter(tool).recognises(table)), None)
