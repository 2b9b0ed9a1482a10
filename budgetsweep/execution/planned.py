"""A planned fit says what to train, and makes its arrays only when they are needed."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.purchases import Purchase
from budgetsweep.data.splits import Role
from budgetsweep.execution.bases import BaseStage
from budgetsweep.learners.fits import Fit, Recipe
from budgetsweep.learners.learner import Learner


@dataclass(frozen=True)
class PlannedFit:
    """A planned fit is one training before its arrays are made, which would fill the memory.

    Attributes:
        learner: The model to train, with the texts.
        recipe: The hyperparameters.
        description: How messages refer to the fit.
        seed: The seed of the training's randomness.
        purchase: The labels that were bought, and each item's role in the split. Without one,
            nothing is trained and all items are predicted.
        strategy: The name of the rule that turns those labels into training targets.
        policy: The name of the rule that bought them.
        k: The labels per item, if the policy buys equally many for all.
        items: The size of the subset of items that is trained on, or "all".
        base: The base stage that makes the learner's checkpoint, if there is one.
        epoch_size: The number of rows that the training rows are cycled to in each epoch, or 0
            for one pass over them.
    """

    learner: Learner
    recipe: Recipe
    description: str
    seed: int = 0
    purchase: Purchase | None = None
    strategy: str = ""
    policy: str = "untouched"
    k: int | None = None
    items: int | str = "all"
    base: BaseStage | None = None
    epoch_size: int = 0

    @property
    def name(self) -> str:
        """A short name for Ray's dashboard and `status`, such as "k=3 seed=1 majority".

        It has the labels per item or else the policy's name, the number of items if it is a subset,
        the seed, and the rule that makes the training targets.
        """
        name = f"k={self.k}" if self.k else self.policy
        if self.items != "all":
            name += f" items={self.items}"
        return f"{name} seed={self.seed} {self.strategy}".strip()

    @property
    def required_purchase(self) -> Purchase:
        """The labels that the fit trains on, with its split. It asserts that `purchase` is set."""
        assert self.purchase is not None
        return self.purchase

    @property
    def is_test_row(self) -> np.ndarray:
        """A mask over the fit's held rows (those that it predicts) that marks the test items.

        It is all true for a fit that trains on nothing, which predicts every item.
        """
        if self.purchase is None:
            return np.ones(len(self.learner.data), dtype=bool)
        return self.purchase.roles[self.purchase.held_rows] == Role.TEST

    def make_fit(self, micro_batch: int | None = None) -> Fit:
        """Build the training rows, the targets and the rows to predict. Nothing is trained yet.

        Args:
            micro_batch: The most items in one forward pass, or None to leave that to the engine.

        Returns:
            The fit, ready for `Learner.fit`. If no labels were bought for it (`purchase` is None),
            it has no training rows and predicts all items.
        """
        if self.purchase is None:
            data = self.learner.data
            train_rows = np.arange(0)
            targets = np.zeros((0, len(data.classes)), np.float32)
            held_rows = np.arange(len(data))
        else:
            train_rows = np.append(self.purchase.train_rows, self.purchase.pool_rows)
            targets = self.purchase.targets(self.strategy)
            held_rows = self.purchase.held_rows
        return Fit(
            train_rows,
            targets,
            held_rows,
            self.seed,
            recipe=self.recipe,
            epoch_size=self.epoch_size,
            micro_batch=micro_batch,
        )
