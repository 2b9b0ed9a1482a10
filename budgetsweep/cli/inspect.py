"""`budgetsweep inspect`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import (
    data_argument,
    json_option,
)
from budgetsweep.cli.terminal import print_json, print_line, print_report_table, print_table

if TYPE_CHECKING:
    from budgetsweep.data.annotations import Annotations


@click.command(cls=Command)
@data_argument
@json_option
@data_options
def inspect(data: tuple[str, ...], as_json: bool, reading: dict[str, Any]) -> None:
    """Say how DATA is read, and what is in it.

    DATA is a file, several files, a glob, a dataset's name or hf://owner/dataset. The options
    override what is detected; each is also a key under `data` in a config.
    """
    from budgetsweep.loading import load

    annotations = load(list(data), **reading)
    facts = _facts(annotations)
    if as_json:
        print_json(facts)
    else:
        _show(annotations, facts)


def _facts(data: Annotations) -> dict[str, Any]:
    import numpy as np

    from budgetsweep.budgets.simulation import has_tied_majority
    from budgetsweep.scoring.agreement import krippendorff_alpha
    from budgetsweep.scoring.annotators import flagged_annotators_note
    from budgetsweep.scoring.machine import compare_machine

    depth, machine = data.counts.sum(axis=1), compare_machine(data)
    tags = [data.tag(n) for n in range(data.questions)] if data.tags else []
    totals = data.tallies.sum(axis=0)[1::2] if tags else data.counts.sum(axis=0)
    people = len(np.unique(data.labels.by_people.annotator)) if data.names_all_annotators else None
    return {
        "name": data.name,
        "synthetic": data.synthetic,
        "layout": data.reading.layout,
        "columns": data.reading.columns,
        "task": data.task if data.texts else None,
        "multi_label": bool(tags),
        "items": len(data),
        "labels": int(depth.sum()),
        "annotators": people,
        "label_totals": dict(zip(data.outcomes, totals.tolist(), strict=True)),
        "labels_per_item": {
            "min": int(depth.min()),
            "median": float(np.median(depth)),
            "mean": float(depth.mean()),
            "max": int(depth.max()),
        },
        "tied_items": int(has_tied_majority(data.counts).sum()),
        **_agreement(data),
        "tags": {own.classes[1]: _agreement(own) for own in tags},
        "answers_without_tags": int((~data.labels.answers.any(axis=1)).sum())
        if data.tags
        else None,
        "ordinal_alpha": krippendorff_alpha(data.counts, True) if data.is_ordinal else None,
        "machine": machine and asdict(machine),
        "dropped": data.reading.dropped,
        "notes": [*data.reading.notes, *filter(None, [flagged_annotators_note(data)])],
    }


def _agreement(data: Annotations) -> dict[str, Any]:
    from budgetsweep.scoring import agreement

    return {
        "krippendorff_alpha": agreement.krippendorff_alpha(data.counts),
        "alpha_interval": agreement.alpha_interval(data.counts),
        "fleiss_kappa": agreement.fleiss_kappa(data.counts),
        "alpha_undefined": "it is per tag"
        if data.tags
        else agreement.why_alpha_is_undefined(data.counts),
    }


def _alpha(facts: dict[str, Any]) -> str:
    if facts["alpha_undefined"]:
        return f"undefined: {facts['alpha_undefined']}"
    return "{:.3f} ({:.3f} to {:.3f})".format(facts["krippendorff_alpha"], *facts["alpha_interval"])


def _show(data: Annotations, facts: dict[str, Any]) -> None:
    from collections import Counter

    from budgetsweep.budgets.simulation import has_tied_majority
    from budgetsweep.report.order_tables import machine_comparison_table
    from budgetsweep.scoring.machine import compare_machine

    def line(name: str, value: object) -> None:
        print_line(f"  {name:<17} {value}")

    print_line(f"{data.title}: {facts['layout']} layout")
    for role, columns in facts["columns"].items():
        line(role, columns)
    left_out = [f"{count:,} {reason}" for reason, count in facts["dropped"].items()]
    line("left out", "; ".join(left_out) or "nothing")
    print_line()
    depth, ties = facts["labels_per_item"], facts["tied_items"]
    line("items", f"{len(data):,}")
    if data.splits:
        line("split", ", ".join(f"{n:,} {name}" for name, n in Counter(data.splits).items()))
    people = f" from {facts['annotators']:,} annotators" if facts["annotators"] else ""
    line("labels", f"{facts['labels']:,}{people}")
    spread = f"{depth['min']:,} to {depth['max']:,}, median {depth['median']:g}"
    line("labels per item", spread if depth["min"] < depth["max"] else f"{depth['min']:,}")
    if data.tags:
        line("with no tick", f"{facts['answers_without_tags']:,}")
        won = (data.tallies[:, 1::2] > data.tallies[:, ::2]).sum(axis=0).tolist()
    else:
        ordinal = (
            "" if facts["ordinal_alpha"] is None else f"; ordinal {facts['ordinal_alpha']:.3f}"
        )
        line("tied items", f"{ties:,} ({ties / len(data):.1%})")
        line("Krippendorff's α", _alpha(facts) + ordinal)
        if facts["fleiss_kappa"] is not None:
            line("Fleiss' κ", f"{facts['fleiss_kappa']:.3f}")
        wins = Counter(data.counts.argmax(axis=1)[~has_tied_majority(data.counts)].tolist())
        won = [wins[position] for position in range(len(data.classes))]
    print_line()
    rows = [
        [name, f"{count:,}", f"{count / facts['labels']:.1%}", f"{items:,}"]
        + (
            [_alpha(own), f"{own['fleiss_kappa'] or 0:.3f}"]
            if (own := facts["tags"].get(name))
            else []
        )
        for (name, count), items in zip(facts["label_totals"].items(), won, strict=True)
    ]
    by_tag = ("tag", "ticks", "share", "items it wins", "Krippendorff's α", "Fleiss' κ")
    print_table(by_tag if data.tags else ("class", "labels", "share", "items it wins"), rows)
    if found := compare_machine(data):
        print_line()
        print_report_table(machine_comparison_table(found))
    if remarks := [f"Note: {note}" for note in facts["notes"]] + [data.credit] * bool(data.credit):
        print_line("\n" + "\n".join(remarks))
