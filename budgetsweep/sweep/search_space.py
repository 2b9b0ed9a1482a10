"""This module lists the configurations that a search chooses among, on ordered axes."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

from budgetsweep.config.schema import Search
from budgetsweep.errors import InputError
from budgetsweep.learners.fits import Recipe
from budgetsweep.sweep.dataset_models import DatasetModel
from budgetsweep.sweep.planner import Allotment, Planner


@dataclass(frozen=True, eq=False)
class Candidate:
    """A candidate is one configuration that a search may try, with every seed.

    Attributes:
        allotment: The policy, and the number of items that it is spent on.
        strategy: The name of the rule that turns the labels into training targets.
        recipe: The hyperparameters.
        cost: The allotment's price, as a mean over seeds.
        position: Its index on each axis that has a choice. Axes are ordered, so near means alike.
    """

    allotment: Allotment
    strategy: str
    recipe: Recipe
    cost: float
    position: dict[str, int]

    @property
    def name(self) -> str:
        """The policy, items, strategy and recipe as text, which identifies a stored trial."""
        policy, items = self.allotment
        return f"{policy.name}, {items} items, {self.strategy}, {self.recipe}"


def list_candidates(
    planner: Planner, dataset_model: DatasetModel, settings: Search
) -> list[Candidate]:
    """List the configurations that are within a search's cost cap, which takes no training.

    Args:
        planner: The sweep's policies, numbers of items, strategies and prices.
        dataset_model: The dataset and the model, with its recipes.
        settings: The config's `search` section.

    Returns:
        A candidate for each combination of a budget (a policy on a number of items) whose mean cost
        is at most `max_cost`, a strategy and a recipe. Without a cap, all budgets count. Each has
        its rank on every axis, where policies are ordered by their cost per item.

    Raises:
        InputError: If even the cheapest budget is over `max_cost`.
    """
    dataset = dataset_model.data.name
    max_cost = settings.max_cost or math.inf
    allotments = planner.allotments[dataset]
    costs = [planner.mean_cost(dataset, allotment) for allotment in allotments]
    if min(costs) > max_cost:
        raise InputError(
            f"search.max_cost is {max_cost:g}, but the cheapest budget for {dataset} costs "
            f"{min(costs):,.2f}. Raise it, or add smaller sweep.items."
        )
    cost_per_item = {}
    affordable = []
    for allotment, cost in zip(allotments, costs, strict=True):
        policy, _ = allotment
        cost_per_item[policy.name] = cost / _count_items_bought(planner, dataset, allotment)
        if cost <= max_cost * (1 + 1e-9):
            affordable.append((allotment, cost))

    combinations = list(product(affordable, planner.config.sweep.strategies, dataset_model.recipes))
    axis_values = [
        {
            "policy": (cost_per_item[policy.name], policy.name),
            "items": items,
            "strategy": strategy,
            **vars(recipe),
        }
        for ((policy, items), _), strategy, recipe in combinations
    ]
    positions = _rank_on_axes(axis_values)
    return [
        Candidate(allotment, strategy, recipe, cost, position)
        for ((allotment, cost), strategy, recipe), position in zip(
            combinations, positions, strict=True
        )
    ]


def _rank_on_axes(configurations: list[dict[str, Any]]) -> list[dict[str, int]]:
    """Replace each configuration's value on each axis by its rank among that axis's values.

    Args:
        configurations: Each one's value by axis, such as "items" or "learning_rate".

    Returns:
        A new dict for each, in order, with ranks from 0 among the axis's distinct values, rising.
        The value "all" ranks last, and axes that have only one value are left out.
    """
    levels_by_axis = {}
    for axis in configurations[0]:
        levels = {configuration[axis] for configuration in configurations}
        if len(levels) > 1:
            levels_by_axis[axis] = sorted(
                levels, key=lambda level: math.inf if level == "all" else level
            )
    return [
        {axis: levels.index(configuration[axis]) for axis, levels in levels_by_axis.items()}
        for configuration in configurations
    ]


def _count_items_bought(planner: Planner, dataset: str, allotment: Allotment) -> float:
    """Count the training and dev items that get a human label, under the sweep's first seed.

    Args:
        planner: The sweep's planner, which draws the labels.
        dataset: The dataset's name.
        allotment: The rule for how many labels each item gets, and the number of items on offer.
    """
    purchase = planner.purchase(dataset, allotment, planner.config.sweep.seeds[0])
    return purchase.label_statistics["items"]
