"""From a config to points, and from points to the fits that they need."""

import logging
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from budgetsweep.budgets.policies import Policy, Uniform
from budgetsweep.budgets.purchases import Buyer, Purchase
from budgetsweep.config.schema import Config
from budgetsweep.data.splits import Split
from budgetsweep.data.texts import blank_other_fields
from budgetsweep.errors import InputError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.hashing import digest
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.policy_models import PolicyModels
from budgetsweep.learners.probe import Probe
from budgetsweep.store.folds import restore_splits
from budgetsweep.store.ownership import refuse_foreign_files
from budgetsweep.store.plan import Plan, Point
from budgetsweep.store.store import Store, fit_key, targets_key
from budgetsweep.sweep.dataset_models import DatasetModel, find_dataset_models, load_datasets
from budgetsweep.tracking.target import TrackingTarget

log = logging.getLogger(__name__)

MIN_ITEMS = 20
"""A total that affords fewer items at some depth is not tried at that depth."""

Allotment = tuple[Policy, int | str]
"""A policy, and the number of items that it is spent on."""


class Planner:
    """Builds a plan. A search adds to it as it goes; a grid adds everything at once."""

    def __init__(
        self, config: Config, subjects: list[DatasetModel], splits: Mapping[str, Split]
    ) -> None:
        self.config, self.dataset_models, self.splits = config, subjects, splits
        self.precision = "float32"
        self.plan = Plan(config.reporting(), {s.data.name: s.data for s in subjects})
        self.fits: dict[str, PlannedFit] = {}
        sweep, encoder = config.sweep, config.analysis.encoder
        self._buyers = {
            name: Buyer(
                splits[name], sweep.nested, sweep.sample, PolicyModels(Probe(data, encoder))
            )
            for name, data in self.plan.datasets.items()
        }
        self._bought: dict[tuple[str, str, int | str, int], Purchase] = {}
        self.learners: dict[tuple[DatasetModel, tuple[str, ...] | None, int | str], FineTune] = {}
        self._target_digests: dict[tuple[str, str, int], str] = {}
        self._added: set[Point] = set()
        self._partial = {
            name: config.artifacts and config.artifacts.visible_fields(data)
            for name, data in self.plan.datasets.items()
        }
        self.allotments = {name: self._list_allotments(name) for name in self._buyers}
        # Every purchase is made now, so that a bad k or policy is refused before anything starts.
        for name, allotments in self.allotments.items():
            for seed, allotment in product(sweep.seeds, allotments):
                self.purchase(name, allotment, seed)

    def use_precision(self, precision: str) -> None:
        """Call before adding points. Finding it out can take a cluster, so it comes late."""
        self.precision = precision
        self.dataset_models = [
            replace(subject, base=subject.base and replace(subject.base, precision=precision))
            for subject in self.dataset_models
        ]

    def purchase(self, dataset: str, allotment: Allotment, seed: int) -> Purchase:
        policy, items = allotment
        index = (dataset, policy.name, items, seed)
        if index not in self._bought:
            self._bought[index] = self._buyers[dataset].buy(policy, seed, items)
        return self._bought[index]

    def mean_cost(self, dataset: str, allotment: Allotment) -> float:
        """The mean over seeds."""
        bills = [
            self.purchase(dataset, allotment, seed).label_statistics
            for seed in self.config.sweep.seeds
        ]
        return float(np.mean([self.config.costs.total_cost(bill) for bill in bills]))

    @property
    def largest_allotment(self) -> Allotment:
        """The largest k on the most items."""
        sweep = self.config.sweep
        return Uniform(max(sweep.k, default=1)), "all" if "all" in sweep.items else max(sweep.items)

    def add_grid(self, only: Collection[tuple[DatasetModel, Recipe]] | None = None) -> None:
        sweep = self.config.sweep
        for subject in self.dataset_models:
            self.add_untouched_baseline(subject)
            # Seeds outermost: a sweep that is cut short then has whole curves to compare.
            allotments = self.allotments[subject.data.name]
            for seed, recipe, allotment, strategy in product(
                sweep.seeds, subject.recipes, allotments, sweep.strategies
            ):
                if only is None or (subject, recipe) in only:
                    self.add_point(subject, allotment, strategy, recipe, seed)

    def add_point(
        self, subject: DatasetModel, allotment: Allotment, strategy: str, recipe: Recipe, seed: int
    ) -> Point:
        name, (policy, items) = subject.data.name, allotment
        purchase = self.purchase(name, allotment, seed)
        size = subject.init.epoch_size(len(purchase.train_rows), purchase.epoch_size)
        if (index := (purchase.digest, strategy, size)) not in self._target_digests:
            self._target_digests[index] = targets_key(purchase, strategy, size)
        targets = self._target_digests[index]
        k = policy.k if type(policy) is Uniform else None
        where = (name, subject.checkpoint.name, strategy, seed, recipe)
        point = Point(*where, policy.name, k, items, purchase.digest, "")

        def key_on(visible: tuple[str, ...] | None, note: str = "") -> str:
            learner = self._learner(subject, visible, recipe.layers)
            key = fit_key(learner.key, recipe, seed, targets)
            about = f"{point}{note}", seed, purchase, strategy, policy.name, k, items, subject.base
            self.fits.setdefault(key, PlannedFit(learner, recipe, *about, size))
            return key

        trained_null, partial = self.config.analysis.null_model == "finetune", self._partial[name]
        point = replace(
            point,
            key=key_on(None),
            null_key=key_on((), ", on empty input") if trained_null else None,
            partial_key=key_on(partial, ", on partial input") if partial else None,
        )
        if point in self._added:
            return point
        self._added.add(point)
        # One fit serves all tags, and each is scored as a point of its own.
        for tag, own in enumerate(purchase.tags) if purchase.tags else [(None, purchase)]:
            self.plan.purchases[own.digest] = own
            self.plan.points.append(replace(point, purchase=own.digest, tag=tag))
        return point

    def add_untouched_baseline(self, subject: DatasetModel) -> None:
        if not subject.head.fresh:
            names = subject.data.name, subject.checkpoint.name
            learner = self._learner(subject, None, subject.recipes[0].layers)
            key, recipe = digest(learner.key, "untouched"), Recipe(learner.layers, epochs=0)
            description = f"{', '.join(names)}, untouched"
            self.fits[key] = PlannedFit(learner, recipe, description, base=subject.base)
            self.plan.untouched.setdefault(names[0], {})[names[1]] = key

    def representative_fits(self) -> list[PlannedFit]:
        """A piece of work of each kind that the sweep could come to."""
        return [
            PlannedFit(self._learner(subject, None, recipe.layers), recipe, "", base=subject.base)
            for subject in self.dataset_models
            for recipe in subject.recipes
        ]

    def _learner(
        self, subject: DatasetModel, visible: tuple[str, ...] | None, layers: int | str
    ) -> FineTune:
        """`visible` are the fields that it sees, or None for all."""
        if (index := (subject, visible, layers)) not in self.learners:
            shown = (
                subject
                if visible is None
                else replace(subject, data=blank_other_fields(subject.data, *visible))
            )
            length = self.config.training.max_length
            self.learners[index] = shown.learner(layers, length, self.precision)
        return self.learners[index]

    def _list_allotments(self, dataset: str) -> list[Allotment]:
        sweep, policies = self.config.sweep, dict[str, Policy]()
        for policy in [*map(Uniform, sorted(sweep.k)), *sweep.policies]:
            if policies.setdefault(policy.name, policy) != policy:
                raise InputError(
                    f"Two different policies are called {policy.name}. Give their class a `name` "
                    "property that tells them apart."
                )
        if sweep.design == "curve":
            deepest, largest = self.largest_allotment
            return [
                (policy, items)
                for policy in policies.values()
                for items in (sweep.items if policy == deepest else [largest])
            ]
        return [
            (policy, items)
            for policy in policies.values()
            for items in dict.fromkeys(
                [*sweep.items, *self._affordable_item_counts(dataset, policy)]
            )
        ]

    def _affordable_item_counts(self, dataset: str, policy: Policy) -> Iterator[int | str]:
        """The item counts that tell what each total buys at this policy's depth."""
        costs, seeds = self.config.costs, self.config.sweep.seeds
        for total in costs.budgets:
            pools = [self._buyers[dataset].pool_size(seed) for seed in seeds]
            items = math.floor(
                total / self.mean_cost(dataset, (policy, "all")) * np.mean(pools) + 1e-9
            )
            items = min(items, costs.available_items or items)
            if items >= min(pools):
                steps = (min(pools) // part for part in (8, 4, 2))
                yield "all"
                yield from (size for size in steps if size >= MIN_ITEMS)
                continue
            # An adaptive policy's depth on a subset is not its depth on the whole.
            while (
                items >= MIN_ITEMS
                and (cost := self.mean_cost(dataset, (policy, items))) > total + 1e-9
            ):
                items = min(items - 1, math.floor(items * total / cost))
            if items >= MIN_ITEMS:
                yield items
            else:
                log.info(
                    "%g buys under %d items with %s, so it is not tried.",
                    total,
                    MIN_ITEMS,
                    policy.name,
                )


def prepare_sweep(config: Config) -> tuple[Store, Planner]:
    """Load a sweep's data and models, and check all that can be checked without writing.

    Args:
        config: The sweep.

    Returns:
        Its output, and a planner that has no points yet.

    Raises:
        InputError: If the config, the data, a model or the output cannot be used.
    """
    datasets = load_datasets(config)
    store = open_output(config)
    subjects = find_dataset_models(config, datasets, store.manifest)
    return store, Planner(config, subjects, restore_splits(store, datasets, config.holdout))


def open_output(config: Config) -> Store:
    """Open the place where a config's fits are kept, without writing to it.

    Args:
        config: The settings, of which the output and the tracking are checked.

    Returns:
        The store, which may be empty.

    Raises:
        InputError: If a run would overwrite the user's files, or could not be tracked.
    """
    store = Store(config.destination)
    refuse_foreign_files(store)
    TrackingTarget.from_settings(config.tracking, config.name, store)
    return store
