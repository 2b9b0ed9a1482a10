"""Labels that are probably wrong."""

import numpy as np
import pandas as pd
from scipy.special import betainc

from budgetsweep.budgets.worth import noise_share_of
from budgetsweep.campaign.policy_rounds import shopping_list
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.teaching import predict_all

LEAST_CHANCE = 1 / 3


def doubtful_labels(learner: Learner) -> pd.DataFrame:
    """Worst first. Test items are left alone, since a model must not edit its own yardstick."""
    data, rows = learner.data, np.flatnonzero(learner.split.trainable)
    counts = data.counts * learner.split.trainable[:, None]
    chances = np.exp(predict_all(learner, rows, counts))
    random = data.shows_noise[rows]
    noise_share = noise_share_of(counts[rows][random], chances[random])
    given, suggested, wrong = chance_wrong(counts[rows], chances, noise_share)
    order = np.argsort(-wrong, kind="stable")[: (wrong >= LEAST_CHANCE).sum()]
    names, rows = np.array(data.classes, dtype=object), rows[order]
    table = shopping_list(data, rows, rows).drop(columns=["labels_so_far", "labels_to_buy"])
    found = {"label": names[given[order]], "suggested": names[suggested[order]]}
    return table.assign(**found, chance_wrong=wrong[order].round(4))


def chance_wrong(
    counts: np.ndarray, chances: np.ndarray, noise_share: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each item's commonest label, its strongest rival, and the chance that people prefer that.

    Annotators' shares are Dirichlet around the prediction, as tight as the noise share says.
    """
    items, noise_share = np.arange(len(counts)), max(noise_share, 0.5)
    belief = noise_share / (1 - noise_share) * chances + counts
    given = (counts + chances / 2).argmax(axis=1)
    own = belief[items, given]
    belief[items, given] = -1
    rival = belief.argmax(axis=1)
    return given, rival, betainc(own, belief[items, rival], 0.5)
