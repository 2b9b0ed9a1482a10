"""Which columns hold the labels, and in what layout. A real doubt stops with the option to set."""

import re

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells, counts, lists, refusals
from budgetsweep.readers.layouts.roles import Roles, columns_named, count_distinct, is_bookkeeping
from budgetsweep.readers.names import leaf_name, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, format_names


def guess_labels(table: Table, roles: Roles, spec: DataSource) -> None:
    """Fill in `label`, `layout`, `annotator` and `total`, where the options did not."""
    free = roles.unassigned_columns(table)
    people = columns_named(free, names.ANNOTATOR + names.PERSON + names.ANNOTATORS)
    loose = [n for n in free if names.ANNOTATOR_ID.fullmatch(_key(n)) and n not in people]
    loose = [name for name in loose if not cells.is_structured(table[name])]
    people = [name for name in people + loose if table[name].filled_values]
    totals = [n for n in free if names.TOTAL.fullmatch(_key(n)) and cells.is_numeric(table[n])]
    total = roles.total or next(iter(totals), None)
    plural = [
        name
        for name in columns_named(people, names.ANNOTATORS)
        if not cells.is_numeric(table[name])
    ]
    if roles.layout == "single":
        roles.layout = "long"
    if not roles.label:
        aside = {*people, *totals, *columns_named(free, names.ID + names.MEDIA)}
        free = [
            n for n in free if n not in aside and not is_bookkeeping(n) and table[n].filled_values
        ]
        by_row = roles.layout == "long" or (
            not roles.layout
            and bool(roles.annotator or loose or columns_named(people, names.ANNOTATOR))
        )
        roles.label = _label_columns(table, roles, free, total, by_row, spec)
        if len(roles.label) > 1 and roles.layout != "wide":
            counts.refuse_damaged(table, roles.label, free)
    if len(roles.label) > 1:
        if roles.layout in ("", "long") and all(_is_tick(table, name) for name in roles.label):
            # A row per annotation, with a box for each class.
            roles.annotator = roles.annotator or next(
                iter(columns_named(people, names.ANNOTATOR)), None
            )
            roles.layout = "counts" if roles.annotator else roles.layout
        roles.layout = roles.layout or _counts_or_wide(table, roles.label, total)
        if roles.layout not in ("wide", "counts"):
            raise InputError(
                f"{table.origin}: the {roles.layout} layout has one column of labels, but "
                f"{option_name('label')} names {len(roles.label)}. Name one, or use wide or counts."
            )
    elif not roles.layout and spec.total and counts.is_yes_count(table, roles):
        roles.layout = "counts"
    elif not roles.layout:
        paired = bool(plural or roles.annotator)
        roles.layout = lists.layout_of(table, roles.label[0], paired, total, spec)
        if roles.layout == "long" and total and not (people or roles.annotator):
            _check_not_a_tally(table, roles, total)

    if roles.layout == "counts":
        roles.total = None if spec.total and not roles.total else total
    if roles.layout == "wide" and roles.annotator:
        raise InputError(
            f"{table.origin}: in a wide table each column is an annotator, so remove "
            f"{option_name('annotator')}. If each row is a person, set {option_name('layout')} to "
            "survey."
        )
    if roles.layout in ("long", "lists") and not roles.annotator:
        single = [name for name in people if name not in columns_named(people, names.ANNOTATORS)]
        if roles.layout == "lists":
            single = columns_named(single, names.ANNOTATOR)
        roles.annotator = next(iter(plural + single if roles.layout == "lists" else single), None)


