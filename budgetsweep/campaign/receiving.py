"""`receive` reads the labels that came back, has them checked, and takes them in or holds them."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from budgetsweep.campaign import accounts, changes, history, task_updates
from budgetsweep.campaign.entries import ClassChange, Correction, Mode, StoredDelivery
from budgetsweep.campaign.fetching import FetchedAnswers, collect_answers, download_rounds
from budgetsweep.campaign.label_studio import LabelStudio
from budgetsweep.campaign.log import CampaignLog, with_classes
from budgetsweep.campaign.model import campaign_probe
from budgetsweep.campaign.reconciling import Outcome, take_in
from budgetsweep.campaign.storage import CampaignTransaction, open_campaign
from budgetsweep.campaign.task_forms import QUESTION
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import flagged_annotators
from budgetsweep.data.spelling import hashed_name
from budgetsweep.errors import BudgetsweepError, InputError
from budgetsweep.models.label_checks import LabelCheck
from budgetsweep.readers.delivered_files import read_delivered_files
from budgetsweep.readers.deliveries import (
    Delivery,
    delivery_from_annotations,
    read_delivery,
)
from budgetsweep.readers.reading import build_data_source
from budgetsweep.readers.remapping import remap_delivery
from budgetsweep.readers.source import DataSource
from budgetsweep.scoring.wording import PrintableAnswer, format_count


@dataclass(frozen=True)
class ReceiveResult(PrintableAnswer):
    """The outcome of `receive`. Print it for the sentence.

    Attributes:
        verdict: "held" if any file was held back, "undone" after an undo, and else "accepted".
        labels: The number of labels that were held, or else the number that were new or changed.
        reasons: The checks that failed, as sentences.
        notes: What else is worth knowing about the files.
        sentence: What happened, and how many labels are still outstanding.
    """

    verdict: Literal["accepted", "held", "undone"]
    labels: int
    reasons: list[str]
    notes: list[str]
    sentence: str

    def to_json(self) -> dict[str, Any]:
        """Return what `receive --json` prints."""
        return asdict(self)


def receive(
    folder: Path, sources: Sequence[Any], accept: bool, mode: Mode, reading: dict[str, Any]
) -> ReceiveResult:
    """Check deliveries, and take in those that pass.

    Args:
        folder: The campaign's folder.
        sources: Files or tables of labels, or with `accept` the numbers of held deliveries. Without
            any, `accept` takes the one that is held, options that change the campaign are recorded,
            and otherwise the answers are fetched from Label Studio.
        accept: Whether to take a delivery in even if it fails a check.
        mode: "add" or "replace", for labels that could be new or sent again.
        reading: Options that are added to those of the pilot.

    Returns:
        What was taken in or held, and why.

    Raises:
        InputError: If a file cannot be read, or a question must be answered first. Nothing is then
            taken in from any of the files.
        BudgetsweepError: If Label Studio fails, or lacks the project of a round that has labels
            outstanding. In that last case the other rounds' answers have been taken in.
    """
    spec = build_data_source("file", reading)
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        if not sources and accept and log.waiting:
            sources = [_only_held_delivery(log) + 1]
        is_about_options = spec.exclude or spec.classes or (spec.label_map and not log.label_studio)
        if not (sources or is_about_options):
            return _receive_from_label_studio(folder, transaction, accept, mode, reading)
        awaited = task_updates.outstanding_in_label_studio(log)
        accounts.look_up_names(log, spec.exclude)
        if sources:
            entries = _read_entries(log, sources, mode, reading)
            outcomes = _take_in_all(log, _with_exclusions(log, entries, spec), accept, True)
            result = _summarize(outcomes, log)
        else:
            result = _record_options(log, spec)
        transaction.commit(log)
    result.notes.extend(task_updates.update_if_behind(folder, log, awaited))
    return result


def _receive_from_label_studio(
    folder: Path,
    transaction: CampaignTransaction,
    accept: bool,
    mode: Mode,
    reading: dict[str, Any],
) -> ReceiveResult:
    """Take in the answers of all rounds in Label Studio, commit, and then update its tasks.

    The arguments, the result and the errors are those of `receive`, whose transaction this ends.
    """
    log = transaction.log
    if not log.label_studio:
        raise InputError("Name the file that came back. No round is in Label Studio.")
    server = LabelStudio(log.label_studio)
    downloaded = download_rounds(log, server)
    entries = _read_source(log, collect_answers(downloaded), mode, None, reading)
    result = _summarize(_take_in_all(log, entries, accept, keep_repeats=False), log)
    transaction.commit(log)
    result.notes.extend(task_updates.update_tasks(folder, server, log, downloaded))
    if missing := task_updates.describe_missing_projects(log, server, downloaded):
        others = f"The other rounds were fetched. {result.sentence}"
        if all(not tasks.projects for tasks in downloaded):
            others = "Nothing was fetched."
        raise BudgetsweepError("\n".join([*missing, others, *result.reasons, *result.notes]))
    return result


def undo_delivery(folder: Path, number: int | None) -> ReceiveResult:
    """Take a delivery back, so that the campaign is as if it had never come.

    Args:
        folder: The campaign's folder.
        number: Its number in `status`. None is the last that is accepted or held.

    Returns:
        What was taken back.
    """
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        awaited = task_updates.outstanding_in_label_studio(log)
        sentence = history.undo(log, number)
        transaction.commit(log)
    notes = task_updates.update_if_behind(folder, log, awaited)
    return ReceiveResult("undone", 0, [], notes, f"{sentence} {_describe_outstanding(log)}")


def chosen_mode(add: bool, replace: bool) -> Mode:
    """Turn the two options that answer `receive`'s question into an entry's mode.

    Args:
        add: Whether `--add` was given.
        replace: Whether `--replace` was given.

    Returns:
        "add", "replace" or None.

    Raises:
        InputError: If both were given.
    """
    if add and replace:
        raise InputError("Give --add or --replace, and not both.")
    if add:
        return "add"
    return "replace" if replace else None


def new_entry(log: CampaignLog, delivery: Delivery, mode: Mode = None) -> StoredDelivery:
    """Turn a file that has been read with the campaign's present classes into an entry.

    Args:
        log: The campaign's log.
        delivery: The file's labels.
        mode: "add" or "replace", if the user has said which.

    Returns:
        An entry with those labels, or with corrections if the file answers a list of `review`.

    Raises:
        InputError: If it is a list of `review`, but none that this campaign has given.
    """
    entry = StoredDelivery(delivery, list(log.classes), len(log.rounds), mode=mode)
    doubted = _review_answered_by(log, delivery, mode)
    if doubted is None:
        return entry
    # A row that was left as it was says nothing, since it may not have been looked at yet.
    corrections = {
        label.item: Correction(doubted[label.item], label.answer)
        for label in delivery.labels
        if label.answer != doubted[label.item]
    }
    no_labels = replace(delivery.select([]), is_review=True)
    return replace(entry, delivery=no_labels, corrections=corrections)


def _review_answered_by(log: CampaignLog, delivery: Delivery, mode: Mode) -> dict[str, int] | None:
    """Return the doubted answers of the latest review that lists all of a file's items, or None.

    A file that has lost the review's columns counts if it names nobody and has no mode.

    Raises:
        InputError: If such a file has items that are waiting for a label, so that it could be
            either. Also if a file has those columns, and answers no review of this campaign.
    """
    items = {label.item for label in delivery.labels}
    is_named = any(label.annotator for label in delivery.labels)
    if not delivery.is_review and (not items or is_named or mode):
        return None
    for review in reversed(log.reviews):
        if not (items <= review.doubted.keys() and review.classes == list(log.classes)):
            continue
        if not delivery.is_review and items & log.outstanding().keys():
            raise InputError(
                f"{delivery.name} has only items that `review` listed, and labels are ordered on "
                "some of them. Nothing was taken in. If it holds those labels, give --add. If it "
                "holds corrections, keep the list's column chance_wrong in it."
            )
        return review.doubted
    if delivery.is_review:
        raise InputError(
            f"{delivery.name} is a list of `review`, but not one for this campaign's present "
            "classes. Run `budgetsweep review` again, and enter the corrections there."
        )
    return None


def _only_held_delivery(log: CampaignLog) -> int:
    """Return the position of the one delivery that is held. Raise an InputError for several."""
    if len(log.waiting) > 1:
        listed = ", ".join(f"{n + 1} ({log.deliveries[n].delivery.name})" for n in log.waiting)
        raise InputError(
            f"Several deliveries are held: {listed}. Name the ones to accept by their numbers, as "
            f"in `receive CAMPAIGN {log.waiting[-1] + 1} --accept`. --undo N discards one."
        )
    return log.waiting[0]


def _record_options(log: CampaignLog, spec: DataSource) -> ReceiveResult:
    """Store exclusions, new classes or a label map that came without a file."""
    if "flagged" in spec.exclude and not changes.new_exclusions(log, ["flagged"]):
        raise _nobody_is_flagged()
    entry = changes.record_options(log, spec)
    sentence = "That changes nothing."
    if entry:
        phrases = " and ".join(history.describe_changes(log, entry))
        sentence = f"Entry {len(log.deliveries)} {phrases}."
    return ReceiveResult("accepted", 0, [], [], f"{sentence} {_describe_outstanding(log)}")


def _nobody_is_flagged() -> InputError:
    """Build the error for `--exclude flagged` where that would leave nobody out."""
    return InputError(
        "--exclude flagged would leave nobody out, since no further annotator is flagged. Nothing "
        "was taken in. Name the people to exclude, or leave the option out."
    )


def _read_entries(
    log: CampaignLog, sources: Sequence[Any], mode: Mode, reading: dict[str, Any]
) -> list[StoredDelivery]:
    """Read each source with the command's classes and label map.

    A held delivery that is named by its number is marked as settled in the log, and read again.
    """
    spec = build_data_source("file", reading)
    change = changes.class_change(log, spec)
    entries = []
    for source in sources:
        held = _held_delivery_named(log, source)
        if held is None:
            entries += _read_source(log, source, mode, change, reading)
        else:
            entries.append(_reopen(log, held, mode, spec))
    return entries


def _read_source(
    log: CampaignLog, source: Any, mode: Mode, change: ClassChange | None, reading: dict[str, Any]
) -> list[StoredDelivery]:
    """Read one path, glob, table or dataset, or Label Studio's `FetchedAnswers`, as entries."""
    given = build_data_source("file", reading)
    items, finder = with_classes(log.items, change), log.finder
    label_map = log.label_map_after(change) | given.label_map
    if isinstance(source, FetchedAnswers):
        spec = DataSource(
            path="Label Studio", layout="label-studio", label=[QUESTION], label_map=label_map
        )
        deliveries = [read_delivery(table, spec, items, finder) for table in source.tables]
    elif isinstance(source, Annotations):
        delivery = delivery_from_annotations(source, items, finder)
        delivery = accounts.name_users(log, delivery, source.reading.layout == accounts.LAYOUT)
        deliveries = [remap_delivery(delivery, items.outcomes, label_map, items, finder)]
    else:
        tables, deliveries = read_delivered_files(
            source, log.reading, reading | {"label_map": label_map}, items, finder
        )
        deliveries = [replace(d, is_complete=bool(given.total)) for d in deliveries]
        deliveries = list(map(partial(accounts.name_users_of_file, log), deliveries, tables))
    return [
        replace(
            new_entry(log, delivery, mode),
            classes=list(items.outcomes),
            class_change=change,
            label_map=changes.lasting_label_map(log, given, items.outcomes),
        )
        for delivery in deliveries
    ]


