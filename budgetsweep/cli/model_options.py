"""A command's options are built here from the fields of the model that validates them.

So an option's name, type and help are written once, for the config, Python and the command line.
The models are imported only when a command is run or shows its own help.
"""

import csv
import functools
import pkgutil
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, get_args, get_origin

import click

from budgetsweep.cli.options import Decorator
from budgetsweep.console import escape_control_characters
from budgetsweep.errors import InputError
from budgetsweep.redaction import redact

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

_READING_MODEL = "budgetsweep.readers.source:DataSource"
_ORDER_MODEL = "budgetsweep.orders.request:OrderRequest"
_READING_PREFIX = "reading_"
_USUALLY_SINGLE = ("--id", "--machine", "--machine-confidence", "--machine-cost")
"""Stored options hold a single value of these as it is, and not in a list."""

PRICE_FIELDS = ("label_cost", "item_cost", "currency", "focus")


class Command(click.Command):
    """A command of this class may take options from the fields of a pydantic model."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """List the command's parameters, with each pydantic model's fields as options.

        The first call imports the models, and replaces their placeholders in `self.params`.

        Args:
            ctx: The context of the call.

        Returns:
            The parameters, in the order of the decorators, and click's help option.
        """
        expanded: list[click.Parameter] = []
        for parameter in self.params:
            expanded += parameter.options() if isinstance(parameter, _ModelFields) else [parameter]
        self.params = expanded
        return super().get_params(ctx)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command. In a terminal, let the user pick among the ways to read an unclear file.

        Args:
            ctx: The context of the call. Its reading options are replaced by the picked ones.

        Returns:
            What the command returns.
        """
        try:
            return super().invoke(ctx)
        except InputError as error:
            readings = getattr(error, "readings", ())
            can_ask = sys.stdin.isatty() and sys.stderr.isatty()
            if not (readings and can_ask and f"{_READING_PREFIX}layout" in ctx.params):
                raise
            click.echo(escape_control_characters(redact(str(error))), err=True)
        choices = click.IntRange(0, len(readings))
        number = click.prompt("\nWhich is right? (0 for none)", type=choices, err=True)
        if not number:
            ctx.exit(InputError.exit_status)
        picked = readings[number - 1]
        ctx.params |= {_READING_PREFIX + key: value for key, value in picked.changes.items()}
        click.echo(f"Reading it with {escape_control_characters(picked.flags)}\n", err=True)
        return super().invoke(ctx)


def order_options(*fields: str) -> Decorator:
    """Add options of a purchase order, which the command gets as keyword arguments.

    An order says what labels to buy with a budget. The command must be of the class `Command`.

    Args:
        *fields: Names of `OrderRequest`'s fields. The default is all that are optional.

    Returns:
        The decorator.
    """
    return click.option("--order-options", cls=_ModelFields, model=_ORDER_MODEL, fields=fields)


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add to a command the options that say how data is read, such as its columns and classes.

    There is one for each optional field of `DataSource`. The command must be of the class
    `Command`.

    Args:
        command: A command's function. It gets the options that were typed as a dict, `reading`.

    Returns:
        The decorated function.
    """

    @functools.wraps(command)
    def with_reading(*args: Any, **kwargs: Any) -> Any:
        """Call the command with the reading options that were typed gathered in `reading`.

        Args:
            *args: The command's positional arguments, which are passed on.
            **kwargs: Its options. Those named `reading_…`, which say how data is read, go into the
                dict `reading` without that prefix, unless they are None or "".

        Returns:
            What the command returns.
        """
        names = [name for name in kwargs if name.startswith(_READING_PREFIX)]
        values = {name.removeprefix(_READING_PREFIX): kwargs.pop(name) for name in names}
        reading = {key: value for key, value in values.items() if value not in (None, "")}
        return command(*args, reading=reading, **kwargs)

    settings = {"cls": _ModelFields, "model": _READING_MODEL, "prefix": _READING_PREFIX}
    return click.option("--reading-options", **settings)(with_reading)  # type: ignore[arg-type]


class _ModelFields(click.Option):
    """A placeholder among a command's parameters, which `Command` replaces by real options."""

    def __init__(
        self, declarations: list[str], model: str, fields: tuple[str, ...] = (), prefix: str = ""
    ) -> None:
        """Note which fields the placeholder stands for, without importing their model.

        Args:
            declarations: The placeholder's own option name, as click passes it.
            model: The pydantic model, as "module:Class".
            fields: The fields to make options of. Empty means all that are optional.
            prefix: What goes before a field's name in the keyword that the command gets.
        """
        super().__init__(declarations)
        self._model, self._fields, self._prefix = model, fields, prefix

    def options(self) -> list[click.Option]:
        """Import the pydantic model, and build a click option for each field that this stands for.

        Returns:
            The options of the named fields in that order, or without names of all optional ones.
        """
        fields = pkgutil.resolve_name(self._model).model_fields
        names = self._fields or [name for name in fields if not fields[name].is_required()]
        return [_option_from_field(name, fields[name], self._prefix) for name in names]


