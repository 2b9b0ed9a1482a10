"""The counts layout: how many people chose each class, or what share of them."""

import re
from dataclasses import replace

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.layouts.marks import RawLabels
from budgetsweep.readers.layouts.roles import Roles, columns_named, count_distinct
from budgetsweep.readers.limits import MAX_CLASSES, MAX_LABELS
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, format_names

_WORD = "n|num|counts?|votes|p|prob|share|pct|percent"
_AFFIX = re.compile(
    rf"(?:{_WORD})[ _.](.+)|(.+)[ _.](?:counts?|votes|prob|share|pct|percent)", re.I
)
_NO_CLASS = re.compile("word|char|token|retweet|repl[yi]|favou?rite|follower|like|view", re.I)


def class_of(column: str) -> str:
    """`positive` for `n_positive`, `positive votes` or `votes.positive`."""
    match = _AFFIX.fullmatch(column)
    return (match[1] or match[2]) if match else names.leaf_name(column)


def could_be_counts(table: Table, columns: list[str]) -> list[str]:
    others = [name for name in columns if names.ANY_ID.fullmatch(name) or fold(name) == "year"]
    return [name for name in columns if name not in others and cells.is_numeric(table[name])]


def find_columns(
    table: Table, columns: list[str], label_columns: list[str], total: str | None, spec: DataSource
) -> list[str]:
    """The columns that are surely a count per class, if any are."""
    numeric = could_be_counts(table, columns)
    if not 2 <= len(numeric) <= MAX_CLASSES:
        return []
    classes = set(map(cells.label_key, spec.classes))
    found = [name for name in numeric if cells.label_key(class_of(name)) in classes]
    if len(found) == len(classes) > 1:
        return found

    affixed = [name for name in numeric if _AFFIX.fullmatch(name)]
    runs = [numeric, [name for name in affixed if not _NO_CLASS.match(class_of(name))]]
    if len(numeric) <= 12:
        sizes = range(len(numeric) - 1, 1, -1)
        runs += [numeric[i : i + n] for n in sizes for i in range(len(numeric) - n + 1)]
    majority = table[label_columns[0]] if label_columns else None
    for run in runs:
        reason = evidence(table, run, total, partial=run is not numeric)
        if majority and run is numeric and not reason:
            named = cells.vocabulary(majority) == {cells.label_key(class_of(n)) for n in run}
            reason = "the labels name them" * named
        if reason and (not majority or _summarises(majority, table, run)):
            table.notes.append(f"{len(run)} columns were read as one class each: {reason}.")
            return run
    return []


def refuse_damaged(table: Table, found: list[str], others: list[str]) -> None:
    """One bad cell must not make a class's column pass for something else."""

    def kind(name: str) -> str:
        return name.replace(class_of(name), "")

    for name in others:
        bad, together = np.isnan(cells.as_numbers(table[name])), map(class_of, [*found, name])
        if 0 < bad.mean() < 0.2 and (
            kind(name) == kind(found[0]) != "" or names.natural_class_order(together)
        ):
            raise InputError(
                f'{table.describe_row(int(bad.argmax()))}: the count in "{name}" is not a number. '
                "Fix the "
                f"cell, or name the classes' columns with {option_name('label')}."
            )


def _summarises(label: Column, table: Table, columns: list[str]) -> bool:
    """Whether a column of labels follows the largest of these. If not, they count other things."""
    values = np.column_stack([cells.as_numbers(table[name]) for name in columns])
    clear = (values == values.max(axis=1, keepdims=True)).sum(axis=1) == 1
    winner, codes = values.argmax(axis=1)[clear], label.codes[clear]
    agreeing = sum(np.bincount(winner[codes == code]).max() for code in np.unique(codes)[:1_000])
    return agreeing >= 0.9 * clear.sum()


