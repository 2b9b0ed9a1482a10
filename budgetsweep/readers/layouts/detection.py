"""This module finds which columns hold the labels, and in what layout.

It goes by names and by evidence that leaves no doubt. Otherwise it raises one.
"""

import re
from collections import Counter
from itertools import filterfalse
from typing import NamedTuple

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt, LabelDoubt
from budgetsweep.readers.layouts import cells, counts, lists, refusals
from budgetsweep.readers.layouts.dialogues import holds_dialogues
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.names import columns_named, field_key, is_bookkeeping, leaf_name, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, count_distinct, format_names

_ABOUT_AN_ANSWER = re.compile(r"(?<![a-z])(id|age)$|confidence|comment|notes?$|time")
"""A column such as `rater1_comment` describes an answer or its author, and holds no label."""


class _AnnotatorColumns(NamedTuple):
    """The columns whose names suggest that they say who gave the labels, best first.

    Attributes:
        candidates: All of them that are not empty.
        of_lists: Those with a plural name, such as `annotators`, that do not hold a number.
        suggest_long_layout: Whether one is named for a single annotator, and not just a user, which
            suggests a row for each label.
    """

    candidates: list[str]
    of_lists: list[str]
    suggest_long_layout: bool


def guess_labels(table: Table, roles: Roles, spec: DataSource) -> None:
    """Work out which columns hold the labels and how, where the options do not say.

    Args:
        table: The table, which gains notes on choices that were not obvious. Columns of crosses may
            be rewritten as 1 and 0.
        roles: What the columns hold, as far as is known. Its `label`, `annotator`, `total` and
            `layout` are filled in. The layout becomes long (a row per label), wide (a column per
            annotator), lists (an item's labels in one cell) or counts (a number per class).
        spec: The user's reading options.

    Raises:
        InputError: If no column looks like labels, several readings are plausible, or the options
            contradict the layout.
    """
    unassigned = roles.unassigned_columns(table)
    people = _find_annotator_columns(table, unassigned)
    totals = [
        name
        for name in unassigned
        if names.TOTAL.fullmatch(field_key(name)) and cells.is_numeric(table[name])
    ]
    total = roles.total or next(iter(totals), None)
    if roles.layout == "single":
        roles.layout = "long"

    if not roles.label:
        excluded = {*people.candidates, *totals, *columns_named(unassigned, names.ID + names.MEDIA)}
        candidates = [
            name
            for name in unassigned
            if name not in excluded and not is_bookkeeping(name) and table[name].filled_values
        ]
        if roles.layout:
            has_row_per_label = roles.layout == "long"
        else:
            has_row_per_label = bool(roles.annotator) or people.suggest_long_layout
        roles.label = _find_label_columns(table, roles, candidates, total, has_row_per_label, spec)
        if len(roles.label) > 1 and roles.layout != "wide":
            counts.check_no_damaged_count_column(table, roles.label, candidates)

    if len(roles.label) > 1:
        _set_layout_of_several_columns(table, roles, people, total)
    elif not roles.layout:
        roles.layout = _layout_of_one_column(table, roles, people, total, spec)

    # A number in the options outranks a column that is merely named like a total.
    if roles.layout == "counts" and not spec.total:
        roles.total = total
    if roles.layout == "wide" and roles.annotator:
        raise InputError(
            f"{table.origin}: in a wide table each column is an annotator, so remove "
            f"{option_name('annotator')}. If each row is a person, set {option_name('layout')} to "
            "survey."
        )
    if roles.layout in ("long", "lists") and not roles.annotator:
        roles.annotator = _choose_annotator_column(people, roles.layout)


def _find_annotator_columns(table: Table, columns: list[str]) -> _AnnotatorColumns:
    """Find, by their names, the columns that may say who gave the labels.

    Args:
        table: The table that is being read.
        columns: The names of the columns to consider.

    Returns:
        The non-empty ones with a name such as `worker`, `user` or `mturk_worker_id`, best first;
        those of them that may hold lists, such as `annotators`; and whether a name suggests that
        each row is one annotator's label.
    """
    conventional = columns_named(columns, names.ANNOTATOR + names.PERSON + names.ANNOTATORS)
    prefixed = [
        name
        for name in columns
        if names.ANNOTATOR_ID.fullmatch(field_key(name))
        and name not in conventional
        and not cells.is_structured(table[name])
    ]
    candidates = [
        name
        for name in conventional + prefixed
        if table[name].filled_values and not lists.holds_annotation_records(table[name])
    ]
    plural = columns_named(candidates, names.ANNOTATORS)
    return _AnnotatorColumns(
        candidates,
        of_lists=[name for name in plural if not cells.is_numeric(table[name])],
        suggest_long_layout=bool(prefixed or columns_named(candidates, names.ANNOTATOR)),
    )


