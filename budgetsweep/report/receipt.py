"""A campaign's page: the receipt, and under it the order."""

from budgetsweep.orders.answer import Advice
from budgetsweep.orders.receipt import Receipt
from budgetsweep.orders.sentences import score_name
from budgetsweep.report.drawing import COLOURS, GREY, Picture, draw_panels
from budgetsweep.report.order import build_order_sheet
from budgetsweep.report.rendering import render
from budgetsweep.report.tables import TextTable
from budgetsweep.scoring.wording import format_count


def money_table(receipt: Receipt) -> TextTable:
    money, labels = receipt.money, receipt.delivered_labels + receipt.outstanding_labels
    rows = [
        ["Budget", money(receipt.budget), ""],
        ["Ordered", money(receipt.spent), f"{labels:,}"],
        ["of which outstanding", money(receipt.outstanding), f"{receipt.outstanding_labels:,}"],
        ["Left", money(receipt.left), ""],
    ]
    return TextTable(
        "The money",
        f"After {format_count(receipt.rounds, 'round')}.",
        ["", "Amount", "Labels"],
        rows,
    )


def render_receipt_page(receipt: Receipt, advice: Advice | None) -> bytes:
    parts = {"receipt": receipt, "money": money_table(receipt), "chart": _chart(receipt, advice)}
    return render("receipt.html", sheet=advice and build_order_sheet(advice), **parts).encode()


def _chart(receipt: Receipt, advice: Advice | None) -> Picture:
    gains = {"Realised": receipt.realised, "Promised": receipt.promised}
    shown = {name: gain for name, gain in gains.items() if gain}
    if not (shown and advice):
        picture = Picture("money", "Where the money is", "No training labels have come yet.")
        amounts = {
            "Left": receipt.left,
            "Outstanding": receipt.outstanding,
            "Delivered": receipt.spent - receipt.outstanding,
        }
        with draw_panels(picture, 1, "", width=3.8, height=1.7) as [panel]:
            panel.barh(list(amounts), list(amounts.values()), color=COLOURS[0])
            panel.set_xlabel(receipt.currency or "units")
        return picture
    reading = "; ".join(
        f"{name.lower()} {gain.describe()}" for name, gain in reversed(shown.items())
    )
    picture = Picture("gain", "Promised and realised", f"With 95% intervals: {reading}.")
    with draw_panels(picture, 1, "", width=3.8, height=1.7) as [panel]:
        for (name, gain), colour in zip(shown.items(), (COLOURS[0], GREY), strict=False):
            panel.plot([gain.low, gain.high], [name, name], color=colour, linewidth=3)
            panel.plot(gain.estimate, name, "o", color=colour, markersize=10)
        panel.axvline(0, color="black", linewidth=0.8)
        panel.margins(y=0.5)
        panel.locator_params(axis="x", nbins=5)
        panel.set_xlabel(f"Gain in {score_name(advice)}"[:45])
    return picture
