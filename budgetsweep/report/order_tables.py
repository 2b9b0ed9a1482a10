"""An order's tables, as text for the page and the terminal."""

from budgetsweep.orders.answer import Advice, ClassScore, Line
from budgetsweep.orders.machine_sentences import machine_conditions
from budgetsweep.orders.sentences import WARNING_PREFIX, describe_line, human_purchases, score_name
from budgetsweep.report.tables import TextTable, number_cell
from budgetsweep.scoring.machine import MachineComparison
from budgetsweep.scoring.wording import format_count


def split_cautions_from_notes(advice: Advice) -> tuple[list[str], list[str]]:
    """The notes that whoever signs must see, and the others."""
    conditions = machine_conditions(advice)
    cautions = [
        note for note in advice.notes if note.startswith(WARNING_PREFIX) or note in conditions
    ]
    return cautions, [note for note in advice.notes if note not in cautions]


def bill_table(advice: Advice) -> TextTable:
    lines = _machine_lines(advice) + human_purchases(advice)
    if (tests := advice.test_set) and tests.items:
        words = describe_line(Line(tests.items, tests.labels_per_item, 0, tests.cost))
        lines.append((f"Test set: {words}", tests.items * tests.labels_per_item, tests.cost))
    rows = [[what, f"{labels:,}", advice.money(round(cost, 9))] for what, labels, cost in lines]
    left = advice.budget - sum(cost for *_, cost in lines)
    rows += [
        ["Left", "", advice.money(round(left, 9) or 0)],
        ["Budget", "", advice.money(advice.budget)],
    ]
    prices = {"a machine label": advice.machine_cost, "a new item": advice.item_cost}
    others = "".join(
        f", and {what} {advice.money(price)}" for what, price in prices.items() if price
    )
    return TextTable(
        "The bill",
        f"You own {advice.owned_labels:,} labels on {advice.owned_items:,} items, which are not "
        f"charged. A label costs {advice.money(advice.label_cost)}{others}.",
        ["To buy", "Labels", "Cost"],
        rows if lines else [],
    )


def _machine_lines(advice: Advice) -> list[tuple[str, int, float]]:
    if not (order := advice.order):
        return []
    lines, owned = [], order.machine_items_owned
    if owned:
        words = f"{format_count(owned, 'new item')} with the pool's machine label"
        lines.append((words, 0, owned * advice.item_cost))
    if items := order.machine_items - owned:
        words = f"A machine label on each of {format_count(items, 'new item')}"
        lines.append((words, items, items * (advice.machine_cost + advice.item_cost)))
    return lines


def alternatives_table(advice: Advice) -> TextTable:
    rows, name = [], score_name(advice)
    if order := advice.order:
        rows = [
            [
                "This order",
                f"{order.new_items:,}",
                advice.money(order.cost),
                order.expected.describe(),
                "0%",
            ],
            ["Buy nothing", "0", advice.money(0), advice.now.describe(), "–"],
        ]
    rows += [
        [
            f"{format_count(other.labels_per_item, 'label')} per item",
            f"{other.new_items:,}",
            advice.money(other.cost),
            other.expected.describe(),
            f"{other.wasted_share:.0%}",
        ]
        for other in advice.alternatives
    ]
    reading = (
        f"Expected is {name}, with its 95% interval. Wasted is the part of the cost that a "
        "better purchase of the same quality would save."
    )
    if noise := advice.noise_share:
        reading += (
            f" Annotators' disagreement is {noise.estimate:.0%} ({noise.low:.0%} to "
            f"{noise.high:.0%}) of the model's error."
        )
    header = ["Choice", "New items", "Cost", "Expected", "Wasted"]
    return TextTable("Other ways to spend it", reading, header, rows)


def models_table(advice: Advice) -> TextTable:
    rows = [
        [
            model.name + " (this order)" * (model is advice.models[0]),
            str(model.layer or ""),
            model.now.describe(),
            "out of reach" if model.worth_labels is None else f"{model.worth_labels:,}",
            f"{model.prediction_time:.2g}×" if model.prediction_time else "",
        ]
        for model in advice.models
    ]
    return TextTable(
        "The models",
        f"Today is {score_name(advice)} with the labels that you own. The choice goes by held-out "
        "loss, which is steadier, and takes the smaller of two that cannot be told apart.",
        ["Model", "Layer", "Today", "Labels behind", "Time to predict"],
        rows if len(rows) > 1 else [],
    )


def machine_tables(advice: Advice) -> list[TextTable]:
    if not (found := advice.machine):
        return []
    names = {
        "humans": "Train on people's labels",
        "both": "Train on both",
        "machine": "Use the corrected machine",
    }
    ways = [
        [
            names[choice.use] + " (this order)" * (choice.use == found.use),
            advice.money(choice.cost),
            choice.expected.describe(),
        ]
        for choice in found.choices
    ]
    reading = f"Expected is {score_name(advice)}, with its 95% interval."
    header = ["Way", "Cost", "Expected"]
    return [
        TextTable("With the machine", reading, header, ways),
        machine_comparison_table(found.comparison),
    ]


def machine_comparison_table(found: MachineComparison) -> TextTable:
    rows = [
        [
            entry.name,
            number_cell(entry.machine_agrees),
            number_cell(entry.person_agrees),
            f"{100 * (entry.machine_share - entry.human_share):+.1f}",
        ]
        for entry in found.classes
    ]
    return TextTable(
        "The machine beside one person",
        f'Where a person gave this class, how often "{found.name}" did, and how often another '
        "person did. Bias is how much more often the machine gives it than people do, in points. "
        f"On {found.items:,} items.",
        ["Class", "Machine agrees", "Person agrees", "Bias"],
        rows,
    )


def class_scores_table(
    scores: list[ClassScore], majority_baseline: float, model: str = "today's model"
) -> TextTable:
    if any(score.average_precision is not None for score in scores):
        return TextTable(
            "Each tag",
            f"Of {model}, on items that it was not trained on. An item has a tag if most people "
            "ticked it, and recall and precision are at the tag's best threshold.",
            ["Tag", "Items", "Average precision", "Recall", "Precision"],
            [
                [
                    s.name,
                    f"{s.items:,}",
                    *map(number_cell, (s.average_precision, s.recall, s.precision)),
                ]
                for s in sorted(scores, key=lambda s: -s.items)
            ],
        )
    return TextTable(
        "Each class",
        f"The likeliest class of {model}, on items that it was not trained on, averaged over "
        "splits. Always answering with the commonest class has an accuracy of "
        f"{majority_baseline:.3f}. Where people's labels tie, each tied class counts as right.",
        ["Class", "Items", "Recall", "Precision"],
        [[s.name, f"{s.items:,}", number_cell(s.recall), number_cell(s.precision)] for s in scores],
    )
