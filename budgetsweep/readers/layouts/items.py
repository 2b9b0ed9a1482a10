"""This module works out which rows belong to which item, and each item's id, group and split."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from budgetsweep.data.annotations import SPLITS
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.table import Column, Table, joint_codes

_SPLIT_OF_WORD = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")


@dataclass(frozen=True)
class Items:
    """The items of a table, numbered from 0.

    Attributes:
        item_of_row: Each row's item, or -1 where the row has no text or id to go by.
        ids: Each item's id. Where the file gives none, it is a hash of the texts.
        text_row: For each item, the row that its texts are taken from.
    """

    item_of_row: np.ndarray
    ids: list[str]
    text_row: np.ndarray


def find_items(table: Table, roles: Roles) -> Items:
    """Group a table's rows into items, by their id or else by their texts.

    If an id has several texts, each becomes an item of its own.

    Args:
        table: The table. Its texts are normalised in place, and it gains a note if an id has
            several texts.
        roles: Which columns hold the id and the texts. With neither, each row is an item.

    Returns:
        Each row's item or -1, and each item's id and the row of its texts. One item may stand for
        the empty id or text, and then no row points to it.

    Raises:
        InputError: If the table has a row for each label, and neither id nor text.
    """
    for name in roles.text + roles.choices:
        table.columns[name] = _normalise_texts(table[name])
    text_columns = [table[name] for name in roles.text + roles.choices]
    ids = normalise_ids(table[roles.id]) if roles.id else None
    if not text_columns:
        if ids is None and roles.layout == "long":
            raise InputError(
                f"{table.origin}: no column says which item a row is about. Name it with "
                f"{option_name('id')} or {option_name('text')}."
            )
        if ids is None:
            ids = Column.from_cells(range(1, len(table) + 1))
        item_of_row = np.where(ids.is_blank(), -1, ids.codes)
        return Items(item_of_row, ids.values, first_positions(ids.codes))

    text_codes = joint_codes(text_columns)
    has_no_text = np.logical_and.reduce([column.is_blank() for column in text_columns])
    if ids is None:
        rows = first_positions(text_codes)
        texts = zip(*(column.cells(rows) for column in text_columns), strict=True)
        return Items(np.where(has_no_text, -1, text_codes), list(map(_id_from_texts, texts)), rows)
    rows = first_positions(ids.codes)
    all_have_ids = len(ids.filled_values) == len(ids.values)
    if all_have_ids and (text_codes[rows][ids.codes] == text_codes).all():
        return Items(np.where(has_no_text, -1, ids.codes), ids.values, rows)
    return _reconcile_ids_and_texts(table, ids, text_columns)


def _reconcile_ids_and_texts(table: Table, ids: Column, text_columns: list[Column]) -> Items:
    """Find the items where some rows lack an id or a text, or one id has several texts.

    A row that lacks one of the two joins the item that has the other, if there is just one. Failing
    that, a row without a text has no item, and one without an id gets a hash of its texts. Each of
    an id's different texts becomes an item, called `id#hash`. An id's texts that differ only in
    case, spacing, or the style of quotes and dashes count as one.

    Args:
        table: The table, which gains a note if an id has several texts.
        ids: Each row's id, which may be empty.
        text_columns: The columns of the texts and of any choices.

    Returns:
        Each row's item or -1, and each item's id and the row of its texts.
    """
    pair_of_row = joint_codes([ids, *text_columns])
    pair_rows = first_positions(pair_of_row)
    pair_ids = ids.cells(pair_rows)
    pair_texts = list(zip(*(column.cells(pair_rows) for column in text_columns), strict=True))
    pair_keys = [
        tuple("".join(fold(text).translate(_PLAIN_PUNCTUATION).split()) for text in texts)
        for texts in pair_texts
    ]
    keys_of_id: dict[str, set[tuple[str, ...]]] = {}
    ids_of_key: dict[tuple[str, ...], set[str]] = {}
    for item_id, text_key in zip(pair_ids, pair_keys, strict=True):
        if item_id and any(text_key):
            keys_of_id.setdefault(item_id, set()).add(text_key)
            ids_of_key.setdefault(text_key, set()).add(item_id)

    item_of_pair = np.full(len(pair_rows), -1)
    item_of_id: dict[str, int] = {}
    text_row = []
    # Sorted, so that the spelling that is kept does not depend on row order. Gaps come last.
    pairs_by_text = sorted(
        range(len(pair_rows)), key=lambda pair: (not any(pair_texts[pair]), pair_texts[pair])
    )
    for pair in pairs_by_text:
        item_id = pair_ids[pair]
        text_key = pair_keys[pair]
        if not any(text_key) and len(keys_of_id.get(item_id, ())) != 1:
            continue
        if not item_id and len(ids_of_key.get(text_key, ())) == 1:
            [item_id] = ids_of_key[text_key]
        if not item_id:
            item_id = _id_from_texts(pair_texts[pair])
        elif len(keys_of_id[item_id]) > 1:
            item_id = f"{item_id}#{_id_from_texts(text_key)[:8]}"
        if item_id not in item_of_id:
            item_of_id[item_id] = len(item_of_id)
            text_row.append(pair_rows[pair])
        item_of_pair[pair] = item_of_id[item_id]
    if clashes := sorted(item_id for item_id, keys in keys_of_id.items() if len(keys) > 1):
        table.notes.append(
            f'Ids with more than one text: {len(clashes):,}, such as "{clashes[0]:.40}". Each '
            "text was made an item of its own."
        )
    return Items(item_of_pair[pair_of_row], list(item_of_id), np.array(text_row, dtype=np.int64))


def _id_from_texts(texts: Iterable[str]) -> str:
    """Return an id for an item that has none: 16 hexadecimal digits of its texts' SHA-256."""
    return sha256("\x1f".join(texts).encode()).hexdigest()[:16]


