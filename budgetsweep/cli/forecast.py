"""`budgetsweep forecast` predicts the quality of labels at any number per item."""

import re
from typing import TYPE_CHECKING, Any

import click

from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import data_argument, json_option, option
from budgetsweep.cli.policy_option import parse_policy
from budgetsweep.cli.terminal import print_json, print_line, print_table
from budgetsweep.errors import InputError

if TYPE_CHECKING:
    from budgetsweep.budgets.forecast import Forecast


@click.command(cls=Command)
@data_argument
@option("--k", "LIST", str, "Labels per item, as 1,5,10 or 1..20.  [default: 1,3,5,10,20]")
@option(
    "--panel",
    "N",
    int,
    "Annotators whose majority counts as right.",
    default=100,
    show_default=True,
)
@option(
    "--policy",
    "POLICY",
    str,
    'The adaptive policy to price.  [default: "UntilLead(lead=3, cap=15)"]',
)
@json_option
@data_options
def forecast(
    data: tuple[str, ...],
    k: str | None,
    panel: int,
    policy: str | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Predict label quality at any k, without training.

    DATA is a pilot with 3 to 5 labels per item; k may be larger than that.
    """
    from budgetsweep.budgets.forecast import forecast as predict
    from budgetsweep.loading import load
    from budgetsweep.readers.reading import log_reading

    ks = None if k is None else _parse_ks(k)
    adaptive = None if policy is None else parse_policy(policy)
    pilot = load(list(data), **reading)
    log_reading(pilot)
    result = predict(pilot, ks, panel, policy=adaptive)
    if as_json:
        print_json(result.to_json())
    else:
        _print_forecast(result)


def _parse_ks(text: str) -> list[int]:
    """Read the numbers of labels per item that --k lists, such as 1,5,10 or 1..20.

    Args:
        text: Numbers of up to five digits, or inclusive ranges of them, separated by commas.

    Returns:
        The numbers in the order typed, with ranges spelt out and repeats kept.

    Raises:
        InputError: If a part is neither a number nor a range, or a range runs backwards.
    """
    ks: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,5})(?:\.\.(\d{1,5}))?\s*", part, re.ASCII)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else ()
        if not span:
            raise InputError(f'--k: cannot read "{part}". Write it like 1,5,10 or 1..20.')
        ks += span
    return ks


def _print_forecast(result: "Forecast") -> None:
    """Print the table of label quality by k, then the adaptive policy's figures and the notes.

    Args:
        result: The forecast. By the number k of labels per item, it has how often their majority is
            that of a large panel, their distance from its labels, and how often they tie. For a
            policy that stops when one class leads, it has the labels per item, agreement and
            saving.
    """
    print_line(
        f"Forecast of label quality for {result.dataset}, from {result.items:,} items with "
        f"{result.labels_per_item:.1f} labels each.\n"
        f"Against a panel of {result.panel}, with 95% intervals:\n"
    )
    rows = [
        (k, agreement.describe(), result.js_distance[k].describe(), result.tie_rate[k].describe())
        for k, agreement in result.agreement.items()
    ]
    print_table(("k", "Same majority", "JS distance", "Tie rate"), rows)
    policy = result.policy
    print_line(
        f"\n{policy.name}\n"
        f"  Labels per item  {policy.labels_per_item.describe('.1f')}\n"
        f"  Same majority    {policy.agreement.describe()}\n"
        f"  Labels saved     {policy.saving.describe('.0%')}, against a uniform k that is as good\n"
    )
    for note in result.notes:
        print_line(note)
