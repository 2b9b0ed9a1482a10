"""This module has `budgetsweep receive` and `review`, and prints a receipt."""

import logging
import os
from pathlib import Path
from typing import Any

import click

from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import json_option, overlap_options, table_output_option
from budgetsweep.cli.terminal import (
    print_csv,
    print_json,
    print_line,
    print_paragraph,
    print_report_table,
    print_table,
)

log = logging.getLogger(__name__)


@click.command(cls=Command)
@click.argument("campaign")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@overlap_options
@click.option(
    "--undo",
    metavar="[N]",
    is_flag=False,
    flag_value="last",
    help="Take back the last delivery, or the one that `status` numbers so.",
)
@json_option
@data_options
def receive(
    campaign: str,
    files: tuple[str, ...],
    add: bool,
    replace: bool,
    undo: str | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Check the labels that came back, and take them in.

    Without a file, they are fetched from Label Studio. A delivery that fails a check is held back,
    with status 1, until --accept. --exclude and --classes change the campaign, with or without a
    file.
    """
    from budgetsweep.campaign.campaign import Campaign

    if undo is not None and undo != "last" and not undo.isdecimal():
        raise click.BadParameter("expected a delivery's number from `status`.", param_hint="--undo")
    number = int(undo) if undo and undo.isdecimal() else undo == "last"
    result = Campaign(campaign).receive(*files, add=add, replace=replace, undo=number, **reading)
    if as_json:
        print_json(result.to_json())
    else:
        print_paragraph(result.sentence)
        for line in (*result.reasons, *result.notes):
            print_paragraph(line, "  - ")
    click.get_current_context().exit(int(result.verdict == "held"))


@click.command()
@click.argument("campaign")
@table_output_option
def review(campaign: str, output: Path | None) -> None:
    """List the labels that are probably wrong, worst first.

    Correct the column `label` where it is wrong, and pass the file to `receive`.
    """
    from budgetsweep.campaign.campaign import Campaign

    table = Campaign(campaign).review(output)
    if output is None:
        print_csv(table)
    log.info(
        "Doubtful labels: %s. Correct the column `label`, and pass the file to `receive`.",
        f"{len(table):,}",
    )


def print_receipt(folder: str, as_json: bool) -> None:
    """Print where a campaign's money went and what it gained, and refresh its report.

    A campaign is a folder that records one labelling job. Its report.html is rewritten, also when
    JSON is printed.

    Args:
        folder: The campaign's folder.
        as_json: Whether to print JSON in place of sentences and a table.
    """
    from budgetsweep.campaign.campaign import Campaign
    from budgetsweep.campaign.folder import PAGE_FILE
    from budgetsweep.report.receipt import money_table

    receipt = Campaign(folder).status()
    if as_json:
        return print_json(receipt.to_json())
    print_paragraph(receipt.sentence)
    print_line()
    print_report_table(money_table(receipt))
    if receipt.deliveries:
        print_line()
        header = ("Delivery", "File", "State", "Labels", "New", "Other changes")
        rows = [
            (
                entry.number,
                entry.name,
                entry.state,
                f"{entry.labels:,}",
                f"{entry.new_labels:,}",
                "; ".join(entry.changes) or "none",
            )
            for entry in receipt.deliveries
        ]
        print_table(header, rows)
    for note in receipt.notes:
        print_paragraph(note, "  - ")
    if os.access(folder, os.W_OK):
        print_line(f"Report: {Path(folder, PAGE_FILE)}")
