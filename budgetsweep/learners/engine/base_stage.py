"""This module runs the base stage: one long fine-tune that is data-parallel and resumable.

A sweep's fits then start from the model that it saves.
"""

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
    """Train an engine's model in place, handing out checkpoints that training can resume from.

    In a process group, each rank takes a slice of each batch, and only rank 0 calls back. Dropout
    is seeded for each step, so a resumed run repeats an unbroken one.

    Args:
        engine: The loaded model.
        fit: What to train on, and how. Its held rows are not predicted.
        resume: The bytes that `on_checkpoint` last got, or None to start from the loaded weights.
        checkpoint_seconds: The least time between two checkpoints.
        on_checkpoint: Gets the state of the model and the optimizer as bytes. It is not called
            after the last step.
        on_step: Gets the number of steps that are done, after each.
    """
    is_parallel = distributed.is_initialized() and distributed.get_world_size() > 1
    rank = distributed.get_rank() if is_parallel else 0
    world_size = distributed.get_world_size() if is_parallel else 1
    model = engine.network.model
    parameters = engine.gradients.parameters
    engine.reset(fit)
    optimizer = Optimizer(parameters, fit.recipe, fit.rows_per_epoch)
    if resume:
        _restore_training_state(resume, model, optimizer)

    batches = [
        rows
        for order in epoch_orders(fit)
        for rows in split_into_batches(fit.train_rows[order], fit.recipe.batch_size)
    ]
    engine.network.set_training(True)

    def compute_gradients(micro_batch: int) -> None:
        """Set the gradients to those of this process's slice of the next batch, without a step.

        It first seeds torch from the fit's seed, the step and the process's rank.

        Args:
            micro_batch: The most items in one forward pass.
        """
        rows = batches[optimizer.steps]
        torch.manual_seed((fit.seed * len(batches) + optimizer.steps) * world_size + rank)
        backpropagate(engine.gradients, rows[rank::world_size], len(rows), micro_batch)

    saved_at = time.monotonic()
    micro_batch = fit.micro_batch or fit.recipe.batch_size
    while optimizer.steps < len(batches):
        _, micro_batch = engine.retry_within_memory(compute_gradients, micro_batch)
        if is_parallel:
            _sum_gradients_over_ranks(parameters)
        optimizer.step()
        if rank != 0:
            continue
        on_step(optimizer.steps)
        if time.monotonic() - saved_at >= checkpoint_seconds and optimizer.steps < len(batches):
            on_checkpoint(_serialize_training_state(model, optimizer))
            saved_at = time.monotonic()


def save_model(engine: Engine, folder: Path) -> None:
    """Write an engine's model and tokenizer, with the head's outputs named after their classes.

    The names are also set in the loaded model's config. A multiple-choice head gets none.

    Args:
        engine: The trained model, which must have kept its whole vocabulary.
        folder: Where to write the files.
    """
    model = engine.network.model
    head = engine.network.head
    if not head.multiple_choice:
        names = model.config.id2label | dict(zip(head.outputs, head.classes, strict=True))
        model.config.id2label = names
        model.config.label2id = {name: output for output, name in names.items()}
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(model.name_or_path).save_pretrained(folder)


def _serialize_training_state(model: torch.nn.Module, optimizer: Optimizer) -> bytes:
    """Return the model's weights, the optimizer's state and its number of steps as bytes."""
    state = {
        "model": model.state_dict(),
        "optimizer": optimizer.adam.state_dict(),
        "steps": optimizer.steps,
    }
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def _restore_training_state(raw: bytes, model: torch.nn.Module, optimizer: Optimizer) -> None:
    """Load a saved state of training into a model and its optimizer, in place.

    Args:
        raw: The weights, optimizer state and count of steps, from `_serialize_training_state`.
        model: Has its weights overwritten.
        optimizer: Has its moments and its count of steps overwritten.
    """
    state = torch.load(io.BytesIO(raw), map_location="cpu", weights_only=True)
    model.load_state_dict(state["model"])
    optimizer.adam.load_state_dict(state["optimizer"])
    optimizer.steps = state["steps"]


def _sum_gradients_over_ranks(parameters: list[torch.nn.Parameter]) -> None:
    """Replace each parameter's gradient with its sum over all processes of the group.

    A missing gradient counts as zeros. The call waits until every process has made it.
    """
    gradients = []
    for parameter in parameters:
        if parameter.grad is None:  # A rank's slice of the last batch can be empty.
            parameter.grad = torch.zeros_like(parameter)
        gradients.append(parameter.grad)
    reductions = [distributed.all_reduce(gradient, async_op=True) for gradient in gradients]
    for reduction in reductions:
        reduction.wait()
