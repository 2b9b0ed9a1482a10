"""This module helps the commands that take either a campaign or a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from budgetsweep.errors import InputError


@contextmanager
def campaign_hint_on_error(target: str) -> Iterator[None]:
    """Add to the error that a target is no sweep that it is no campaign either.

    An error about a URL, a file or a sweep's output is left as it is, since a sweep was meant.

    Args:
        target: What the user named.

    Yields:
        Nothing. The block opens the target as a sweep.
    """
    try:
        yield
    except InputError as error:
        if "://" in target or Path(target).is_file() or Path(target, "manifest.json").exists():
            raise
        raise InputError(f"{error} It is no campaign either, which `advise -o` makes.") from None
