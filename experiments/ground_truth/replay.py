"""Replay purchases with the probe on each task, and ask for their orders and forecasts.

    python -m experiments.ground_truth.replay [TASK…]

Writes scores/probe-TASK.csv, orders-TASK.csv and forecasts-TASK.csv. Tasks whose files exist are
skipped, so delete those to measure again.
"""

import logging
import sys
from typing import Any

from experiments.ground_truth import forecasts, orders, probe_grid
from experiments.ground_truth.market import TASKS, Market
from experiments.ground_truth.score_files import SCORES, write_scores

SEEDS = (0, 11, 12, 13, 14, 15)
"""The first is the pilot of `exported`. The forecast's form was developed on the seeds 0 to 4."""
SMALL_PILOT = 250


def replay(name: str) -> None:
    """Score six pilots of the task's own size, and forecast from six small ones too."""
    rows: dict[str, list[dict[str, Any]]] = {"probe": [], "orders": [], "forecasts": []}
    for seed in SEEDS:
        market = Market(name, seed)
        if market.source.deepest > 1:
            rows["probe"] += probe_grid.grid(market)
            rows["orders"] += orders.rows(market)
        rows["forecasts"] += forecasts.rows(market)
        rows["forecasts"] += forecasts.rows(Market(name, seed, SMALL_PILOT))
    for kind, own in rows.items():
        if own:
            write_scores(SCORES / f"{kind}-{name}.csv", own)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for task in sys.argv[1:] or TASKS:
        if not (SCORES / f"forecasts-{task}.csv").exists():
            replay(task)
