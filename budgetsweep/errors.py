"""Failures that reach the user as a message and not as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class BudgetsweepError(Exception):
    """A failure whose message names the place, the cause and the way out."""

    exit_status = 1


class InputError(BudgetsweepError, ValueError):
    """The config, the data or an argument is wrong. Raised before anything is trained."""

    exit_status = 2


class DeliveryHeld(InputError):
    """A delivery failed a check, and counts only once it is accepted."""

    exit_status = 1


class SweepError(BudgetsweepError, RuntimeError):
    """A sweep could not go on. Finished fits are kept, and running it again resumes."""


def did_you_mean(word: str, valid: Iterable[str]) -> str:
    """A sentence with a leading space that names the nearest valid word, or nothing."""
    nearest = get_close_matches(word, list(valid), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def option_name(key: str) -> str:
    """Name a reading option in a message, by both its config key and its flag.

    Args:
        key: The option's key under `data`.

    Returns:
        The words for the message.

    Example:
        >>> option("label_map")
        'data.label_map (--label-map)'
    """
    return f"data.{key} (--{key.replace('_', '-')})"