def _choose_annotator_column(people: _AnnotatorColumns, layout: str) -> str | None:
    """Choose the column that says who gave the labels.

    Args:
        people: The columns whose names suggest so, best first.
        layout: "long", for a row per label, which takes the first with a singular name. Or "lists",
            for an item's labels in one cell, which prefers a plural name such as `annotators`, and
            of singular ones takes `worker` and the like but not `user`.

    Returns:
        The column's name, or None if none fits.
    """
    plural = columns_named(people.candidates, names.ANNOTATORS)
    choices = [name for name in people.candidates if name not in plural]
    if layout == "lists":
        # Beside a list of labels, a `user` is more likely the text's author.
        choices = people.of_lists + columns_named(choices, names.ANNOTATOR)
    return next(iter(choices), None)


def _set_layout_of_several_columns(
    table: Table, roles: Roles, people: _AnnotatorColumns, total: str | None
) -> None:
    """Set `roles.layout` for a table with several label columns, to wide or to counts.

    Wide has a column per annotator, and counts a column per class. If the columns hold only 0 and 1
    and another names the annotator, each row is one person's ticked box, which is counts, even if
    the layout was given as long. Otherwise a layout that is set already stays.

    Args:
        table: The table that is being read.
        roles: What the columns hold, as far as is known. Its `annotator` may be filled in too.
        people: The columns whose names suggest that they say who gave the labels.
        total: The name of a column that may give each row's number of labels, or None.

    Raises:
        InputError: If numbers could be counts or ratings, or the layout that was given allows only
            one label column.
    """
    if roles.layout in ("", "long") and all(_is_zero_or_one(table, name) for name in roles.label):
        if not roles.annotator:
            roles.annotator = next(iter(columns_named(people.candidates, names.ANNOTATOR)), None)
        if roles.annotator:
            roles.layout = "counts"
    if not roles.layout:
        roles.layout = _counts_or_wide(table, roles.label, total)
    if roles.layout not in ("wide", "counts"):
        raise InputError(
            f"{table.origin}: the {roles.layout} layout has one column of labels, but "
            f"{option_name('label')} names {len(roles.label)}. Name one, or use wide or counts."
        )


def _counts_or_wide(table: Table, columns: list[str], total: str | None) -> str:
    """Tell whether several label columns are one class each, or one annotator each.

    Args:
        table: The table that is being read.
        columns: The names of the label columns.
        total: The name of a column that may give each row's number of labels, or None.

    Returns:
        "counts" if their sums or names show that they count classes. Otherwise "wide", if all are
        named like `rater_1` or one holds something other than numbers.

    Raises:
        InputError: If they are numbers and show neither, or seem to answer different questions.
    """
    if counts.evidence_of_counts(table, columns, total):
        return "counts"
    if _columns_named_per_annotator(table, columns) == columns:
        return "wide"
    if not all(cells.is_numeric(table[name]) for name in columns):
        return "wide"
    raise _counts_or_ratings_error(table, columns)


def _layout_of_one_column(
    table: Table, roles: Roles, people: _AnnotatorColumns, total: str | None, spec: DataSource
) -> str:
    """Tell how a table with one label column holds its labels.

    Args:
        table: The table that is being read.
        roles: What the columns hold, as far as is known. It is not changed.
        people: The columns whose names suggest that they say who gave the labels.
        total: The name of a column that may give each row's number of labels, or None.
        spec: The user's reading options.

    Returns:
        "long" for one label per cell, "lists" for all of an item's labels in a cell, or "counts"
        for a cell of counts per class, or a count of yeses beside the `total` option.

    Raises:
        InputError: If the cells could be counts or labels, look like sets of tags, or `total` might
            say how many people gave each row's label.
    """
    if spec.total and counts.is_yes_count(table, roles):
        return "counts"
    has_annotators = bool(people.of_lists or roles.annotator)
    layout = lists.detect_single_column_layout(table, roles.label[0], has_annotators, total, spec)
    if layout == "long" and total and not (people.candidates or roles.annotator):
        _check_total_is_not_a_tally(table, roles, total)
    return layout


