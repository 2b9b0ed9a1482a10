"""`budgetsweep next`."""

import io
import logging
import sys
from pathlib import Path
from typing import Any

import click

from budgetsweep.cli.data_options import data_options
from budgetsweep.cli.policy_option import parse_policy
from budgetsweep.cli.terminal import say
from budgetsweep.errors import InputError

logger = logging.getLogger(__name__)


@click.command("next")
@click.argument("data")
@click.option(
    "--policy",
    metavar="POLICY",
    default="UntilLead(lead=3, cap=15)",
    show_default=True,
    help='Also "Uniform(k=5)" or "Uneven(k=10, share=0.2)".',
)
@click.option(
    "--budget",
    type=click.IntRange(min=1),
    metavar="LABELS",
    help="The most labels to buy now.  [default: all that the policy asks for]",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new CSV file to write.  [default: standard output]",
)
@data_options
def next_command(
    data: str, policy: str, budget: int | None, output: Path | None, reading: dict[str, Any]
) -> None:
    """List the items that should get another label.

    DATA holds the labels so far. The list is CSV, with the most useful item first.
    """
    from budgetsweep.budgets.next_labels import next_labels
    from budgetsweep.data.loading import load
    from budgetsweep.spreadsheet import write_csv

    rule = parse_policy(policy)
    annotations = load(data, **reading)
    table = next_labels(annotations, rule, budget)
    content = io.BytesIO()
    write_csv(table, content)
    if output is not None:
        _write_new(output, content.getvalue())
    elif sys.stdout.isatty():
        say(content.getvalue().decode().replace("\r\n", "\n").removesuffix("\n"))
    else:
        click.echo(content.getvalue(), nl=False)
    if len(table):
        logger.info(
            f"{rule.name}: buy {table['labels_to_buy'].sum():,} labels for {len(table):,} of "
            f"{len(annotations):,} items. Add them to the data, then run this again."
        )
    else:
        logger.info(f"{rule.name} asks for no more labels.")


def _write_new(path: Path, content: bytes) -> None:
    # An earlier list may have been filled in with labels that were paid for.
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{path} already exists. Choose another name, or remove it.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another.") from None
