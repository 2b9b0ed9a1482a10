"""What all models have in common. To add one, subclass `Learner` and write three members."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError
from budgetsweep.learners.fits import Fit, FitLogits, Recipe
from budgetsweep.learners.frozen import FrozenLayers
from budgetsweep.scoring.calibration import log_softmax
from budgetsweep.scoring.fit_scores import EpochChoice

ChooseEpoch = Callable[[np.ndarray], EpochChoice]
"""Gets the held rows' logits after each epoch so far."""

_PARTS = 5


@dataclass(eq=False)
class Learner(ABC):
    """A model and a way to train it, on the texts of `data`. Its labels come with each fit."""

    data: Annotations

    is_calibrated: ClassVar[bool] = True
    """If not, its logits need a temperature from items that it was not trained on."""

    @property
    @abstractmethod
    def name(self) -> str:
        """For a sentence, as in "a probe on BERT"."""

    @property
    @abstractmethod
    def key(self) -> str:
        """Changes with all that determines a result, except what a `Fit` holds."""

    @abstractmethod
    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        """Each fit's outputs in turn. Fits may share work, but never change each other's result."""

    def save(self, fit: Fit, folder: Path, choose: ChooseEpoch) -> np.ndarray:
        """Train, and write the chosen epoch as a stock model. Returns all epochs' held logits."""
        raise InputError(f"{self.name} cannot be saved as a Hugging Face model.")

    def cross_predict(self, fit: Fit) -> np.ndarray:
        """Log-probabilities of the training rows, each without its group, then of the held rows."""
        part = self.split.groups[fit.train_rows] % _PARTS
        masks = [part == number for number in np.unique(part)]
        arrays = {n: getattr(fit, n) for n in ("train_rows", "targets", "weights", "human_counts")}
        fits = [
            replace(
                fit,
                held_rows=fit.train_rows[out],
                **{name: rows[~out] for name, rows in arrays.items() if rows is not None},
            )
            for out in masks
        ]
        *parts, held = (found.held_logits[-1] for found in self.fit([*fits, fit]))
        logits = np.empty(fit.targets.shape)
        for out, own in zip(masks, parts, strict=True):
            logits[out] = own
        return log_softmax(np.concatenate([logits, held]), self.data.questions)

    @cached_property
    def split(self) -> Split:
        return Split(self.data)

    # For running on Ray. A learner without pretrained weights needs none of these.

    @cached_property
    def frozen_layers(self) -> FrozenLayers | None:
        return None

    @property
    def folder(self) -> Path | None:
        """The files that a worker needs."""
        return None

    def set_location(self, folder: Path | None, device: str | None = None) -> None:  # noqa: B027
        """Take those files from this folder, and run on this device."""

    def check_loadable(self) -> None:  # noqa: B027
        """Raise now what would stop every fit."""

    def memory_bytes(self, recipe: Recipe) -> tuple[float, float]:
        """An upper estimate for one worker: on a GPU, and on a CPU."""
        return 0, 1e9
