"""This module names the files of a campaign's folder, and recognises such a folder."""

import os
from pathlib import Path
from typing import Any

DATABASE_FILE = "campaign.db"
ORDER_FILE = "order.json"
PAGE_FILE = "report.html"
MACHINE_FILE = "machine.csv"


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


def holds_order(folder: str | os.PathLike[str]) -> bool:
    """Say whether a folder holds a purchase order from `advise -o`, and so is not a sweep's.

    Args:
        folder: Any path.

    Returns:
        Whether it has a campaign.db or an order.json. The latter alone is an earlier release's
        order that has yet to be migrated.
    """
    return is_campaign(folder) or Path(folder, ORDER_FILE).is_file()
