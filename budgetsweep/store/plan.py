"""The points of a sweep and all that scoring them takes, so that a report needs no data files."""

import io
import json
import zipfile
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from budgetsweep import __version__
from budgetsweep.budgets.purchases import Purchase
from budgetsweep.config.schema import Reporting
from budgetsweep.data.annotations import Annotations, Reading
from budgetsweep.data.labels import LabelTable, MachineLabels
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import Recipe
from budgetsweep.store.migrations import upgrade_plan
from budgetsweep.store.store import Store

_PLAIN = ("untouched", "searches", "searching", "dropped")
_KEPT = ("ids", "texts", "classes", "choices", "synthetic", "credit", "splits", "drawn", "ordinal")
_ARRAYS = ("counts", "roles", "gold", "ran_out")


@dataclass(frozen=True)
class Point:
    """One row of results.csv. Points that amount to the same work share a key."""

    dataset: str
    model: str
    strategy: str
    seed: int
    recipe: Recipe
    policy: str
    k: int | None
    subset: int | str
    purchase: str
    key: str
    null_key: str | None = None
    """The same fit on empty input."""
    partial_key: str | None = None
    """The same fit on one field alone."""
    tag: int | None = None

    @property
    def keys(self) -> list[str]:
        return [key for key in (self.key, self.null_key, self.partial_key) if key]

    def __str__(self) -> str:
        items = "" if self.subset == "all" else f" on {self.subset} items"
        what = f"{self.policy}{items}, {self.strategy}, {self.recipe}"
        return f"{self.dataset}, {self.model}, {what}, seed {self.seed}"


