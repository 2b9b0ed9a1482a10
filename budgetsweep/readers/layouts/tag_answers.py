"""This module holds what the readers of multi-label tables share.

An answer is one person's response to one item: the set of tags that they ticked, which may be
empty. `tag_columns` and `tag_cells` extract answers, and `tags` chooses between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.items import find_items
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.limits import MAX_LABELS
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_VALUE_OF_WORD = {
    **dict.fromkeys(("true", "yes", "y", "x", "✓", "✔", "on", "checked", "accept"), 1.0),
    **dict.fromkeys(("false", "no", "n", "off", "unchecked", "reject", "-"), 0.0),
}
_MAX_ANSWERS = MAX_LABELS / 20


class Answer(NamedTuple):
    """One person's response to one item of a multi-label task.

    Attributes:
        row: The table row that it came from, or the first of several.
        annotator: Who gave it, or an empty string.
        tags: The tags that were ticked, spelt as in the file.
    """

    row: int
    annotator: str
    tags: list[str]


@dataclass(frozen=True)
class TagAnswers:
    """All the answers in a multi-label table.

    Attributes:
        answers: The answers.
        declared_tags: The tags that the table itself lists, in its order, ticked or not.
        is_certain: Whether the table could be nothing but multi-label.
        rows_are_ticks: Whether each row was one tick, so that an answer without any had no row.
    """

    answers: list[Answer]
    declared_tags: Sequence[str]
    is_certain: bool
    rows_are_ticks: bool = False


class TagTable:
    """A multi-label table, with each row's annotator and its item's number of answers.

    Args:
        table: The table.
        roles: Which columns hold the id, the texts, the annotator and the total. The labels'
            columns need not be known yet.
        spec: The user's reading options.

    Attributes:
        annotator_of_row: Each row's cell in the annotator column, or empty strings without one.
        total_of_row: How many answers each row's item has, or None if no total is given.

    Raises:
        InputError: If the totals are not whole numbers, or add up to too many answers, or if
            `bins` has several cuts or comes with a total.
    """

    def __init__(self, table: Table, roles: Roles, spec: DataSource) -> None:
        self.table = table
        self.roles = roles
        self.spec = spec
        if roles.annotator:
            self.annotator_of_row = table[roles.annotator].cells()
        else:
            self.annotator_of_row = [""] * len(table)
        self.total_of_row = _read_totals(table, roles, spec)
        self._mapped_cells = {cells.label_key(old): new for old, new in spec.label_map.items()}
        if len(spec.bins) > 1 or (spec.bins and spec.total):
            raise InputError(
                f"{table.origin}: for tags, {option_name('bins')} is the lowest intensity that "
                f"counts as a tick. Give one number, and leave out {option_name('total')}."
            )

    def parse_tick(self, cell: str) -> float | None:
        """Read a cell that says whether a tag was ticked, how strongly, or by how many people.

        Args:
            cell: The cell's text. The option `label_map` applies to it first, and then `bins`.

        Returns:
            1 for a word such as `yes` or `x`, and 0 for one such as `no` or one that is mapped to
            nothing. A number gives its value, or with a cut 1 from there up and 0 below. Any other
            text gives None.
        """
        cell = self._mapped_cells.get(cells.label_key(cell), cell) or "no"
        number = cells.parse_number(cell)
        if number is not None and self.spec.bins:
            return float(number >= self.spec.bins[0])
        return _VALUE_OF_WORD.get(fold(cell), number)

    def find_item_of_rows(self) -> list[int]:
        """Work out which item each row is about, without changing the table.

        Returns:
            Each row's item number, or -1 where it has no text or id.
        """
        return find_items(self.table.copy(), self.roles).item_of_row.tolist()


def _read_totals(table: Table, roles: Roles, spec: DataSource) -> np.ndarray | None:
    """Read how many people answered each row's item, in a multi-label table.

    Args:
        table: The table that is being read.
        roles: What the columns hold. Its `total` is the column of those numbers, if there is one.
        spec: The user's reading options, whose `total` is otherwise one number for all rows.

    Returns:
        A whole number for each row, as floats, or None if neither is given.

    Raises:
        InputError: If one is not a whole number, or their sum is negative or over ten million.
    """
    if roles.total:
        totals = cells.as_numbers(table[roles.total])
    elif spec.total:
        totals = np.full(len(table), cells.parse_number(spec.total) or 0)
    else:
        return None
    if not 0 <= totals.sum() <= _MAX_ANSWERS or (totals % 1).any():
        raise InputError(
            f"{table.origin}: {option_name('total')} should be each item's number of answers."
        )
    return totals


def several_ticks_are_common(has_several: Sequence[bool] | np.ndarray) -> bool:
    """Tell whether enough answers have several ticks to show that a task is multi-label.

    A stray answer with two ticks is more likely a slip in a task that wants one.

    Args:
        has_several: For each answer, which is one person's response to one item, whether it ticks
            more than one tag.

    Returns:
        Whether at least two answers do, and at least 1% of them.
    """
    return bool(np.sum(has_several) >= max(2, len(has_several) / 100))
