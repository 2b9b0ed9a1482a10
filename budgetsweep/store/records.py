"""An output's JSON files. Keys may be added, and never renamed; docs/outputs.md describes them."""

from typing import Any, NotRequired, TypedDict

Entry = dict[str, Any]
"""The JSON form of a type that is defined elsewhere."""


class Manifest(TypedDict, total=False):
    """manifest.json, which is empty before the first run."""

    store_format: int
    id: str
    algorithm: int
    precision: str
    start: str | None
    races: bool
    config: Entry
    data: dict[str, Entry]
    models: dict[str, Entry]
    bases: list[Entry]
    cut: list[Entry]
    versions: dict[str, str]


class Failure(TypedDict):
    key: str
    fit: str
    cause: str


class RunState(TypedDict, total=False):
    """run.json: the latest run."""

    plan: str
    reused: int
    failures: dict[str, Failure]
    running: list[str]
    seconds_left: float | None


class Summary(TypedDict):
    """summary.json."""

    name: str
    complete: bool
    plan: str
    missing: int
    settings: Entry
    fits: dict[str, int]
    failures: list[Failure]
    dropped: list[Entry]
    orders: list[Entry]
    recommendations: list[Entry]
    spending: list[Entry]
    studies: list[Entry]
    search: NotRequired[Entry]
    figures: list[str]
    fingerprint: NotRequired[str]
