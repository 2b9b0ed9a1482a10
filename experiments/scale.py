"""What orchestration costs at the paper's size, on a tiny model and tiny data.

python -m experiments.scale [--fits 3000 30000]
"""

import argparse
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import transformers

import budgetsweep as bs
from tests import sweeps, tiny


def timed_run(config: Path) -> tuple[float, float]:
    """Seconds, and the driver's peak memory in MB."""
    started, peak = time.monotonic(), 0
    with psutil.Popen([*sweeps.COMMAND, "run", config], stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, driver.memory_info().rss)
            time.sleep(0.2)
    assert driver.returncode == 0
    return time.monotonic() - started, peak / 1e6


def measure(folder: Path, fits: int) -> None:
    """As in the paper: 3 datasets, 5 models, 100 values of k and 2 strategies, by the seeds."""
    data, models = [], []
    for number in range(3):
        part = bs.load("demo").take(range(40 * number, 40 * number + 40))
        # Without evenly split items, most k would give the same majorities, and share one fit.
        counts = np.where(np.arange(40)[:, None] % 2, [34, 33, 33], 5 * part.counts)
        table = pd.DataFrame(counts, columns=part.classes).assign(**part.texts)
        table.to_csv(path := folder / f"synthetic-{number}.csv", index=False)
        data.append({"path": str(path), "layout": "counts", "label": list(part.classes)})
    for number in range(5):
        models.append(str(tiny.save_model(folder / f"model-{number}", dropout=number / 10)))
    config = sweeps.config_file(
        folder,
        "",
        data=data,
        models=models,
        sweep={"k": "1..100", "seeds": fits // 3000, "nested": False},
        training={"layers": 0, "epochs": 2, "learning_rate": 1e-2},
        cluster={},
    )
    seconds, memory = timed_run(config)
    results = bs.Result(folder / "out").fits.drop_duplicates("key")
    workers = psutil.cpu_count()
    beyond = 1000 * (seconds - results.fit_seconds.sum() / workers) / len(results)
    resumed, _ = timed_run(config)
    print(
        f"{fits} points, {len(results)} fits: {seconds:.0f} s, {1000 * seconds / len(results):.1f} "
        f"ms a fit, of which {beyond:.1f} ms is not training; driver {memory:.0f} MB; resumed in "
        f"{resumed:.0f} s; report {(folder / 'out' / 'report.html').stat().st_size / 1e6:.1f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, nargs="+", default=[3000, 30000])
    parser.add_argument("--keep", type=Path, help="a folder to leave the outputs in")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        for fits in options.fits:
            folder = Path(options.keep or scratch, str(fits))
            folder.mkdir(parents=True)
            measure(folder, fits)


if __name__ == "__main__":
    main()
