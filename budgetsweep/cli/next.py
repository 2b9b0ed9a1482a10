"""`budgetsweep next` lists the items that should get labels now."""

import logging
from pathlib import Path
from typing import Any

import click

from budgetsweep.cli.model_options import PRICE_FIELDS, Command, data_options, order_options
from budgetsweep.cli.options import (
    COUNT,
    data_argument,
    flag,
    option,
    output_file_option,
    without_unset,
)
from budgetsweep.cli.policy_option import parse_policy
from budgetsweep.cli.terminal import print_csv

logger = logging.getLogger(__name__)

_DEFAULT_POLICY = "UntilLead(lead=3, cap=15)"


@click.command("next", cls=Command)
@data_argument
@option("--pool", "FILE", str, "Unlabelled items to choose from.")
@click.option("--order", hidden=True)  # It stops, and names the `migrate` line to run.
@option("--budget", "LABELS", COUNT, "The most labels to buy now.  [default: a round's worth]")
@output_file_option(
    "A new csv, tsv, xlsx, json, jsonl or parquet file.  [default: standard output]"
)
@option("--label-studio", "URL", str, "Make the round a project on this server.")
@order_options(*PRICE_FIELDS, "max_labels_per_item")
@flag("--choose", "Let a probe choose the items, and do not draw them at random.")
@flag("--random", "Without --budget, list all of the order at once.")
@flag("--not-for", "Add a column of who has labelled each item already.")
@flag("--redo", "Replace the last round, if it was never ordered.")
@flag("--outstanding", "List again the labels that are ordered and have not come.")
@option("--model", "NAME", str, "The encoder: a Hub model or a folder.")
@option("--policy", "POLICY", str, f'Such as "Uniform(k=5)".  [default: {_DEFAULT_POLICY}]')
@data_options
def next_command(
    data: tuple[str, ...],
    policy: str | None,
    budget: int | None,
    output: Path | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """List the items that should get a label now.

    DATA is a campaign, whose order is followed. Or it is files with all the labels so far: a policy
    then picks labelled items by their votes, and nothing is stored.
    """
    from budgetsweep.campaign.folder import is_campaign
    from budgetsweep.campaign.rounds import next_round

    options = without_unset(options)
    campaign_options = options.keys() & {"pool", "focus", "order", "random", "choose"}
    if policy or not (is_campaign(data) or campaign_options):
        options["policy"] = parse_policy(policy or _DEFAULT_POLICY)
    round_list = next_round(list(data), budget, output=output, **options, **reading)
    if output is None and "label_studio" not in options:
        print_csv(round_list.table)
    logger.info("%s", "\n  - ".join([round_list.sentence, *round_list.notes]))
