"""Time of `artifacts gap` with 100 repeats, against its time with one.

    python experiments/benchmark_gap.py DATA [--items 1000] [--model albert/albert-base-v2]

Imports and the model's download are left out of both times, by a small run beforehand.
"""

import argparse
import os
import tempfile
import time

import budgetsweep as bs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--model", default="albert/albert-base-v2")
    arguments = parser.parse_args()
    data = bs.load(arguments.data)
    data = data.take(range(min(arguments.items, len(data))))
    bs.artifacts.gap(data.take(range(60)), model=arguments.model, repeats=1)
    seconds = []
    for repeats in (1, 100):
        with tempfile.TemporaryDirectory() as empty:
            os.environ["BUDGETSWEEP_CACHE"], start = empty, time.perf_counter()
            bs.artifacts.gap(data, model=arguments.model, repeats=repeats).to_json()
            seconds.append(time.perf_counter() - start)
    one, hundred = seconds
    print("| Model | Items | 1 repeat | 100 repeats | Ratio |\n|---|---|---|---|---|")
    print(
        f"| {arguments.model} | {len(data):,} | {one:.2f} s | {hundred:.2f} s | "
        f"{hundred / one:.2f}× |"
    )


if __name__ == "__main__":
    main()
