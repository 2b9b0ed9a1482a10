"""What a buyer asks, checked before anything slow happens."""

from fractions import Fraction
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, ValidationError
from scipy.special import entr

from budgetsweep.budgets.prices import Prices, exact_amount
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.data.splits import Split
from budgetsweep.data.texts import exact_copy_keys
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring.classes import is_sole_majority
from budgetsweep.scoring.metric_types import RankingMetric
from budgetsweep.scoring.metrics import AVERAGE_PRECISION, METRICS, check_scale
from budgetsweep.scoring.wording import format_order_money, format_rough_money
from budgetsweep.settings import Flag, NotBool, Section

MIN_PILOT_ITEMS = 100
MIN_FOCUS_ITEMS = 10

_Positive = Annotated[float, Field(gt=0, le=1e15), NotBool]
_Amount = Annotated[float, Field(ge=0, le=1e15), NotBool]
_Gap = Annotated[float, Field(ge=1e-4, lt=1), NotBool]
_Count = Annotated[int, Field(ge=1), NotBool]


class OrderRequest(Section):
    """The fields are the options of `advise`."""

    budget: Annotated[_Positive | None, Flag("TOTAL")] = None
    """New money to spend, on top of the labels that are owned. Only --detect can do without it."""
    label_cost: Annotated[_Positive, Field(ge=1e-9), Flag("PRICE")] = 1.0
    """The price of one label."""
    item_cost: Annotated[_Amount, Flag("PRICE")] = 0.0
    """The price of getting one new item, before any label."""
    currency: Annotated[str, Flag("SIGN")] = ""
    """What to show with amounts, as '$' or EUR."""
    focus: Annotated[str | None, Flag("CLASS")] = None
    """The class that matters most."""
    available_items: Annotated[_Count | None, Flag("N")] = None
    """How many items there are, the pilot's included."""
    machine_cost: Annotated[_Amount | None, Flag("PRICE")] = None
    """The price of a machine label on one new item. Those in the pool are not charged."""
    own_model: bool = False
    """Train a model even if the corrected machine is better."""
    max_labels_per_item: Annotated[_Count | None, Flag("N")] = None
    """The most labels that an item may get, such as your number of annotators."""
    metric: Annotated[str | None, Flag("NAME")] = None
    """The score to improve, such as macro_f1, kl_nats, js_distance, or rps for ratings. The default
    is accuracy, or average_precision with --focus."""
    target: Annotated[_Amount | None, Flag("SCORE")] = None
    """Also say what this score would cost."""
    detect: Annotated[_Gap | None, Flag("GAP")] = None
    """Buy a test set that can tell apart two models whose scores differ by this much. Without
    --budget, nothing else is bought."""
    tolerance: Annotated[_Amount | None, Flag("GAIN")] = None
    """The gain that is not worth paying for. The default is 0.01, or 0.02 for kl_nats."""

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        try:
            return cls(**options)
        except ValidationError as error:
            problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            raise InputError(f'"{name}" is not an option.{did_you_mean(name, cls.model_fields)}')
        message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise InputError(f"--{name.replace('_', '-')} {message} (found {problem['input']!r:.60}).")

    @property
    def prices(self) -> Prices[Fraction]:
        return Prices(exact_amount(self.label_cost), exact_amount(self.item_cost))

    @property
    def metric_or_default(self) -> str:
        return self.metric or ("accuracy" if self.focus is None else AVERAGE_PRECISION)

    @property
    def negligible_gain(self) -> float:
        """The gain that is not worth paying for."""
        if self.tolerance is not None:
            return self.tolerance
        return METRICS[self.metric_or_default].tolerance

    def format_money(self, amount: float | Fraction) -> str:
        return format_order_money(float(amount), self.currency)

    def format_rough_money(self, amount: float) -> str:
        """To two figures, for what is forecast and not billed."""
        return format_rough_money(amount, self.currency)

    def resolve_goal(self, data: Annotations) -> Goal:
        """What to improve. Refuses a question that this pilot cannot answer."""
        metric = self.metric or (AVERAGE_PRECISION if data.tags else self.metric_or_default)
        self._check_metric(metric, data)
        if self.available_items is not None and self.available_items < len(data):
            raise InputError(
                f"--available-items counts the pilot's own {len(data):,} items too, so it cannot "
                f"be {self.available_items:,}. If that many are left to label, give "
                f"{self.available_items + len(data)}."
            )
        if self.budget is None and self.detect is None:
            raise InputError(
                "Give the money to spend with --budget. To size a test set and buy nothing else, "
                "give --detect alone."
            )
        if self.budget is not None and self.budget < self.label_cost:
            raise InputError(
                f"A budget of {self.format_money(self.budget)} buys nothing: one label costs "
                f"{self.format_money(self.label_cost)}. Raise --budget, or check --label-cost."
            )
        data = (
            data.take(np.flatnonzero(Split(data).is_random_trainable))
            if data.drawn or data.splits
            else data
        )
        _check_pilot(data)
        if not data.tags:
            return Goal(metric, None if self.focus is None else _focus(data, self.focus))
        if self.focus is None:
            return goal_for_tags(data, metric)
        _focus(data.tag(tag := require_class_number(data, self.focus)), data.outcomes[tag])
        return Goal(metric, tag, ((tag, 1.0),))

    def _check_metric(self, key: str, data: Annotations) -> None:
        """Refuse a metric that is unknown, or that does not suit the data or the other options."""
        for_one_class = [name for name, metric in METRICS.items() if metric.judges_one_class]
        rankings = [name for name in for_one_class if isinstance(METRICS[name], RankingMetric)]
        losses = [name for name in for_one_class if name not in rankings]
        if data.tags and key not in for_one_class:
            raise InputError(
                f"With tags the metric is {' or '.join(rankings + losses)}, and not {key}."
            )
        if key not in METRICS:
            raise InputError(
                f'--metric "{key}" is not one of {", ".join(METRICS)}.{did_you_mean(key, METRICS)}'
            )
        check_scale(key, data)
        metric = METRICS[key]
        if key in rankings and self.focus is None and not data.tags:
            raise InputError(f"{metric.title} is for one class. Name it with --focus.")
        if self.focus is not None and key not in for_one_class:
            raise InputError(
                f"With a focus class the metric is {' or '.join(rankings)}, or "
                f"{' or '.join(losses)} for that class against the rest. For {key}, leave out "
                "--focus (in Python, focus=None)."
            )
        lowest, highest = metric.bounds[0], max(metric.bounds[1], 1)
        if self.target is not None and self.target > highest:
            raise InputError(
                f"--target {self.target:g} is out of range: {metric.name} lies between {lowest:g} "
                f"and {highest:g}. Write 85% as 0.85."
            )


