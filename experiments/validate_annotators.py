"""Replace a sixth of real annotators with simulated random answerers, and see who is flagged.

BUDGETSWEEP_DATA=… python -m experiments.validate_annotators [NAME …]
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import budgetsweep as bs

DATA = {
    "popquorn": ("layouts/popquorn_long.csv", []),
    "politeness": ("large/politeness.jsonl.gz", [12, 16]),
    "md-agreement": ("large/md_agreement.jsonl.gz", []),
}
SEEDS = 20


def caught(data: bs.Annotations, seed: int, evenly: bool = True) -> tuple[float, float]:
    """The flagged shares of the random answerers with 50 labels or more, and of the real people."""
    rng, votes = np.random.default_rng(seed), data.labels
    fake = rng.permutation(len(votes.annotators))[: len(votes.annotators) // 6]
    chances = None if evenly else data.counts.sum(axis=0) / data.counts.sum()
    guesses = rng.choice(len(data.classes), len(votes), p=chances)
    label = np.where(np.isin(votes.annotator, fake), guesses, votes.answers[:, 0])
    people = bs.annotators(replace(data, labels=replace(votes, answers=label[:, None])))
    names = {votes.annotators[number].name for number in fake}
    return (
        float(np.mean([p.flagged for p in people if p.id in names and p.labels >= 50])),
        float(np.mean([p.flagged for p in people if p.id not in names])),
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or DATA:
        data = bs.load(Path(os.environ["BUDGETSWEEP_DATA"], DATA[name][0]), bins=DATA[name][1])
        print(f"{name}: {np.mean([p.flagged for p in bs.annotators(data)]):.1%} flagged as it is")
        for evenly in (True, False):
            shares = np.array([caught(data, seed, evenly) for seed in range(SEEDS)])
            print(
                f"  guessing {'evenly' if evenly else 'by the classes’ shares'}: "
                f"{shares[:, 0].mean():.0%} found (least {shares[:, 0].min():.0%}), "
                f"{shares[:, 1].mean():.1%} of the real (most {shares[:, 1].max():.1%})"
            )
