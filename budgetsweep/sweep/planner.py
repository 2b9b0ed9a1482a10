"""This module expands a config into points, and points into the fits that they need."""

import logging
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from budgetsweep.budgets.policies import Policy, Uniform, WithMachine
from budgetsweep.budgets.purchases import Buyer, Purchase
from budgetsweep.budgets.strategies import FROM_ANNOTATORS, FROM_SHARES
from budgetsweep.config.schema import Config
from budgetsweep.config.values import strategy_name
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split, family_notes
from budgetsweep.data.texts import blank_other_fields
from budgetsweep.errors import InputError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.policy_models import PolicyModels
from budgetsweep.learners.probe import Probe
from budgetsweep.store.folds import restore_splits
from budgetsweep.store.ownership import refuse_foreign_files, refuse_foreign_tables
from budgetsweep.store.plan import Plan, Point
from budgetsweep.store.store import Store, fit_key, targets_key
from budgetsweep.sweep.dataset_models import DatasetModel, find_dataset_models, load_datasets
from budgetsweep.sweep.machine_pool import MachinePool
from budgetsweep.sweep.scoring import check_custom_metrics
from budgetsweep.tracking.target import TrackingTarget

log = logging.getLogger(__name__)

MIN_ITEMS = 20
"""A total that affords fewer items with some policy is not tried with that policy."""
_ROUNDING_SLACK = 1e-9

Allotment = tuple[Policy, int | str]
"""A policy, and the number of training and dev items that it is spent on, or "all"."""


class LearnerUse(NamedTuple):
    """A use is what sets one of a sweep's learners apart from the others.

    Attributes:
        dataset_model: The dataset and the model.
        layers: The number of top layers that it trains, or "all".
        max_length: The most tokens that it reads, or None for the config's only limit.
        visible_fields: The text fields that it sees, with the others blanked, or None for all.
        with_pool: Whether its items go on with those of the dataset's pool.
    """

    dataset_model: DatasetModel
    layers: int | str
    max_length: int | None
    visible_fields: tuple[str, ...] | None = None
    with_pool: bool = False


