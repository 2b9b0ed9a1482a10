"""This module works out which labels one budget buys under one seed, and the targets they give."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from budgetsweep.budgets.policies import Policy, Uneven, Uniform, WithMachine
from budgetsweep.budgets.queues import (
    LabelQueues,
    SamplingUnit,
    attribute_labels,
    keep_first_labels,
    shuffle_labels,
    tally_first_labels,
)
from budgetsweep.budgets.simulation import (
    ReplayModels,
    check_reachable,
    has_tied_majority,
    majority_labels,
    replay_policy,
)
from budgetsweep.budgets.strategies import (
    Strategy,
    TrainingLabels,
    checked_targets,
    targets_from_shares,
)
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, Split, subsample_roles
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest

_MACHINE_TARGET_SCALE = 1e6
"""Machine targets are scaled up by this, so that the noise that breaks ties decides only ties."""


@dataclass(frozen=True, eq=False)
class Purchase:
    """A purchase holds the labels that one policy bought under one seed, and the split.

    Its arrays cover all of the pilot's items. An item that was not bought has no labels.

    Attributes:
        counts: The labels that were bought, items × classes.
        roles: Each item's `Role`, whether it was bought or not.
        gold: Each item's majority class in `counts`, or else the likeliest in `machine_targets`.
            The seed breaks ties.
        ran_out: A mask of the training and dev items for which the pilot had too few labels.
        machine_targets: Items × classes, or None without machine labels. It has targets for the
            training items that have a machine label alone, and zeros for the others.
        tags: For a multi-label task, a purchase for each tag, all from the same responses.
        pool_targets: The corrected machine labels of further items, which follow the pilot's, as
            items × classes, or None. An item with zeros is not trained on.
        strategy_targets: By a strategy's name, its targets for the training items that have a
            person's label. `Buyer.apply_strategy` adds them, and they are not in the digest.
    """

    counts: np.ndarray
    roles: np.ndarray
    gold: np.ndarray
    ran_out: np.ndarray
    machine_targets: np.ndarray | None = None
    tags: tuple["Purchase", ...] = ()
    pool_targets: np.ndarray | None = None
    strategy_targets: dict[str, np.ndarray] = field(default_factory=dict, init=False)

    @cached_property
    def digest(self) -> str:
        """A hash of the labels, the split and all other fields, under which a plan stores them."""
        parts: list[np.ndarray | str] = [self.counts, self.roles, self.gold, self.ran_out]
        if self.machine_targets is not None:
            parts.append(self.machine_targets)
        if self.pool_targets is not None:
            parts += ["pool", self.pool_targets]
        parts += [tag.digest for tag in self.tags]
        return digest(*parts)

    @property
    def _counts_with_machine_targets(self) -> np.ndarray:
        """The counts of people's labels, all items × classes, with machine targets added.

        A machine target is the class probabilities of a training item that only a model has
        labelled. Without any, this is `counts` itself.
        """
        if self.machine_targets is None:
            return self.counts
        return self.counts + self.machine_targets

    @property
    def is_labelled(self) -> np.ndarray:
        """A mask of the items for which at least one person's label was bought."""
        return self.counts.sum(axis=1) > 0

    @property
    def train_rows(self) -> np.ndarray:
        """The positions of the training items that have a label, a person's or a machine's."""
        has_target = self._counts_with_machine_targets.any(axis=1)
        return np.flatnonzero((self.roles == Role.TRAIN) & has_target)

    @property
    def pool_rows(self) -> np.ndarray:
        """The positions, after the pilot's, of the pool's items that are trained on."""
        if self.pool_targets is None:
            return np.arange(0)
        return len(self.roles) + np.flatnonzero(self.pool_targets.any(axis=1))

    @property
    def held_rows(self) -> np.ndarray:
        """The positions of all dev, test and holdout items, bought or not.

        These are the items that are not trained on. They are the same for every budget of a seed,
        so that budgets can be compared.
        """
        return np.flatnonzero(self.roles > Role.TRAIN)

    @property
    def epoch_size(self) -> int:
        """The number of training items in the split, whether they were bought or not."""
        return int((self.roles == Role.TRAIN).sum())

    def targets(self, strategy: str) -> np.ndarray:
        """Compute the distributions that a model is trained on.

        Args:
            strategy: The name of the rule that turns labels into targets: "majority",
                "distribution" or a key of `strategy_targets`. Under those, machine targets stay as
                they are.

        Returns:
            The training items that have a person's or a machine's label (`train_rows`), and then
            any `pool_rows`, × classes as float32. In a multi-label task, the tags' no and yes
            columns stand side by side.
        """
        if self.tags:
            return np.hstack([tag.targets(strategy) for tag in self.tags])
        rows = self.train_rows
        counts, gold = self._counts_with_machine_targets[rows], self.gold[rows]
        if self.pool_targets is not None:
            pool = self.pool_targets[self.pool_rows - len(self.roles)]
            counts, gold = np.vstack([counts, pool]), np.append(gold, pool.argmax(axis=1))
        if strategy not in self.strategy_targets:
            return targets_from_shares(strategy, counts, gold).astype(np.float32)
        targets = targets_from_shares("distribution", counts, gold).astype(np.float32)
        targets[np.flatnonzero(self.is_labelled[rows])] = self.strategy_targets[strategy]
        return targets

    @cached_property
    def label_statistics(self) -> dict[str, float]:
        """The columns of results.csv that count what was bought, and how often it tied or ran out.

        They cover the training and dev items that got a person's label: the numbers of those
        `items` and of their `labels`, the share with a tied majority (`tie_rate`), and the share
        for which the pilot had too few labels (`ran_out_rate`). `machine_items` counts the training
        items with a model's label alone. Test labels only measure, and are not charged.
        """
        is_paid = (self.roles <= Role.DEV) & self.is_labelled
        machine_items = len(self.pool_rows)
        if self.machine_targets is not None:
            machine_items += int(self.machine_targets.any(axis=1).sum())
        return {
            "items": int(is_paid.sum()),
            "labels": int(self.counts[is_paid].sum()),
            "machine_items": machine_items,
            "tie_rate": float(has_tied_majority(self.counts[is_paid]).mean()),
            "ran_out_rate": float(self.ran_out[is_paid].mean()),
        }


