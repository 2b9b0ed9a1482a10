"""This module prints an order in the terminal."""

from typing import TYPE_CHECKING

from budgetsweep.cli.terminal import print_line, print_paragraph, print_report_table

if TYPE_CHECKING:
    from budgetsweep.orders.answer import Advice, ClassScore


def print_order(advice: "Advice", all_notes: bool = False) -> None:
    """Print an order: what to buy and why, how sure that is, its main notes, and its tables.

    Args:
        advice: The order, which says how many labels to buy on how many items with a budget. Its
            tables are the bill, the alternatives, the models and any machine labels, and those
            without rows are left out.
        all_notes: Whether to print every note, and not the three most important.
    """
    from budgetsweep.orders.sentences import describe_certainty
    from budgetsweep.report import order_tables
    from budgetsweep.scoring.wording import format_count

    notes = order_tables.divide_notes(advice)
    for paragraph in filter(None, (advice.sentence, describe_certainty(advice), *notes.steps)):
        print_paragraph(paragraph)
        print_line()
    for note in (notes.shown + notes.further) if all_notes else notes.shown:
        print_paragraph(note, "  - ")
    if notes.further and not all_notes:
        print_line(f"  ({format_count(len(notes.further), 'more note')}: add --all-notes.)")
    if notes.shown:
        print_line()
    for table in (
        order_tables.ways_table(advice),
        order_tables.bill_table(advice),
        order_tables.alternatives_table(advice),
        order_tables.models_table(advice),
        *order_tables.machine_tables(advice),
    ):
        if table.rows:
            print_report_table(table)
            print_line()


def print_class_scores(
    scores: "list[ClassScore]", majority_baseline: float, model: str = "today's model"
) -> None:
    """Print the table of how well the model does on each class.

    Args:
        scores: An entry per class.
        majority_baseline: The accuracy of always answering the commonest class, from 0 to 1.
        model: What was scored, in words for the caption.
    """
    from budgetsweep.report import order_tables

    print_report_table(order_tables.class_scores_table(scores, majority_baseline, model))
