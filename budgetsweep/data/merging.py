"""Files that had to be read apart are merged into one dataset here, with items matched by id."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from budgetsweep.data.annotations import Annotations, Reading
from budgetsweep.data.labels import LabelTable, MachineLabels
from budgetsweep.data.spelling import fold
from budgetsweep.data.texts import exact_copy_keys
from budgetsweep.errors import InputError


def merge(parts: Mapping[str, Annotations]) -> Annotations:
    """Merge datasets, and add up the labels of items that have the same id.

    Args:
        parts: Each file's annotations under its name. All have the first one's classes.

    Returns:
        One dataset, with the items in the order in which they first appear. An item's texts, group
        and split are those of the first file that has it, and its machine label is the first that
        any file gives.

    Raises:
        InputError: If two files hold the same items and counts, one has no texts or another number
            of text fields than the first, or an id has texts that differ beyond case and spacing.
    """
    first = next(iter(parts.values()))
    seen: dict[str, tuple[int, tuple[str, ...], str]] = {}  # id → position, text key and file
    file_with_digest: dict[str, str] = {}
    texts: list[tuple[str, ...]] = []
    groups, splits = list[str](), list[str]()
    positions = []
    for file, part in parts.items():
        _check_same_fields(file, part, first)
        twin = file_with_digest.setdefault(part.digest, file)
        if twin != file:
            raise InputError(f"{file} holds the same labels as {twin}. Pass each delivery once.")
        rows = zip(part.ids, exact_copy_keys(part), *part.texts.values(), strict=True)
        for row, (item_id, key, *item_texts) in enumerate(rows):
            if item_id not in seen:
                seen[item_id] = len(texts), key, file
                texts.append(tuple(item_texts))
                groups.append(part.groups[row] if part.groups else "")
                splits.append(part.splits[row] if part.splits else "train")
            elif seen[item_id][1] != key:
                raise InputError(
                    f'The id "{item_id:.40}" has one text in {seen[item_id][2]} and another in '
                    f"{file}. Items are matched by id, so give new items ids of their own."
                )
        positions.append(np.array([seen[item_id][0] for item_id in part.ids]))

    positioned_parts = list(zip(parts.values(), positions, strict=True))
    merged = replace(
        first,
        ids=tuple(seen),
        texts=dict(zip(first.texts, zip(*texts, strict=True), strict=True)),
        labels=LabelTable.concatenate(
            [part.labels.by_people.renumber_items(rows) for part, rows in positioned_parts]
        ),
        groups=tuple(groups) if any(groups) else None,
        splits=first.splits and tuple(splits),
        reading=_merged_reading(parts),
    )
    return merged.with_machine(*_merged_machines(positioned_parts, len(merged)))


def _merged_machines(
    positioned_parts: list[tuple[Annotations, np.ndarray]], items: int
) -> list[MachineLabels]:
    """Give each merged item each machine's label from the first file that has one for it.

    Args:
        positioned_parts: Each file's dataset, with the position of each of its items in the merged
            one.
        items: The number of items in the merged dataset.

    Returns:
        The labels of each machine that any file has.
    """
    merged: dict[str, MachineLabels] = {}
    for part, positions in positioned_parts:
        rows = np.full(items, -1)
        rows[positions] = np.arange(len(part))
        for name, labels in part.machines.items():
            earlier, machine = merged.get(fold(name)), labels.take(rows)
            merged[fold(name)] = earlier.filled_from(machine) if earlier else machine
    return list(merged.values())


def _check_same_fields(file: str, part: Annotations, first: Annotations) -> None:
    """Check that a file has texts, in as many fields and choices as the first file.

    Args:
        file: The file's name, for the message.
        part: That file's dataset.
        first: The first file's dataset. Its fields may have other names.

    Raises:
        InputError: If the file has no texts, or either number differs.
    """
    is_alike = len(part.fields) == len(first.fields) and len(part.choices) == len(first.choices)
    if not (part.texts and is_alike):
        raise InputError(
            f"{file} has the text fields {', '.join(part.texts) or '(none)'}, and the first file "
            f"{', '.join(first.texts) or '(none)'}. Give every file the items' texts."
        )


def _merged_reading(parts: Mapping[str, Annotations]) -> Reading:
    """Combine the records of how several files were read.

    Args:
        parts: Each file's dataset under the file's name.

    Returns:
        A record with the first file's layout and columns, and the sums of what was left out. Its
        notes are a new one that lists the files, and then each distinct note of theirs.
    """
    readings = [part.reading for part in parts.values()]
    each = "; ".join(
        f"{file} ({part.reading.layout}, {part.counts.sum():,} labels)"
        for file, part in parts.items()
    )
    notes = [f"The files were read separately, and their items matched by id: {each}."]
    notes += [note for reading in readings for note in reading.notes]
    dropped = sum((Counter(reading.dropped) for reading in readings), Counter())
    unused = dict.fromkeys(name for reading in readings for name in reading.unused)
    return replace(
        readings[0], dropped=dict(dropped), notes=tuple(dict.fromkeys(notes)), unused=tuple(unused)
    )
