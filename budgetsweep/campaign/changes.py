"""A command's options may exclude annotators or change the classes. They are checked here."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from budgetsweep.campaign.accounts import with_emails
from budgetsweep.campaign.entries import ClassChange, StoredDelivery
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.data.exclusion import flagged_annotators
from budgetsweep.data.spelling import fold, hashed_name
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.deliveries import Delivery
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import format_names


def record_options(log: CampaignLog, spec: DataSource) -> StoredDelivery | None:
    """Add an entry without labels for options that were given without a file.

    Args:
        log: The campaign's log. It is changed.
        spec: The command's reading options, of which `exclude`, `classes` and `label_map` count.

    Returns:
        The entry, or None if the options change nothing.

    Raises:
        InputError: If they name an unknown annotator, or leave a class or all labels behind.
    """
    change = class_change(log, spec)
    excluded = new_exclusions(log, spec.exclude)
    label_map = lasting_label_map(log, spec, change.classes if change else log.classes)
    if not (change or excluded or label_map):
        return None
    entry = StoredDelivery(
        Delivery("(options)", [], []),
        classes=change.classes if change else list(log.classes),
        rounds=len(log.rounds),
        label_map=label_map,
        excluded=excluded,
        class_change=change,
    )
    log.deliveries.append(entry)
    log.labelled()  # This refuses an exclusion that leaves no label.
    return entry


def new_exclusions(
    log: CampaignLog, names: Sequence[str], arriving: Iterable[str] = ()
) -> list[str]:
    """Work out whom a command excludes, beyond those who are excluded already.

    Args:
        log: The campaign's log.
        names: The entries of `--exclude`: ids, Label Studio users' emails or names, or "flagged"
            for those who are flagged now.
        arriving: The annotators of deliveries that are not in the log yet.

    Returns:
        Their hashed names.

    Raises:
        InputError: If an id is that of no annotator.
    """
    if not names:
        return []
    data = log.all_labels()
    people = [person.name for person in data.labels.by_people.annotators]
    emails = [account.email for account in log.accounts]
    known = {hashed_name(name) for name in (*people, *arriving, *emails)}
    excluded: list[str] = []
    for number, name in enumerate(with_emails(log, names), 1):
        if name == "flagged":
            excluded += map(hashed_name, flagged_annotators(data) if people else [])
        elif hashed_name(name) in known:
            excluded.append(hashed_name(name))
        else:
            raise InputError(
                f"{data.name} has no annotator like entry {number} of {option_name('exclude')}. "
                "`budgetsweep annotators` lists them."
            )
    return [name for name in dict.fromkeys(excluded) if name not in log.all_excluded]


def lasting_label_map(
    log: CampaignLog, spec: DataSource, classes: Sequence[str]
) -> dict[str, str | None]:
    """Pick the entries of a command's label map that later deliveries are read with too.

    An entry that maps one class to another mends one file, and would spoil the next honest one.

    Args:
        log: The campaign's log.
        spec: The command's reading options.
        classes: The classes from now on.

    Returns:
        The entries that are new to the campaign, and whose word is no class.
    """
    class_keys, known = set(map(fold, classes)), log.label_map
    return {
        word: target
        for word, target in spec.label_map.items()
        if fold(word) not in class_keys and (word not in known or known[word] != target)
    }


def class_change(log: CampaignLog, spec: DataSource) -> ClassChange | None:
    """Work out how `--classes` and `--label-map` change a campaign's classes or tags.

    Args:
        log: The campaign's log.
        spec: The command's reading options. `classes` lists the classes from now on, and
            `label_map` says what each class that is not among them becomes.

    Returns:
        The change, or None if the classes stay the same ones.

    Raises:
        InputError: If a class would be left behind, a class is mapped to a new name without
            `classes`, or the task does not allow the change.
    """
    current = log.classes
    target_of = {fold(word): target for word, target in spec.label_map.items()}
    if not spec.classes or set(spec.classes) == set(current):
        _refuse_half_a_rename(current, target_of)
        return None

    listed = {fold(name): name for name in spec.classes}
    moved = {}
    for name in current:
        new_name = listed.get(fold(name)) or listed.get(fold(target_of.get(fold(name)) or ""))
        if new_name is None:
            raise InputError(
                f'--classes lacks "{name}", which has labels. List it too, or say which class it '
                f"becomes, as in --label-map {shlex.quote(f'{name}={spec.classes[-1]}')}."
            )
        if new_name != name:
            moved[name] = new_name
    change = ClassChange(list(spec.classes), moved)
    is_renaming = change.new_numbers(current) == list(range(len(change.classes)))
    if not is_renaming:
        _refuse_more_than_renaming(log)
    return change


def _refuse_half_a_rename(classes: Sequence[str], target_of: dict[str, str | None]) -> None:
    """Raise an InputError if a label map turns a class into a word that is no class."""
    class_keys = set(map(fold, classes))
    for name in classes:
        target = target_of.get(fold(name))
        if target and fold(target) not in class_keys:
            renamed = ",".join(target if other == name else other for other in classes)
            raise InputError(
                f'--label-map turns the class "{name}" into "{target}", which is none of '
                f"{format_names(classes, 12)}. To rename the class, add --classes "
                f"{shlex.quote(renamed)}. To correct a file's spelling, put the file's word first."
            )


def _refuse_more_than_renaming(log: CampaignLog) -> None:
    """Raise an InputError for tags, choices and binned ratings, which can only be renamed."""
    if log.pilot.tags:
        why = "The answers so far say nothing about another tag"
    elif log.pilot.choices:
        why = "Each class is one of the items' choices"
    elif log.reading.get("bins"):
        why = "Each class is one of the bins"
    else:
        return
    raise InputError(
        f"{why}, so these can only be renamed, in their order: {format_names(log.classes, 30)}. "
        "For other ones, start a new campaign from a pilot that has them."
    )


def as_nameless(delivery: Delivery, positions: Iterable[int]) -> Delivery:
    """Take the annotator's name off some of a delivery's labels.

    Args:
        delivery: The labels of one file.
        positions: Those of the labels whose name stands for a firm, and not for one person.

    Returns:
        The changed copy.
    """
    labels = list(delivery.labels)
    for position in positions:
        labels[position] = labels[position]._replace(annotator="")
    return replace(delivery, labels=labels)
