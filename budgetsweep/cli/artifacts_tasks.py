"""This module has the `artifacts` commands that collect data: `tasks` and `validate`."""

from pathlib import Path
from typing import Any

import click

from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import (
    COUNT,
    json_option,
    name_value_callback,
    option,
    output_folder_option,
    without_unset,
    word_options,
)
from budgetsweep.cli.terminal import print_json, print_line, print_table

_per_hit_option = option(
    "--per-hit", "N", COUNT, "Texts on one MTurk page.  [default: 1]", default=1
)
# For each figure of the summary, these are its title and its number format.
_EFFORT_ROWS = {
    "submissions": ("Submissions", ","),
    "workers": ("Workers", ","),
    "seconds_per_item": ("Seconds per item", ",.1f"),
    "median_seconds_per_item": ("Median seconds per item", ",.1f"),
    "seconds_per_valid_item": ("Seconds per valid item", ",.1f"),
    "cost": ("Cost", ",.2f"),
    "cost_per_valid_item": ("Cost per valid item", ",.3f"),
    "hourly_rate": ("Pay per hour", ",.2f"),
}


@click.command(cls=Command)
@click.argument("premises")
@output_folder_option("A folder for this task.", required=True)
@option("--baseline", "DATA", str, "Freely written data, to take the words from.")
@click.option(
    "--condition",
    type=click.Choice(["baseline", "single-word", "multi-word"]),
    default="multi-word",
    show_default=True,
    help="No required word, one, or a choice of five.",
)
@word_options
@option(
    "--meaning meanings",
    "CLASS=TEXT",
    str,
    'How "Write a sentence that …" goes on for a class. Built in for NLI.',
    multiple=True,
    callback=name_value_callback(str),
)
@option("--premise-column", "COLUMN", str, "The column of PREMISES to use.")
@option("--sample", "N", COUNT, "Use this many premises, at random.")
@_per_hit_option
@data_options
def tasks(premises: str, output: Path, reading: dict[str, Any], **options: Any) -> None:
    """Write a writing task for MTurk and Label Studio.

    PREMISES is a .txt file with one on each line, or a table. Reading options are for --baseline.
    """
    from budgetsweep.artifacts.writing import tasks as write

    task = write(premises, output, **without_unset(options), **reading)
    print_line(f"A {task.condition} task with {len(task.premises):,} premises is in {output}.\n")
    for name, meaning in task.meanings.items():
        line = f"  {name}: a sentence that {meaning}"
        if required_words := ", ".join(task.constraints[name]):
            line += f", with one of: {required_words}"
        print_line(line)
    _print_upload_instructions(output)
    print_line(f"When the work is back: budgetsweep artifacts validate {output} RESULTS")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("written", nargs=-1, required=True)
@option("--votes", "FILE", str, "The validators' results.", multiple=True)
@option(
    "--min-votes",
    "N",
    COUNT,
    "The votes that a sentence needs to be judged.",
    default=3,
    show_default=True,
)
@_per_hit_option
@option("--pay", "AMOUNT", float, "Pay per writer's submission.  [default: MTurk's reward]")
@option("--vote-pay", "AMOUNT", float, "The same for validators.")
@option("--fee", "AMOUNT", float, "The platform's share on top, such as 0.2.", default=0.0)
@json_option
def validate(
    folder: Path, written: tuple[str, ...], votes: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Check what writers handed in, and filter it by majority vote.

    FOLDER is from `tasks`, and WRITTEN is MTurk's batch results or Label Studio's JSON export.
    Run it once to get the validators' task, and again with --votes to get the clean dataset.
    """
    from budgetsweep.artifacts.validation import validate as screen

    summary = screen(folder, written, votes=votes or None, **options)
    if as_json:
        return print_json(summary)
    _print_sentence_counts(summary, has_votes=bool(votes))
    print_line()
    _print_effort(summary, has_votes=bool(votes))
    print_line()
    if summary["total"]["cost"] is None:
        print_line("The results do not say what was paid. Give --pay and --vote-pay for costs.")
    if summary["total"]["seconds"] is None:
        print_line("Some submissions have no work time, so times are not added up.")
    for reason, count in summary["votes_ignored"].items():
        print_line(f"Votes not counted, {reason}: {count:,}")
    if summary["repeated_submissions"]:
        print_line(
            f"Submissions that were given twice and count once: {summary['repeated_submissions']:,}"
        )
    if summary["feedback"]:
        print_line(
            f"Comments from writers, in {folder / 'summary.json'}: {len(summary['feedback']):,}"
        )
    print_line(f"What was removed is in {folder / 'removed.csv'}.")
    if votes:
        print_line(f"The clean dataset is {folder / 'dataset.jsonl'}.")
    elif summary["passed_checks"]:
        _print_upload_instructions(folder / "validation")
        print_line(
            f"Get {options['min_votes']} or more votes on each, then run this again with --votes."
        )


def _print_sentence_counts(summary: dict[str, Any], has_votes: bool) -> None:
    """Print how many sentences were written, were removed for each reason, and remain per class.

    Args:
        summary: The result of `artifacts validate`, with `written`, `removed` and `label_totals`.
        has_votes: Whether validators' votes were given. The remaining sentences are then headed
            "Valid", and otherwise "Passed the checks".
    """
    label_totals = summary["label_totals"]
    counts = [("Written", summary["written"])]
    counts += [(f"Removed: {reason}", count) for reason, count in summary["removed"].items()]
    counts.append(("Valid" if has_votes else "Passed the checks", sum(label_totals.values())))
    counts += [(f"  {name}", count) for name, count in label_totals.items()]
    print_table(("Sentences", "Count"), ((name, f"{count:,}") for name, count in counts))


def _print_effort(summary: dict[str, Any], has_votes: bool) -> None:
    """Print a table of the submissions, workers, time, cost and pay, with a dash where unknown.

    Args:
        summary: The result of `artifacts validate`, with those figures for each stage.
        has_votes: Whether validators' votes were given. If so, columns for the validation and the
            total follow that for the writing.
    """
    stages = ["writing", "validation", "total"] if has_votes else ["writing"]
    rows = []
    for key, (title, number_format) in _EFFORT_ROWS.items():
        values = [summary[stage].get(key) for stage in stages]
        cells = ["–" if value is None else format(value, number_format) for value in values]
        rows.append([title, *cells])
    print_table(["", *map(str.capitalize, stages)], rows)


def _print_upload_instructions(folder: Path) -> None:
    """Print which of a task folder's files to paste and upload in MTurk and in Label Studio."""
    print_line(
        f"\nMTurk: paste {folder / 'mturk.html'} as the layout, and publish {folder / 'mturk.csv'}."
        f"\nLabel Studio: paste {folder / 'label-studio.xml'} as the labeling interface, and "
        f"import {folder / 'label-studio.json'}."
    )
