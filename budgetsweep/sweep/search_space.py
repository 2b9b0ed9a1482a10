"""This module describes the configurations that a search chooses among, and suggests the next."""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution
from optuna.trial import TrialState, create_trial

from budgetsweep.budgets.policies import Uniform
from budgetsweep.config.schema import Search
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import Recipe
from budgetsweep.store.optuna_file import interval, listed_distributions
from budgetsweep.sweep.dataset_models import DatasetModel
from budgetsweep.sweep.planner import Allotment, Planner

_RANDOM_STARTUP_TRIALS = 10
_MAX_DRAWS = 1_000
"""After this many random draws that were all tried already, a space counts as exhausted."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A candidate is one configuration that a search may try.

    Attributes:
        allotment: The policy, and the number of items that it is spent on.
        strategy: The name of the rule that turns the labels into training targets.
        recipe: The hyperparameters.
        cost: The allotment's price, as a mean over seeds.
    """

    allotment: Allotment
    strategy: str
    recipe: Recipe
    cost: float

    @property
    def name(self) -> str:
        """The policy, items, strategy and recipe as text, which identifies a stored trial."""
        policy, items = self.allotment
        return f"{policy.name}, {items} items, {self.strategy}, {self.recipe}"


class SearchSpace:
    """A search space is the grid of a config's lists within the cost cap, times its ranges.

    Args:
        planner: The sweep's policies, numbers of items, strategies and prices.
        dataset_model: The dataset and the model, with its recipes and ranges.
        max_cost: The most that a budget may cost, or None.

    Attributes:
        grid: A candidate for each combination of listed values, with each range at its high end.
        ranges: The hyperparameters that are drawn from an interval, by name.
        distributions: Each axis that has a choice, as Optuna describes it.

    Raises:
        InputError: If even the cheapest budget is over `max_cost`.
    """

    def __init__(
        self, planner: Planner, dataset_model: DatasetModel, max_cost: float | None
    ) -> None:
        dataset = dataset_model.data.name
        costs = [(one, planner.mean_cost(dataset, one)) for one in planner.allotments[dataset]]
        affordable = [(one, cost) for one, cost in costs if cost <= (max_cost or cost) * (1 + 1e-9)]
        if not affordable:
            raise InputError(
                f"search.max_cost is {max_cost:g}, but the cheapest budget for {dataset} costs "
                f"{min(cost for _, cost in costs):,.2f}. Raise it, or add smaller sweep.items."
            )
        self.grid = [
            Candidate(allotment, strategy, recipe, cost)
            for (allotment, cost), strategy, recipe in product(
                affordable, planner.strategies, dataset_model.recipes
            )
        ]
        self.ranges = dataset_model.ranges
        self._all_items = planner.items_on_offer(dataset)
        self._grid_values = list(map(self._values, self.grid))
        self._listed = listed_distributions(self._grid_values)
        self.distributions = self._listed | {
            name: interval(span.low, span.high, span.log) for name, span in self.ranges.items()
        }

    @property
    def size(self) -> int | None:
        """The number of configurations, or None if there is a range."""
        return None if self.ranges else len(self.grid)

    def parameters(self, candidate: Candidate) -> dict[str, Any]:
        """Describe a candidate as a trial's parameters.

        Args:
            candidate: A configuration in this space.

        Returns:
            Its value on each axis that has a choice. Only a uniform policy has a `k`.
        """
        values = self._values(candidate)
        return {axis: values[axis] for axis in self.distributions if axis in values}

    def find(self, name: str, parameters: Mapping[str, Any]) -> Candidate:
        """Look up the configuration of a stored trial in this space.

        Args:
            name: The configuration's name.
            parameters: The trial's parameters, which have the values of the ranges.

        Returns:
            The configuration.
        """
        candidates = (self._with_ranges(candidate, parameters) for candidate in self.grid)
        return next(candidate for candidate in candidates if candidate.name == name)

    def nearest(
        self, parameters: Mapping[str, Any], tried: Collection[str] = ()
    ) -> Candidate | None:
        """Find the configuration that comes closest to a sampler's suggestion.

        A suggestion may fall between listed values, be over the cost cap, or be tried already.

        Args:
            parameters: A value for each axis.
            tried: The names of configurations to leave out.

        Returns:
            The nearest on the listed axes, with the ranges' values as they are suggested, or None
            if all such are tried.
        """

        def squared_distance(row: int) -> float:
            """Return how far a point of the grid is from the suggestion, with axes scaled to 1."""
            values = self._grid_values[row]
            return sum(
                _distance(distribution, values[axis], parameters[axis]) ** 2
                for axis, distribution in self._listed.items()
                if axis in values and axis in parameters
            )

        rows = sorted(range(len(self.grid)), key=squared_distance)
        candidates = (self._with_ranges(self.grid[row], parameters) for row in rows)
        return next((candidate for candidate in candidates if candidate.name not in tried), None)

    def draw(self, seed: int, tried: Collection[str]) -> Candidate | None:
        """Draw a configuration at random, with every listed value as likely as the others.

        Args:
            seed: The seed of the draw.
            tried: The names of configurations to leave out.

        Returns:
            The configuration, or None if there is no other.
        """
        rng = np.random.default_rng(seed)
        if not self.ranges:
            untried = [candidate for candidate in self.grid if candidate.name not in tried]
            return untried[rng.integers(len(untried))] if untried else None
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        for _ in range(_MAX_DRAWS):
            drawn = study.ask({name: self.distributions[name] for name in self.ranges}).params
            candidate = self._with_ranges(self.grid[rng.integers(len(self.grid))], drawn)
            if candidate.name not in tried:
                return candidate
        return None

    def _with_ranges(self, candidate: Candidate, parameters: Mapping[str, Any]) -> Candidate:
        """Return a point of the grid with the values that some parameters have for the ranges."""
        drawn = {name: parameters[name] for name in self.ranges}
        return replace(candidate, recipe=replace(candidate.recipe, **drawn))

    def _values(self, candidate: Candidate) -> dict[str, Any]:
        """Return a candidate's value on every axis, with "all" items as their number."""
        policy, items = candidate.allotment
        values: dict[str, Any] = {"policy": policy.name}
        if type(policy) is Uniform:
            values = {"policy": "Uniform", "k": policy.k}
        values["items"] = self._all_items if items == "all" else items
        return values | {"strategy": candidate.strategy} | vars(candidate.recipe)


