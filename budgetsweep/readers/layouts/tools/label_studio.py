"""This adapter reads Label Studio's nested JSON, and its flat CSV and JSON-MIN."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.layouts.tools._export import (
    Export,
    Response,
    export_from_responses,
    guess_answer_columns,
    parse_nested_cells,
)
from budgetsweep.readers.names import columns_named
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, format_names, joint_codes

_PREDICTIONS = "predictions"
_FLAT_COLUMNS = ("id", "annotator", "annotation_id", "lead_time")
_LIST_OF_ANNOTATIONS = re.compile(r'\[\s*\{.*"result"\s*:', re.S)
_DROP_REASON_OF_FLAG = {"ground_truth": "gold answer", "was_cancelled": "cancelled"}
_MAX_TEXTS_PER_ID = 0.8
"""With no more distinct texts per task id than this, the same texts have several ids."""


def recognises(table: Table) -> bool:
    """Tell whether a table is an export of Label Studio.

    Args:
        table: A file's rows.

    Returns:
        Whether it has the flat forms' columns, or lists of annotations that each have a `result`.
    """
    if table.has_columns(*_FLAT_COLUMNS):
        return True
    column = _find_annotations_column(table)
    if column is None:
        return False
    return any(map(_LIST_OF_ANNOTATIONS.match, table[column].filled_values[:100]))


def read(table: Table, spec: DataSource) -> Export:
    """Read an export of Label Studio.

    Args:
        table: A row per task in the nested form, or a row per annotation in the flat ones. It may
            be changed.
        spec: The reading options. `machine` may name the tasks' predictions.

    Returns:
        A row per annotation. Cancelled ones and those that are marked as ground truth are left out,
        and counted in `dropped`. It has no id column if several files give the same texts different
        ids.

    Raises:
        InputError: If the nested form is malformed, or labels only spans and not whole texts.
    """
    export = _read_flat(table) if table.has_columns(*_FLAT_COLUMNS) else _read_nested(table)
    if spec.machines and _PREDICTIONS in export.table.columns:
        unpack_predictions(export.table, export.choose_question(spec), spec.machines)
    return _drop_ids_if_renumbered(export)


def unpack_predictions(table: Table, question: str | None, wanted: Collection[str]) -> None:
    """Give a table of tasks a column of labels, and one of scores, for each model that predicted.

    A model's columns are called as its version is, and `VERSION.score`. If there is just one model,
    they are also called `predictions` and `predictions.score`.

    Args:
        table: The tasks, whose column `predictions` holds lists of records. It is changed. Nothing
            is done if that column holds anything else.
        question: The question whose answers are the labels, or None if there is only one.
        wanted: The names that the user gave to `machine`.

    Raises:
        Doubt: If `predictions` is wanted, and there are several models.
        InputError: If the export has only the ids of its predictions.
    """
    if not cells.is_structured(table[_PREDICTIONS]):
        return
    cells_by_name: dict[str, list[Any]] = defaultdict(lambda: [None] * len(table))
    for row, predictions in enumerate(parse_nested_cells(table, _PREDICTIONS)):
        for prediction in predictions:
            if not isinstance(prediction, dict) or "result" not in prediction:
                if _PREDICTIONS not in wanted:
                    return
                raise InputError(
                    f"{table.describe_row(row)}: the export has the ids of its predictions, and "
                    "not their labels. Make a snapshot that includes predictions, and export that."
                )
            version = cell_to_text(prediction.get("model_version")) or _PREDICTIONS
            answers = _answers_by_question(prediction, [])
            chosen = answers.get(question, []) if question else next(iter(answers.values()), [])
            cells_by_name[version][row] = chosen[0] if len(chosen) == 1 else chosen or None
            cells_by_name[f"{version}.score"][row] = prediction.get("score")
    table.columns |= {name: Column.from_cells(column) for name, column in cells_by_name.items()}
    versions = list(cells_by_name)[::2]
    if len(versions) > 1 and _PREDICTIONS in wanted:
        raise Doubt(
            f"{table.origin} has the predictions of {format_names(versions)}.",
            {"machine": versions, "machine_confidence": None},
            advice=f"{option_name('machine')} names the models by those versions.",
        )
    if len(versions) == 1:
        for ending in ("", ".score"):
            table.columns[_PREDICTIONS + ending] = table[versions[0] + ending]


def list_users(table: Table) -> list[dict[str, Any]]:
    """List the users that an export describes, and does not merely give the number of.

    Args:
        table: A row per task, in the nested form. Any other table gives an empty list.

    Returns:
        A record for each, with `id`, `email`, and perhaps `first_name` and `last_name`.
    """
    users = {}
    for annotations in parse_nested_cells(table, _find_annotations_column(table)):
        for annotation in annotations:
            user = annotation.get("completed_by") if isinstance(annotation, dict) else None
            if isinstance(user, dict) and "id" in user and user.get("email"):
                users[str(user["id"])] = user
    return list(users.values())


def _find_annotations_column(table: Table) -> str | None:
    """Name the column called `annotations` or, in older exports, `completions`, or return None."""
    return next(iter(columns_named(table.columns, ("annotations", "completions"))), None)


def _read_nested(table: Table) -> Export:
    """Read Label Studio's JSON export, in which each task holds a list of its annotations.

    Args:
        table: A row per task. What is left out is counted in its `dropped`.

    Returns:
        An export with a row per annotation and a column per question, without cancelled annotations
        and ground truth.

    Raises:
        InputError: If the annotations are missing or malformed, or label only spans of the texts.
    """
    column = _find_annotations_column(table) or table.require_column("annotations", "layout")
    id_column = "id" if "id" in table.columns else None
    other_result_types: list[str] = []
    responses = _extract_responses(table, column, other_result_types)
    export = export_from_responses(
        table, responses, id_column, table.columns_starting_with("data.")
    )
    has_spans = any(kind.endswith(("labels", "choices")) for kind in other_result_types)
    if has_spans and not export.questions:
        raise refusals.spans_error(table.origin)
    return export


def _extract_responses(
    table: Table, column: str, other_result_types: list[str]
) -> Iterator[Response]:
    """Take each person's annotation out of the tasks of Label Studio's JSON export.

    Args:
        table: A row per task.
        column: The name of the column that holds each task's list of annotations.
        other_result_types: A list that is filled as the generator runs. It gets the `type` of each
            result that is no choice about the whole text, such as a span.

    Yields:
        A `Response` for each annotation, with the list of chosen labels for each question. One that
        is cancelled or is ground truth has a `drop_reason`.
    """
    for row, annotations in enumerate(parse_nested_cells(table, column)):
        for annotation in annotations:
            answers = _answers_by_question(annotation, other_result_types)
            annotator = annotation.get("completed_by")
            if isinstance(annotator, dict):
                annotator = annotator.get("id", annotator.get("email"))
            yield Response(row, annotator, answers, _drop_reason(annotation))


def _answers_by_question(record: dict[str, Any], other_types: list[str]) -> dict[str, list[Any]]:
    """Collect the labels that an annotation or a prediction gives to the whole text.

    Args:
        record: The annotation or prediction.
        other_types: A list that gets the `type` of each other result, such as a span.

    Returns:
        The chosen labels under each question's name.
    """
    answers: dict[str, list[Any]] = {}
    for result in record.get("result") or []:
        value = result.get("value") or {}
        chosen = _chosen_labels(value)
        if chosen and value.get("start") is None:
            answers.setdefault(str(result.get("from_name") or "choices"), []).extend(chosen)
        else:
            other_types.append(str(result.get("type")))
    return answers


def _drop_reason(annotation: dict[str, Any]) -> str:
    """Say why an annotation of Label Studio does not count as a person's label.

    Returns:
        "cancelled" if it was cancelled or skipped, else "gold answer" if it is marked as ground
        truth, and "" if it counts.
    """
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return "cancelled"
    if annotation.get("ground_truth"):
        return "gold answer"
    return ""


def _chosen_labels(value: dict[str, Any]) -> list[Any]:
    """List the labels that one result of a Label Studio annotation chose.

    Args:
        value: The result's `value` object.

    Returns:
        Its `choices`, or else its `rating` or the side that a Pairwise tag `selected` as a list of
        one, or else the last step of each `taxonomy` path. The list is empty if it has none of
        those.
    """
    leaves = [path[-1] for path in value.get("taxonomy") or () if path]
    chosen = value.get("choices") or value.get("rating") or value.get("selected") or leaves
    return chosen if isinstance(chosen, list) else [chosen]


def _read_flat(table: Table) -> Export:
    """Read Label Studio's CSV or JSON-MIN export, which mixes answers and uploaded fields.

    Args:
        table: A row per annotation. It may be changed.

    Returns:
        An export whose columns of answers are guessed. Rows without an annotation, cancelled ones
        and ground truth are left out, and counted in `dropped`.

    Raises:
        InputError: If `id`, `annotator`, `annotation_id` or `lead_time` is missing.
    """
    id_column, annotator_column, annotation_id_column, _ = (
        table.require_column(name, "layout") for name in _FLAT_COLUMNS
    )
    table = table.drop_rows(table[annotation_id_column].is_blank(), "no label")
    for flag, reason in _DROP_REASON_OF_FLAG.items():
        if flag in table.columns and cells.vocabulary(table[flag]) <= {"true", "false"}:
            is_flagged = table[flag].mask_where(lambda cell: cell.lower() == "true")
            table = table.drop_rows(is_flagged, reason)
            del table.columns[flag]

    tool_columns = (id_column, annotator_column, annotation_id_column, "history")
    project_columns = [name for name in table.columns if name not in tool_columns]
    table.columns.update({name: table[name].map(_unwrap_answer) for name in project_columns})
    questions = _guess_flat_questions(table, project_columns, id_column)
    shown_columns = [
        name
        for name in project_columns
        if name not in (*questions, "created_at", "updated_at", "lead_time")
        and table[name].filled_values
    ]
    return Export(table, id_column, annotator_column, questions, shown_columns)


def _unwrap_answer(cell: str) -> str:
    """Turn a Label Studio cell such as `{"choices": ["a"]}` into the JSON list of its labels.

    The object may hold choices, a rating or a taxonomy, and may be the only entry of a list. Any
    other cell is returned as it is.
    """
    value: Any = cells.parse_collection(cell, None) if cell.startswith(("[", "{")) else None
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict):
        return cell
    return cell_to_text(_chosen_labels(value) or cell)


def _guess_flat_questions(table: Table, columns: list[str], id_column: str) -> list[str]:
    """Guess which columns of Label Studio's flat export hold answers, and not uploaded fields.

    They are those that vary within a task or, if none does, those with few values. Where every task
    has just one row, columns of sentences are then dropped, and those called `sentiment` or
    `choice` are preferred, unless one is called `label`.

    Args:
        table: A row per annotation.
        columns: The names of the columns that could be either.
        id_column: The column of the tasks' ids.

    Returns:
        The candidates' names, which may be several or none.
    """
    questions = guess_answer_columns(table, columns, id_column)
    if len(table[id_column].values) != len(table):
        return questions
    # With one annotation for each task, no column varies within an item.
    questions = [name for name in questions if not cells.is_prose(table[name])]
    if "label" in questions:
        # An uploaded `label` looks just like an answer, so only a lone candidate is taken.
        return questions
    return columns_named(questions, ["sentiment", "choice"]) or questions


def _drop_ids_if_renumbered(export: Export) -> Export:
    """Let items be known by their texts, if several files give the same texts different ids.

    Each Label Studio project numbers its tasks anew, so ids do not match across projects. That is
    assumed where the rows come from several files, and have at most 80% as many distinct texts as
    ids.

    Args:
        export: The annotations of one or more projects.

    Returns:
        In that case a copy whose `id` is None, and the table gains a note. Otherwise `export`
        itself.
    """
    table = export.table
    texts = [table[name] for name in export.shown_columns if cells.is_prose(table[name])]
    if not (table.files and export.id and texts and len(table)):
        return export
    distinct_texts = joint_codes(texts).max() + 1
    if distinct_texts > _MAX_TEXTS_PER_ID * len(table[export.id].values):
        return export
    table.notes.append("The projects number their tasks differently, so rows were matched by text.")
    return replace(export, id=None)
