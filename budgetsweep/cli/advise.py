"""`budgetsweep advise`."""

from typing import Any

import click

from budgetsweep.cli.data_options import data_options
from budgetsweep.cli.order_output import say_classes, say_order
from budgetsweep.cli.purchase_options import purchase_options
from budgetsweep.cli.terminal import say_json


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--budget",
    type=float,
    metavar="TOTAL",
    help="New money to spend, on top of the labels in DATA. Only --detect can do without it.",
)
@purchase_options
@click.option("--pool", metavar="FILE", help="The unlabelled items, in place of --available-items.")
@click.option(
    "--machine-cost",
    type=float,
    metavar="PRICE",
    help="The price of a machine label on one new item. Those in the pool are not charged.",
)
@click.option(
    "--own-model", is_flag=True, help="Train a model even if the corrected machine is better."
)
@click.option(
    "--max-labels-per-item",
    type=int,
    metavar="N",
    help="Such as your number of annotators.  [default: no limit]",
)
@click.option(
    "--metric",
    metavar="NAME",
    help="accuracy, macro_f1, kl_nats, js_distance, or rps for ratings.  "
    "[default: accuracy, or average_precision with --focus]",
)
@click.option("--target", type=float, metavar="SCORE", help="Also say what this score would cost.")
@click.option(
    "--detect",
    type=float,
    metavar="GAP",
    help="Buy a test set that can tell apart two models whose scores differ by this much. "
    "Without --budget, nothing else is bought.",
)
@click.option(
    "--tolerance",
    type=float,
    metavar="GAIN",
    help="The gain that is not worth paying for.  [default: 0.01, or 0.02 for kl_nats]",
)
@click.option("--model", metavar="NAME", help="The encoder: a Hub model or a folder.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False),
    metavar="FOLDER",
    help="Also write report.html and order.json here.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@data_options
def advise(data: tuple[str, ...], as_json: bool, reading: dict[str, Any], **options: Any) -> None:
    """Say what to buy with a budget: how many items, and how many labels on each.

    DATA holds all the labels that you own, at first a pilot of 500 to 1,000 random items with 3
    labels each. Nothing is fine-tuned, so this takes about a minute.
    """
    from budgetsweep.campaign.advising import advise as answer

    given = {name: value for name, value in options.items() if value is not None}
    advice = answer(list(data), **given, **reading)
    if as_json:
        return say_json(advice.to_json())
    say_order(advice)
    say_classes(advice.classes, advice.majority_baseline)
