"""What a fit is stored under. Changing a value here orphans what users have trained."""

from dataclasses import fields

from budgetsweep.budgets.purchases import Purchase
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import Recipe

_ALWAYS_HASHED = (
    *("layers", "learning_rate", "batch_size", "epochs"),
    *("weight_decay", "warmup_ratio", "label_smoothing"),
)


def recipe_in_key(recipe: Recipe) -> dict[str, object]:
    """A hyperparameter that is added later counts only where it differs from its default."""
    return {
        field.name: getattr(recipe, field.name)
        for field in fields(recipe)
        if field.name in _ALWAYS_HASHED or getattr(recipe, field.name) != field.default
    }


def targets_key(purchase: Purchase, strategy: str, epoch_size: int) -> str:
    rows = (purchase.train_rows.astype("<i8"), purchase.held_rows.astype("<i8"))
    return digest(*rows, purchase.targets(strategy), epoch_size)


def fit_key(learner: str, recipe: Recipe, seed: int, targets: str) -> str:
    """`learner` is a `Learner.key` and `targets` a `targets_key`."""
    return digest(learner, recipe_in_key(recipe), seed, targets)
