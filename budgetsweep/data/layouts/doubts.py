"""Signs that a table's columns were misread. Where another reading gives other counts, ask."""

import re
from itertools import combinations

import numpy as np

from budgetsweep.data.layouts import cells
from budgetsweep.data.layouts.roles import Roles, distinct, is_bookkeeping
from budgetsweep.data.names import ANY_ID, fold, leaf, squash
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.table import Table
from budgetsweep.errors import InputError

_STATUS = re.compile(r".*(status|state)")
_WITHDRAWN = re.compile(
    r"(is)?(rejected|discarded|draft|tainted|cancell?ed|skipped|withdrawn|returned|invalid)"
)
_REPEAT = re.compile(r".*(round|pass|session|trial|attempt|wave|repeat|phase).*")


def without_skipped(table: Table, spec: DataSource) -> Table:
    for name, _, value in (rule.partition("=") for rule in spec.skip if rule != "none"):
        unwanted = table[table.find(name, "skip")].map(fold).where(fold(value).__eq__)
        if not unwanted.any():
            table.notes.append(f"No row has {name}={value}, which {option('skip')} names.")
        table = table.without(unwanted, f"skipped by {name}")
    return table


def check(table: Table, roles: Roles, spec: DataSource, is_delivery: bool) -> None:
    free, item = roles.free(table), roles.text + roles.choices + [roles.id or ""] * bool(roles.id)
    if not spec.skip:
        # A status that is the same in all of an item's rows is about the item.
        repeats = item and distinct(table, item) < len(table)
        own = [
            n for n in free if not repeats or distinct(table, [*item, n]) > distinct(table, item)
        ]
        _check_status(table, own)
    if item and not (spec.id or is_delivery):
        _check_items(table, roles, free, item)
    if item and roles.layout == "long" and not spec.label:
        _check_answers(table, roles.label[0], free, item)


def _check_status(table: Table, free: list[str]) -> None:
    rules = []
    for name in free:
        if _STATUS.fullmatch(key := squash(leaf(name))):
            rules += [(name, v) for v in table[name].filled if _WITHDRAWN.fullmatch(squash(v))]
        elif _WITHDRAWN.fullmatch(key):
            rules += [(name, v) for v in table[name].filled if fold(v) in ("true", "1", "yes", "x")]
        elif key in ("isvalid", "valid", "approved", "isapproved"):
            rules += [(name, v) for v in table[name].filled if fold(v) in ("false", "0", "no")]
    if rules:
        raise InputError(
            f'{table.origin}: "{rules[0][0]}" seems to mark work that was withdrawn. Set '
            f"{option('skip')} to '{','.join(map('='.join, rules))}' to leave those rows out, or "
            "to none to count them."
        )


def _check_items(table: Table, roles: Roles, free: list[str], item: list[str]) -> None:
    """Rows that were taken for one item may be several, as with one text and two aspects."""
    items = distinct(table, item)
    usable = [n for n in free if not is_bookkeeping(n) and not _REPEAT.fullmatch(squash(n))]
    usable = [name for name in usable if 1 < len(table[name].filled) < len(table)]
    ids = [
        n
        for n in usable
        if ANY_ID.fullmatch(n) and distinct(table, [*item, n]) == distinct(table, [n])
    ]
    rivals = [[name] for name in ids if len(table[name].filled) > 1.1 * items]
    if who := [roles.annotator or ""] * bool(roles.annotator):
        if distinct(table, item + who) < 0.8 * len(table):
            sets = [list(some) for n in (1, 2) for some in combinations(ids + usable[:12], n)]
            rivals = [own for own in sets if distinct(table, item + who + own) == len(table)]
            # Columns that name the items by themselves say it best.
            rivals.sort(key=lambda own: (distinct(table, item + own), -distinct(table, own)))
        else:
            rivals = [
                own for own in rivals if distinct(table, own + who) > distinct(table, item + who)
            ]
    if rivals:
        kept = roles.id or ",".join(roles.text)
        wanted = [roles.id] * bool(roles.id) + rivals[0]
        raise InputError(
            f"{table.origin} has {items:,} items by {kept}, and "
            f"{distinct(table, item + rivals[0]):,} with {' and '.join(rivals[0])}. Set "
            f"{option('id')} to '{','.join(map(str, wanted))}' if those are different items, or "
            f"to '{kept}' if they are the same."
        )


def _check_answers(table: Table, label: str, free: list[str], item: list[str]) -> None:
    """A column on which annotators never differ was probably filled in before they came."""
    items = distinct(table, item)
    if len(table) - items < 10 or distinct(table, [*item, label]) > items:
        return
    words = cells.vocabulary(table[label])
    rivals = [n for n in free if not is_bookkeeping(n) and words & cells.vocabulary(table[n])]
    rivals = [name for name in rivals if len(table[name].filled) <= 2 * len(words)]
    if rivals := [name for name in rivals if distinct(table, [*item, name]) > items]:
        raise InputError(
            f'{table.origin}: "{label}" is the same in all of an item\'s rows, and "{rivals[0]}" '
            f"is not. Set {option('label')} to '{rivals[0]}' if that holds the annotators' "
            f"answers, or to '{label}'."
        )


def suspicious_agreement(counts: np.ndarray) -> list[str]:
    repeated = counts[counts.sum(axis=1) > 1]
    if len(repeated) < 20 or (np.count_nonzero(repeated, axis=1) > 1).any():
        return []
    return [
        f"Annotators agree on all {len(repeated):,} items that have several labels, which people "
        f"rarely do. Check that {option('label')} is no gold or pre-filled column, and that rows "
        "are not copies."
    ]
