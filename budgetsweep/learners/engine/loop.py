"""The training loop's parts: batches, schedule and optimizer step."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from budgetsweep.learners.engine.gradients import Gradients
from budgetsweep.learners.engine.private import step_with_gradients_divided
from budgetsweep.learners.fits import Fit, Recipe

MAX_GRADIENT_NORM = 1.0


def epoch_orders(fit: Fit) -> Iterator[np.ndarray]:
    """For each epoch, positions in `fit.train_rows` in the order that they are trained on."""
    rng = np.random.default_rng(fit.seed)
    size = len(fit.train_rows)
    for _ in range(fit.recipe.epochs):
        passes = [rng.permutation(size) for _ in range(math.ceil(fit.rows_per_epoch / size))]
        yield np.concatenate(passes)[: fit.rows_per_epoch]


def split_into_batches(values: np.ndarray, size: int) -> list[np.ndarray]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def set_targets(gradients: Gradients, fit: Fit) -> None:
    smoothing = fit.recipe.label_smoothing
    targets = np.zeros(tuple(gradients.targets.shape), dtype=np.float32)
    targets[fit.train_rows] = (1 - smoothing) * fit.targets + smoothing / (
        2 if gradients.network.head.multi_label else targets.shape[1]
    )
    if fit.weights is not None:
        targets[fit.train_rows] *= (fit.weights / fit.weights.mean())[:, None]
    gradients.targets.copy_(torch.from_numpy(targets))


def backpropagate(
    gradients: Gradients, rows: np.ndarray, batch_size: int, micro: int
) -> list[Tensor]:
    """Set the gradients to these rows' share of a batch's mean loss, and return their logits."""
    gradients.clear()
    batches = map(gradients.network.make_batch, split_into_batches(rows, micro))
    return [gradients.add(batch, 1 / batch_size) for batch in batches]


class Optimizer:
    """Fused AdamW with clipping, a linear warm-up and a linear decay, as `Trainer` sets it up."""

    def __init__(self, parameters: Sequence[nn.Parameter], recipe: Recipe, epoch_size: int) -> None:
        self._parameters, self._peak = parameters, recipe.learning_rate
        self._total = recipe.epochs * math.ceil(epoch_size / recipe.batch_size)
        self._warmup = math.ceil(recipe.warmup_ratio * self._total)
        self.steps = 0
        groups = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.adam = torch.optim.AdamW(groups, fused=True)

    def step(self) -> None:
        if self.steps < self._warmup:
            share = self.steps / self._warmup
        else:
            share = (self._total - self.steps) / (self._total - self._warmup)
        for group in self.adam.param_groups:
            group["lr"] = self._peak * share
        norm = _norm([p.grad for p in self._parameters if p.grad is not None])
        step_with_gradients_divided(self.adam, ((norm + 1e-6) / MAX_GRADIENT_NORM).clamp(min=1))
        self.steps += 1


def _norm(gradients: list[Tensor]) -> Tensor:
    if not gradients[0].is_cpu:
        return nn.utils.get_total_norm(gradients)
    # On a CPU, a dot product is several times faster than torch's norm.
    flat = [gradient.reshape(-1) for gradient in gradients]
    return torch.stack([values @ values for values in flat]).sum().sqrt()
