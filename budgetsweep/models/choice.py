"""This module chooses a model: its encoder, its layer, and which parts of long texts it reads.

`ModelChoice` chooses all three on the pilot, for `advise` and a campaign's export. A sweep is told
its encoders and compares them by fine-tuning, so `probe_layer` and `choose_ends` settle only the
other two, without looking at an order's goal.
"""

import logging
import math
from collections.abc import Iterator, Sequence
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
"""Models are compared on this many items at most. More would hardly change the choice."""

_ASSUMED_DEPTH = 12
"""An encoder whose config does not give its number of layers is taken to have this many."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A candidate is a probe on one layer of one encoder, with one way of reading long texts.

    Attributes:
        checkpoint: The encoder.
        layer: The layer that the probe reads, or None for the encoder's own pooling.
        ends: The characters that are read at a long text's start and end, or None for its start.
        probe: The probe, on the sample of items that the candidates are compared on.
        log_probs: Its predictions for the sample's random training items, each made without that
            item's labels, as items × classes.
    """

    checkpoint: Checkpoint
    layer: int | None
    ends: TextEnds | None
    probe: FixedProbe
    log_probs: np.ndarray

    @property
    def compute_per_token(self) -> float:
        """Layers × width², which is in proportion to the arithmetic that a token takes.

        The layers are those up to the one that is read, or else all, or 12 if their number is
        unknown.
        """
        return (self.layer or self.checkpoint.depth or _ASSUMED_DEPTH) * self.checkpoint.width**2


