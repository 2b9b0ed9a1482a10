"""Sweep each pilot as `init --budget` would, with the learner of its fine-tuned grid.

python -m experiments.ground_truth.pilot_sweeps md-agreement
"""

import argparse
from pathlib import Path

import yaml

import budgetsweep as bs
from budgetsweep.config.starter import starter_config
from budgetsweep.data.source import DataSource
from experiments.ground_truth.finetune_grid import LEARNERS
from experiments.ground_truth.market import Market

PILOTS = 3
"""Those of the fine-tuned grid's seeds."""


def output(name: str) -> str:
    return f"runs/ground-truth/{name}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=LEARNERS)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    model, recipe = LEARNERS[arguments.dataset]
    pilots = [Market(arguments.dataset, seed).pilot for seed in range(PILOTS)]
    written = starter_config(pilots[0], DataSource(path="-"), Path(), gpu=False, budgets=[1])
    design = {key: yaml.safe_load(written)[key] for key in ("sweep", "select")}
    bs.run(
        bs.Config(
            output=output(arguments.dataset),
            data=pilots,
            models=model,
            training=vars(recipe),
            cluster={"max_workers": arguments.workers},
            **design,
        )
    )


if __name__ == "__main__":
    main()
