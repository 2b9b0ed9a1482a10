"""`budgetsweep annotators`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import data_argument, flag
from budgetsweep.cli.terminal import print_json, print_line, print_paragraph, print_table

if TYPE_CHECKING:
    from budgetsweep.scoring.annotators import AnnotatorRecord

_ROWS = 20


@click.command(cls=Command)
@data_argument
@flag("--all everyone", f"List all, and not the {_ROWS} weakest.")
@flag("--json as_json", "Print JSON, with everyone.")
@data_options
def annotators(
    data: tuple[str, ...], everyone: bool, as_json: bool, reading: dict[str, Any]
) -> None:
    """Say how well each annotator agrees with the others, and flag the careless ones."""
    from budgetsweep.data.annotator_scores import FEWEST_LABELS
    from budgetsweep.loading import load
    from budgetsweep.readers.reading import log_reading
    from budgetsweep.scoring.annotators import annotators as rate_annotators

    log_reading(annotations := load(list(data), **reading))
    people, scale = rate_annotators(annotations), "ordinal" if annotations.is_ordinal else "nominal"
    if as_json:
        return print_json({"scale": scale, "annotators": list(map(asdict, people))})
    flagged = [person for person in people if person.flagged]
    share = sum(person.labels for person in flagged) / annotations.counts.sum()
    verdict = f"Flagged: {len(flagged):,} of {len(people):,} annotators"
    if flagged:
        verdict += f", who gave {share:.1%} of the labels. --exclude flagged leaves them out"
    if few := sum(person.compared < FEWEST_LABELS for person in people):
        verdict += f". Not judged, for sharing under {FEWEST_LABELS} items with others: {few:,}"
    print_paragraph(verdict + ".")
    print_line()
    shown = people if everyone else people[: max(_ROWS, len(flagged))]
    print_table(("AnnotatorRecord", "Labels", "Agreement", "Leans to", "Flag"), map(_row, shown))
    notes = [
        "Agreement is with the others on the same items, with its 95% interval: 0 is a guesser's, "
        "and 1 is always as they say.",
        "Near misses get credit, since the classes are ordered." * annotations.is_ordinal,
        "With --bins, one answer means one bin." * bool(flagged and reading.get("bins")),
        "A lean is how much more often they give a class than those others.",
    ]
    if hidden := len(people) - len(shown):
        notes.append(f"--all lists the other {hidden:,}.")
    print_paragraph(" ".join(filter(None, notes)))


def _row(person: "AnnotatorRecord") -> tuple[str, ...]:
    agreement = "–" if person.agreement is None else f"{person.agreement:z.2f}"
    if person.low is not None:
        agreement += f" ({person.low:z.2f} to {person.high:z.2f})"
    most = max(person.lean, key=person.lean.__getitem__, default=None)
    lean = "–" if most is None else f"{most} {100 * person.lean[most]:+.0f} points"
    return person.id, f"{person.labels:,}", agreement, lean, person.reason or ""
