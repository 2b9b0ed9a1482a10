"""This module defines `Learner`, with which users bring their own model or loss to a sweep."""

import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep.errors import InputError
from budgetsweep.learners.fits import Recipe
from budgetsweep.own_code import DefaultName, fingerprint, name_with_settings, pickle_with_code


@dataclass(frozen=True, eq=False)
class TrainingTask:
    """A training task holds all that a learner's own `fit` gets.

    Attributes:
        texts: For each text field, the training items' texts.
        targets: Training items × classes, with rows that sum to 1.
        held_texts: For each text field, the texts of the items to predict.
        classes: The names of the classes.
        recipe: The hyperparameters under `training`, for the learner to use as it likes.
        seed: The seed to take any randomness from.
        device: The torch device that the worker has, "cpu" or "cuda".
    """

    texts: Mapping[str, list[str]]
    targets: np.ndarray
    held_texts: Mapping[str, list[str]]
    classes: tuple[str, ...]
    recipe: Recipe
    seed: int
    device: str


class Learner:
    """A learner is a model or a loss of your own. It goes in a config's `models`.

    To change how a pretrained model is fine-tuned, subclass this and write `loss`, `adapt` or both.
    For any other model, write `fit` and name no pretrained one. Each fit works on a fresh copy.

    Args:
        model: The pretrained model to fine-tune: a name on the Hub, or a folder.

    Attributes:
        name: What results call it. The default is its class and public attributes, and its model.

    Examples:
        >>> import budgetsweep as bs
        >>> class SquaredError(bs.Learner):
        ...     def loss(self, logits, targets):
        ...         return ((logits.softmax(dim=1) - targets) ** 2).sum(dim=1)
        >>> SquaredError("encoder").name
        'SquaredError() on encoder'
    """

    name = DefaultName()

    def __init__(self, model: str | os.PathLike[str] | None = None) -> None:
        self.model = model

    def loss(self, logits: Any, targets: Any) -> Any:
        """Compute the loss of each item in a batch. The default is cross-entropy.

        Args:
            logits: A tensor of items × classes.
            targets: A tensor of the same shape, with rows that sum to 1.

        Returns:
            A tensor with a loss for each item.
        """
        return -(targets * logits.log_softmax(dim=1)).sum(dim=1)

    def adapt(self, model: Any) -> Any:
        """Change the model before a fit, such as by adding adapters. The default leaves it alone.

        Args:
            model: A torch module, with the weights that the fit starts from.

        Returns:
            The module to train, which takes and returns what `model` does. Its parameters that
            require gradients are trained.
        """
        return model

    def fit(self, task: TrainingTask) -> Any:
        """Train a model of any kind, in place of the built-in fine-tuning.

        Args:
            task: The training texts and targets, and the texts to predict.

        Returns:
            The logits or log-probabilities of the held items, as items × classes. It may instead
            yield them after each epoch, alone or in a pair with those of the training items, which
            data maps need.
        """
        raise NotImplementedError

    def default_name(self) -> str:
        """Return the name for a learner that sets none, such as "Lora(rank=8) on bert-base"."""
        name = name_with_settings(self, without="model")
        model = getattr(self, "model", None)
        return f"{name} on {Path(model).name}" if model else name


@dataclass(frozen=True)
class PackedLearner:
    """A packed learner is the user's learner as it was when a run began, ready for any worker.

    Attributes:
        name: What results call it.
        fingerprint: A hash of its code and attributes, which is part of its fits' keys.
        pickled: The learner, with its code.
        methods: Which of "loss", "adapt" and "fit" the user has written.
    """

    name: str
    fingerprint: str
    pickled: bytes
    methods: frozenset[str]

    @classmethod
    def of(cls, learner: "Learner | PackedLearner") -> "PackedLearner":
        """Pack a learner, unless it is packed.

        Args:
            learner: The user's learner.

        Returns:
            Its packed form.

        Raises:
            InputError: If it cannot be pickled, or its methods do not suit its having a pretrained
                model or none.
        """
        if isinstance(learner, PackedLearner):
            return learner
        methods = frozenset(
            name
            for name in ("loss", "adapt", "fit")
            if getattr(type(learner), name) is not getattr(Learner, name)
        )
        kind, model = type(learner).__name__, getattr(learner, "model", None)
        if "fit" in methods and model:
            raise InputError(
                f"{kind} has a fit of its own, so its `model` would not be used. Load that in fit, "
                "and keep its name in an attribute that is not called model."
            )
        if "fit" not in methods and not model:
            raise InputError(
                f'{kind} needs a pretrained model, as in {kind}("intfloat/e5-small-v2"), or a '
                "method fit(self, task). An __init__ of your own must set self.model."
            )
        return cls(learner.name, fingerprint(learner), pickle_with_code(learner), methods)

    def unpack(self) -> Learner:
        """Return a fresh copy of the learner."""
        return pickle.loads(self.pickled)
