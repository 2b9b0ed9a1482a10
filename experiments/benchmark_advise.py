"""`advise` and `export`, each beside the script that it replaces, from empty caches.

BUDGETSWEEP_DATA=… python -m experiments.benchmark_advise advise export tags encoding
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.data.texts import model_inputs
from budgetsweep.learners.encoders import ENGLISH_MODELS, MULTILINGUAL_MODELS
from experiments.ground_truth.market import Market, load

COMMAND = ("-m", "budgetsweep")
ENCODE = """
import sys, pandas, sentence_transformers
sentence_transformers.SentenceTransformer(sys.argv[2]).encode(list(pandas.read_csv(sys.argv[1]).text))
"""
PROBE = """
import sys, numpy, budgetsweep
from budgetsweep.learners.probe import Probe
Probe(data := budgetsweep.load(sys.argv[1]), sys.argv[2]).features(numpy.arange(len(data)))
"""
TRAIN = """
import sys, budgetsweep
from experiments.ground_truth import rivals
rivals.trained(budgetsweep.load(sys.argv[1]), sys.argv[2], 1e-4, 0.1, 0)
"""


def seconds(*command: object) -> float:
    with tempfile.TemporaryDirectory() as cache:
        started, settings = time.perf_counter(), os.environ | {"BUDGETSWEEP_CACHE": cache}
        subprocess.run(
            [sys.executable, *map(str, command)],
            check=True,
            stdout=subprocess.DEVNULL,
            env=settings,
        )
        return time.perf_counter() - started


def saved(data: bs.Annotations, file: Path) -> Path:
    counts = {f"n_{name}": own for name, own in zip(data.classes, data.counts.T, strict=True)}
    pd.DataFrame({"id": data.ids, "text": model_inputs(data)[0], **counts}).to_csv(
        file, index=False
    )
    return file


def advise(folder: Path) -> None:
    market = Market("md-agreement", 0)
    pilot = saved(market.annotations(np.full(1_000, 3)), folder / "pilot.csv")
    ours, theirs = (
        seconds(*COMMAND, "advise", pilot, "--budget", 5_000),
        seconds("-c", ENCODE, pilot, ENGLISH_MODELS[1].path),
    )
    print(
        f"advise: {ours:.0f} s, {ours / theirs:.2f} times sentence-transformers' {theirs:.0f} s",
        flush=True,
    )


def export(folder: Path) -> None:
    market = Market("md-agreement", 0)
    bought = saved(market.annotations(market.depths(1_500, 1_500)), folder / "bought.csv")
    bs.advise(bought, 5_000, model=ENGLISH_MODELS[0].path, output=folder / "campaign")
    ours = seconds(*COMMAND, "export", folder / "campaign", "-o", folder / "model")
    theirs = seconds("-c", TRAIN, bought, ENGLISH_MODELS[0].path)
    print(f"export: {ours:.0f} s, {theirs / ours:.2f} times as fast as Trainer's {theirs:.0f} s")


def tags(folder: Path) -> None:
    """Six tags beside one, on the same 1,000 items of ToLD-Br."""
    pilot, times = Market("told-br", 0).pilot, {}
    table = pd.DataFrame(pilot.tallies[:, 1::2], columns=pilot.outcomes)
    table.assign(text=pilot.texts["text"], total=3).to_csv(folder / "6.csv", index=False)
    saved(pilot.tag(pilot.outcomes.index("obscene")), folder / "1.csv")
    for name, options in (("6", ["--multi-label"]), ("1", [])):
        asked = [
            "--budget",
            3_000,
            "--model",
            MULTILINGUAL_MODELS[0].path,
            "-o",
            folder / name,
            *options,
        ]
        times[name] = {
            "advise": seconds(*COMMAND, "advise", folder / f"{name}.csv", *asked),
            "export": seconds(*COMMAND, "export", folder / name, "-o", folder / f"model-{name}"),
        }
    print(pd.DataFrame(times).assign(ratio=lambda own: own["6"] / own["1"]).round(2))


def encoding(folder: Path) -> None:
    texts = saved(load("movies").take(range(10_000)), folder / "texts.csv")
    ours, theirs = (seconds("-c", code, texts, ENGLISH_MODELS[0].path) for code in (PROBE, ENCODE))
    print(f"Encoding: {ours:.0f} s, {theirs / ours:.2f} times as fast as {theirs:.0f} s")


if __name__ == "__main__":
    for part in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            {own.__name__: own for own in (advise, export, tags, encoding)}[part](Path(scratch))
