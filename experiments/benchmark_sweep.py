"""A whole sweep beside two scripts that train the same fits, and checks of a sweep's shortcuts.

BUDGETSWEEP_DATA=… python -m experiments.benchmark_sweep speed probes picks cycling

Caches start empty. `speed` adds to ground_truth/scores/sweep-speed.jsonl, and a stopped run
resumes.
"""

import os
import pickle
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from budgetsweep.config.reading import read_config
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.encoders import ENGLISH_MODELS
from budgetsweep.learners.fits import Fit, FitLogits
from budgetsweep.models.setups import default_fine_tune
from budgetsweep.scoring.calibration import log_softmax
from budgetsweep.scoring.fit_scores import choose_epoch
from budgetsweep.scoring.metrics import cross_entropy_nats, label_shares
from budgetsweep.store.store import Store
from budgetsweep.sweep.driver import SweepRun, run_here
from budgetsweep.sweep.planner import prepare_sweep
from experiments.benchmark_advise import saved, seconds
from experiments.ground_truth.market import Market
from experiments.ground_truth.score_files import SCORES, run_cases

COMMAND, RATES = ("-m", "budgetsweep"), [3e-4, 1e-4, 1e-3]
RIVALS = ("cached", "stock")
NLI = "cross-encoder/nli-MiniLM2-L6-H768"


def written(folder: Path, name: str, settings: dict[str, Any]) -> Path:
    (path := folder / f"{name}.yaml").write_text(yaml.safe_dump(settings | {"output": name}))
    return path


def buyers_settings(folder: Path, dataset: str, items: int) -> dict[str, Any]:
    """As `init` writes them for a pilot and a budget."""
    pilot = saved(Market(dataset, 0, items).pilot, folder / f"{dataset}.csv")
    seconds(*COMMAND, "init", pilot, "--budget", 3_000, "-o", folder / "init.yaml", "--force")
    return yaml.safe_load((folder / "init.yaml").read_text())


def write_fits(config: Path) -> tuple[Path, int]:
    """Save the fits that a finished sweep trained, so that a rival gets its race for nothing."""
    store, planner = prepare_sweep(read_config(config))
    with ExitStack() as stack:
        SweepRun(store, planner, stack, publish=False, inline=True).execute()
    [subject] = planner.dataset_models
    fits = [planned.make_fit() for planned in planner.fits.values() if planned.purchase]
    sweep = {
        "model": str(subject.checkpoint.folder),
        "depth": subject.init.layer or subject.checkpoint.depth,
        "texts": list(subject.data.texts.values()),
        "shares": label_shares(subject.data.counts).astype(np.float32),
        "fits": [vars(fit) | {"recipe": vars(fit.recipe)} for fit in fits],
    }
    (file := config.with_suffix(".pickle")).write_bytes(pickle.dumps(sweep))
    return file, len(fits)


def timed(config: Path) -> float:
    """Also says when the first fit started, and how much of the workers' time is inside fits."""
    started, total = time.time(), seconds(*COMMAND, "run", config)
    store = Store(read_config(config).destination)
    facts = [FitLogits.from_bytes(raw).facts for raw in store.read_fits(store.fit_sizes()).values()]
    first = min(own["started_at"] for own in facts) - started
    inside = sum(own["fit_seconds"] for own in facts) / os.cpu_count() / total
    report = (store.folder / "report.html").stat().st_mtime - started
    print(
        f"{config.stem}: {len(facts)} fits in {total:.0f} s, {inside:.0%} inside fits; the first "
        f"starts after {first:.0f} s, and the report is there after {report:.0f} s",
        flush=True,
    )
    return total


def speed(folder: Path) -> None:
    """The sweep that `init` writes, in float32 like its rivals."""

    def trial(dataset: str, items: int) -> dict[str, float]:
        settings = buyers_settings(folder, dataset, items)
        settings["training"]["precision"] = "float32"
        ours = timed(config := written(folder, f"{dataset}-{items}", settings))
        file, fits = write_fits(config)
        rivals = {name: seconds("-m", f"experiments.{name}_sweep", file) for name in RIVALS}
        return {"fits": fits, "budgetsweep": ours} | rivals

    cases = [{"dataset": name, "items": 300} for name in ("movies", "nyt")]
    table = run_cases(SCORES / "sweep-speed.jsonl", cases, trial)
    print(table.assign(**{f"{name} / ours": table[name] / table.budgetsweep for name in RIVALS}))


def probes(folder: Path) -> None:
    training = {"start": "probe", "epochs": 0}
    for name, k, seeds in (("4-points", [1, 100], 1), ("2000-points", "1..100", 10)):
        settings = {"data": "chaosnli-s", "models": NLI, "sweep": {"k": k, "seeds": seeds}}
        timed(written(folder, name, settings | {"training": training}))


def picks(folder: Path) -> None:
    """The race's winner among all recipes' test scores on the whole pilot. Not a timing."""
    for name in ("movies", "nyt", "politeness"):
        settings = buyers_settings(folder, name, 500)
        settings["training"] |= {"layers": 3, "learning_rate": RATES}
        settings["sweep"] |= {"k": 3, "items": "all"}
        del settings["costs"]
        raced = run_here(read_config(written(folder, name, settings)), False, inline=True).fits
        settings["sweep"]["design"] = "grid"
        grid = run_here(read_config(written(folder, name, settings)), False, inline=True).fits
        scores = grid.groupby("learning_rate")[["accuracy", "kl_nats_calibrated"]].mean()
        print(name, "picks", set(raced.learning_rate[raced.chosen]), scores.round(4), flush=True)


def cycling(folder: Path) -> None:
    """Subsets from the probe, with their own steps and with a whole pilot's. Not a timing."""
    records = []
    for name in ("movies", "nyt", "md-agreement"):
        market = Market(name, 0, 500)
        data = market.pilot.followed_by(market.data.take(market.test[:500]))
        learner, recipe = default_fine_tune(data, find_checkpoint(ENGLISH_MODELS[0].path))
        human, held = label_shares(data.counts).astype(np.float32), np.arange(500, 1_000)
        for size, seed, is_cycled in product((60, 125, 250), (0, 1), (False, True)):
            rows = np.arange(size) + 250 * seed
            fit = Fit(rows, human[rows], held, seed, recipe=recipe, epoch_size=500 * is_cycled)
            [found] = learner.fit([fit])
            dev, test = np.split(found.held_logits, [50], axis=1)
            epoch, temperature, _ = choose_epoch(
                dev, data.counts[held[:50]], True, "calibrated_loss"
            )
            nats = cross_entropy_nats(human[held[50:]], log_softmax(test[epoch] / temperature))
            records.append(
                {"items": size, "cycled": is_cycled, "nats": nats.mean()}
                | {"seconds": found.facts["fit_seconds"]}
            )
    print(pd.DataFrame(records).groupby(["items", "cycled"]).mean().round(4))


if __name__ == "__main__":
    parts = {own.__name__: own for own in (speed, probes, picks, cycling)}
    for part in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
