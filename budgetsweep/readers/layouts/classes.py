"""This module turns labels, as they are spelt in a file, into an ordered list of classes."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt, LabelDoubt
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.cells import label_key
from budgetsweep.readers.layouts.raw_labels import RawLabels
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.limits import MAX_CLASSES
from budgetsweep.readers.names import field_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, format_names

_MAX_RATING_STEPS = 21
"""More different numbers than this are a continuous scale, unless they are codes of classes."""
_CLASS_CODE_COLUMNS = ("label", "labels", "class", "labelid", "intent")
"""The numbers in a column of such a name are codes of classes, and not ratings."""


@dataclass(frozen=True)
class Classes:
    """A dataset's classes, and how the labels in its file map to them.

    Attributes:
        names: The classes, in order.
        class_of_value: For each distinct label in the file, its class, or -1 if it is left out.
        left_out: The reason for each label that is left out, by its spelling in the file.
    """

    names: tuple[str, ...]
    class_of_value: np.ndarray
    left_out: dict[str, str]


class _RenamedLabels(NamedTuple):
    """A file's labels after `label_map` and any class names that the file stores were applied.

    Attributes:
        declared: The classes that the file itself lists, under their new names.
        name_of_value: The new name of each label that counts, by its spelling in the file.
        left_out: The reason for each label that is left out, by its spelling in the file.
    """

    declared: list[str]
    name_of_value: dict[str, str]
    left_out: dict[str, str]


def find_classes(table: Table, roles: Roles, raw_labels: RawLabels, spec: DataSource) -> Classes:
    """Decide on a dataset's classes, and match each distinct label to one.

    The classes come from the `bins` or `classes` option, or else from the labels themselves.

    Args:
        table: The table, which gains notes about doubtful labels.
        roles: Which columns hold the id, the texts, the labels and so on.
        raw_labels: Its labels as they are spelt in the file, each with its row.
        spec: The user's reading options. `label_map` renames or drops labels first.

    Returns:
        The classes, with the class of each distinct label, and the reason for each that is left out
        as a missing value or by `label_map`.

    Raises:
        InputError: If the labels are free text or a continuous scale, one fits no class or bin,
            `bins` and `classes` do not match, or it is unclear which option of a multiple-choice
            task a label stands for.
    """
    values = raw_labels.label.values
    if (
        len(values) > 50 * MAX_CLASSES
        and not spec.rating_bins
        and not cells.is_numeric(raw_labels.label)
    ):
        raise _free_text_error(table, len(values))

    def place_of(value: str) -> str:
        """Name the file and the row where a label first occurs, for a message."""
        return table.describe_row(raw_labels.row[raw_labels.label.first_row_with(value)])

    renamed = _rename_labels(table, roles, raw_labels, spec)
    name_of_value = renamed.name_of_value
    if spec.rating_bins:
        class_names = _bin_names(spec)
        name_of_value = _bin_ratings(name_of_value, class_names, spec, place_of)
    elif spec.classes:
        class_names = list(spec.classes)
    else:
        class_names = _infer_classes(table, roles, raw_labels, renamed, place_of)

    class_of_key = {label_key(name): number for number, name in enumerate(class_names)}
    class_of_value = np.full(len(values), -1)
    for code, value in enumerate(values):
        if value not in name_of_value:
            continue
        name = name_of_value[value]
        key = label_key(name)
        if key not in class_of_key:
            raise InputError(
                f'{place_of(value)}: label "{name:.60}" is not one of '
                f"{format_names(class_names, 12)}.{did_you_mean(name, class_names)}\n"
                f"Fix the cell, or map it with {option_name('label_map')}."
            )
        class_of_value[code] = class_of_key[key]
    if not spec.classes:
        table.notes += [
            f'"{name}" was read as a class. If it marks a gap, map it to null with '
            f"{option_name('label_map')}."
            for name in class_names
            if label_key(name) in cells.NOT_AVAILABLE
        ]
    return Classes(tuple(class_names), class_of_value, renamed.left_out)


def match_known_classes(
    table: Table, roles: Roles, raw_labels: RawLabels, spec: DataSource, classes: Sequence[str]
) -> tuple[np.ndarray, dict[str, str]]:
    """Match labels to classes that are fixed already, as for labels that were sent out for.

    Args:
        table: The table that the labels came from. It gains a note if `label_map` names labels that
            never occur.
        roles: Which columns hold the id, the texts, the labels and so on.
        raw_labels: Its labels as they are spelt in the file.
        spec: The reading options, whose `label_map` and `bins` apply.
        classes: The classes.

    Returns:
        Each label's class number, or -1 if it is unknown or left out; and the reason for each
        spelling that is left out, as a missing value or by `label_map`.
    """
    renamed = _rename_labels(table, roles, raw_labels, spec)
    class_of_value = [
        class_number(renamed.name_of_value.get(value, ""), spec, classes)
        for value in raw_labels.label.values
    ]
    return np.array(class_of_value, dtype=np.int64)[raw_labels.label.codes], renamed.left_out


def class_number(label: str, spec: DataSource, classes: Sequence[str]) -> int:
    """Find the class that one label stands for.

    Args:
        label: The label, in any spelling.
        spec: The user's reading options. If `bins` lists cut points, a number gets its bin's
            position, and one on a cut point that of the bin above. `label_map` is not applied.
        classes: The classes' names, in order.

    Returns:
        The position in `classes`, or -1 if the label is none of them.
    """
    if spec.rating_bins:
        rating = cells.parse_number(label)
        if rating is not None:
            return bisect_right(spec.bins, rating)
    class_keys = list(map(label_key, classes))
    key = label_key(label)
    return class_keys.index(key) if key in class_keys else -1


def _rename_labels(
    table: Table, roles: Roles, raw_labels: RawLabels, spec: DataSource
) -> _RenamedLabels:
    """Give each distinct label its class's name, or a reason to leave it out.

    Codes are spelt out where the file stores their names, or where the texts are a premise and a
    hypothesis and the only labels are `e`, `n` and `c`. `label_map` applies after that, to either
    form. Empty labels are left out, and so are marks of a missing value such as `nan`, unless they
    are listed as classes or mapped.

    Args:
        table: The table, which gains a note if `label_map` names labels that never occur.
        roles: Which columns hold the id, the texts, the labels and so on.
        raw_labels: Its labels as they are spelt in the file.
        spec: The user's reading options, of which `label_map` and `classes` are used.

    Returns:
        The classes that the file itself lists, under their new names; the new name of each spelling
        that counts; and the reason for each spelling that is left out.
    """
    key_of_value = {
        value: label_key(value)
        for value in (*raw_labels.label.values, *raw_labels.declared_classes)
    }
    used_keys = set(key_of_value.values()) - {""}
    stored_names = next(
        (table.class_names[name] for name in roles.label if name in table.class_names), []
    )
    name_of_code = {str(number): name for number, name in enumerate(stored_names)}
    is_nli = list(map(field_key, roles.text)) == ["premise", "hypothesis"]
    if is_nli and used_keys <= {"e", "n", "c"}:
        name_of_code = {name[0]: name for name in names.NLI}

    gap_keys = _gap_keys(used_keys)
    if stored_names or (is_nli and used_keys == {"-1", "0", "1", "2"}):
        gap_keys.add("-1")  # Hugging Face datasets write this for an item without a label.
    gap_keys -= set(map(label_key, [*spec.classes, *raw_labels.declared_classes]))

    label_map = {label_key(old): new for old, new in spec.label_map.items()}
    mappable_keys = used_keys | set(map(label_key, name_of_code.values()))
    unused = [old for old in spec.label_map if label_key(old) not in mappable_keys]
    if unused and not spec.multi_label:  # For tags, it may name the cells that tick them.
        table.notes.append(
            f"{option_name('label_map')} names labels that never occur: {format_names(unused)}."
        )

    def rename(value: str) -> str | None:
        """Return a label's new name, or None if `label_map` leaves it out."""
        name = name_of_code.get(label_key(value), value)
        return label_map.get(label_key(name), label_map.get(label_key(value), name))

    name_of_value = {}
    left_out = {}
    for value in raw_labels.label.values:
        key = key_of_value[value]
        if not key:
            left_out[value] = "no label"
        elif key in gap_keys and key not in label_map:
            left_out[value] = f"no label ({value})"
        elif (name := rename(value)) is None:
            left_out[value] = "left out by label_map"
        else:
            name_of_value[value] = name
    declared = raw_labels.declared_classes or [str(number) for number in range(len(stored_names))]
    declared_names = [name for name in map(rename, declared) if name is not None]
    return _RenamedLabels(declared_names, name_of_value, left_out)


