"""How soon the search comes within tolerance of its grid's best, beside random search.

    python experiments/validate_search.py [CONFIG]

The whole grid is trained once. Each search then finds its fits in the store.
"""

import logging
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

import budgetsweep as bs
from budgetsweep.config.reading import read_config
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.sweep.driver import SweepRun
from budgetsweep.sweep.planner import prepare_sweep
from budgetsweep.sweep.search import run_search

SPACE = Path(__file__).with_name("search.yaml")


def searched(config: bs.Config, **changes: object) -> dict:
    """One search's outcome, without a report."""
    config = config.model_copy(update={"search": config.search.model_copy(update=changes)})
    store, planner = prepare_sweep(config)
    with ExitStack() as stack:
        run = SweepRun(store, planner, stack, publish=False, inline=False)
        run_search(planner, run.scoring, run.train)
    return planner.plan.searches[0]


def main(path: str | Path = SPACE) -> None:
    logging.basicConfig(level=logging.WARNING)
    config = read_config(path, ["training.precision=float32"])
    metric = config.search.metric
    sign, tolerance = -METRICS[metric].sign, config.analysis.tolerances[metric]
    grid = searched(config, trials=10**6, batch=10**6, sampler="random")
    size, losses = grid["configurations"], [sign * trial["dev"] for trial in grid["trials"]]
    good = sum(loss <= min(losses) + tolerance for loss in losses)
    print(f"{size} configurations; best dev {metric} {grid['dev']:.4f}; {good} within {tolerance}")
    for sampler in ("guided", "random"):
        needed, gaps = [], []
        for seed in range(5):
            trials = searched(config, trials=size // 4, sampler=sampler, seed=seed)["trials"]
            behind = [sign * trial["dev"] - min(losses) for trial in trials]
            needed.append(next((n for n, gap in enumerate(behind, 1) if gap <= tolerance), size))
            gaps.append(min(behind))
        print(
            f"{sampler}: within tolerance after {needed} trials, median {statistics.median(needed)}"
            f"; median gap after {size // 4} trials {statistics.median(gaps):.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
