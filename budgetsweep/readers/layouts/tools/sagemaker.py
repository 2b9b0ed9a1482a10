"""This adapter reads SageMaker Ground Truth's consolidation requests and worker responses."""

import json
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from budgetsweep.readers.layouts.tools._export import (
    Export,
    Response,
    export_from_responses,
    parse_nested_cells,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table


def recognises(table: Table) -> bool:
    """Tell whether a table comes from SageMaker Ground Truth.

    Args:
        table: A file's rows.

    Returns:
        Whether it has `datasetObjectId` and `annotations`, as a consolidation request does, or
        `workerId` and `answerContent.` columns, as a worker response does.
    """
    if table.has_columns("datasetObjectId", "annotations"):
        return True
    return table.has_columns("workerId") and bool(table.columns_starting_with("answercontent."))


def read(table: Table, spec: DataSource) -> Export:
    """Read SageMaker Ground Truth's consolidation requests or worker responses.

    Args:
        table: A row per item of a request, with all workers' answers, or a row per worker's
            response. The latter gains a column `item`, which is the name of its file's folder.
        spec: The reading options, of which this adapter needs none.

    Returns:
        A row per worker and item. Worker responses have no texts.

    Raises:
        InputError: If a request's annotations are missing or malformed.
    """
    if id_column := table.find_column("datasetObjectId"):
        shown_columns = table.columns_starting_with("dataobject.content")
        return export_from_responses(table, _extract_responses(table), id_column, shown_columns)
    # A worker response names no item, but lies in a folder that is numbered by it.
    table.columns["item"] = table.file_column.map(lambda name: PurePath(name).parent.name)
    return Export(
        table,
        id="item",
        annotator=table.find_column("workerId"),
        questions=table.columns_starting_with("answercontent."),
        shown_columns=[],
    )


def _extract_responses(table: Table) -> Iterator[Response]:
    """Take each worker's answers out of SageMaker Ground Truth's consolidation requests.

    Args:
        table: A row per item, whose `annotations` hold each worker's form as a JSON string.

    Yields:
        A `Response` for each worker and item, with the label or labels of each field of the form.

    Raises:
        InputError: If the table has no column `annotations`.
    """
    column = table.require_column("annotations", "layout")
    for row, annotations in enumerate(parse_nested_cells(table, column)):
        for annotation in annotations:
            form = json.loads(annotation["annotationData"]["content"])
            answers = {name: _chosen_labels(answer) for name, answer in form.items()}
            yield Response(row, annotation.get("workerId"), answers)


def _chosen_labels(answer: Any) -> Any:
    """Take the label or labels out of one field of a SageMaker worker's form.

    Args:
        answer: The field's value.

    Returns:
        For a mapping of booleans, the list of keys that are true. For another mapping, its `label`
        or else its `labels`. Anything else is returned as it is.
    """
    if not isinstance(answer, dict):
        return answer
    are_radio_buttons = all(isinstance(is_ticked, bool) for is_ticked in answer.values())
    if are_radio_buttons:
        return [name for name, is_ticked in answer.items() if is_ticked]
    return answer.get("label", answer.get("labels", answer))
