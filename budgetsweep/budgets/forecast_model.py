"""How items' label distributions vary: a mixture of Dirichlets, one component per class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

_SHARED_SPREAD = 1.5
"""The prior's standard deviation for the mean of each kind of log parameter: a light penalty."""
_SPREADS = (0.1, 0.3, 0.6, 1.2)
"""Candidates for the standard deviation of a log parameter about that mean."""
_FOLDS = 4
_CLEARLY_BETTER = 3.0
"""In held-out log likelihood. Short of that, the lighter penalty biases the forecast less."""
_OWN = 2.0
"""The prior centres a component on the classes' frequencies, plus this much for its own class."""


class SparseCounts:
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
class DirichletMixture:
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

    def log_likelihood(self, tallies: SparseCounts) -> np.ndarray:
        """Per row, the log chance of its labels in any one order."""
        return self._explain(tallies)[0]

    def _explain(self, tallies: SparseCounts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Log likelihoods, each component's share in each row, and the rising factors."""
        alpha = self.concentrations.T
        factors = np.vstack([alpha, alpha.sum(axis=0)])[:, None] + np.arange(tallies.depth)[:, None]
        rising = np.log(factors).cumsum(axis=1).reshape(-1, len(alpha))
        joint = np.ascontiguousarray((tallies.matrix @ rising).T) + np.log(self.weights)[:, None]
        top = joint.max(axis=0)
        shares = np.exp(joint - top)
        total = shares.sum(axis=0)
        return top + np.log(total), (shares / total).T, factors


@dataclass(frozen=True, eq=False)
class MixturePrior:
    """A normal prior under which the parameters of one kind move mostly together."""

    centre: np.ndarray
    spread: float

    @cached_property
    def kinds(self) -> np.ndarray:
        """Per parameter: 1 for a component's own class, 0 for another, and 2 for a weight."""
        classes = len(self.centre)
        return np.column_stack([np.eye(classes, dtype=np.int64), np.full(classes, 2)]).ravel()

    def penalty(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log density, and its gradient."""
        offset = flat - self.centre.ravel()
        sizes = np.bincount(self.kinds) + (self.spread / _SHARED_SPREAD) ** 2
        pull = (offset - (np.bincount(self.kinds, offset) / sizes)[self.kinds]) / self.spread**2
        return float(offset @ pull / 2), pull

    def moved(self, rng: np.random.Generator) -> "MixturePrior":
        """Centred on a draw from itself."""
        shared = rng.normal(0, _SHARED_SPREAD, 3)[self.kinds].reshape(self.centre.shape)
        return MixturePrior(rng.normal(self.centre + shared, self.spread), self.spread)


def fit_mixtures(
    counts: np.ndarray, refits: int, rng: np.random.Generator
) -> list[DirichletMixture]:
    """The best fit to items × classes counts, followed by `refits` plausible alternatives.

    Each alternative resamples the items, and also moves the prior's centre: a few labels per item
    leave some parameters open, and resampling alone would pin those to the prior.
    """
    patterns, repeats = np.unique(counts, axis=0, return_counts=True)
    tallies, common = SparseCounts(patterns), counts.sum(axis=0) / counts.sum()
    centre = np.log(np.column_stack([common + _OWN * np.eye(len(common)), common]))
    prior = MixturePrior(centre, _choose_spread(tallies, repeats, centre, rng))
    best = _fit(tallies, repeats, prior, centre)
    return [best] + [
        _fit(tallies, rng.gamma(repeats), prior.moved(rng), best.parameters) for _ in range(refits)
    ]


def _choose_spread(
    tallies: SparseCounts, repeats: np.ndarray, centre: np.ndarray, rng: np.random.Generator
) -> float:
    """The penalty, by cross-validation.

    With many classes, free parameters memorise which ones were confused, and items then look far
    clearer than they are.
    """
    held_out_fit = np.zeros(len(_SPREADS))
    for held_out in rng.multinomial(repeats, np.full(_FOLDS, 1 / _FOLDS)).T:
        mixture = DirichletMixture(centre)
        for number, spread in enumerate(_SPREADS):
            mixture = _fit(
                tallies, repeats - held_out, MixturePrior(centre, spread), mixture.parameters
            )
            held_out_fit[number] += held_out @ mixture.log_likelihood(tallies)
    return _SPREADS[np.flatnonzero(held_out_fit > held_out_fit.max() - _CLEARLY_BETTER)[-1]]


def penalised_loss(
    flat: np.ndarray, tallies: SparseCounts, repeats: np.ndarray, prior: MixturePrior
) -> tuple[float, np.ndarray]:
    """The negative log posterior, and its gradient."""
    mixture = DirichletMixture(flat.reshape(prior.centre.shape))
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
    penalty, pull = prior.penalty(flat)
    return penalty - float(repeats @ log_likelihood), pull - gradient.ravel()


def _fit(
    tallies: SparseCounts, repeats: np.ndarray, prior: MixturePrior, start: np.ndarray
) -> DirichletMixture:
    found = minimize(
        penalised_loss,
        start.ravel(),
        args=(tallies, repeats, prior),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-20, 12)] * start.size,
        # The loss grows with the items, so stop on an absolute gain of about 0.0001.
        options={"maxiter": 300, "ftol": 1e-4 / (repeats.sum() * tallies.depth)},
    )
    return DirichletMixture(found.x.reshape(start.shape))
