"""This module defines the strategies, which turn the labels that were bought into targets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from budgetsweep.budgets.aggregation import dawid_skene, mace
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError, option_name
from budgetsweep.own_code import DefaultName, name_with_settings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class TrainingLabels:
    """This view holds all that a strategy may know: the training items and their bought labels.

    Attributes:
        ids: The items' ids.
        texts: For each text field, the items' texts.
        classes: The names of the classes.
        counts: The labels, items × classes. Every item has at least one.
        labels: A row for each label, with its `item` (a row of `counts`), its `annotator` (a name,
            which is missing where the data has none) and its `label` (a column of `counts`).
        majority: Each item's most frequent class, with ties broken by the seed.
        seed: The seed to take any randomness from.
    """

    ids: tuple[str, ...]
    texts: Mapping[str, tuple[str, ...]]
    classes: tuple[str, ...]
    counts: np.ndarray
    labels: "pd.DataFrame"
    majority: np.ndarray
    seed: int

    @classmethod
    def of(cls, data: Annotations, majority: np.ndarray, seed: int) -> "TrainingLabels":
        """Show a strategy some items with one class each.

        Args:
            data: The training items, with only the labels that were bought.
            majority: Each item's most frequent class.
            seed: The seed.

        Returns:
            The view, whose arrays are copies.
        """
        labels = data.labels.by_people.to_frame().rename(columns={0: "label"})
        labels = labels.sort_values(list(labels), ignore_index=True)
        counts, texts = data.counts.astype(np.int64), dict(data.texts)
        return cls(data.ids, texts, data.classes, counts, labels, majority.astype(np.int64), seed)


class Strategy(ABC):
    """A strategy turns labels into targets. To make one, subclass this and write `targets`.

    Attributes:
        name: What results call it. The default is its class and its public attributes.

    Examples:
        >>> import budgetsweep as bs
        >>> class Smoothed(bs.Strategy):
        ...     def targets(self, view):
        ...         counts = view.counts + 0.5
        ...         return counts / counts.sum(axis=1, keepdims=True)
        >>> sweep = {"k": 3, "strategies": ["majority", Smoothed()]}
        >>> bs.Config(data="demo", models="encoder", sweep=sweep).sweep.strategies[1].name
        'Smoothed()'
    """

    name = DefaultName()

    @abstractmethod
    def targets(self, view: TrainingLabels) -> np.ndarray:
        """Compute the distributions that a model is trained on.

        Args:
            view: The training items, with the labels that were bought for them.

        Returns:
            Items × classes, with rows that sum to 1.
        """

    def default_name(self) -> str:
        """Return the name for a strategy that sets none, such as "Smoothed(added=0.5)"."""
        return name_with_settings(self)


class _ByAnnotators(Strategy):
    """A built-in strategy that trains on what a model of the annotators infers.

    Args:
        name: Its key in a config.
        infer: A function of `aggregation`.
    """

    def __init__(self, name: str, infer: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        vars(self).update(name=name)
        self._infer = infer

    def targets(self, view: TrainingLabels) -> np.ndarray:
        """Infer the probability of each item's true class."""
        labels = view.labels
        if labels.annotator.isna().any():
            raise InputError(
                f"The strategy {self.name} needs to know who gave each label, and this data does "
                f"not say. Name the column with {option_name('annotator')}, or use distribution."
            )
        numbered = labels.assign(annotator=labels.annotator.factorize()[0]).to_numpy()
        # A fit's key must not depend on the last bits of the arithmetic.
        rounded = self._infer(view.counts, numbered).round(4)
        return rounded / rounded.sum(axis=1, keepdims=True)


FROM_SHARES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "majority": lambda shares, majority: np.eye(shares.shape[1])[majority],
    "distribution": lambda shares, majority: shares,
}
"""These strategies need only each item's shares and its majority class, so an output that does not
say who gave which label can repeat them. A sweep compares these two unless it lists others."""

FROM_ANNOTATORS = {
    "dawid_skene": _ByAnnotators("dawid_skene", dawid_skene),
    "mace": _ByAnnotators("mace", mace),
}
BUILT_IN_STRATEGIES = {
    "majority": "majority labels",
    "distribution": "label distributions",
    "dawid_skene": "Dawid–Skene probabilities",
    "mace": "MACE probabilities",
}
"""The strategies that a config can name, each with the words that follow "train on" in advice."""


def targets_from_shares(strategy: str, counts: np.ndarray, majority: np.ndarray) -> np.ndarray:
    """Compute the targets of a strategy that needs no annotators.

    Args:
        strategy: A key of `FROM_SHARES`.
        counts: The counts or shares of the labels, items × classes. No row may be all zeros.
        majority: Each item's most frequent class, with ties broken.

    Returns:
        Items × classes, with rows that sum to 1.
    """
    return FROM_SHARES[strategy](counts / counts.sum(axis=1, keepdims=True), majority)


def checked_targets(strategy: Strategy, view: TrainingLabels) -> np.ndarray:
    """Ask a copy of a strategy for its targets, and check that each is a distribution.

    Args:
        strategy: The strategy, which is not changed.
        view: The training items and their labels.

    Returns:
        Items × classes, as float32.

    Raises:
        InputError: If the answer has another shape, or a row that is no distribution.
    """
    shape = view.counts.shape
    targets = np.asarray(deepcopy(strategy).targets(view))
    if targets.shape != shape or targets.dtype.kind not in "biuf":
        raise InputError(
            f"{strategy.name}.targets must return numbers for {shape[0]:,} items × {shape[1]} "
            f"classes, as view.counts has. It returned {targets.dtype} of shape {targets.shape}."
        )
    is_distribution = (targets >= 0).all(axis=1) & (np.abs(targets.sum(axis=1) - 1) < 1e-3)
    if not is_distribution.all():
        row = int(is_distribution.argmin())
        raise InputError(
            f"{strategy.name}.targets must return rows of numbers from 0 up that sum to 1, but the "
            f"item {view.ids[row]} got {targets[row].tolist()}. Divide each row by its sum."
        )
    return targets.astype(np.float32)
