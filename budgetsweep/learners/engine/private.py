"""All that is used of torch beyond its public API. pyproject.toml caps it at the tested version."""

from collections.abc import Sequence

import torch
from torch import Tensor


def has_onednn_product() -> bool:
    return torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def onednn_product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right.T + bias"""
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


def zero_all(tensors: Sequence[Tensor]) -> None:
    """One kernel for all of them, where a loop would start one each."""
    torch._foreach_zero_(list(tensors))


def add_all(totals: Sequence[Tensor], parts: Sequence[Tensor]) -> None:
    torch._foreach_add_(list(totals), list(parts))


def step_with_gradients_divided(optimizer: torch.optim.AdamW, divisor: Tensor) -> None:
    """The fused kernel divides as it goes, which clips without another pass or a sync."""
    optimizer.grad_scale = divisor  # type: ignore[attr-defined]
    optimizer.step()
