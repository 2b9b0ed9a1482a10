"""How an output's results stand, without loading what draws them."""

from budgetsweep.store.ownership import RESULT_FILES
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import RunState
from budgetsweep.store.store import Store


def count_fits(plan: Plan, done: set[str], record: RunState) -> dict[str, int]:
    keys = plan.keys
    reused = min(record.get("reused", 0), len(keys & done))
    return {
        "planned": len(keys),
        "trained": len(keys & done) - reused,
        "reused": reused,
        "failed": len(keys & set(record.get("failures", ())) - done),
    }


def is_published(store: Store, fingerprint: str) -> bool:
    summary = store.read_json("summary.json") or {}
    return (
        summary.get("fingerprint") == fingerprint
        and set(RESULT_FILES) <= store.sizes().keys()
        and set(summary["figures"]) <= store.sizes("figures").keys()
    )
