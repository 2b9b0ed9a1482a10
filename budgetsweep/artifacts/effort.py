"""This module works out what crowd work took in time and in pay."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from budgetsweep.artifacts.datasets import CLEAN_DATASET_FILE
from budgetsweep.artifacts.submissions import Submission
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError, did_you_mean

SUMMARY_FILE = "summary.json"


@dataclass(frozen=True)
class WritingTime:
    """How long it took to write one item of a dataset.

    Attributes:
        seconds: The mean over all items.
        seconds_by_writer: Each writer's mean, where those are known.
    """

    seconds: float
    seconds_by_writer: tuple[float, ...] = ()


def summarise_effort(
    work: Sequence[tuple[Submission, int]], valid_items: int | None, fee: float
) -> dict[str, Any]:
    """Add up the time and the pay of some submissions, for summary.json.

    Rejected and cancelled work is not paid for, so its time is left out too.

    Args:
        work: Each submission (a page that a crowd worker handed in), with the number of items that
            it asked for.
        valid_items: How many items survived validation, or None before the vote.
        fee: The platform's share on top of the pay, such as 0.2. It counts in costs, but not in the
            hourly rate.

    Returns:
        The totals, the hourly rate, and the figures per item and per valid item, with times in
        seconds. A figure is None if any paid submission lacks the time or the pay that it needs, or
        it would divide by zero.
    """
    paid = [(submission, items) for submission, items in work if not submission.refusal_reason]
    seconds = _sum_if_all_known([submission.seconds for submission, _ in paid])
    pay = _sum_if_all_known([submission.pay for submission, _ in paid])
    hours = None if seconds is None else seconds / 3600
    cost = None if pay is None else pay * (1 + fee)
    by_submission, by_worker = ([], []) if seconds is None else _seconds_per_item(paid)
    return {
        "submissions": len(paid),
        "workers": len({submission.worker for submission, _ in paid if submission.worker}),
        "seconds": seconds,
        "cost": cost,
        "hourly_rate": _divide_if_known(pay, hours),
        "seconds_per_item": _divide_if_known(seconds, sum(items for _, items in paid)),
        "median_seconds_per_item": median(by_submission) if by_submission else None,
        "seconds_per_item_by_worker": sorted(by_worker),
        "seconds_per_valid_item": _divide_if_known(seconds, valid_items),
        "cost_per_valid_item": _divide_if_known(cost, valid_items),
    }


def find_writing_times(
    datasets: Sequence[Annotations], sources: Sequence[Any], given_seconds: Mapping[str, float]
) -> dict[str, WritingTime]:
    """Find how long each dataset's items took to write.

    Args:
        datasets: The datasets.
        sources: Where each came from. Beside a dataset.jsonl, `validate` has left its times.
        given_seconds: The user's seconds per item, by dataset name. They take precedence.

    Returns:
        The times by dataset name, for those datasets that have one.

    Raises:
        InputError: If a given time names no dataset, or is not a number above 0.
    """
    names = [data.name for data in datasets]
    times = {}
    for name, source in zip(names, sources, strict=True):
        if writing_time := _read_writing_time(source):
            times[name] = writing_time
    for name, seconds in given_seconds.items():
        if name not in names:
            raise InputError(
                f'--seconds: "{name}" is not one of {", ".join(names)}.{did_you_mean(name, names)}'
            )
        if not 0 < seconds < math.inf:
            raise InputError(f"--seconds: the time for {name} should be a number above 0.")
        times[name] = WritingTime(seconds)
    return times


def _read_writing_time(source: Any) -> WritingTime | None:
    """Read how long a dataset's items took to write from the summary.json beside its file.

    Args:
        source: The dataset as the user gave it.

    Returns:
        The mean seconds per item, overall and for each writer. It is None unless `source` is the
        path of a dataset.jsonl, as `validate` writes, whose summary can be read and has times.
    """
    if not isinstance(source, str | os.PathLike) or Path(source).name != CLEAN_DATASET_FILE:
        return None
    try:
        writing = json.loads(Path(source).with_name(SUMMARY_FILE).read_bytes())["writing"]
        seconds_by_writer = tuple(map(float, writing["seconds_per_item_by_worker"]))
        return WritingTime(float(writing["seconds_per_item"]), seconds_by_writer)
    except (OSError, ValueError, KeyError, TypeError):
        return None  # It is another tool's dataset, or the work was not timed.


def _seconds_per_item(work: Sequence[tuple[Submission, int]]) -> tuple[list[float], list[float]]:
    """Work out how many seconds an item took, on each page and for each crowd worker.

    Args:
        work: Each page that was handed in, with its number of items. Those without a time or
            without items are skipped.

    Returns:
        A list with each page's seconds per item, and one with each worker's total seconds over
        their total items. Pages without a worker's id count as one worker's.
    """
    pages_by_worker: dict[str, list[tuple[float, int]]] = {}
    for submission, items in work:
        if submission.seconds is not None and items:
            pages_by_worker.setdefault(submission.worker, []).append((submission.seconds, items))
    by_submission: list[float] = []
    by_worker = []
    for pages in pages_by_worker.values():
        by_submission += [seconds / items for seconds, items in pages]
        by_worker.append(sum(seconds for seconds, _ in pages) / sum(items for _, items in pages))
    return by_submission, by_worker


def _sum_if_all_known(values: Sequence[float | None]) -> float | None:
    """Return the sum of the values, or None if any of them is None."""
    return None if None in values else math.fsum(filter(None, values))


def _divide_if_known(numerator: float | None, denominator: float | None) -> float | None:
    """Return the quotient, or None if either number is None or the denominator is 0."""
    return numerator / denominator if numerator is not None and denominator else None
