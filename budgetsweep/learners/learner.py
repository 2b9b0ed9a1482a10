"""This module defines the interface that all kinds of model share.

To add a kind, subclass `Learner` and write `name`, `key` and `fit`. Users have the smaller
interface in `custom.py`.
"""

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
"""Picks an epoch and its temperature from the held logits so far: epochs × held rows × classes."""

_CROSS_VALIDATION_FOLDS = 5


@dataclass(eq=False)
class Learner(ABC):
    """A learner is a model and a way to train it, bound to the texts of one dataset.

    The labels to train on come with each `Fit`.

    Attributes:
        data: The items that fits' rows refer to.
        is_calibrated: Whether its logits can be used as they are. If not, they need a temperature
            from items that it was not trained on.

    Examples:
        >>> import budgetsweep as bs
        >>> class ClassShares(Learner):
        ...     name = key = "the classes' shares"
        ...
        ...     def fit(self, fits):
        ...         for fit in fits:
        ...             logits = np.log(fit.targets.mean(axis=0))
        ...             yield FitLogits(np.empty(0), np.tile(logits, (1, len(fit.held_rows), 1)))
        >>> data, rows = bs.load("pilot.csv"), np.arange(300)
        >>> ClassShares(data).cross_predict(Fit(rows, data.counts / 3, rows[:0])).shape
        (300, 3)
    """

    data: Annotations

    is_calibrated: ClassVar[bool] = True

    @property
    @abstractmethod
    def name(self) -> str:
        """What a sentence calls the learner, such as "a probe on BERT"."""

    @property
    @abstractmethod
    def key(self) -> str:
        """A string that identifies the model, its settings and the texts, for stored results.

        It changes with all that determines a result, except what a `Fit` holds: the rows, targets,
        seed and hyperparameters.
        """

    @abstractmethod
    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        """Train a model for each fit, and predict that fit's held-out items.

        Args:
            fits: The trainings to run, each with its rows, targets and settings. They may share
                work, but never change each other's result.

        Yields:
            Each fit's logits in turn.
        """

    def save(self, fit: Fit, folder: Path, choose: ChooseEpoch) -> np.ndarray:
        """Train, and write the chosen epoch as a model that plain `transformers` can load.

        Only a fine-tune can do so. The base class always raises.

        Args:
            fit: The training to run.
            folder: Where to write the model and its tokenizer.
            choose: Gets the held-out items' logits so far, and picks the epoch to save and the
                temperature to divide its logits by.

        Returns:
            The held-out items' logits, before any temperature, as epochs × held rows × classes.

        Raises:
            InputError: If this kind of learner cannot be saved.
        """
        raise InputError(f"{self.name} cannot be saved as a Hugging Face model.")

    def cross_predict(self, fit: Fit) -> np.ndarray:
        """Predict a fit's training rows by cross-validation, and its held rows from the whole fit.

        That takes a training for each of up to five folds, and one on all training rows. Each
        predicts from its last epoch.

        Args:
            fit: The training to run. A training row is predicted by a model that saw neither it
                nor the rest of its group, such as copies of its text.

        Returns:
            Rows × classes of log-probabilities: first the training rows, then the held rows.
        """
        fold_of_row = self.split.groups[fit.train_rows] % _CROSS_VALIDATION_FOLDS
        fold_masks = [fold_of_row == fold for fold in np.unique(fold_of_row)]
        fold_fits = [_hold_out(fit, in_fold) for in_fold in fold_masks]
        *logits_by_fold, held_logits = (
            outputs.held_logits[-1] for outputs in self.fit([*fold_fits, fit])
        )
        train_logits = np.empty(fit.targets.shape)
        for in_fold, logits in zip(fold_masks, logits_by_fold, strict=True):
            train_logits[in_fold] = logits
        return log_softmax(np.concatenate([train_logits, held_logits]), self.data.questions)

    @cached_property
    def split(self) -> Split:
        """The division of the data into groups, folds and test items."""
        return Split(self.data)

    # The rest is for running on Ray. A learner without pretrained weights overrides none of it.

    @cached_property
    def frozen_layers(self) -> FrozenLayers | None:
        """The cache of the untrained lower layers' output, or None without such layers."""
        return None

    @property
    def folder(self) -> Path | None:
        """The folder of the model's files that a worker needs, or None if it needs none."""
        return None

    @property
    def truncated_items(self) -> int:
        """The number of items whose texts are too long for the model to read in full."""
        return 0

    def set_location(self, folder: Path | None, device: str | None = None) -> None:  # noqa: B027
        """Tell the learner where its model's files are on this machine, and where to run.

        This changes the learner in place. One without pretrained files ignores it.

        Args:
            folder: The folder of the files, or None to keep the present one.
            device: The torch device, or None for a GPU if there is one.
        """

    def check_loadable(self) -> None:  # noqa: B027
        """Load the model now, so that an error that would stop every fit precedes the workers.

        A learner without pretrained weights does nothing.
        """

    def memory_bytes(self, recipe: Recipe) -> tuple[float, float]:
        """Estimate the most memory that one worker needs for a fit.

        Args:
            recipe: The fit's hyperparameters.

        Returns:
            The GPU's bytes if it runs on a GPU, and the main memory's if it runs on a CPU. A
            learner without pretrained weights gives 0 and 1 GB.
        """
        return 0, 1e9


def _hold_out(fit: Fit, is_held: np.ndarray) -> Fit:
    """Make the fit for one fold of a cross-validation.

    Args:
        fit: The training on all rows, which is left unchanged.
        is_held: A mask over its training rows of those to leave out.

    Returns:
        A copy that trains on the other rows, and predicts the masked ones in place of its held
        rows.
    """
    is_trained = ~is_held
    return replace(
        fit,
        train_rows=fit.train_rows[is_trained],
        targets=fit.targets[is_trained],
        held_rows=fit.train_rows[is_held],
        weights=None if fit.weights is None else fit.weights[is_trained],
        human_counts=None if fit.human_counts is None else fit.human_counts[is_trained],
    )
