"""This module finds the item that a delivered row is about, after a trip through other programs.

Labelling tools and spreadsheets rename columns, round long ids and tidy texts. So a list for
annotators carries a token for each item, and a row is matched by its text, its token or its id.
"""

import html
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.hashing import digest
from budgetsweep.readers import names
from budgetsweep.readers.layouts.dialogues import write_out_turns
from budgetsweep.readers.table import Column, Table
from budgetsweep.spreadsheet import unescape_formula

TOKEN_COLUMN = "budgetsweep_id"
"""The column of a list for annotators that holds each row's `item_token`."""

_TOKEN = re.compile("bs-[0-9a-f]{14}", re.I)
_NUMBER = re.compile(r"\d{1,40}([.,]\d+)?([eE]\+?\d\d?)?", re.ASCII)
_SAMPLED_ITEMS = 5_000
_SAMPLED_CELLS = 200
"""A column of texts is told by comparing this many of its values with that many items' texts."""
_SPREADSHEET_DIGITS = 15
"""The significant digits of a number that a spreadsheet keeps."""


def item_token(name: str, texts: Sequence[str]) -> str:
    """Make an item's token: an id that no tool takes for its own, and no spreadsheet for a number.

    Args:
        name: The item's id.
        texts: The item's text fields.

    Returns:
        "bs-" and 14 hexadecimal digits of a hash of both.
    """
    return f"bs-{digest(name, texts)[:14]}"


def find_token_column(table: Table) -> str | None:
    """Find the column of item tokens, by its name, or by its values where a vendor has renamed it.

    A token is the id, "bs-" and 14 hexadecimal digits, that `budgetsweep next` gives each item in a
    list for annotators.

    Args:
        table: Any table.

    Returns:
        The name of the first column whose name holds `budgetsweep_id`, in any spelling, or whose
        first filled cell is a token. It is None if there is none.
    """
    for name, column in table.columns.items():
        starts_with_token = column.filled_values and _TOKEN.fullmatch(column.filled_values[0])
        if starts_with_token or names.name_key(TOKEN_COLUMN) in names.name_key(name):
            return name
    return None


def has_item_tokens(table: Table) -> bool:
    """Tell whether a table comes from a list that `budgetsweep next` wrote for annotators.

    Args:
        table: Any table.

    Returns:
        Whether it has that list's column of item ids, `budgetsweep_id`, even if renamed, and under
        a tenth of that column's cells are blank.
    """
    column = find_token_column(table)
    return column is not None and table[column].is_blank().mean() < 0.1


class _IdEvidence(NamedTuple):
    """How well a column fits as the column of item ids. Greater is better, field by field.

    Attributes:
        ordered_matches: How many of its rows name an item that was ordered.
        has_expected_name: Whether it is called "id", or as the pilot's id column is.
        matches: How many of its rows name any item.
    """

    ordered_matches: int
    has_expected_name: bool
    matches: int


