"""`label` has a language model label what a campaign needs, or further texts."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from budgetsweep import folders
from budgetsweep.campaign.entries import LanguageModel
from budgetsweep.campaign.folder import LOCK_FILE, Place, require_campaign
from budgetsweep.campaign.instructions import read_instructions
from budgetsweep.campaign.label_results import LabelResult, describe_plan, describe_run
from budgetsweep.campaign.llm.batch import Batch, Question
from budgetsweep.campaign.llm.prompt import Prompt
from budgetsweep.campaign.llm.server import ChatServer, TokenPrices
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machine_answers import text_keys
from budgetsweep.campaign.new_texts import NewTexts
from budgetsweep.campaign.storage import open_campaign, open_journal, read_log
from budgetsweep.console import show_progress_messages
from budgetsweep.data.spelling import fold
from budgetsweep.errors import BudgetsweepError, InputError
from budgetsweep.hashing import digest, hash_uniform
from budgetsweep.scoring.wording import format_count

logger = logging.getLogger(__name__)


DEFAULT_CONCURRENCY, MAX_CONCURRENCY = 8, 512
DEFAULT_TIMEOUT_SECONDS = 120.0
_MOST_PILOT_ITEMS = 2_000
"""A machine is judged on this many of the items that people label, at most."""
_TOLERATED_OVERRUN = 1.25
"""A run starts only if its expected cost is at most this many times the money that is left."""


def label(
    campaign: Place,
    llm: str,
    url: str,
    price: Sequence[float] | str,
    *,
    instructions: Place | None = None,
    texts: Any = None,
    output: Place | None = None,
    dry_run: bool = False,
    retry: bool = False,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    **reading: Any,
) -> LabelResult:
    """Have a language model label a campaign's pilot, and then what its order asks of that model.

    Every answer is stored as it comes and is never paid for twice. The campaign's budget is never
    passed. The key, if the server needs one, comes from the variable OPENAI_API_KEY.

    Args:
        campaign: The campaign's folder.
        llm: The model's name on the server, or that of one of the campaign's machines.
        url: The base address of a server that speaks OpenAI's chat protocol.
        price: The prices of a million input tokens and of a million output tokens.
        instructions: A text file with other instructions than the campaign's, which make another
            machine of the same model. A campaign that has none keeps them, for people too.
        texts: Further texts to classify in place of the campaign's items, as a file or a table. Of
            a file from `predict`, only the unsure rows are sent. The labels are corrected by
            people's.
        output: With `texts`, a new file to write their labels to.
        dry_run: Whether only to show a prompt and the cost. Nothing is then sent or stored.
        retry: Whether to ask again about items that were refused, or answered with no label.
        concurrency: The most requests in flight.
        timeout: The seconds to wait for an answer.
        **reading: Reading options for `texts`, such as `text` for their column.

    Returns:
        How many items got a label, and what that cost.

    Raises:
        InputError: If an option is wrong, or the server refuses the key or knows no such model.
        BudgetsweepError: If the server cannot be reached or wants credit, or another `label` runs.

    Examples:
        >>> import budgetsweep as bs
        >>> terms = {"classes": ["bike", "broom", "pen"], "label_cost": 0.1, "output": "job"}
        >>> pilot = bs.start("pool.csv", 100, **terms).pilot
        >>> plan = bs.label("job", "gpt", "http://127.0.0.1:8000/v1", (2, 8), dry_run=True)
        >>> plan.labels == sum(line.items for line in pilot)
        True
    """
    show_progress_messages()
    folder, prices = require_campaign(campaign), _parse_prices(price)
    _check_options(llm, concurrency, timeout)
    if texts is None and (output is not None or reading):
        raise InputError("-o and the reading options are for other texts. Give those with --texts.")
    if output is not None and not dry_run:
        folders.refuse_existing(Path(output))
    new_instructions = None if instructions is None else read_instructions(instructions)

    with _one_at_a_time(folder, is_needed=not dry_run):
        with open_campaign(folder, to_change=not dry_run) as transaction:
            log = transaction.log
            machine = _find_or_add_model(log, llm, new_instructions, prices)
            model = log.language_models[machine]
            log.instructions = log.instructions or model.instructions
            prompt = Prompt.for_task(model.instructions, log.items)
            server = ChatServer(url, model.model, prompt, prices, timeout)
            new_texts = None if texts is None else NewTexts(log, machine, texts, reading)
            if new_texts:
                wanted = _wanted_of_texts(new_texts, prompt)
            else:
                wanted = _wanted_of_campaign(log, machine, prompt)
            questions = _unsettled(log, machine, wanted, retry)
            plan = describe_plan(log, machine, questions, prompt, prices)
            if dry_run:
                return plan
            if questions:
                _require_money(log, plan, server.most_cost(questions[0].message))
            transaction.commit(log)

        if questions:
            logger.info("%s", plan.sentence)
        has_labelled = any(answer.state == "answered" for answer in log.answers_of(machine))
        with closing(server), open_journal(folder) as journal:
            batch = Batch(server, journal, machine, concurrency, has_labelled)
            if questions:
                batch.run(questions, f"Labelling with {plan.machine}")
    if batch.error:
        if batch.cost or batch.labels:
            logger.info("%s labels came before this, and are kept.", f"{batch.labels:,}")
        raise batch.error

    log = read_log(folder) if questions else log
    result = describe_run(log, machine, wanted, batch, server)
    if new_texts is None:
        return result
    table = new_texts.classify(log)
    if output is not None:
        folders.write_new_table([table], Path(output))
        logger.info("Labels: %s", output)
    return replace(result, table=table)


def _parse_prices(price: Sequence[float] | str) -> TokenPrices:
    """Read the prices of a million input and output tokens, as a pair or as "IN,OUT"."""
    try:
        prices = TokenPrices(*map(float, price.split(",") if isinstance(price, str) else price))
    except (TypeError, ValueError):
        prices = TokenPrices(math.nan, math.nan)
    if not all(0 <= amount < math.inf for amount in prices):
        raise InputError(
            "--price takes two amounts, for a million input tokens and a million output tokens, as "
            f"in 2,8 or 0.15,0.6. Give 0,0 for a server of your own (found {price!r:.60})."
        )
    return prices


def _check_options(llm: str, concurrency: int, timeout: float) -> None:
    """Raise an InputError for a blank model, or a concurrency or a timeout that is out of range."""
    if not llm.strip():
        raise InputError("Name the model with --llm.")
    if not 1 <= concurrency <= MAX_CONCURRENCY:
        raise InputError(f"--concurrency must be from 1 to {MAX_CONCURRENCY}.")
    if not 0 < timeout <= 86_400:
        raise InputError("--timeout must be above 0 seconds, and at most a day.")


@contextmanager
def _one_at_a_time(folder: Path, is_needed: bool) -> Iterator[None]:
    """Keep a second `label` off a campaign for a `with` block, since it would pay for the same."""
    lock = FileLock(folder / LOCK_FILE, timeout=0)
    try:
        if is_needed:
            lock.acquire()
    except Timeout:
        raise BudgetsweepError(f"Another `label` is running on {folder}. Wait for it.") from None
    except OSError as error:
        raise InputError(f"{folder / LOCK_FILE} cannot be written: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def _find_or_add_model(
    log: CampaignLog, llm: str, instructions: str | None, prices: TokenPrices
) -> int:
    """Return the position of the machine that a command means, adding it if it is new.

    Args:
        log: The campaign's log, which gets the machine's present prices.
        llm: A machine's name, or else a model's. A new machine is named after its model, with a
            number if that name is taken.
        instructions: The command's instructions. Without any, a machine has those that it had, and
            a new one gets the campaign's.
        prices: What its tokens cost now.
    """
    models = log.language_models
    named = next((model for model in models if model.name == llm), None)
    if named:
        llm = named.model
    if instructions is None:
        instructions = named.instructions if named else log.instructions
    prompt_digest = digest(Prompt.for_task(instructions, log.items).task)
    for number, model in enumerate(models):
        if (model.model, model.prompt_digest) == (llm, prompt_digest):
            models[number] = replace(model, prices=prices)
            return number
    taken = {*map(fold, log.items.machines), *(fold(model.name) for model in models)}
    name, version = llm, 1
    while fold(name) in taken:
        version += 1
        name = f"{llm} ({version})"
    models.append(LanguageModel(name, llm, prompt_digest, instructions, prices))
    return len(models) - 1


def _wanted_of_campaign(log: CampaignLog, machine: int, prompt: Prompt) -> list[Question]:
    """List the items that a campaign needs one model's labels on, whether or not it has them.

    First come up to 2,000 random items that people label for a pilot, those with the most labels
    first. If the latest order is for this model, its items follow.
    """
    items, order, labelled = log.items, log.latest_order, log.labelled()
    depths = log.pilot.labels_by_id + Counter({item.id: item.labels for item in log.pilot_items})
    if order and order.advice.pilot:
        depths |= Counter(order.items)
    elif not log.pilot_items:
        depths |= labelled.take(np.flatnonzero(~labelled.is_chosen)).labels_by_id
    row_of = {name: row for row, name in enumerate(items.ids)}
    shuffle = hash_uniform(items.id_hashes, "named")
    judged = sorted(depths, key=lambda name: (-depths[name], shuffle[row_of[name]]))
    item_prices = dict.fromkeys(judged[:_MOST_PILOT_ITEMS], 0.0)

    chosen = order and order.advice.order and order.advice.machine
    if order and chosen and chosen.name == log.language_models[machine].name:
        for name in order.items:
            item_prices.setdefault(name, order.advice.item_cost)

    questions = []
    for name, item_price in item_prices.items():
        row = row_of[name]
        message = prompt.user_message([column[row] for column in items.texts.values()])
        questions.append(Question(log.item_keys[row], message, item_price))
    return questions


def _wanted_of_texts(new_texts: NewTexts, prompt: Prompt) -> list[Question]:
    """List the rows of some further texts that are to go to the model."""
    columns = [[column[row] for row in new_texts.sent_rows] for column in new_texts.texts]
    rows = zip(text_keys(columns), zip(*columns, strict=True), strict=True)
    return [Question(key, prompt.user_message(texts)) for key, texts in rows]


def _unsettled(
    log: CampaignLog, machine: int, wanted: list[Question], retry: bool
) -> list[Question]:
    """Keep each wanted item once, unless a model has settled it. No item is charged a second time.

    With `retry`, only a label settles an item.
    """
    settled = {
        answer.key
        for answer in log.answers_of(machine)
        if answer.state == "answered" or (answer.is_final and not retry)
    }
    paid_for = {answer.key for answer in log.machine_answers if answer.item_price}
    by_key = {question.key: question for question in wanted if question.key not in settled}
    return [
        question._replace(item_price=0.0) if key in paid_for else question
        for key, question in by_key.items()
    ]


def _require_money(log: CampaignLog, plan: LabelResult, most_for_one: float) -> None:
    """Raise an InputError if the money falls far short of a run, or of its first request."""
    money, terms = log.order_options.format_money, log.order_options
    if plan.cost > _TOLERATED_OVERRUN * plan.left:
        need = (
            f"{format_count(plan.labels, 'item')} should cost {terms.format_rough_money(plan.cost)}"
        )
    elif most_for_one > plan.left:
        need = f"one request may cost {money(most_for_one)}"
    else:
        return
    raise InputError(
        f"The campaign has {money(plan.left)} left for this, and {need}. Check --price, or give "
        f"more money: `budgetsweep advise {log.folder} --budget AMOUNT` sets what is left."
    )
