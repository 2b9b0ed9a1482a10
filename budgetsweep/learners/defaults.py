"""The models and the recipe that are used unless others are named. docs/results.md says why."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.language import is_english
from budgetsweep.learners.fits import Recipe

# Each list starts with its smallest, and all can be saved with mean pooling.
ENGLISH = ("intfloat/e5-small-v2", "intfloat/e5-base-v2", "intfloat/e5-large-v2")
PAIRS = ("cross-encoder/nli-MiniLM2-L6-H768", "intfloat/e5-base-v2", "intfloat/e5-large-v2")
MULTILINGUAL = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/xlm-roberta-large",
)
WIDTHS = {ENGLISH[0]: 384, PAIRS[0]: 768, MULTILINGUAL[0]: 384}
"""Of the smallest, so that a config can be written without a download."""
MAX_LENGTH = 256
CPU_RECIPE = Recipe(3, 3e-4, epochs=2, warmup_ratio=0.1)
GPU_RECIPE = Recipe("all", 1e-4, epochs=2, warmup_ratio=0.1)
"""Both start from the probe. Their rates are for a width of 384."""
PROBES_SHARE = 0.3
"""Of such a fine-tune's targets. It keeps noisy labels from being learnt by heart."""


def default_models(data: Annotations, gpu: bool = False) -> tuple[str, ...]:
    english = ENGLISH if data.task == "single" else PAIRS
    return (english if is_english(data) else MULTILINGUAL)[: 3 if gpu else 2]


def default_recipe(width: int, gpu: bool) -> Recipe:
    """Adam's best rate falls as layers get wider (Yang et al., 2022)."""
    recipe = GPU_RECIPE if gpu else CPU_RECIPE
    return replace(
        recipe, learning_rate=float(f"{recipe.learning_rate * 384 / max(width, 128):.2g}")
    )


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
