"""`advise`: one purchase order from a pilot."""

import logging
import os
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep import folders
from budgetsweep.advice.answer import Advice
from budgetsweep.advice.deciding import Decision
from budgetsweep.advice.probing import lexical_predictions
from budgetsweep.advice.question import Question
from budgetsweep.advice.sentences import explained
from budgetsweep.buying.probes import probe
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.loading import load, tell_reading

log = logging.getLogger(__name__)

ORDER_FILE = "order.json"
_PAGE_FILE = "report.html"


def advise(
    data: Any,
    budget: float,
    *,
    label_cost: float = 1.0,
    item_cost: float = 0.0,
    available_items: int | None = None,
    max_labels_per_item: int | None = None,
    metric: str | None = None,
    focus: str | None = None,
    target: float | None = None,
    detect: float | None = None,
    tolerance: float | None = None,
    currency: str = "",
    model: str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Advice:
    """What to buy with `budget`, which is new money on top of the labels in `data`.

    `data` and `reading` are as for `load`. `available_items` includes the pilot's. `focus` is a
    class that matters most, `target` a score to price, and `detect` the gap between two models
    that a test set must show. `model` is the encoder to probe, and `output` a folder for a report.
    """
    show_progress_messages()
    question = Question.of(
        budget=budget,
        label_cost=label_cost,
        item_cost=item_cost,
        available_items=available_items,
        max_labels_per_item=max_labels_per_item,
        metric=metric,
        focus=focus,
        target=target,
        detect=detect,
        tolerance=tolerance,
        currency=currency,
    )
    pilot = load(data, **reading)
    if pilot is not data:
        tell_reading(pilot)
    pilot = _labelled(pilot)
    pilot.sequences()  # refuses data without texts
    question.goal(pilot)
    if output is not None:
        folders.prepare(Path(output), [_PAGE_FILE, ORDER_FILE], marker=ORDER_FILE, key="verdict")

    evidence = probe(pilot, None if model is None else os.fspath(model))
    rival = None if detect is None else lexical_predictions(evidence)
    decision = Decision(evidence, question, rival=rival)
    notes = []
    if (
        not decision.advice.order
        and not decision.target_is_met
        and not decision.nothing_is_for_sale
    ):
        notes.append(_fine_tuning_note(data, question, bool(reading)))
    advice = explained(decision, *notes)
    if output is not None:
        from budgetsweep.report.order import order_page

        files = {ORDER_FILE: folders.as_json(advice.to_json()), _PAGE_FILE: order_page(advice)}
        folders.write(Path(output), files)
        log.info("Report: %s", Path(output, _PAGE_FILE))
    return advice


def _labelled(data: Annotations) -> Annotations:
    rows = np.flatnonzero(data.counts.any(axis=1))
    if len(rows) == len(data):
        return data
    log.warning(
        "%s: %s items without a label are left out.", data.name, f"{len(data) - len(rows):,}"
    )
    return data.take(rows)


def _fine_tuning_note(source: Any, question: Question, with_options: bool) -> str:
    paths = source if isinstance(source, list | tuple) else [source]
    named = all(isinstance(path, str | os.PathLike) for path in paths)
    words = ["budgetsweep", "init", *(map(os.fspath, paths) if named else ["DATA"])]
    for name in ("budget", "label_cost", "item_cost", "available_items", "currency", "focus"):
        if value := getattr(question, name):
            words += [f"--{name.replace('_', '-')}", str(value).removesuffix(".0")]
    return (
        "This is what a probe on a frozen encoder shows, and fine-tuning may still gain. To find "
        f"out, run `{shlex.join(words)}`{' with the same reading options' * with_options}, then "
        "`budgetsweep run cluster.yaml`."
    )