def _held_delivery_named(log: CampaignLog, source: Any) -> int | None:
    """Return the position of the held delivery that a number stands for, or None for a file."""
    is_number = isinstance(source, int) or (
        isinstance(source, str) and source.isdecimal() and not os.path.exists(source)  # noqa: PTH110
    )
    if not is_number:
        return None
    position = int(source) - 1
    if not (0 <= position < len(log.deliveries) and log.deliveries[position].state == "held"):
        raise InputError(
            f"{source} is not a file, and no held delivery has that number. `budgetsweep status` "
            "lists the deliveries."
        )
    return position


def _reopen(log: CampaignLog, position: int, mode: Mode, spec: DataSource) -> StoredDelivery:
    """Make a new entry of a held delivery, with its own options and those of this command."""
    held = log.deliveries[position]
    log.deliveries[position] = replace(held, state="received again")
    if held.class_change and not spec.classes:
        label_map = held.class_change.moved | spec.label_map
        spec = spec.model_copy(
            update={"classes": held.class_change.classes, "label_map": label_map}
        )
    change = changes.class_change(log, spec)
    items = with_classes(log.items, change)
    renames = {name: log.current_class_name(name, change) for name in held.classes}
    label_map = log.label_map_after(change) | renames | spec.label_map
    delivery = remap_delivery(held.delivery, held.classes, label_map, items, log.finder)
    entry = new_entry(log, delivery, mode or held.mode)
    return replace(
        entry,
        classes=list(items.outcomes),
        class_change=change,
        label_map=held.label_map | changes.lasting_label_map(log, spec, items.outcomes),
        excluded=held.excluded,
        corrections=(held.corrections if held.classes == entry.classes else {}) | entry.corrections,
    )


