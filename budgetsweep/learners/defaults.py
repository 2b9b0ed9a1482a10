"""The models and the recipe that are used unless others are named. docs/results.md says why."""

from dataclasses import replace

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.language import is_english
from budgetsweep.learners.fits import Recipe

# Each list starts with its smallest, and all can be saved with mean pooling.
ENGLISH_MODELS = ("intfloat/e5-small-v2", "intfloat/e5-base-v2", "intfloat/e5-large-v2")
PAIR_MODELS = ("cross-encoder/nli-MiniLM2-L6-H768", "intfloat/e5-base-v2", "intfloat/e5-large-v2")
MULTILINGUAL_MODELS = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/xlm-roberta-large",
)
SMALLEST_MODEL_WIDTHS = {ENGLISH_MODELS[0]: 384, PAIR_MODELS[0]: 768, MULTILINGUAL_MODELS[0]: 384}
"""Of the smallest, so that a config can be written without a download."""
MAX_LENGTH = 256
CPU_RECIPE = Recipe(3, 3e-4, epochs=2, warmup_ratio=0.1)
GPU_RECIPE = Recipe("all", 1e-4, epochs=2, warmup_ratio=0.1)
"""Both start from the probe. Their rates are for a width of 384."""
PROBE_TARGET_SHARE = 0.3
"""Of such a fine-tune's targets. It keeps noisy labels from being learnt by heart."""


def default_models(data: Annotations, gpu: bool = False) -> tuple[str, ...]:
    english = ENGLISH_MODELS if data.task == "single" else PAIR_MODELS
    return (english if is_english(data) else MULTILINGUAL_MODELS)[: 3 if gpu else 2]


def default_recipe(width: int, gpu: bool) -> Recipe:
    """Adam's best rate falls as layers get wider (Yang et al., 2022)."""
    recipe = GPU_RECIPE if gpu else CPU_RECIPE
    return replace(
        recipe, learning_rate=float(f"{recipe.learning_rate * 384 / max(width, 128):.2g}")
    )
