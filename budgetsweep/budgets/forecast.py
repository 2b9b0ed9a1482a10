"""This module forecasts how good k labels per item would be, also beyond the pilot's depth.

No classifier is trained: the forecast is about the labels alone.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from budgetsweep.budgets.forecast_model import fit_mixtures
from budgetsweep.budgets.forecast_panels import PanelQuality, simulate_panels
from budgetsweep.budgets.policies import Policy, UntilLead
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate

DEFAULT_KS = (1, 3, 5, 10, 20)
DEFAULT_POLICY = UntilLead(lead=3, cap=15)
MAX_PANEL = 1000
MIN_REPEATED = 20
"""The fewest items with two or more labels from which to forecast."""
SCOPE = "This forecasts the quality of the labels, not of a model trained on them."

_ENOUGH_ITEMS = 200
_REFITS = 39
_T_QUANTILE = 2.02  # 97.5% of Student's t, for a spread measured on that many refits
_MANY_CLASSES_SHARE = 0.02
"""A pilot has many classes if more than this share of its labels is outside the top three."""
# Real items follow no Dirichlet mixture exactly, and more items do not shrink that error. These
# allowances, times `_model_error_factor`, cover the errors that
# experiments/validate_forecast.py finds.
_MODEL_ERROR = 0.015
_LABELS_MODEL_ERROR = 0.04  # as a share of the labels
_SAVING_MODEL_ERROR = 0.08


@dataclass(frozen=True)
class PolicyForecast:
    """A policy forecast says what an `UntilLead` policy would cost and achieve.

    Attributes:
        name: The policy's name.
        labels_per_item: The mean number of labels that it would buy.
        agreement: The probability that the majority of those labels is the panel's.
        saving: The share of labels saved against the uniform k, interpolated, that agrees as well.
    """

    name: str
    labels_per_item: Estimate
    agreement: Estimate
    saving: Estimate


@dataclass(frozen=True)
class Forecast:
    """A forecast gives the quality of k labels, against a panel of annotators that includes them.

    Attributes:
        dataset: The pilot's title.
        items: The number of the pilot's items that the forecast rests on.
        labels_per_item: Their mean number of labels.
        panel: The number of annotators whose labels are taken as the truth.
        agreement: By k, the probability that the majority of k labels is the panel's. Ties are
            broken at random.
        js_distance: By k, the Jensen–Shannon distance between k labels and the panel's.
        tie_rate: By k, the probability that k labels have no single majority.
        policy: The same for an adaptive policy.
        notes: Sentences on the forecast's limits.
    """

    dataset: str
    items: int
    labels_per_item: float
    panel: int
    agreement: dict[int, Estimate]
    js_distance: dict[int, Estimate]
    tie_rate: dict[int, Estimate]
    policy: PolicyForecast
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        """Convert the forecast to what `forecast --json` prints.

        Returns:
            The fields as plain values, with each k as a string.
        """
        entry = asdict(self)
        for name in ("agreement", "js_distance", "tie_rate"):
            entry[name] = {str(k): interval for k, interval in entry[name].items()}
        return entry | {"notes": list(self.notes)}


def forecast(
    data: Annotations,
    k: int | Iterable[int] | None = None,
    panel: int = 100,
    *,
    policy: Policy | None = None,
    seed: int = 0,
) -> Forecast:
    """Predict label quality at each k, and what an `UntilLead` policy would cost and save.

    A few labels per item cannot be replayed to answer this: a sample agrees with a shallow pilot
    mostly because it is much of that pilot. This fits how items' label distributions vary, and
    simulates new items. No classifier is trained.

    Args:
        data: The pilot. At least 20 of its items need two or more labels. If it records how items
            were drawn, only those count that were drawn at random and have several labels.
        k: The numbers of labels per item to forecast, none above `panel`. The default is those of
            1, 3, 5, 10 and 20 that fit.
        panel: The number of annotators whose labels are taken as the truth, from 2 to 1,000.
        policy: The `UntilLead` policy to forecast, which buys an item's labels until one class
            leads. The default is `UntilLead(3, 15)`, with its cap cut to `panel`.
        seed: The seed of the fits and the simulation.

    Returns:
        By k, the agreement with the panel's majority, the distance from its labels and the rate of
        ties, and the policy's labels per item, agreement and saving. Each has a 95% interval.

    Raises:
        InputError: If an argument has the wrong type or is out of range, or the pilot has tags, one
            class or too few items with two labels.

    Examples:
        >>> import budgetsweep as bs
        >>> result = bs.forecast(bs.load("pilot.csv"), k=[1, 9])
        >>> result.agreement[1].estimate < result.agreement[9].estimate
        True
        >>> result.policy.name
        'UntilLead(lead=3, cap=15)'
    """
    if not isinstance(data, Annotations):
        raise InputError("forecast takes annotations: read yours with budgetsweep.load first.")
    data.refuse_tags("`forecast`")
    ks, policy = _checked_ks_and_policy(k, panel, policy)
    counts = _checked_counts(data)
    if data.drawn:
        data = data.take(np.flatnonzero(data.is_random_multi_annotated))
        counts = _checked_counts(data)
    rng = np.random.default_rng(seed)
    quality = simulate_panels(fit_mixtures(counts, _REFITS, rng), ks, panel, policy, rng)
    error_factor = _model_error_factor(counts)
    model_error = error_factor * _MODEL_ERROR

    def estimates_by_k(values: dict[int, np.ndarray], exact_ks: list[int]) -> dict[int, Estimate]:
        """Turn one simulated measure into an estimate with a 95% interval for each k asked for.

        Args:
            values: By k, the measure under the best-fitting mixture and then under each refit.
            exact_ks: The ks at which the measure holds whatever the mixture, so that their
                intervals get no allowance for a wrong model.

        Returns:
            The estimates by k, within 0 and 1.
        """
        return {k: _estimate_from_fits(values[k], 0 if k in exact_ks else model_error) for k in ks}

    never_tied = [k for k in ks if k == 1 or (k % 2 == 1 and counts.shape[1] == 2)]
    return Forecast(
        dataset=data.title,
        items=len(counts),
        labels_per_item=float(counts.sum() / len(counts)),
        panel=int(panel),
        agreement=estimates_by_k(quality.agreement, exact_ks=[panel]),
        js_distance=estimates_by_k(quality.js_distance, exact_ks=[panel]),
        tie_rate=estimates_by_k(quality.tie_rate, exact_ks=never_tied),
        policy=_policy_forecast(policy, quality, error_factor),
        notes=_forecast_notes(counts, error_factor, max(*ks, policy.cap), panel),
    )


def _policy_forecast(
    policy: UntilLead, quality: PanelQuality, error_factor: float
) -> PolicyForecast:
    """Add 95% intervals to a policy's simulated labels per item, agreement and saving.

    Args:
        policy: The rule that was simulated, which buys an item's labels until one class leads. It
            gives the name, and the bounds on the labels per item.
        quality: The simulation's results, under the best-fitting mixture and then each refit.
        error_factor: A number from 1 to 8 that multiplies the intervals' allowance for a wrong
            mixture model. For the saving it counts as at most 2.

    Returns:
        The policy's mean labels per item, how often their majority is that of all annotators, and
        the share of labels saved against a uniform k that agrees as often, which may be negative.
    """
    labels_error = error_factor * _LABELS_MODEL_ERROR * quality.policy_labels[0]
    saving_error = min(error_factor, 2) * _SAVING_MODEL_ERROR
    min_labels = min(policy.lead, policy.cap)
    return PolicyForecast(
        policy.name,
        _estimate_from_fits(quality.policy_labels, labels_error, min_labels, policy.cap),
        _estimate_from_fits(quality.policy_agreement, error_factor * _MODEL_ERROR),
        _estimate_from_fits(quality.policy_saving, saving_error, minimum=-np.inf),
    )


def _model_error_factor(counts: np.ndarray) -> float:
    """Choose by how much, from 1 to 8 times, to widen the allowance for a wrong mixture model.

    Three labels cannot tell items split between two of many classes from clear items with stray
    labels. The fit then takes them for clear, and is too hopeful.

    A pilot has many classes if over 2% of its labels are outside the three commonest. Its typical
    number of labels is that of the item with the 200th most, or of the middle one of the items with
    several labels if that is more.

    Args:
        counts: The pilot's labels, items × classes.

    Returns:
        With few classes, 1 for typically three or more labels, and else 4. With many classes, 2 for
        five or more labels, 4 for four, and else 8.
    """
    depths = np.sort(counts.sum(axis=1))[::-1]
    typical_depth = depths[min(_ENOUGH_ITEMS, (depths > 1).sum() // 2) - 1]
    share_beyond_three_classes = np.sort(counts.sum(axis=0))[:-3].sum() / counts.sum()
    if share_beyond_three_classes <= _MANY_CLASSES_SHARE:
        return 1 if typical_depth >= 3 else 4
    if typical_depth >= 5:
        return 2
    return 4 if typical_depth == 4 else 8


def _estimate_from_fits(
    values: np.ndarray, model_error: float, minimum: float = 0, maximum: float = 1
) -> Estimate:
    """Build a 95% interval around the best fit's value, from how far the refits' values lie.

    The margin combines their spread with `model_error`. The ends are cut to the two bounds.

    Args:
        values: One measure under the best-fitting mixture, and then under each refit.
        model_error: An allowance for a wrong model, in the measure's unit. The margin is the root
            of the sum of its square and that of the refits' own margin.
        minimum: The lowest value that is possible.
        maximum: The highest one.

    Returns:
        The first value and its interval, all cut to the bounds and rounded to four decimals.
    """
    best = values[0]
    # It is measured about the best fit, so that refits which lean to one side widen the interval.
    spread = np.sqrt(np.mean((values[1:] - best) ** 2))
    margin = np.hypot(_T_QUANTILE * spread, model_error)
    clipped = np.clip([best, best - margin, best + margin], minimum, maximum)
    return Estimate(*np.round(clipped, 4).tolist())


def _is_integer_between(value: Any, minimum: int, maximum: int) -> bool:
    """Say whether a value is an integer other than True, and within these inclusive bounds."""
    return isinstance(value, Integral) and value is not True and minimum <= int(value) <= maximum


def _checked_ks_and_policy(k: Any, panel: Any, policy: Any) -> tuple[list[int], UntilLead]:
    """Check `forecast`'s arguments, and fill in their defaults.

    Args:
        k: One or several numbers of labels per item, or None for those of 1, 3, 5, 10 and 20 that
            do not exceed `panel`.
        panel: The number of annotators whose labels are taken as the truth.
        policy: An `UntilLead`, or None for a lead of 3 and a cap of 15, or of `panel` if less.

    Returns:
        The distinct ks in rising order, and the policy.

    Raises:
        InputError: If `panel` is not a whole number from 2 to 1,000, there is no k or one is not a
            whole number from 1 to `panel`, or the policy is not exactly an `UntilLead` or has a cap
            above `panel`.
    """
    if not _is_integer_between(panel, 2, MAX_PANEL):
        raise InputError(f"panel must be a whole number from 2 to {MAX_PANEL:,}, not {panel!r}.")
    if k is None:
        k = [default for default in DEFAULT_KS if default <= panel]
    ks = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    invalid = [value for value in ks if not _is_integer_between(value, 1, panel)]
    if invalid or not ks:
        example = invalid[0] if invalid else ks
        raise InputError(
            f"k must be whole numbers from 1 to the panel's size, {panel}, not {example!r}. "
            f"For a larger k, raise panel (to at most {MAX_PANEL:,})."
        )
    if policy is None:
        policy = UntilLead(DEFAULT_POLICY.lead, min(DEFAULT_POLICY.cap, panel))
    if type(policy) is not UntilLead:
        raise InputError(
            f"Only UntilLead can be forecast, not {getattr(policy, 'name', policy)}. "
            "For uniform budgets, give k."
        )
    if policy.cap > panel:
        raise InputError(
            f"{policy.name} may buy more labels than the panel's {panel}. Lower its cap, or "
            "raise panel."
        )
    return sorted({int(value) for value in ks}), policy


def _checked_counts(data: Annotations) -> np.ndarray:
    """Extract the label counts that a forecast is fitted on, and check that they are enough.

    Args:
        data: The pilot. It is not changed.

    Returns:
        People's labels, as the items that have any × the classes that occur, sorted by name.

    Raises:
        InputError: If fewer than 20 items have two or more labels, or all labels are of one class.
    """
    depth = data.counts.sum(axis=1)
    repeated_items = int((depth > 1).sum())
    if repeated_items < MIN_REPEATED:
        if repeated_items == 0:
            items_have = "no item has"
        elif repeated_items == 1:
            items_have = "one item has"
        else:
            items_have = f"only {repeated_items} items have"
        raise InputError(
            f"{data.name}: {items_have} more than one label. One label "
            "per item cannot tell annotators who always agree from annotators who guess, so "
            "there is nothing to forecast from. Have 200 or more random items labelled 3 to 5 "
            f"times each (at least {MIN_REPEATED} are needed)."
        )
    # The classes are sorted, so that their order in the file cannot change the forecast.
    used_classes = [column for column in np.argsort(data.classes) if data.counts[:, column].any()]
    if len(used_classes) < 2:
        raise InputError(
            f'{data.name}: every label is "{data.classes[used_classes[0]]}", so nothing shows how '
            "annotators disagree. Label items of the other classes too."
        )
    return data.counts[depth > 0][:, used_classes].astype(np.int64)


def _forecast_notes(
    counts: np.ndarray, error_factor: float, largest_k: int, panel: int
) -> tuple[str, ...]:
    """Write the forecast's scope, and warn of a thin pilot or of a k too near the panel's size.

    Args:
        counts: The pilot's labels, items × classes.
        error_factor: By how many times, from 1 to 8, the allowance for a wrong model was widened.
        largest_k: The most labels per item that the forecast covers, the policy's cap included.
        panel: The number of annotators whose labels are taken as the truth.

    Returns:
        One to three notes. The first says that labels are forecast, and no model. The next warns of
        too few labels per item if `error_factor` is above 2, or else if under 200 items have
        several labels. The last comes if `largest_k` is above a quarter of the panel.
    """
    notes = [SCOPE]
    repeated_items = int((counts.sum(axis=1) > 1).sum())
    if error_factor > 2:
        notes.append(
            f"The pilot has too few labels per item for {counts.shape[1]} classes, so the "
            "intervals are widened and the estimates may well be too hopeful. Give "
            f"{_ENOUGH_ITEMS} or more random items 5 labels each."
        )
    elif repeated_items < _ENOUGH_ITEMS:
        notes.append(
            f"Only {repeated_items} items have more than one label, so the forecast leans on the "
            f"model's assumptions. Give {_ENOUGH_ITEMS} or more random items 3 to 5 labels each."
        )
    if 4 * largest_k > panel:
        notes.append(
            f"The labels bought are part of the panel of {panel}. Above k = {max(panel // 4, 1)}, "
            "much of their agreement with it is that overlap: raise panel to see past it."
        )
    return tuple(notes)
