"""What the `artifacts` option adds to a chapter."""

from collections.abc import Iterator

from budgetsweep.analysis.cues import WordCounts
from budgetsweep.analysis.partial_input import PartialInput
from budgetsweep.analysis.study import Study
from budgetsweep.report import curves
from budgetsweep.report.drawing import Picture
from budgetsweep.report.tables import Table


def evidence(study: Study, found: PartialInput) -> Iterator[Picture | Table]:
    if found.majority is not None:
        yield curves.partial_input(study, found.fields, found.majority)
    if found.words:
        yield cue_words(found.words, f"Cue words in {found.fields}")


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
