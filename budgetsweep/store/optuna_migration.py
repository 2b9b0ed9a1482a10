"""This module migrates studies whose trials have positions in lists as their parameters.

Such a study has no names for its objectives. The real values are read from each trial's
`configuration`, which has them in words.
"""

import re
from collections import defaultdict
from typing import Any

from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.store.optuna_file import StudyFile, distribution_of, set_duration
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store

_CONFIGURATION = re.compile(r"(.*), (\d+|all) items, (majority|distribution), (.*)", re.DOTALL)
_LAYERS_IN_WORDS = {"all layers": "all", "head only": 0, "top layer": 1}
_NUMBERS = {
    "layers": r"top (\d+) layers",
    "learning_rate": r"rate ([^,]+)",
    "epochs": r"(\d+) epoch",
    "batch_size": r"batch size ([^,]+)",
    "weight_decay": r"weight decay ([^,]+)",
    "warmup_ratio": r"warmup ratio ([^,]+)",
    "label_smoothing": r"label smoothing ([^,]+)",
}


def upgrade_studies(file: StudyFile, store: Store) -> None:
    """Give earlier releases' studies real values and named objectives, and save them.

    The study of the output's latest run also gets its metric's name and its trials' durations,
    which only that run's plan records.

    Args:
        file: The output's optuna.db.
        store: The output.
    """
    studies = [study for study in file.studies() if not study.metric_names]
    if not studies:
        return
    plan = Plan.load(store) if "plan.npz" in store.file_sizes() else None
    for study in studies:
        trials = study.trials
        names = [trial.user_attrs["configuration"] for trial in trials]
        keys = _fit_keys_by_configuration(plan, study.study_name) if plan else {}
        objective = "dev score"
        if plan and plan.settings.search and set(names) <= keys.keys():
            objective = plan.settings.search.metric
            for trial, name in zip(trials, names, strict=True):
                fits = store.read_fits(store.intact_keys(keys[name])).values()
                set_duration(trial, [FitLogits.from_bytes(content).facts for content in fits])
        values = list(map(_parse_configuration, names))
        axes = {axis for trial in trials for axis in trial.params}
        if "policy" in axes:
            axes.add("k")
        if {one["policy"] for one in values} == {"Uniform"}:
            axes.discard("policy")
        for trial, one in zip(trials, values, strict=True):
            trial.params = {axis: value for axis, value in one.items() if axis in axes}
            trial.distributions = {
                axis: distribution_of(list(dict.fromkeys(v[axis] for v in values if axis in v)))
                for axis in trial.params
            }
        file.rewrite(study, [objective, "cost"][: len(study.directions)], trials)
    file.save()


def _fit_keys_by_configuration(plan: Plan, study_name: str) -> dict[str, list[str]]:
    """List the keys of the plan's fits for each configuration of a study's dataset and model."""
    keys = defaultdict(list)
    for point in plan.points:
        if study_name.rpartition(" ")[0] == f"{point.dataset} {point.model}":
            name = f"{point.policy}, {point.subset} items, {point.strategy}, {point.recipe}"
            keys[name].append(point.key)
    return keys


def _parse_configuration(name: str) -> dict[str, Any]:
    """Read the value on each axis from words such as "Uniform(k=3), all items, majority, …"."""
    parts = _CONFIGURATION.fullmatch(name)
    assert parts
    policy, items, strategy, recipe = parts.groups()
    values: dict[str, Any] = {"policy": policy}
    if uniform := re.fullmatch(r"Uniform\(k=(\d+)\)", policy):
        values = {"policy": "Uniform", "k": int(uniform[1])}
    values |= {"items": items if items == "all" else int(items), "strategy": strategy}
    if recipe == "the probe alone":
        return values | {"epochs": 0}
    for field, pattern in _NUMBERS.items():
        default = getattr(Recipe, field)
        number_type = float if isinstance(default, float) else int
        found = re.search(pattern, recipe)
        values[field] = number_type(found[1]) if found else default
    values["layers"] = _LAYERS_IN_WORDS.get(recipe.partition(",")[0], values["layers"])
    return values
