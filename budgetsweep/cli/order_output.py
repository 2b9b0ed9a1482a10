"""An order in the terminal."""

from typing import TYPE_CHECKING

from budgetsweep.cli.terminal import say, say_paragraph, say_text_table

if TYPE_CHECKING:
    from budgetsweep.orders.answer import Advice, ClassScore


def say_order(advice: "Advice") -> None:
    from budgetsweep.orders.sentences import describe_certainty
    from budgetsweep.report import order_tables

    cautions, notes = order_tables.split_cautions_from_notes(advice)
    for paragraph in filter(None, (advice.sentence, describe_certainty(advice), *cautions)):
        say_paragraph(paragraph)
        say()
    for table in (
        order_tables.bill_table(advice),
        order_tables.alternatives_table(advice),
        order_tables.models_table(advice),
        *order_tables.machine_tables(advice),
    ):
        if table.rows:
            say_text_table(table)
            say()
    for note in notes:
        say_paragraph(note, "  - ")
    say()


def say_classes(scores: "list[ClassScore]", majority_baseline: float) -> None:
    from budgetsweep.report import order_tables

    say_text_table(order_tables.class_scores_table(scores, majority_baseline))
