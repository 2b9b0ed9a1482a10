"""The pool: items that could get labels."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations, Reading
from budgetsweep.data.labels import MachineLabels
from budgetsweep.data.texts import require_texts
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts.items import find_items, normalise_ids, parse_split_name
from budgetsweep.readers.layouts.machine import read_machine_labels
from budgetsweep.readers.layouts.roles import Roles, guess_id, guess_texts, resolve_id_column
from budgetsweep.readers.reading import log_reading, read_tables
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, concatenate_tables
from budgetsweep.settings import as_list

_FORMAT = {"delimiter", "header_row", "sheet"}
MACHINE_OPTIONS = ("machine", "machine_confidence")


def read_pool(source: Any, data: Annotations, reading: dict[str, Any]) -> Annotations:
    require_texts(data)
    pool = source if isinstance(source, Annotations) else _read_table(source, data, reading)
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
        _check_confidences(data, pool)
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


def _check_confidences(data: Annotations, pool: Annotations) -> None:
    """The correction is learnt on the data's, and is right only for others on the same scale."""
    assert data.machine and pool.machine
    ours, theirs = (
        own.confidence[np.isfinite(own.confidence)] for own in (data.machine, pool.machine)
    )
    if len(ours) and pool.machine.known.any() and not len(theirs):
        raise InputError(
            f"{pool.name} has machine labels without the confidences that {data.name} has. Add "
            f"that column, or remove {option_name('machine_confidence')}."
        )
    if len(ours) and len(theirs) and ((theirs < ours.min()) | (theirs > ours.max())).mean() > 0.5:
        raise InputError(
            f"The machine's confidences run from {ours.min():g} to {ours.max():g} in {data.name}, "
            f"and from {theirs.min():g} to {theirs.max():g} in {pool.name}. Put them on one scale."
        )


def find_text_columns(
    table: Table,
    spec: DataSource,
    expected_columns: Mapping[str, list[str]],
    is_strict: bool = False,
) -> Roles:
    """In a table without labels. `usual` names columns by role, and counts where it has them.

    So do the options, unless they are this table's own: it must then have what they name.
    """
    if not len(table):
        raise InputError(f"{table.origin} has no rows. Give a table with a column of texts.")
    roles = Roles.from_options(table, spec) if is_strict else Roles()
    ids = as_list(spec.id or []) or expected_columns.get("id", [])
    roles.id = resolve_id_column(table, ids) if ids and table.has_columns(*ids) else None
    for key in (*MACHINE_OPTIONS, "split", "group_by"):
        name = getattr(spec, key) or next(iter(expected_columns.get(key, ())), None)
        setattr(roles, key, name and table.find_column(name))
    for key in ("text", "choices"):
        found = [table.find_column(name) for name in expected_columns.get(key, ())]
        setattr(roles, key, getattr(roles, key) or (found if all(found) else []))
    guess_texts(table, roles, list(table.columns))
    guess_id(table, roles)
    if not roles.text:
        raise InputError(
            f"{table.origin}: no column looks like texts. Give it a header that names them: "
            f"{', '.join(expected_columns.get('text', ['text']))}."
        )
    return roles


def _read_table(source: Any, data: Annotations, reading: dict[str, Any]) -> Annotations:
    """With the data's columns, as far as it has them."""
    usual = {role: names.split(", ") for role, names in data.reading.columns.items()}
    options = {
        k: own for k, own in reading.items() if k not in ("name", "texts", "labels", "ledger")
    }
    # The options of a file's format may be meant for the data alone, or for both.
    table = None
    with suppress(InputError):
        tables, spec = read_tables(
            source, {k: own for k, own in options.items() if k not in _FORMAT}
        )
        table = concatenate_tables(tables, ", ".join(spec.paths))
    if table is None or (
        options.keys() & _FORMAT and not table.has_columns(*usual.get("text", ()))
    ):
        tables, spec = read_tables(source, options)
        table = concatenate_tables(tables, ", ".join(spec.paths))
    roles = find_text_columns(table, spec, usual)
    items = find_items(table, roles)
    rows = np.unique(items.item_of_row[items.item_of_row >= 0])
    table.dropped["no text"] += int((items.item_of_row < 0).sum())
    machine: MachineLabels | None = read_machine_labels(
        table, roles, spec, data.classes, items.item_of_row
    )
    first = items.text_row[rows]
    pool = Annotations.from_counts(
        name=spec.name or spec.default_name,
        ids=tuple(items.ids[row] for row in rows),
        texts={n: tuple(table[n].cells(first)) for n in roles.text + roles.choices},
        classes=data.classes,
        counts=np.zeros((len(rows), len(data.classes)), dtype=np.int8),
        choices=tuple(roles.choices),
        groups=tuple(normalise_ids(table[roles.group_by]).cells(first)) if roles.group_by else None,
        splits=tuple(table[roles.split].map(parse_split_name).cells(first))
        if roles.split
        else None,
        reading=Reading(dropped=dict(+table.dropped), notes=tuple(table.notes)),
    ).with_machine(machine and machine.take(rows))
    log_reading(pool)
    return pool
