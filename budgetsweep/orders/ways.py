"""This module lists the ways to a classifier, scores them on the same items, and chooses one.

Each way has a score on the pilot as it is, and on each of its bootstrap resamples, so any two can
be compared in pairs. Where a way buys labels, the forecast gain and its error are added to those.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from budgetsweep.budgets.queues import tally_first_labels
from budgetsweep.budgets.simulation import majority_labels
from budgetsweep.budgets.worth import MIN_REPEATED_ITEMS
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.hashing import hash_names
from budgetsweep.orders.answer import BreakEven, Way
from budgetsweep.orders.curve import Curve
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.evidence import BOOTSTRAP_RESAMPLES, Evidence
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_allocation import (
    MixedPurchase,
    list_mixed_purchases,
    price_machine_items,
)
from budgetsweep.orders.machine_evidence import MachineEvidence
from budgetsweep.scoring.metric_types import PlainReference

USUAL_SENT_SHARE = 0.3
"""The share of texts that a hybrid sends to the machine, unless the budget sets another."""
_SHARE_STEPS = 20
_HYBRID_MARGIN = 1.5
"""A hybrid must be better by this many times the tolerance. It is two systems to run, and on small
pilots it looks best more often than it is."""
_MAX_VOLUME = 1e12
_PERSON_DRAWS = 5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A candidate is a way to a classifier, with what is needed to compare it and to order for it.

    Attributes:
        way: The way, without its difference from the one that is recommended.
        scores: Its score on the pilot's items, and then on each resample of them.
        machine: The machine that it uses, if any.
        purchase: The labels that its model learns from, if it learns from a machine's.
    """

    way: Way
    scores: np.ndarray
    machine: MachineEvidence | None = None
    purchase: MixedPurchase | None = None


