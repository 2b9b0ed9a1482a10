"""`budgetsweep init` writes a sweep's config that fits the data and the machine."""

import math
import shlex
from pathlib import Path
from typing import Any

import click

from budgetsweep.cli.model_options import PRICE_FIELDS, Command, data_options, order_options
from budgetsweep.cli.options import flag, option, output_file_option, without_unset
from budgetsweep.cli.terminal import print_line
from budgetsweep.errors import InputError


@click.command(cls=Command)
@click.argument("data", nargs=-1)
@output_file_option("The config to write.", default="cluster.yaml", show_default=True)
@flag("--force", "Replace the config if it exists.")
@option(
    "--budget",
    "TOTAL",
    float,
    "New money to spend. The sweep then has only the points that an order needs. Repeatable.",
    multiple=True,
)
@option(
    "--model",
    "NAME",
    str,
    "An encoder to train: a Hub model or a folder. Repeatable.",
    multiple=True,
)
@order_options(*PRICE_FIELDS, "available_items")
@data_options
def init(
    data: tuple[str, ...],
    output: Path,
    force: bool,
    budget: tuple[float, ...],
    model: tuple[str, ...],
    reading: dict[str, Any],
    **purchase: Any,
) -> None:
    """Write a commented config that fits DATA and this machine.

    Without DATA it is for the demo, whose data is synthetic. Reading options are as for
    `inspect`, and are written into the config. For a campaign, it races encoders and recipes on
    that campaign's labels, and the winner becomes the campaign's model.
    """
    _require_positive("--label-cost", purchase["label_cost"])
    if purchase["item_cost"] != 0:  # Items may be free.
        _require_positive("--item-cost", purchase["item_cost"])
    for total in budget:
        _require_positive("--budget", total)
    if output.exists() and not force:
        raise InputError(f"{output} exists. Replace it with --force, or name another with -o.")

    from budgetsweep.campaign.campaign import Campaign
    from budgetsweep.campaign.folder import is_campaign
    from budgetsweep.config.starter import StarterModel, write_starter
    from budgetsweep.learners.checkpoints import find_checkpoint
    from budgetsweep.learners.devices import has_gpu
    from budgetsweep.learners.encoders import Encoder
    from budgetsweep.loading import load_for_training
    from budgetsweep.orders.request import OrderRequest
    from budgetsweep.readers.source import DataSource

    paths = list(data) or ["demo"]
    annotations = load_for_training(paths, **reading)
    purchase = without_unset(purchase)
    for total in budget:  # A bad order is better refused now than after the sweep.
        OrderRequest.from_options(budget=total, **purchase).resolve_goal(annotations)
    if budget:
        purchase["budgets"] = budget
    if is_campaign(paths):
        Campaign(paths[0]).init(output, model=model, force=force, **purchase)
    else:
        source = DataSource.model_validate({"path": paths, **reading})
        models = [
            StarterModel(Encoder.of(find_checkpoint(path), path)) for path in dict.fromkeys(model)
        ]
        write_starter(annotations, source, output, force, gpu=has_gpu(), models=models, **purchase)
    print_line(
        f"Read {annotations.title}: {len(annotations):,} items, {annotations.counts.sum():,} "
        f"labels, {len(annotations.outcomes):,} {'tags' if annotations.tags else 'classes'} "
        f"({annotations.reading.layout} layout)."
    )
    for reason, count in annotations.reading.dropped.items():
        print_line(f"Left out: {count:,} {reason}.")
    if annotations.reading.unused:
        print_line(f"Columns that were not used: {', '.join(annotations.reading.unused)}.")
    for note in annotations.reading.notes:
        print_line(f"Note: {note}")
    print_line(f"Wrote {output}. Next: budgetsweep run {shlex.quote(str(output))}")


def _require_positive(option_name: str, amount: float | None) -> None:
    """Raise an InputError if an option's amount is given, and is not a finite number above 0.

    Args:
        option_name: The option as it is typed, such as "--budget", for the message.
        amount: Its value, or None if it was not given.

    Raises:
        InputError: If the amount is 0, negative, infinite or NaN.
    """
    if amount is not None and not 0 < amount < math.inf:
        raise InputError(f"{option_name} should be a number above 0 (found {amount:g}).")