def _gap_keys(used_keys: set[str]) -> set[str]:
    """Work out which labels stand for a missing value in a file.

    Args:
        used_keys: The file's distinct labels, normalised by `label_key`.

    Returns:
        A new set of normalised labels, which need not occur in the file. It always has those that
        pandas, Excel and databases write, such as `nan`, and a dash unless a plus is used. If the
        other labels are two or more numbers, it also has `na`, `none`, a dash and the like.
    """
    gap_keys = {"nan", "<na>", "#n/a", "\\n"}  # what pandas, Excel and databases write
    if "+" not in used_keys:
        gap_keys.add("-")
    other_keys = used_keys - cells.NOT_AVAILABLE
    if len(other_keys) > 1 and all(cells.parse_number(key) is not None for key in other_keys):
        gap_keys |= cells.NOT_AVAILABLE
    return gap_keys


def _infer_classes(
    table: Table,
    roles: Roles,
    raw_labels: RawLabels,
    renamed: _RenamedLabels,
    place_of: Callable[[str], str],
) -> list[str]:
    """Derive the classes from the labels, where the options list none.

    A multiple-choice task has a class per option, in their order. A well-known scale has its
    natural order, classes that the file lists keep its order unless all are numbers, and all else
    is sorted.

    Args:
        table: The table, for messages.
        roles: Which columns hold the id, the texts, the labels and so on.
        raw_labels: Its labels as they are spelt in the file.
        renamed: Each label's name after `label_map`, and the classes that the file itself lists.
        place_of: Gives the file and row where a label first occurs, for messages.

    Returns:
        The classes' names in order, each word in its commonest spelling.

    Raises:
        InputError: If the labels look like a continuous scale or free text, a scale has a damaged
            rating such as `#REF!`, or it is unclear which option a label stands for.
    """
    values = raw_labels.label.values
    value_counts = np.bincount(raw_labels.label.codes, raw_labels.count, len(values))
    spellings: dict[str, Counter[str]] = {
        label_key(name): Counter({name: 0}) for name in renamed.declared
    }
    for value, count in zip(values, value_counts, strict=True):
        if value in renamed.name_of_value:
            name = renamed.name_of_value[value]
            spellings.setdefault(label_key(name), Counter())[name] += count
    class_names = [_preferred_spelling(key, counts) for key, counts in spellings.items()]
    _check_categorical(table, class_names, value_counts.sum(), roles)
    value_of_name = {name: value for value, name in renamed.name_of_value.items()}
    _check_no_damaged_ratings(spellings, value_of_name, place_of)

    has_ties = len(roles.choices) == 2 < len(class_names) and len(roles.text) < 2
    if roles.choices and not has_ties:
        return _choice_classes(table, roles, list(map(label_key, renamed.name_of_value.values())))
    if scale := names.natural_class_order(class_names):
        return scale
    if renamed.declared and any(cells.parse_number(name) is None for name in class_names):
        return class_names
    return sorted(class_names, key=cells.natural_sort_key)