def _check_total_is_not_a_tally(table: Table, roles: Roles, total: str) -> None:
    """Check that a column named like a total does not say how many people gave each row's label.

    Args:
        table: The table that is being read.
        roles: What the columns hold. Items are told apart by the texts, or else by an id column, or
            failing both by the total's own values.
        total: That column's name.

    Raises:
        InputError: If the items are under 95% as many as the rows, since it then might.
    """
    id_column = roles.id or next(iter(columns_named(table.columns, names.ID)), total)
    if count_distinct(table, roles.text or [id_column]) < 0.95 * len(table):
        raise Doubt(
            f'{table.origin}: "{total}" could say how many people gave each row\'s label.',
            {"layout": "counts"},
            {"layout": "long"},
        )


def _find_label_columns(
    table: Table,
    roles: Roles,
    candidates: list[str],
    total: str | None,
    has_row_per_label: bool,
    spec: DataSource,
) -> list[str]:
    """Choose the columns that hold the labels, and set `roles.layout` if they settle it.

    What holds all of an item's labels outranks a single label, which may only sum them up. So the
    order is: a column of lists, columns named per annotator, a column per class, columns that share
    their labels, a column that is named as the label, and the only column that could be it.

    Args:
        table: The table, which gains notes on the choice. Columns of crosses may be rewritten as 1
            and 0.
        roles: What the columns hold, as far as is known. A layout that is set limits the search,
            and it becomes counts or wide if a column per class or per annotator is found.
        candidates: The names of the columns that could hold labels.
        total: The name of a column that may give each row's number of labels, or None.
        has_row_per_label: Whether each row seems to be one person's label. Columns are then not
            taken for annotators, and for classes only if they are boxes of 0 and 1.
        spec: The user's reading options.

    Returns:
        The names of one or more columns.

    Raises:
        InputError: If no column fits, several do equally, or the annotations are spans of text.
    """
    named_as_labels = [
        name
        for name in candidates
        if field_key(name) in names.LABEL or names.AGGREGATE.fullmatch(field_key(name))
    ]
    others = [name for name in candidates if name not in named_as_labels]
    if roles.layout in ("", "lists", "counts"):
        list_column = _find_list_column(table, candidates, named_as_labels)
        if list_column:
            return [list_column]
    may_be_wide = not has_row_per_label and roles.layout in ("", "wide")
    if may_be_wide and (per_annotator := _columns_named_per_annotator(table, others)):
        roles.layout = "wide"
        return per_annotator
    if not has_row_per_label and roles.layout in ("", "counts"):
        if count_columns := counts.find_count_columns(table, others, named_as_labels, total, spec):
            roles.layout = "counts"
            return count_columns
        if roles.layout == "counts" and (numeric := counts.possible_count_columns(table, others)):
            run, _ = next(counts.runs_with_a_total(table, numeric), (numeric, None))
            return run
    if has_row_per_label and not named_as_labels:
        _convert_crosses_to_ones(table, others)
        boxes = [name for name in others if _is_zero_or_one(table, name)]
        if counts.evidence_of_counts(table, boxes, None):
            return boxes
    categorical = [name for name in others if cells.is_categorical(table[name])]
    if may_be_wide:
        alike = columns_sharing_labels(
            table, list(filterfalse(names.is_consensus_name, categorical))
        )
        if roles.layout == "wide" and categorical:
            return alike or categorical
        if alike and _look_like_annotators(table, alike, named_as_labels):
            table.notes.append(
                f"{len(alike)} columns hold the same labels, and were read as one annotator each."
            )
            roles.layout = "wide"
            return alike
    if named_as_labels:
        rivals = [name for name in categorical if re.search("label|annotation", field_key(name))]
        texts_repeat = bool(roles.text) and count_distinct(table, roles.text) < 0.6 * len(table)
        is_long = has_row_per_label or texts_repeat
        return [_choose_named_label(table, named_as_labels + rivals, is_long)]
    return [_only_possible_label_column(table, others, categorical, has_row_per_label)]


