"""From labels as they are spelt in the file to a list of classes."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.cells import label_key
from budgetsweep.readers.layouts.marks import RawLabels
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.limits import MAX_CLASSES
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, format_names

_MOST_RATINGS = 21


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    of_value: np.ndarray
    """Per distinct label in the file, its class, or -1 where it is left out."""
    left_out: dict[str, str]
    """Label → why it is left out."""


def find_classes(table: Table, roles: Roles, marks: RawLabels, spec: DataSource) -> Classes:
    values = marks.label.values
    times = np.bincount(marks.label.codes, marks.count, len(values))
    if len(values) > 50 * MAX_CLASSES and not spec.bins and not cells.is_numeric(marks.label):
        raise _free_text(table, len(values))

    def place(value: str) -> str:
        return table.describe_row(marks.row[marks.label.first_row_with(value)])

    declared, label, left_out = _renamed(table, roles, marks, spec)
    order = list(spec.classes)
    if spec.bins:
        order = _bin_names(spec)
        label = {value: _bin(text, order, spec, place, value) for value, text in label.items()}
    elif not order:
        spellings: dict[str, Counter[str]] = {label_key(n): Counter({n: 0}) for n in declared}
        for value, count in zip(values, times, strict=True):
            if value in label:
                spellings.setdefault(label_key(label[value]), Counter())[label[value]] += count
        order = [_spelling(key, seen) for key, seen in spellings.items()]
        _check_categorical(table, order, times.sum(), roles)
        _check_scale(spellings, {text: value for value, text in label.items()}, place)
        if roles.choices:
            order = _choice_classes(table, roles, [label_key(text) for text in label.values()])
        elif declared and any(cells.parse_number(name) is None for name in order):
            order = names.natural_class_order(order) or order
        else:
            order = names.natural_class_order(order) or sorted(order, key=cells.natural_sort_key)

    position = {label_key(name): number for number, name in enumerate(order)}
    of_value = np.full(len(values), -1)
    for code, value in enumerate(values):
        if value in label:
            if (key := label_key(label[value])) not in position:
                raise InputError(
                    f'{place(value)}: label "{label[value]:.60}" is not one of '
                    f"{format_names(order, 12)}."
                    f"{did_you_mean(label[value], order)}\n"
                    f"Fix the cell, or map it with {option_name('label_map')}."
                )
            of_value[code] = position[key]
    if not spec.classes:
        table.notes += [
            f'"{name}" was read as a class. If it marks a gap, map it to null with '
            f"{option_name('label_map')}."
            for name in order
            if label_key(name) in cells.NOT_AVAILABLE
        ]
    return Classes(tuple(order), of_value, left_out)


def match_known_classes(
    table: Table, roles: Roles, marks: RawLabels, spec: DataSource, classes: Sequence[str]
) -> tuple[np.ndarray, dict[str, str]]:
    """Per label, its number among these classes or -1, and those that are left out."""
    _, label, left_out = _renamed(table, roles, marks, spec)
    numbers = [class_number(label.get(value, ""), spec, classes) for value in marks.label.values]
    return np.array(numbers, dtype=np.int64)[marks.label.codes], left_out


def class_number(label: str, spec: DataSource, classes: Sequence[str]) -> int:
    keys = list(map(label_key, classes))
    if spec.bins and (rating := cells.parse_number(label)) is not None:
        return bisect_right(spec.bins, rating)
    return keys.index(label_key(label)) if label_key(label) in keys else -1


def _renamed(
    table: Table, roles: Roles, marks: RawLabels, spec: DataSource
) -> tuple[list[str], dict[str, str], dict[str, str]]:
    """The classes that the file declares, each label's new name, and the labels to leave out."""
    keys = {value: label_key(value) for value in (*marks.label.values, *marks.declared_classes)}
    present = set(keys.values()) - {""}
    stored = next((table.class_names[n] for n in roles.label if n in table.class_names), [])
    meaning = {str(number): name for number, name in enumerate(stored)}
    fields = [names.name_key(names.leaf_name(name)) for name in roles.text]
    is_nli = fields == ["premise", "hypothesis"]
    if is_nli and present <= {"e", "n", "c"}:
        meaning = {name[0]: name for name in names.NLI}

    gaps = {"-1"} if stored or (is_nli and present == {"-1", "0", "1", "2"}) else set()
    gaps |= {"nan", "<na>", "#n/a", "\\n"}  # what pandas, Excel and databases write
    if "+" not in present:
        gaps.add("-")
    if all(cells.parse_number(key) is not None for key in present - cells.NOT_AVAILABLE):
        gaps |= cells.NOT_AVAILABLE if len(present - cells.NOT_AVAILABLE) > 1 else set()
    gaps -= {*map(label_key, spec.classes), *map(label_key, marks.declared_classes)}

    mapping = {label_key(old): new for old, new in spec.label_map.items()}
    known = present | set(map(label_key, meaning.values()))
    if unused := [old for old in spec.label_map if label_key(old) not in known]:
        table.notes.append(
            f"{option_name('label_map')} names labels that never occur: {format_names(unused)}."
        )

    def rename(value: str) -> str | None:
        name = meaning.get(label_key(value), value)
        return mapping.get(label_key(name), mapping.get(label_key(value), name))

    label, left_out = {}, {}
    for value in marks.label.values:
        if not keys[value]:
            left_out[value] = "no label"
        elif keys[value] in gaps and keys[value] not in mapping:
            left_out[value] = f"no label ({value})"
        elif (name := rename(value)) is None:
            left_out[value] = "left out by label_map"
        else:
            label[value] = name
    declared = marks.declared_classes or [str(number) for number in range(len(stored))]
    return [name for name in map(rename, declared) if name is not None], label, left_out


