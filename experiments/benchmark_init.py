"""`init --budget && run` on POPQUORN, against another checkout of budgetsweep.

git worktree add ../released 06dcbba
BUDGETSWEEP_DATA=… python -m experiments.benchmark_init ../released [--give-up 3.2]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(checkout: Path, limit: float | None = None) -> float:
    data = Path(os.environ["BUDGETSWEEP_DATA"], "layouts/popquorn_long.csv").resolve()
    command = [sys.executable, "-m", "budgetsweep"]
    with tempfile.TemporaryDirectory() as folder:
        own = {"PYTHONPATH": str(checkout.resolve()), "BUDGETSWEEP_CACHE": f"{folder}/cache"}
        where = {"cwd": folder, "env": os.environ | own}
        started = time.perf_counter()
        prices = ["--label-cost", "0.08", "--budget", "2000"]
        subprocess.run([*command, "init", data, *prices], check=True, **where)
        with subprocess.Popen([*command, "run", "cluster.yaml"], **where) as run:
            try:
                assert run.wait(limit) == 0
            except subprocess.TimeoutExpired:
                print("Given up before its end, so its time and the ratio are lower bounds.")
            seconds = time.perf_counter() - started
            run.terminate()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--give-up", type=float, help="Stop the other at this ratio.")
    arguments = parser.parse_args()
    ours = timed(Path(__file__).parents[1])
    print(f"This checkout: {ours:.0f} s", flush=True)
    theirs = timed(arguments.other, arguments.give_up and arguments.give_up * ours)
    print(f"The other: {theirs:.0f} s, {theirs / ours:.2f}×")


if __name__ == "__main__":
    main()
