"""A base stage is one long fine-tune, which a sweep's fits then start from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from budgetsweep.config.schema import Base
from budgetsweep.data.annotations import Annotations
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import Checkpoint
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import ALGORITHM_VERSION, Fit, Recipe
from budgetsweep.learners.heads import Head
from budgetsweep.paths import cache_folder
from budgetsweep.scoring.metrics import label_shares
from budgetsweep.store.store import Store, recipe_in_key


@dataclass(frozen=True, eq=False)
class BaseData:
    settings: Base
    data: Annotations
    removed_rows: int
    """Rows that also occur in the sweep's data."""
    max_length: int


@dataclass(frozen=True, eq=False)
class BaseStage:
    rows: BaseData
    checkpoint: Checkpoint
    head: Head
    precision: str = "float32"

    @property
    def recipe(self) -> Recipe:
        names = {"learning_rate", "batch_size", "epochs", "weight_decay", "warmup_ratio"}
        return Recipe(**self.rows.settings.model_dump(include=names))

    @cached_property
    def key(self) -> str:
        inputs = (
            self.rows.data.digest,
            self.rows.max_length,
            self.checkpoint.revision,
            *self.checkpoint.training_version(self.head.fresh),
        )
        return digest(
            "base",
            ALGORITHM_VERSION,
            inputs,
            vars(self.head),
            recipe_in_key(self.recipe),
            self.precision,
        )

    def make_fit(self, micro_batch: int | None) -> Fit:
        rows = np.arange(len(self.rows.data))
        targets = label_shares(self.rows.data.counts).astype(np.float32)
        return Fit(rows, targets, rows[:0], recipe=self.recipe, micro_batch=micro_batch)

    def make_learner(self) -> FineTune:
        model = self.checkpoint, self.head, "all", self.rows.max_length, self.precision
        return FineTune(self.rows.data, *model, whole_vocabulary=True)


def find_stored_base(key: str, store: Store) -> Path | None:
    """A local folder with the trained base model, if the store has all of it."""
    prefix = f"bases/{key}"
    sizes = store.read_json(f"{prefix}.json")
    if not sizes or not sizes.items() <= store.file_sizes(prefix).items():
        return None
    if store.folder:
        return store.folder / prefix
    copy = Store(str(cache_folder() / "bases" / store.local_folder.name / key))
    for name in sizes.keys() - copy.file_sizes().keys():
        copy.write(name, store.read(f"{prefix}/{name}") or b"")
    return copy.folder
