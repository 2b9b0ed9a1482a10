"""This module stands in for a user's texts and annotators, so that a campaign can be tried free."""

import random
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pandas as pd

from budgetsweep.data.demo_tickets import TEAMS, Ticket, draw_tickets
from budgetsweep.errors import InputError
from budgetsweep.readers.unlabelled import read_unlabelled_tables

_UNLABELLED_TICKETS = 3_000
_TEST_TICKETS = 500
_TEST_LABELS = 3
_LIST_COLUMNS = ("id", "text", "labels_so_far", "labels_to_buy")
_FIRST_ANNOTATORS = 6
"""A ticket's first label is by one of so many annotators, and each further one by the next."""


def practice_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Generate synthetic support tickets, which are the same every time.

    Returns:
        3,000 tickets with `id` and `text`, and 500 others with a row for each of three simulated
        labels, which also has `annotator` and `label`.
    """
    rows = [(f"synthetic-{number:04}", text) for number, text in enumerate(_tickets())]
    texts = pd.DataFrame(rows[:_UNLABELLED_TICKETS], columns=["id", "text"])
    return texts, _annotate((*row, range(_TEST_LABELS)) for row in rows[_UNLABELLED_TICKETS:])


def annotate_list(file: Path) -> pd.DataFrame:
    """Have simulated annotators give the labels that a list from `next` asks for.

    Args:
        file: The list, whose texts must be those of `practice_tables`.

    Returns:
        A row per label, with `id`, `text`, `annotator` and `label`.

    Raises:
        InputError: If the file is no such list.
    """
    [table, *_], _ = read_unlabelled_tables(file, {}, _LIST_COLUMNS)
    if not table.has_columns(*_LIST_COLUMNS):
        raise InputError(
            f"{file} needs the columns {', '.join(_LIST_COLUMNS)}. Give a list that "
            "`budgetsweep next` wrote."
        )
    wanted = []
    columns = (table[name].cells() for name in _LIST_COLUMNS)
    for row, (item, text, owned, to_buy) in enumerate(zip(*columns, strict=True)):
        if text not in _tickets():
            raise InputError(
                f"{table.describe_row(row)}: the simulated annotators know only the tickets of "
                "`budgetsweep demo texts`. Send your own texts to people."
            )
        if not all(cell.isdecimal() and len(cell) <= 4 for cell in (owned, to_buy)):
            raise InputError(
                f"{table.describe_row(row)}: labels_so_far and labels_to_buy should be whole "
                "numbers under 10,000, as `budgetsweep next` wrote them."
            )
        wanted.append((item, text, range(int(owned), int(owned) + int(to_buy))))
    return _annotate(wanted)


@cache
def _tickets() -> dict[str, Ticket]:
    """Return all of the tickets, by their text."""
    tickets = draw_tickets(_UNLABELLED_TICKETS + _TEST_TICKETS, random.Random(1))
    return {ticket.text: ticket for ticket in tickets}


def _annotate(wanted: Iterable[tuple[str, str, range]]) -> pd.DataFrame:
    """Label tickets, given each one's id, text and which of its labels to draw, counted from 0."""
    rows = []
    for item, text, turns in wanted:
        first_annotator = 1 + int(random.Random(text).random() * _FIRST_ANNOTATORS)
        for turn in turns:
            label = _tickets()[text].draw_label(random.Random(f"{turn} {text}"))
            rows.append((item, text, f"simulated-{first_annotator + turn}", TEAMS[label]))
    return pd.DataFrame(rows, columns=["id", "text", "annotator", "label"])