def _with_exclusions(
    log: CampaignLog, entries: list[StoredDelivery], spec: DataSource
) -> list[StoredDelivery]:
    """Give each entry the annotators that the command excludes.

    Raises:
        InputError: If one is unknown, or "flagged" is asked for and nobody further is flagged.
    """
    arriving = {label.annotator for entry in entries for label in entry.delivery.labels} - {""}
    named = [name for name in spec.exclude if name != "flagged"]
    excluded = changes.new_exclusions(log, named, arriving)
    if "flagged" in spec.exclude:
        flagged = {hashed_name(name) for name in _flagged_with(log, entries)} - log.all_excluded
        if not flagged:
            raise _nobody_is_flagged()
        excluded += sorted(flagged - set(excluded))
    return [replace(entry, excluded=entry.excluded + excluded) for entry in entries]


def _flagged_with(log: CampaignLog, entries: list[StoredDelivery]) -> list[str]:
    """Return the annotators who disagree with the others or the texts, once these entries count."""
    check = LabelCheck(partial(campaign_probe, log))
    trial, careless = log, []
    for entry in entries:
        trial = trial.with_entry(entry)
        if entry.classes == list(log.classes):
            careless += check.careless_annotators(entry.delivery, log.labelled(), log.items)
    data = trial.all_labels()
    return careless + (flagged_annotators(data) if data.names_annotators else [])


