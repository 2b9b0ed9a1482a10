"""This adapter reads a row per person and a column per item, as survey tools give.

Google Forms is one such tool. A column's heading is the question that people saw, and holds the
item's text. A grid is one question with a row, and so a column here, for each of many items.
"""

import re
from collections import Counter
from os.path import commonprefix

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.tools._export import Export
from budgetsweep.readers.names import columns_named, is_bookkeeping
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names, stack_columns

_PERSON_COLUMNS = (
    *names.ANNOTATOR,
    *names.PERSON,
    "respondent",
    "prolificpid",
    "emailaddress",
    "email",
)
_TEXT_COLUMNS = (*names.SURE_TEXT, "premise", "sentence1")
"""The names that leave no doubt that each row is an item."""
_NUMBERED_ITEM = re.compile(r"(item|text|sentence|tweet|task|example|doc|post|comment)(id)?\d+")
_MIN_ITEMS = 3
_MAX_DISTINCT_ANSWERS = 200
"""A column with more different values is not taken for an item."""
_QUESTION_ABOUT_PERSON = re.compile(
    r"(?i)^(how (\w+ ){1,3}(are|do|did|were|have|would) you|what is your"
    r"|(please )?rate your|your (age|level))\b"
    r"|\b(this|the) (survey|study|questionnaire|task|instructions)\b|attention check|\bI consent\b"
)


def recognises(table: Table) -> bool:
    """Tell from a table's shape whether its rows are people and its columns items.

    No column may hold the texts of rows, and at least three must share a set of answers. Those must
    all be named like `item7`, or most by sentences. In the second case, a column of items' ids
    needs one of people or of timestamps beside it.

    Args:
        table: A file's rows.

    Returns:
        Whether it is such a survey beyond doubt.
    """
    if columns_named(table.columns, _TEXT_COLUMNS):
        return False
    person_column = _find_person_column(table)
    items = max(_group_columns_by_answers(table, person_column), key=len, default=[])
    others = [name for name in table.columns if name not in items and not names.is_sentence(name)]
    has_texts = any(
        cells.is_prose(table[name]) and name != person_column and not is_bookkeeping(name)
        for name in others
    )
    if len(items) < _MIN_ITEMS or has_texts:
        return False
    if all(_NUMBERED_ITEM.fullmatch(names.name_key(name)) for name in items):
        return True
    if sum(map(names.is_sentence, items)) <= max(len(items) / 2, 2):
        return False
    # Options of one question may be sentences too, and then the rows hold counts of them.
    has_ids = columns_named(others, names.ID + names.MEDIA)
    return bool(person_column) or _has_timestamps(table) or not has_ids


def read(table: Table, spec: DataSource) -> Export:
    """Read a survey whose columns are named by their questions.

    Args:
        table: A row per person. Its column of people is removed, and it gains notes.
        spec: The reading options. `annotator` may name the people's column, and `label` the items'.

    Returns:
        A row for each person and item that they answered. People without names are numbered.

    Raises:
        InputError: If a named column is missing, or it is not clear which columns are items.
    """
    person_column: str | None
    if spec.annotator:
        person_column = table.require_column(spec.annotator, "annotator")
    else:
        person_column = _find_person_column(table)
    if person_column:
        people = table.columns.pop(person_column)
    else:
        people = Column.from_cells(range(1, len(table) + 1))
    return unpivot(table, people, {name: name for name in table.columns}, spec)


