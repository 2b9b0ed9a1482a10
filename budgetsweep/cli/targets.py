"""This module helps the commands that take either a campaign or a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from budgetsweep.errors import InputError


@contextmanager
def campaign_hint_on_error(target: str) -> Iterator[None]:
    """Wrap a block that opens a sweep, and add to its error that the target is no campaign.

    An error about a URL, a file or a folder with a manifest.json is left as it is, since a sweep
    was meant.

    Args:
        target: The path or URL that the user named.

    Yields:
        Nothing. The block opens the target as a sweep.

    Raises:
        InputError: If the block raises one: that same error, or a new one with the hint added.
    """
    try:
        yield
    except InputError as error:
        if "://" in target or Path(target).is_file() or Path(target, "manifest.json").exists():
            raise
        raise InputError(f"{error} It is no campaign either, which `advise -o` makes.") from None