class Planner:
    """A planner builds a sweep's plan. A grid adds all points at once, and a search as it goes.

    A point is one budget, trained one way under one seed, and becomes a row of results.csv. A
    planner draws every budget's labels from the pilot when it is made, so that a bad k, policy or
    strategy is refused before anything starts.

    Args:
        config: The sweep.
        dataset_models: Every pair of a dataset and a model.
        splits: Each dataset's folds, by name.
        pools: For some datasets, by name, further items that only a machine has labelled.

    Attributes:
        precision: The precision that fits are keyed and trained with.
        plan: The points that have been added.
        fits: The fits that those need, baselines included, by key.
        learners: Those fits' learners, by what they are for.
        strategies: The names of the rules that turn labels into targets.
        pools: Those datasets with their pools, by name.
        allotments: For each dataset, the policies and numbers of items that the sweep tries.

    Raises:
        InputError: If the data cannot serve a policy or a number of items.
    """

    def __init__(
        self,
        config: Config,
        dataset_models: list[DatasetModel],
        splits: Mapping[str, Split],
        pools: Mapping[str, Annotations],
    ) -> None:
        datasets = {pair.data.name: pair.data for pair in dataset_models}
        self.config = config
        self.dataset_models = dataset_models
        self.splits = splits
        self.pools = {name: MachinePool(datasets[name], pool) for name, pool in pools.items()}
        self.precision = "float32"
        self.plan = Plan(config.reporting(), datasets)
        self.fits: dict[str, PlannedFit] = {}
        self.learners: dict[LearnerUse, Learner] = {}
        self.strategies = list(map(strategy_name, config.sweep.strategies))
        self._applied_strategies = {
            name: FROM_ANNOTATORS.get(name, strategy)
            for name, strategy in zip(self.strategies, config.sweep.strategies, strict=True)
            if name not in FROM_SHARES
        }
        self._purchases_by_digest: dict[tuple[str, str], Purchase] = {}
        self._purchases: dict[tuple[str, str, int | str, int], Purchase] = {}
        self._targets_keys: dict[tuple[str, str, int], str] = {}
        self._added_points: set[Point] = set()
        self._buyers: dict[str, Buyer] = {}
        for name, data in datasets.items():
            models = PolicyModels(Probe(data, config.analysis.encoder))
            self._buyers[name] = Buyer(
                splits[name], config.sweep.nested, config.sweep.sample, models
            )
        self._partial_input_fields: dict[str, tuple[str, ...]] = {}
        if config.artifacts:
            for name, data in datasets.items():
                self._partial_input_fields[name] = config.artifacts.visible_fields(data)
        self.allotments = {name: self._list_allotments(name) for name in datasets}
        for name, allotments in self.allotments.items():
            for seed, allotment in product(config.sweep.seeds, allotments):
                self.purchase(name, allotment, seed)
            for strategy in self.strategies:
                self._purchase_with_targets(name, allotments[0], strategy, config.sweep.seeds[0])

    def use_precision(self, precision: str) -> None:
        """Set the precision of all training. It must be called before any point is added.

        It is not an argument of the planner, because finding it out can take a cluster.
        `dataset_models` is replaced by copies, whose base stages have that precision too.

        Args:
            precision: "float32" or "bfloat16".
        """
        self.precision = precision
        dataset_models = []
        for dataset_model in self.dataset_models:
            base = replace(dataset_model.base, precision=precision) if dataset_model.base else None
            dataset_models.append(replace(dataset_model, base=base))
        self.dataset_models = dataset_models

    def purchase(self, dataset: str, allotment: Allotment, seed: int) -> Purchase:
        """Draw from a dataset's labels those that a policy would have bought. The result is cached.

        Args:
            dataset: The dataset's name.
            allotment: The policy, which is the rule for how many labels each item gets, and the
                number of training and dev items that it is spent on, or "all".
            seed: The seed of the label shuffle and the split.

        Returns:
            The counts of the labels that it buys, and whether each item is for training, dev or
            testing.

        Raises:
            InputError: If the data cannot serve the policy or the number of items.
        """
        policy, items = allotment
        cache_key = (dataset, policy.name, items, seed)
        if cache_key not in self._purchases:
            pool = self.pools.get(dataset) if isinstance(policy, WithMachine) else None
            if isinstance(policy, WithMachine) and pool and items == "all":
                policy = Uniform(policy.k)  # No item of the dataset is left for the machine.
            purchase = self._buyers[dataset].buy(policy, seed, items)
            purchase = pool.add_to(purchase) if pool else purchase
            # The plan keeps one of equal purchases, which must have every strategy's targets.
            purchase = self._purchases_by_digest.setdefault((dataset, purchase.digest), purchase)
            self._purchases[cache_key] = purchase
        return self._purchases[cache_key]

    def items_on_offer(self, dataset: str) -> int:
        """Count the training and dev items that "all" stands for.

        Args:
            dataset: The dataset's name.

        Returns:
            Their number, as a rounded mean over the sweep's seeds.
        """
        seeds = self.config.sweep.seeds
        return round(float(np.mean([self._buyers[dataset].pool_size(seed) for seed in seeds])))

    def mean_cost(self, dataset: str, allotment: Allotment) -> float:
        """Price the labels that a policy buys on a number of items, at the config's prices.

        Args:
            dataset: The dataset's name.
            allotment: The policy, and the number of items that it is spent on.

        Returns:
            The cost of its training and dev labels and items, as a mean over the sweep's seeds.
        """
        purchases = [self.purchase(dataset, allotment, seed) for seed in self.config.sweep.seeds]
        costs = [self.config.costs.total_cost(purchase.label_statistics) for purchase in purchases]
        return float(np.mean(costs))

    @property
    def largest_allotment(self) -> Allotment:
        """The sweep's largest even budget, as a pair of a policy and a number of items.

        The policy gives every item the largest `sweep.k` labels, or one if no k is listed. The
        number is the largest of `sweep.items`, or "all" if that is among them.
        """
        sweep = self.config.sweep
        items = "all" if "all" in sweep.items else max(sweep.items)
        return Uniform(max(sweep.k, default=1)), items

    def racing_allotment(self, dataset: str) -> Allotment:
        """Choose the labels on which a race compares models and recipes.

        Args:
            dataset: The dataset's name.

        Returns:
            The `largest_allotment`. If the dataset has a pool of machine labels, its policy is the
            largest `with_machine`, since the model that is exported learns from those too.
        """
        policy, items = self.largest_allotment
        if dataset in self.pools:
            policies = [one for one in self.config.sweep.policies if isinstance(one, WithMachine)]
            policy = max(policies, key=lambda one: one.k)
        return policy, items

    def add_grid(self, only: Collection[tuple[DatasetModel, Recipe]] | None = None) -> None:
        """Add to the plan every combination of model, seed, recipe, budget and strategy.

        Each model whose head is trained already also gets a baseline: its predictions without
        fine-tuning. Nothing is trained, and points that the plan has are not added again.

        Args:
            only: The pairs of a dataset's model and a recipe to add, such as a race's winners. The
                default is all. Baselines are added for every model anyway.
        """
        sweep = self.config.sweep
        for dataset_model in self.dataset_models:
            self.add_untouched_baseline(dataset_model)
            allotments = self.allotments[dataset_model.data.name]
            # Seeds outermost: a sweep that is cut short then has whole curves to compare.
            for seed, recipe, allotment, strategy in product(
                sweep.seeds, dataset_model.recipes, allotments, self.strategies
            ):
                if only is None or (dataset_model, recipe) in only:
                    self.add_point(dataset_model, allotment, strategy, recipe, seed)

    def add_point(
        self,
        dataset_model: DatasetModel,
        allotment: Allotment,
        strategy: str,
        recipe: Recipe,
        seed: int,
    ) -> Point:
        """Add one budget, trained one way under one seed, to the plan, unless it is there.

        That is a point, and becomes a row of results.csv. Its fit is added to `fits`, and so are
        the same fit on empty input and on part of the input, if the config asks for those
        baselines. Nothing is trained.

        Args:
            dataset_model: The dataset and the model.
            allotment: The policy, and the number of items that it is spent on.
            strategy: The name of the rule that turns the labels into training targets.
            recipe: The hyperparameters.
            seed: The seed of the label shuffle, the split and training.

        Returns:
            The point, with its fits' keys. For a multi-label task, the plan gets a copy of it for
            each tag instead.
        """
        dataset = dataset_model.data.name
        policy, items = allotment
        purchase = self._purchase_with_targets(dataset, allotment, strategy, seed)
        epoch_size = dataset_model.init.epoch_size(len(purchase.train_rows), purchase.epoch_size)
        epoch_size += len(purchase.pool_rows)
        targets = self._cached_targets_key(purchase, strategy, epoch_size)
        point = Point(
            dataset=dataset,
            model=dataset_model.name,
            strategy=strategy,
            seed=seed,
            recipe=recipe,
            policy=policy.name,
            k=policy.k if type(policy) is Uniform else None,
            subset=items,
            purchase=purchase.digest,
            key="",
        )

        def add_fit(visible_fields: tuple[str, ...] | None, description: str) -> str:
            """Add a fit of the point to `fits`, unless it is there, and return its key.

            Args:
                visible_fields: The text fields that the model sees: None for all, and () for none.
                description: What messages call the fit.
            """
            with_pool = purchase.pool_targets is not None
            use = LearnerUse(
                dataset_model, recipe.layers, recipe.max_length, visible_fields, with_pool
            )
            learner = self._learner(use)
            key = fit_key(learner.key, recipe, seed, targets)
            init = dataset_model.init
            if not recipe.epochs and init.with_enough_layers(recipe.layers) == init:
                # Nothing is trained, so all layers can be frozen and run once for all such fits.
                learner = self._learner(use._replace(layers=0))
            if key not in self.fits:
                self.fits[key] = PlannedFit(
                    learner,
                    recipe,
                    description,
                    seed=seed,
                    purchase=purchase,
                    strategy=strategy,
                    policy=policy.name,
                    k=point.k,
                    items=items,
                    base=dataset_model.base,
                    epoch_size=epoch_size,
                )
            return key

        point = replace(point, key=add_fit(None, str(point)))
        if self.config.analysis.null_model == "finetune":
            point = replace(point, null_key=add_fit((), f"{point}, on empty input"))
        if fields := self._partial_input_fields.get(dataset):
            point = replace(point, partial_key=add_fit(fields, f"{point}, on partial input"))
        if point not in self._added_points:
            self._added_points.add(point)
            self._append_to_plan(point, purchase)
        return point

    def add_untouched_baseline(self, dataset_model: DatasetModel) -> None:
        """Plan a model's predictions without fine-tuning, unless its head is new and untrained.

        They are added to `fits`, as a fit of no epochs, and their key to the plan's `untouched`.

        Args:
            dataset_model: The dataset and the model.
        """
        if dataset_model.head.fresh or dataset_model.custom:
            return
        dataset = dataset_model.data.name
        model = dataset_model.name
        first = dataset_model.recipes[0]
        learner = self._learner(LearnerUse(dataset_model, first.layers, None))
        key = digest(learner.key, "untouched")
        recipe = Recipe(first.layers, epochs=0)
        description = f"{dataset}, {model}, untouched"
        self.fits[key] = PlannedFit(learner, recipe, description, base=dataset_model.base)
        self.plan.untouched.setdefault(dataset, {})[model] = key

    def representative_fits(self) -> list[PlannedFit]:
        """List the kinds of fit that the sweep could come to, to be checked before it starts.

        Returns:
            A fit without labels for each dataset, model and recipe. They are not added to the plan.
        """
        return [
            PlannedFit(
                self._learner(LearnerUse(pair, recipe.layers, recipe.max_length)),
                recipe,
                "",
                base=pair.base,
            )
            for pair in self.dataset_models
            for recipe in pair.recipes
        ]

    def _append_to_plan(self, point: Point, purchase: Purchase) -> None:
        """Append a point to the plan's points, and keep the labels that it bought in the plan.

        For a multi-label task, a copy of the point for each tag is appended instead, with that
        tag's labels. Duplicates are not checked for.

        Args:
            point: One budget, trained one way under one seed.
            purchase: The labels that it bought.
        """
        if not purchase.tags:
            self.plan.purchases[purchase.digest] = purchase
            self.plan.points.append(point)
        # One fit serves all tags, and each is scored as a point of its own.
        for tag, tag_purchase in enumerate(purchase.tags):
            self.plan.purchases[tag_purchase.digest] = tag_purchase
            self.plan.points.append(replace(point, purchase=tag_purchase.digest, tag=tag))

    def _cached_targets_key(self, purchase: Purchase, strategy: str, epoch_size: int) -> str:
        """Return the hash of a fit's rows and targets, computing it once for all its recipes.

        Args:
            purchase: The labels that were bought, and which items are trained on and held out.
            strategy: The name of the rule that turns those labels into training targets.
            epoch_size: The number of training rows in an epoch, which is hashed too.
        """
        cache_key = (purchase.digest, strategy, epoch_size)
        if cache_key not in self._targets_keys:
            self._targets_keys[cache_key] = targets_key(purchase, strategy, epoch_size)
        return self._targets_keys[cache_key]

    def _purchase_with_targets(
        self, dataset: str, allotment: Allotment, strategy: str, seed: int
    ) -> Purchase:
        """Return what `purchase` does, after making sure that it has a strategy's targets."""
        purchase = self.purchase(dataset, allotment, seed)
        if rule := self._applied_strategies.get(strategy):
            self._buyers[dataset].apply_strategy(rule, purchase, allotment[0], seed)
        return purchase

    def _learner(self, use: LearnerUse) -> Learner:
        """Return the learner for one use of a model, creating it in `learners` the first time."""
        if use not in self.learners:
            dataset_model = use.dataset_model
            data = (
                self.pools[dataset_model.data.name].items if use.with_pool else dataset_model.data
            )
            if use.visible_fields is not None:
                data = blank_other_fields(data, *use.visible_fields)
            max_length = use.max_length or self.config.training.longest_length
            dataset_model = replace(dataset_model, data=data)
            self.learners[use] = dataset_model.learner(use.layers, max_length, self.precision)
        return self.learners[use]

    def _list_allotments(self, dataset: str) -> list[Allotment]:
        """List the pairs of a policy and a number of items that `sweep.design` calls for.

        With "curve", the largest k gets every number in `sweep.items`, and other policies only the
        largest. With "grid", every policy gets every number, and also those that the totals under
        `costs.budgets` would buy.

        Args:
            dataset: The dataset's name.

        Returns:
            The pairs. A policy is a rule for how many labels each item gets, and a number counts
            training and dev items, or is "all".
        """
        sweep = self.config.sweep
        allotments: list[Allotment] = []
        for policy in self._list_policies():
            if sweep.design == "curve":
                largest_policy, most_items = self.largest_allotment
                item_counts = sweep.items if policy == largest_policy else [most_items]
            else:
                affordable = self._affordable_item_counts(dataset, policy)
                item_counts = list(dict.fromkeys([*sweep.items, *affordable]))
            allotments += [(policy, items) for items in item_counts]
        return allotments

    def _list_policies(self) -> list[Policy]:
        """List the sweep's policies, which are its rules for how many labels each item gets.

        Returns:
            A uniform policy for each `sweep.k`, rising, and then `sweep.policies`, without repeats.

        Raises:
            InputError: If two different policies have the same name.
        """
        sweep = self.config.sweep
        by_name: dict[str, Policy] = {}
        for policy in [*map(Uniform, sorted(sweep.k)), *sweep.policies]:
            if by_name.setdefault(policy.name, policy) != policy:
                raise InputError(
                    f"Two different policies are called {policy.name}. Give their class a `name` "
                    "property that tells them apart."
                )
        return list(by_name.values())

    def _affordable_item_counts(self, dataset: str, policy: Policy) -> Iterator[int | str]:
        """Yield the numbers of items that show what each of `costs.budgets` buys with a policy.

        Args:
            dataset: The dataset's name.
            policy: The rule for how many labels each item gets.

        Yields:
            For each total, the number of training and dev items that it affords, at most
            `costs.available_items`. If the pilot has no more than that, it yields "all" and then an
            eighth, a quarter and a half of them, which give a curve to extrapolate. Numbers under
            `MIN_ITEMS` are left out, and a total that affords so few is logged.
        """
        costs = self.config.costs
        for total in costs.budgets:
            pool_sizes = [self._buyers[dataset].pool_size(seed) for seed in self.config.sweep.seeds]
            affordable_share = total / self.mean_cost(dataset, (policy, "all"))
            items = math.floor(affordable_share * np.mean(pool_sizes) + _ROUNDING_SLACK)
            if costs.available_items:
                items = min(items, costs.available_items)
            if items >= min(pool_sizes):
                yield "all"
                smaller = [min(pool_sizes) // divisor for divisor in (8, 4, 2)]
                yield from (size for size in smaller if size >= MIN_ITEMS)
                continue
            items = self._shrink_to_total(dataset, policy, items, total)
            if items >= MIN_ITEMS:
                yield items
            else:
                log.info(
                    "%g buys under %d items with %s, so it is not tried.",
                    total,
                    MIN_ITEMS,
                    policy.name,
                )

    def _shrink_to_total(self, dataset: str, policy: Policy, items: int, total: float) -> int:
        """Lower a number of items until it costs at most `total`, or is too small to be tried.

        An adaptive policy's labels per item on a subset are not those on the whole.

        Args:
            dataset: The dataset's name.
            policy: The rule for how many labels each item gets.
            items: The number of training and dev items to start from.
            total: The money that may be spent, which is compared with the mean cost over seeds.

        Returns:
            A number no larger than `items`. One under `MIN_ITEMS` may still cost too much.
        """
        while items >= MIN_ITEMS:
            cost = self.mean_cost(dataset, (policy, items))
            if cost <= total + _ROUNDING_SLACK:
                break
            items = min(items - 1, math.floor(items * total / cost))
        return items


def prepare_sweep(config: Config) -> tuple[Store, Planner]:
    """Load a sweep's data and models, and check all that can be checked without writing.

    Args:
        config: The sweep.

    Returns:
        Its output's store, and a planner to which no fits have been added yet.

    Raises:
        InputError: If the config, the data, a model or the output cannot be used.

    Examples:
        >>> config = Config(data="demo", models="encoder", sweep={"k": [1, 3], "seeds": 2})
        >>> store, planner = prepare_sweep(config)
        >>> planner.add_grid()

        Each k and seed has a point for each of two strategies, which at k = 1 share a fit.

        >>> len(planner.plan.points), len(planner.plan.keys)
        (8, 6)
    """
    datasets, pools = load_datasets(config)
    check_custom_metrics(config.analysis.metrics, datasets.values())
    store = open_output(config)
    splits = restore_splits(store, datasets, config.holdout)
    for name, split in splits.items():
        for note in family_notes(split):
            log.info("%s: %s", name, note)
    dataset_models = find_dataset_models(config, splits, store.manifest)
    return store, Planner(config, dataset_models, splits, pools)


def open_output(config: Config) -> Store:
    """Open the place where a config's fits are kept, without writing to it.

    Args:
        config: The settings, of which the output and the tracking are checked.

    Returns:
        The store, which may be empty.

    Raises:
        InputError: If the place cannot be reached, a run would overwrite the user's files there, or
            the tracking address or experiment is not valid. MLflow is not contacted.
    """
    store = Store(config.destination)
    refuse_foreign_files(store)
    refuse_foreign_tables(store)
    TrackingTarget.from_settings(config.tracking, config.name, store)
    return store