class ItemFinder:
    """An index of a dataset's items, which matches the rows of a delivery to them.

    Where a text or a damaged id fits several items, one that was ordered wins.

    Args:
        items: All the items that a row could be about.
        ordered: The ids of those for which labels were ordered. Unknown ids are ignored.

    Examples:
        >>> import budgetsweep as bs
        >>> items = bs.load("pilot.csv")
        >>> texts = Column.from_texts([items.texts["text"][2].upper(), "Nothing that we know."])
        >>> table = Table("delivery.csv", {"text": texts}, row_numbers=np.array([2, 3]))
        >>> ItemFinder(items, ordered=[items.ids[2]]).find(table).tolist()
        [2, -1]
    """

    def __init__(self, items: Annotations, ordered: Iterable[str]) -> None:
        self._items = items
        self._item_of_id = {item_id: item for item, item_id in enumerate(items.ids)}
        self._ordered_items = sorted(
            {self._item_of_id[item_id] for item_id in ordered if item_id in self._item_of_id}
        )
        self._texts = list(zip(*items.texts.values(), strict=True))

    def find(self, table: Table, id_names: Sequence[str] = ()) -> np.ndarray:
        """Match each row of a table to an item.

        A label follows the text that the annotator was shown, so the text decides first: exactly,
        or else without case, spacing and punctuation. Rows that are left are matched by their
        token, which is the `budgetsweep_id` that an item got when it was sent out, and then by
        their id.

        Args:
            table: A file of labels that came back. It is not changed.
            id_names: Names, besides "id", that the column of ids is expected to have.

        Returns:
            For each row, its item's position in the dataset, or -1 if no single item fits.

        Raises:
            InputError: If two columns fit the ids equally well, but name different items.
        """
        item_of_row = self._match_by_text(table)
        if token_column := find_token_column(table):
            by_token = self._match_by_token(table[token_column])
            item_of_row = np.where(item_of_row < 0, by_token, item_of_row)
        if -1 in item_of_row:
            by_id = self._match_by_id(table, item_of_row, id_names)
            item_of_row = np.where(item_of_row < 0, by_id, item_of_row)
        return item_of_row

    def _match_by_text(self, table: Table) -> np.ndarray:
        """Match each row of a table to an item by all of its text fields.

        The exact texts are tried first, and then the texts without case, spacing, punctuation and
        HTML's escapes. Items for which labels were ordered win over others with the same texts.

        Returns:
            Each row's item as its position in the dataset, or -1 if none fits or several do. All
            are -1 if no column is found for one of the text fields.
        """
        columns = []
        for field in self._items.texts:
            name = self._find_text_column(table, field)
            if name is None:
                return np.full(len(table), -1)
            columns.append(table[name].map(unescape_formula))
        row_texts = list(zip(*(column.cells() for column in columns), strict=True))
        item_of_texts = {}
        for texts in set(row_texts):
            item = self._exact_text_index.get(texts, -1)
            if item < 0:
                item = self._simplified_text_index.get(tuple(map(_simplify_text, texts)), -1)
            item_of_texts[texts] = item
        return np.array([item_of_texts[texts] for texts in row_texts], dtype=np.int64)

    def _find_text_column(self, table: Table, field: str) -> str | None:
        """Find the column of a table that holds one of the items' text fields.

        A column scores a point for each of its first 200 distinct values that is such a text,
        ignoring case, spacing and punctuation, and half a point for having the field's name. The
        texts are those of the first 5,000 items and of all for which labels were ordered.

        Args:
            table: A file of labels that came back.
            field: The field's name in the dataset, such as "premise".

        Returns:
            The name of the column with the highest score, or None if all score 0.
        """
        texts = self._items.texts[field]
        sample = {_simplify_text(texts[item]) for item in self._ordered_items}
        sample.update(map(_simplify_text, texts[:_SAMPLED_ITEMS]))
        scores: dict[str, float] = {}
        for name, column in table.columns.items():
            cells = column.filled_values[:_SAMPLED_CELLS]
            scores[name] = sum(_simplify_text(cell) in sample for cell in cells)
            if names.name_key(names.leaf_name(name)) == names.name_key(field):
                scores[name] += 0.5
        if not any(scores.values()):
            return None
        return max(scores, key=scores.__getitem__)

    def _match_by_token(self, tokens: Column) -> np.ndarray:
        """Match rows to items by the `budgetsweep_id` that each item got when it was sent out.

        Args:
            tokens: The column of those ids, in any case.

        Returns:
            Each row's item as its position in the dataset, or -1. Only items for which labels were
            ordered can match.
        """
        item_of_token = {
            item_token(self._items.ids[item], self._texts[item]): item
            for item in self._ordered_items
        }
        return _look_up_cells(tokens, lambda cell: item_of_token.get(cell.lower(), -1))

    def _match_by_id(
        self, table: Table, matched_so_far: np.ndarray, id_names: Sequence[str]
    ) -> np.ndarray:
        """Match each row of a table to an item by the likeliest column of ids.

        The candidates are the columns that are named like ids, but not like annotators'. A tool's
        own numbers may look like our ids, so a column is passed over if it contradicts
        `matched_so_far` on over a tenth of the rows that both match. The best has the most rows of
        items for which labels were ordered, then an expected name, then the most rows of any item.

        Args:
            table: A file of labels that came back.
            matched_so_far: Each row's item by its text or its `budgetsweep_id`, or -1.
            id_names: Names, besides "id", that the column is expected to have.

        Returns:
            Each row's item by that column alone, as its position in the dataset, or -1. All are -1
            if there is no candidate.

        Raises:
            InputError: If the two best columns tie, but name different items.
        """
        expected_keys = {names.name_key(names.leaf_name(name)) for name in (*id_names, "id")}
        items_by_column: dict[str, np.ndarray] = {}
        evidence: dict[str, _IdEvidence] = {}
        for name, column in table.columns.items():
            key = names.name_key(names.leaf_name(name))
            is_named_as_id = key in expected_keys or key in names.ID or names.ANY_ID.fullmatch(name)
            if not is_named_as_id or names.ANNOTATOR_ID.fullmatch(key):
                continue
            item_of_row = _look_up_cells(column, self._item_with_id)
            is_comparable = (item_of_row >= 0) & (matched_so_far >= 0)
            if (item_of_row != matched_so_far)[is_comparable].sum() > is_comparable.sum() / 10:
                continue
            items_by_column[name] = item_of_row
            evidence[name] = _IdEvidence(
                ordered_matches=int(np.isin(item_of_row, self._ordered_items).sum()),
                has_expected_name=key in expected_keys,
                matches=int((item_of_row >= 0).sum()),
            )
        if not evidence:
            return np.full(len(table), -1)

        best, *others = sorted(evidence, key=evidence.__getitem__, reverse=True)
        is_tied = others and evidence[best] == evidence[others[0]]
        if is_tied and (items_by_column[best] != items_by_column[others[0]]).any():
            raise InputError(
                f'{table.origin}: "{best}" and "{others[0]}" could each hold your ids. '
                f"Name the right one with {option_name('id')}."
            )
        return items_by_column[best]

    def _item_with_id(self, cell: str) -> int:
        """Look an item up by an id that a spreadsheet may have changed.

        The id is tried as it is, then without an apostrophe that guards against formulas, and then
        as a number that has lost leading zeros or been rounded. For such a number, items for which
        labels were ordered win over others.

        Args:
            cell: The id as a file has it.

        Returns:
            The item's position in the dataset, or -1 if none fits or several do.
        """
        item = self._item_of_id.get(cell, self._item_of_id.get(unescape_formula(cell), -1))
        if item < 0 and _NUMBER.fullmatch(cell):
            return self._numeric_id_index.get(Decimal(cell.replace(",", ".")), -1)
        return item

    @cached_property
    def _exact_text_index(self) -> dict[Hashable, int]:
        """A mapping from an item's tuple of texts to its position in the dataset.

        Items for which labels were ordered win over others with the same texts. If that leaves
        several, the position is -1.
        """
        return self._build_index(lambda item: [self._texts[item]])

    @cached_property
    def _simplified_text_index(self) -> dict[Hashable, int]:
        """A mapping from an item's tuple of simplified texts to its position in the dataset.

        The texts are without case, spacing, punctuation and HTML's escapes. Items for which labels
        were ordered win over others with the same key. If that leaves several, the position is -1.
        """
        return self._build_index(lambda item: [tuple(map(_simplify_text, self._texts[item]))])

    @cached_property
    def _numeric_id_index(self) -> dict[Hashable, int]:
        """A mapping from each number that a spreadsheet may make of an id to the item's position.

        It covers the ids that are all digits, which may lose leading zeros or be rounded. Items for
        which labels were ordered win over others with the same number. If that leaves several, the
        position is -1.
        """
        return self._build_index(lambda item: _spreadsheet_roundings(self._items.ids[item]))

    def _build_index(self, keys_of: Callable[[int], Iterable[Hashable]]) -> dict[Hashable, int]:
        """Index all items of the dataset under keys that a function gives.

        Args:
            keys_of: It takes an item's position in the dataset, and returns that item's keys.

        Returns:
            The item's position for each key. Items for which labels were ordered win over others
            with the same key. If that leaves several, the position is -1.
        """

        def index_items(items: Iterable[int]) -> dict[Hashable, int]:
            """Map each key of some items to the position of the item that has it.

            Args:
                items: The items' positions in the dataset. `keys_of` gives each one's keys.

            Returns:
                The mapping, with -1 for a key that several of these items share.
            """
            index: dict[Hashable, int] = {}
            for item in items:
                for key in keys_of(item):
                    index[key] = item if index.get(key, item) == item else -1
            return index

        return index_items(range(len(self._items))) | index_items(self._ordered_items)


