"""What one budget buys under one seed, and the training targets that follow from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from budgetsweep.budgets.policies import Policy
from budgetsweep.budgets.queues import LabelQueues, Sample, shuffle
from budgetsweep.budgets.simulation import check_reachable, majority, replay, tied
from budgetsweep.budgets.strategies import STRATEGIES
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, Split, keep_items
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

    @cached_property
    def digest(self) -> str:
        return digest(self.counts, self.roles, self.gold, self.ran_out)

    @property
    def labelled(self) -> np.ndarray:
        return self.counts.sum(axis=1) > 0

    @property
    def train_rows(self) -> np.ndarray:
        return np.flatnonzero((self.roles == Role.TRAIN) & self.labelled)

    @property
    def held_rows(self) -> np.ndarray:
        """The same for every budget of a seed, bought or not, so that budgets can be compared."""
        return np.flatnonzero(self.roles > Role.TRAIN)

    @property
    def epoch_size(self) -> int:
        return int((self.roles == Role.TRAIN).sum())

    def targets(self, strategy: str) -> np.ndarray:
        rows = self.train_rows
        return STRATEGIES[strategy].targets(self.counts[rows], self.gold[rows]).astype(np.float32)

    @cached_property
    def bill(self) -> dict[str, float]:
        """Figures over the training and dev items. Test labels measure, and are not charged."""
        paid = (self.roles <= Role.DEV) & self.labelled
        return {
            "items": int(paid.sum()),
            "labels": int(self.counts[paid].sum()),
            "tie_rate": float(tied(self.counts[paid]).mean()),
            "ran_out_rate": float(self.ran_out[paid].mean()),
        }


class Buyer:
    """Makes purchases from one pilot."""

    def __init__(
        self,
        data: Annotations,
        nested: bool = True,
        sample: Sample = "items",
        split: Split | None = None,
    ) -> None:
        self.data, self.split = data, split or Split(data)
        self._nested, self._sample = nested, sample
        self._queues: dict[int, LabelQueues] = {}

    def pool(self, seed: int) -> int:
        """The number of training and dev items."""
        return int((self.split.roles(seed) <= Role.DEV).sum())

    def buy(self, policy: Policy, seed: int, items: int | str = "all") -> Purchase:
        data = self.data
        check_reachable(data, policy)
        if seed not in self._queues or not self._nested:
            self._queues[seed] = shuffle(
                data, seed, self._sample, "" if self._nested else policy.name
            )
        roles = self.split.roles(seed)
        kept = roles if isinstance(items, str) else keep_items(data, roles, items, seed)
        # Two runs, so that nothing about the test items can steer what is bought for training.
        paid, tested = (
            replay(data, policy, self._queues[seed], seed, np.flatnonzero(chosen))
            for chosen in ((kept == Role.TRAIN) | (kept == Role.DEV), roles > Role.DEV)
        )
        counts = paid.counts + tested.counts
        purchase = Purchase(
            counts.astype(np.min_scalar_type(counts.max())),
            roles,
            majority(data, counts, seed).astype(np.int16),
            paid.ran_out,
        )
        if not len(purchase.train_rows):
            raise InputError(f"{policy.name} bought no training labels. It must request some.")
        return purchase