def _spelling(key: str, seen: Counter[str]) -> str:
    if key in names.NLI or cells.parse_number(key) is not None:
        return key
    return " ".join(max(seen, key=lambda spelling: (seen[spelling], spelling)).split())


def _check_categorical(table: Table, order: list[str], labels: float, roles: Roles) -> None:
    numbers = [cells.parse_number(name) for name in order]
    if order and None not in numbers:
        key = names.name_key(names.leaf_name(roles.label[0]))
        codes = key in ("label", "labels", "class", "labelid", "intent") or roles.layout == "counts"
        fine = any(value and value * 4 % 1 for value in numbers) and len(order) > 2
        if fine or (len(order) > _MOST_RATINGS and not codes):
            raise InputError(
                f"{table.origin}: the labels are {len(order):,} different numbers, such as "
                f"{format_names(order[:3])}. That is a continuous scale, and budgetsweep needs "
                "classes. "
                f"Cut it into some with {option_name('bins')}, or list them in "
                f"{option_name('classes')}."
            )
    sentences = len(order) > 5 and len(order) > 0.8 * labels and len("".join(order)) > 20 * labels
    if roles.layout != "counts" and (
        len(order) > MAX_CLASSES or len(order) > max(20, labels / 2) or sentences
    ):
        raise _free_text(table, len(order))


def _check_scale(
    spellings: dict[str, Counter[str]], cell_of: dict[str, str], place: Callable[[str], str]
) -> None:
    """On a scale of numbers, a rare `#REF!` or `2?` is a damaged cell and not a class."""
    words = [key for key in spellings if cells.parse_number(key) is None]
    labels = sum(seen.total() for seen in spellings.values())
    if len(spellings) - len(words) < 2 or sum(spellings[w].total() for w in words) > labels / 20:
        return
    for text in (text for key in words for text in spellings[key] if text in cell_of):
        if re.search(r"\d|^#|^-?inf", text, re.IGNORECASE) and cell_of[text] == text:
            raise InputError(
                f'{place(text)}: label "{text:.60}" is not a number, as the others are. Fix the '
                f"cell, map it with {option_name('label_map')}, or list it in "
                f"{option_name('classes')}."
            )


def _free_text(table: Table, distinct: int) -> InputError:
    return InputError(
        f"{table.origin}: the labels have {distinct:,} different values, which looks like free "
        f"text or ids (the limit is {MAX_CLASSES:,} classes, most of them used more than once). "
        f"Name the right column with {option_name('label')}, or list the classes in "
        f"{option_name('classes')}."
    )


def _choice_classes(table: Table, roles: Roles, keys: list[str]) -> list[str]:
    size = len(roles.choices)
    schemes = (
        [str(number + 1) for number in range(size)],
        [str(number) for number in range(size)],
        [chr(ord("A") + number) for number in range(size)],
        [names.leaf_name(name) for name in roles.choices],
    )
    fitting = [scheme for scheme in schemes if set(keys) <= set(map(label_key, scheme))]
    if len(fitting) != 1:
        raise InputError(
            f"{table.origin}: it is unclear which of {format_names(roles.choices)} the labels "
            f"{format_names(sorted(set(keys)))} stand for. List one label per choice, in that "
            "order, in "
            f"{option_name('classes')}."
        )
    return fitting[0]


def _bin_names(spec: DataSource) -> list[str]:
    cuts = [f"{cut:g}" for cut in spec.bins]
    if spec.classes and len(spec.classes) != len(cuts) + 1:
        raise InputError(
            f"{option_name('bins')} makes {len(cuts) + 1} classes, but {option_name('classes')} "
            "names "
            f"{len(spec.classes)}. Give one cut point between each two classes."
        )
    between = [f"{low} to under {high}" for low, high in pairwise(cuts)]
    return list(spec.classes) or [f"under {cuts[0]}", *between, f"{cuts[-1]} and over"]


def _bin(text: str, order: list[str], spec: DataSource, at: Callable[[str], str], cell: str) -> str:
    if (rating := cells.parse_number(text)) is None:
        raise InputError(
            f'{at(cell)}: label "{text:.60}" is not a number, so it has no bin. Fix the cell, or '
            f"map it to a number or to null with {option_name('label_map')}."
        )
    return order[bisect_right(spec.bins, rating)]