def unpivot(table: Table, people: Column, headings: dict[str, str], spec: DataSource) -> Export:
    """Reshape a row per person and a column per item into a row per answer.

    Args:
        table: A row per person, without the column of people. It gains notes on which columns were
            read as items.
        people: Each row's person.
        headings: Each column's question, which holds its item's text.
        spec: The reading options. Unless `label` names the items' columns, they are guessed.

    Returns:
        An export without blank answers, with the columns `label` and `person`. It has `text`, the
        heading without the question that all share, unless those look like ids or any is empty. It
        has `item`, the column's name, if there is no `text` or every name differs from its heading.

    Raises:
        InputError: If a named column is missing, or the guess finds no items, several questions
            about each, or a questionnaire about the person.
    """
    if spec.label:
        items = table.require_columns(spec.label, "label")
    else:
        items = _guess_item_columns(table, headings)
    texts = _strip_shared_question([headings[name] for name in items])
    if not spec.label:
        if all(texts) and len(set(texts)) <= len(texts) / 2:
            about_first_item = [name for name in items if texts[0] in headings[name]]
            raise _several_questions_error(table, about_first_item)
        _refuse_questionnaire(table, items, headings)
    if unread := [name for name in table.columns if name not in items and not is_bookkeeping(name)]:
        table.notes.append(
            f"Columns that are not items, and were not read: {format_names(unread)}."
        )
    table.notes.append(
        f'Each row is a person, and each of {len(items):,} columns an item, from "{texts[0]:.60}" '
        f'to "{texts[-1]:.60}".'
    )

    item, row = np.divmod(np.arange(len(items) * len(table)), len(table))
    columns = {"label": stack_columns([table[name] for name in items]), "person": people.take(row)}
    are_ids = all(re.search(r"\d", text) and not names.is_sentence(text) for text in texts)
    if not are_ids and all(texts):
        columns["text"] = Column.from_codes(item, texts)
    if all(headings[name] != name for name in items) or "text" not in columns:
        columns["item"] = Column.from_codes(item, items)
    answers = Table(
        table.origin, columns, table.row_numbers[row], notes=table.notes, dropped=table.dropped
    )
    # Few people see every item, so a blank is not counted as left out.
    answers = answers.take(np.flatnonzero(~answers["label"].is_blank()))
    return Export(
        answers,
        id=answers.find_column("item"),
        annotator="person",
        questions=["label"],
        shown_columns=answers.columns_starting_with("text"),
    )


def _refuse_questionnaire(table: Table, items: list[str], headings: dict[str, str]) -> None:
    """Stop if a survey seems to be a questionnaire, which has the same shape as a labelling job.

    Args:
        table: A row per person.
        items: The names of the columns that were taken for items to label.
        headings: Each column's question.

    Raises:
        InputError: If an item's question is about the person or the survey, as "What is your age?"
            is, and the start that all of them share is not. Also if the other columns that are
            questions with fixed answers number over two, and over a third of the items.
    """
    personal = [name for name in items if _QUESTION_ABOUT_PERSON.search(headings[name])]
    other_questions = [
        name
        for name in table.columns
        if name not in items
        and names.is_sentence(headings[name])
        and cells.is_categorical(table[name])
        and not cells.is_prose(table[name])
    ]
    shared_question = commonprefix([headings[name] for name in items])  # noqa: RUF071 (no paths)
    asks_about_person = personal and not _QUESTION_ABOUT_PERSON.search(shared_question)
    if asks_about_person or len(other_questions) > max(2, len(items) / 3):
        example = personal[0] if personal else other_questions[0]
        raise InputError(
            f"{table.origin} was read with a row per person and a column per item, but "
            f'"{headings[example]:.70}" looks like another kind of question. Name the '
            f"items' columns with {option_name('label')}, where * matches any characters."
        )


def _has_timestamps(table: Table) -> bool:
    """Tell whether a table has `Timestamp` or `Completion time`, which online forms add."""
    return table.has_columns("Timestamp") or table.has_columns("Completion time")


def _find_person_column(table: Table) -> str | None:
    """Find the column of a survey that says who answered.

    Returns:
        The name of a column that is called like one of people, such as `worker`, `respondent` or
        `email`, and has at least two different values. Annotators' names are preferred, and e-mail
        addresses come last. It is None if there is none.
    """
    candidates = columns_named(table.columns, _PERSON_COLUMNS)
    return next((name for name in candidates if len(table[name].filled_values) > 1), None)


def _group_columns_by_answers(table: Table, person_column: str | None = None) -> list[list[str]]:
    """Group a survey's columns by the answers that they have in common.

    A column joins the first group with which it shares any answer. In no group are ids, scores,
    times and notes, a column with no values or over 200, and one of whose answers over half occur
    in no other column.

    Args:
        table: A row per person.
        person_column: The column that says who answered, which is in no group either, or None.

    Returns:
        The groups, each a list of columns' names in the table's order. There may be none.
    """
    skipped = {person_column, *columns_named(table.columns, (*names.ID, "score", "totalscore"))}
    answers_of_column = {
        name: cells.vocabulary(column)
        for name, column in table.columns.items()
        if name not in skipped
        and not is_bookkeeping(name)
        and 0 < len(column.filled_values) <= _MAX_DISTINCT_ANSWERS
    }
    columns_with_answer = Counter(
        answer for answers in answers_of_column.values() for answer in answers
    )
    groups: list[tuple[set[str], set[str]]] = []  # Each has its answers and its columns.
    for name, answers in sorted(answers_of_column.items(), key=lambda pair: -len(pair[1])):
        shared_answers = sum(columns_with_answer[answer] > 1 for answer in answers)
        if 2 * shared_answers < max(len(answers), 1):
            continue
        for group_answers, members in groups:
            if group_answers & answers:
                group_answers.update(answers)
                members.add(name)
                break
        else:
            groups.append((answers, {name}))
    return [[name for name in answers_of_column if name in members] for _, members in groups]


