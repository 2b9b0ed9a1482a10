"""This module reads multi-label tables whose cells each say yes or no to a tag, or count yeses."""

import math
import re
from collections import Counter
from collections.abc import Hashable
from itertools import combinations

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.counts import class_of_column
from budgetsweep.readers.layouts.tag_answers import (
    Answer,
    TagAnswers,
    TagTable,
    several_ticks_are_common,
)
from budgetsweep.readers.limits import MAX_CLASSES
from budgetsweep.readers.table import count_distinct, format_names

_MAX_DISTINCT_COUNTS = 200
_MAX_COUNT_WITHOUT_TOTAL = 100
_MOST_OFFERED_CUTS = 4
_TWO_PART_NAMES = (
    r"(.+)[ _.:-]+([^ _.:-]+)",
    r"([^ _.:-]+)[ _.:-]+(.+)",
    r"(.+)[ _.:-]+(\w+?[ _]\d+)",
    r"(\w+?[ _]\d+)[ _.:-]+(.+)",
    r"(\D+)(\d+)",
)
"""Ways to split a column's name into a tag and an annotator, who may come first or last."""


def is_tick_column(source: TagTable, name: str) -> bool:
    """Tell whether a column says yes or no to a tag, or counts the people who said yes.

    Args:
        source: The table, with any total, which is an item's number of answers.
        name: The column's name.

    Returns:
        Whether over 90% of its filled cells are a yes, a no, or a whole number from 0 to the
        largest total, or to 100 without one. It also needs a zero, a no or an empty cell, or else 1
        as its largest count, and at most 200 distinct values. A stray cell is refused later, and
        must not make the whole tag vanish.
    """
    column = source.table[name]
    if not 0 < len(column.filled_values) <= _MAX_DISTINCT_COUNTS:
        return False
    values = np.nan_to_num(_tick_values(source, name, gap=0), nan=-1, posinf=-1, neginf=-1)
    largest = _MAX_COUNT_WITHOUT_TOTAL if source.total_of_row is None else source.total_of_row.max()
    is_count = (values % 1 == 0) & (values >= 0) & (values <= largest)
    is_mostly_counts = is_count[~column.is_blank()].mean() > 0.9
    return bool(is_mostly_counts and (0 in values or values[is_count].max() == 1))


def find_tag_name_column(source: TagTable, candidates: list[str]) -> str | None:
    """Find the column that says which tag a row is about.

    Args:
        source: The table, with the columns that tell its items apart.
        candidates: The names of the columns to consider.

    Returns:
        The first with 2 to 1,000 distinct values in which over 60% of all pairs of an item and a
        value have a row. It is None if there is none, or the table has neither id nor texts.
    """
    table = source.table
    item_columns = source.roles.item_columns
    if not item_columns:
        return None
    item_count = count_distinct(table, item_columns)
    for name in candidates:
        tag_count = len(table[name].filled_values)
        if (
            1 < tag_count <= MAX_CLASSES
            and count_distinct(table, [*item_columns, name]) > 0.6 * item_count * tag_count
        ):
            return name
    return None


def read_row_per_tag(source: TagTable, tag_column: str, tick_columns: list[str]) -> TagAnswers:
    """Extract the answers of a table that has a row for each item and tag.

    An answer is the tags that one person ticked on one item. A count of yeses does not say who
    ticked, so it is spread over as many anonymous answers as the total says.

    Args:
        source: The table, with each row's annotator and any total, an item's number of answers.
        tag_column: The column that says which tag a row is about.
        tick_columns: A column for each annotator, or a single one. That holds one person's yes or
            no, or, where there is a total, the number of yeses.

    Returns:
        The answers and the tags, never marked as certainly multi-label. A person's first rows for
        each of an item's tags make one answer, their second rows the next, and so on.

    Raises:
        InputError: If a cell is no yes, no or count, there are counts without a total, or an answer
            does not cover every tag.
    """
    table = source.table
    item_of_row = source.find_item_of_rows()
    first_spelling: dict[str, str] = {}
    tag_of_row = (
        table[tag_column].map(lambda tag: first_spelling.setdefault(cells.label_key(tag), tag))
    ).cells()
    tags = list(dict.fromkeys(tag_of_row))
    values = _tick_matrix(source, tick_columns)

    answers: dict[Hashable, tuple[Answer, set[str]]] = {}
    times_asked: Counter[Hashable] = Counter()
    for row, (item, tag) in enumerate(zip(item_of_row, tag_of_row, strict=True)):
        if len(tick_columns) > 1:
            responses = list(zip(tick_columns, values[row], strict=True))
        elif source.total_of_row is None:
            responses = [(source.annotator_of_row[row], values[row, 0])]
        else:
            # A count does not say who ticked, so each tag's yeses start at a different answer.
            total = int(source.total_of_row[row])
            offset = tags.index(tag)
            responses = [("", (slot + offset) % total < values[row, 0]) for slot in range(total)]
        for annotator, tick in responses:
            if np.isnan(tick):
                continue
            times_asked[item, tag, annotator] += 1
            key = (item, annotator, times_asked[item, tag, annotator])
            answer, covered_tags = answers.setdefault(key, (Answer(row, annotator, []), set()))
            covered_tags.add(tag)
            if tick:
                answer.tags.append(tag)

    for answer, covered_tags in answers.values():
        if missing := [tag for tag in tags if tag not in covered_tags]:
            raise Doubt(
                f'{table.describe_row(answer.row)}: this answer says nothing of "{missing[0]}", '
                "and each must cover all tags.",
                {"skip": [*source.spec.skip, f"{tag_column}!={missing[0]}"], "multi_label": None},
                advice=f"{option_name('skip')} can leave out all rows but one tag's.",
            )
    return TagAnswers([answer for answer, _ in answers.values()], tags, is_certain=False)


