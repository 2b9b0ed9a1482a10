"""This module has the recipe that a model is trained with unless a sweep has found a better one.

docs/results.md has the measurements that it was chosen by.
"""

from dataclasses import replace

from budgetsweep.learners.fits import Recipe

RECIPE = Recipe(3, 3e-4, epochs=2, warmup_ratio=0.1)
"""It is for a start from the probe, and for a model of `_RECIPE_WIDTH`, on any device."""
MANY_ITEMS = 4_000
LAYERS_WITH_MANY_ITEMS = 6
"""From `MANY_ITEMS` on, this many layers are trained. More epochs did worse."""
_RECIPE_WIDTH = 384
_MIN_SCALED_WIDTH = 128
"""A model that is narrower than this gets no higher learning rate."""

PROBE_TARGET_SHARE = 0.3
"""The share of each target that is the probe's held-out prediction, in a fine-tune that starts
from the probe. It keeps noisy labels from being learnt by heart."""


def default_recipe(width: int, items: int = 0) -> Recipe:
    """Choose the hyperparameters for a fine-tune whose head starts as a fitted linear classifier.

    Adam's best learning rate falls in proportion as layers get wider (Yang et al., 2022). So the
    rate is scaled by 384 / width, where a width under 128 counts as 128.

    Args:
        width: The size of the model's hidden states.
        items: The number of items to train on. With many, more layers are trained.

    Returns:
        The recipe, with its rate scaled to the width and rounded to two digits.

    Examples:
        >>> print(default_recipe(768))
        top 3 layers, rate 0.00015, 2 epochs, warmup ratio 0.1
    """
    learning_rate = RECIPE.learning_rate * _RECIPE_WIDTH / max(width, _MIN_SCALED_WIDTH)
    layers = LAYERS_WITH_MANY_ITEMS if items >= MANY_ITEMS else RECIPE.layers
    return replace(RECIPE, layers=layers, learning_rate=float(f"{learning_rate:.2g}"))
