"""This module finds and names the classes that a model all but never gets right."""

from budgetsweep.orders.answer import ClassScore
from budgetsweep.orders.phrases import WARNING_PREFIX
from budgetsweep.scoring.wording import format_count, join_with_and

_ALL_BUT_NEVER = 0.1
_MIN_PREDICTIONS_FOR_PRECISION = 10
_MAX_CLASSES_WITH_COUNTS = 5
_MAX_CLASSES_NAMED = 20


def missed_classes(scores: list[ClassScore]) -> list[ClassScore]:
    """Pick the classes or tags that a model all but never gets right.

    Args:
        scores: The model's held-out score for each class or tag.

    Returns:
        The scores of those that some item has, and whose recall is under a tenth, or whose
        precision is under a tenth over at least 10 predictions.

    Examples:
        >>> scores = [ClassScore("mixed", 15, 2, 0.0, 0.0), ClassScore("good", 90, 99, 0.9, 0.8)]
        >>> [score.name for score in missed_classes(scores)]
        ['mixed']
    """
    missed = []
    for score in scores:
        is_seldom_found = (score.recall or 0) < _ALL_BUT_NEVER
        is_seldom_right = (
            score.predicted >= _MIN_PREDICTIONS_FOR_PRECISION
            and (score.precision or 0) < _ALL_BUT_NEVER
        )
        if score.items and (is_seldom_found or is_seldom_right):
            missed.append(score)
    return missed


def missed_class_warnings(missed: list[ClassScore], model: str = "the model") -> list[str]:
    """Warn of classes or tags that a model all but never gets right.

    The warning must travel with every answer about that model.

    Args:
        missed: The scores of those classes, as from `missed_classes`.
        model: What to call the model.

    Returns:
        One warning, or an empty list if there are no such classes. Up to five classes are named
        with their counts, and more by name alone. Those beyond 20 are only counted.

    Examples:
        >>> missed_class_warnings([ClassScore("mixed", 40, 0, 0.0, None)])
        ['Warning: the model never predicts "mixed" (0 of 40 items).']
        >>> print(*missed_class_warnings([ClassScore("mixed", 15, 2, 0.0, 0.0)]))
        Warning: the model is almost never right about "mixed" (it finds 0 of 15 items, in 2 ...
    """
    if not missed:
        return []
    is_ever_predicted = any(score.predicted for score in missed)
    phrases = []
    for score in missed[:_MAX_CLASSES_NAMED]:
        items = format_count(score.items, "item")
        if not score.items or len(missed) > _MAX_CLASSES_WITH_COUNTS:
            counts = ""
        elif is_ever_predicted:
            found = round((score.recall or 0) * score.items)
            predictions = format_count(score.predicted, "prediction")
            counts = f" (it finds {found:,} of {items}, in {predictions})"
        else:
            counts = f" (0 of {items})"
        phrases.append(f'"{score.name}"{counts}')
    if len(missed) > _MAX_CLASSES_NAMED:
        phrases.append(f"{len(missed) - _MAX_CLASSES_NAMED} more")
    verb = "is almost never right about" if is_ever_predicted else "never predicts"
    return [f"{WARNING_PREFIX}{model} {verb} {join_with_and(phrases)}."]
