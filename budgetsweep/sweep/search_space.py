"""The configurations that a search chooses among, placed on ordered axes."""

import math
from dataclasses import dataclass
from itertools import product

from budgetsweep.config.schema import Search
from budgetsweep.errors import InputError
from budgetsweep.learners.fits import Recipe
from budgetsweep.sweep.dataset_models import DatasetModel
from budgetsweep.sweep.planner import Allotment, Planner


@dataclass(frozen=True, eq=False)
class Candidate:
    allotment: Allotment
    strategy: str
    recipe: Recipe
    cost: float
    position: dict[str, int]
    """Its index on each axis that has a choice. Axes are ordered, so near means alike."""

    @property
    def name(self) -> str:
        return (
            f"{self.allotment[0].name}, {self.allotment[1]} items, {self.strategy}, {self.recipe}"
        )


def list_candidates(planner: Planner, subject: DatasetModel, settings: Search) -> list[Candidate]:
    """The configurations within the cost cap. A cost is known without training."""
    name, cap = subject.data.name, settings.max_cost or math.inf
    costs = [
        (allotment, planner.mean_cost(name, allotment)) for allotment in planner.allotments[name]
    ]
    if min(cost for _, cost in costs) > cap:
        raise InputError(
            f"search.max_cost is {cap:g}, but the cheapest budget for {name} costs "
            f"{min(cost for _, cost in costs):,.2f}. Raise it, or add smaller sweep.items."
        )
    depth = {
        allotment[0].name: cost / _items_bought(planner, name, allotment)
        for allotment, cost in costs
    }
    rows = [
        (allotment, strategy, recipe, cost)
        for (allotment, cost), strategy, recipe in product(
            costs, planner.config.sweep.strategies, subject.recipes
        )
        if cost <= cap * (1 + 1e-9)
    ]
    values = [
        {
            "policy": (depth[policy.name], policy.name),
            "items": items,
            "strategy": strategy,
            **vars(recipe),
        }
        for (policy, items), strategy, recipe, _ in rows
    ]
    axes = {
        axis: sorted({value[axis] for value in values}, key=lambda v: math.inf if v == "all" else v)
        for axis in values[0]
    }
    axes = {axis: levels for axis, levels in axes.items() if len(levels) > 1}
    return [
        Candidate(*row, {axis: levels.index(value[axis]) for axis, levels in axes.items()})
        for row, value in zip(rows, values, strict=True)
    ]


def _items_bought(planner: Planner, dataset: str, allotment: Allotment) -> float:
    return planner.purchase(dataset, allotment, planner.config.sweep.seeds[0]).label_statistics[
        "items"
    ]
