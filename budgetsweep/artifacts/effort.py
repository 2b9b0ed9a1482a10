"""What the work took: time and pay."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from budgetsweep.artifacts.corpus import CLEAN_DATASET
from budgetsweep.artifacts.submissions import Submission
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError, did_you_mean

SUMMARY = "summary.json"


@dataclass(frozen=True)
class TaskTime:
    """Seconds to write one item."""

    seconds: float
    by_writer: tuple[float, ...] = ()


def effort(work: Sequence[tuple[Submission, int]], valid: int | None, fee: float) -> dict[str, Any]:
    """Figures for submissions, each with the number of items that it asked for.

    Refused work is not paid for, so its time is left out too. A sum with a gap in it is None.
    """
    paid = [(one, items) for one, items in work if not one.refused]
    seconds, pay = _sum([one.seconds for one, _ in paid]), _sum([one.pay for one, _ in paid])
    cost = None if pay is None else pay * (1 + fee)
    people: dict[str, list[tuple[float, int]]] = {}
    for one, items in paid:
        if one.seconds is not None and items:
            people.setdefault(one.worker, []).append((one.seconds, items))
    paces = [s / n for pages in people.values() for s, n in pages] if seconds is not None else []
    by_worker = [sum(s for s, _ in pages) / sum(n for _, n in pages) for pages in people.values()]
    return {
        "submissions": len(paid),
        "workers": len({one.worker for one, _ in paid if one.worker}),
        "seconds": seconds,
        "cost": cost,
        "hourly_rate": _ratio(pay, seconds and seconds / 3600),
        "seconds_per_item": _ratio(seconds, sum(items for _, items in paid)),
        "median_seconds_per_item": median(paces) if paces else None,
        "seconds_per_item_by_worker": sorted(by_worker) if paces else [],
        "seconds_per_valid_item": _ratio(seconds, valid),
        "cost_per_valid_item": _ratio(cost, valid),
    }


def task_times(
    datasets: Sequence[Annotations], sources: Sequence[Any], given: Mapping[str, float]
) -> dict[str, TaskTime]:
    """Those that are given, and those that `validate` left beside a dataset."""
    times, names = {}, [data.name for data in datasets]
    for name, source in zip(names, sources, strict=True):
        if isinstance(source, str | os.PathLike) and Path(source).name == CLEAN_DATASET:
            try:
                writing = json.loads(Path(source).with_name(SUMMARY).read_bytes())["writing"]
                by_writer = tuple(map(float, writing["seconds_per_item_by_worker"]))
                times[name] = TaskTime(float(writing["seconds_per_item"]), by_writer)
            except (OSError, ValueError, KeyError, TypeError):
                continue  # another tool's dataset, or work that was not timed
    for name, seconds in given.items():
        if name not in names:
            raise InputError(
                f'--seconds: "{name}" is not one of {", ".join(names)}.{did_you_mean(name, names)}'
            )
        if not 0 < seconds < math.inf:
            raise InputError(f"--seconds: the time for {name} should be a number above 0.")
        times[name] = TaskTime(seconds)
    return times


def _sum(values: Sequence[float | None]) -> float | None:
    return None if None in values else math.fsum(filter(None, values))


def _ratio(amount: float | None, per: float | None) -> float | None:
    return amount / per if amount is not None and per else None
