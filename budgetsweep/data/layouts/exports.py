"""Exports of labelling tools. Each is brought to a long table, with options that describe it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from budgetsweep.data import names
from budgetsweep.data.files.records import flatten
from budgetsweep.data.layouts import cells, refusals
from budgetsweep.data.layouts.roles import is_bookkeeping, named
from budgetsweep.data.names import fold
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.table import Column, Table, as_text, listed
from budgetsweep.errors import InputError, did_you_mean


@dataclass(frozen=True)
class Export:
    table: Table
    id: str | None
    label: str
    annotator: str | None
    shown: list[str]
    """The columns that annotators saw, among which the text is."""


def recognise(table: Table) -> str | None:
    """The tool that wrote this table, if any."""
    if _with_prefix(table, "answer.") and (table.get("HITId") or _with_prefix(table, "input.")):
        return "mturk"
    if table.get("answer") and (table.get("_input_hash") or table.get("_task_hash")):
        return "prodigy"
    if table.get("answer") and table.get("accept"):
        return "prodigy"
    if (name := _annotations_field(table)) and any(
        re.match(r'\[\s*\{.*"result"\s*:', cell, re.DOTALL) for cell in table[name].filled[:100]
    ):
        return "label-studio"
    return None


def mturk(table: Table, spec: DataSource) -> Export:
    if status := table.get("AssignmentStatus"):
        table = table.without(table[status].where(lambda s: fold(s) == "rejected"), "rejected")
    if packed := table.get("Answer.taskAnswers"):
        # Crowd HTML Elements put the whole form in one cell, as a list of one object.
        parsed = [cells.parse(cell, None) for cell in table[packed].cells()]
        forms = [form[0] if isinstance(form, list) and form else None for form in parsed]
        del table.columns[packed]
        table.columns.update(flatten("Answer.form", forms, table.origin))
    answers = table.find_all(spec.label, "label") or [
        name
        for name in _with_prefix(table, "answer.")
        if table[name].filled and not is_bookkeeping(name)
    ]
    if len(answers) > 1 and not spec.label:
        answers = [name for name in answers if not cells.is_prose(table[name])] or answers
    boxes = [name for name in answers if cells.vocabulary(table[name]) <= {"true", "false"}]
    if len(answers) > 1 and boxes == answers:
        answers = [_from_radio_buttons(table, boxes)]
    if len(answers) != 1:
        raise InputError(
            f"{table.origin}: the answers are {listed(answers) or 'all empty or missing'}. Name "
            f"the one column that holds the labels with {option('label')}."
        )
    shown = _with_prefix(table, "input.")
    return Export(table, table.get("HITId"), answers[0], table.get("WorkerId"), shown)


def _from_radio_buttons(table: Table, boxes: list[str]) -> str:
    """One column of labels from a true-or-false column per option."""
    ticked = np.column_stack([table[name].where(lambda v: fold(v) == "true") for name in boxes])
    if (several := ticked.sum(axis=1) > 1).any():
        raise refusals.multi_label(
            table.at(int(several.argmax())),
            "several boxes are ticked",
            f" If they are separate questions, name one question's columns with {option('label')}.",
        )
    options = [names.leaf(name.removesuffix(".on")) for name in boxes]
    codes = np.where(ticked.any(axis=1), ticked.argmax(axis=1), len(boxes))
    table.columns["Answer.*"] = Column.coded(codes, [*options, ""])
    return "Answer.*"


def label_studio(table: Table, spec: DataSource) -> Export:
    field = _annotations_field(table) or table.find("annotations", "layout")
    rows, people, answers, other_kinds = [], [], [], set()
    for row, cell in enumerate(table[field].cells()):
        annotations = cells.parse(cell, None)
        table.dropped["no label"] += not annotations
        try:
            for annotation in annotations:
                if annotation.get("was_cancelled") or annotation.get("skipped"):
                    table.dropped["cancelled"] += 1
                    continue
                answer: dict[str, list[Any]] = {}
                for result in annotation.get("result") or []:
                    value, question = result.get("value") or {}, str(result.get("from_name", ""))
                    chosen = next((value[k] for k in ("choices", "rating") if value.get(k)), None)
                    if chosen is None or value.get("start") is not None:
                        other_kinds.add(result.get("type"))
                    else:
                        chosen = chosen if isinstance(chosen, list) else [chosen]
                        answer.setdefault(question, []).extend(chosen)
                who = annotation.get("completed_by")
                rows.append(row)
                people.append(who.get("id", who.get("email")) if isinstance(who, dict) else who)
                answers.append(answer)
        except (AttributeError, TypeError):
            raise InputError(
                f'{table.at(row)}: "{field}" is not a list of Label Studio annotations. Export '
                f"the project again as JSON, or check {option('layout')}."
            ) from None
    question = _question(table, {key for answer in answers for key in answer}, other_kinds, spec)
    table = table.take(np.array(rows, dtype=np.int64))
    label = question or "choices"
    table.columns[label] = _only_choice(table, [answer.get(question, []) for answer in answers])
    table.columns["completed_by"] = Column.of(people)
    item = "id" if "id" in table.columns else None
    return Export(table, item, label, "completed_by", _with_prefix(table, "data."))


def _question(table: Table, questions: set[str], other_kinds: set[Any], spec: DataSource) -> str:
    if not questions:
        if any(str(kind).endswith(("labels", "choices")) for kind in other_kinds):
            raise refusals.spans(table.origin)
        raise InputError(
            f"{table.origin}: no annotation has a `choices` or `rating` result. budgetsweep needs "
            "a classification task: export a project that uses the Choices tag."
        )
    wanted = list(map(fold, spec.label))
    fitting = [name for name in questions if not wanted or [fold(name)] == wanted]
    if len(fitting) != 1:
        raise InputError(
            f"{table.origin}: annotators answered {listed(sorted(questions))}. Name one of these "
            f"with {option('label')}.{did_you_mean(''.join(spec.label), questions)}"
        )
    return fitting[0]


def prodigy(table: Table, spec: DataSource) -> Export:
    answer = table.find("answer", "layout")
    table.columns[answer] = table[answer].map(fold)
    table = table.without(table[answer].where(lambda value: value == "ignore"), "ignored")
    item = table.get("_input_hash")
    people = [name for name in map(table.get, ("_annotator_id", "_session_id")) if name]
    who = next((name for name in people if table[name].filled), None)
    shown = [name for name in table.columns if not name.startswith(("_", "meta.", "config."))]
    shown = [name for name in shown if name not in (answer, "label", "accept", "options")]
    if spec.label:
        return Export(table, item, table.find(spec.label[0], "label"), who, shown)
    if (accept := table.get("accept")) and (table[accept].filled or "options" in table.columns):
        table = table.without(table[answer].where(lambda value: value == "reject"), "rejected")
        chosen = [list(cells.parse(cell, None)) for cell in table[accept].cells()]
        table.columns[accept] = _only_choice(table, chosen)
        return Export(table, item, accept, who, shown)

    question = table.get("label") if "label" in map(fold, table.columns) else None
    if not question and any(set(table[n].filled) - {"[]"} for n in named(table.columns, ["spans"])):
        raise refusals.spans(table.origin)
    if question and len(table[question].filled) > 1:
        raise refusals.multi_label(
            table.origin,
            f"annotators accepted or rejected {listed(sorted(table[question].filled))}",
            " To do so, keep only the lines of one of them.",
        )
    return Export(table, item, answer, who, shown)


def _only_choice(table: Table, chosen: list[list[Any]]) -> Column:
    for row, labels in enumerate(chosen):
        if len(labels) > 1:
            cause = f"one annotator chose {listed(map(as_text, labels))}"
            raise refusals.multi_label(table.at(row), cause)
    return Column.of([labels[0] if labels else "" for labels in chosen])


def _annotations_field(table: Table) -> str | None:
    return next(iter(named(table.columns, ("annotations", "completions"))), None)


def _with_prefix(table: Table, prefix: str) -> list[str]:
    return [name for name in table.columns if fold(name).startswith(prefix)]


READERS = {"mturk": mturk, "label-studio": label_studio, "prodigy": prodigy}
