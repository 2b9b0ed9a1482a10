"""This module lays out a campaign's page, which has the receipt and under it the order."""

from budgetsweep.estimates import Estimate
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.phrases import score_name
from budgetsweep.orders.receipt import ExportSummary, Receipt
from budgetsweep.report.drawing import COLOURS, GREY, Picture, draw_panels
from budgetsweep.report.order import build_order_sheet
from budgetsweep.report.rendering import render
from budgetsweep.report.tables import TextTable, number_cell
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
        [
            "Ordered",
            receipt.money(round(receipt.spent - receipt.machine_spent, 9)),
            f"{ordered_labels:,}",
        ],
        [
            "of which outstanding",
            receipt.money(receipt.outstanding),
            f"{receipt.outstanding_labels:,}",
        ],
        ["Left", receipt.money(receipt.left), ""],
    ]
    if receipt.machine_spent or receipt.machine_labels:
        labels = f"{receipt.machine_labels:,}"
        rows.insert(-1, ["Language models", receipt.money(receipt.machine_spent), labels])
    caption = f"After {format_count(receipt.rounds, 'round')}."
    return TextTable("The money", caption, ["", "Amount", "Labels"], rows)


def export_table(export: ExportSummary) -> TextTable:
    """Tabulate how well an exported model finds each class or tag.

    Args:
        export: The model's summary.

    Returns:
        A row for each class or tag, the commonest first, with its number of items, recall and
        precision. Tags also have their average precision.
    """
    header = ["Class", "Items", "Recall", "Precision"]
    rule = "It answers with its likeliest class."
    if export.multi_label:
        header = ["Tag", *header[1:], "Average precision"]
        rule = (
            "An item has a tag if most people ticked it. The model gives a tag whose probability "
            "reaches its threshold."
        )
    rows = []
    for score in sorted(export.classes, key=lambda score: -score.items):
        values = [score.recall, score.precision]
        if export.multi_label:
            values.append(score.average_precision)
        rows.append([score.name, f"{score.items:,}", *map(number_cell, values)])
    caption = (
        f"On {format_count(export.class_score_items, 'item')} that it was not trained on. {rule} "
        "Figures that rest on few items are rough."
    )
    return TextTable(f"Each {header[0].lower()}", caption, header, rows)


def render_receipt_page(receipt: Receipt, advice: Advice | None) -> bytes:
    """Render the page that shows where a labelling campaign stands, and what was ordered.

    Its chart shows the forecast and measured gains once there are any, and until then where the
    money is. After an export, the page also has that model's scores.

    Args:
        receipt: The campaign's money, its delivered and outstanding labels, and their gains in
            score.
        advice: Its latest advice, or None if it has no order.

    Returns:
        The bytes of one HTML file in UTF-8, which opens offline. Nothing is written to disk.
    """
    gains = _gains_to_draw(receipt)
    chart = _draw_gains(gains, score_name(advice)) if gains and advice else _draw_money(receipt)
    page = render(
        "receipt.html",
        receipt=receipt,
        money=money_table(receipt),
        chart=chart,
        export_classes=export_table(receipt.export) if receipt.export else None,
        sheet=build_order_sheet(advice) if advice else None,
    )
    return page.encode()


def _gains_to_draw(receipt: Receipt) -> dict[str, Estimate]:
    """Pick and name the gains for a receipt's chart, so that each says which model it is of.

    Args:
        receipt: The campaign's receipt.

    Returns:
        The gains from top to bottom: the promise for the exported model and its measured gain, and
        then the same for the probe. Left out are those that are unknown, forecasts that cannot be
        compared, and before an export a promise that is just the probe's.
    """
    is_exported = receipt.realised_on == "export"
    gains = {
        "Export, promised": receipt.promised
        if is_exported or receipt.promises_fine_tuning
        else None,
        "Export, measured": receipt.realised if is_exported else None,
        "Probe, promised": receipt.promised_by_probe,
        "Probe, measured": receipt.realised_by_probe,
    }
    if receipt.not_comparable:
        del gains["Export, promised"], gains["Probe, promised"]
    return {name: gain for name, gain in gains.items() if gain}


def _draw_money(receipt: Receipt) -> Picture:
    """Draw where a campaign's money is, for a page that has no gain in score to show.

    Args:
        receipt: The campaign's money, its delivered and outstanding labels, and their gains in
            score.

    Returns:
        A figure with three bars: the money that is left, that of labels which are ordered but have
        not come, and that of those delivered.
    """
    picture = Picture("money", "Where the money is", "No gain has been measured yet.")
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
        gains: The gains with their 95% intervals, by name and from top to bottom. Those whose names
            end in "measured" are blue, and the others grey.
        score: The name of the metric that they are in, for the axis.

    Returns:
        A figure with one panel and a line at zero, whose caption has the numbers.
    """
    values = [f"{name}: {gain.describe()}." for name, gain in gains.items()]
    picture = Picture("gain", "Promised and realised", f"With 95% intervals. {' '.join(values)}")
    with draw_panels(picture, 1, "", width=_WIDTH_INCHES, height=_HEIGHT_INCHES) as [panel]:
        for name, gain in reversed(gains.items()):
            colour = COLOURS[0] if name.endswith("measured") else GREY
            panel.plot([gain.low, gain.high], [name, name], color=colour, linewidth=3)
            panel.plot(gain.estimate, name, "o", color=colour, markersize=10)
        panel.axvline(0, color="black", linewidth=0.8)
        panel.set_ylim(-0.6, len(gains) - 0.4)
        panel.locator_params(axis="x", nbins=4)
        panel.set_xlabel(f"Gain in {score}"[:_MAX_AXIS_LABEL_LENGTH])
    return picture
