"""A row per person and a column per item, as Google Forms and other survey tools give."""

import re
from collections import Counter
from os.path import commonprefix

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.roles import columns_named, is_bookkeeping
from budgetsweep.readers.layouts.tools._export import Export
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names, stack_columns

_PEOPLE = (*names.ANNOTATOR, *names.PERSON, "respondent", "prolificpid", "emailaddress", "email")
_ITEM = re.compile(r"(item|text|sentence|tweet|task|example|doc|post|comment)(id)?\d+")
_FEWEST_ITEMS = 3
_ABOUT_THE_PERSON = re.compile(
    r"(?i)^(how (\w+ ){1,3}(are|do|did|were|have|would) you|what is your"
    r"|(please )?rate your|your (age|level))\b"
    r"|\b(this|the) (survey|study|questionnaire|task|instructions)\b|attention check|\bI consent\b"
)


def recognises(table: Table) -> bool:
    if columns_named(table.columns, (*names.TEXT[:7], "premise", "sentence1")):
        return False
    who = _person(table)
    if not (items := max(_alike(table, who), key=len, default=[])) or len(items) < _FEWEST_ITEMS:
        return False
    if sum(map(names.is_sentence, items)) > max(len(items) / 2, 2):
        # Options of one question may be sentences too, and then the rows hold counts of them.
        return bool(who) or _is_timed(table) or not _has_items(table, items)
    if all(_ITEM.fullmatch(names.name_key(name)) for name in items):
        return True
    one_row_each = who and len(table[who].filled_values) == len(table)
    return bool(one_row_each or _is_timed(table)) and not _has_items(table, items)


def read(table: Table, spec: DataSource) -> Export:
    who = table.require_column(spec.annotator, "annotator") if spec.annotator else _person(table)
    people = table.columns.pop(who) if who else Column.from_cells(range(1, len(table) + 1))
    return transposed(table, people, {name: name for name in table.columns}, spec)


def transposed(table: Table, people: Column, headings: dict[str, str], spec: DataSource) -> Export:
    """`headings` are the columns' questions, which hold the items' texts."""
    items = table.require_columns(spec.label, "label") or _item_columns(table, headings)
    texts = _without_stem([headings[name] for name in items])
    if not spec.label and all(texts) and len(set(texts)) <= len(texts) / 2:
        raise _several_questions(table, [name for name in items if texts[0] in headings[name]])
    if not spec.label:
        _check_all_are_items(table, items, headings)
    if others := [n for n in table.columns if n not in items and not is_bookkeeping(n)]:
        table.notes.append(f"Columns that are no items, and were not read: {format_names(others)}.")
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
    long = Table(
        table.origin, columns, table.row_numbers[row], notes=table.notes, dropped=table.dropped
    )
    long = long.take(np.flatnonzero(~long["label"].is_blank()))  # few people see every item
    return Export(
        long, long.find_column("item"), "person", ["label"], long.columns_starting_with("text")
    )


def _check_all_are_items(table: Table, items: list[str], headings: dict[str, str]) -> None:
    """A questionnaire has the same shape as a labelling job, but asks about the person."""
    personal = [name for name in items if _ABOUT_THE_PERSON.search(headings[name])]
    other_kinds = [
        name
        for name in table.columns
        if name not in items
        and names.is_sentence(headings[name])
        and cells.is_categorical(table[name])
        and not cells.is_prose(table[name])
    ]
    stem = commonprefix([headings[name] for name in items])  # noqa: RUF071 (no paths)
    if (personal and not _ABOUT_THE_PERSON.search(stem)) or len(other_kinds) > max(
        2, len(items) / 3
    ):
        raise InputError(
            f"{table.origin} was read with a row per person and a column per item, but "
            f'"{headings[(personal or other_kinds)[0]]:.70}" looks like another kind of question. '
            "Name the "
            f"items' columns with {option_name('label')}, where * matches any characters."
        )


