"""How good the labels would be at any k, beyond the pilot's depth too. Nothing is trained."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from budgetsweep.budgets.forecast_model import fit_mixtures
from budgetsweep.budgets.forecast_panels import simulate_panels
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
# Real items follow no Dirichlet mixture exactly, and more items do not shrink that error. These
# allowances, times `_doubt`, cover the errors that experiments/validate_forecast.py finds.
_MODEL_ERROR = 0.015
_LABELS_MODEL_ERROR = 0.04  # as a share of the labels
_SAVING_MODEL_ERROR = 0.08


@dataclass(frozen=True)
class PolicyForecast:
    name: str
    labels_per_item: Estimate
    agreement: Estimate
    saving: Estimate
    """The share of labels saved against the uniform k, interpolated, that agrees as well."""


@dataclass(frozen=True)
class Forecast:
    """Label quality per k, against a panel of annotators that includes those k."""

    dataset: str
    items: int
    labels_per_item: float
    """In the pilot, on average."""
    panel: int
    agreement: dict[int, Estimate]
    """The chance that the majority of k labels, ties broken at random, is the panel's."""
    js_distance: dict[int, Estimate]
    """Between the distribution of k labels and the panel's."""
    tie_rate: dict[int, Estimate]
    policy: PolicyForecast
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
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
    simulates new items. By default k is 1, 3, 5, 10 and 20, and the policy is UntilLead(3, 15).
    """
    data.refuse_tags("`forecast`")
    ks, policy = _checked_question(k, panel, policy)
    counts = _checked_counts(data)
    if data.drawn:
        counts = _checked_counts(data := data.take(np.flatnonzero(data.is_random_multi_annotated)))
    rng = np.random.default_rng(seed)
    found = simulate_panels(fit_mixtures(counts, _REFITS, rng), ks, panel, policy, rng)

    doubt = _doubt(counts)
    error = doubt * _MODEL_ERROR

    def per_k(values: dict[int, np.ndarray], certain: Iterable[int]) -> dict[int, Estimate]:
        return {k: _interval(values[k], 0 if k in certain else error) for k in ks}

    never_tied = [k for k in ks if k == 1 or (k % 2 and counts.shape[1] == 2)]
    labels = found.policy_labels
    fewest = min(policy.lead, policy.cap)
    return Forecast(
        dataset=data.title,
        items=len(counts),
        labels_per_item=float(counts.sum() / len(counts)),
        panel=int(panel),
        agreement=per_k(found.agreement, certain=[panel]),
        js_distance=per_k(found.js_distance, certain=[panel]),
        tie_rate=per_k(found.tie_rate, certain=never_tied),
        policy=PolicyForecast(
            policy.name,
            _interval(labels, doubt * _LABELS_MODEL_ERROR * labels[0], fewest, policy.cap),
            _interval(found.policy_agreement, error),
            _interval(found.policy_saving, min(doubt, 2) * _SAVING_MODEL_ERROR, least=-np.inf),
        ),
        notes=_notes(counts, doubt, max(*ks, policy.cap), panel),
    )


def _doubt(counts: np.ndarray) -> float:
    """How many times the least model error to allow for.

    Three labels cannot tell items split between two of many classes from clear items with stray
    labels. The fit then takes them for clear, and is too hopeful.
    """
    depths = np.sort(counts.sum(axis=1))[::-1]
    depth = depths[min(_ENOUGH_ITEMS, (depths > 1).sum() // 2) - 1]
    beyond_three = np.sort(counts.sum(axis=0))[:-3].sum() / counts.sum()
    if beyond_three > 0.02:
        return 2 if depth >= 5 else 4 if depth == 4 else 8
    return 1 if depth >= 3 else 4


def _interval(fits: np.ndarray, model_error: float, least: float = 0, most: float = 1) -> Estimate:
    # Measured about the best fit, so that refits which lean to one side widen the interval.
    spread = np.sqrt(np.mean((fits[1:] - fits[0]) ** 2))
    margin = np.hypot(_T_QUANTILE * spread, model_error)
    values = np.clip([fits[0], fits[0] - margin, fits[0] + margin], least, most)
    return Estimate(*np.round(values, 4).tolist())


def _checked_question(k: Any, panel: Any, policy: Any) -> tuple[list[int], UntilLead]:
    def whole(value: Any, least: int, most: int) -> bool:
        return isinstance(value, Integral) and value is not True and least <= int(value) <= most

    if not whole(panel, 2, MAX_PANEL):
        raise InputError(f"panel must be a whole number from 2 to {MAX_PANEL:,}, not {panel!r}.")
    if k is None:
        k = [default for default in DEFAULT_KS if default <= panel]
    ks = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    if wrong := [value for value in ks or [ks] if not whole(value, 1, panel)]:
        raise InputError(
            f"k must be whole numbers from 1 to the panel's size, {panel}, not {wrong[0]!r}. "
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
    """The labelled items and the classes in use, in an order that the file's does not affect."""
    if not isinstance(data, Annotations):
        raise InputError("forecast takes annotations: read yours with budgetsweep.load first.")
    depth = data.counts.sum(axis=1)
    if (repeated := int((depth > 1).sum())) < MIN_REPEATED:
        has = f"only {repeated} items have" if repeated > 1 else "one item has"
        raise InputError(
            f"{data.name}: {has if repeated else 'no item has'} more than one label. One label "
            "per item cannot tell annotators who always agree from annotators who guess, so "
            "there is nothing to forecast from. Have 200 or more random items labelled 3 to 5 "
            f"times each (at least {MIN_REPEATED} are needed)."
        )
    used = [c for c in np.argsort(data.classes) if data.counts[:, c].any()]
    if len(used) < 2:
        raise InputError(
            f'{data.name}: every label is "{data.classes[used[0]]}", so nothing shows how '
            "annotators disagree. Label items of the other classes too."
        )
    return data.counts[depth > 0][:, used].astype(np.int64)


def _notes(counts: np.ndarray, doubt: float, deepest: int, panel: int) -> tuple[str, ...]:
    notes = [SCOPE]
    if doubt > 2:
        notes.append(
            f"The pilot has too few labels per item for {counts.shape[1]} classes, so the "
            "intervals are widened and the estimates may well be too hopeful. Give "
            f"{_ENOUGH_ITEMS} or more random items 5 labels each."
        )
    elif (repeated := int((counts.sum(axis=1) > 1).sum())) < _ENOUGH_ITEMS:
        notes.append(
            f"Only {repeated} items have more than one label, so the forecast leans on the "
            f"model's assumptions. Give {_ENOUGH_ITEMS} or more random items 3 to 5 labels each."
        )
    if 4 * deepest > panel:
        notes.append(
            f"The labels bought are part of the panel of {panel}. Above k = {max(panel // 4, 1)}, "
            "much of their agreement with it is that overlap: raise panel to see past it."
        )
    return tuple(notes)
