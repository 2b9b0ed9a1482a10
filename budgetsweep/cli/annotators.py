"""`budgetsweep annotators` rates each annotator against the others."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import data_argument, flag
from budgetsweep.cli.terminal import print_json, print_line, print_paragraph, print_table

if TYPE_CHECKING:
    from budgetsweep.scoring.annotators import AnnotatorRecord

_DEFAULT_ROWS = 20


@click.command(cls=Command)
@data_argument
@flag("--all everyone", f"List all, and not the {_DEFAULT_ROWS} weakest.")
@flag("--json as_json", "Print JSON, with everyone.")
@data_options
def annotators(
    data: tuple[str, ...], everyone: bool, as_json: bool, reading: dict[str, Any]
) -> None:
    """Measure annotators' agreement, and flag careless ones."""
    from budgetsweep.loading import load
    from budgetsweep.readers.reading import log_reading
    from budgetsweep.scoring.annotators import annotators as rate_annotators

    annotations = load(list(data), **reading)
    log_reading(annotations)
    people = rate_annotators(annotations)
    if as_json:
        scale = "ordinal" if annotations.is_ordinal else "nominal"
        return print_json({"scale": scale, "annotators": list(map(asdict, people))})
    print_paragraph(_summarize_flags(people, annotations.counts.sum()))
    print_line()
    flagged = sum(person.flagged for person in people)
    shown = people if everyone else people[: max(_DEFAULT_ROWS, flagged)]
    header = ("Annotator", "Labels", "Agreement", "Leans to", "Flag")
    print_table(header, map(_format_annotator_row, shown))
    notes = [
        "Agreement is a kappa with the other annotators on the same items, with its 95% interval. "
        "0 is chance, and 1 is perfect agreement."
    ]
    if annotations.is_ordinal:
        notes.append("Near misses get credit, since the classes are ordered.")
    if flagged and reading.get("bins"):
        notes.append("With --bins, one answer means one bin.")
    notes.append("A lean is how much more often they give a class than those others.")
    if hidden := len(people) - len(shown):
        notes.append(f"--all lists the other {hidden:,}.")
    print_paragraph(" ".join(notes))


def _summarize_flags(people: list["AnnotatorRecord"], total_labels: int) -> str:
    """Say how many annotators are flagged, with their share of the labels, or are not judged.

    Args:
        people: A record for each annotator. One is flagged for being no better than guessing, or
            for always giving one answer.
        total_labels: The number of people's labels in the data, which the share is taken of.

    Returns:
        Text that starts like "Flagged: 2 of 30 annotators". If any are flagged, it adds their share
        and how to exclude them. If any share under 10 items with others, it counts them as not
        judged.
    """
    from budgetsweep.data.annotator_scores import FEWEST_LABELS

    flagged = [person for person in people if person.flagged]
    summary = f"Flagged: {len(flagged):,} of {len(people):,} annotators"
    if flagged:
        share = sum(person.labels for person in flagged) / total_labels
        summary += f", who gave {share:.1%} of the labels. --exclude flagged leaves them out"
    if unjudged := sum(person.compared < FEWEST_LABELS for person in people):
        summary += (
            f". Not judged, for sharing under {FEWEST_LABELS} items with others: {unjudged:,}"
        )
    return summary + "."


def _format_annotator_row(person: "AnnotatorRecord") -> tuple[str, ...]:
    """Write one annotator's row of the table that `annotators` prints.

    Args:
        person: The record of how their labels compare with other people's.

    Returns:
        Five cells: the id, the number of labels, the agreement with any interval, the class that
        they give most in excess of the others with that excess in percentage points, and why they
        are flagged or else "". An unknown agreement or class is a dash.
    """
    agreement = "–" if person.agreement is None else f"{person.agreement:z.2f}"
    if person.low is not None:
        agreement += f" ({person.low:z.2f} to {person.high:z.2f})"
    favourite = max(person.lean, key=person.lean.__getitem__, default=None)
    lean = "–" if favourite is None else f"{favourite} {100 * person.lean[favourite]:+.0f} points"
    return person.id, f"{person.labels:,}", agreement, lean, person.reason or ""
