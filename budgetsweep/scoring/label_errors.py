"""This module estimates how likely it is that more annotators would overturn a label.

An item's true label shares have a Dirichlet prior around a model's prediction, and its labels
update that. The prior's *concentration* is the number of labels that the prediction is worth.
"""

import math
from itertools import combinations_with_replacement

import numpy as np
from scipy.optimize import minimize
from scipy.special import poch

PANEL_SIZE = 5
"""A label counts as wrong if this many further annotators would favour another class."""

_MAX_RIVALS = 4
_MIN_PROBABILITY = 1e-6
_MAX_LOG_CONCENTRATION = 5.0
_SHARED_STD, _SLOPE_STD, _CLASS_STD = 2.0, 0.3, 1.0
"""The standard deviations of the normal priors on the parts of a log-concentration."""
_USUAL_SLOPE = -0.3
"""The slope's prior mean. The more a label surprises the model, the more often it is a slip."""


def fit_concentrations(
    counts: np.ndarray, probabilities: np.ndarray, repeats: np.ndarray
) -> np.ndarray:
    """Estimate how many labels a prediction is worth against a label of each class.

    After one label of a class that has the probability q, a second agrees with the probability
    (αq + 1) / (α + 1). The concentration α is fitted to how often that happened. So it is low for a
    class that people agree on and the model cannot see, and high for one that people give at
    random.

    Its logarithm is the sum of a shared term, a term for the class, and a slope times the logarithm
    of q over the mean q of that class's labels. Each has a normal prior. Without repeats, α is
    therefore 1 at that mean, and 2 at a tenth of it.

    Args:
        counts: Items × classes: people's labels.
        probabilities: Items × classes: predictions that were made without those labels.
        repeats: The labels of items that got several at random, with zeros for all other items.

    Returns:
        Items × classes: the concentration to use if that class is the item's label.
    """
    probabilities = probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    usual = ((counts * probabilities).sum(axis=0) + _MIN_PROBABILITY) / counts.sum(axis=0).clip(1)
    log_ratios = np.log(probabilities / usual)

    # These have an entry for each class that an item was given. All its pairs of labels weigh 1.
    depths = repeats.sum(axis=1)
    item, given = np.nonzero(repeats * (depths > 1)[:, None])
    votes, depth = repeats[item, given].astype(float), depths[item].astype(float)
    agreeing = votes * (votes - 1) / (depth * (depth - 1))
    differing = votes * (depth - votes) / (depth * (depth - 1))
    predicted, slope_input = probabilities[item, given], log_ratios[item, given]
    classes = counts.shape[1]
    means = np.array([0, _USUAL_SLOPE, *[0] * classes])
    variances = np.array([_SHARED_STD, _SLOPE_STD, *[_CLASS_STD] * classes]) ** 2

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Compute the negative log-posterior of the pairs of labels, and its gradient.

        Args:
            parameters: The shared term, the slope, and then each class's term.

        Returns:
            The loss up to a constant, and its derivative by each parameter.
        """
        log_alpha = parameters[0] + parameters[1] * slope_input + parameters[2:][given]
        alpha, pairs = np.exp(log_alpha), agreeing + differing
        losses = pairs * np.log1p(alpha) - agreeing * np.log1p(alpha * predicted)
        penalty = ((parameters - means) ** 2 / variances).sum() / 2
        loss = (losses - differing * log_alpha).sum() + penalty
        slopes = pairs * alpha / (1 + alpha) - differing
        slopes -= agreeing * alpha * predicted / (1 + alpha * predicted)
        gradient = [slopes.sum(), slopes @ slope_input, *np.bincount(given, slopes, classes)]
        return loss, np.array(gradient) + (parameters - means) / variances

    bounds = [(-_MAX_LOG_CONCENTRATION, _MAX_LOG_CONCENTRATION)] * len(variances)
    fitted = minimize(loss_and_gradient, means, jac=True, method="L-BFGS-B", bounds=bounds).x
    log_concentrations = fitted[0] + fitted[1] * log_ratios + fitted[2:]
    return np.exp(log_concentrations.clip(-_MAX_LOG_CONCENTRATION, _MAX_LOG_CONCENTRATION))


def label_error_probabilities(
    counts: np.ndarray, probabilities: np.ndarray, concentrations: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Estimate how likely five more annotators are to overturn each item's majority label.

    The prior has the concentration of the majority's class. Only the four strongest rivals can
    win, and a tie is shared among its classes.

    Args:
        counts: Items × classes: people's labels.
        probabilities: Items × classes: predictions that were made without those labels.
        concentrations: Items × classes, as `fit_concentrations` returns them.

    Returns:
        Per item, its commonest class (the model breaks ties), its strongest rival, and the
        probability that some other class gets more of the five votes.
    """
    items = np.arange(len(counts))
    majority = (counts + probabilities / 2).argmax(axis=1)
    alphas = concentrations[items, majority, None] * probabilities + counts
    majority_alpha = alphas[items, majority]
    ranks = -alphas
    ranks[items, majority] = np.inf
    rivals = np.argsort(ranks, axis=1)[:, : min(_MAX_RIVALS, counts.shape[1] - 1)]
    rival_alphas = np.take_along_axis(alphas, rivals, axis=1)
    others = np.maximum(alphas.sum(axis=1) - majority_alpha - rival_alphas.sum(axis=1), 0)
    contenders = np.column_stack([majority_alpha, rival_alphas, others])
    return majority, rivals[:, 0], 1 - _first_class_wins(contenders)


def _first_class_wins(alphas: np.ndarray) -> np.ndarray:
    """Compute the probability that the first class gets the most votes of a panel of five.

    The votes have a Dirichlet-multinomial distribution, and all ways to cast them are added up.

    Args:
        alphas: Items × classes: the Dirichlet's parameters. The last column stands for all further
            classes, whose votes are taken to scatter, so that it never wins.

    Returns:
        A probability per item, in which a tie among k classes counts as 1 / k.
    """
    classes = np.arange(alphas.shape[1])
    rising_factorials = poch(alphas[:, :, None], np.arange(PANEL_SIZE + 1))
    total = np.zeros(len(alphas))
    for panel in combinations_with_replacement(classes, PANEL_SIZE):
        votes = np.bincount(panel, minlength=len(classes))
        if votes[0] and votes[0] == votes[:-1].max():
            orders = math.factorial(PANEL_SIZE) / math.prod(map(math.factorial, votes))
            ties = np.count_nonzero(votes[:-1] == votes[0])
            total += orders / ties * rising_factorials[:, classes, votes].prod(axis=1)
    return total / poch(alphas.sum(axis=1), PANEL_SIZE)


def typical_error_probabilities(
    counts: np.ndarray, probabilities: np.ndarray, concentrations: np.ndarray
) -> np.ndarray:
    """Estimate for each class how likely a typical single label of it is to be overturned.

    Args:
        counts: Items × classes: people's labels.
        probabilities: Items × classes: predictions that were made without those labels.
        concentrations: Items × classes, as `fit_concentrations` returns them.

    Returns:
        For each class, the median over its labels of that probability, if the label were its item's
        only one. It is 0 for a class without labels.
    """
    typical = np.zeros(counts.shape[1])
    for given in np.flatnonzero(counts.any(axis=0)):
        rows = np.flatnonzero(counts[:, given])
        single = np.zeros((len(rows), counts.shape[1]))
        single[:, given] = 1
        errors = label_error_probabilities(single, probabilities[rows], concentrations[rows])[2]
        typical[given] = np.median(np.repeat(errors, counts[rows, given]))
    return typical
