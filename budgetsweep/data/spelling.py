"""Names are compared here without the differences in spelling that mean nothing."""

import re
import unicodedata

from budgetsweep.hashing import digest


def fold(text: str) -> str:
    """Normalise a name or a label, so that case, spacing and invisible characters do not matter.

    Args:
        text: An annotator's name, a class or a column's name.

    Returns:
        The text in lower case, with single spaces between its words.

    Examples:
        >>> fold("  Not  Sure ")
        'not sure'
    """
    plain = unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(plain.casefold().split())


def hashed_name(name: str) -> str:
    """Hide an annotator's name, so that a file that is forwarded does not say who was left out.

    Args:
        name: An entry of the `exclude` option, which lists the annotators to leave out.

    Returns:
        "hash:" and 24 hexadecimal digits, which do not depend on case or spacing. The word
        "flagged" and names that are hashed already stay as they are.
    """
    if name == "flagged" or re.fullmatch("hash:[0-9a-f]{24}", name):
        return name
    return f"hash:{digest(fold(name))}"
