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
    """Worst first, with each `answer` as in `Label`. A model must not edit its own test items."""
    data, rows = learner.data, np.flatnonzero(learner.split.trainable)
    counts = data.tallies * learner.split.trainable[:, None]
    chances, counts = np.exp(predict_all(learner, rows, counts)), counts[rows]
    random, names, each = data.shows_noise[rows], np.array(data.outcomes, dtype=object), []
    for own, expected in zip(
        *(np.hsplit(x, data.questions) for x in (counts, chances)), strict=True
    ):
        each.append(chance_wrong(own, expected, noise_share_of(own[random], expected[random])))
    given, rival, wrong = (np.column_stack(part) for part in zip(*each, strict=True))
    order = np.argsort(-wrong.max(axis=1), kind="stable")[
        : (wrong.max(axis=1) >= LEAST_CHANCE).sum()
    ]
    given, suggested = given[order], np.where(wrong >= LEAST_CHANCE, rival, given)[order]

    def named(answers: np.ndarray) -> list[str]:
        return ["; ".join(names[own > 0]) if data.tags else names[own[0]] for own in answers]

    table = shopping_list(data, rows[order], order).drop(columns=["labels_so_far", "labels_to_buy"])
    answers = [sum(int(tick) << n for n, tick in enumerate(own)) for own in given]
    found = {"label": named(given), "suggested": named(suggested)}
    return table.assign(
        **found, chance_wrong=wrong.max(axis=1)[order].round(4), answer=np.array(answers, object)
    )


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
