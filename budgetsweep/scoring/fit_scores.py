"""This module scores one fit from its logits, and chooses its epoch and temperature on dev."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from budgetsweep.budgets.purchases import Purchase
from budgetsweep.data.splits import Role
from budgetsweep.scoring import classes, metrics
from budgetsweep.scoring.calibration import fit_temperature, log_softmax
from budgetsweep.scoring.cartography import TrainingDynamics, compute_dynamics
from budgetsweep.scoring.information import log_prior, pvi_bits
from budgetsweep.scoring.metric_types import PerItem, mean_of_known

_UNORDERED_METRICS = metrics.fit_metrics(is_ordinal=False)
MEASURES = (
    *(metric.key for metric in _UNORDERED_METRICS if not metric.calibrated),
    "v_information_bits",
    *(metric.key for metric in _UNORDERED_METRICS if metric.calibrated),
    "v_information_bits_calibrated",
    "accuracy_at_k",
    "v_information_bits_at_k",
)
"""These are the test scores, in the order of results.csv.

The `_at_k` ones are against the test labels that the budget bought, and the others against the
reference, which is all of the pilot's labels.
"""
ORDINAL_MEASURES = tuple(key for key, metric in metrics.FIT_METRICS.items() if metric.ordinal)
"""These are the further scores of data whose classes are steps on a scale."""

_FLOAT_COLUMNS = (*MEASURES, *ORDINAL_MEASURES, "log_probs")


@dataclass(frozen=True, eq=False)
class ScoringInput:
    """A scoring input holds all that one fit of a sweep is scored from.

    Attributes:
        reference: All of the pilot's labels, items × classes.
        reference_gold: Each item's majority class in `reference`, with ties broken.
        purchase: The labels that the fit's budget bought, and its split.
        strategy: The key of the strategy that made its training targets.
        held_logits: Its logits after each epoch, epochs × the purchase's `held_rows` × classes.
            A fit that starts from the probe has that start first, as epoch 0.
        train_logits: The logits seen while training, epochs × `train_rows` × classes, or None.
        null_logits: The held rows' logits under a model trained on empty input. If given,
            V-information is measured against them in place of the class prior.
        ordinal: Whether the classes are steps on a scale.
    """

    reference: np.ndarray
    reference_gold: np.ndarray
    purchase: Purchase
    strategy: str
    held_logits: np.ndarray
    train_logits: np.ndarray | None = None
    null_logits: np.ndarray | None = None
    ordinal: bool = False


@dataclass(frozen=True, eq=False)
class FitScores:
    """A fit's scores are everything that is computed from its logits.

    Attributes:
        values: The fit's columns of results.csv.
        epochs: For each epoch, its `train_loss` and `dev_loss` where those are known.
        per_item: For the test items, the values behind each measure and the calibrated
            `log_probs`. It is empty if the logits are not finite.
        dynamics: The training items' places on the data map, or None with fewer than two epochs.
        epoch_position: Which of the fit's held logits these scores are for, from 0.
    """

    values: dict[str, float | bool]
    epochs: list[dict[str, float]] = field(default_factory=list)
    per_item: dict[str, np.ndarray] = field(default_factory=dict)
    dynamics: TrainingDynamics | None = None
    epoch_position: int = 0


class EpochChoice(NamedTuple):
    """An epoch choice is what the dev items decided about a fit.

    Attributes:
        epoch: The position of the chosen epoch's logits, from 0.
        temperature: The number that those logits are divided by to calibrate them.
        criterion: That epoch's `dev_criterion`, where lower is better.
    """

    epoch: int
    temperature: float
    criterion: float


def choose_epoch(logits: np.ndarray, counts: np.ndarray, best_epoch: bool, by: str) -> EpochChoice:
    """Choose a fit's epoch on the dev items, and fit its temperature on them.

    Args:
        logits: The dev items' logits after each epoch, epochs × items × classes.
        counts: Their labels, items × classes.
        best_epoch: Whether to take the best epoch, and of equals the latest. Otherwise, or if
            there are no dev items, the last one is taken.
        by: What to minimise: "accuracy" for the error rate, "loss" for the cross-entropy, or
            "calibrated_loss" for that after a temperature is fitted.

    Returns:
        The epoch's position from 0, the temperature that calibrates its logits, and its value of
        `by`. Without dev items, the temperature is 1 and that value is NaN.
    """
    candidates = range(len(logits)) if best_epoch and len(counts) else [len(logits) - 1]
    criteria = {epoch: dev_criterion(logits[epoch], counts, by) for epoch in candidates}
    epoch = min(reversed(criteria), key=criteria.__getitem__)
    return EpochChoice(epoch, fit_temperature(logits[epoch], counts), criteria[epoch])


def score_fit(
    inputs: ScoringInput, best_epoch: bool = False, by: str = "calibrated_loss"
) -> FitScores:
    """Score a fit on its test items, at an epoch and a temperature chosen on its bought dev labels.

    Args:
        inputs: One trained model's logits after each epoch, the labels that its budget bought, and
            all of the pilot's labels to score against.
        best_epoch: Whether to score the best epoch on dev, and not the last.
        by: What the best epoch minimises: "accuracy" for the error rate, "loss" for the
            cross-entropy, or "calibrated_loss" for that after a temperature is fitted.

    Returns:
        Its row of scores, its losses by epoch, its results per test item and, given training logits
        of two or more epochs, its data map's coordinates. The row also says whether it `collapsed`
        to one class or `diverged`. If any logit is not finite, there is only the row, with NaN for
        each of `MEASURES` and marked as diverged.
    """
    purchase = inputs.purchase
    held_logits, train_logits = inputs.held_logits, inputs.train_logits
    if not np.isfinite(held_logits).all() or (
        train_logits is not None and not np.isfinite(train_logits).all()
    ):
        return FitScores(dict.fromkeys(MEASURES, np.nan) | {"collapsed": False, "diverged": True})

    rows = purchase.held_rows
    is_dev = (purchase.roles[rows] == Role.DEV) & purchase.is_labelled[rows]
    choice = choose_epoch(held_logits[:, is_dev], purchase.counts[rows[is_dev]], best_epoch, by)
    per_item = score_items(inputs, choice.epoch, choice.temperature, Role.TEST)

    # A start from the probe is epoch 0, which has held-out logits but no training logits.
    trained_epochs = len(held_logits)
    if train_logits is not None:
        trained_epochs = min(len(train_logits), len(held_logits))
    losses = [_epoch_losses(inputs, epoch, is_dev) for epoch in range(-trained_epochs, 0)]
    if not losses:
        losses = [{}]
    predicts_one_class = len(set(held_logits[choice.epoch].argmax(axis=1))) == 1
    values = summarise_item_scores(per_item, inputs.ordinal) | {
        "epoch": choice.epoch + 1 + trained_epochs - len(held_logits),
        "temperature": choice.temperature,
        "dev_criterion": choice.criterion,
        "collapsed": predicts_one_class and len(set(inputs.reference_gold[rows])) > 1,
        "diverged": _has_diverged(losses, class_count=held_logits.shape[2]),
    }
    dynamics = None
    if train_logits is not None and len(train_logits) > 1:
        dynamics = compute_dynamics(train_logits, purchase.gold[purchase.train_rows])
    return FitScores(values, losses, per_item, dynamics, choice.epoch)


def _has_diverged(losses: list[dict[str, float]], class_count: int) -> bool:
    """Say whether the last training loss is above the first, and above twice a uniform guess's.

    Args:
        losses: An entry per epoch, with its `train_loss` in nats. A missing one counts as 0.
        class_count: The number of classes, whose logarithm is the loss of a uniform guess.

    Returns:
        True if both hold, and so False with one epoch or without training losses.
    """
    first = losses[0].get("train_loss", 0.0)
    last = losses[-1].get("train_loss", 0.0)
    return bool(last > max(first, 2 * np.log(class_count)))


def score_items(
    inputs: ScoringInput, epoch: int, temperature: float, role: Role
) -> dict[str, np.ndarray]:
    """Score a fit on each of its dev items, its test items or its holdout items.

    Args:
        inputs: One trained model's logits after each epoch, the labels that its budget bought, and
            all of the pilot's labels.
        epoch: The position of the epoch's logits.
        temperature: What the logits are divided by for the calibrated measures.
        role: Which items to score: the dev, the test or the holdout ones.

    Returns:
        Columns with an entry per item: its `row` in the dataset, its `predicted` and `gold` class,
        its calibrated `log_probs`, and its value on each measure that is a mean over items. The
        `_at_k` measures are against the labels that the budget bought, and NaN for an item that got
        none. The others are against all of the pilot's labels.
    """
    purchase = inputs.purchase
    has_role = purchase.roles[purchase.held_rows] == role
    rows = purchase.held_rows[has_role]
    logits = inputs.held_logits[epoch, has_role]
    predicted = logits.argmax(axis=1)
    log_probs = log_softmax(logits)
    calibrated = log_softmax(logits / temperature)
    if inputs.null_logits is None:
        log_null = log_prior(purchase.targets(inputs.strategy))
    else:
        log_null = log_softmax(inputs.null_logits[has_role])

    counts = inputs.reference[rows]
    human = metrics.label_shares(counts)
    is_bought = purchase.is_labelled[rows]
    bought_counts = purchase.counts[rows]
    bought_shares = bought_counts / np.maximum(bought_counts.sum(axis=1, keepdims=True), 1)
    pvi_at_k = pvi_bits(bought_shares, log_probs, log_null)
    columns = {
        "row": rows,
        "predicted": predicted,
        "gold": classes.resolve_gold(predicted, counts, inputs.reference_gold[rows]),
        "accuracy_at_k": np.where(is_bought, predicted == purchase.gold[rows], np.nan),
        "v_information_bits_at_k": np.where(is_bought, pvi_at_k, np.nan),
        "v_information_bits": pvi_bits(human, log_probs, log_null),
        "v_information_bits_calibrated": pvi_bits(human, calibrated, log_null),
        "log_probs": calibrated,
    }
    for metric in metrics.fit_metrics(inputs.ordinal):
        columns |= metric.new_item_columns(human, calibrated if metric.calibrated else log_probs)
    # The types are narrow, since the paper's study keeps 30,000 of these in memory.
    return {
        name: values.astype(np.float32 if name in _FLOAT_COLUMNS else np.int32)
        for name, values in columns.items()
    }


def summarise_item_scores(per_item: PerItem, is_ordinal: bool) -> dict[str, float]:
    """Reduce a fit's results on the items to its scores in results.csv.

    Args:
        per_item: The fit's columns with an entry per item, from `score_items`.
        is_ordinal: Whether the classes are steps on a scale.

    Returns:
        A score by name for each of `MEASURES`, and on a scale for each of `ORDINAL_MEASURES` too.
        Macro F1 comes from the predicted and true classes, and the others are means that skip NaN.
    """
    scores = {metric.key: metric.score(per_item) for metric in metrics.fit_metrics(is_ordinal)}
    others = [name for name in MEASURES if name not in scores]
    return scores | {name: mean_of_known(per_item[name]) for name in others}


def dev_criterion(logits: np.ndarray, counts: np.ndarray, by: str) -> float:
    """Compute the number by which epochs and recipes are chosen on dev. Lower is better.

    Args:
        logits: The dev items' logits, items × classes.
        counts: Their labels, items × classes.
        by: "accuracy" for the error rate, "loss" for the cross-entropy in nats, or
            "calibrated_loss" for that after a temperature is fitted on these same items.

    Returns:
        The criterion, or NaN if there are no items.
    """
    if not len(counts):
        return np.nan
    if by == "accuracy":
        return float(1 - classes.is_correct_prediction(logits.argmax(axis=1), counts).mean())
    human = metrics.label_shares(counts)
    temperature = fit_temperature(logits, counts) if by == "calibrated_loss" else 1.0
    return float(metrics.cross_entropy_nats(human, log_softmax(logits / temperature)).mean())


def _epoch_losses(inputs: ScoringInput, epoch: int, is_dev: np.ndarray) -> dict[str, float]:
    """Compute one epoch's mean `train_loss` and `dev_loss` in nats, as far as there are logits.

    Args:
        inputs: One trained model's logits after each epoch, and the labels that its budget bought.
        epoch: The epoch's position, counted from the end with -1 for the last, since the held-out
            logits may start one epoch before the training logits.
        is_dev: A mask, over the held-out items, of the dev items that have bought labels.

    Returns:
        The cross-entropies by name. `train_loss` is against the training targets, and missing
        without training logits. `dev_loss` is against the bought labels, uncalibrated, and missing
        without dev items.
    """
    purchase = inputs.purchase
    losses = {}
    if inputs.train_logits is not None:
        log_probs = log_softmax(inputs.train_logits[epoch])
        targets = purchase.targets(inputs.strategy)[: len(purchase.train_rows)]
        loss = metrics.cross_entropy_nats(targets, log_probs)
        losses["train_loss"] = float(loss.mean())
    if is_dev.any():
        counts = purchase.counts[purchase.held_rows[is_dev]]
        losses["dev_loss"] = dev_criterion(inputs.held_logits[epoch, is_dev], counts, "loss")
    return losses
