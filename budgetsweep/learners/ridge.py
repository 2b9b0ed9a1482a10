"""This module holds the mathematics of the probe, which is a softmax layer on fixed features.

Its weights are a ridge regression on the label shares. That gives every item's leave-one-out
prediction in closed form, on which the penalty and the softmax's scale are chosen. So no items
are lost to a dev set, and small training sets are not at the mercy of a smaller dev set.
"""

from dataclasses import dataclass

import numpy as np

from budgetsweep.learners.fits import LinearHead
from budgetsweep.scoring.calibration import fit_class_calibration, log_softmax

PENALTIES = 2.0 ** np.arange(9, -4, -1)
"""The penalties that are tried, for centred features whose mean squared length is 1."""
_MAX_GROUP_ROWS = 32
"""A larger group is left out in pieces, which keeps the linear algebra small."""
_TARGETS_PER_PASS = 150_000
"""The penalties are tried in one more pass for each this many target values, to bound memory."""


@dataclass(frozen=True, eq=False)
class RidgeClassifier:
    """A ridge classifier is a fitted softmax layer, with a calibrated ridge regression's weights.

    Attributes:
        weights: Width × classes.
        bias: A value for each class.
        feature_mean: The training features' weighted mean, or zeros in a multiple-choice task.
        held_out_log_probs: Training items × classes, each item predicted with its group left out.
        questions: The number of softmaxes whose classes stand side by side: one for each tag.
    """

    weights: np.ndarray
    bias: np.ndarray
    feature_mean: np.ndarray
    held_out_log_probs: np.ndarray
    questions: int = 1

    @classmethod
    def join_tags(cls, tags: list["RidgeClassifier"]) -> "RidgeClassifier":
        """Join the yes-or-no classifiers of a multi-label task's tags into a new one.

        Args:
            tags: A two-class classifier for each tag, all fitted on the same features.

        Returns:
            A classifier with the no and yes columns of one tag after another.
        """
        return cls(
            weights=np.hstack([tag.weights for tag in tags]),
            bias=np.hstack([tag.bias for tag in tags]),
            feature_mean=tags[0].feature_mean,
            held_out_log_probs=np.hstack([tag.held_out_log_probs for tag in tags]),
            questions=len(tags),
        )

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Predict the classes of some items.

        Args:
            features: Items × options × width. With several options, those are the classes.

        Returns:
            Items × classes of log-probabilities.
        """
        if features.shape[1] == 1:
            return log_softmax(features[:, 0] @ self.weights + self.bias, self.questions)
        scores = (_centre_among_options(features) * self.weights.T).sum(axis=2)
        return log_softmax(scores + self.bias)

    def as_head(self, options: int) -> LinearHead:
        """Convert the classifier to weights for the output layer of a neural model.

        Args:
            options: The number of options in a multiple-choice task, and otherwise 1.

        Returns:
            The layer's parameters. Each of several tags gets one output, which is its yes minus its
            no. A multiple-choice model scores all options alike, so it gets their mean weights.
        """
        if self.questions > 1:
            weights = self.weights[..., 1::2] - self.weights[..., ::2]
            bias = self.bias[..., 1::2] - self.bias[..., ::2]
            return LinearHead(weights.T.copy(), bias.astype(np.float32), self.feature_mean)
        if options == 1:
            bias = self.bias.astype(np.float32)
            return LinearHead(self.weights.T.copy(), bias, self.feature_mean)
        return LinearHead(self.weights.mean(axis=1)[None], np.zeros(1, np.float32))


class RidgeSolver:
    """A solver decomposes some items' features once, to fit any labels that they may be given.

    The design matrix X has a row for each item, or for each option of each item. It is centred, and
    scaled by the square roots of the weights. With its left singular vectors U and squared singular
    values s, the hat matrix for a penalty λ is H = U · diag(s / (s + λ)) · Uᵀ.

    Args:
        features: Items × options × width. Only a multiple-choice task has more than one option.
        groups: A number for each item. Items that share one are left out together.
        weights: How much each item counts, on any scale. By default all count alike.

    Examples:
        >>> features = np.random.default_rng(0).normal(size=(200, 1, 5)).astype(np.float32)
        >>> targets = np.eye(2)[(features[:, 0, 0] > 0).astype(int)]
        >>> classifier = RidgeSolver(features, groups=np.arange(200)).fit(targets)
        >>> new_items = np.float32([[[-2, 0, 0, 0, 0]], [[2, 0, 0, 0, 0]]])
        >>> classifier.predict(new_items).argmax(axis=1).tolist()
        [0, 1]
    """

    def __init__(
        self, features: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        items, self._options, width = features.shape
        self._weights = np.ones(items) if weights is None else weights / weights.mean()
        self._root_weights = np.sqrt(np.repeat(self._weights, self._options))[:, None]
        if self._options == 1:
            self._feature_mean = self._weights.astype(np.float32) @ features[:, 0] / items
            centred = features[:, 0] - self._feature_mean
        else:
            self._feature_mean = np.zeros(width, dtype=np.float32)
            centred = _centre_among_options(features).reshape(-1, width)
        self._design = centred * self._root_weights.astype(np.float32)
        self._left_vectors, eigenvalues = _decompose(self._design)
        mean_squared_length = eigenvalues.sum() / len(centred)
        if mean_squared_length == 0:
            mean_squared_length = 1.0
        # These two are components × penalties: s + λ, and s / (s + λ).
        self._penalized_eigenvalues = eigenvalues[:, None] + PENALTIES * mean_squared_length
        self._shrinkage = (eigenvalues[:, None] / self._penalized_eigenvalues).astype(np.float32)
        self._blocks = [
            (block, self._leave_out_inverse(block))
            for block in _group_rows_by_size(np.repeat(groups, self._options))
        ]

    def fit(self, targets: np.ndarray, human_counts: np.ndarray | None = None) -> RidgeClassifier:
        """Fit a classifier, choosing its penalty and its calibration by leave-one-out.

        Args:
            targets: Items × classes, with each row summing to one.
            human_counts: People's label counts as items × classes, if some targets come from a
                model's labels. The probabilities are then calibrated on these alone, and otherwise
                on `targets`.

        Returns:
            The classifier, with its leave-one-out predictions for these items.
        """
        items, classes = targets.shape
        target_mean = self._weights @ targets / items
        centred = (targets - target_mean).reshape(len(self._design), -1) * self._root_weights
        projected = self._left_vectors.T @ centred.astype(np.float32)
        penalty, residuals = self._choose_penalty(centred, projected)
        scores = self._left_out_scores(centred, residuals).reshape(items, classes)

        prior = (items * target_mean + 0.5) / (items + 0.5 * classes)
        weights = self._weights
        if human_counts is not None:
            labels_per_item = human_counts.sum(axis=1, keepdims=True)
            targets = human_counts / np.maximum(labels_per_item, 1)
            weights = weights * (labels_per_item[:, 0] > 0)
        scale, bias = fit_class_calibration(scores, targets, weights, prior)

        dual_components = (projected / self._penalized_eigenvalues[:, [penalty]]).astype(np.float32)
        dual_coefficients = self._left_vectors @ dual_components
        coefficients = ((self._design.T @ dual_coefficients) * scale).astype(np.float32)
        return RidgeClassifier(
            weights=coefficients,
            bias=bias - self._feature_mean @ coefficients,
            feature_mean=self._feature_mean,
            held_out_log_probs=log_softmax(scores * scale + bias),
        )

    def _choose_penalty(self, centred: np.ndarray, projected: np.ndarray) -> tuple[int, np.ndarray]:
        """Find the ridge penalty with the least squared leave-one-out error.

        Args:
            centred: The centred and weighted targets y, with a row for each of the design matrix.
            projected: Uᵀy, where U holds the design matrix's left singular vectors.

        Returns:
            The penalty's index in `PENALTIES`, and its leave-one-out residuals in the shape of
            `centred`.
        """
        passes = min(centred.size // _TARGETS_PER_PASS + 1, len(PENALTIES))
        least_error = np.inf
        for penalties in np.array_split(np.arange(len(PENALTIES)), passes):
            residuals = self._left_out_residuals(centred, projected, penalties)
            squared_errors = np.einsum("ipc,ipc->p", residuals, residuals)
            if squared_errors.min() < least_error:
                least_error = squared_errors.min()
                best_penalty = int(penalties[squared_errors.argmin()])
                best_residuals = residuals[:, squared_errors.argmin()]
        return best_penalty, best_residuals

    def _left_out_residuals(
        self, centred: np.ndarray, projected: np.ndarray, penalties: np.ndarray
    ) -> np.ndarray:
        """Compute each row's residual as if the regression had been fitted without its group.

        Args:
            centred: The centred and weighted targets y, with a row for each of the design matrix.
            projected: Uᵀy, where U holds the design matrix's left singular vectors.
            penalties: The ridge penalties to try, as indices into `PENALTIES`.

        Returns:
            Rows × penalties × the columns of `centred`.
        """
        shrunk = self._shrinkage[:, penalties, None] * projected[:, None, :]
        columns = len(penalties) * centred.shape[1]
        fitted = self._left_vectors @ shrunk.reshape(len(projected), columns)
        residuals = centred[:, None, :] - fitted.reshape(len(centred), len(penalties), -1)
        for block, inverses in self._blocks:
            by_group = residuals[block].transpose(0, 2, 1, 3)
            inverse = inverses[:, penalties]
            by_group = by_group * inverse if block.shape[1] == 1 else inverse @ by_group
            residuals[block] = by_group.transpose(0, 2, 1, 3)
        return residuals

    def _left_out_scores(self, centred: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Turn leave-one-out residuals into predictions, to be calibrated into probabilities.

        Args:
            centred: The targets, centred and scaled by the roots of the items' weights, with a row
                for each of the design matrix.
            residuals: Their residuals when each row's group is left out, in the same shape.

        Returns:
            The predictions in that shape, with the weighting undone. Except in multiple choice,
            each is relative to the mean target of the other groups, so that its own label does not
            leak in.
        """
        scores = (centred - residuals) / self._root_weights
        if self._options == 1:
            # Leaving a group out moves the mean away from its labels, which is not a prediction.
            items = len(self._weights)
            for block, _ in self._blocks:
                roots = self._root_weights[block]
                rest_weight = np.maximum(items - (roots**2).sum(axis=1, keepdims=True), 1)
                scores[block] += (roots * centred[block]).sum(axis=1, keepdims=True) / rest_weight
        return scores

    def _leave_out_inverse(self, block: np.ndarray) -> np.ndarray:
        """Compute (I − H)⁻¹ for each group, which turns its residuals into leave-group-out ones.

        H is the group's part of the ridge regression's hat matrix, and a group is a set of rows
        that are left out together.

        Args:
            block: The rows of groups of one size, as groups × size.

        Returns:
            Groups × penalties × size × size.
        """
        vectors = self._left_vectors[block]
        roots = self._root_weights[block]
        weight_products = (roots @ roots.mT)[:, None]
        # The mean is fitted too, unless options are compared with each other.
        if self._options == 1:
            hat_of_mean = weight_products / (len(self._design) + 1e-3)
        else:
            hat_of_mean = np.zeros_like(weight_products)
        if block.shape[1] == 1:
            leverage = (vectors[:, 0] ** 2 @ self._shrinkage)[:, :, None, None]
            return 1 / (1 - leverage - hat_of_mean)
        hat = np.stack([(vectors * shrink) @ vectors.mT for shrink in self._shrinkage.T], axis=1)
        return np.linalg.inv(np.eye(block.shape[1]) - hat - hat_of_mean)


