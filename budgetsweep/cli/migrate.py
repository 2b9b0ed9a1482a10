"""`budgetsweep migrate` turns an earlier release's loose files into a campaign."""

from pathlib import Path
from typing import Any

import click

from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import data_argument, option, output_folder_option, overlap_options


@click.command(cls=Command)
@data_argument
@option("--pool", "FILE", str, "The unlabelled items.")
@option("--order", "ORDER", str, "The order that the rounds spent: its folder or its JSON file.")
@output_folder_option("The campaign: a new folder, or the order's own.", required=True)
@overlap_options
@data_options
def migrate(
    data: tuple[str, ...],
    pool: str | None,
    order: str | None,
    output: Path,
    add: bool,
    replace: bool,
    reading: dict[str, Any],
) -> None:
    """Turn loose files with a ledger into a campaign, once.

    DATA is the pilot and every delivery so far, with the reading options that they need. The ledger
    is the one beside them, unless --ledger FILE names another. No file of yours is changed.
    """
    from budgetsweep.campaign import loose_files

    loose_files.migrate(
        list(data), output, pool=pool, order=order, add=add, replace=replace, **reading
    )
