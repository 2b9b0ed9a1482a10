"""This module turns a campaign's predictions into the columns of labels that a user gets."""

import numpy as np
import pandas as pd

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.models.predicting import prediction_table
from budgetsweep.orders.request import MIN_FOCUS_ITEMS
from budgetsweep.scoring.classes import DEFAULT_THRESHOLD, best_threshold


def answer_table(
    log_probs: np.ndarray, labelled: Annotations, held_out: np.ndarray
) -> pd.DataFrame:
    """Give items a label and their probabilities, in the columns that `predict` writes.

    A tag is given from the probability that has the best F1 on the labelled items, or from 0.5 if
    that is lower or under 10 of them have the tag.

    Args:
        log_probs: The items' predictions, laid out as `tallies` are.
        labelled: Random items that people have labelled.
        held_out: The same source's predictions for those, each made without its labels.

    Returns:
        A row per item, with `label` and a column `p_<class>` for each class or tag.
    """
    if not labelled.tags:
        return prediction_table(np.exp(log_probs), {"classes": labelled.classes})
    thresholds = {}
    for number, tag in enumerate(labelled.tags):
        no, yes = labelled.tallies[:, 2 * number], labelled.tallies[:, 2 * number + 1]
        thresholds[tag] = DEFAULT_THRESHOLD
        if (yes > no).sum() >= MIN_FOCUS_ITEMS:
            best = best_threshold(np.exp(held_out[:, 2 * number + 1]), yes > no)
            thresholds[tag] = min(best, DEFAULT_THRESHOLD)
    facts = {"classes": labelled.tags, "thresholds": thresholds}
    return prediction_table(np.exp(log_probs[:, 1::2]), facts)


def corrected_machine_table(labelled: Annotations, items: Annotations) -> pd.DataFrame:
    """Correct a machine's labels on some items by how people answered on others.

    Args:
        labelled: The items that people have labelled, whose first machine is the one meant.
            Test items are not learnt from.
        items: Any items, with that machine first.

    Returns:
        The table of `answer_table`, with an empty row for each item that the machine did not label.
    """
    assert labelled.machine is not None and items.machine is not None
    rows = np.flatnonzero(labelled.machine.known & Split(labelled).trainable)
    correction = MachineLabelCorrection(labelled, rows)
    table = answer_table(
        correction.log_probabilities(items.machine),
        labelled.take(correction.rows),
        correction.held_out_log_probs,
    )
    table[~items.machine.known] = None
    return table
