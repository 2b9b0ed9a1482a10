"""In a file of tags, a missing tick looks like a no. These checks find where it may not be one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from budgetsweep.campaign.entries import StoredDelivery
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.readers.deliveries import Delivery, Label
from budgetsweep.readers.table import format_names

_UNLIKELY = 0.01
"""A run of answers is doubted if chance would give it less often than this."""


def doubts_about_tags(delivery: Delivery, before: CampaignLog, after: CampaignLog) -> Iterator[str]:
    """Find reasons to think that a file's missing ticks or rows are not what they seem.

    Args:
        delivery: The labels of one file.
        before: The log without those labels.
        after: The log with them.

    Yields:
        A sentence if the file lacks a tag's column, if it ends in more empty rows than chance
        explains, or if it has a row per tick while ordered answers are missing. For a task with
        classes there is none.
    """
    if not (before.pilot.tags and delivery.labels):
        return
    if delivery.missing_tags:
        yield (
            f"It has no column for {format_names(delivery.missing_tags)}. Add that column. "
            "Accepting counts every answer as a no for it."
        )
    earlier = before.labelled().labels.answers
    usual_share_unticked = (1 + np.sum(~earlier.any(axis=1))) / (2 + len(earlier))

    if blank := delivery.blank_last_rows:
        finished = delivery.labels[:-blank]
        share_in_file = sum(not label.answer for label in finished) / max(len(finished), 1)
        if max(usual_share_unticked, share_in_file) ** blank < _UNLIKELY:
            yield (
                f"Its last {blank:,} rows are empty, from row {delivery.lines[-blank]:,}, as if it "
                "were unfinished. Delete those rows to leave them outstanding. Accepting counts "
                "them as answers with no tick."
            )
    if delivery.rows_are_ticks and (missing := _missing_in_its_rounds(delivery, after).total()):
        has_answer_on_several_rows = any(label.answer.bit_count() > 1 for label in delivery.labels)
        is_all_ticked_unlikely = (1 - usual_share_unticked) ** len(delivery.labels) < _UNLIKELY
        if has_answer_on_several_rows or is_all_ticked_unlikely:
            yield (
                f"A row is a tick, so an answer with none has no row, and {missing:,} ordered "
                "answers have none. If the round is finished, receive the file again with --total "
                "and the answers per item, which counts them as answers with no tick. Accepting "
                "leaves them outstanding."
            )


def with_unticked_answers(log: CampaignLog, entry: StoredDelivery) -> StoredDelivery:
    """Complete a finished file that has a row per tick with the answers that ticked nothing.

    Args:
        log: The campaign's log, without the delivery.
        entry: The delivery.

    Returns:
        If the file is said to be complete, the entry with a nameless answer without ticks for
        every label of its rounds that would be outstanding. Otherwise the entry as it is.
    """
    delivery = entry.delivery
    if not (delivery.rows_are_ticks and delivery.is_complete):
        return entry
    missing = _missing_in_its_rounds(delivery, log.with_entry(entry))
    unticked = [Label(item, 0) for item in missing.elements()]
    lines = delivery.lines + [max(delivery.lines, default=0)] * len(unticked)
    return replace(
        entry, delivery=replace(delivery, labels=delivery.labels + unticked, lines=lines)
    )


def _missing_in_its_rounds(delivery: Delivery, log: CampaignLog) -> Counter[str]:
    """Return the outstanding labels, by item id, of the latest rounds of a delivery's items."""
    round_of = {item.id: placed.number for placed in log.active_rounds for item in placed.items}
    its_rounds = {round_of.get(label.item) for label in delivery.labels}
    outstanding = log.outstanding().items()
    return Counter({item: count for item, count in outstanding if round_of[item] in its_rounds})
