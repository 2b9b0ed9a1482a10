"""These functions find out about the hardware without torch, which takes seconds to import."""

import os
import subprocess
from pathlib import Path


def has_gpu() -> bool:
    """Ask NVIDIA's driver whether this process can see a GPU.

    Returns:
        True if the driver lists one, and `CUDA_VISIBLE_DEVICES` does not hide them all. The
        installed torch may still be unable to use it.
    """
    if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return False
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return listing.stdout.startswith(b"GPU")


def cpu_has_bfloat16() -> bool:
    """Tell whether the processor has instructions for bfloat16.

    Returns:
        True if Linux reports AVX-512 BF16. On other systems it is False.
    """
    cpu_info = Path("/proc/cpuinfo")
    return cpu_info.exists() and "avx512_bf16" in cpu_info.read_text()