@dataclass
class Plan:
    settings: Reporting
    datasets: dict[str, Annotations]
    points: list[Point] = field(default_factory=list)
    purchases: dict[str, Purchase] = field(default_factory=dict)
    untouched: dict[str, dict[str, str]] = field(default_factory=dict)
    """Dataset → model → the key of its predictions without fine-tuning."""
    searches: list[dict[str, Any]] = field(default_factory=list)
    """The outcome of each finished search, as it stands in summary.json."""
    searching: bool = False
    """Whether a search or a race has more points to add."""
    dropped: list[dict[str, str]] = field(default_factory=list)
    """The losers of a race: `dataset`, `model`, `recipe` and a `sentence` that says why."""

    @property
    def keys(self) -> set[str]:
        """The fits that the sweep's points stand for."""
        return {point.key for point in self.points}

    @property
    def all_keys(self) -> set[str]:
        """`keys`, and those of the baselines beside them."""
        baselines = {key for models in self.untouched.values() for key in models.values()}
        return baselines | {key for point in self.points for key in point.keys}

    def is_complete(self, done: AbstractSet[str]) -> bool:
        return self.all_keys <= done and not self.searching

    def identity(self) -> str:
        """Changes with the data or the points. It is stored, so it must not change by itself."""
        points = [[str(point), point.purchase, *point.keys] for point in self.points]
        datasets = self.datasets.values()
        return digest(
            [d.digest for d in datasets], points, *filter(None, map(_numbered_groups, datasets))
        )

    def fingerprint(self, stored: dict[str, int]) -> str:
        """Changes with anything that the outputs depend on. `stored` is each fit's size."""
        fits = [(key, stored.get(key)) for key in sorted(self.all_keys)]
        settings = self.settings.model_dump(mode="json")
        settings["ordinal"] = [data.is_ordinal for data in self.datasets.values()]
        return digest(__version__, settings, self.identity(), fits, self.searches)

    def save(self, store: Store) -> None:
        """One file, so that a reader never meets parts of two plans."""
        arrays, index = {}, {}
        for number, (name, data) in enumerate(self.datasets.items()):
            ours = list(dict.fromkeys(p.purchase for p in self.points if p.dataset == name))
            index[name] = _dataset_to_json(data) | {"purchases": ours}
            arrays[f"{number}-reference"] = data.counts
            if data.tags:
                arrays[f"{number}-answers"], arrays[f"{number}-ticks"] = (
                    data.labels.item.astype(np.int64),
                    data.labels.answers.astype(bool),
                )
                index[name]["tags"] = data.tags
            for purchase in ours:
                if (targets := self.purchases[purchase].machine_targets) is not None:
                    arrays[f"machine-{purchase}"] = targets
            for part in _ARRAYS:
                arrays[f"{number}-{part}"] = np.array(
                    [getattr(self.purchases[p], part) for p in ours]
                )
        content = {
            "settings": self.settings.model_dump(mode="json"),
            "datasets": index,
            "points": [vars(point) | {"recipe": vars(point.recipe)} for point in self.points],
            **{name: getattr(self, name) for name in _PLAIN},
        }
        arrays["index"] = np.frombuffer(json.dumps(content).encode(), dtype=np.uint8)
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **arrays)
        store.write("plan.npz", buffer.getvalue())

    @classmethod
    def load(cls, store: Store) -> "Plan":
        raw = store.read("plan.npz")
        if raw is None:
            raise InputError(
                f"{store.location} holds no sweep yet. Start one with `budgetsweep run`."
            )
        try:
            arrays = dict(np.load(io.BytesIO(raw)))
        except (zipfile.BadZipFile, ValueError, EOFError):
            raise InputError(
                f"{store.location_of('plan.npz')} is damaged. `budgetsweep run` writes it again, "
                "and keeps the finished fits."
            ) from None
        content = json.loads(arrays["index"].tobytes())
        upgrade_plan(content, arrays, store)
        points = [Point(**row | {"recipe": Recipe(**row["recipe"])}) for row in content["points"]]
        plan = cls(
            Reporting(**content["settings"]), {}, points, {}, *(content[name] for name in _PLAIN)
        )
        for number, (name, entry) in enumerate(content["datasets"].items()):
            plan.datasets[name] = _dataset_from_json(name, entry, arrays[f"{number}-reference"])
            if "tags" in entry:
                item, ticks = arrays[f"{number}-answers"], arrays[f"{number}-ticks"]
                tags, labels = tuple(entry["tags"]), LabelTable.from_rows(item, ticks)
                plan.datasets[name] = replace(plan.datasets[name], tags=tags, labels=labels)
            for row, purchase in enumerate(entry["purchases"]):
                parts = (arrays[f"{number}-{part}"][row] for part in _ARRAYS)
                plan.purchases[purchase] = Purchase(
                    *parts, machine_targets=arrays.get(f"machine-{purchase}")
                )  # type: ignore[misc]
        return plan


def _dataset_to_json(data: Annotations) -> dict[str, Any]:
    """Who gave which label is left out on purpose: outputs get forwarded."""
    reading = {"layout": data.reading.layout, "dropped": data.reading.dropped}
    entry = (
        {name: getattr(data, name) for name in _KEPT}
        | {"reading": reading}
        | _numbered_groups(data)
    )
    if own := data.machine:
        entry["machine"] = own.name, own.label.tolist(), own.confidence.tolist()
    return entry


def _numbered_groups(data: Annotations) -> dict[str, list[str]]:
    """By number, since their names can be people's."""
    return {"groups": [str(number) for number in Split(data).groups]} if data.groups else {}


def _dataset_from_json(name: str, entry: dict[str, Any], counts: np.ndarray) -> Annotations:
    machine = entry.get("machine")
    return Annotations.from_counts(
        name=name,
        ids=tuple(entry["ids"]),
        texts={field: tuple(texts) for field, texts in entry["texts"].items()},
        classes=tuple(entry["classes"]),
        counts=counts,
        choices=tuple(entry["choices"]),
        groups=tuple(entry.get("groups", ())) or None,
        synthetic=entry["synthetic"],
        credit=entry["credit"],
        reading=Reading(**entry["reading"]),
        splits=tuple(entry["splits"] or ()) or None,
        drawn=tuple(entry["drawn"] or ()) or None,
        ordinal=entry["ordinal"],
    ).with_machine(machine and MachineLabels(machine[0], *map(np.array, machine[1:])))
