"""Which item a delivered row is about, after a trip through a tool or a spreadsheet."""

import html
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.hashing import digest
from budgetsweep.readers import names
from budgetsweep.readers.table import Column, Table
from budgetsweep.spreadsheet import unescape_formula

TOKEN_COLUMN = "budgetsweep_id"
_NUMBER = re.compile(r"\d{1,40}([.,]\d+)?([eE]\+?\d\d?)?", re.ASCII)


def item_token(name: str, texts: Sequence[str]) -> str:
    """An id that no tool takes for its own, and no spreadsheet for a number."""
    return f"bs-{digest(name, texts)[:14]}"


def find_token_column(table: Table) -> str | None:
    """By its name, or by its values where a vendor has renamed it."""
    for name, column in table.columns.items():
        is_like = column.filled_values and re.fullmatch(
            "bs-[0-9a-f]{14}", column.filled_values[0], re.I
        )
        if is_like or names.name_key(TOKEN_COLUMN) in names.name_key(name):
            return name
    return None


def has_item_tokens(table: Table) -> bool:
    """Recognise a filled-in list of `next`.

    Args:
        table: Any table.

    Returns:
        Whether nearly all of its rows have a `budgetsweep_id`.
    """
    column = find_token_column(table)
    return column is not None and table[column].is_blank().mean() < 0.1


class ItemFinder:
    """Where a text or a damaged id fits several items, one that was ordered wins."""

    def __init__(self, items: Annotations, ordered: Iterable[str]) -> None:
        self._items, self._row_of = items, {name: row for row, name in enumerate(items.ids)}
        self._ordered = sorted({self._row_of[name] for name in ordered if name in self._row_of})
        self._texts = list(zip(*items.texts.values(), strict=True))

    def find(self, table: Table, id_names: Sequence[str] = ()) -> np.ndarray:
        """Per row, its item or -1. A label follows the text that was shown, so that comes first."""
        found = self._by_text(table)
        if column := find_token_column(table):
            tokens = {
                item_token(self._items.ids[row], self._texts[row]): row for row in self._ordered
            }
            by_token = _looked_up(table[column], lambda cell: tokens.get(cell.lower(), -1))
            found = np.where(found < 0, by_token, found)
        return (
            np.where(found < 0, self._by_id(table, found, id_names), found)
            if -1 in found
            else found
        )

    def _by_text(self, table: Table) -> np.ndarray:
        shown = []
        for field, own in self._items.texts.items():
            sample = {_loose(own[row]) for row in self._ordered} | set(map(_loose, own[:5_000]))
            hits = {
                name: sum(_loose(cell) in sample for cell in column.filled_values[:200])
                + (names.name_key(names.leaf_name(name)) == names.name_key(field)) / 2
                for name, column in table.columns.items()
            }
            if not max(hits.values(), default=0):
                return np.full(len(table), -1)
            shown.append(table[max(hits, key=hits.__getitem__)])
        cells = list(zip(*(column.map(unescape_formula).cells() for column in shown), strict=True))
        rows = {own: self._exact.get(own, -1) for own in set(cells)}
        rows |= {own: self._alike.get(tuple(map(_loose, own)), -1) for own in rows if rows[own] < 0}
        return np.array([rows[own] for own in cells], dtype=np.int64)

    def _by_id(self, table: Table, known: np.ndarray, id_names: Sequence[str]) -> np.ndarray:
        """A tool's own numbers may look like ours, but then they contradict the texts."""
        own = {names.name_key(names.leaf_name(name)) for name in (*id_names, "id")}
        options = {}
        for name, column in table.columns.items():
            key = names.name_key(names.leaf_name(name))
            if key in own or key in names.ID or names.ANY_ID.fullmatch(name):
                rows = _looked_up(column, self._with_id)
                both = (rows >= 0) & (known >= 0)
                if (
                    not names.ANNOTATOR_ID.fullmatch(key)
                    and (rows != known)[both].sum() <= both.sum() / 10
                ):
                    hits = int(np.isin(rows, self._ordered).sum()), int((rows >= 0).sum())
                    options[name] = (hits[0], key in own, hits[1]), rows
        ranked = sorted(options, key=lambda name: options[name][0], reverse=True)
        if len(ranked) > 1:
            (first, rows), (second, others) = options[ranked[0]], options[ranked[1]]
            if first == second and (rows != others).any():
                raise InputError(
                    f'{table.origin}: "{ranked[0]}" and "{ranked[1]}" could each hold your ids. '
                    f"Name the right one with {option_name('id')}."
                )
        return options[ranked[0]][1] if ranked else np.full(len(table), -1)

    def _with_id(self, cell: str) -> int:
        row = self._row_of.get(cell, self._row_of.get(unescape_formula(cell), -1))
        if row < 0 and _NUMBER.fullmatch(cell):
            return self._as_numbers.get(Decimal(cell.replace(",", ".")), -1)
        return row

    @cached_property
    def _exact(self) -> dict[Hashable, int]:
        return self._index(lambda row: [self._texts[row]])

    @cached_property
    def _alike(self) -> dict[Hashable, int]:
        return self._index(lambda row: [tuple(map(_loose, self._texts[row]))])

    @cached_property
    def _as_numbers(self) -> dict[Hashable, int]:
        return self._index(lambda row: _in_a_spreadsheet(self._items.ids[row]))

    def _index(self, keys_of: Callable[[int], Iterable[Hashable]]) -> dict[Hashable, int]:
        """Key → the one item that has it, or -1."""
        every, ordered = dict[Hashable, int](), dict[Hashable, int]()
        for found, rows in ((every, range(len(self._items))), (ordered, self._ordered)):
            for row in rows:
                for key in keys_of(row):
                    found[key] = row if found.get(key, row) == row else -1
        return every | ordered


def _looked_up(column: Column, find: Callable[[str], int]) -> np.ndarray:
    return np.array([find(cell) if cell else -1 for cell in column.values])[column.codes]


def _loose(text: str) -> str:
    """Without what editors change: case, spacing, quotes, dashes and HTML's escapes."""
    return re.sub(r"[\W_]+", "", fold(html.unescape(text))) or text


def _in_a_spreadsheet(name: str) -> set[Decimal]:
    """It drops leading zeros, keeps 15 digits, and may save the 6 or 3 that it shows."""
    if not (name.isascii() and name.isdigit() and len(name) <= 40):
        return set()
    digits, value = name.lstrip("0") or "0", Decimal(name)
    rounded = [f"{value:.{places}e}" for places in ((14, 5, 2) if len(digits) > 11 else ())]
    return set(
        map(Decimal, (digits, digits[:15].ljust(len(digits), "0"), repr(float(value)), *rounded))
    )