def evidence(table: Table, columns: list[str], total: str | None, partial: bool = False) -> str:
    """Why these columns must be counts or shares and cannot be ratings, or nothing.

    `partial` says that other numeric columns are left out, which needs stronger evidence.
    """
    if len(columns) < 2 or not all(cells.is_numeric(table[name]) for name in columns):
        return ""
    keys = [names.name_key(names.leaf_name(name)) for name in columns]
    if any(names.ANNOTATOR_COLUMN.fullmatch(key) for key in keys):
        return ""
    values = np.column_stack([cells.as_numbers(table[name]) for name in columns])
    sums = values.sum(axis=1)
    used = sums > 0
    if not used.any() or not (values >= 0).all():
        return ""
    # Ratings add up to a "total" too, but then nobody has a zero or a gap.
    if total and (sums == cells.as_numbers(table[total])).mean() > 0.9:
        if (values == 0).any() or names.name_key(total) not in ("total", "sum"):
            return f'they add up to "{total}"'
    elif (values % 1).any() and _are_shares(sums[used]).all():
        return "they are shares that add up to one"
    if all(_AFFIX.fullmatch(name) and not _NO_CLASS.match(class_of(name)) for name in columns):
        return "their names say so"
    if not partial and names.natural_class_order(map(class_of, columns)):
        return "they are named after classes"
    same_sum = len(set(sums[used])) == 1 and (values[used] == 0).any()
    if same_sum and used.sum() >= (30 if partial else 4) and len(np.unique(values, axis=0)) > 1:
        return f"every row adds up to {sums[used][0]:g}"
    return ""


def from_counts(table: Table, roles: Roles, spec: DataSource) -> RawLabels:
    first = table[roles.label[0]]
    if len(roles.label) == 1 and spec.total and is_yes_count(table, roles):
        total = (
            cells.as_numbers(table[roles.total])
            if roles.total
            else cells.parse_number(spec.total) or 0
        )
        yes, classes = cells.as_numbers(first), spec.classes or ["no", "yes"]
        yes = (yes * total).round() if (yes % 1).any() and np.nanmax(yes) <= 1 else yes
        values = np.column_stack([total - yes, yes]) * ~first.is_blank()[:, None]
    elif len(roles.label) == 1 and roles.total and _is_one_label(first):
        # A row per item and class, with how many chose it.
        classes = sorted(first.filled_values, key=cells.natural_sort_key)
        chosen = np.column_stack([first.codes == first.values.index(name) for name in classes])
        values = np.where(chosen, cells.as_numbers(table[roles.total])[:, None], 0)
        roles = replace(roles, total=None)
    elif len(roles.label) == 1:
        classes, values = _from_cells(table, roles.label[0], spec)
    else:
        classes = [class_of(name) for name in roles.label]
        if len(set(map(cells.label_key, classes))) < len(classes):
            classes = roles.label
        values = np.column_stack([cells.as_numbers(table[name]) for name in roles.label])
    if (bad := np.argwhere(~(values >= 0))).size:
        row, position = bad[0]
        raise InputError(
            f'{table.describe_row(row)}: the count for "{classes[position]}" is not a number from '
            "0 up. Fix "
            f"the cell, or if these are labels and not counts, set {option_name('layout')}."
        )
    values = _whole(table, values, roles, spec)
    if values.sum() > MAX_LABELS:
        raise InputError(
            f"{table.origin}: the counts add up to {values.sum():,.0f}, over the limit of "
            f"{MAX_LABELS:,} labels. Check that {option_name('label')} names only counts."
        )
    row, position = np.nonzero(values)
    weight = values[row, position].astype(np.int64)
    who = table[roles.annotator].take(row) if roles.annotator else None
    if who and (several := values.sum(axis=1) > 1).any():
        raise refusals.multi_label_error(
            table.describe_row(int(several.argmax())), "several boxes are ticked"
        )
    return RawLabels(row, Column.from_codes(position, classes), who, weight, tuple(classes))


def is_yes_count(table: Table, roles: Roles) -> bool:
    """One number per item beside a total says how many said yes."""
    item = roles.item_columns or columns_named(table.columns, names.ID)[:1]
    once = not item or count_distinct(table, item) > 0.9 * len(table)
    return once and cells.is_numeric(table[roles.label[0]])


def _is_one_label(column: Column) -> bool:
    lists = cells.is_structured(column) or all(
        re.search(r"\d[|;, ]+\d", c) for c in column.filled_values
    )
    return not lists and len(column.filled_values) <= MAX_CLASSES


