"""How items' label distributions vary: a mixture of Dirichlets, one component per class."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

_SPREAD = 1.5
"""The prior's standard deviation on every log parameter: a light penalty."""
_OWN, _OTHERS = 3.0, 1.0
"""The prior's centre: a component's concentration on its own class, and on the rest together."""


class Tallies:
    """Rows of counts, arranged so that a mixture's likelihood is one sparse product."""

    def __init__(self, counts: np.ndarray) -> None:
        self.classes, totals = counts.shape[1], counts.sum(axis=1)
        self.depth = int(totals.max())
        # A row's total enters the likelihood like one more class, with the opposite sign.
        cells = np.column_stack([counts, totals])
        row, column = np.nonzero(cells)
        self.matrix = csr_array(
            (
                np.where(column == self.classes, -1.0, 1.0),
                (row, column * self.depth + cells[row, column] - 1),
            ),
            shape=(len(counts), (self.classes + 1) * self.depth),
        )
        self.transposed = self.matrix.T.tocsr()


@dataclass(frozen=True, eq=False)
class Mixture:
    parameters: np.ndarray
    """Per component, the log of its concentration on each class, and then its weight's logit."""

    @property
    def concentrations(self) -> np.ndarray:
        return np.exp(self.parameters[:, :-1])

    @property
    def weights(self) -> np.ndarray:
        odds = np.exp(self.parameters[:, -1])
        return odds / odds.sum()

    def draw(self, items: int, rng: np.random.Generator) -> np.ndarray:
        """The label distributions of new items."""
        sizes = rng.multinomial(items, self.weights)
        return np.vstack(list(map(rng.dirichlet, self.concentrations, sizes)))

    def log_likelihood(self, tallies: Tallies) -> np.ndarray:
        """Per row, the log chance of its labels in any one order."""
        return self._explain(tallies)[0]

    def _explain(self, tallies: Tallies) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Log likelihoods, each component's share in each row, and the rising factors."""
        alpha = self.concentrations.T
        factors = np.vstack([alpha, alpha.sum(axis=0)])[:, None] + np.arange(tallies.depth)[:, None]
        rising = np.log(factors).cumsum(axis=1).reshape(-1, len(alpha))
        joint = np.ascontiguousarray((tallies.matrix @ rising).T) + np.log(self.weights)[:, None]
        top = joint.max(axis=0)
        shares = np.exp(joint - top)
        total = shares.sum(axis=0)
        return top + np.log(total), (shares / total).T, factors


def fit_many(counts: np.ndarray, refits: int, rng: np.random.Generator) -> list[Mixture]:
    """The best fit to items × classes counts, followed by `refits` plausible alternatives.

    Each alternative resamples the items, and also moves the prior's centre: a few labels per item
    leave some parameters open, and resampling alone would pin those to the prior.
    """
    patterns, repeats = np.unique(counts, axis=0, return_counts=True)
    tallies, classes = Tallies(patterns), counts.shape[1]
    centre = np.zeros((classes, classes + 1))
    centre[:, :-1] = np.log(np.where(np.eye(classes), _OWN, _OTHERS / (classes - 1)))
    best = _fit(tallies, repeats, centre, centre)
    return [best] + [
        _fit(tallies, rng.gamma(repeats), rng.normal(centre, _SPREAD), best.parameters)
        for _ in range(refits)
    ]


def penalised_loss(
    flat: np.ndarray, tallies: Tallies, repeats: np.ndarray, centre: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative log posterior, and its gradient."""
    mixture = Mixture(flat.reshape(centre.shape))
    log_likelihood, shares, factors = mixture._explain(tallies)
    shares = shares * repeats[:, None]
    usage = (tallies.transposed @ shares).reshape(factors.shape)
    slopes = (usage * (1 / factors).cumsum(axis=1)).sum(axis=1)
    gradient = np.column_stack(
        [
            (slopes[:-1] + slopes[-1]).T * mixture.concentrations,
            shares.sum(axis=0) - repeats.sum() * mixture.weights,
        ]
    )
    offset = (mixture.parameters - centre) / _SPREAD
    loss = np.sum(offset**2) / 2 - repeats @ log_likelihood
    return float(loss), (offset / _SPREAD - gradient).ravel()


def _fit(tallies: Tallies, repeats: np.ndarray, centre: np.ndarray, start: np.ndarray) -> Mixture:
    found = minimize(
        penalised_loss,
        start.ravel(),
        args=(tallies, repeats, centre),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-12, 12)] * start.size,
        # The loss grows with the items, so stop on an absolute gain of about 0.0001.
        options={"maxiter": 300, "ftol": 1e-4 / (repeats.sum() * tallies.depth)},
    )
    return Mixture(found.x.reshape(centre.shape))
