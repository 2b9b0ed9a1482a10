"""A delivery is a file of labels that came back, and this module matches it to the items."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.labels import ANONYMOUS, LabelTable
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.readers import names
from budgetsweep.readers.layouts import tools
from budgetsweep.readers.layouts.cells import label_key
from budgetsweep.readers.layouts.classes import match_known_classes
from budgetsweep.readers.layouts.counts import class_of_column
from budgetsweep.readers.layouts.interpretation import (
    ParsedLabels,
    adding_possible_readings,
    parse_labels,
)
from budgetsweep.readers.layouts.items import normalise_ids
from budgetsweep.readers.layouts.tags import expand_tag_sets
from budgetsweep.readers.matching import ItemFinder
from budgetsweep.readers.names import is_bookkeeping
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table
from budgetsweep.settings import as_list
from budgetsweep.spreadsheet import unescape_formula

_COLUMN_OPTIONS = (
    "id",
    "text",
    "label",
    "annotator",
    "group_by",
    "split",
    "machine",
    "machine_confidence",
)
"""The reading options whose values are the names of columns."""
_REVIEW_COLUMN = "chance_wrong"
"""A column that only the list of `review` has."""
_CORRECTION_COLUMN = re.compile("correct|new|final|right")
"""How the name of a column starts that a reviewer has added for the right labels."""


class Label(NamedTuple):
    """One person's answer about one item.

    Attributes:
        item: The item's id.
        answer: The class's number. In a multi-label task, bit t is set if tag t is ticked.
        annotator: The person's name, or "" if it is not known.
    """

    item: str
    answer: int
    annotator: str = ""


@dataclass(frozen=True)
class Delivery:
    """The labels of a file that came back, matched to known items and classes.

    A row that could not be used is kept as its cells, together with its `label` and its `place`.
    An unknown row also has its `item`, who it is `by`, and its `line`, so that it can be mapped.

    Attributes:
        name: The file's name.
        labels: The labels that can be used.
        lines: Where each of them stands in the file.
        unmatched: The rows that are about no known item.
        unknown: The rows about a known item whose label is none of the classes or tags.
        dropped: How many rows or labels were left out for each reason, such as being rejected.
        is_review: Whether the file is the list of `review`, which holds corrections.
        missing_tags: If the file has a column for each tag, the tags that have none.
        blank_last_rows: How many of the last labels are rows of tags in which nothing is written.
        rows_are_ticks: Whether each row is one tick, so that an answer without any has no row.
        is_complete: Whether the user has said that such a file holds all ticks of its round.
    """

    name: str
    labels: list[Label]
    lines: list[int]
    unmatched: list[dict[str, str]] = field(default_factory=list)
    unknown: list[dict[str, str]] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    is_review: bool = False
    missing_tags: list[str] = field(default_factory=list)
    blank_last_rows: int = 0
    rows_are_ticks: bool = False
    is_complete: bool = False

    @property
    def items_of_unknown_rows(self) -> list[str]:
        """The ids of the items of the `unknown` rows, as far as those record them."""
        return [row["item"] for row in self.unknown if "line" in row]

    def select(self, positions: Sequence[int]) -> "Delivery":
        """Keep some of the labels.

        Args:
            positions: Their positions in `labels`.

        Returns:
            A delivery with those labels and their line numbers. Its other fields, such as the rows
            that could not be used, are the same.

        Examples:
            >>> yes, no = Label("item 1", 1), Label("item 1", 0)
            >>> Delivery("a.csv", [yes, no, yes], lines=[2, 3, 4]).select([2]).lines
            [4]
        """
        return replace(
            self,
            labels=[self.labels[position] for position in positions],
            lines=[self.lines[position] for position in positions],
        )


def read_delivery(
    table: Table, spec: DataSource, items: Annotations, finder: ItemFinder
) -> Delivery:
    """Read the labels in a file that came back, and match them to known items and classes.

    Args:
        table: The file's rows, which are not changed.
        spec: The reading options of the pilot, which is the labelled data that the job began with.
            Those that fit this file are used.
        items: The dataset whose items and classes the labels should be about.
        finder: An index of those items.

    Returns:
        A `Delivery` of the usable labels. Rows about no known item, or with no known class, raise
        no error: they are listed in it apart.

    Raises:
        InputError: If the file holds no labels, or its layout or its column of ids cannot be worked
            out.
    """
    id_names = [*as_list(spec.id or []), items.reading.columns.get("id", "id")]
    table = replace(
        table,
        columns={name: column.map(unescape_formula) for name, column in table.columns.items()},
        files=table.file_column,
        dropped=table.dropped.copy(),
        notes=[],
    )
    is_review = _REVIEW_COLUMN in table.columns
    spec = _options_for_table(table, spec, items)
    _refuse_unlabelled_file(table, spec)
    with adding_possible_readings(table, spec):
        parsed = parse_labels(table, spec, is_delivery=True)
    table = parsed.table
    raw_labels = parsed.raw_labels

    # The arrays below have an entry for each raw label, which may stand for several equal labels.
    answer, drop_reasons = _match_answers(parsed, spec, items)
    item = finder.find(table, id_names)[raw_labels.row]
    count = np.ones(len(item), dtype=int) if raw_labels.count is None else raw_labels.count
    for value, reason in drop_reasons.items():
        table.dropped[reason] += int(count[raw_labels.label.mask_where(value.__eq__)].sum())
    is_answered = ~raw_labels.label.mask_where(drop_reasons.__contains__)
    if raw_labels.annotator:
        annotators = normalise_ids(raw_labels.annotator).cells()
    else:
        annotators = [""] * len(item)

    is_unknown = is_answered & (item >= 0) & (answer < 0)
    line = table.row_numbers[raw_labels.row]
    records = zip(np.flatnonzero(is_unknown), _rows_as_records(parsed, is_unknown), strict=True)
    unknown = [
        record | {"item": items.ids[item[n]], "by": annotators[n], "line": str(line[n])}
        for n, record in records
        for _ in range(count[n])
    ]
    is_usable = (item >= 0) & (answer >= 0)
    if raw_labels.rows_are_ticks:
        # The reader pads with empty answers up to a total, but the order knows each item's number.
        is_usable &= (answer != 0) | np.array([bool(name) for name in annotators])
    positions = np.repeat(np.arange(len(item)), count * is_usable).tolist()
    return Delivery(
        name=PurePath(table.origin).name,
        labels=[Label(items.ids[item[n]], int(answer[n]), annotators[n]) for n in positions],
        lines=line[positions].tolist(),
        unmatched=_rows_as_records(parsed, is_answered & (item < 0)),
        unknown=unknown,
        dropped=dict(+table.dropped),
        is_review=is_review,
        missing_tags=_tags_without_a_column(parsed, spec, items),
        blank_last_rows=_count_blank_last_rows(parsed, positions) if items.tags else 0,
        rows_are_ticks=raw_labels.rows_are_ticks,
    )


def _tags_without_a_column(parsed: ParsedLabels, spec: DataSource, items: Annotations) -> list[str]:
    """Return the tags that a file with a column or a row for each tag says nothing about.

    A column in which nothing is ticked counts as there. For any other file the list is empty.
    """
    declared = parsed.raw_labels.declared_classes
    if not (items.tags and declared) or parsed.tool:
        return []
    mapped = {label_key(word): name or "" for word, name in spec.label_map.items()}
    words = [*declared, *parsed.table.columns, *map(class_of_column, parsed.table.columns)]
    present = {label_key(mapped.get(label_key(word), word)) for word in words}
    return [tag for tag in items.tags if label_key(tag) not in present]


def _count_blank_last_rows(parsed: ParsedLabels, positions: list[int]) -> int:
    """Count how many of the last raw labels at these positions are rows with empty label cells.

    A tool's export has none, since it leaves unanswered items out.
    """
    if parsed.tool or not positions:
        return 0
    is_blank = np.logical_and.reduce([parsed.table[name].is_blank() for name in parsed.roles.label])
    filled = np.flatnonzero(~is_blank[parsed.raw_labels.row[positions]])
    return len(positions) - 1 - int(filled[-1]) if len(filled) else len(positions)


def delivery_from_annotations(
    data: Annotations, items: Annotations, finder: ItemFinder | None = None
) -> Delivery:
    """Turn people's labels in a dataset that is read already into a delivery.

    A delivery is a batch of incoming labels, matched to known items and classes. Labels that a
    model gave are left out.

    Args:
        data: The dataset that holds the labels.
        items: The dataset whose items and classes they should be about. Classes are matched by
            name, in any case.
        finder: An index of `items`, which matches by text and id. Without one, the ids of `data`
            are taken to be those of `items`.

    Returns:
        The delivery, in which a label's line is its item's position in `data`, from 1. A label
        whose item is not found is listed under `unmatched`. One whose class or any tag is not in
        `items` is under `unknown`, as all others are if just one of the two datasets is
        multi-label.
    """
    known_keys = [fold(name) for name in items.outcomes]
    known_number_of = [
        known_keys.index(key) if key in known_keys else -1 for key in map(fold, data.outcomes)
    ]
    item_ids = _match_item_ids(data, items, finder) if finder else data.ids
    is_same_kind_of_task = bool(data.tags) == bool(items.tags)

    delivery = Delivery(data.name, [], [])
    for row, chosen, annotator in _list_human_answers(data):
        numbers = [known_number_of[outcome] for outcome in chosen]
        if item_ids[row] and -1 not in numbers and is_same_kind_of_task:
            answer = sum(1 << tag for tag in numbers) if data.tags else numbers[0]
            delivery.labels.append(Label(item_ids[row], answer, annotator))
            delivery.lines.append(row + 1)
            continue
        record = {
            "id": data.ids[row],
            "label": "; ".join(data.outcomes[outcome] for outcome in chosen),
            "place": f"id {data.ids[row]}",
        }
        if item_ids[row]:
            origin = {"item": item_ids[row], "by": annotator, "line": str(row + 1)}
            delivery.unknown.append(record | origin)
        else:
            delivery.unmatched.append(record)
    return delivery


def unpack_ticks(answers: Sequence[int], tags: int) -> np.ndarray:
    """Unpack multi-label answers from bit masks into a row of booleans each.

    Args:
        answers: Values of `Label.answer`, in which bit t is set if tag t is ticked.
        tags: The number of tags.

    Returns:
        A boolean array of answers × tags.
    """
    ticks = [[answer >> tag & 1 for tag in range(tags)] for answer in answers]
    return np.array(ticks, dtype=bool).reshape(-1, tags)


def build_label_table(labels: Sequence[Label], items: Annotations) -> LabelTable:
    """Turn delivered labels into a `LabelTable`, the arrays in which a dataset keeps its labels.

    Args:
        labels: People's labels, each with its item's id, its answer and its annotator's name or "".
        items: A dataset that holds all of their items. The table refers to an item by its position
            there.

    Returns:
        A table of those labels alone. Names that differ only in case or spacing are one person, and
        a label without a name is anonymous.
    """
    spellings = sorted({label.annotator for label in labels} - {""})
    people = {fold(name): name for name in spellings}
    number_of_key = {key: number for number, key in enumerate(people)}
    number_of = {name: number_of_key[fold(name)] for name in spellings} | {"": ANONYMOUS}
    row_of = {name: row for row, name in enumerate(items.ids)}
    answers = [label.answer for label in labels]
    return LabelTable.from_rows(
        np.array([row_of[label.item] for label in labels]),
        unpack_ticks(answers, items.questions) if items.tags else np.array(answers),
        np.array([number_of[label.annotator] for label in labels]),
        list(people.values()),
    )


def delivery_options(spec: DataSource) -> DataSource:
    """Derive the options for reading a file of new labels from those of the first labelled data.

    Args:
        spec: The reading options of that data, the pilot. They are not changed.

    Returns:
        `spec` itself if it names label columns. Otherwise a copy without `layout` and `total` (the
        labels per item), so that the new file's layout is detected afresh.
    """
    return spec if spec.label else spec.model_copy(update={"layout": None, "total": None})


def applicable_options(table: Table, spec: DataSource, first_columns: set[str]) -> DataSource:
    """Drop the reading options that describe the first file but do not fit a later one.

    Args:
        table: The later file. It gains a column "file" if an option names that and it has none.
        spec: The options that were given for the first file.
        first_columns: The first file's columns.

    Returns:
        New options, without those that name a column which `table` lacks. The options `layout` and
        `total` (the labels per item) go too if it lacks a named label column or any of
        `first_columns`.
    """
    has_first_columns = set(table.columns) >= first_columns
    inapplicable = set()
    for key in _COLUMN_OPTIONS:
        try:
            table.require_columns(as_list(getattr(spec, key) or []), key)
        except InputError:
            inapplicable.add(key)
    if "label" in inapplicable or not has_first_columns:
        inapplicable |= {"layout", "total"}
    return DataSource.model_validate(spec.model_dump(exclude=inapplicable))


def _options_for_table(table: Table, spec: DataSource, items: Annotations) -> DataSource:
    """Adapt the reading options of the first labelled data to a file of new labels.

    Options that name a column which the file lacks are dropped, and so are `id` and `text`, since
    rows are matched to items separately. The label column is set in two cases:

    In the list of doubtful labels that `review` writes, it is the first column whose name starts
    with correct, new, final or right, or else `label`. In a table that is no tool's export, for a
    task without tags, `bins` or a named label column, it is the one column that mostly holds known
    classes, if there is one and no class is a number. Setting it also makes the layout long.
    `layout` and `total` are dropped along with a label column that the file lacks.

    Args:
        table: The file of new labels.
        spec: The options that the first data was read with. They are not changed.
        items: The dataset that the labels are about, whose classes or tags the options get.

    Returns:
        A new set of options.
    """
    task = {"classes": list(items.outcomes), "multi_label": bool(items.tags)}
    spec = applicable_options(table, spec, set())
    spec = spec.model_copy(update={**task, "id": None, "text": []})
    if _REVIEW_COLUMN in table.columns:
        added = [name for name in table.columns if _CORRECTION_COLUMN.match(names.name_key(name))]
        label = added[0] if added else "label"
        return spec.model_copy(update={"label": [label], "layout": "long", "total": None})
    if spec.label or spec.bins or items.tags or tools.detect_tool(table):
        return spec
    column = _find_column_of_classes(table, spec, items)
    if column is None:
        return spec
    return spec.model_copy(update={"label": [column], "layout": "long"})


def _find_column_of_classes(table: Table, spec: DataSource, items: Annotations) -> str | None:
    """Name the one column, whatever its name, in which over half of the filled cells are classes.

    Columns of ids, annotators, texts, a model's labels, and times, notes and the like are passed
    over.

    Args:
        table: A file of new labels.
        spec: The reading options. The labels that `label_map` renames count as classes too, and
            `machine` names the column of a model's labels.
        items: The dataset whose classes are looked for, in any case.

    Returns:
        The column's name. It is None if there are several such columns or none, or if any class is
        a whole number, which many other columns could hold.
    """
    class_keys = {fold(name) for name in (*items.classes, *spec.label_map)}
    if any(re.fullmatch(r"\d+", key) for key in class_keys):
        return None
    candidates = []
    for name, column in table.columns.items():
        has_other_role = (
            is_bookkeeping(name)
            or name in (*as_list(spec.machine), *items.texts)
            or names.name_key(name) in names.ID + names.ANNOTATOR
        )
        if has_other_role:
            continue
        holds_class = column.mask_where(lambda cell: fold(cell) in class_keys)
        if holds_class.sum() > (~column.is_blank()).sum() / 2:
            candidates.append(name)
    return candidates[0] if len(candidates) == 1 else None


def _refuse_unlabelled_file(table: Table, spec: DataSource) -> None:
    """Stop if a file that should hold new labels has none.

    Args:
        table: The file's rows.
        spec: The reading options, whose `label` may name the columns of labels.

    Raises:
        InputError: If the table has no rows, or the named columns are missing or all blank.
    """
    has_labels = len(table) > 0
    if has_labels and spec.label:
        label_columns = table.require_columns(spec.label, "label")
        has_labels = any(table[name].filled_values for name in label_columns)
    if not has_labels:
        raise InputError(f"{table.origin} holds no labels. Pass the file that came back filled in.")


def _match_answers(
    parsed: ParsedLabels, spec: DataSource, items: Annotations
) -> tuple[np.ndarray, dict[str, str]]:
    """Translate each label, as a file spells it, into a number for a known class or set of tags.

    Args:
        parsed: The file's labels as they are spelt, with the table that they came from.
        spec: The reading options, whose `label_map` and `bins` apply first.
        items: The dataset whose classes or tags are the known ones.

    Returns:
        An array with an answer for each label, and a mapping. An answer is the class's number, or
        in a multi-label task a bit mask of the ticked tags. It is negative where the class is
        unknown or left out, or any tag is unknown. The mapping gives the reason for each spelling
        that is left out on purpose, such as a blank. It is empty in a multi-label task, where such
        a tag is merely not ticked.
    """
    raw_labels = parsed.raw_labels
    if not items.tags:
        return match_known_classes(parsed.table, parsed.roles, raw_labels, spec, items.outcomes)
    ticks, tag_set_of_tick = expand_tag_sets(raw_labels)
    tag_of_tick, drop_reasons = match_known_classes(
        parsed.table, parsed.roles, ticks, spec, items.outcomes
    )
    # Python's integers have a bit for any number of tags.
    answer_of_tag_set = np.zeros(len(raw_labels.label.values), dtype=object)
    for tick, tag in enumerate(tag_of_tick.tolist()):
        if ticks.label[tick] not in drop_reasons:
            answer_of_tag_set[tag_set_of_tick[tick]] |= 1 << tag if tag >= 0 else -1
    return answer_of_tag_set[raw_labels.label.codes], {}


def _rows_as_records(parsed: ParsedLabels, is_wanted: np.ndarray) -> list[dict[str, str]]:
    """Copy out the rows that some labels came from, to show the user what could not be used.

    Args:
        parsed: A file's labels as they are spelt, with the table that they came from.
        is_wanted: A mask over those labels, not over the rows.

    Returns:
        For each wanted label, its row's cells by column name, with the label under `label` and
        words such as "row 12" under `place`.
    """
    table = parsed.table
    records = []
    for position in np.flatnonzero(is_wanted).tolist():
        row = parsed.raw_labels.row[position]
        record = {name: column[row] for name, column in table.columns.items()}
        record["label"] = parsed.raw_labels.label[position]
        record["place"] = f"{table.row_unit} {table.row_numbers[row]}"
        records.append(record)
    return records


def _match_item_ids(data: Annotations, items: Annotations, finder: ItemFinder) -> Sequence[str]:
    """Find the items of one dataset in another, by their texts or else their ids.

    Args:
        data: The dataset whose items are looked up.
        items: The dataset in which to find them.
        finder: An index of `items`.

    Returns:
        For each item of `data`, its id in `items`, or "" if it is not found.
    """
    cells_by_name = {"id": data.ids, **data.texts}
    columns = {name: Column.from_texts(cells) for name, cells in cells_by_name.items()}
    matches = finder.find(Table(data.name, columns, np.arange(len(data))))
    return [items.ids[item] if item >= 0 else "" for item in matches]


def _list_human_answers(data: Annotations) -> list[tuple[int, list[int], str]]:
    """List every single label that a person gave in a dataset, without those of models.

    Returns:
        A sorted list with a tuple for each label, in which equal labels repeat. It holds the item's
        position, a list of the one class's number or of the ticked tags' numbers, and the
        annotator's name or "".
    """
    labels = data.labels.by_people
    labels = labels.select(np.repeat(np.arange(len(labels)), labels.count))
    people = np.array([*(person.name for person in labels.annotators), ""], dtype=object)
    if data.tags:
        chosen = [np.flatnonzero(ticks).tolist() for ticks in labels.answers]
    else:
        chosen = labels.answers.tolist()
    return sorted(zip(labels.item.tolist(), chosen, people[labels.annotator], strict=True))
