"""These functions say which device the user wants and what the processor can do, without torch."""

import os
import re
from contextvars import ContextVar
from pathlib import Path

from budgetsweep.errors import InputError

DEVICE_VARIABLE = "BUDGETSWEEP_DEVICE"
_DEVICE_NAME = re.compile(r"auto|cpu|cuda(:\d+)?")
chosen_device: ContextVar[str | None] = ContextVar("device", default=None)
"""The device that an option names, for the length of a command."""


def requested_device() -> str:
    """Say which device the user asked for, with an option or with `BUDGETSWEEP_DEVICE`.

    Returns:
        "auto", "cpu", "cuda", or a card such as "cuda:1".

    Raises:
        InputError: If the name is none of those.
    """
    name = (chosen_device.get() or os.environ.get(DEVICE_VARIABLE) or "auto").strip().lower()
    if not _DEVICE_NAME.fullmatch(name):
        raise InputError(
            f'"{name:.40}" is not a device. Set --device or {DEVICE_VARIABLE} to auto, cpu, cuda, '
            "or a card such as cuda:1."
        )
    return name


def cpu_has_bfloat16() -> bool:
    """Tell whether the processor has instructions for bfloat16.

    Returns:
        True if Linux reports AVX-512 BF16. On other systems it is False.
    """
    cpu_info = Path("/proc/cpuinfo")
    return cpu_info.exists() and "avx512_bf16" in cpu_info.read_text()
