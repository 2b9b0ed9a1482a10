"""Multi-label layouts. Each is brought to a list of ticked tags per answer."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.layouts.counts import class_of
from budgetsweep.readers.layouts.items import find_items
from budgetsweep.readers.layouts.marks import RawLabels
from budgetsweep.readers.layouts.roles import (
    Roles,
    columns_named,
    count_distinct,
    guess_id,
    is_bookkeeping,
)
from budgetsweep.readers.limits import MAX_CLASSES, MAX_LABELS
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, format_names

_TICKS = dict.fromkeys(("true", "yes", "y", "x", "✓", "✔", "on", "checked", "accept"), 1.0)
_TICKS |= dict.fromkeys(("false", "no", "n", "off", "unchecked", "reject", "-"), 0.0)
_NO_TICK = {"", "none", "no tags", "no label", "-", "nan", "n/a", "null"}
_NAMES = ("tags", "tag", "categories", "category", "topics", "topic", "emotions", *names.LABEL)


class Answer(NamedTuple):
    row: int
    who: str
    tags: list[str]


def from_tags(table: Table, roles: Roles, spec: DataSource) -> tuple[RawLabels, bool]:
    """Fills in the roles. Also says whether the table could be nothing but multi-label."""
    free = roles.unassigned_columns(table)
    people = columns_named(free, names.ANNOTATOR + names.PERSON + names.ANNOTATORS)
    totals = [
        n for n in free if names.TOTAL.fullmatch(names.name_key(n)) and cells.is_numeric(table[n])
    ]
    roles.annotator = roles.annotator or next((n for n in people if table[n].filled_values), None)
    roles.total = roles.total or (None if spec.total else next(iter(totals), None))
    aside = {*people, *totals, *columns_named(free, names.ID + names.MEDIA)}
    free = [
        n
        for n in free
        if n not in aside and not is_bookkeeping(n) and not names.ANY_ID.fullmatch(n)
    ]
    roles.layout = "lists"
    guess_id(table, roles)
    reader, given = _Reader(table, roles, spec), roles.label
    numeric = [name for name in given or free if reader.is_count(name)]
    listing = given or columns_named(free, _NAMES)[:1]
    if numeric and (question := reader.question([n for n in free if n not in numeric])):
        roles.label, answers = [question, *numeric], reader.by_question(question, numeric)
    elif len(numeric) > 1 and not (listing and cells.is_structured(table[listing[0]])):
        roles.label, answers = numeric, reader.by_column(numeric)
    else:
        turns = [
            n
            for n in free
            if any(
                p.fullmatch(names.name_key(n)) for p in (names.LABEL_COLUMN, names.ANNOTATOR_COLUMN)
            )
        ]
        lists = [n for n in free if cells.is_structured(table[n]) or cells.is_categorical(table[n])]
        roles.label = given or (turns if len(turns) > 1 else listing or lists)
        if len(roles.label) != 1 and not (given or len(turns) > 1):
            raise InputError(
                f"{table.origin}: it is unclear which of {format_names(free, 30) or 'its columns'} "
                "hold "
                f"the tags. Name them with {option_name('label')}."
            )
        answers = reader.by_cell(roles.label)
    return reader.marks(answers), reader.is_certain


def from_export(
    table: Table, roles: Roles, spec: DataSource, tag: str | None
) -> tuple[RawLabels, bool]:
    reader = _Reader(table, roles, spec)
    if tag:
        return reader.marks(reader.by_question(tag, roles.label)), True
    marks = reader.marks(reader.by_cell(roles.label, is_export=True))
    return marks, _are_often_several(marks.label.mask_where(lambda own: len(json.loads(own)) > 1))


def expand_tag_sets(marks: RawLabels) -> tuple[RawLabels, np.ndarray]:
    """The ticks of each distinct answer, as if each were a label, and which answer has it."""
    sets = list(map(json.loads, marks.label.values))
    answer = np.repeat(np.arange(len(sets)), [len(own) for own in sets])
    first = np.unique(marks.label.codes, return_index=True)[1]
    ticks = Column.from_cells([tag for own in sets for tag in own])
    times = np.bincount(marks.label.codes)[answer]
    return RawLabels(marks.row[first][answer], ticks, None, times, marks.declared_classes), answer


class _Reader:
    def __init__(self, table: Table, roles: Roles, spec: DataSource) -> None:
        self._table, self._roles, self._spec = table, roles, spec
        self._columns = roles.text + roles.choices + [roles.id or ""] * bool(roles.id)
        self._who = table[roles.annotator].cells() if roles.annotator else [""] * len(table)
        self._total = None
        if roles.total or spec.total:
            number = np.full(len(table), cells.parse_number(spec.total or "") or 0)
            self._total = cells.as_numbers(table[roles.total]) if roles.total else number
            if not 0 <= self._total.sum() <= MAX_LABELS / 20 or (self._total % 1).any():
                raise InputError(
                    f"{table.origin}: {option_name('total')} should be each item's number of "
                    "answers."
                )
        self._declared: list[str] = []
        self.is_certain = False

    def marks(self, answers: Iterable[Answer]) -> RawLabels:
        if not (found := list(answers)):
            raise InputError(
                f"{self._table.origin} holds no answers. Check {option_name('label')}."
            )
        rows, people, sets = zip(*found, strict=True)
        label = Column.from_texts([json.dumps(sorted(set(own))) for own in sets])
        who = Column.from_texts(people) if any(people) else None
        return RawLabels(
            np.array(rows), label, who, declared_classes=tuple(self._declared), are_tag_sets=True
        )

    def is_count(self, name: str) -> bool:
        column = self._table[name]
        if not 0 < len(column.filled_values) <= 200:
            return False
        values = np.nan_to_num(self._numbers(name, gap=0), nan=-1, posinf=-1, neginf=-1)
        most = 100 if self._total is None else self._total.max()
        fits = (values % 1 == 0) & (values >= 0) & (values <= most)
        # A stray cell is asked about later, and must not make the whole tag vanish.
        return bool(
            fits[~column.is_blank()].mean() > 0.9 and (0 in values or values[fits].max() == 1)
        )

    def question(self, free: list[str]) -> str | None:
        """The column that says which tag a row is about."""
        table, item = self._table, self._columns
        items = count_distinct(table, item) if item else len(table)
        for name in free:
            size = len(table[name].filled_values)
            if (
                item
                and 1 < size <= MAX_CLASSES
                and count_distinct(table, [*item, name]) > 0.6 * items * size
            ):
                return name
        return None

    def by_question(self, question: str, columns: list[str]) -> Iterator[Answer]:
        """A row per item and tag, with one answer, a column per person, or a count of yeses."""
        table, items, spelt = self._table, self._items(), dict[str, str]()
        asked = table[question].map(lambda tag: spelt.setdefault(cells.label_key(tag), tag)).cells()
        self._declared = list(dict.fromkeys(asked))
        found, turns = dict[Hashable, tuple[Answer, set[str]]](), Counter[Hashable]()
        values = self._values(columns)
        for row, (item, tag) in enumerate(zip(items, asked, strict=True)):
            given = list(
                zip(columns if columns[1:] else [self._who[row]], values[row], strict=True)
            )
            if self._total is not None and not columns[1:]:
                size, shift = int(self._total[row]), self._declared.index(tag)
                given = [("", (n + shift) % size < values[row, 0]) for n in range(size)]
            for who, ticked in given:
                if not np.isnan(ticked):
                    turns[item, tag, who] += 1
                    answer, seen = found.setdefault(
                        (item, who, turns[item, tag, who]), (Answer(row, who, []), set())
                    )
                    seen.add(tag)
                    answer.tags.extend([tag] * bool(ticked))
        for answer, seen in found.values():
            if lacking := [tag for tag in self._declared if tag not in seen]:
                raise InputError(
                    f"{table.describe_row(answer.row)}: this answer says nothing of "
                    f'"{lacking[0]}", and each '
                    f"must cover all tags. To read one tag alone, set {option_name('skip')} to "
                    f"'{question}!={lacking[0]}'."
                )
            yield answer

    def by_column(self, columns: list[str]) -> Iterator[Answer]:
        """A column per tag, or per tag and person."""
        values = self._values(columns)
        if (grid := _grid(columns, values)) and self._total is None:
            self.is_certain = True
        else:
            grid = {"": {class_of(name): place for place, name in enumerate(columns)}}
            self.is_certain = any(self._who) and _are_often_several(np.nansum(values, axis=1) > 1)
        self._declared = list(next(iter(grid.values())))
        for row, own in enumerate(values.tolist()):
            for person, places in grid.items():
                counts = {tag: own[place] for tag, place in places.items()}
                if all(count != count for count in counts.values()):
                    continue
                size = 1 if self._total is None else int(self._total[row])
                for turn in range(size):  # counts do not say who ticked what, so they are dealt out
                    ticked = [t for n, (t, c) in enumerate(counts.items()) if (turn + n) % size < c]
                    yield Answer(row, person or self._who[row], ticked)

    def by_cell(self, columns: list[str], is_export: bool = False) -> Iterator[Answer]:
        """Cells that list tags: one answer each, or a list of answers."""
        table, found = self._table, []
        parsed = {name: self._parsed(table[name]) for name in columns}
        says_none = any(
            cell and not any(own for _, own in parsed[n][cell])
            for n in columns
            for cell in table[n].values
        )
        for name in columns:
            for row, cell in enumerate(table[name].cells()):
                answers = parsed[name][cell] if cell or not (says_none and not is_export) else []
                people = (
                    cells.parse_collection(self._who[row], ",")
                    if len(answers) > 1 or self._who[row][:1] == "["
                    else [self._who[row]]
                )
                if people and len(people) != len(answers) and answers:
                    raise InputError(
                        f"{table.describe_row(row)}: answers and annotators differ in number. Make "
                        "them "
                        "match."
                    )
                for turn, (who, tags) in enumerate(answers):
                    who = (
                        name
                        if columns[1:]
                        else who or (cell_to_text(people[turn]) if people else "")
                    )
                    found.append(Answer(row, who, tags))
        if (
            columns[1:]
            and not says_none
            and self._total is None
            and any(table[n].is_blank().any() for n in columns)
        ):
            raise InputError(
                f"{table.origin}: an empty cell could be an answer with no tick, or no answer. "
                f"Give each item's number of answers with {option_name('total')}, or write none "
                "where "
                "nothing was ticked."
            )
        several = any(len(answer.tags) > 1 for answer in found)
        is_named = all(answer.who for answer in found) and not columns[1:]
        self.is_certain |= is_named and _are_often_several([len(own.tags) > 1 for own in found])
        if not (columns[1:] or several or self.is_certain) and self._columns:
            found = self._from_ticks(found)
        yield from self._padded(found)

    def _from_ticks(self, rows: list[Answer]) -> list[Answer]:
        """Rows with one tag each, of which an item's by one person are one answer."""
        items, merged = self._items(), dict[Hashable, Answer]()
        is_anonymous = not any(answer.who for answer in rows)
        seen = Counter((items[answer.row], tag) for answer in rows for tag in answer.tags)
        if (
            is_anonymous
            and self._total is None
            and (max(seen.values(), default=0) > 1 or self._spec.layout == "long")
        ):
            return rows  # a tag twice takes two people, so each row is an answer
        turns = Counter[Hashable]()
        for row, who, tags in rows:
            turns[key := (items[row], *tags)] += is_anonymous
            merged.setdefault(
                (items[row], who, turns[key] if tags else is_anonymous), Answer(row, who, [])
            ).tags.extend(tags)
        depths = Counter(items[answer.row] for answer in merged.values())
        is_unsaid = self._total is None and not self._spec.layout and all(a.tags for a in rows)
        if is_unsaid and len(merged) < len(rows) and len(set(depths.values())) > 1:
            raise InputError(
                f"{self._table.origin}: a row is a tick, so an answer with none has no row. Give "
                f"each item's number of answers with {option_name('total')}, or set "
                f"{option_name('layout')} "
                "to long if everyone ticked something."
            )
        return list(merged.values())

    def _padded(self, answers: list[Answer]) -> Iterator[Answer]:
        """To each item's total, with answers that have no tick."""
        if self._total is None:
            yield from answers
            return
        by_item, items = defaultdict[int, list[Answer]](list), self._items()
        for answer in answers:
            by_item[items[answer.row]].append(answer)
        for own in by_item.values():
            size = int(self._total[row := own[0].row])
            own = own if len(own) <= size else [answer for answer in own if answer.tags]
            if len(own) > size:
                raise InputError(
                    f"{self._table.describe_row(row)}: this item has over {size} answers. Check "
                    f"{option_name('total')}."
                )
            yield from [*own, *[Answer(row, "", [])] * (size - len(own))]

    def _parsed(self, column: Column) -> dict[str, list[tuple[str, list[str]]]]:
        """Cell → its answers, each with whoever it names."""
        mark = next(
            (
                m
                for m in "|;\n#,"
                if any(m in cell for cell in column.filled_values if cell[0] not in "[{")
            ),
            None,
        )
        whole = set(map(cells.label_key, self._spec.classes))
        values = {
            cell: cells.parse_collection(cell, None if cells.label_key(cell) in whole else mark)
            for cell in column.values
        }
        answers: dict[str, list[tuple[str, Any]]] = {}
        for cell, value in values.items():
            value = value.get("choices", value) if isinstance(value, dict) else value
            pairs = list(value.items()) if isinstance(value, dict) else [("", own) for own in value]
            is_nested = bool(pairs) and all(isinstance(own, list | dict) for _, own in pairs)
            if any(_is_span(own) for _, own in pairs):
                raise refusals.spans_error(self._table.describe_row(column.first_row_with(cell)))
            self.is_certain |= (
                is_nested
                and any(len(own) != 1 for _, own in pairs)
                and all(isinstance(own, list) for _, own in pairs)
            )
            answers[cell] = list(map(_with_person, pairs)) if is_nested else [("", value)]
        sets = [
            own for some in answers.values() for _, own in some if own and isinstance(own, list)
        ]
        is_hot = (
            len({len(own) for own in sets}) == 1
            and len(sets[0]) > 1
            and all(_tick(cell_to_text(e)) in (0, 1) for own in sets for e in own)
        )
        if is_hot:
            size = len(sets[0])
            self._declared = (
                self._spec.classes
                if len(self._spec.classes) == size
                else list(map(str, range(size)))
            )

        def ticked(own: Any) -> list[str]:
            if is_hot or isinstance(own, dict):
                own = own if isinstance(own, dict) else dict(zip(self._declared, own, strict=False))
                return [
                    str(tag)
                    for tag, value in own.items()
                    if (_tick(cell_to_text(value)) or 0) >= 0.5
                ]
            if any(isinstance(entry, list | dict) for entry in own):
                raise refusals.nested_label_error(self._table.origin, json.dumps(own, default=str))
            tags = [tag for tag in map(cell_to_text, own) if fold(tag) not in _NO_TICK - whole]
            if len(set(tags)) < len(tags):
                raise InputError(
                    f"{self._table.origin}: {format_names(tags)} has a tag twice, so is several "
                    f"people's. Set {option_name('layout')} to lists, in place of "
                    f"{option_name('multi_label')}."
                )
            return tags

        return {
            cell: [(str(who), ticked(own)) for who, own in some] for cell, some in answers.items()
        }

    def _items(self) -> list[int]:
        return find_items(self._table.copy(), self._roles).item_of_row.tolist()

    def _numbers(self, name: str, gap: float) -> np.ndarray:
        column = self._table[name]
        own = {fold(names.leaf_name(name)): 1.0}  # a box may hold its own name
        values = [own.get(fold(cell), _tick(cell)) if cell else gap for cell in column.values]
        return np.array(values, dtype=float)[column.codes]

    def _values(self, columns: list[str]) -> np.ndarray:
        """Rows × columns. A gap is no answer where a no is written out, and otherwise a no."""
        values = np.column_stack([self._numbers(name, np.nan) for name in columns])
        is_filled = np.column_stack([~self._table[name].is_blank() for name in columns])
        most = np.inf if self._total is None else self._total[:, None]
        is_count = np.isfinite(values) & (values >= 0) & (values == values.round())
        for row, place in np.argwhere(is_filled & ~(is_count & (values <= most))):
            raise InputError(
                f'{self._table.describe_row(row)}: "{self._table[columns[place]][row]:.40}" under '
                f'"{columns[place]}" is no yes, no or count of them. Correct it, or if that column '
                f"is no tag, name the tags with {option_name('label')}."
            )
        if np.nanmax(values) > 1 and self._total is None:
            raise InputError(
                f"{self._table.origin}: {format_names(columns)} are not all yes or no. If they "
                "count the "
                "people who ticked, give each item's number of answers with "
                f"{option_name('total')}."
            )
        return values if (values == 0).any() else np.nan_to_num(values)


