"""Labels that are probably wrong."""

import numpy as np
import pandas as pd
from scipy.special import betainc, gammainc, gammaincinv

from budgetsweep.budgets.worth import estimate_noise_share
from budgetsweep.campaign.policy_rounds import labelling_table
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import predict_out_of_sample

LEAST_CHANCE = 1 / 3
_RIVALS, _QUANTILES = 4, (np.arange(24) + 0.5) / 24


def doubtful_labels(learner: Learner) -> pd.DataFrame:
    """Worst first, with each `answer` as in `Label`. A model must not edit its own test items."""
    data, rows = learner.data, np.flatnonzero(learner.split.trainable)
    counts = data.tallies * learner.split.trainable[:, None]
    chances, counts = np.exp(predict_out_of_sample(learner, rows, counts)), counts[rows]
    random, names, each = (
        data.is_random_multi_annotated[rows],
        np.array(data.outcomes, dtype=object),
        [],
    )
    for own, expected in zip(
        *(np.hsplit(x, data.questions) for x in (counts, chances)), strict=True
    ):
        each.append(
            label_error_probabilities(own, expected, _noise_by_class(own[random], expected[random]))
        )
    given, rival, wrong = (np.column_stack(part) for part in zip(*each, strict=True))
    order = np.argsort(-wrong.max(axis=1), kind="stable")[
        : (wrong.max(axis=1) >= LEAST_CHANCE).sum()
    ]
    given, suggested = given[order], np.where(wrong >= LEAST_CHANCE, rival, given)[order]

    def named(answers: np.ndarray) -> list[str]:
        return ["; ".join(names[own > 0]) if data.tags else names[own[0]] for own in answers]

    table = labelling_table(data, rows[order], order).drop(
        columns=["labels_so_far", "labels_to_buy"]
    )
    answers = [sum(int(tick) << n for n, tick in enumerate(own)) for own in given]
    found = {"label": named(given), "suggested": named(suggested)}
    return table.assign(
        **found, chance_wrong=wrong.max(axis=1)[order].round(4), answer=np.array(answers, object)
    )


def _noise_by_class(counts: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """A class such as "neutral" is mostly noise. Its own share is unsure, so it counts half."""
    depth = counts.sum(axis=1)
    alone = [
        estimate_noise_share(np.column_stack([own, depth - own]), np.column_stack([q, 1 - q]))
        for own, q in zip(counts.T, chances.T, strict=True)
    ]
    return (np.array(alone) + estimate_noise_share(counts, chances)) / 2


def label_error_probabilities(
    counts: np.ndarray, chances: np.ndarray, noise_shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each item's commonest label, its strongest rival, and the chance that people prefer another.

    Annotators' shares are Dirichlet around the prediction, as tight as the label's noise says.
    """
    items, given = np.arange(len(counts)), (counts + chances / 2).argmax(axis=1)
    noise = np.maximum(noise_shares, 0.5)[given, None]
    belief = noise / (1 - noise) * chances + counts
    own = belief[items, given]
    belief[items, given] = -1
    rivals = np.argsort(-belief, axis=1)[:, : min(_RIVALS, counts.shape[1] - 1)]
    others = np.take_along_axis(belief, rivals, axis=1)
    if others.shape[1] == 1:
        return given, rivals[:, 0], betainc(own, others[:, 0], 0.5)
    # A Dirichlet's shares are in proportion to independent gammas.
    leads = [gammainc(others, gammaincinv(own, at)[:, None]).prod(axis=1) for at in _QUANTILES]
    return given, rivals[:, 0], 1 - np.mean(leads, axis=0)