def _from_cells(table: Table, name: str, spec: DataSource) -> tuple[list[str], np.ndarray]:
    """Classes, and rows × classes, from a list or a mapping in each cell."""
    column = table[name]
    mark = next(
        (mark for mark in "|;, " if any(mark in cell for cell in column.filled_values)), None
    )
    parsed = [cells.parse_collection(cell, mark) for cell in column.values]
    size = next((len(entries) for entries in parsed if isinstance(entries, list) and entries), 0)
    classes = [str(position) for position in range(size)]
    if len(table.class_names.get(name, ())) == size:
        classes = list(table.class_names.pop(name, ()))
    elif len(spec.classes) == size and not spec.label_map:
        classes = list(spec.classes)
    elif not spec.label_map:
        if spec.classes:
            raise InputError(
                f'{table.origin}: "{name}" holds {size} counts per item, but '
                f"{option_name('classes')} "
                f"names {len(spec.classes)} classes. Name one for each position."
            )
        table.notes.append(
            f"Classes are numbered from 0 by their place in the list; {option_name('classes')} "
            "names "
            "them."
        )
    keys = {cell_to_text(key) for entries in parsed if isinstance(entries, dict) for key in entries}
    classes += sorted(keys - set(classes), key=cells.natural_sort_key)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f'{table.origin}: "{name}" has {len(classes):,} classes, such as '
            f"{format_names(classes, 3)}, "
            f"over the limit of {MAX_CLASSES:,}. Check {option_name('label')} and "
            f"{option_name('layout')}."
        )
    place = {label: position for position, label in enumerate(classes)}
    values = np.zeros((len(parsed), len(classes)))
    for code, entries in enumerate(parsed):
        if isinstance(entries, list) and len(entries) not in (0, size):
            raise InputError(
                f"{table.describe_row(column.first_row_with(column.values[code]))}: {len(entries)} "
                "counts, where "
                f"other rows have {size}. Give one for each class, or if these are labels, set "
                f"{option_name('layout')} to lists."
            )
        pairs = (
            entries.items() if isinstance(entries, dict) else zip(classes, entries, strict=False)
        )
        for label, count in pairs:
            value = cells.parse_number(cell_to_text(count) or "0")
            values[code, place[cell_to_text(label)]] += np.nan if value is None else value
    return classes, values[column.codes]


def _whole(table: Table, values: np.ndarray, roles: Roles, spec: DataSource) -> np.ndarray:
    """Counts, from counts or from shares and a total."""
    sums = values.sum(axis=1)
    used = sums > 0
    fractional = np.abs(values - values.round()).max(axis=1, initial=0) > 1e-6
    total = np.full(len(table), cells.parse_number(spec.total or "") or np.nan)
    if roles.total:
        total = cells.as_numbers(table[roles.total])
    elif not spec.total:
        if fractional.any():
            raise InputError(
                f"{table.describe_row(int(fractional.argmax()))}: these are shares and not counts, "
                "and the "
                f"number of labels per item is unknown. Give it with {option_name('total')}, as a "
                f"column or a number; or name a column of labels with {option_name('label')}."
            )
        return values.round()
    if not fractional.any() and not (_are_shares(sums[used]).all() and (sums != total)[used].any()):
        if off := int((sums != total)[used].sum()):
            table.notes.append(f"On {off:,} rows the counts do not add up to the stated total.")
        return values.round()
    exact = values / np.where(sums > 50, 100, 1)[:, None] * total[:, None]
    counts = exact.round()
    # Shares are usually rounded to two decimals.
    close = (np.abs(exact - counts) <= 0.0101 * total[:, None]).all(axis=1)
    if (wrong := used & ~(close & (counts.sum(axis=1) == total) & (total > 0))).any():
        row = int(wrong.argmax())
        raise InputError(
            f"{table.describe_row(row)}: the shares {format_names(f'{v:g}' for v in values[row])} "
            "are not whole "
            f"labels out of {total[row]:g}. Fix the row, or check {option_name('total')}."
        )
    return np.where(used[:, None], counts, 0)


def _are_shares(sums: np.ndarray) -> np.ndarray:
    return (np.abs(sums - 1) < 0.035) | (np.abs(sums - 100) < 3.5)
