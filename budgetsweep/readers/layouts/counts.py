"""This module recognises and reads the counts layout, which says how many chose each class.

The numbers may also be shares of a known total.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import LabelDoubt
from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.layouts.raw_labels import RawLabels
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.limits import MAX_CLASSES, MAX_LABELS
from budgetsweep.readers.names import columns_named, field_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, count_distinct, format_names

_COUNT_COLUMN = re.compile(
    r"(?:n|num|counts?|votes|p|prob|share|pct|percent)[ _.](.+)"
    r"|(.+)[ _.](?:counts?|votes|prob|share|pct|percent)",
    re.I,
)
"""A class's name with a prefix or a suffix that means a count or a share."""
_NOT_A_CLASS = re.compile("word|char|token|retweet|repl[yi]|favou?rite|follower|like|view", re.I)
"""What else a table of texts often counts."""
_MAX_SEARCHED_COLUMNS = 12
"""Among up to this many numeric columns, every run of neighbours is tried as the classes."""
_SHARE_TOLERANCE = 0.0101
"""How far a share may be from a whole number of labels, since it is usually rounded to 0.01."""


def class_of_column(name: str) -> str:
    """Tell which class a column of counts is named after.

    Args:
        name: The column's name.

    Returns:
        `positive` for `n_positive`, `positive votes`, `votes.positive` or `positive`.
    """
    match = _COUNT_COLUMN.fullmatch(name)
    if match:
        return match[1] or match[2]
    return names.leaf_name(name)


def possible_count_columns(table: Table, columns: list[str]) -> list[str]:
    """Select the columns that could hold counts.

    Args:
        table: The table.
        columns: The columns to consider.

    Returns:
        The names of the numeric ones, but not one that ends in the word "id" or is `year`.
    """
    return [
        name
        for name in columns
        if not names.ANY_ID.fullmatch(name)
        and fold(name) != "year"
        and cells.is_numeric(table[name])
    ]


def find_count_columns(
    table: Table, columns: list[str], label_columns: list[str], total: str | None, spec: DataSource
) -> list[str]:
    """Find the columns that surely hold a count or a share for each class.

    All numeric columns are tried together, then those that are named like `n_positive`, those
    that are named after the labels, and then, among at most 12, each run of neighbours. The first
    set wins for which `evidence_of_counts` has a reason. It is also enough that the labels are just
    their names.

    Args:
        table: The table, which gains a note that gives the evidence.
        columns: The columns to consider.
        label_columns: The columns that are named as labels, if any. The first must predict the
            largest count in 90% of the untied rows, as a majority label does, or else the numbers
            count other things.
        total: The name of a column that may give each row's number of labels, or None.
        spec: The reading options. Columns that are named after its `classes` need no evidence.

    Returns:
        The name of a column for each class, or an empty list if there is no such evidence.
    """
    numeric = possible_count_columns(table, columns)
    if not 2 <= len(numeric) <= MAX_CLASSES:
        return []
    class_keys = set(map(cells.label_key, spec.classes))
    of_classes = [name for name in numeric if cells.label_key(class_of_column(name)) in class_keys]
    if len(of_classes) == len(class_keys) > 1:
        return of_classes

    majority = table[label_columns[0]] if label_columns else None
    label_keys = cells.vocabulary(majority) if majority else set()
    of_labels = [name for name in numeric if cells.label_key(class_of_column(name)) in label_keys]
    named_as_counts = list(filter(_is_named_as_count, numeric))
    families: dict[str, list[str]] = {}
    for name in named_as_counts:
        families.setdefault(_affix(name), []).append(name)
    candidates = [numeric, named_as_counts, *families.values(), of_labels]
    if len(numeric) <= _MAX_SEARCHED_COLUMNS:
        candidates += [
            numeric[start : start + size]
            for size in range(len(numeric) - 1, 1, -1)
            for start in range(len(numeric) - size + 1)
        ]
    # A part of the columns that are named alike would lose a class.
    candidates = [
        candidate
        for candidate in candidates
        if not any(set(candidate) < set(family) for family in families.values())
    ]
    # Counts say more than the shares that a table may have beside them.
    with_fractions = {name for name in numeric if (cells.as_numbers(table[name]) % 1).any()}
    for candidate in sorted(candidates, key=lambda group: bool(with_fractions & set(group))):
        is_subset = candidate is not numeric
        reason = evidence_of_counts(table, candidate, total, is_subset)
        if not reason and candidate == of_labels and len(of_labels) == len(label_keys) > 1:
            reason = "the labels name them"
        if reason and (not majority or _follows_largest_count(majority, table, candidate)):
            table.notes.append(f"{len(candidate)} columns were read as one class each: {reason}.")
            return candidate
    return []


