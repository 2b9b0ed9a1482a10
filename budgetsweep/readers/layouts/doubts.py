"""Signs that a table's columns were misread. Where another reading gives other counts, ask."""

import re
from itertools import combinations

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts.roles import Roles, count_distinct, is_bookkeeping
from budgetsweep.readers.names import AGGREGATE, ANY_ID, leaf_name, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_STATUS = re.compile(r".*(status|state)")
_WITHDRAWN = re.compile(
    r"(is)?(rejected|discarded|draft|tainted|cancell?ed|skipped|withdrawn|returned|invalid"
    r"|deleted|superseded)"
)
_YES, _NO = ("true", "t", "1", "yes", "y", "x"), ("false", "f", "0", "no", "n")
_REPEAT = re.compile(r".*(round|pass|session|trial|attempt|wave|repeat|phase).*")


def without_skipped(table: Table, spec: DataSource) -> Table:
    for name, _, value in (rule.partition("=") for rule in spec.skip if rule != "none"):
        name, is_kept = name.removesuffix("!"), name.endswith("!")
        found = table[table.require_column(name, "skip")].map(fold).mask_where(fold(value).__eq__)
        if not found.any():
            table.notes.append(f"No row has {name}={value}, which {option_name('skip')} names.")
        table = table.drop_rows(found != is_kept, f"skipped by {name}")
    if not len(table):
        raise InputError(f"{table.origin}: {option_name('skip')} leaves no row. Check its value.")
    return table


def check_status(table: Table, roles: Roles, spec: DataSource) -> None:
    item = roles.item_columns
    # A status that is the same in all of an item's rows is about the item.
    repeats = item and count_distinct(table, item) < len(table)
    own = [
        n
        for n in roles.unassigned_columns(table)
        if not repeats or count_distinct(table, [*item, n]) > count_distinct(table, item)
    ]
    if all("!=" in rule for rule in spec.skip):
        _check_status(table, own)
    people = table[roles.annotator].filled_values if roles.annotator and not spec.skip else []
    for name in (own for own in people if people[1:] and AGGREGATE.fullmatch(name_key(own))):
        raise InputError(
            f'{table.origin}: the annotator "{name}" seems to sum up the others. Set '
            f"{option_name('skip')} to '{roles.annotator}={name}' to leave those rows out, or to "
            "none."
        )


def check_items(table: Table, roles: Roles, spec: DataSource) -> None:
    if roles.item_columns and not spec.id:
        _check_items(table, roles, roles.unassigned_columns(table), roles.item_columns)


def _check_status(table: Table, free: list[str]) -> None:
    rules = []
    for name in free:
        if _STATUS.fullmatch(key := name_key(leaf_name(name))):
            rules += [
                (name, v) for v in table[name].filled_values if _WITHDRAWN.fullmatch(name_key(v))
            ]
        elif _WITHDRAWN.fullmatch(key):
            rules += [(name, v) for v in table[name].filled_values if fold(v) in _YES]
        elif key in ("isvalid", "valid", "approved", "isapproved"):
            rules += [(name, v) for v in table[name].filled_values if fold(v) in _NO]
    if rules:
        raise InputError(
            f'{table.origin}: "{rules[0][0]}" seems to mark work that was withdrawn. Set '
            f"{option_name('skip')} to '{','.join(map('='.join, rules))}' to leave those rows out, "
            "or "
            "to none to count them."
        )


def _check_items(table: Table, roles: Roles, free: list[str], item: list[str]) -> None:
    """Rows that were taken for one item may be several, as with one text and two aspects."""
    items = count_distinct(table, item)
    usable = [n for n in free if not is_bookkeeping(n) and not _REPEAT.fullmatch(name_key(n))]
    usable = [name for name in usable if 1 < len(table[name].filled_values) < len(table)]
    ids = [
        n
        for n in usable
        if ANY_ID.fullmatch(n) and count_distinct(table, [*item, n]) == count_distinct(table, [n])
    ]
    rivals = [[name] for name in ids if len(table[name].filled_values) > 1.1 * items]
    who = [roles.annotator or ""] * bool(roles.annotator)
    if who or roles.layout != "long":
        if count_distinct(table, item + who) < 0.8 * len(table):
            sets = [list(some) for n in (1, 2) for some in combinations(ids + usable[:12], n)]
            rivals = [own for own in sets if count_distinct(table, item + who + own) == len(table)]
            # Columns that name the items by themselves say it best.
            rivals.sort(
                key=lambda own: (count_distinct(table, item + own), -count_distinct(table, own))
            )
        else:
            rivals = [
                own
                for own in rivals
                if count_distinct(table, own + who) > count_distinct(table, item + who)
            ]
    if rivals:
        kept = roles.id or ",".join(roles.text)
        wanted = [roles.id] * bool(roles.id) + rivals[0]
        raise InputError(
            f"{table.origin} has {items:,} items by {kept}, and "
            f"{count_distinct(table, item + rivals[0]):,} with {' and '.join(rivals[0])}. Set "
            f"{option_name('id')} to '{','.join(map(str, wanted))}' if those are different items, "
            "or "
            f"to '{kept}' if they are the same." + _if_questions(table, rivals[0][0], items)
        )


def _if_questions(table: Table, name: str, items: int) -> str:
    if len(values := table[name].filled_values) > items:
        return ""
    return (
        f" If they are different questions, read one with {option_name('skip')} "
        f"'{name}!={values[0]}'."
    )
