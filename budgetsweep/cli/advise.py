"""`budgetsweep advise`."""

from typing import Any

import click

from budgetsweep.cli.data_options import data_options
from budgetsweep.cli.options import (
    data_argument,
    flag,
    given,
    json_option,
    option,
    output_folder,
    purchase_options,
)
from budgetsweep.cli.order_output import say_classes, say_order
from budgetsweep.cli.terminal import say_json


@click.command()
@data_argument
@option(
    "--budget",
    "TOTAL",
    float,
    "New money to spend, on top of the labels in DATA. Only --detect can do without it.",
)
@purchase_options
@option("--pool", "FILE", str, "The unlabelled items, in place of --available-items.")
@option(
    "--machine-cost",
    "PRICE",
    float,
    "The price of a machine label on one new item. Those in the pool are not charged.",
)
@flag("--own-model", "Train a model even if the corrected machine is better.")
@option(
    "--max-labels-per-item", "N", int, "Such as your number of annotators.  [default: no limit]"
)
@option(
    "--metric",
    "NAME",
    str,
    "accuracy, macro_f1, kl_nats, js_distance, or rps for ratings.  [default: accuracy, or "
    "average_precision with --focus]",
)
@option("--target", "SCORE", float, "Also say what this score would cost.")
@option(
    "--detect",
    "GAP",
    float,
    "Buy a test set that can tell apart two models whose scores differ by this much. Without "
    "--budget, nothing else is bought.",
)
@option(
    "--tolerance",
    "GAIN",
    float,
    "The gain that is not worth paying for.  [default: 0.01, or 0.02 for kl_nats]",
)
@option(
    "--model",
    "NAME",
    str,
    "An encoder to compare: a Hub model or a folder. Repeatable.",
    multiple=True,
)
@output_folder("Keep the order here, as a campaign, with report.html and order.json.")
@json_option
@data_options
def advise(data: tuple[str, ...], as_json: bool, reading: dict[str, Any], **options: Any) -> None:
    """Say what to buy with a budget: how many items, and how many labels on each.

    DATA holds all the labels that you own, at first a pilot of 500 to 1,000 random items with 3
    labels each, or is a campaign. It compares models first, and orders for the best one, which
    `export` then trains. Nothing is fine-tuned here, so this takes a minute or two.
    """
    from budgetsweep.campaign.advising import advise as answer

    advice = answer(list(data), **given(options), **reading)
    if as_json:
        return say_json(advice.to_json())
    say_order(advice)
    say_classes(advice.classes, advice.majority_baseline)