def runs_with_a_total(table: Table, numeric: list[str]) -> Iterator[tuple[list[str], str]]:
    """Find the runs of neighbouring columns that add up to another column, whatever it is called.

    Args:
        table: The table.
        numeric: The names of its numeric columns, of which the first 24 are searched.

    Yields:
        Two or more columns, with the one that is their sum in over 90% of the first 1,000 rows.
        Longer runs come first.
    """
    numeric = numeric[: 2 * _MAX_SEARCHED_COLUMNS]
    if len(numeric) < 3:
        return
    values = _as_matrix(table, numeric)[:1_000]
    for size in range(len(numeric) - 1, 1, -1):
        for start in range(len(numeric) - size + 1):
            sums = values[:, start : start + size].sum(axis=1, keepdims=True)
            for total in np.flatnonzero(((values == sums) & (sums > 0)).mean(axis=0) > 0.9):
                if not start <= total < start + size:
                    yield numeric[start : start + size], numeric[total]


def evidence_of_counts(
    table: Table, columns: list[str], total: str | None, is_subset: bool = False
) -> str:
    """Say why some columns must hold counts or shares of classes, and cannot hold ratings.

    They must be two or more, hold only numbers from zero up, and be named after neither annotators
    nor the same class. Then one of these is enough:

    - Over 90% of the rows add up to `total`. If that is called just "total" or "sum", a cell must
      also be zero or empty.
    - They have fractions, and each row that is not all zero adds up to about 1 or 100.
    - All are named like `n_positive`.
    - They are named after well-known classes, and `is_subset` is false.
    - All rows that are not all zero have one sum, one of them has a zero, and not all rows are
      equal. That takes 4 such rows, or 30 with `is_subset`.

    Args:
        table: The table.
        columns: The names of the columns.
        total: The name of a column that may give each row's number of labels, or None.
        is_subset: Whether other numeric columns may be left out, which needs stronger evidence.

    Returns:
        The reason, as a clause for a note, or an empty string if there is none.
    """
    if len(columns) < 2 or not all(cells.is_numeric(table[name]) for name in columns):
        return ""
    if any(names.ANNOTATOR_COLUMN.fullmatch(field_key(name)) for name in columns):
        return ""
    if len({cells.label_key(class_of_column(name)) for name in columns}) < len(columns):
        return ""
    values = _as_matrix(table, columns)
    sums = values.sum(axis=1)
    is_labelled = sums > 0
    if not is_labelled.any() or not (values >= 0).all():
        return ""
    if total and (sums == cells.as_numbers(table[total])).mean() > 0.9:
        # Ratings add up to a "total" too, but then nobody has a zero or a gap.
        if (values == 0).any() or names.name_key(total) not in ("total", "sum"):
            return f'they add up to "{total}"'
    elif (values % 1).any() and _are_sums_of_shares(sums[is_labelled]).all():
        return "they are shares that add up to one"
    if all(map(_is_named_as_count, columns)):
        return "their names say so"
    if not is_subset and names.natural_class_order(map(class_of_column, columns)):
        return "they are named after classes"
    fewest_rows = 30 if is_subset else 4
    if (
        len(set(sums[is_labelled])) == 1
        and (values[is_labelled] == 0).any()
        and is_labelled.sum() >= fewest_rows
        and len(np.unique(values, axis=0)) > 1
    ):
        return f"every row adds up to {sums[is_labelled][0]:g}"
    return ""


def check_no_damaged_count_column(
    table: Table, count_columns: list[str], others: list[str]
) -> None:
    """Refuse a class's column that would pass for something else because of a few bad cells.

    Args:
        table: The table.
        count_columns: The columns that were taken to count one class each.
        others: The columns to check.

    Raises:
        InputError: If some but under 20% of the cells in one of `others` are no numbers, and its
            name has the first count column's prefix or suffix, or belongs to one well-known set of
            classes with theirs.
    """
    for name in others:
        is_bad = np.isnan(cells.as_numbers(table[name]))
        if not 0 < is_bad.mean() < 0.2:
            continue
        has_same_affix = _affix(name) == _affix(count_columns[0]) != ""
        classes = map(class_of_column, [*count_columns, name])
        if has_same_affix or names.natural_class_order(classes):
            raise InputError(
                f'{table.describe_row(int(is_bad.argmax()))}: the count in "{name}" is not a '
                f"number. Fix the cell, or name the classes' columns with {option_name('label')}."
            )


