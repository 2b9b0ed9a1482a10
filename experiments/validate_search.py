"""The search beside random search at equal fits, and what pruning saves, over ten seeds.

    python -m experiments.validate_search

Each search is a line of ground_truth/scores/search.jsonl, and a stopped run resumes.
"""

import logging
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from scipy import stats

from budgetsweep.config.reading import read_config
from budgetsweep.sweep.driver import SweepRun
from budgetsweep.sweep.planner import prepare_sweep
from budgetsweep.sweep.search import run_search
from experiments.ground_truth.score_files import SCORES, run_cases

SPACE = Path(__file__).with_name("search.yaml")
RESULTS = SCORES / "search.jsonl"
VARIANTS = {
    "guided": ["search.prune=false"],
    "random": ["search.prune=false", "search.sampler=random"],
    "pruned": [],
    "pruned, with cost as an objective": ["search.max_cost=null"],
}


def searched(settings: list[str]) -> dict[str, float]:
    """One search's number of fits and its winner's scores, without a report."""
    store, planner = prepare_sweep(read_config(SPACE, settings))
    with ExitStack() as stack:
        run = SweepRun(store, planner, stack, publish=False, inline=True)
        run_search(planner, run.scoring, run.train)
    [outcome] = planner.plan.searches
    fits = sum(trial["seeds"] for trial in outcome["trials"])
    return {"fits": fits, "dev": outcome["dev"], "holdout": outcome["holdout"]["estimate"]}


def main() -> None:
    logging.basicConfig(level=logging.WARNING)
    table = run_cases(
        RESULTS,
        ({"seed": seed, "variant": variant} for seed, variant in product(range(10), VARIANTS)),
        lambda seed, variant: searched([*VARIANTS[variant], f"search.seed={seed}"]),
    )
    print(table.groupby("variant")[["fits", "dev", "holdout"]].mean().round(4))
    for score, rival in product(("dev", "holdout"), ("random", "pruned")):
        by_seed = table.pivot_table(score, "seed", "variant")
        gaps = by_seed[rival] - by_seed.guided
        low, high = stats.ttest_1samp(gaps, 0).confidence_interval()
        print(
            f"{score}, {rival} less guided: {gaps.mean():+.4f} ({low:+.4f} to {high:+.4f}), "
            f"at most {gaps.max():+.4f}; guided is ahead in {(gaps > 0).sum()} of {len(gaps)}"
        )


if __name__ == "__main__":
    main()
