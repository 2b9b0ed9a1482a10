"""Kinds of annotation that budgetsweep does not replay."""

from budgetsweep.errors import InputError


def multi_label(place: str, cause: str, otherwise: str = "") -> InputError:
    return InputError(
        f"{place}: {cause}. This looks like multi-label data, and budgetsweep needs one class per "
        f"annotation. Make a yes-or-no column for one label and read that.{otherwise}"
    )


def spans(place: str) -> InputError:
    return InputError(
        f"{place}: these are span or region annotations, and budgetsweep needs one class for a "
        "whole item. Export a classification task, or make each span an item with its own row."
    )
