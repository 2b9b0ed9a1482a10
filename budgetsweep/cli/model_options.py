"""A command's options are built here from the fields of the model that validates them.

So an option's name, type and help are written once, for the config, Python and the command line.
The models are imported only when a command is run or shows its own help.
"""

import csv
import functools
import pkgutil
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, get_args, get_origin

import click

from budgetsweep.cli.options import Decorator

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

_READING_MODEL = "budgetsweep.readers.source:DataSource"
_ORDER_MODEL = "budgetsweep.orders.request:OrderRequest"
_READING_PREFIX = "reading_"

PRICE_FIELDS = ("label_cost", "item_cost", "currency", "focus")


class Command(click.Command):
    """A command that may take options from a model."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """List the command's parameters, with each model's fields as options.

        Args:
            ctx: The context of the call.

        Returns:
            The parameters, in the order of the decorators.
        """
        expanded: list[click.Parameter] = []
        for parameter in self.params:
            expanded += parameter.options() if isinstance(parameter, _ModelFields) else [parameter]
        self.params = expanded
        return super().get_params(ctx)


def order_options(*fields: str) -> Decorator:
    """Add options of a purchase order, which the command gets as keyword arguments.

    Args:
        *fields: Names of `OrderRequest`'s fields. The default is all of them.

    Returns:
        The decorator.
    """
    return click.option("--order-options", cls=_ModelFields, model=_ORDER_MODEL, fields=fields)


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options.

    Args:
        command: A command's function. It gets the options that were typed as a dict, `reading`.

    Returns:
        The decorated function.
    """

    @functools.wraps(command)
    def with_reading(*args: Any, **kwargs: Any) -> Any:
        """Call the command with the reading options that were typed gathered in `reading`."""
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
        super().__init__(declarations)
        self._model, self._fields, self._prefix = model, fields, prefix

    def options(self) -> list[click.Option]:
        """Build an option for each of the named fields, or else for each optional one."""
        fields = pkgutil.resolve_name(self._model).model_fields
        names = self._fields or [name for name in fields if not fields[name].is_required()]
        return [_option_from_field(name, fields[name], self._prefix) for name in names]


def _option_from_field(key: str, field: "FieldInfo", prefix: str) -> click.Option:
    """Build a field's option: a flag, a repeatable list or mapping, a number or a text."""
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
    """Yield the plain types and the containers that an annotation is made of."""
    if isinstance(kind := get_origin(annotation) or annotation, type):
        yield kind
    for argument in get_args(annotation):
        yield from _types_in(argument)


def _parse_list(option: click.Parameter, typed: tuple[str, ...]) -> list[str] | str | None:
    """Read a comma-separated or repeated list. A name with a comma goes in double quotes."""
    rows = csv.reader((" ".join(entry.splitlines()) for entry in typed), skipinitialspace=True)
    entries = [entry for row in rows for entry in row]
    if option.opts == ["--id"] and len(entries) == 1:
        return entries[0]  # Stored options hold a single id column as a name, and not as a list.
    return entries or None


def _parse_pairs(option: click.Parameter, typed: tuple[str, ...]) -> dict[str, str | None] | None:
    """Read a list of OLD=NEW. Where NEW is empty or "null", the value is None."""
    pairs = [entry.partition("=") for entry in _parse_list(option, typed) or ()]
    if not all(old and equals for old, equals, _ in pairs):
        raise click.BadParameter("expected OLD=NEW, as in 1=no,2=yes.", param=option)
    return {old: None if new in ("", "null") else new for old, _, new in pairs} or None