def _preferred_spelling(key: str, spelling_counts: Counter[str]) -> str:
    """Choose the name under which a class is shown.

    Args:
        key: The normalised form that all of its spellings share.
        spelling_counts: How many labels use each spelling.

    Returns:
        The key if it is a number, or entailment, neutral or contradiction. Otherwise the commonest
        spelling, the last in sort order of equals, with single spaces.
    """
    if key in names.NLI or cells.parse_number(key) is not None:
        return key
    commonest = max(spelling_counts, key=lambda spelling: (spelling_counts[spelling], spelling))
    return " ".join(commonest.split())


def _check_categorical(
    table: Table, class_names: list[str], label_count: float, roles: Roles
) -> None:
    """Check that the supposed classes are not a continuous scale, free text or ids.

    Args:
        table: The table, for messages.
        class_names: The supposed classes.
        label_count: The number of labels in all.
        roles: What the columns hold. A table of counts per class is never taken for free text. Its
            numbers are codes of classes, as are those of a column with a name such as `label`.

    Raises:
        InputError: If all are numbers, and either there are three or more and one is no multiple of
            0.25, or there are over 21 that are not codes. Also if there are over 1,000 classes,
            or over five, with over 0.8 classes and
            over 20 characters of their names per label.
    """
    class_count = len(class_names)
    numbers = [cells.parse_number(name) for name in class_names]
    if class_names and None not in numbers:
        are_codes = field_key(roles.label[0]) in _CLASS_CODE_COLUMNS or roles.layout == "counts"
        is_finer_than_quarters = class_count > 2 and any(
            number is not None and number * 4 % 1 != 0 for number in numbers
        )
        if is_finer_than_quarters or (class_count > _MAX_RATING_STEPS and not are_codes):
            raise LabelDoubt(
                f"{table.origin}: the labels are {class_count:,} different numbers, such as "
                f"{format_names(class_names[:3])}. That is a continuous scale.",
                advice=f"Cut a scale into classes with {option_name('bins')}, or list its steps in "
                f"{option_name('classes')}.",
            )
    are_sentences = (
        class_count > 5
        and class_count > 0.8 * label_count
        and len("".join(class_names)) > 20 * label_count
    )
    if roles.layout != "counts" and (class_count > MAX_CLASSES or are_sentences):
        raise _free_text_error(table, class_count)