class Suggester:
    """A suggester asks a search's sampler for configurations, and tells it how they did.

    The sampler works on a study in memory, in which each suggestion is replaced by the
    configuration that was really tried. The built-in samplers are seeded by the trial's number, so
    a search that is resumed goes on as an unbroken one would.

    Args:
        space: The configurations.
        settings: The config's `search` section.
        directions: Whether to maximise or to minimise each objective.
    """

    def __init__(self, space: SearchSpace, settings: Search, directions: Sequence[Any]) -> None:
        self._space = space
        self._settings = settings
        self._storage = optuna.storages.InMemoryStorage()
        self._study = optuna.create_study(storage=self._storage, directions=directions)
        if not isinstance(settings.sampler, str):
            self._study.sampler = deepcopy(settings.sampler)
        self._trial_ids: dict[str, int] = {}

    def suggest(self) -> Candidate | None:
        """Choose a configuration that has not been tried, and count it as running.

        Returns:
            The configuration, or None if all have been tried.

        Raises:
            InputError: If the user's sampler cannot work on this space.
        """
        space, tried = self._space, self._trial_ids
        seed = int(digest(self._settings.seed, len(tried))[:7], 16)
        if self._settings.sampler == "random":
            candidate = space.draw(seed, tried)
            if candidate:
                self.take_up(candidate)
            return candidate
        if self._settings.sampler == "guided":
            self._study.sampler = optuna.samplers.TPESampler(
                seed=seed,
                multivariate=True,
                n_startup_trials=_RANDOM_STARTUP_TRIALS,
                constant_liar=True,
            )
        try:
            suggestion = self._study.ask(space.distributions).params
        except ValueError as error:
            raise InputError(
                f"search.sampler cannot choose among {', '.join(space.distributions)}: {error}"
            ) from None
        candidate = space.nearest(suggestion, tried) or space.draw(seed, tried)
        if candidate:
            self._set_last_trial(candidate)
        return candidate

    def take_up(self, candidate: Candidate) -> None:
        """Count a configuration as running, though the sampler has not suggested it now.

        Args:
            candidate: The configuration.
        """
        self._study.add_trial(create_trial(state=TrialState.RUNNING))
        self._set_last_trial(candidate)

    def tell(self, candidate: Candidate, values: Sequence[float] | None) -> None:
        """Record how a running configuration did.

        Args:
            candidate: The configuration.
            values: Its value on each objective, or None if it failed.
        """
        state = TrialState.FAIL if values is None else TrialState.COMPLETE
        self._storage.set_trial_state_values(self._trial_ids[candidate.name], state, values)

    def _set_last_trial(self, candidate: Candidate) -> None:
        """Give the study's newest trial the parameters of a candidate, in place of any others."""
        study_id = self._storage.get_study_id_from_name(self._study.study_name)
        number = len(self._trial_ids)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        self._trial_ids[candidate.name] = trial_id
        parameters = self._space.parameters(candidate)
        for axis, distribution in self._space.distributions.items():
            # A sampler wants every axis in every trial, though only a uniform policy has a k.
            value = distribution.low if axis == "k" and "k" not in parameters else parameters[axis]
            self._storage.set_trial_param(
                trial_id, axis, distribution.to_internal_repr(value), distribution
            )


def _distance(distribution: Any, first: Any, second: Any) -> float:
    """Measure how far apart two values are, from 0 if they are equal to 1 for the axis's ends."""
    if isinstance(distribution, CategoricalDistribution):
        return float(first != second)
    scale = math.log if distribution.log else float
    return abs(scale(first) - scale(second)) / (scale(distribution.high) - scale(distribution.low))
