"""This module has `budgetsweep artifacts`, and its measuring commands `gap` and `words`."""

import logging
from pathlib import Path
from typing import Any

import click

from budgetsweep.cli.artifacts_tasks import tasks, validate
from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import (
    COUNT,
    data_argument,
    field_option,
    flag,
    json_option,
    name_value_callback,
    option,
    output_file_option,
    output_folder_option,
    without_unset,
    word_options,
)
from budgetsweep.cli.terminal import print_json, print_line, print_table

logger = logging.getLogger(__name__)


@click.group(commands=[tasks, validate])
def artifacts() -> None:
    """Measure annotation artifacts, and collect data with fewer."""


@artifacts.command(cls=Command)
@data_argument
@field_option
@option(
    "--model",
    "NAME",
    str,
    "An encoder to put a softmax layer on, or `tfidf`, which needs no download.",
    default="albert/albert-base-v2",
    show_default=True,
)
@flag("--finetune", "Train the whole model, on Ray. Needs -o.")
@option(
    "--set settings",
    "KEY=VALUE",
    str,
    "For --finetune: a key under training, cluster or tracking, as in training.epochs=2.",
    multiple=True,
    callback=name_value_callback(str),
)
@option("--repeats", "N", COUNT, "Random splits.  [default: 100]")
@option(
    "--train-size", "N|all", str, "Training items per dataset.  [default: what the smallest allows]"
)
@click.option(
    "--group-hidden/--no-group-hidden",
    default=True,
    help="Keep items that share a hidden text, such as a premise, on one side.  [default: on]",
)
@option(
    "--seconds",
    "NAME=SECONDS",
    str,
    "A dataset's writing time per item, to draw artifact against task time.",
    multiple=True,
    callback=name_value_callback(float),
)
@option("--seed", "N", click.IntRange(min=0), "For the splits.", default=0)
@output_folder_option("A folder for the report, the figures and the tables.")
@json_option
@data_options
def gap(
    data: tuple[str, ...],
    finetune: bool,
    settings: dict[str, str],
    as_json: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Measure how far a model gets on a part of the input alone.

    With several DATA, each is also tested on each other, and they are compared.
    """
    from budgetsweep.artifacts.measuring import gap as measure

    if settings and not finetune:
        raise click.UsageError("--set applies to fine-tuning. Add --finetune.")
    sections: dict[str, dict[str, str]] = {}
    for dotted, value in settings.items():
        section, _, key = dotted.partition(".")
        sections.setdefault(section, {})[key] = value
    result = measure(*data, finetune=sections if finetune else False, **options, **reading)
    if as_json:
        print_json(result.to_json())
    else:
        from budgetsweep.artifacts.gap_tables import gap_heading, gap_tables

        print_line(gap_heading(result))
        for table in gap_tables(result):
            print_table(table.header, table.rows, f"\n{table.title}. {table.caption}")
        for note in result.notes:
            print_line(f"\n{note}")
    if options["output"]:
        logger.info("The report is %s", options["output"] / "report.html")
    elif not as_json:
        logger.info("For the figures and every item's PVI, add -o FOLDER.")


@artifacts.command(cls=Command)
@click.argument("data")
@word_options
@output_file_option("A new CSV file for the PMI of every word and class.")
@json_option
@data_options
def words(
    data: str, output: Path | None, as_json: bool, reading: dict[str, Any], **options: Any
) -> None:
    """List the words that give a class away, and words for writers."""
    from budgetsweep import folders
    from budgetsweep.artifacts import vocabulary

    if output and output.exists():
        raise click.BadParameter(f"{output} already exists. Choose another name.", param_hint="-o")
    result = vocabulary.words(data, **without_unset(options), **reading)
    if output:
        folders.write_files(output.parent, {output.name: folders.csv_bytes(result.table)})
    if as_json:
        return print_json(result.to_json())
    print_line(f"Words of {', '.join(result.visible)} in {result.dataset}")
    for title, words_by_class in (
        ("Cues: the words that point to each class, by smoothed PMI.", result.cues),
        ("Constraint words: have each class's writers use one of its words.", result.constraints),
    ):
        rows = [
            (name, word, f"{count:,}", f"{total:,}", f"{pmi:.2f}", f"{smoothed:.2f}")
            for word, name, count, total, pmi, smoothed in result.rows(words_by_class).to_numpy()
        ]
        if rows:
            header = ("Class", "Word", "In class", "In all", "PMI (bits)", "Smoothed")
            print_table(header, rows, f"\n{title}")
    for note in result.notes:
        print_line(f"\n{note}")
