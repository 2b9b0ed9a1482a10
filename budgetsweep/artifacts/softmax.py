"""Many softmax layers over the same features, fitted together.

Repeats differ only in which rows they train on, so one matrix product serves them all.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from budgetsweep.artifacts.draws import Draw

PENALTIES = (4.0, 1.0, 1 / 4, 1 / 16, 1 / 64, 1 / 256)
"""L2 penalties to choose from, for centred features whose mean squared length is 1."""
_BIAS_PENALTY = 0.01  # only to keep a class that training lacks finite
_MOST_LOGITS = 10_000_000


class Layers:
    """Fits on `rows`, and predicts all. `features` is items × 1 or options × width.

    Options share one column of weights. Arrays over items are items × classes × repeats.
    """

    def __init__(
        self, features: np.ndarray, gold: np.ndarray, classes: int, rows: np.ndarray
    ) -> None:
        self._rows, self._classes, width = rows, classes, features.shape[2]
        self._columns = classes // features.shape[1]
        self._targets = np.eye(classes, dtype=np.float32)[gold[rows], :, None]
        own = features[rows].reshape(-1, width)
        centre = own.mean(axis=0)
        own = (own - centre).astype(np.float64)
        spread, axes = np.linalg.eigh(own.T @ own)
        scale = np.sqrt(spread.sum() / len(own)) or 1.0
        # On the principal axes, scaling each weight is enough for the solver to converge fast.
        self._all = (features.reshape(-1, width) - centre) @ (axes / scale).astype(np.float32)
        self._own = self._all.reshape(features.shape)[rows].reshape(-1, width)
        self._spread = np.maximum(spread, 0) / scale**2

    def predict(self, draws: Sequence[Draw]) -> Iterator[np.ndarray]:
        """Per draw, log-probabilities for all items, under the penalty that its dev rows choose."""
        step = max(1, _MOST_LOGITS // (len(self._all) * self._columns))
        for start in range(0, len(draws), step):
            some = draws[start : start + step]
            train = np.column_stack([np.isin(self._rows, d.train) for d in some])
            dev = np.column_stack([np.isin(self._rows, d.train[d.is_dev]) for d in some])
            yield from self.fit(train, self._choose(train & ~dev, dev)).transpose(2, 0, 1)

    def fit(self, train: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """Log-probabilities for all items. `train` is a mask of rows × repeats."""
        return self._log_probabilities(self._all, *self._solve(train, penalty))

    def _choose(self, train: np.ndarray, dev: np.ndarray) -> np.ndarray:
        """Each repeat weakens its penalty for as long as its dev loss falls."""
        best, chosen = np.full(train.shape[1], np.inf), np.full(train.shape[1], PENALTIES[0])
        going = np.arange(train.shape[1])
        for penalty in PENALTIES:
            fitted = self._solve(train[:, going], np.full(len(going), penalty))
            losses = -(self._log_probabilities(self._own, *fitted) * self._targets).sum(axis=1)
            loss = (losses * dev[:, going]).sum(axis=0)
            better = loss < best[going]
            going = going[better]
            best[going], chosen[going] = loss[better], penalty
            if not len(going):
                break
        return chosen

    def _solve(self, train: np.ndarray, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Minimise summed cross-entropy + penalty × ‖weights‖² / 2, for all repeats at once."""
        repeats, width = len(penalty), self._own.shape[1]
        mask = train[:, None, :].astype(np.float32)
        penalties = np.tile(penalty, self._columns)
        curvature = self._spread[:, None] * np.tile(train.mean(axis=0), self._columns)
        weight_step = (curvature / self._classes + penalties) ** -0.5
        bias_step = (train.sum(axis=0) / self._classes + 1) ** -0.5

        def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights, bias = np.split(point, [weight_step.size])
            return weights.reshape(width, -1) * weight_step, bias.reshape(-1, repeats) * bias_step

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights, bias = unpack(point)
            log_p = self._log_probabilities(self._own, weights, bias)
            loss = -(log_p * self._targets * mask).sum(dtype=np.float64)
            loss += ((penalties * weights**2).sum() + _BIAS_PENALTY * (bias**2).sum()) / 2
            errors = (np.exp(log_p) - self._targets) * mask
            by_weight = self._own.T @ errors.reshape(len(self._own), -1) + penalties * weights
            by_bias = errors.sum(axis=0) + _BIAS_PENALTY * bias
            slopes = (by_weight * weight_step).ravel(), (by_bias * bias_step).ravel()
            return loss, np.concatenate(slopes)

        start = np.zeros(weight_step.size + self._classes * repeats)
        options = {"gtol": 0.01, "ftol": 1e-7, "maxcor": 5, "maxiter": 300}
        return unpack(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)

    def _log_probabilities(
        self, x: np.ndarray, weights: np.ndarray, bias: np.ndarray
    ) -> np.ndarray:
        logits = (x @ weights.astype(np.float32)).reshape(-1, *bias.shape)
        return log_softmax(logits + bias.astype(np.float32), axis=1)
