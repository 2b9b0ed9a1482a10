"""The datasets of one comparison, end to end, as a partial-input model sees them."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep.budgets.simulation import majority_labels
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.data.texts import exact_copy_keys, partial_input_fields
from budgetsweep.errors import InputError
from budgetsweep.loading import load
from budgetsweep.readers.reading import log_reading

CLEAN_DATASET = "dataset.jsonl"
"""What `validate` writes. It goes by the name of its folder."""


@dataclass(frozen=True, eq=False)
class Part:
    """One dataset, and where it lies in the corpus."""

    data: Annotations
    visible: tuple[str, ...]
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Corpus:
    parts: list[Part]
    classes: tuple[str, ...]
    counts: np.ndarray
    gold: np.ndarray
    """The majority label, which is what models are trained on."""
    texts: list[str]
    """The distinct visible texts."""
    shown: np.ndarray
    """Items × positions in `texts`: one, or one for each option of a multiple-choice task."""
    links: np.ndarray
    """Items × numbers of texts. Items that share one must not be in training and test at once.
    0 links nothing."""

    def __len__(self) -> int:
        return len(self.gold)

    @property
    def has_options(self) -> bool:
        return self.shown.shape[1] > 1

    def as_items(self, groups: np.ndarray) -> Annotations:
        """The visible texts, each with its majority as its one label."""
        columns = [tuple(self.texts[n] for n in column) for column in self.shown.T.tolist()]
        options = {f"option {n}": own for n, own in enumerate(columns, 1) if self.has_options}
        return Annotations.from_counts(
            name=" + ".join(part.data.name for part in self.parts),
            ids=tuple(map(str, range(len(self)))),
            texts={"text": ("",) * len(self) if options else columns[0], **options},
            classes=self.classes,
            counts=np.eye(len(self.classes), dtype=np.uint8)[self.gold],
            choices=tuple(options),
            groups=tuple(map(str, groups)),
            synthetic=any(part.data.synthetic for part in self.parts),
        )

    def overlaps(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Which of the `test` rows share a text with a `train` row."""
        seen = np.zeros(self.links.max() + 1, dtype=bool)
        seen[self.links[train]] = True
        seen[0] = False
        return seen[self.links[test]].any(axis=1)


def read(sources: Sequence[Any], reading: dict[str, Any]) -> list[Annotations]:
    """`load`, saying what was left out, and sorted so that row order cannot change a result."""
    return [*map(_checked, _named_apart([load(one, **reading) for one in sources], sources))]


def _checked(data: Annotations) -> Annotations:
    log_reading(data)
    data.refuse_tags("`artifacts`")
    if not data.texts:
        raise InputError(f"{data.name} has no texts. Name them with data.text (--text).")
    if not data.counts.any(axis=1).all() or data.counts.any(axis=0).sum() < 2:
        raise InputError(f"{data.name} needs two classes or more, and a label for every item.")
    return data.sorted()


def visible_fields(data: Annotations, field: str | None) -> tuple[str, ...]:
    """`field` may be a position, since datasets call the same field by different names."""
    positions = {str(number): name for number, name in enumerate(data.texts, 1)}
    if field is not None and field not in data.texts:
        field = positions.get(str(field), field)
    return partial_input_fields(data, field)


def _named_apart(datasets: Sequence[Annotations], sources: Sequence[Any]) -> list[Annotations]:
    """Files such as a/train.tsv and b/train.tsv are called after their folders."""
    paths = [Path(s).absolute() if isinstance(s, str | os.PathLike) else None for s in sources]
    names = [
        path.parent.name if path and path.name == CLEAN_DATASET else data.name
        for data, path in zip(datasets, paths, strict=True)
    ]
    for form in ("{0.parent.name}", "{0.parent.name}/{0.name}"):
        names = [
            form.format(path) if path and path.exists() and names.count(name) > 1 else name
            for name, path in zip(names, paths, strict=True)
        ]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f'Two datasets are called "{repeated[0]}". Give each once; in Python, name them as '
            'in load(frame, name="first").'
        )
    return [replace(data, name=name) for data, name in zip(datasets, names, strict=True)]


def gather(datasets: Sequence[Annotations], field: str | None, group_hidden: bool) -> Corpus:
    first = datasets[0]
    parts, counts, gold = [], [], []
    shown: list[list[int]] = []
    links: list[list[int]] = []
    texts: dict[str, int] = {}
    numbers: dict[Hashable, int] = {None: 0}
    width = max(len(data.texts) for data in datasets)
    for data in datasets:
        visible = visible_fields(data, field)
        parts.append(Part(data, visible, np.arange(len(data)) + len(shown)))
        if len(visible) != len(parts[0].visible):
            raise InputError(
                f"{first.name} and {data.name} are different kinds of task. Measure them apart."
            )
        order = _class_order(data, first)
        counts.append(data.counts[:, order])
        gold.append(np.argsort(order)[majority_labels(data, data.counts, 0)])
        columns = [data.texts[visible[n]] for n in (order if len(visible) > 1 else [0])]
        if not any(map(any, columns)):
            raise InputError(f"{data.name}: {', '.join(visible)} is empty. Name another field.")
        shown += [
            [texts.setdefault(text, len(texts)) for text in row]
            for row in zip(*columns, strict=True)
        ]
        linked = [name for name in data.texts if group_hidden or name in visible]
        for row in exact_copy_keys(data, linked):
            keys = [(n in visible, t) if t else None for n, t in zip(linked, row, strict=True)]
            keys += [None] * (width - len(keys))
            links.append([numbers.setdefault(key, len(numbers)) for key in keys])
    labels = np.concatenate(counts), np.concatenate(gold)
    return Corpus(parts, first.classes, *labels, list(texts), np.array(shown), np.array(links))


def _class_order(data: Annotations, first: Annotations) -> list[int]:
    own, wanted = [*map(fold, data.classes)], [*map(fold, first.classes)]
    if sorted(own) != sorted(wanted):
        raise InputError(
            f"{first.name} has the classes {', '.join(first.classes)}, but {data.name} has "
            f"{', '.join(data.classes)}. Give them the same names with data.label_map "
            "(--label-map), or list them all with data.classes (--classes)."
        )
    return [own.index(name) for name in wanted]
