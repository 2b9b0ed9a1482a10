"""This module checks that a delivery's labels follow its texts as well as earlier labels do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.errors import DeliveryHeld, InputError, option_name
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.probe import Probe
from budgetsweep.models.delivery_comparison import DeliveryComparison, compare_with_probe
from budgetsweep.orders.request import MIN_PILOT_ITEMS
from budgetsweep.readers.deliveries import Delivery, delivery_from_annotations
from budgetsweep.readers.loading import read_all_labels
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import format_names
from budgetsweep.scoring.class_use import find_filled_run, find_unused_answers, is_sorted_by_label
from budgetsweep.scoring.wording import format_count

_MIN_LABELS = 30
_PASSING_SHARE_OF_A_PART = 0.4
"""An annotator or a range of rows always passes from this share of the usual agreement."""
_MAX_RANGE_SHARE = 0.85
"""A range with more of the delivery's labels is left to the check of the whole."""
_LONG_RUN_LABELS = 100
"""A run of one answer with this many labels is tested, however large the delivery is."""
_NAMING_LEVEL = 0.05
"""The significance level for naming annotators in a delivery that is held anyway."""


class _Fault(NamedTuple):
    """A fault is one reason to hold a delivery.

    Attributes:
        sentence: What is wrong, for the user.
        suspects: A mask of the labels that it is about.
    """

    sentence: str
    suspects: np.ndarray


