"""`evaluate` scores a saved model on labelled data, without the items that it has learnt from."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.learners.devices import using_device
from budgetsweep.models.evaluation import Evaluation, score_predictions
from budgetsweep.models.inputs import fields_for_model, usual_columns
from budgetsweep.models.predicting import classify_texts, load_predictor, tag_thresholds
from budgetsweep.models.records import read_record, without_flooding_thresholds
from budgetsweep.models.trained_on import TRAINED_ON_FILE, find_trained_on
from budgetsweep.orders.phrases import WARNING_PREFIX
from budgetsweep.progress import Progress
from budgetsweep.readers.loading import read_annotations
from budgetsweep.readers.reading import build_data_source, log_reading, read_tables
from budgetsweep.scoring.metrics import AVERAGE_PRECISION
from budgetsweep.scoring.wording import format_count, join_with_and


def evaluate(
    model: str | os.PathLike[str], data: Any, *, device: str | None = None, **reading: Any
) -> Evaluation:
    """Score a saved model on labelled items, leaving out those that it has learnt from.

    Args:
        model: A folder that `export` wrote.
        data: Labelled files, a table or `Annotations`. One label per item is enough.
        device: "cpu", "cuda" or a card such as "cuda:1". The default is a GPU if there is one.
        **reading: Reading options, as for `load`. The classes and the text columns default to the
            model's.

    Returns:
        The scores with their intervals, those of each class or tag, and the confusion matrix.

    Raises:
        InputError: If the folder holds no model, the data has other classes or lacks its columns,
            or the model has learnt from all of the items.

    Examples:
        >>> import budgetsweep as bs
        >>> import pandas as pd
        >>> _ = bs.advise("pilot.csv", 100, model="encoder", output="job")
        >>> _ = bs.Campaign("job").export("model")
        >>> texts = ["nurse writing writing writing", "baker cycling cycling cycling"]
        >>> result = bs.evaluate("model", pd.DataFrame({"text": texts, "label": ["pen", "bike"]}))
        >>> print(result)
        Accuracy is 1.000 (0.342 to 1.000) on 2 items.
        >>> result.confusion["pen"]
        {'bike': 0, 'broom': 0, 'pen': 1}
    """
    show_progress_messages()
    folder = Path(model)
    record = read_record(folder)
    facts = without_flooding_thresholds(record)
    with using_device(device):
        items = _read_labelled(data, facts, reading)
        is_known = find_trained_on(folder, items)
        if is_known is not None:
            if is_known.all():
                raise InputError(
                    f"The model has learnt from all {len(items):,} items of {items.name}, so a "
                    "score on them would be too high. Give it other items, or see its README.md."
                )
            items = items.take(np.flatnonzero(~is_known))
        predictor = load_predictor(folder, record)
    with Progress("Predicting", len(items), "items") as progress:
        progress.begin(0)
        probabilities = classify_texts(predictor, items.texts, facts, progress.advance)

    thresholds, focus = tag_thresholds(facts), None
    if "threshold" in facts:
        focus = (facts["classes"].index(facts["focus"]), facts["threshold"])
    result = score_predictions(items, probabilities, thresholds, focus)
    result = replace(result, trained_on=None if is_known is None else int(is_known.sum()))
    return replace(result, sentence=_sentence(result, items), notes=list(_notes(result, items)))


def _read_labelled(source: Any, facts: dict[str, Any], reading: dict[str, Any]) -> Annotations:
    """Read labelled items, with their classes and text fields in the order of a model's.

    Args:
        source: Files, a table or `Annotations`.
        facts: The model's budgetsweep.json.
        reading: The user's reading options, which come before what the model suggests.

    Raises:
        InputError: If the data has a class that the model lacks, or other text fields.
    """
    options: dict[str, Any] = {}
    if not isinstance(source, Annotations):
        if facts["task"] != "choice":
            options = {"classes": facts["classes"], "multi_label": bool(facts.get("multi_label"))}
        with suppress(InputError):  # Reading it in earnest, below, gives the better message.
            tables, _ = read_tables(source, reading, in_blocks=True)
            usual = usual_columns(facts)
            names = [name for columns in usual.values() for name in columns]
            if tables and all(table.has_columns(*names) for table in tables):
                options |= usual
    data = read_annotations(source, build_data_source(source, options | reading))
    log_reading(data)
    data = data.take(np.flatnonzero(data.counts.any(axis=1)))
    if not len(data):
        raise InputError(f"{data.name} has no labels from people. `predict` takes bare texts.")
    fields = fields_for_model(data, facts)
    data = replace(data, texts={name: data.texts[name] for name in fields}, splits=None, drawn=None)
    return data if data.choices else _with_model_classes(data, facts)


def _with_model_classes(data: Annotations, facts: dict[str, Any]) -> Annotations:
    """Number a dataset's answers as a model numbers its classes or tags.

    Raises:
        InputError: If one has tags and the other classes, the data has a class that the model
            lacks, or the two have different tags.
    """
    names = tuple(facts["classes"])
    number_of = {fold(name): number for number, name in enumerate(names)}
    numbers = np.array([number_of.get(fold(name), -1) for name in data.outcomes], dtype=np.int16)
    is_same_kind = bool(data.tags) == bool(facts.get("multi_label"))
    if not is_same_kind or (numbers < 0).any() or (data.tags and len(numbers) != len(names)):
        kinds = [
            "tags" if has_tags else "classes" for has_tags in (facts.get("multi_label"), data.tags)
        ]
        raise InputError(
            f"The model has the {kinds[0]} {join_with_and(list(names))}, and {data.name} has the "
            f"{kinds[1]} {join_with_and(list(data.outcomes))}. Rename its labels with "
            f"{option_name('label_map')}."
        )
    labels = data.labels.by_people
    if data.tags:
        answers = labels.answers[:, np.argsort(numbers)]
        return replace(data, tags=names, labels=replace(labels, answers=answers))
    return replace(data, classes=names, labels=replace(labels, answers=numbers[labels.answers]))


def _sentence(result: Evaluation, data: Annotations) -> str:
    """Write the main score: accuracy, or average precision for tags or a focus class."""
    items, ranking = format_count(result.items, "item"), result.scores.get(AVERAGE_PRECISION)
    accuracy = result.scores["accuracy"].describe()
    if data.tags and not ranking:
        return f"All tags are right on a share of {accuracy} of {items}."
    if not ranking:
        return f"Accuracy is {accuracy} on {items}."
    subject = f'"{result.flagged.name}"' if result.flagged else "the tags"
    return f"Average precision over {subject} is {ranking.describe()} on {items}."


def _notes(result: Evaluation, data: Annotations) -> Iterator[str]:
    """Yield the notes on what was left out, and on what the scores are measured against."""
    if result.trained_on is None:
        yield (
            f"{WARNING_PREFIX}this model has no {TRAINED_ON_FILE}, so it cannot tell which items "
            "it has learnt from, and any such items make its score too high. A new export has "
            "that file."
        )
    elif result.trained_on:
        yield f"Left out: {format_count(result.trained_on, 'item')} that the model has learnt from."
    depth = int(np.median(data.counts.sum(axis=1)))
    if depth == 1:
        yield "Most items have a single label, so an annotator's slip counts against the model."
    else:
        yield (
            f"The model is scored against each item's majority. A typical item has {depth} labels."
        )
    if data.tags:
        yield "Accuracy is the share of the items on which every tag is right."
        if rare := [score.name for score in result.classes if not score.average_precision]:
            yield f"Too few items have {join_with_and(rare)} for an average precision."
    elif absent := [score.name for score in result.classes if not score.items]:
        yield f"The file has no items of {join_with_and(absent)}, which macro F1 leaves out."
