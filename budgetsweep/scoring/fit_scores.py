"""Everything that is computed from one fit's logits."""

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
"""Test scores, in the order of results.csv. All but the `_at_k` ones are against the reference."""
ORDINAL_MEASURES = tuple(key for key, metric in metrics.FIT_METRICS.items() if metric.ordinal)
"""The further scores of data whose classes are steps on a scale."""


@dataclass(frozen=True, eq=False)
class ScoringInput:
    """What one point of a sweep is scored from."""

    reference: np.ndarray
    """The pilot's counts."""
    reference_gold: np.ndarray
    purchase: Purchase
    strategy: str
    held_logits: np.ndarray
    train_logits: np.ndarray | None = None
    null_logits: np.ndarray | None = None
    """The held rows' logits under a model trained on empty input, to use in place of the prior."""
    ordinal: bool = False


@dataclass(frozen=True, eq=False)
class FitScores:
    values: dict[str, float | bool]
    """Columns of results.csv."""
    epochs: list[dict[str, float]] = field(default_factory=list)
    per_item: dict[str, np.ndarray] = field(default_factory=dict)
    """For the test items, the values behind each measure and the calibrated `log_probs`.
    Empty if the logits are not finite."""
    dynamics: TrainingDynamics | None = None


class EpochChoice(NamedTuple):
    epoch: int
    """From 0."""
    temperature: float
    criterion: float


def choose_epoch(logits: np.ndarray, counts: np.ndarray, best_epoch: bool, by: str) -> EpochChoice:
    """From the dev items' logits after each epoch. Without `best_epoch`, it is the last."""
    candidates = range(len(logits)) if best_epoch and len(counts) else [len(logits) - 1]
    criteria = {epoch: dev_criterion(logits[epoch], counts, by) for epoch in candidates}
    epoch = min(reversed(criteria), key=criteria.__getitem__)
    return EpochChoice(epoch, fit_temperature(logits[epoch], counts), criteria[epoch])


def score_fit(
    inputs: ScoringInput, best_epoch: bool = False, by: str = "calibrated_loss"
) -> FitScores:
    """Score a fit. The epoch and the temperature are chosen on the dev labels that were bought."""
    purchase, held, seen = inputs.purchase, inputs.held_logits, inputs.train_logits
    if not np.isfinite(held).all() or (seen is not None and not np.isfinite(seen).all()):
        return FitScores(dict.fromkeys(MEASURES, np.nan) | {"collapsed": False, "diverged": True})

    rows = purchase.held_rows
    dev = (purchase.roles[rows] == Role.DEV) & purchase.is_labelled[rows]
    dev_labels = held[:, dev], purchase.counts[rows[dev]]
    epoch, temperature, criterion = choose_epoch(*dev_labels, best_epoch, by)
    per_item = score_items(inputs, epoch, temperature, Role.TEST)
    trained = (
        len(held) if seen is None else min(len(seen), len(held))
    )  # a start from the probe is epoch 0
    epochs = [_losses(inputs, number, dev) for number in range(-trained, 0)] or [{}]
    first, last = (epochs[end].get("train_loss", 0.0) for end in (0, -1))
    one_answer = len(set(held[epoch].argmax(axis=1))) == 1
    values = summarise_item_scores(per_item, inputs.ordinal) | {
        "epoch": epoch + 1 + trained - len(held),
        "temperature": temperature,
        "dev_criterion": criterion,
        "collapsed": one_answer and len(set(inputs.reference_gold[rows])) > 1,
        # Twice the loss of a uniform guess, and rising.
        "diverged": bool(last > max(first, 2 * np.log(held.shape[2]))),
    }
    if seen is None or len(seen) < 2:
        return FitScores(values, epochs, per_item)
    return FitScores(
        values, epochs, per_item, compute_dynamics(seen, purchase.gold[purchase.train_rows])
    )


def score_items(
    inputs: ScoringInput, epoch: int, temperature: float, role: Role
) -> dict[str, np.ndarray]:
    """Per-item scores of the held-out items that have this role."""
    purchase = inputs.purchase
    part = purchase.roles[purchase.held_rows] == role
    rows, logits = purchase.held_rows[part], inputs.held_logits[epoch, part]
    counts, predicted = inputs.reference[rows], logits.argmax(axis=1)
    human, raw = metrics.label_shares(counts), log_softmax(logits)
    calibrated = log_softmax(logits / temperature)
    if inputs.null_logits is None:
        null = log_prior(purchase.targets(inputs.strategy))
    else:
        null = log_softmax(inputs.null_logits[part])
    bought = purchase.is_labelled[rows]
    at_k = purchase.counts[rows] / np.maximum(purchase.counts[rows].sum(axis=1, keepdims=True), 1)
    scores = {
        "row": rows,
        "predicted": predicted,
        "gold": classes.resolve_gold(predicted, counts, inputs.reference_gold[rows]),
        "accuracy_at_k": np.where(bought, predicted == purchase.gold[rows], np.nan),
        "v_information_bits_at_k": np.where(bought, pvi_bits(at_k, raw, null), np.nan),
        "v_information_bits": pvi_bits(human, raw, null),
        "v_information_bits_calibrated": pvi_bits(human, calibrated, null),
        "log_probs": calibrated,
    }
    for metric in metrics.fit_metrics(inputs.ordinal):
        scores |= metric.new_item_columns(human, calibrated if metric.calibrated else raw)
    # The paper's study keeps 30,000 of these in memory.
    return {
        name: values.astype(
            np.float32 if name in (*MEASURES, *ORDINAL_MEASURES, "log_probs") else np.int32
        )
        for name, values in scores.items()
    }


def summarise_item_scores(per_item: PerItem, is_ordinal: bool) -> dict[str, float]:
    """Reduce a fit's results on the items to its scores in results.csv.

    Args:
        per_item: What `judge` returned.
        is_ordinal: Whether the classes are steps on a scale.

    Returns:
        A score for each of `MEASURES`, and on a scale for each of `ORDINAL_MEASURES` too.
    """
    scores = {metric.key: metric.score(per_item) for metric in metrics.fit_metrics(is_ordinal)}
    others = [name for name in MEASURES if name not in scores]
    return scores | {name: mean_of_known(per_item[name]) for name in others}


def dev_criterion(logits: np.ndarray, counts: np.ndarray, by: str) -> float:
    """Lower is better."""
    if not len(counts):
        return np.nan
    if by == "accuracy":
        return float(1 - classes.is_correct_prediction(logits.argmax(axis=1), counts).mean())
    human = metrics.label_shares(counts)
    temperature = fit_temperature(logits, counts) if by == "calibrated_loss" else 1.0
    return float(metrics.cross_entropy_nats(human, log_softmax(logits / temperature)).mean())


def _losses(inputs: ScoringInput, epoch: int, dev: np.ndarray) -> dict[str, float]:
    purchase, losses = inputs.purchase, {}
    if inputs.train_logits is not None:
        seen = log_softmax(inputs.train_logits[epoch])
        loss = metrics.cross_entropy_nats(purchase.targets(inputs.strategy), seen)
        losses["train_loss"] = float(loss.mean())
    if dev.any():
        counts = purchase.counts[purchase.held_rows[dev]]
        losses["dev_loss"] = dev_criterion(inputs.held_logits[epoch, dev], counts, "loss")
    return losses
