"""This module converts a saved model to ONNX, and checks the file against the model."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import (
    AutoModelForMultipleChoice,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import model_inputs
from budgetsweep.errors import InputError, SweepError

ONNX_FILE = "model.onnx"
_PACKAGES = ("onnx", "onnxruntime", "onnxscript")
_MAX_DIFFERENCE = 1e-3
"""No probability may differ by more between the file and the model."""
_CHECK_BATCH_ITEMS = 8


def require_onnx() -> None:
    """Check that the packages for writing and running an ONNX file are installed.

    Raises:
        InputError: If one is missing.
    """
    if not all(map(find_spec, _PACKAGES)):
        raise InputError(f"--onnx needs further packages: pip install {' '.join(_PACKAGES)}")


def write_onnx(folder: Path, sample: Annotations, probabilities: np.ndarray) -> None:
    """Add model.onnx to a model's folder, for any size of batch and length of text.

    Its inputs are the tokenizer's outputs, and its one output is `logits`. Weights of over 2 GB go
    into model.onnx.data beside it.

    Args:
        folder: The saved model and its tokenizer.
        sample: At least two items, on which the file is checked in batches of several shapes.
        probabilities: What the model itself gives them, as items × classes or tags.

    Raises:
        SweepError: If the model cannot be converted, or ONNX Runtime gives other probabilities. No
            file is left then.
    """
    tokenizer = AutoTokenizer.from_pretrained(folder)
    rows = np.arange(len(sample))
    parts = [rows[:1], *np.array_split(rows[1:], len(rows) // _CHECK_BATCH_ITEMS + 1)]
    try:
        _convert(folder, _padded_inputs(tokenizer, sample.take(rows[:2])), bool(sample.choices))
        session = open_session(folder)
        batches = (_padded_inputs(tokenizer, sample.take(part)) for part in parts)
        logits = torch.from_numpy(np.vstack([session.run(None, batch)[0] for batch in batches]))
        answers = logits.sigmoid() if sample.tags else logits.softmax(dim=1)
        difference = np.abs(answers.numpy() - probabilities).max()
        cause = "" if difference <= _MAX_DIFFERENCE else f"a probability is off by {difference:.2g}"
    except OSError:
        raise
    except Exception as error:  # The exporter and the runtime raise many kinds.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
    if cause:
        for file in folder.glob(f"{ONNX_FILE}*"):
            file.unlink()
        raise SweepError(f"It could not be converted to ONNX: {cause}")


def open_session(folder: Path) -> Any:
    """Load a model's ONNX file on the CPU, with as many threads as torch uses.

    Args:
        folder: The model's folder.

    Returns:
        ONNX Runtime's session.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(folder / ONNX_FILE, options, ["CPUExecutionProvider"])


def _padded_inputs(tokenizer: Any, items: Annotations) -> dict[str, np.ndarray]:
    """Tokenize some items as a stock model takes them, which with choices is one row per choice."""
    encoded = tokenizer(*filter(None, model_inputs(items)), truncation=True, padding=True)
    shape = (len(items), len(items.choices), -1) if items.choices else (len(items), -1)
    return {name: np.array(ids, np.int64).reshape(shape) for name, ids in encoded.items()}


def _convert(folder: Path, example: dict[str, np.ndarray], multiple_choice: bool) -> None:
    """Trace the model in a folder on an example batch, and write the ONNX file there."""
    kind = AutoModelForMultipleChoice if multiple_choice else AutoModelForSequenceClassification
    model = kind.from_pretrained(folder, dtype=torch.float32).eval()
    axes = {0: "batch", 2 if multiple_choice else 1: "length"}
    # The exporter lists every operation of torchvision that it has not found.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            model,
            kwargs={name: torch.from_numpy(ids) for name, ids in example.items()},
            dynamic_shapes=dict.fromkeys(example, axes),
            output_names=["logits"],
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They hold stack traces, with this machine's paths.
    program.save(folder / ONNX_FILE)
