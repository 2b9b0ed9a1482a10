"""This module defines the options that several commands share, and shorthands for new ones."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
COUNT = click.IntRange(min=1)


def option(name: str, metavar: str, value_type: Any, summary: str, **settings: Any) -> Decorator:
    """Declare an option that takes a value.

    Args:
        name: Its spellings, and perhaps its parameter's name, separated by spaces.
        metavar: What stands for the value in the help.
        value_type: The value's Python or click type.
        summary: Its help.
        **settings: Further arguments of `click.option`.

    Returns:
        The decorator.
    """
    return click.option(*name.split(), metavar=metavar, type=value_type, help=summary, **settings)


def flag(name: str, summary: str) -> Decorator:
    """Declare an option that takes no value, and is False unless it is typed.

    Args:
        name: Its spellings, and perhaps its parameter's name, separated by spaces.
        summary: Its help.

    Returns:
        The decorator.
    """
    return click.option(*name.split(), is_flag=True, help=summary)


def output_file_option(summary: str, **settings: Any) -> Decorator:
    """Declare `-o FILE`, which the command gets as the `Path` `output`.

    Args:
        summary: Its help.
        **settings: Further arguments of `click.option`.

    Returns:
        The decorator.
    """
    path_type = click.Path(dir_okay=False, path_type=Path)
    return option("-o --output", "FILE", path_type, summary, **settings)


def output_folder_option(summary: str, **settings: Any) -> Decorator:
    """Declare `-o FOLDER`, which the command gets as the `Path` `output`.

    Args:
        summary: Its help.
        **settings: Further arguments of `click.option`.

    Returns:
        The decorator.
    """
    path_type = click.Path(file_okay=False, path_type=Path)
    return option("-o --output", "FOLDER", path_type, summary, **settings)


def combine_options(*options: Decorator) -> Decorator:
    """Bundle several options, so that commands can share them.

    Args:
        *options: Their decorators, in the order of the help.

    Returns:
        One decorator that adds them all.
    """

    def add_options(command: Callable[..., Any]) -> Callable[..., Any]:
        """Add all the options to a command's function, in the help's order, and return it."""
        for decorator in reversed(options):
            command = decorator(command)
        return command

    return add_options


def without_unset(options: dict[str, Any]) -> dict[str, Any]:
    """Drop the options that were not typed, so that the called function's defaults hold.

    Args:
        options: A command's keyword arguments.

    Returns:
        A new dict of those that are neither None nor False. A 0 or an empty value is kept.
    """
    return {
        key: value for key, value in options.items() if value is not None and value is not False
    }


def name_value_callback(
    convert: Callable[[str], Any], default_name: str | None = None
) -> Callable[..., dict[str, Any]]:
    """Make a click callback that reads a repeated NAME=VALUE option as a dict.

    Args:
        convert: The function that turns a value's text into the value, such as `float`.
        default_name: The name for a value that is typed without one. With None, that is an error.

    Returns:
        The callback.
    """

    def parse(_: click.Context, option: click.Option, entries: tuple[str, ...]) -> dict[str, Any]:
        """Turn the entries of a repeated NAME=VALUE option into a dict.

        Args:
            _: Click's context, which is not used.
            option: The option, whose metavar is shown in an error.
            entries: Its text for each time that it was given.

        Returns:
            The converted values by name, where the last of repeats counts. An entry without "="
            goes under the default name.

        Raises:
            click.BadParameter: If a value cannot be converted, or an entry has no "=" and there is
                no default name.
        """
        values = {}
        for entry in entries:
            name, equals, value = entry.partition("=")
            try:
                if equals:
                    values[name] = convert(value)
                elif default_name:
                    values[default_name] = convert(entry)
                else:
                    raise ValueError
            except ValueError:
                raise click.BadParameter(f'expected {option.metavar}, not "{entry}".') from None
        return values

    return parse


data_argument = click.argument("data", nargs=-1, required=True)
overlap_options = combine_options(
    flag("--add", "Count labels without an annotator as further answers on items that have some."),
    flag(
        "--replace",
        "Let labels without an annotator replace those that their items have in this round.",
    ),
)
all_notes_option = flag("--all-notes", "Print all of an order's notes, and not the first three.")
json_option = flag("--json as_json", "Print JSON.")
table_output_option = output_file_option(
    "A new csv, tsv, xlsx, json, jsonl or parquet file.  [default: standard output]"
)
device_option = option(
    "--device",
    "NAME",
    str,
    "cpu, cuda, or a card such as cuda:1.  [default: a GPU if there is one]",
)
field_option = option("--field", "NAME", str, "By name or position.  [default: a pair's second]")
word_options = combine_options(
    field_option,
    option(
        "--choose-from",
        "[CLASS=]N",
        str,
        "Constraint words for all classes, or for one. May be repeated.",
        multiple=True,
        callback=lambda *typed: name_value_callback(int, default_name="*")(*typed) or None,
    ),
    option("--min-count", "N", COUNT, "The uses that a constraint word needs.  [default: 11]"),
    option("--stop-words", "WORDS", str, 'Never require these; "" for none.  [default: English]'),
)
