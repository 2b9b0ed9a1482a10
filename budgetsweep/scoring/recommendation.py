"""This module recommends which of a sweep's replayed budgets to buy.

It names the cheapest budget that nothing beats, and the cheapest that is shown to be enough.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.estimates import Estimate
from budgetsweep.scoring.arms import Arm, Observations
from budgetsweep.scoring.comparison import (
    Differences,
    compare_arms,
    difference_margins,
    score_margins,
)
from budgetsweep.scoring.metric_types import FitMetric
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.scoring.scores import ArmScores, score_arms
from budgetsweep.scoring.wording import (
    PrintableAnswer,
    describe_arm_with_cost,
    describe_score,
    describe_training,
    few_seeds_notes,
    format_cost,
    format_percent,
    how_to_narrow,
    metric_name,
    prior_note,
)

_ROUNDING = 1e-12
_MAX_LOSS_IN_TOLERANCES = 5
"""A choice that could lose more than this many tolerances is no choice."""
_ABOUT_HALF = 0.55


@dataclass(frozen=True)
class Recommendation(PrintableAnswer):
    """A recommendation is the advice for one dataset, model and metric.

    Attributes:
        dataset: The dataset's name.
        model: The model's name.
        metric: The key of the metric that budgets were compared on.
        tolerance: A difference in that metric that is too small to pay for.
        currency: The symbol or code that costs are written with.
        recommended: The cheapest budget that no other beats significantly and by more than the
            tolerance. It is None if no budget could be compared, and so are the numbers below.
        safe: The cheapest budget shown to be within tolerance of every more expensive one, if there
            is one.
        dearest: The dearest budget that was compared, and that the saving is measured against.
        estimate: The score of `recommended`.
        low: The lower end of that score's 95% interval.
        high: The upper end.
        could_lose: The most by which any other arm could be better, at 95% confidence.
        saving: How much less `recommended` costs than `dearest`.
        saving_share: The saving, as a share of the cost of `dearest`.
        beats_prior: Whether any model is shown to be better than always predicting the class prior.
        prior_score: The score of doing that.
        best_score: The best score of any arm.
        test_items: The number of independent items that those are measured on.
        still_improving: Whether the score is still clearly improving at the most expensive budget.
        notes: Sentences on the limits of the advice.
        secondary: Whether an order or a search's winner is the answer, and this only a comparison.
    """

    dataset: str
    model: str
    metric: str
    tolerance: float
    currency: str = ""
    recommended: Arm | None = None
    safe: Arm | None = None
    dearest: Arm | None = None
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    could_lose: float | None = None
    saving: float | None = None
    saving_share: float | None = None
    beats_prior: bool | None = None
    prior_score: float | None = None
    best_score: float | None = None
    test_items: int | None = None
    still_improving: bool = False
    notes: tuple[str, ...] = ()
    secondary: bool = False

    @property
    def expected(self) -> Estimate | None:
        """The recommended budget's score with its 95% interval, or None if none is recommended."""
        if self.estimate is None or self.low is None or self.high is None:
            return None
        return Estimate(self.estimate, self.low, self.high)

    @property
    def sentence(self) -> str:
        """The advice in words: what to buy, how to train, and what to expect and save.

        It says instead that no budget can be recommended, with the notes, if none was compared, or
        gives both scores if no model is shown to beat always predicting the class shares. If
        the choice saves money but could lose too much, it calls the pilot too noisy to choose. A
        `secondary` recommendation names the budget without saying to buy it.
        """
        arm = self.recommended
        if arm is None or self.expected is None:
            return " ".join(("No budget can be recommended.", *self.notes))
        if not self.beats_prior:
            finding = (
                f"This model is not shown to beat the class prior on {metric_name(self.metric)}"
            )
            if self.best_score is None or self.prior_score is None:
                return f"{finding}, so fix the model or the task before paying for labels."
            return (
                f"{finding}: its best has {self.best_score:.3f} against {self.prior_score:.3f}, on "
                f"{self.test_items:,} distinct test items. Do not pay for labels until it does."
            )
        budget = describe_arm_with_cost(arm, self.currency)
        training = describe_training(arm.strategy, arm.recipe)
        score = describe_score(self.metric, self.expected)
        if self.saving and not self._is_possible_loss_small:
            return (
                "The pilot is too noisy to choose among the budgets tried. No other budget "
                f"clearly beats {budget}, but a more expensive one could be much better. With that "
                f"cheap budget and training on {training}, expect {score}."
            )
        if self.secondary:
            text = (
                f"The cheapest budget that no other clearly beats is {budget}, trained on "
                f"{training}: {score}."
            )
        else:
            text = f"Buy {budget} and train on {training}: expect {score}."
        if self.dearest and self.saving and self.saving_share:
            text += (
                f" That costs {format_percent(self.saving_share)} less than "
                f"{describe_arm_with_cost(self.dearest, self.currency)}, "
                f"and scores at most {self.could_lose:.3f} worse."
            )
        return text

    @property
    def _is_possible_loss_small(self) -> bool:
        """Whether the most by which another option could beat the recommended one is small.

        That amount, `could_lose`, must be at most five times the larger of this tolerance and the
        metric's default one. It must also not exceed the distance from the expected score to the
        best that is possible.
        """
        metric = FIT_METRICS.get(self.metric)
        limit = _MAX_LOSS_IN_TOLERANCES * max(self.tolerance, metric.tolerance if metric else 0)
        return (self.could_lose or 0.0) <= min(limit, self.headroom)

    @property
    def headroom(self) -> float:
        """By how much the expected score could still improve. The user's metrics have no end."""
        metric = FIT_METRICS.get(self.metric)
        return metric.headroom(self.estimate or 0.0) if metric else math.inf

    def to_json(self) -> dict[str, Any]:
        """Convert the recommendation to an entry of `recommendations` in summary.json.

        Returns:
            The fields as plain values, and the `sentence`.
        """
        return asdict(self) | {"notes": list(self.notes), "sentence": self.sentence}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        """Read a recommendation back from summary.json.

        Args:
            entry: What `to_json` returned.

        Returns:
            The recommendation.
        """
        return TypeAdapter(cls).validate_python(entry)


