"""`advise` works out one purchase order from a pilot, and keeps it as a campaign."""

import logging
import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from budgetsweep import folders
from budgetsweep.campaign.folder import ORDER_FILE, PAGE_FILE, is_campaign
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machine_file import refuse_foreign_machine_file
from budgetsweep.campaign.migrations import refuse_unmigrated_rounds
from budgetsweep.campaign.model import named_encoders
from budgetsweep.campaign.opening import (
    apply_options,
    campaign_folder,
    log_from_pilot,
    offer_pool,
    without_machine,
)
from budgetsweep.campaign.order_storing import store_order
from budgetsweep.campaign.ordering import work_out_order
from budgetsweep.campaign.remaining import require_known_price
from budgetsweep.campaign.spending import Spending
from budgetsweep.campaign.storage import open_campaign
from budgetsweep.campaign.task_updates import update_after_exclusion
from budgetsweep.console import show_progress_messages
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.learners.devices import using_device
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.request import MIN_PILOT_ITEMS, OrderRequest, PilotTooSmallError
from budgetsweep.readers.ledgers import refuse_ledger
from budgetsweep.readers.loading import is_read_from_files, read_all_labels
from budgetsweep.readers.pools import MACHINE_OPTIONS
from budgetsweep.readers.reading import build_data_source

logger = logging.getLogger(__name__)


_PILOT_SHARE_TO_DECIDE = 0.9
"""A pilot counts as delivered from this share of its cost, since a few labels may never come."""

Model = str | os.PathLike[str]


