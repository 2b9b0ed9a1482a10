"""This module writes a campaign's machine.csv, with a machine's corrected labels on the pool."""

import logging
import re
from pathlib import Path

from budgetsweep import folders
from budgetsweep.campaign.answering import corrected_machine_table
from budgetsweep.campaign.dataset import every_item
from budgetsweep.campaign.folder import MACHINE_FILE
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.errors import InputError

logger = logging.getLogger(__name__)


def refuse_foreign_machine_file(log: CampaignLog, folder: Path) -> None:
    """Check that writing machine.csv would destroy no other file.

    Args:
        log: The campaign's log. If its pool has no machine's column, nothing is written or checked.
        folder: The campaign's folder.

    Raises:
        InputError: If the file exists, and its header is not `id,corrected,p_…`.
    """
    path = folder / MACHINE_FILE
    if log.pool and log.pool.machine and path.is_file():
        with path.open("rb") as file:
            if not re.fullmatch(rb'id,corrected(,p_[^,]*|,"p_.*")+\r\n', file.readline(10**6)):
                raise InputError(f"{path} would be overwritten. Choose another folder.")


def write_machine_file(log: CampaignLog, folder: Path) -> None:
    """Write the corrected labels of the latest order's machine, if the pool has its column.

    The file has a row for every item, with empty cells where the machine gave no label. If it gave
    none on the pool, there is no file.

    Args:
        log: The campaign's log.
        folder: The campaign's folder.
    """
    chosen = log.orders[-1].advice.machine
    if not (chosen and log.pool and log.pool.machine):
        return
    offered = log.pool.machine_named(chosen.name)
    if not (offered and offered.known.any()):
        folders.write_files(folder, {MACHINE_FILE: None})
        return
    labelled = log.labelled()
    items, original_of = every_item(log, labelled)
    table = corrected_machine_table(labelled, items).rename(columns={"label": "corrected"})
    is_blank = table.corrected.isna().to_numpy()
    table.loc[is_blank] = table.iloc[original_of[is_blank]].to_numpy()
    table.insert(0, "id", items.ids)
    folders.write_files(folder, {MACHINE_FILE: folders.csv_bytes(table)})
    logger.info("The pool's corrected labels: %s", folder / MACHINE_FILE)