def _guess_item_columns(table: Table, headings: dict[str, str]) -> list[str]:
    """Guess which columns of a survey are items, from the largest group that shares its answers.

    Columns that seem to be items by their place, name or ratings are added. If over 70% of the
    result, and at least three, are rows of one grid, whose headings start with the same question,
    only those are kept.

    Args:
        table: A row per person.
        headings: Each column's question.

    Returns:
        The columns' names, in the table's order.

    Raises:
        InputError: If there is no such group, or a second one has at least three columns and is at
            least half as large.
    """
    groups = sorted(_group_columns_by_answers(table), key=len, reverse=True)
    if not groups:
        raise InputError(
            f"{table.origin}: no columns hold the same kind of answers. Name the items' columns "
            f"with {option_name('label')}, or set {option_name('layout')}."
        )
    largest = groups[0]
    if len(groups) > 1 and len(groups[1]) >= max(_MIN_ITEMS, len(largest) / 2):
        raise _several_questions_error(table, [largest[0], groups[1][0]])
    item_names = {*largest, *_items_outside_group(table, largest, headings)}
    items = [name for name in table.columns if name in item_names]

    # Where most columns are the rows of one grid, the others are about something else.
    question_of = {name: re.split(r" \[| - |$", headings[name])[0] for name in items}
    [(grid_question, grid_size)] = Counter(question_of.values()).most_common(1)
    if grid_size > max(2, 0.7 * len(items)):
        return [name for name in items if question_of[name] == grid_question]
    return items


def _items_outside_group(table: Table, group: list[str], headings: dict[str, str]) -> list[str]:
    """Name the columns of a survey that seem to be items, even if they share no answer with others.

    With few people, an item may have an answer that no other has. It is then known by having just
    one distinct answer and lying between the group's columns, by a name such as `item7`, or by a
    sentence as its heading and a whole number within 2 of the range of the group's ratings.

    Args:
        table: A row per person.
        group: The columns that are taken for items so far, in the table's order.
        headings: Each column's question.

    Returns:
        The columns' names, which may repeat and may include those of the group.
    """
    columns = list(table.columns)
    between = columns[columns.index(group[0]) : columns.index(group[-1])]
    items = [
        name for name in between if len(table[name].filled_values) == 1 and not is_bookkeeping(name)
    ]
    items += [name for name in columns if _NUMBERED_ITEM.fullmatch(names.name_key(name))]
    numbers = [cells.parse_number(answer) for name in group for answer in table[name].filled_values]
    if ratings := [number for number in numbers if number is not None]:
        lowest = int(min(ratings))
        highest = int(min(max(ratings), 100))
        near_ratings = {str(rating) for rating in range(lowest - 2, highest + 3)}
        items += [
            name
            for name in columns
            if names.is_sentence(headings[name]) and set(table[name].filled_values) & near_ratings
        ]
    return items


def _strip_shared_question(headings: list[str]) -> list[str]:
    """Cut the question off a survey's headings, to leave each item's text.

    If all have the form `Question [text]`, the text is what is in the brackets. Otherwise the start
    that all share is cut off, up to its last " - ", ": " or line break.

    Returns:
        A text for each heading. If neither rule applies, they are the headings as they are.
    """
    bracketed = [re.fullmatch(r"[^\[]+ \[(.+)\]", heading, re.S) for heading in headings]
    if all(bracketed):
        return [match[1] for match in bracketed if match]
    shared_start = commonprefix(headings)  # noqa: RUF071 (no paths)
    question = re.match(r".*( - |: |\n)", shared_start, re.S)
    text_start = question.end() if question else 0
    return [heading[text_start:] for heading in headings]


def _several_questions_error(table: Table, examples: list[str]) -> InputError:
    """Build, without raising it, the error for a survey with several questions about each item.

    Args:
        table: The survey, whose file the message names.
        examples: The names of columns with different questions, of which the message shows three.
    """
    return InputError(
        f"{table.origin}: each item has several questions, as in {format_names(examples, 3)}. Name "
        f"the columns of one with {option_name('label')}, where * matches any characters."
    )