def recommend(
    arms: Sequence[Arm],
    observations: Observations,
    metric: FitMetric | str,
    *,
    dataset: str,
    model: str,
    tolerance: float,
    currency: str = "",
    cost_cap: float | None = None,
) -> Recommendation:
    """Recommend the cheapest budget that no other clearly beats. Arms of equal cost are one budget.

    A budget is judged by its best arm. Another arm clearly beats that if it is better by more than
    the tolerance, and significantly so at 95% over all pairs at once.

    Args:
        arms: The options to compare, each a purchase of labels that was trained on in one way.
        observations: Their results on the test items, in the same order, and those of a model that
            always predicts the class prior.
        metric: The metric to compare them on, or a built-in one's key.
        dataset: The dataset's name.
        model: The model's name.
        tolerance: A difference in the metric that is too small to pay for.
        currency: The symbol or code that costs are written with.
        cost_cap: Arms that cost more than this are left out, as are those that diverged.

    Returns:
        The advice. If no arm is left to compare, it recommends none and its notes say why.

    Raises:
        InputError: If budgets cannot be compared on the metric, or the tolerance is negative or not
            finite.
        ValueError: If the observations are of another number of arms, or lack the class prior.
    """
    if not 0 <= tolerance < math.inf:
        raise InputError(f"The tolerance must be a number from 0 up, not {tolerance!r}.")
    if isinstance(metric, str):
        metric = _built_in_metric(metric)
    blank = Recommendation(dataset, model, metric.key, float(tolerance), currency)
    rows, notes = _usable_arms(arms, observations)
    if cost_cap is not None and len(rows):
        lowest_cost = min(arms[row].cost for row in rows)
        rows = rows[[_is_within_cap(arms[row].cost, cost_cap) for row in rows]]
        if not len(rows):
            notes.append(
                f"The cheapest budget tried costs {format_cost(lowest_cost, currency)}, above the "
                f"cap of {format_cost(cost_cap, currency)}. Raise the cap, or try fewer items."
            )
    if not len(rows):
        return replace(blank, notes=tuple(notes))
    with_prior = score_arms(observations.select_arms(rows), metric, with_prior=True)
    return _choose_budget(blank, metric, [arms[row] for row in rows], with_prior, notes)


