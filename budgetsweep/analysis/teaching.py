"""Probes on all that has been bought: people's labels at any depth, and a machine's."""

import numpy as np

from budgetsweep.analysis.information import log_prior
from budgetsweep.analysis.metrics import shares
from budgetsweep.analysis.probe import Probe, TrainingSet
from budgetsweep.budgets.worth import noise_share_of, worth
from budgetsweep.data.annotations import MachineLabels

FEWEST_TO_LEARN_FROM = 20


def teach(
    features: np.ndarray, counts: np.ndarray, groups: np.ndarray, machine: np.ndarray | None = None
) -> Probe:
    """Each item counts for what it is worth. `machine` are the targets of those without labels."""
    depth = counts.sum(axis=1)
    targets = counts / np.maximum(depth, 1)[:, None]
    if machine is not None:
        targets = np.where(depth[:, None] > 0, targets, machine)
    human = None if machine is None else counts
    probe = TrainingSet(features, groups).fit(targets, human)
    if depth.max() <= max(depth.min(), 1):
        return probe
    weights = worth(np.maximum(depth, 1), noise_share_of(counts, np.exp(probe.held_out)))
    return TrainingSet(features, groups, weights).fit(targets, human)


def predict_all(features: np.ndarray, counts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Every item's log-probabilities, from the labels of the other groups."""
    rows = np.flatnonzero(counts.any(axis=1))
    if len(rows) < FEWEST_TO_LEARN_FROM:
        return np.full(counts.shape, -np.log(counts.shape[1]))
    probe = teach(features[rows], counts[rows], groups[rows])
    log_model = probe.predict(features)
    log_model[rows] = probe.held_out
    return log_model


class Correction:
    """P(a person's label | the machine's label and confidence), learnt on items that have both."""

    def __init__(self, machine: MachineLabels, counts: np.ndarray) -> None:
        self._classes, self._prior = counts.shape[1], log_prior(shares(counts))
        self._confidences = np.sort(machine.confidence[np.isfinite(machine.confidence)])
        self._probe = None
        self.held_out = np.tile(self._prior, (len(counts), 1))
        """For the items that it was learnt on, each without its own labels."""
        if len(rows := np.flatnonzero(machine.known)) >= FEWEST_TO_LEARN_FROM:
            self._probe = TrainingSet(self._features(machine)[rows], rows).fit(shares(counts[rows]))
            self.held_out[rows] = self._probe.held_out

    def apply(self, machine: MachineLabels) -> np.ndarray:
        """Log-probabilities. An item without a machine label gets the classes' shares."""
        log_model = np.tile(self._prior, (len(machine.label), 1))
        if self._probe:
            log_model[machine.known] = self._probe.predict(self._features(machine)[machine.known])
        return log_model

    def _features(self, machine: MachineLabels) -> np.ndarray:
        """The label, and the label times its confidence's rank, so that any scale will do."""
        known, own = self._confidences, machine.confidence
        rank = np.searchsorted(known, own) + np.searchsorted(known, own, side="right")
        rank = np.where(np.isfinite(own) & bool(len(known)), rank / max(len(known), 1) - 1, 0)
        said = np.eye(self._classes)[machine.label]
        return np.hstack([said, said * rank[:, None]]).astype(np.float32)[:, None]
