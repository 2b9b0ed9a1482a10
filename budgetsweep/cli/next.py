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
from budgetsweep.errors import InputError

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
    items and further labels, and a ledger beside DATA records the round. Otherwise a policy picks
    labelled items by their votes.
    """
    from budgetsweep.buying.rounds import next_round

    given = {k: value for k, value in options.items() if value is not None and value is not False}
    if not given.keys() & {"pool", "focus", "order"}:
        if given:
            flag = min(given).replace("_", "-")
            raise InputError(f"--{flag} is for a probe's choice. Add --pool, --focus or --order.")
        return _by_policy(list(data), policy or _POLICY, budget, output, reading)
    if policy:
        raise InputError("With --pool, --focus or --order a probe chooses, so leave out --policy.")
    placed = next_round(list(data), budget, output=output, **given, **reading)
    if output is None:
        _print(placed.table)
    logger.info("%s", "\n  - ".join([placed.sentence, *placed.notes]))


def _by_policy(
    data: list[str], policy: str, budget: int | None, output: Path | None, reading: dict[str, Any]
) -> None:
    from budgetsweep import folders
    from budgetsweep.buying.next_labels import next_labels
    from budgetsweep.data.loading import load, tell_reading

    rule = parse_policy(policy)
    tell_reading(annotations := load(data, **reading))
    table = next_labels(annotations, rule, budget)
    if output is None:
        _print(table)
    else:
        folders.write_new(output, folders.as_csv(table))
    if len(table):
        logger.info(
            f"{rule.name}: buy {table['labels_to_buy'].sum():,} labels for {len(table):,} of "
            f"{len(annotations):,} items. Add them to the data, then run this again."
        )
    else:
        logger.info(f"{rule.name} asks for no more labels on the labelled items.")


def _print(table: "pd.DataFrame") -> None:
    from budgetsweep.folders import as_csv

    if sys.stdout.isatty():
        say(as_csv(table).decode().replace("\r\n", "\n").removesuffix("\n"))
    else:
        click.echo(as_csv(table), nl=False)
