"""This adapter reads Prodigy's JSON Lines, with choices or with labels to accept or reject."""

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import option_name
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts import refusals
from budgetsweep.readers.layouts.tools._export import Export, parse_nested_cells
from budgetsweep.readers.names import columns_named
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table


def recognises(table: Table) -> bool:
    """Tell whether a table is an export of Prodigy.

    Args:
        table: A file's rows.

    Returns:
        Whether it has a column `answer`, and one of `_input_hash`, `_task_hash` and `accept`.
    """
    return table.has_columns("answer") and any(
        map(table.find_column, ("_input_hash", "_task_hash", "accept"))
    )


def read(table: Table, spec: DataSource) -> Export:
    """Read an export of Prodigy.

    Args:
        table: A row per annotation, or per reviewed item, which is expanded into its annotators'
            answers. It may be changed.
        spec: The reading options. If `label` is set, the user has chosen the column of labels, so
            reviewed items are not expanded and only ignored lines are left out.

    Returns:
        The annotations, without ignored ones. Where annotators chose among options, the labels are
        in `accept`, and rejected lines are left out. Otherwise they are the accept or reject in
        `answer`, and if `label` has several values, it says which tag each is about.

    Raises:
        InputError: If the file mixes lines of choices with lines that accept or reject a label, or
            labels only spans.
    """
    if "versions" in table.columns and not spec.label:
        table = _expand_reviewed_versions(table)
    answer_column = table.require_column("answer", "layout")
    table.columns[answer_column] = table[answer_column].map(fold)
    is_ignored = table[answer_column].mask_where(lambda cell: cell == "ignore")
    table = table.drop_rows(is_ignored, "ignored")

    id_column = table.find_column("_input_hash")
    annotator_column = _find_annotator_column(table)
    shown_columns = [
        name
        for name in table.columns
        if not name.startswith(("_", "meta.", "config."))
        and name not in (answer_column, "label", "accept", "options")
    ]
    if spec.label:
        return Export(table, id_column, annotator_column, [answer_column], shown_columns)

    # In the binary interface, `label` is what the annotator was asked to accept or reject.
    label_column = table.find_column("label") if "label" in map(fold, table.columns) else None
    choice_column = table.find_column("accept")
    if choice_column and (table[choice_column].filled_values or "options" in table.columns):
        if (
            label_column
            and (table[choice_column].is_blank() & ~table[label_column].is_blank()).any()
        ):
            raise Doubt(
                f"{table.origin} mixes two interfaces: lines with choices, and lines that accept "
                "or reject a label.",
                *({"skip": [*spec.skip, f"_view_id{test}choice"]} for test in ("!=", "=")),
                advice=f"Keep one kind, in the file or with {option_name('skip')}.",
            )
        is_rejected = table[answer_column].mask_where(lambda cell: cell == "reject")
        table = table.drop_rows(is_rejected, "rejected")
        return Export(table, id_column, annotator_column, [choice_column], shown_columns)
    if not label_column and _has_spans(table):
        raise refusals.spans_error(table.origin)
    tag_column = None
    if label_column and len(table[label_column].filled_values) > 1:
        tag_column = label_column
    return Export(table, id_column, annotator_column, [answer_column], shown_columns, tag_column)


def _find_annotator_column(table: Table) -> str | None:
    """Name the column of a Prodigy export that says who answered.

    Returns:
        `_annotator_id` if it has any value, or else `_session_id` if that has, or else None.
    """
    for name in ("_annotator_id", "_session_id"):
        column = table.find_column(name)
        if column and table[column].filled_values:
            return column
    return None


def _has_spans(table: Table) -> bool:
    """Tell whether any row has a list under `spans` that is not empty."""
    columns = columns_named(table.columns, ["spans"])
    return any(set(table[name].filled_values) - {"[]"} for name in columns)


def _expand_reviewed_versions(table: Table) -> Table:
    """Replace each line of Prodigy's `review` recipe with a row for each of its annotators.

    Such a line holds the reviewer's verdict, which is left out, and the annotators' own answers
    under `versions`.

    Args:
        table: The export's rows, which are all counted in its `dropped` as verdicts.

    Returns:
        A new table whose `answer`, `accept` and `_annotator_id` are those of each annotator's
        session. It has no `versions` or `sessions`, and no row for a line without versions.
    """
    rows = []
    versions = []
    sessions = []
    for row, row_versions in enumerate(parse_nested_cells(table, "versions")):
        for version in row_versions:
            for session in version.get("sessions", [""]):
                rows.append(row)
                versions.append(version)
                sessions.append(session)
    table.dropped["reviewers' verdicts"] += len(table)
    table = table.take(np.array(rows, dtype=int))
    for key in ("answer", "accept"):
        table.columns[key] = Column.from_cells([version.get(key) for version in versions])
    table.columns["_annotator_id"] = Column.from_cells(sessions)
    for key in ("versions", "sessions"):
        table.columns.pop(key, None)
    return table
