"""This module chooses a model: its encoder, its layer, and which parts of long texts it reads.

`ModelChoice` chooses all three, for `advise` and a campaign's export.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.estimates import Estimate
from budgetsweep.hashing import hash_uniform
from budgetsweep.learners.checkpoints import Checkpoint
from budgetsweep.learners.encoders import MAX_LENGTH, Encoder
from budgetsweep.learners.lengths import TextEnds, Truncation
from budgetsweep.learners.probe import FixedProbe, Probe, exportable_probe
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.models.chosen import ChosenModel
from budgetsweep.models.shortlist import Entrant
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.answer import ModelScore
from budgetsweep.orders.cross_validation import measure_learning_curve
from budgetsweep.orders.curve import MAX_CHECKED_GROWTH, Curve
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.fine_tuning import FINE_TUNING, FineTuningGain
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares
from budgetsweep.scoring.wording import metric_name

MOST_ITEMS = 2_000
"""Models are compared on this many items at most. More would hardly change the choice."""

_LEAD_SPREAD = 0.1
"""How much an encoder's lead varies from task to task, as a share of the nats that are learnt."""
_MIN_SPREAD_NATS = 0.003
_NEGLIGIBLE_NATS = 0.001
"""An expected gain under this is not worth a slower model, or a change of model."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A candidate is a probe on one layer of one encoder, with one way of reading long texts.

    Attributes:
        encoder: The encoder's path and shape, and what other datasets say of it.
        checkpoint: Its files.
        layer: The layer that the probe reads, or None for the encoder's own pooling.
        ends: The characters that are read at a long text's start and end, or None for its start.
        probe: The probe, on the sample of items that the candidates are compared on.
        log_probs: Its predictions for the sample's random training items, each made without that
            item's labels, as items × classes.
    """

    encoder: Encoder
    checkpoint: Checkpoint
    layer: int | None
    ends: TextEnds | None
    probe: FixedProbe
    log_probs: np.ndarray

    @property
    def compute_per_token(self) -> float:
        """The floating-point operations that a token takes, up to the layer that is read."""
        return self.encoder.flops_per_token(self.layer)


