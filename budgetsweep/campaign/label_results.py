"""This module says what a run of `label` is expected to cost, and afterwards what came of it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from budgetsweep.campaign.llm.batch import Batch, Question
from budgetsweep.campaign.llm.prompt import Prompt
from budgetsweep.campaign.llm.server import ChatServer, TokenPrices
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machine_answers import measured_price
from budgetsweep.campaign.spending import Spending
from budgetsweep.scoring.wording import PrintableAnswer, format_count

_BYTES_PER_TOKEN = 4

_WHY_UNANSWERED = {
    "refused": "refused",
    "invalid": "answered with no class of the task",
    "cut": "cut off at the limit of tokens",
    "rejected": "rejected by the server",
    "sent": "no reply came",
    "failed": "not taken by the server",
}


@dataclass(frozen=True, eq=False)
class LabelResult(PrintableAnswer):
    """The outcome of `label`. Print it for the sentence.

    Attributes:
        machine: The model's name as an annotator of the campaign.
        labels: The items that got a label in this run. In a dry run, those that would be asked.
        unanswered: The items that are wanted and have none, whatever the reason.
        cost: What this run was charged. In a dry run, what it is expected to cost.
        left: The campaign's money that is left.
        is_complete: Whether every wanted item has been settled, by a label or by a refusal or the
            like. If not, running it again goes on.
        sentence: What happened, in words.
        notes: Why items have no label, and what else is worth knowing.
        prompt: In a dry run, the messages for the first item.
        table: With `texts`, a row for each of those.
    """

    machine: str
    labels: int
    unanswered: int
    cost: float
    left: float
    is_complete: bool
    sentence: str
    notes: list[str] = field(default_factory=list)
    prompt: str = ""
    table: pd.DataFrame | None = None

    def to_json(self) -> dict[str, Any]:
        """Return what `label --json` prints, which is all but the table."""
        return {name: value for name, value in vars(self).items() if name != "table"}


def describe_plan(
    log: CampaignLog, machine: int, questions: list[Question], prompt: Prompt, prices: TokenPrices
) -> LabelResult:
    """Say what asking some questions is expected to cost, as the result of a dry run.

    The cost takes a token to be four bytes. If the model has cost more than that so far, as one
    that reasons does, its price so far is used.

    Args:
        log: The campaign's log.
        machine: The model's position among its language models.
        questions: The items to ask about.
        prompt: What every request says besides its item.
        prices: What tokens cost.

    Returns:
        The number of items, their expected cost, and the messages for the first.
    """
    name, left = log.language_models[machine].name, Spending(log).left_for_machines
    if not questions:
        sentence = f'"{name}" has nothing to label.'
        return LabelResult(name, 0, 0, 0.0, left, True, sentence)
    system = prompt.system_message
    sent_bytes = sum(len(question.message.encode(errors="replace")) for question in questions)
    sent_bytes += len(questions) * len(system.encode())
    written_bytes = len(questions) * prompt.longest_answer_bytes
    cost = prices.cost(sent_bytes / _BYTES_PER_TOKEN, written_bytes / _BYTES_PER_TOKEN)
    if any(prices) and (so_far := measured_price(log.answers_of(machine), prices)):
        cost = max(cost, so_far * len(questions))
    cost += sum(question.item_price for question in questions)

    terms = log.order_options
    sentence = (
        f'Asking "{name}" about {format_count(len(questions), "item")} should cost about '
        f"{terms.format_rough_money(cost)}, of the {terms.format_money(left)} left for it."
    )
    if cost > left:
        sentence += " That is not enough for all of them."
    notes = []
    if not log.language_models[machine].instructions:
        notes.append(
            "The model is told only the names of the classes. Describe the task with "
            "--instructions."
        )
    if not log.answers_of(machine):
        notes.append("A model that reasons before it answers can cost many times as much.")
    shown = f"System:\n{system}\n\nUser:\n{questions[0].message}"
    return LabelResult(name, len(questions), 0, round(cost, 9), left, True, sentence, notes, shown)


def describe_run(
    log: CampaignLog, machine: int, wanted: list[Question], batch: Batch, server: ChatServer
) -> LabelResult:
    """Sum up a run: the labels that came, the wanted items that have none and why, and the cost.

    Args:
        log: The campaign's log, with the run's answers.
        machine: The model's position among its language models.
        wanted: All the items that need its label, also those that were settled before.
        batch: The finished run.
        server: Its server, for the features that it refused.

    Returns:
        The outcome, without a `table`.
    """
    name, money = log.language_models[machine].name, log.order_options.format_money
    latest = {answer.key: answer for answer in log.answers_of(machine)}
    lacking = [
        latest.get(question.key)
        for question in wanted
        if question.key not in latest or latest[question.key].state != "answered"
    ]
    is_complete = all(answer and answer.is_final for answer in lacking)
    left = Spending(log).left
    sentence = (
        f'"{name}" gave {format_count(batch.labels, "label")}, for {money(batch.cost)}. That '
        f"leaves {money(left)}."
    )
    if not (batch.labels or batch.details or batch.stopped):
        sentence = f'"{name}" has been asked about all {len(wanted):,} items that need its label.'
    if lacking:
        sentence += f" Without a label: {format_count(len(lacking), 'item')}."
    if not is_complete:
        sentence += f" {batch.stopped or 'Run it again to go on.'}"

    notes = []
    for state, count in Counter(answer.state for answer in lacking if answer).most_common():
        example = f', as in "{batch.details[state]:.120}"' if batch.details.get(state) else ""
        notes.append(f"{format_count(count, 'item')}: {_WHY_UNANSWERED[state]}{example}.")
    if any(answer and answer.is_final for answer in lacking):
        notes.append("--retry asks about refused items and the like again, and pays again.")
    if batch.uncertain_cost:
        notes.append(
            f"{money(batch.uncertain_cost)} of the cost is an upper bound, for requests whose "
            "usage the server did not report."
        )
    if server.refused_features - {"max_tokens"}:
        features = ", ".join(sorted(server.refused_features - {"max_tokens"}))
        notes.append(f"The server refused these, so they were left out: {features}.")
    return LabelResult(
        name, batch.labels, len(lacking), round(batch.cost, 9), left, is_complete, sentence, notes
    )
