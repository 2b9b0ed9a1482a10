"""`advise`: one purchase order from a pilot."""

import logging
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.campaign.model_choice import ModelChoice
from budgetsweep.campaign.receipt import money_left
from budgetsweep.campaign.records import Records, records
from budgetsweep.campaign.saved_orders import ORDER_FILE, SavedOrder, orders_of, pilot_marks
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.book_file import is_campaign
from budgetsweep.data.reading import tell_reading
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import OWN_POOLING, find_checkpoint
from budgetsweep.learners.correction import Correction
from budgetsweep.learners.defaults import default_models, has_gpu
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import machine_evidence
from budgetsweep.orders.request import OrderRequest
from budgetsweep.orders.rounds import rounds_saving
from budgetsweep.orders.sentences import explained
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import shares

log = logging.getLogger(__name__)

PAGE_FILE = "report.html"
_MACHINE_FILE = "machine.csv"
_ASKED_ONCE = ("budget", "target", "detect")
Model = str | os.PathLike[str]


def advise(
    data: Any,
    budget: float | None = None,
    *,
    label_cost: float | None = None,
    item_cost: float | None = None,
    available_items: int | None = None,
    pool: Any = None,
    machine_cost: float | None = None,
    own_model: bool | None = None,
    max_labels_per_item: int | None = None,
    metric: str | None = None,
    focus: str | None = None,
    target: float | None = None,
    detect: float | None = None,
    tolerance: float | None = None,
    currency: str | None = None,
    model: Model | Sequence[Model] | None = None,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Advice:
    """What to buy with `budget`, which is new money on top of the labels in `data`.

    `data` and `reading` are as for `load`. `available_items` includes the pilot's. `focus` is a
    class that matters most, `target` a score to price, and `detect` the gap between two models
    that a test set must show; without a budget, that is all that is bought. `model` names the
    encoders to compare, `output` is the campaign's folder, and `pool` holds the unlabelled items.
    With the reading option `machine`, `machine_cost` is the price of such a label, and `own_model`
    rules out using the machine in place of a model. A campaign as `data` keeps its options, and
    without a budget is asked about the money that is left.
    """
    show_progress_messages()
    named = locals()
    given = {name: named[name] for name in OrderRequest.model_fields if named[name] is not None}
    OrderRequest.of(**given)
    listed = [model] if isinstance(model, str | os.PathLike) else list(model or ())
    models = [str(Path(own).resolve() if Path(own).is_dir() else own) for own in listed]
    folder = None if output is None else Path(output)
    if folder and not is_campaign(folder):
        folders.prepare(folder, [PAGE_FILE, ORDER_FILE], marker=ORDER_FILE, key="verdict")
    first = next(iter(models), None)
    with records(data, reading, pool=pool, folder=folder, model=first, starts_over=True) as kept:
        if kept.missing_from_data:
            raise InputError(
                f"{folder} holds {kept.missing_from_data:,} labels that this data lacks, and its "
                f"money is partly spent. `budgetsweep status {folder}` shows what is left, and "
                f"`budgetsweep advise {folder} --budget TOTAL` adds an order for new money."
            )
        is_question = is_campaign(data) and budget is None and detect is None
        if is_campaign(data):
            earlier = dict(orders_of(kept.book)[-1].options)
            models = models or earlier.get("models", [])
            replaced = [
                "models",
                *["metric"] * ("focus" in given),
                *["available_items"] * (pool is not None),
            ]
            given = {k: v for k, v in earlier.items() if k not in replaced} | given
        if is_question:
            if (left := money_left(kept.book)) < given.get("label_cost", 1):
                raise InputError("This campaign's money is spent. Give new money with --budget.")
            given["budget"] = left
            if tolerance is None:  # as in the receipt, an order's rest has to earn only its share
                share = left / orders_of(kept.book)[-1].advice.budget
                given["tolerance"] = float(f"{share * OrderRequest.of(**given).negligible:.2g}")
        order, machine_table = _order(kept, OrderRequest.of(**given), models, data)
        if kept.folder and not is_question:
            _save(kept, kept.folder, order, machine_table)
    return order.advice


def _order(
    kept: Records, request: OrderRequest, models: list[str], source: Any
) -> tuple[SavedOrder, pd.DataFrame | None]:
    options = request.model_dump(exclude=set(_ASKED_ONCE), exclude_defaults=True)
    pilot = kept.book.labelled()
    if not isinstance(source, Annotations):
        tell_reading(pilot)
    pilot.sequences()  # refuses data without texts
    if (new := kept.book.unlabelled(pilot)) is not None and kept.book.has_pool:
        new = new.take(np.flatnonzero(Split(pilot.followed_by(new)).trainable[len(pilot) :]))
        request = request.model_copy(update={"available_items": _available(request, pilot, new)})
    else:
        new = None
    goal = request.goal(pilot)
    if (request.machine_cost is not None or request.own_model) and not pilot.machine:
        raise InputError("There are no machine labels. Name their column with --machine.")
    if kept.folder and new and new.machine:
        _refuse_foreign(kept.folder / _MACHINE_FILE)
    paths = list(dict.fromkeys(models or default_models(pilot, has_gpu())))
    checkpoints = [find_checkpoint(path) for path in paths]
    choice = ModelChoice(pilot.sorted(), checkpoints, goal)
    learner, advisor, chosen = choice.learner, choice.advisor(), choice.chosen.checkpoint
    machine = machine_evidence(learner, advisor.evidence, goal, new) if pilot.machine else None
    decision, rounds = advisor.decide(request, machine), None
    bought = decision.advice.order
    if (
        bought
        and not pilot.tags
        and len(pilot.classes) <= 20
        and new
        and bought.new_labels
        and not (bought.machine_items or decision.advice.machine_alone)
    ):
        rounds = rounds_saving(decision, learner)
    notes = [OWN_POOLING % c.name for c in checkpoints if not (c.saves_mean or c.is_t5)]
    if decision.advice.verdict == "no signal":
        if choice.cut_share > 0.2:
            _refuse_if_cut_away(learner, goal)
        notes.append(_sweep_note(source))
    if chosen.is_t5:
        notes.append(
            f"Warning: `export` cannot save {chosen.name}, since T5 has no such classifier."
        )
    advice = explained(
        decision,
        *notes,
        rounds=rounds,
        model=chosen.name,
        layer=choice.chosen.layer,
        ends=choice.chosen.ends,
        cut_share=round(choice.cut_share, 4),
        models=choice.scores(decision),
        pilot_marks=pilot_marks(pilot),
    )
    path = paths[[own is chosen for own in checkpoints].index(True)]
    source = path, chosen.revision if chosen.is_on_hub else None
    table = _corrected(machine.correction, new) if machine and new and new.machine else None
    return SavedOrder(advice, options | {"models": models}, source), table


def _save(kept: Records, folder: Path, order: SavedOrder, machine: pd.DataFrame | None) -> None:
    from budgetsweep.report.order import order_page

    book, advice = kept.book, order.advice
    if not book.orders and book.ledger.entries:
        with suppress(InputError):  # from before the folder was a campaign
            book.orders.append(SavedOrder.read(folder / ORDER_FILE).record)
    if spent := book.ledger.spent:
        waiting = sum(entry.price for entry in order.charged(book, book.labelled()))
        log.warning(
            "Rounds for %s have been placed. This budget is on top of the %s of that which was "
            "delivered, and pays for the rest.",
            *(f"{amount:,.2f}" for amount in (spent, spent - waiting)),
        )
    book.orders.append(order.record)
    files = {ORDER_FILE: folders.as_json(advice.to_json()), PAGE_FILE: order_page(advice)}
    files |= {} if machine is None else {_MACHINE_FILE: folders.as_csv(machine)}
    replace(kept, ledger=None).save()
    folders.write(folder, files)
    log.info("Report: %s", folder / PAGE_FILE)
    if machine is not None:
        log.info("The pool's corrected labels: %s", folder / _MACHINE_FILE)
    if book.pilot.names_annotators:
        log.info("%s holds your labels and annotators' ids. Forward its report alone.", folder)


def _refuse_foreign(path: Path) -> None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        if not re.fullmatch(rb'id,corrected(,p_[^,]*|,"p_.*")+\r\n', file.readline(10**6)):
            raise InputError(f"{path} would be overwritten. Choose another folder.")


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


def _refuse_if_cut_away(learner: Learner, goal: Goal) -> None:
    """A bag of words reads all of each text."""
    from budgetsweep.learners.tfidf import TfIdf  # scikit-learn is slow to import

    data, rows = learner.data, np.flatnonzero(learner.split.is_sample)[:2_000]
    counts = data.tallies[rows]
    targets = shares(counts, data.questions)
    found = TfIdf(data).cross_predict(Fit(rows, targets, rows[:0]))
    prior = np.tile(log_prior(targets, data.questions), (len(rows), 1))
    learnt = goal.item_losses(counts, prior) - goal.item_losses(counts, found)
    if learnt.mean() > 3 * learnt.std() / len(rows) ** 0.5:
        raise InputError(
            f"{data.name}: the words of the whole texts predict the labels, but their starts and "
            "ends, which are all that a model reads, do not. Make the passage that matters the "
            "text."
        )


def _sweep_note(source: Any) -> str:
    paths = source if isinstance(source, list | tuple) else [source]
    named = all(isinstance(path, str | os.PathLike) for path in paths)
    command = shlex.join(["budgetsweep", "init", *(map(os.fspath, paths) if named else ["DATA"])])
    return (
        f"Training all layers may find what a probe cannot. `{command}` writes a sweep to try that "
        "in."
    )