def _choose_budget(
    blank: Recommendation,
    metric: FitMetric,
    arms: Sequence[Arm],
    with_prior: ArmScores,
    notes: list[str],
) -> Recommendation:
    """Compare the arms, and recommend the cheapest budget that no other clearly beats.

    Arms of equal cost are one budget, which is judged by its best. To beat it clearly is to be
    better significantly and by more than the tolerance.

    Args:
        blank: A recommendation with only its names, metric, tolerance and currency. It is not
            changed.
        metric: What the arms are compared on.
        arms: The options, each a purchase of labels that was trained on in one way. There must be
            at least one.
        with_prior: Their scores, with a last row for a model that always predicts the class prior.
        notes: Sentences to put after the comparison's own notes. The list is not changed.

    Returns:
        A filled-in copy of `blank`. Its `safe` arm, the cheapest that is shown to be within
        tolerance of all dearer ones, is sought only with two or more seeds and an arm that beats
        the class prior.
    """
    tolerance = blank.tolerance
    scores = with_prior.take(np.arange(len(arms)))
    differences = compare_arms(scores, metric.higher_is_better)
    budgets = _group_by_cost(np.array([arm.cost for arm in arms]), differences.gain)
    chosen = _cheapest_unbeaten_arm(budgets, differences, tolerance)
    beats_prior = _beats_prior(with_prior, metric)
    safe = None
    # With one seed the intervals rest on a guess at training noise, which shows nothing.
    if scores.seeds > 1 and beats_prior:
        safe = _cheapest_safe_arm(budgets, differences, tolerance)

    dearest = arms[budgets[-1][0]]
    saving = float(dearest.cost - arms[chosen].cost)
    estimate = scores.estimate[chosen]
    margin = score_margins(scores)[chosen]
    headroom = metric.headroom(estimate - metric.sign * margin)
    advice = replace(
        blank,
        recommended=arms[chosen],
        safe=None if safe is None else arms[safe],
        dearest=dearest,
        estimate=float(estimate),
        low=metric.clip(estimate - margin),
        high=metric.clip(estimate + margin),
        could_lose=float(np.clip(differences.high[:, chosen].max(), 0, headroom)),
        saving=saving,
        saving_share=saving / float(dearest.cost) if saving else 0.0,
        beats_prior=beats_prior,
        prior_score=float(with_prior.estimate[-1]),
        best_score=float(metric.sign * (metric.sign * scores.estimate).max()),
        test_items=scores.items,
        still_improving=beats_prior and _is_still_improving(arms, budgets, differences, tolerance),
    )
    notes = _comparison_notes(advice, len(budgets), scores.seeds) + notes
    chosen_and_prior = with_prior.take(np.array([chosen, len(arms)]))
    if beats_prior and not _beats_prior(chosen_and_prior, metric):
        notes.append("Another model is shown to beat the class prior, but this budget's is not.")
    return replace(advice, notes=tuple(notes))


def _built_in_metric(key: str) -> FitMetric:
    """Look a metric up in `FIT_METRICS`, or raise `InputError` if it is not there."""
    if key not in FIT_METRICS:
        raise InputError(
            f'Budgets cannot be compared on "{key}".{did_you_mean(key, FIT_METRICS)} '
            f"Use a score against the reference: {', '.join(FIT_METRICS)}."
        )
    return FIT_METRICS[key]


def _usable_arms(arms: Sequence[Arm], observations: Observations) -> tuple[np.ndarray, list[str]]:
    """Find the arms whose training did not diverge, which are those with only finite results.

    Args:
        arms: The options, each a purchase of labels that was trained on in one way.
        observations: Their results on the test items, with a row per arm.

    Returns:
        The positions of those arms, and a list with one note on all the others, or empty if there
        are none.

    Raises:
        ValueError: If the observations are of another number of arms.
    """
    if len(arms) != len(observations.values):
        raise ValueError(f"{len(arms)} arms, but observations of {len(observations.values)}")
    is_finite = np.isfinite(observations.values).all(axis=1)
    notes = []
    if not is_finite.all():
        example = arms[int(is_finite.argmin())]
        notes.append(
            f"{(~is_finite).sum()} of {len(arms)} configurations are left out because training "
            f"diverged, such as {example.describe()} with {example.recipe}. Lower the rate."
        )
    return np.flatnonzero(is_finite), notes


