"""This module defines `Metric`, with which users score fits by a function of their own."""

import math
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from budgetsweep.errors import InputError
from budgetsweep.scoring.metric_types import MeanOverItems


@dataclass(frozen=True)
class Metric:
    """A metric of your own scores each test item, and a fit's score is their mean.

    Attributes:
        function: Takes a model's calibrated probabilities and the counts of all of people's labels,
            both items × classes, and returns a score for each item. An output does not keep it, so
            it is None in the settings that are read from one.
        lower_is_better: Whether the score is a loss. It must be given, since a guess could turn all
            advice round.
        name: Its column in the results. The default is the function's name.
        tolerance: A difference that is too small to pay for.

    Raises:
        InputError: If the function cannot be called or has no usable name, its direction is
            missing, or the tolerance is negative.

    Examples:
        >>> import budgetsweep as bs
        >>> def brier(probabilities, counts):
        ...     shares = counts / counts.sum(axis=1, keepdims=True)
        ...     return ((probabilities - shares) ** 2).sum(axis=1)
        >>> bs.Metric(brier, lower_is_better=True).name
        'brier'
    """

    function: Callable[[np.ndarray, np.ndarray], Any] | None
    lower_is_better: bool | None = None
    _: KW_ONLY
    name: str = ""
    tolerance: float = 0.01

    def __post_init__(self) -> None:
        """Take the function's name if there is none, and check the arguments."""
        if not callable(self.function) and (self.function is not None or not self.name):
            raise InputError(
                f"Metric takes a function of probabilities and counts, not {self.function!r}."
            )
        object.__setattr__(self, "name", self.name or getattr(self.function, "__name__", ""))
        if not re.fullmatch(r"\w[\w -]{0,59}", str(self.name)):
            raise InputError(
                "This metric needs a name of up to 60 letters, digits, spaces and dashes, as in "
                'Metric(function, lower_is_better=True, name="brier").'
            )
        if not isinstance(self.lower_is_better, bool):
            raise InputError(
                f"Say whether {self.name} is a loss, with lower_is_better=True or "
                "lower_is_better=False."
            )
        if not isinstance(self.tolerance, Real) or not 0 <= float(self.tolerance) < math.inf:
            raise InputError(
                f"Metric: tolerance must be a number from 0 up, not {self.tolerance!r}."
            )

    @property
    def definition(self) -> MeanOverItems:
        """The metric in the form that comparisons and reports take."""
        return MeanOverItems(
            key=self.name,
            name=self.name,
            heading=self.name,
            per_item=self.item_scores,
            accepts_counts=True,
            calibrated=True,
            higher_is_better=not self.lower_is_better,
            bounds=(-math.inf, math.inf),
            tolerance=self.tolerance,
        )

    def item_scores(self, counts: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        """Call the function, and check that it gives a number for each item.

        Args:
            counts: People's labels, items × classes. The function gets a copy.
            log_probs: The model's calibrated log-probabilities, items × classes.

        Returns:
            The scores, with NaN in place of any that are not finite.

        Raises:
            InputError: If the function returns anything else.
        """
        assert self.function is not None
        scores = np.asarray(self.function(np.exp(log_probs, dtype=float), counts.astype(np.int64)))
        if scores.shape != (len(counts),) or scores.dtype.kind not in "biuf":
            raise InputError(
                f"The metric {self.name} must return a number for each of the {len(counts):,} "
                f"items, and no mean. It returned {scores.dtype} of shape {scores.shape}."
            )
        return np.where(np.isfinite(scores), scores, np.nan)
