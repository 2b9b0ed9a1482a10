"""Time and memory to load a long table, against `pandas.read_csv` on the same file.

    python experiments/benchmark_reading.py [--rows 1000000]

The tables are synthetic. Each reader runs in a process of its own, after its imports; times are
the best of three. Memory is the growth of the peak resident size during the first read.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import budgetsweep as bs

LABELS_PER_ITEM = 5
SHAPES = {
    "ids and texts": ["item_id", "text", "annotator", "label"],
    "texts, no ids": ["text", "annotator", "label"],
    "ids, no texts": ["item_id", "annotator", "label"],
}


def synthetic_table(rows: int) -> pd.DataFrame:
    """Shuffled rows with texts of 20 words, a third of which need quotes."""
    rng = np.random.default_rng(0)
    words = np.array([f"w{number}{',' * (number % 50 == 0)}" for number in range(5_000)])
    items = rows // LABELS_PER_ITEM
    texts = np.array([" ".join(row) for row in rng.choice(words, (items, 20)).tolist()], object)
    item = rng.permutation(np.repeat(np.arange(items), LABELS_PER_ITEM))
    return pd.DataFrame(
        {
            "item_id": item,
            "text": texts[item],
            "annotator": rng.choice([f"worker{number}" for number in range(500)], len(item)),
            "label": rng.choice(["negative", "neutral", "positive"], len(item)),
        }
    )


def peak_bytes() -> int:
    """This process's own peak, on Linux. `getrusage` would include its parent's."""
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 if status.exists() else 0


def measure(reader: str, path: Path, small: Path) -> tuple[float, int]:
    read = pd.read_csv if reader == "pandas" else bs.load
    read(small)
    before, seconds, grown = peak_bytes(), [], 0
    for _ in range(3):
        start = time.perf_counter()
        read(path)
        seconds.append(time.perf_counter() - start)
        grown = grown or peak_bytes() - before
    return min(seconds), grown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    table = synthetic_table(parser.parse_args().rows)
    print("| Table | File | `read_csv` | `load` | Time ratio | Memory, `read_csv` | `load` |")
    print("|---|---|---|---|---|---|---|")
    processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, processes:
        path, small = Path(folder, "long.csv"), Path(folder, "small.csv")
        for shape, columns in SHAPES.items():
            table[columns].to_csv(path, index=False)
            table[columns].head(100).to_csv(small, index=False)
            (base, base_bytes), (ours, our_bytes) = (
                processes.apply(measure, (reader, path, small)) for reader in ("pandas", "load")
            )
            print(
                f"| {shape} | {path.stat().st_size / 1e6:.0f} MB | {base:.2f} s | {ours:.2f} s | "
                f"{ours / base:.1f}× | {base_bytes / 1e6:.0f} MB | {our_bytes / 1e6:.0f} MB |"
            )


if __name__ == "__main__":
    main()
