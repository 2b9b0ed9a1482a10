"""This module turns a config's hyperparameters into the recipes of one dataset and model."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

from budgetsweep.config.schema import Config, Recipes
from budgetsweep.config.values import Range
from budgetsweep.learners.fits import Recipe


def expand_recipes(
    config: Config, dataset: str, model: str
) -> tuple[list[Recipe], dict[str, Range]]:
    """List every combination of the listed hyperparameters, with overrides applied.

    Args:
        config: The sweep. Each entry of `overrides` that applies replaces the values under
            `training` that it sets, and later entries win.
        dataset: The dataset's name.
        model: The model's name.

    Returns:
        The recipes, with any range at its high end, and the ranges by name. Of those without
        epochs, which differ in nothing that matters, only the first is kept.
    """
    axes = {name: getattr(config.training, name) for name in Recipes.model_fields}
    for override in config.overrides:
        applies_to_model = not override.models or model in override.models
        applies_to_dataset = not override.datasets or dataset in override.datasets
        if applies_to_model and applies_to_dataset:
            training = override.training
            axes |= {name: getattr(training, name) for name in training.model_fields_set}
    if axes["max_length"] == config.training.max_length == [config.training.longest_length]:
        axes["max_length"] = [None]
    ranges = {name: axis for name, axis in axes.items() if isinstance(axis, Range)}
    axes |= {name: [span.high] for name, span in ranges.items()}
    by_name: dict[str, Recipe] = {}
    for values in product(*axes.values()):
        recipe = Recipe(**dict(zip(axes, values, strict=True)))
        by_name.setdefault(str(recipe), recipe)
    return list(by_name.values()), ranges


def range_ends(recipes: list[Recipe], ranges: Mapping[str, Range]) -> list[Recipe]:
    """List the extremes that a search could come to, so that they can be checked beforehand.

    Args:
        recipes: The recipes, with each range at its high end.
        ranges: The ranges, by name.

    Returns:
        The recipes, and the same with each range at its low end.
    """
    lows: dict = {name: span.low for name, span in ranges.items()}
    return list(dict.fromkeys([*recipes, *(replace(recipe, **lows) for recipe in recipes)]))
