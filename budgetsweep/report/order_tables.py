"""This module builds an order's tables as text, for both the page and the terminal."""

from typing import NamedTuple

from budgetsweep.orders.answer import NO_DIFFERENCE, Advice, ClassScore
from budgetsweep.orders.machine_sentences import machine_conditions
from budgetsweep.orders.phrases import (
    WARNING_PREFIX,
    BillLine,
    describe_test_set,
    human_bill_lines,
    score_name,
    way_name,
)
from budgetsweep.report.tables import TextTable, number_cell
from budgetsweep.scoring.machine import MachineComparison
from budgetsweep.scoring.wording import format_count

_MONEY_DECIMALS = 9
"""Amounts are rounded to this many decimals, to remove the error of floating-point sums."""
_MAX_NOTES_SHOWN = 3


class OrderNotes(NamedTuple):
    """An order's notes, divided by how prominently they are shown.

    Attributes:
        steps: How to get and correct a machine's labels, which is part of the order itself.
        shown: The three most important notes. Warnings come first, and none of them is left out.
        further: The others, which are shown on request.
    """

    steps: list[str]
    shown: list[str]
    further: list[str]


def divide_notes(advice: Advice) -> OrderNotes:
    """Pick the notes that whoever signs an order must see.

    Args:
        advice: The advice, whose notes are in order of importance apart from its warnings.

    Returns:
        All of its notes, each in one of three lists.
    """
    steps = machine_conditions(advice)
    warnings = [note for note in advice.notes if note.startswith(WARNING_PREFIX)]
    notes = warnings + [note for note in advice.notes if note not in warnings + steps]
    shown = max(_MAX_NOTES_SHOWN, len(warnings))
    return OrderNotes(steps, notes[:shown], notes[shown:])


def bill_table(advice: Advice) -> TextTable:
    """Tabulate all that advice buys, with each part's labels and cost, and the money that is left.

    Args:
        advice: The answer on which labels to buy.

    Returns:
        The bill, with rows for machine labels, human labels and a test set, and last for the money
        left and the budget. It has no rows if nothing is bought.
    """
    lines = _machine_bill_lines(advice) + human_bill_lines(advice)
    test_set = advice.test_set
    if test_set and test_set.items:
        labels = test_set.items * test_set.labels_per_item
        lines.append(BillLine(f"Test set: {describe_test_set(test_set)}", labels, test_set.cost))
    rows = [
        [line.description, f"{line.labels:,}", advice.money(round(line.cost, _MONEY_DECIMALS))]
        for line in lines
    ]
    if lines:
        left = round(advice.budget - sum(line.cost for line in lines), _MONEY_DECIMALS)
        rows.append(["Left", "", advice.money(left or 0)])  # Rounding may leave a negative zero.
        rows.append(["Budget", "", advice.money(advice.budget)])

    prices = f"A label costs {advice.money(advice.label_cost)}"
    if advice.machine_cost:
        prices += f", and a machine label {advice.money(advice.machine_cost)}"
    if advice.item_cost:
        prices += f", and a new item {advice.money(advice.item_cost)}"
    caption = f"{prices}."
    if advice.owned_labels:
        owned = f"{advice.owned_labels:,} labels on {advice.owned_items:,} items"
        caption = f"You own {owned}, which are not charged. {caption}"
    return TextTable("The bill", caption, ["To buy", "Labels", "Cost"], rows)


