"""More items or more labels? The best way to spend one total from scratch."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from budgetsweep.analysis import choice, wording
from budgetsweep.analysis.arms import Arm, Observations
from budgetsweep.analysis.extrapolation import MIN_SIZES, REACH
from budgetsweep.analysis.metrics import clip_to_range, headroom
from budgetsweep.analysis.options import Offer, Option, offer
from budgetsweep.analysis.scores import score
from budgetsweep.analysis.wording import money
from budgetsweep.errors import InputError


@dataclass(frozen=True)
class Spend:
    """The advice for one total and metric."""

    total: float
    metric: str
    tolerance: float
    currency: str
    sentence: str
    options: tuple[Option, ...] = ()
    """One per policy, with its best strategy and recipe, from the most items to the fewest."""
    recommended: Option | None = None
    """None while an option with more items than the pilot can speak for might be better."""
    could_lose: float | None = None
    """The most by which another policy could be better, at 95% confidence."""
    decisive: bool = False
    """Whether `recommended` is shown to be within tolerance of all others that have a score."""
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.sentence

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """What a notebook shows."""
        printer.text("\n- ".join((self.sentence, *self.notes)))

    def to_json(self) -> dict[str, Any]:
        entry = asdict(self)
        return entry | {"options": list(entry["options"]), "notes": list(self.notes)}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        known = {field.name: entry[field.name] for field in fields(cls)}
        known["options"] = tuple(Option(**option) for option in known["options"])
        known["recommended"] = known["recommended"] and Option(**known["recommended"])
        known["notes"] = tuple(known["notes"])
        return cls(**known)


def advise_spend(
    arms: Sequence[Arm],
    observations: Observations,
    metric: str,
    *,
    total: float,
    label_cost: float,
    item_cost: float,
    available_items: int | None,
    tolerance: float,
    currency: str = "",
) -> Spend:
    """Compare the policies, each on as many items as `total` affords.

    Arms that share policy, strategy and recipe form a learning curve over their items.
    """
    choice.check_question(metric, tolerance)
    if not (0 < total < math.inf and label_cost > 0 and item_cost >= 0):
        raise InputError("The total and label_cost must be above 0, and item_cost at least 0.")
    rows, notes = choice.usable(arms, observations)
    opening = f"With {money(total, currency)}"
    blank = Spend(float(total), metric, float(tolerance), currency, "")
    if not len(rows):
        return replace(blank, sentence=f"{opening}, nothing can be advised.", notes=tuple(notes))

    arms = [arms[row] for row in rows]
    scores = score(observations.of(rows), metric, with_prior=True)
    found = offer(
        arms,
        scores.take(np.arange(len(arms))),
        metric,
        total=total,
        label_cost=label_cost,
        item_cost=item_cost,
        available_items=available_items,
    )
    chosen = _choose(found, total, available_items, tolerance) if found.scored else None
    options = _per_policy(found, chosen)
    learns = choice.beats_prior(scores, metric)
    notes = [
        *([] if learns else [wording.prior_note(metric, scores.seeds)]),
        *_unmeasured_notes(options),
        *wording.seed_notes(scores.seeds),
        *notes,
    ]
    spend = replace(blank, options=options, notes=tuple(notes))

    if beyond := [o for o in options if o.out_of_reach in ("too many items", "too few sizes")]:
        if chosen is not None:
            notes.append(
                f"The best guess within reach is {_expect(found.scored[chosen], metric, currency)}"
                ". That is no reason to prefer it to the options out of reach."
            )
        if available_items is None and beyond[0].out_of_reach == "too many items":
            notes.append(
                f"If you have fewer than {beyond[0].items:,} items to label, set "
                "costs.available_items: the pilot may then be enough."
            )
        text = f"{opening}, {_out_of_reach(beyond, arms)}"
        return replace(spend, sentence=text, notes=tuple(notes))
    if chosen is None:
        reason = "buys fewer items than any budget that was tried" if options else "buys no item"
        return replace(spend, sentence=f"{money(total, currency)} {reason}.")

    best = found.scored[chosen]
    losses = [
        (float(high), option)
        for high, option in zip(found.differences.high[:, chosen], found.scored, strict=True)
        if option.policy != best.policy
    ]
    could_lose = clip_to_range(metric, max((high for high, _ in losses), default=0))
    assert best.estimate is not None and best.low is not None and best.high is not None
    could_lose = min(could_lose, max(headroom(metric, best.low), headroom(metric, best.high)))
    by_how_much = f" by up to {could_lose:.3f}" * (could_lose <= headroom(metric, best.estimate))
    decisive = bool(losses) and could_lose <= tolerance and scores.seeds > 1 and learns
    text = f"{opening}, {'the best choice is' if decisive else 'the best guess is'} "
    text += f"{_expect(best, metric, currency)}."
    if not losses:
        text += " No other policy was measured at this total."
    elif rivals := {option.policy for high, option in losses if high > tolerance}:
        text += (
            f" The pilot cannot tell it from {_listed(o for o in options if o.policy in rivals)}, "
            f"which could be better{by_how_much}."
        )
    else:
        text += f" No other way to spend it is better by more than {could_lose:.3f}."
    if not learns:
        text = (
            f"{opening}, buy nothing yet: no model is shown to beat the class prior, so fix that "
            "before paying for labels."
        )
    elif best.items == available_items and not choice.within(total, best.cost):
        text += f" That labels all the items and leaves {money(total - best.cost, currency)}."
    return replace(spend, sentence=text, recommended=best, could_lose=could_lose, decisive=decisive)


def _choose(found: Offer, total: float, available_items: int | None, tolerance: float) -> int:
    """The best at equal spend. Where the items run out first, less money wins unless beaten."""
    costs = [option.cost if option.items == available_items else total for option in found.scored]
    groups = choice.budgets(np.array(costs), found.differences.gain)
    return choice.first_unbeaten(groups, found.differences, tolerance)


def _per_policy(found: Offer, chosen: int | None) -> tuple[Option, ...]:
    gain = found.differences.gain
    order = sorted(range(len(found.scored)), key=lambda row: (row != chosen, -gain[row, 0]))
    best: dict[str, Option] = {}
    for option in [*(found.scored[row] for row in order), *found.unscored]:
        best.setdefault(option.policy, option)
    return tuple(sorted(best.values(), key=lambda option: (-option.items, option.labels)))


def _expect(option: Option, metric: str, currency: str) -> str:
    assert option.estimate is not None and option.low is not None and option.high is not None
    return (
        f"{wording.priced(option, currency)}, trained on "
        f"{wording.training(option.strategy, option.recipe)}, for "
        f"{wording.expectation(metric, option.estimate, option.low, option.high)}"
        f"{', extrapolated beyond the pilot' if option.extrapolated else ''}"
    )


def _out_of_reach(beyond: list[Option], arms: Sequence[Arm]) -> str:
    """Why these options, the one with the most items first, have no score."""
    pilot = max(arm.items for arm in arms)
    needed = math.ceil(beyond[0].items / REACH)
    if needed <= pilot:
        return (
            f"the sweep cannot say what to buy. Out of reach: {_listed(beyond)}. "
            f"Following a learning curve takes at least {MIN_SIZES} numbers of items, up to "
            "all of the pilot's: list them in sweep.items and rerun."
        )
    return (
        f"the sweep cannot compare budgets from scratch: learning curves are followed to at most "
        f"{REACH} times its {pilot:,} training and dev items. Out of reach: {_listed(beyond)}."
    )


def _unmeasured_notes(options: Sequence[Option]) -> list[str]:
    if small := [option for option in options if option.out_of_reach == "too few items"]:
        return [f"Not compared, since nothing was trained on so few items: {_listed(small)}."]
    return []


def _listed(options: Iterable[Option], most: int = 3) -> str:
    names = [option.describe() for option in options]
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most} other options"]
    return wording.listed(names)
