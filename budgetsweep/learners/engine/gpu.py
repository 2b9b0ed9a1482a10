"""These functions find out whether torch can use a GPU, and cope with the limits of its memory."""

import logging
import warnings
from collections.abc import Callable
from typing import TypeVar

import torch

from budgetsweep.errors import InputError
from budgetsweep.learners.hardware import requested_device

log = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_GENERATION_WITH_BFLOAT16 = 8


def gpu_problem(device: str = "cuda") -> str | None:
    """Try a computation on a GPU, and say what is wrong if it fails.

    Args:
        device: The card's name in torch.

    Returns:
        The cause and the remedy, without a final full stop, or None if the GPU works.
    """
    if torch.version.cuda is None and torch.version.hip is None:
        return f"torch {torch.__version__} is built without CUDA. Install a CUDA build"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            # is_available() hides the cause, and passes cards that this build has no kernels for.
            torch.ones(1, device=device).add(1).item()
        except (RuntimeError, AssertionError) as error:
            cause = str(error).strip().splitlines()[0].rstrip(".")
            return f"{cause}. Update the driver, or install a build of torch that suits the card"
    return None


def choose_device() -> torch.device:
    """Find the device that models are to run on: the one asked for, or a GPU if torch can use one.

    Returns:
        The device. A card that was asked for by its number becomes torch's current one.

    Raises:
        InputError: If a card was asked for, and torch cannot use it.
    """
    wanted = requested_device()
    if wanted == "auto":
        return torch.device("cuda" if torch.cuda.is_available() and not gpu_problem() else "cpu")
    if wanted != "cpu" and (problem := gpu_problem(wanted)):
        raise InputError(f"The device {wanted} cannot be used: {problem}. Or give --device cpu.")
    device = torch.device(wanted)
    if device.index is not None:
        torch.cuda.set_device(device)  # CUDA graphs are captured on the current card.
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether a device is a GPU that computes in bfloat16, and does not merely emulate it.

    Args:
        device: Any device.

    Returns:
        True for NVIDIA's cards from Ampere on. A T4 or a V100 has none.
    """
    if device.type != "cuda":
        return False
    return torch.cuda.get_device_capability(device)[0] >= _FIRST_GENERATION_WITH_BFLOAT16


def retry_in_smaller_batches(compute: Callable[[int], T], size: int) -> tuple[T, int]:
    """Run a computation without gradients, halving its batches whenever GPU memory runs out.

    Args:
        compute: Gets the size of a batch, and does all of the work anew.
        size: The first size to try.

    Returns:
        The result, and the size that worked.

    Raises:
        InputError: If even a size of 1 is too much.
    """
    while True:
        try:
            return compute(size), size
        except torch.OutOfMemoryError:
            if size == 1:
                raise InputError(
                    "The GPU has too little free memory for a single text. Free some, choose a "
                    "smaller model, or give --device cpu."
                ) from None
        # This is outside the handler, whose traceback still holds the failed batch's tensors.
        size = (size + 1) // 2
        log.warning("The GPU is out of memory, so the batches are halved.")
        torch.cuda.empty_cache()
