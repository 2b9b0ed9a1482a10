"""This module names the files of a campaign's folder, and recognises such a folder."""

import os
from pathlib import Path
from typing import Any

from budgetsweep.errors import InputError

DATABASE_FILE = "campaign.db"
ORDER_FILE = "order.json"
PAGE_FILE = "report.html"
MACHINE_FILE = "machine.csv"
LOCK_FILE = "label.lock"

Place = str | os.PathLike[str]
"""The path of a file or a folder, as a user may give it."""


def is_campaign(source: Any) -> bool:
    """Say whether the user's data is a campaign, which is the folder of one labelling job.

    Args:
        source: Whatever the user gave as data. A list of one path counts as that path.

    Returns:
        Whether it is the path of a folder that has a campaign.db. The file is not opened.
    """
    if isinstance(source, list | tuple) and len(source) == 1:
        [source] = source
    if not isinstance(source, str | os.PathLike):
        return False
    return os.path.isfile(Path(source, DATABASE_FILE))  # noqa: PTH113 (no error for a long name)


def require_campaign(folder: str | os.PathLike[str]) -> Path:
    """Check that a folder holds a campaign.

    Args:
        folder: Any path.

    Returns:
        The path.

    Raises:
        InputError: If it holds none. For an earlier release's order, it names the `migrate` line.
    """
    if is_campaign(folder):
        return Path(folder)
    name = os.fspath(folder)
    if holds_order(folder):
        raise InputError(
            f"{name} holds an order and no campaign.db. Give it its pilot and deliveries once: "
            f"`budgetsweep migrate DATA… --pool POOL --order {name} -o {name}`."
        )
    raise InputError(
        f"{name} is not a campaign. Make one with `budgetsweep start` from texts, or with "
        "`budgetsweep advise … -o FOLDER` from labels."
    )


def holds_order(folder: str | os.PathLike[str]) -> bool:
    """Say whether a folder holds a purchase order from `advise -o`, and so is not a sweep's.

    Args:
        folder: Any path.

    Returns:
        Whether it has a campaign.db or an order.json. The latter alone is an earlier release's
        order that has yet to be migrated.
    """
    return is_campaign(folder) or Path(folder, ORDER_FILE).is_file()
