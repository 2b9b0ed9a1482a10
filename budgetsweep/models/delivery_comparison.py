"""This module sets a delivery's labels, and the earlier ones, beside a classifier's predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from budgetsweep.console import escape_control_characters
from budgetsweep.data.annotations import Annotations
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.readers.deliveries import Delivery, unpack_ticks
from budgetsweep.readers.table import format_names
from budgetsweep.scoring.label_model_agreement import LabelModelAgreement, PredictedLabels

_MAX_EARLIER_ITEMS = 3_000
"""The probe is trained on about this many items at most. More would hardly sharpen the check."""
_MIN_ITEMS_OF_A_CLASS = 5
"""A class or tag that fewer earlier items have is new to the probe, and is not judged."""
_EXAMPLES = 3
_EXAMPLE_CHARACTERS = 80


@dataclass(frozen=True, eq=False)
class DeliveryComparison:
    """A comparison sets new labels' agreement with a classifier against that of earlier labels.

    Attributes:
        data: The items that the predictions' rows refer to.
        delivery: The new labels that can be judged, in the order of the file's rows.
        delivered: The same labels, with the predictions.
        earlier: The earlier labels on items that were drawn at random, with held-out predictions.
        is_known: Questions × options: whether the classifier has seen enough of each to judge it.
        labels_of_new_classes: How many new labels were left out, as the classifier does not know
            their class.
    """

    data: Annotations
    delivery: Delivery
    delivered: PredictedLabels
    earlier: PredictedLabels
    is_known: np.ndarray
    labels_of_new_classes: int

    @cached_property
    def agreement(self) -> LabelModelAgreement:
        """The agreement of the new labels with the classifier."""
        return LabelModelAgreement.from_labels(self.delivered)

    @cached_property
    def usual(self) -> tuple[float, float]:
        """The earlier labels' ratio of observed to expected agreement, and its standard error."""
        agreement = LabelModelAgreement.from_labels(self.earlier)
        return agreement.ratio(), agreement.standard_error()

    def falls_short(self, part: np.ndarray, level: float, least_share: float) -> bool:
        """Test whether some new labels agree with a classifier clearly less than earlier labels do.

        Args:
            part: A mask over the new labels of those to test.
            level: The significance level of the one-sided test.
            least_share: The share of the earlier agreement from which they always pass.

        Returns:
            Whether their agreement is both significantly lower and below that share. It is False
            if the earlier agreement is under four standard errors above zero, since the classifier
            then knows too little to judge by.
        """
        usual, usual_error = self.usual
        observed = self.agreement.ratio(part)
        if usual < 4 * usual_error or observed >= least_share * usual:
            return False
        error = np.hypot(usual_error, self.agreement.standard_error(part))
        return bool(usual - observed > -ndtri(level) * error)

    def format_share(self, part: np.ndarray) -> str:
        """Express some new labels' agreement with a classifier as a percentage of earlier labels'.

        Args:
            part: A mask over the new labels of those to use.

        Returns:
            A text such as "35%", which is never negative.
        """
        return f"{max(self.agreement.ratio(part) / self.usual[0], 0):.0%}"

    def format_option(self, question: int, option: int) -> str:
        """Name a class, or one tag's answer.

        Args:
            question: The tag's number, or 0 in a task with classes.
            option: The class's number, or for a tag 0 for no and 1 for yes.

        Returns:
            A text such as `"spam"`, `the tag "spam"` or `no tick for "spam"`.
        """
        if not self.data.tags:
            return f'"{format_names([self.data.classes[option]])}"'
        return (
            f'{"the tag" if option else "no tick for"} "{format_names([self.data.tags[question]])}"'
        )

    def format_answer(self, answer: np.ndarray) -> str:
        """Name a whole answer.

        Args:
            answer: An option for each question.

        Returns:
            The class or the ticked tags in quotes, or the words "no tag".
        """
        if not self.data.tags:
            return self.format_option(0, answer[0])
        ticked = [tag for tag, tick in zip(self.data.tags, answer, strict=True) if tick]
        return f'"{format_names(ticked)}"' if ticked else "no tag"

    def format_examples(self, suspects: np.ndarray) -> str:
        """List the three labels that the classifier finds least likely, each on another item.

        Args:
            suspects: A mask over the new labels of those to choose from.

        Returns:
            Each one's row, id, shortened text and answer, and the answer that was expected, on one
            line and without control characters. It is empty if all have the likeliest answer.
        """
        labels = self.delivered
        likeliest = labels.probabilities.max(axis=2)[labels.item]
        odds = (labels.at_answers(labels.probabilities) / likeliest).min(axis=1)
        candidates = np.flatnonzero(suspects & (odds < 1))
        examples: dict[int, str] = {}
        for position in candidates[np.argsort(odds[candidates], kind="stable")]:
            row = labels.item[position]
            if len(examples) == _EXAMPLES:
                break
            texts = [_shorten(self.data.texts[name][row]) for name in self.data.fields]
            examples.setdefault(
                row,
                f"row {self.delivery.lines[position]:,} (id {_shorten(self.data.ids[row])}, "
                f'"{" | ".join(texts)}") has {self.format_answer(labels.answers[position])} where '
                f"{self.format_answer(labels.probabilities[row].argmax(axis=1))} is expected",
            )
        return escape_control_characters("; ".join(examples.values()))


