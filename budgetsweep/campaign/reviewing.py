"""This module finds the labels that are probably wrong, for `review`."""

import numpy as np
import pandas as pd

from budgetsweep.campaign.policy_rounds import labelling_table
from budgetsweep.data.annotations import Annotations
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.scoring.label_errors import (
    fit_concentrations,
    label_error_probabilities,
    typical_error_probabilities,
)

MIN_ERROR_PROBABILITY = 1 / 3
"""A label is listed only if it is at least this likely to be wrong."""
MIN_ODDS_RATIO = 2
"""Its odds of being wrong must also be this many times those of a typical label of its class."""


def doubtful_labels(learner: Learner) -> pd.DataFrame:
    """List the items whose majority label is probably wrong, worst first.

    An item is listed if the probability that five more annotators would overturn its majority, on
    its class or on any one tag, is a third or more. The odds must also be twice those of a typical
    label of that class, since a model that cannot see a class doubts all of its labels alike. Test
    items, their copies and their groups are left out, since a model must not edit the labels that
    it is scored against.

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
    # A review's corrections make an item's labels agree, which says nothing about annotators.
    repeats = data.reference[rows] * data.is_random_multi_annotated[rows, None]
    tables = (np.hsplit(table, data.questions) for table in (counts[rows], probabilities, repeats))
    by_question = [_doubt_answers(*question) for question in zip(*tables, strict=True)]
    # Each of these is items × questions.
    majorities, suggestions, errors = map(np.column_stack, zip(*by_question, strict=True))

    item_errors = errors.max(axis=1)
    worst_first = np.argsort(-item_errors, kind="stable")[: np.count_nonzero(item_errors)]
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


def _doubt_answers(
    counts: np.ndarray, probabilities: np.ndarray, repeats: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Decide which items' majority labels to doubt, on their class or on one tag.

    Args:
        counts: Items × classes: people's labels.
        probabilities: Items × classes: predictions that were made without those labels.
        repeats: The labels that show how often people agree, with zeros for all other items.

    Returns:
        Per item, its commonest class, the class to suggest, and the probability that the first is
        wrong. Where it is not doubted, the suggestion is the same class and the probability is 0.
    """
    concentrations = fit_concentrations(counts, probabilities, repeats)
    majority, rival, error = label_error_probabilities(counts, probabilities, concentrations)
    typical = typical_error_probabilities(counts, probabilities, concentrations)[majority]
    stands_out = error * (1 - typical) >= MIN_ODDS_RATIO * typical * (1 - error)
    is_doubted = stands_out & (error >= MIN_ERROR_PROBABILITY) & counts.any(axis=1)
    return majority, np.where(is_doubted, rival, majority), error * is_doubted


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
