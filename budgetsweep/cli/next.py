"""`budgetsweep next`."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from budgetsweep.cli.data_options import data_options
from budgetsweep.cli.policy_option import parse_policy
from budgetsweep.cli.purchase_options import price_options
from budgetsweep.cli.terminal import say

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

_POLICY = "UntilLead(lead=3, cap=15)"


@click.command("next")
@click.argument("data", nargs=-1, required=True)
@click.option("--pool", metavar="FILE", help="Unlabelled items to choose from.")
@click.option("--order", metavar="FILE", help="A saved order, whose prices and money are used.")
@click.option(
    "--budget",
    type=click.IntRange(min=1),
    metavar="LABELS",
    help="The most labels to buy now.  [default: a round's worth, or all that the policy asks for]",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new CSV file to write.  [default: standard output]",
)
@price_options
@click.option(
    "--max-labels-per-item", type=int, metavar="N", help="[default: 20, or more if the order has]"
)
@click.option("--random", is_flag=True, help="Draw the items at random, and do not choose them.")
@click.option("--redo", is_flag=True, help="Replace the last round, if it was never ordered.")
@click.option("--model", metavar="NAME", help="The encoder: a Hub model or a folder.")
@click.option(
    "--policy",
    metavar="POLICY",
    help='Without --pool, --focus and --order: also "Uniform(k=5)" or "Uneven(k=10, share=0.2)".  '
    f"[default: {_POLICY}]",
)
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

    given = {k: value for k, value in options.items() if value is not None and value is not False}
    if policy or not given.keys() & {"pool", "focus", "order", "random"}:
        given["policy"] = parse_policy(policy or _POLICY)
    placed = next_round(list(data), budget, output=output, **given, **reading)
    if output is None:
        _print(placed.table)
    logger.info("%s", "\n  - ".join([placed.sentence, *placed.notes]))


def _print(table: "pd.DataFrame") -> None:
    from budgetsweep.folders import as_csv

    if sys.stdout.isatty():
        say(as_csv(table).decode().replace("\r\n", "\n").removesuffix("\n"))
    else:
        click.echo(as_csv(table), nl=False)
