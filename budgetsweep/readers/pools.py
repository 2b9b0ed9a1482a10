"""This module reads the pool, which holds the unlabelled items that could get labels."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations, Reading
from budgetsweep.data.texts import require_texts
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts.items import find_items, normalise_ids, parse_split_name
from budgetsweep.readers.layouts.machine import read_machine_labels
from budgetsweep.readers.layouts.roles import Roles, guess_id, guess_texts, resolve_id_column
from budgetsweep.readers.reading import log_reading, read_tables
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, concatenate_tables
from budgetsweep.settings import as_list

MACHINE_OPTIONS = ("machine", "machine_confidence")
_FORMAT_OPTIONS = {"delimiter", "header_row", "sheet"}
_OPTIONS_FOR_DATA_ONLY = {"name", "texts", "labels", "ledger"}


def read_pool(source: Any, data: Annotations, reading: dict[str, Any]) -> Annotations:
    """Read a pool of items for the same task as some labelled data.

    Args:
        source: Paths, a DataFrame, a `datasets.Dataset` or `Annotations`.
        data: The labelled data. Its columns are looked for in the pool.
        reading: The data's reading options, which also apply to the pool as far as they fit.

    Returns:
        The pool's items, with the data's text fields and classes. They have a machine's labels
        where the pool has those, and never people's.

    Raises:
        InputError: If the pool's text fields or its machine labels do not fit the data's.

    Example:
        >>> import budgetsweep as bs
        >>> pool = read_pool("pool.csv", bs.load("pilot.csv"), {})
        >>> len(pool), pool.classes, int(pool.counts.sum())
        (2000, ('bike', 'broom', 'pen'), 0)
    """
    require_texts(data)
    pool = source if isinstance(source, Annotations) else _read_pool_items(source, data, reading)
    if reading.get("machine") not in (None, "none") and not (data.machine or pool.machine):
        raise InputError(
            f'Neither {data.name} nor {pool.name} has a column "{reading["machine"]}", which '
            f"{option_name('machine')} names."
        )
    if (len(pool.fields), len(pool.choices)) != (len(data.fields), len(data.choices)):
        raise InputError(
            f"{pool.name} has the text fields {', '.join(pool.texts) or '(none)'}, and {data.name} "
            f"{', '.join(data.texts)}. Name the pool's columns as the data's."
        )
    if pool.machine and data.machine:
        _check_confidence_scales(data, pool)
    if pool.machine and pool.classes != data.classes:
        raise InputError(f"{pool.name} has other classes than {data.name}. Load both alike.")
    columns = [pool.texts[name] for name in (*pool.fields, *pool.choices)]
    return replace(
        pool,
        texts=dict(zip((*data.fields, *data.choices), columns, strict=True)),
        classes=data.classes,
        choices=data.choices,
        tags=data.tags,
        drawn=None,
    ).without_human_labels()


def find_text_columns(
    table: Table,
    spec: DataSource,
    expected_columns: Mapping[str, list[str]],
    is_strict: bool = False,
) -> Roles:
    """Work out which columns hold the texts and the ids, in a table that has no labels.

    Args:
        table: A pool, or texts to classify.
        spec: The reading options.
        expected_columns: For each role, such as "text" or "id", the columns that had it in the
            labelled data. They are used where the table has them, and otherwise there is a guess.
        is_strict: Whether the options were given for this very table, which must then have every
            column that they name. Otherwise they too count only where it has the columns.

    Returns:
        The columns of the texts and, where there are any, of the id, the choices, the split, the
        group, and a machine's labels and confidences.

    Raises:
        InputError: If the table has no rows, or no column looks like texts.
    """
    if not len(table):
        raise InputError(f"{table.origin} has no rows. Give a table with a column of texts.")
    roles = Roles.from_options(table, spec) if is_strict else Roles()
    id_names = as_list(spec.id) if spec.id else expected_columns.get("id", [])
    has_ids = id_names and table.has_columns(*id_names)
    roles.id = resolve_id_column(table, id_names) if has_ids else None
    for role in (*MACHINE_OPTIONS, "split", "group_by"):
        name = getattr(spec, role) or next(iter(expected_columns.get(role, ())), None)
        setattr(roles, role, table.find_column(name) if name else name)
    for role in ("text", "choices"):
        columns = [table.find_column(name) for name in expected_columns.get(role, ())]
        if not getattr(roles, role) and all(columns):
            setattr(roles, role, columns)
    guess_texts(table, roles, list(table.columns))
    guess_id(table, roles)
    if not roles.text:
        raise InputError(
            f"{table.origin}: no column looks like texts. Give it a header that names them: "
            f"{', '.join(expected_columns.get('text', ['text']))}."
        )
    return roles


def _check_confidence_scales(data: Annotations, pool: Annotations) -> None:
    """Raise an `InputError` if the pool's machine confidences are missing or on another scale.

    The correction of machine labels is learnt on the data's confidences, and is right only for
    others on the same scale. The scale differs if most of the pool's lie outside the data's range.
    """
    assert data.machine and pool.machine
    in_data = data.machine.confidence[np.isfinite(data.machine.confidence)]
    in_pool = pool.machine.confidence[np.isfinite(pool.machine.confidence)]
    if not len(in_data):
        return
    if pool.machine.known.any() and not len(in_pool):
        raise InputError(
            f"{pool.name} has machine labels without the confidences that {data.name} has. Add "
            f"that column, or remove {option_name('machine_confidence')}."
        )
    is_outside = (in_pool < in_data.min()) | (in_pool > in_data.max())
    if len(in_pool) and is_outside.mean() > 0.5:
        raise InputError(
            f"The machine's confidences run from {in_data.min():g} to {in_data.max():g} in "
            f"{data.name}, and from {in_pool.min():g} to {in_pool.max():g} in {pool.name}. Put "
            "them on one scale."
        )


def _read_pool_items(source: Any, data: Annotations, reading: dict[str, Any]) -> Annotations:
    """Read the pool's files or frame into items, by the data's columns as far as it has them.

    Rows without a text are left out, and the user is told of them.
    """
    expected_columns = {role: names.split(", ") for role, names in data.reading.columns.items()}
    options = {key: value for key, value in reading.items() if key not in _OPTIONS_FOR_DATA_ONLY}
    table, spec = _read_pool_table(source, options, expected_columns.get("text", []))
    roles = find_text_columns(table, spec, expected_columns)
    items = find_items(table, roles)
    with_text = np.unique(items.item_of_row[items.item_of_row >= 0])
    table.dropped["no text"] += int((items.item_of_row < 0).sum())
    machine = read_machine_labels(table, roles, spec, data.classes, items.item_of_row)

    text_rows = items.text_row[with_text]
    groups = splits = None
    if roles.group_by:
        groups = tuple(normalise_ids(table[roles.group_by]).cells(text_rows))
    if roles.split:
        splits = tuple(table[roles.split].map(parse_split_name).cells(text_rows))
    pool = Annotations.from_counts(
        name=spec.name or spec.default_name,
        ids=tuple(items.ids[item] for item in with_text),
        texts={name: tuple(table[name].cells(text_rows)) for name in roles.text + roles.choices},
        classes=data.classes,
        counts=np.zeros((len(with_text), len(data.classes)), dtype=np.int8),
        choices=tuple(roles.choices),
        groups=groups,
        splits=splits,
        reading=Reading(dropped=dict(+table.dropped), notes=tuple(table.notes)),
    ).with_machine(machine.take(with_text) if machine else None)
    log_reading(pool)
    return pool


def _read_pool_table(
    source: Any, options: dict[str, Any], text_columns: list[str]
) -> tuple[Table, DataSource]:
    """Read the pool into one table, and return it with the options that read it.

    The options of a file's format, such as the delimiter, may be meant for the data alone or for
    both. They are used only if, without them, the pool is unreadable or lacks `text_columns`.
    """
    without_format = {key: value for key, value in options.items() if key not in _FORMAT_OPTIONS}
    with suppress(InputError):
        table, spec = _read_one_table(source, without_format)
        if options.keys().isdisjoint(_FORMAT_OPTIONS) or table.has_columns(*text_columns):
            return table, spec
    return _read_one_table(source, options)


def _read_one_table(source: Any, options: dict[str, Any]) -> tuple[Table, DataSource]:
    """Read all of a source's rows into a single table, and return it with the validated options."""
    tables, spec = read_tables(source, options)
    return concatenate_tables(tables, ", ".join(spec.paths)), spec