class ModelChoice:
    """A model choice compares encoders by linear classifiers (probes) on the labels, and picks one.

    Each encoder competes at the layer, and with the way of reading long texts, that give it the
    lowest cross-entropy. The winner has the least expected loss, which weighs that measurement
    against how the encoders compared on other datasets. The fewer the labels, the more those count.

    Args:
        data: The labelled items.
        entrants: The encoders to compare.
        goal: The classes or tags on which cross-entropy is measured.
        allows: Tells whether an encoder may be used up to some layer. Its lowest always takes part.
        settled: The choice that was made earlier for the only entrant, whose layer and way of
            reading long texts then stay.

    Attributes:
        chosen: The winning candidate.

    Examples:
        >>> import budgetsweep as bs
        >>> from budgetsweep.learners.checkpoints import find_checkpoint
        >>> files = find_checkpoint("encoder")
        >>> entrant = Entrant(Encoder.of(files), files)
        >>> choice = ModelChoice(bs.load("pilot.csv"), [entrant], Goal("accuracy"))
        >>> 1 <= choice.chosen.layer <= files.depth
        True
    """

    def __init__(
        self,
        data: Annotations,
        entrants: Sequence[Entrant],
        goal: Goal,
        allows: Callable[[Encoder, int | None], bool] = lambda *_: True,
        settled: ChosenModel | None = None,
    ) -> None:
        self._data = data
        self._goal = goal
        self._allows = allows
        self._settled = settled
        sample, rows, counts = comparison_sample(data)
        self._reference = Evidence.without_predictions(Split(sample), rows)
        self._truncations = {
            model.name: Truncation.measure(sample, model, MAX_LENGTH) for _, model in entrants
        }
        by_entrant = [list(self._fit_probes(entrant, counts)) for entrant in entrants]
        self._candidates = [candidate for candidates in by_entrant for candidate in candidates]
        # Each candidate has its loss on the sample, followed by that on each bootstrap resample.
        self._losses = {
            candidate: goal.losses(self._reference, candidate.log_probs)
            for candidate in self._candidates
        }
        self._finalists = [min(candidates, key=self._loss_nats) for candidates in by_entrant]
        guess = log_prior(label_shares(sample.tallies[rows], data.questions), data.questions)
        guessing_loss = goal.losses(self._reference, np.tile(guess, (len(rows), 1)))[0]
        self._learnt_nats = max(guessing_loss - min(map(self._loss_nats, self._finalists)), 0.0)
        self._expected = self._weigh_with_prior()
        least = min(self._expected.values())
        near_best = [
            one for one in self._finalists if self._expected[one] <= least + _NEGLIGIBLE_NATS
        ]
        self.chosen = min(near_best, key=lambda one: (one.compute_per_token, self._expected[one]))

    @cached_property
    def learner(self) -> Probe:
        """A linear classifier on the chosen encoder and layer, for all items, not a sample."""
        return exportable_probe(
            self._data, self.chosen.checkpoint, self.chosen.layer, self.chosen.ends
        )

    @property
    def checkpoints(self) -> list[Checkpoint]:
        """The files of all encoders that were compared."""
        return [finalist.checkpoint for finalist in self._finalists]

    @property
    def cut_share(self) -> float:
        """The share of sampled items that are too long for the chosen encoder to read in full."""
        return self._truncations[self.chosen.checkpoint.name].cut_share

    @property
    def unseats_first(self) -> bool:
        """Whether the winner is better than the first encoder, both as measured and as expected."""
        first = self._finalists[0]
        is_expected = self._expected[self.chosen] < self._expected[first] - _NEGLIGIBLE_NATS
        return is_expected and self._loss_nats(self.chosen) < self._loss_nats(first)

    def describe_challenge(self) -> str:
        """Say whether another encoder has beaten the first, and by how much.

        Returns:
            A sentence. A gain is the difference between the probes, with its 95% interval.
        """
        first, goal = self._finalists[0], self._goal
        if not self.unseats_first:
            return f"None is better than {first.checkpoint.name}, so it stays."
        own, firsts = (goal.scores(self._reference, one.log_probs) for one in (self.chosen, first))
        change = Estimate.from_bootstrap(own - firsts).describe("+z.3f")
        nats = self._loss_nats(first) - self._loss_nats(self.chosen)
        relative_time = self.chosen.compute_per_token / first.compute_per_token
        return (
            f"{self.chosen.checkpoint.name} beats {first.checkpoint.name}. Its probe's held-out "
            f"loss is {nats:.3f} nats lower, and its {metric_name(goal.metric)} differs by "
            f"{change}. It takes {relative_time:.2g} times as long to predict."
        )

    def as_chosen(
        self, chosen_by: Literal["advise", "export"], kept: ChosenModel | None = None
    ) -> ChosenModel:
        """Describe the outcome, as a campaign stores it.

        Args:
            chosen_by: The command that is comparing.
            kept: The model that stays although it was challenged, or None for the winner.

        Returns:
            That model, with the encoders and the number of items that were compared.
        """
        chosen, files = self.chosen, self.chosen.checkpoint
        revision = files.revision if files.is_on_hub else None
        model = kept or ChosenModel(
            chosen_by, files.name, chosen.encoder.path, revision, chosen.layer, chosen.ends
        )
        compared = [finalist.encoder.path for finalist in self._finalists]
        return replace(model, chosen_by=chosen_by, items=len(self._data), compared=compared)

    def expected_lead_nats(self, other: Encoder) -> float:
        """Guess how much lower an encoder's loss would be than the winner's, without trying it.

        Args:
            other: An encoder that was not compared.

        Returns:
            The difference in nats, going by other datasets.
        """
        return float((other.lead - self.chosen.encoder.lead) * self._learnt_nats)

    def advisor(self, tuning: FineTuningGain = FINE_TUNING) -> Advisor:
        """Measure the chosen model's learning curve, and return an advisor on which labels to buy.

        The curve comes from cross-validating a probe, a linear classifier on the frozen encoder.

        Args:
            tuning: What fine-tuning is expected to add to the probe.

        Returns:
            An advisor for the model that `export` trains. It corrects the model's score for having
            been the best of several.
        """
        cut = f"cut after layer {self.chosen.layer} and " if self.chosen.layer else ""
        name = f"{self.chosen.checkpoint.name}, {cut}fine-tuned"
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

    def _fit_probes(self, entrant: Entrant, counts: np.ndarray) -> Iterator[Candidate]:
        """Cross-validate a linear classifier on each upper layer of an encoder, on the sample.

        The layers are those from two thirds of the depth up, or only the model's own pooling if it
        cannot be read by its mean over tokens. If enough texts are too long, each is tried both on
        their starts and on their two ends.

        Args:
            entrant: The encoder.
            counts: People's label counts, as sampled items × classes, with zeros for items that
                must not be trained on.

        Yields:
            A candidate for each layer and way of reading, with its held-out log-probabilities.
        """
        sample, rows, model = self._reference.data, self._reference.rows, entrant.checkpoint
        settled = self._settled
        ways = [settled.ends] if settled else [None, self._truncations[model.name].ends]
        only_layer = settled.layer if settled else None
        for ends in dict.fromkeys(ways):
            probes = exportable_probe(sample, model, only_layer, ends).probes_by_layer(only_layer)
            for layer, probe in probes.items():
                if layer != next(iter(probes)) and not self._allows(entrant.encoder, layer):
                    break
                log_probs = predict_out_of_sample(probe, rows, counts).astype(np.float32)
                yield Candidate(*entrant, layer, ends, probe, log_probs)

    def _weigh_with_prior(self) -> dict[Candidate, float]:
        """Work out each finalist's expected loss, from its measured one and its encoder's lead."""
        losses = np.array([self._losses[finalist] for finalist in self._finalists])
        leads = np.array([finalist.encoder.lead for finalist in self._finalists])
        spread = max(_LEAD_SPREAD * self._learnt_nats, _MIN_SPREAD_NATS)
        expected = expected_losses(losses, leads * self._learnt_nats, spread)
        return dict(zip(self._finalists, expected, strict=True))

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


