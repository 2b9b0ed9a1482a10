"""From a config to points, and from points to the fits that they need."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from budgetsweep.budgets.policies import Policy, Uniform
from budgetsweep.budgets.purchases import Buyer, Purchase
from budgetsweep.config.schema import Config
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.sweep.plan import Plan, Point
from budgetsweep.sweep.subjects import Subject
from budgetsweep.training.checkpoints import PACKED_FAMILIES
from budgetsweep.training.fits import ALGORITHM, Fit, Recipe
from budgetsweep.training.tokens import Tokens

log = logging.getLogger(__name__)

FEWEST_ITEMS = 20
"""A total that affords fewer items at some depth is not tried at that depth."""

Budget = tuple[Policy, int | str]


@dataclass(frozen=True, eq=False)
class Setup:
    """What a worker loads once for many fits."""

    subject: Subject
    visible: tuple[str, ...] | None
    """The fields that the model sees, or None for all."""
    layers: int | str
    max_length: int
    precision: str

    @cached_property
    def data(self) -> Annotations:
        data = self.subject.data
        return data if self.visible is None else data.showing(*self.visible)

    @cached_property
    def key(self) -> str:
        head = self.subject.head
        model = (self.subject.revision, head.fresh, head.outputs, self.layers, self.precision)
        version = self.subject.checkpoint.training_version(head)
        return digest(ALGORITHM, self.data.text_digest, self.max_length, model, *version)

    def state_bytes(self, tokens: Tokens) -> int:
        """The size of the frozen states. A head alone mostly needs one per sequence."""
        checkpoint = self.subject.checkpoint
        pooled = self.layers == 0 and checkpoint.config["model_type"] in PACKED_FAMILIES
        return 4 * checkpoint.width * len(tokens.lengths if pooled else tokens.ids)


@dataclass(frozen=True)
class Work:
    """A fit before its arrays are made, which for a whole sweep would fill the memory."""

    setup: Setup
    recipe: Recipe
    description: str
    seed: int = 0
    purchase: Purchase | None = None
    strategy: str = ""

    def fit(self, micro_batch: int | None) -> Fit:
        if (bought := self.purchase) is None:
            data = self.setup.data
            nothing, targets = np.arange(0), np.zeros((0, len(data.classes)), dtype=np.float32)
            return Fit(self.recipe, 0, nothing, targets, np.arange(len(data)), 0, micro_batch)
        arrays = bought.train_rows, bought.targets(self.strategy), bought.held_rows
        return Fit(self.recipe, self.seed, *arrays, bought.epoch_size, micro_batch)


class Planner:
    """Builds a plan. A search adds to it as it goes; a grid adds everything at once."""

    def __init__(
        self, config: Config, subjects: list[Subject], splits: Mapping[str, Split]
    ) -> None:
        self.config, self.subjects, self.splits = config, subjects, splits
        self.precision = "float32"
        self.plan = Plan(config.reporting(), {s.data.name: s.data for s in subjects})
        self.work: dict[str, Work] = {}
        sweep = config.sweep
        self._buyers = {
            name: Buyer(data, sweep.nested, sweep.sample, splits[name])
            for name, data in self.plan.datasets.items()
        }
        self._bought: dict[tuple[str, str, int | str, int], Purchase] = {}
        self._setups: dict[tuple[object, ...], Setup] = {}
        self._target_digests: dict[tuple[str, str], str] = {}
        self._partial = {
            name: config.artifacts and config.artifacts.visible(data)
            for name, data in self.plan.datasets.items()
        }
        self.budgets = {name: self._budgets(name) for name in self._buyers}
        # Every purchase is made now, so that a bad k or policy is refused before anything starts.
        for name, budgets in self.budgets.items():
            for seed, budget in product(sweep.seeds, budgets):
                self.purchase(name, budget, seed)

    def use_precision(self, precision: str) -> None:
        """Call before adding points. Finding it out can take a cluster, so it comes late."""
        self.precision = precision
        self.subjects = [
            replace(subject, base=subject.base and replace(subject.base, precision=precision))
            for subject in self.subjects
        ]

    def purchase(self, dataset: str, budget: Budget, seed: int) -> Purchase:
        policy, items = budget
        index = (dataset, policy.name, items, seed)
        if index not in self._bought:
            self._bought[index] = self._buyers[dataset].buy(policy, seed, items)
        return self._bought[index]

    def cost(self, dataset: str, budget: Budget) -> float:
        """The mean over seeds."""
        bills = [self.purchase(dataset, budget, seed).bill for seed in self.config.sweep.seeds]
        return float(np.mean([self.config.costs.of(b["items"], b["labels"]) for b in bills]))

    def add_grid(self) -> None:
        sweep = self.config.sweep
        for subject in self.subjects:
            self.add_untouched(subject)
            # Seeds outermost: a sweep that is cut short then has whole curves to compare.
            budgets = self.budgets[subject.data.name]
            for seed, recipe, budget, strategy in product(
                sweep.seeds, subject.recipes, budgets, sweep.strategies
            ):
                self.add(subject, budget, strategy, recipe, seed)

    def add(
        self, subject: Subject, budget: Budget, strategy: str, recipe: Recipe, seed: int
    ) -> Point:
        name, (policy, items) = subject.data.name, budget
        purchase = self.purchase(name, budget, seed)
        if (purchase.digest, strategy) not in self._target_digests:
            rows = (purchase.train_rows.astype("<i8"), purchase.held_rows.astype("<i8"))
            summary = digest(*rows, purchase.targets(strategy), purchase.epoch_size)
            self._target_digests[purchase.digest, strategy] = summary
        targets = self._target_digests[purchase.digest, strategy]
        k = policy.k if type(policy) is Uniform else None
        where = (name, subject.checkpoint.name, strategy, seed, recipe)
        point = Point(*where, policy.name, k, items, purchase.digest, "")

        def key_on(visible: tuple[str, ...] | None, note: str = "") -> str:
            setup = self._setup(subject, visible, recipe.layers)
            key = digest(setup.key, vars(recipe), seed, targets)
            self.work.setdefault(
                key, Work(setup, recipe, f"{point}{note}", seed, purchase, strategy)
            )
            return key

        trained_null, partial = self.config.analysis.null_model == "finetune", self._partial[name]
        point = replace(
            point,
            key=key_on(None),
            null_key=key_on((), ", on empty input") if trained_null else None,
            partial_key=key_on(partial, ", on partial input") if partial else None,
        )
        self.plan.purchases[purchase.digest] = purchase
        self.plan.points.append(point)
        return point

    def add_untouched(self, subject: Subject) -> None:
        if not subject.head.fresh:
            names = subject.data.name, subject.checkpoint.name
            setup = self._setup(subject, None, subject.recipes[0].layers)
            key = digest(setup.key, "untouched")
            self.work[key] = Work(
                setup, Recipe(setup.layers, epochs=0), f"{', '.join(names)}, untouched"
            )
            self.plan.untouched.setdefault(names[0], {})[names[1]] = key

    def samples(self) -> list[Work]:
        """A piece of work of each kind that the sweep could come to."""
        return [
            Work(self._setup(subject, None, recipe.layers), recipe, "")
            for subject in self.subjects
            for recipe in subject.recipes
        ]

    def _setup(self, subject: Subject, visible: tuple[str, ...] | None, layers: int | str) -> Setup:
        index = (subject, visible, layers)
        if index not in self._setups:
            length = self.config.training.max_length
            self._setups[index] = Setup(subject, visible, layers, length, self.precision)
        return self._setups[index]

    def _budgets(self, dataset: str) -> list[Budget]:
        sweep, policies = self.config.sweep, dict[str, Policy]()
        for policy in [*map(Uniform, sorted(sweep.k)), *sweep.policies]:
            if policies.setdefault(policy.name, policy) != policy:
                raise InputError(
                    f"Two different policies are called {policy.name}. Give their class a `name` "
                    "property that tells them apart."
                )
        if sweep.design == "curve":
            largest = "all" if "all" in sweep.items else max(sweep.items)
            deepest = Uniform(max(sweep.k, default=1))
            return [
                (policy, items)
                for policy in policies.values()
                for items in (sweep.items if policy == deepest else [largest])
            ]
        return [
            (policy, items)
            for policy in policies.values()
            for items in dict.fromkeys([*sweep.items, *self._affordable(dataset, policy)])
        ]

    def _affordable(self, dataset: str, policy: Policy) -> Iterator[int | str]:
        """The item counts that tell what each total buys at this policy's depth."""
        costs, seeds = self.config.costs, self.config.sweep.seeds
        for total in costs.budgets:
            pools = [self._buyers[dataset].pool(seed) for seed in seeds]
            items = math.floor(total / self.cost(dataset, (policy, "all")) * np.mean(pools) + 1e-9)
            items = min(items, costs.available_items or items)
            if items >= min(pools):
                steps = (min(pools) // part for part in (8, 4, 2))
                yield "all"
                yield from (size for size in steps if size >= FEWEST_ITEMS)
                continue
            # An adaptive policy's depth on a subset is not its depth on the whole.
            while (
                items >= FEWEST_ITEMS
                and (cost := self.cost(dataset, (policy, items))) > total + 1e-9
            ):
                items = min(items - 1, math.floor(items * total / cost))
            if items >= FEWEST_ITEMS:
                yield items
            else:
                log.info(
                    "%g buys under %d items with %s, so it is not tried.",
                    total,
                    FEWEST_ITEMS,
                    policy.name,
                )
