"""This module works out an order for a campaign's log, from the choice of encoder to the notes."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.campaign.entries import StoredOrder
from budgetsweep.campaign.first_look import (
    choose_for_order,
    describe_longer_look,
    pool_items_within_time,
)
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machines import (
    list_offers,
    name_new_items,
    record_prices,
    select_machines,
)
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.pool_shift import shift_warnings
from budgetsweep.data.pools import trainable_in_pool
from budgetsweep.data.texts import exact_copy_keys, require_texts
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import NO_MEAN_POOLING_NOTE
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.models.shortlist import Shortlist
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import measure_machine
from budgetsweep.orders.machine_use import advise_on_ways
from budgetsweep.orders.pilots import extend_pilot, unscored_advice, why_pilot_is_unsettled
from budgetsweep.orders.request import OrderRequest, PilotTooSmallError
from budgetsweep.orders.rounds import estimate_rounds_saving
from budgetsweep.orders.sentences import explain_decision
from budgetsweep.orders.ways import WayComparison
from budgetsweep.readers.reading import log_reading
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares

TEXT_MARKS = 16
"""An order remembers this many of the pilot's texts, by their hashes."""

_OPTIONS_OF_ONE_ORDER = {"budget", "target", "detect", "machine_cost", "minutes"}

_MOST_CLASSES_FOR_ROUNDS = 20


def text_marks(data: Annotations) -> list[str]:
    """Hash each item's text, so that an order can be told to be for this data without quoting it.

    Args:
        data: Any dataset.

    Returns:
        Eight characters of a hash for each item, in order. Case and spacing do not change them.
    """
    return [digest(texts)[:8] for texts in exact_copy_keys(data)]


def work_out_order(
    log: CampaignLog,
    request: OrderRequest,
    models: list[str],
    source: Any,
    machines: str | Sequence[str] | None,
    may_extend_pilot: bool = False,
    keeps_model: bool = False,
) -> StoredOrder:
    """Choose the encoder, measure its learning curve and any machines, and decide what to buy.

    Nothing is written. The log gains the machines' prices, if the request has any.

    Args:
        log: The campaign's log, for the labels that count and the pool of unlabelled items.
        request: The budget, the prices and the metric.
        models: The encoders to compare, as Hub names or folders. If it is empty, the defaults are
            used.
        source: The data as the user gave it, which only messages depend on.
        machines: The machines to compare, or None for all.
        may_extend_pilot: Whether to order more of a pilot, if this one cannot settle the question.
        keeps_model: Whether the order is for the model that `export` or a sweep has chosen, if
            there is one and it keeps to the limits.

    Returns:
        The order, as an entry for the log.

    Raises:
        InputError: If both a pool and `available_items` are given, an option needs machine labels
            that the data lacks, the pilot is too small, or only the parts of the texts that the
            model does not read predict the labels.
    """
    pilot = log.labelled()
    if not isinstance(source, Annotations):
        log_reading(pilot)
    require_texts(pilot)
    names = select_machines(log, machines)
    record_prices(log, names, request.machine_cost)
    asked = request
    pool = log.unlabelled(pilot) if log.has_pool else None
    if pool is not None:
        if request.available_items is not None:
            raise InputError(
                "--pool says how many items there are, so leave out --available-items."
            )
        pool = pool.take(np.flatnonzero(trainable_in_pool(pilot, pool)))
        request = request.model_copy(update={"available_items": len(pilot) + len(pool)})

    def as_entry(
        advice: Advice, path: str | None = None, revision: str | None = None
    ) -> StoredOrder:
        """Wrap advice for the log. A pilot's order keeps the options that are not answered yet."""
        dropped = {"budget", "machine_cost"} if advice.pilot else _OPTIONS_OF_ONE_ORDER
        options = OrderRequest.from_options(**asked.model_dump(exclude=dropped))
        return StoredOrder(
            advice, options, models, path, revision, [], name_new_items(advice, pool)
        )

    def extended(advice: Advice, reason: str) -> Advice | None:
        """Return advice that buys more of a pilot for this reason, or None if it may not."""
        if not (may_extend_pilot and pool):
            return None
        return extend_pilot(advice, request, log.spent_on_people, len(pool), reason)

    try:
        goal = request.resolve_goal(pilot)
    except PilotTooSmallError as error:
        reason = "It has too few items, or too few of one class, to train and test a model."
        if len(pilot) and (longer := extended(unscored_advice(pilot, request), reason)):
            return as_entry(replace(longer, notes=[*longer.notes, str(error)]))
        raise
    offers, notes = list_offers(log, pilot, names)

    shortlist = Shortlist(pilot, request, models)
    pool_items = int(pool.machine.known.sum()) if offers and pool and pool.machine else 0
    choice, untried = choose_for_order(log, shortlist, goal, keeps_model, pool_items)
    learner, advisor, chosen = choice.learner, choice.advisor(), choice.chosen.checkpoint
    decision = advisor.decide(request)
    advice, comparison = decision.advice, None
    if offers and request.budget is not None:
        most = pool_items_within_time(shortlist, choice.chosen.encoder)
        measured = [
            measure_machine(learner, advisor.evidence, goal, pool, one, most) for one in offers
        ]
        comparison = WayComparison(decision, measured)
        advice = advise_on_ways(comparison)
    elif may_extend_pilot and not names:
        notes.append(
            "No language model was compared, and one may do as well for far less. To compare one, "
            "run `budgetsweep label` and ask again."
        )
    rounds = None
    if pool and _could_choose_items(advice, pilot):
        rounds = estimate_rounds_saving(decision, learner)

    notes += [
        NO_MEAN_POOLING_NOTE % checkpoint.name
        for checkpoint in choice.checkpoints
        if not (checkpoint.can_save_mean_pooling or checkpoint.is_t5)
    ]
    notes += shift_warnings(pilot, pool)
    notes += shortlist.exclusions()
    if untried:
        notes.append(describe_longer_look(untried, choice, decision))
    if advice.verdict == "no signal":
        if choice.cut_share > 0.2:
            _refuse_if_signal_is_cut_away(learner, goal)
        notes.append(_suggest_sweep(source))
    if chosen.is_t5:
        notes.append(
            f"Warning: `export` cannot save {chosen.name}, since T5 has no such classifier."
        )
    advice = explain_decision(
        decision,
        *notes,
        advice=advice,
        rounds=rounds,
        model=chosen.name,
        layer=choice.chosen.layer,
        ends=choice.chosen.ends,
        cut_share=round(choice.cut_share, 4),
        models=choice.model_scores(decision),
        pilot_marks=sorted(text_marks(pilot))[:TEXT_MARKS],
    )
    model = choice.as_chosen("advise")
    if reason := why_pilot_is_unsettled(advice, comparison):
        advice = extended(advice, reason) or advice
    return as_entry(advice, model.path, model.revision)


