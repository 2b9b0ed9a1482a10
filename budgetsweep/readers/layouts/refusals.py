"""This module words the errors for annotations that hold more than one class."""

import re

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.doubt import Doubt

_OFFSETS_OR_COORDINATES = re.compile(
    r"""['"](start\w*|begin|x|points)['"]\s*:|\[\s*\d+\s*,\s*\d+\s*,"""
)


def multi_label_error(place: str, cause: str) -> Doubt:
    """Build the doubt about labels that look like sets of tags.

    Args:
        place: The file, or the file and row.
        cause: What was seen there, as a clause without a full stop.

    Returns:
        The doubt, for the caller to raise. Its answers read them as tags, or as several people's.
    """
    return Doubt(
        f"{place}: {cause}.",
        {"multi_label": True},
        {"layout": "lists"},
        advice=f"{option_name('multi_label')} says that each answer is a set of tags, and "
        f"{option_name('classes')} lists labels that are one class each.",
    )


def spans_error(place: str) -> InputError:
    """Build the error for annotations of text spans or image regions, which cannot be used.

    Args:
        place: The file, or the file and row.

    Returns:
        The error, for the caller to raise.
    """
    return InputError(
        f"{place}: these are span or region annotations, and budgetsweep needs one class for a "
        "whole item. Export a classification task, or make each span an item with its own row."
    )


def nested_label_error(place: str, cell: str) -> InputError:
    """Build the error for a label that is a nested list or object.

    Args:
        place: The file, or the file and row.
        cell: The label's text.

    Returns:
        The error, for the caller to raise. It speaks of span annotations if the cell has offsets or
        coordinates, and otherwise quotes the cell.
    """
    if _OFFSETS_OR_COORDINATES.search(cell):
        return spans_error(place)
    return InputError(
        f"{place}: the label {cell:.80} holds more than a class. Name the right column with "
        f"{option_name('label')}, or export one class per cell."
    )
