"""This module reports how much a part of the input gives away, for a sweep's `artifacts` option."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.errors import InputError
from budgetsweep.scoring.cues import WordCounts, count_words
from budgetsweep.scoring.seeds import mean_over_seeds
from budgetsweep.scoring.study import ARM_COLUMNS, Study


@dataclass(frozen=True, eq=False)
class PartialInputFindings:
    """Partial-input findings describe a model that sees a part of each item, such as a hypothesis.

    Attributes:
        fields: The part that it sees, as a sentence names it.
        majority_accuracy: The accuracy of always predicting the majority class. It is None unless
            there is a curve over k to set beside it.
        words: The words of that part by class, or None if they cannot be counted.
        warnings: Sentences that say that the part gives answers away, or has no cue words.
    """

    fields: str
    majority_accuracy: float | None
    words: WordCounts | None
    warnings: list[str]


def examine_partial_input(
    study: Study, visible: tuple[str, ...], warn_gap: float
) -> PartialInputFindings:
    """Compare a study's partial-input fits with the majority class, and count that part's words.

    A partial-input fit is a model trained on only a part of each item, such as its hypothesis.

    Args:
        study: The scored fits of one dataset and model, with a `partial_accuracy` where a
            partial-input fit was trained.
        visible: The text field that those fits see, or all options of a multiple-choice task.
        warn_gap: The percentage points of accuracy above the majority class from which to warn. It
            is held against the budget and training with the highest mean over seeds.

    Returns:
        The part's name, the majority class's accuracy, the word counts and the warnings. The
        accuracy is None unless a budget with the same k on all items has a partial-input fit. If
        the words cannot be counted, the counts are None and a warning says why.
    """
    fields = "the text of the options" if visible == study.data.choices else visible[0]
    baseline_by_seed = {seed: scores.values["accuracy"] for seed, scores in study.prior.items()}
    uniform = study.uniform_rows
    majority_accuracy = None
    if uniform.partial_accuracy.notna().any():
        baselines = uniform.seed.map(baseline_by_seed)
        majority_accuracy = float(np.average(baselines, weights=uniform.weight))

    warnings = []
    rows = study.compared_rows[study.compared_rows.partial_accuracy.notna()]
    rows = rows.assign(gap=100 * (rows.partial_accuracy - rows.seed.map(baseline_by_seed)))
    arms = mean_over_seeds(rows, ARM_COLUMNS, ["gap", "partial_accuracy"])
    if len(arms) and arms.gap.max() >= warn_gap:
        worst = arms.iloc[arms.gap.argmax()]
        policy = arms.index[arms.gap.argmax()][0]
        warnings.append(
            f"A model that sees only {fields} reaches an accuracy of {worst.partial_accuracy:.3f} "
            f"with {policy}, {worst.gap:.1f} points above the majority class. The texts give "
            "answers away, and more labels will not fix that: see `budgetsweep artifacts --help`."
        )
    try:
        words = count_words(study.data, visible)
    except InputError as error:
        words = None
        warnings.append(f"There are no cue words. {error}")
    return PartialInputFindings(fields, majority_accuracy, words, warnings)
