"""A plan holds a sweep's points and all that scoring them takes, so a report needs no data files.

It is stored as plan.npz. The array `index` holds JSON with the settings, the points and the texts.
The others hold labels and purchases, and their names start with their dataset's position.
"""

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

_POOL_COLUMN_ROLES = ("id", "text", "choices", "split", "group_by", "machine_confidence")

# These fields of `Plan` and of `Annotations` are stored in the JSON as they are.
_PLAN_JSON_FIELDS = ("untouched", "searches", "searching", "dropped", "pruned")
_DATASET_JSON_FIELDS = (
    "ids",
    "texts",
    "classes",
    "choices",
    "synthetic",
    "credit",
    "splits",
    "drawn",
    "ordinal",
    "uses_families",
)
_PURCHASE_ARRAYS = ("counts", "roles", "gold", "ran_out")
"""Each of these fields is stored as one array per dataset, with a row for each purchase."""


@dataclass(frozen=True)
class Point:
    """A point is one combination of a sweep's axes, and becomes one row of results.csv.

    Points that amount to the same training share a fit, and so a key.

    Attributes:
        dataset: The dataset's name.
        model: The model's name.
        strategy: The name of the rule that turns the labels bought into training targets.
        seed: The replica, which fixes the label shuffle, the split and the training randomness.
        recipe: The hyperparameters.
        policy: The name of the rule that the labels were bought by.
        k: The labels per item, or None unless the policy is uniform.
        subset: The number of training and dev items that were on offer, or "all".
        purchase: The digest of the labels that were bought, which is a key of `Plan.purchases`.
        key: The key that its fit is stored under.
        null_key: The key of the same fit on empty input, if that is trained.
        partial_key: The key of the same fit on one field alone, if that is trained.
        tag: For a multi-label task, the number of the tag that this point scores.
    """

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
    partial_key: str | None = None
    tag: int | None = None

    @property
    def keys(self) -> list[str]:
        """The keys under which the fits for this row of results.csv are stored.

        Its own fit's comes first. Those of the same training on empty input and on part of the
        input follow, if these baselines are planned.
        """
        return [key for key in (self.key, self.null_key, self.partial_key) if key]

    def __str__(self) -> str:
        """Name the dataset, model, budget, strategy, recipe and seed in one line.

        The text is hashed into `Plan.identity`, so it must not change.
        """
        items = "" if self.subset == "all" else f" on {self.subset} items"
        training = f"{self.policy}{items}, {self.strategy}, {self.recipe}"
        return f"{self.dataset}, {self.model}, {training}, seed {self.seed}"


