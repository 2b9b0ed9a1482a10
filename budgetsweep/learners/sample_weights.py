"""These functions train a learner on all labels, weighting each item by how many it has."""

from dataclasses import replace

import numpy as np

from budgetsweep.budgets.worth import estimate_noise_share, item_worth
from budgetsweep.learners.correction import MIN_TRAINING_ITEMS
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner


def weighted_fit(
    learner: Learner,
    counts: np.ndarray,
    machine_targets: np.ndarray | None = None,
    equal_weights: bool = False,
) -> Fit:
    """Build the `Fit` that trains on all labelled items, where those with more labels weigh more.

    An item with k labels has the weight 1 / (1 − ρ + ρ/k), where the noise share ρ is the part of
    the model's error that comes from annotators' disagreement. Estimating ρ runs a cross-validation
    of the learner.

    Args:
        learner: The model that the fit is for.
        counts: People's label counts, as all items × classes. With tags, each has a no and a yes
            column.
        machine_targets: Probabilities of the same shape, with zeros where a machine gave no label.
            They are the targets of items that no person labelled, and count as one label.
        equal_weights: Whether all items count alike, which needs no cross-validation.

    Returns:
        A fit whose targets are the shares of each item's labels, with no items to predict. Its
        weights are None with `equal_weights`, or if all items have equally many labels.

    Examples:
        >>> import budgetsweep as bs
        >>> from budgetsweep.learners.tfidf import TfIdf
        >>> data = bs.load("pilot.csv")
        >>> counts = data.counts.copy()
        >>> counts[0] = [1, 0, 0]
        >>> fit = weighted_fit(TfIdf(data), counts)
        >>> bool(fit.weights[0] < fit.weights[1])
        True
    """
    is_labelled = counts.any(axis=1)
    if machine_targets is not None:
        is_labelled = is_labelled | machine_targets.any(axis=1)
    rows = np.flatnonzero(is_labelled)
    counts = counts[rows]
    labels_per_item = counts.sum(axis=1, keepdims=True) // learner.data.questions
    at_least_one = np.maximum(labels_per_item, 1)
    fallback = 0 if machine_targets is None else machine_targets[rows]
    targets = np.where(labels_per_item, counts / at_least_one, fallback)
    fit = Fit(rows, targets, rows[:0], human_counts=None if machine_targets is None else counts)
    if equal_weights or not np.ptp(at_least_one):
        return fit
    noise_share = _cross_validate_noise_share(learner, fit, counts)
    return replace(fit, weights=item_worth(at_least_one[:, 0], noise_share))


def predict_out_of_sample(
    learner: Learner,
    rows: np.ndarray,
    counts: np.ndarray,
    machine_targets: np.ndarray | None = None,
) -> np.ndarray:
    """Train on all labelled items, and predict some items, each without its own labels.

    Items with more labels weigh more, and labelled ones are predicted by cross-validation.

    Args:
        learner: The model to train.
        rows: The positions of the items to predict.
        counts: People's label counts, as all items × classes. With tags, each has a no and a yes
            column.
        machine_targets: Probabilities of the same shape from a model's labels, with zeros where it
            gave none. They are the targets of items that no person labelled.

    Returns:
        Rows × classes of log-probabilities. They are uniform if people labelled fewer than
        `MIN_TRAINING_ITEMS` items.

    Examples:
        >>> import budgetsweep as bs
        >>> from budgetsweep.learners.tfidf import TfIdf
        >>> data = bs.load("pilot.csv")
        >>> log_probs = predict_out_of_sample(TfIdf(data), np.arange(2), data.counts)
        >>> np.exp(log_probs).sum(axis=1).round(3).tolist()
        [1.0, 1.0]
    """
    columns = counts.shape[1]
    if counts.any(axis=1).sum() < MIN_TRAINING_ITEMS:
        return np.full((len(rows), columns), -np.log(columns / learner.data.questions))
    fit = weighted_fit(learner, counts, machine_targets)
    fit = replace(fit, held_rows=np.setdiff1d(rows, fit.train_rows))
    predicted_rows = np.append(fit.train_rows, fit.held_rows)
    position_of_row = np.empty(len(counts), dtype=int)
    position_of_row[predicted_rows] = np.arange(len(predicted_rows))
    return learner.cross_predict(fit)[position_of_row[rows]]


def _cross_validate_noise_share(learner: Learner, fit: Fit, counts: np.ndarray) -> float:
    """Estimate the share of a learner's held-out squared error that is annotators' disagreement.

    Only items that got several labels at random are used, and each tag of an item counts as an
    item.

    Args:
        learner: The model, which is cross-validated on the fit.
        fit: The training rows and their targets, with no items to predict.
        counts: People's label counts for those rows, as rows × classes.

    Returns:
        A share from 0 to 0.95. It is 0.5 if fewer than 30 items can be used.
    """
    is_used = learner.data.is_random_multi_annotated[fit.train_rows]
    probabilities = np.exp(learner.cross_predict(fit))[is_used]
    classes = counts.shape[1] // learner.data.questions
    return estimate_noise_share(
        counts[is_used].reshape(-1, classes), probabilities.reshape(-1, classes)
    )
