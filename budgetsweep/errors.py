"""These errors reach the user as a message, and not as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class BudgetsweepError(Exception):
    """A failure whose message names the place, the cause and the way out.

    Attributes:
        exit_status: The status with which the command line ends on this error.
    """

    exit_status = 1


class InputError(BudgetsweepError, ValueError):
    """The config, the data or an argument is wrong. It is raised before anything is trained.

    Examples:
        >>> import budgetsweep as bs
        >>> try:
        ...     bs.load("demo", lable="sentiment")
        ... except bs.InputError as error:
        ...     print(error)
        "lable" is not a reading option. Did you mean "label"?
    """

    exit_status = 2


class DeliveryHeld(InputError):
    """A delivery of labels failed a check, and counts only once the user accepts it."""

    exit_status = 1


class SweepError(BudgetsweepError, RuntimeError):
    """A sweep could not go on. Finished fits are kept, and running it again resumes."""


def did_you_mean(word: str, valid: Iterable[str]) -> str:
    """Suggest the valid word that is nearest to a misspelt one, for the end of a message.

    Args:
        word: What the user wrote.
        valid: The words that would have been accepted.

    Returns:
        A sentence with a leading space, or "" if no word is near.

    Examples:
        >>> did_you_mean("nuetral", ["entailment", "neutral"])
        ' Did you mean "neutral"?'
    """
    nearest = get_close_matches(word, list(valid), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def option_name(key: str) -> str:
    """Name a reading option in a message, by both its config key and its flag.

    Args:
        key: The option's key under `data`.

    Returns:
        The words for the message.

    Examples:
        >>> option_name("label_map")
        'data.label_map (--label-map)'
    """
    return f"data.{key} (--{key.replace('_', '-')})"
