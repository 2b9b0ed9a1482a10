"""`budgetsweep inspect` says how data is read, and what is in it."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import data_argument, json_option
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
    facts = _dataset_facts(annotations)
    if as_json:
        print_json(facts)
    else:
        _print_dataset(annotations, facts)


def _dataset_facts(data: Annotations) -> dict[str, Any]:
    """Gather what `inspect --json` prints: how the data was read, its sizes and its agreement.

    Args:
        data: The labelled items.

    Returns:
        Plain values by name: the layout and columns that were read, the numbers of items, labels,
        annotators and ties, each class's labels, agreement overall and by tag, how any machine
        annotator compares with people, what was dropped, and notes. A figure that does not apply is
        None.
    """
    import numpy as np

    from budgetsweep.budgets.simulation import has_tied_majority
    from budgetsweep.data.agreement import krippendorff_alpha
    from budgetsweep.scoring.annotators import flagged_annotators_note
    from budgetsweep.scoring.machine import compare_machine

    labels_per_item = data.counts.sum(axis=1)
    comparisons = (compare_machine(data.with_only_machines(name)) for name in data.machines)
    machines = [asdict(comparison) for comparison in comparisons if comparison]
    if data.tags:
        totals = data.tallies.sum(axis=0)[1::2]
        answers_without_tags = int((~data.labels.by_people.answers.any(axis=1)).sum())
    else:
        totals = data.counts.sum(axis=0)
        answers_without_tags = None
    people = len(np.unique(data.labels.by_people.annotator)) if data.names_all_annotators else None
    notes = list(data.reading.notes)
    if flagged_note := flagged_annotators_note(data):
        notes.append(flagged_note)
    return {
        "name": data.name,
        "synthetic": data.synthetic,
        "layout": data.reading.layout,
        "columns": data.reading.columns,
        "unused_columns": list(data.reading.unused),
        "task": data.task if data.texts else None,
        "multi_label": bool(data.tags),
        "items": len(data),
        "labels": int(labels_per_item.sum()),
        "annotators": people,
        "label_totals": dict(zip(data.outcomes, totals.tolist(), strict=True)),
        "labels_per_item": {
            "min": int(labels_per_item.min()),
            "median": float(np.median(labels_per_item)),
            "mean": float(labels_per_item.mean()),
            "max": int(labels_per_item.max()),
        },
        "tied_items": int(has_tied_majority(data.counts).sum()),
        **_agreement_facts(data),
        "tags": {name: _agreement_facts(data.tag(tag)) for tag, name in enumerate(data.tags)},
        "answers_without_tags": answers_without_tags,
        "ordinal_alpha": krippendorff_alpha(data.counts, True) if data.is_ordinal else None,
        "machine": machines[0] if machines else None,
        "machines": machines,
        "dropped": data.reading.dropped,
        "notes": notes,
    }


def _agreement_facts(data: Annotations) -> dict[str, Any]:
    """Measure Krippendorff's α with its interval and Fleiss' κ, and say why if α is undefined.

    Args:
        data: The labelled items, or one tag of them.

    Returns:
        `krippendorff_alpha`, its 95% `alpha_interval` and `fleiss_kappa`, all of which take the
        classes as unordered, and `alpha_undefined`. That is None, or else the reason why the other
        three are None, which for a multi-label task is that α is per tag.
    """
    from budgetsweep.data import agreement

    why_undefined = "it is per tag" if data.tags else agreement.why_alpha_is_undefined(data.counts)
    return {
        "krippendorff_alpha": agreement.krippendorff_alpha(data.counts),
        "alpha_interval": agreement.alpha_interval(data.counts),
        "fleiss_kappa": agreement.fleiss_kappa(data.counts),
        "alpha_undefined": why_undefined,
    }


def _format_alpha(facts: dict[str, Any]) -> str:
    """Write Krippendorff's α with its interval, or the reason why it is undefined.

    Args:
        facts: A dict with `krippendorff_alpha`, `alpha_interval` and `alpha_undefined`.

    Returns:
        Words such as "0.612 (0.580 to 0.641)" or "undefined: no item has two labels".
    """
    if facts["alpha_undefined"]:
        return f"undefined: {facts['alpha_undefined']}"
    low, high = facts["alpha_interval"]
    return f"{facts['krippendorff_alpha']:.3f} ({low:.3f} to {high:.3f})"


def _print_dataset(data: Annotations, facts: dict[str, Any]) -> None:
    """Print what `inspect` shows without --json.

    That is how the data was read, its sizes, its agreement, a table of its classes or tags, how any
    machine annotator compares with people, and any notes and credit.

    Args:
        data: The labelled items.
        facts: The figures that `_dataset_facts` gathered from them.
    """
    from budgetsweep.report.order_tables import machine_comparison_table
    from budgetsweep.scoring.machine import compare_machine

    print_line(f"{data.title}: {facts['layout']} layout")
    for role, columns in facts["columns"].items():
        _print_field(role, columns)
    left_out = [f"{count:,} {reason}" for reason, count in facts["dropped"].items()]
    if facts["unused_columns"]:
        _print_field("not used", ", ".join(facts["unused_columns"]))
    _print_field("rows left out", "; ".join(left_out) or "none")
    print_line()
    _print_sizes(data, facts)
    if data.tags:
        _print_field("with no tick", f"{facts['answers_without_tags']:,}")
    else:
        _print_agreement(facts)
    print_line()
    _print_class_table(data, facts)
    for name in data.machines:
        if comparison := compare_machine(data.with_only_machines(name)):
            print_line()
            print_report_table(machine_comparison_table(comparison))
    remarks = [f"Note: {note}" for note in facts["notes"]]
    if data.credit:
        remarks.append(data.credit)
    if remarks:
        print_line("\n" + "\n".join(remarks))


def _print_field(name: str, value: object) -> None:
    """Print an indented name and its value, with the values of all such lines aligned."""
    print_line(f"  {name:<17} {value}")


def _print_sizes(data: Annotations, facts: dict[str, Any]) -> None:
    """Print the numbers of items, of labels and of labels per item, and the sizes of any split.

    Args:
        data: The labelled items, which give the number of items and their own split, if any.
        facts: The figures from `_dataset_facts`, which give the labels, the annotators if known,
            and the least, the median and the most labels per item.
    """
    _print_field("items", f"{len(data):,}")
    if data.splits:
        sizes = [f"{count:,} {name}" for name, count in Counter(data.splits).items()]
        _print_field("split", ", ".join(sizes))
    people = f" from {facts['annotators']:,} annotators" if facts["annotators"] else ""
    _print_field("labels", f"{facts['labels']:,}{people}")
    per_item = facts["labels_per_item"]
    spread = f"{per_item['min']:,}"
    if per_item["min"] < per_item["max"]:
        spread += f" to {per_item['max']:,}, median {per_item['median']:g}"
    _print_field("labels per item", spread)


def _print_agreement(facts: dict[str, Any]) -> None:
    """Print the tied items, Krippendorff's α and Fleiss' κ of a task with classes.

    Args:
        facts: The dataset's figures from `_dataset_facts`. Ties are shown as a count and a share.
            An ordinal α is added for classes on a scale, and κ is left out if it is undefined.
    """
    ties = facts["tied_items"]
    _print_field("tied items", f"{ties:,} ({ties / facts['items']:.1%})")
    alpha = _format_alpha(facts)
    if facts["ordinal_alpha"] is not None:
        alpha += f"; ordinal {facts['ordinal_alpha']:.3f}"
    _print_field("Krippendorff's α", alpha)
    if facts["fleiss_kappa"] is not None:
        _print_field("Fleiss' κ", f"{facts['fleiss_kappa']:.3f}")


def _print_class_table(data: Annotations, facts: dict[str, Any]) -> None:
    """Print each class's or tag's labels and the items that it wins, and a tag's agreement.

    A class wins an item if it has more labels there than every other, and a tag if more responses
    tick it than not. Tied items go to none.

    Args:
        data: The labelled items.
        facts: The figures from `_dataset_facts`, which give the totals of labels, and each tag's
            Krippendorff's α and Fleiss' κ. An undefined κ is printed as 0.
    """
    from budgetsweep.budgets.simulation import has_tied_majority

    if data.tags:
        header = ["tag", "ticks", "share", "items it wins", "Krippendorff's α", "Fleiss' κ"]
        items_won = (data.tallies[:, 1::2] > data.tallies[:, ::2]).sum(axis=0).tolist()
    else:
        header = ["class", "labels", "share", "items it wins"]
        wins = Counter(data.counts.argmax(axis=1)[~has_tied_majority(data.counts)].tolist())
        items_won = [wins[position] for position in range(len(data.classes))]
    rows = []
    for (name, count), items in zip(facts["label_totals"].items(), items_won, strict=True):
        row = [name, f"{count:,}", f"{count / facts['labels']:.1%}", f"{items:,}"]
        if agreement := facts["tags"].get(name):
            kappa = agreement["fleiss_kappa"]
            row += [_format_alpha(agreement), "undefined" if kappa is None else f"{kappa:.3f}"]
        rows.append(row)
    print_table(header, rows)