def alternatives_table(advice: Advice) -> TextTable:
    """Compare an order with buying nothing, and with fixed numbers of labels per item.

    Args:
        advice: The answer on which labels to buy.

    Returns:
        A table of each choice's new items, cost and expected score, and the share of its cost that
        the cheapest equally good purchase would save. The rows for the order and for buying nothing
        are there only if there is an order.
    """
    rows = []
    if advice.ways and advice.uses_machine:
        return TextTable("", "", [], [])  # The table of the ways takes its place.
    if advice.now and (order := advice.order):
        cost, score = advice.money(order.cost), order.expected.describe()
        rows.append(["This order", f"{order.new_items:,}", cost, score, "0%"])
        rows.append(["Buy nothing", "0", advice.money(0), advice.now.describe(), "–"])
    rows += [
        [
            f"{format_count(alternative.labels_per_item, 'label')} per item",
            f"{alternative.new_items:,}",
            advice.money(alternative.cost),
            alternative.expected.describe(),
            f"{alternative.wasted_share:.0%}",
        ]
        for alternative in advice.alternatives
    ]
    caption = (
        f"Expected: {score_name(advice)}, with its 95% interval. Wasted: how much less it would "
        "cost to reach the same score in the cheapest way."
    )
    if noise_share := advice.noise_share:
        caption += (
            f" Annotators' disagreement is {noise_share.estimate:.0%} ({noise_share.low:.0%} to "
            f"{noise_share.high:.0%}) of the model's error."
        )
    header = ["Choice", "New items", "Cost", "Expected", "Wasted"]
    return TextTable("Other ways to spend it", caption, header, rows)


def models_table(advice: Advice) -> TextTable:
    """Tabulate the models that were compared for an order, the chosen one first.

    Args:
        advice: The answer on which labels to buy.

    Returns:
        A table of each model's layer, its score today, the labels that it needs to catch up with
        the chosen one, and its relative time to predict. It has no rows unless there were several.
    """
    rows = [
        [
            f"{model.name} (this order)" if model is advice.models[0] else model.name,
            str(model.layer) if model.layer else "",
            model.now.describe(),
            "out of reach" if model.worth_labels is None else f"{model.worth_labels:,}",
            f"{model.prediction_time:.2g}×" if model.prediction_time else "",
        ]
        for model in advice.models
    ]
    return TextTable(
        "The models",
        f"Today: {score_name(advice)} with the labels that you own. The encoder is chosen by its "
        "held-out loss, which is less noisy, and by how it did on other datasets.",
        ["Model", "Layer", "Today", "Labels behind", "Time to predict"],
        rows if len(rows) > 1 else [],
    )


def machine_tables(advice: Advice) -> list[TextTable]:
    """Tabulate how the chosen model annotator's labels compare with a person's.

    Args:
        advice: The answer on which labels to buy.

    Returns:
        A table of the agreement by class. The list is empty if the advice has no such annotator.
    """
    if not advice.machine:
        return []
    beside_person = machine_comparison_table(advice.machine.comparison)
    if advice.ways:
        return [beside_person]
    # An order that was stored before the ways were compared has only its choices.
    rows = [
        [choice.use, advice.money(choice.cost), choice.expected.describe()]
        for choice in advice.machine.choices
    ]
    caption = f"Expected: {score_name(advice)}, with its 95% interval."
    return [
        TextTable("With the machine", caption, ["Use", "Cost", "Expected"], rows),
        beside_person,
    ]


def ways_table(advice: Advice) -> TextTable:
    """Tabulate the ways to a classifier, with their scores and costs, and one person beside them.

    Args:
        advice: The answer on which labels to buy.

    Returns:
        A row for each way, and last for one person if that was measured. It has no rows if no
        machine was compared.
    """
    rows = []
    for way in advice.ways:
        name = way_name(way)
        remark = "this order" if way.recommended else way.ruled_out
        per_text = "unknown" if way.cost_per_1000 is None else advice.money(way.cost_per_1000)
        difference = f"{way.difference.low:+z.3f} to {way.difference.high:+z.3f}"
        rows.append(
            [
                name[0].upper() + name[1:] + (f" ({remark})" if remark else ""),
                way.expected.describe(),
                "–" if way.difference == NO_DIFFERENCE else difference,
                advice.money(way.cost),
                per_text,
                "unknown" if way.cost_per_1000 is None else advice.money(way.total_cost),
            ]
        )
    caption = (
        f"Expected: {score_name(advice)} against people's labels. Difference: the paired 95% "
        f"interval of a way's lead over {'this order' if advice.way else 'the best buy so far'}. "
        "Once: the cost of the training labels. Per 1,000: the cost of classifying 1,000 texts. "
        f"In all: both, for {advice.volume:,} texts. A machine's labels are always corrected by "
        "yours."
    )
    if rows and advice.person:
        per_text = advice.money(1_000 * advice.label_cost)
        total = advice.money(advice.volume * advice.label_cost)
        rows.append(["One person", advice.person.describe(), "", advice.money(0), per_text, total])
        caption += (
            " A person is scored against the item's other labels, which understates their score a "
            "little."
        )
    header = ["Way", "Expected", "Difference", "Once", "Per 1,000", "In all"]
    return TextTable("The ways to a classifier", caption, header, rows)


