"""This module builds the form that Label Studio shows to annotators, and the data that fills it."""

import re
from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

from budgetsweep.campaign.entries import OrderedItem
from budgetsweep.data.annotations import Annotations
from budgetsweep.readers.matching import TOKEN_COLUMN, item_token

QUESTION = "answer"


def labeling_config(items: Annotations) -> str:
    """Build the form that Label Studio shows to annotators.

    Args:
        items: The dataset, for its text fields and its classes or tags.

    Returns:
        The XML of the labeling interface: the texts, and then radio buttons or, for tags, boxes.
    """
    view = ElementTree.Element("View")
    fields = _task_field_names(items)
    for field in fields:
        if len(fields) > 1:
            ElementTree.SubElement(view, "Header", value=field)
        ElementTree.SubElement(view, "Text", name=field, value=f"${field}")
    settings = {"name": QUESTION, "toName": fields[0], "choice": "single-radio", "required": "true"}
    if items.tags:
        settings |= {"choice": "multiple", "required": "false"}
    choices = ElementTree.SubElement(view, "Choices", settings)
    for name in items.outcomes:
        attributes = {"value": name}
        if "$" in name:  # A dollar would be read as the start of a field's name.
            attributes = {"value": name.replace("$", "＄"), "alias": name}
        ElementTree.SubElement(choices, "Choice", attributes)
    return ElementTree.tostring(view, encoding="unicode")


def task_data(items: Annotations, ordered: Iterable[OrderedItem]) -> dict[str, dict[str, Any]]:
    """Build the data of a Label Studio task for each ordered item.

    Args:
        items: A dataset that holds those items' texts.
        ordered: The items, with their numbers of labels.

    Returns:
        For each item's id, a dict of its text fields, `labels_to_buy`, and `budgetsweep_id`, which
        is a hash of its id and texts.
    """
    row_of = {item_id: row for row, item_id in enumerate(items.ids)}
    fields = _task_field_names(items)
    tasks = {}
    for item in ordered:
        texts = [column[row_of[item.id]] for column in items.texts.values()]
        bookkeeping = {TOKEN_COLUMN: item_token(item.id, texts), "labels_to_buy": item.labels}
        tasks[item.id] = dict(zip(fields, texts, strict=True)) | bookkeeping
    return tasks


def _task_field_names(items: Annotations) -> list[str]:
    """Name a dataset's text fields for Label Studio, in their order.

    A name stays if it is a lower-case letter followed by such letters, digits or underscores, and
    is not "answer", "id" or "data". Any other becomes text_N, where N is its position from 1.
    """
    reserved = (QUESTION, "id", "data")
    return [
        name if re.fullmatch("[a-z][a-z0-9_]*", name) and name not in reserved else f"text_{number}"
        for number, name in enumerate(items.texts, 1)
    ]
