"""Cells that hold more than one class."""

import re

from budgetsweep.errors import InputError, option_name


def multi_label_error(place: str, cause: str, otherwise: str = "") -> InputError:
    return InputError(
        f"{place}: {cause}. If each answer is a set of tags, set "
        f"{option_name('multi_label')}.{otherwise}"
    )


def spans_error(place: str) -> InputError:
    return InputError(
        f"{place}: these are span or region annotations, and budgetsweep needs one class for a "
        "whole item. Export a classification task, or make each span an item with its own row."
    )


def nested_label_error(place: str, cell: str) -> InputError:
    """Spans where the cell has offsets or coordinates. Anything else is named as it is."""
    if re.search(r"""['"](start\w*|begin|x|points)['"]\s*:|\[\s*\d+\s*,\s*\d+\s*,""", cell):
        return spans_error(place)
    return InputError(
        f"{place}: the label {cell:.80} holds more than a class. Name the right column with "
        f"{option_name('label')}, or export one class per cell."
    )