def _could_choose_items(advice: Advice, pilot: Annotations) -> bool:
    """Say whether it makes sense to measure what letting a model choose the items would save.

    Args:
        advice: What `advise` has decided to buy.
        pilot: The labelled items.

    Returns:
        True if the order buys people's labels on new items and uses no machine, and the task has no
        tags and at most 20 classes.
    """
    if not advice.order or pilot.tags or len(pilot.classes) > _MOST_CLASSES_FOR_ROUNDS:
        return False
    return bool(advice.order.new_labels) and not advice.uses_machine


def _refuse_if_signal_is_cut_away(learner: Learner, goal: Goal) -> None:
    """Stop if a bag of words, which reads all of each text, learns what the encoder could not.

    A TF-IDF classifier is cross-validated on up to 2,000 of the random training items. The caller
    has found that the encoder, which reads only a long text's start and end, learns nothing.

    Args:
        learner: The classifier on that encoder. Only its data and its split are used.
        goal: The classes or tags on which losses are computed.

    Raises:
        InputError: If TF-IDF's mean loss is below that of predicting the classes' shares by more
            than three standard errors.
    """
    from budgetsweep.learners.tfidf import TfIdf  # scikit-learn is slow to import.

    data, rows = learner.data, np.flatnonzero(learner.split.is_random_trainable)[:2_000]
    counts = data.tallies[rows]
    targets = label_shares(counts, data.questions)
    log_probs = TfIdf(data).cross_predict(Fit(rows, targets, rows[:0]))
    prior = np.tile(log_prior(targets, data.questions), (len(rows), 1))
    learnt = goal.item_losses(counts, prior) - goal.item_losses(counts, log_probs)
    if learnt.mean() > 3 * learnt.std() / len(rows) ** 0.5:
        raise InputError(
            f"{data.name}: the words of the whole texts predict the labels, but their starts and "
            "ends, which are all that a model reads, do not. Make the passage that matters the "
            "text."
        )


def _suggest_sweep(source: Any) -> str:
    """Write the note that suggests fine-tuning, for when a linear classifier learnt nothing.

    Args:
        source: The data as the user gave it. Its paths are quoted in the `budgetsweep init` command
            that the note shows, and data in memory is shown as DATA.
    """
    paths = source if isinstance(source, list | tuple) else [source]
    are_paths = all(isinstance(path, str | os.PathLike) for path in paths)
    words = list(map(os.fspath, paths)) if are_paths else ["DATA"]
    command = shlex.join(["budgetsweep", "init", *words])
    return (
        f"Training all layers may find what a probe cannot. "
        f"`{command}` writes a sweep in which you can try that."
    )