@dataclass(frozen=True)
class LabelCheck:
    """A label check tests whether new labels follow a classifier as well as the earlier ones do.

    The classifier is a probe, which is linear on a frozen encoder and trained on the earlier
    labels.

    Attributes:
        probe_for: A function that sets up the probe for some items.
        level: The probability of holding an honest delivery for its labels as a whole. The test
            of annotators has half of it, those of ranges of rows and of unused classes a quarter
            each, and that of a run of one class a hundredth.
        least_share: The share of the usual agreement from which a delivery always passes.
        least_unused_share: An unused class is a fault only if it is expected on more than this
            share of the items.
    """

    probe_for: Callable[[Annotations], Learner]
    level: float = 0.01
    least_share: float = 0.85
    least_unused_share: float = 0.0

    def reasons_to_hold(
        self, delivery: Delivery, owned: Annotations, items: Annotations
    ) -> list[str]:
        """Test whether a file of new labels fits its texts clearly worse than earlier labels do.

        A linear classifier is trained on the earlier labels, and both sets are scored by their
        agreement with its held-out predictions. The new ones are tested as a whole, by annotator,
        and by ranges of rows. To fail, agreement must be significantly below the earlier one, and
        also under `least_share` of it for the whole, or under 40% for a part. These three tests
        need an earlier agreement of four standard errors above zero.

        A file also fails if it leaves a class or tag unused that its items call for, or gives one
        answer to a long stretch of rows.

        Args:
            delivery: The new labels.
            owned: The earlier labels with their items.
            items: A dataset that holds all of the delivery's items.

        Returns:
            A sentence for each test that failed, and then one with up to three rows that look
            wrong. Each starts with the file's name, and they may hold texts and annotators' names.
            Nothing is tested, and the list is empty, with under 30 new labels, under 100 earlier
            items or no texts.
        """
        comparison = self._compare(delivery, owned, items)
        if comparison is None:
            return []
        faults = self._find_faults(comparison)
        if careless := self._find_careless(comparison, is_held=bool(faults)):
            faults.insert(0, _describe_careless(comparison, careless))
        if not faults:
            return []
        sentences = [fault.sentence for fault in faults]
        if examples := comparison.format_examples(faults[0].suspects):
            sentences.append(f"These rows look wrong: {examples}.")
        return [f"{delivery.name}: {sentence}" for sentence in sentences]

    def careless_annotators(
        self, delivery: Delivery, owned: Annotations, items: Annotations
    ) -> list[str]:
        """Find the annotators whom `reasons_to_hold` names, since their labels ignore the texts.

        Their agreement with the classifier is under 40% of the earlier labels', significantly
        below it, and below that of the file's other labels. So nobody is named for a fault of the
        whole file, such as rows that were sorted apart from their labels.

        Args:
            delivery: The new labels.
            owned: The earlier labels with their items.
            items: A dataset that holds all of the delivery's items.

        Returns:
            Their names as the file first spells them, in alphabetical order. The list is empty if
            the delivery passes, or is not tested.
        """
        comparison = self._compare(delivery, owned, items)
        if comparison is None:
            return []
        return list(self._find_careless(comparison, is_held=bool(self._find_faults(comparison))))

    def _compare(
        self, delivery: Delivery, owned: Annotations, items: Annotations
    ) -> DeliveryComparison | None:
        """Train the classifier on the earlier labels, and score those and the new ones by it.

        Args:
            delivery: The new labels.
            owned: The earlier labels with their items.
            items: A dataset that holds all of the delivery's items.

        Returns:
            The comparison, or None if there are no texts, under 100 earlier items, none that was
            drawn at random, or under 30 new labels of classes that the classifier knows.
        """
        if len(delivery.labels) < _MIN_LABELS or len(owned) < MIN_PILOT_ITEMS or not owned.fields:
            return None
        return compare_with_probe(self.probe_for, delivery, owned, items, _MIN_LABELS)

    def _find_faults(self, comparison: DeliveryComparison) -> list[_Fault]:
        """Run every test but that of the annotators.

        Args:
            comparison: The new and the earlier labels, with the classifier's predictions.

        Returns:
            The faults, with those that are about the fewest labels first.
        """
        faults = [
            _check_runs(comparison, self.level / 100)
            or _check_row_ranges(comparison, self.level / 4),
            self._check_unused_answers(comparison),
            self._check_whole(comparison),
        ]
        return [fault for fault in faults if fault]

    def _check_whole(self, comparison: DeliveryComparison) -> _Fault | None:
        """Test whether a file's new labels as a whole fit their texts worse than earlier labels.

        Args:
            comparison: The new and the earlier labels, with the classifier's predictions.

        Returns:
            A fault with their agreement as a percentage of the earlier one, if it is both lower at
            the significance `level` and under `least_share` of it. Otherwise None.
        """
        every_label = np.ones(len(comparison.delivered), dtype=bool)
        if not comparison.falls_short(every_label, self.level, self.least_share):
            return None
        return _Fault(
            f"Its labels follow the texts only {comparison.format_share(every_label)} as well as "
            "earlier ones. Check that the rows were not sorted separately from their labels, and "
            "that the classes mean the same.",
            every_label,
        )

    def _check_unused_answers(self, comparison: DeliveryComparison) -> _Fault | None:
        """Test whether a file leaves out a class or tag that its items call for.

        Args:
            comparison: The new and the earlier labels, with the classifier's predictions.

        Returns:
            A fault that names up to three such classes or tags, or None. Its suspects are the
            labels on the tenth of the items that call most for the first. A class is not named if
            new classes, which may have taken its place, have half the labels that it lacks.
        """
        delivered = comparison.delivered
        items = np.count_nonzero(delivered.labels_per_item)
        unused = [
            answer
            for answer in find_unused_answers(delivered, comparison.earlier, self.level / 4)
            if comparison.is_known[answer.question, answer.option]
            and answer.expected_items > self.least_unused_share * items
            and answer.expected_items > 2 * comparison.labels_of_new_classes
        ]
        if not unused:
            return None
        counts = [
            f"{comparison.format_option(answer.question, answer.option)} on "
            f"{format_count(answer.items, 'item')}, "
            f"where about {answer.expected_items:,.0f} are expected"
            for answer in unused[:3]
        ]
        need = delivered.probabilities[delivered.item, unused[0].question, unused[0].option]
        return _Fault(
            f"It has {', and '.join(counts)}. Check that the annotators were offered every answer, "
            "and that none was lost from the file.",
            need >= np.quantile(need, 0.9),
        )

    def _find_careless(
        self, comparison: DeliveryComparison, is_held: bool
    ) -> dict[str, np.ndarray]:
        """Find the annotators whose new labels fit their texts far worse than others do.

        One is tested with at least 30 labels and a twentieth of the file's. They fail if their
        agreement with the classifier is significantly below the earlier labels', under 40% of it,
        and over two standard errors below that of the labels of those who pass.

        Args:
            comparison: The new and the earlier labels, with the classifier's predictions.
            is_held: Whether the file has failed another test. The significance level is then 5%
                and not half of `level`. Either is divided equally among those tested.

        Returns:
            A mask of the labels of each one who fails, by name, in alphabetical order. Names that
            differ only in case or spacing are one person.
        """
        names = [label.annotator for label in comparison.delivery.labels]
        key_of = {name: fold(name) for name in set(names)}
        _, firsts, person, sizes = np.unique(
            [key_of[name] for name in names],
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        tested = {
            names[firsts[number]]: person == number
            for number in np.flatnonzero(sizes >= _min_labels_of_a_part(comparison))
            if names[firsts[number]]
        }
        level = _NAMING_LEVEL if is_held else self.level / 2
        failing = {
            name: part
            for name, part in tested.items()
            if comparison.falls_short(part, level / len(tested), _PASSING_SHARE_OF_A_PART)
        }
        others = ~np.any(list(failing.values()), axis=0)
        return {
            name: part
            for name, part in failing.items()
            if comparison.agreement.shortfall_z_score(part, others) > 2
        }


def _min_labels_of_a_part(comparison: DeliveryComparison) -> int:
    """Return the labels that an annotator or a range of rows needs: 30, and 5% of the file's."""
    return max(_MIN_LABELS, len(comparison.delivered) // 20)


def _describe_careless(comparison: DeliveryComparison, careless: dict[str, np.ndarray]) -> _Fault:
    """Name careless annotators, with their percentages of the earlier agreement and the way out.

    Args:
        comparison: The new and the earlier labels, with the classifier's predictions.
        careless: A mask of each one's labels, by name.

    Returns:
        A fault that is about all their labels.
    """
    names = [
        f"{format_names([name])} ({comparison.format_share(part)})"
        for name, part in careless.items()
    ]
    return _Fault(
        f"The labels of {', '.join(names)} hardly follow the texts. To leave them out, "
        "accept the delivery with --exclude.",
        np.any(list(careless.values()), axis=0),
    )


def _check_runs(comparison: DeliveryComparison, level: float) -> _Fault | None:
    """Test whether a stretch of a file's rows was filled with one answer.

    Args:
        comparison: The new and the earlier labels, with the classifier's predictions.
        level: The significance level.

    Returns:
        A fault with the stretch's rows and its answer, or None. People do give one answer twenty
        times in a row, so the stretch needs 30 labels, and either 100 or 5% of the file's.
    """
    run = find_filled_run(comparison.delivered, level)
    if run is None or run.sum() < min(_min_labels_of_a_part(comparison), _LONG_RUN_LABELS):
        return None
    lines = np.array(comparison.delivery.lines)[run]
    answer = comparison.format_answer(comparison.delivered.answers[run][0])
    return _Fault(
        f"From row {lines[0]:,} to {lines[-1]:,}, every item has {answer}. Check that one answer "
        "was not copied down the column.",
        run,
    )


def _check_row_ranges(comparison: DeliveryComparison, level: float) -> _Fault | None:
    """Find a range of a file's rows whose labels fit their texts far worse than others do.

    Each range between two deciles of the rows is tested, if it has at least 30 labels, and from 5%
    to under 85% of the file's. It fails if its agreement with the classifier is both significantly
    below the earlier labels' and under 40% of it. A file that is sorted by label is not tested,
    since its ranges are classes and no longer stretches of work.

    Args:
        comparison: The new and the earlier labels, with the classifier's predictions.
        level: The significance level, which is divided equally among the ranges tested.

    Returns:
        A fault about the failing range that is the most standard errors below the rest of the
        file, if that is more than three. Otherwise None.
    """
    if is_sorted_by_label(comparison.delivered):
        return None
    lines = np.array(comparison.delivery.lines)
    deciles = np.unique(np.quantile(lines, np.linspace(0, 1, 11), method="lower"))
    parts = {}
    for first, last in combinations(deciles, 2):
        part = (lines >= first) & (lines <= last)
        if _min_labels_of_a_part(comparison) <= part.sum() < _MAX_RANGE_SHARE * len(lines):
            parts[first, last] = part
    z_scores = {
        bounds: comparison.agreement.shortfall_z_score(part, ~part)
        for bounds, part in parts.items()
        if comparison.falls_short(part, level / len(parts), _PASSING_SHARE_OF_A_PART)
    }
    if not z_scores:
        return None
    first, last = max(z_scores, key=z_scores.__getitem__)
    if z_scores[first, last] <= 3:
        return None
    return _Fault(
        f"From about row {first:,} to {last:,}, labels follow the texts "
        f"{comparison.format_share(parts[first, last])} as well as usual.",
        parts[first, last],
    )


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
            70% as well in all, or under 40% for an annotator or a range of rows. Also if
            they fill a stretch of rows with one answer, or never use a class that over a quarter of
            their items call for.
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
        check = LabelCheck(
            lambda items: Probe(items, model), level=1e-3, least_share=0.7, least_unused_share=0.25
        )
        reasons = check.reasons_to_hold(delivery, first, later)
        if reasons:
            reasons.append("These row numbers count the new items of the later files.")
    if reasons:
        way_out = f"It is held back. To count it, set {option_name('accept')}."
        raise DeliveryHeld("\n".join([*reasons, way_out]))
