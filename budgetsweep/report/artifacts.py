"""What the `artifacts` option adds to a chapter."""

import numpy as np

from budgetsweep.analysis.cues import WordCounts, count_words
from budgetsweep.analysis.seeds import over_seeds
from budgetsweep.analysis.study import ARM, Study
from budgetsweep.config.schema import Artifacts
from budgetsweep.errors import InputError
from budgetsweep.report import curves
from budgetsweep.report.drawing import Picture
from budgetsweep.report.tables import Table


def evidence(study: Study, settings: Artifacts) -> tuple[list[Picture | Table], list[str]]:
    """The partial-input figure and the cue words, and any warnings."""
    visible = settings.visible(study.data)
    fields = "the text of the options" if visible == study.data.choices else visible[0]
    blocks: list[Picture | Table] = []
    warnings = []
    prior = {seed: scores.values["accuracy"] for seed, scores in study.prior.items()}
    if study.uniform.partial_accuracy.notna().any():
        majority = float(np.average(study.uniform.seed.map(prior), weights=study.uniform.weight))
        blocks.append(curves.partial_input(study, fields, majority))

    rows = study.compared[study.compared.partial_accuracy.notna()]
    rows = rows.assign(gap=100 * (rows.partial_accuracy - rows.seed.map(prior)))
    arms = over_seeds(rows, ARM, ["gap", "partial_accuracy"])
    if len(arms) and arms.gap.max() >= settings.warn_gap:
        worst = arms.iloc[arms.gap.argmax()]
        warnings.append(
            f"A model that sees only {fields} reaches an accuracy of {worst.partial_accuracy:.3f} "
            f"with {arms.index[arms.gap.argmax()][0]}, {worst.gap:.1f} points above the majority "
            "class. The texts give answers away, and more labels will not fix that: see "
            "`budgetsweep artifacts --help`."
        )
    try:
        blocks.append(cue_words(count_words(study.data, visible), f"Cue words in {fields}"))
    except InputError as error:
        warnings.append(f"There are no cue words. {error}")
    return blocks, warnings


def cue_words(table: WordCounts, title: str) -> Table:
    rows = [
        [
            name,
            ", ".join(
                f"{table.words[row][:40]} ({table.counts[row, column]:,}/{table.totals[row]:,})"
                for row in table.cues(column)
            ),
        ]
        for column, name in enumerate(table.classes)
    ]
    return Table(
        title,
        "The words with the highest smoothed PMI for each class, strongest first, each with its "
        "uses in that class and in all.",
        ["Class", "Words"],
        rows,
    )
