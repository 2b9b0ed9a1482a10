"""What comes back from MTurk or Label Studio, in one shape."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile

from budgetsweep.artifacts.task import Task
from budgetsweep.errors import InputError
from budgetsweep.readers.files import read_file
from budgetsweep.readers.layouts.tools import detect_tool
from budgetsweep.readers.source import DataSource, find_files
from budgetsweep.readers.table import Table, cell_to_text

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Submission:
    """One page, as one person handed it in."""

    place: str
    id: str
    worker: str
    inputs: dict[str, str]
    answers: dict[str, str]
    seconds: float | None
    pay: float | None
    refused: str | None
    """Why none of it counts, and it is not paid for."""

    def slots(self, name: str) -> Iterator[tuple[int, str]]:
        """The number and the id of each slot in use."""
        for slot in takewhile(lambda n: f"{name}_{n}" in self.inputs, count(1)):
            if re.match(r"\w", key := self.inputs[f"{name}_{slot}"]):
                yield slot, key


def read_submissions(
    files: Files, task: Task, slot_name: str, pay: float | None
) -> tuple[list[Submission], int]:
    """The submissions, and how many were skipped since a later download holds them again."""
    entries = [files] if isinstance(files, str | os.PathLike) else files
    paths = [path for entry in entries for path in find_files(os.fspath(entry))]
    found: dict[tuple[str, str], Submission] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for path in paths:
        table = read_file(path, DataSource(path=str(path)))
        tool = detect_tool(table)
        is_flat = tool == "label-studio" and table.has_columns("annotation_id")
        if tool not in _READERS or is_flat or not len(table):
            raise InputError(
                f"{path} holds no answers. Give MTurk's batch results, or Label Studio's JSON "
                "export, once work has come in."
            )
        for one in _READERS[tool](table, pay):
            if one.inputs.get("task_id") != task.id:
                raise InputError(
                    f"{one.place} answers another task than this folder's, or its task_id was "
                    "removed. Check that the folder and the results belong together."
                )
            if f"{slot_name}_1" not in one.inputs:
                raise InputError(
                    f"{one.place} is from this task's other round. Give the writers' results as "
                    "WRITTEN, and the validators' with --votes."
                )
            # Two Label Studio projects may number their annotations alike.
            key = one.id, json.dumps([one.worker, one.inputs[f"{slot_name}_1"]])
            seen[key] += 1
            if key not in found or not found[key].refused:
                found[key] = one
    if not found:
        raise InputError(
            "The results hold no submissions. Export them again once work has come in."
        )
    return list(found.values()), seen.total() - len(seen)


def _mturk(table: Table, pay: float | None) -> Iterator[Submission]:
    names = ("AssignmentId", "WorkerId", "AssignmentStatus", "WorkTimeInSeconds", "Reward")
    columns = [table.find_column(name) for name in names]
    for row in range(len(table)):
        key, worker, status, seconds, reward = (table[c][row] if c else "" for c in columns)
        place = table.describe_row(row)
        yield Submission(
            place,
            key or place,
            worker,
            _cells(table, row, "input."),
            _cells(table, row, "answer."),
            _amount(seconds, f"{place}: WorkTimeInSeconds"),
            _amount(reward.removeprefix("$"), f"{place}: Reward") if pay is None else pay,
            "rejected" if status.lower() == "rejected" else None,
        )


def _label_studio(table: Table, pay: float | None) -> Iterator[Submission]:
    for row, cell in enumerate(table[table.find_column("annotations") or "completions"].cells()):
        place = table.describe_row(row)
        try:
            for number, annotation in enumerate(json.loads(cell or "[]"), 1):
                answers = {}
                for result in annotation.get("result") or []:
                    given = result["value"].get("text") or result["value"].get("choices") or []
                    parts = given if isinstance(given, list) else [given]
                    answers[result["from_name"]] = " ".join(map(cell_to_text, parts))
                who = annotation.get("completed_by")
                yield Submission(
                    place,
                    cell_to_text(annotation.get("id")) or f"{place}, annotation {number}",
                    cell_to_text(who.get("id", who.get("email")) if isinstance(who, dict) else who),
                    _cells(table, row, "data."),
                    answers,
                    _amount(cell_to_text(annotation.get("lead_time")), f"{place}: lead_time"),
                    pay,
                    "cancelled" if annotation.get("was_cancelled") else None,
                )
        except (AttributeError, TypeError, KeyError, json.JSONDecodeError):
            raise InputError(
                f"{place} is not a list of Label Studio annotations. Export the project as JSON."
            ) from None


def _cells(table: Table, row: int, prefix: str) -> dict[str, str]:
    return {
        name[len(prefix) :]: column[row]
        for name, column in table.columns.items()
        if name.lower().startswith(prefix)
    }


def _amount(cell: str, where: str) -> float | None:
    if not cell:
        return None
    try:
        value = float(cell)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f'{where} is "{cell:.40}", not an amount. Download the results again.')
    return value


_READERS = {"mturk": _mturk, "label-studio": _label_studio}
