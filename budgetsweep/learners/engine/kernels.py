"""Faster CPU forms of operations that training spends its time in."""

import ctypes
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from budgetsweep.learners.engine.private import has_onednn_product, onednn_product


@cache
def prefers_onednn() -> bool:
    """Whether oneDNN should multiply matrices: MKL, torch's default, leaves AMD's AVX-512 unused.

    Decided by the processor and not by timing, so that results repeat exactly.
    """
    about = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    return has_onednn_product() and "AuthenticAMD" in about and "avx512f" in about


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return onednn_product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        inputs, weight = ctx.saved_tensors
        gradient = gradient.contiguous()
        to_inputs = onednn_product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        return to_inputs, onednn_product(_transposed(gradient), inputs.T), gradient.sum(dim=0)


def _transposed(matrix: Tensor) -> Tensor:
    """A copy. This is the one transposition that torch vectorises, and it is 3.5 times as fast."""
    channels = matrix.view(1, 1, 1, -1).permute(0, 3, 1, 2)
    return nn.functional.channel_shuffle(channels, len(matrix)).reshape(matrix.shape[::-1])


def _suits_onednn(inputs: Tensor) -> bool:
    """Autocast skips oneDNN's product, which fails on bfloat16 inputs with float32 weights."""
    return inputs.is_cpu and prefers_onednn() and not torch.is_autocast_enabled("cpu")


def linear(inputs: Tensor, module: nn.Linear) -> Tensor:
    if _suits_onednn(inputs):
        return _OneDnnLinear.apply(inputs.contiguous(), module.weight, module.bias)
    return module(inputs)


def use_onednn_for_inference(model: nn.Module) -> None:
    """For a model on a CPU that only predicts."""
    for module in model.modules() if prefers_onednn() else ():
        if type(module) is nn.Linear and module.weight.is_cpu:
            module.forward = partial(_predict, module)  # type: ignore[method-assign]


def _predict(module: nn.Linear, inputs: Tensor) -> Tensor:
    if _suits_onednn(inputs):
        return onednn_product(inputs.contiguous(), module.weight, module.bias)
    return nn.functional.linear(inputs, module.weight, module.bias)


def dropout(inputs: Tensor, module: nn.Dropout | None) -> Tensor:
    """Dropout. On a CPU it spends 16 random bits per value, where torch draws a double."""
    if module is None or not module.training or not module.p:
        return inputs
    if not inputs.is_cpu:
        return module(inputs)
    words = torch.empty(inputs.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: inputs.numel()].view(inputs.shape)
    dropped = round(module.p * 2**16)
    keep = torch.empty_like(inputs, requires_grad=False)
    # Clamping to 0 or 1 is vectorised; making and converting a boolean mask is not.
    keep.copy_(draws.clamp(dropped - 2**15 - 1, dropped - 2**15).sub_(dropped - 2**15 - 1))
    return inputs * keep.mul_(2**16 / (2**16 - dropped))


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the kernel, only to fault them in again."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt:
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**25)