def advise(
    data: Any,
    budget: float | None = None,
    *,
    label_cost: float | None = None,
    item_cost: float | None = None,
    available_items: int | None = None,
    pool: Any = None,
    machine_cost: float | Sequence[float] | None = None,
    own_model: bool | None = None,
    volume: int | None = None,
    max_labels_per_item: int | None = None,
    metric: str | None = None,
    focus: str | None = None,
    target: float | None = None,
    detect: float | None = None,
    tolerance: float | None = None,
    currency: str | None = None,
    model: Model | Sequence[Model] | None = None,
    max_megabytes: float | None = None,
    max_milliseconds: float | None = None,
    minutes: float | None = None,
    device: str | None = None,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Advice:
    """Say what to buy with new money: how many items, and how many labels on each.

    A campaign keeps the options of its last order. With a budget it gets a further order, and
    without one it is asked about the money that is left, which stores nothing. But once the pilot
    of `start` has come, the answer becomes the order, until people get a round beyond the pilot.

    Args:
        data: All the labels that you own, as for `load`, or a campaign's folder.
        budget: The new money to spend, on top of those labels.
        label_cost: The price of one label. The default is 1.
        item_cost: The price of getting one new item, before any label.
        available_items: How many items there are, the pilot's included.
        pool: The unlabelled items, in place of `available_items`.
        machine_cost: The price of a machine label on one new item, or a price for each machine.
        own_model: Whether to classify with a trained model alone, even if a machine is better.
        volume: How many texts will be classified. The default is the pool's.
        max_labels_per_item: The most labels that an item may get.
        metric: The score to improve. The default is accuracy.
        focus: A class that matters most. The order is then about its average precision.
        target: A score whose cost should be given too.
        detect: The gap between two models' scores that a test set must show. Without a budget,
            that test set is all that is bought.
        tolerance: The gain that is not worth paying for.
        currency: The sign or code to show with amounts.
        model: The encoders to compare, as Hub names or folders. They replace a campaign's model.
        max_megabytes: The largest that the model's files may be.
        max_milliseconds: The longest that the model may take for a text on this machine.
        minutes: The computing time for comparing encoders, and for training on a pool's machine
            labels. By default a CPU tries no large encoder, and up to 5,000 of those labels.
        device: "cpu", "cuda" or a card such as "cuda:1". The default is a GPU if there is one.
        output: The folder in which to keep the order, as a campaign.
        **reading: Reading options, as for `load`. For a campaign, `machine` names the machines to
            compare, which are otherwise all.

    Returns:
        The answer. Print it for the sentence, or read its `order`.

    Raises:
        InputError: If the options are wrong, or the pilot is too small to judge.

    Examples:
        >>> import budgetsweep as bs
        >>> advice = bs.advise("pilot.csv", 100, label_cost=0.1, tolerance=0, model="encoder")
        >>> advice.verdict, advice.order.cost
        ('buy', 100.0)
    """
    show_progress_messages()
    arguments = locals()
    given = {name: arguments[name] for name in OrderRequest.model_fields}
    given = {name: value for name, value in given.items() if value is not None}
    request, models = OrderRequest.from_options(**given), model_paths(model)
    folder = None if output is None else Path(output)
    with using_device(device):
        if not is_campaign(data):
            return _advise_pilot(data, folder, request, models, pool, reading)
        campaign = campaign_folder(data)
        if folder and folder.resolve() != campaign.resolve():
            raise InputError(f"{campaign} keeps its own orders, so leave out {folder}, or copy it.")
        return _advise_campaign(campaign, given, models, pool, reading)


def _advise_pilot(
    data: Any,
    folder: Path | None,
    request: OrderRequest,
    models: list[str],
    pool: Any,
    reading: dict[str, Any],
) -> Advice:
    """Advise on labels that are given as files or in memory, and keep the order if that is wanted.

    Args:
        data: The labels.
        folder: Where to keep the order as a campaign, or None. A campaign that is under way there
            must have the same pilot.
        request: The budget, the prices and the other options.
        models: The encoders to compare. If it is empty, the defaults are used.
        pool: The unlabelled items, or None.
        reading: The reading options.
    """
    spec = build_data_source(data, reading)
    if is_read_from_files(data, spec) or spec.ledger:
        has_order = folder is not None and (folder / ORDER_FILE).exists()
        refuse_ledger(spec, pool, folder if has_order else None)
    first_model = models[0] if models else None
    if folder is None:
        log = log_from_pilot(data, reading, pool, first_model)
        return work_out_order(log, request, models, data, reading.get("machine")).advice

    with folders.removed_if_left_empty(folder), ExitStack() as stack:
        if not is_campaign(folder):
            folders.prepare_folder(
                folder, [PAGE_FILE, ORDER_FILE], marker=ORDER_FILE, key="verdict"
            )
        transaction = stack.enter_context(open_campaign(folder, to_change=True))
        earlier = transaction.stored_log
        if earlier and earlier.is_under_way:
            _check_same_pilot(earlier, folder, data, reading)
            log = earlier
            changeable = ("exclude", *MACHINE_OPTIONS)
            apply_options(log, folder, {k: reading[k] for k in changeable if k in reading}, None)
            offer_pool(log, pool, reading)
        else:
            log = log_from_pilot(data, reading, pool, first_model)
            log.orders = earlier.orders if earlier else []
        refuse_foreign_machine_file(log, folder)
        order = work_out_order(log, request, models, data, reading.get("machine"))
        store_order(transaction, log, folder, order)
    if reading.get("exclude"):
        update_after_exclusion(folder)
    return order.advice


def model_paths(model: Model | Sequence[Model] | None) -> list[str]:
    """List the encoders that an option names, as a campaign stores them.

    Args:
        model: One encoder, several, or None.

    Returns:
        An existing folder as its absolute path, and any other, such as a Hub name, as it is.
    """
    names = [model] if isinstance(model, str | os.PathLike) else list(model or ())
    return [str(Path(name).resolve() if Path(name).is_dir() else name) for name in names]


def _advise_campaign(
    folder: Path, given: dict[str, Any], models: list[str], pool: Any, reading: dict[str, Any]
) -> Advice:
    """Advise an existing campaign, starting from its last order's options.

    With `budget` or `detect` among `given`, the answer is stored as a new order, and the folder's
    order.json and report.html are rewritten. Otherwise it is about the money that is left. It is
    then stored only if the campaign is from `start`, and people have been sent only its pilot.

    Args:
        folder: The campaign's folder.
        given: The options of `OrderRequest` that the user set, which override the last order's.
        models: The encoders to compare. If it is empty, the campaign's model stays, or those of the
            last order are compared again.
        pool: Unlabelled items to offer in place of the campaign's, or None.
        reading: Reading options, which may exclude annotators or describe the pool.

    Returns:
        The answer, which says what to buy.

    Raises:
        InputError: If it is about the money that is left, and that does not buy one label.
    """
    has_new_money = "budget" in given or "detect" in given
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        refuse_unmigrated_rounds(log, folder)
        require_known_price(log, given.get("label_cost"))
        apply_options(log, folder, _options_to_keep(log, reading, pool), pool)
        options: dict[str, Any] = {}
        if last := log.latest_order:
            options = log.order_options.model_dump(exclude_defaults=True, exclude={"machine_cost"})
        if "focus" in given:
            options.pop("metric", None)
        if pool is not None:
            options.pop("available_items", None)
        options |= given
        is_undecided = _has_only_a_pilot(log)
        is_stored = has_new_money or (is_undecided and _has_pilot_come(log))
        if last and ("budget" not in given) and (is_undecided or not has_new_money):
            options |= _terms_for_the_rest(log, options, is_stored, "tolerance" in given)
        request = OrderRequest.from_options(**options)
        if is_stored:
            refuse_foreign_machine_file(log, folder)
        try:
            may_extend = is_undecided and (is_stored or len(log.labelled()) >= MIN_PILOT_ITEMS)
            machines = reading.get("machine")
            order = work_out_order(
                log,
                request,
                models or named_encoders(log),
                folder,
                machines,
                may_extend,
                keeps_model=not models,
            )
        except PilotTooSmallError:
            if is_undecided and not _has_pilot_come(log):
                raise InputError(
                    f"The pilot has not come yet. `budgetsweep next {folder}` lists it, and "
                    f"`budgetsweep receive {folder} FILE` takes its labels in."
                ) from None
            raise
        if is_stored:
            spent = log.spent - Spending(log).outstanding_cost
            store_order(transaction, log, folder, order)
            if "budget" in given and spent:
                money = request.format_money
                logger.info("This budget comes on top of the %s that is spent.", money(spent))
        else:
            spending = Spending(log)
            cents = math.floor(100 * (spending.left + spending.outstanding_cost) + 1e-6)
            logger.info(
                "This advice was not stored, so the campaign keeps its order. To follow it, run "
                "the same command with --budget %s.",
                f"{cents / 100:.15g}",
            )
    if reading.get("exclude") and is_stored:
        update_after_exclusion(folder)
    return order.advice


def _options_to_keep(log: CampaignLog, reading: dict[str, Any], pool: Any) -> dict[str, Any]:
    """Drop from the reading options the machines that are only named so as to be compared.

    Those are all of them without a new pool, and otherwise the ones that `label` has asked.
    """
    if pool is None:
        return {key: value for key, value in reading.items() if key not in MACHINE_OPTIONS}
    asked = {fold(model.name) for model in log.language_models}
    machines = build_data_source("pool", reading).machines
    columns = {name: column for name, column in machines.items() if fold(name) not in asked}
    if len(columns) == len(machines):
        return reading
    confidences = [column or "none" for column in columns.values()] if any(columns.values()) else []
    return reading | {"machine": list(columns) or None, "machine_confidence": confidences or None}


def _has_only_a_pilot(log: CampaignLog) -> bool:
    """Say whether a campaign is from `start`, and people have been sent only its pilot."""
    pilots = {number for number, order in enumerate(log.orders) if order.advice.pilot}
    return bool(pilots) and all(placed.paid_by in pilots for placed in log.active_rounds)


def _has_pilot_come(log: CampaignLog) -> bool:
    """Say whether nine tenths of what the latest order buys for a pilot have been delivered."""
    cost = sum(line.cost for line in log.orders[-1].advice.pilot)
    delivered = Spending(log).delivered_training_cost(len(log.orders) - 1)
    return delivered >= _PILOT_SHARE_TO_DECIDE * cost - 1e-9


def _terms_for_the_rest(
    log: CampaignLog, options: dict[str, Any], is_stored: bool, has_tolerance: bool
) -> dict[str, float]:
    """Work out the budget, and any tolerance, of a question about the money that is left.

    Args:
        log: The campaign's log, which has an order.
        options: The question's other options.
        is_stored: Whether the answer becomes an order, which takes over the outstanding labels.
        has_tolerance: Whether the user has just given a tolerance, which is then not scaled.

    Raises:
        InputError: If that money does not buy one label.
    """
    spending = Spending(log)
    if spending.left < options.get("label_cost", 1):
        raise InputError("This campaign's money is spent. Give new money with --budget.")
    if is_stored:
        return {"budget": round(spending.left + spending.outstanding_cost, 9)}
    if has_tolerance:
        return {"budget": spending.left}
    # As in the receipt, the rest of an order has to earn only its share.
    share = spending.left / log.orders[-1].advice.budget
    tolerance = share * OrderRequest.from_options(**options).negligible_gain
    return {"budget": spending.left, "tolerance": float(f"{tolerance:.2g}")}


def _check_same_pilot(log: CampaignLog, folder: Path, data: Any, reading: dict[str, Any]) -> None:
    """Check that `advise` is being run again on the data that a campaign was started from.

    Args:
        log: The campaign's log.
        folder: Its folder, for messages.
        data: The labelled files or table that the user has now given.
        reading: The reading options now given, which override the campaign's.

    Raises:
        InputError: If that data differs from the campaign's first labels (its pilot) in more than
            row order, or if the campaign has taken in a delivery since.
    """
    options = {key: value for key, value in log.reading.items() if key not in MACHINE_OPTIONS}
    pilot = read_all_labels(data, without_machine(build_data_source(data, options | reading)))
    how = (
        f"`budgetsweep status {folder}` shows what is left, and `budgetsweep advise {folder} "
        "--budget TOTAL` adds an order for new money."
    )
    if pilot.sorted().digest != log.pilot.sorted().digest:
        raise InputError(
            f"{folder} has deliveries or rounds for another pilot than this data. Pass new labels "
            f"to `budgetsweep receive {folder}`, or choose a new folder. {how}"
        )
    if missing := log.received_labels(with_excluded=True).total() - log.pilot.labels_by_id.total():
        raise InputError(
            f"{folder} holds {missing:,} labels that this data lacks, and its money is partly "
            f"spent. {how}"
        )
