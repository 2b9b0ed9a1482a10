"""What a sweep's `artifacts` option finds: how much a part of the input gives away."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.errors import InputError
from budgetsweep.scoring.cues import WordCounts, count_words
from budgetsweep.scoring.seeds import mean_over_seeds
from budgetsweep.scoring.study import ARM_COLUMNS, Study


@dataclass(frozen=True, eq=False)
class PartialInputFindings:
    fields: str
    majority_accuracy: float | None
    """The majority class's accuracy, where there is a curve over k to set beside it."""
    words: WordCounts | None
    warnings: list[str]


def examine_partial_input(
    study: Study, visible: tuple[str, ...], warn_gap: float
) -> PartialInputFindings:
    fields = "the text of the options" if visible == study.data.choices else visible[0]
    prior = {seed: scores.values["accuracy"] for seed, scores in study.prior.items()}
    majority, words, warnings = None, None, []
    if study.uniform_rows.partial_accuracy.notna().any():
        majority = float(
            np.average(study.uniform_rows.seed.map(prior), weights=study.uniform_rows.weight)
        )
    rows = study.compared_rows[study.compared_rows.partial_accuracy.notna()]
    rows = rows.assign(gap=100 * (rows.partial_accuracy - rows.seed.map(prior)))
    arms = mean_over_seeds(rows, ARM_COLUMNS, ["gap", "partial_accuracy"])
    if len(arms) and arms.gap.max() >= warn_gap:
        worst = arms.iloc[arms.gap.argmax()]
        warnings.append(
            f"A model that sees only {fields} reaches an accuracy of {worst.partial_accuracy:.3f} "
            f"with {arms.index[arms.gap.argmax()][0]}, {worst.gap:.1f} points above the majority "
            "class. The texts give answers away, and more labels will not fix that: see "
            "`budgetsweep artifacts --help`."
        )
    try:
        words = count_words(study.data, visible)
    except InputError as error:
        warnings.append(f"There are no cue words. {error}")
    return PartialInputFindings(fields, majority, words, warnings)
