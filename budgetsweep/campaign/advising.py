"""`advise` works out one purchase order from a pilot, and keeps it as a campaign."""

import logging
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.campaign.entries import StoredOrder
from budgetsweep.campaign.folder import MACHINE_FILE, ORDER_FILE, PAGE_FILE, is_campaign
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.migrations import refuse_unmigrated_rounds
from budgetsweep.campaign.opening import (
    apply_options,
    campaign_folder,
    locate_encoder,
    log_from_pilot,
    offer_pool,
    without_machine,
)
from budgetsweep.campaign.remaining import require_known_price
from budgetsweep.campaign.spending import Spending
from budgetsweep.campaign.storage import CampaignTransaction, open_campaign
from budgetsweep.campaign.task_updates import update_after_exclusion
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.pool_shift import shift_warnings
from budgetsweep.data.pools import trainable_in_pool
from budgetsweep.data.texts import exact_copy_keys, require_texts
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import NO_MEAN_POOLING_NOTE, find_checkpoint
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.defaults import default_models
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.hardware import has_gpu
from budgetsweep.learners.learner import Learner
from budgetsweep.models.choice import ModelChoice
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import measure_machine
from budgetsweep.orders.request import OrderRequest
from budgetsweep.orders.rounds import estimate_rounds_saving
from budgetsweep.orders.sentences import explain_decision
from budgetsweep.readers.ledgers import refuse_ledger
from budgetsweep.readers.loading import is_read_from_files, read_all_labels
from budgetsweep.readers.pools import MACHINE_OPTIONS
from budgetsweep.readers.reading import build_data_source, log_reading
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares

logger = logging.getLogger(__name__)

TEXT_MARKS = 16
"""An order remembers this many of the pilot's texts, by their hashes."""

_OPTIONS_OF_ONE_ORDER = {"budget", "target", "detect"}
_MOST_CLASSES_FOR_ROUNDS = 20

Model = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class _AdviceResult:
    """A new order, with the pool's corrected machine labels if it has any."""

    order: StoredOrder
    machine_labels: pd.DataFrame | None


