"""These functions are faster CPU forms of the operations that training spends its time in."""

import ctypes
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from budgetsweep.learners.engine.private import has_onednn_product, onednn_product

# These are the numbers of two of `mallopt`'s settings, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


@cache
def prefers_onednn() -> bool:
    """Tell whether oneDNN should multiply matrices, in place of torch's default, MKL.

    MKL leaves AMD's AVX-512 unused. The choice goes by the processor and not by timing, so that
    results repeat exactly.

    Returns:
        True on an AMD processor with AVX-512, if torch was built with oneDNN.
    """
    file = Path("/proc/cpuinfo")
    cpu_info = file.read_text() if file.exists() else ""
    return has_onednn_product() and "AuthenticAMD" in cpu_info and "avx512f" in cpu_info


def linear(inputs: Tensor, module: nn.Linear) -> Tensor:
    """Apply a linear layer, through oneDNN where that is faster. Gradients flow either way.

    Args:
        inputs: Rows × the layer's input width.
        module: The layer.

    Returns:
        Rows × the layer's output width.
    """
    if _should_use_onednn(inputs):
        return _OneDnnLinear.apply(inputs.contiguous(), module.weight, module.bias)
    return module(inputs)


def use_onednn_for_inference(model: nn.Module) -> None:
    """Make a model's linear layers on the CPU multiply with oneDNN, where that is faster.

    That is on an AMD processor with AVX-512. Elsewhere nothing changes.

    Args:
        model: Has those layers' `forward` replaced in place. It must only predict, since no
            gradient flows through them.
    """
    if not prefers_onednn():
        return
    for module in model.modules():
        if type(module) is nn.Linear and module.weight.is_cpu:
            module.forward = partial(_linear_for_inference, module)  # type: ignore[method-assign]


def dropout(inputs: Tensor, module: nn.Dropout | None) -> Tensor:
    """Apply dropout, spending 16 random bits per value on a CPU, where torch draws a double.

    Args:
        inputs: Any tensor.
        module: Gives the rate, and whether the model is training. None means no dropout.

    Returns:
        While training, the inputs with some values zeroed and the rest scaled up. Otherwise the
        inputs themselves.
    """
    if module is None or not module.training or not module.p:
        return inputs
    if not inputs.is_cpu:
        return module(inputs)
    words = torch.empty(inputs.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: inputs.numel()].view(inputs.shape)
    dropped_values = round(module.p * 2**16)
    highest_dropped = dropped_values - 2**15 - 1
    mask = torch.empty_like(inputs, requires_grad=False)
    # Clamping to 0 or 1 is vectorised; making and converting a boolean mask is not.
    mask.copy_(draws.clamp(highest_dropped, highest_dropped + 1).sub_(highest_dropped))
    return inputs * mask.mul_(2**16 / (2**16 - dropped_values))


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the kernel, only to fault them in again.

    The setting holds for the whole process. Without Linux and its `mallopt`, nothing is done.
    """
    if sys.platform != "linux":
        return
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(_M_TRIM_THRESHOLD, 2**30)
        mallopt(_M_MMAP_THRESHOLD, 2**25)


def release_freed_memory() -> None:
    """Return the free pages of glibc's heap to the kernel, wherever in the heap they are.

    Batches of changing shapes leave holes that later ones do not fit, so that a long run would
    otherwise grow by hundreds of megabytes. Without Linux and its `malloc_trim`, nothing is done.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class _OneDnnLinear(torch.autograd.Function):
    """A oneDNN linear layer multiplies with oneDNN in both its forward and its backward pass."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """Return inputs @ weight.T + bias, and save the inputs and weight in autograd's `ctx`."""
        ctx.save_for_backward(inputs, weight)
        return onednn_product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        """Turn the gradient of a linear layer's output into those of its arguments.

        Args:
            ctx: Autograd's context, with the inputs and the weight of the forward pass.
            gradient: The output's gradient, as rows × outputs.

        Returns:
            The gradients of the inputs, the weight and the bias. The first is None if not needed.
        """
        inputs, weight = ctx.saved_tensors
        gradient = gradient.contiguous()
        input_gradient = onednn_product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        weight_gradient = onednn_product(_transposed_copy(gradient), inputs.T)
        return input_gradient, weight_gradient, gradient.sum(dim=0)


def _transposed_copy(matrix: Tensor) -> Tensor:
    """Return a contiguous copy of a matrix's transpose."""
    # A channel shuffle is the one transposition that torch vectorises. It is 3.5 times as fast.
    channels = matrix.view(1, 1, 1, -1).permute(0, 3, 1, 2)
    return nn.functional.channel_shuffle(channels, len(matrix)).reshape(matrix.shape[::-1])


def _should_use_onednn(inputs: Tensor) -> bool:
    """Tell whether inputs are on a CPU where oneDNN is faster, with mixed precision off."""
    # Autocast skips oneDNN's product, which fails on bfloat16 inputs with float32 weights.
    return inputs.is_cpu and prefers_onednn() and not torch.is_autocast_enabled("cpu")


def _linear_for_inference(module: nn.Linear, inputs: Tensor) -> Tensor:
    """Apply a linear layer through oneDNN where that is faster, and otherwise through torch.

    oneDNN is used for inputs on an AMD processor with AVX-512, with mixed precision off. Its result
    has no gradient.
    """
    if _should_use_onednn(inputs):
        return onednn_product(inputs.contiguous(), module.weight, module.bias)
    return nn.functional.linear(inputs, module.weight, module.bias)
