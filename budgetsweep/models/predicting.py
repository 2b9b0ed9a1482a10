"""`predict` applies a saved model to any table of texts."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import keep_text_ends
from budgetsweep.errors import InputError
from budgetsweep.learners.devices import using_device
from budgetsweep.models.inputs import read_inputs
from budgetsweep.models.records import (
    confidence_for_accuracy,
    read_record,
    without_flooding_thresholds,
)
from budgetsweep.progress import Progress
from budgetsweep.scoring.abstention import answer_confidence

if TYPE_CHECKING:
    from budgetsweep.learners.engine.predictor import Predictor

UNSURE_COLUMN = "unsure"
_LABEL_COLUMNS = ("id", "label", "flagged", "source", "human_labels", UNSURE_COLUMN)
_CHUNK_ROWS = 2_048


def predict(
    model: str | os.PathLike[str],
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    accuracy: float | None = None,
    device: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Give each text a label and a probability per class, with a saved model.

    Args:
        model: A folder that `export` wrote.
        data: A file or a table of texts. It needs no labels.
        output: A file to write the result to as well, which must not exist yet.
        accuracy: How often the rows that are not marked `unsure` should be right, such as 0.9.
        device: "cpu", "cuda" or a card such as "cuda:1". The default is a GPU if there is one.
        **reading: Reading options, such as `text` for the column of texts.

    Returns:
        A row per item, with `id`, `label` and a column `p_<class>` for each class. Without ids,
        rows are numbered from 1. In a multi-label task, `label` joins the tags that reach their
        thresholds with "; ". If the model was exported with a threshold for one class in focus,
        `flagged` says whether an item reaches it. With `accuracy`, `unsure` and the texts follow.
        An item without any text has only its id.

    Raises:
        InputError: If the folder holds no model, the data lacks the columns that it reads, the
            model cannot promise that accuracy, or `output` exists or cannot be written.

    Examples:
        >>> import budgetsweep as bs
        >>> _ = bs.advise("pilot.csv", 100, model="encoder", output="job")
        >>> _ = bs.Campaign("job").export("model")
        >>> texts = pd.DataFrame({"text": ["nurse writing writing writing writing park garden"]})
        >>> table = bs.predict("model", texts)
        >>> list(table.columns), table.label[0]
        (['id', 'label', 'p_bike', 'p_broom', 'p_pen'], 'pen')
    """
    with using_device(device):
        table = pd.concat(predict_in_chunks(model, data, reading, accuracy), ignore_index=True)
    if output is not None:
        folders.write_new_table([table], Path(output))
    return table


def predict_in_chunks(
    model: str | os.PathLike[str], data: Any, reading: dict[str, Any], accuracy: float | None = None
) -> Iterator[pd.DataFrame]:
    """Predict 2,048 items at a time with a progress bar, so that memory does not grow with them.

    Args:
        model: A folder that `export` wrote.
        data: A file or a table of texts.
        reading: Reading options, such as `text` for the column of texts.
        accuracy: How often the rows that are not marked `unsure` should be right, or None.

    Yields:
        Consecutive parts of the table that `predict` returns, with `id`, `label` and a column of
        probabilities for each class.

    Raises:
        InputError: If the folder holds no usable model, or the data lacks its columns.
    """
    show_progress_messages()
    record = read_record(Path(model))
    facts = without_flooding_thresholds(record)
    least_confidence = None if accuracy is None else confidence_for_accuracy(record, accuracy)
    with read_inputs(data, facts, reading) as inputs:
        predictor = load_predictor(Path(model), record)
        with Progress("Predicting", len(inputs), "items") as progress:
            progress.begin(0)
            for ids, texts in inputs.chunks(_CHUNK_ROWS):
                probabilities = classify_texts(predictor, texts, facts, progress.advance)
                table = prediction_table(probabilities, facts)
                if least_confidence is not None:
                    confidence = answer_confidence(probabilities, tag_thresholds(facts))
                    table[UNSURE_COLUMN] = pd.array(confidence < least_confidence, dtype="boolean")
                    # `label --texts` needs them, under the names that the model was trained with.
                    names = text_column_names(facts["fields"])
                    table[names] = np.array(list(texts.values()), dtype=object).T
                has_no_text = [
                    not any(map(str.strip, row)) for row in zip(*texts.values(), strict=True)
                ]
                table[has_no_text] = None
                table.insert(0, "id", ids)
                yield table