def expected_losses(losses: np.ndarray, leads: np.ndarray, spread: float) -> np.ndarray:
    """Combine some models' measured losses with a prior on how they differ.

    Only differences matter, so the prior leaves the common level free. Both the prior and the
    measurement's error are taken to be normal, and the result is the posterior mean.

    Args:
        losses: Models × bootstrap weightings of the same items, with the data as it is first.
        leads: How much lower than a common level each model's loss is expected to be beforehand.
        spread: The standard deviation of each of those.

    Returns:
        Each model's expected loss, less the mean over the models.

    Examples:
        The second model looks worse by 0.01, but that is noise beside its expected lead of 0.05.

        >>> noise = np.random.default_rng(0).normal(size=400)
        >>> losses = np.array([np.zeros(401), 0.01 + np.append(0, 0.05 * noise)])
        >>> expected_losses(losses, np.array([0, 0.05]), spread=0.02).round(2).tolist()
        [0.02, -0.02]
    """
    differences = losses - losses.mean(axis=0)
    prior = leads.mean() - leads
    error = np.atleast_2d(np.cov(differences[:, 1:]))
    variance = spread**2 * np.eye(len(losses))
    return prior + variance @ np.linalg.solve(variance + error, differences[:, 0] - prior)


def comparison_sample(data: Annotations) -> tuple[Annotations, np.ndarray, np.ndarray]:
    """Draw the items that models are compared on.

    Args:
        data: The labelled items.

    Returns:
        Up to `MOST_ITEMS` items, the random training items first among those to be drawn. With them
        come the rows of those, which are scored, and the label counts that may be trained on.
    """
    sort_keys = hash_uniform(data.id_hashes, "models") + ~Split(data).is_random_trainable
    sample = data.take(np.sort(np.argsort(sort_keys)[:MOST_ITEMS]))
    split = Split(sample)
    return (
        sample,
        np.flatnonzero(split.is_random_trainable),
        sample.tallies * split.trainable[:, None],
    )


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