def _centre_among_options(features: np.ndarray) -> np.ndarray:
    """Return features of items × options × width, less each item's mean over its options."""
    return features - features.mean(axis=1, keepdims=True)


def _decompose(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute a matrix's left singular vectors and its squared singular values.

    They come from the smaller of its two Gram matrices. A component is dropped unless its squared
    value is above both 1e-9 and a millionth of the largest.

    Returns:
        The vectors as rows × components, and the squared values in ascending order.
    """
    is_wide = len(matrix) <= matrix.shape[1]
    eigenvalues, vectors = np.linalg.eigh(matrix @ matrix.T if is_wide else matrix.T @ matrix)
    is_significant = eigenvalues > max(1e-6 * eigenvalues[-1], 1e-9)
    eigenvalues = eigenvalues[is_significant]
    vectors = vectors[:, is_significant]
    if not is_wide:
        vectors = matrix @ (vectors / np.sqrt(eigenvalues))
    return vectors, eigenvalues.astype(np.float64)


def _group_rows_by_size(groups: np.ndarray) -> list[np.ndarray]:
    """Arrange rows by their group numbers, so that groups of one size can be handled together.

    Args:
        groups: Each row's group. A group of more than `_MAX_GROUP_ROWS` is cut into pieces.

    Returns:
        For each size of group that occurs, the members' rows as groups × size.
    """
    order = np.argsort(groups, kind="stable")
    position_in_group = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    starts = np.flatnonzero(position_in_group % _MAX_GROUP_ROWS == 0)
    sizes = np.diff(starts, append=len(order))
    return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]
