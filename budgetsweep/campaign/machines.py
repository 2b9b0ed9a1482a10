"""This module says which machines a campaign compares, at what prices, and on which new items."""

from collections.abc import Sequence

import numpy as np

from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machine_answers import measured_price
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.hashing import hash_uniform
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.machine_evidence import (
    MIN_ITEMS_WITH_BOTH_LABELS,
    MachineOffer,
    count_items_with_both,
)
from budgetsweep.orders.phrases import WARNING_PREFIX
from budgetsweep.readers.pools import machine_key
from budgetsweep.settings import as_list

_NEARLY_ALL = 0.95


def select_machines(log: CampaignLog, option: str | Sequence[str] | None) -> list[str]:
    """Name the machines that a command is about.

    Args:
        log: The campaign's log.
        option: The command's `machine` option. Without it, all of the campaign's are meant.

    Returns:
        Their names as the campaign spells them.

    Raises:
        InputError: If the option names a machine that the campaign does not have.
    """
    names = list(log.items.machines)
    if option is None:
        return names
    name_of = {machine_key(name): name for name in names} | {fold(name): name for name in names}
    selected = []
    for wanted in as_list(option):
        if name := name_of.get(fold(wanted)) or name_of.get(machine_key(wanted)):
            selected.append(name)
        elif wanted != "none":
            raise InputError(
                f'The campaign has no machine "{wanted}".{did_you_mean(wanted, names)} Give a '
                "--pool with that column, or get its labels with `budgetsweep label`."
            )
    return list(dict.fromkeys(selected))


def record_prices(log: CampaignLog, names: Sequence[str], cost: float | list[float] | None) -> None:
    """Note what the user says that the machines which are columns cost.

    Args:
        log: The campaign's log. It is changed, but not saved.
        names: The machines that the command is about.
        cost: The option `machine_cost`. With None, nothing happens.

    Raises:
        InputError: Unless there is one price for each of those machines that `label` did not get.
    """
    if cost is None:
        return
    callable_names = {model.name for model in log.language_models}
    columns, prices = [name for name in names if name not in callable_names], as_list(cost)
    if names and not columns:
        raise InputError("Leave out --machine-cost: the price is known from what `label` used.")
    if not columns:
        raise InputError("There are no machine labels. Name their column with --machine.")
    if len(prices) != len(columns):
        raise InputError(
            f"Give --machine-cost once for each machine, in their order: {', '.join(columns)}."
        )
    log.machine_prices = log.machine_prices | dict(zip(columns, prices, strict=True))


def list_offers(
    log: CampaignLog, labelled: Annotations, names: Sequence[str]
) -> tuple[list[MachineOffer], list[str]]:
    """Gather the terms of the machines that can be judged.

    Args:
        log: The campaign's log.
        labelled: The items that people have labelled.
        names: The machines that the command is about.

    Returns:
        An offer for each that has labelled at least 50 of the random items, and a warning for each
        of the others, and for each that has left many of them out.

    Raises:
        InputError: If there is a column among the machines, and none of them can be judged.
    """
    number_of = {model.name: number for number, model in enumerate(log.language_models)}
    offers, warnings = [], []
    for name in names:
        if (items := count_items_with_both(labelled, name)) < MIN_ITEMS_WITH_BOTH_LABELS:
            warnings.append(
                f'{items} random items of {labelled.name} have both "{name}" and a person\'s '
                f"label, and correcting it takes {MIN_ITEMS_WITH_BOTH_LABELS}. Let the machine "
                "label the pilot too."
            )
            continue
        if items < _NEARLY_ALL * (judged := int(Split(labelled).is_random_trainable.sum())):
            warnings.append(
                f'"{name}" has a label on only {items:,} of {judged:,} random items. Its expected '
                "score is on those, and its difference from the other ways allows for that."
            )
        if name in number_of:
            number = number_of[name]
            price = measured_price(log.answers_of(number), log.language_models[number].prices)
            offers.append(MachineOffer(name, price, is_callable=True))
        else:
            offers.append(MachineOffer(name, log.machine_prices.get(name)))
    if not offers and set(names) - number_of.keys():
        raise InputError(warnings[0])
    return offers, [WARNING_PREFIX + warning for warning in warnings]


def name_new_items(advice: Advice, pool: Annotations | None) -> list[str]:
    """Draw the new items of an order, where people and a machine must get the same ones.

    Args:
        advice: What to buy.
        pool: The items that may be bought, if they are known.

    Returns:
        The ids of a pilot's items, in a random order. Or those of the items that are to have a
        machine's label, with the ones that have it already first. For any other order, none.
    """
    if not pool:
        return []
    sort_keys = hash_uniform(pool.id_hashes, "named")
    count = sum(line.items for line in advice.pilot)
    if advice.order and advice.machine:
        count = advice.order.machine_items
        if machine := pool.machine_named(advice.machine.name):
            sort_keys = sort_keys - machine.known
    return [pool.ids[row] for row in np.argsort(sort_keys)[:count]]


def count_missing_machine_labels(log: CampaignLog) -> int:
    """Count the items that the latest order needs a machine's label on, and that it was not asked.

    Args:
        log: The campaign's log.

    Returns:
        The number of those items. One that `label` asked about in vain does not count.
    """
    order = log.latest_order
    if not (order and order.advice.order and order.advice.machine):
        return 0
    items, name = log.items, order.advice.machine.name
    machine = items.machine_named(name)
    if not (order.advice.order.machine_items and machine):
        return 0
    is_settled = machine.known
    for number, model in enumerate(log.language_models):
        if model.name == name:
            settled = {answer.key for answer in log.answers_of(number) if answer.is_final}
            is_settled = is_settled | np.array([key in settled for key in log.item_keys])
    if not order.items:
        return max(order.advice.order.machine_items - int(is_settled[len(log.pilot) :].sum()), 0)
    return len(set(order.items) - {items.ids[row] for row in np.flatnonzero(is_settled)})


def machine_labelled_pool(log: CampaignLog, labelled: Annotations) -> Annotations | None:
    """Gather the items that have a label from the campaign's machine, and none from a person.

    Args:
        log: The campaign's log.
        labelled: The dataset that `CampaignLog.labelled` returned.

    Returns:
        Those items, or None if there is no pool or no machine.
    """
    rest = log.unlabelled(labelled)
    return rest.take(np.flatnonzero(rest.machine.known)) if rest and rest.machine else None
