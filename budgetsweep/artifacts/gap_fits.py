"""This module plans a gap's fits, one for each dataset and split, and scores what they predict."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.artifacts.corpus import Corpus, CorpusPart
from budgetsweep.artifacts.scores import GAP_METRICS, score_against_chance
from budgetsweep.artifacts.splitting import TrainTestSplit
from budgetsweep.budgets.purchases import Purchase
from budgetsweep.data.splits import Role
from budgetsweep.errors import SweepError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.learners.learner import Learner
from budgetsweep.progress import Progress
from budgetsweep.scoring.calibration import fit_temperature, log_softmax
from budgetsweep.scoring.information import log_prior, pvi_bits
from budgetsweep.scoring.metrics import label_shares


def plan_gap_fits(
    corpus: Corpus, splits: list[list[TrainTestSplit]], learner: Learner, recipe: Recipe
) -> list[PlannedFit]:
    """Plan a fit on the majority labels of each split's training part.

    A fit is one training, and none is run here. It predicts its split's test part, and all of the
    other datasets as a holdout. A learner that is not calibrated sets the split's dev items aside
    for a temperature.

    Args:
        corpus: The datasets, joined end to end.
        splits: For each dataset, its split in each repeat.
        learner: The classifier, whose data has only the part of each item that it may see.
        recipe: Its hyperparameters.

    Returns:
        The fits, dataset by dataset and within that repeat by repeat.
    """
    fits = []
    counts = learner.data.counts
    ran_out = np.zeros(len(corpus), dtype=bool)
    for part, part_splits in zip(corpus.parts, splits, strict=True):
        for repeat, split in enumerate(part_splits):
            roles = np.full(len(corpus), Role.HOLDOUT, dtype=np.int8)
            roles[part.rows] = Role.UNUSED
            roles[split.train_rows] = Role.TRAIN
            roles[split.test_rows] = Role.TEST
            if not learner.is_calibrated:
                roles[split.train_rows[split.is_dev]] = Role.DEV
            fit = PlannedFit(
                learner,
                recipe,
                description=f"{part.data.name}, repeat {repeat}",
                seed=repeat,
                purchase=Purchase(counts, roles, corpus.gold, ran_out),
                strategy="majority",
                policy=part.data.name,  # Its name in the dashboard and in MLflow starts with this.
            )
            fits.append(fit)
    return fits


def score_gap_fits(
    corpus: Corpus,
    splits: list[list[TrainTestSplit]],
    trained: Iterable[tuple[PlannedFit, FitLogits]],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Score each fit on every dataset, and average each item's PVI over the splits that test it.

    PVI (pointwise V-information) is how many bits better the model predicts an item's labels than
    the training part's class shares do. Only tests on an item's own dataset enter its mean.

    Args:
        corpus: The datasets, joined end to end.
        splits: For each dataset, its split in each repeat.
        trained: Each fit with its logits, dataset by dataset and within that repeat by repeat.

    Returns:
        A table with a row for each training set, test set and repeat, which has the scores and
        their gaps (points above uniform guessing). And a table with `pvi_bits` and `times_tested`
        for each item that was tested, indexed by its corpus row.

    Raises:
        SweepError: If a fit has diverged.
    """
    records: list[dict[str, Any]] = []
    pvi_sum_bits = np.zeros(len(corpus))
    times_tested = np.zeros(len(corpus), dtype=int)
    human_shares = label_shares(corpus.counts)
    one_hot = np.eye(len(corpus.classes))
    origins = [
        (part, repeat, split)
        for part, part_splits in zip(corpus.parts, splits, strict=True)
        for repeat, split in enumerate(part_splits)
    ]
    with Progress("Gaps", len(origins), "fits") as progress:
        progress.begin(0)
        for done, (origin, (fit, logits)) in enumerate(zip(origins, trained, strict=True), 1):
            train_part, repeat, split = origin
            log_probs = _calibrated_log_probs(fit, logits)
            prior = log_prior(one_hot[corpus.gold[split.train_rows]])
            item_pvi_bits = pvi_bits(human_shares, log_probs, prior)
            pvi_sum_bits[split.test_rows] += item_pvi_bits[split.test_rows]
            times_tested[split.test_rows] += 1
            for test_part in corpus.parts:
                other_part = None if test_part is train_part else test_part
                scores = _score_on_dataset(corpus, split, other_part, log_probs, item_pvi_bits)
                names = {"train": train_part.data.name, "test": test_part.data.name}
                records.append({**names, "repeat": repeat, **scores})
            progress.advance_to(done)
    tested_rows = np.flatnonzero(times_tested > 0)
    item_pvi = pd.DataFrame(
        {
            "pvi_bits": pvi_sum_bits[tested_rows] / times_tested[tested_rows],
            "times_tested": times_tested[tested_rows],
        },
        index=tested_rows,
    )
    return pd.DataFrame(records), item_pvi


