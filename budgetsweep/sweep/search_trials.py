"""This module scores a search's trials on their dev items, and prunes the clear losers.

All trials meet the same seeds in the same order, so they are compared item by item. Optuna's own
pruners compare unpaired means, which a small dev set makes far noisier, and take one objective.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from budgetsweep.data.splits import Role
from budgetsweep.estimates import Estimate
from budgetsweep.learners.fits import FitLogits
from budgetsweep.scoring.arms import Observations
from budgetsweep.scoring.comparison import score_margins
from budgetsweep.scoring.fit_scores import score_items
from budgetsweep.scoring.metric_types import FitMetric, PerItem
from budgetsweep.scoring.scores import ArmScores, score_arms
from budgetsweep.store.plan import Point
from budgetsweep.sweep.scoring import PointScorer
from budgetsweep.sweep.search_space import Candidate

PRUNING_SEEDS = (1, 2, 4)
"""The numbers of seeds after which trials may be pruned."""
_CLEAR_STANDARD_ERRORS = 2


@dataclass(eq=False)
class Trial:
    """A trial is one configuration, with the seeds that it has been given so far.

    Attributes:
        candidate: The configuration.
        points: Its point under each of those seeds.
        dev: Its scores on each seed's dev items, as far as they are known.
        facts: How each of those fits ran.
        has_failed: Whether a fit is missing or has no finite score, which a mean over the other
            seeds would hide.
        is_pruned: Whether it was given up on for being clearly behind.
        behind: The trial that it was behind, and its own score less that one's on the same seeds.
        score: Its dev score once it has ended, or NaN if it failed. A pruned trial's is its
            rival's plus that difference, since some folds are easier than others.
    """

    candidate: Candidate
    points: list[Point] = field(default_factory=list)
    dev: list[PerItem] = field(default_factory=list)
    facts: list[dict[str, Any]] = field(default_factory=list)
    has_failed: bool = False
    is_pruned: bool = False
    behind: "tuple[Trial, float] | None" = None
    score: float = math.nan

    @property
    def is_live(self) -> bool:
        """Whether it has neither failed nor been pruned."""
        return not self.has_failed and not self.is_pruned


class TrialJudge:
    """A judge scores the trials of one dataset and model against all of people's labels.

    The labels that a trial bought would reward a high k for nothing.

    Args:
        scorer: The scorer of the plan that has their points.
        metric: What the search optimises.
        groups: Each item's group, whose members are not independent.
    """

    def __init__(self, scorer: PointScorer, metric: FitMetric, groups: np.ndarray) -> None:
        self._scorer = scorer
        self._metric = metric
        self._groups = groups

    def score_new_points(self, trial: Trial) -> None:
        """Add to a trial the dev scores of the seeds that have been trained since the last call.

        Args:
            trial: The trial, which is changed in place.
        """
        for point in trial.points[len(trial.dev) :]:
            scored = self._scorer.scored.get(point)
            if not scored or not scored.scores.per_item:
                trial.has_failed = True
                return
            per_item, facts = self._score(point, Role.DEV)
            if not np.isfinite(per_item[self._metric.item_columns[0]]).all():
                trial.has_failed = True
                return
            trial.dev.append(per_item)
            trial.facts.append(facts)

    def mean_score(self, trial: Trial, seeds: int) -> float:
        """Average a trial's dev score over its first seeds, weighted by their numbers of items.

        Args:
            trial: A trial that has been scored on that many.
            seeds: The number of seeds.

        Returns:
            The mean, in the metric's own unit and direction.
        """
        scores = [self._metric.score(per_item) for per_item in trial.dev[:seeds]]
        return float(np.average(scores, weights=[len(one["row"]) for one in trial.dev[:seeds]]))

    def final_score(self, trial: Trial) -> float:
        """Work out the `score` of a trial, once it and any that it was behind have ended.

        Args:
            trial: The trial.

        Returns:
            Its dev score, or NaN if it failed.
        """
        if trial.has_failed:
            return math.nan
        if not math.isnan(trial.score):
            return trial.score
        if trial.behind and not trial.behind[0].has_failed:
            rival, difference = trial.behind
            return self._metric.clip(self.final_score(rival) + difference)
        return self.mean_score(trial, len(trial.dev))

    def prune(
        self, batch: Sequence[Trial], trials: Sequence[Trial], seeds: int, by_cost: bool
    ) -> None:
        """Mark the trials that are over two standard errors behind the best on the same seeds.

        Args:
            batch: The trials that may be pruned, which are changed in place.
            trials: All of the search's trials, those included.
            seeds: The number of seeds that the batch has been scored on.
            by_cost: Whether cost is an objective too, so that only a trial that costs no more can
                be a rival.
        """
        rivals = [trial for trial in trials if len(trial.dev) >= seeds and not trial.has_failed]
        if not rivals:
            return
        scores = self._paired_scores(
            [trial.dev[:seeds] for trial in rivals], rivals[0].points[:seeds]
        )
        quality, covariance = self._metric.sign * scores.estimate, scores.item_covariance
        costs = np.array([trial.candidate.cost for trial in rivals])
        for trial in [trial for trial in batch if trial.is_live]:
            row = rivals.index(trial)
            is_rival = costs <= costs[row] if by_cost else np.ones(len(rivals), dtype=bool)
            best = int(np.where(is_rival, quality, -np.inf).argmax())
            variance = covariance[row, row] + covariance[best, best] - 2 * covariance[row, best]
            error = math.sqrt(max(variance, 0) + scores.unseen_disagreement_variance)
            if quality[best] - quality[row] > _CLEAR_STANDARD_ERRORS * error + 1e-9:
                trial.is_pruned = True
                trial.behind = rivals[best], float(scores.estimate[row] - scores.estimate[best])

    def holdout_estimate(self, trial: Trial) -> dict[str, float]:
        """Score a trial on the items that were set aside for the winner.

        Args:
            trial: A trial whose fits succeeded under every seed.

        Returns:
            The `estimate` over all seeds, the `low` and `high` ends of its 95% interval, and the
            number of holdout `items`.
        """
        metric = self._metric
        by_seed = [self._score(point, Role.HOLDOUT)[0] for point in trial.points]
        is_known = np.all([np.isfinite(one[metric.item_columns[0]]) for one in by_seed], axis=0)
        by_seed = [{name: column[is_known] for name, column in one.items()} for one in by_seed]
        scores = self._paired_scores([by_seed], trial.points)
        mean, margin = float(scores.estimate[0]), float(score_margins(scores)[0])
        estimate = Estimate(mean, metric.clip(mean - margin), metric.clip(mean + margin))
        return vars(estimate) | {"items": int(is_known.sum())}

    def _paired_scores(
        self, fits: Sequence[Sequence[PerItem]], points: Sequence[Point]
    ) -> ArmScores:
        """Score several trials' fits on the same items, which are those of these points' seeds."""
        seeds = [point.seed for point in points]
        observations = Observations.from_fits(self._metric, fits, seeds, self._groups)
        return score_arms(observations, self._metric)

    def _score(self, point: Point, role: Role) -> tuple[PerItem, dict[str, Any]]:
        """Score a point's dev or holdout items at its chosen epoch, and say how its fit ran."""
        scorer = self._scorer
        scores = scorer.scored[point].scores
        fit = FitLogits.from_bytes(scorer.store.read_fits([point.key])[point.key])
        inputs = scorer.scoring_input(point, fit.held_logits)
        per_item = score_items(inputs, scores.epoch_position, scores.values["temperature"], role)
        for metric in scorer.custom_scores.metrics:
            if metric.name == self._metric.key:
                counts = inputs.reference[per_item["row"]]
                per_item[metric.name] = metric.item_scores(counts, per_item["log_probs"])
        return per_item, fit.facts