def _is_within_cap(cost: float, cap: float) -> bool:
    """Say whether a cost is at most the cap, allowing one part in 10⁹ for rounding error."""
    return cost <= cap * (1 + 1e-9)


def _group_by_cost(costs: np.ndarray, gain: np.ndarray) -> list[list[int]]:
    """Group arms, the options that are compared, into budgets of equal cost up to rounding.

    Within each, the best arm comes first, by `gain` as in `Differences`.

    Args:
        costs: Each arm's cost.
        gain: Arms × arms, where [a, b] is how much better a scores than b.

    Returns:
        For each budget, the cheapest first, the positions of its arms, the best first. Of equally
        good arms the earlier comes first.
    """
    budgets: list[list[int]] = []
    for arm in np.argsort(costs, kind="stable").tolist():
        if budgets and _is_within_cap(costs[arm], costs[budgets[-1][0]]):
            budgets[-1].append(arm)
        else:
            budgets.append([arm])
    return [sorted(arms, key=lambda arm: (-round(gain[arm, 0], 12), arm)) for arms in budgets]


def _clearly_beats(differences: Differences, tolerance: float) -> np.ndarray:
    """Say for each pair of options whether one is better significantly and by enough to matter.

    Args:
        differences: How much better each option scores than each other, with 95% intervals.
        tolerance: The gain in the metric that must be exceeded.

    Returns:
        A square mask. Entry [a, b] is True if the interval of a's gain over b is above 0, and the
        estimated gain is above the tolerance.
    """
    return (differences.low > _ROUNDING) & (differences.gain > tolerance + _ROUNDING)


def _cheapest_unbeaten_arm(
    budgets: list[list[int]], differences: Differences, tolerance: float
) -> int:
    """Find the cheapest budget whose best arm no other arm clearly beats, and return that arm.

    An arm is a purchase of labels that was trained on in one way. Another clearly beats it if its
    gain is significant and above the tolerance. The best arm of all always qualifies.

    Args:
        budgets: The arms' positions in groups of equal cost, the cheapest group first, and in each
            the best arm first.
        differences: How much better each arm scores than each other, with 95% intervals.
        tolerance: A difference in the metric that is too small to pay for.

    Returns:
        The arm's position.
    """
    beaten_by = _clearly_beats(differences, tolerance).T
    return next(arms[0] for arms in budgets if not beaten_by[arms[0]].any())


def _cheapest_safe_arm(
    budgets: list[list[int]], differences: Differences, tolerance: float
) -> int | None:
    """Find the cheapest budget whose best arm is shown to be within tolerance of all dearer arms.

    An arm is a purchase of labels that was trained on in one way. For every dearer arm, the upper
    end of its gain's interval must be at most the tolerance. So must the estimated gain of every
    other arm, cheaper ones too.

    Args:
        budgets: The arms' positions in groups of equal cost, the cheapest group first, and in each
            the best arm first.
        differences: How much better each arm scores than each other, with 95% intervals.
        tolerance: A difference in the metric that is too small to pay for.

    Returns:
        That arm's position, or None if no budget below the dearest qualifies.
    """
    high = differences.high
    for number, arms in enumerate(budgets[:-1]):
        best = arms[0]
        dearer = [arm for dearer_arms in budgets[number + 1 :] for arm in dearer_arms]
        # Past a peak, matching the dearer budgets is not enough: a cheaper one is better.
        shortfall = max(high[dearer, best].max(), differences.gain[:, best].max())
        if shortfall <= tolerance + _ROUNDING:
            return best
    return None


