"""The sweep that an expert would write by hand: the frozen layers run once, and then plain PyTorch.

`benchmark_sweep` runs it on a file of the same fits. It has a process for each core, batches that
are grouped by length, and no Ray, MLflow, stored results or analysis.
"""

import os
import pickle
import sys
from copy import deepcopy
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence
from transformers.trainer_pt_utils import get_length_grouped_indices

BATCH = 32
shared: dict[str, Any] = {}
"""What the workers inherit when they are forked."""


def encode(rows: np.ndarray) -> dict[int, dict[int, np.ndarray]]:
    """Return each text's token states below each number of trained layers."""
    sweep, model = shared["sweep"], shared["model"]
    trained = {fit["recipe"]["layers"] for fit in sweep["fits"]}
    texts = [[column[row] for row in rows] for column in sweep["texts"]]
    inputs = shared["tokenizer"](
        *texts, truncation=True, max_length=256, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        hidden = model(**inputs, output_hidden_states=True).hidden_states
    lengths = inputs["attention_mask"].sum(dim=1)
    return {
        row: {layers: hidden[-1 - layers][place, : lengths[place]].numpy() for layers in trained}
        for place, row in enumerate(rows)
    }


def train(fit: dict[str, Any]) -> float:
    """Fine-tune the top layers and a head on their mean, and return the best held-out loss."""
    sweep, recipe = shared["sweep"], fit["recipe"]
    torch.manual_seed(fit["seed"])
    layers = deepcopy(shared["model"].encoder.layer[-recipe["layers"] :])
    head = torch.nn.Linear(shared["model"].config.hidden_size, sweep["shares"].shape[1])
    states = {row: own[recipe["layers"]] for row, own in shared["states"].items()}

    def loss(rows: np.ndarray, targets: np.ndarray) -> torch.Tensor:
        hidden = pad_sequence([torch.from_numpy(states[row]) for row in rows], batch_first=True)
        lengths = torch.tensor([len(states[row]) for row in rows])
        mask = torch.arange(hidden.shape[1]) < lengths[:, None]
        for layer in layers:
            hidden = layer(hidden, mask[:, None, None, :])
        logits = head((hidden * mask[:, :, None]).sum(dim=1) / lengths[:, None])
        return torch.nn.functional.cross_entropy(logits, torch.tensor(targets).float())

    rows, size = fit["train_rows"], recipe["batch_size"]
    parameters = [*layers.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(parameters, recipe["learning_rate"], fused=True)
    steps = recipe["epochs"] * -(-len(rows) // size)
    schedule = transformers.get_linear_schedule_with_warmup(
        optimizer, round(recipe["warmup_ratio"] * steps), steps
    )
    held = np.array(sorted(fit["held_rows"], key=lambda row: len(states[row])))
    losses = []
    for _ in range(recipe["epochs"]):
        order = get_length_grouped_indices([len(states[row]) for row in rows], size, 50)
        for batch in batches(np.array(order), size):
            loss(rows[batch], fit["targets"][batch]).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        with torch.no_grad():
            parts = [len(own) * loss(own, sweep["shares"][own]) for own in batches(held, BATCH)]
        losses.append(float(sum(parts)) / len(held))
    return min(losses)


def batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))


def main(file: str) -> None:
    torch.set_num_threads(1)
    sweep = shared["sweep"] = pickle.loads(Path(file).read_bytes())
    shared["tokenizer"] = transformers.AutoTokenizer.from_pretrained(sweep["model"])
    # In evaluation mode there is no dropout, as in a fit that starts from the probe.
    shared["model"] = transformers.AutoModel.from_pretrained(
        sweep["model"], num_hidden_layers=sweep["depth"]
    ).eval()
    by_length = np.argsort(list(map(len, sweep["texts"][0])))
    with get_context("fork").Pool(os.cpu_count()) as pool:
        parts = pool.map(encode, batches(by_length, BATCH), chunksize=1)
    shared["states"] = {row: states for part in parts for row, states in part.items()}
    with get_context("fork").Pool(os.cpu_count()) as pool:
        losses = pool.map(train, sweep["fits"], chunksize=1)
    assert np.isfinite(losses).all()


if __name__ == "__main__":
    main(sys.argv[1])