def machine_comparison_table(comparison: MachineComparison) -> TextTable:
    """Tabulate, for each class, how often a machine and a second person agree with one person.

    Args:
        comparison: How the labels of the machine, an annotator that is a model, compare with one
            person's.

    Returns:
        A table with a row for each class. It also has the machine's bias: the class's share of its
        labels less that of people's, in percentage points.
    """
    rows = [
        [
            entry.name,
            number_cell(entry.machine_agrees),
            number_cell(entry.person_agrees),
            f"{100 * (entry.machine_share - entry.human_share):+.1f}",
        ]
        for entry in comparison.classes
    ]
    return TextTable(
        "The machine beside one person",
        f'Where a person gave this class, how often "{comparison.name}" did, and how often another '
        "person did. Bias is how much more often the machine gives it than people do, in points. "
        f"On {comparison.items:,} items, and for people on those of them that have several labels.",
        ["Class", "Machine agrees", "Person agrees", "Bias"],
        rows,
    )


def class_scores_table(
    scores: list[ClassScore], majority_baseline: float, model: str = "today's model"
) -> TextTable:
    """Tabulate a model's recall and precision for each class or tag.

    Args:
        scores: The score of each class or tag.
        majority_baseline: The accuracy of always answering with the commonest class.
        model: What was scored, in words for the caption.

    Returns:
        A table with a row for each class. If any score has an average precision they are taken for
        tags, and the table has that too, the commonest tag first, and no baseline.
    """
    if any(score.average_precision is not None for score in scores):
        return _tag_scores_table(scores, model)
    rows = [
        [score.name, f"{score.items:,}", number_cell(score.recall), number_cell(score.precision)]
        for score in scores
    ]
    return TextTable(
        "Each class",
        f"Held-out scores of {model}. Always predicting the "
        f"commonest class has an accuracy of {majority_baseline:.3f}.",
        ["Class", "Items", "Recall", "Precision"],
        rows,
    )


def _tag_scores_table(scores: list[ClassScore], model: str) -> TextTable:
    """Tabulate each tag's average precision, recall and precision, the commonest tag first.

    Args:
        scores: The held-out score of each tag of a multi-label task.
        model: What was scored, in words for the caption.

    Returns:
        A table with a row for each tag, which also has its number of items.
    """
    rows = [
        [
            score.name,
            f"{score.items:,}",
            number_cell(score.average_precision),
            number_cell(score.recall),
            number_cell(score.precision),
        ]
        for score in sorted(scores, key=lambda score: -score.items)
    ]
    return TextTable(
        "Each tag",
        f"Of {model}, on items that it was not trained on. An item has a tag if most people "
        "ticked it, and recall and precision are at the tag's best threshold.",
        ["Tag", "Items", "Average precision", "Recall", "Precision"],
        rows,
    )


def _machine_bill_lines(advice: Advice) -> list[BillLine]:
    """List the bill's lines for the new items that get a label from a model annotator.

    Args:
        advice: The answer on which labels to buy, with its prices.

    Returns:
        Up to two lines. Items whose machine label the pool has already cost only the item's price,
        and count no labels. The others cost the item and its machine label. The list is empty if no
        such items are ordered.
    """
    order = advice.order
    if not order:
        return []
    lines = []
    if owned_items := order.machine_items_owned:
        description = f"{format_count(owned_items, 'new item')} with the pool's machine label"
        lines.append(BillLine(description, labels=0, cost=owned_items * advice.item_cost))
    if unlabelled_items := order.machine_items - owned_items:
        description = f"A machine label on each of {format_count(unlabelled_items, 'new item')}"
        cost = unlabelled_items * (advice.machine_cost + advice.item_cost)
        lines.append(BillLine(description, labels=unlabelled_items, cost=cost))
    return lines
