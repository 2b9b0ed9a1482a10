"""`budgetsweep next`."""

import logging
from pathlib import Path
from typing import Any

import click

from budgetsweep.cli.data_options import data_options
from budgetsweep.cli.options import (
    COUNT,
    data_argument,
    flag,
    given,
    option,
    output_file,
    price_options,
)
from budgetsweep.cli.policy_option import parse_policy
from budgetsweep.cli.terminal import say_csv

logger = logging.getLogger(__name__)

_POLICY = "UntilLead(lead=3, cap=15)"


@click.command("next")
@data_argument
@option("--pool", "FILE", str, "Unlabelled items to choose from.")
@option("--order", "FILE", str, "A saved order, whose prices and money are used.")
@option("--budget", "LABELS", COUNT, "The most labels to buy now.  [default: a round's worth]")
@output_file("A new csv, tsv, xlsx, json, jsonl or parquet file.  [default: standard output]")
@option("--label-studio", "URL", str, "Make the round a project on this server.")
@price_options
@option("--max-labels-per-item", "N", int, "[default: 20, or more if the order has]")
@flag("--choose", "Let a probe choose the items, and do not draw them at random.")
@flag("--random", "With an order and no --budget, list all of it at once.")
@flag("--not-for", "Add a column of who has labelled each item already.")
@flag("--redo", "Replace the last round, if it was never ordered.")
@option("--model", "NAME", str, "The encoder: a Hub model or a folder.")
@option("--policy", "POLICY", str, f'Such as "Uniform(k=5)".  [default: {_POLICY}]')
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

    DATA is a campaign, whose order is followed. Or it holds all the labels so far, and a ledger
    beside it records the round; without --pool, --focus or --order, a policy then picks labelled
    items by their votes.
    """
    from budgetsweep.campaign.rounds import next_round
    from budgetsweep.data.book_file import is_campaign

    options = given(options)
    if policy or not (
        is_campaign(data) or options.keys() & {"pool", "focus", "order", "random", "choose"}
    ):
        options["policy"] = parse_policy(policy or _POLICY)
    placed = next_round(list(data), budget, output=output, **options, **reading)
    if output is None and "label_studio" not in options:
        say_csv(placed.table)
    logger.info("%s", "\n  - ".join([placed.sentence, *placed.notes]))
