"""The labels that are owned, and the pool of items that could get some."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations, MachineLabels, Reading
from budgetsweep.data.layouts.items import find_items, plain_ids, split_named
from budgetsweep.data.layouts.machine import machine_labels
from budgetsweep.data.layouts.roles import NoMachineColumn, Roles, guess_id, guess_texts, id_column
from budgetsweep.data.loading import load, read_tables, tell_reading
from budgetsweep.data.source import option
from budgetsweep.data.splits import Split
from budgetsweep.data.table import concatenate
from budgetsweep.errors import InputError
from budgetsweep.scoring.wording import counted
from budgetsweep.settings import as_list

log = logging.getLogger(__name__)

_MACHINE = ("machine", "machine_confidence")


def load_with_pool(
    source: Any, pool: Any, reading: dict[str, Any]
) -> tuple[Annotations, Annotations | None]:
    """The labelled items, and the pool's new ones. A machine's column may be in either."""
    try:
        data = load(source, **reading)
    except NoMachineColumn:
        if pool is None:
            raise
        data = load(source, **{key: reading[key] for key in reading if key not in _MACHINE})
    if data is not source:
        tell_reading(data)
    if not (labelled := data.counts.any(axis=1)).all():
        log.warning("%s: %s items without a label are left out.", data.name, (~labelled).sum())
        data = data.take(np.flatnonzero(labelled))
    if pool is None:
        return data, None
    return join_pool(data, pool, reading)


def join_pool(
    data: Annotations, source: Any, reading: dict[str, Any]
) -> tuple[Annotations, Annotations]:
    """Labelled items take the pool's machine labels where they lack their own."""
    data.sequences()  # refuses data without texts
    pool = _read(source, data, reading)
    if reading.get("machine") and not (data.machine or pool.machine):
        raise InputError(
            f'Neither {data.name} nor {pool.name} has a column "{reading["machine"]}", which '
            f"{option('machine')} names."
        )
    owned, texts = dict(zip(data.ids, data.normal_texts(), strict=True)), pool.normal_texts()
    ordered = data.ledger.expected if data.ledger else {}
    first_copy: dict[tuple[str, ...], int] = {}
    for row in sorted(range(len(pool)), key=pool.ids.__getitem__):
        # A vendor may hand a text back a little changed.
        if owned.get(name := pool.ids[row], texts[row]) != texts[row] and name not in ordered:
            raise InputError(
                f'The id "{name:.40}" has one text in {data.name} and another in {pool.name}. '
                "Items are matched by id, so give the pool's items ids of their own."
            )
        first_copy.setdefault(texts[row], row)
    if pool.machine:
        places = np.array([first_copy.get(text, -1) for text in owned.values()])
        found = pool.machine.take(places)
        data = replace(data, machine=data.machine.filled_from(found) if data.machine else found)
    taken = (t for name, t in zip(pool.ids, texts, strict=True) if name in owned)
    for text in (*owned.values(), *taken):
        first_copy.pop(text, None)
    new = np.flatnonzero([name not in owned for name in pool.ids])
    is_open = np.zeros(len(pool), dtype=bool)
    is_open[new] = Split(data.followed_by(pool.take(new))).trainable[len(data) :]
    rows = [row for row in first_copy.values() if is_open[row]]
    if skipped := len(pool) - len(rows):
        why = "labelled already, copies, or kept for testing"
        log.info("%s: skipped %s, as %s.", pool.name, counted(skipped, "item"), why)
    return data, pool.take(rows)


def _read(source: Any, data: Annotations, reading: dict[str, Any]) -> Annotations:
    pool = source if isinstance(source, Annotations) else _read_table(source, data, reading)
    if (len(pool.fields), len(pool.choices)) != (len(data.fields), len(data.choices)):
        raise InputError(
            f"{pool.name} has the text fields {', '.join(pool.texts) or '(none)'}, and {data.name} "
            f"{', '.join(data.texts)}. Name the pool's columns as the data's."
        )
    if pool.machine and pool.classes != data.classes:
        raise InputError(f"{pool.name} has other classes than {data.name}. Load both alike.")
    columns = [pool.texts[name] for name in (*pool.fields, *pool.choices)]
    return replace(
        pool,
        texts=dict(zip((*data.fields, *data.choices), columns, strict=True)),
        classes=data.classes,
        counts=np.zeros((len(pool), len(data.classes)), dtype=np.int64),
        choices=data.choices,
        votes=None,
        some_votes=None,
        drawn=data.ledger.drawn(pool.ids) if data.ledger and data.drawn else None,
    )


def _read_table(source: Any, data: Annotations, reading: dict[str, Any]) -> Annotations:
    """With the data's columns, as far as it has them."""
    kept = {k: value for k, value in reading.items() if k in ("label_map", "bins", "encoding")}
    tables, spec = read_tables(source, kept)
    table = concatenate(tables, ", ".join(spec.paths))
    if not len(table):
        raise InputError(f"{table.origin} has no rows. Give a table with a column of texts.")
    roles, columns = Roles(), data.reading.columns
    ids = as_list(reading.get("id") or columns.get("id") or [])
    roles.id = id_column(table, ids) if ids and table.has(*ids) else None
    for key in (*_MACHINE, "split", "group_by"):
        name = reading.get(key) or columns.get(key)
        setattr(roles, key, name and table.get(name))
    for key in ("text", "choices"):
        found = [table.get(name) for name in columns.get(key, "").split(", ") if name]
        setattr(roles, key, found if all(found) else [])
    guess_texts(table, roles, list(table.columns))
    guess_id(table, roles)
    if not roles.text:
        raise InputError(
            f"{table.origin}: no column looks like texts. Give it a header that names them as the "
            f"data does: {', '.join(data.texts)}."
        )
    items = find_items(table, roles)
    rows = np.unique(items.of_row[items.of_row >= 0])
    table.dropped["no text"] += int((items.of_row < 0).sum())
    machine: MachineLabels | None = machine_labels(table, roles, spec, data.classes, items.of_row)
    first = items.text_row[rows]
    pool = Annotations(
        name=spec.name or spec.default_name,
        ids=tuple(items.ids[row] for row in rows),
        texts={n: tuple(table[n].cells(first)) for n in roles.text + roles.choices},
        classes=data.classes,
        counts=np.zeros((len(rows), len(data.classes)), dtype=np.int64),
        choices=tuple(roles.choices),
        groups=tuple(plain_ids(table[roles.group_by]).cells(first)) if roles.group_by else None,
        splits=tuple(table[roles.split].map(split_named).cells(first)) if roles.split else None,
        reading=Reading(dropped=dict(+table.dropped), notes=tuple(table.notes)),
        machine=machine and machine.take(rows),
    )
    tell_reading(pool)
    return pool
