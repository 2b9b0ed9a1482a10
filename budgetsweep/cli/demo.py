"""`budgetsweep demo` provides synthetic texts and simulated annotators to practise with."""

from pathlib import Path

import click

from budgetsweep.cli.options import output_file_option
from budgetsweep.cli.terminal import print_line
from budgetsweep.errors import InputError


@click.group()
def demo() -> None:
    """Try a campaign on synthetic tickets, with simulated annotators."""


@demo.command()
def texts() -> None:
    """Write texts.csv and test.csv, with synthetic support tickets.

    The first has 3,000 tickets without labels. The second has 500 others, with three simulated
    labels each.
    """
    from budgetsweep.campaign.practice import practice_tables
    from budgetsweep.folders import write_new_table

    files = Path("texts.csv"), Path("test.csv")
    for file in files:
        if file.exists():
            raise InputError(f"{file} already exists. Run this in an empty folder.")
    unlabelled, test = practice_tables()
    write_new_table([unlabelled], files[0])
    write_new_table([test], files[1])
    print_line(f"Wrote texts.csv: {len(unlabelled):,} synthetic tickets without labels.")
    print_line(f"Wrote test.csv: {test.id.nunique():,} others, with simulated labels.")


@demo.command()
@click.argument("file", type=click.Path(path_type=Path))
@output_file_option("A new file for the labels, to pass to `receive`.", required=True)
def annotate(file: Path, output: Path) -> None:
    """Have simulated annotators label a list from `next`."""
    from budgetsweep.campaign.practice import annotate_list
    from budgetsweep.folders import write_new_table

    labels = annotate_list(file)
    write_new_table([labels], output)
    print_line(f"Wrote {output}: {len(labels):,} simulated labels.")
