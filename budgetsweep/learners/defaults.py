"""This module names the models and the recipe that are used unless the user names others.

docs/results.md has the measurements that they were chosen by.
"""

from dataclasses import replace

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.language import is_english
from budgetsweep.learners.fits import Recipe

# Each list starts with its smallest model, and all can be saved with mean pooling.
ENGLISH_MODELS = ("intfloat/e5-small-v2", "intfloat/e5-base-v2", "intfloat/e5-large-v2")
PAIR_MODELS = ("cross-encoder/nli-MiniLM2-L6-H768", "intfloat/e5-base-v2", "intfloat/e5-large-v2")
MULTILINGUAL_MODELS = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/xlm-roberta-large",
)
SMALLEST_MODEL_WIDTHS = {ENGLISH_MODELS[0]: 384, PAIR_MODELS[0]: 768, MULTILINGUAL_MODELS[0]: 384}
"""With these, a config can be written without a download."""

MAX_LENGTH = 256
"""The tokens of a sequence that a model reads."""

# Both recipes are for a start from the probe, and for a model of `_RECIPE_WIDTH`.
CPU_RECIPE = Recipe(3, 3e-4, epochs=2, warmup_ratio=0.1)
GPU_RECIPE = Recipe("all", 1e-4, epochs=2, warmup_ratio=0.1)
_RECIPE_WIDTH = 384
_MIN_SCALED_WIDTH = 128
"""A model that is narrower than this gets no higher learning rate."""

PROBE_TARGET_SHARE = 0.3
"""The share of each target that is the probe's held-out prediction, in a fine-tune that starts
from the probe. It keeps noisy labels from being learnt by heart."""


def default_models(data: Annotations, gpu: bool = False) -> tuple[str, ...]:
    """List the encoders that suit a dataset's language and task.

    Data that is not English gets multilingual models. English data gets one list if an item is a
    single text, and another for pairs and multiple choice.

    Args:
        data: The dataset.
        gpu: Whether there is a GPU, which makes a third, large model worth trying.

    Returns:
        Two names on the Hugging Face Hub, or three with a GPU, with the smallest first.
    """
    if not is_english(data):
        models = MULTILINGUAL_MODELS
    elif data.task == "single":
        models = ENGLISH_MODELS
    else:
        models = PAIR_MODELS
    return models if gpu else models[:2]


def default_recipe(width: int, gpu: bool) -> Recipe:
    """Choose the hyperparameters for a fine-tune whose head starts as a fitted linear classifier.

    Adam's best learning rate falls in proportion as layers get wider (Yang et al., 2022). So the
    rate is scaled by 384 / width, where a width under 128 counts as 128.

    Args:
        width: The size of the model's hidden states.
        gpu: Whether there is a GPU, on which all layers are trained and not only the top three.

    Returns:
        The recipe, with its rate scaled to the width and rounded to two digits.

    Example:
        >>> print(default_recipe(768, gpu=False))
        top 3 layers, rate 0.00015, 2 epochs, warmup ratio 0.1
    """
    recipe = GPU_RECIPE if gpu else CPU_RECIPE
    learning_rate = recipe.learning_rate * _RECIPE_WIDTH / max(width, _MIN_SCALED_WIDTH)
    return replace(recipe, learning_rate=float(f"{learning_rate:.2g}"))
