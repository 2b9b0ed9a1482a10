"""This module lays out an order, as the page of `advise` and the top of a sweep's report."""

import textwrap
from dataclasses import dataclass

from budgetsweep.orders.answer import Advice
from budgetsweep.orders.phrases import score_name, way_name
from budgetsweep.orders.sentences import describe_certainty
from budgetsweep.report import order_tables
from budgetsweep.report.drawing import COLOURS, GREY, Picture, draw_panels, series_style
from budgetsweep.report.rendering import render
from budgetsweep.report.tables import TextTable
from budgetsweep.scoring.wording import format_count, metric_name

_MAX_NAME_LENGTH = 70


@dataclass(frozen=True)
class OrderSheet:
    """An order sheet holds the words, tables and figure that a page shows for one order.

    Attributes:
        advice: The advice that is shown.
        title: The heading.
        certainty: How sure the gain is, in plain words.
        notes: The notes that stand beside the answer, and those that are folded away.
        bill: The table of what is bought.
        alternatives: The table of other ways to spend the money.
        further_tables: The tables on the models that were compared, and on a machine's labels.
        curve: The figure of the gain by amount spent, if there is a forecast to draw.
        ways: The table of the ways to a classifier, which has no rows without a machine.
        ways_chart: The figure of those ways, if there are any.
    """

    advice: Advice
    title: str
    certainty: str
    notes: order_tables.OrderNotes
    bill: TextTable
    alternatives: TextTable
    further_tables: list[TextTable]
    curve: Picture | None
    ways: TextTable
    ways_chart: Picture | None


def build_order_sheet(advice: Advice, name: str = "order") -> OrderSheet:
    """Build the tables and draw the figure for an order.

    Args:
        advice: The advice, with its sentence and notes.
        name: The figure's name, which goes into the names of its files.

    Returns:
        The title, notes, tables and figure that a page shows for the order. The figure is the gain
        by money spent, and is None unless the advice forecasts at least two amounts.
    """
    if advice.verdict == "test set":
        title = "The order for a test set"
    else:
        title = f"The order for a budget of {advice.money(advice.budget)}"
    has_curve = len(advice.curve) > 1 and not (advice.ways and advice.uses_machine)
    return OrderSheet(
        advice=advice,
        title=title,
        certainty=describe_certainty(advice),
        notes=order_tables.divide_notes(advice),
        bill=order_tables.bill_table(advice),
        alternatives=order_tables.alternatives_table(advice),
        further_tables=[order_tables.models_table(advice), *order_tables.machine_tables(advice)],
        curve=_draw_gain_by_cost(advice, name) if has_curve else None,
        ways=order_tables.ways_table(advice),
        ways_chart=_draw_ways(advice, f"{name}-ways") if advice.ways else None,
    )


def render_order_page(advice: Advice) -> bytes:
    """Render the page that shows an order and each class's scores.

    Args:
        advice: The advice, with its sentence and notes.

    Returns:
        The bytes of one HTML file in UTF-8, which opens offline. Nothing is written to disk.
    """
    classes = order_tables.class_scores_table(advice.classes, advice.majority_baseline)
    return render("order.html", sheet=build_order_sheet(advice), classes=classes).encode()


def _draw_ways(advice: Advice, name: str) -> Picture:
    """Draw each way's expected score with its interval, beside its cost.

    Args:
        advice: The answer on which labels to buy, whose `ways` are drawn.
        name: The figure's name, which goes into the names of its files.

    Returns:
        A figure with a row for each way, and a line at one person's score if that was measured.
    """
    caption = (
        f"Expected {score_name(advice)} with its 95% interval, and on the right the cost of "
        f"classifying {advice.volume:,} texts that way."
    )
    picture = Picture(name, "Quality and cost", caption)
    rows = range(len(advice.ways))
    with draw_panels(picture, 1, "", width=7.5, height=1 + 0.3 * len(rows)) as [panel]:
        for row, way in enumerate(advice.ways):
            colour = COLOURS[0] if way.recommended else GREY
            label = "this order" if way.recommended else None
            panel.plot([way.expected.low, way.expected.high], [row, row], color=colour)
            panel.plot(way.expected.estimate, row, "o", color=colour, markersize=8, label=label)
        if advice.person:
            panel.axvline(advice.person.estimate, color="black", linestyle=":", label="one person")
        names = [textwrap.shorten(way_name(way), _MAX_NAME_LENGTH) for way in advice.ways]
        panel.set_yticks(rows, names)
        panel.set_ylim(len(rows) - 0.5, -0.5)
        costs = [
            "unknown" if way.cost_per_1000 is None else advice.money(way.total_cost)
            for way in advice.ways
        ]
        panel.secondary_yaxis("right").set_yticks(rows, costs)
        panel.set_xlabel(metric_name(advice.metric))
    return picture


def _draw_gain_by_cost(advice: Advice, name: str) -> Picture:
    """Draw the expected gain in score by money spent, in a band of its 95% interval.

    Args:
        advice: The answer on which labels to buy, whose `curve` is drawn.
        name: The figure's name, which goes into the names of its files.

    Returns:
        A figure with one panel. It marks any order and the purchases with a fixed number of labels
        per item, and has a line at a target score that is in reach and not yet met.
    """
    assert advice.now is not None
    picture = Picture(
        name,
        "What each amount buys",
        f"The gain over today's {score_name(advice)} of {advice.now.estimate:.3f}, with its 95% "
        "interval.",
    )
    costs = [step.cost for step in advice.curve]
    gains = [step.gain.estimate for step in advice.curve]
    lows = [step.gain.low for step in advice.curve]
    highs = [step.gain.high for step in advice.curve]
    with draw_panels(picture, 1, "", width=5.4, height=2.3) as [panel]:
        panel.fill_between(costs, lows, highs, color=COLOURS[0], alpha=0.12, linewidth=0)
        panel.plot(costs, gains, color=COLOURS[0], label="expected")
        for number, alternative in enumerate(advice.alternatives, 1):
            panel.plot(
                alternative.cost,
                abs(alternative.expected.estimate - advice.now.estimate),
                linestyle="",
                label=f"{format_count(alternative.labels_per_item, 'label')} each",
                markerfacecolor="none",  # The marks often fall on one spot.
                **series_style(number),
            )
        if advice.order:
            panel.plot(
                advice.order.cost,
                advice.order.gain.estimate,
                "ko",
                markersize=13,
                markerfacecolor="none",
                label="this order",
            )
        if advice.target and advice.target.cost:
            target_gain = abs(advice.target.score - advice.now.estimate)
            panel.axhline(target_gain, color=GREY, linestyle=":", label="target")
        panel.xaxis.set_major_formatter("{x:,.10g}")
        panel.set_xlabel(f"New money ({advice.currency or 'units'})")
        panel.set_ylabel(f"Gain in {metric_name(advice.metric)}")
    return picture