def _label_columns(
    table: Table, roles: Roles, free: list[str], total: str | None, by_row: bool, spec: DataSource
) -> list[str]:
    layout = roles.layout
    known = [n for n in free if _key(n) in names.LABEL or names.AGGREGATE.fullmatch(_key(n))]
    if layout in ("", "lists", "counts") and (found := _several_per_cell(table, free, known)):
        return [found]
    others = [name for name in free if name not in known]
    if not by_row and layout in ("", "counts"):
        if found_counts := counts.find_columns(table, others, known, total, spec):
            roles.layout = "counts"
            return found_counts
        if layout and (numeric := counts.could_be_counts(table, others)):
            table.notes.append(
                f"{format_names(numeric, 12)}: one class each. {option_name('label')} chooses."
            )
            return numeric
    crossed = [name for name in others if cells.vocabulary(table[name]) in ({"x"}, {"✓"})]
    for name in crossed if by_row and not known and crossed[1:] else ():
        table.columns[name] = table[name].map(lambda cell: str(int(bool(cell))))
    boxes = [name for name in others if _is_tick(table, name)]
    if by_row and not known and len(boxes) > 1 and counts.evidence(table, boxes, None):
        return boxes
    categorical = [name for name in others if cells.is_categorical(table[name])]
    if not by_row and layout in ("", "wide"):
        if family := _family(table, others):
            roles.layout = "wide"
            return family
        alike = _alike(table, categorical)
        worded = not any(cells.is_numeric(table[name]) for name in alike)
        summaries = all(names.AGGREGATE.fullmatch(_key(name)) for name in known)
        if alike and (layout or (worded and summaries and not _flags(table, alike))):
            roles.layout = "wide"
            table.notes.append(
                f"{len(alike)} columns hold the same labels, and were read as one annotator each. "
                f"If they are not, name the right ones with {option_name('label')}; if each is an "
                "item, "
                f"set {option_name('layout')} to survey."
            )
            return alike
        if layout and categorical:
            return categorical
        if known and alike and _overlap(table, known[0], alike):
            raise _undecided(table, [*known, *alike])
    if known:
        known += [name for name in categorical if re.search("label|annotation", _key(name))]
        return [_one_of(table, known, by_row, len(set(categorical) - set(known)))]
    if columns_named(table.columns, names.SPANS):
        raise refusals.spans_error(table.origin)
    numeric = [name for name in others if cells.is_numeric(table[name])]
    varied = [name for name in categorical if len(cells.vocabulary(table[name])) > 1]
    candidates = varied or numeric or categorical
    if len(candidates) == 1 and len(numeric) <= 1:
        table.notes.append(
            f'"{candidates[0]}" was taken for the labels: no other column could hold them.'
        )
        return candidates
    if not candidates:
        raise InputError(
            f"{table.origin}: no column looks like labels. Name one of "
            f"{format_names(table.columns, 30)} "
            f"with {option_name('label')}, or give a file of labels with {option_name('labels')}."
        )
    if len(numeric) > 1 and not by_row and set(candidates) <= set(numeric):
        raise _counts_or_ratings(table, numeric)
    raise _undecided(table, list(dict.fromkeys(candidates + numeric)))


def _several_per_cell(table: Table, free: list[str], known: list[str]) -> str | None:
    """The column whose cells each hold all of an item's labels. It outranks a single label."""

    def several(name: str) -> bool:
        return cells.is_structured(table[name]) or cells.find_separator(table[name]) is not None

    def is_label_list(name: str) -> bool:
        if name in known or "." in name or not several(name):
            return False
        if _key(name) in (*names.SPANS, "tokens", "words", "options", "choices"):
            return False
        entries = lists.vocabulary(table[name])
        if known:
            return bool(entries) and cells.vocabulary(table[known[0]]) - {"-1"} <= entries
        return 1 < len(entries) <= 20

    tiers = (
        lambda name: name in known and several(name),
        lambda name: names.COUNTS.fullmatch(_key(name)) and several(name),
        lambda name: names.SHARES.fullmatch(_key(name)) and cells.is_structured(table[name]),
        is_label_list,
    )
    for rank, tier in enumerate(tiers):
        found = list(filter(tier, free))
        found = [name for name in found if leaf_name(name) == name] or found
        if len(found) > 1:
            raise _undecided(table, found)
        if found and rank == len(tiers) - 1:
            table.notes.append(f'"{found[0]}" was taken for the labels: it holds lists of them.')
        if found:
            return found[0]
    return None