def is_yes_count(table: Table, roles: Roles) -> bool:
    """Tell whether a label column, given that there is a total, counts the people who said yes.

    Args:
        table: The table.
        roles: Which columns hold the id, the texts and so on, with one column of labels.

    Returns:
        Whether that column is numeric, and the items are over 90% as many as the rows, or no column
        tells items apart.
    """
    item_columns = roles.item_columns or columns_named(table.columns, names.ID)[:1]
    has_row_per_item = not item_columns or count_distinct(table, item_columns) > 0.9 * len(table)
    return has_row_per_item and cells.is_numeric(table[roles.label[0]])


def read_counts(table: Table, roles: Roles, spec: DataSource) -> RawLabels:
    """Extract the labels of a table of counts or shares.

    It may have a column for each class, a list or mapping of counts in one cell, a row for each
    item and class, or one count of yeses beside a total.

    Args:
        table: The table, which gains notes about numbered classes and totals that do not fit.
        roles: Which columns hold the counts, the total and so on. With an annotator, each row is
            one person's ticked box.
        spec: The user's reading options.

    Returns:
        An entry for each row and class whose count is not zero, with that count.

    Raises:
        InputError: If a count is negative or no number, lists of counts differ in length, shares do
            not make whole labels, there are over 200 million labels, or one person ticked several
            boxes.
    """
    first_column = table[roles.label[0]]
    total_column = roles.total
    if len(roles.label) > 1:
        classes = [class_of_column(name) for name in roles.label]
        if len(set(map(cells.label_key, classes))) < len(classes):
            classes = roles.label
        values = _as_matrix(table, roles.label)
    elif spec.total and is_yes_count(table, roles):
        classes = spec.classes or ["no", "yes"]
        values = _no_and_yes_counts(table, roles, spec.total)
    elif roles.total and _holds_one_class_per_cell(first_column):
        # There is a row per item and class, and the "total" says how many chose that class.
        classes = sorted(first_column.filled_values, key=cells.natural_sort_key)
        is_chosen = np.column_stack(
            [first_column.codes == first_column.values.index(name) for name in classes]
        )
        values = np.where(is_chosen, cells.as_numbers(table[roles.total])[:, None], 0)
        total_column = None
    else:
        classes, values = _counts_in_cells(table, roles.label[0], spec)

    bad_cells = np.argwhere(~(values >= 0))
    if bad_cells.size:
        bad_row, bad_class = bad_cells[0]
        raise InputError(
            f'{table.describe_row(bad_row)}: the count for "{classes[bad_class]}" is not a number '
            "from 0 up. Fix the cell, or if these are labels and not counts, set "
            f"{option_name('layout')}."
        )
    values = _to_whole_counts(table, values, total_column, spec)
    if values.sum() > MAX_LABELS:
        raise InputError(
            f"{table.origin}: the counts add up to {values.sum():,.0f}, over the limit of "
            f"{MAX_LABELS:,} labels. Check that {option_name('label')} names only counts."
        )
    row, class_number = np.nonzero(values)
    annotator = None
    if roles.annotator:
        annotator = table[roles.annotator].take(row)
        has_several_ticks = values.sum(axis=1) > 1
        if has_several_ticks.any():
            place = table.describe_row(int(has_several_ticks.argmax()))
            raise refusals.multi_label_error(place, "several boxes are ticked")
    count = values[row, class_number].astype(np.int64)
    label = Column.from_codes(class_number, classes)
    return RawLabels(row, label, annotator, count, tuple(classes))


def _affix(name: str) -> str:
    """Return a column's name without its class: `n_` for `n_positive`."""
    return name.replace(class_of_column(name), "")


def _is_named_as_count(name: str) -> bool:
    """Return whether a column is named like `n_positive`, and not like `n_words` or `n_likes`."""
    return bool(_COUNT_COLUMN.fullmatch(name)) and not _NOT_A_CLASS.match(class_of_column(name))


def _as_matrix(table: Table, columns: list[str]) -> np.ndarray:
    """Read the named columns as rows × columns of floats.

    An empty cell or a mark such as `NA` gives 0, and any other cell that is no number NaN.
    """
    return np.column_stack([cells.as_numbers(table[name]) for name in columns])


