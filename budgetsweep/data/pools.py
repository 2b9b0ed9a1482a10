"""The pool: items that could get labels."""

import logging
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations, MachineLabels, Reading
from budgetsweep.data.layouts.items import find_items, plain_ids, split_named
from budgetsweep.data.layouts.machine import machine_labels
from budgetsweep.data.layouts.roles import Roles, guess_id, guess_texts, id_column
from budgetsweep.data.reading import read_tables, tell_reading
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.splits import Split
from budgetsweep.data.table import Table, concatenate
from budgetsweep.errors import InputError
from budgetsweep.settings import as_list
from budgetsweep.spreadsheet import restored

log = logging.getLogger(__name__)

_FORMAT = {"delimiter", "header_row", "sheet"}
MACHINE_OPTIONS = ("machine", "machine_confidence")


def join_pool(
    data: Annotations, pool: Annotations, rewritten: Container[str] = ()
) -> tuple[Annotations, Annotations]:
    """The data with the pool's machine labels where it lacks its own, and the pool's new items.

    A vendor may have changed the texts of the ids in `rewritten`.
    """
    owned, texts = dict(zip(data.ids, data.bare_texts(), strict=True)), pool.bare_texts()
    first_copy: dict[tuple[str, ...], int] = {}
    for row in sorted(range(len(pool)), key=pool.ids.__getitem__):
        theirs = tuple(map(restored, owned.get(name := pool.ids[row], texts[row])))
        if theirs != tuple(map(restored, texts[row])) and name not in rewritten:
            raise InputError(
                f'The id "{name:.40}" has one text in {data.name} or its rounds, and another in '
                f"{pool.name}. Keep the ids as they were, and give the pool's items ids of their "
                "own."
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
        log.info("%s: %s of its items are skipped, as %s.", pool.name, f"{skipped:,}", why)
    return data, pool.take(rows)


def unlabelled(
    like: Annotations, ids: Sequence[str], texts: Sequence[Sequence[str]]
) -> Annotations:
    columns = dict(zip(like.texts, zip(*texts, strict=True), strict=True))
    counts = np.zeros((len(ids), len(like.classes)), dtype=np.int64)
    return Annotations(like.name, tuple(ids), columns, like.classes, counts, like.choices)


def read_pool(source: Any, data: Annotations, reading: dict[str, Any]) -> Annotations:
    data.sequences()  # refuses data without texts
    pool = source if isinstance(source, Annotations) else _read_table(source, data, reading)
    if reading.get("machine") not in (None, "none") and not (data.machine or pool.machine):
        raise InputError(
            f'Neither {data.name} nor {pool.name} has a column "{reading["machine"]}", which '
            f"{option('machine')} names."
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
        counts=np.zeros((len(pool), len(data.classes)), dtype=data.counts.dtype),
        choices=data.choices,
        votes=None,
        some_votes=None,
        drawn=None,
        uncorrected=None,
        tags=None,
    )


def _check_confidences(data: Annotations, pool: Annotations) -> None:
    """The correction is learnt on the data's, and is right only for others on the same scale."""
    assert data.machine and pool.machine
    ours, theirs = (
        own.confidence[np.isfinite(own.confidence)] for own in (data.machine, pool.machine)
    )
    if len(ours) and pool.machine.known.any() and not len(theirs):
        raise InputError(
            f"{pool.name} has machine labels without the confidences that {data.name} has. Add "
            f"that column, or remove {option('machine_confidence')}."
        )
    if len(ours) and len(theirs) and ((theirs < ours.min()) | (theirs > ours.max())).mean() > 0.5:
        raise InputError(
            f"The machine's confidences run from {ours.min():g} to {ours.max():g} in {data.name}, "
            f"and from {theirs.min():g} to {theirs.max():g} in {pool.name}. Put them on one scale."
        )


def find_texts(
    table: Table, spec: DataSource, usual: Mapping[str, list[str]], is_own: bool = False
) -> Roles:
    """In a table without labels. `usual` names columns by role, and counts where it has them.

    So do the options, unless they are this table's own: it must then have what they name.
    """
    if not len(table):
        raise InputError(f"{table.origin} has no rows. Give a table with a column of texts.")
    roles = Roles.given(table, spec) if is_own else Roles()
    ids = as_list(spec.id or []) or usual.get("id", [])
    roles.id = id_column(table, ids) if ids and table.has(*ids) else None
    for key in (*MACHINE_OPTIONS, "split", "group_by"):
        name = getattr(spec, key) or next(iter(usual.get(key, ())), None)
        setattr(roles, key, name and table.get(name))
    for key in ("text", "choices"):
        found = [table.get(name) for name in usual.get(key, ())]
        setattr(roles, key, getattr(roles, key) or (found if all(found) else []))
    guess_texts(table, roles, list(table.columns))
    guess_id(table, roles)
    if not roles.text:
        raise InputError(
            f"{table.origin}: no column looks like texts. Give it a header that names them: "
            f"{', '.join(usual.get('text', ['text']))}."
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
        table = concatenate(tables, ", ".join(spec.paths))
    if table is None or (options.keys() & _FORMAT and not table.has(*usual.get("text", ()))):
        tables, spec = read_tables(source, options)
        table = concatenate(tables, ", ".join(spec.paths))
    roles = find_texts(table, spec, usual)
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
        counts=np.zeros((len(rows), len(data.classes)), dtype=data.counts.dtype),
        choices=tuple(roles.choices),
        groups=tuple(plain_ids(table[roles.group_by]).cells(first)) if roles.group_by else None,
        splits=tuple(table[roles.split].map(split_named).cells(first)) if roles.split else None,
        reading=Reading(dropped=dict(+table.dropped), notes=tuple(table.notes)),
        machine=machine and machine.take(rows),
    )
    tell_reading(pool)
    return pool
