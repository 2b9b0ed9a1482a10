"""Time and memory to load a long table, against `pandas.read_csv` on the same file.

    python experiments/benchmark_reading.py [--rows 1000000]

The tables are synthetic. Each reader runs in a process of its own, after its imports; times are
the best of three. Memory is the growth of the peak resident size during the first read.
"""

import argparse
import contextlib
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import budgetsweep as bs

LABELS_PER_ITEM = 5
READERS = ("load", "pandas", "pandas, one thread")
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
    read = bs.load if reader == "load" else pd.read_csv
    if reader == "pandas, one thread":
        with contextlib.suppress(KeyError):  # before 3.1, read_csv always uses one
            pd.set_option("mode.max_threads", 1)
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
    print("| Table | `load` | `read_csv` | Ratio | Ratio, one-thread `read_csv` | Memory ratio |")
    print("|---|---|---|---|---|---|")
    processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, processes:
        path, small = Path(folder, "long.csv"), Path(folder, "small.csv")
        for shape, columns in SHAPES.items():
            table[columns].to_csv(path, index=False)
            table[columns].head(100).to_csv(small, index=False)
            (ours, our_bytes), (base, base_bytes), (serial, _) = (
                processes.apply(measure, (reader, path, small)) for reader in READERS
            )
            print(
                f"| {shape}, {path.stat().st_size / 1e6:.0f} MB | {ours:.2f} s | {base:.2f} s | "
                f"{ours / base:.1f}× | {ours / serial:.1f}× | "
                f"{our_bytes / max(base_bytes, 1):.1f}× |"
            )


if __name__ == "__main__":
    main()
