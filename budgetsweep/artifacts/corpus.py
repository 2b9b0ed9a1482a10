"""A corpus joins the datasets of one comparison end to end, as a partial-input model sees them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from budgetsweep.artifacts.datasets import visible_fields
from budgetsweep.budgets.simulation import majority_labels
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.data.texts import exact_copy_keys
from budgetsweep.errors import InputError

_NO_LINK = 0


@dataclass(frozen=True, eq=False)
class CorpusPart:
    """One dataset, and where it lies in the corpus.

    Attributes:
        data: The dataset.
        visible_fields: The names of its text fields that the model sees.
        rows: Its items' positions in the corpus, which are consecutive.
    """

    data: Annotations
    visible_fields: tuple[str, ...]
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Corpus:
    """A corpus holds the items of several datasets in one list, with one order of classes.

    Attributes:
        parts: The datasets, in order.
        classes: The classes, as the first dataset names and orders them.
        counts: Items × classes: the labels.
        gold: Each item's majority class, which is what models are trained on.
        texts: The distinct visible texts.
        text_positions: Items × visible fields: where each item's texts are in `texts`. There is
            one column, or one for each option of a multiple-choice task.
        links: Items × fields: a number for each text that ties items together. Items that share a
            number must not be in training and test at once. 0 links nothing.
    """

    parts: list[CorpusPart]
    classes: tuple[str, ...]
    counts: np.ndarray
    gold: np.ndarray
    texts: list[str]
    text_positions: np.ndarray
    links: np.ndarray

    def __len__(self) -> int:
        """Return the number of items in all the datasets together."""
        return len(self.gold)

    @property
    def is_multiple_choice(self) -> bool:
        """Whether an item's visible texts are several options, and not one text."""
        return self.text_positions.shape[1] > 1

    def to_annotations(self, groups: np.ndarray) -> Annotations:
        """Build the dataset for a model that sees only a part of each item.

        Args:
            groups: For each item, the number of the group that it must stay with in a split.

        Returns:
            All items with their visible texts alone, each with its majority as its one label.
        """
        columns = [
            tuple(self.texts[position] for position in positions)
            for positions in self.text_positions.T.tolist()
        ]
        if self.is_multiple_choice:
            options = {f"option {number}": column for number, column in enumerate(columns, 1)}
            texts = {"text": ("",) * len(self), **options}
        else:
            options = {}
            texts = {"text": columns[0]}
        return Annotations.from_counts(
            name=" + ".join(part.data.name for part in self.parts),
            ids=tuple(map(str, range(len(self)))),
            texts=texts,
            classes=self.classes,
            counts=np.eye(len(self.classes), dtype=np.uint8)[self.gold],
            choices=tuple(options),
            groups=tuple(map(str, groups)),
            synthetic=any(part.data.synthetic for part in self.parts),
            uses_families=False,
        )

    def shares_text(self, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        """Find the items that share a linking text with any of some other items.

        A linking text is one that the model sees or, if the corpus was built so, a hidden one such
        as a premise. Case and spacing are ignored, and empty texts link nothing.

        Args:
            rows: The positions of the items to check, such as a test part.
            other_rows: The positions of the items to check against, such as a training part.

        Returns:
            A mask over `rows`.
        """
        is_used = np.zeros(self.links.max() + 1, dtype=bool)
        is_used[self.links[other_rows]] = True
        is_used[_NO_LINK] = False
        return is_used[self.links[rows]].any(axis=1)


def build_corpus(datasets: Sequence[Annotations], field: str | None, group_hidden: bool) -> Corpus:
    """Join datasets of the same task into a corpus. Their classes are matched by name.

    Args:
        datasets: The datasets.
        field: The name or position of the field that the model sees, or None for a pair's second
            field or a multiple-choice task's options.
        group_hidden: Whether items that share a hidden text, such as a premise, must stay on one
            side of a split too. Those that share a visible text always must.

    Returns:
        The corpus: all the items end to end, with their labels in the first dataset's order of
        classes, their visible texts, and which of them share a text.

    Raises:
        InputError: If the datasets differ in task or classes, or a visible field is empty.
    """
    first = datasets[0]
    max_fields = max(len(data.texts) for data in datasets)
    parts: list[CorpusPart] = []
    counts: list[np.ndarray] = []
    gold: list[np.ndarray] = []
    text_positions: list[list[int]] = []
    links: list[list[int]] = []
    position_by_text: dict[str, int] = {}
    link_by_key: dict[Hashable, int] = {None: _NO_LINK}
    for data in datasets:
        visible = visible_fields(data, field)
        parts.append(CorpusPart(data, visible, np.arange(len(data)) + len(text_positions)))
        if len(visible) != len(parts[0].visible_fields):
            raise InputError(
                f"{first.name} and {data.name} are different kinds of task. Measure them apart."
            )
        class_order = _match_classes(data, first)
        counts.append(data.counts[:, class_order])
        gold.append(np.argsort(class_order)[majority_labels(data, data.counts, 0)])
        for texts in _visible_texts(data, visible, class_order):
            text_positions.append(
                [position_by_text.setdefault(text, len(position_by_text)) for text in texts]
            )
        for keys in _link_keys(data, visible, group_hidden, max_fields):
            links.append([link_by_key.setdefault(key, len(link_by_key)) for key in keys])
    return Corpus(
        parts,
        first.classes,
        counts=np.concatenate(counts),
        gold=np.concatenate(gold),
        texts=list(position_by_text),
        text_positions=np.array(text_positions),
        links=np.array(links),
    )


def _match_classes(data: Annotations, first: Annotations) -> list[int]:
    """Match one dataset's classes to another's by name, ignoring case and spacing.

    Args:
        data: The dataset whose classes are looked up.
        first: The dataset whose order of classes counts.

    Returns:
        For each of `first`'s classes, its position among those of `data`.

    Raises:
        InputError: If the two do not have the same classes.
    """
    names = [fold(name) for name in data.classes]
    first_names = [fold(name) for name in first.classes]
    if sorted(names) != sorted(first_names):
        raise InputError(
            f"{first.name} has the classes {', '.join(first.classes)}, but {data.name} has "
            f"{', '.join(data.classes)}. Give them the same names with data.label_map "
            "(--label-map), or list them all with data.classes (--classes)."
        )
    return [names.index(name) for name in first_names]


def _visible_texts(
    data: Annotations, visible: tuple[str, ...], class_order: list[int]
) -> Iterator[tuple[str, ...]]:
    """Gather the texts of each item that the classifier is allowed to see.

    Args:
        data: The dataset.
        visible: The name of one text field, or those of a multiple-choice task's options.
        class_order: The positions of the dataset's classes in the order wanted. Options are put
            into it.

    Returns:
        An iterator with a tuple of texts for each item.

    Raises:
        InputError: If all of those texts are empty, in every item.
    """
    fields = [visible[position] for position in class_order] if len(visible) > 1 else [visible[0]]
    columns = [data.texts[name] for name in fields]
    if not any(map(any, columns)):
        raise InputError(f"{data.name}: {', '.join(visible)} is empty. Name another field.")
    return zip(*columns, strict=True)


def _link_keys(
    data: Annotations, visible: tuple[str, ...], group_hidden: bool, width: int
) -> Iterator[list[tuple[bool, str] | None]]:
    """Yield each item's keys, so that items which share a key can be kept on one side of a split.

    Args:
        data: The dataset.
        visible: The names of the text fields that the classifier sees.
        group_hidden: Whether the other fields give keys too.
        width: The length to which each list is filled up with None.

    Yields:
        A list per item. A key is (whether the field is visible, the text without case and spacing),
        so a visible text never matches a hidden one. None stands for an empty text.
    """
    fields = [name for name in data.texts if group_hidden or name in visible]
    for texts in exact_copy_keys(data, fields):
        keys = [
            (name in visible, text) if text else None
            for name, text in zip(fields, texts, strict=True)
        ]
        yield keys + [None] * (width - len(keys))
