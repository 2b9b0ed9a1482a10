"""Whether a delivery's labels follow its texts as well as the earlier labels do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
from scipy.stats import norm

from budgetsweep.campaign.saved_orders import probe_of
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.book import Book
from budgetsweep.data.deliveries import Delivery, ticks_of
from budgetsweep.data.loading import held, load, load_checked
from budgetsweep.data.reading import spec_of
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.table import listed
from budgetsweep.errors import InputError
from budgetsweep.learners.teaching import predict_all
from budgetsweep.orders.request import FEWEST_ITEMS
from budgetsweep.scoring.following import Following

_FEWEST_LABELS = 30
_MOST_ITEMS = 3_000
"""Of the earlier ones. More would hardly sharpen the check."""


@dataclass(frozen=True)
class Checker:
    model: Any = None
    """By default the order's."""
    level: float = 0.01
    """The chance of holding an honest delivery for its labels as a whole."""
    least_share: float = 0.85

    def __call__(self, book: Book, delivery: Delivery) -> list[str]:
        owned = book.labelled()
        if len(delivery.labels) < _FEWEST_LABELS or len(owned) < FEWEST_ITEMS or not owned.fields:
            return []
        names = [label.item for label in delivery.labels]
        if len(owned) > _MOST_ITEMS:
            is_kept = np.isin(owned.ids, names) | (np.arange(len(owned)) < _MOST_ITEMS)
            owned = owned.take(np.flatnonzero(is_kept))
        items, new = book.items, set(names) - owned.depths.keys()
        others = items.take([row for row, name in enumerate(items.ids) if name in new])
        both = owned.followed_by(replace(others, counts=0 * others.counts))
        learner = probe_of(book, both, self.model)
        counts = both.tallies * learner.split.trainable[:, None]
        log_probs = predict_all(learner, np.arange(len(both)), counts)
        rows = np.flatnonzero(learner.split.is_sample & counts.any(axis=1))
        usual = Following.of_counts(log_probs[rows], counts[rows], both.questions)
        row_of = {name: row for row, name in enumerate(both.ids)}
        item = np.array([row_of[name] for name in names])
        answers, tags = [label.answer for label in delivery.labels], both.questions
        said = (
            2 * np.arange(tags) + ticks_of(answers, tags)
            if both.tags
            else np.array(answers)[:, None]
        )
        found = Following.of_labels(log_probs, item, said)
        return [f"{delivery.name}: {reason}" for reason in self._reasons(found, usual, delivery)]

    def later_files(self, spec: DataSource, book: Book) -> None:
        """Without a ledger they may be no delivery, so only a gross fault holds them back."""
        parts = spec.annotator == "file" or spec.split == "file" or spec.texts or spec.labels
        if book.rounds or len(spec.paths) < 2 or parts or spec.accept:
            return
        try:
            first = load(spec.model_copy(update={"path": spec.paths[0], "exclude": []}))
        except InputError:
            return
        whole = book.pilot
        if len(first) < FEWEST_ITEMS or not first.depths.keys() <= whole.depths.keys():
            return
        rows = [row for row, name in enumerate(whole.ids) if name not in first.depths]
        if not rows:
            return
        later, reasons = whole.take(rows), []
        if new := [name for name in whole.outcomes if name not in first.outcomes]:
            used = np.array(later.classes)[later.counts.any(axis=0)]
            if set(first.classes) - set(used) or any(
                get_close_matches(n, first.outcomes) for n in new
            ):
                reasons = [
                    f"The later files have the classes {listed(new)}, which {spec.paths[0]} has "
                    f"not. If they are other spellings, map them with {option('label_map')}."
                ]
        else:
            alone = Book(
                first,
                replace(later, counts=0 * later.counts, votes=None, some_votes=None, tags=None),
            )
            delivery = replace(alone.news(later), name=listed(spec.paths[1:], 3))
            reasons = replace(self, level=1e-3, least_share=0.7)(alone, delivery)
        if reasons:
            raise held(reasons)

    def _reasons(self, found: Following, usual: Following, delivery: Delivery) -> Iterator[str]:
        def is_low(part: np.ndarray, level: float, least_share: float) -> bool:
            gap, error = (
                usual.ratio() - found.ratio(part),
                np.hypot(usual.error(), found.error(part)),
            )
            return gap > norm.isf(level) * error and found.ratio(part) < least_share * usual.ratio()

        def share(part: np.ndarray) -> str:
            return f"{max(found.ratio(part) / usual.ratio(), 0):.0%}"

        if usual.ratio() < 4 * usual.error():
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
                f"The labels of {listed(careless)} hardly follow the texts. To leave them out, "
                f"accept the delivery with {option('exclude')}."
            )
        edges = np.unique(np.quantile(lines, np.linspace(0, 1, 11), method="lower"))
        stretches = {(a, b): (lines >= a) & (lines <= b) for a in edges for b in edges[edges > a]}
        stretches = {k: own for k, own in stretches.items() if fewest <= own.sum() < 0.85 * size}
        low = [k for k, own in stretches.items() if is_low(own, level / len(stretches), 0.4)]
        if low:
            first, last = max(low, key=lambda k: found.contrast(stretches[k]))
            if found.contrast(own := stretches[first, last]) > 3:
                yield (
                    f"From about row {first:,} to {last:,}, labels follow the texts {share(own)} "
                    "as well as usual."
                )


def load_with_checks(source: Any, model: Any = None, **options: Any) -> Annotations:
    """`load`, for a command that learns from the labels."""
    data = load_checked(source, options, checker := Checker(model))
    if not (isinstance(source, Annotations) or data.drawn or options.get("exclude")):
        checker.later_files(spec_of(source, options), Book(data))
    return data
