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
        receipt: The campaign's receipt.

    Returns:
        A table of those amounts, with the labels that are ordered and outstanding.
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
    """Write the page that shows where a campaign stands, and what was ordered.

    Args:
        receipt: The campaign's receipt.
        advice: Its latest advice, or None if it has no order.

    Returns:
        One HTML file in UTF-8, which opens offline.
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
    """Draw bars for the money that is left, outstanding and delivered, before there is any gain."""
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
    """Draw the realised and the promised gain in the named score, each as a dot on its interval."""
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
