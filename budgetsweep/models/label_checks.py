"""Whether a delivery's labels follow its texts as well as the earlier labels do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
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

_FEWEST_LABELS = 30
_MOST_ITEMS = 3_000
"""Of the earlier ones. More would hardly sharpen the check."""


@dataclass(frozen=True)
class LabelCheck:
    """A test of whether new labels follow a probe's predictions as well as the earlier ones do.

    Attributes:
        probe_for: A function that sets up the probe for some items.
        level: The chance of holding an honest delivery for its labels as a whole.
        least_share: The share of the usual agreement from which a delivery always passes.
    """

    probe_for: Callable[[Annotations], Learner]
    level: float = 0.01
    least_share: float = 0.85

    def reasons_to_hold(
        self, delivery: Delivery, owned: Annotations, items: Annotations
    ) -> list[str]:
        """Check a delivery as a whole, by annotator, and by stretches of rows.

        Args:
            delivery: The new labels.
            owned: The earlier labels, which the probe is trained on.
            items: A dataset that holds all of the delivery's items.

        Returns:
            A sentence for each check that failed. With too few labels to judge by, there is none.
        """
        if (
            len(delivery.labels) < _FEWEST_LABELS
            or len(owned) < MIN_PILOT_ITEMS
            or not owned.fields
        ):
            return []
        ids = [label.item for label in delivery.labels]
        if len(owned) > _MOST_ITEMS:
            is_kept = np.isin(owned.ids, ids) | (np.arange(len(owned)) < _MOST_ITEMS)
            owned = owned.take(np.flatnonzero(is_kept))
        new_ids = set(ids) - set(owned.ids)
        new = items.take([row for row, name in enumerate(items.ids) if name in new_ids])
        both = owned.followed_by(new.without_human_labels())
        learner = self.probe_for(both)
        counts = both.tallies * learner.split.trainable[:, None]
        log_probs = predict_out_of_sample(learner, np.arange(len(both)), counts)
        rows = np.flatnonzero(learner.split.is_random_trainable & counts.any(axis=1))
        usual = LabelModelAgreement.from_counts(log_probs[rows], counts[rows], both.questions)

        row_of = {name: row for row, name in enumerate(both.ids)}
        answers = [label.answer for label in delivery.labels]
        if both.tags:
            columns = 2 * np.arange(both.questions) + unpack_ticks(answers, both.questions)
        else:
            columns = np.array(answers)[:, None]
        found = LabelModelAgreement.from_labels(
            log_probs, np.array([row_of[name] for name in ids]), columns
        )
        return [f"{delivery.name}: {reason}" for reason in self._reasons(found, usual, delivery)]

    def _reasons(
        self, found: LabelModelAgreement, usual: LabelModelAgreement, delivery: Delivery
    ) -> Iterator[str]:
        def is_low(part: np.ndarray, level: float, least_share: float) -> bool:
            gap, error = (
                usual.ratio() - found.ratio(part),
                np.hypot(usual.standard_error(), found.standard_error(part)),
            )
            return gap > norm.isf(level) * error and found.ratio(part) < least_share * usual.ratio()

        def share(part: np.ndarray) -> str:
            return f"{max(found.ratio(part) / usual.ratio(), 0):.0%}"

        if usual.ratio() < 4 * usual.standard_error():
            return  # the model knows too little to judge by
        size, lines = len(delivery.labels), np.array(delivery.lines)
        everything, fewest = np.ones(size, dtype=bool), max(_FEWEST_LABELS, size // 20)
        if is_low(everything, self.level, self.least_share):
            yield (
                f"Its labels follow the texts only {share(everything)} as well as earlier ones. "
                "Check that the rows were not sorted apart from their labels, and that the classes "
                "mean the same."
            )
        who = np.array([label.annotator for label in delivery.labels])
        names, sizes = np.unique(who[who != ""], return_counts=True)
        people = {name: who == name for name in names[(sizes >= fewest) & (sizes < size)]}
        level = self.level / 4
        careless = [
            f"{n} ({share(own)})"
            for n, own in people.items()
            if is_low(own, level / len(people), 0.4)
        ]
        if careless:
            yield (
                f"The labels of {format_names(careless)} hardly follow the texts. To leave them "
                "out, "
                f"accept the delivery with {option_name('exclude')}."
            )
        edges = np.unique(np.quantile(lines, np.linspace(0, 1, 11), method="lower"))
        stretches = {(a, b): (lines >= a) & (lines <= b) for a in edges for b in edges[edges > a]}
        stretches = {k: own for k, own in stretches.items() if fewest <= own.sum() < 0.85 * size}
        low = [k for k, own in stretches.items() if is_low(own, level / len(stretches), 0.4)]
        if low:
            first, last = max(low, key=lambda k: found.shortfall_z_score(stretches[k]))
            if found.shortfall_z_score(own := stretches[first, last]) > 3:
                yield (
                    f"From about row {first:,} to {last:,}, labels follow the texts {share(own)} "
                    "as well as usual."
                )


def check_later_files(data: Annotations, spec: DataSource, model: Any = None) -> None:
    """Check the items that later files add to the first file of a dataset.

    Nothing says that they are a delivery, so only a gross fault stops the command.

    Args:
        data: All the files, read as one dataset.
        spec: Their paths and reading options.
        model: The probe's encoder. The default is a small one.

    Raises:
        DeliveryHeld: If the later files misspell classes, or their labels ignore the texts.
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

    later, reasons = data.take(later_rows), []
    if new_classes := [name for name in data.outcomes if name not in first.outcomes]:
        used = np.array(later.classes)[later.counts.any(axis=0)]
        looks_misspelt = any(get_close_matches(name, first.outcomes) for name in new_classes)
        if looks_misspelt or set(first.classes) - set(used):
            reasons = [
                f"The later files have the classes {format_names(new_classes)}, which "
                f"{spec.paths[0]} "
                f"has not. If they are other spellings, map them with {option_name('label_map')}."
            ]
    else:
        delivery = replace(
            delivery_from_annotations(later, first), name=format_names(spec.paths[1:], 3)
        )
        check = LabelCheck(lambda items: Probe(items, model), level=1e-3, least_share=0.7)
        reasons = check.reasons_to_hold(delivery, first, later)
    if reasons:
        how = f"It is held back. To count it, set {option_name('accept')}."
        raise DeliveryHeld("\n".join([*reasons, how]))