def _is_timed(table: Table) -> bool:
    """As Google's and Microsoft's forms are."""
    return table.has_columns("Timestamp") or table.has_columns("Completion time")


def _person(table: Table) -> str | None:
    return next(
        (name for name in columns_named(table.columns, _PEOPLE) if table[name].filled_values[1:]),
        None,
    )


def _has_items(table: Table, labels: list[str]) -> bool:
    """Whether the rows are items: they have an id or a text."""
    others = [name for name in table.columns if name not in labels and not names.is_sentence(name)]
    texts = [name for name in others if not is_bookkeeping(name) and cells.is_prose(table[name])]
    return bool(texts or columns_named(others, names.ID + names.MEDIA))


def _alike(table: Table, who: str | None = None) -> list[list[str]]:
    """Groups of columns that draw on one small set of answers."""
    skipped = {who, *columns_named(table.columns, (*names.ID, "score", "totalscore"))}
    words = {
        name: cells.vocabulary(column)
        for name, column in table.columns.items()
        if name not in skipped and not is_bookkeeping(name) and 0 < len(column.filled_values) <= 200
    }
    columns_with = Counter(word for own in words.values() for word in own)
    groups: list[tuple[set[str], set[str]]] = []
    for name, own in sorted(words.items(), key=lambda pair: -len(pair[1])):
        if 2 * sum(columns_with[word] > 1 for word in own) < max(len(own), 1):
            continue
        if not any(answers & own for answers, _ in groups):
            groups.append((own, set()))
        answers, members = next(group for group in groups if group[0] & own)
        answers.update(own)
        members.add(name)
    return [[name for name in words if name in members] for _, members in groups]


def _item_columns(table: Table, headings: dict[str, str]) -> list[str]:
    first, second, *_ = sorted(_alike(table) + [[], []], key=len, reverse=True)  # noqa: RUF005
    if len(second) >= max(_FEWEST_ITEMS, len(first) / 2):
        raise _several_questions(table, [first[0], second[0]])
    if not first:
        raise InputError(
            f"{table.origin}: no columns hold the same kind of answers. Name the items' columns "
            f"with {option_name('label')}, or set {option_name('layout')}."
        )
    # With few people, an item may have an answer that no other has.
    order = list(table.columns)
    between = order[order.index(first[0]) : order.index(first[-1])]
    lone = [n for n in between if len(table[n].filled_values) == 1 and not is_bookkeeping(n)]
    lone += [name for name in order if _ITEM.fullmatch(names.name_key(name))]
    numbers = [cells.parse_number(word) for name in first for word in table[name].filled_values]
    if known := [number for number in numbers if number is not None]:
        near = {str(n) for n in range(int(min(known)) - 2, int(min(max(known), 100)) + 3)}
        lone += [
            n
            for n in order
            if names.is_sentence(headings[n]) and set(table[n].filled_values) & near
        ]
    items = [name for name in order if name in first or name in lone]
    # Where most columns are the rows of one question, the others are about something else.
    stems = [re.split(r" \[| - |$", headings[name])[0] for name in items]
    [(stem, times)] = Counter(stems).most_common(1)
    in_grid = [name for name, own in zip(items, stems, strict=True) if own == stem]
    return in_grid if times > max(2, 0.7 * len(items)) else items


def _without_stem(headings: list[str]) -> list[str]:
    """A grid's heading is `OrderRequest [text]` or `OrderRequest - text`."""
    rows = [re.fullmatch(r"[^\[]+ \[(.+)\]", heading, re.S) for heading in headings]
    if all(rows):
        return [row[1] for row in rows if row]
    stem = re.match(r".*( - |: |\n)|", commonprefix(headings), re.S)  # noqa: RUF071 (no paths)
    return [heading[stem.end() if stem else 0 :] for heading in headings]


def _several_questions(table: Table, examples: list[str]) -> InputError:
    return InputError(
        f"{table.origin}: each item has several questions, as in {format_names(examples, 3)}. Name "
        "the "
        f"columns of one with {option_name('label')}, where * matches any characters."
    )