def read_column_per_tag(source: TagTable, columns: list[str]) -> TagAnswers:
    """Extract the answers of a table that has a column for each tag, or for each tag and person.

    An answer is the tags that one person ticked on one item.

    Args:
        source: The table. Where it has a total, an item's number of answers, a cell counts the
            people who ticked the tag.
        columns: The columns, such as `insult` and `threat`, or `insult_1` and `insult_2`.

    Returns:
        The tags, and an answer for each row and person, or as many for each row as its total says.
        If a no is written out anywhere, cells that are all empty make no answer. The table is
        marked as certainly multi-label if the names pair tags with people, or if annotators are
        named and at least two rows, and 1% of them, have several ticks.

    Raises:
        InputError: If a cell is no yes, no or count, or there are counts without a total.
    """
    values = _tick_matrix(source, columns)
    totals = source.total_of_row
    positions_by_annotator = _split_by_annotator(columns, values) if totals is None else None
    if positions_by_annotator:
        is_certain = True
    else:
        positions = {class_of_column(name): position for position, name in enumerate(columns)}
        positions_by_annotator = {"": positions}
        has_several = np.nansum(values, axis=1) > 1
        is_certain = any(source.annotator_of_row) and several_ticks_are_common(has_several)

    answers = []
    for row, row_values in enumerate(values.tolist()):
        for annotator, positions in positions_by_annotator.items():
            yes_counts = {tag: row_values[position] for tag, position in positions.items()}
            if all(map(math.isnan, yes_counts.values())):
                continue
            total = 1 if totals is None else int(totals[row])
            # A count does not say who ticked, so each tag's yeses start at a different answer.
            for slot in range(total):
                ticked = [
                    tag
                    for offset, (tag, yes_count) in enumerate(yes_counts.items())
                    if (slot + offset) % total < yes_count
                ]
                answers.append(Answer(row, annotator or source.annotator_of_row[row], ticked))
    tags = list(next(iter(positions_by_annotator.values())))
    return TagAnswers(answers, tags, is_certain)


def _tick_values(source: TagTable, name: str, gap: float) -> np.ndarray:
    """Read a column that says whether a tag was ticked, or by how many people.

    Args:
        source: The table, with its reading options.
        name: The column's name. A cell that repeats it counts as a tick.
        gap: The value to give an empty cell.

    Returns:
        A float for each row: 1 for a yes, 0 for a no, a number's value, and NaN for any other text.
    """
    column = source.table[name]
    tag_name = fold(names.leaf_name(name))
    values: list[float | None] = []
    for cell in column.values:
        if not cell:
            values.append(gap)
        elif fold(cell) == tag_name:  # Some tools write a box's name where it is ticked.
            values.append(1.0)
        else:
            values.append(source.parse_tick(cell))
    return np.array(values, dtype=float)[column.codes]


