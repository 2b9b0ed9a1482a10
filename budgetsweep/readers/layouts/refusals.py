"""This module words the errors for annotations that hold more than one class."""

import re

from budgetsweep.errors import InputError, option_name

_OFFSETS_OR_COORDINATES = re.compile(
    r"""['"](start\w*|begin|x|points)['"]\s*:|\[\s*\d+\s*,\s*\d+\s*,"""
)


def multi_label_error(place: str, cause: str, otherwise: str = "") -> InputError:
    """Build the error for labels that look like sets of tags, which suggests `multi_label`.

    Args:
        place: The file, or the file and row.
        cause: What was seen there, as a clause without a full stop.
        otherwise: Further advice for the case that they are not tags, starting with a space.

    Returns:
        The error, for the caller to raise.
    """
    return InputError(
        f"{place}: {cause}. If each answer is a set of tags, set "
        f"{option_name('multi_label')}.{otherwise}"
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
