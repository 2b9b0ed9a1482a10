"""`budgetsweep export`."""

from typing import Any

import click

from budgetsweep.cli.terminal import say, say_paragraph


@click.command()
@click.argument("target", metavar="CONFIG_OR_OUTPUT")
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False), help="A new or empty folder."
)
@click.option("--dataset", metavar="NAME", help="Which of the sweep's datasets, if it has several.")
@click.option("--model", metavar="NAME", help="Which of its models.")
@click.option("--pool", metavar="FILE", help="Also train on these items' corrected machine labels.")
@click.option("--force", is_flag=True, help="Replace an earlier export in that folder.")
def export(target: str, output: str, **options: Any) -> None:
    """Train the sweep's advised recipe, and save a Hugging Face model.

    It is trained on this machine, on all but the test items and a random dev split.
    """
    from budgetsweep.sweep.control import SweepHandle

    exported = SweepHandle(target).result().export(output, **options)
    for sentence in exported.sentences:
        say_paragraph(sentence)
    say(f"Model: {exported.folder}")