def _follows_largest_count(label: Column, table: Table, columns: list[str]) -> bool:
    """Tell whether a column of labels behaves like the majority label of some columns of counts.

    Each label is paired with the column that is most often the largest in its rows, whatever their
    names are. Only the first 1,000 distinct labels are paired.

    Args:
        label: The column of labels.
        table: The table that holds the counts.
        columns: The names of the supposed columns of counts.

    Returns:
        Whether that pairing is right in at least 90% of the rows that have one largest count.
    """
    values = _as_matrix(table, columns)
    is_untied = (values == values.max(axis=1, keepdims=True)).sum(axis=1) == 1
    largest = values.argmax(axis=1)[is_untied]
    codes = label.codes[is_untied]
    agreeing = sum(np.bincount(largest[codes == code]).max() for code in np.unique(codes)[:1_000])
    return agreeing >= 0.9 * is_untied.sum()


def _no_and_yes_counts(table: Table, roles: Roles, total_option: str) -> np.ndarray:
    """Turn a column that counts the people who said yes into counts of no and of yes.

    If the column has fractions and nothing above 1, it holds shares, which are multiplied by the
    total and rounded.

    Args:
        table: The table that is being read.
        roles: What the columns hold: the yeses are in the first of `label`, and each row's number
            of labels is in `total`, if that is set.
        total_option: The text of the `total` option, which is that number where no column has it.

    Returns:
        Rows × (no, yes) as floats, unchecked. A row whose cell is empty has zeros.
    """
    column = table[roles.label[0]]
    total: np.ndarray | float
    if roles.total:
        total = cells.as_numbers(table[roles.total])
    else:
        total = cells.parse_number(total_option) or 0
    yes = cells.as_numbers(column)
    if (yes % 1).any() and np.nanmax(yes) <= 1:
        yes = (yes * total).round()
    return np.column_stack([total - yes, yes]) * ~column.is_blank()[:, None]


def _holds_one_class_per_cell(column: Column) -> bool:
    """Tell whether a column's cells name a class each, and are not lists of counts.

    They do unless over 70% of the values are in brackets, all have digits that a separator joins,
    as in `3|0|1`, or there are over 1,000 distinct ones.
    """
    holds_lists = cells.is_structured(column) or all(
        re.search(r"\d[|;, ]+\d", cell) for cell in column.filled_values
    )
    return not holds_lists and len(column.filled_values) <= MAX_CLASSES


def _counts_in_cells(table: Table, name: str, spec: DataSource) -> tuple[list[str], np.ndarray]:
    """Read a column that has a list of counts, or a mapping of class → count, in each cell.

    Args:
        table: The table. It gains a note if the classes are just numbered, and loses the class
            names that it stores for this column if they are used.
        name: The column's name.
        spec: The user's reading options, whose `classes` may name the positions in the lists.

    Returns:
        The classes, which are those of the lists' positions and then the mappings' sorted keys, and
        rows × classes of floats. A count that is no number is NaN.

    Raises:
        InputError: If the lists differ in length or do not match `classes`, or there are over 1,000
            classes.
    """
    column = table[name]
    separator = cells.first_separator_used(column.filled_values, "|;, ")
    collections = [cells.parse_collection(cell, separator) for cell in column.values]
    list_length = next(
        (len(entries) for entries in collections if isinstance(entries, list) and entries), 0
    )
    classes = _classes_of_list_positions(table, name, list_length, spec)
    mapping_keys = {
        cell_to_text(key) for entries in collections if isinstance(entries, dict) for key in entries
    }
    classes += sorted(mapping_keys - set(classes), key=cells.natural_sort_key)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f'{table.origin}: "{name}" has {len(classes):,} classes, such as '
            f"{format_names(classes, 3)}, over the limit of {MAX_CLASSES:,}. Check "
            f"{option_name('label')} and {option_name('layout')}."
        )
    number_of_class = {label: number for number, label in enumerate(classes)}
    values = np.zeros((len(collections), len(classes)))
    for code, entries in enumerate(collections):
        if isinstance(entries, list) and len(entries) not in (0, list_length):
            place = table.describe_row(column.first_row_with(column.values[code]))
            raise InputError(
                f"{place}: {len(entries)} counts, where other rows have {list_length}. Give one "
                f"for each class, or if these are labels, set {option_name('layout')} to lists."
            )
        pairs: Iterable[tuple[Any, Any]]
        if isinstance(entries, dict):
            pairs = entries.items()
        else:
            pairs = zip(classes, entries, strict=False)
        for label, entry in pairs:
            count = cells.parse_number(cell_to_text(entry) or "0")
            values[code, number_of_class[cell_to_text(label)]] += np.nan if count is None else count
    return classes, values[column.codes]