def _option_from_field(key: str, field: "FieldInfo", prefix: str) -> click.Option:
    """Build the click option for one field of a pydantic model.

    Args:
        key: The field's name. With dashes for underscores, it is the option's spelling.
        field: Its definition. The description is the help, and without one the option is hidden.
        prefix: What goes before `key` in the keyword that the command gets. It is not typed.

    Returns:
        An option that is None unless it is typed. By the first of these types that the field
        allows, it is a flag for bool, a repeatable OLD=NEW for dict, a repeatable list, a float or
        an int. Otherwise it takes a text.
    """
    from budgetsweep.settings import Flag

    flag = next((entry for entry in field.metadata if isinstance(entry, Flag)), Flag())
    name, types = f"--{key.replace('_', '-')}", set(_types_in(field.annotation))
    settings: dict[str, Any] = {
        "help": " ".join((field.description or "").split()),
        "hidden": not field.description,
        "default": None,
    }
    if bool in types:
        name += f"/{flag.opposite}" if flag.opposite else ""
        return click.Option([name, prefix + key], is_flag=True, **settings)
    if types & {list, dict}:
        parse = _parse_pairs if dict in types else _parse_list
        settings |= {"multiple": True, "callback": lambda _, option, typed: parse(option, typed)}
    elif float in types or int in types:
        settings["type"] = float if float in types else int
    return click.Option([name, prefix + key], metavar=flag.metavar, **settings)


def _types_in(annotation: Any) -> Iterator[Any]:
    """Yield the plain types and the containers that an annotation is made of.

    Args:
        annotation: A type annotation, such as `list[str] | None`.

    Yields:
        Each class in it at any depth, outer ones first, such as `list` and then `str`. A class may
        come more than once.
    """
    if isinstance(kind := get_origin(annotation) or annotation, type):
        yield kind
    for argument in get_args(annotation):
        yield from _types_in(argument)


def _parse_list(option: click.Parameter, typed: tuple[str, ...]) -> list[str] | str | None:
    """Read a comma-separated or repeated list. A name with a comma goes in double quotes.

    Args:
        option: The option that is being read.
        typed: Its text for each time that it was given.

    Returns:
        All entries in order, or None if there are none. A single entry of `--id` or of a machine's
        option is returned as a string, and not in a list.
    """
    rows = csv.reader((" ".join(entry.splitlines()) for entry in typed), skipinitialspace=True)
    entries = [entry for row in rows for entry in row]
    if option.opts[0] in _USUALLY_SINGLE and len(entries) == 1:
        return entries[0]
    return entries or None


def _parse_pairs(option: click.Parameter, typed: tuple[str, ...]) -> dict[str, str | None] | None:
    """Read a comma-separated or repeated list of OLD=NEW as a dict.

    Args:
        option: The option that is being read.
        typed: Its text for each time that it was given.

    Returns:
        NEW by OLD, with None where NEW is empty or "null". Of repeats the last counts. The result
        is None if there are no entries.

    Raises:
        click.BadParameter: If an entry has no "=", or nothing before it.
    """
    pairs = [entry.partition("=") for entry in _parse_list(option, typed) or ()]
    if not all(old and equals for old, equals, _ in pairs):
        raise click.BadParameter("expected OLD=NEW, as in 1=no,2=yes.", param=option)
    return {old: None if new in ("", "null") else new for old, _, new in pairs} or None