def advise(
    data: Any,
    budget: float | None = None,
    *,
    label_cost: float | None = None,
    item_cost: float | None = None,
    available_items: int | None = None,
    pool: Any = None,
    machine_cost: float | None = None,
    own_model: bool | None = None,
    max_labels_per_item: int | None = None,
    metric: str | None = None,
    focus: str | None = None,
    target: float | None = None,
    detect: float | None = None,
    tolerance: float | None = None,
    currency: str | None = None,
    model: Model | Sequence[Model] | None = None,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Advice:
    """Say what to buy with new money: how many items, and how many labels on each.

    A campaign keeps the options of its last order. With a budget it gets a further order, and
    without one it is asked about the money that is left, which stores nothing.

    Args:
        data: All the labels that you own, as for `load`, or a campaign's folder.
        budget: The new money to spend, on top of those labels.
        label_cost: The price of one label. The default is 1.
        item_cost: The price of getting one new item, before any label.
        available_items: How many items there are, the pilot's included.
        pool: The unlabelled items, in place of `available_items`.
        machine_cost: The price of a machine label on one new item.
        own_model: Whether to train a model even if the corrected machine is better.
        max_labels_per_item: The most labels that an item may get.
        metric: The score to improve. The default is accuracy.
        focus: A class that matters most. The order is then about its average precision.
        target: A score whose cost should be given too.
        detect: The gap between two models' scores that a test set must show. Without a budget,
            that test set is all that is bought.
        tolerance: The gain that is not worth paying for.
        currency: The sign or code to show with amounts.
        model: The encoders to compare, as Hub names or folders.
        output: The folder in which to keep the order, as a campaign.
        **reading: Reading options, as for `load`.

    Returns:
        The answer. Print it for the sentence, or read its `order`.

    Raises:
        InputError: If the options are wrong, or the pilot is too small to judge.

    Example:
        >>> import budgetsweep as bs
        >>> advice = bs.advise("pilot.csv", 100, label_cost=0.1, tolerance=0, model="encoder")
        >>> advice.verdict, advice.order.cost
        ('buy', 100.0)
    """
    show_progress_messages()
    arguments = locals()
    given = {name: arguments[name] for name in OrderRequest.model_fields}
    given = {name: value for name, value in given.items() if value is not None}
    request, models = OrderRequest.from_options(**given), _model_paths(model)
    folder = None if output is None else Path(output)

    if is_campaign(data):
        campaign = campaign_folder(data)
        if folder and folder.resolve() != campaign.resolve():
            raise InputError(f"{campaign} keeps its own orders, so leave out {folder}, or copy it.")
        return _advise_campaign(campaign, given, models, pool, reading)

    spec = build_data_source(data, reading)
    if is_read_from_files(data, spec) or spec.ledger:
        has_order = folder is not None and (folder / ORDER_FILE).exists()
        refuse_ledger(spec, pool, folder if has_order else None)
    first_model = models[0] if models else None
    if folder is None:
        log = log_from_pilot(data, reading, pool, first_model)
        return _work_out_order(log, request, models, data, None).order.advice

    with folders.removed_if_left_empty(folder), ExitStack() as stack:
        if not is_campaign(folder):
            folders.prepare_folder(
                folder, [PAGE_FILE, ORDER_FILE], marker=ORDER_FILE, key="verdict"
            )
        transaction = stack.enter_context(open_campaign(folder, to_change=True))
        earlier = transaction.stored_log
        if earlier and (earlier.rounds or earlier.accepted or earlier.waiting):
            _check_same_pilot(earlier, folder, data, reading)
            log = earlier
            changeable = ("exclude", *MACHINE_OPTIONS)
            apply_options(log, folder, {k: reading[k] for k in changeable if k in reading}, None)
            offer_pool(log, pool, reading)
        else:
            log = log_from_pilot(data, reading, pool, first_model)
            log.orders = earlier.orders if earlier else []
        answer = _work_out_order(log, request, models, data, folder)
        _store_order(transaction, log, folder, answer)
    if reading.get("exclude"):
        update_after_exclusion(folder)
    return answer.order.advice


def write_order_files(folder: Path, advice: Advice) -> None:
    """Write an order as order.json and report.html, in place of any earlier ones.

    Args:
        folder: The campaign's folder.
        advice: The answer of `advise`, which says what to buy.
    """
    from budgetsweep.report.order import render_order_page  # Matplotlib is slow to import.

    files = {ORDER_FILE: folders.json_bytes(advice.to_json()), PAGE_FILE: render_order_page(advice)}
    folders.write_files(folder, files)


def text_marks(data: Annotations) -> list[str]:
    """Hash each item's text, so that an order can be told to be for this data without quoting it.

    Args:
        data: Any dataset.

    Returns:
        Eight characters of a hash for each item, in order. Case and spacing do not change them.
    """
    return [digest(texts)[:8] for texts in exact_copy_keys(data)]


def _model_paths(model: Model | Sequence[Model] | None) -> list[str]:
    """Turn one encoder, several or None into a list of strings, which is empty for None.

    The name of an existing folder becomes its absolute path. Any other, such as a Hub name, stays.
    """
    names = [model] if isinstance(model, str | os.PathLike) else list(model or ())
    return [str(Path(name).resolve() if Path(name).is_dir() else name) for name in names]


def _advise_campaign(
    folder: Path, given: dict[str, Any], models: list[str], pool: Any, reading: dict[str, Any]
) -> Advice:
    """Advise an existing campaign, starting from its last order's options.

    With `budget` or `detect` among `given`, the answer is stored as a new order, and the folder's
    order.json and report.html are rewritten. Otherwise it is about the money that is left and
    nothing is stored. The tolerance is then scaled to that money's share of the last budget, unless
    one is given.

    Args:
        folder: The campaign's folder.
        given: The options of `OrderRequest` that the user set, which override the last order's.
        models: The encoders to compare. If it is empty, those of the last order are used.
        pool: Unlabelled items to offer in place of the campaign's, or None.
        reading: Reading options, which may exclude annotators or describe the pool.

    Returns:
        The answer, which says what to buy.

    Raises:
        InputError: If it is about the money that is left, and that does not buy one label.
    """
    is_question = "budget" not in given and "detect" not in given
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        refuse_unmigrated_rounds(log, folder)
        require_known_price(log, given.get("label_cost"))
        apply_options(log, folder, reading, pool)
        options: dict[str, Any] = {}
        if last := log.latest_order:
            models = models or [locate_encoder(path, folder) for path in last.models]
            options = log.order_options.model_dump(exclude_defaults=True)
        if "focus" in given:
            options.pop("metric", None)
        if pool is not None:
            options.pop("available_items", None)
        options |= given
        if is_question and last:
            options["budget"] = left = Spending(log).left
            if left < options.get("label_cost", 1):
                raise InputError("This campaign's money is spent. Give new money with --budget.")
            if "tolerance" not in given:
                # As in the receipt, the rest of an order has to earn only its share.
                share = left / last.advice.budget
                options["tolerance"] = float(
                    f"{share * OrderRequest.from_options(**options).negligible_gain:.2g}"
                )
        answer = _work_out_order(log, OrderRequest.from_options(**options), models, folder, folder)
        if not is_question:
            _store_order(transaction, log, folder, answer)
    if reading.get("exclude") and not is_question:
        update_after_exclusion(folder)
    return answer.order.advice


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


def _work_out_order(
    log: CampaignLog, request: OrderRequest, models: list[str], source: Any, folder: Path | None
) -> _AdviceResult:
    """Choose the encoder, measure its learning curve, and decide what to buy.

    Nothing is written, and the log is not changed.

    Args:
        log: The campaign's log, for the labels that count and the pool of unlabelled items.
        request: The budget, the prices and the metric.
        models: The encoders to compare, as Hub names or folders. If it is empty, the defaults are
            used.
        source: The data as the user gave it, which only messages depend on.
        folder: Where the order is going to be stored, or None. It is only checked for a machine.csv
            that is not ours.

    Returns:
        The order as an entry for the log, and a table of the pool's machine labels as corrected
        against people's. The table is None unless both the pilot and the pool have machine labels.

    Raises:
        InputError: If both a pool and `available_items` are given, an option needs machine labels
            that the data lacks, another machine.csv is in the way, or only the parts of the texts
            that the model does not read predict the labels.
    """
    lasting_options = OrderRequest.from_options(**request.model_dump(exclude=_OPTIONS_OF_ONE_ORDER))
    pilot = log.labelled()
    if not isinstance(source, Annotations):
        log_reading(pilot)
    require_texts(pilot)
    pool = log.unlabelled(pilot) if log.has_pool else None
    if pool is not None:
        if request.available_items is not None:
            raise InputError(
                "--pool says how many items there are, so leave out --available-items."
            )
        pool = pool.take(np.flatnonzero(trainable_in_pool(pilot, pool)))
        request = request.model_copy(update={"available_items": len(pilot) + len(pool)})
    goal = request.resolve_goal(pilot)
    if (request.machine_cost is not None or request.own_model) and not pilot.machine:
        raise InputError("There are no machine labels. Name their column with --machine.")
    if folder and pool and pool.machine:
        _refuse_foreign_file(folder / MACHINE_FILE)

    paths = list(dict.fromkeys(models or default_models(pilot, has_gpu())))
    checkpoints = [find_checkpoint(path) for path in paths]
    choice = ModelChoice(pilot.sorted(), checkpoints, goal)
    learner, advisor, chosen = choice.learner, choice.advisor(), choice.chosen.checkpoint
    machine = measure_machine(learner, advisor.evidence, goal, pool) if pilot.machine else None
    decision = advisor.decide(request, machine)
    rounds = None
    if pool and _could_choose_items(decision, pilot):
        rounds = estimate_rounds_saving(decision, learner)

    notes = [
        NO_MEAN_POOLING_NOTE % checkpoint.name
        for checkpoint in checkpoints
        if not (checkpoint.can_save_mean_pooling or checkpoint.is_t5)
    ]
    notes += shift_warnings(pilot, pool)
    if decision.advice.verdict == "no signal":
        if choice.cut_share > 0.2:
            _refuse_if_signal_is_cut_away(learner, goal)
        notes.append(_suggest_sweep(source))
    if chosen.is_t5:
        notes.append(
            f"Warning: `export` cannot save {chosen.name}, since T5 has no such classifier."
        )
    advice = explain_decision(
        decision,
        *notes,
        rounds=rounds,
        model=chosen.name,
        layer=choice.chosen.layer,
        ends=choice.chosen.ends,
        cut_share=round(choice.cut_share, 4),
        models=choice.model_scores(decision),
        pilot_marks=sorted(text_marks(pilot))[:TEXT_MARKS],
    )
    path = next(
        path for path, checkpoint in zip(paths, checkpoints, strict=True) if checkpoint is chosen
    )
    revision = chosen.revision if chosen.is_on_hub else None
    corrected = None
    if machine and pool and pool.machine:
        corrected = _corrected_machine_labels(machine.correction, pool)
    return _AdviceResult(StoredOrder(advice, lasting_options, models, path, revision), corrected)


def _could_choose_items(decision: Decision, pilot: Annotations) -> bool:
    """Say whether it makes sense to measure what letting a model choose the items would save.

    Args:
        decision: What `advise` has decided to buy.
        pilot: The labelled items.

    Returns:
        True if the order buys people's labels on new items, buys no machine labels and does not
        advise using the machine alone, and the task has no tags and at most 20 classes.
    """
    order = decision.advice.order
    if not order or pilot.tags or len(pilot.classes) > _MOST_CLASSES_FOR_ROUNDS:
        return False
    return bool(order.new_labels) and not (
        order.machine_items or decision.advice.uses_machine_alone
    )


def _store_order(
    transaction: CampaignTransaction, log: CampaignLog, folder: Path, answer: _AdviceResult
) -> None:
    """Add an order to the log and commit it, then write order.json and report.html.

    The files' places are logged. If ordered labels have not come yet, a warning says that the new
    budget pays for them.

    Args:
        transaction: The open campaign. This ends it.
        log: The campaign's log. It is changed.
        folder: The campaign's folder, whose earlier files are replaced.
        answer: The order, and any corrected machine labels, which are written to machine.csv.
    """
    waiting = Spending(log).outstanding_cost
    money = answer.order.options.format_money
    if waiting > answer.order.advice.budget + 1e-9:
        raise InputError(
            f"Labels for {money(waiting)} are ordered and have not come, and a new order pays for "
            f"those first, so {money(answer.order.advice.budget)} is not enough. Raise --budget, "
            "or wait for them. A round that was never sent out can be made smaller with --redo."
        )
    if waiting:
        logger.warning(
            "Labels for %s are ordered and have not come. They are part of this order, which "
            "leaves %s of its budget for new rounds.",
            money(waiting),
            money(answer.order.advice.budget - waiting),
        )
    log.add_order(answer.order)
    transaction.commit(log)
    write_order_files(folder, answer.order.advice)
    logger.info("Report: %s", folder / PAGE_FILE)
    if answer.machine_labels is not None:
        folders.write_files(folder, {MACHINE_FILE: folders.csv_bytes(answer.machine_labels)})
        logger.info("The pool's corrected labels: %s", folder / MACHINE_FILE)
    if log.pilot.names_annotators:
        logger.info("%s holds your labels and annotators' ids. Forward its report alone.", folder)


def _refuse_foreign_file(path: Path) -> None:
    """Check that writing the corrected machine labels to a path would destroy no other file.

    Raises:
        InputError: If the file exists, and its header is not `id,corrected,p_…` as `advise` writes
            it.
    """
    with suppress(FileNotFoundError), path.open("rb") as file:
        if not re.fullmatch(rb'id,corrected(,p_[^,]*|,"p_.*")+\r\n', file.readline(10**6)):
            raise InputError(f"{path} would be overwritten. Choose another folder.")


def _corrected_machine_labels(
    correction: MachineLabelCorrection, pool: Annotations
) -> pd.DataFrame:
    """Tabulate what people would probably answer on the pool's items, given a machine's labels.

    Args:
        correction: A classifier from a machine's label to a person's, fitted on items that have
            both.
        pool: The unlabelled items, which must have machine labels.

    Returns:
        A row for each item that the machine labelled, with `id`, the likeliest class as
        `corrected`, and each class's probability as `p_<class>`.
    """
    assert pool.machine
    probabilities = correction.targets(pool.machine)
    table = pd.DataFrame(probabilities.round(4), columns=[f"p_{name}" for name in pool.classes])
    table.insert(0, "corrected", np.array(pool.classes)[probabilities.argmax(axis=1)])
    table.insert(0, "id", pool.ids)
    return table[pool.machine.known]


def _refuse_if_signal_is_cut_away(learner: Learner, goal: Goal) -> None:
    """Stop if a bag of words, which reads all of each text, learns what the encoder could not.

    A TF-IDF classifier is cross-validated on up to 2,000 of the random training items. The caller
    has found that the encoder, which reads only a long text's start and end, learns nothing.

    Args:
        learner: The classifier on that encoder. Only its data and its split are used.
        goal: The classes or tags on which losses are computed.

    Raises:
        InputError: If TF-IDF's mean loss is below that of predicting the classes' shares by more
            than three standard errors.
    """
    from budgetsweep.learners.tfidf import TfIdf  # scikit-learn is slow to import.

    data, rows = learner.data, np.flatnonzero(learner.split.is_random_trainable)[:2_000]
    counts = data.tallies[rows]
    targets = label_shares(counts, data.questions)
    log_probs = TfIdf(data).cross_predict(Fit(rows, targets, rows[:0]))
    prior = np.tile(log_prior(targets, data.questions), (len(rows), 1))
    learnt = goal.item_losses(counts, prior) - goal.item_losses(counts, log_probs)
    if learnt.mean() > 3 * learnt.std() / len(rows) ** 0.5:
        raise InputError(
            f"{data.name}: the words of the whole texts predict the labels, but their starts and "
            "ends, which are all that a model reads, do not. Make the passage that matters the "
            "text."
        )


def _suggest_sweep(source: Any) -> str:
    """Write the note that suggests fine-tuning, for when a linear classifier learnt nothing.

    Args:
        source: The data as the user gave it. Its paths are quoted in the `budgetsweep init` command
            that the note shows, and data in memory is shown as DATA.
    """
    paths = source if isinstance(source, list | tuple) else [source]
    are_paths = all(isinstance(path, str | os.PathLike) for path in paths)
    words = list(map(os.fspath, paths)) if are_paths else ["DATA"]
    command = shlex.join(["budgetsweep", "init", *words])
    return (
        f"Training all layers may find what a probe cannot. "
        f"`{command}` writes a sweep to try that in."
    )
