"""A base stage is one long fine-tune on other data, which a sweep's fits then start from."""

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
    """The items that a base stage trains on, with its settings.

    Attributes:
        settings: The config's entry under `base`.
        data: The items, without those that also occur in the sweep's data.
        removed_rows: How many were left out for that reason.
        max_length: The most tokens of an item that the model reads.
    """

    settings: Base
    data: Annotations
    removed_rows: int
    max_length: int


@dataclass(frozen=True, eq=False)
class BaseStage:
    """A base stage describes the fine-tune of one model on other data. It does not run it.

    Attributes:
        rows: The training items and the settings.
        checkpoint: The pretrained model that training starts from.
        head: The model's classification layer.
        precision: The precision to train in.
    """

    rows: BaseData
    checkpoint: Checkpoint
    head: Head
    precision: str = "float32"

    @property
    def recipe(self) -> Recipe:
        """The learning rate, batch size, epochs, weight decay and warm-up from the `base` settings.

        All layers are trained.
        """
        names = {"learning_rate", "batch_size", "epochs", "weight_decay", "warmup_ratio"}
        return Recipe(**self.rows.settings.model_dump(include=names))

    @cached_property
    def key(self) -> str:
        """A hash of all that determines the trained model, under which the store keeps it."""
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
        """Build the fit that trains on every base item's label distribution, and predicts none.

        The base items are the other data that a model is fine-tuned on before a sweep. Nothing is
        trained yet.

        Args:
            micro_batch: The most items in one forward pass, or None to leave that to the engine.

        Returns:
            The fit, for the learner from `make_learner`.
        """
        rows = np.arange(len(self.rows.data))
        targets = label_shares(self.rows.data.counts).astype(np.float32)
        return Fit(rows, targets, held_rows=rows[:0], recipe=self.recipe, micro_batch=micro_batch)

    def make_learner(self) -> FineTune:
        """Build the learner that fine-tunes all layers of the checkpoint on the base data.

        The base data is what a model is trained on before a sweep. Nothing is trained yet.

        Returns:
            The learner. It keeps the whole vocabulary, since later fits read other texts.
        """
        return FineTune(
            self.rows.data,
            self.checkpoint,
            self.head,
            "all",
            self.rows.max_length,
            self.precision,
            whole_vocabulary=True,
        )


def find_stored_base(key: str, store: Store) -> Path | None:
    """Find a trained base model in an output. One in an object store is copied to the cache.

    A base model is one that was fine-tuned on other data, for a sweep's fits to start from.

    Args:
        key: The hash that it is stored under, from `BaseStage.key`.
        store: The sweep's output folder or bucket.

    Returns:
        A local folder with the model, or None unless the store has all of its files in full.
    """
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