def goal_for_tags(data: Annotations, metric: str) -> Goal:
    """A tag's loss is divided by its entropy, so that rare ones count. The commonest is first."""
    no, yes = data.tallies[:, ::2], data.tallies[:, 1::2]
    won = (yes > no).sum(axis=0)
    judged = [
        int(n)
        for n in np.argsort(-won, kind="stable")
        if MIN_FOCUS_ITEMS <= won[n] <= len(data) - MIN_FOCUS_ITEMS
    ]
    if not judged:
        raise InputError(
            f"{data.name} is too small to judge: no tag has most people's tick on "
            f"{MIN_FOCUS_ITEMS} items. Label more items first."
        )
    share = yes.sum(axis=0)[judged] / data.counts.sum()
    weights = 1 / (entr(share) + entr(1 - share))
    return Goal(metric, None, tuple(zip(judged, (weights / weights.sum()).tolist(), strict=True)))


def find_class_number(data: Annotations, name: str) -> int | None:
    """Case and spacing do not matter, unless two classes differ in nothing else."""
    alike = [n for n, own in enumerate(data.outcomes) if fold(own) == fold(name)]
    if name in data.outcomes:
        return data.outcomes.index(name)
    return alike[0] if len(alike) == 1 else None


def _check_pilot(data: Annotations) -> None:
    if data.tallies.any(axis=0).sum() < 2:
        raise InputError(
            f"{data.name} has labels of one class only, so there is nothing to learn. Check how "
            "it is read with `budgetsweep inspect`."
        )
    groups = Split(data).groups.max() + 1
    distinct = len(set(exact_copy_keys(data)))
    if distinct < MIN_PILOT_ITEMS:
        raise InputError(
            f"{data.name} is too small to judge: it has {distinct:,} different items to train "
            f"on, and a curve needs at least {MIN_PILOT_ITEMS}. Label more first; 500 to 1,000 "
            "random "
            "items with 3 labels each make a good pilot."
        )
    if groups < 10:
        raise InputError(
            f"{data.name} is too small to judge: its items fall into {groups} groups, and testing "
            "needs at least 10. Choose a finer --group-by, or label items of more groups."
        )


def require_class_number(data: Annotations, name: str) -> int:
    if (focus := find_class_number(data, name)) is None:
        raise InputError(
            f'{data.name} has no class "{name}".{did_you_mean(name, data.outcomes)} Set the focus '
            f"to one of {', '.join(data.outcomes)}."
        )
    return focus


def _focus(data: Annotations, name: str) -> int:
    focus = require_class_number(data, name)
    won = int(is_sole_majority(data.counts, focus).sum())
    if min(won, len(data) - won) < MIN_FOCUS_ITEMS:
        raise InputError(
            f'{data.name} is too small to judge "{name}": that class has the most labels on '
            f"{won:,} of {len(data):,} items, and it takes {MIN_FOCUS_ITEMS} such items and as "
            "many others. Label more items first."
        )
    return focus
