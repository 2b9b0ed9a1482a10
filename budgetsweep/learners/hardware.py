"""These functions find out about the hardware without importing torch."""

import os
import subprocess
from pathlib import Path


def has_gpu() -> bool:
    """Whether an NVIDIA card is visible. Asks the driver, since torch takes seconds to import."""
    if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return False
    try:
        cards = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return cards.stdout.startswith(b"GPU")


def cpu_has_bfloat16() -> bool:
    about = Path("/proc/cpuinfo")
    return about.exists() and "avx512_bf16" in about.read_text()
