"""This module asks whether a column that a reading left unused holds labels too.

A guess is beyond doubt only if no other column gives a rival: a plausible dataset with the same
classes, the votes behind a single label, another question that the same people answered, or parts
on which they agree far more.
"""

from collections.abc import Callable

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt, Options
from budgetsweep.readers.layouts.alternatives import is_summary, label_options, possible_readings
from budgetsweep.readers.layouts.cells import label_key, parse_number
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.names import field_key
from budgetsweep.readers.plausibility import agrees_by_chance, overall_agreement
from budgetsweep.readers.table import Table, format_names, joint_codes

_SAMPLED_ROWS = 2_000
_MOST_TRIES = 40
_FEWEST_ITEMS = 20
_CLEARLY_MORE_AGREEMENT = 0.2
_YES_AND_NO = {"yes", "no", "y", "n", "true", "false"}


def check_for_rivals(
    table: Table, roles: Roles, read: Callable[[Table, Options], Annotations]
) -> None:
    """Try to read labels from the columns that were not used, on a sample of the items.

    Args:
        table: The table.
        roles: Which columns were guessed to be the labels, the texts and so on.
        read: Reads some of the table's rows with further options.

    Raises:
        Doubt: If one of them gives a rival. The answers are the guess, and the rivals.
    """
    if roles.layout == "counts" or (roles.layout == "lists" and _is_named_as_the_label(roles)):
        return  # All of an item's labels are accounted for.
    unused = [name for name in roles.unassigned_columns(table) if not is_summary(name)]
    candidates = [
        options
        for options in possible_readings(table, unused)
        if options["label"] and not options["multi_label"]
    ]
    if not candidates:
        return
    sample = _sample_items(table, roles)
    as_guessed = label_options(table, roles.label)
    guess = _try(read, sample, as_guessed | {"layout": roles.layout})
    if guess is None:
        return
    rivals = []
    for options in candidates[:_MOST_TRIES]:
        other = _try(read, sample, options)
        if other and (
            _has_same_classes(guess, other)
            or _is_summed_up_by(guess, other)
            or _is_second_question(roles, other)
        ):
            rivals.append(options)
    if not rivals:
        if roles.layout == "long" and not roles.annotator:
            _check_for_subject_column(sample, unused, guess, read)
        return
    columns = table.require_columns((name for one in rivals for name in one["label"]), "label")
    together = [name for name in table.columns if name in columns or name in roles.label]
    raise Doubt(
        f"{table.origin}: besides {format_names(roles.label)}, there seem to be labels in "
        f"{format_names(columns)}. They could be the real answers, a consensus, more annotators or "
        "another question.",
        as_guessed,
        *([] if roles.annotator else [label_options(table, together, "wide")]),
        *rivals,
        advice=f"{option_name('label')} names the columns to read.",
    )


def _check_for_subject_column(
    table: Table,
    unused: list[str],
    guess: Annotations,
    read: Callable[[Table, Options], Annotations],
) -> None:
    """Raise a doubt if people agree far more within a column's values, such as tags."""
    alpha = overall_agreement(guess)
    for name in unused[:_MOST_TRIES]:
        values = table[name].filled_values
        if alpha is None or not 1 < len(values) <= len(table) / len(guess) / 2:
            continue
        answers = [{"skip": [f"{name}!={value}"]} for value in values]
        parts = filter(None, (_try(read, table, options) for options in answers[:_MOST_TRIES]))
        alphas = [overall_agreement(part) or 0 for part in parts if len(part) > len(guess) / 2]
        if alphas and np.mean(alphas) > alpha + _CLEARLY_MORE_AGREEMENT:
            raise Doubt(
                f'{table.origin}: the labels of an item agree far more within one "{name}" than '
                "across them, so that column seems to say what each row is about.",
                {"multi_label": True},
                *answers,
                advice=f"If the rows are all about the same, name the labels' column with "
                f"{option_name('label')}.",
            )


def _sample_items(table: Table, roles: Roles) -> Table:
    """Select all rows of every n-th item, so that about 2,000 rows are left."""
    step = len(table) // _SAMPLED_ROWS + 1
    if step == 1:
        return table
    columns = [table[name] for name in roles.item_columns]
    item = joint_codes(columns) if columns else np.arange(len(table))
    return table.take(np.flatnonzero(item % step == 0))


def _try(
    read: Callable[[Table, Options], Annotations], table: Table, options: Options
) -> Annotations | None:
    """Read a table with some options, or return None if that fails."""
    try:
        return read(table, options)
    except InputError:
        return None


def _has_same_classes(guess: Annotations, other: Annotations) -> bool:
    """Tell whether another reading gives other labels of the same classes.

    One label per item beside the guess's several only sums those up, unless each of the guess's is
    a column too. Numbers, and yes and no, could mean anything, so they must also follow the guess.
    """
    keys, other_keys = (list(map(label_key, data.classes)) for data in (guess, other))
    shared = set(keys) & set(other_keys)
    if len(shared) < max(2, 0.6 * len(other_keys)) or guess.digest == other.digest:
        return False
    has_several = guess.counts.sum() > 1.5 * len(guess) and guess.reading.layout != "wide"
    if has_several and ((other.counts > 0).sum(axis=1) == 1).all():
        return False
    if not all(key in _YES_AND_NO or parse_number(key) is not None for key in shared):
        return True
    _, rows, other_rows = np.intersect1d(guess.ids, other.ids, return_indices=True)
    if not len(rows):
        return True  # It is filled just where the guess is empty.
    first = np.array(keys)[guess.counts[rows].argmax(axis=1)]
    second = np.array(other_keys)[other.counts[other_rows].argmax(axis=1)]
    chance = sum((first == key).mean() * (second == key).mean() for key in shared)
    # This is Cohen's κ, against a bound that unrelated columns rarely reach.
    return bool((first == second).mean() - chance > (0.15 + 2 / len(rows) ** 0.5) * (1 - chance))


def _is_summed_up_by(guess: Annotations, other: Annotations) -> bool:
    """Tell whether the guess's one label per item is another reading's majority, by any name."""
    if guess.counts.sum() > 1.5 * len(guess) or other.counts.sum() <= 1.5 * len(other):
        return False
    _, rows, other_rows = np.intersect1d(guess.ids, other.ids, return_indices=True)
    pairs = np.zeros((len(other.classes), len(guess.classes)))
    np.add.at(
        pairs, (other.counts[other_rows].argmax(axis=1), guess.counts[rows].argmax(axis=1)), 1
    )
    missed = len(rows) - pairs.max(axis=1).sum()
    missed_blindly = len(rows) - pairs.sum(axis=0).max()
    return len(rows) >= _FEWEST_ITEMS and missed < missed_blindly / 4


def _is_second_question(roles: Roles, other: Annotations) -> bool:
    """Tell whether people agree in part on another column, and no name says which is the label."""
    if _is_named_as_the_label(roles):
        return False
    alpha = overall_agreement(other)
    return alpha is not None and 0.2 < alpha < 1 and not agrees_by_chance(other)


def _is_named_as_the_label(roles: Roles) -> bool:
    """Tell whether the first column of labels is named like `label`, `raw_labels` or `rater_1`."""
    key = field_key(roles.label[0])
    is_numbered = names.ANNOTATOR_COLUMN.fullmatch(key) or names.LABEL_COLUMN.fullmatch(key)
    return key.endswith(names.SURE_LABEL) or bool(is_numbered and len(roles.label) > 1)