def _calibrated_log_probs(fit: PlannedFit, fit_logits: FitLogits) -> np.ndarray:
    """Turn a fit's last logits into log-probabilities, at the temperature that suits its dev items.

    The array is all items × classes, with NaN for those that the fit did not predict. A fit that
    has diverged raises `SweepError`.

    Args:
        fit: The planned training, which says what items were predicted, and which of them were set
            aside as dev items. Without any, the temperature is 1.
        fit_logits: Its logits for the predicted items, after each epoch.

    Returns:
        All items × classes, with NaN for the items that the fit did not predict.

    Raises:
        SweepError: If one of the last logits is not finite, as after training has diverged.
    """
    if not np.isfinite(fit_logits.held_logits[-1]).all():
        raise SweepError(f"The fit on {fit.description} diverged. Lower training.learning_rate.")
    purchase = fit.required_purchase
    logits = np.full(purchase.counts.shape, np.nan)
    logits[purchase.held_rows] = fit_logits.held_logits[-1]
    is_dev = purchase.roles == Role.DEV
    # Overconfidence would pass for a lack of information.
    return log_softmax(logits / fit_temperature(logits[is_dev], purchase.counts[is_dev]))


def _score_on_dataset(
    corpus: Corpus,
    split: TrainTestSplit,
    other_part: CorpusPart | None,
    log_probs: np.ndarray,
    item_pvi_bits: np.ndarray,
) -> dict[str, float]:
    """Score one fit on its split's test part, or on another dataset.

    Args:
        corpus: The datasets, joined end to end.
        split: The split that the fit was trained on.
        other_part: The other dataset, or None for the split's test part. Its items that share a
            text with the training part are left out.
        log_probs: All items × classes: the fit's predictions.
        item_pvi_bits: For each item, how many bits better the fit predicts its labels than the
            class shares do.

    Returns:
        `train_items`, `test_items` and `overlap_removed`. If any item is left to test, also
        accuracy and macro F1 in percent, their gaps (points above uniform guessing), the gaps of
        always answering the training part's commonest class, and the mean of `item_pvi_bits` as
        `v_information_bits`.
    """
    if other_part is None:
        rows = split.test_rows
        overlap_removed = 0
    else:
        rows = other_part.rows[~corpus.shares_text(other_part.rows, split.train_rows)]
        overlap_removed = len(other_part.rows) - len(rows)
    record: dict[str, float] = {
        "train_items": len(split.train_rows),
        "test_items": len(rows),
        "overlap_removed": overlap_removed,
    }
    if not len(rows):
        return record
    counts = corpus.counts[rows]
    gold = corpus.gold[rows]
    commonest_class = np.bincount(corpus.gold[split.train_rows]).argmax()
    majority_scores = score_against_chance(np.full(len(rows), commonest_class), counts, gold)
    record |= score_against_chance(log_probs[rows].argmax(axis=1), counts, gold)
    record |= {f"majority_{metric}": majority_scores[metric] for metric in GAP_METRICS}
    record["v_information_bits"] = float(item_pvi_bits[rows].mean())
    return record
