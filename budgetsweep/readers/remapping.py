"""A delivery that has been read is given other classes here, without going back to its file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.readers.deliveries import Delivery, Label
from budgetsweep.readers.layouts.cells import label_key
from budgetsweep.readers.matching import ItemFinder
from budgetsweep.readers.table import Column, Table

_UNKNOWN = -1


def remap_delivery(
    delivery: Delivery,
    old_classes: Sequence[str],
    label_map: Mapping[str, str | None],
    items: Annotations,
    finder: ItemFinder,
) -> Delivery:
    """Apply a label map to a delivery's answers, also to those that named no class.

    Args:
        delivery: The labels of one file.
        old_classes: The classes or tags that its answers are numbered by.
        label_map: For a class or an unknown word, the class that it becomes, or None to drop it.
        items: The dataset whose classes or tags the answers are to be numbered by.
        finder: A matcher for those items, for unknown rows that do not record theirs.

    Returns:
        The delivery with its labels in the order of their rows. Words that still name no class
        are among its unknown rows, and the dropped ones are counted.
    """
    number_of: dict[str, int | None] = {label_key(name): n for n, name in enumerate(items.outcomes)}
    classes = dict(number_of)
    for word, target in label_map.items():
        number_of[label_key(word)] = classes.get(label_key(target), _UNKNOWN) if target else None

    def answer_for(words: Sequence[str]) -> int | None:
        """Encode a class or a set of tags. Return `_UNKNOWN` or, for a dropped class, None."""
        numbers = [number_of.get(label_key(word), _UNKNOWN) for word in words]
        if not items.tags or _UNKNOWN in numbers:
            return _UNKNOWN if _UNKNOWN in numbers else numbers[0]
        return sum({1 << number for number in numbers if number is not None})

    rows = []
    for label, line in zip(delivery.labels, delivery.lines, strict=True):
        words = _class_names(label.answer, old_classes, bool(items.tags))
        record = {"label": json.dumps(words) if items.tags else words[0], "place": f"row {line}"}
        record |= {"item": label.item, "by": label.annotator, "line": str(line)}
        rows.append((words, record))
    for record in _with_items(delivery.unknown, items, finder):
        rows.append((_words_in(record["label"], bool(items.tags)), record))

    labels, lines, unknown, dropped = [], [], [], 0
    for words, record in sorted(rows, key=lambda row: int(row[1].get("line", 0))):
        answer = answer_for(words)
        if answer is None:
            dropped += 1
        elif answer == _UNKNOWN or not record["item"]:
            unknown.append(record)
        else:
            labels.append(Label(record["item"], answer, record.get("by", "")))
            lines.append(int(record.get("line", 0)))
    left_out = {"labels that the label map leaves out": dropped} if dropped else {}
    return replace(
        delivery, labels=labels, lines=lines, unknown=unknown, dropped=delivery.dropped | left_out
    )


def _class_names(answer: int, classes: Sequence[str], has_tags: bool) -> list[str]:
    """Decode an answer as its class's name, or as the names of its ticked tags."""
    if has_tags:
        return [name for number, name in enumerate(classes) if answer >> number & 1]
    return [classes[answer]]


def _words_in(cell: str, has_tags: bool) -> list[str]:
    """Split an unknown row's label into words. Tags are a JSON list, or joined by semicolons."""
    if not has_tags:
        return [cell]
    return json.loads(cell) if cell.startswith("[") else cell.split("; ")


def _with_items(
    records: list[dict[str, str]], items: Annotations, finder: ItemFinder
) -> list[dict[str, str]]:
    """Return unknown rows with their item's id under "item", found by their cells if need be."""
    if all("line" in record for record in records):
        return records
    columns = {name: Column.from_texts([record[name] for record in records]) for name in records[0]}
    rows = finder.find(Table("the held delivery", columns, np.arange(len(records))))
    return [
        record | {"item": items.ids[row] if row >= 0 else "", "by": "", "line": "0"}
        for record, row in zip(records, rows, strict=True)
    ]
