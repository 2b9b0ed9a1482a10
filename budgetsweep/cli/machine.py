"""This module has `budgetsweep start`, `label` and `dataset`, for a job that has no labels yet."""

from pathlib import Path
from typing import Any

import click

from budgetsweep.cli.model_options import Command, data_options, order_options
from budgetsweep.cli.options import (
    flag,
    json_option,
    option,
    output_file_option,
    output_folder_option,
    without_unset,
)
from budgetsweep.cli.order_output import print_order
from budgetsweep.cli.terminal import print_json, print_line, print_paragraph, print_table

_instructions_option = option(
    "--instructions", "FILE", str, "A text file on how to label, for people and language models."
)


@click.command(cls=Command)
@click.argument("texts", nargs=-1, required=True)
@_instructions_option
@order_options()
@option("--model", "NAME", str, "An encoder for `advise` to compare. Repeatable.", multiple=True)
@output_folder_option("The campaign's folder.", required=True)
@json_option
@data_options
def start(texts: tuple[str, ...], as_json: bool, reading: dict[str, Any], **options: Any) -> None:
    """Open a campaign on unlabelled texts, and order a pilot.

    List the classes with --classes, and add --multi-label if an item can have several. Then `next`
    lists the pilot for people, `label` has a language model label it too, and `advise` says what to
    do with the rest of the money.
    """
    from budgetsweep.campaign.starting import start as start_campaign

    advice = start_campaign(list(texts), **without_unset(options), **reading)
    if as_json:
        return print_json(advice.to_json())
    print_order(advice, all_notes=True)


@click.command()
@click.argument("campaign")
@option("--llm", "MODEL", str, "The model's name on the server.", required=True)
@option("--url", "URL", str, "The server, such as http://127.0.0.1:11434/v1.", required=True)
@option("--price", "IN,OUT", str, "Per million input and output tokens.", required=True)
@_instructions_option
@option("--texts", "FILE", str, "Classify these, or the unsure rows of a file from `predict`.")
@output_file_option("With --texts: a new csv, tsv, xlsx, json, jsonl or parquet file.")
@option("--text", "COLUMN", str, "With --texts: the column of texts. Repeatable.", multiple=True)
@option("--id", "COLUMN", str, "With --texts: the column of ids.")
@option("--header-row", "N", int, "With --texts: the row that names the columns, or 0.")
@option("--delimiter", "CHAR", str, "With --texts: the character between cells, or `tab`.")
@option("--encoding", "NAME", str, "With --texts: an encoding such as shift_jis.")
@option("--sheet", "NAME", str, "With --texts: the worksheet.")
@flag("--dry-run", "Show a prompt and the cost, and send nothing.")
@flag("--retry", "Ask again about items that were refused, or answered with no label.")
@option("--concurrency", "N", int, "The most requests in flight.  [default: 8]")
@option("--timeout", "SECONDS", float, "How long to wait for an answer.  [default: 120]")
@json_option
def label(campaign: str, text: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Get labels from a language model.

    It labels the pilot, and then the items that the order asks for.
    Any server that speaks OpenAI's chat protocol will do. Its key comes from OPENAI_API_KEY. The
    cost is charged to the campaign, whose budget is never passed. The status is 1 if it stopped
    early, and running it again then goes on.
    """
    from budgetsweep.campaign.labelling import label as label_items

    if options["texts"] and not (options["output"] or options["dry_run"]):
        raise click.UsageError("--texts needs -o FILE for their labels.")
    result = label_items(campaign, **without_unset(options | {"text": list(text) or None}))
    if as_json:
        print_json(result.to_json())
    else:
        if result.prompt:
            print_line(f"{result.prompt}\n")
        print_paragraph(result.sentence)
        for note in result.notes:
            print_paragraph(note, "  - ")
    click.get_current_context().exit(int(not result.is_complete))


@click.command()
@click.argument("campaign")
@output_file_option("A new csv, tsv, xlsx, json, jsonl or parquet file.")
@option("--pool", "FILE", str, "Items in place of the campaign's pool, with a machine's column.")
@flag("--accept", "Use that pool even if its texts are unlike the pilot's.")
@json_option
def dataset(campaign: str, output: Path | None, as_json: bool, **options: Any) -> None:
    """Write every item with its best label.

    Each row says where its label came from. The command also prints each class's share of the
    items, and without -o only that.
    """
    from budgetsweep.campaign.dataset import dataset as finish_dataset

    finished = finish_dataset(campaign, output, **options)
    if as_json:
        return print_json(finished.to_json())
    print_paragraph(finished.sentence)
    print_line()
    rows = [(name, share.describe(".1%")) for name, share in finished.shares.items()]
    print_table(("Class", "Share"), rows)
    print_line()
    for note in finished.notes:
        print_paragraph(note, "  - ")