def _take_in_all(
    log: CampaignLog, entries: list[StoredDelivery], accept: bool, keep_repeats: bool
) -> list[Outcome]:
    """Take in or hold each entry. Without `keep_repeats`, one that changes nothing is skipped."""
    outcomes = []
    for entry in entries:
        if not keep_repeats and _changes_nothing(log, entry):
            continue
        if entry.classes == list(log.classes):
            entry = replace(entry, class_change=None)  # An earlier file has brought the change.
        outcomes.append(take_in(log, replace(entry, rounds=len(log.rounds)), accept))
    if any(entry.excluded for entry in entries):
        log.labelled()  # This refuses an exclusion that leaves no label.
    return outcomes


def _changes_nothing(log: CampaignLog, entry: StoredDelivery) -> bool:
    """Say whether all of an entry's labels are in already, and it brings nothing else."""
    effect = log.with_entry(entry).last_effect
    unusable = entry.delivery.unknown + entry.delivery.unmatched
    is_unusable_anew = bool(unusable) and not any(
        stored.state == "accepted" and stored.delivery == entry.delivery
        for stored in log.deliveries
    )
    return not (effect.added or effect.changed or entry.label_map or is_unusable_anew)


def _describe_outstanding(log: CampaignLog) -> str:
    """Return a sentence on how many ordered labels have not come."""
    outstanding = log.outstanding().total()
    if outstanding == 1:
        return "1 label is outstanding."
    return f"{outstanding:,} labels are outstanding." if outstanding else "None is outstanding."


def _summarize(outcomes: list[Outcome], log: CampaignLog) -> ReceiveResult:
    """Sum up the deliveries of one command: the labels taken in, held and still outstanding."""
    held = [outcome for outcome in outcomes if outcome.is_held]
    accepted = [outcome for outcome in outcomes if not outcome.is_held]
    taken = sum(outcome.labels for outcome in accepted)
    held_labels = sum(outcome.labels for outcome in held)
    corrected = sum(len(log.deliveries[outcome.number - 1].corrections) for outcome in accepted)
    sentences = []
    if taken:
        sentences.append(f"Took in {format_count(taken, 'label')}.")
    if corrected:
        sentences.append(f"Took in {format_count(corrected, 'correction')}.")
    if held:
        sentences.append(
            f"Held back {format_count(held_labels, 'label')}, until a corrected file comes or "
            "--accept is given."
        )
    sentences = [*(sentences or ["No label is new."]), _describe_outstanding(log)]
    notes = [note for outcome in outcomes for note in outcome.notes]
    for outcome in accepted:
        stored = log.deliveries[outcome.number - 1]
        options_alone = replace(stored, mode=None, corrections={})
        if phrases := history.describe_changes(log, options_alone):
            notes.append(f"{stored.delivery.name}: It also {' and '.join(phrases)}.")
        if any(earlier.state == "received again" for earlier in log.deliveries):
            notes.append(f"{stored.delivery.name} is delivery {outcome.number}.")
    return ReceiveResult(
        "held" if held else "accepted",
        held_labels if held else taken,
        [reason for outcome in outcomes for reason in outcome.reasons],
        notes,
        " ".join(sentences),
    )
