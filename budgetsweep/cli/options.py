"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
COUNT = click.IntRange(min=1)


def option(name: str, metavar: str, kind: Any, summary: str, **settings: Any) -> Decorator:
    return click.option(*name.split(), metavar=metavar, type=kind, help=summary, **settings)


def flag(name: str, summary: str) -> Decorator:
    return click.option(*name.split(), is_flag=True, help=summary)


def output_file_option(summary: str, **settings: Any) -> Decorator:
    kind = click.Path(dir_okay=False, path_type=Path)
    return option("-o --output", "FILE", kind, summary, **settings)


def output_folder_option(summary: str, **settings: Any) -> Decorator:
    kind = click.Path(file_okay=False, path_type=Path)
    return option("-o --output", "FOLDER", kind, summary, **settings)


def combine_options(*options: Decorator) -> Decorator:
    def add(command: Callable[..., Any]) -> Callable[..., Any]:
        for one in reversed(options):
            command = one(command)
        return command

    return add


def without_unset(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that were not typed, so that the function's own defaults hold."""
    return {
        key: value for key, value in options.items() if value is not None and value is not False
    }


def name_value_callback(
    kind: Callable[[str], Any], bare: str | None = None
) -> Callable[..., dict[str, Any]]:
    """A callback that reads a repeated NAME=VALUE. A value without a name goes under `bare`."""

    def parse(_: click.Context, option: click.Option, entries: tuple[str, ...]) -> dict[str, Any]:
        found = {}
        for entry in entries:
            name, equals, value = entry.partition("=")
            try:
                if not (equals or bare):
                    raise ValueError
                found[name if equals else str(bare)] = kind(value if equals else name)
            except ValueError:
                raise click.BadParameter(f'expected {option.metavar}, not "{entry}".') from None
        return found

    return parse


data_argument = click.argument("data", nargs=-1, required=True)
json_option = flag("--json as_json", "Print JSON.")
field_option = option("--field", "NAME", str, "By name or position.  [default: a pair's second]")
word_options = combine_options(
    field_option,
    option(
        "--choose-from",
        "[CLASS=]N",
        str,
        "Constraint words for all classes, or for one. May be repeated.",
        multiple=True,
        callback=lambda *typed: name_value_callback(int, bare="*")(*typed) or None,
    ),
    option("--min-count", "N", COUNT, "The uses that a constraint word needs.  [default: 11]"),
    option("--stop-words", "WORDS", str, 'Never require these; "" for none.  [default: English]'),
)
