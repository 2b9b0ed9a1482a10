"""How well labels follow a model's predictions: 1 as it expects, and 0 if they ignore the texts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class LabelModelAgreement:
    """Parallel arrays with an entry per label. Log-probabilities are centred per class."""

    item: np.ndarray
    observed: np.ndarray
    """That of the label."""
    expected: np.ndarray
    """Its mean under the model."""

    @classmethod
    def from_labels(cls, log_probs: np.ndarray, item: np.ndarray, said: np.ndarray) -> Self:
        """`said` is labels × questions: the column of each one's answer."""
        centred = log_probs - np.average(log_probs, 0, np.bincount(item, minlength=len(log_probs)))
        return cls(
            item,
            centred[item[:, None], said].sum(axis=1),
            (np.exp(log_probs) * centred).sum(axis=1)[item],
        )

    @classmethod
    def from_counts(cls, log_probs: np.ndarray, counts: np.ndarray, questions: int) -> Self:
        item, answer = (np.repeat(own, counts[counts > 0]) for own in np.nonzero(counts))
        found = cls.from_labels(log_probs, item, answer[:, None])
        return cls(item, found.observed, found.expected / questions)

    def ratio(self, part: np.ndarray | slice = _ALL) -> float:
        return float(self.observed[part].sum() / max(self.expected[part].sum(), 1e-9))

    def standard_error(self, part: np.ndarray | slice = _ALL) -> float:
        """Labels of one item are not independent."""
        off = np.bincount(self.item[part], (self.observed - self.ratio(part) * self.expected)[part])
        return float(np.linalg.norm(off) / max(self.expected[part].sum(), 1e-9))

    def shortfall_z_score(self, part: np.ndarray) -> float:
        """By how many standard errors these labels are worse than the others."""
        error = np.hypot(self.standard_error(part), self.standard_error(~part))
        return float((self.ratio(~part) - self.ratio(part)) / max(error, 1e-9))
