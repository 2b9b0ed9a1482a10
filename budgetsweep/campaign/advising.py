"""`advise`: one purchase order from a pilot."""

import logging
import os
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.campaign.pool import load_with_pool
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.learners.correction import Correction
from budgetsweep.learners.probe import Probe
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.cross_validation import learning_curve
from budgetsweep.orders.machine_evidence import machine_evidence
from budgetsweep.orders.request import OrderRequest
from budgetsweep.orders.rounds import rounds_saving
from budgetsweep.orders.sentences import explained

log = logging.getLogger(__name__)

ORDER_FILE = "order.json"
_PAGE_FILE = "report.html"
_MACHINE_FILE = "machine.csv"


def advise(
    data: Any,
    budget: float | None = None,
    *,
    label_cost: float = 1.0,
    item_cost: float = 0.0,
    available_items: int | None = None,
    pool: Any = None,
    machine_cost: float | None = None,
    own_model: bool = False,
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
    that a test set must show; without a budget, that is all that is bought. `model` is the encoder
    to probe, `output` a folder for a report, and `pool` holds the unlabelled items. With the
    reading option `machine`, `machine_cost` is the price of such a label, and `own_model` rules out
    using the machine in place of a model.
    """
    show_progress_messages()
    given = locals()
    request = OrderRequest.of(**{name: given[name] for name in OrderRequest.model_fields})
    pilot, new = load_with_pool(data, pool, reading)
    pilot.sequences()  # refuses data without texts
    if new is not None:
        request = request.model_copy(update={"available_items": _available(request, pilot, new)})
    goal = request.goal(pilot)
    if (machine_cost is not None or own_model) and not pilot.machine:
        raise InputError("There are no machine labels. Name their column with --machine.")
    if output is not None:
        names = [_PAGE_FILE, ORDER_FILE, *[_MACHINE_FILE] * bool(new and new.machine)]
        folders.prepare(Path(output), names, marker=ORDER_FILE, key="verdict")

    learner = Probe(pilot.sorted(), model)
    evidence = learning_curve(learner)
    machine = machine_evidence(learner, evidence, goal, new) if pilot.machine else None
    decision, rounds, notes = Advisor(evidence).decide(request, machine), None, []
    if (order := decision.advice.order) and not decision.advice.machine_alone:
        notes.append(f"The scores are for {learner.name}. A fine-tuned model often gains more.")
        if new and order.new_labels and not order.machine_items:
            rounds = rounds_saving(decision, learner)
    is_settled = decision.target_is_met or decision.advice.machine_alone or budget is None
    if not (decision.advice.order or is_settled or decision.nothing_is_for_sale):
        notes.append(_fine_tuning_note(data, request, bool(reading)))
    advice = explained(decision, *notes, rounds=rounds)
    if output is not None:
        from budgetsweep.report.order import order_page

        files = {ORDER_FILE: folders.as_json(advice.to_json()), _PAGE_FILE: order_page(advice)}
        if machine and new and new.machine:
            files[_MACHINE_FILE] = folders.as_csv(_corrected(machine.correction, new))
        folders.write(Path(output), files)
        log.info("Report: %s", Path(output, _PAGE_FILE))
        if _MACHINE_FILE in files:
            log.info("The pool's corrected labels: %s", Path(output, _MACHINE_FILE))
    return advice


def _available(request: OrderRequest, pilot: Annotations, pool: Annotations) -> int:
    if request.available_items is not None:
        raise InputError("--pool says how many items there are, so leave out --available-items.")
    return len(pilot) + len(pool)


def _corrected(correction: Correction, pool: Annotations) -> pd.DataFrame:
    """The pool's machine labels, as the pilot's random items correct them."""
    assert pool.machine
    chances = correction.targets(pool.machine)
    table = pd.DataFrame(chances.round(4), columns=[f"p_{name}" for name in pool.classes])
    table.insert(0, "corrected", np.array(pool.classes)[chances.argmax(axis=1)])
    table.insert(0, "id", pool.ids)
    return table[pool.machine.known]


def _fine_tuning_note(source: Any, request: OrderRequest, with_options: bool) -> str:
    paths = source if isinstance(source, list | tuple) else [source]
    named = all(isinstance(path, str | os.PathLike) for path in paths)
    words = ["budgetsweep", "init", *(map(os.fspath, paths) if named else ["DATA"])]
    for name in ("budget", "label_cost", "item_cost", "available_items", "currency", "focus"):
        if value := getattr(request, name):
            words += [f"--{name.replace('_', '-')}", str(value).removesuffix(".0")]
    return (
        "This is what a probe on a frozen encoder shows, and fine-tuning may still gain. To find "
        f"out, run `{shlex.join(words)}`{' with the same reading options' * with_options}, then "
        "`budgetsweep run cluster.yaml`."
    )