def _tick_matrix(source: TagTable, columns: list[str]) -> np.ndarray:
    """Read and check columns that say whether a tag was ticked, or by how many people.

    Args:
        source: The table, with any total, which is an item's number of answers.
        columns: The columns' names.

    Returns:
        Rows × columns of floats: 1 for a yes, 0 for a no, or a count. If a no or a zero is written
        out anywhere, an empty cell is no answer and gives NaN. Otherwise it gives 0.

    Raises:
        InputError: If a filled cell is no yes, no or whole number from 0 to its row's total, or no
            cell reaches the cut of `bins`.
        Doubt: If a number is above 1, and there is no total or each row is one person's.
    """
    table = source.table
    values = np.column_stack([_tick_values(source, name, np.nan) for name in columns])
    is_filled = np.column_stack([~table[name].is_blank() for name in columns])
    largest = np.inf if source.total_of_row is None else source.total_of_row[:, None]
    is_count = np.isfinite(values) & (values >= 0) & (values == values.round())
    bad_cells = np.argwhere(is_filled & ~(is_count & (values <= largest)))
    if len(bad_cells):
        row, position = bad_cells[0]
        name = columns[position]
        raise InputError(
            f'{table.describe_row(row)}: "{table[name][row]:.40}" under "{name}" is not a yes, a '
            "no or a count. Correct it, or if that column is not a tag, name the tags with "
            f"{option_name('label')}."
        )
    if np.nanmax(values) > 1 and (source.total_of_row is None or source.roles.annotator):
        cuts = np.unique(values[values > 0])[:_MOST_OFFERED_CUTS].tolist()
        raise Doubt(
            f"{table.origin}: {format_names(columns)} are not all yes or no. They may be "
            f"intensities, of which {option_name('bins')} gives the lowest that is a tick.",
            *({"bins": [cut], "total": None} for cut in cuts),
            advice="If they count the people who ticked, give each item's number of answers with "
            f"{option_name('total')}.",
        )
    if source.spec.bins and not np.nanmax(values):
        raise InputError(
            f"{table.origin}: no cell of {format_names(columns)} reaches {source.spec.bins[0]:g}, "
            f"from which a tag is ticked. If they are 0 and 1, set {option_name('bins')} to 1."
        )
    return values if (values == 0).any() else np.nan_to_num(values)


def _split_by_annotator(columns: list[str], values: np.ndarray) -> dict[str, dict[str, int]] | None:
    """Split columns' names into an annotator and a tag, if they pair every tag with every person.

    Args:
        columns: The names, such as `insult_1`, `insult_2`, `threat_1` and `threat_2`.
        values: Rows × columns of ticks, which help to tell which part of a name is the person.

    Returns:
        Annotator → tag → position in `columns`. It is None unless the names make a full grid of at
        least two of each.
    """
    for pattern in _TWO_PART_NAMES:
        matches = [re.fullmatch(pattern, name) for name in columns]
        if not all(matches):
            continue
        pairs = [match.groups() for match in matches if match]
        first_count = len({pair[0] for pair in pairs})
        second_count = len({pair[1] for pair in pairs})
        if min(first_count, second_count) < 2 or first_count * second_count != len(columns):
            continue
        annotator_part = _find_annotator_part(pairs, values)
        positions: dict[str, dict[str, int]] = {}
        for position, pair in enumerate(pairs):
            positions.setdefault(pair[annotator_part], {})[pair[1 - annotator_part]] = position
        return positions
    return None


def _find_annotator_part(pairs: list[tuple[str, ...]], values: np.ndarray) -> int:
    """Tell which part of the columns' two-part names is the annotator, and not the tag.

    If just one part has a digit in every name, it is that one. Otherwise it is the part for which
    columns that differ only in it correlate more, since people agree more than tags do.

    Args:
        pairs: The two parts of each column's name.
        values: Rows × columns of ticks, in which NaN counts as 0.

    Returns:
        0 for the first part, also in a tie, or 1 for the second.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num(np.corrcoef(np.nan_to_num(values).T))

    def evidence_of_people(part: int) -> tuple[bool, float]:
        """Weigh the signs that one part of the columns' two-part names is the annotator.

        Args:
            part: 0 for the first part, or 1 for the second.

        Returns:
            Whether it has a digit in every name, and the mean correlation of the ticks in columns
            whose names differ only in it.
        """
        is_numbered = all(re.search(r"\d", pair[part]) for pair in pairs)
        same_tag_correlations = [
            correlations[first, second]
            for first, second in combinations(range(len(pairs)), 2)
            if pairs[first][1 - part] == pairs[second][1 - part]
        ]
        return is_numbered, float(np.mean(same_tag_correlations))

    return 1 if evidence_of_people(1) > evidence_of_people(0) else 0
