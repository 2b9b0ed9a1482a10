"""The mathematics of the probe: a softmax layer on fixed features.

Its weights are a ridge regression on the label shares. That gives every item's leave-one-out
prediction in closed form, on which the penalty and the softmax's scale are chosen. So no items
are lost to a dev set, and small training sets are not at the mercy of a smaller dev set.
"""

from dataclasses import dataclass

import numpy as np

from budgetsweep.learners.fits import LinearHead
from budgetsweep.scoring.calibration import fit_class_calibration, log_softmax

PENALTIES = 2.0 ** np.arange(9, -4, -1)
"""For centred features whose mean squared length is 1."""
_LARGEST_BLOCK = 32
"""A larger group is left out in pieces, which keeps the linear algebra small."""


@dataclass(frozen=True, eq=False)
class RidgeClassifier:
    weights: np.ndarray
    """Width × classes."""
    bias: np.ndarray
    feature_mean: np.ndarray
    held_out_log_probs: np.ndarray
    """The training items' log-probabilities, each with its own group left out."""
    questions: int = 1

    @classmethod
    def join_tags(cls, tags: list["RidgeClassifier"]) -> "RidgeClassifier":
        parts = (
            np.hstack([getattr(own, name) for own in tags])
            for name in ("weights", "bias", "held_out_log_probs")
        )
        weights, bias, held_out = parts
        return cls(weights, bias, tags[0].feature_mean, held_out, len(tags))

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Log-probabilities for features that are items × options × width."""
        if features.shape[1] == 1:
            return log_softmax(features[:, 0] @ self.weights + self.bias, self.questions)
        return log_softmax((_among_options(features) * self.weights.T).sum(axis=2) + self.bias)

    def as_head(self, options: int) -> LinearHead:
        """A multiple-choice model scores all options alike, and a tag has one output."""
        if self.questions > 1:
            weights, bias = (own[..., 1::2] - own[..., ::2] for own in (self.weights, self.bias))
            return LinearHead(weights.T.copy(), bias.astype(np.float32), self.feature_mean)
        if options == 1:
            return LinearHead(
                self.weights.T.copy(), self.bias.astype(np.float32), self.feature_mean
            )
        return LinearHead(self.weights.mean(axis=1)[None], np.zeros(1, np.float32))


class RidgeSolver:
    """Some items' features, decomposed once for all the labels that they may be given.

    `weights` say how much each item counts. Items that share a group are left out together.
    """

    def __init__(
        self, features: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        items, self._options, width = features.shape
        self._weights = np.ones(items) if weights is None else weights / weights.mean()
        self._root = np.sqrt(np.repeat(self._weights, self._options))[:, None]
        if self._options == 1:
            self._centre = self._weights.astype(np.float32) @ features[:, 0] / items
            rows = features[:, 0] - self._centre
        else:
            self._centre = np.zeros(width, dtype=np.float32)
            rows = _among_options(features).reshape(-1, width)
        self._rows = rows * self._root.astype(np.float32)
        self._axes, spread = _decompose(self._rows)
        self._ridge = spread[:, None] + PENALTIES * (spread.sum() / len(rows) or 1.0)
        self._shrink = (spread[:, None] / self._ridge).astype(np.float32)
        self._blocks = [
            (block, self._leave_out_inverse(block))
            for block in _blocks(np.repeat(groups, self._options))
        ]

    def fit(self, targets: np.ndarray, human_counts: np.ndarray | None = None) -> RidgeClassifier:
        """`targets` are items × classes, each row summing to one.

        Where some are a machine's, `human` are the counts that probabilities are calibrated on.
        """
        items, classes = targets.shape
        mean = self._weights @ targets / items
        centred = (targets - mean).reshape(len(self._rows), -1) * self._root
        along = self._axes.T @ centred.astype(np.float32)
        # All penalties at once, unless there are so many classes that it would fill the memory.
        tried = np.array_split(
            np.arange(len(PENALTIES)), min(centred.size // 150_000 + 1, len(PENALTIES))
        )
        least = np.inf
        for some in tried:
            found = self._errors(centred, along, some)
            if (sizes := np.einsum("ipc,ipc->p", found, found)).min() < least:
                least, best, errors = (
                    sizes.min(),
                    int(some[sizes.argmin()]),
                    found[:, sizes.argmin()],
                )

        left_out = (centred - errors) / self._root
        if self._options == 1:
            # Leaving a group out moves the mean away from its labels, which is not a prediction.
            for block, _ in self._blocks:
                root = self._root[block]
                rest = np.maximum(items - (root**2).sum(axis=1, keepdims=True), 1)
                left_out[block] += (root * centred[block]).sum(axis=1, keepdims=True) / rest
        prior = (items * mean + 0.5) / (items + 0.5 * classes)
        left_out, trust = left_out.reshape(items, classes), self._weights
        if human_counts is not None:
            depth = human_counts.sum(axis=1, keepdims=True)
            targets, trust = human_counts / np.maximum(depth, 1), trust * (depth[:, 0] > 0)
        scale, bias = fit_class_calibration(left_out, targets, trust, prior)
        dual = self._axes @ (along / self._ridge[:, [best]]).astype(np.float32)
        weights = ((self._rows.T @ dual) * scale).astype(np.float32)
        return RidgeClassifier(
            weights,
            bias - self._centre @ weights,
            self._centre,
            log_softmax(left_out * scale + bias),
        )

    def _errors(self, centred: np.ndarray, along: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """Rows × penalties × classes, each row with its group left out."""
        shrunk = self._shrink[:, penalties, None] * along[:, None, :]
        fitted = self._axes @ shrunk.reshape(len(along), len(penalties) * centred.shape[1])
        errors = centred[:, None, :] - fitted.reshape(len(centred), len(penalties), -1)
        for block, release in self._blocks:
            own, release = errors[block].transpose(0, 2, 1, 3), release[:, penalties]
            own = own * release if block.shape[1] == 1 else release @ own
            errors[block] = own.transpose(0, 2, 1, 3)
        return errors

    def _leave_out_inverse(self, block: np.ndarray) -> np.ndarray:
        """(I − H)⁻¹ per group and penalty: it turns errors into those with the group left out."""
        axes, root = self._axes[block], self._root[block]
        # The mean is fitted too, unless options are compared with each other.
        by_mean = (root @ root.mT)[:, None] * (self._options == 1) / (len(self._rows) + 1e-3)
        if block.shape[1] == 1:
            return 1 / (1 - (axes[:, 0] ** 2 @ self._shrink)[:, :, None, None] - by_mean)
        hat = np.stack([(axes * shrink) @ axes.mT for shrink in self._shrink.T], axis=1)
        return np.linalg.inv(np.eye(block.shape[1]) - hat - by_mean)


def _among_options(features: np.ndarray) -> np.ndarray:
    return features - features.mean(axis=1, keepdims=True)


def _decompose(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Left singular vectors and squared singular values, through the smaller Gram matrix."""
    wide = len(rows) <= rows.shape[1]
    spread, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = spread > max(1e-6 * spread[-1], 1e-9)
    spread, vectors = spread[kept], vectors[:, kept]
    return (vectors if wide else rows @ (vectors / np.sqrt(spread))), spread.astype(np.float64)


def _blocks(groups: np.ndarray) -> list[np.ndarray]:
    """For each size of group, the members' rows as groups × size."""
    order = np.argsort(groups, kind="stable")
    place = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    starts = np.flatnonzero(place % _LARGEST_BLOCK == 0)
    sizes = np.diff(starts, append=len(order))
    return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]
