"""Options that several `artifacts` commands share."""

from collections.abc import Callable
from typing import Any

import click

field_option = click.option(
    "--field",
    metavar="NAME",
    help="The field that is looked at, by name or position.  [default: a pair's second]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def pairs(kind: Callable[[str], Any], bare: str | None = None) -> Callable[..., dict[str, Any]]:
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


def word_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """How constraint words are chosen. An option that is not given is None."""
    by_class = pairs(int, bare="*")
    options = (
        field_option,
        click.option(
            "--choose-from",
            multiple=True,
            metavar="[CLASS=]N",
            callback=lambda *given: by_class(*given) or None,
            help="Constraint words for all classes, or for one. May be repeated.",
        ),
        click.option(
            "--min-count",
            type=click.IntRange(min=1),
            help="The uses that a constraint word needs.  [default: 11]",
        ),
        click.option(
            "--stop-words",
            metavar="WORDS",
            help='Never make these constraint words; "" for none.  [default: English ones]',
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command