def _check_no_damaged_ratings(
    spellings: dict[str, Counter[str]],
    value_of_name: dict[str, str],
    place_of: Callable[[str], str],
) -> None:
    """Check that a scale of numbers has no rare label such as `#REF!` or `2?`, which is no class.

    It applies only if two or more classes are numbers, and at most 5% of the labels are not.

    Args:
        spellings: For each class's normalised name, how often each of its spellings is used.
        value_of_name: Each label's spelling in the file, by its new name. A label that was
            renamed is accepted.
        place_of: Gives the file and row where a label first occurs, for the message.

    Raises:
        InputError: If a label that is no number has a digit, or starts with `#`, `inf` or `-inf`.
    """
    word_keys = [key for key in spellings if cells.parse_number(key) is None]
    label_count = sum(counts.total() for counts in spellings.values())
    word_count = sum(spellings[key].total() for key in word_keys)
    if len(spellings) - len(word_keys) < 2 or word_count > label_count / 20:
        return
    for key in word_keys:
        for name in spellings[key]:
            if value_of_name.get(name) == name and re.search(r"\d|^#|^-?inf", name, re.IGNORECASE):
                raise InputError(
                    f'{place_of(name)}: label "{name:.60}" is not a number, as the others are. Fix '
                    f"the cell, map it with {option_name('label_map')}, or list it in "
                    f"{option_name('classes')}."
                )


