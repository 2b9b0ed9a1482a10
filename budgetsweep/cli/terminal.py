"""These functions print a command's results to standard output."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import click

from budgetsweep.console import escape_control_characters

_MAX_PARAGRAPH_COLUMNS = 100
_PIPED_TABLE_COLUMNS = 160


def print_line(text: str = "") -> None:
    """Print text with its control characters escaped, so that data cannot steer the terminal.

    Args:
        text: The line. The default is an empty one.
    """
    click.echo(escape_control_characters(text))


def print_paragraph(text: str, lead: str = "") -> None:
    """Print text wrapped to the terminal's width, or to 100 columns if that is less.

    Args:
        text: The paragraph.
        lead: What starts its first line, such as a bullet. The others are indented as far.
    """
    terminal = shutil.get_terminal_size(fallback=(_MAX_PARAGRAPH_COLUMNS, 0))
    width = min(_MAX_PARAGRAPH_COLUMNS, terminal.columns)
    wrapper = textwrap.TextWrapper(width, lead, " " * len(lead), break_on_hyphens=False)
    print_line(wrapper.fill(text))


def print_json(value: Any) -> None:
    """Print a value as indented JSON.

    Args:
        value: Anything that JSON can hold.

    Raises:
        ValueError: If it holds NaN or an infinity.
    """
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_csv(table: Any, header: bool = True) -> None:
    """Print a table as CSV: byte for byte into a pipe, and with escapes on a terminal.

    Args:
        table: A DataFrame.
        header: Whether to start with the columns' names.
    """
    from budgetsweep.folders import csv_bytes

    if sys.stdout.isatty():
        print_line(csv_bytes(table, header).decode().replace("\r\n", "\n").removesuffix("\n"))
    else:
        click.echo(csv_bytes(table, header), nl=False)


def print_report_table(table: Any) -> None:
    """Print one of a report's tables, followed by its caption.

    Args:
        table: An object with `header`, `rows` and `caption`.
    """
    print_table(table.header, table.rows)
    print_paragraph(table.caption)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a table, with all columns but the first aligned right.

    Control characters are escaped. Outside a terminal, the table may be 160 columns wide.

    Args:
        header: The columns' names.
        rows: The cells, which are never read as markup.
        title: A line to print above it, if any.
    """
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
        console.width = _PIPED_TABLE_COLUMNS
    console.print(table)
