"""An order in the terminal."""

from typing import TYPE_CHECKING

from budgetsweep.cli.terminal import say, say_paragraph, say_text_table

if TYPE_CHECKING:
    from budgetsweep.orders.answer import Advice, ClassScore


def say_order(advice: "Advice") -> None:
    from budgetsweep.orders.sentences import certainty
    from budgetsweep.report import order_tables

    cautions, notes = order_tables.cautions_and_notes(advice)
    for paragraph in filter(None, (advice.sentence, certainty(advice), *cautions)):
        say_paragraph(paragraph)
        say()
    for table in (
        order_tables.bill(advice),
        order_tables.choices(advice),
        order_tables.models(advice),
        *order_tables.machine(advice),
    ):
        if table.rows:
            say_text_table(table)
            say()
    for note in notes:
        say_paragraph(note, "  - ")
    say()


def say_classes(scores: "list[ClassScore]", majority_baseline: float) -> None:
    from budgetsweep.report import order_tables

    say_text_table(order_tables.classes(scores, majority_baseline))
