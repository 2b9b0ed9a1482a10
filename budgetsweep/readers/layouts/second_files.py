"""This module adds to a table the texts or the labels that are kept in a second file."""

from pathlib import Path

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.files import read_file
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.items import first_positions, normalise_ids
from budgetsweep.readers.layouts.roles import Roles, resolve_id_column
from budgetsweep.readers.layouts.texts import guess_texts
from budgetsweep.readers.names import columns_named
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names, joint_codes
from budgetsweep.settings import as_list

_LABELS_COLUMN = "labels file"


def attach_labels(table: Table, lines: list[str], origin: str) -> str:
    """Add a column of labels from a file that has a line for each row.

    Args:
        table: The table, which gains the column.
        lines: The file's lines, in the order of the rows. If there is one too many and the first is
            a usual column name, such as `label`, it is dropped as a header.
        origin: The file's name, for messages.

    Returns:
        The new column's name.

    Raises:
        InputError: If the lines and the rows differ in number.
    """
    if len(lines) == len(table) + 1 and names.is_role_name(lines[0]):
        lines = lines[1:]
    if len(lines) != len(table):
        raise InputError(
            f"{origin} has {len(lines):,} labels, but {table.origin} has {len(table):,} rows. "
            f"{option_name('labels')} needs one line for each row, in the same order."
        )
    table.columns[_LABELS_COLUMN] = Column.from_cells(lines)
    return _LABELS_COLUMN


def read_texts(file: Path, spec: DataSource) -> Table:
    """Read a file of texts, which may also be another part of the file of labels.

    Args:
        file: The file.
        spec: The user's reading options, of which the encoding is used.

    Returns:
        Its rows. Of several sheets or lists of records, it is the only one that has sentences.

    Raises:
        InputError: If it cannot be read, or has several such parts or none.
    """
    options = DataSource(path=str(file), encoding=spec.encoding)
    try:
        return read_file(file, options)
    except Doubt as doubt:
        parts = {answer["sheet"] for answer in doubt.answers if answer.get("sheet", "*") != "*"}
        tables = [read_file(file, options.model_copy(update={"sheet": part})) for part in parts]
        with_texts = [table for table in tables if any(map(cells.is_prose, table.columns.values()))]
        if len(with_texts) != 1:
            raise InputError(f"{doubt.cause} Save the texts in a file of their own.") from None
        return with_texts[0]


def attach_texts(table: Table, texts: Table, spec: DataSource) -> DataSource:
    """Add the text columns of a second table, matched by id.

    Args:
        table: The table of labels, which gains the columns. A row whose id has no text gets empty
            cells. It also gains the other table's notes and counts of what was left out, and a
            count of the texts that no row refers to.
        texts: The table of texts. It also supplies the `group_by` and `split` columns, if the
            first table lacks them.
        spec: The user's reading options.

    Returns:
        A copy of the options that names the id, text and choice columns.

    Raises:
        InputError: If there is no id or text column, an id has two texts, or no id matches.
    """
    label_id, text_id = _find_id_columns(table, texts, spec)
    roles = Roles(id=text_id)
    roles.text = texts.require_columns(spec.text, "text")
    roles.choices = texts.require_columns(spec.choices, "choices")
    guess_texts(texts, roles, roles.unassigned_columns(texts), all_shown=len(texts.columns) == 2)
    if not roles.text:
        raise InputError(
            f"{texts.origin}: no column looks like a text. Name one of "
            f"{format_names(texts.columns)} with {option_name('text')}."
        )

    text_ids = normalise_ids(texts[text_id])
    label_ids = normalise_ids(table[label_id])
    text_row_of_id = _index_texts(texts, text_ids, roles.text + roles.choices)
    text_rows = np.array([text_row_of_id.get(item_id, -1) for item_id in label_ids.values])
    if (text_rows < 0).all():
        raise InputError(
            f'No id in {table.origin} (such as "{label_ids[0]:.40}") is in {texts.origin} (such as '
            f'"{text_ids[0]:.40}"). Spell them alike, or name the column with {option_name("id")}.'
        )
    table.dropped["text without labels"] += len(text_row_of_id) - int((text_rows >= 0).sum())
    table.dropped += texts.dropped
    table.notes += texts.notes
    extra_columns = [
        texts.find_column(name)
        for name in (spec.group_by, spec.split)
        if name and not table.find_column(name)
    ]
    for name in filter(None, [*roles.text, *roles.choices, *extra_columns]):
        column = texts[name]
        gap_code = len(column.values)
        code_of_id = np.where(text_rows < 0, gap_code, column.codes[text_rows])
        table.columns[name] = Column.from_codes(code_of_id[label_ids.codes], [*column.values, ""])
    return spec.model_copy(update={"id": label_id, "text": roles.text, "choices": roles.choices})


def _find_id_columns(table: Table, texts: Table, spec: DataSource) -> tuple[str, str]:
    """Find the id columns by which a table of labels and a table of texts are matched.

    Args:
        table: The table of labels.
        texts: The table of texts.
        spec: The user's reading options. If `id` names several columns, both tables gain one that
            joins them. Without `id`, a conventional name is used, by preference one that both have.

    Returns:
        The column's name in `table`, and that in `texts`, which is the same name if it is there, or
        else a conventional one.

    Raises:
        InputError: If either table has no such column.
    """
    label_id = resolve_id_column(table, as_list(spec.id)) if spec.id else None
    if isinstance(spec.id, list):
        resolve_id_column(texts, spec.id)  # This adds the joined id to the texts too.
    if not label_id:
        candidates = columns_named(table.columns, names.ID)
        shared = [name for name in candidates if texts.find_column(name)]
        label_id = next(iter(shared + candidates), None)
    if label_id:
        conventional_id = next(iter(columns_named(texts.columns, names.ID)), None)
        if text_id := texts.find_column(label_id) or conventional_id:
            return label_id, text_id
    raise InputError(
        f"{table.origin} and {texts.origin} need an id column to be matched by. Give it the "
        f"same name in both, and set {option_name('id')}."
    )


def _index_texts(texts: Table, ids: Column, text_columns: list[str]) -> dict[str, int]:
    """Map each id that is not empty to its first row in a table of texts.

    Args:
        texts: The table of texts.
        ids: Each of its rows' id.
        text_columns: The names of its columns of texts and choices.

    Returns:
        The row's position, from 0, by id.

    Raises:
        InputError: If two rows have the same id and different texts.
    """
    first_row = first_positions(ids.codes)
    text_codes = joint_codes([texts[name] for name in text_columns])
    clashes = np.flatnonzero((text_codes[first_row][ids.codes] != text_codes) & ~ids.is_blank())
    if clashes.size:
        raise InputError(
            f'{texts.describe_row(clashes[0])}: the id "{ids[clashes[0]]:.40}" already has another '
            "text. Keep one of them."
        )
    return {
        item_id: row for item_id, row in zip(ids.values, first_row.tolist(), strict=True) if item_id
    }