def _free_text_error(table: Table, value_count: int) -> InputError:
    """Build, without raising it, the error for labels that are too varied to be classes.

    Args:
        table: The table, whose file the message names.
        value_count: How many different labels there are.
    """
    return LabelDoubt(
        f"{table.origin}: the labels have {value_count:,} different values, which looks like free "
        f"text or ids (the limit is {MAX_CLASSES:,} classes, most of them used more than once).",
        advice=f"Name the right column with {option_name('label')}, or list the classes in "
        f"{option_name('classes')}.",
    )


def _choice_classes(table: Table, roles: Roles, used_keys: list[str]) -> list[str]:
    """Work out which label stands for each option of a multiple-choice task.

    Options may be numbered from 1 or from 0, lettered from A, or called by their columns' names.
    Two may also be left and right, or first and second.

    Args:
        table: The table, for the message.
        roles: What the columns hold. Its `choices` are the options' columns.
        used_keys: The labels that occur, normalised by `label_key`.

    Returns:
        A label for each option, in the options' order.

    Raises:
        InputError: Unless exactly one of those schemes covers all the labels that occur.
    """
    positions = range(len(roles.choices))
    schemes = [
        [str(position + 1) for position in positions],
        [str(position) for position in positions],
        [chr(ord("A") + position) for position in positions],
        [names.leaf_name(name) for name in roles.choices],
    ]
    if len(roles.choices) == 2:
        schemes += [["left", "right"], ["first", "second"], ["model_a", "model_b"]]
    fitting = [scheme for scheme in schemes if set(used_keys) <= set(map(label_key, scheme))]
    if len(fitting) != 1:
        answers = []
        for scheme in schemes:
            others = sorted(set(used_keys) - set(map(label_key, scheme)))
            if len(others) < len(set(used_keys)):
                answers.append({"classes": scheme + others})
        raise Doubt(
            f"{table.origin}: it is unclear which of {format_names(roles.choices)} the labels "
            f"{format_names(sorted(set(used_keys)))} stand for.",
            *answers,
            advice=f"{option_name('classes')} lists a label for each choice, in that order and "
            "even if nobody gave it, and then any for a tie.",
        )
    return fitting[0]


def _bin_names(spec: DataSource) -> list[str]:
    """Name the classes into which ratings are cut.

    Args:
        spec: The user's reading options. `bins` has one or more cut points, and `classes` may name
            the bins.

    Returns:
        One name more than there are cut points, from low to high: those of `classes`, or else
        ranges such as `under 2`, `2 to under 4` and `4 and over`.

    Raises:
        InputError: If `classes` has another number of names.
    """
    cuts = [f"{cut:g}" for cut in spec.bins]
    if not spec.classes:
        between = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        return [f"under {cuts[0]}", *between, f"{cuts[-1]} and over"]
    if len(spec.classes) != len(cuts) + 1:
        raise InputError(
            f"{option_name('bins')} makes {len(cuts) + 1} classes, but {option_name('classes')} "
            f"names {len(spec.classes)}. Give one cut point between each two classes."
        )
    return list(spec.classes)


def _bin_ratings(
    rating_of_value: dict[str, str],
    bin_names: list[str],
    spec: DataSource,
    place_of: Callable[[str], str],
) -> dict[str, str]:
    """Put each distinct label into the bin of its rating.

    Args:
        rating_of_value: Each label's text after `label_map`, by its spelling in the file.
        bin_names: The bins' names, from low to high.
        spec: The user's reading options, whose `bins` are the cut points. A rating on one goes to
            the bin above.
        place_of: Gives the file and row where a label first occurs, for the message.

    Returns:
        A new mapping from each spelling in the file to its bin's name.

    Raises:
        InputError: If a rating is not a number.
    """
    bin_of_value = {}
    for value, text in rating_of_value.items():
        rating = cells.parse_number(text)
        if rating is None:
            raise InputError(
                f'{place_of(value)}: label "{text:.60}" is not a number, so it has no bin. Fix the '
                f"cell, or map it to a number or to null with {option_name('label_map')}."
            )
        bin_of_value[value] = bin_names[bisect_right(spec.bins, rating)]
    return bin_of_value
