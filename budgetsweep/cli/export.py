"""`budgetsweep export` trains and saves the model of a campaign or a sweep."""

from dataclasses import replace
from typing import Any

import click

from budgetsweep.cli.model_options import Command, order_options
from budgetsweep.cli.options import device_option, flag, option, output_folder_option
from budgetsweep.cli.targets import campaign_hint_on_error
from budgetsweep.cli.terminal import print_line, print_paragraph
from budgetsweep.errors import InputError


@click.command(cls=Command)
@click.argument("target", metavar="CAMPAIGN_OR_SWEEP")
@output_folder_option("A new or empty folder.", required=True)
@option("--dataset", "NAME", str, "Which of the sweep's datasets, if it has several.")
@option(
    "--model",
    "NAME",
    str,
    "Train this encoder this once. Repeat it to compare several.",
    multiple=True,
)
@option(
    "--minutes", "N", float, "The time that looking for a better encoder may add.  [default: 60]"
)
@order_options("max_megabytes", "max_milliseconds")
@option("--pool", "FILE", str, "Also train on these items' corrected machine labels.")
@flag("--accept", "Use that pool even if its texts are unlike the pilot's.")
@flag("--onnx", "Also write model.onnx, and check it against the model.")
@flag(
    "--mlflow", "Also log the model to the sweep's MLflow, or a campaign's to MLFLOW_TRACKING_URI."
)
@device_option
@flag("--force", "Replace an earlier export in that folder.")
def export(target: str, output: str, **options: Any) -> None:
    """Train the classifier, and save it as a Hugging Face model.

    It is trained on this machine, on all but the test items. For a campaign, it first says how long
    a look for a better encoder will take. A sweep is named by its config or its output.
    """
    from budgetsweep.campaign.campaign import Campaign
    from budgetsweep.campaign.folder import holds_order
    from budgetsweep.orders.request import MODEL_LIMITS
    from budgetsweep.tracking.models import log_model, require_address

    if holds_order(target):
        if options.pop("dataset"):
            raise InputError("A campaign has one dataset, so leave out --dataset.")
        uri = require_address() if options.pop("mlflow") else None
        exported = Campaign(target).export(output, **options)
        if uri:
            exported = replace(exported, model_uri=log_model(exported.folder, uri))
    else:
        from budgetsweep.sweep.control import SweepHandle

        for name in MODEL_LIMITS:
            if options.pop(name) is not None:
                raise InputError(
                    f"--{name.replace('_', '-')} is for a campaign. Of a sweep's models, choose "
                    "one with --model."
                )
        if len(options["model"]) > 1:
            raise InputError("A sweep has compared its models. Name one, or none for the best.")
        options["model"] = next(iter(options["model"]), None)
        with campaign_hint_on_error(target):
            result = SweepHandle(target).result()
        exported = result.export(output, **options)
    for sentence in exported.sentences:
        print_paragraph(sentence)
    print_line(f"Model: {exported.folder}")
    if exported.model_uri:
        print_line(f"In MLflow: {exported.model_uri}")
