"""This module holds all that is used of torch beyond its public API.

pyproject.toml caps torch at the version that these were tested with.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


def has_onednn_product() -> bool:
    """Return whether this build of torch has the oneDNN operation behind `onednn_product`."""
    return torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def onednn_product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Multiply two matrices on the CPU with oneDNN, as a linear layer does. It has no gradient.

    Args:
        left: Rows × inputs.
        right: Outputs × inputs.
        bias: A value to add to each output, if any.

    Returns:
        left @ right.T + bias.
    """
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


def zero_all(tensors: Sequence[Tensor]) -> None:
    """Set tensors to zero in place with one kernel, where a loop would start one for each.

    Args:
        tensors: The tensors.
    """
    torch._foreach_zero_(list(tensors))


def add_all(totals: Sequence[Tensor], parts: Sequence[Tensor]) -> None:
    """Add tensors to others in place with one kernel, where a loop would start one for each.

    Args:
        totals: The tensors that are changed.
        parts: What is added to each of them.
    """
    torch._foreach_add_(list(totals), list(parts))


def step_with_gradients_divided(optimizer: torch.optim.AdamW, divisor: Tensor) -> None:
    """Take an optimizer's step with all gradients divided by a number.

    The fused kernel divides as it goes, which clips without another pass or a wait for the GPU.

    Args:
        optimizer: An AdamW that was made with `fused=True`.
        divisor: A single number, on the parameters' device.
    """
    optimizer.grad_scale = divisor  # type: ignore[attr-defined]
    optimizer.step()
