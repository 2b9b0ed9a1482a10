"""What orchestration costs, in this checkout and in another.

git worktree add ../released 06dcbba
BUDGETSWEEP_DATA=… python -m experiments.scale [--against ../released] [--only widened,3000,memory]
"""

import argparse
import os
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
from budgetsweep.config.reading import read_config
from budgetsweep.learners.fits import ALGORITHM_VERSION, FitLogits
from budgetsweep.store.store import Store
from budgetsweep.sweep.planner import prepare_sweep
from tests import sweeps, tiny

HERE = Path(__file__).parents[1]


def timed_run(
    config: Path, checkout: Path, *options: str, until: Path | None = None
) -> tuple[float, float]:
    """Seconds, and the driver's peak memory in MB. The run is ended once `until` exists."""
    started, peak = time.monotonic(), 0
    own = {"PYTHONPATH": str(checkout), "BUDGETSWEEP_CACHE": str(config.with_name("cache"))}
    where = {"cwd": config.parent, "env": os.environ | own, "stdout": subprocess.DEVNULL}
    with psutil.Popen([*sweeps.COMMAND, "run", config, *options], **where) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, driver.memory_info().rss)
            time.sleep(0.2)
            if until and until.exists():
                driver.terminate()
                driver.wait()
    assert until.exists() if until else driver.returncode == 0
    return time.monotonic() - started, peak / 1e6


def widened(folder: Path, checkout: Path) -> None:
    """Seconds until the first new fit starts, when a top-layer sweep gets another k."""
    config = sweeps.config_file(
        folder,
        "cross-encoder/nli-MiniLM2-L6-H768",
        data="chaosnli-s",
        sweep={"k": [1], "seeds": 2},
        training={"layers": 1},
        cluster={},
    )
    timed_run(config, checkout)
    asked, store = time.time(), Store(str(folder / "out"))
    timed_run(config, checkout, "--set", "sweep.k=[1, 3]")
    fits = map(FitLogits.from_bytes, store.read_fits(store.fit_sizes()).values())
    waits = [fit.facts["started_at"] - asked for fit in fits]
    print(f"Widened: the first fit starts after {min(w for w in waits if w > 0):.1f} s", flush=True)


def memory(folder: Path, checkout: Path) -> None:
    """The paper's 30,000 points at ChaosNLI's size, from stored random logits."""
    sets = [f"chaosnli-{name}" for name in ("s", "m")]
    data = [*sets, {"path": "chaosnli-s", "name": "as-large-as-alpha"}]
    models = [str(tiny.save_model(folder / f"model-{n}", dropout=n / 10)) for n in range(5)]
    sweep, training = {"k": "1..100", "seeds": 10}, {"epochs": 3}
    config = sweeps.config_file(
        folder, "", data=data, models=models, sweep=sweep, training=training
    )
    store, planner = prepare_sweep(read_config(config))
    planner.add_grid()
    rng, facts = np.random.default_rng(0), {"fit_seconds": 0, "algorithm": ALGORITHM_VERSION}
    for key, planned in planner.fits.items():
        fit = planned.make_fit(None)
        shapes = [(fit.recipe.epochs or 1, len(r), 3) for r in (fit.train_rows, fit.held_rows)]
        train, held = (rng.standard_normal(shape, dtype=np.float32) for shape in shapes)
        store.write_fit(key, FitLogits(train, held, facts).to_bytes())
    # After the report, the driver only waits for MLflow.
    seconds, peak = timed_run(config, checkout, until=folder / "out" / "summary.json")
    print(f"{len(planner.plan.points)} points: {seconds:.0f} s, driver {peak:.0f} MB", flush=True)


def measure(folder: Path, checkout: Path, fits: int) -> None:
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
    seconds, peak = timed_run(config, checkout)
    results = bs.Result(folder / "out").fits.drop_duplicates("key")
    workers = psutil.cpu_count()
    beyond = 1000 * (seconds - results.fit_seconds.sum() / workers) / len(results)
    resumed, _ = timed_run(config, checkout)
    print(
        f"{fits} points, {len(results)} fits: {seconds:.0f} s, {1000 * seconds / len(results):.1f} "
        f"ms a fit, of which {beyond:.1f} ms is not training; driver {peak:.0f} MB; resumed in "
        f"{resumed:.0f} s; report {(folder / 'out' / 'report.html').stat().st_size / 1e6:.1f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="widened,3000,30000,memory")
    parser.add_argument("--against", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    for part in options.only.split(","):
        for checkout in [HERE, *(options.against if part != "memory" else ())]:
            print(checkout.name, end=": ", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                if part.isdecimal():
                    measure(Path(scratch), checkout.resolve(), int(part))
                else:
                    {"widened": widened, "memory": memory}[part](Path(scratch), checkout.resolve())


if __name__ == "__main__":
    main()
