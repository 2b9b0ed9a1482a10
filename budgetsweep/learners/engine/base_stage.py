"""The base stage's loop: one long fine-tune, data-parallel and resumable."""

import io
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import distributed
from transformers import AutoTokenizer

from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.loop import (
    Optimizer,
    backpropagate,
    epoch_orders,
    split_into_batches,
)
from budgetsweep.learners.fits import Fit


def train_base(
    engine: Engine,
    fit: Fit,
    *,
    resume: bytes | None,
    checkpoint_seconds: float,
    on_checkpoint: Callable[[bytes], None],
    on_step: Callable[[int], None],
) -> None:
    """Train `engine`'s model in place. In a process group, each rank takes a slice of each batch.

    Only rank 0 calls back. Dropout is seeded per step, so resuming repeats an unbroken run.
    """
    parallel = distributed.is_initialized() and distributed.get_world_size() > 1
    rank, world = (distributed.get_rank(), distributed.get_world_size()) if parallel else (0, 1)
    model, parameters = engine.network.model, engine.gradients.parameters
    engine.reset(fit)
    optimizer = Optimizer(parameters, fit.recipe, fit.rows_per_epoch)
    if resume:
        state = torch.load(io.BytesIO(resume), map_location="cpu", weights_only=True)
        model.load_state_dict(state["model"])
        optimizer.adam.load_state_dict(state["optimizer"])
        optimizer.steps = state["steps"]

    size = fit.recipe.batch_size
    batches = [
        rows
        for order in epoch_orders(fit)
        for rows in split_into_batches(fit.train_rows[order], size)
    ]
    engine.network.set_training(True)

    def differentiate(micro: int) -> None:
        rows = batches[optimizer.steps]
        torch.manual_seed((fit.seed * len(batches) + optimizer.steps) * world + rank)
        backpropagate(engine.gradients, rows[rank::world], len(rows), micro)

    saved, micro = time.monotonic(), fit.micro_batch or size
    while optimizer.steps < len(batches):
        _, micro = engine.retry_within_memory(differentiate, micro)
        if parallel:
            _sum_gradients(parameters)
        optimizer.step()
        if rank:
            continue
        on_step(optimizer.steps)
        if time.monotonic() - saved >= checkpoint_seconds and optimizer.steps < len(batches):
            buffer = io.BytesIO()
            state = {"model": model.state_dict(), "optimizer": optimizer.adam.state_dict()}
            torch.save(state | {"steps": optimizer.steps}, buffer)
            on_checkpoint(buffer.getvalue())
            saved = time.monotonic()


def save_model(engine: Engine, folder: Path) -> None:
    """Write the model and its tokenizer, with the head's outputs named."""
    model, head = engine.network.model, engine.network.head
    if not head.multiple_choice:
        names = model.config.id2label | dict(zip(head.outputs, head.classes, strict=True))
        model.config.id2label = names
        model.config.label2id = {name: output for output, name in names.items()}
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(model.name_or_path).save_pretrained(folder)


def _sum_gradients(parameters: list[torch.nn.Parameter]) -> None:
    gradients = []
    for parameter in parameters:
        if parameter.grad is None:  # a rank's slice of the last batch can be empty
            parameter.grad = torch.zeros_like(parameter)
        gradients.append(parameter.grad)
    for pending in [distributed.all_reduce(gradient, async_op=True) for gradient in gradients]:
        pending.wait()