class WayComparison:
    """A comparison scores every way to a classifier, and chooses the best buy.

    That is the way with the highest score, after a charge for its cost: spending the whole budget
    has to gain the tolerance, and a part of the budget that part of it. Where the labels for sale
    cost less than the budget, their price takes its place.

    Args:
        decision: What to buy from people alone. Its request must have a budget.
        machines: What the pilot shows of each machine.

    Attributes:
        volume: The number of texts to classify: the buyer's, or else the new items that there are.
        today: The score of a model on the labels that are owned, on the pilot and its resamples.
        candidates: People's labels first, and then each machine's ways.
        chosen: The best buy.

    Raises:
        InputError: If the buyer gives a volume, and a machine's price is unknown.
    """

    def __init__(self, decision: Decision, machines: list[MachineEvidence]) -> None:
        self.decision, self.machines = decision, machines
        self._goal, self._money = decision.goal, float(decision.training_budget)
        self._dearest_labels = float(decision.allocator.cost(decision.full_allocation))
        self._scored = decision.evidence.scored_subset
        self._is_scored = np.isin(decision.evidence.rows, self._scored.rows)
        for_sale = decision.allocator.items_for_sale
        self.pool_items = int(for_sale) if for_sale < math.inf else 0
        self.volume = decision.request.volume or self.pool_items
        unpriced = [machine.offer.name for machine in machines if machine.offer.price is None]
        if decision.request.volume and unpriced:
            raise InputError(
                f'--volume needs the price of "{unpriced[0]}" for one text. Give --machine-cost.'
            )

        self._probe_scores = self._goal.scores(self._scored, self._scored.largest_point.log_probs)
        self.today = self._probe_scores + decision.current_score.estimate - self._probe_scores[0]
        self.candidates = [self._people_alone()]
        for machine in machines:
            self.candidates += self._ways_with(machine)
        self.chosen = self._best_at(self.volume)

    @property
    def ways(self) -> list[Way]:
        """Every way, with its paired difference from the chosen one."""
        return [
            replace(
                candidate.way,
                difference=self.gain(candidate.scores, over=self.chosen.scores),
                recommended=candidate is self.chosen,
                ruled_out=self._objection(candidate, self.volume),
            )
            for candidate in self.candidates
        ]

    @cached_property
    def expected_regret(self) -> float:
        """By how much the best buy is expected to beat the chosen way, given the pilot's errors."""
        merits = [self._merits(candidate, self.volume) for candidate in self._eligible(self.volume)]
        return float((np.max(merits, axis=0) - self._merits(self.chosen, self.volume))[1:].mean())

    @property
    def break_even(self) -> BreakEven | None:
        """The least volume at which another way is the best buy, unless the buyer gave a volume."""
        if self.decision.request.volume or not self.chosen.way.cost_per_1000:
            return None
        volume = Curve.find_smallest_size(
            max(self.volume, 1), _MAX_VOLUME, lambda size: self._best_at(size) is not self.chosen
        )
        if volume is None:
            return None
        return BreakEven(math.ceil(volume), self.candidates.index(self._best_at(volume)))

    def gain(self, scores: np.ndarray, over: np.ndarray) -> Estimate:
        """Compare two ways in pairs.

        Args:
            scores: One way's score on the pilot and on each resample.
            over: The other's.

        Returns:
            How much better the first is, whichever way the metric runs.
        """
        return Estimate.from_bootstrap(self._goal.sign * (scores - over) + 0.0)

    def estimate(self, scores: np.ndarray) -> Estimate:
        """Sum a way's scores up.

        Args:
            scores: Its score on the pilot and on each resample.

        Returns:
            The score with its 95% interval, cut to the metric's bounds.
        """
        bounds = vars(Estimate.from_bootstrap(scores)).values()
        return Estimate(*map(self._goal.definition.clip, bounds))

    def batch_scores(self, machine: MachineEvidence, purchase: MixedPurchase) -> np.ndarray:
        """Forecast a model on a batch of machine labels, before any further labels from people.

        Args:
            machine: The machine.
            purchase: The purchase whose batch is meant.

        Returns:
            The score on the pilot and on each resample.
        """
        tested = self._goal.scores(self._scored, self._trained_log_probs(machine))
        tested = tested - self._goal.sign * self.decision.curve.optimism
        return tested + self._with_error(purchase.batch_gain, machine.offer.name)

    # The ways

    def _people_alone(self) -> Candidate:
        """Return the way that buys just what the decision says, which may be nothing."""
        order = self.decision.advice.order
        way = Way(
            use="humans",
            machine="",
            human_labels=order.new_labels + order.extra_labels if order else 0,
            machine_items=0,
            sent_share=0.0,
            cost=order.cost if order else 0.0,
            cost_per_1000=0.0,
            total_cost=order.cost if order else 0.0,
            expected=order.expected if order else self.decision.current_score,
        )
        return Candidate(way, self.today + (self._with_error(order.gain, "") if order else 0))

    def _ways_with(self, machine: MachineEvidence) -> list[Candidate]:
        """List one machine's ways: training on it, with more of people's, a hybrid, and itself.

        Of the batches of machine labels, only the best buy of each kind is listed. A machine that
        is not shown to say anything about people's labels has only the last way.
        """
        trained = [
            self._trained_on(machine, purchase)
            for purchase in list_mixed_purchases(self.decision, machine)
        ]
        ways = []
        for has_people in (False, True):
            if kind := [one for one in trained if bool(one.way.human_labels) == has_people]:
                ways.append(max(kind, key=lambda one: self._merits(one, self.volume)[0]))
        itself = self._machine_itself(machine)
        if machine.machine_trained:
            ways.append(self._hybrid(machine, ways[0] if ways else None, itself))
        return [*ways, itself]

    def _trained_on(self, machine: MachineEvidence, purchase: MixedPurchase) -> Candidate:
        """Return the way that trains a model on a purchase of a machine's labels and people's."""
        scores = self.batch_scores(machine, purchase) + self._with_error(purchase.human_gain, "")
        way = Way(
            use="both",
            machine=machine.offer.name,
            human_labels=purchase.allocation.new_labels + purchase.allocation.extra_labels,
            machine_items=purchase.machine_items,
            sent_share=0.0,
            cost=float(purchase.cost),
            cost_per_1000=0.0,
            total_cost=float(purchase.cost),
            expected=self.estimate(scores),
        )
        return Candidate(way, scores, machine, purchase)

    def _machine_itself(self, machine: MachineEvidence) -> Candidate:
        """Return the way that takes the corrected machine's answers, scored where it gave any."""
        log_probs = machine.corrected_log_probs[self._is_scored]
        measured, comparable = self._score_where_known(machine, log_probs)
        price = machine.offer.price
        way = Way(
            use="machine",
            machine=machine.offer.name,
            human_labels=0,
            machine_items=0,
            sent_share=1.0,
            cost=0.0,
            cost_per_1000=None if price is None else 1_000 * price,
            total_cost=0.0,
            expected=self.estimate(measured),
        )
        return self._priced(Candidate(way, comparable, machine))

    def _hybrid(
        self, machine: MachineEvidence, model: Candidate | None, itself: Candidate
    ) -> Candidate:
        """Return the way in which a model sends the texts that it is least sure of to a machine.

        It sends 30%. If the budget does not pay for the machine on all texts, it sends as many as
        the budget does pay for, in steps of 5%.

        Args:
            machine: The machine.
            model: The way that trains on its labels alone, or None to take today's model.
            itself: The way that sends it every text.
        """
        if model:
            way, forecast, log_probs = model.way, model.scores, self._trained_log_probs(machine)
        else:
            way, forecast, log_probs = itself.way, self.today, self._scored.largest_point.log_probs
        purchase, share = model.purchase if model else None, USUAL_SENT_SHARE
        if itself.way.total_cost > self._money:
            everything = Candidate(replace(way, sent_share=1.0), forecast, machine, purchase)
            for_all_texts = self._total_cost(everything, self.volume) - way.cost
            if for_all_texts:
                steps = math.floor(_SHARE_STEPS * (self._money - way.cost) / for_all_texts)
                share = min(max(steps, 1), _SHARE_STEPS - 1) / _SHARE_STEPS

        questions = machine.data.questions
        sureness = log_probs.reshape(len(log_probs), questions, -1).max(axis=2).sum(axis=1)
        is_sent = sureness <= np.quantile(sureness, share)
        mixed = np.where(is_sent[:, None], machine.corrected_log_probs[self._is_scored], log_probs)
        _, scores = self._score_where_known(machine, mixed)
        scores = scores + (1 - share) * (forecast - self._goal.scores(self._scored, log_probs))
        price = machine.offer.price
        way = replace(
            way,
            use="hybrid",
            sent_share=share,
            cost_per_1000=None if price is None else 1_000 * share * price,
            expected=self.estimate(scores),
        )
        return self._priced(Candidate(way, scores, machine, purchase))

    # Scores

    def _trained_log_probs(self, machine: MachineEvidence) -> np.ndarray:
        """Return the scored items' predictions from the probes on all of a machine's labels."""
        assert machine.machine_trained is not None
        return machine.machine_trained.largest_point.log_probs[self._is_scored]

    def _score_where_known(
        self, machine: MachineEvidence, log_probs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score predictions that need a machine's answer, on the items that it answered.

        Args:
            machine: The machine.
            log_probs: The predictions for all scored items.

        Returns:
            The scores on those items. Then the same, shifted by how much better today's probe does
            on all items than on those, which makes them comparable with the other ways'.
        """
        scored = self._scored
        is_known = machine.labels.known[scored.rows]
        if not is_known.any():
            raise InputError(
                f'"{machine.offer.name}" has labelled none of the items that have several labels '
                "from people, which are the ones that are scored. Have it label those too."
            )
        weights = scored.weights[:, is_known]
        weights = weights / weights.sum(axis=1, keepdims=True)
        known = PlainReference(scored.counts[is_known], scored.gold[is_known], weights)
        scores = self._goal.scores(known, log_probs[is_known])
        probe_scores = self._goal.scores(known, scored.largest_point.log_probs[is_known])
        return scores, scores + self._probe_scores - probe_scores

    def _with_error(self, gain: Estimate, source: str) -> np.ndarray:
        """Turn a forecast gain into a change of score, as it is and with a draw of its error.

        Args:
            gain: The gain with its 95% interval.
            source: The machine whose curve gave it, or "" for people's. Forecasts from one curve
                err together.
        """
        draws = np.random.default_rng(hash_names([source])).normal(size=BOOTSTRAP_RESAMPLES)
        margins = np.where(draws > 0, gain.high - gain.estimate, gain.estimate - gain.low)
        return self._goal.sign * (gain.estimate + np.append(0, draws * margins / 1.96))

    # The choice

    def _priced(self, candidate: Candidate) -> Candidate:
        """Return a copy of a way whose `total_cost` is that of the comparison's volume."""
        total = self._total_cost(candidate, self.volume)
        return replace(candidate, way=replace(candidate.way, total_cost=total))

    def _total_cost(self, candidate: Candidate, volume: float) -> float:
        """Add up what a way costs once, and for classifying some texts.

        A volume that is at least the pool's includes the pool, whose machine labels are not paid
        for twice.
        """
        way, machine = candidate.way, candidate.machine
        if not (machine and way.sent_share):
            return way.cost
        price = machine.offer.price or 0.0
        if volume < self.pool_items:
            return round(way.cost + way.sent_share * volume * price, 9)
        if way.use == "machine":
            for_pool = float(price_machine_items(self.pool_items, self.decision, machine))
            return round(for_pool + (volume - self.pool_items) * price, 9)
        unpaid = max(volume - max(way.machine_items, machine.labelled_pool_items), 0)
        return round(way.cost + way.sent_share * unpaid * price, 9)

    def _merits(self, candidate: Candidate, volume: float) -> np.ndarray:
        """Return a way's scores, signed so that higher is better, less the charge for its cost."""
        cost = self._total_cost(candidate, volume)
        # Money that there is nothing to buy with must not make a dear way look cheap.
        spendable = min(self._money, max(self._dearest_labels, cost))
        spent_share = cost / spendable if spendable else 0.0
        charge = spent_share + (_HYBRID_MARGIN if candidate.way.use == "hybrid" else 0)
        return self._goal.sign * candidate.scores - self.decision.request.negligible_gain * charge

    def _objection(self, candidate: Candidate, volume: float) -> str:
        """Say why a way cannot be recommended for some number of texts, or return ""."""
        if candidate.machine is None:
            return ""
        if not candidate.machine.machine_trained:
            return "not shown to follow people"
        if candidate.way.sent_share and self.decision.request.own_model:
            return "not a model of your own"
        if self._total_cost(candidate, volume) > self._money:
            return "over the budget"
        return "the target is met" if self.decision.target_is_met else ""

    def _eligible(self, volume: float) -> list[Candidate]:
        """List the ways that could be recommended for some number of texts.

        A model that has learnt nothing from people's labels is one only if there is no other.
        """
        people, *others = [one for one in self.candidates if not self._objection(one, volume)]
        return others if others and not self.decision.curve.has_signal else [people, *others]

    def _best_at(self, volume: float) -> Candidate:
        """Find the best buy for some number of texts, and of equally good ones the first."""
        return max(self._eligible(volume), key=lambda one: self._merits(one, volume)[0])


def score_one_person(evidence: Evidence, goal: Goal) -> Estimate | None:
    """Score one of each item's labels against its others, as if that person were a classifier.

    The others are cut to an odd number, so that two classes cannot tie.

    Args:
        evidence: The pilot's tested items.
        goal: The metric, with any one class or tags.

    Returns:
        The mean over five draws of the labels. It is None if under 30 random items have several, or
        if the metric scores probabilities, which a person does not give.
    """
    metric, data = goal.definition, evidence.data
    rows = np.intersect1d(evidence.rows, np.flatnonzero(data.is_random_multi_annotated))
    if len(rows) < MIN_REPEATED_ITEMS:
        return None
    if not metric.counts_answers:
        return None
    items = data.take(rows)
    items = items.with_human_labels(items.labels.before_review.by_people)
    weights = Evidence.without_predictions(evidence.split, rows).weights
    even_depths = items.counts.sum(axis=1) // 2 * 2
    scores = []
    for seed in range(_PERSON_DRAWS):
        person = tally_first_labels(items, np.ones(len(items), dtype=int), seed)
        others = tally_first_labels(items, even_depths, seed) - person
        gold = majority_labels(items, items.counts if items.tags else others, seed)
        scores.append(goal.scores(PlainReference(others, gold, weights), np.log(person + 1e-9)))
    return Estimate.from_bootstrap(np.mean(scores, axis=0, dtype=float).round(5))
