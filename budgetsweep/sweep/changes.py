"""Whether a config still describes the sweep that its output holds."""

import logging
from dataclasses import dataclass

from budgetsweep.config.schema import Config
from budgetsweep.errors import InputError
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store
from budgetsweep.sweep.planner import prepare_sweep
from budgetsweep.sweep.race import Race

log = logging.getLogger(__name__)

_REMEDY = "since the last run. `budgetsweep run` brings the output up to date."


@dataclass(frozen=True)
class Change:
    description: str
    plan: Plan
    """What the config comes to now. For a search that is not known, and this is the stored one."""


def find_change(config: Config, stored: Plan, store: Store) -> Change | None:
    """A change after which the stored results are not this config's."""
    try:
        planner = prepare_sweep(config)[1]
    except InputError as error:
        log.warning("The config cannot be compared with what is stored: %s", error)
        return None
    planner.use_precision(store.resolve_precision(config.training.precision))
    Race(planner, store).extend_plan(store.run_state().get("failures", ()))
    plan = planner.plan
    shown = stored if config.search else plan
    for name, data in plan.datasets.items():
        if name not in stored.datasets or data.digest != stored.datasets[name].digest:
            return Change(f'The data "{name}" has changed {_REMEDY}', shown)
    if config.search != stored.settings.search:
        return Change(f"The search has changed {_REMEDY}", shown)
    earlier = store.manifest.get("config", {})
    now = config.model_dump(mode="json", include={"sweep", "training"})
    keys = [f"{s}.{key}" for s in now for key, v in earlier.get(s, {}).items() if now[s][key] != v]
    if config.search or stored.searching:
        same = not keys and stored.keys <= plan.keys
    else:
        same = set(plan.points) == set(stored.points)
    what = f"The config ({', '.join(keys)})" if keys else "The config or a model"
    return None if same else Change(f"{what} has changed {_REMEDY}", shown)
