"""`budgetsweep inspect`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from budgetsweep.cli.data_options import data_options
from budgetsweep.cli.options import (
    data_argument,
    json_option,
)
from budgetsweep.cli.terminal import say, say_json, say_table, say_text_table

if TYPE_CHECKING:
    from budgetsweep.data.annotations import Annotations


@click.command()
@data_argument
@json_option
@data_options
def inspect(data: tuple[str, ...], as_json: bool, reading: dict[str, Any]) -> None:
    """Say how DATA is read, and what is in it.

    DATA is a file, several files, a glob, a dataset's name or hf://owner/dataset. The options
    override what is detected; each is also a key under `data` in a config.
    """
    from budgetsweep.data.loading import load

    annotations = load(list(data), **reading)
    facts = _facts(annotations)
    if as_json:
        say_json(facts)
    else:
        _show(annotations, facts)


def _facts(data: Annotations) -> dict[str, Any]:
    import numpy as np

    from budgetsweep.budgets.simulation import tied
    from budgetsweep.scoring.agreement import krippendorff_alpha, why_no_alpha
    from budgetsweep.scoring.annotators import flagged_note
    from budgetsweep.scoring.machine import compare_machine

    depth, machine = data.counts.sum(axis=1), compare_machine(data)
    return {
        "name": data.name,
        "synthetic": data.synthetic,
        "layout": data.reading.layout,
        "columns": data.reading.columns,
        "task": data.task if data.texts else None,
        "items": len(data),
        "labels": int(depth.sum()),
        "annotators": len(np.unique(data.votes.annotator)) if data.votes else None,
        "label_totals": dict(zip(data.classes, data.counts.sum(axis=0).tolist(), strict=True)),
        "labels_per_item": {
            "min": int(depth.min()),
            "median": float(np.median(depth)),
            "mean": float(depth.mean()),
            "max": int(depth.max()),
        },
        "tied_items": int(tied(data.counts).sum()),
        "krippendorff_alpha": krippendorff_alpha(data.counts),
        "ordinal_alpha": krippendorff_alpha(data.counts, True) if data.is_ordinal else None,
        "alpha_undefined": why_no_alpha(data.counts),
        "machine": machine and asdict(machine),
        "dropped": data.reading.dropped,
        "notes": [*data.reading.notes, *filter(None, [flagged_note(data)])],
    }


def _show(data: Annotations, facts: dict[str, Any]) -> None:
    from collections import Counter

    from budgetsweep.budgets.simulation import tied
    from budgetsweep.report.order_tables import comparison
    from budgetsweep.scoring.machine import compare_machine

    def line(name: str, value: object) -> None:
        say(f"  {name:<17} {value}")

    say(f"{data.title}: {facts['layout']} layout")
    for role, columns in facts["columns"].items():
        line(role, columns)
    left_out = [f"{count:,} {reason}" for reason, count in facts["dropped"].items()]
    line("left out", "; ".join(left_out) or "nothing")
    say()
    depth, alpha, ties = facts["labels_per_item"], facts["krippendorff_alpha"], facts["tied_items"]
    line("items", f"{len(data):,}")
    if data.splits:
        line("split", ", ".join(f"{n:,} {name}" for name, n in Counter(data.splits).items()))
    people = f" from {facts['annotators']:,} annotators" if facts["annotators"] else ""
    line("labels", f"{facts['labels']:,}{people}")
    spread = f"{depth['min']:,} to {depth['max']:,}, median {depth['median']:g}"
    line("labels per item", spread if depth["min"] < depth["max"] else f"{depth['min']:,}")
    line("tied items", f"{ties:,} ({ties / len(data):.1%})")
    undefined = f"undefined: {facts['alpha_undefined']}"
    ordinal = "" if facts["ordinal_alpha"] is None else f", {facts['ordinal_alpha']:.3f} (ordinal)"
    line("Krippendorff's α", undefined if alpha is None else f"{alpha:.3f} (nominal){ordinal}")
    say()
    wins = Counter(data.counts[~tied(data.counts)].argmax(axis=1).tolist())
    rows = [
        (name, f"{count:,}", f"{count / facts['labels']:.1%}", f"{wins[position]:,}")
        for position, (name, count) in enumerate(facts["label_totals"].items())
    ]
    say_table(("class", "labels", "share", "items it wins"), rows)
    if found := compare_machine(data):
        say()
        say_text_table(comparison(found))
    if remarks := [f"Note: {note}" for note in facts["notes"]] + [data.credit] * bool(data.credit):
        say("\n" + "\n".join(remarks))