def _beats_prior(with_prior: ArmScores, metric: FitMetric) -> bool:
    """Say whether any trained model is significantly better than predicting the class prior.

    That is a claim about the models that were trained, so their test items decide it. The spread of
    a few seeds says too little, and would hide a gain that every seed shows.

    Args:
        with_prior: Scores with a row for each trained option, and a last one for a model that
            always predicts the classes' overall shares.
        metric: The metric, which says whether higher is better.

    Returns:
        True if a row's gain over the last exceeds its margin, at 95% over all rows at once.
    """
    arms = len(with_prior.per_seed) - 1
    gain = with_prior.estimate[:arms] - with_prior.estimate[arms]
    margin = difference_margins(
        with_prior, np.arange(arms), np.full(arms, arms), training_noise=False
    )
    return bool((metric.sign * gain > margin + _ROUNDING).any())


def _is_still_improving(
    arms: Sequence[Arm], budgets: list[list[int]], differences: Differences, tolerance: float
) -> bool:
    """Say whether the last doubling of the labels clearly gained over half the tolerance.

    Each budget counts by its best arm. The baseline is the best-scoring cheaper budget with at most
    55% of the dearest one's labels, or the best of all cheaper ones if none has so few.

    Args:
        arms: The options, each a purchase of labels that was trained on in one way.
        budgets: Their positions in groups of equal cost, the cheapest group first, and in each the
            best arm first.
        differences: How much better each arm scores than each other, with 95% intervals.
        tolerance: A difference in the metric that is too small to pay for.

    Returns:
        True if the most expensive budget beats the baseline significantly and by over half the
        tolerance, and no arm scores more than the tolerance above it. False with only one budget.
    """
    *cheaper, dearest = (budget[0] for budget in budgets)
    if not cheaper:
        return False
    # On a fine grid the last step alone is too small to show anything.
    baselines = [arm for arm in cheaper if arms[arm].labels <= _ABOUT_HALF * arms[dearest].labels]
    if not baselines:
        baselines = cheaper
    baseline = max(baselines, key=lambda arm: differences.gain[arm, dearest])
    is_near_best = differences.gain[:, dearest].max() <= tolerance
    return bool(is_near_best and _clearly_beats(differences, tolerance / 2)[dearest, baseline])


def _comparison_notes(advice: Recommendation, budgets: int, seeds: int) -> list[str]:
    """Write notes on what a comparison of budgets could not settle.

    Args:
        advice: The recommendation, with its chosen and its dearest budget filled in.
        budgets: The number of distinct costs that were compared.
        seeds: The number of seeds that were run.

    Returns:
        The notes, which may be none. If no model beats the class prior, one says so. Otherwise at
        most one says that a single budget was tried, that a more expensive one could be better, or
        that another is shown to be within tolerance of all dearer ones. One more follows if the
        score is still improving. With fewer than three seeds, a warning of that always comes last.
    """
    chosen, safe, dearest = advice.recommended, advice.safe, advice.dearest
    assert chosen is not None and dearest is not None
    if not advice.beats_prior:
        return [prior_note(advice.metric, seeds), *few_seeds_notes(seeds)]
    notes = []
    if budgets == 1:
        notes.append("Only one budget was tried, so there is nothing to compare it with.")
    elif safe is None and advice.saving:
        could_lose, doubt = advice.could_lose or 0, "One could be much better"
        if could_lose <= advice.headroom:
            doubt = f"One could be better by up to {could_lose:.3f}"
        notes.append(
            f"The pilot cannot tell whether a more expensive budget is better. {doubt}, and the "
            f"tolerance is {advice.tolerance:g}. {how_to_narrow(seeds)}"
        )
    elif safe is not None and safe != chosen:
        safe_budget = describe_arm_with_cost(safe, advice.currency)
        training = describe_training(safe.strategy, safe.recipe)
        notes.append(
            f"The pilot cannot tell {chosen.describe()} from {safe_budget}, trained on "
            f"{training}. That is the safe choice: it is shown to be within {advice.tolerance:g} "
            f"of every more expensive budget. {how_to_narrow(seeds)}"
        )
    if advice.still_improving:
        notes.append(
            f"The curve of {metric_name(advice.metric)} is still improving at the largest budget, "
            f"{dearest.describe()}, so a larger one may do better yet."
        )
    return notes + few_seeds_notes(seeds)
