"""A reader raises a doubt where it is not sure what a file means."""

from typing import Any

from budgetsweep.errors import InputError

Options = dict[str, Any]
"""Reading options, by their keys under the config's `data`."""


class Doubt(InputError):
    """A file may mean something else than a reader would take it for.

    The message names no value for an option, since none has been tried yet. `questions` tries the
    answers, and offers those that give a plausible dataset.

    Args:
        cause: What is unclear, as whole sentences that name the file.
        *answers: Sets of options that may each settle it, the likeliest first.
        advice: A sentence for the case that none of them is right.
    """

    def __init__(self, cause: str, *answers: Options, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".rstrip())
        self.cause = cause
        self.answers = list(answers)
        self.advice = advice


class LabelDoubt(Doubt):
    """The doubt is about which columns hold the labels, so all that could are tried as well."""
