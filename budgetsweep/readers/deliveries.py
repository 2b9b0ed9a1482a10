"""A file of labels that came back, read on its own and matched to the items."""

import re
from collections import Counter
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
from budgetsweep.readers.layouts.classes import match_known_classes
from budgetsweep.readers.layouts.interpretation import parse_labels
from budgetsweep.readers.layouts.items import normalise_ids
from budgetsweep.readers.layouts.roles import is_bookkeeping
from budgetsweep.readers.layouts.tags import expand_tag_sets
from budgetsweep.readers.matching import ItemFinder
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table
from budgetsweep.settings import as_list
from budgetsweep.spreadsheet import unescape_formula

_COLUMN_OPTIONS = (
    *("id", "text", "label", "annotator"),
    *("group_by", "split", "machine", "machine_confidence"),
)


class Label(NamedTuple):
    item: str
    answer: int
    """The class's number, or with tags a bit for each that is ticked."""
    annotator: str = ""


@dataclass(frozen=True)
class Delivery:
    name: str
    labels: list[Label]
    lines: list[int]
    """Where each label stands in its file."""
    unmatched: list[dict[str, str]] = field(default_factory=list)
    unknown: list[dict[str, str]] = field(default_factory=list)
    """These two keep the rows that could not be used, each with its `label` and `place`."""
    dropped: dict[str, int] = field(default_factory=dict)
    is_review: bool = False
    """Whether it is the list of `review`."""

    def keep_only(self, wanted: Counter[Label]) -> "Delivery":
        """With these of its labels, the last of equals."""
        left, kept = wanted.copy(), []
        for number in reversed(range(len(self.labels))):
            left[self.labels[number]] -= 1
            kept += [number] * (left[self.labels[number]] >= 0)
        labels, lines = [self.labels[n] for n in kept[::-1]], [self.lines[n] for n in kept[::-1]]
        return replace(self, labels=labels, lines=lines)


def read_delivery(
    table: Table, spec: DataSource, items: Annotations, finder: ItemFinder
) -> Delivery:
    """`spec` has the pilot's options, of which it takes those that fit this file."""
    id_names = [*as_list(spec.id or []), items.reading.columns.get("id", "id")]
    table = replace(
        table,
        columns={name: column.map(unescape_formula) for name, column in table.columns.items()},
        files=table.file_column,
        dropped=table.dropped.copy(),
        notes=[],
    )
    is_review, spec = "chance_wrong" in table.columns, _fitted(table, spec, items)
    if not len(table) or (
        spec.label
        and not any(table[n].filled_values for n in table.require_columns(spec.label, "label"))
    ):
        raise InputError(f"{table.origin} holds no labels. Pass the file that came back filled in.")
    found = parse_labels(table, spec, is_delivery=True)
    table, marks = found.table, found.raw_labels
    each, of_tick = expand_tag_sets(marks) if items.tags else (marks, None)
    answer, left_out = match_known_classes(table, found.roles, each, spec, items.outcomes)
    if of_tick is not None:
        sets = np.zeros(len(marks.label.values), dtype=object)
        for n, tag in enumerate(answer.tolist()):
            sets[of_tick[n]] |= 0 if each.label[n] in left_out else 1 << tag if tag >= 0 else -1
        answer, left_out = sets[marks.label.codes], {}
    item = finder.find(table, id_names)[marks.row]
    weight = np.ones(len(item), dtype=int) if marks.count is None else marks.count
    for value, reason in left_out.items():
        table.dropped[reason] += int(weight[marks.label.mask_where(value.__eq__)].sum())
    is_given = ~marks.label.mask_where(left_out.__contains__)
    people = normalise_ids(marks.annotator).cells() if marks.annotator else [""] * len(item)

    def rows(which: np.ndarray) -> list[dict[str, str]]:
        return [
            {name: column[marks.row[n]] for name, column in table.columns.items()}
            | {
                "label": marks.label[n],
                "place": f"{table.row_unit} {table.row_numbers[marks.row[n]]}",
            }
            for n in np.flatnonzero(is_given & which).tolist()
        ]

    kept = np.repeat(np.arange(len(item)), weight * ((item >= 0) & (answer >= 0))).tolist()
    return Delivery(
        PurePath(table.origin).name,
        [Label(items.ids[item[n]], int(answer[n]), people[n]) for n in kept],
        table.row_numbers[marks.row[kept]].tolist(),
        rows(item < 0),
        rows((item >= 0) & (answer < 0)),
        dict(+table.dropped),
        is_review,
    )