class ModelChoice:
    """A model choice compares encoders by linear classifiers (probes) on the labels, and picks one.

    Each encoder competes at the layer, and with the way of reading long texts, that give it the
    lowest cross-entropy. Of those within a standard error of the best, the cheapest to run wins.

    Args:
        data: The labelled items.
        models: The encoders to compare.
        goal: The classes or tags on which cross-entropy is measured.

    Attributes:
        chosen: The winning candidate.

    Example:
        >>> import budgetsweep as bs
        >>> from budgetsweep.learners.checkpoints import find_checkpoint
        >>> encoder = find_checkpoint("encoder")
        >>> choice = ModelChoice(bs.load("pilot.csv"), [encoder], Goal("accuracy"))
        >>> 1 <= choice.chosen.layer <= encoder.depth
        True
    """

    def __init__(self, data: Annotations, models: Sequence[Checkpoint], goal: Goal) -> None:
        self._data = data
        self._goal = goal
        sort_keys = hash_uniform(data.id_hashes, "models") + ~Split(data).is_random_trainable
        sample = data.take(np.sort(np.argsort(sort_keys)[:MOST_ITEMS]))
        split = Split(sample)
        rows = np.flatnonzero(split.is_random_trainable)
        counts = sample.tallies * split.trainable[:, None]
        self._reference = Evidence.without_predictions(split, rows)
        self._truncations = {
            model.name: Truncation.measure(sample, model, MAX_LENGTH) for model in models
        }
        self._candidates = [
            candidate for model in models for candidate in self._fit_probes(model, counts)
        ]
        # Each candidate has its loss on the sample, followed by that on each bootstrap resample.
        self._losses = {
            candidate: goal.losses(self._reference, candidate.log_probs)
            for candidate in self._candidates
        }
        self._finalists = [self._best_candidate(model) for model in models]
        self.chosen = self._cheapest_near_best()

    @cached_property
    def learner(self) -> Probe:
        """A linear classifier on the chosen encoder and layer, for all items, not a sample."""
        return exportable_probe(
            self._data, self.chosen.checkpoint, self.chosen.layer, self.chosen.ends
        )

    @property
    def cut_share(self) -> float:
        """The share of sampled items that are too long for the chosen encoder to read in full."""
        return self._truncations[self.chosen.checkpoint.name].cut_share

    def advisor(self, tuning: FineTuningGain = FINE_TUNING) -> Advisor:
        """Measure the chosen model's learning curve, and return an advisor on which labels to buy.

        The curve comes from cross-validating a probe, a linear classifier on the frozen encoder.

        Args:
            tuning: What fine-tuning is expected to add to the probe.

        Returns:
            An advisor for the model that `export` trains. It corrects the model's score for having
            been the best of several.
        """
        name = f"{self.chosen.checkpoint.name}, fine-tuned from a probe"
        if self.chosen.layer:
            name += f" on layer {self.chosen.layer}"
        evidence = replace(measure_learning_curve(self.learner), learner_name=name)
        return Advisor(evidence, fine_tuning=tuning, optimism=self._selection_optimism)

    def model_scores(self, decision: Decision) -> list[ModelScore]:
        """Describe how each encoder compares with the chosen one.

        Args:
            decision: What to buy with the chosen encoder, with its present score and the prices.

        Returns:
            For each encoder, its score, the further labels and money that it would need to match
            the chosen one, and its prediction time as a multiple of that one's. The chosen one is
            first.
        """
        chosen = self.chosen
        first = ModelScore(
            chosen.checkpoint.name, decision.current_score, 0, 0.0, chosen.layer, 1.0
        )
        rivals = [candidate for candidate in self._finalists if candidate is not chosen]
        return [first, *(self._score_rival(rival, decision) for rival in rivals)]

    def _fit_probes(self, model: Checkpoint, counts: np.ndarray) -> Iterator[Candidate]:
        """Cross-validate a linear classifier on each upper layer of an encoder, on the sample.

        The layers are those from two thirds of the depth up, or only the model's own pooling if it
        cannot be read by its mean over tokens. If enough texts are too long, each is tried both on
        their starts and on their two ends.

        Args:
            model: The encoder.
            counts: People's label counts, as sampled items × classes, with zeros for items that
                must not be trained on.

        Yields:
            A candidate for each layer and way of reading, with its held-out log-probabilities.
        """
        sample, rows = self._reference.data, self._reference.rows
        for ends in dict.fromkeys([None, self._truncations[model.name].ends]):
            probes = exportable_probe(sample, model, None, ends).probes_by_layer()
            for layer, probe in probes.items():
                log_probs = predict_out_of_sample(probe, rows, counts).astype(np.float32)
                yield Candidate(model, layer, ends, probe, log_probs)

    def _best_candidate(self, model: Checkpoint) -> Candidate:
        """Find the layer and way of reading long texts that give an encoder its least loss.

        Args:
            model: One of the encoders that are compared.

        Returns:
            The `Candidate` of that encoder with the lowest mean held-out cross-entropy.
        """
        candidates = [candidate for candidate in self._candidates if candidate.checkpoint is model]
        return min(candidates, key=self._loss_nats)

    def _cheapest_near_best(self) -> Candidate:
        """Choose the encoder that is cheapest to run, of those that are about as good as the best.

        Each competes at its best layer. It is about as good if its held-out cross-entropy exceeds
        the lowest by at most one bootstrap standard error of that difference.

        Returns:
            The one of those candidates with the least layers × width², and of equals the lowest
            loss.
        """
        best_losses = self._losses[min(self._finalists, key=self._loss_nats)]
        near_best = []
        for candidate in self._finalists:
            gaps = self._losses[candidate] - best_losses
            if gaps[0] <= gaps[1:].std():
                near_best.append(candidate)
        return min(near_best, key=lambda near: (near.compute_per_token, self._loss_nats(near)))

    def _score_rival(self, rival: Candidate, decision: Decision) -> ModelScore:
        """Compare an encoder that was not chosen with the chosen one, measuring its learning curve.

        Args:
            rival: That encoder at its best layer, with its held-out predictions.
            decision: What to buy with the chosen encoder, with its present score and the prices.

        Returns:
            Its score, which is the chosen one's with both bounds, shifted by the difference between
            their linear classifiers' scores. With it come the labels and money that it would need
            to catch up, or None if it cannot, and its arithmetic per token as a multiple of the
            chosen one's.
        """
        chosen, goal = self.chosen, self._goal
        curve = Curve(measure_learning_curve(rival.probe), goal, fine_tuning=FINE_TUNING)
        chosen_score = goal.scores(self._reference, chosen.log_probs)[0]
        rival_score = goal.scores(self._reference, rival.log_probs)[0]
        bounds = vars(decision.current_score).values()
        score = Estimate(*(float(bound + rival_score - chosen_score) for bound in bounds))
        nats_behind = self._loss_nats(rival) - self._loss_nats(chosen)
        labels, cost = cost_to_catch_up(decision, curve, nats_behind)
        relative_time = round(rival.compute_per_token / chosen.compute_per_token, 2)
        return ModelScore(rival.checkpoint.name, score, labels, cost, rival.layer, relative_time)

    def _loss_nats(self, candidate: Candidate) -> float:
        """Return the mean held-out cross-entropy of a candidate: one layer of one encoder."""
        return float(self._losses[candidate][0])

    def _selection_optimism(self, goal: Goal) -> float:
        """Estimate how much picking the best encoder and layer flatters the winner's score.

        This is Efron's bootstrap optimism: how much more each resample's winner by cross-entropy
        scores there than on the original items, beyond what the average candidate does.

        Args:
            goal: The metric, and the classes or tags, that the score is on.

        Returns:
            The amount in the units of that metric, which is at least 0.
        """
        scores = np.array(
            [goal.scores(self._reference, candidate.log_probs) for candidate in self._candidates]
        )
        gains = goal.sign * (scores - scores[:, :1])
        winners = np.argmin(list(self._losses.values()), axis=0)
        winners_gains = gains[winners, np.arange(len(winners))]
        return max(float((winners_gains - gains.mean(axis=0)).mean()), 0.0)


