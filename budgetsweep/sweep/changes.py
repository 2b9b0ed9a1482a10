"""This module checks whether a config still describes the sweep that its output holds."""

import logging
from dataclasses import dataclass, replace

from budgetsweep.config.schema import Config
from budgetsweep.errors import InputError
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import Manifest
from budgetsweep.store.store import Store
from budgetsweep.sweep.planner import Planner, prepare_sweep
from budgetsweep.sweep.race import Race

log = logging.getLogger(__name__)

_REMEDY = (
    "since the last run. `budgetsweep run` brings the output up to date. If that run had --set, "
    "name its output in place of the config."
)


@dataclass(frozen=True)
class Change:
    """A change says how a config differs from the one that its output was last run with.

    Attributes:
        description: Sentences that say what has changed, and what to do.
        plan: What the config comes to now. For a search that is not known before it has run, and
            this is the stored plan.
    """

    description: str
    plan: Plan


def find_change(config: Config, stored_plan: Plan, store: Store) -> Change | None:
    """Look for a change to the data, models or settings that makes stored results out of date.

    It loads the data and plans the sweep again, and writes nothing to the output.

    Args:
        config: The config as it is now.
        stored_plan: The plan of the output's latest run.
        store: The output.

    Returns:
        The first change that is found, as a message and the plan that the config now calls for, or
        None without a change. A config that cannot be planned, perhaps because its data is gone,
        gives a logged warning and None.
    """
    try:
        _, planner = prepare_sweep(config)
    except InputError as error:
        log.warning("The config cannot be compared with what is stored: %s", error)
        return None
    planner.use_precision(store.resolve_precision(config.training.precision))
    if config.search:
        _plan_stored_trials(planner, stored_plan)
    else:
        Race(planner, store).extend_plan(store.run_state().get("failures", ()))
    changed_part = _name_changed_part(config, planner.plan, stored_plan, store.manifest)
    if changed_part is None:
        return None
    plan = stored_plan if config.search else planner.plan
    return Change(f"{changed_part} has changed {_REMEDY}", plan)


def _plan_stored_trials(planner: Planner, stored_plan: Plan) -> None:
    """Plan again those of a search's stored points whose budget and model the config still has."""
    pairs = {(pair.data.name, pair.name): pair for pair in planner.dataset_models}
    allotments = {
        (dataset, policy.name, items): (policy, items)
        for dataset, listed in planner.allotments.items()
        for policy, items in listed
    }
    for point in stored_plan.points:
        pair = pairs.get((point.dataset, point.model))
        allotment = allotments.get((point.dataset, point.policy, point.subset))
        if pair and allotment and point.strategy in planner.strategies:
            drawn = {name: span.high for name, span in pair.ranges.items()}
            if replace(point.recipe, **drawn) in pair.recipes:  # type: ignore[arg-type]
                planner.add_point(pair, allotment, point.strategy, point.recipe, point.seed)


def _name_changed_part(
    config: Config, plan: Plan, stored_plan: Plan, manifest: Manifest
) -> str | None:
    """Name the first part of a sweep that differs from what its output holds.

    The data is compared first, then the `search` section, and then the planned points (the rows of
    results.csv), which must be the same. After a search or an unfinished race, which store only
    some points, it is enough that no `sweep` or `training` key has changed and that every stored
    point's fit is still planned.

    Args:
        config: The config as it is now.
        plan: The plan that this config comes to.
        stored_plan: The plan of the output's latest run.
        manifest: The output's manifest, which has that run's config.

    Returns:
        The subject of a sentence, such as 'The data "pilot"' or "The config (sweep.k)", or None if
        the stored results are still for this config.
    """
    for name, data in plan.datasets.items():
        if name not in stored_plan.datasets or data.digest != stored_plan.datasets[name].digest:
            return f'The data "{name}"'
    if config.reporting().search != stored_plan.settings.search:
        return "The search"
    changed_keys = _list_changed_keys(config, manifest)
    if config.search or stored_plan.searching:
        # A search, or a race that is not settled, has stored only some of the possible points.
        is_same = not changed_keys and stored_plan.keys <= plan.keys
    else:
        is_same = set(plan.points) == set(stored_plan.points)
    if is_same:
        return None
    return f"The config ({', '.join(changed_keys)})" if changed_keys else "The config or a model"


def _list_changed_keys(config: Config, manifest: Manifest) -> list[str]:
    """List the keys under `sweep` and `training` that have changed since the last run.

    Args:
        config: The config as it is now.
        manifest: The output's manifest, which has the last run's config.

    Returns:
        Dotted keys, such as "sweep.k". Keys that the stored config lacks are not compared.
    """
    stored_config = manifest.get("config", {})
    sections = config.model_dump(mode="json", include={"sweep", "training"})
    return [
        f"{section}.{key}"
        for section, values in sections.items()
        for key, stored_value in stored_config.get(section, {}).items()
        if values[key] != stored_value
    ]