@dataclass
class Plan:
    """A plan lists the points of a sweep, with the data and the purchases that they refer to.

    Attributes:
        settings: The parts of the config that a report depends on.
        datasets: The data, by name.
        points: The points, in the order of results.csv.
        purchases: The labels that the points bought, by digest.
        untouched: Dataset → model → the key of its predictions without fine-tuning.
        searches: The outcome of each finished search, as it stands in summary.json.
        searching: Whether a search or a race has more points to add.
        dropped: The losers of a race: `dataset`, `model`, `recipe` and a `sentence` that says why.
        pruned: The points of a search's pruned trials, each as its text.
    """

    settings: Reporting
    datasets: dict[str, Annotations]
    points: list[Point] = field(default_factory=list)
    purchases: dict[str, Purchase] = field(default_factory=dict)
    untouched: dict[str, dict[str, str]] = field(default_factory=dict)
    searches: list[dict[str, Any]] = field(default_factory=list)
    searching: bool = False
    dropped: list[dict[str, str]] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)

    @property
    def keys(self) -> set[str]:
        """The distinct keys that the sweep's own fits are stored under, whether done or not.

        Baselines are left out: the fits on empty or partial input, and the model without
        fine-tuning.
        """
        return {point.key for point in self.points}

    @property
    def all_keys(self) -> set[str]:
        """The keys that all planned fits are stored under, whether done or not, with baselines.

        Those are the fits on empty or partial input, and each model's predictions without
        fine-tuning.
        """
        untouched = {key for models in self.untouched.values() for key in models.values()}
        return untouched | {key for point in self.points for key in point.keys}

    def is_complete(self, stored_keys: AbstractSet[str]) -> bool:
        """Say whether the sweep has nothing left to train.

        Args:
            stored_keys: The keys of the fits that are done.

        Returns:
            True if those include every fit and baseline, and no search or race is to add more.
        """
        return self.all_keys <= stored_keys and not self.searching

    def identity(self) -> str:
        """Hash the data and the planned fits, to tell whether stored results are for this plan.

        It covers the datasets, their groups, and every row of results.csv with its labels and its
        fits' keys, in order. The settings, such as prices, and which fits are done are not hashed.

        Returns:
            The digest. Outputs store it, so it must stay the same from release to release.
        """
        points = [[str(point), point.purchase, *point.keys] for point in self.points]
        datasets = self.datasets.values()
        groups = [_numbered_groups(data) for data in datasets if data.groups]
        return digest([data.digest for data in datasets], points, *groups)

    def fingerprint(self, fit_sizes: dict[str, int]) -> str:
        """Hash all that the report and the tables depend on, to tell whether they are current.

        Args:
            fit_sizes: The size in bytes of each stored fit, by key.

        Returns:
            A digest of the release, the settings, the data and planned fits (`identity`), each
            planned fit's size or absence, and the searches' outcomes.
        """
        fits = [(key, fit_sizes.get(key)) for key in sorted(self.all_keys)]
        settings = self.settings.model_dump(mode="json")
        settings["ordinal"] = [data.is_ordinal for data in self.datasets.values()]
        return digest(__version__, settings, self.identity(), fits, self.searches)

    def save(self, store: Store) -> None:
        """Write the plan to plan.npz. It is one file, so a reader never meets parts of two plans.

        Args:
            store: The output, whose earlier plan is replaced.
        """
        arrays: dict[str, np.ndarray] = {}
        entries = {}
        for number, (name, data) in enumerate(self.datasets.items()):
            purchases = {
                point.purchase: self.purchases[point.purchase]
                for point in self.points
                if point.dataset == name
            }
            entries[name] = _dataset_to_json(data) | {"purchases": list(purchases)}
            if data.tags:
                entries[name]["tags"] = data.tags
            arrays |= _dataset_to_arrays(number, data, purchases)
        content = {
            "settings": self.settings.model_dump(mode="json"),
            "datasets": entries,
            "points": [vars(point) | {"recipe": vars(point.recipe)} for point in self.points],
            **{name: getattr(self, name) for name in _PLAN_JSON_FIELDS},
        }
        arrays["index"] = np.frombuffer(json.dumps(content).encode(), dtype=np.uint8)
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **arrays)
        store.write("plan.npz", buffer.getvalue())

    @classmethod
    def load(cls, store: Store) -> "Plan":
        """Read the plan of an output's latest run.

        Args:
            store: The output, which any release may have written.

        Returns:
            The plan. Its data has texts and labels, but not who gave which label.

        Raises:
            InputError: If the output has no plan, or a damaged one.
        """
        arrays = _read_plan_arrays(store)
        content = json.loads(arrays["index"].tobytes())
        upgrade_plan(content, arrays, store)
        plan = cls(
            settings=Reporting(**content["settings"]),
            datasets={},
            points=[
                Point(**point | {"recipe": Recipe(**point["recipe"])})
                for point in content["points"]
            ],
            **{name: content[name] for name in _PLAN_JSON_FIELDS},
        )
        for number, (name, entry) in enumerate(content["datasets"].items()):
            data = _dataset_from_json(name, entry, arrays[f"{number}-reference"])
            if "tags" in entry:
                labels = LabelTable.from_rows(
                    item=arrays[f"{number}-answers"], answers=arrays[f"{number}-ticks"]
                )
                data = replace(data, tags=tuple(entry["tags"]), labels=labels)
            plan.datasets[name] = data.with_machine(_machine_from_json(entry))
            for row, purchase_digest in enumerate(entry["purchases"]):
                plan.purchases[purchase_digest] = Purchase(
                    machine_targets=arrays.get(f"machine-{purchase_digest}"),
                    pool_targets=arrays.get(f"pool-{purchase_digest}"),
                    **{part: arrays[f"{number}-{part}"][row] for part in _PURCHASE_ARRAYS},
                )
        for point in plan.points:
            targets = arrays.get(_targets_array_name(point.purchase, point.strategy))
            if targets is not None:
                plan.purchases[point.purchase].strategy_targets[point.strategy] = targets
        return plan


def _read_plan_arrays(store: Store) -> dict[str, np.ndarray]:
    """Return the arrays of plan.npz by name, or raise `InputError` if it is missing or damaged."""
    content = store.read("plan.npz")
    if content is None:
        raise InputError(f"{store.location} holds no sweep yet. Start one with `budgetsweep run`.")
    try:
        return dict(np.load(io.BytesIO(content)))
    except (zipfile.BadZipFile, ValueError, EOFError):
        raise InputError(
            f"{store.location_of('plan.npz')} is damaged. `budgetsweep run` writes it again, "
            "and keeps the finished fits."
        ) from None


