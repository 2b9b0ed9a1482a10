"""This module estimates how much a probe would learn from a label on each item."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.round_selection import item_usefulness
from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE, estimate_noise_share
from budgetsweep.data.annotations import Annotations
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import MIN_ITEMS_WITH_BOTH_LABELS, sample_machine_only_rows
from budgetsweep.orders.request import MIN_PILOT_ITEMS, goal_for_tags
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares


@dataclass(frozen=True, eq=False)
class Ranking:
    """A ranking says how useful a label on each item would be, whether owned or in the pool.

    Attributes:
        usefulness: A number per item, up to a factor, or None if items are drawn at random.
        noise_share: The share of a label's variance that is noise.
        notes: Sentences for the user on how the items were ranked.
        log_probs: Items × classes: the predictions behind `usefulness`, if it is given.
    """

    usefulness: np.ndarray | None
    noise_share: float
    notes: list[str]
    log_probs: np.ndarray | None = None


def rank_items(
    learner: Learner, focus: int | None, at_random: bool, is_open: np.ndarray
) -> Ranking:
    """Rank the items by how unsure of them a probe on the labels so far is.

    A probe is a linear classifier on a frozen encoder. It also learns from a machine's labels on
    the pool, corrected against people's, if that lowers its cross-validated loss.

    Args:
        learner: The probe. Its data holds the pool too.
        focus: The number of the class or tag that matters most, if any.
        at_random: Whether items will be drawn at random, so that only the noise share (the part of
            the probe's error that is annotators' disagreement) is wanted.
        is_open: A mask of the items that may get training labels. Machine labels are learnt from
            only on these, since the others may just have become test items.

    Returns:
        The ranking, with a usefulness for each item, the noise share and notes. Its `usefulness` is
        None if `at_random` is set, under 100 trainable items have labels, or the probe does no
        better than the classes' shares.
    """
    data = learner.data
    counts = data.tallies * learner.split.trainable[:, None]
    rows = np.flatnonzero(counts.any(axis=1))
    if len(rows) < MIN_PILOT_ITEMS:
        note = f"Under {MIN_PILOT_ITEMS} items have labels, so these are drawn at random."
        return Ranking(None, UNKNOWN_NOISE_SHARE, [note])
    goal = _ranking_goal(data, rows, focus)

    held_out = predict_out_of_sample(learner, rows, counts)
    gain_nats = _gains_over_prior(goal, counts[rows], held_out, data.questions).mean()
    machine_targets = None
    notes = []
    if not at_random and (machine := _corrected_machine_targets(data, goal, counts, is_open)):
        targets, machine_items = machine
        with_machine = predict_out_of_sample(learner, rows, counts, targets)
        machine_gain_nats = _gains_over_prior(
            goal, counts[rows], with_machine, data.questions
        ).mean()
        if machine_gain_nats > gain_nats:
            held_out = with_machine
            gain_nats = machine_gain_nats
            machine_targets = targets
            notes = [f"The probe also learnt from {machine_items:,} corrected machine labels."]

    _, question_counts, question_log_probs = goal.split_by_question(counts[rows], held_out)[0]
    noise_share = estimate_noise_share(question_counts, np.exp(question_log_probs))
    if at_random:
        return Ranking(None, noise_share, notes)
    if gain_nats <= 0:
        note = "The probe has learnt nothing to choose by yet, so these are drawn at random."
        return Ranking(None, noise_share, [note])
    log_probs = predict_out_of_sample(learner, np.arange(len(data)), counts, machine_targets)
    by_question = [
        weight * item_usefulness(np.exp(question_log_probs), None)
        for weight, _, question_log_probs in goal.split_by_question(counts, log_probs)
    ]
    return Ranking(np.sum(by_question, axis=0), noise_share, notes, log_probs)


def _ranking_goal(data: Annotations, labelled_rows: np.ndarray, focus: int | None) -> Goal:
    """Say what a model that ranks items is judged by, which is always its KL divergence in nats.

    Args:
        data: The items.
        labelled_rows: The positions of those with labels. In a multi-label task without a focus,
            they decide which tags are common enough to judge, and their weights.
        focus: The number of the one class or tag to judge, or None for all.

    Returns:
        The metric, with the classes or tags that it is computed on.
    """
    if not data.tags:
        return Goal("kl_nats", focus)
    if focus is None:
        return goal_for_tags(data.take(labelled_rows), "kl_nats")
    return Goal("kl_nats", focus, tags=((focus, 1.0),))


def _gains_over_prior(
    goal: Goal, counts: np.ndarray, log_probs: np.ndarray, questions: int
) -> np.ndarray:
    """Compute for each item by how many nats a prediction beats the overall class shares.

    Args:
        goal: The classes or tags on which the loss is computed.
        counts: Items × classes: people's labels, from which the overall shares are taken too.
        log_probs: The predicted log-probabilities, in the same shape.
        questions: The number of tags, each with a no and a yes column, or 1 for a task with
            classes.

    Returns:
        Per item, the loss of predicting the shares less that of the prediction. Positive is better.
    """
    prior = log_prior(label_shares(counts, questions), questions)
    prior_losses = goal.item_losses(counts, np.tile(prior, (len(counts), 1)))
    return prior_losses - goal.item_losses(counts, log_probs)


def _corrected_machine_targets(
    data: Annotations, goal: Goal, counts: np.ndarray, is_open: np.ndarray
) -> tuple[np.ndarray, int] | None:
    """Make training targets for a sample of the items that only a machine has labelled.

    A machine is an annotator that is a model. A target is the probability of each answer from a
    person given the machine's, as learnt from the items that have both.

    Args:
        data: The labelled items and the pool.
        goal: The classes or tags on which the machine is judged.
        counts: Items × classes: people's labels that may be trained on.
        is_open: A mask of the items that may get training labels. Only these get targets.

    Returns:
        Items × classes of targets, which are zero for all other items, and the number of items that
        have one. It is None if there is no such item, under 50 items have both kinds of label, or
        the corrected labels do not beat the classes' shares by more than two standard errors.
    """
    if not data.machine:
        return None
    machine_rows = np.intersect1d(sample_machine_only_rows(data), np.flatnonzero(is_open))
    if not len(machine_rows):
        return None
    correction = MachineLabelCorrection(data, np.flatnonzero(counts.any(axis=1)))
    gains = _gains_over_prior(
        goal, counts[correction.rows], correction.held_out_log_probs, data.questions
    )
    has_enough_items = data.machine.known[correction.rows].sum() >= MIN_ITEMS_WITH_BOTH_LABELS
    is_informative = gains.mean() > 2 * gains.std() / len(gains) ** 0.5
    if not (has_enough_items and is_informative):
        return None
    targets = np.zeros(counts.shape)
    targets[machine_rows] = correction.targets(data.machine.take(machine_rows))
    return targets, len(machine_rows)
