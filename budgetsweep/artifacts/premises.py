"""Reading the texts that writers start from, which need no labels."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import partial_input_fields
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.loading import load
from budgetsweep.readers.files import read_file, read_lines
from budgetsweep.readers.layouts.roles import columns_named
from budgetsweep.readers.names import PAIRS, TEXT
from budgetsweep.readers.source import BUILT_IN_DATASETS, DataSource, find_files
from budgetsweep.readers.table import cell_to_text, format_names

log = logging.getLogger(__name__)

Premises = str | os.PathLike[str] | Annotations | Sequence[str]


def read_premises(source: Premises, column: str | None) -> list[str]:
    """The distinct texts of a .txt file, a table's column, a dataset's first field or a list."""
    if isinstance(source, str) and source in BUILT_IN_DATASETS:
        source = load(source)
    if isinstance(source, Annotations):
        cells = list(source.texts[partial_input_fields(source, column or source.fields[0])[0]])
    elif isinstance(source, str | os.PathLike):
        cells = [cell for path in find_files(os.fspath(source)) for cell in _cells(path, column)]
    else:
        cells = list(source)
    # No page can show a NUL.
    texts = list(
        dict.fromkeys(filter(None, (cell_to_text(cell).replace("\0", "") for cell in cells)))
    )
    if not texts:
        raise InputError("There are no premises. Give a file with one on each line, or a table.")
    if len(texts) < len(cells):
        log.info("%s empty or repeated premises are left out.", f"{len(cells) - len(texts):,}")
    return texts


def _cells(path: Path, column: str | None) -> list[str]:
    spec = DataSource(path=str(path))
    if path.suffix.lower() == ".txt" and column is None:
        return read_lines(path, spec)
    table = read_file(path, spec)
    if column is None:
        known = columns_named(table.columns, [*(pair[0] for pair in PAIRS), *TEXT])
        found = known[0] if known else None
    else:
        found = table.find_column(column)
    if found is None:
        raise InputError(
            f"{path}: which of {format_names(table.columns)} holds the premises? Name it with "
            f"--premise-column, or use a .txt file with one on each line."
            f"{did_you_mean(column or '', table.columns)}"
        )
    return table[found].cells()
