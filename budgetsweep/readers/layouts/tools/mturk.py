"""This adapter reads Mechanical Turk's batch results, also where one HIT holds several items."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.readers.files.records import flatten
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.tools._export import (
    Export,
    drop_rows_with_status,
    merge_checkboxes,
    parse_nested_cells,
)
from budgetsweep.readers.names import leaf_name
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, concatenate_tables

# Each has three groups: what comes before the number, the number, and what follows it.
_NUMBERED_ANSWER = re.compile(r"(answer\.(?:form\.)?[^.]*?)_?(\d+)([^.\d]*(?:\..*)?)", re.I)
_NUMBERED_INPUT = re.compile(r"(input\..*?)_?(\d+)(\D*)", re.I)


class _NumberedName(NamedTuple):
    """A column's name such as `Input.text_2`, taken apart.

    Attributes:
        stem: The name without its number, such as `Input.text`.
        number: The number, which may say which of a HIT's items the column is about.
    """

    stem: str
    number: int


def recognises(table: Table) -> bool:
    """Tell whether a table holds Mechanical Turk's batch results.

    Args:
        table: A file's rows.

    Returns:
        Whether it has `Answer.` columns, and `HITId` or `Input.` columns.
    """
    if not table.columns_starting_with("answer."):
        return False
    return bool(table.find_column("HITId") or table.columns_starting_with("input."))


def read(table: Table, spec: DataSource) -> Export:
    """Read Mechanical Turk's batch results.

    Args:
        table: A row per assignment, which is one worker's answers to one HIT, or task. It may be
            changed.
        spec: The reading options, of which `label` may name the columns of answers.

    Returns:
        A row for each item of each assignment, since a HIT may hold several. Rejected assignments
        are left out, and counted in `dropped`. Two or more true-or-false columns are merged into
        one question, whose answer lists the ticked options.
    """
    table = drop_rows_with_status(table, "AssignmentStatus", ["rejected"])
    _unpack_task_answers(table)
    table = _split_hits_into_items(table, spec)
    if spec.label:
        questions = table.require_columns(spec.label, "label")
    else:
        questions = table.columns_starting_with("answer.")
    checkboxes = [name for name in questions if _is_checkbox(table, name)]
    if len(checkboxes) > 1:
        ticks = [_is_ticked(table, name) for name in checkboxes]
        options = _checkbox_options(checkboxes)
        merged = spec.label[0] if spec.label else "Answer.*"
        table.columns[merged] = merge_checkboxes(dict(zip(options, ticks, strict=True)))
        questions = [merged, *(name for name in questions if name not in checkboxes)]
    return Export(
        table,
        id=table.find_column("HITId"),
        annotator=table.find_column("WorkerId"),
        questions=questions,
        shown_columns=table.columns_starting_with("input."),
    )


def _unpack_task_answers(table: Table) -> None:
    """Replace any `Answer.taskAnswers` column with one for each of its fields, in place.

    Mechanical Turk's Crowd HTML Elements put the whole form in that one cell, as a list of one
    object. The new columns are called `Answer.form.FIELD`. A table without that column is not
    changed.
    """
    if column := table.find_column("Answer.taskAnswers"):
        forms = [
            cell[0] if isinstance(cell, list) and cell else None
            for cell in parse_nested_cells(table, column)
        ]
        del table.columns[column]
        table.columns.update(flatten("Answer.form", forms, table.origin))


def _is_checkbox(table: Table, name: str) -> bool:
    """Tell whether the column `name` is not all blank, and holds no answers but true and false.

    Case does not matter, and blanks and marks such as "n/a" are ignored.
    """
    return bool(table[name].filled_values) and cells.vocabulary(table[name]) <= {"true", "false"}


def _is_ticked(table: Table, name: str) -> np.ndarray:
    """Return a mask of the rows on which the column `name` holds "true", in any case."""
    return table[name].mask_where(lambda cell: fold(cell) == "true")


def _checkbox_options(checkboxes: list[str]) -> list[str]:
    """Work out the option that each of Mechanical Turk's checkbox columns stands for.

    A column is called `Answer.QUESTION.OPTION` or `Answer.OPTION.on`, and an option may hold dots.

    Args:
        checkboxes: The columns' names.

    Returns:
        An option for each, in order. `Answer.`, `form.` and `.on` are cut off. If all then share a
        question, the option is what follows it. Otherwise it is the last dotted part, or the whole
        rest if those parts are not distinct.
    """
    names = [re.sub(r"(?i)^answer\.(form\.)?|\.on$", "", name) for name in checkboxes]
    parts = [name.partition(".") for name in names]
    share_one_question = len({question for question, _, _ in parts}) == 1
    if share_one_question and cells.parse_number(names[0]) is None:
        return [option for _, _, option in parts]
    leaves = list(map(leaf_name, names))
    return leaves if len(set(leaves)) == len(leaves) else names


def _split_hits_into_items(table: Table, spec: DataSource) -> Table:
    """Give each item a row, where one HIT, which is a task of Mechanical Turk, holds several.

    That is so where answer columns have two or more numbers in their names, and input columns have
    the same numbers, or the same shifted, as `Answer.label_2` and `Input.text_2` do. It is not so
    if the answers are radio buttons that choose among the inputs, or two questions with no answer
    in common.

    Args:
        table: A row per assignment. It gains a note if its HITs hold several items.
        spec: The reading options. If `label` names one numbered answer, the rows are not split.

    Returns:
        A new table with a row per assignment and item, in which the numbers have moved from the
        columns' names to the end of the HIT's id. If nothing is split, `table` itself.
    """
    answers = _numbered_columns(table, _NUMBERED_ANSWER)
    inputs = _numbered_columns(table, _NUMBERED_INPUT)
    numbers = sorted({name.number for name in answers.values()})
    input_numbers = sorted({name.number for name in inputs.values()})
    if len(numbers) < 2 or not input_numbers:
        return table
    offset = input_numbers[0] - numbers[0]  # One of the two may count from 0.
    if input_numbers != [number + offset for number in numbers]:
        return table
    if _is_choice_between_inputs(table, answers) or _is_two_questions(table, answers):
        return table
    if any(table.find_column(name) in answers for name in spec.label):
        table.notes.append(
            f"Each HIT holds {len(numbers)} items, and the options read one of them."
        )
        return table

    numbered_names = {*answers, *inputs}
    shared = {name: table[name] for name in table.columns if name not in numbered_names}
    hit_column = table.find_column("HITId")
    parts = []
    for number in numbers:
        columns = dict(shared)
        for numbered, wanted in ((answers, number), (inputs, number + offset)):
            for name, parsed_name in numbered.items():
                if parsed_name.number == wanted:
                    columns[parsed_name.stem] = table[name]
        if hit_column:
            hits = table[hit_column]
            item_ids = [f"{hit}-{number}" for hit in hits.values]
            columns[hit_column] = Column.from_codes(hits.codes, item_ids)
        parts.append(replace(table, columns=columns))
    table.notes.append(f"Each HIT holds {len(numbers)} items, and all were read.")
    stacked = concatenate_tables(parts, table.origin)
    return replace(stacked, dropped=table.dropped, files=stacked.files if table.files else None)


def _numbered_columns(table: Table, pattern: re.Pattern[str]) -> dict[str, _NumberedName]:
    """Find the columns that have a number in their names, such as `Input.text_2`.

    Args:
        table: Mechanical Turk's batch results.
        pattern: What a whole name must match. Its three groups are what comes before the number,
            the number, and what follows it.

    Returns:
        For each matching name, its stem, which is the name without the number, and the number.
    """
    matches = {name: pattern.fullmatch(name) for name in table.columns}
    return {
        name: _NumberedName(stem=match[1] + match[3], number=int(match[2]))
        for name, match in matches.items()
        if match
    }


def _is_choice_between_inputs(table: Table, answers: dict[str, _NumberedName]) -> bool:
    """Tell whether numbered answers are radio buttons, as `Answer.1.on` and `Answer.2.on` are.

    That is so if each number has just one column, all hold only true and false, and no row has more
    than one true. The worker then chose among the numbered inputs, which are no separate items.

    Args:
        table: Mechanical Turk's batch results.
        answers: For each answer column with a number in its name, that name's stem and number.
    """
    has_one_column_each = len(answers) == len({name.number for name in answers.values()})
    if not (has_one_column_each and all(_is_checkbox(table, name) for name in answers)):
        return False
    ticks_per_row = np.sum([_is_ticked(table, name) for name in answers], axis=0)
    return bool(ticks_per_row.max(initial=0) <= 1)


def _is_two_questions(table: Table, answers: dict[str, _NumberedName]) -> bool:
    """Tell whether numbered answers are two questions about one pair of texts.

    That is so if there are exactly two numbers, and their columns have no value in common. The
    numbered inputs are then no separate items.

    Args:
        table: Mechanical Turk's batch results.
        answers: For each answer column with a number in its name, that name's stem and number.
    """
    values_by_number: dict[int, set[str]] = {}
    for name, parsed_name in answers.items():
        values_by_number.setdefault(parsed_name.number, set()).update(cells.vocabulary(table[name]))
    return len(values_by_number) == 2 and not set.intersection(*values_by_number.values())