def delivery_from_annotations(
    data: Annotations, items: Annotations, finder: ItemFinder | None = None
) -> Delivery:
    """Labels that are read already. Without a `finder`, their ids are the items' own."""
    keys = [fold(name) for name in items.outcomes]
    number = [keys.index(k) if (k := fold(name)) in keys else -1 for name in data.outcomes]
    ids = list(data.ids)
    if finder:
        columns = {name: Column.from_texts(own) for name, own in {"id": ids, **data.texts}.items()}
        rows = finder.find(Table(data.name, columns, np.arange(len(data))))
        ids = [items.ids[row] if row >= 0 else "" for row in rows]
    delivery = Delivery(data.name, [], [])
    for row, chosen, person in _answers(data):
        own = [number[n] for n in chosen]
        if ids[row] and -1 not in own and bool(data.tags) == bool(items.tags):
            delivery.labels.append(
                Label(ids[row], sum(1 << n for n in own) if data.tags else own[0], person)
            )
            delivery.lines.append(row + 1)
        else:
            cells = {"id": data.ids[row], "label": "; ".join(data.outcomes[n] for n in chosen)}
            (delivery.unknown if ids[row] else delivery.unmatched).append(
                cells | {"place": f"id {data.ids[row]}"}
            )
    return delivery


def unpack_ticks(answers: Sequence[int], tags: int) -> np.ndarray:
    """Unpack multi-label answers.

    Args:
        answers: Values of `Label.answer`, with a bit for each tag.
        tags: The number of tags.

    Returns:
        A boolean array of answers × tags.
    """
    ticks = [[answer >> tag & 1 for tag in range(tags)] for answer in answers]
    return np.array(ticks, dtype=bool).reshape(-1, tags)


def build_label_table(labels: Sequence[Label], items: Annotations) -> LabelTable:
    """Turn delivered labels into a label table.

    Args:
        labels: People's labels.
        items: A dataset that holds all of their items.

    Returns:
        A table with a row for each label, in which names that differ only in case are one person.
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
    """Derive the options for reading a delivery from those of the pilot.

    Args:
        spec: The pilot's reading options.

    Returns:
        The same options. The layout and the total stay only if they describe named label columns.
    """
    return spec if spec.label else spec.model_copy(update={"layout": None, "total": None})


def _answers(data: Annotations) -> list[tuple[int, list[int], str]]:
    """Return each of people's labels as its item's row, its class or tags, and who gave it."""
    labels = data.labels.by_people
    labels = labels.select(np.repeat(np.arange(len(labels)), labels.count))
    names = np.array([*(person.name for person in labels.annotators), ""], dtype=object)
    if data.tags:
        chosen = [np.flatnonzero(ticks).tolist() for ticks in labels.answers]
    else:
        chosen = labels.answers.tolist()
    return sorted(zip(labels.item.tolist(), chosen, names[labels.annotator], strict=True))


def applicable_options(table: Table, spec: DataSource, first_columns: set[str]) -> DataSource:
    """Without those that name columns which only the first file has."""
    unused = set() if set(table.columns) >= first_columns else {"layout", "total"}
    for key in _COLUMN_OPTIONS:
        try:
            table.require_columns(as_list(getattr(spec, key) or []), key)
        except InputError:
            unused |= {key, *("layout", "total") * (key == "label")}
    return DataSource.model_validate(spec.model_dump(exclude=unused))


def _fitted(table: Table, spec: DataSource, items: Annotations) -> DataSource:
    spec = applicable_options(table, spec, set())
    spec = spec.model_copy(
        update={
            "classes": list(items.outcomes),
            "id": None,
            "text": [],
            "multi_label": bool(items.tags),
        }
    )
    if "chance_wrong" in table.columns:
        added = [n for n in table.columns if re.match("correct|new|final|right", names.name_key(n))]
        return spec.model_copy(
            update={"label": added[:1] or ["label"], "layout": "long", "total": None}
        )
    if spec.label or spec.bins or items.tags or tools.detect_tool(table):
        return spec
    # The classes are known, which a column of any name can be told by.
    words = {fold(name) for name in (*items.classes, *spec.label_map)}
    fitting = [
        name
        for name, column in table.columns.items()
        if not is_bookkeeping(name)
        and name not in (spec.machine, *items.texts)
        and column.mask_where(lambda cell: fold(cell) in words).sum()
        > (~column.is_blank()).sum() / 2
        and names.name_key(name) not in (*names.ID, *names.ANNOTATOR)
    ]
    is_plain = len(fitting) == 1 and not any(re.fullmatch(r"\d+", word) for word in words)
    return spec.model_copy(update={"label": fitting, "layout": "long"}) if is_plain else spec