def _normalise_texts(column: Column) -> Column:
    """Return a column with composed accents (NFC), and plain spaces for no-break ones.

    The argument is not changed. It is returned itself if no text would differ.
    """
    if all(map(str.isascii, column.values)):
        return column
    texts = [unicodedata.normalize("NFC", text).replace("\xa0", " ") for text in column.values]
    return column if texts == column.values else Column.from_codes(column.codes, texts)


def normalise_ids(column: Column) -> Column:
    """Restore whole-number ids that went through floating point, so that `7.0` is `7`.

    Args:
        column: A column of ids.

    Returns:
        A new column without the endings `.0`, if some id has one and all are whole numbers or
        empty. Otherwise the same column. `007` and `1.10` stay.
    """
    if ".0" not in "".join(column.values):
        return column
    if not all(re.fullmatch(r"-?\d*(\.0)?", value) for value in column.values):
        return column
    return column.map(lambda value: value.removesuffix(".0"))


def first_positions(codes: np.ndarray) -> np.ndarray:
    """Find where each code first occurs.

    Args:
        codes: Whole numbers from 0 up.

    Returns:
        For each number up to the largest, its first position, or `len(codes)` if it never occurs.
    """
    first = np.full(int(codes.max(initial=-1)) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def parse_split_name(value: str) -> str:
    """Tell which split a cell or a file name stands for.

    Args:
        value: Text such as `Validation` or `snli_train.csv`. Only what follows its last colon
            is read.

    Returns:
        `train`, `dev` or `test`, or an empty string if it names none of them, or several.
    """
    words = re.findall("[a-z]+", value.rpartition(":")[2].lower())
    splits = {_SPLIT_OF_WORD[word] for word in words if word in _SPLIT_OF_WORD}
    return splits.pop() if len(splits) == 1 else ""


def read_groups(table: Table, name: str, item: np.ndarray, row: np.ndarray) -> tuple[str, ...]:
    """Read from a column each item's group, such as its document, whose items share a fold.

    Args:
        table: The table, which gains a note if an item's rows are in several groups.
        name: The column of groups.
        item: Each label's item, numbered from 0.
        row: Each label's row in the table. Only these rows are read.

    Returns:
        Each item's group, which is the first by name if it has several, and empty if it has none.
    """
    column = normalise_ids(table[name])
    return _value_per_item(table, column, item, row, sorted(column.filled_values), "group")


def read_splits(table: Table, name: str, item: np.ndarray, row: np.ndarray) -> tuple[str, ...]:
    """Read from a column whether each item is for training, dev or test.

    Args:
        table: The table, which gains a note if an item's rows are in several splits.
        name: The column of splits.
        item: Each label's item, numbered from 0.
        row: Each label's row in the table. Only these rows are read.

    Returns:
        `train`, `dev` or `test` for each item, which is the first of these if it has several.

    Raises:
        InputError: If none of an item's rows names a split.
    """
    column = table[name]
    splits = _value_per_item(table, column.map(parse_split_name), item, row, list(SPLITS), "split")
    if "" in splits:
        bad_row = int(row[item == splits.index("")][0])
        raise InputError(
            f'{table.describe_row(bad_row)}: "{column[bad_row]:.60}" is not train, dev (or '
            f"validation) or test. Fix it, or remove {option_name('split')} to use the rotating "
            "split."
        )
    return splits


def _value_per_item(
    table: Table,
    column: Column,
    item: np.ndarray,
    row: np.ndarray,
    preference: list[str],
    noun: str,
) -> tuple[str, ...]:
    """Give each item one value of a column, from the rows that hold its labels.

    Args:
        table: The table, which gains a note if an item's rows have different values.
        column: The column, with a value for each row of the table.
        item: Each label's item, numbered from 0.
        row: Each label's row in the table.
        preference: All values that the column may have, but the empty one. Where an item's rows
            differ, the value that is first here is taken.
        noun: What the note calls a value: "group" or "split".

    Returns:
        A value for each item, which is empty if all of its rows are.
    """
    gap_rank = len(preference)
    rank_of_value = {value: rank for rank, value in enumerate([*preference, ""])}
    ranks = np.array([rank_of_value[value] for value in column.values])[column.codes[row]]
    best_rank = np.full(int(item.max()) + 1, gap_rank)
    np.minimum.at(best_rank, item, ranks)
    if mixed_items := len(np.unique(item[(ranks != best_rank[item]) & (ranks < gap_rank)])):
        choice = "first of train, dev and test." if noun == "split" else "first by name."
        table.notes.append(
            f"Items whose rows are in more than one {noun}: {mixed_items:,}. Each was put in the "
            f"{choice}"
        )
    return tuple(np.array([*preference, ""], dtype=object)[best_rank])
