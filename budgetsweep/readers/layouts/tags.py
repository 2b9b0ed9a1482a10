"""This module detects a multi-label table's layout, and brings it to a set of tags per answer."""

import json

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import LabelDoubt
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.raw_labels import RawLabels
from budgetsweep.readers.layouts.roles import Roles, guess_id
from budgetsweep.readers.layouts.tag_answers import TagAnswers, TagTable, several_ticks_are_common
from budgetsweep.readers.layouts.tag_cells import read_listed_tags
from budgetsweep.readers.layouts.tag_columns import (
    find_tag_name_column,
    is_tick_column,
    read_column_per_tag,
    read_row_per_tag,
)
from budgetsweep.readers.names import columns_named, is_bookkeeping
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names

_TAG_LIST_NAMES = (
    "tags",
    "tag",
    "categories",
    "category",
    "topics",
    "topic",
    "emotions",
    *names.LABEL,
)


def read_tags(table: Table, roles: Roles, spec: DataSource) -> tuple[RawLabels, bool]:
    """Extract the answers of a multi-label table: the tags that each person ticked on each item.

    The table may have a row for each item and tag, a column for each tag, or cells that list tags.

    Args:
        table: The table.
        roles: What the columns hold, as far as is known. Its id, annotator, total and label columns
            are filled in, and its layout is set to lists, whatever the table's shape.
        spec: The user's reading options.

    Returns:
        A JSON list of the ticked tags for each answer, and whether the table could be nothing but
        multi-label.

    Raises:
        InputError: If it is unclear which columns hold the tags, or their cells make no answers.
    """
    candidates = _assign_annotator_and_total(table, roles, spec)
    roles.layout = "lists"
    guess_id(table, roles)
    source = TagTable(table, roles, spec)
    tick_columns = [name for name in roles.label or candidates if is_tick_column(source, name)]
    named_lists = roles.label or columns_named(candidates, _TAG_LIST_NAMES)[:1]
    has_bracketed_lists = bool(named_lists) and cells.is_structured(table[named_lists[0]])
    tag_column = None
    if tick_columns:
        other_columns = [name for name in candidates if name not in tick_columns]
        tag_column = find_tag_name_column(source, other_columns)

    if tag_column:
        roles.label = [tag_column, *tick_columns]
        answers = read_row_per_tag(source, tag_column, tick_columns)
    elif len(tick_columns) > 1 and not has_bracketed_lists:
        roles.label = tick_columns
        answers = read_column_per_tag(source, tick_columns)
    else:
        roles.label = roles.label or _find_tag_list_columns(table, candidates, named_lists)
        answers = read_listed_tags(source, roles.label)
    return _to_raw_labels(answers, table), answers.is_certain


def read_exported_tags(
    table: Table, roles: Roles, spec: DataSource, tag_column: str | None
) -> tuple[RawLabels, bool]:
    """Extract from a labelling tool's export the tags that each person ticked on each item.

    Args:
        table: The export as its adapter gives it, with a row for each annotation.
        roles: Which columns hold the id, the texts, the labels and so on.
        spec: The user's reading options.
        tag_column: The column that says which tag a row's yes or no is about, or None if each row
            lists its tags.

    Returns:
        A JSON list of the ticked tags for each answer, and whether the export could be nothing but
        multi-label. That is so with a `tag_column`, or if at least two answers, and 1% of them,
        have several tags.

    Raises:
        InputError: If the cells make no answers, or malformed ones.
    """
    source = TagTable(table, roles, spec)
    if tag_column:
        return _to_raw_labels(read_row_per_tag(source, tag_column, roles.label), table), True
    tag_sets = _to_raw_labels(read_listed_tags(source, roles.label, is_export=True), table)
    has_several = tag_sets.label.mask_where(lambda tag_set: len(json.loads(tag_set)) > 1)
    return tag_sets, several_ticks_are_common(has_several)


