"""`advise` on 1,000 items against a script that only loads the encoder and encodes them.

BUDGETSWEEP_DATA=… python -m experiments.benchmark_advise
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from budgetsweep.learners.probe import ENGLISH_ENCODER
from experiments.ground_truth.market import Market

ENCODE_ONLY = """
import csv, sys, torch, transformers
texts = sorted((row["text"] for row in csv.DictReader(open(sys.argv[1], newline=""))), key=len)
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[2])
model = transformers.AutoModel.from_pretrained(sys.argv[2])
with torch.inference_mode():
    for start in range(0, len(texts), 32):
        model(**tokenizer(texts[start : start + 32], padding=True, return_tensors="pt"))
"""


def seconds(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - started


def main(folder: Path) -> None:
    pilot, file = Market("davidson", 0).pilot, folder / "pilot.csv"
    counts = dict(zip(pilot.classes, pilot.counts.T, strict=True))
    pd.DataFrame({"id": pilot.ids, "text": pilot.texts["tweet"], **counts}).to_csv(
        file, index=False
    )
    advise, times = ["-m", "budgetsweep", "advise", file, "--budget", 30_000], []
    for repeat in range(3):
        os.environ["BUDGETSWEEP_CACHE"] = str(folder / f"cache-{repeat}")
        times.append(
            [seconds("-c", ENCODE_ONLY, file, ENGLISH_ENCODER), seconds(*advise), seconds(*advise)]
        )
    script, first, cached = map(statistics.median, zip(*times, strict=True))
    print(f"Encoding alone: {script:.1f} s")
    print(f"advise: {first:.1f} s, {first / script:.2f}×. From the cache on disk: {cached:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
