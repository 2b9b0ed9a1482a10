"""These types describe an output's JSON files.

Keys may be added, and never renamed. docs/outputs.md describes the files for users.
"""

from typing import Any, NotRequired, TypedDict

Entry = dict[str, Any]
"""The JSON form of a type that is defined elsewhere."""


class Manifest(TypedDict, total=False):
    """manifest.json records what a sweep was run on and with. It is empty before the first run.

    Attributes:
        store_format: The version of the output's layout.
        id: A random name for the output, which stays the same over its runs.
        algorithm: The version of the training algorithm.
        precision: The precision that fits are trained in, with `auto` resolved.
        start: The `training.start` that the output keeps, or None for the default.
        races: Whether losing models and recipes may be dropped early.
        config: The latest run's config, without credentials.
        data: Each dataset's hash and size, by name.
        models: Each model's path, revision and initialization, by name.
        bases: The base stage of each dataset and model that has one.
        cut: For each dataset and model, the number of items over the length limit.
        origin: The user and the commit of the latest run, as MLflow's tags.
        versions: The versions of budgetsweep, Python and the main libraries.
    """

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
    origin: dict[str, str]
    versions: dict[str, str]


class Failure(TypedDict):
    """A failure records a fit that a run gave up on.

    Attributes:
        key: The fit's key.
        fit: The fit, in words.
        cause: The start of the error's text, without credentials.
    """

    key: str
    fit: str
    cause: str


class RunState(TypedDict, total=False):
    """run.json records how the latest run is going, or how it went.

    Attributes:
        plan: The `Plan.identity` of what it set out to train.
        reused: The number of its fits that an earlier run had trained.
        failures: The fits that it gave up on, by key.
        running: While it trains, the names of the fits that workers have.
        seconds_left: While it trains, the estimated time to go, or None if that is not known.
    """

    plan: str
    reused: int
    failures: dict[str, Failure]
    running: list[str]
    seconds_left: float | None


class Summary(TypedDict):
    """summary.json holds a sweep's conclusions.

    Attributes:
        name: The sweep's name.
        complete: Whether all that was planned is trained.
        plan: The `Plan.identity` of the plan that these results are for.
        missing: The number of fits that are not stored, baselines included.
        settings: The `select`, `costs` and `analysis` sections that it was written with.
        fits: The numbers of fits that were `planned`, `trained`, `reused` and `failed`.
        failures: The fits that were given up on.
        dropped: The losers of a race, as in `Plan.dropped`.
        orders: The purchase order for each dataset and total.
        recommendations: The best replayed budget for each dataset, model and metric.
        spending: How each total is best spent by someone who owns no labels.
        studies: The class scores, warnings and headline answers of each dataset and model.
        search: The trials and the winner, after a search.
        figures: The names of the files in figures/.
        tables: The names of the files in tables/.
        fingerprint: The `Plan.fingerprint` that the report was written for, once there is one.
    """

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
    tables: list[str]
    fingerprint: NotRequired[str]
