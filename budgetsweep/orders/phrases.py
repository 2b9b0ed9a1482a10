"""This module writes the phrases that an order's sentences, notes and tables have in common."""

from typing import NamedTuple

from budgetsweep.orders.answer import Advice, Line, TestSet, Way
from budgetsweep.scoring.wording import format_count, metric_name

WARNING_PREFIX = "Warning: "
"""A note that starts with this is shown with the answer itself, and not among the details."""


class BillLine(NamedTuple):
    """A bill line is one part of a purchase, in words.

    Attributes:
        description: What is bought, as it follows "Buy" in a sentence.
        labels: The number of labels that are paid for.
        cost: The price of this part.
    """

    description: str
    labels: int
    cost: float


def score_name(advice: Advice) -> str:
    """Name the score that advice is about, for use in a sentence.

    Args:
        advice: The answer on which labels to buy, with its metric and any focus class or tags.

    Returns:
        Words such as "accuracy", with a focus class 'average precision on "spam"', or over tags
        "mean average precision".
    """
    name = metric_name(advice.metric)
    if advice.focus:
        return f'{name} on "{advice.focus.name}"'
    return f"mean {name}" if advice.tags else name


def describe_line(line: Line, on_machine_items: bool = False) -> str:
    """Put one line of an order into words.

    Args:
        line: A purchase of equally many human labels on each of some new or owned items.
        on_machine_items: Whether to call new items "machine-labelled", since a model labels them
            too.

    Returns:
        The labels and items that the line buys, without their cost.

    Examples:
        >>> describe_line(Line(items=500, labels_each=3, labels_owned=0, cost=120.0))
        '3 labels on each of 500 new items'
        >>> describe_line(Line(items=1, labels_each=1, labels_owned=2, cost=0.08))
        '1 more label on 1 item that has 2'
    """
    each_of = "each of " if line.items > 1 else ""
    if not line.labels_owned:
        noun = "machine-labelled item" if on_machine_items else "new item"
        labels = format_count(line.labels_each, "label")
        return f"{labels} on {each_of}{format_count(line.items, noun)}"
    labels = format_count(line.labels_each, "more label")
    verb = "have" if line.items > 1 else "has"
    return (
        f"{labels} on {each_of}{format_count(line.items, 'item')} that {verb} {line.labels_owned}"
    )


def describe_test_set(test_set: TestSet) -> str:
    """Put the purchase of a test set into words.

    Args:
        test_set: The test set.

    Returns:
        Words such as "2 labels on each of 800 new items".
    """
    return describe_line(Line(test_set.items, test_set.labels_per_item, 0, test_set.cost))


def human_bill_lines(advice: Advice) -> list[BillLine]:
    """List the human labels of an order or a pilot, as its sentence and its bill have them.

    If the order has exactly two lines for new items, they differ by one label. They are then
    reworded as the smaller number of labels on all of those items, and "1 more" on some.

    Args:
        advice: The answer on which labels to buy.

    Returns:
        Each line's words, number of labels and cost, for new items and then for owned ones. The
        list is empty if nothing is bought from people.
    """
    order, lines = advice.order, advice.lines

    def to_bill_line(line: Line) -> BillLine:
        """Return a line of the order as its words, its total number of labels and its cost."""
        description = describe_line(line, on_machine_items=bool(order and order.machine_items))
        return BillLine(description, line.items * line.labels_each, line.cost)

    new_item_lines = [line for line in lines if not line.labels_owned]
    if len(new_item_lines) != 2 or advice.pilot:
        return [to_bill_line(line) for line in lines]
    shallower, deeper = new_item_lines
    extra_cost = deeper.items * advice.label_cost
    all_new_items = Line(
        items=shallower.items + deeper.items,
        labels_each=shallower.labels_each,
        labels_owned=0,
        cost=shallower.cost + deeper.cost - extra_cost,
    )
    one_more = BillLine(f"1 more on {deeper.items:,} of them", deeper.items, extra_cost)
    owned_item_lines = [to_bill_line(line) for line in lines if line.labels_owned]
    return [to_bill_line(all_new_items), one_more, *owned_item_lines]


def way_name(way: Way) -> str:
    """Name a way to a classifier, for a table or a sentence.

    Args:
        way: The way.

    Returns:
        Words such as "today's model" or '"gpt" itself'.
    """
    if way.use == "humans":
        return "a model taught by people" if way.human_labels else "today's model"
    if way.use == "machine":
        return f'"{way.machine}" itself'
    if way.use == "hybrid":
        return f'a model that sends {way.sent_share:.0%} to "{way.machine}"'
    people = " and people" if way.human_labels else ""
    return f'a model taught by "{way.machine}"{people}'
