"""`advise` and `export`, each beside the script that it replaces, from empty caches.

BUDGETSWEEP_DATA=… python -m experiments.benchmark_advise
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.learners.defaults import ENGLISH
from experiments.ground_truth.market import Market

ENCODE = """
import sys, pandas, sentence_transformers
sentence_transformers.SentenceTransformer(sys.argv[2]).encode(list(pandas.read_csv(sys.argv[1]).text))
"""
TRAIN = """
import sys, budgetsweep
from experiments.ground_truth import rivals
rivals.trained(budgetsweep.load(sys.argv[1]), sys.argv[2], 1e-4, 0.1, 0)
"""


def seconds(*command: object) -> float:
    with tempfile.TemporaryDirectory() as cache:
        started, settings = time.perf_counter(), os.environ | {"BUDGETSWEEP_CACHE": cache}
        subprocess.run(
            [sys.executable, *map(str, command)], check=True, capture_output=True, env=settings
        )
        return time.perf_counter() - started


def saved(data: bs.Annotations, file: Path) -> Path:
    counts = {f"n_{name}": own for name, own in zip(data.classes, data.counts.T, strict=True)}
    pd.DataFrame({"id": data.ids, "text": data.sequences()[0], **counts}).to_csv(file, index=False)
    return file


def main(folder: Path) -> None:
    market, command = Market("md-agreement", 0), ["-m", "budgetsweep"]
    pilot = saved(market.annotations(np.full(1_000, 3)), folder / "pilot.csv")
    ours, theirs = (
        seconds(*command, "advise", pilot, "--budget", 5_000),
        seconds("-c", ENCODE, pilot, ENGLISH[1]),
    )
    print(
        f"advise: {ours:.0f} s, {ours / theirs:.2f} times sentence-transformers' {theirs:.0f} s",
        flush=True,
    )
    bought = saved(market.annotations(market.depths(1_500, 1_500)), folder / "bought.csv")
    bs.advise(bought, 5_000, model=ENGLISH[0], output=folder / "campaign")
    ours = seconds(*command, "export", folder / "campaign", "-o", folder / "model")
    theirs = seconds("-c", TRAIN, bought, ENGLISH[0])
    print(f"export: {ours:.0f} s, {theirs / ours:.2f} times as fast as Trainer's {theirs:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
