"""`budgetsweep advise` says what to buy with a budget."""

from typing import Any

import click

from budgetsweep.cli.model_options import Command, data_options, order_options
from budgetsweep.cli.options import (
    all_notes_option,
    data_argument,
    device_option,
    json_option,
    option,
    output_folder_option,
    without_unset,
)
from budgetsweep.cli.order_output import print_class_scores, print_order
from budgetsweep.cli.terminal import print_json


@click.command(cls=Command)
@data_argument
@order_options()
@option("--pool", "FILE", str, "The unlabelled items, in place of --available-items.")
@option(
    "--model",
    "NAME",
    str,
    "An encoder to compare: a Hub model or a folder. Repeatable.",
    multiple=True,
)
@output_folder_option("Keep the order here, as a campaign, with report.html and order.json.")
@all_notes_option
@json_option
@device_option
@data_options
def advise(
    data: tuple[str, ...], as_json: bool, all_notes: bool, reading: dict[str, Any], **options: Any
) -> None:
    """Say how many items and labels to buy with a budget.

    DATA is a campaign, or files with all the labels that you own. A good first pilot is 500 to
    1,000 random items with 3 labels each. With a language model's labels, it also says whether to
    use that in place of people, or beside them. It compares models first, and orders for the best
    one, which `export` then trains. Nothing is fine-tuned here, so this takes a minute or two.
    """
    from budgetsweep.campaign.advising import advise as work_out_advice

    advice = work_out_advice(list(data), **without_unset(options), **reading)
    if as_json:
        return print_json(advice.to_json())
    print_order(advice, all_notes)
    if advice.classes and not advice.uses_machine:
        print_class_scores(advice.classes, advice.majority_baseline)