def probe_layer(checkpoint: Checkpoint, requested: int | None) -> int | None:
    """Settle the layer that a sweep's linear classifier (probe) reads, without trying any.

    Args:
        checkpoint: The encoder.
        requested: The layer that is wanted, from 1, or None for five sixths of the encoder's depth.

    Returns:
        The layer. For a model that cannot be saved with the mean over its tokens it is None,
        whatever was requested, and a note is logged.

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

    A linear classifier on the encoder's usual layer is cross-validated both ways, on up to 2,000
    items and as many characters each, and the lower cross-entropy wins. Nothing is tried if under
    5% of the items are too long, or the task is multiple choice.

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
        """Cross-validate a linear classifier on the sampled items, with long texts cut in one way.

        Args:
            characters: The numbers of characters that are kept at a text's start and at its end.

        Returns:
            The mean held-out cross-entropy.
        """
        probe = exportable_probe(sample, checkpoint, None, characters)
        log_probs = predict_out_of_sample(probe, np.arange(len(sample)), sample.tallies)
        return float(cross_entropy_nats(label_shares(sample.tallies), log_probs).mean())

    start_only = (sum(ends), 1)
    return ends if loss_nats(start_only) > loss_nats(ends) else None


def cost_to_catch_up(
    decision: Decision, weaker: Curve, nats_behind: float
) -> tuple[int | None, float | None]:
    """Work out what a weaker model would have to buy to be as good as a better one is now.

    The supply of items is taken to be unlimited.

    Args:
        decision: What to buy with the better model, which has the prices and the labels owned.
        weaker: The weaker model's learning curve.
        nats_behind: How much higher the weaker model's cross-entropy is.

    Returns:
        The number of further labels in the cheapest purchase that would do, and its cost. Both are
        None if that would take over 20 times the present data, counted in items with one label
        each, or no purchase gives that much.
    """
    present_size = weaker.measured_size
    needed_gain = weaker.exchange_rate * nats_behind
    needed_size = weaker.find_smallest_size(
        present_size,
        MAX_CHECKED_GROWTH * present_size,
        lambda size: weaker.gain(present_size, size).estimate >= needed_gain,
    )
    if needed_size is None:
        return None, None
    allocator = replace(decision.allocator, items_for_sale=math.inf)
    owned_items = allocator.effective_items(allocator.empty_allocation)
    allocation = allocator.cheapest_allocation(owned_items * needed_size / present_size)
    if allocation is None:
        return None, None
    return allocation.new_labels + allocation.extra_labels, float(allocator.cost(allocation))
