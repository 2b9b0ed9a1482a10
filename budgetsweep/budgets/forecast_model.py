"""This module fits a mixture of Dirichlets to how label distributions vary from item to item.

The mixture has one component per class. An item draws its label distribution from one component,
and its labels from that distribution, so its counts are Dirichlet-multinomial.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

_SHARED_SPREAD = 1.5
"""The prior's standard deviation for the mean of each kind of log parameter: a light penalty."""
_SPREADS = (0.1, 0.3, 0.6, 1.2)
"""These are the candidates for the standard deviation of a log parameter about that mean."""
_FOLDS = 4
_CLEAR_GAIN_NATS = 3.0
"""A heavier penalty must gain this held-out log likelihood, as a lighter one is less biased."""
_MAIN_CLASS_CONCENTRATION = 2.0
"""The prior centres a component on the classes' frequencies, plus this much for its own class."""
_LOG_PARAMETER_BOUNDS = (-20, 12)


class SparseCounts:
    """Sparse counts arrange labels so that a mixture's likelihood is one sparse product.

    A row's log likelihood under a Dirichlet is a sum of logs of rising factorials, one for each
    class's count, less one for the row's total. The matrix picks those terms out of a table.

    Args:
        counts: Label counts, rows × classes.

    Attributes:
        classes: The number of classes.
        depth: The most labels that any row has.
        matrix: Rows × ((classes + 1) · depth), with 1 at each count and -1 at the total.
        transposed: Its transpose, for the gradient.
    """

    def __init__(self, counts: np.ndarray) -> None:
        totals = counts.sum(axis=1)
        self.classes = counts.shape[1]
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
    """A Dirichlet mixture is a distribution over items' label distributions.

    Attributes:
        parameters: Components × (classes + 1): the log of a component's concentration on each
            class, and then the logit of its weight.
    """

    parameters: np.ndarray

    @property
    def concentrations(self) -> np.ndarray:
        """The Dirichlets' parameters α, components × classes."""
        return np.exp(self.parameters[:, :-1])

    @property
    def weights(self) -> np.ndarray:
        """The probability that an item comes from each component."""
        odds = np.exp(self.parameters[:, -1])
        return odds / odds.sum()

    def draw(self, items: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the label distributions of new items.

        Args:
            items: How many to draw.
            rng: The source of randomness.

        Returns:
            Probabilities, items × classes, with the items grouped by component.
        """
        sizes = rng.multinomial(items, self.weights)
        return np.vstack(list(map(rng.dirichlet, self.concentrations, sizes)))

    def log_likelihood(self, counts: SparseCounts) -> np.ndarray:
        """Compute the log probability of each row's labels, in any one fixed order.

        Args:
            counts: The rows' label counts.

        Returns:
            A log likelihood per row, without the multinomial coefficient.
        """
        return self._likelihood_terms(counts)[0]

    def _likelihood_terms(self, counts: SparseCounts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compute the rows' log likelihoods, and the two arrays that their gradient needs.

        Args:
            counts: The label counts of some rows, each of which is an item or several equal ones.

        Returns:
            Each row's log likelihood without the multinomial coefficient, each component's
            posterior probability (rows × components), and the factors α + j of the rising
            factorials. Those are (classes + 1) × the most labels of any row × components, where the
            extra class is the sum of α.
        """
        alpha = self.concentrations.T
        factors = np.vstack([alpha, alpha.sum(axis=0)])[:, None] + np.arange(counts.depth)[:, None]
        log_rising = np.log(factors).cumsum(axis=1).reshape(-1, len(alpha))
        log_joint = (
            np.ascontiguousarray((counts.matrix @ log_rising).T) + np.log(self.weights)[:, None]
        )
        largest = log_joint.max(axis=0)
        joint = np.exp(log_joint - largest)
        total = joint.sum(axis=0)
        return largest + np.log(total), (joint / total).T, factors


@dataclass(frozen=True, eq=False)
class MixturePrior:
    """A mixture prior is a normal prior under which parameters of one kind move together.

    Attributes:
        centre: The prior's mean, in the shape of `DirichletMixture.parameters`.
        spread: The standard deviation of a parameter about the shift that its kind shares.
    """

    centre: np.ndarray
    spread: float

    @cached_property
    def kinds(self) -> np.ndarray:
        """Each parameter's kind: 1 for a component's own class, 0 for another, 2 for a weight.

        It is a flat array over components × (classes + 1), in which a component has its log
        concentration on each class and then the logit of its weight.
        """
        classes = len(self.centre)
        return np.column_stack([np.eye(classes, dtype=np.int64), np.full(classes, 2)]).ravel()

    def penalty(self, flat_parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Compute the prior's negative log density, up to a constant.

        Args:
            flat_parameters: A mixture's parameters, as one vector.

        Returns:
            The penalty in nats, and its gradient as a vector like `flat_parameters`.
        """
        offset = flat_parameters - self.centre.ravel()
        sizes = np.bincount(self.kinds) + (self.spread / _SHARED_SPREAD) ** 2
        shared_shift = np.bincount(self.kinds, offset) / sizes
        gradient = (offset - shared_shift[self.kinds]) / self.spread**2
        return float(offset @ gradient / 2), gradient

    def with_random_centre(self, rng: np.random.Generator) -> "MixturePrior":
        """Make a copy of the prior whose centre is a random draw from the prior itself.

        Args:
            rng: The source of randomness.

        Returns:
            A new prior with that centre and the same spread. This one is not changed.
        """
        shared_shift = rng.normal(0, _SHARED_SPREAD, 3)[self.kinds].reshape(self.centre.shape)
        return MixturePrior(rng.normal(self.centre + shared_shift, self.spread), self.spread)


def fit_mixtures(
    counts: np.ndarray, refits: int, rng: np.random.Generator
) -> list[DirichletMixture]:
    """Fit a Dirichlet mixture to a pilot's labels, and refit it to show how uncertain it is.

    Each refit reweights the items at random, and also moves the prior's centre: a few labels per
    item leave some parameters open, and resampling alone would pin those to the prior.

    Args:
        counts: The pilot's labels, items × classes. Every class must occur.
        refits: The number of plausible alternatives to fit.
        rng: The source of randomness.

    Returns:
        `refits` + 1 mixtures, each with a component per class: the best fit, followed by the
        alternatives.
    """
    distinct_counts, repeats = np.unique(counts, axis=0, return_counts=True)
    sparse_counts = SparseCounts(distinct_counts)
    frequencies = counts.sum(axis=0) / counts.sum()
    concentrations = frequencies + _MAIN_CLASS_CONCENTRATION * np.eye(len(frequencies))
    centre = np.log(np.column_stack([concentrations, frequencies]))
    prior = MixturePrior(centre, _choose_spread(sparse_counts, repeats, centre, rng))
    best = _fit_mixture(sparse_counts, repeats, prior, centre)
    mixtures = [best]
    for _ in range(refits):
        weights = rng.gamma(repeats)
        moved_prior = prior.with_random_centre(rng)
        mixtures.append(_fit_mixture(sparse_counts, weights, moved_prior, best.parameters))
    return mixtures


def _choose_spread(
    counts: SparseCounts, repeats: np.ndarray, centre: np.ndarray, rng: np.random.Generator
) -> float:
    """Choose the standard deviation of a mixture's prior, by four-fold cross-validation.

    With many classes, free parameters memorise which ones were confused, and items then look far
    clearer than they are.

    Args:
        counts: The distinct rows of label counts.
        repeats: How many items each row stands for.
        centre: The prior's mean, components × (classes + 1), at which the fits also start.
        rng: The source of the random folds.

    Returns:
        The widest of 0.1, 0.3, 0.6 and 1.2 whose total held-out log likelihood is within 3 nats of
        the best.
    """
    log_likelihoods = np.zeros(len(_SPREADS))
    for held_out in rng.multinomial(repeats, np.full(_FOLDS, 1 / _FOLDS)).T:
        mixture = DirichletMixture(centre)
        for number, spread in enumerate(_SPREADS):
            prior = MixturePrior(centre, spread)
            mixture = _fit_mixture(counts, repeats - held_out, prior, mixture.parameters)
            log_likelihoods[number] += held_out @ mixture.log_likelihood(counts)
    is_near_best = log_likelihoods > log_likelihoods.max() - _CLEAR_GAIN_NATS
    return _SPREADS[np.flatnonzero(is_near_best)[-1]]


def penalised_loss(
    flat_parameters: np.ndarray, counts: SparseCounts, repeats: np.ndarray, prior: MixturePrior
) -> tuple[float, np.ndarray]:
    """Compute a Dirichlet mixture's negative log posterior, up to a constant.

    Args:
        flat_parameters: The mixture's parameters, as one vector.
        counts: The distinct rows of label counts.
        repeats: How many items each row stands for.
        prior: The prior on the parameters.

    Returns:
        The loss in nats, summed over the items, and its gradient as a vector like
        `flat_parameters`.
    """
    mixture = DirichletMixture(flat_parameters.reshape(prior.centre.shape))
    log_likelihood, responsibilities, factors = mixture._likelihood_terms(counts)
    responsibilities = responsibilities * repeats[:, None]
    term_weights = (counts.transposed @ responsibilities).reshape(factors.shape)
    slopes = (term_weights * (1 / factors).cumsum(axis=1)).sum(axis=1)
    likelihood_gradient = np.column_stack(
        [
            (slopes[:-1] + slopes[-1]).T * mixture.concentrations,
            responsibilities.sum(axis=0) - repeats.sum() * mixture.weights,
        ]
    )
    penalty, penalty_gradient = prior.penalty(flat_parameters)
    loss = penalty - float(repeats @ log_likelihood)
    return loss, penalty_gradient - likelihood_gradient.ravel()


def _fit_mixture(
    counts: SparseCounts, repeats: np.ndarray, prior: MixturePrior, start: np.ndarray
) -> DirichletMixture:
    """Fit the Dirichlet mixture with the highest posterior, by at most 300 steps of L-BFGS.

    Args:
        counts: The distinct rows of label counts.
        repeats: Each row's weight, such as the number of items that it stands for.
        prior: The prior on the parameters.
        start: The parameters to start from, components × (classes + 1). They are not changed.

    Returns:
        The mixture at which the search stopped, whether it converged or not.
    """
    result = minimize(
        penalised_loss,
        start.ravel(),
        args=(counts, repeats, prior),
        jac=True,
        method="L-BFGS-B",
        bounds=[_LOG_PARAMETER_BOUNDS] * start.size,
        # The loss grows with the items, so stop on an absolute gain of about 0.0001.
        options={"maxiter": 300, "ftol": 1e-4 / (repeats.sum() * counts.depth)},
    )
    return DirichletMixture(result.x.reshape(start.shape))
