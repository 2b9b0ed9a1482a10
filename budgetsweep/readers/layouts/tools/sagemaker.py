"""SageMaker Ground Truth's consolidation requests and worker responses."""

import json
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from budgetsweep.readers.layouts.tools._export import Export, Response, from_responses, parsed
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table


def recognises(table: Table) -> bool:
    is_response = table.has_columns("workerId") and table.columns_starting_with("answercontent.")
    return table.has_columns("datasetObjectId", "annotations") or bool(is_response)


def read(table: Table, spec: DataSource) -> Export:
    if item := table.find_column("datasetObjectId"):
        return from_responses(
            table, _responses(table), item, table.columns_starting_with("dataobject.content")
        )
    # A worker response names no item, but lies in a folder that is numbered by it.
    table.columns["item"] = table.file_column.map(lambda name: PurePath(name).parent.name)
    return Export(
        table,
        "item",
        table.find_column("workerId"),
        table.columns_starting_with("answercontent."),
        [],
    )


def _responses(table: Table) -> Iterator[Response]:
    for row, annotations in enumerate(parsed(table, table.require_column("annotations", "layout"))):
        for annotation in annotations:
            form = json.loads(annotation["annotationData"]["content"])
            answers = {name: _chosen(answer) for name, answer in form.items()}
            yield Response(row, annotation.get("workerId"), answers)


def _chosen(answer: Any) -> Any:
    if not isinstance(answer, dict):
        return answer
    if all(isinstance(ticked, bool) for ticked in answer.values()):  # radio buttons
        return [name for name, ticked in answer.items() if ticked]
    return answer.get("label", answer.get("labels", answer))
