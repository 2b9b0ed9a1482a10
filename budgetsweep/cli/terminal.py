"""Writing to the terminal: results to standard output, progress to standard error."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import click

from budgetsweep.console import escape_control_characters


def print_line(text: str = "") -> None:
    click.echo(escape_control_characters(text))


def print_paragraph(text: str, lead: str = "") -> None:
    width = min(100, shutil.get_terminal_size((100, 0)).columns)
    print_line(
        textwrap.TextWrapper(width, lead, " " * len(lead), break_on_hyphens=False).fill(text)
    )


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_csv(table: Any, header: bool = True) -> None:
    from budgetsweep.folders import csv_bytes

    if sys.stdout.isatty():
        print_line(csv_bytes(table, header).decode().replace("\r\n", "\n").removesuffix("\n"))
    else:
        click.echo(csv_bytes(table, header), nl=False)


def print_report_table(table: Any) -> None:
    """One of a report, with the line on how to read it."""
    print_table(table.header, table.rows)
    print_paragraph(table.caption)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """A table whose cells are never read as markup. All columns but the first align right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for number, name in enumerate(header):
        table.add_column(
            Text(escape_control_characters(name)),
            justify="right" if number else "left",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(escape_control_characters(str(cell))) for cell in row))
    if title:
        print_line(title)
    console = Console()
    if not console.is_terminal:
        console.width = 160
    console.print(table)
