"""`budgetsweep predict` and `evaluate` use a model that `export` has saved."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from budgetsweep.cli.model_options import Command, data_options
from budgetsweep.cli.options import device_option, json_option, option, table_output_option
from budgetsweep.cli.terminal import print_csv, print_json, print_line, print_paragraph, print_table

if TYPE_CHECKING:
    from budgetsweep.estimates import Estimate
    from budgetsweep.models.evaluation import Evaluation

_METRIC_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "cross_entropy_nats": "Cross-entropy (nats)",
    "average_precision": "Average precision",
}
_MOST_CLASSES_IN_A_MATRIX = 12
_LISTED_CONFUSIONS = 15


@click.command(cls=Command)
@click.argument("model")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@option("--accuracy", "A", float, "Mark rows `unsure`, so that the others are right this often.")
@table_output_option
@device_option
@data_options
def predict(
    model: str,
    files: tuple[str, ...],
    accuracy: float | None,
    output: Path | None,
    device: str | None,
    reading: dict[str, Any],
) -> None:
    """Classify texts with a saved model.

    Each text in FILE gets a label and a probability per class. MODEL is a folder from `export`.
    """
    from budgetsweep.folders import write_new_table
    from budgetsweep.learners.devices import using_device
    from budgetsweep.models.predicting import predict_in_chunks

    with using_device(device):
        chunks = predict_in_chunks(model, list(files), reading, accuracy)
        if output:
            write_new_table(chunks, output)
            return print_line(f"Wrote {output}.")
        for number, chunk in enumerate(chunks):
            print_csv(chunk, header=number == 0)


@click.command(cls=Command)
@click.argument("model")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@json_option
@device_option
@data_options
def evaluate(
    model: str, files: tuple[str, ...], as_json: bool, device: str | None, reading: dict[str, Any]
) -> None:
    """Score a saved model on the labelled items in FILE.

    Items that the model has learnt from are left out, and counted.
    """
    from budgetsweep.models.evaluating import evaluate as evaluate_model

    result = evaluate_model(model, list(files), device=device, **reading)
    if as_json:
        return print_json(result.to_json())
    print_paragraph(result.sentence)
    print_line()
    rows = [(_METRIC_NAMES[key], score.describe()) for key, score in result.scores.items()]
    print_table(("Metric", "Score (95% interval)"), rows)
    print_line()
    _print_classes(result)
    print_line()
    _print_confusion(result)
    print_line()
    for note in result.notes:
        print_paragraph(note, "  - ")


def _print_classes(result: "Evaluation") -> None:
    """Print the table of each class's or tag's scores, with a last row for any flagged class."""

    def describe(score: "Estimate | None") -> str:
        """Write a score with its interval, or nothing if it is not defined."""
        return score.describe(".2f") if score else ""

    named = [(score.name, score) for score in result.classes]
    if result.flagged:
        named.append((f"{result.flagged.name}, flagged", result.flagged))
    rows = [
        (name, f"{score.items:,}", *map(describe, (score.precision, score.recall, score.f1)))
        for name, score in named
    ]
    print_table(("Tag" if result.has_tags else "Class", "Items", "Precision", "Recall", "F1"), rows)


def _print_confusion(result: "Evaluation") -> None:
    """Print the confusion matrix, each tag's four counts, or for many classes the worst errors."""
    confusion = result.confusion
    if result.has_tags:
        rows = [
            (tag, of["yes"]["yes"], of["yes"]["no"], of["no"]["yes"], of["no"]["no"])
            for tag, of in confusion.items()
        ]
        print_table(("Tag", "Found", "Missed", "Wrongly given", "Rightly withheld"), rows)
    elif len(confusion) <= _MOST_CLASSES_IN_A_MATRIX:
        matrix = [(true, *given.values()) for true, given in confusion.items()]
        print_table(("", *confusion), matrix, "People's class by row, and the model's by column")
    else:
        errors = [
            (true, given, items)
            for true, row in confusion.items()
            for given, items in row.items()
            if items and given != true
        ]
        errors.sort(key=lambda error: -error[2])
        title = "The commonest errors. --json has the whole confusion matrix"
        print_table(("People's class", "The model's", "Items"), errors[:_LISTED_CONFUSIONS], title)