def _dataset_to_arrays(
    number: int, data: Annotations, purchases: dict[str, Purchase]
) -> dict[str, np.ndarray]:
    """Build the arrays of plan.npz that hold one dataset's labels, and what budgets bought.

    Args:
        number: The dataset's position in the plan, with which the arrays' names start.
        data: The dataset.
        purchases: The labels that each budget and seed drew from it, by digest.

    Returns:
        Arrays by name: the counts of all human labels, as "NUMBER-reference"; for tags, each
        response's item and ticks; each of `_PURCHASE_ARRAYS`, with a row for each purchase; and any
        purchase's machine targets, as "machine-DIGEST" and "pool-DIGEST", and its strategies'
        targets.
    """
    arrays = {f"{number}-reference": data.counts}
    if data.tags:
        arrays[f"{number}-answers"] = data.labels.by_people.item.astype(np.int64)
        arrays[f"{number}-ticks"] = data.labels.by_people.answers.astype(bool)
    for purchase_digest, purchase in purchases.items():
        if purchase.machine_targets is not None:
            arrays[f"machine-{purchase_digest}"] = purchase.machine_targets
        if purchase.pool_targets is not None:
            arrays[f"pool-{purchase_digest}"] = purchase.pool_targets
        for strategy, targets in purchase.strategy_targets.items():
            arrays[_targets_array_name(purchase_digest, strategy)] = targets
    for part in _PURCHASE_ARRAYS:
        rows = [getattr(purchase, part) for purchase in purchases.values()]
        arrays[f"{number}-{part}"] = np.array(rows)
    return arrays


def _targets_array_name(purchase_digest: str, strategy: str) -> str:
    """Name the array with a strategy's targets, which could not be computed again from a plan."""
    return f"targets-{digest(purchase_digest, strategy)}"


def _dataset_to_json(data: Annotations) -> dict[str, Any]:
    """Build a dataset's entry in a stored plan: its ids, texts, classes and any machine's labels.

    The human labels are left out, and are stored as arrays. Groups are numbered, and who gave which
    label is stored nowhere, on purpose: outputs get forwarded.
    """
    entry = {name: getattr(data, name) for name in _DATASET_JSON_FIELDS}
    reading = data.reading
    # `export` reads a pool by the same columns, so that it too keeps its test items apart.
    columns = {role: name for role, name in reading.columns.items() if role in _POOL_COLUMN_ROLES}
    entry["reading"] = {"layout": reading.layout, "dropped": reading.dropped, "columns": columns}
    if data.groups:
        entry |= _numbered_groups(data)
    if machine := data.machine:
        entry["machine"] = [machine.name, machine.label.tolist(), machine.confidence.tolist()]
    return entry


def _numbered_groups(data: Annotations) -> dict[str, list[str]]:
    """Number the groups of items that must share a fold, since their names can be people's.

    Returns:
        A dict with the one key "groups", which has each item's group number as text.
    """
    return {"groups": [str(number) for number in Split(data).groups]}


def _dataset_from_json(name: str, entry: dict[str, Any], counts: np.ndarray) -> Annotations:
    """Rebuild a dataset from a stored plan.

    Args:
        name: The dataset's name.
        entry: Its part of the plan's JSON, as `_dataset_to_json` made it.
        counts: The human labels, items × classes.

    Returns:
        The dataset, without annotators, a machine's labels or a multi-label task's tags.
    """
    return Annotations.from_counts(
        name=name,
        ids=tuple(entry["ids"]),
        texts={field: tuple(texts) for field, texts in entry["texts"].items()},
        classes=tuple(entry["classes"]),
        counts=counts,
        choices=tuple(entry["choices"]),
        groups=_tuple_or_none(entry.get("groups")),
        synthetic=entry["synthetic"],
        credit=entry["credit"],
        reading=Reading(**entry["reading"]),
        splits=_tuple_or_none(entry["splits"]),
        drawn=_tuple_or_none(entry["drawn"]),
        ordinal=entry["ordinal"],
        uses_families=entry["uses_families"],
    )


def _machine_from_json(entry: dict[str, Any]) -> MachineLabels | None:
    """Rebuild the machine's labels from a dataset's part of a stored plan, if it has any."""
    if not entry.get("machine"):
        return None
    name, label, confidence = entry["machine"]
    return MachineLabels(name, np.array(label), np.array(confidence))


def _tuple_or_none(values: list[str] | None) -> tuple[str, ...] | None:
    """Return a stored list as a tuple, or None if it is empty or missing."""
    return tuple(values) if values else None
