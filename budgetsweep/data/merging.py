"""One dataset from files that were read apart, such as a pilot and a vendor's deliveries."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from budgetsweep.data.annotations import Annotations, MachineLabels, Reading, Tags, Votes
from budgetsweep.data.names import fold
from budgetsweep.errors import InputError


def merge(parts: Mapping[str, Annotations]) -> Annotations:
    """File → its annotations, all with the first one's classes. Items are matched by id."""
    first = next(iter(parts.values()))
    known: dict[str, tuple[int, tuple[str, ...], str]] = {}
    seen: dict[str, str] = {}
    texts: list[tuple[str, ...]] = []
    groups, splits = list[str](), list[str]()
    places = []
    for file, part in parts.items():
        _check_alike(file, part, first)
        if (twin := seen.setdefault(part.digest, file)) != file:
            raise InputError(f"{file} holds the same labels as {twin}. Pass each delivery once.")
        rows = zip(part.ids, part.normal_texts(), *part.texts.values(), strict=True)
        for row, (name, normal, *own) in enumerate(rows):
            if name not in known:
                known[name] = len(texts), normal, file
                texts.append(tuple(own))
                groups.append(part.groups[row] if part.groups else "")
                splits.append(part.splits[row] if part.splits else "train")
            elif known[name][1] != normal:
                raise InputError(
                    f'The id "{name:.40}" has one text in {known[name][2]} and another in {file}. '
                    "Items are matched by id, so give new items ids of their own."
                )
        places.append([known[name][0] for name in part.ids])
    counts = np.zeros((len(texts), len(first.classes)), dtype=np.int64)
    for part, place in zip(parts.values(), places, strict=True):
        counts[place] += part.counts
    votes = _votes(list(parts.values()), places)
    return replace(
        first,
        ids=tuple(known),
        texts=dict(zip(first.texts, zip(*texts, strict=True), strict=True)),
        counts=counts,
        votes=votes if all(part.votes for part in parts.values()) else None,
        some_votes=None if all(part.votes for part in parts.values()) else votes,
        tags=first.tags and _tags(list(parts.values()), places),
        machine=_machine(list(parts.values()), places, len(texts)),
        groups=tuple(groups) if any(groups) else None,
        splits=first.splits and tuple(splits),
        reading=_reading(parts),
    )


def _votes(parts: list[Annotations], places: list[list[int]]) -> Votes | None:
    known = [(part.votes or part.some_votes, own) for part, own in zip(parts, places, strict=True)]
    if not (moved := [votes.moved(np.array(place)) for votes, place in known if votes]):
        return None
    spellings = {fold(name): name for votes in moved[::-1] for name in votes.annotators}
    number = {name: position for position, name in enumerate(spellings)}
    who = [np.array([number[fold(name)] for name in v.annotators])[v.annotator] for v in moved]
    item, label = np.hstack([[votes.item, votes.label] for votes in moved])
    return Votes(item, np.concatenate(who), label, tuple(spellings.values()))


def _tags(parts: list[Annotations], places: list[list[int]]) -> Tags:
    moved = [
        part.tags.moved(np.array(own)) for part, own in zip(parts, places, strict=True) if part.tags
    ]
    people = sorted({name for tags in moved for name in tags.annotators})
    who = [np.array([*map(people.index, tags.annotators), -1])[tags.annotator] for tags in moved]
    item, ticks = (np.concatenate([getattr(tags, n) for tags in moved]) for n in ("item", "ticks"))
    return Tags(moved[0].names, item, ticks, np.concatenate(who), tuple(people))


def _machine(parts: list[Annotations], places: list[list[int]], items: int) -> MachineLabels | None:
    merged = None
    for part, place in zip(parts, places, strict=True):
        if part.machine:
            rows = np.full(items, -1)
            rows[place] = np.arange(len(place))
            own = part.machine.take(rows)
            merged = merged.filled_from(own) if merged else own
    return merged


def _check_alike(file: str, part: Annotations, first: Annotations) -> None:
    if not part.texts or (len(part.fields), len(part.choices)) != (
        len(first.fields),
        len(first.choices),
    ):
        raise InputError(
            f"{file} has the text fields {', '.join(part.texts) or '(none)'}, and the first file "
            f"{', '.join(first.texts) or '(none)'}. Give every file the items' texts."
        )


def _reading(parts: Mapping[str, Annotations]) -> Reading:
    readings = [part.reading for part in parts.values()]
    each = "; ".join(
        f"{file} ({part.reading.layout}, {part.counts.sum():,} labels)"
        for file, part in parts.items()
    )
    notes = [f"The files were read apart, and their items matched by id: {each}."]
    notes += [note for reading in readings for note in reading.notes]
    dropped = sum((Counter(reading.dropped) for reading in readings), Counter())
    return replace(readings[0], dropped=dict(dropped), notes=tuple(dict.fromkeys(notes)))
