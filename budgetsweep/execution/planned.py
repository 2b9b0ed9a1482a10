"""A fit that is planned."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.purchases import Purchase
from budgetsweep.data.splits import Role
from budgetsweep.execution.bases import BaseStage
from budgetsweep.learners.fits import Fit, Recipe
from budgetsweep.learners.learner import Learner


@dataclass(frozen=True)
class PlannedFit:
    """A fit before its arrays are made, which for a whole sweep would fill the memory."""

    learner: Learner
    recipe: Recipe
    description: str
    seed: int = 0
    purchase: Purchase | None = None
    """Without one, nothing is trained and all items are predicted."""
    strategy: str = ""
    policy: str = "untouched"
    k: int | None = None
    items: int | str = "all"
    base: BaseStage | None = None
    """What makes the learner's checkpoint."""
    epoch_size: int = 0

    @property
    def name(self) -> str:
        """Short, for the dashboard and `status`."""
        bought = f"k={self.k}" if self.k else self.policy
        items = f" items={self.items}" * (self.items != "all")
        return f"{bought}{items} seed={self.seed} {self.strategy}".strip()

    @property
    def required_purchase(self) -> Purchase:
        assert self.purchase is not None
        return self.purchase

    @property
    def is_test_row(self) -> np.ndarray:
        """Which of the held rows are test items."""
        if (bought := self.purchase) is None:
            return np.ones(len(self.learner.data), dtype=bool)
        return bought.roles[bought.held_rows] == Role.TEST

    def make_fit(self, micro_batch: int | None = None) -> Fit:
        data = self.learner.data
        arrays = np.arange(0), np.zeros((0, len(data.classes)), np.float32), np.arange(len(data))
        if bought := self.purchase:
            arrays = bought.train_rows, bought.targets(self.strategy), bought.held_rows
        size = self.epoch_size
        return Fit(*arrays, self.seed, recipe=self.recipe, epoch_size=size, micro_batch=micro_batch)