def _classes_of_list_positions(
    table: Table, name: str, list_length: int, spec: DataSource
) -> list[str]:
    """Name the class that each position in a column's lists of counts stands for.

    Args:
        table: The table. Class names that it stores for the column are removed from it if they are
            used. It gains a note if the positions are numbered and there is no `label_map`.
        name: The column's name.
        list_length: The number of counts in each list.
        spec: The user's reading options. With a `label_map`, `classes` names the mapped labels, so
            it is not used for the positions.

    Returns:
        A name for each position: the table's own if it has that many, or else those of `classes`,
        or else the numbers from 0.

    Raises:
        InputError: If `classes` would be used, and has another number of names.
    """
    if len(table.class_names.get(name, ())) == list_length:
        # They are removed, so that the labels are not taken for codes of these names once more.
        return list(table.class_names.pop(name, ()))
    if not spec.label_map:
        if len(spec.classes) == list_length:
            return list(spec.classes)
        if spec.classes:
            raise InputError(
                f'{table.origin}: "{name}" holds {list_length} counts per item, but '
                f"{option_name('classes')} names {len(spec.classes)} classes. Name one for each "
                "position."
            )
        table.notes.append(
            f"Classes are numbered from 0 by their place in the list; {option_name('classes')} "
            "names them."
        )
    return [str(position) for position in range(list_length)]


def _to_whole_counts(
    table: Table, values: np.ndarray, total_column: str | None, spec: DataSource
) -> np.ndarray:
    """Turn counts, shares or percentages into whole numbers of labels.

    The values are shares if any is fractional. Whole numbers are shares only if there is a total
    that some row misses, and every row that is not all zero adds up to about 1 or 100.

    Args:
        table: The table, which gains a note if counts do not add up to their total.
        values: Rows × classes.
        total_column: The column of each row's number of labels, or None.
        spec: The user's reading options, whose `total` is that number where there is no column.

    Returns:
        A new array of rows × classes, with whole numbers as floats.

    Raises:
        InputError: If there are shares without a total, or they do not make whole labels.
    """
    sums = values.sum(axis=1)
    is_labelled = sums > 0
    is_fractional = np.abs(values - values.round()).max(axis=1, initial=0) > 1e-6
    if total_column:
        total = cells.as_numbers(table[total_column])
    elif spec.total:
        total = np.full(len(table), cells.parse_number(spec.total) or np.nan)
    elif is_fractional.any():
        whole = [
            name
            for name, column in table.columns.items()
            if all(re.fullmatch(r"[1-9]\d*", cell) for cell in column.values)
        ]
        raise LabelDoubt(
            f"{table.describe_row(int(is_fractional.argmax()))}: these are shares and not counts, "
            "and the number of labels per item is unknown.",
            *({"total": name} for name in whole if not columns_named([name], names.ID)),
            advice=f"{option_name('total')} gives it, as a column or a number.",
        )
    else:
        return values.round()

    rows_off_total = int((sums != total)[is_labelled].sum())
    if is_fractional.any() or (rows_off_total and _are_sums_of_shares(sums[is_labelled]).all()):
        return _shares_to_counts(table, values, total)
    if rows_off_total:
        table.notes.append(
            f"On {rows_off_total:,} rows the counts do not add up to the stated total."
        )
    return values.round()


def _shares_to_counts(table: Table, shares: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Multiply shares by each row's number of labels, and round them.

    Args:
        table: The table, for the message.
        shares: Rows × classes. A row that adds up to over 50 holds percentages.
        total: Each row's number of labels.

    Returns:
        A new array of rows × classes, with whole numbers as floats. A row of zeros stays so.

    Raises:
        InputError: If in any other row a share is over about 0.01 from a whole number of labels, or
            the counts do not add up to a total above zero.
    """
    sums = shares.sum(axis=1)
    is_labelled = sums > 0
    exact = shares / np.where(sums > 50, 100, 1)[:, None] * total[:, None]
    counts = exact.round()
    is_close = (np.abs(exact - counts) <= _SHARE_TOLERANCE * total[:, None]).all(axis=1)
    is_wrong = is_labelled & ~(is_close & (counts.sum(axis=1) == total) & (total > 0))
    if is_wrong.any():
        row = int(is_wrong.argmax())
        listed_shares = format_names(f"{share:g}" for share in shares[row])
        raise LabelDoubt(
            f"{table.describe_row(row)}: the shares {listed_shares} are not whole labels out of "
            f"{total[row]:g}.",
            advice=f"Fix the row, or check {option_name('total')}.",
        )
    return np.where(is_labelled[:, None], counts, 0)


def _are_sums_of_shares(sums: np.ndarray) -> np.ndarray:
    """Return a mask of the sums that are 1 or 100, to within the 3.5% that rounding may cost."""
    return (np.abs(sums - 1) < 0.035) | (np.abs(sums - 100) < 3.5)
