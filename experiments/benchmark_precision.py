"""bfloat16 beside float32 on this processor, for the top-layer sweeps that `init` writes.

BUDGETSWEEP_DATA=… python -m experiments.benchmark_precision
"""

import tempfile
import time
from pathlib import Path

import pandas as pd
import torch

import budgetsweep as bs
from budgetsweep.learners.encoders import ENGLISH_MODELS, PAIR_MODELS
from budgetsweep.sweep.driver import run_here
from experiments.benchmark import alone
from experiments.ground_truth.market import load

ITEMS, SEEDS = 1_000, 10
CASES = {
    "md-agreement": (ENGLISH_MODELS[0].path, {"learning_rate": 3e-4}),
    "chaosnli-s": (PAIR_MODELS[0].path, {}),
}


def sweep(name: str, precision: str, output: Path) -> tuple[float, pd.DataFrame]:
    """The whole sweep's seconds, and its fits by seed."""
    torch.set_num_threads(2)
    data = bs.load(name) if name.startswith("chaosnli") else load(name)
    model, recipe = CASES[name]
    config = bs.Config(
        output=output,
        data=data.take(range(ITEMS)),
        models=model,
        sweep={"k": [5], "seeds": SEEDS, "strategies": "distribution"},
        training={"layers": 1, "precision": precision, **recipe},
    )
    started = time.monotonic()
    fits = run_here(config, inline=True).fits
    return time.monotonic() - started, fits[fits.k == 5].set_index("seed")


def main(folder: Path) -> None:
    for name in CASES:
        (whole, full), (halved, half) = (
            alone(sweep, name, precision, folder / f"{name}-{precision}")
            for precision in ("float32", "bfloat16")
        )
        seconds = full.fit_seconds.median(), half.fit_seconds.median()
        print(
            f"{name}: a fit {seconds[0]:.2f} s and {seconds[1]:.2f} s, "
            f"{seconds[0] / seconds[1]:.2f}×; the sweep {whole:.0f} s and {halved:.0f} s"
        )
        for score in ("accuracy", "kl_nats_calibrated"):
            change = half[score] - full[score]
            print(f"  {score} {full[score].mean():.4f} {change.mean():+.4f} ± {change.sem():.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
