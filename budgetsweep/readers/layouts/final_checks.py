"""This module checks a finished reading, and asks about whatever it leaves unexplained."""

import re
from difflib import get_close_matches

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.counts import class_of_column
from budgetsweep.readers.layouts.machine import is_named_like_machine
from budgetsweep.readers.layouts.roles import (
    Roles,
    count_distinct,
    field_key,
    is_bookkeeping,
    joint_codes,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names

_FEWEST_ITEMS = 10
"""A pattern in fewer items or rows than this is no evidence."""
_MAX_CLASSES_WITH_TYPOS = 10
"""With more common classes than this, a rare one that resembles another may well be real."""
_SAMPLE_SIZE = 200
"""About how many cells of an unused column are compared with the texts or the classes."""
_NO_ANSWER = re.compile(r"\?+|skip(ped)?|todo|tbd")


def check_reading(table: Table, roles: Roles, spec: DataSource, data: Annotations) -> None:
    """Look for signs that a table was misread, above all in the columns that were not used.

    The signs are fuller texts or further labels in an unused column, many rows without a text or
    with only zeros, a `total` option that had no effect, classes that look joined or mistyped,
    unread annotators, and agreement near chance in a table whose shape suggests tags.

    Args:
        table: The table.
        roles: Which columns were read as the id, the texts, the labels and so on.
        spec: The reading options. What they state is not questioned.
        data: The dataset that was read. If it is multi-label, only its texts are checked.

    Raises:
        InputError: At the first such sign. The message names the options that settle it.
    """
    unused = [
        name
        for name in roles.unassigned_columns(table)
        if table[name].filled_values and not is_bookkeeping(name)
    ]
    _check_texts_are_complete(table, roles, spec, unused)
    if data.tags:
        return
    _check_total_was_used(table, roles, spec)
    _check_unlabelled_rows(table, roles, spec, unused)
    if not spec.label:
        _check_for_unread_lists(table, roles, data, unused)
        if roles.layout in ("long", "wide"):
            _check_for_unread_label_columns(table, roles, unused)
    if not spec.classes and roles.layout != "counts":
        _check_for_joined_classes(table, data.classes)
        _check_for_mistyped_classes(table, data)
    if roles.layout == "long" and roles.item_columns and not (roles.annotator or spec.duplicates):
        _check_for_unread_annotators(table, roles, unused)
    _check_agreement(table, roles, spec, data, unused)


def _check_texts_are_complete(
    table: Table, roles: Roles, spec: DataSource, unused: list[str]
) -> None:
    """Check that the right column was read as the text, and that labelled rows have one.

    Args:
        table: The table, whose `dropped` already counts the rows without a text.
        roles: Which columns were read as the texts. Nothing is checked if none was.
        spec: The user's reading options. Nothing is checked if the texts come from a second file,
            and no other column is considered if `text` is set.
        unused: The names of the non-empty columns that were not read.

    Raises:
        InputError: If one of those has fuller texts, or the rows with a label and no text are over
            ten and over a fifth of all.
    """
    if spec.texts or not roles.text:
        return
    if not spec.text:
        for name in unused:
            if _has_more_of_the_text(table, table[name], table[roles.text[0]]):
                raise InputError(
                    f'{table.origin}: "{roles.text[0]}" was taken for the text, but "{name}" has '
                    f"more of it. Set {option_name('text')} to '{name}', or to "
                    f"'{','.join(roles.text)}'."
                )
    textless_rows = table.dropped["no text"]
    if textless_rows > max(len(table) / 5, _FEWEST_ITEMS):
        raise InputError(
            f"{table.origin}: {textless_rows:,} of {len(table):,} rows have a label and no text. "
            f"Fill it in, as under merged cells, or set {option_name('skip')} to "
            f"'{roles.text[0]}=' to leave them out."
        )


def _has_more_of_the_text(table: Table, column: Column, text: Column) -> bool:
    """Tell whether an unused column holds a fuller version of the texts that were read.

    Args:
        table: The table, whose `dropped` already counts the rows without a text.
        column: The unused column, which must hold sentences.
        text: The column that was read as the text.

    Returns:
        True if over a third of the rows lacked a text and the column is over 90% filled. Also true
        if, in a sample of up to 200 rows, it contains the text in over 90%, and is over 8
        characters longer too in over 20%.
    """
    if not cells.is_prose(column):
        return False
    if table.dropped["no text"] > len(table) / 3 and column.is_blank().mean() < 0.1:
        return True
    sampled_rows = range(0, len(table), len(table) // _SAMPLE_SIZE + 1)
    pairs = [(text[row].rstrip(".… "), column[row]) for row in sampled_rows]
    is_longer = [part in whole and len(whole) > len(part) + 8 for part, whole in pairs if part]
    is_contained = [part in whole for part, whole in pairs if part and whole]
    return bool(np.mean(is_longer) > 0.2 and np.mean(is_contained) > 0.9)


def _check_total_was_used(table: Table, roles: Roles, spec: DataSource) -> None:
    """Check that the `total` option, the number of labels per item, is set only for counts.

    Args:
        table: The table, for the message.
        roles: What the columns hold, with the layout that the table was read in.
        spec: The user's reading options.

    Raises:
        InputError: If the option is set, and the table was not read as counts or shares per class.
    """
    if spec.total and roles.layout != "counts":
        raise InputError(
            f"{table.origin}: {option_name('total')} is for counts or shares, and this is the "
            f"{roles.layout} layout. Remove it, or set {option_name('layout')}."
        )


def _check_unlabelled_rows(table: Table, roles: Roles, spec: DataSource, unused: list[str]) -> None:
    """Check that the rows without a label are just not done yet, and were not misread.

    Such rows are often just not done yet, but then nothing is written in them.

    Args:
        table: The table, whose `dropped` already counts the rows without a label.
        roles: Which columns hold the id, the texts, the labels and so on.
        spec: The user's reading options. `multi_label: false` turns the first test off, and `label`
            the second.
        unused: The names of the non-empty columns that were not read.

    Raises:
        InputError: If over a fifth of the rows gave no label though their label cells are filled,
            as with zeros or empty lists, which suggests tags. Or if the label cells are empty in
            over a tenth of the rows, and in over 95% of all rows an unused column of categories is
            filled just where they are empty.
    """
    is_empty = np.logical_and.reduce([table[name].is_blank() for name in roles.label])
    unlabelled_rows = table.dropped["no label"]
    if unlabelled_rows - is_empty.sum() > len(table) / 5 and spec.multi_label is not False:
        raise InputError(
            f"{table.origin}: {unlabelled_rows:,} of {len(table):,} rows have nothing but zeros or "
            f"empty lists. If people ticked any number of tags, set {option_name('multi_label')}, "
            f"and for counts {option_name('total')}. If nobody labelled those rows, remove them."
        )
    if spec.label or is_empty.mean() <= 0.1:
        return
    for name in unused:
        is_filled = ~table[name].is_blank()
        if cells.is_categorical(table[name]) and (is_filled == is_empty).mean() > 0.95:
            raise InputError(
                f'{table.origin}: "{name}" is filled just where {format_names(roles.label)} is '
                "empty, so it may hold labels too. Give both columns one name, or name the labels "
                f"with {option_name('label')}."
            )


def _check_for_unread_lists(
    table: Table, roles: Roles, data: Annotations, unused: list[str]
) -> None:
    """Check that the label which was read does not just sum up several in an unused column.

    It applies only if there are at most 1.5 labels per item, and they are not numbers.

    Args:
        table: The table that is being read.
        roles: Which columns hold the id, the texts, the labels and so on.
        data: The dataset that was read.
        unused: The names of the non-empty columns that were not read.

    Raises:
        InputError: If one of them holds lists or mappings that quote over 1.5 class names per
            distinct cell on average, however deeply nested.
    """
    if data.counts.sum() > 1.5 * len(data) or cells.is_numeric(table[roles.label[0]]):
        return
    any_class = "|".join(map(re.escape, data.classes))
    quoted_class = re.compile(f"[\"']({any_class})[\"']\\s*[,}}\\]]", re.I)
    for name in unused:
        sample = table[name].filled_values[:_SAMPLE_SIZE]
        label_counts = [len(quoted_class.findall(cell)) for cell in sample]
        if len(sample) > 1 and cells.is_structured(table[name]) and np.mean(label_counts) > 1.5:
            raise InputError(
                f'{table.origin}: "{name}" holds several labels per item, and was not read. Set '
                f"{option_name('label')} to '{name}', or to '{roles.label[0]}'."
            )


def _check_for_unread_label_columns(table: Table, roles: Roles, unused: list[str]) -> None:
    """Check that no unused column holds counts of the classes, or another person's labels.

    Args:
        table: The table that is being read.
        roles: Which columns were read as the labels, the annotator and so on.
        unused: The names of the non-empty columns that were not read.

    Raises:
        InputError: If two or more of them are named after classes, or one uses the same classes and
            seems to hold a person's answers, as `_looks_like_answers` judges.
    """
    label_columns = [table[name].map(cells.label_key) for name in roles.label]
    class_keys = {key for column in label_columns for key in column.filled_values}
    current_labels = ",".join(roles.label)
    per_class = [name for name in unused if cells.label_key(class_of_column(name)) in class_keys]
    if len(per_class) > 1:
        raise InputError(
            f"{table.origin}: {format_names(per_class)} are named after the classes, and were not "
            f"read. If they count labels, set {option_name('label')} to '{','.join(per_class)}', "
            f"and otherwise to '{current_labels}'."
        )
    for name in unused:
        if _looks_like_answers(table, roles, name, label_columns, class_keys):
            as_wide = ""
            if not roles.annotator:
                as_wide = f"to '{name},{current_labels}' if each column is an annotator, "
            raise InputError(
                f'{table.origin}: "{name}" holds the same values as '
                f"{format_names(roles.label, 3)}, and was not read. Set {option_name('label')} to "
                f"'{name}' if it alone has the answers, {as_wide}or to '{current_labels}'."
            )


def _looks_like_answers(
    table: Table, roles: Roles, name: str, label_columns: list[Column], class_keys: set[str]
) -> bool:
    """Tell whether an unused column seems to hold a person's labels.

    At least two of its distinct values, and 60% of them, must be classes. It must not be named like
    a consensus or a model, be constant within items that have several rows, be the label columns'
    majority vote, or copy the labels of a table with a row per label. Numbers and yes or no could
    mean anything, so they also need a Cohen's κ above 0.15 + 2 / √rows with a label column.

    Args:
        table: The table that is being read.
        roles: Which columns hold the id, the texts, the labels and so on.
        name: The unused column's name.
        label_columns: The columns that were read as labels, with cells normalised by `label_key`.
        class_keys: The distinct labels in those columns.
    """
    vocabulary = cells.vocabulary(table[name])
    if len(vocabulary & class_keys) < max(2, 0.6 * len(vocabulary)):
        return False
    key = field_key(name)
    is_named_as_summary = names.AGGREGATE.fullmatch(key) or re.search("major|gold|pred|model", key)
    if is_named_as_summary or is_named_like_machine(name):
        return False
    if roles.item_columns:
        item_count = count_distinct(table, roles.item_columns)
        is_constant_per_item = count_distinct(table, [*roles.item_columns, name]) == item_count
        if is_constant_per_item and item_count < len(table):
            return False
    answers = table[name].map(cells.label_key)
    kappa = max(_cohens_kappa(column, answers) for column in label_columns)
    is_copy = kappa == 1 and roles.layout == "long"
    if is_copy or _is_majority_vote(label_columns, answers):
        return False
    if kappa > 0.15 + 2 / len(table) ** 0.5:
        return True
    return not cells.is_numeric(table[name]) and not class_keys <= {"yes", "no", "true", "false"}


def _cohens_kappa(first: Column, second: Column) -> float:
    """Return Cohen's κ between two columns of labels, over the first 20,000 rows that both fill.

    It is 0 if there is no such row, or if both always have one and the same label.
    """
    rows = np.flatnonzero(~first.is_blank() & ~second.is_blank())[:20_000]
    first_labels = np.array(first.cells(rows))
    second_labels = np.array(second.cells(rows))
    expected = sum(
        (first_labels == label).mean() * (second_labels == label).mean()
        for label in set(first_labels)
    )
    if not len(rows) or expected >= 1:
        return 0
    return float(((first_labels == second_labels).mean() - expected) / (1 - expected))


def _is_majority_vote(label_columns: list[Column], candidate: Column) -> bool:
    """Tell whether a column is the majority vote of the label columns, in the first 500 rows.

    Args:
        label_columns: A column of labels for each annotator. An empty cell counts as a vote too.
        candidate: The column that may be their vote.

    Returns:
        Whether it has a commonest value of every row. It is false with fewer than three label
        columns, or if they differ in fewer than 30 of those rows.
    """
    row_count = min(len(candidate.codes), 500)
    votes_by_row = [[column[row] for column in label_columns] for row in range(row_count)]
    disputed_rows = sum(len(set(votes)) > 1 for votes in votes_by_row)
    if len(label_columns) <= 2 or disputed_rows < 30:
        return False
    return all(
        votes.count(candidate[row]) == max(map(votes.count, votes))
        for row, votes in enumerate(votes_by_row)
    )


def _check_for_joined_classes(table: Table, classes: tuple[str, ...]) -> None:
    """Check that the classes are not combinations of fewer parts, as `a/b` and `a/c` are.

    Args:
        table: The table, for the message.
        classes: The classes' names.

    Raises:
        InputError: If one separator splits three or more names, no part is empty, and the distinct
            parts are under 70% as many as the classes. A hyphen or a space counts only if some name
            has the same part twice.
    """
    for separator in "#|;,/+&- ":
        part_lists = [[part.strip() for part in name.split(separator)] for name in classes]
        distinct_parts = {part for parts in part_lists for part in parts}
        joined_count = sum(len(parts) > 1 for parts in part_lists)
        # Hyphens and spaces are common in real names, so a part must come twice in one.
        if separator in "- " and not any(len(set(parts)) < len(parts) for parts in part_lists):
            continue
        if joined_count > 2 and all(distinct_parts) and len(distinct_parts) < 0.7 * len(classes):
            example = max(classes, key=lambda name: name.count(separator))
            raise InputError(
                f'{table.origin}: classes such as "{example:.60}" look like joined answers. Set '
                f"{option_name('layout')} to lists if they are several people's, or "
                f"{option_name('multi_label')} if they are one person's tags. If they are classes, "
                f"list them in {option_name('classes')}."
            )


def _check_for_mistyped_classes(table: Table, data: Annotations) -> None:
    """Check that no rare class is a common one with a typo or a remark, or means no answer.

    A class is rare with under 5% of the commonest one's labels. Names with a digit pass, and
    nothing is checked if over ten classes are common.

    Args:
        table: The table, for the message.
        data: The dataset that was read.

    Raises:
        InputError: If a rare name, without a remark such as `(?)`, is at least 85% like a common
            one, or is `?`, `skip`, `todo` or the like. The message gives a `label_map` to fix it.
    """
    totals = dict(zip(data.classes, data.counts.sum(axis=0), strict=True))
    rare_below = 0.05 * max(totals.values())
    rare = [name for name in totals if totals[name] < rare_below]
    common_of_key = {fold(name): name for name in totals if name not in rare}
    if len(common_of_key) > _MAX_CLASSES_WITH_TYPOS:
        return
    rules = []
    for name in rare:
        key = fold(name)
        if re.search(r"\d", key):
            continue  # Numbered classes resemble each other.
        without_remark = re.split(r"\s*[?(!*]|\s+-\s", key)[0]
        if matches := get_close_matches(without_remark, common_of_key, n=1, cutoff=0.85):
            rules.append(f"{name}={common_of_key[matches[0]]}")
        elif _NO_ANSWER.fullmatch(key):
            rules.append(f"{name}=")
    if rules:
        raise InputError(
            f"{table.origin}: some rare classes look like slips, remarks or gaps. Set "
            f"{option_name('label_map')} to '{','.join(rules)}', or list all that are classes in "
            f"{option_name('classes')}."
        )


def _check_for_unread_annotators(table: Table, roles: Roles, unused: list[str]) -> None:
    """Check that no unused column names annotators, some of whom answered an item twice.

    The sign is that its values repeat within an item, but far less often than they would by chance.

    Args:
        table: The table, which has a row for each label.
        roles: What the columns hold. Its id and texts tell the items apart.
        unused: The names of the non-empty columns that were not read.

    Raises:
        InputError: If such a column has repeats within items, chance would give over 30 more than
            three times as many, and it has over half as many values as an item has rows.
    """
    rows_per_item = np.bincount(joint_codes([table[name] for name in roles.item_columns]))
    for name in unused:
        codes = table[name].codes
        shares = np.bincount(codes) / len(codes)
        # The chance that two rows share a value, times the pairs of rows within items.
        expected_repeats = (shares @ shares) * (rows_per_item @ (rows_per_item - 1)) / 2
        repeats = len(table) - count_distinct(table, [*roles.item_columns, name])
        has_enough_values = rows_per_item.mean() < 2 * len(shares)
        if repeats and expected_repeats > 30 + 3 * repeats and has_enough_values:
            raise InputError(
                f'{table.origin}: "{name}" seems to name annotators, who gave {repeats:,} answers '
                f"twice. Set {option_name('annotator')} to '{name}', or "
                f"{option_name('duplicates')} to keep."
            )


def _check_agreement(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> None:
    """Check that agreement near chance does not come from reading tags or names as labels.

    It applies if Fleiss' κ is at most 0.1 on the first 5,000 items with several labels, and there
    are at least ten. People may really agree that little, so it takes a second sign.

    Args:
        table: The table that is being read.
        roles: What the columns hold, with the layout that the table was read in.
        spec: The user's reading options. Naming the layout or the columns in doubt silences a sign,
            except that of labels that never agree.
        data: The dataset that was read.
        unused: The names of the non-empty columns that were not read.

    Raises:
        InputError: If there is one of these signs too. Cells hold lists of 0 and 1 that have one
            length and no annotators. With a column per annotator, no two labels agree on any of
            over 20 items, or 0 and 1 agree over 0.1 less often than by chance. With a row per
            label, nearly every item has a row for each word of an unused column.
    """
    counts = data.counts[data.counts.sum(axis=1) > 1][:5_000].astype(float)
    if len(counts) < _FEWEST_ITEMS:
        return
    # These are the observed and the expected share of agreeing pairs, as in Fleiss' κ.
    labels_per_item = counts.sum(axis=1)
    pair_counts = labels_per_item * (labels_per_item - 1)
    observed = ((counts * (counts - 1)).sum(axis=1) / pair_counts).mean()
    class_shares = counts.sum(axis=0) / counts.sum()
    expected = class_shares @ class_shares
    if observed - expected > 0.1 * (1 - expected):
        return

    finding = f"{table.origin}: annotators would agree no more than by chance."
    is_binary = set(data.classes) == {"0", "1"}
    if roles.layout == "lists":
        have_one_length = np.ptp(labels_per_item) == 0
        if is_binary and have_one_length and not (spec.layout or roles.annotator):
            raise InputError(
                f'{finding} If "{roles.label[0]}" has a 0 or 1 for each tag, set '
                f"{option_name('multi_label')}; if for each annotator, set {option_name('layout')} "
                "to lists."
            )
    elif roles.layout == "wide":
        if observed == 0 and len(counts) > 2 * _FEWEST_ITEMS:
            raise InputError(
                f"{table.origin}: no item has the same label twice in "
                f"{format_names(roles.label, 3)}, so these may be people's names or tags. Name the "
                f"labels' columns with {option_name('label')}, or set {option_name('multi_label')}."
            )
        if is_binary and observed < expected - 0.1 and not (spec.layout or spec.label):
            raise InputError(
                f"{finding} If each column is a tag, set {option_name('multi_label')}; if a "
                f"person, {option_name('layout')} to wide."
            )
    elif roles.layout == "long" and roles.item_columns and not (spec.id or spec.annotator):
        for name in unused:
            if _could_name_tags(table, roles, name, len(data)):
                raise InputError(
                    f'{finding} Each item has a row for each "{name}". If those are tags, set '
                    f"{option_name('multi_label')}, or read one with {option_name('skip')} "
                    f"'{name}!={table[name].filled_values[0]}'. If they are people, name that "
                    f"column with {option_name('annotator')}."
                )


def _could_name_tags(table: Table, roles: Roles, name: str, item_count: int) -> bool:
    """Tell whether an unused column could say which tag each row is about.

    Args:
        table: The table that is being read.
        roles: What the columns hold. Its id and texts tell the items apart.
        name: The column's name, which must not end in the word "id".
        item_count: The number of items.

    Returns:
        Whether it has 2 to 100 distinct values, none with a digit, and over 90% of all pairs of an
        item and a value have a row.
    """
    values = table[name].filled_values
    if not 1 < len(values) <= 100 or names.ANY_ID.fullmatch(name):
        return False
    if re.search(r"\d", "".join(values)):
        return False
    return count_distinct(table, [*roles.item_columns, name]) > 0.9 * len(values) * item_count
