"""`budgetsweep export` trains and saves the model of a campaign or a sweep."""

from typing import Any

import click

from budgetsweep.cli.options import flag, option, output_folder_option
from budgetsweep.cli.targets import campaign_hint_on_error
from budgetsweep.cli.terminal import print_line, print_paragraph
from budgetsweep.errors import InputError


@click.command()
@click.argument("target", metavar="CAMPAIGN_OR_SWEEP")
@output_folder_option("A new or empty folder.", required=True)
@option("--dataset", "NAME", str, "Which of the sweep's datasets, if it has several.")
@option("--model", "NAME", str, "Which model.  [default: the order's]")
@option("--pool", "FILE", str, "Also train on these items' corrected machine labels.")
@flag("--accept", "Use that pool even if its texts are unlike the pilot's.")
@flag("--force", "Replace an earlier export in that folder.")
def export(target: str, output: str, **options: Any) -> None:
    """Train the model that the order is for, and save it as a Hugging Face model.

    It is trained on this machine, on all but the test items. A sweep is named by its config or
    its output.
    """
    from budgetsweep.campaign.campaign import Campaign
    from budgetsweep.campaign.folder import holds_order

    if holds_order(target):
        if options.pop("dataset"):
            raise InputError("A campaign has one dataset, so leave out --dataset.")
        exported = Campaign(target).export(output, **options)
    else:
        from budgetsweep.sweep.control import SweepHandle

        with campaign_hint_on_error(target):
            result = SweepHandle(target).result()
        exported = result.export(output, **options)
    for sentence in exported.sentences:
        print_paragraph(sentence)
    print_line(f"Model: {exported.folder}")