def expand_tag_sets(tag_sets: RawLabels) -> tuple[RawLabels, np.ndarray]:
    """Split each distinct set of tags into single labels, which can then be matched like classes.

    Args:
        tag_sets: Labels that are JSON lists of tags.

    Returns:
        A label for each tag of each distinct set, with that set's first row and its number of
        answers; and for each of these labels, its set's position in `tag_sets.label.values`.
    """
    tag_lists = list(map(json.loads, tag_sets.label.values))
    set_of_tick = np.repeat(np.arange(len(tag_lists)), [len(tags) for tags in tag_lists])
    first_answer_of_set = np.unique(tag_sets.label.codes, return_index=True)[1]
    ticks = RawLabels(
        row=tag_sets.row[first_answer_of_set][set_of_tick],
        label=Column.from_cells([tag for tags in tag_lists for tag in tags]),
        count=np.bincount(tag_sets.label.codes)[set_of_tick],
        declared_classes=tag_sets.declared_classes,
    )
    return ticks, set_of_tick


def _assign_annotator_and_total(table: Table, roles: Roles, spec: DataSource) -> list[str]:
    """Guess by name the annotator and total columns, and list those that could hold the tags.

    Args:
        table: The table that is being read.
        roles: What the columns hold, as far as is known. Its `annotator` and its `total`, the
            column of each item's number of answers, are filled in if they are not set.
        spec: The user's reading options. If they set `total`, no column is guessed for it.

    Returns:
        The names of the unused columns, without those that are named like annotators, totals, ids,
        media, times, notes or a consensus.
    """
    unassigned = roles.unassigned_columns(table)
    people = columns_named(unassigned, names.ANNOTATOR + names.PERSON + names.ANNOTATORS)
    totals = [
        name
        for name in unassigned
        if names.TOTAL.fullmatch(names.name_key(name)) and cells.is_numeric(table[name])
    ]
    if not roles.annotator:
        roles.annotator = next((name for name in people if table[name].filled_values), None)
    if not (roles.total or spec.total or spec.bins):
        roles.total = next(iter(totals), None)
    excluded = {*people, *totals, *columns_named(unassigned, names.ID + names.MEDIA)}
    return [
        name
        for name in unassigned
        if name not in excluded
        and not is_bookkeeping(name)
        and not names.ANY_ID.fullmatch(name)
        and not names.is_consensus_name(name)
    ]


def _find_tag_list_columns(
    table: Table, candidates: list[str], named_lists: list[str]
) -> list[str]:
    """Choose the columns whose cells list the tags that were ticked.

    Args:
        table: The table that is being read.
        candidates: The names of the columns to consider.
        named_lists: The best one with a name such as `tags` or `labels`, or an empty list.

    Returns:
        Two or more that are named per annotator, like `rater_1`; or else the one in `named_lists`;
        or else the only candidate that holds lists or categories.

    Raises:
        InputError: If it comes to the last, and there is no such candidate or several.
    """
    per_annotator = [
        name
        for name in candidates
        if names.LABEL_COLUMN.fullmatch(names.name_key(name))
        or names.ANNOTATOR_COLUMN.fullmatch(names.name_key(name))
    ]
    if len(per_annotator) > 1:
        return per_annotator
    columns = named_lists or [
        name
        for name in candidates
        if cells.is_structured(table[name]) or cells.is_categorical(table[name])
    ]
    if len(columns) != 1:
        raise LabelDoubt(
            f"{table.origin}: it is unclear which of "
            f"{format_names(candidates, 30) or 'its columns'} hold the tags.",
            *({"label": chosen} for chosen in (columns, *([name] for name in columns)) if chosen),
            advice=f"{option_name('label')} names them. If they hold intensities, "
            f"{option_name('bins')} or {option_name('label_map')} says which are ticks.",
        )
    return columns


def _to_raw_labels(answers: TagAnswers, table: Table) -> RawLabels:
    """Turn each answer of a multi-label table into one label: a sorted JSON list of its tags.

    Args:
        answers: The tags that each person ticked on each item, and those that the table lists.
        table: The table, for the message.

    Returns:
        An entry for each answer, with its row, and with its annotator unless nobody is named.

    Raises:
        InputError: If there is no answer at all. An answer without a tick is fine.
    """
    if not answers.answers:
        raise InputError(f"{table.origin} holds no answers. Check {option_name('label')}.")
    rows, annotators, tag_lists = zip(*answers.answers, strict=True)
    return RawLabels(
        row=np.array(rows),
        label=Column.from_texts([json.dumps(sorted(set(tags))) for tags in tag_lists]),
        annotator=Column.from_texts(annotators) if any(annotators) else None,
        declared_classes=tuple(answers.declared_tags),
        are_tag_sets=True,
        rows_are_ticks=answers.rows_are_ticks,
    )