def _look_up_cells(column: Column, find_item: Callable[[str], int]) -> np.ndarray:
    """Look up the item that each cell of a column names.

    Args:
        column: A column of items' ids.
        find_item: It turns a cell into an item's position, or -1. It is called once for each
            distinct value that is not blank.

    Returns:
        An array with each row's item, which is -1 for a blank cell.
    """
    return np.array([find_item(cell) if cell else -1 for cell in column.values])[column.codes]


def _simplify_text(text: str) -> str:
    """Reduce a text to its letters and digits in lower case, after decoding HTML's escapes.

    Texts then compare equal whatever an editor did to their case, spacing and punctuation. A text
    of which nothing would be left is returned as it is. A list of turns is written out first.
    """
    return re.sub(r"[\W_]+", "", fold(html.unescape(write_out_turns(text)))) or text


def _spreadsheet_roundings(item_id: str) -> set[Decimal]:
    """List the numbers that a spreadsheet may turn an id into.

    A spreadsheet drops leading zeros and keeps 15 digits. It shows a number of more than 11 digits
    with an exponent, and may save only the 6 or 3 digits that it shows.

    Returns:
        The exact number, the number cut to 15 digits, the nearest float, and for more than 11
        digits the number rounded to 15, 6 and 3. The set is empty unless the id is all digits, and
        at most 40.
    """
    if not (item_id.isascii() and item_id.isdigit() and len(item_id) <= 40):
        return set()
    value = Decimal(item_id)
    digits = item_id.lstrip("0") or "0"
    truncated = digits[:_SPREADSHEET_DIGITS].ljust(len(digits), "0")
    spellings = [digits, truncated, repr(float(value))]
    if len(digits) > 11:
        spellings += [f"{value:.{shown - 1}e}" for shown in (_SPREADSHEET_DIGITS, 6, 3)]
    return set(map(Decimal, spellings))
