"""This module holds the training loop's parts: batches, targets, the schedule and the step."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from budgetsweep.learners.engine.gradients import Gradients
from budgetsweep.learners.engine.private import step_with_gradients_divided
from budgetsweep.learners.fits import Fit, Recipe

MAX_GRADIENT_NORM = 1.0
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "linear": lambda left: left,
    "cosine": lambda left: (1 - math.cos(math.pi * left)) / 2,
    "constant": lambda left: 1.0,
}
"""Each maps the share of the steps after the warm-up that are left to a share of the peak rate."""


def epoch_orders(fit: Fit) -> Iterator[np.ndarray]:
    """Shuffle a fit's training rows for each of its epochs, from its seed alone.

    Args:
        fit: Gives the training rows, the seed and the number and length of the epochs. An epoch
            that is longer than the rows is filled with further shuffles.

    Yields:
        For each epoch, positions in `fit.train_rows` in the order that they are trained on.
    """
    rng = np.random.default_rng(fit.seed)
    size = len(fit.train_rows)
    for _ in range(fit.recipe.epochs):
        passes = [rng.permutation(size) for _ in range(math.ceil(fit.rows_per_epoch / size))]
        yield np.concatenate(passes)[: fit.rows_per_epoch]


def split_into_batches(values: np.ndarray, size: int) -> list[np.ndarray]:
    """Cut an array into consecutive batches.

    Args:
        values: The array.
        size: The length of a batch.

    Returns:
        The batches, of which the last may be shorter.
    """
    return [values[start : start + size] for start in range(0, len(values), size)]


def set_targets(gradients: Gradients, fit: Fit) -> None:
    """Make a fit's targets those that the loss is computed against.

    They get the fit's label smoothing. A row's weight, divided by the mean weight, scales its
    target and so its loss.

    Args:
        gradients: Has its targets overwritten, with zeros for items that are not trained on.
        fit: Gives the training rows, their targets and their weights.
    """
    smoothing = fit.recipe.label_smoothing
    targets = np.zeros(tuple(gradients.targets.shape), dtype=np.float32)
    classes = 2 if gradients.network.head.multi_label else targets.shape[1]
    targets[fit.train_rows] = (1 - smoothing) * fit.targets + smoothing / classes
    if fit.weights is not None:
        targets[fit.train_rows] *= (fit.weights / fit.weights.mean())[:, None]
    gradients.targets.copy_(torch.from_numpy(targets))


def backpropagate(
    gradients: Gradients, rows: np.ndarray, batch_size: int, micro_batch: int
) -> list[Tensor]:
    """Set the gradients to those of some rows' share of a batch's mean loss.

    Args:
        gradients: Runs the passes. What it had accumulated is discarded.
        rows: The batch's items, or this process's slice of them.
        batch_size: The number of items in the whole batch, which the loss is divided by.
        micro_batch: The most items in one forward pass.

    Returns:
        The logits of each forward pass, as rows × classes.
    """
    gradients.clear()
    batches = map(gradients.network.make_batch, split_into_batches(rows, micro_batch))
    return [gradients.add(batch, 1 / batch_size) for batch in batches]


class Optimizer:
    """The optimizer is fused AdamW with clipping, a linear warm-up and the recipe's schedule.

    It is set up as the `Trainer` of `transformers` does it, so biases and norms do not decay.

    Args:
        parameters: The parameters to train.
        recipe: The hyperparameters.
        epoch_size: The rows in an epoch, which with the recipe gives the number of steps.

    Attributes:
        steps: The number of steps that have been taken.
        adam: The torch optimizer.
    """

    def __init__(self, parameters: Sequence[nn.Parameter], recipe: Recipe, epoch_size: int) -> None:
        self._parameters = parameters
        self._peak_rate = recipe.learning_rate
        self._schedule = _SCHEDULES[recipe.schedule]
        self._total_steps = recipe.epochs * math.ceil(epoch_size / recipe.batch_size)
        self._warmup_steps = math.ceil(recipe.warmup_ratio * self._total_steps)
        self.steps = 0
        matrices = [parameter for parameter in parameters if parameter.ndim > 1]
        vectors = [parameter for parameter in parameters if parameter.ndim <= 1]
        groups = [
            {"params": matrices, "weight_decay": recipe.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        self.adam = torch.optim.AdamW(groups, fused=True)

    def step(self) -> None:
        """Update the parameters in place from their gradients, and count the step.

        The gradients are clipped to a joint norm of 1, and are not cleared. The learning rate rises
        linearly from zero over the warm-up, and then follows the schedule.
        """
        if self.steps < self._warmup_steps:
            rate_share = self.steps / self._warmup_steps
        else:
            steps_left = self._total_steps - self.steps
            rate_share = self._schedule(steps_left / (self._total_steps - self._warmup_steps))
        for group in self.adam.param_groups:
            group["lr"] = self._peak_rate * rate_share
        norm = _total_norm([p.grad for p in self._parameters if p.grad is not None])
        step_with_gradients_divided(self.adam, ((norm + 1e-6) / MAX_GRADIENT_NORM).clamp(min=1))
        self.steps += 1


def _total_norm(gradients: list[Tensor]) -> Tensor:
    """Return the Euclidean norm of all gradients, taken together as one vector."""
    if not gradients[0].is_cpu:
        return nn.utils.get_total_norm(gradients)
    # On a CPU, a dot product is several times faster than torch's norm.
    flat = [gradient.reshape(-1) for gradient in gradients]
    return torch.stack([values @ values for values in flat]).sum().sqrt()
