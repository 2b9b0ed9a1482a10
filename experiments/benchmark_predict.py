"""The speed of `predict` beside a stock pipeline and ONNX Runtime, and its memory on long files.

    python -m experiments.benchmark_predict speed intfloat/e5-small-v2
    python -m experiments.benchmark_predict memory google/bert_uncased_L-2_H-128_A-2

All run in float32, from loading the model to the last answer. The pipeline and ONNX Runtime take
batches of 32.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import transformers

import budgetsweep as bs
from budgetsweep.learners.engine.onnx_file import open_session
from experiments.ground_truth.market import Market, load

TEXTS, BATCH = 20_000, 32


def exported(encoder: str, folder: Path, onnx: bool) -> Path:
    bs.advise(Market("movies", 0, 300).pilot, 500, model=encoder, output=folder / "job")
    return bs.Campaign(folder / "job").export(folder / "model", onnx=onnx).folder


def real_texts() -> list[str]:
    """Review sentences, newspaper sentences and requests, shuffled."""
    texts = [text for name in ("movies", "nyt", "politeness") for text in load(name).texts["text"]]
    return [texts[n] for n in np.random.default_rng(0).permutation(len(texts))[:TEXTS]]


def speed(encoder: str, folder: Path) -> None:
    model, texts = exported(encoder, folder, onnx=True), real_texts()
    pd.DataFrame({"text": texts}).to_csv(folder / "texts.csv", index=False)
    by_length = np.argsort(list(map(len, texts)), kind="stable")

    def pipeline(order: np.ndarray) -> np.ndarray:
        classify = transformers.pipeline("text-classification", str(model), device="cpu")
        answers = classify([texts[n] for n in order], batch_size=BATCH, truncation=True)
        return np.array([answer["label"] for answer in answers])[np.argsort(order)]

    def onnx_runtime() -> np.ndarray:
        session, tokenizer = open_session(model), transformers.AutoTokenizer.from_pretrained(model)
        names = np.array(list(transformers.AutoConfig.from_pretrained(model).id2label.values()))
        logits = []
        for rows in np.split(by_length, len(texts) // BATCH):
            batch = [texts[n] for n in rows]
            inputs = tokenizer(batch, padding=True, truncation=True, return_tensors="np")
            logits.append(session.run(None, dict(inputs))[0])
        return names[np.vstack(logits).argmax(axis=1)][np.argsort(by_length)]

    ways: dict[str, Callable[[], np.ndarray]] = {
        "predict": lambda: bs.predict(model, folder / "texts.csv").label.to_numpy(),
        "the pipeline": lambda: pipeline(np.arange(len(texts))),
        "the pipeline, sorted by length": lambda: pipeline(by_length),
        "ONNX Runtime, sorted by length": onnx_runtime,
    }
    results = {}
    for name, way in ways.items():
        started, cpu_started = time.perf_counter(), time.process_time()
        labels = way()
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        results[name] = labels, seconds
        ours, our_seconds = results["predict"]
        print(
            f"{name}: {seconds:.1f} s, {seconds / our_seconds:.2f} times as long, "
            f"{len(texts) / cpu_seconds:,.0f} rows a CPU-second, "
            f"{(labels == ours).mean():.3%} equal",
            flush=True,
        )


def memory(encoder: str, folder: Path) -> None:
    model, peaks = exported(encoder, folder, onnx=False), []
    starts = [" ".join(text.split()[:8]) for text in real_texts()]
    for rows in (100_000, 1_000_000):
        file = folder / f"{rows}.csv"
        for start in range(0, rows, TEXTS):
            numbers = range(start, start + TEXTS)
            texts = [f"{text} {number}" for text, number in zip(starts, numbers, strict=True)]
            part = pd.DataFrame({"id": numbers, "text": texts})
            part.to_csv(file, index=False, mode="a", header=not start)
        command = ["-m", "budgetsweep", "predict", model, file, "-o", folder / f"out-{rows}.csv"]
        with subprocess.Popen([sys.executable, *command], stderr=subprocess.DEVNULL) as child:
            peak = 0
            while child.poll() is None:
                peak = max(peak, _peak_bytes(child.pid))
                time.sleep(0.2)
        assert child.returncode == 0
        peaks.append(peak)
        print(f"{rows:,} rows: {peak / 1e6:.0f} MB, {peak / peaks[0]:.2f} times", flush=True)


def _peak_bytes(process: int) -> int:
    """Linux's high-water mark of a process's resident memory."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return max(
        (1_024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM")), default=0
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BUDGETSWEEP_CACHE"] = scratch
        {"speed": speed, "memory": memory}[sys.argv[1]](sys.argv[2], Path(scratch))
