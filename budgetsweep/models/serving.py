"""This module prepares a saved model for serving: it measures its size and speed, and adds ONNX."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import keep_text_ends
from budgetsweep.hashing import hash_uniform

_SAMPLE_ITEMS = 32


def measure_serving(folder: Path, data: Annotations) -> dict[str, Any]:
    """Load a saved model as `predict` does, and time it on a sample of its own texts.

    Args:
        folder: The saved model and its tokenizer.
        data: The items that it was trained on.

    Returns:
        The entries `megabytes`, `milliseconds_per_text` and `timed_on` of `ModelFacts`.
    """
    import torch  # It is slow to import.

    from budgetsweep.learners.engine.predictor import Predictor

    predictor, sample = Predictor(folder, bool(data.choices)), _sample(data)
    predictor.probabilities(sample.take(np.arange(1)))  # The first call reads the weights in.
    started = time.perf_counter()
    predictor.probabilities(sample)
    milliseconds = 1_000 * (time.perf_counter() - started) / len(sample)
    threads = torch.get_num_threads()
    cores = "one CPU core" if threads == 1 else f"{threads} CPU cores"
    return {
        "megabytes": round(sum(file.stat().st_size for file in folder.iterdir()) / 1e6, 1),
        "milliseconds_per_text": float(f"{milliseconds:.2g}"),
        "timed_on": cores if predictor.device.type == "cpu" else "a GPU",
    }


def add_onnx_file(folder: Path, data: Annotations) -> None:
    """Convert a saved model to ONNX, and check that on a sample of its own texts.

    Args:
        folder: The saved model and its tokenizer, which gains model.onnx.
        data: The items that it was trained on.

    Raises:
        SweepError: If the conversion or the check fails. The folder is then as it was.
    """
    from budgetsweep.learners.engine.onnx_file import write_onnx
    from budgetsweep.learners.engine.predictor import Predictor

    sample = _sample(data)
    write_onnx(folder, sample, Predictor(folder, bool(data.choices)).probabilities(sample))


def _sample(data: Annotations) -> Annotations:
    """Draw the same 32 random items of a dataset every time, with their texts trimmed."""
    rows = np.argsort(hash_uniform(data.id_hashes, "serving"))[:_SAMPLE_ITEMS]
    return keep_text_ends(data.take(rows), None)
