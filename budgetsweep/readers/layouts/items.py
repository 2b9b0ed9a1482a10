"""Which rows belong to which item."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from budgetsweep.data.annotations import SPLITS
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts.roles import Roles, joint_codes
from budgetsweep.readers.table import Column, Table

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")


@dataclass(frozen=True)
class Items:
    item_of_row: np.ndarray
    """Per row, its item, or -1 where it has no text or id to go by."""
    ids: list[str]
    text_row: np.ndarray
    """Per item, the row that its texts are taken from."""


def find_items(table: Table, roles: Roles) -> Items:
    for name in roles.text + roles.choices:
        table.columns[name] = _plain_texts(table[name])
    columns = [table[name] for name in roles.text + roles.choices]
    ids = normalise_ids(table[roles.id]) if roles.id else None
    if not columns:
        if ids is None and roles.layout == "long":
            raise InputError(
                f"{table.origin}: no column says which item a row is about. Name it with "
                f"{option_name('id')} or {option_name('text')}."
            )
        ids = ids or Column.from_cells(range(1, len(table) + 1))
        return Items(np.where(ids.is_blank(), -1, ids.codes), ids.values, first_rows(ids.codes))

    text = joint_codes(columns)
    textless = np.logical_and.reduce([column.is_blank() for column in columns])
    if ids is None:
        rows = first_rows(text)
        derived = list(map(_derived_id, zip(*(c.cells(rows) for c in columns), strict=True)))
        return Items(np.where(textless, -1, text), derived, rows)
    rows = first_rows(ids.codes)
    if ids.filled_values is ids.values and (text[rows][ids.codes] == text).all():
        return Items(np.where(textless, -1, ids.codes), ids.values, rows)
    return _reconcile(table, ids, columns)


def _reconcile(table: Table, ids: Column, columns: list[Column]) -> Items:
    """Items where some rows lack an id or a text, or one id has several texts."""
    pair = joint_codes([ids, *columns])
    rows = first_rows(pair)
    texts = list(zip(*(column.cells(rows) for column in columns), strict=True))
    normal = [
        tuple("".join(fold(text).translate(_PLAIN_MARKS).split()) for text in row) for row in texts
    ]
    given = ids.cells(rows)
    versions: dict[str, set[tuple[str, ...]]] = {}
    owners: dict[tuple[str, ...], set[str]] = {}
    for name, text in zip(given, normal, strict=True):
        if name and any(text):
            versions.setdefault(name, set()).add(text)
            owners.setdefault(text, set()).add(name)

    item = np.full(len(rows), -1)
    number: dict[str, int] = {}
    text_row = []
    # Sorted, so that the spelling that is kept does not depend on row order. Gaps come last.
    for entry in sorted(range(len(rows)), key=lambda n: (not any(texts[n]), texts[n])):
        name, text = given[entry], normal[entry]
        if not any(text) and len(versions.get(name, ())) != 1:
            continue
        if not name and len(owners.get(text, ())) == 1:
            [name] = owners[text]
        if not name:
            name = _derived_id(texts[entry])
        elif len(versions[name]) > 1:
            name = f"{name}#{_derived_id(text)[:8]}"
        if name not in number:
            number[name] = len(number)
            text_row.append(rows[entry])
        item[entry] = number[name]
    if clashes := sorted(name for name, found in versions.items() if len(found) > 1):
        table.notes.append(
            f'Ids with more than one text: {len(clashes):,}, such as "{clashes[0]:.40}". Each '
            "text was made an item of its own."
        )
    return Items(item[pair], list(number), np.array(text_row, dtype=np.int64))


def _plain_texts(column: Column) -> Column:
    """One spelling for texts that look the same: composed accents and ordinary spaces."""
    if all(map(str.isascii, column.values)):
        return column
    plain = [unicodedata.normalize("NFC", text).replace("\xa0", " ") for text in column.values]
    return column if plain == column.values else Column.from_codes(column.codes, plain)


def normalise_ids(column: Column) -> Column:
    """`7` for `7.0`, where a column went through floating point. `007` and `1.10` stay."""
    if ".0" not in "".join(column.values):
        return column
    if not all(re.fullmatch(r"-?\d*(\.0)?", v) for v in column.values):
        return column
    return column.map(lambda value: value.removesuffix(".0"))


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Per code from 0 up, the first position at which it occurs, or the length if at none."""
    first = np.full(int(codes.max(initial=-1)) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def per_item(
    table: Table, column: Column, item: np.ndarray, row: np.ndarray, order: list[str], what: str
) -> tuple[str, ...]:
    """An item's value in a column. Where its rows differ, the one that is first in `order`."""
    position = {value: number for number, value in enumerate([*order, ""])}
    rank = np.array([position[value] for value in column.values])[column.codes[row]]
    least = np.full(int(item.max()) + 1, len(order))
    np.minimum.at(least, item, rank)
    if differing := len(np.unique(item[(rank != least[item]) & (rank < len(order))])):
        table.notes.append(
            f"Items whose rows are in more than one {what}: {differing:,}. Each was put in the "
            + ("first of train, dev and test." if what == "split" else "first by name.")
        )
    return tuple(np.array([*order, ""], dtype=object)[least])


def parse_split_name(value: str) -> str:
    """train, dev or test, or empty if the cell names none of them."""
    words = re.findall("[a-z]+", value.rpartition(":")[2].lower())
    found = {_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS}
    return found.pop() if len(found) == 1 else ""


def splits_of(table: Table, name: str, item: np.ndarray, row: np.ndarray) -> tuple[str, ...]:
    column = table[name]
    known = column.map(parse_split_name)
    splits = per_item(table, known, item, row, list(SPLITS), "split")
    if "" in splits:
        at = int(row[item == splits.index("")][0])
        raise InputError(
            f'{table.describe_row(at)}: "{column[at]:.60}" is not train, dev (or validation) or '
            "test. Fix "
            f"it, or remove {option_name('split')} to use the rotating split."
        )
    return splits


def _derived_id(texts: Iterable[str]) -> str:
    return sha256("\x1f".join(texts).encode()).hexdigest()[:16]
