"""A whole fit through `run`, beside the engine alone, `Trainer` and the processor's own limit.

BUDGETSWEEP_DATA=… python -m experiments.benchmark_run [--only run,trainer,bfloat16]
"""

import argparse
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch
import yaml
from torch.utils.flop_counter import FlopCounterMode

import budgetsweep as bs
from budgetsweep.config.reading import read_config
from budgetsweep.learners.engine import kernels
from budgetsweep.learners.fits import FitLogits
from budgetsweep.store.store import Store
from budgetsweep.sweep.driver import run_here
from experiments.benchmark import Case, alone, build_trainer, trainer_fit
from tests.sweeps import COMMAND

MODEL, THREADS, ITEMS, SEEDS = "cross-encoder/nli-MiniLM2-L6-H768", 2, 400, 4


def write_config(folder: Path, name: str, precision: str = "float32") -> Path:
    data = bs.load("chaosnli-m").take(range(ITEMS))
    table = pd.DataFrame(data.counts, columns=data.classes).assign(**data.texts)
    table.to_csv(folder / "items.csv", index=False)
    settings = {
        "output": name,
        "data": "items.csv",
        "models": MODEL,
        "sweep": {"k": [100], "seeds": SEEDS, "strategies": "distribution"},
        "training": {"layers": "all", "precision": precision},
        "cluster": {"cpus_per_worker": THREADS, "max_workers": 1},
    }
    (path := folder / f"{name}.yaml").write_text(yaml.safe_dump(settings))
    return path


def seconds_per_fit(config: Path) -> float:
    """From one fit's start to the next one's, so that all between them counts."""
    store = Store(read_config(config).destination)
    fits = map(FitLogits.from_bytes, store.read_fits(store.fit_sizes()).values())
    starts = sorted(fit.facts["started_at"] for fit in fits if len(fit.train_logits))
    return float(np.median(np.diff(starts)))


def inline(config: Path) -> float:
    torch.set_num_threads(THREADS)
    run_here(read_config(config), inline=True)
    return seconds_per_fit(config)


def through_run(config: Path) -> tuple[float, pd.Series]:
    """Also the share of a core that each other process takes while the fits run."""
    fits, samples = config.with_suffix("") / "fits", []
    with psutil.Popen([*COMMAND, "run", config], stdout=subprocess.DEVNULL) as driver:
        for stored in (2, SEEDS):
            while len(list(fits.glob("*.npz"))) < stored and driver.poll() is None:
                time.sleep(0.5)
            used = {}
            for process in [driver, *driver.children(recursive=True)]:
                with suppress(psutil.Error):
                    used[f"{process.name()} {process.pid}"] = sum(process.cpu_times()[:2])
            samples.append((time.monotonic(), pd.Series(used)))
    assert driver.returncode == 0
    (start, before), (end, after) = samples
    shares = ((after - before) / (end - start)).dropna().sort_values(ascending=False)
    return seconds_per_fit(config), shares.iloc[1:]


def product_seconds(case: Case) -> tuple[float, float]:
    """What a fit's matrix products would take at the best rate here, and that rate."""
    data, fit = case.prepare()
    inputs, wide = torch.randn(1280, 768), torch.nn.Linear(768, 3072).requires_grad_(False)
    times = []
    for product in (wide, lambda rows: kernels.linear(rows, wide)):
        times.append(case.repeated(lambda: [product(inputs) for _ in range(20)]) / 20)  # noqa: B023
    rate = 2 * 1280 * 768 * 3072 / min(times)
    kernels.prefers_onednn = lambda: False  # torch counts only its own product
    engine = case.engine(data)
    with FlopCounterMode(display=False) as counter:
        engine.fit(replace(fit, recipe=replace(fit.recipe, epochs=1)))
    return case.epochs * counter.get_total_flops() / rate, rate


def grouped_trainer_fit(case: Case) -> float:
    trainer = build_trainer(case, grouped=True, num_train_epochs=case.epochs)
    started = case.now()
    trainer.train()
    trainer.predict(trainer.eval_dataset)
    return case.now() - started


def main(folder: Path, parts: str) -> None:
    config = write_config(folder, "alone")
    case = Case(MODEL, "cpu", THREADS, 0, data=str(folder / "items.csv"))
    engine = ours = alone(inline, config)
    limit, rate = alone(product_seconds, case)
    print(f"Its products at {rate / 1e9:.0f} GFLOP/s: {limit:.1f} s")
    print(f"The engine alone: {engine:.1f} s, {limit / engine:.0%} of that rate", flush=True)
    if "run" in parts:
        ours, others = through_run(write_config(folder, "run"))
        print(f"Through run: {ours:.1f} s, {ours / engine:.3f}×, {limit / ours:.0%} of that rate")
        print(f"Other processes take {others.sum():.1%} of a core:\n{others.head(8).round(3)}")
    if "trainer" in parts:
        padded, grouped = alone(trainer_fit, case)[0], alone(grouped_trainer_fit, case)
        print(f"Trainer: {padded:.1f} s, {padded / ours:.2f}×", flush=True)
        print(f"Trainer, grouped by length: {grouped:.1f} s, {grouped / ours:.2f}×", flush=True)
    if "bfloat16" in parts:
        halved = alone(inline, write_config(folder, "halved", "bfloat16"))
        print(f"In bfloat16: {halved:.1f} s, {engine / halved:.2f}× as fast")
        for name in ("alone", "halved"):
            scores = bs.Result(folder / name).fits[["accuracy", "kl_nats_calibrated"]]
            print(name, scores.round(4).to_dict("list"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="run,trainer,bfloat16")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().only)
