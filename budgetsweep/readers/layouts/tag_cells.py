"""This module reads multi-label tables whose cells list the tags that were ticked."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.layouts.tag_answers import (
    Answer,
    TagAnswers,
    TagTable,
    several_ticks_are_common,
)
from budgetsweep.readers.names import columns_named
from budgetsweep.readers.table import Column, cell_to_text, format_names

_NO_TAG = {"", "none", "no tags", "no label", "-", "nan", "n/a", "null"}
"""What people write for an answer without a tick."""


class _ParsedColumn(NamedTuple):
    """A column whose cells list tags.

    Attributes:
        answers_of_cell: For each distinct cell, its answers as pairs of an annotator and the ticked
            tags. The annotator is an empty string unless the cell names one.
        multi_hot_tags: The tag at each position, if the answers are vectors of 0 and 1.
        is_certain: Whether a cell holds a list for each answer, and one of these has no tag or
            several, which only multi-label data has.
    """

    answers_of_cell: dict[str, list[tuple[str, list[str]]]]
    multi_hot_tags: list[str]
    is_certain: bool


def read_listed_tags(source: TagTable, columns: list[str], is_export: bool = False) -> TagAnswers:
    """Extract the answers of a table whose cells list tags.

    An answer is the tags that one person ticked on one item. A cell holds one, or a list of them.

    Rows may instead be single ticks, and a person's rows for an item are then merged into one
    answer. That takes a single column, an id or texts to tell items apart, no answer with two tags,
    and no cell with a list per person of which one is empty or has several entries. Even so, rows
    without annotators and without a total stay apart if an item has a tag twice, or the `layout`
    option is long.

    Args:
        source: The table, with its reading options, and each row's annotator and total, which is
            its item's number of answers.
        columns: The name of one column, or of a column for each annotator.
        is_export: Whether it is a labelling tool's export, where an empty cell is always an answer
            without a tick. Elsewhere it is no answer if other cells say `none` or the like, or if
            the `layout` option is wide.

    Returns:
        The answers, the tags if cells are vectors of 0 and 1, and whether the table could be
        nothing but multi-label. Where there is a total, answers without a tick are added or dropped
        to reach it.

    Raises:
        InputError: If the cells hold spans or repeat a tag, do not match their annotators or the
            total, or leave it open how many people ticked nothing.
    """
    table = source.table
    has_column_per_annotator = len(columns) > 1
    parsed = {name: _parse_column(source, table[name]) for name in columns}
    spells_out_no_tick = any(
        cell and not any(tags for _, tags in cell_answers)
        for column in parsed.values()
        for cell, cell_answers in column.answers_of_cell.items()
    )
    are_blanks_gaps = spells_out_no_tick or source.spec.layout == "wide"
    answers = _collect_answers(source, parsed, skip_blanks=are_blanks_gaps and not is_export)
    if (
        has_column_per_annotator
        and not are_blanks_gaps
        and source.total_of_row is None
        and any(table[name].is_blank().any() for name in columns)
    ):
        raise Doubt(
            f"{table.origin}: an empty cell could be no answer, or an answer with no tick.",
            {"layout": "wide"},
            {"total": str(len(columns))},
            advice=f"If it is both, give each item's number of answers with "
            f"{option_name('total')}, or write none where nothing was ticked.",
        )

    is_certain = any(column.is_certain for column in parsed.values())
    rows_are_ticks = False
    if not has_column_per_annotator:
        has_several = [len(answer.tags) > 1 for answer in answers]
        if all(answer.annotator for answer in answers) and several_ticks_are_common(has_several):
            is_certain = True
        if not any(has_several) and not is_certain and source.roles.item_columns:
            rows_are_ticks = not is_export and all(answer.tags for answer in answers)
            answers = _merge_single_ticks(source, answers)
    declared_tags: list[str] = []
    for column in parsed.values():
        declared_tags = column.multi_hot_tags or declared_tags
    return TagAnswers(_pad_to_totals(source, answers), declared_tags, is_certain, rows_are_ticks)


def _collect_answers(
    source: TagTable, parsed: dict[str, _ParsedColumn], skip_blanks: bool
) -> list[Answer]:
    """List the answers in every row of some parsed columns, each with its annotator.

    An answer is the tags that one person ticked on one item. Its annotator is the column's name if
    there are several columns, or else whoever the cell or the row's annotator column names.

    Args:
        source: The table, with each row's cell in the annotator column.
        parsed: For each column's name, the answers that each of its distinct cells holds.
        skip_blanks: Whether an empty cell is no answer. Otherwise it is an answer without a tick.

    Returns:
        The answers, column by column and then row by row.

    Raises:
        InputError: If a row names annotators, and they differ in number from its cell's answers.
    """
    table = source.table
    answers = []
    for name, column in parsed.items():
        for row, cell in enumerate(table[name].cells()):
            if skip_blanks and not cell:
                continue
            cell_answers = column.answers_of_cell[cell]
            annotator_cell = source.annotator_of_row[row]
            people: Any = [annotator_cell]
            if len(cell_answers) > 1 or annotator_cell.startswith("["):
                people = cells.parse_collection(annotator_cell, ",")
            if people and cell_answers and len(people) != len(cell_answers):
                raise InputError(
                    f"{table.describe_row(row)}: answers and annotators differ in number. Make "
                    "them match."
                )
            for position, (annotator, tags) in enumerate(cell_answers):
                if len(parsed) > 1:
                    annotator = name
                elif people and not annotator:
                    annotator = cell_to_text(people[position])
                answers.append(Answer(row, annotator, tags))
    return answers


def _merge_single_ticks(source: TagTable, ticks: list[Answer]) -> list[Answer]:
    """Merge rows that tick one tag each into an answer, a set of tags, for each item and person.

    Without annotators, a tag's first tick on an item joins the first answer, its second the second,
    and so on. Answers without any tick have no row, and are not added here.

    Args:
        source: The table, with its reading options and any total, an item's number of answers.
        ticks: An entry for each row, with at most one tag. They are not changed.

    Returns:
        The merged answers, each with its first row. `ticks` itself is returned if there are neither
        annotators nor a total, and an item has a tag twice or the `layout` option is long.

    Raises:
        InputError: If answers without a tick seem to be missing, since they have no row. That is
            when neither a total nor a layout is given, every row has a tag, some rows were merged,
            and the items end up with different numbers of answers.
    """
    item_of_row = source.find_item_of_rows()
    has_total = source.total_of_row is not None
    is_anonymous = not any(tick.annotator for tick in ticks)
    if is_anonymous and not has_total:
        tag_counts = Counter((item_of_row[tick.row], tag) for tick in ticks for tag in tick.tags)
        if max(tag_counts.values(), default=0) > 1 or source.spec.layout == "long":
            return ticks  # A tag that comes twice takes two people, so each row is an answer.

    merged: dict[Hashable, Answer] = {}
    times_ticked: Counter[Hashable] = Counter()
    for row, annotator, tags in ticks:
        item = item_of_row[row]
        answer_number = 1
        if is_anonymous and tags:
            times_ticked[item, tags[0]] += 1
            answer_number = times_ticked[item, tags[0]]
        answer = merged.setdefault((item, annotator, answer_number), Answer(row, annotator, []))
        answer.tags.extend(tags)

    answers_per_item = Counter(item_of_row[answer.row] for answer in merged.values())
    may_lack_answers = not has_total and not source.spec.layout and all(tick.tags for tick in ticks)
    if may_lack_answers and len(merged) < len(ticks) and len(set(answers_per_item.values())) > 1:
        raise InputError(
            f"{source.table.origin}: a row is a tick, so an answer with none has no row. Give each "
            f"item's number of answers with {option_name('total')}, or set {option_name('layout')} "
            "to long if everyone ticked something."
        )
    return list(merged.values())


def _pad_to_totals(source: TagTable, answers: list[Answer]) -> list[Answer]:
    """Bring each item's answers to its stated number, by adding anonymous ones that tick no tag.

    An item with too many first loses all of its answers without a tick, and is then filled up.

    Args:
        source: The table, with each row's total, which is its item's number of answers.
        answers: The tags that each person ticked on each item. The list is not changed.

    Returns:
        A new list, grouped by item, or `answers` itself if there is no total.

    Raises:
        InputError: If an item has more answers with a tick than its total.
    """
    if source.total_of_row is None:
        return answers
    item_of_row = source.find_item_of_rows()
    answers_by_item: defaultdict[int, list[Answer]] = defaultdict(list)
    for answer in answers:
        answers_by_item[item_of_row[answer.row]].append(answer)
    padded = []
    for item_answers in answers_by_item.values():
        row = item_answers[0].row
        total = int(source.total_of_row[row])
        if len(item_answers) > total:
            item_answers = [answer for answer in item_answers if answer.tags]
        if len(item_answers) > total:
            raise InputError(
                f"{source.table.describe_row(row)}: this item has over {total} answers. Check "
                f"{option_name('total')}."
            )
        padded += item_answers
        padded += [Answer(row, "", [])] * (total - len(item_answers))
    return padded


def _parse_column(source: TagTable, column: Column) -> _ParsedColumn:
    """Parse each distinct cell of a column into answers, the tags that one person ticked.

    A cell whose entries are all lists or objects holds an answer for each. Any other cell is one
    answer. Words such as `none` are no tag, unless the `classes` option lists them.

    Args:
        source: The table, with its reading options.
        column: The column whose cells list tags.

    Returns:
        Each distinct cell's answers as pairs of an annotator, which may be empty, and the tags; the
        tag at each position if the answers are vectors of 0 and 1; and whether the cells could be
        nothing but multi-label.

    Raises:
        InputError: If a cell holds spans of text, is nested too deeply, or has a tag twice in an
            answer.
    """
    unbracketed = [cell for cell in column.filled_values if cell[0] not in "[{"]
    separator = cells.first_separator_used(unbracketed, "|;\n#,")
    class_keys = set(map(cells.label_key, source.spec.classes))
    is_certain = False
    raw_answers: dict[str, list[tuple[str, Any]]] = {}
    for cell in column.values:
        # A tag that the options list may itself contain the separator.
        is_one_tag = cells.label_key(cell) in class_keys
        content = cells.parse_collection(cell, None if is_one_tag else separator)
        if isinstance(content, dict):
            content = content.get("choices", content)
        if isinstance(content, dict):
            keyed_entries = list(content.items())
        else:
            keyed_entries = [("", entry) for entry in content]
        entries = [entry for _, entry in keyed_entries]
        if any(map(_is_span, entries)):
            raise refusals.spans_error(source.table.describe_row(column.first_row_with(cell)))
        if entries and all(isinstance(entry, list | dict) for entry in entries):
            raw_answers[cell] = [_annotator_and_ticks(key, entry) for key, entry in keyed_entries]
            are_lists = all(isinstance(entry, list) for entry in entries)
            if are_lists and any(len(entry) != 1 for entry in entries):
                is_certain = True
        else:
            raw_answers[cell] = [("", content)]

    all_ticks = [ticks for cell_answers in raw_answers.values() for _, ticks in cell_answers]
    multi_hot_tags = _multi_hot_tags(source, all_ticks)
    no_tag_words = _NO_TAG - class_keys
    answers_of_cell = {
        cell: [
            (str(annotator), _ticked_tags(source, ticks, multi_hot_tags, no_tag_words))
            for annotator, ticks in cell_answers
        ]
        for cell, cell_answers in raw_answers.items()
    }
    return _ParsedColumn(answers_of_cell, multi_hot_tags, is_certain)


def _is_span(entry: Any) -> bool:
    """Tell whether a parsed entry of a cell marks a span of the text, and so is no tag.

    It does if it is an object with the key `start`, or a list of two integers and a string.
    """
    if isinstance(entry, dict):
        return "start" in entry
    return isinstance(entry, list) and list(map(type, entry)) == [int, int, str]


def _annotator_and_ticks(key: Any, entry: Any) -> tuple[str, Any]:
    """Split one person's entry in a multi-label cell into who gave it and what they ticked.

    Args:
        key: The key under which the cell's mapping holds the entry, or "" if the cell is a list.
        entry: A list of tags, a mapping of tag → yes or no, or an object such as `{"worker": "ada",
            "tags": [...]}`.

    Returns:
        For an object that holds a list, the annotator that it names or else `key`, and its first
        list. For anything else, `key` and `entry` as they are.
    """
    if not isinstance(entry, dict):
        return key, entry
    lists = [value for value in entry.values() if isinstance(value, list)]
    if not lists:
        return key, entry
    annotator_fields = columns_named(map(str, entry), names.ANNOTATOR + names.PERSON)
    annotator = cell_to_text(entry[annotator_fields[0]]) if annotator_fields else key
    return annotator, lists[0]


def _multi_hot_tags(source: TagTable, all_ticks: list[Any]) -> list[str]:
    """Name the tag at each position, if a column's answers are vectors such as `[0, 1, 1]`.

    Args:
        source: The table, with its reading options.
        all_ticks: Each answer's list or mapping. Only the lists that are not empty are looked at.

    Returns:
        `classes` if there is one for each position, and otherwise the numbers from 0 as text. It is
        empty unless the lists all have one length of two or more, and hold only 0, 1, yes, no and
        the like.
    """
    vectors = [ticks for ticks in all_ticks if ticks and isinstance(ticks, list)]
    if len(set(map(len, vectors))) != 1 or len(vectors[0]) < 2:
        return []
    entries = {cell_to_text(tick) for vector in vectors for tick in vector}
    if not all(entry and source.parse_tick(entry) in (0, 1) for entry in entries):
        return []
    length, classes = len(vectors[0]), source.spec.classes
    return classes if len(classes) == length else list(map(str, range(length)))


def _ticked_tags(
    source: TagTable, ticks: Any, multi_hot_tags: list[str], no_tag_words: set[str]
) -> list[str]:
    """List the tags that one person ticked on one item.

    Args:
        source: The table, with its reading options.
        ticks: A list of tags, a vector with a 0 or 1 for each tag, or a mapping in which a yes or a
            number from 0.5 up ticks its tag.
        multi_hot_tags: The tag at each position if lists are such vectors, and otherwise empty.
        no_tag_words: The entries of a list of tags, in lower case, that stand for no tag.

    Returns:
        The tags in the order given, which is an empty list if none is ticked.

    Raises:
        InputError: If a list of tags holds a list or an object, or has a tag twice.
    """
    origin = source.table.origin
    if multi_hot_tags and not isinstance(ticks, dict):
        ticks = dict(zip(multi_hot_tags, ticks, strict=False))
    if isinstance(ticks, dict):
        return [
            str(tag)
            for tag, tick in ticks.items()
            if (source.parse_tick(cell_to_text(tick)) or 0) >= 0.5
        ]
    if any(isinstance(entry, list | dict) for entry in ticks):
        raise refusals.nested_label_error(origin, json.dumps(ticks, default=str))
    tags = [tag for tag in map(cell_to_text, ticks) if fold(tag) not in no_tag_words]
    if len(set(tags)) < len(tags):
        raise Doubt(
            f"{origin}: {format_names(tags)} has a tag twice, so is several people's.",
            {"layout": "lists", "multi_label": None},
        )
    return tags
