"""How time grows with a campaign's rounds, and memory with the classes. All data is synthetic.

python -m experiments.benchmark_growth rounds classes
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import budgetsweep as bs
from tests import sweeps, tiny
from tests.campaign import vendor

PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def rounds(folder: Path) -> None:
    """A round of 1,000 labels, after one that has filled the log."""
    model, words = tiny.save_model(folder / "model"), vendor.items(1_000).text.to_numpy()
    for lines in (20_000, 200_000):
        numbers = np.arange(lines + 2_000)
        texts = [f"{words[n % 1_000]} {n}" for n in numbers]
        pool = pd.DataFrame({"id": [f"t{n}" for n in numbers], "text": texts})
        pilot, place = vendor.pilot(pool[:500], str(folder / "pilot.csv")), folder / str(lines)
        terms = {"tolerance": 0, "max_labels_per_item": 1, "model": model}
        bs.advise(pilot, lines + 1_000, pool=pool, output=place, **terms)
        campaign = bs.Campaign(place)
        for size in (lines, 1_000):
            started = time.perf_counter()
            wanted = campaign.next(size).table
            listed, delivery = time.perf_counter() - started, vendor.answers(wanted)
            started = time.perf_counter()
            assert campaign.receive(delivery[["id", "label"]]).labels == size
            taken = time.perf_counter() - started
        print(f"{lines:,} lines: next {listed:.1f} s, receive {taken:.1f} s", flush=True)


def peak(*words: object) -> float:
    """In GB. A child starts with its parent's peak, so a small process stands between."""
    line = [sys.executable, "-c", PEAK, *sweeps.COMMAND, *map(str, words)]
    return int(subprocess.check_output(line)) / 1e6


def classes(folder: Path) -> None:
    """The first case shows what the libraries and the texts take."""
    model, words = tiny.save_model(folder / "model"), vendor.items(1_000).text.to_numpy()
    for items, width in ((100_000, 3), (100_000, 150), (100_000, 1_000), (200_000, 1_000)):
        rng, item = np.random.default_rng(0), np.repeat(np.arange(items), 3)
        label = np.where(rng.random(len(item)) < 0.7, item, rng.integers(width, size=len(item)))
        texts = [f"{words[n % width]} {n}" for n in item]
        table = pd.DataFrame({"id": item, "text": texts, "label": [f"c{n % width}" for n in label]})
        table.to_csv(file := folder / "labels.csv", index=False)
        inspect, advise = (
            peak("inspect", file),
            peak("advise", file, "--budget=9999", "--model", model),
        )
        print(
            f"{items:,} × {width:,}, whose counts are {8 * items * width / 1e9:.2f} GB as int64: "
            f"inspect {inspect:.2f} GB, advise {advise:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    for part in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            {"rounds": rounds, "classes": classes}[part](Path(scratch))