def _are_often_several(several: Any) -> bool:
    """A stray answer with two ticks is more likely a slip in a task that wants one."""
    return bool(np.sum(several) >= max(2, len(several) / 100))


def _is_span(entry: Any) -> bool:
    if isinstance(entry, dict):
        return "start" in entry
    return isinstance(entry, list) and list(map(type, entry)) == [int, int, str]


def _tick(cell: str) -> float | None:
    return _TICKS.get(fold(cell), cells.parse_number(cell))


def _with_person(pair: tuple[Any, Any]) -> tuple[str, Any]:
    who, own = pair
    if isinstance(own, dict) and (lists := [v for v in own.values() if isinstance(v, list)]):
        people = columns_named(map(str, own), names.ANNOTATOR + names.PERSON)
        return cell_to_text(own[people[0]]) if people else who, lists[0]
    return who, own


def _grid(columns: list[str], values: np.ndarray) -> dict[str, dict[str, int]] | None:
    """Person → tag → place, where the names are all pairs of the two, as in insult_1."""
    for pattern in (
        r"(.+)[ _.:-]+([^ _.:-]+)",
        r"([^ _.:-]+)[ _.:-]+(.+)",
        r"(.+)[ _.:-]+(\w+?[ _]\d+)",
        r"(\w+?[ _]\d+)[ _.:-]+(.+)",
        r"(\D+)(\d+)",
    ):
        if not all(matches := [re.fullmatch(pattern, name) for name in columns]):
            continue
        pairs = [match.groups() for match in matches if match]
        sides = [list(dict.fromkeys(side)) for side in zip(*pairs, strict=True)]
        if min(map(len, sides)) < 2 or len(sides[0]) * len(sides[1]) != len(columns):
            continue
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = np.nan_to_num(np.corrcoef(np.nan_to_num(values).T))
        # People are numbered, or else agree with each other more than tags do.
        scores = [
            (
                all(re.search(r"\d", name) for name in sides[side]),
                np.mean(
                    [
                        alike[a, b]
                        for a, b in combinations(range(len(pairs)), 2)
                        if pairs[a][1 - side] == pairs[b][1 - side]
                    ]
                ),
            )
            for side in (0, 1)
        ]
        side, grid = int(scores[1] > scores[0]), defaultdict[str, dict[str, int]](dict)
        for place, pair in enumerate(pairs):
            grid[pair[side]][pair[1 - side]] = place
        return grid
    return None
