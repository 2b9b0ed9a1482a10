"""`receive` checks the labels that came back, and takes them into the log or holds them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from budgetsweep.campaign.entries import HeldDelivery, Round, StoredDelivery
from budgetsweep.campaign.label_studio import QUESTION, LabelStudio
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.opening import campaign_probe
from budgetsweep.campaign.reconciling import DeliveryChanges, reconcile
from budgetsweep.campaign.storage import open_campaign
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.models.label_checks import LabelCheck
from budgetsweep.readers.deliveries import (
    Delivery,
    Label,
    delivery_from_annotations,
    delivery_options,
    read_delivery,
)
from budgetsweep.readers.reading import build_data_source, read_tables
from budgetsweep.readers.source import DataSource
from budgetsweep.scoring.wording import PrintableAnswer, format_count

_OPTIONS_OF_ONE_FILE = ("path", "sheet", "header_row", "delimiter", "encoding", "skip")


@dataclass(frozen=True)
class ReceiveResult(PrintableAnswer):
    """The outcome of `receive`. Print it for the sentence.

    Attributes:
        verdict: "held" if any file was held back, and otherwise "accepted".
        labels: The number of labels that were held, or else the number that were new.
        reasons: The checks that failed, as sentences.
        notes: What else is worth knowing about the files.
        sentence: What happened, and how many labels are still outstanding.
    """

    verdict: Literal["accepted", "held"]
    labels: int
    reasons: list[str]
    notes: list[str]
    sentence: str

    def to_json(self) -> dict[str, Any]:
        """Return all five fields as a dictionary, which is what `receive --json` prints."""
        return asdict(self)


def receive(
    folder: Path, sources: Sequence[Any], accept: bool, reading: dict[str, Any]
) -> ReceiveResult:
    """Check files of labels that came back, and store each in the campaign as taken in or held.

    A held delivery is one that failed a check. It is kept, but its labels do not count.

    Args:
        folder: The campaign's folder.
        sources: Files or tables of labels. Without any, the held deliveries are taken if `accept`
            is set, and otherwise the answers in Label Studio.
        accept: Whether to take a delivery in even if it fails a check.
        reading: Reading options, which override those of the campaign's first labels. The campaign
            keeps any `label_map` and `exclude` among them.

    Returns:
        What was taken in or held, and why.

    Raises:
        InputError: If a file cannot be read, or none is given and there is nothing to accept or
            fetch.
    """
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        given = build_data_source("file", reading).model_dump(mode="json")
        usual = delivery_options(build_data_source("file", log.reading))
        options = usual.model_dump(exclude_defaults=True, exclude=set(_OPTIONS_OF_ONE_FILE))
        options |= reading | {"label_map": usual.label_map | given["label_map"]}
        if sources:
            deliveries = [d for source in sources for d in _read_deliveries(log, source, options)]
        elif accept and log.unsettled:
            deliveries = [held.delivery for held in log.unsettled]
        else:
            deliveries = _fetch_from_label_studio(log)
        changes = [take_in(log, delivery, accept) for delivery in deliveries]
        log.reading = log.reading | {"label_map": options["label_map"]}
        log.excluded = list(dict.fromkeys(log.excluded + given["exclude"]))
        log.labelled()  # This refuses an exclusion that names nobody, before it is stored.
        transaction.commit(log)
    return _summarize_changes(changes, accept, log.outstanding().total())


def take_in(log: CampaignLog, delivery: Delivery, accept: bool) -> DeliveryChanges:
    """Add one delivery to the log, as labels, as the corrections of a review, or as held.

    A delivery is held, so that its labels do not count, if it does not fit what was ordered or its
    labels fail the checks against the texts. Earlier held deliveries that it replaces are marked as
    settled. If it is taken in and answers a round that `--redo` withdrew, those items are charged
    for as a new round.

    Args:
        log: The campaign's log. It is changed, but not saved.
        delivery: The labels of one file.
        accept: Whether to take them in even if there are reasons to hold them.

    Returns:
        What was new in it, with the reasons to hold it (also when it was accepted) and further
        notes.

    Raises:
        InputError: If it is the list of a review other than the latest.
    """
    outstanding = log.outstanding()
    corrections = _review_corrections(log, delivery, outstanding)
    if corrections:
        delivery = delivery.keep_only(Counter())
    pilot = StoredDelivery(delivery_from_annotations(log.pilot, log.pilot), "", 0)
    last_ordered = {item.id: placed.number for placed in log.active_rounds for item in placed.items}
    earlier = [pilot, *_without_replaced_labels(log.deliveries)]
    changes = reconcile(delivery, earlier, outstanding, last_ordered, log.last_round_number)

    new = changes.stored.delivery
    withdrawn = _withdrawn_round_with(log, changes.unordered_items)
    if withdrawn:
        changes.reasons.append(
            f"{new.name}: It is of a round that --redo replaced. Accepting counts that as spent."
        )
    if new.labels and not accept:
        check = LabelCheck(partial(campaign_probe, log))
        changes.reasons += check.reasons_to_hold(new, log.labelled(), log.items)
    is_held = bool(changes.reasons) and not accept
    for position, held in enumerate(log.held):
        if not held.is_settled and _supersedes(delivery, held.delivery, is_held):
            log.held[position] = replace(held, is_settled=True)
    if is_held:
        log.held.append(HeldDelivery(delivery, changes.reasons))
        return changes

    if withdrawn:
        _place_again(log, withdrawn, changes.unordered_items - last_ordered.keys())
    is_known = any(stored.digest == changes.stored.digest for stored in log.deliveries)
    if new.labels or (changes.reasons and not is_known):
        log.deliveries.append(changes.stored)
    if corrections:
        review = log.reviews[-1]
        log.reviews[-1] = replace(review, corrected=review.corrected | corrections)
        changed = sum(review.doubted[item] != answer for item, answer in corrections.items())
        changes.notes.append(
            f"{new.name}: Reviewed: {len(corrections):,} items, and {changed:,} corrected."
        )
    return changes


def _read_deliveries(log: CampaignLog, source: Any, options: dict[str, Any]) -> list[Delivery]:
    """Read labels that came back, and match each row to one of the campaign's items.

    Args:
        log: The campaign's log. It is not changed.
        source: A path or pattern of files, a table, or an `Annotations`.
        options: Reading options, as for `load`. They are not used for an `Annotations`.

    Returns:
        A delivery for each file or table.
    """
    if isinstance(source, Annotations):
        return [delivery_from_annotations(source, log.items, log.finder)]
    tables, spec = read_tables(source, options)
    return [read_delivery(table, spec, log.items, log.finder) for table in tables]


def _fetch_from_label_studio(log: CampaignLog) -> list[Delivery]:
    """Download a delivery for each round that was sent to Label Studio and has answers.

    Withdrawn rounds are included. All are asked of the server that the latest such round names. The
    log is not changed.

    Raises:
        InputError: If no round was meant for Label Studio.
    """
    sent = [placed for placed in log.rounds if placed.label_studio]
    if not sent:
        raise InputError("Name the file that came back. No round is in Label Studio.")
    spec = DataSource(path="Label Studio", layout="label-studio", label=[QUESTION])
    server = LabelStudio(sent[-1].label_studio)  # The server may have moved since the first round.
    tables = [server.fetch_answers(placed) for placed in sent]
    return [read_delivery(table, spec, log.items, log.finder) for table in tables if table]


def _review_corrections(
    log: CampaignLog, delivery: Delivery, outstanding: Counter[str]
) -> dict[str, int]:
    """Read a delivered file as corrections, if it answers the latest list of doubtful labels.

    It does if all of its items are on that list, and either the file is in the form that `review`
    writes or none of those items awaits ordered labels.

    Args:
        log: The campaign's log, with its reviews. It is not changed.
        delivery: The labels of one file.
        outstanding: The number of labels that were ordered and have not come, by item id.

    Returns:
        The file's last answer for each item id, or an empty dict if it holds ordinary labels.

    Raises:
        InputError: If it is in the form that `review` writes, but has an item that is not on that
            list.
    """
    doubted = log.reviews[-1].doubted if log.reviews else {}
    items = [label.item for label in delivery.labels]
    is_about_doubted = all(item in doubted for item in items)
    if delivery.is_review and not is_about_doubted:
        raise InputError(
            f"{delivery.name} is a list of `review`, but not this campaign's latest. Run "
            "`budgetsweep review` again, and enter the corrections there."
        )
    if delivery.is_review or (is_about_doubted and not any(outstanding[item] for item in items)):
        return {label.item: label.answer for label in delivery.labels}
    return {}


def _without_replaced_labels(deliveries: list[StoredDelivery]) -> list[StoredDelivery]:
    """Return a new list of the deliveries, in order, without labels that later ones corrected."""
    replaced, current = Counter[Label](), []
    for stored in reversed(deliveries):
        lost = Counter(stored.delivery.labels) & replaced if replaced else Counter[Label]()
        if lost:
            remaining = stored.delivery.keep_only(Counter(stored.delivery.labels) - lost)
            current.append(replace(stored, delivery=remaining))
        else:
            current.append(stored)
        replaced = replaced - lost + Counter(stored.replaced)
    return current[::-1]


def _withdrawn_round_with(log: CampaignLog, items: set[str]) -> Round | None:
    """Find the round, replaced by `next --redo`, that some unordered labels seem to answer.

    Args:
        log: The campaign's log.
        items: The ids of the items that got those labels.

    Returns:
        The latest withdrawn round that listed more than half of them, or None.
    """
    for placed in reversed(log.rounds):
        if placed.is_withdrawn and sum(item.id in items for item in placed.items) > len(items) / 2:
            return placed
    return None


def _place_again(log: CampaignLog, withdrawn: Round, ids: set[str]) -> None:
    """Charge for the items of a withdrawn round that were labelled after all.

    They are appended to the log as a new round at their old prices, which the latest order pays
    for. The old round stays withdrawn.

    Args:
        log: The campaign's log. It is changed.
        withdrawn: The round that `next --redo` replaced.
        ids: The ids of the items to charge for. If the round has none of them, nothing is added.
    """
    items = [item for item in withdrawn.items if item.id in ids]
    if withdrawn.paid_by != len(log.orders) - 1:
        items = [replace(item, line=None) for item in items]
    log.add_round(items)


def _supersedes(delivery: Delivery, held: Delivery, is_held_too: bool) -> bool:
    """Say whether a new file of labels takes the place of one that was held back.

    Args:
        delivery: The new file.
        held: The earlier file, which failed a check.
        is_held_too: Whether the new file is being held back as well.

    Returns:
        True if they have the same name, or if the new one is not held and has labels on more than
        half of the earlier one's items.
    """
    held_items = {label.item for label in held.labels}
    covered = held_items & {label.item for label in delivery.labels}
    return held.name == delivery.name or (len(covered) > len(held_items) / 2 and not is_held_too)


def _summarize_changes(
    changes: list[DeliveryChanges], accept: bool, outstanding: int
) -> ReceiveResult:
    """Sum up the deliveries of one command: the labels taken in, held and still outstanding.

    Args:
        changes: For each delivered file, its new labels, the reasons to hold it, and notes.
        accept: Whether files were taken in despite such reasons.
        outstanding: The number of ordered labels that have still not come.

    Returns:
        The result. If any file was held, its verdict is "held" and it counts those files' new and
        unusable labels. Otherwise it is "accepted", and counts the labels taken in.
    """
    held = [c.stored.delivery for c in changes if c.reasons and not accept]
    taken = sum(len(c.stored.delivery.labels) for c in changes if accept or not c.reasons)
    held_labels = sum(len(d.labels) + len(d.unmatched) + len(d.unknown) for d in held)
    sentences = []
    if taken:
        sentences.append(f"Took in {format_count(taken, 'label')}.")
    elif not held:
        sentences.append("No label is new.")
    if held:
        sentences.append(
            f"Held back {format_count(held_labels, 'label')}, until a corrected file comes or "
            "--accept is given."
        )
    sentences.append(f"{outstanding:,} are outstanding." if outstanding else "None is outstanding.")
    return ReceiveResult(
        "held" if held else "accepted",
        held_labels if held else taken,
        [reason for change in changes for reason in change.reasons],
        [note for change in changes for note in change.notes],
        " ".join(sentences),
    )
