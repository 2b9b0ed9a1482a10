"""For commands that take a campaign or a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from budgetsweep.errors import InputError


@contextmanager
def campaign_hint_on_error(target: str) -> Iterator[None]:
    """Where it is none, the error also speaks to those who meant a campaign."""
    try:
        yield
    except InputError as error:
        if "://" in target or Path(target).is_file() or Path(target, "manifest.json").exists():
            raise
        raise InputError(f"{error} It is no campaign either, which `advise -o` makes.") from None