class Buyer:
    """A buyer replays policies against one pilot, and returns what each would have bought.

    Args:
        split: The pilot, with its division into training, dev and test items.
        nested: Whether all policies of a seed draw labels in the same order, so that the labels
            of a smaller k are among those of a larger one.
        sample: Whether labels are shuffled item by item, or annotators are shuffled.
        models: The source of predictions and corrected machine labels, for policies that use them.
    """

    def __init__(
        self,
        split: Split,
        nested: bool = True,
        sample: SamplingUnit = "items",
        models: ReplayModels | None = None,
    ) -> None:
        self.data = split.data
        self.split = split
        self._nested = nested
        self._sample = sample
        self._models = models
        self._queues_by_seed: dict[int, LabelQueues] = {}

    def pool_size(self, seed: int) -> int:
        """Count the items that a budget can buy from, which are the training and dev items.

        Args:
            seed: The seed of the split.

        Returns:
            The number of items.
        """
        return int(np.isin(self.split.roles(seed), (Role.TRAIN, Role.DEV)).sum())

    def buy(self, policy: Policy, seed: int, items: int | str = "all") -> Purchase:
        """Draw from the pilot the labels that a policy would have bought under one seed.

        The test and holdout items get labels in a separate run of the policy, so that they cannot
        steer what is bought for training. The seed's order of labels is cached for later calls.

        Args:
            policy: The rule for spending labels.
            seed: The seed of the split, of the labels' order and of ties.
            items: The size of a random subset of the training and dev items to offer, or "all".

        Returns:
            One purchase over all of the pilot's items: the labels, their majorities and the split.
            For a multi-label task it also holds a purchase for each tag.

        Raises:
            InputError: If the policy's fixed k is more labels than any item has, if it does not
                work with a multi-label task's tags, if it makes a malformed request or overspends,
                or if it buys no training label. Also if `items` is below 2 or more than there are.
        """
        data = self.data
        check_reachable(data, policy)
        if not isinstance(policy, Uniform | Uneven) or isinstance(policy, WithMachine):
            data.refuse_tags(policy.name)
        salt = self._salt(policy)
        if seed not in self._queues_by_seed or not self._nested:
            self._queues_by_seed[seed] = shuffle_labels(data, seed, self._sample, salt)
        queues = self._queues_by_seed[seed]
        roles = self.split.roles(seed)
        subset_roles = roles
        if not isinstance(items, str):
            subset_roles = subsample_roles(data, roles, items, seed)

        # There are two replays, so that the test items cannot steer what is bought for training.
        paid_rows = np.flatnonzero((subset_roles == Role.TRAIN) | (subset_roles == Role.DEV))
        test_rows = np.flatnonzero(roles > Role.DEV)
        paid_replay = replay_policy(data, policy, queues, seed, paid_rows, self._models)
        test_replay = replay_policy(data, policy, queues, seed, test_rows, self._models)
        counts = paid_replay.counts + test_replay.counts

        machine_targets = None
        votes = counts
        if isinstance(policy, WithMachine) and self._models:
            rows = np.flatnonzero((subset_roles == Role.TRAIN) & counts.any(axis=1))
            machine_targets = self._models.corrected_machine(rows, counts[rows])
            machine_targets[(roles != Role.TRAIN) | counts.any(axis=1)] = 0
            votes = counts + _MACHINE_TARGET_SCALE * machine_targets
        purchase = Purchase(
            counts=counts.astype(np.min_scalar_type(counts.max())),
            roles=roles,
            gold=majority_labels(data, votes, seed).astype(np.int16),
            ran_out=paid_replay.ran_out,
            machine_targets=machine_targets,
        )
        if not len(purchase.train_rows):
            raise InputError(f"{policy.name} bought no training labels. It must request some.")
        if data.tags:
            tallies = tally_first_labels(data, counts[:, 0], seed, salt)
            return replace(purchase, tags=self._tag_purchases(purchase, tallies, seed))
        return purchase

    def apply_strategy(
        self, strategy: Strategy, purchase: Purchase, policy: Policy, seed: int
    ) -> None:
        """Add a strategy's targets to a purchase's `strategy_targets`, unless it has them.

        The strategy sees only the training items' bought labels. Each tag is a task of its own.

        Args:
            strategy: The rule that turns labels into targets.
            purchase: What `buy` returned, which is changed in place.
            policy: The policy that bought it.
            seed: The seed that it was bought with.

        Raises:
            InputError: If the strategy cannot work on this data, or its targets are malformed.
        """
        parts = purchase.tags or (purchase,)
        if strategy.name in parts[0].strategy_targets:
            return
        rows = np.flatnonzero((purchase.roles == Role.TRAIN) & purchase.is_labelled)
        salt = self._salt(policy)
        if purchase.tags:
            bought = keep_first_labels(self.data, purchase.counts[:, 0], seed, salt).take(rows)
            tasks = [bought.tag(number) for number in range(len(parts))]
        else:
            tasks = [
                attribute_labels(self.data, purchase.counts, seed, self._sample, salt).take(rows)
            ]
        for part, task in zip(parts, tasks, strict=True):
            view = TrainingLabels.of(task, part.gold[rows], seed)
            part.strategy_targets[strategy.name] = checked_targets(strategy, view)

    def _salt(self, policy: Policy) -> str:
        """Return what gives a policy an order of labels of its own, or "" if orders are nested."""
        return "" if self._nested else policy.name

    def _tag_purchases(
        self, purchase: Purchase, tallies: np.ndarray, seed: int
    ) -> tuple[Purchase, ...]:
        """Divide the labels bought for a multi-label task into a yes-or-no purchase for each tag.

        Args:
            purchase: What was bought, with responses counted and not ticks. It is not changed.
            tallies: The bought answers, with a row per item and a no and a yes column for each tag.
            seed: The seed that breaks ties between no and yes.

        Returns:
            For each tag, a copy of the purchase with that tag's counts and majorities.
        """
        counts_by_tag = np.hsplit(tallies.astype(purchase.counts.dtype), self.data.questions)
        purchases = []
        for tag_data, counts in zip(self._data_by_tag, counts_by_tag, strict=True):
            gold = majority_labels(tag_data, counts, seed).astype(np.int16)
            purchases.append(replace(purchase, counts=counts, gold=gold))
        return tuple(purchases)

    @cached_property
    def _data_by_tag(self) -> list[Annotations]:
        """Each tag of a multi-label pilot, as a dataset with two classes: not ticked and ticked."""
        return [self.data.tag(number) for number in range(self.data.questions)]
