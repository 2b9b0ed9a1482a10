"""The options that describe a purchase, which `advise`, `init` and `next` share."""

from collections.abc import Callable
from typing import Any

import click

_OPTIONS = (
    click.option("--label-cost", type=float, metavar="PRICE", help="The price of one label."),
    click.option(
        "--item-cost",
        type=float,
        metavar="PRICE",
        help="The price of getting one new item, before any label.",
    ),
    click.option("--currency", metavar="SIGN", help="What to show with amounts, as '$' or EUR."),
    click.option("--focus", metavar="CLASS", help="The class that matters most."),
)


def price_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def purchase_options(command: Callable[..., Any]) -> Callable[..., Any]:
    available = click.option(
        "--available-items",
        type=click.IntRange(min=1),
        metavar="N",
        help="How many items there are to label, the pilot's included.  [default: no limit]",
    )
    return price_options(available(command))
