"""These are the files of a campaign's folder, and the ways to recognise one."""

import os
from pathlib import Path
from typing import Any

DATABASE_FILE = "campaign.db"
ORDER_FILE = "order.json"
PAGE_FILE = "report.html"
MACHINE_FILE = "machine.csv"


def is_campaign(source: Any) -> bool:
    """Tell a campaign from other data.

    Args:
        source: Whatever the user gave as data. A list of one path counts as that path.

    Returns:
        Whether it is a folder with a campaign's database.
    """
    if isinstance(source, list | tuple) and len(source) == 1:
        [source] = source
    if not isinstance(source, str | os.PathLike):
        return False
    return os.path.isfile(Path(source, DATABASE_FILE))  # noqa: PTH113 (no error for a long name)


def holds_order(folder: str | os.PathLike[str]) -> bool:
    """Tell the folder of `advise -o` from a sweep's.

    Args:
        folder: Any path.

    Returns:
        Whether it is a campaign, or an earlier release's order that has yet to be migrated.
    """
    return is_campaign(folder) or Path(folder, ORDER_FILE).is_file()
