"""This adapter reads Potato's annotated instances, from versions 1 and 2.

Each option of a question is a checkbox, whose cell holds its key, its name or true when it is
ticked.
"""

import re
from collections.abc import Iterator

from budgetsweep.data.spelling import fold
from budgetsweep.readers.layouts.tools._export import (
    Export,
    Response,
    export_from_responses,
    parse_nested_cells,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_CHECKBOX = re.compile(r"(?!span_annotation)(.+?):::(.+)|label_annotations\.(.+?)\.(.+)")
_CHECKBOX_IN_VERSION_2 = re.compile(r"(.+?)\.(.+)")
_OPTIONS_THAT_ARE_NO_LABELS = ("free_response", "text_box", "bad_text")


def recognises(table: Table) -> bool:
    """Tell whether a table holds Potato's annotated instances.

    Args:
        table: A file's rows.

    Returns:
        Whether it has a column for each option, as `QUESTION:::OPTION`, or Potato's nested labels.
    """
    if _checkbox_columns(table) or table.columns_starting_with("label_annotations."):
        return True
    return table.has_columns("instance_id", "user_id", "labels", "spans", "links")


def read(table: Table, spec: DataSource) -> Export:
    """Read the annotated instances that the labelling tool Potato exports.

    Args:
        table: A row per person and instance.
        spec: The reading options, of which this adapter needs none.

    Returns:
        The annotations, with a column for each question that lists the ticked options. Survey
        pages, whose ids end in `.html`, and attention checks, whose ids hold `_testing`, are left
        out and counted in the table's `dropped`.

    Raises:
        InputError: If there is no column of ids, or the answers are not as Potato writes them.
    """
    id_column = table.find_column("instance_id") or table.require_column("id", "id")
    is_survey_page = table[id_column].mask_where(lambda name: name.endswith(".html"))
    table = table.drop_rows(is_survey_page, "survey page")
    is_attention_check = table[id_column].mask_where(lambda name: "_testing" in name)
    table = table.drop_rows(is_attention_check, "attention check")
    shown_columns = table.columns_starting_with("displayed")
    return export_from_responses(table, _extract_responses(table), id_column, shown_columns)


def _checkbox_columns(table: Table) -> dict[str, list[str]]:
    """Find the columns of a Potato export that each stand for one option of a question.

    They are called `QUESTION:::OPTION`, but not for spans, or `label_annotations.QUESTION.OPTION`.
    In version 2 they are `QUESTION.OPTION`, and are all the columns after `instance_id` and
    `user_id`.

    Returns:
        `[question, option]` under each such column's name. It is empty if there are none.
    """
    names = list(table.columns)
    is_version_2 = names[:2] == ["instance_id", "user_id"] and all(
        "." in name for name in names[2:]
    )
    pattern = _CHECKBOX_IN_VERSION_2 if is_version_2 else _CHECKBOX
    matches = map(pattern.fullmatch, names)
    return {match[0]: list(filter(None, match.groups())) for match in matches if match}


def _extract_responses(table: Table) -> Iterator[Response]:
    """Read the options that were ticked on each row of a Potato export.

    They come from a column for each option, which is ticked unless it is blank or false, and from
    nested labels. Free-text and `bad_text` options are ignored, and `scale_3` becomes `3`.

    Yields:
        A `Response` for each row, with its annotator and the list of ticked options for each
        question.
    """
    annotator_column = table.find_column("user") or table.find_column("user_id")
    checkboxes = _checkbox_columns(table)
    # A question that was not flattened into checkboxes has its ticked options in one cell.
    cells_of_question = {
        name.partition(".")[2]: parse_nested_cells(table, name)
        for name in table.columns_starting_with("label_annotations.")
        if name not in checkboxes
    }
    # Otherwise, `labels` holds the options of all questions.
    labels_column = None if checkboxes or cells_of_question else "labels"
    for row, options_of_question in enumerate(parse_nested_cells(table, labels_column)):
        if not options_of_question:
            options_of_question = {name: cells[row] for name, cells in cells_of_question.items()}
        ticked = [
            checkbox
            for name, checkbox in checkboxes.items()
            if fold(table[name][row]) not in ("", "false")
        ]
        for question in options_of_question:
            ticked += [[question, option] for option in options_of_question[question]]
        answers: dict[str, list[str]] = {}
        for question, option in ticked:
            if option not in _OPTIONS_THAT_ARE_NO_LABELS:
                answers.setdefault(question, []).append(re.sub(r"^scale_(?=\d+$)", "", option))
        yield Response(row, table[annotator_column][row] if annotator_column else None, answers)
