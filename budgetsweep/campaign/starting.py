"""`start` opens a campaign on texts that have no labels, and orders its pilot."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from budgetsweep import folders
from budgetsweep.campaign.advising import Model, model_paths
from budgetsweep.campaign.entries import StoredOrder
from budgetsweep.campaign.folder import ORDER_FILE, PAGE_FILE, is_campaign
from budgetsweep.campaign.instructions import read_instructions
from budgetsweep.campaign.machines import name_new_items, record_prices
from budgetsweep.campaign.opening import new_log
from budgetsweep.campaign.order_storing import store_order
from budgetsweep.campaign.storage import open_campaign
from budgetsweep.console import show_progress_messages
from budgetsweep.errors import InputError
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.pilots import plan_first_pilot
from budgetsweep.orders.request import OrderRequest
from budgetsweep.readers.pools import read_bare_texts
from budgetsweep.readers.reading import build_data_source

_OPTIONS_FOR_LABELS = ("label", "annotator", "exclude", "layout", "total", "texts", "labels")


def start(
    texts: Any,
    budget: float | None = None,
    *,
    output: str | os.PathLike[str],
    instructions: str | os.PathLike[str] | None = None,
    model: Model | Sequence[Model] | None = None,
    **options: Any,
) -> Advice:
    """Open a campaign on unlabelled texts, and order a random pilot with a part of the budget.

    `Campaign.next` lists the pilot, and once its labels have come, `Campaign.advise` orders with
    the rest of the money. Nothing is trained or downloaded here.

    Args:
        texts: The items, as files or a table.
        budget: All the money that there is. The pilot takes half of it at most.
        output: A folder for the campaign. One in which nothing was ordered yet is started anew.
        instructions: A text file that says how to label. People and language models both get it.
        model: The encoders that `advise` is to compare, as Hub names or folders.
        **options: `classes`, which is required, and `multi_label` if those are tags. Also the
            options of `advise`, such as `label_cost`, which the campaign keeps, and other reading
            options, such as `text`.

    Returns:
        The order for the pilot. Print it for the sentence.

    Raises:
        InputError: If the options are wrong, there are too few texts or too little money for a
            pilot, or the folder holds a campaign that is under way.

    Examples:
        >>> import budgetsweep as bs
        >>> terms = {"classes": ["bike", "broom", "pen"], "label_cost": 0.1, "currency": "$"}
        >>> print(bs.start("pool.csv", 100, output="job", **terms))
        Start with a pilot. Buy ... for $30. That keeps $70 ...
        >>> int(bs.Campaign("job").next().table.labels_to_buy.sum())
        300
    """
    show_progress_messages()
    given = {name: value for name, value in options.items() if value is not None}
    terms = {name: given.pop(name) for name in OrderRequest.model_fields if name in given}
    request, folder = OrderRequest.from_options(budget=budget, **terms), Path(output)
    if budget is None:
        raise InputError("Give your whole budget with --budget. The pilot takes a part of it.")
    if request.available_items is not None:
        raise InputError("The texts are all the items there are, so leave out --available-items.")
    for name in _OPTIONS_FOR_LABELS:
        if name in given:
            raise InputError(
                f"`start` reads texts without labels, so leave out --{name}. If you have labels "
                "already, give them to `budgetsweep advise`."
            )
    text = "" if instructions is None else read_instructions(instructions)
    items = read_bare_texts(texts, given)

    no_items = items.take([])
    request.check_task(no_items)
    log = new_log(no_items, build_data_source(texts, given))
    log.replace_pool(items)
    log.instructions = text
    record_prices(log, list(items.machines), request.machine_cost)
    pool = log.unlabelled(no_items)
    assert pool is not None
    advice = plan_first_pilot(pool, request)
    kept = request.model_copy(update={"budget": None, "machine_cost": None})
    order = StoredOrder(advice, kept, model_paths(model), items=name_new_items(advice, pool))

    with folders.removed_if_left_empty(folder):
        if not is_campaign(folder):
            folders.prepare_folder(
                folder, [PAGE_FILE, ORDER_FILE], marker=ORDER_FILE, key="verdict"
            )
        with open_campaign(folder, to_change=True) as transaction:
            earlier = transaction.stored_log
            if earlier and (earlier.is_under_way or len(earlier.pilot)):
                raise InputError(
                    f"{folder} holds a campaign already. `budgetsweep status {folder}` shows where "
                    "it stands. For another one, choose a new folder."
                )
            store_order(transaction, log, folder, order)
    return advice
