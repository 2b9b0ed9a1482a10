"""What one budget buys under one seed, and the training targets that follow from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from budgetsweep.budgets.policies import Policy, Uneven, Uniform, WithMachine
from budgetsweep.budgets.queues import LabelQueues, SamplingUnit, shuffle_labels, tally_first_labels
from budgetsweep.budgets.simulation import (
    ReplayModels,
    check_reachable,
    has_tied_majority,
    majority_labels,
    replay_policy,
)
from budgetsweep.budgets.strategies import STRATEGIES
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, Split, subsample_roles
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest


@dataclass(frozen=True, eq=False)
class Purchase:
    """Arrays over all of the pilot's items. One that was not bought has no labels."""

    counts: np.ndarray
    roles: np.ndarray
    gold: np.ndarray
    """The majority of `counts`, with ties broken by the seed."""
    ran_out: np.ndarray
    machine_targets: np.ndarray | None = None
    """Targets for the training items that have a machine label alone, and zeros for the others."""
    tags: tuple["Purchase", ...] = ()
    """For a multi-label task, the same answers as each tag's labels."""

    @cached_property
    def digest(self) -> str:
        return digest(
            self.counts,
            self.roles,
            self.gold,
            self.ran_out,
            *self._machine,
            *(own.digest for own in self.tags),
        )

    @property
    def _machine(self) -> list[np.ndarray]:
        return [] if self.machine_targets is None else [self.machine_targets]

    @property
    def _taught(self) -> np.ndarray:
        return sum(self._machine, self.counts)

    @property
    def is_labelled(self) -> np.ndarray:
        return self.counts.sum(axis=1) > 0

    @property
    def train_rows(self) -> np.ndarray:
        return np.flatnonzero((self.roles == Role.TRAIN) & self._taught.any(axis=1))

    @property
    def held_rows(self) -> np.ndarray:
        """The same for every budget of a seed, bought or not, so that budgets can be compared."""
        return np.flatnonzero(self.roles > Role.TRAIN)

    @property
    def epoch_size(self) -> int:
        return int((self.roles == Role.TRAIN).sum())

    def targets(self, strategy: str) -> np.ndarray:
        if self.tags:
            return np.hstack([own.targets(strategy) for own in self.tags])
        rows = self.train_rows
        return STRATEGIES[strategy].targets(self._taught[rows], self.gold[rows]).astype(np.float32)

    @cached_property
    def label_statistics(self) -> dict[str, float]:
        """Figures over the training and dev items. Test labels measure, and are not charged."""
        paid = (self.roles <= Role.DEV) & self.is_labelled
        return {
            "items": int(paid.sum()),
            "labels": int(self.counts[paid].sum()),
            "machine_items": sum(int(part.any(axis=1).sum()) for part in self._machine),
            "tie_rate": float(has_tied_majority(self.counts[paid]).mean()),
            "ran_out_rate": float(self.ran_out[paid].mean()),
        }


class Buyer:
    """Makes purchases from one pilot."""

    def __init__(
        self,
        split: Split,
        nested: bool = True,
        sample: SamplingUnit = "items",
        models: ReplayModels | None = None,
    ) -> None:
        self.data, self.split = split.data, split
        self._nested, self._sample, self._models = nested, sample, models
        self._queues: dict[int, LabelQueues] = {}

    def pool_size(self, seed: int) -> int:
        """The number of training and dev items."""
        return int(np.isin(self.split.roles(seed), (Role.TRAIN, Role.DEV)).sum())

    def buy(self, policy: Policy, seed: int, items: int | str = "all") -> Purchase:
        data = self.data
        check_reachable(data, policy)
        if not isinstance(policy, Uniform | Uneven) or isinstance(policy, WithMachine):
            data.refuse_tags(policy.name)
        if seed not in self._queues or not self._nested:
            self._queues[seed] = shuffle_labels(
                data, seed, self._sample, "" if self._nested else policy.name
            )
        roles = self.split.roles(seed)
        kept = roles if isinstance(items, str) else subsample_roles(data, roles, items, seed)
        # Two runs, so that nothing about the test items can steer what is bought for training.
        paid, tested = (
            replay_policy(
                data, policy, self._queues[seed], seed, np.flatnonzero(chosen), self._models
            )
            for chosen in ((kept == Role.TRAIN) | (kept == Role.DEV), roles > Role.DEV)
        )
        counts = paid.counts + tested.counts
        by_machine = None
        if isinstance(policy, WithMachine) and self._models:
            rows = np.flatnonzero((kept == Role.TRAIN) & counts.any(axis=1))
            by_machine = self._models.corrected_machine(rows, counts[rows])
            by_machine[(roles != Role.TRAIN) | counts.any(axis=1)] = 0
        gold = majority_labels(
            data, counts if by_machine is None else counts + 1e6 * by_machine, seed
        )
        purchase = Purchase(
            counts.astype(np.min_scalar_type(counts.max())),
            roles,
            gold.astype(np.int16),
            paid.ran_out,
            by_machine,
        )
        if not len(purchase.train_rows):
            raise InputError(f"{policy.name} bought no training labels. It must request some.")
        if data.tags:
            tallies = tally_first_labels(
                data, counts[:, 0], seed, "" if self._nested else policy.name
            )
            each = zip(
                self._tags,
                np.hsplit(tallies.astype(purchase.counts.dtype), data.questions),
                strict=True,
            )
            tags = [
                replace(purchase, counts=own, gold=majority_labels(tag, own, seed).astype(np.int16))
                for tag, own in each
            ]
            return replace(purchase, tags=tuple(tags))
        return purchase

    @cached_property
    def _tags(self) -> list[Annotations]:
        return [self.data.tag(number) for number in range(self.data.questions)]
