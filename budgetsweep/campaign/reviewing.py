"""This module finds the labels that are probably wrong, for `review`."""

import numpy as np
import pandas as pd
from scipy.special import betainc, gammainc, gammaincinv

from budgetsweep.budgets.worth import estimate_noise_share
from budgetsweep.campaign.policy_rounds import labelling_table
from budgetsweep.data.annotations import Annotations
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import predict_out_of_sample

MIN_ERROR_PROBABILITY = 1 / 3
"""A label is listed if it is at least this likely to be wrong."""

_MAX_RIVALS = 4
_INTEGRATION_QUANTILES = (np.arange(24) + 0.5) / 24


def doubtful_labels(learner: Learner) -> pd.DataFrame:
    """List the items whose majority label is probably wrong, worst first.

    An item is listed if the probability that many annotators would overturn its majority, on its
    class or on any one tag, is a third or more. Test items, their copies and their groups are left
    out, since a model must not edit the labels that it is scored against.

    Args:
        learner: A classifier whose data is the labelled items. It is cross-validated here.

    Returns:
        A row per item, with `id`, the texts, the majority `label`, the `suggested` one,
        `chance_wrong`, and `answer`, which is the majority as a class's number, or with a bit for
        each tag.
    """
    data = learner.data
    rows = np.flatnonzero(learner.split.trainable)
    counts = data.tallies * learner.split.trainable[:, None]
    probabilities = np.exp(predict_out_of_sample(learner, rows, counts))
    is_repeated = data.is_random_multi_annotated[rows]
    by_question = []
    for votes, predicted in zip(
        np.hsplit(counts[rows], data.questions),
        np.hsplit(probabilities, data.questions),
        strict=True,
    ):
        noise_shares = _noise_shares_by_class(votes[is_repeated], predicted[is_repeated])
        by_question.append(label_error_probabilities(votes, predicted, noise_shares))
    # Each of these is items × questions.
    majorities, rivals, errors = map(np.column_stack, zip(*by_question, strict=True))
    suggestions = np.where(errors >= MIN_ERROR_PROBABILITY, rivals, majorities)

    item_errors = errors.max(axis=1)
    doubtful_items = (item_errors >= MIN_ERROR_PROBABILITY).sum()
    worst_first = np.argsort(-item_errors, kind="stable")[:doubtful_items]
    table = labelling_table(data, rows[worst_first], np.zeros_like(worst_first))
    answers = [
        sum(int(answer) << question for question, answer in enumerate(item_answers))
        for item_answers in majorities[worst_first]
    ]
    return table.drop(columns=["labels_so_far", "labels_to_buy"]).assign(
        label=_answer_names(data, majorities[worst_first]),
        suggested=_answer_names(data, suggestions[worst_first]),
        chance_wrong=item_errors[worst_first].round(4),
        answer=np.array(answers, object),
    )


def label_error_probabilities(
    counts: np.ndarray, probabilities: np.ndarray, noise_shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Estimate how likely it is that many annotators would overturn each item's majority label.

    An item's true label shares have a Dirichlet prior around the model's prediction, with the
    concentration ρ / (1 − ρ) of its majority class, and the item's labels update it. ρ is taken to
    be at least 0.5, and only the four strongest rivals are weighed.

    Args:
        counts: Items × classes: people's labels.
        probabilities: Items × classes: predictions that were made without those labels.
        noise_shares: For each class, the share ρ of a model's error that is annotators'
            disagreement.

    Returns:
        Per item, its commonest class (the model breaks ties), its strongest rival, and the
        probability that some other class has a larger true share.
    """
    items = np.arange(len(counts))
    majority = (counts + probabilities / 2).argmax(axis=1)
    noise = np.maximum(noise_shares, 0.5)[majority, None]
    alphas = noise / (1 - noise) * probabilities + counts
    majority_alpha = alphas[items, majority]
    alphas[items, majority] = -1
    rivals = np.argsort(-alphas, axis=1)[:, : min(_MAX_RIVALS, counts.shape[1] - 1)]
    rival_alphas = np.take_along_axis(alphas, rivals, axis=1)
    if rival_alphas.shape[1] == 1:
        return majority, rivals[:, 0], betainc(majority_alpha, rival_alphas[:, 0], 0.5)
    # A Dirichlet's shares are in proportion to independent gammas.
    lead_probabilities = [
        gammainc(rival_alphas, gammaincinv(majority_alpha, quantile)[:, None]).prod(axis=1)
        for quantile in _INTEGRATION_QUANTILES
    ]
    return majority, rivals[:, 0], 1 - np.mean(lead_probabilities, axis=0)


def _noise_shares_by_class(counts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Estimate for each class the share of a model's error that is annotators' disagreement.

    A class such as "neutral" is mostly noise. An estimate for one class against the rest is unsure,
    so it is averaged with the estimate for all classes.

    Args:
        counts: Items × classes: people's labels. Only items with two or more are used.
        probabilities: Items × classes: predictions that were made without those labels.

    Returns:
        A share from 0 to 1 for each class. With too few such items, it is a default value.
    """
    labels_per_item = counts.sum(axis=1)
    against_rest = [
        estimate_noise_share(
            np.column_stack([votes, labels_per_item - votes]),
            np.column_stack([probability, 1 - probability]),
        )
        for votes, probability in zip(counts.T, probabilities.T, strict=True)
    ]
    return (np.array(against_rest) + estimate_noise_share(counts, probabilities)) / 2


def _answer_names(data: Annotations, answers: np.ndarray) -> list[str]:
    """Spell out each item's answer as its class's name, or as its ticked tags joined by "; ".

    Args:
        data: The dataset, for the names.
        answers: A row per item, with one column for the class's number, or a 0 or 1 for each tag.
    """
    names = np.array(data.outcomes, dtype=object)
    if data.tags:
        return ["; ".join(names[ticks > 0]) for ticks in answers]
    return names[answers[:, 0]].tolist()
