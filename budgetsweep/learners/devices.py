"""These functions settle whether models run on a GPU, and how fast, without torch if they can.

Importing torch takes seconds, which an answer from the cache should not wait for.
"""

import logging
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from budgetsweep.learners.hardware import chosen_device, requested_device

log = logging.getLogger(__name__)

_GPU_FLOPS = 4e12
"""What a modest card reaches on an encoder in float32. It is assumed, and not measured."""
_SHARE_OF_PEAK = 0.75
"""An encoder reaches about this share of a processor's speed on one large matrix product."""
_MATRIX_SIZE = 768


@contextmanager
def using_device(device: str | None) -> Iterator[None]:
    """Make the models that are loaded within a block run on one device.

    Args:
        device: "cpu", "cuda", a card such as "cuda:1", or "auto" for a GPU if torch can use one.
            None changes nothing.

    Yields:
        Nothing.

    Raises:
        InputError: If the name is none of those, or torch cannot use that card.
    """
    token = chosen_device.set(device or chosen_device.get())
    try:
        if requested_device() != "auto":
            has_gpu()  # A card that cannot be used is refused before any work is done.
        yield
    finally:
        chosen_device.reset(token)


def has_gpu() -> bool:
    """Tell whether models will run on a GPU.

    torch is imported only if a card was asked for, or NVIDIA's driver lists one. If torch cannot
    use that, a warning gives the cause.

    Returns:
        Whether a GPU is wanted, and a computation on it succeeds.

    Raises:
        InputError: If a card was asked for by name, and torch cannot use it.
    """
    wanted = requested_device()
    if wanted == "cpu" or (wanted == "auto" and not _driver_lists_gpu()):
        return False
    from budgetsweep.learners.engine import gpu

    if wanted != "auto":
        return gpu.choose_device().type == "cuda"
    if problem := gpu.gpu_problem():
        _warn_once(f"This machine's GPU cannot be used, so the CPU is: {problem}.")
    return not problem


def flops_per_second() -> float:
    """Estimate how fast an encoder runs here, to say beforehand how long some work will take.

    Returns:
        Floating-point operations a second. For a CPU they are measured once, in about a tenth of a
        second.
    """
    return _GPU_FLOPS if has_gpu() else _SHARE_OF_PEAK * _cpu_flops()


def _driver_lists_gpu() -> bool:
    """Ask NVIDIA's driver whether there is a GPU that `CUDA_VISIBLE_DEVICES` does not hide."""
    if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return False
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return listing.stdout.startswith(b"GPU")


@cache
def _cpu_flops() -> float:
    """Time a float32 matrix product on all threads, and return the best of a few tries' speeds."""
    matrix = np.ones((_MATRIX_SIZE, _MATRIX_SIZE), np.float32)
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - started)
    return 2 * _MATRIX_SIZE**3 / min(seconds)


@cache
def _warn_once(message: str) -> None:
    """Log a warning, unless this process has logged it already."""
    log.warning("%s", message)
