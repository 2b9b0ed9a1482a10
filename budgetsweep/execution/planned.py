"""A fit that is planned, and the model and texts that many fits share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from budgetsweep.budgets.purchases import Purchase
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role
from budgetsweep.execution.dataset_models import DatasetModel
from budgetsweep.hashing import digest
from budgetsweep.training.checkpoints import PACKED_FAMILIES
from budgetsweep.training.fits import ALGORITHM, Fit, Recipe
from budgetsweep.training.tokens import Tokens

_SHARD_ITEMS = 128
"""Fixed, so that frozen states do not depend on the number of workers."""


@dataclass(frozen=True, eq=False)
class ModelSetup:
    """What a worker loads once for many fits."""

    subject: DatasetModel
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
class PlannedFit:
    """A fit before its arrays are made, which for a whole sweep would fill the memory."""

    setup: ModelSetup
    recipe: Recipe
    description: str
    seed: int = 0
    purchase: Purchase | None = None
    strategy: str = ""
    policy: str = "untouched"
    k: int | None = None
    items: int | str = "all"

    @property
    def name(self) -> str:
        """Short, for the dashboard and `status`."""
        bought = f"k={self.k}" if self.k else self.policy
        items = f" items={self.items}" * (self.items != "all")
        return f"{bought}{items} seed={self.seed} {self.strategy}".strip()

    @property
    def tested(self) -> np.ndarray:
        """Which of the held rows are test items."""
        if (bought := self.purchase) is None:
            return np.ones(len(self.setup.data), dtype=bool)
        return bought.roles[bought.held_rows] == Role.TEST

    def fit(self, micro_batch: int | None) -> Fit:
        if (bought := self.purchase) is None:
            data = self.setup.data
            nothing, targets = np.arange(0), np.zeros((0, len(data.classes)), dtype=np.float32)
            return Fit(self.recipe, 0, nothing, targets, np.arange(len(data)), 0, micro_batch)
        arrays = bought.train_rows, bought.targets(self.strategy), bought.held_rows
        return Fit(self.recipe, self.seed, *arrays, bought.epoch_size, micro_batch)


def state_shards(tokens: Tokens) -> list[np.ndarray]:
    """The rows whose frozen states are computed together."""
    return np.split(np.arange(tokens.items), range(_SHARD_ITEMS, tokens.items, _SHARD_ITEMS))
