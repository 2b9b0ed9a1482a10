"""This module checks that a delivery's labels follow its texts as well as earlier labels do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import norm

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import DeliveryHeld, InputError, option_name
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.probe import Probe
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.orders.request import MIN_PILOT_ITEMS
from budgetsweep.readers.deliveries import Delivery, delivery_from_annotations, unpack_ticks
from budgetsweep.readers.loading import read_all_labels
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import format_names
from budgetsweep.scoring.label_model_agreement import LabelModelAgreement

_MIN_LABELS = 30
_MAX_EARLIER_ITEMS = 3_000
"""The probe is trained on about this many items at most. More would hardly sharpen the check."""
_PASSING_SHARE_OF_A_PART = 0.4
"""An annotator or a range of rows always passes from this share of the usual agreement."""
_MAX_RANGE_SHARE = 0.85
"""A range with more of the delivery's labels is left to the check of the whole."""


@dataclass(frozen=True)
class LabelCheck:
    """A label check tests whether new labels follow a classifier as well as the earlier ones do.

    The classifier is a probe, which is linear on a frozen encoder and trained on the earlier
    labels.

    Attributes:
        probe_for: A function that sets up the probe for some items.
        level: The probability of holding an honest delivery for its labels as a whole.
        least_share: The share of the usual agreement from which a delivery always passes.
    """

    probe_for: Callable[[Annotations], Learner]
    level: float = 0.01
    least_share: float = 0.85

    def reasons_to_hold(
        self, delivery: Delivery, owned: Annotations, items: Annotations
    ) -> list[str]:
        """Test whether a file of new labels fits its texts clearly worse than earlier labels do.

        A linear classifier is trained on the earlier labels, and both sets are scored by their
        agreement with its held-out predictions. The new ones are tested as a whole, by annotator,
        and by ranges of rows. To fail, agreement must be significantly below the earlier one, and
        also under `least_share` of it for the whole, or under 40% for a part.

        Args:
            delivery: The new labels.
            owned: The earlier labels with their items.
            items: A dataset that holds all of the delivery's items.

        Returns:
            A sentence for each of the three checks that failed, starting with the file's name.
            Nothing is tested, and the list is empty, with under 30 new labels, under 100 earlier
            items, no texts, or an earlier agreement that is under four standard errors above zero.
        """
        if len(delivery.labels) < _MIN_LABELS or len(owned) < MIN_PILOT_ITEMS or not owned.fields:
            return []
        comparison = self._compare_with_probe(delivery, owned, items)
        if comparison.earlier.ratio() < 4 * comparison.earlier.standard_error():
            return []  # The probe knows too little to judge by.
        min_labels = max(_MIN_LABELS, len(delivery.labels) // 20)
        reasons = [
            self._check_whole(comparison, delivery),
            _check_annotators(comparison, delivery, min_labels, self.level / 4),
            _check_row_ranges(comparison, delivery, min_labels, self.level / 4),
        ]
        return [f"{delivery.name}: {reason}" for reason in reasons if reason]

    def _compare_with_probe(
        self, delivery: Delivery, owned: Annotations, items: Annotations
    ) -> "_AgreementComparison":
        """Train a linear classifier on earlier labels, and score those and the new ones by it.

        Each item is predicted without its own labels.

        Args:
            delivery: The new labels, which are not trained on.
            owned: The earlier labels with their items. Only the first 3,000 items are used, and any
                others that the delivery has labels for.
            items: A dataset that holds all of the delivery's items, for the texts of the new ones.

        Returns:
            The agreement with the classifier of the new labels, and that of the earlier labels on
            the items that were drawn at random and trained on.
        """
        ids = [label.item for label in delivery.labels]
        if len(owned) > _MAX_EARLIER_ITEMS:
            is_used = np.isin(owned.ids, ids) | (np.arange(len(owned)) < _MAX_EARLIER_ITEMS)
            owned = owned.take(np.flatnonzero(is_used))
        new_ids = set(ids) - set(owned.ids)
        new_items = items.take([row for row, name in enumerate(items.ids) if name in new_ids])
        data = owned.followed_by(new_items.without_human_labels())
        learner = self.probe_for(data)
        counts = data.tallies * learner.split.trainable[:, None]
        log_probs = predict_out_of_sample(learner, np.arange(len(data)), counts)
        rows = np.flatnonzero(learner.split.is_random_trainable & counts.any(axis=1))
        earlier = LabelModelAgreement.from_counts(log_probs[rows], counts[rows], data.questions)

        row_of = {name: row for row, name in enumerate(data.ids)}
        delivered_rows = np.array([row_of[name] for name in ids])
        answers = [label.answer for label in delivery.labels]
        if data.tags:
            columns = 2 * np.arange(data.questions) + unpack_ticks(answers, data.questions)
        else:
            columns = np.array(answers)[:, None]
        delivered = LabelModelAgreement.from_labels(log_probs, delivered_rows, columns)
        return _AgreementComparison(delivered, earlier)

    def _check_whole(self, comparison: "_AgreementComparison", delivery: Delivery) -> str | None:
        """Test whether a file's new labels as a whole fit their texts worse than earlier labels.

        Args:
            comparison: The agreement of the new labels, and that of the earlier ones, with a
                classifier that was trained on the earlier ones.
            delivery: The new labels.

        Returns:
            A sentence with their agreement as a percentage of the earlier one, if it is both lower
            at the significance `level` and under `least_share` of it. Otherwise None.
        """
        every_label = np.ones(len(delivery.labels), dtype=bool)
        if not comparison.falls_short(every_label, self.level, self.least_share):
            return None
        return (
            f"Its labels follow the texts only {comparison.format_share(every_label)} as well as "
            "earlier ones. Check that the rows were not sorted apart from their labels, and that "
            "the classes mean the same."
        )


@dataclass(frozen=True)
class _AgreementComparison:
    """A comparison sets new labels' agreement with a classifier against that of earlier labels.

    Attributes:
        delivered: The agreement of the new labels.
        earlier: That of the earlier labels, on items that were drawn at random.
    """

    delivered: LabelModelAgreement
    earlier: LabelModelAgreement

    def falls_short(self, part: np.ndarray, level: float, least_share: float) -> bool:
        """Test whether some new labels agree with a classifier clearly less than earlier labels do.

        Args:
            part: A mask over the new labels of those to test.
            level: The significance level of the one-sided test.
            least_share: The share of the earlier agreement from which they always pass.

        Returns:
            Whether their agreement is both significantly lower and below that share.
        """
        usual, observed = self.earlier.ratio(), self.delivered.ratio(part)
        error = np.hypot(self.earlier.standard_error(), self.delivered.standard_error(part))
        return usual - observed > norm.isf(level) * error and observed < least_share * usual

    def format_share(self, part: np.ndarray) -> str:
        """Express some new labels' agreement with a classifier as a percentage of earlier labels'.

        Args:
            part: A mask over the new labels of those to use.

        Returns:
            A text such as "35%", which is never negative.
        """
        return f"{max(self.delivered.ratio(part) / self.earlier.ratio(), 0):.0%}"


def _check_annotators(
    comparison: _AgreementComparison, delivery: Delivery, min_labels: int, level: float
) -> str | None:
    """Find the annotators whose new labels fit their texts far worse than earlier labels do.

    One fails if their agreement with the classifier is both significantly below the earlier labels'
    and under 40% of it. Unnamed annotators are not tested, and nor is one who gave all the labels.

    Args:
        comparison: The agreement of the new labels, and that of the earlier ones, with a classifier
            that was trained on the earlier ones.
        delivery: The new labels, with their annotators.
        min_labels: The fewest labels with which an annotator is tested.
        level: The significance level, which is divided equally among those tested.

    Returns:
        A sentence that names those who fail, with their percentages of the earlier agreement, and
        says how to leave them out. None if nobody fails.
    """
    annotators = np.array([label.annotator for label in delivery.labels])
    names, sizes = np.unique(annotators[annotators != ""], return_counts=True)
    tested = names[(sizes >= min_labels) & (sizes < len(annotators))]
    careless = []
    for name in tested:
        part = annotators == name
        if comparison.falls_short(part, level / len(tested), _PASSING_SHARE_OF_A_PART):
            careless.append(f"{name} ({comparison.format_share(part)})")
    if not careless:
        return None
    return (
        f"The labels of {format_names(careless)} hardly follow the texts. To leave them out, "
        f"accept the delivery with {option_name('exclude')}."
    )


def _check_row_ranges(
    comparison: _AgreementComparison, delivery: Delivery, min_labels: int, level: float
) -> str | None:
    """Find a range of a file's rows whose labels fit their texts far worse than others do.

    Each range between two deciles of the rows is tested, if it has under 85% of the labels. It
    fails if its agreement with the classifier is both significantly below the earlier labels' and
    under 40% of it.

    Args:
        comparison: The agreement of the new labels, and that of the earlier ones, with a classifier
            that was trained on the earlier ones.
        delivery: The new labels, with their rows in the file.
        min_labels: The fewest labels with which a range is tested.
        level: The significance level, which is divided equally among the ranges tested.

    Returns:
        A sentence about the failing range that is the most standard errors below the rest of the
        file, if that is more than three. Otherwise None.
    """
    lines = np.array(delivery.lines)
    deciles = np.unique(np.quantile(lines, np.linspace(0, 1, 11), method="lower"))
    parts = {}
    for first, last in combinations(deciles, 2):
        part = (lines >= first) & (lines <= last)
        if min_labels <= part.sum() < _MAX_RANGE_SHARE * len(delivery.labels):
            parts[first, last] = part
    z_scores = {
        bounds: comparison.delivered.shortfall_z_score(part)
        for bounds, part in parts.items()
        if comparison.falls_short(part, level / len(parts), _PASSING_SHARE_OF_A_PART)
    }
    if not z_scores:
        return None
    first, last = max(z_scores, key=z_scores.__getitem__)
    if z_scores[first, last] > 3:
        return (
            f"From about row {first:,} to {last:,}, labels follow the texts "
            f"{comparison.format_share(parts[first, last])} as well as usual."
        )
    return None


def check_later_files(data: Annotations, spec: DataSource, model: Any = None) -> None:
    """Check the labels of the items that later files add to the first file of a dataset.

    Nothing says that those files came back from annotators, so only a gross fault stops the
    command. Nothing is checked if `spec.accept` is set, if there is one file, or if the files are
    parts of one table, such as an annotator or a split each. Nor is it if the first file cannot be
    read alone, has under 100 items or has ids that `data` lacks.

    Args:
        data: All the files, read as one dataset.
        spec: Their paths and reading options. The first file is read again.
        model: The encoder for the linear classifier that judges the labels. The default is a small
            one.

    Raises:
        DeliveryHeld: If the later items bring new classes, and one resembles a class of the first
            file or a class of that file goes unused. Without new classes, if their labels agree
            with a classifier trained on the first file significantly less than its own do: under
            70% as well in all, or under 40% for an annotator or a range of rows.
    """
    are_parts = spec.annotator == "file" or spec.split == "file" or spec.texts or spec.labels
    if len(spec.paths) < 2 or are_parts or spec.accept:
        return
    first_spec = spec.model_copy(update={"path": spec.paths[0]})
    try:
        first = read_all_labels(first_spec, first_spec)
    except InputError:
        return
    first_ids = set(first.ids)
    later_rows = [row for row, name in enumerate(data.ids) if name not in first_ids]
    if len(first) < MIN_PILOT_ITEMS or not first_ids <= set(data.ids) or not later_rows:
        return

    later = data.take(later_rows)
    reasons = []
    if new_classes := [name for name in data.outcomes if name not in first.outcomes]:
        used = np.array(later.classes)[later.counts.any(axis=0)]
        looks_misspelt = any(get_close_matches(name, first.outcomes) for name in new_classes)
        if looks_misspelt or set(first.classes) - set(used):
            reasons = [
                f"The later files have the classes {format_names(new_classes)}, which "
                f"{spec.paths[0]} has not. If they are other spellings, map them with "
                f"{option_name('label_map')}."
            ]
    else:
        delivery = replace(
            delivery_from_annotations(later, first), name=format_names(spec.paths[1:], 3)
        )
        check = LabelCheck(lambda items: Probe(items, model), level=1e-3, least_share=0.7)
        reasons = check.reasons_to_hold(delivery, first, later)
    if reasons:
        way_out = f"It is held back. To count it, set {option_name('accept')}."
        raise DeliveryHeld("\n".join([*reasons, way_out]))
