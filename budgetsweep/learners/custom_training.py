"""This module runs the user's own learners through the interface that all kinds of model share."""

import random
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import override

from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners.custom import PackedLearner, TrainingTask
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import ALGORITHM_VERSION, Fit, FitLogits
from budgetsweep.learners.frozen import FrozenLayers
from budgetsweep.learners.learner import Learner

_LEAST_LOG_PROBABILITY = -30.0
"""This stands for the logarithm of zero, which would otherwise count as divergence."""


@dataclass(eq=False)
class CustomFineTune(FineTune):
    """This is the built-in fine-tuning, with the user's loss or their changes to the model.

    Attributes:
        code: The user's learner.
    """

    code: PackedLearner = field(kw_only=True)

    @cached_property
    def key(self) -> str:
        """A hash of the fine-tune's own key and of the user's code."""
        return digest(super().key, self.code.fingerprint)

    @cached_property
    def frozen_layers(self) -> FrozenLayers | None:
        """The cache of the lower layers' output, or None if the user may change those layers."""
        return None if "adapt" in self.code.methods else super().frozen_layers

    @override
    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        for fit in self._initialize_fits(fits):
            learner = self.code.unpack()
            _seed_global_generators(fit.seed)
            if "adapt" in self.code.methods:
                # The fast path would bypass what is added, and a change cannot be undone.
                engine = self.new_engine(fast=False)
                engine.adapt(learner.adapt, fit)
            else:
                engine = self._prepared_engine()
            if "loss" in self.code.methods:
                engine.use_loss(learner.loss)
            yield engine.fit(fit)


@dataclass(eq=False)
class CustomModel(Learner):
    """This learner leaves all of the training to the user's `fit`.

    Attributes:
        code: The user's learner.
        name: What results call it.
        device: The torch device that the worker has.
    """

    code: PackedLearner
    name: str = ""
    device: str = "cpu"

    is_calibrated = False

    @cached_property
    def key(self) -> str:
        """A hash of the user's code, and of the texts and names that it gets."""
        data = self.data
        return digest(
            "custom", self.code.fingerprint, data.text_digest, list(data.texts), data.classes
        )

    @override
    def set_location(self, folder: Path | None, device: str | None = None) -> None:
        self.device = device or "cpu"

    @override
    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        return map(self._fit_one, fits)

    def _fit_one(self, fit: Fit) -> FitLogits:
        """Run the user's `fit` on one training, and check and gather the logits of each epoch."""
        started_at = time.time()
        learner = self.code.unpack()
        _seed_global_generators(fit.seed)
        result = learner.fit(
            TrainingTask(
                self._texts(fit.train_rows),
                fit.targets.copy(),
                self._texts(fit.held_rows),
                self.data.classes,
                fit.recipe,
                fit.seed,
                self.device,
            )
        )
        held, train = [], []
        for epoch in result if isinstance(result, Iterator) else [result]:
            is_pair = isinstance(epoch, tuple) and len(epoch) == 2
            held.append(self._checked(epoch[0] if is_pair else epoch, "held", len(fit.held_rows)))
            if is_pair:
                train.append(self._checked(epoch[1], "training", len(fit.train_rows)))
        if not held or len(train) not in (0, len(held)):
            raise InputError(f"{self.name}.fit must yield the same kind of logits in every epoch.")
        facts = {
            "fit_seconds": time.time() - started_at,
            "started_at": started_at,
            "device": self.device,
            "algorithm": ALGORITHM_VERSION,
            "lacks_train_logits": not train,
        }
        train_logits = np.array(train, np.float32).reshape(len(train), *fit.targets.shape)
        return FitLogits(train_logits, np.array(held), facts)

    def _texts(self, rows: np.ndarray) -> dict[str, list[str]]:
        """Return the texts of the items at these positions, by field."""
        return {name: [column[row] for row in rows] for name, column in self.data.texts.items()}

    def _checked(self, logits: Any, kind: str, items: int) -> np.ndarray:
        """Return a float32 copy of the user's logits, or raise `InputError` if they are none.

        Args:
            logits: An array or a tensor.
            kind: Which items they are for, "held" or "training".
            items: The number of those.
        """
        if hasattr(logits, "detach"):
            logits = logits.detach().float().cpu()
        values = np.asarray(logits)
        classes = len(self.data.classes)
        if values.shape != (items, classes) or values.dtype.kind not in "iuf":
            raise InputError(
                f"{self.name}.fit must give logits for {items:,} {kind} items × {classes} classes. "
                f"It gave {values.dtype} of shape {values.shape}."
            )
        if (values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=1e-3):
            raise InputError(f"{self.name}.fit gave probabilities. Return their logarithms.")
        return np.where(np.isneginf(values), _LEAST_LOG_PROBABILITY, values).astype(np.float32)


def _seed_global_generators(seed: int) -> None:
    """Seed Python, NumPy and any torch, so that a fit does not depend on the worker's last one."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
