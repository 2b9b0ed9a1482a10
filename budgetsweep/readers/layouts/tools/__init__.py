"""Each module here adapts one labelling tool's export, and is found by its name.

`label_studio.py` is the layout `label-studio`. A module whose name starts with an underscore is no
adapter. An adapter has:

- `recognises(table)`, which tells whether the tool wrote a table.
- `read(table, spec)`, which returns an `Export`, and may change the table that it is given.
- `FILE_PER_PERSON`, only if the tool writes a file for each person, so that two may be identical.
"""

from importlib import import_module
from types import ModuleType

from budgetsweep.readers.source import TOOLS
from budgetsweep.readers.table import Table


def load_adapter(tool: str) -> ModuleType:
    """Import the adapter for a labelling tool, which is the module that reads its exports.

    Args:
        tool: The tool's name as a layout, such as "label-studio".

    Returns:
        The module, which has the functions `recognises` and `read`.
    """
    return import_module(f"{__name__}.{tool.replace('-', '_')}")


def detect_tool(table: Table) -> str | None:
    """Find out which labelling tool wrote a table.

    Args:
        table: A file's rows.

    Returns:
        The name of the first tool whose reader recognises the table, such as "label-studio", or
        None. Tools are tried in alphabetical order, and "survey" last.

    Examples:
        >>> from budgetsweep.readers.files import records
        >>> line = '{"text": "Good", "answer": "accept", "_input_hash": 7}'
        >>> detect_tool(records.read(line, "export.jsonl"))
        'prodigy'
    """
    return next((tool for tool in TOOLS if load_adapter(tool).recognises(table)), None)
