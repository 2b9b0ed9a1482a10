"""`budgetsweep next`."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from budgetsweep.cli.terminal import say

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

_POLICY = "UntilLead(lead=3, cap=15)"


@click.command("next")
@data_argument
@option("--pool", "FILE", str, "Unlabelled items to choose from.")
@option("--order", "FILE", str, "A saved order, whose prices and money are used.")
@option("--budget", "LABELS", COUNT, "The most labels to buy now.  [default: a round's worth]")
@output_file("A new CSV file to write.  [default: standard output]")
@price_options
@option("--max-labels-per-item", "N", int, "[default: 20, or more if the order has]")
@flag("--random", "Draw the items at random, and do not choose them.")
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
    """List the items that should get a label now, as CSV.

    DATA holds all the labels so far. With --pool, --focus or --order, a probe chooses among new
    items and further labels. Otherwise a policy picks labelled items by their votes. A ledger
    beside DATA records the round.
    """
    from budgetsweep.campaign.rounds import next_round

    options = given(options)
    if policy or not options.keys() & {"pool", "focus", "order", "random"}:
        options["policy"] = parse_policy(policy or _POLICY)
    placed = next_round(list(data), budget, output=output, **options, **reading)
    if output is None:
        _print(placed.table)
    logger.info("%s", "\n  - ".join([placed.sentence, *placed.notes]))


def _print(table: "pd.DataFrame") -> None:
    from budgetsweep.folders import as_csv

    if sys.stdout.isatty():
        say(as_csv(table).decode().replace("\r\n", "\n").removesuffix("\n"))
    else:
        click.echo(as_csv(table), nl=False)
