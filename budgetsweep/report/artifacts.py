"""What the `artifacts` option adds to a chapter."""

from collections.abc import Iterator

from budgetsweep.report import curves
from budgetsweep.report.drawing import Picture
from budgetsweep.report.tables import TextTable
from budgetsweep.scoring.cues import WordCounts
from budgetsweep.scoring.partial_input import PartialInput
from budgetsweep.scoring.study import Study


def evidence(study: Study, found: PartialInput) -> Iterator[Picture | TextTable]:
    if found.majority is not None:
        yield curves.partial_input(study, found.fields, found.majority)
    if found.words:
        yield cue_words(found.words, f"Cue words in {found.fields}")


def cue_words(table: WordCounts, title: str) -> TextTable:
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
    return TextTable(
        title,
        "The words with the highest smoothed PMI for each class, strongest first, each with its "
        "uses in that class and in all.",
        ["Class", "Words"],
        rows,
        quotes_texts=True,
    )
