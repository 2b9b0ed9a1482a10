"""`budgetsweep export`."""

from typing import Any

import click

from budgetsweep.cli.options import flag, option, output_folder
from budgetsweep.cli.terminal import say, say_paragraph


@click.command()
@click.argument("target", metavar="CONFIG_OR_OUTPUT")
@output_folder("A new or empty folder.", required=True)
@option("--dataset", "NAME", str, "Which of the sweep's datasets, if it has several.")
@option("--model", "NAME", str, "Which of its models.")
@option("--pool", "FILE", str, "Also train on these items' corrected machine labels.")
@flag("--force", "Replace an earlier export in that folder.")
def export(target: str, output: str, **options: Any) -> None:
    """Train the sweep's advised recipe, and save a Hugging Face model.

    It is trained on this machine, on all but the test items and a random dev split.
    """
    from budgetsweep.sweep.control import SweepHandle

    exported = SweepHandle(target).result().export(output, **options)
    for sentence in exported.sentences:
        say_paragraph(sentence)
    say(f"Model: {exported.folder}")