def _find_list_column(
    table: Table, candidates: list[str], named_as_labels: list[str]
) -> str | None:
    """Find the column whose cells each hold all of an item's labels or counts.

    A column of lists that is named as labels comes first, then one named as counts, then as
    shares, and then one of records with a label each. Within a kind, nested fields give way to
    others.

    Args:
        table: The table that is being read.
        candidates: The names of the columns to consider.
        named_as_labels: Those of them with a name such as `label` or `gold`.

    Returns:
        The column's name, or None.

    Raises:
        LabelDoubt: If two columns of the first kind that fits do so equally.
    """
    named_as_counts = [name for name in candidates if names.COUNTS.fullmatch(field_key(name))]
    named_as_shares = [
        name
        for name in candidates
        if names.SHARES.fullmatch(field_key(name)) and cells.is_structured(table[name])
    ]
    records = [name for name in candidates if lists.holds_annotation_records(table[name])]
    for named in (named_as_labels, named_as_counts, named_as_shares, records):
        matches = _prefer_top_level([name for name in named if cells.holds_lists(table[name])])
        if len(matches) > 1:
            raise _ambiguous_labels_error(table, matches)
        if matches:
            return matches[0]
    return None


def _convert_crosses_to_ones(table: Table, columns: list[str]) -> None:
    """Rewrite columns of crosses or check marks as 1 for a filled cell and 0 for an empty one.

    Args:
        table: The table, which is changed in place.
        columns: The names of the columns to consider. Those whose only label is `x`, or is `✓`, are
            rewritten, and only if there are at least two such.
    """
    crossed = [name for name in columns if cells.vocabulary(table[name]) in ({"x"}, {"✓"})]
    if len(crossed) > 1:
        for name in crossed:
            table.columns[name] = table[name].map(lambda cell: "1" if cell else "0")


def _columns_named_per_annotator(table: Table, columns: list[str]) -> list[str]:
    """Find columns that are named like `label_1` or `rater_ann`, and so hold one annotator each.

    Args:
        table: The table that is being read.
        columns: The names of the columns to consider. One such as `rater1_comment` is passed over.

    Returns:
        Two or more names, or an empty list.

    Raises:
        InputError: If they seem to answer different questions: by names such as `rater1_fluency`
            and `rater1_adequacy`, or because, in ten rows or more, they neither share their labels
            nor are all numeric.
    """
    for pattern in (names.LABEL_COLUMN, names.ANNOTATOR_COLUMN):
        family = [
            name
            for name in columns
            if (pattern.fullmatch(name_key(name)) or pattern.fullmatch(field_key(name)))
            and not _ABOUT_AN_ANSWER.search(name.lower())
        ]
        if len(family) < 2:
            continue
        # rater1_fluency and rater1_adequacy are two questions, not two people.
        questions = {re.sub(r".*?\d+", "", name_key(name), count=1) for name in family}
        people = {re.sub(r"(\d+).*", r"\1", name_key(name)) for name in family}
        if len(questions) > 1 and len(people) < len(family):
            raise _ambiguous_labels_error(table, family)
        are_numeric = all(cells.is_numeric(table[name]) for name in family)
        if are_numeric or columns_sharing_labels(table, family) == family or len(table) < 10:
            return family
        raise _ambiguous_labels_error(table, family)
    return []


def columns_sharing_labels(table: Table, columns: list[str]) -> list[str]:
    """Find the largest set of columns that draw on one set of labels.

    At least half of each one's distinct labels must be among those of a single column. The 20
    columns with the most distinct labels are tried as that one.

    Args:
        table: The table that is being read.
        columns: The names of the columns to consider.

    Returns:
        Two or more names in the order given, or an empty list.
    """
    labels = {name: cells.vocabulary(table[name]) for name in columns}
    largest: list[str] = []
    for reference in sorted(columns, key=lambda name: -len(labels[name]))[:20]:
        group = [
            name
            for name in columns
            if 2 * len(labels[name] & labels[reference]) >= len(labels[name])
        ]
        largest = max(largest, group, key=len)
    return largest if len(largest) > 1 else []


def _look_like_annotators(table: Table, columns: list[str], named_as_labels: list[str]) -> bool:
    """Tell whether columns that share their labels can be nothing but one annotator each.

    Args:
        table: The table that is being read.
        columns: The names of those columns.
        named_as_labels: The table's other columns that are named as a label or a consensus.

    Returns:
        False if one is numeric, since it could hold counts; if all labels are yes and no or true
        and false, since they could be tags; or if one of `named_as_labels` is not named as a
        consensus, such as `gold`; or if only some of the columns are named alike. Otherwise True.
    """
    if any(cells.is_numeric(table[name]) for name in columns):
        return False
    if not all(names.AGGREGATE.fullmatch(field_key(name)) for name in named_as_labels):
        return False
    first_words = Counter(re.split(r"[\W\d_]", name.lower())[0] for name in columns)
    if 1 < max(first_words.values()) < len(columns):
        return False
    labels = {label for name in columns for label in cells.vocabulary(table[name])}
    return not (labels <= {"true", "false", "x"} or labels <= {"yes", "no", "y", "n"})


