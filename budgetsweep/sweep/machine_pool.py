"""This module adds a pool's machine labels to what the policy `with_machine` trains on."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from budgetsweep.budgets.purchases import Purchase
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, Split
from budgetsweep.learners.correction import MachineLabelCorrection


class MachinePool:
    """A machine pool holds items that a machine has labelled and no person, beside a sweep's data.

    They are only ever trained on. No split, score or data map includes them.

    Args:
        data: The sweep's dataset, with that machine's labels.
        pool: The further items.

    Attributes:
        items: The dataset followed by the pool, which is what a fit's rows then refer to.
    """

    def __init__(self, data: Annotations, pool: Annotations) -> None:
        self._data = data
        self.items = data.followed_by(pool)

    def add_to(self, purchase: Purchase) -> Purchase:
        """Give a purchase targets for the pool, corrected by the training labels that it bought.

        An item gets none if it is a copy of an item that is not trained on, or in its group.

        Args:
            purchase: The labels that one budget and seed bought from the dataset.

        Returns:
            A copy with `pool_targets`, which with tags each tag's purchase has too.
        """
        assert self.items.machine is not None
        rows = np.flatnonzero((purchase.roles == Role.TRAIN) & purchase.is_labelled)
        counts = np.hstack([part.counts for part in purchase.tags or [purchase]])
        correction = MachineLabelCorrection(self._data, rows, counts[rows].astype(int))
        groups = self._split.groups
        is_apart = self._split.trainable & ~np.isin(groups, groups[purchase.held_rows])
        targets = (correction.targets(self.items.machine) * is_apart[:, None])[len(self._data) :]
        # A fit's key must not depend on the last bits of the linear algebra.
        targets = targets.round(3).astype(np.float32)
        by_tag = np.hsplit(targets, len(purchase.tags)) if purchase.tags else []
        tags = [
            replace(tag, pool_targets=own) for tag, own in zip(purchase.tags, by_tag, strict=True)
        ]
        return replace(purchase, pool_targets=targets, tags=tuple(tags))

    @cached_property
    def _split(self) -> Split:
        """The groups of all items, of the dataset and the pool together."""
        return Split(self.items)
