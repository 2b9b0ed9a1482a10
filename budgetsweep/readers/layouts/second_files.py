"""Texts or labels that are kept in a file of their own."""

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts.items import first_rows, normalise_ids
from budgetsweep.readers.layouts.roles import (
    Roles,
    columns_named,
    guess_texts,
    joint_codes,
    resolve_id_column,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names
from budgetsweep.settings import as_list


def attach_labels(table: Table, lines: list[str], origin: str) -> str:
    """Add a column with a line of the file per row, and return its name."""
    if len(lines) == len(table) + 1 and names.is_role_name(lines[0]):
        lines = lines[1:]
    if len(lines) != len(table):
        raise InputError(
            f"{origin} has {len(lines):,} labels, but {table.origin} has {len(table):,} rows. "
            f"{option_name('labels')} needs one line for each row, in the same order."
        )
    table.columns["labels file"] = Column.from_cells(lines)
    return "labels file"


def attach_texts(table: Table, texts: Table, spec: DataSource) -> DataSource:
    """Add the text columns of a second table, matched by id. Returns options that name them."""
    own = resolve_id_column(table, as_list(spec.id)) if spec.id else None
    if isinstance(spec.id, list):
        resolve_id_column(texts, spec.id)
    shared = [name for name in columns_named(table.columns, names.ID) if texts.find_column(name)]
    own = own or next(iter(shared + columns_named(table.columns, names.ID)), None)
    other = own and (
        texts.find_column(own) or next(iter(columns_named(texts.columns, names.ID)), None)
    )
    if not own or not other:
        raise InputError(
            f"{table.origin} and {texts.origin} need an id column to be matched by. Give it the "
            f"same name in both, and set {option_name('id')}."
        )
    roles = Roles(id=other)
    roles.text = texts.require_columns(spec.text, "text")
    roles.choices = texts.require_columns(spec.choices, "choices")
    guess_texts(texts, roles, roles.unassigned_columns(texts), all_shown=len(texts.columns) == 2)
    if not roles.text:
        raise InputError(
            f"{texts.origin}: no column looks like a text. Name one of "
            f"{format_names(texts.columns)} "
            f"with {option_name('text')}."
        )

    keys, ids = normalise_ids(texts[other]), normalise_ids(table[own])
    first = first_rows(keys.codes)
    text = joint_codes([texts[name] for name in roles.text + roles.choices])
    if (clashes := np.flatnonzero((text[first][keys.codes] != text) & ~keys.is_blank())).size:
        raise InputError(
            f'{texts.describe_row(clashes[0])}: the id "{keys[clashes[0]]:.40}" already has '
            "another text. "
            "Keep one of them."
        )
    row_of = {key: row for key, row in zip(keys.values, first.tolist(), strict=True) if key}
    rows = np.array([row_of.get(key, -1) for key in ids.values])
    if (rows < 0).all():
        raise InputError(
            f'No id in {table.origin} (such as "{ids[0]:.40}") is in {texts.origin} (such as '
            f'"{keys[0]:.40}"). Spell them alike, or name the column with {option_name("id")}.'
        )
    table.dropped["text without labels"] += len(row_of) - int((rows >= 0).sum())
    table.dropped += texts.dropped
    table.notes += texts.notes
    extras = [
        texts.find_column(name)
        for name in (spec.group_by, spec.split)
        if name and not table.find_column(name)
    ]
    for name in filter(None, (*roles.text, *roles.choices, *extras)):
        column = texts[name]
        codes = np.where(rows < 0, len(column.values), column.codes[rows])
        table.columns[name] = Column.from_codes(codes[ids.codes], [*column.values, ""])
    return spec.model_copy(update={"id": own, "text": roles.text, "choices": roles.choices})
