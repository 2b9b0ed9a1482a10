"""This module reads the results of a task from MTurk or Label Studio into one shape."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from budgetsweep.artifacts.task import Task
from budgetsweep.errors import InputError
from budgetsweep.readers.files import read_file
from budgetsweep.readers.layouts.tools import detect_tool
from budgetsweep.readers.source import DataSource, find_files
from budgetsweep.readers.table import Table, cell_to_text

ResultFiles = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_MTURK_COLUMNS = ("AssignmentId", "WorkerId", "AssignmentStatus", "WorkTimeInSeconds", "Reward")


@dataclass(frozen=True)
class Submission:
    """One page, as one person handed it in. A page has an item in each of its slots.

    Attributes:
        location: Its file and row, for messages.
        id: The tool's id of the assignment or annotation, or else its location.
        worker: The person's id, which may be empty.
        inputs: What the page was given to show, by name.
        answers: What the person filled in, by name.
        seconds: How long they took, if that is known.
        pay: What they are paid for the page, if that is known.
        refusal_reason: "rejected" or "cancelled" if none of it counts or is paid for, else None.
    """

    location: str
    id: str
    worker: str
    inputs: dict[str, str]
    answers: dict[str, str]
    seconds: float | None
    pay: float | None
    refusal_reason: str | None

    def used_slots(self, id_input: str) -> Iterator[tuple[int, str]]:
        """List the page's slots, its numbered places for an item, that are filled.

        A spare slot holds a dash in place of an id, and is skipped.

        Args:
            id_input: The name of the input that has a slot's id: "premise_id" on a writer's page,
                or "item_id" on a validator's.

        Yields:
            The slot's number, from 1, and its item's id.
        """
        slot = 1
        while f"{id_input}_{slot}" in self.inputs:
            item_id = self.inputs[f"{id_input}_{slot}"]
            if re.match(r"\w", item_id):
                yield slot, item_id
            slot += 1


def read_submissions(
    files: ResultFiles, task: Task, id_input: str, pay: float | None
) -> tuple[list[Submission], int]:
    """Read MTurk's batch results or Label Studio's JSON exports for one round of a task.

    A submission is one page as one person handed it in. One that is in several downloads counts
    once. Its last copy is used, unless an earlier one was rejected or cancelled.

    Args:
        files: One path or several.
        task: The task that they must answer.
        id_input: "premise_id" for the writers' round, or "item_id" for the validators'.
        pay: The pay for each submission, or None to use MTurk's reward.

    Returns:
        The distinct submissions, and the number of repeated copies that were skipped.

    Raises:
        InputError: If a file has no answers, or answers to another task or round.
    """
    patterns = [files] if isinstance(files, str | os.PathLike) else files
    paths = [path for pattern in patterns for path in find_files(os.fspath(pattern))]
    submissions: dict[tuple[str, str, str], Submission] = {}
    copies: Counter[tuple[str, str, str]] = Counter()
    for path in paths:
        for submission in _read_result_file(path, pay):
            _check_task_and_round(submission, task, id_input)
            # Two Label Studio projects may number their annotations alike.
            key = (submission.id, submission.worker, submission.inputs[f"{id_input}_1"])
            copies[key] += 1
            if key not in submissions or not submissions[key].refusal_reason:
                submissions[key] = submission
    if not submissions:
        raise InputError(
            "The results hold no submissions. Export them again once work has come in."
        )
    return list(submissions.values()), copies.total() - len(copies)


def _read_result_file(path: Path, pay: float | None) -> Iterator[Submission]:
    """Read the pages that crowd workers handed in from one file of MTurk or Label Studio.

    Args:
        path: MTurk's batch results, or Label Studio's full JSON export.
        pay: The pay for each page. With None it is MTurk's reward, and unknown for Label Studio.

    Returns:
        An iterator over the submissions, rejected and cancelled ones included.

    Raises:
        InputError: If the file is empty, is from neither tool, or is Label Studio's flat export.
    """
    table = read_file(path, DataSource(path=str(path)))
    tool = detect_tool(table)
    is_flat_export = tool == "label-studio" and table.has_columns("annotation_id")
    if tool not in ("mturk", "label-studio") or is_flat_export or not len(table):
        raise InputError(
            f"{path} holds no answers. Give MTurk's batch results, or Label Studio's JSON "
            "export, once work has come in."
        )
    if tool == "mturk":
        return _read_mturk_results(table, pay)
    return _read_label_studio_export(table, pay)


def _check_task_and_round(submission: Submission, task: Task, id_input: str) -> None:
    """Check that a page that was handed in answers this task, and the expected stage of it.

    Args:
        submission: The page.
        task: The writing task, whose id the page must carry.
        id_input: "premise_id" if a writer's page is expected, or "item_id" for a validator's.

    Raises:
        InputError: If its `task_id` is missing or different, or it has no input `<id_input>_1`.
    """
    if submission.inputs.get("task_id") != task.id:
        raise InputError(
            f"{submission.location} answers another task than this folder's, or its task_id was "
            "removed. Check that the folder and the results belong together."
        )
    if f"{id_input}_1" not in submission.inputs:
        raise InputError(
            f"{submission.location} is from this task's other round. Give the writers' results as "
            "WRITTEN, and the validators' with --votes."
        )


def _read_mturk_results(table: Table, pay: float | None) -> Iterator[Submission]:
    """Yield a submission, which is a page that a worker handed in, for each row of MTurk's results.

    Args:
        table: The batch results. Rejected rows are yielded too, and marked as such.
        pay: The pay for each page, or None to read it from the Reward column.

    Raises:
        InputError: If a time or a reward is not a number from 0 up.
    """
    columns = [table.find_column(name) for name in _MTURK_COLUMNS]
    for row in range(len(table)):
        cells = [table[column][row] if column else "" for column in columns]
        assignment_id, worker, status, work_time, reward = cells
        location = table.describe_row(row)
        seconds = _parse_amount(work_time, f"{location}: WorkTimeInSeconds")
        page_pay = pay
        if page_pay is None:
            page_pay = _parse_amount(reward.removeprefix("$"), f"{location}: Reward")
        yield Submission(
            location,
            id=assignment_id or location,
            worker=worker,
            inputs=_cells_with_prefix(table, row, "input."),
            answers=_cells_with_prefix(table, row, "answer."),
            seconds=seconds,
            pay=page_pay,
            refusal_reason="rejected" if status.lower() == "rejected" else None,
        )


def _read_label_studio_export(table: Table, pay: float | None) -> Iterator[Submission]:
    """Yield a submission (a page that a person handed in) for each annotation in an export.

    Args:
        table: Label Studio's JSON export, with a row per task. Cancelled annotations are yielded
            too, and marked as such.
        pay: The pay for each annotation, or None if it is not known.

    Raises:
        InputError: If a task's annotations are malformed, or a time is not a number from 0 up.
    """
    annotations_column = table.find_column("annotations") or "completions"
    for row, cell in enumerate(table[annotations_column].cells()):
        location = table.describe_row(row)
        try:
            for number, annotation in enumerate(json.loads(cell or "[]"), 1):
                answers = _label_studio_answers(annotation)
                author = annotation.get("completed_by")
                if isinstance(author, dict):
                    author = author.get("id", author.get("email"))
                lead_time = cell_to_text(annotation.get("lead_time"))
                yield Submission(
                    location,
                    id=cell_to_text(annotation.get("id")) or f"{location}, annotation {number}",
                    worker=cell_to_text(author),
                    inputs=_cells_with_prefix(table, row, "data."),
                    answers=answers,
                    seconds=_parse_amount(lead_time, f"{location}: lead_time"),
                    pay=pay,
                    refusal_reason="cancelled" if annotation.get("was_cancelled") else None,
                )
        except (AttributeError, TypeError, KeyError, json.JSONDecodeError):
            raise InputError(
                f"{location} is not a list of Label Studio annotations. Export the project as JSON."
            ) from None


def _label_studio_answers(annotation: dict[str, Any]) -> dict[str, str]:
    """Return the text or the choice that a Label Studio annotation has for each control's name.

    Several texts or choices of one control are joined by spaces.
    """
    answers = {}
    for result in annotation.get("result") or []:
        value = result["value"].get("text") or result["value"].get("choices") or []
        parts = value if isinstance(value, list) else [value]
        answers[result["from_name"]] = " ".join(map(cell_to_text, parts))
    return answers


def _cells_with_prefix(table: Table, row: int, prefix: str) -> dict[str, str]:
    """Return a row's cells in the columns that start with `prefix`, by the rest of their names.

    Args:
        table: The results of a crowd task.
        row: The row's position, from 0.
        prefix: A start in lower case, such as "answer.". Columns match it in any case.
    """
    return {
        name[len(prefix) :]: column[row]
        for name, column in table.columns.items()
        if name.lower().startswith(prefix)
    }


def _parse_amount(cell: str, location: str) -> float | None:
    """Read a time or a sum of money from a cell, or return None if the cell is empty.

    Args:
        cell: The cell's text.
        location: The file, row and column, for the error's message.

    Raises:
        InputError: If it is not a finite number from 0 up.
    """
    if not cell:
        return None
    try:
        value = float(cell)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f'{location} is "{cell:.40}", not an amount. Download the results again.')
    return value