def compare_with_probe(
    probe_for: Callable[[Annotations], Learner],
    delivery: Delivery,
    owned: Annotations,
    items: Annotations,
    min_labels: int,
) -> DeliveryComparison | None:
    """Train a linear classifier on earlier labels, and predict their items and the new ones.

    Each item is predicted without its own labels. A class or tag that under five of the items
    trained on have, such as one that was added after the pilot, is not judged: the new labels of
    such a class are left out, and such a tag's ticks are ignored.

    Args:
        probe_for: A function that sets up the classifier for some items.
        delivery: The new labels, which are not trained on.
        owned: The earlier labels with their items. Only the first 3,000 items are used, and any
            others that the delivery has labels for.
        items: A dataset that holds all of the delivery's items, for the texts of the new ones.
        min_labels: The fewest new labels that are worth comparing.

    Returns:
        The comparison. It is None if too few new labels can be judged, or if no earlier item was
        both drawn at random and trained on.
    """
    ids = {label.item for label in delivery.labels}
    if len(owned) > _MAX_EARLIER_ITEMS:
        is_used = np.isin(owned.ids, list(ids)) | (np.arange(len(owned)) < _MAX_EARLIER_ITEMS)
        owned = owned.take(np.flatnonzero(is_used))
    new_ids = ids - set(owned.ids)
    new_items = items.take([row for row, name in enumerate(items.ids) if name in new_ids])
    data = owned.followed_by(new_items.without_human_labels())
    learner = probe_for(data)
    counts = data.tallies * learner.split.trainable[:, None]
    random_rows = np.flatnonzero(learner.split.is_random_trainable & counts.any(axis=1))
    shape = (len(data), data.questions, -1)
    is_known = np.count_nonzero(counts.reshape(shape), axis=0) >= _MIN_ITEMS_OF_A_CLASS

    judged = _judged_labels(delivery, data, is_known)
    if len(judged.labels) < min_labels or not len(random_rows):
        return None
    log_probs = predict_out_of_sample(learner, np.arange(len(data)), counts).reshape(shape)
    if data.tags:
        # A prediction that is the same for all items scores nothing, whatever is ticked.
        is_known[~is_known.all(axis=1)] = False
        log_probs[:, ~is_known] = np.log(0.5)
    row_of = {name: row for row, name in enumerate(data.ids)}
    answers = [label.answer for label in judged.labels]
    delivered = PredictedLabels(
        np.array([row_of[label.item] for label in judged.labels]),
        unpack_ticks(answers, data.questions).astype(int) if data.tags else np.c_[answers],
        log_probs,
        _update_with_earlier_labels(np.exp(log_probs), data),
    )
    earlier = PredictedLabels.from_counts(
        log_probs[random_rows], counts.reshape(shape)[random_rows]
    )
    left_out = len(delivery.labels) - len(judged.labels)
    return DeliveryComparison(data, judged, delivered, earlier, is_known, left_out)


def _judged_labels(delivery: Delivery, data: Annotations, is_known: np.ndarray) -> Delivery:
    """Put a delivery's labels in the order of their rows, without those of unknown classes.

    Args:
        delivery: The new labels. It is not changed.
        data: The dataset, which says whether the task has tags. If so, all labels stay.
        is_known: Questions × options: whether the classifier has seen enough of each.

    Returns:
        A copy of the delivery with those labels and their rows.
    """
    positions = [
        position
        for position in np.argsort(delivery.lines, kind="stable").tolist()
        if data.tags or is_known[0, delivery.labels[position].answer]
    ]
    return replace(
        delivery,
        labels=[delivery.labels[position] for position in positions],
        lines=[delivery.lines[position] for position in positions],
    )


def _update_with_earlier_labels(probabilities: np.ndarray, data: Annotations) -> np.ndarray:
    """Predict each item's next label from both its text and the labels that it has.

    Items often get more labels because their first ones disagreed. Honest labels then follow the
    texts less than usual, and the earlier labels foretell that.

    Args:
        probabilities: Items × questions × options: predictions from the texts alone.
        data: The items, with their earlier labels. Corrections of a review are not used.

    Returns:
        The shares of each item's labels, with the prediction counted as one more, in the same
        shape. So little weight on the text errs on the side of passing.
    """
    alphas = probabilities + data.reference.reshape(probabilities.shape)
    return alphas / alphas.sum(axis=2, keepdims=True)


def _shorten(text: str) -> str:
    """Put a text on one line, and cut it to 80 characters, of which the last is then "…"."""
    line = " ".join(text.split())
    return line if len(line) <= _EXAMPLE_CHARACTERS else line[: _EXAMPLE_CHARACTERS - 1] + "…"