def _family(table: Table, columns: list[str]) -> list[str]:
    """Columns named like `label_1` or `rater_ann`, where they use the same labels."""
    for pattern in (names.LABEL_COLUMN, names.ANNOTATOR_COLUMN):
        family = [
            name
            for name in columns
            if (pattern.fullmatch(name_key(name)) or pattern.fullmatch(_key(name)))
            and not re.search(r"(?<![a-z])(id|age)$|confidence|comment|notes?$|time", name.lower())
        ]
        if len(family) > 1:
            numeric = all(cells.is_numeric(table[name]) for name in family)
            stems = {re.sub(r".*?\d+", "", name_key(name), count=1) for name in family}
            # rater1_fluency and rater1_adequacy are two questions, not two people.
            people = {re.sub(r"(\d+).*", r"\1", name_key(name)) for name in family}
            if len(stems) > 1 and len(people) < len(family):
                raise _undecided(table, family)
            if numeric or _alike(table, family) == family or len(table) < 10:
                return family
            raise _undecided(table, family)
    return []


def _alike(table: Table, columns: list[str]) -> list[str]:
    """The largest set of two or more columns that draw on one set of labels."""
    words = {name: cells.vocabulary(table[name]) for name in columns}
    best: list[str] = []
    for seed in sorted(columns, key=lambda name: -len(words[name]))[:20]:
        group = [n for n in columns if 2 * len(words[n] & words[seed]) >= len(words[n])]
        best = max(best, group, key=len)
    return best if len(best) > 1 else []


def _is_tick(table: Table, name: str) -> bool:
    return cells.vocabulary(table[name]) <= {"0", "1"}


def _flags(table: Table, columns: list[str]) -> bool:
    """Yes-or-no columns may be annotators, but as well one column for each of several labels."""
    words = set().union(*(cells.vocabulary(table[name]) for name in columns))
    return words <= {"true", "false", "x"} or words <= {"yes", "no", "y", "n"}


def _overlap(table: Table, name: str, columns: list[str]) -> bool:
    words = cells.vocabulary(table[name])
    return all(cells.vocabulary(table[other]) <= words for other in columns)


def _one_of(table: Table, known: list[str], by_row: bool, unused: int) -> str:
    own = [name for name in known if not names.AGGREGATE.fullmatch(_key(name))]
    if by_row and own:
        known = own
    known = [name for name in known if leaf_name(name) == name] or known
    known = [name for name in known if not cells.is_prose(table[name])] or known
    if any(len(table[name].values) != count_distinct(table, known) for name in known):
        raise _undecided(table, known)
    # What is left is one column, or the same labels as numbers and as names.
    chosen = min(known, key=lambda name: cells.is_numeric(table[name]))
    if unused:
        table.notes.append(
            f'The labels are those in "{chosen}". Other columns of categories ({unused}) were not '
            f"used; {option_name('label')} chooses."
        )
    return chosen


def _check_not_a_tally(table: Table, roles: Roles, total: str) -> None:
    item = roles.text or [roles.id or next(iter(columns_named(table.columns, names.ID)), total)]
    if count_distinct(table, item) < 0.95 * len(table):
        raise InputError(
            f'{table.origin}: "{total}" could say how many people gave each row\'s label. Set '
            f"{option_name('layout')} to counts if it does, or to long if each row is one label."
        )


def _counts_or_wide(table: Table, columns: list[str], total: str | None) -> str:
    if counts.evidence(table, columns, total):
        return "counts"
    if _family(table, columns) == columns or not all(cells.is_numeric(table[n]) for n in columns):
        return "wide"
    raise _counts_or_ratings(table, columns)


def _counts_or_ratings(table: Table, columns: list[str]) -> InputError:
    return InputError(
        f"{table.origin}: the numbers in {format_names(columns)} could be counts or ratings. Set "
        f"{option_name('layout')} to counts if each column is a class, or to wide if each is an "
        f"annotator. If only one column holds labels, name it with {option_name('label')}. "
        f"If each is a tag, set {option_name('multi_label')}, and for counts "
        f"{option_name('total')}."
    )


def _undecided(table: Table, columns: list[str]) -> InputError:
    return InputError(
        f"{table.origin}: {format_names(columns, 30)} could each hold the labels. Name the right "
        "one "
        f"with {option_name('label')}, or several if each is an annotator."
    )


def _key(name: str) -> str:
    return name_key(leaf_name(name))