def load_predictor(folder: Path, record: dict[str, Any]) -> "Predictor":
    """Load a saved model, and make sure that it is still the one whose record was read.

    Args:
        folder: The model's folder.
        record: Its budgetsweep.json.

    Returns:
        The model, ready to predict.

    Raises:
        InputError: If it cannot be loaded, or was replaced meanwhile.
    """
    from budgetsweep.learners.engine.predictor import Predictor  # torch is slow to import.

    predictor = Predictor(folder, record["task"] == "choice")
    if read_record(folder) != record:
        raise InputError(f"{folder} was replaced while it was being loaded. Run this again.")
    return predictor


def classify_texts(
    predictor: "Predictor",
    texts: Mapping[str, tuple[str, ...]],
    facts: Mapping[str, Any],
    on_progress: Callable[[int], None],
) -> np.ndarray:
    """Run a loaded model on some texts.

    Args:
        predictor: The model.
        texts: A text per item for each field, in the order that the model reads them.
        facts: The model's budgetsweep.json.
        on_progress: Gets the number of items in each batch, when that is done.

    Returns:
        Items × the model's classes or tags, of probabilities.
    """
    classes, size = tuple(facts["classes"]), len(next(iter(texts.values())))
    choices = tuple(texts)[-len(classes) :] if facts["task"] == "choice" else ()
    row_numbers, no_labels = tuple(map(str, range(size))), np.zeros((size, len(classes)), dtype=int)
    items = Annotations.from_counts(
        "texts", row_numbers, dict(texts), classes, no_labels, choices=choices
    )
    # This only trims. The model's tokenizer cuts out any middle.
    return predictor.probabilities(keep_text_ends(items, None), on_progress)


def tag_thresholds(facts: Mapping[str, Any]) -> np.ndarray | None:
    """List the probabilities from which a model gives its tags.

    Args:
        facts: The model's budgetsweep.json.

    Returns:
        A threshold for each tag in the model's order, or None if it has classes and no tags.
    """
    by_tag = facts.get("thresholds")
    return np.array([by_tag[name] for name in facts["classes"]]) if by_tag else None


def text_column_names(fields: Iterable[str]) -> list[str]:
    """Name the columns that hold items' texts, in a table that also has their labels.

    Args:
        fields: The names of the text fields.

    Returns:
        The same names, with "_text" after any that such a table needs for something else.
    """
    return [
        f"{name}_text" if name in _LABEL_COLUMNS or name.startswith("p_") else name
        for name in fields
    ]


def prediction_table(probabilities: np.ndarray, facts: dict[str, Any]) -> pd.DataFrame:
    """Turn a model's probabilities into the table that the user gets, without its ids.

    Args:
        probabilities: Items × classes, or items × tags.
        facts: The model's budgetsweep.json, for its classes and thresholds.

    Returns:
        A row per item, with `label` and a `p_<class>` for each class, rounded to six decimals. If
        the model has a threshold for one class in focus, `flagged` says whether that is reached.
    """
    classes = tuple(facts["classes"])
    columns = [f"p_{name}" for name in classes]
    table = pd.DataFrame(probabilities.astype(float).round(6), columns=columns)
    labels = _predicted_labels(probabilities, classes, tag_thresholds(facts))
    table.insert(0, "label", labels)
    if "threshold" in facts:
        flagged = probabilities[:, classes.index(facts["focus"])] >= facts["threshold"]
        table["flagged"] = pd.array(flagged, dtype="boolean")
    return table


def _predicted_labels(
    probabilities: np.ndarray, classes: tuple[str, ...], thresholds: np.ndarray | None
) -> list[str]:
    """Name each item's likeliest class, or in a multi-label task the tags that apply to it.

    Args:
        probabilities: Items × classes, or items × tags.
        classes: The names of those columns.
        thresholds: The least probability at which each tag applies, or None if there are no tags.

    Returns:
        A string for each item. Tags are joined with "; ", and an item without any gets "".
    """
    names = np.array(classes, dtype=object)
    if thresholds is not None:
        return ["; ".join(names[is_ticked]) for is_ticked in probabilities >= thresholds]
    return names[probabilities.argmax(axis=1)].tolist()
