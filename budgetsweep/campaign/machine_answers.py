"""This module turns the answers that a campaign has stored from language models into labels."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from budgetsweep.campaign.entries import MachineAnswer
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.labels import MachineLabels
from budgetsweep.hashing import digest


def text_keys(texts_by_field: Iterable[Sequence[str]]) -> list[str]:
    """Hash items' texts into the keys that answers are stored under. Copies share an answer.

    Args:
        texts_by_field: For each text field, one text per item.

    Returns:
        A key for each item.
    """
    return [digest(texts) for texts in zip(*texts_by_field, strict=True)]


def labels_from_answers(
    name: str,
    answers: Iterable[MachineAnswer],
    keys: Sequence[str],
    task: Annotations,
    current_name: Callable[[str], str],
) -> MachineLabels:
    """Lay out one language model's answers with an entry for each of some items.

    Args:
        name: The model's name as an annotator.
        answers: Its stored requests.
        keys: Each item's key, from `text_keys`.
        task: A dataset with the campaign's present classes or tags.
        current_name: Gives the present name of a class that may have been renamed since.

    Returns:
        Its labels. An item has none if it was not answered, or with a class that is gone.
    """
    by_key = {answer.key: answer for answer in answers if answer.state == "answered"}
    number_of = {outcome: number for number, outcome in enumerate(task.outcomes)}
    label = np.full((len(keys), task.questions) if task.tags else len(keys), -1)
    confidence = np.full(len(keys), np.nan)
    for row, key in enumerate(keys):
        if not (answer := by_key.get(key)):
            continue
        numbers = [number_of.get(current_name(outcome), -1) for outcome in answer.labels]
        if -1 in numbers:
            continue
        label[row] = np.isin(np.arange(task.questions), numbers) if task.tags else numbers[0]
        confidence[row] = np.nan if answer.confidence is None else answer.confidence
    return MachineLabels(name, label, confidence)


def measured_price(answers: Sequence[MachineAnswer], prices: tuple[float, float]) -> float | None:
    """Work out what a language model costs for one text.

    Args:
        answers: Its stored requests.
        prices: What a million input tokens and a million output tokens cost now.

    Returns:
        The mean price of its last 1,000 requests that settled an item, to three significant
        figures, or None if there are none. One without reported tokens counts as it was charged.
    """
    settled = [answer for answer in answers if answer.is_final and answer.state != "rejected"]
    costs = [
        np.dot(answer.tokens, prices) / 1e6 if answer.tokens else answer.cost
        for answer in settled[-1_000:]
    ]
    return float(f"{np.mean(costs):.3g}") if costs else None