def _choose_named_label(table: Table, columns: list[str], has_row_per_label: bool) -> str:
    """Choose one among the columns that are named as the label.

    Nested fields and sentences give way to others. If several columns are left, they must hold the
    same labels under other names, and words are preferred to numbers.

    Args:
        table: The table that is being read.
        columns: The names of those columns.
        has_row_per_label: Whether each row is one person's label. A consensus, such as `gold`, then
            gives way to the others too.

    Returns:
        The column's name.

    Raises:
        InputError: If the values of the columns that are left do not match one to one.
    """
    if has_row_per_label:
        individual = [name for name in columns if not names.AGGREGATE.fullmatch(field_key(name))]
        columns = individual or columns
    columns = _prefer_top_level(columns)
    columns = [name for name in columns if not cells.is_prose(table[name])] or columns
    if any(len(table[name].values) != count_distinct(table, columns) for name in columns):
        raise _ambiguous_labels_error(table, columns)
    # What is left is one column, or the same labels as numbers and as names.
    return min(columns, key=lambda name: cells.is_numeric(table[name]))


def _only_possible_label_column(
    table: Table, columns: list[str], categorical: list[str], has_row_per_label: bool
) -> str:
    """Find the one column whose values could be labels, where no name says so.

    Columns of lists and of categories with two or more labels are considered, or else numeric
    columns, or else any of categories.

    Args:
        table: The table, which gains a note that names the column.
        columns: The names of the columns to consider.
        categorical: Those of them with few enough distinct values to be labels.
        has_row_per_label: Whether each row is one person's label, which only affects an error's
            words.

    Returns:
        The column's name.

    Raises:
        InputError: If there is no such column or several, more than one column is numeric, or a
            column is named like span annotations, such as `entities`.
    """
    if columns_named(table.columns, names.SPANS):
        raise refusals.spans_error(table.origin)
    numeric = [name for name in columns if cells.is_numeric(table[name])]
    varied = [name for name in categorical if len(cells.vocabulary(table[name])) > 1]
    varied += [
        name
        for name in columns
        if name not in varied
        and cells.holds_lists(table[name])
        and not holds_dialogues(table[name])
    ]
    candidates = varied or numeric or categorical
    if len(candidates) == 1 and len(numeric) <= 1:
        table.notes.append(
            f'"{candidates[0]}" was taken for the labels: no other column could hold them.'
        )
        return candidates[0]
    if not candidates:
        raise LabelDoubt(
            f"{table.origin}: no column looks like labels.",
            advice=f"Name one of {format_names(table.columns, 30)} with {option_name('label')}, or "
            f"give a file of labels with {option_name('labels')}.",
        )
    if len(numeric) > 1 and not has_row_per_label and set(candidates) <= set(numeric):
        raise _counts_or_ratings_error(table, numeric)
    raise _ambiguous_labels_error(table, list(dict.fromkeys(candidates + numeric)))


def _prefer_top_level(columns: list[str]) -> list[str]:
    """Return the columns that are not nested fields, or all of them if every one is."""
    return [name for name in columns if leaf_name(name) == name] or columns


def _is_zero_or_one(table: Table, name: str) -> bool:
    """Return whether the named column holds nothing but 0, 1, empty cells and marks like `NA`."""
    return cells.vocabulary(table[name]) <= {"0", "1"}


def _counts_or_ratings_error(table: Table, columns: list[str]) -> InputError:
    """Build, without raising it, the error that asks what some numeric columns are.

    Args:
        table: The table, whose file the message names.
        columns: The names of the columns, which could be one class, annotator or tag each.
    """
    return LabelDoubt(
        f"{table.origin}: the numbers in {format_names(columns)} could be counts or ratings.",
        advice=f"{option_name('layout')} says whether each column is a class (counts) or an "
        f"annotator (wide). If each is a tag, set {option_name('multi_label')}, and for counts of "
        f"ticks {option_name('total')}.",
    )


def _ambiguous_labels_error(table: Table, columns: list[str]) -> InputError:
    """Build, without raising it, the doubt about which of these columns holds the labels."""
    return LabelDoubt(
        f"{table.origin}: {format_names(columns, 30)} could each hold the labels.",
        advice=f"{option_name('label')} names the right one, or several if each is an annotator.",
    )
