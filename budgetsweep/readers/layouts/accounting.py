"""The last step of a reading: whatever it leaves unexplained in the file is asked about."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.counts import class_of
from budgetsweep.readers.layouts.machine import named_like_machines
from budgetsweep.readers.layouts.roles import Roles, count_distinct, is_bookkeeping, joint_codes
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names

_FEWEST_ITEMS, _FEW_CLASSES = 10, 10
_NO_ANSWER = re.compile(r"\?+|skip(ped)?|todo|tbd")


def check(table: Table, roles: Roles, spec: DataSource, data: Annotations) -> None:
    unused = [
        n
        for n in roles.unassigned_columns(table)
        if table[n].filled_values and not is_bookkeeping(n)
    ]
    of_one_class = _of_options, _of_rows, _of_lists, _of_columns, _of_classes, _of_strays
    doubts = _of_texts, *(() if data.tags else (*of_one_class, _of_repeats, _of_agreement))
    for doubt in doubts:
        for question in doubt(table, roles, spec, data, unused):
            raise InputError(f"{table.origin}: {question}")


def _of_texts(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> Iterator[str]:
    if spec.texts or not roles.text:
        return
    text, some = table[roles.text[0]], range(0, len(table), len(table) // 200 + 1)
    for name in () if spec.text else unused:
        whole = table[name]
        starts = [text[n].rstrip(".… ") for n in some]
        longer = [
            own in whole[n] and len(whole[n]) > len(own) + 8
            for n, own in zip(some, starts, strict=True)
            if own
        ]
        holds = [own in whole[n] for n, own in zip(some, starts, strict=True) if own and whole[n]]
        fills = table.dropped["no text"] > len(table) / 3 and whole.is_blank().mean() < 0.1
        if cells.is_prose(whole) and (fills or (np.mean(longer) > 0.2 and np.mean(holds) > 0.9)):
            yield (
                f'"{roles.text[0]}" was taken for the text, but "{name}" has more of it. Set '
                f"{option_name('text')} to '{name}', or to '{','.join(roles.text)}'."
            )
    if (lost := table.dropped["no text"]) > max(len(table) / 5, _FEWEST_ITEMS):
        yield (
            f"{lost:,} of {len(table):,} rows have a label and no text. Fill it in, as under "
            f"merged cells, or set {option_name('skip')} to '{roles.text[0]}=' to leave them out."
        )


def _of_options(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> Iterator[str]:
    if spec.total and roles.layout != "counts":
        yield (
            f"{option_name('total')} is for counts or shares, and this is the {roles.layout} "
            "layout. "
            f"Remove it, or set {option_name('layout')}."
        )


def _of_rows(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> Iterator[str]:
    """Rows without a label are often just not done yet, but then nothing is written in them."""
    is_empty = np.logical_and.reduce([table[name].is_blank() for name in roles.label])
    if (
        table.dropped["no label"] - is_empty.sum() > len(table) / 5
        and spec.multi_label is not False
    ):
        yield (
            f"{table.dropped['no label']:,} of {len(table):,} rows have nothing but zeros or empty "
            f"lists. If people ticked any number of tags, set {option_name('multi_label')}, and "
            "for "
            f"counts {option_name('total')}. If nobody labelled those rows, remove them."
        )
    for name in unused if is_empty.mean() > 0.1 and not spec.label else ():
        is_filled = ~table[name].is_blank()
        if cells.is_categorical(table[name]) and (is_filled == is_empty).mean() > 0.95:
            yield (
                f'"{name}" is filled just where {format_names(roles.label)} is empty, so it may '
                "hold "
                "labels "
                f"too. Give both columns one name, or name the labels with {option_name('label')}."
            )


def _of_lists(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> Iterator[str]:
    """One label per item may only sum up those in a list, however deep they lie in it."""
    if spec.label or data.counts.sum() > 1.5 * len(data) or cells.is_numeric(table[roles.label[0]]):
        return
    quoted = re.compile(f"[\"']({'|'.join(map(re.escape, data.classes))})[\"']\\s*[,}}\\]]", re.I)
    for name in unused:
        times = [len(quoted.findall(cell)) for cell in table[name].filled_values[:200]]
        if len(times) > 1 and cells.is_structured(table[name]) and np.mean(times) > 1.5:
            yield (
                f'"{name}" holds several labels per item, and was not read. Set '
                f"{option_name('label')} "
                f"to '{name}', or to '{roles.label[0]}'."
            )


def _of_columns(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> Iterator[str]:
    """A column that has the same values as the labels, and follows them, is somebody's answers."""
    if spec.label or roles.layout not in ("long", "wide"):
        return
    own, item = [table[name].map(cells.label_key) for name in roles.label], roles.item_columns
    words = {word for column in own for word in column.filled_values}
    if len(counted := [n for n in unused if cells.label_key(class_of(n)) in words]) > 1:
        yield (
            f"{format_names(counted)} are named after the classes, and were not read. If they "
            "count "
            f"labels, set {option_name('label')} to '{','.join(counted)}', and otherwise to "
            f"'{','.join(roles.label)}'."
        )
    for name in unused:
        theirs, key = cells.vocabulary(table[name]), names.name_key(names.leaf_name(name))
        is_summary = names.AGGREGATE.fullmatch(key) or re.search("major|gold|pred|model", key)
        if (
            len(theirs & words) < max(2, 0.6 * len(theirs))
            or is_summary
            or named_like_machines([name])
        ):
            continue
        other, rows = table[name].map(cells.label_key), np.arange(len(table))
        is_steady = bool(item) and count_distinct(table, [*item, name]) == count_distinct(
            table, item
        ) < len(table)
        follows = max(_kappa(column, other, rows) for column in own)
        is_worded = not cells.is_numeric(table[name])
        if is_steady or (follows == 1 and roles.layout == "long") or _is_majority(own, other):
            continue
        if follows > 0.15 + 2 / len(table) ** 0.5 or (
            is_worded and not words <= {"yes", "no", "true", "false"}
        ):
            both = ",".join([name, *roles.label])
            wide = f"to '{both}' if each column is an annotator, " * (not roles.annotator)
            yield (
                f'"{name}" holds the same values as {format_names(roles.label, 3)}, and was not '
                "read. "
                "Set "
                f"{option_name('label')} to '{name}' if it alone has the answers, {wide}or to "
                f"'{','.join(roles.label)}'."
            )


