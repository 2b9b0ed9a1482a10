"""This module chooses a model: its encoder, its layer, and which parts of long texts it reads.

`ModelChoice` chooses all three on the pilot, for `advise` and a campaign's export. A sweep is told
its encoders and compares them by fine-tuning, so `probe_layer` and `choose_ends` settle only the
other two, without looking at an order's goal.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.hashing import hash_uniform
from budgetsweep.learners.checkpoints import NO_MEAN_POOLING_NOTE, Checkpoint
from budgetsweep.learners.defaults import MAX_LENGTH
from budgetsweep.learners.initialization import ProbeInit
from budgetsweep.learners.lengths import TextEnds, Truncation
from budgetsweep.learners.probe import FixedProbe, Probe, exportable_probe
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.answer import ModelScore
from budgetsweep.orders.cross_validation import measure_learning_curve
from budgetsweep.orders.curve import MAX_CHECKED_GROWTH, Curve
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.fine_tuning import FINE_TUNING, FineTuningGain
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring.metrics import cross_entropy_nats, label_shares

log = logging.getLogger(__name__)

MOST_ITEMS = 2_000
"""More would hardly change the choice, and each model has to encode them."""


@dataclass(frozen=True, eq=False)
class Candidate:
    checkpoint: Checkpoint
    layer: int | None
    ends: TextEnds | None
    probe: FixedProbe
    log_probs: np.ndarray
    """For the random training items, each without its own labels."""

    @property
    def compute_per_token(self) -> float:
        """Per token, up to a factor."""
        return (self.layer or self.checkpoint.depth or 12) * self.checkpoint.width**2


class ModelChoice:
    """Each model at its best layer, and then the cheapest within a standard error of the best."""

    def __init__(self, data: Annotations, models: Sequence[Checkpoint], goal: Goal) -> None:
        self._data, self._goal = data, goal
        order = np.argsort(
            hash_uniform(data.id_hashes, "models") + ~Split(data).is_random_trainable
        )
        sample = data.take(np.sort(order[:MOST_ITEMS]))
        split = Split(sample)
        rows, counts = (
            np.flatnonzero(split.is_random_trainable),
            sample.tallies * split.trainable[:, None],
        )
        self._reference = Evidence(split, rows, [], np.empty(0), "")
        self._lengths = {
            model.name: Truncation.measure(sample, model, MAX_LENGTH) for model in models
        }
        self._all = [
            Candidate(
                model,
                layer,
                ends,
                probe,
                predict_out_of_sample(probe, rows, counts).astype(np.float32),
            )
            for model in models
            for ends in dict.fromkeys([None, self._lengths[model.name].ends])
            for layer, probe in exportable_probe(sample, model, None, ends)
            .probes_by_layer()
            .items()
        ]
        self._losses = {own: goal.losses(self._reference, own.log_probs) for own in self._all}
        self._finalists = [
            min((own for own in self._all if own.checkpoint is model), key=self._loss)
            for model in models
        ]
        best = self._losses[min(self._finalists, key=self._loss)]
        behind = {own: self._losses[own] - best for own in self._finalists}
        level = [own for own, gaps in behind.items() if gaps[0] <= gaps[1:].std()]
        self.chosen = min(level, key=lambda own: (own.compute_per_token, self._loss(own)))

    @cached_property
    def learner(self) -> Probe:
        return exportable_probe(
            self._data, self.chosen.checkpoint, self.chosen.layer, self.chosen.ends
        )

    @property
    def cut_share(self) -> float:
        return self._lengths[self.chosen.checkpoint.name].cut_share

    def advisor(self, tuning: FineTuningGain = FINE_TUNING) -> Advisor:
        """For the model that `export` trains."""
        name = self.chosen.checkpoint.name + ", fine-tuned from a probe"
        name += f" on layer {self.chosen.layer}" * bool(self.chosen.layer)
        evidence = replace(measure_learning_curve(self.learner), learner_name=name)
        return Advisor(evidence, fine_tuning=tuning, optimism=self._optimism)

    def model_scores(self, decision: Decision) -> list[ModelScore]:
        """The chosen model first."""
        chosen, goal, reference = self.chosen, self._goal, self._reference
        found = [
            ModelScore(chosen.checkpoint.name, decision.current_score, 0, 0.0, chosen.layer, 1.0)
        ]
        for other in self._finalists:
            if other is not chosen:
                curve = Curve(measure_learning_curve(other.probe), goal, fine_tuning=FINE_TUNING)
                own, theirs = (goal.scores(reference, c.log_probs)[0] for c in (chosen, other))
                now = Estimate(
                    *(float(v + theirs - own) for v in vars(decision.current_score).values())
                )
                worth = cost_to_catch_up(decision, curve, self._loss(other) - self._loss(chosen))
                time = round(other.compute_per_token / chosen.compute_per_token, 2)
                found.append(ModelScore(other.checkpoint.name, now, *worth, other.layer, time))
        return found

    def _loss(self, candidate: Candidate) -> float:
        return float(self._losses[candidate][0])

    def _optimism(self, goal: Goal) -> float:
        """Efron's: what each resample's winner scores there, over its score on the pilot."""
        scores = np.array([goal.scores(self._reference, own.log_probs) for own in self._all])
        luck = goal.sign * (scores - scores[:, :1])
        winners = np.argmin(list(self._losses.values()), axis=0)
        return max(float((luck[winners, np.arange(len(winners))] - luck.mean(axis=0)).mean()), 0.0)


def probe_layer(checkpoint: Checkpoint, requested: int | None) -> int | None:
    """Settle the layer that a sweep's probe reads, without trying any.

    Args:
        checkpoint: The encoder.
        requested: The layer that is wanted, or None for the encoder's usual one.

    Returns:
        The layer, or None for a model that has to keep its own pooling.

    Raises:
        InputError: If the encoder has no such layer.
    """
    layer = ProbeInit.for_checkpoint(checkpoint, requested).layer
    if layer is None:
        log.info(NO_MEAN_POOLING_NOTE, checkpoint.name)
    elif layer > (checkpoint.depth or 0):
        raise InputError(f"models.layer is {layer}, and {checkpoint.name} has {checkpoint.depth}.")
    return layer


def choose_ends(data: Annotations, checkpoint: Checkpoint, max_length: int) -> TextEnds | None:
    """Find out whether a sweep should read both ends of long texts, or only their starts.

    A probe on the encoder's usual layer is cross-validated both ways, on as many characters each,
    and the lower cross-entropy wins.

    Args:
        data: The labelled items.
        checkpoint: The encoder.
        max_length: The tokens that are kept of each text.

    Returns:
        The characters to read at a text's start and at its end, or None to read its start alone.
    """
    ends = Truncation.measure(data, checkpoint, max_length).ends
    if not ends:
        return None
    sample = data.take(np.flatnonzero(Split(data).is_random_trainable)[:MOST_ITEMS])

    def loss_nats(characters: TextEnds) -> float:
        probe = exportable_probe(sample, checkpoint, None, characters)
        log_probs = predict_out_of_sample(probe, np.arange(len(sample)), sample.tallies)
        return float(cross_entropy_nats(label_shares(sample.tallies), log_probs).mean())

    start_only = (sum(ends), 1)
    return ends if loss_nats(start_only) > loss_nats(ends) else None


def cost_to_catch_up(
    decision: Decision, weaker: Curve, nats_behind: float
) -> tuple[int | None, float | None]:
    """The labels and the money that close this gap, read off the weaker model's curve."""
    start, wanted = weaker.measured_size, weaker.exchange_rate * nats_behind
    farthest = MAX_CHECKED_GROWTH * start
    size = weaker.find_smallest_size(
        start, farthest, lambda n: weaker.gain(start, n).estimate >= wanted
    )
    allocator = replace(decision.human_allocator, items_for_sale=math.inf)
    owned = allocator.effective_items(allocator.empty_allocation)
    if size is None or (bought := allocator.cheapest_allocation(owned * size / start)) is None:
        return None, None
    return bought.new_labels + bought.extra_labels, float(allocator.cost(bought))
