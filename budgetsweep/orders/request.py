"""This module holds what a buyer asks for, and checks it before anything slow happens."""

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
"""A learning curve needs this many different items to train on."""
MIN_FOCUS_ITEMS = 10
"""A class or tag can be judged if it has the most labels on this many items, and not on as many."""
_MIN_GROUPS = 10
MODEL_LIMITS = ("max_megabytes", "max_milliseconds", "minutes")
"""These options bear only on the choice of encoder."""

_Positive = Annotated[float, Field(gt=0, le=1e15), NotBool]
_Amount = Annotated[float, Field(ge=0, le=1e15), NotBool]
_Gap = Annotated[float, Field(ge=1e-4, lt=1), NotBool]
_Count = Annotated[int, Field(ge=1), NotBool]


class PilotTooSmallError(InputError):
    """The labelled items are too few, or too alike, to work an order out from."""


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
    machine_cost: Annotated[_Amount | list[_Amount] | None, Flag("PRICE")] = None
    """The price of a machine label on one new item, for each --machine in turn. Those in the pool
    are not charged."""
    own_model: Annotated[bool, Flag(opposite="--no-own-model")] = False
    """Classify with a model of your own alone, even if the corrected machine is better."""
    volume: Annotated[Annotated[_Count, Field(le=10**15)] | None, Flag("N")] = None
    """How many texts will be classified. The default is the pool's."""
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
    max_megabytes: Annotated[_Positive | None, Flag("MB")] = None
    """The largest that the model's files may be."""
    max_milliseconds: Annotated[_Positive | None, Flag("MS")] = None
    """The longest that the model may take for a text on this machine, in batches."""
    minutes: Annotated[_Amount | None, Flag("N")] = None
    """The computing time to spend on finding a better model."""

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Build a request, and report a bad option in the words of the command line.

        Args:
            **options: Values for the request's fields.

        Returns:
            The request.

        Raises:
            InputError: If an option is unknown, or its value is not allowed.

        Examples:
            >>> request = OrderRequest.from_options(budget=300, label_cost=0.08, currency="$")
            >>> request.metric_or_default, request.format_money(request.prices.cost(0, 100))
            ('accuracy', '$8')
        """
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
        """The prices of a label and of a new item, as exact fractions."""
        return Prices(exact_amount(self.label_cost), exact_amount(self.item_cost))

    @property
    def metric_or_default(self) -> str:
        """The key of the metric that was asked for, or else of the default.

        The default is average precision if there is a focus class, and otherwise accuracy.
        """
        if self.metric:
            return self.metric
        return "accuracy" if self.focus is None else AVERAGE_PRECISION

    @property
    def negligible_gain(self) -> float:
        """The gain that is not worth paying for: `tolerance`, or else the metric's default."""
        if self.tolerance is not None:
            return self.tolerance
        return METRICS[self.metric_or_default].tolerance

    def format_money(self, amount: float | Fraction) -> str:
        """Write an amount in the request's currency.

        Args:
            amount: The amount.

        Returns:
            Words such as "$12.50" or "$8", or without a currency "12.50 units".
        """
        return format_order_money(float(amount), self.currency)

    def format_rough_money(self, amount: float) -> str:
        """Write an amount that is forecast and not billed, in the request's currency.

        Args:
            amount: The amount.

        Returns:
            The amount to two significant figures, such as "$1,200".
        """
        return format_rough_money(amount, self.currency)

    def check_task(self, data: Annotations) -> None:
        """Check the budget, the metric and the focus against a task, which needs no labels yet.

        Args:
            data: The items, with their classes or tags.

        Raises:
            InputError: If the options do not fit together, or do not fit the task.
        """
        self._check_metric(self.metric_for(data), data)
        self._check_amounts(len(data))
        if self.focus is not None:
            require_class_number(data, self.focus)

    def metric_for(self, data: Annotations) -> str:
        """Name the metric for a task.

        Args:
            data: The items, with their classes or tags.

        Returns:
            The key of the one that was asked for, or of the default, which tags change.
        """
        return AVERAGE_PRECISION if data.tags and not self.metric else self.metric_or_default

    def resolve_goal(self, data: Annotations) -> Goal:
        """Check the request against a pilot, and work out what it asks to improve.

        The default metric is accuracy, or average precision with a focus class or tags. Only the
        pilot's random training items count towards its size.

        Args:
            data: The pilot, which is the labelled data that the buyer owns.

        Returns:
            The metric, with the number of any focus class. In a multi-label task it also has the
            focus tag alone, or else all tags that at least 10 items have and 10 lack.

        Raises:
            InputError: If the options do not fit together or do not fit the pilot, or if the pilot
                is too small to answer.
        """
        self.check_task(data)
        metric = self.metric_for(data)
        if len(data) and (data.drawn or data.splits):
            data = data.take(np.flatnonzero(Split(data).is_random_trainable))
        _check_pilot_size(data)
        if self.focus is None:
            return goal_for_tags(data, metric) if data.tags else Goal(metric)
        if not data.tags:
            return Goal(metric, _require_judgeable_class(data, self.focus))
        tag = require_class_number(data, self.focus)
        _require_judgeable_class(data.tag(tag), data.outcomes[tag])
        return Goal(metric, focus=tag, tags=((tag, 1.0),))

    def _check_amounts(self, pilot_items: int) -> None:
        """Check the request's budget and its number of available items.

        Args:
            pilot_items: The number of items that the buyer owns.

        Raises:
            InputError: If `available_items` is under that number, if there is neither a budget nor
                `detect`, or if the budget is under the price of one label.
        """
        if self.available_items is not None and self.available_items < pilot_items:
            raise InputError(
                f"--available-items counts the pilot's own {pilot_items:,} items too, so it cannot "
                f"be {self.available_items:,}. If that many are left to label, give "
                f"{self.available_items + pilot_items}."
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

    def _check_metric(self, key: str, data: Annotations) -> None:
        """Check that a metric exists, and that it suits the data and the other options.

        Args:
            key: The metric's key, such as "accuracy".
            data: The pilot.

        Raises:
            InputError: If the metric is unknown, needs ordered classes that the data lacks, cannot
                score one class although there are tags or a focus, or ranks one class although
                there is neither. Also if the target score is above both 1 and the metric's upper
                bound.
        """
        one_class_metrics = [name for name, metric in METRICS.items() if metric.judges_one_class]
        rankings = [name for name in one_class_metrics if isinstance(METRICS[name], RankingMetric)]
        losses = [name for name in one_class_metrics if name not in rankings]
        if data.tags and key not in one_class_metrics:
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
        if self.focus is not None and key not in one_class_metrics:
            raise InputError(
                f"With a focus class the metric is {' or '.join(rankings)}, or "
                f"{' or '.join(losses)} for that class against the rest. For {key}, leave out "
                "--focus (in Python, focus=None)."
            )
        lowest = metric.bounds[0]
        highest = max(metric.bounds[1], 1)
        if self.target is not None and self.target > highest:
            raise InputError(
                f"--target {self.target:g} is out of range: {metric.name} lies between {lowest:g} "
                f"and {highest:g}. Write 85% as 0.85."
            )


def goal_for_tags(data: Annotations, metric: str) -> Goal:
    """Build the goal of a multi-label task, from the tags that have enough items to be judged.

    A tag is judged if most people ticked it on at least 10 items, and did not on at least 10. Its
    loss is weighted by the inverse of its entropy, so that rare tags count too.

    Args:
        data: The multi-label pilot.
        metric: The metric's key.

    Returns:
        The metric with each judged tag's number and weight, the commonest tag first. The weights
        add up to 1.

    Raises:
        InputError: If no tag can be judged.
    """
    no_counts, yes_counts = data.tallies[:, ::2], data.tallies[:, 1::2]
    items_with_tag = (yes_counts > no_counts).sum(axis=0)
    judged_tags = [
        int(tag)
        for tag in np.argsort(-items_with_tag, kind="stable")
        if MIN_FOCUS_ITEMS <= items_with_tag[tag] <= len(data) - MIN_FOCUS_ITEMS
    ]
    if not judged_tags:
        raise PilotTooSmallError(
            f"{data.name} is too small to judge: no tag has most people's tick on "
            f"{MIN_FOCUS_ITEMS} items. Label more items first."
        )
    tick_shares = yes_counts.sum(axis=0)[judged_tags] / data.counts.sum()
    inverse_entropies = 1 / (entr(tick_shares) + entr(1 - tick_shares))
    weights = (inverse_entropies / inverse_entropies.sum()).tolist()
    return Goal(metric, tags=tuple(zip(judged_tags, weights, strict=True)))


def find_class_number(data: Annotations, name: str) -> int | None:
    """Look up a class or tag by name.

    Args:
        data: The dataset.
        name: The name. Case and spacing do not matter, unless two classes differ in nothing else.

    Returns:
        The number of the class or tag, or None if no single one has that name.
    """
    if name in data.outcomes:
        return data.outcomes.index(name)
    matches = [
        number for number, outcome in enumerate(data.outcomes) if fold(outcome) == fold(name)
    ]
    return matches[0] if len(matches) == 1 else None


def require_class_number(data: Annotations, name: str) -> int:
    """Look up the focus class or tag by name, and refuse a name that the data does not have.

    Args:
        data: The dataset.
        name: The name, which is matched as by `find_class_number`.

    Returns:
        The number of the class or tag.

    Raises:
        InputError: If no single class or tag has that name.
    """
    number = find_class_number(data, name)
    if number is None:
        raise InputError(
            f'{data.name} has no class "{name}".{did_you_mean(name, data.outcomes)} Set the focus '
            f"to one of {', '.join(data.outcomes)}."
        )
    return number


def _require_judgeable_class(data: Annotations, name: str) -> int:
    """Look up a class by name, and check that it has enough items to be scored on.

    Args:
        data: The pilot, or one tag of it.
        name: The class's name.

    Returns:
        The class's number.

    Raises:
        InputError: If no single class has that name, or if fewer than 10 items have the class or
            fewer than 10 lack it. An item has it if it has more labels than any other class.
    """
    number = require_class_number(data, name)
    items = int(is_sole_majority(data.counts, number).sum())
    if min(items, len(data) - items) < MIN_FOCUS_ITEMS:
        raise PilotTooSmallError(
            f'{data.name} is too small to judge "{name}": that class has the most labels on '
            f"{items:,} of {len(data):,} items, and it takes {MIN_FOCUS_ITEMS} such items and as "
            "many others. Label more items first."
        )
    return number


def _check_pilot_size(data: Annotations) -> None:
    """Check that the labelled items are enough to measure a learning curve on.

    Raises:
        InputError: If they have labels of fewer than two classes, fewer than 100 different texts,
            or fewer than 10 groups. A group is items that must share a fold.
    """
    if data.tallies.any(axis=0).sum() < 2:
        raise PilotTooSmallError(
            f"{data.name} has labels of one class only, so there is nothing to learn. Check how "
            "it is read with `budgetsweep inspect`."
        )
    groups = Split(data).groups.max() + 1
    distinct_items = len(set(exact_copy_keys(data)))
    if distinct_items < MIN_PILOT_ITEMS:
        raise PilotTooSmallError(
            f"{data.name} is too small to judge: it has {distinct_items:,} different items to "
            f"train on, and a curve needs at least {MIN_PILOT_ITEMS}. Label more first; 500 to "
            "1,000 random items with 3 labels each make a good pilot."
        )
    if groups < _MIN_GROUPS:
        raise PilotTooSmallError(
            f"{data.name} is too small to judge: its items fall into {groups} groups, and testing "
            f"needs at least {_MIN_GROUPS}. Choose a finer --group-by, or label items of more "
            "groups."
        )