def _of_classes(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> Iterator[str]:
    if spec.classes or roles.layout == "counts":
        return
    for mark in "#|;,/+&- ":
        lists = [[part.strip() for part in name.split(mark)] for name in data.classes]
        parts = {part for own in lists for part in own}
        joined = sum(len(own) > 1 for own in lists)
        twice = any(len(set(own)) < len(own) for own in lists)
        if (
            joined > 2
            and all(parts)
            and (twice if mark in "- " else True)
            and len(parts) < 0.7 * len(lists)
        ):
            example = max(data.classes, key=lambda name: name.count(mark))
            yield (
                f'classes such as "{example:.60}" look like joined answers. Set '
                f"{option_name('layout')} "
                "to "
                f"lists if they are several people's, or {option_name('multi_label')} if they are "
                "one "
                f"person's tags. If they are classes, list them in {option_name('classes')}."
            )


def _of_strays(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> Iterator[str]:
    """Rare classes that are a common one with a slip or a remark, or no answer at all."""
    totals = dict(zip(data.classes, data.counts.sum(axis=0), strict=True))
    rare = [name for name in totals if totals[name] < 0.05 * max(totals.values())]
    common = {fold(name): name for name in totals if name not in rare}
    if spec.classes or roles.layout == "counts" or len(common) > _FEW_CLASSES:
        return
    rules = []
    for name in rare:
        stem = re.split(r"\s*[?(!*]|\s+-\s", key := fold(name))[0]
        like = get_close_matches(stem, common, 1, 0.85) * (not re.search(r"\d", key))
        if like or _NO_ANSWER.fullmatch(key):
            rules.append(f"{name}={common[like[0]] if like else ''}")
    if rules:
        yield (
            f"some rare classes look like slips, remarks or gaps. Set {option_name('label_map')} "
            "to "
            f"'{','.join(rules)}', or list all that are classes in {option_name('classes')}."
        )


def _of_repeats(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> Iterator[str]:
    """A column whose values seldom meet twice in an item names people, of whom some did."""
    if roles.layout != "long" or roles.annotator or spec.duplicates or not roles.item_columns:
        return
    item = joint_codes([table[name] for name in roles.item_columns])
    for name in unused:
        codes = table[name].codes
        shares, depths = np.bincount(codes) / len(codes), np.bincount(item)
        by_chance = (shares @ shares) * (depths @ (depths - 1)) / 2
        twice = len(table) - count_distinct(table, [*roles.item_columns, name])
        if twice and by_chance > 30 + 3 * twice and depths.mean() < 2 * len(shares):
            yield (
                f'"{name}" seems to name annotators, who gave {twice:,} answers twice. Set '
                f"{option_name('annotator')} to '{name}', or {option_name('duplicates')} to keep."
            )


def _of_agreement(
    table: Table, roles: Roles, spec: DataSource, data: Annotations, unused: list[str]
) -> Iterator[str]:
    """People may really agree no more than by chance, so it takes a second sign."""
    repeated = data.counts[data.counts.sum(axis=1) > 1][:5_000].astype(float)
    if len(repeated) < _FEWEST_ITEMS:
        return
    depth, shares = repeated.sum(axis=1), repeated.sum(axis=0) / repeated.sum()
    agreeing, chance = (
        ((repeated * (repeated - 1)).sum(axis=1) / (depth * (depth - 1))).mean(),
        shares @ shares,
    )
    if agreeing - chance > 0.1 * (1 - chance):
        return
    said = "annotators would agree no more than by chance."
    is_binary = set(data.classes) == {"0", "1"}
    if (
        roles.layout == "lists"
        and is_binary
        and not (spec.layout or roles.annotator)
        and not np.ptp(depth)
    ):
        yield (
            f'{said} If "{roles.label[0]}" has a 0 or 1 for each tag, set '
            f"{option_name('multi_label')}; "
            "if for each "
            f"annotator, set {option_name('layout')} to lists."
        )
    if roles.layout == "wide" and not agreeing and len(repeated) > 2 * _FEWEST_ITEMS:
        yield (
            f"no item has the same label twice in {format_names(roles.label, 3)}, so these may be "
            f"people's names or tags. Name the labels' columns with {option_name('label')}, or set "
            f"{option_name('multi_label')}."
        )
    if (
        roles.layout == "wide"
        and is_binary
        and not (spec.layout or spec.label)
        and agreeing < chance - 0.1
    ):
        yield (
            f"{said} If each column is a tag, set {option_name('multi_label')}; if a person, "
            f"{option_name('layout')} to wide."
        )
    if roles.layout == "long" and roles.item_columns and not (spec.id or spec.annotator):
        for name in unused:
            size = len(table[name].filled_values)
            cell = joint_codes([table[own] for own in (*roles.item_columns, name)])
            is_grid = 1 < size <= 100 and cell.max() + 1 > 0.9 * size * len(data)
            if (
                is_grid
                and not names.ANY_ID.fullmatch(name)
                and not re.search(r"\d", "".join(table[name].filled_values))
            ):
                yield (
                    f'{said} Each item has a row for each "{name}". If those are tags, set '
                    f"{option_name('multi_label')}, or read one with {option_name('skip')} "
                    f"'{name}!={table[name].filled_values[0]}'. If they are people, name that "
                    "column with "
                    f"{option_name('annotator')}."
                )


def _kappa(one: Column, other: Column, rows: np.ndarray) -> float:
    rows = rows[~one.is_blank() & ~other.is_blank()][:20_000]
    ours, theirs = np.array(one.cells(rows)), np.array(other.cells(rows))
    chance = sum((ours == word).mean() * (theirs == word).mean() for word in set(ours))
    return (
        float(((ours == theirs).mean() - chance) / (1 - chance)) if len(rows) and chance < 1 else 0
    )


def _is_majority(columns: list[Column], other: Column) -> bool:
    rows = [[column[n] for column in columns] for n in range(min(len(other.codes), 500))]
    agrees = [own.count(other[n]) == max(map(own.count, own)) for n, own in enumerate(rows)]
    has_splits = sum(len(set(own)) > 1 for own in rows) >= 30
    return len(columns) > 2 and has_splits and all(agrees)
