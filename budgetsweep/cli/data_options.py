"""The reading options of every command that takes DATA."""

import csv
import functools
from collections.abc import Callable
from typing import Any

import click

# Key under `data` → what its value looks like, and its help.
_OPTIONS = {
    "name": ("NAME", "What to call this data.  [default: its file's or folder's name]"),
    "layout": (
        "NAME",
        "long, wide, counts, lists, single, survey, or a tool such as label-studio.",
    ),
    "id": ("COLUMNS", "What identifies an item: one column, or several together."),
    "text": ("COLUMNS", "What a model reads: one column, or the two of a pair."),
    "label": ("COLUMNS", "The labels: one column, or those of a wide or counts table."),
    "annotator": ("COLUMN", "Who gave each label, or `file` where each person has a file."),
    "total": ("COLUMN|N", "Labels per item, to turn shares into counts."),
    "choices": ("COLUMNS", "The options of a multiple-choice task."),
    "classes": ("NAMES", "The classes, in order."),
    "label_map": ("OLD=NEW", "Rename or merge labels. OLD= leaves one out."),
    "bins": ("NUMBERS", "Cut points that turn ratings into classes."),
    "exclude": ("IDS", "Annotators to leave out, or `flagged` for the careless ones."),
    "duplicates": ("first|last|keep", "What counts where a person answered an item twice."),
    "skip": ("COLUMN=VALUE", "Rows to leave out."),
    "group_by": ("COLUMN", "Items with the same value share a fold."),
    "split": ("COLUMN", "Keep these train, dev and test assignments; `file` goes by file name."),
    "machine": ("COLUMN", "A model's labels, which are kept apart from people's."),
    "machine_confidence": ("COLUMN", "How sure that model was; higher is surer."),
    "ledger": ("FILE", "The ledger of `next`, if it is not beside the data."),
    "texts": ("FILE", "A second file with the texts, matched by id."),
    "labels": ("FILE", "A second file with a label on each line."),
    "sheet": ("NAME", "The worksheet of an xlsx file, or `*` for all."),
    "header_row": ("N", "The row that names the columns, or 0 for none."),
    "delimiter": ("CHAR", "The character between cells, or `tab`."),
    "encoding": ("NAME", "The file's encoding, such as shift_jis."),
}
_FLAGS = {
    "accept": "Count a delivery that failed a check.",
    "multi_label": "Each answer is a set of tags.",
}
_LISTS = ("id", "exclude", "skip", "text", "label", "choices", "classes", "bins", "label_map")


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options. The command gets those given as one dict, `reading`:

    @click.command()
    @click.argument("data")
    @data_options
    def forecast(data, reading):
        load(data, **reading)
    """

    @functools.wraps(command)
    def collect(*args: Any, **kwargs: Any) -> Any:
        given = {key: kwargs.pop(f"reading_{key}") for key in _OPTIONS}
        reading = {key: _parse(key, value) for key, value in given.items() if value}
        if (ordinal := kwargs.pop("reading_ordinal")) is not None:
            reading["ordinal"] = ordinal
        reading |= {key: True for key in _FLAGS if kwargs.pop(f"reading_{key}")}
        return command(*args, reading=reading, **kwargs)

    for key, summary in _FLAGS.items():
        click.option(f"--{key.replace('_', '-')}", f"reading_{key}", is_flag=True, help=summary)(
            collect
        )
    summary = "Whether the classes are steps on a scale.  [default: numbers and bins are]"
    click.option("--ordinal/--nominal", "reading_ordinal", default=None, help=summary)(collect)
    for key, (metavar, summary) in reversed(_OPTIONS.items()):
        flag = "--" + key.replace("_", "-")
        click.option(flag, f"reading_{key}", metavar=metavar, multiple=key in _LISTS, help=summary)(
            collect
        )
    return collect


def _parse(key: str, value: Any) -> Any:
    """Lists are comma-separated or repeated. A name that holds a comma goes in double quotes."""
    if key not in _LISTS:
        return value
    rows = csv.reader((" ".join(entry.splitlines()) for entry in value), skipinitialspace=True)
    entries = [entry for row in rows for entry in row]
    if key == "id" and len(entries) == 1:
        return entries[0]
    if key != "label_map":
        return entries
    pairs = [entry.partition("=") for entry in entries]
    if not all(old and equals for old, equals, _ in pairs):
        raise click.BadParameter("expected OLD=NEW, as in 1=no,2=yes.", param_hint="--label-map")
    return {old: None if new in ("", "null") else new for old, _, new in pairs}
