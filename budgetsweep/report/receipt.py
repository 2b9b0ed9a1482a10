"""This module lays out a campaign's page, which has the receipt and under it the order."""

from budgetsweep.estimates import Estimate
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.phrases import score_name
from budgetsweep.orders.receipt import Receipt
from budgetsweep.report.drawing import COLOURS, GREY, Picture, draw_panels
from budgetsweep.report.order import build_order_sheet
from budgetsweep.report.rendering import render
from budgetsweep.report.tables import TextTable
from budgetsweep.scoring.wording import format_count

_WIDTH_INCHES = 3.8
_HEIGHT_INCHES = 1.7
_MAX_AXIS_LABEL_LENGTH = 45


def money_table(receipt: Receipt) -> TextTable:
    """Tabulate a campaign's budget, what is ordered and outstanding, and what is left.

    Args:
        receipt: The campaign's money, its delivered and outstanding labels, and their gains in
            score.

    Returns:
        A table of those four amounts, with the labels that are ordered and outstanding. Outstanding
        is the part of what is ordered that has not been delivered.
    """
    ordered_labels = receipt.delivered_labels + receipt.outstanding_labels
    rows = [
        ["Budget", receipt.money(receipt.budget), ""],
        ["Ordered", receipt.money(receipt.spent), f"{ordered_labels:,}"],
        [
            "of which outstanding",
            receipt.money(receipt.outstanding),
            f"{receipt.outstanding_labels:,}",
        ],
        ["Left", receipt.money(receipt.left), ""],
    ]
    caption = f"After {format_count(receipt.rounds, 'round')}."
    return TextTable("The money", caption, ["", "Amount", "Labels"], rows)


def render_receipt_page(receipt: Receipt, advice: Advice | None) -> bytes:
    """Render the page that shows where a labelling campaign stands, and what was ordered.

    Its chart shows the forecast and realised gains, if there is advice and either is known.
    Otherwise it shows where the money is.

    Args:
        receipt: The campaign's money, its delivered and outstanding labels, and their gains in
            score.
        advice: Its latest advice, or None if it has no order.

    Returns:
        The bytes of one HTML file in UTF-8, which opens offline. Nothing is written to disk.
    """
    gains = {}
    if receipt.realised:
        gains["Realised"] = receipt.realised
    if receipt.promised:
        gains["Promised"] = receipt.promised
    chart = _draw_gains(gains, score_name(advice)) if gains and advice else _draw_money(receipt)
    sheet = build_order_sheet(advice) if advice else None
    page = render(
        "receipt.html", receipt=receipt, money=money_table(receipt), chart=chart, sheet=sheet
    )
    return page.encode()


def _draw_money(receipt: Receipt) -> Picture:
    """Draw where a campaign's money is, for a page that has no gain in score to show.

    Args:
        receipt: The campaign's money, its delivered and outstanding labels, and their gains in
            score.

    Returns:
        A figure with three bars: the money that is left, that of labels which are ordered but have
        not come, and that of those delivered.
    """
    picture = Picture("money", "Where the money is", "No training labels have come yet.")
    amounts = {
        "Left": receipt.left,
        "Outstanding": receipt.outstanding,
        "Delivered": receipt.spent - receipt.outstanding,
    }
    with draw_panels(picture, 1, "", width=_WIDTH_INCHES, height=_HEIGHT_INCHES) as [panel]:
        panel.barh(list(amounts), list(amounts.values()), color=COLOURS[0])
        panel.set_xlabel(receipt.currency or "units")
    return picture


def _draw_gains(gains: dict[str, Estimate], score: str) -> Picture:
    """Draw what a campaign's labels gained and were forecast to, each as a dot on its interval.

    Args:
        gains: One or two gains with their 95% intervals, under the names "Realised" and "Promised".
        score: The name of the metric that they are in, for the axis.

    Returns:
        A figure with one panel and a line at zero, whose caption has the numbers.
    """
    values = [f"{name.lower()} {gain.describe()}" for name, gain in reversed(gains.items())]
    picture = Picture("gain", "Promised and realised", f"With 95% intervals: {'; '.join(values)}.")
    with draw_panels(picture, 1, "", width=_WIDTH_INCHES, height=_HEIGHT_INCHES) as [panel]:
        for (name, gain), colour in zip(gains.items(), (COLOURS[0], GREY), strict=False):
            panel.plot([gain.low, gain.high], [name, name], color=colour, linewidth=3)
            panel.plot(gain.estimate, name, "o", color=colour, markersize=10)
        panel.axvline(0, color="black", linewidth=0.8)
        panel.margins(y=0.5)
        panel.locator_params(axis="x", nbins=5)
        panel.set_xlabel(f"Gain in {score}"[:_MAX_AXIS_LABEL_LENGTH])
    return picture
