"""This module adds an order to a campaign, and writes the files that show it."""

import logging
from pathlib import Path

from budgetsweep import folders
from budgetsweep.campaign.entries import StoredOrder
from budgetsweep.campaign.folder import ORDER_FILE, PAGE_FILE
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machine_file import write_machine_file
from budgetsweep.campaign.spending import Spending
from budgetsweep.campaign.storage import CampaignTransaction
from budgetsweep.errors import InputError
from budgetsweep.orders.answer import Advice

logger = logging.getLogger(__name__)


def write_order_files(folder: Path, advice: Advice) -> None:
    """Write an order as order.json and report.html, in place of any earlier ones.

    Args:
        folder: The campaign's folder.
        advice: The answer of `advise`, which says what to buy.
    """
    from budgetsweep.report.order import render_order_page  # Matplotlib is slow to import.

    files = {ORDER_FILE: folders.json_bytes(advice.to_json()), PAGE_FILE: render_order_page(advice)}
    folders.write_files(folder, files)


def store_order(
    transaction: CampaignTransaction, log: CampaignLog, folder: Path, order: StoredOrder
) -> None:
    """Add an order to the log and commit it, then write order.json, report.html and machine.csv.

    The files' places are logged. If ordered labels have not come yet, a warning says that the new
    budget pays for them.

    Args:
        transaction: The open campaign. This ends it.
        log: The campaign's log. It is changed.
        folder: The campaign's folder, whose earlier files are replaced.
        order: The order.

    Raises:
        InputError: If its budget does not cover the labels that are outstanding.
    """
    waiting, money = Spending(log).outstanding_cost, order.options.format_money
    if waiting > order.advice.budget + 1e-9:
        raise InputError(
            f"Labels for {money(waiting)} are ordered and have not come, and a new order pays for "
            f"those first, so {money(order.advice.budget)} is not enough. Raise --budget, "
            "or wait for them. A round that was never sent out can be made smaller with --redo."
        )
    if waiting:
        logger.warning(
            "Labels for %s are ordered and have not come. They are part of this order, which "
            "leaves %s of its budget for new rounds.",
            money(waiting),
            money(order.advice.budget - waiting),
        )
    log.add_order(order)
    transaction.commit(log)
    write_order_files(folder, order.advice)
    logger.info("Report: %s", folder / PAGE_FILE)
    write_machine_file(log, folder)
    if log.pilot.names_annotators:
        logger.info("%s holds your labels and annotators' ids. Forward its report alone.", folder)
