"""This module sends many requests at once, within a campaign's money, and stores each as it comes.

A request is stored before it is sent, at the most that it could cost. Its reply then takes that
entry's place. So the budget holds whenever the process dies, and only what was in flight is lost.
"""

import logging
from collections import Counter, deque
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import NamedTuple

from budgetsweep.campaign.entries import MachineAnswer
from budgetsweep.campaign.llm.server import ChatServer, Reply
from budgetsweep.campaign.spending import Spending
from budgetsweep.campaign.storage import AnswerJournal
from budgetsweep.errors import BudgetsweepError
from budgetsweep.progress import Progress

logger = logging.getLogger(__name__)

_TRIES_AFTER_NO_REPLY = 2
_MOST_FAILURES_IN_A_ROW = 8
_TRIAL_ITEMS = 20
"""A model that has never given a label is given up after this many items."""


class Question(NamedTuple):
    """A question is one item to ask a model about.

    Attributes:
        key: The hash of its texts, under which the answer is stored.
        message: The item, as the model reads it.
        item_price: What the item itself costs the campaign, if nothing has paid for it yet.
    """

    key: str
    message: str
    item_price: float = 0.0


class _Sent(NamedTuple):
    """A request in flight: its question, and its entry in the log with that entry's position."""

    question: Question
    position: int
    entry: MachineAnswer


class Batch:
    """A batch asks one model about some items.

    Args:
        server: The model's server.
        journal: The campaign's open journal of answers.
        machine: The model's position among the campaign's language models.
        concurrency: The most requests in flight. Until one has been billed, there is only one.
        has_labelled: Whether this model has ever given the campaign a label.

    Attributes:
        labels: The number of items that have got a label.
        cost: What the requests have been charged.
        uncertain_cost: The part of that which is an upper bound, since no usage was reported.
        details: For each state without a label, the first thing that the server or model said.
        stopped: Why the batch ended before its last item, or "".
        error: The error that ended it, if one did.
    """

    def __init__(
        self,
        server: ChatServer,
        journal: AnswerJournal,
        machine: int,
        concurrency: int,
        has_labelled: bool,
    ) -> None:
        self._server, self._journal, self._machine = server, journal, machine
        self._concurrency, self._has_labelled = concurrency, has_labelled
        self._queue: deque[Question] = deque()
        self._in_flight: dict[Future[Reply], _Sent] = {}
        self._unreplied = Counter[str]()
        self._money_left, self._is_warm = 0.0, False
        self._paid_by: int | None = None
        self._finished = self._failures_in_a_row = 0
        self.labels, self.cost, self.uncertain_cost = 0, 0.0, 0.0
        self.details: dict[str, str] = {}
        self.stopped = ""
        self.error: BudgetsweepError | None = None

    def run(self, questions: Iterable[Question], title: str) -> None:
        """Ask the questions in order, with a progress bar, until they or the money run out.

        On Ctrl-C, the replies in flight are waited for and stored first.

        Args:
            questions: The items.
            title: What the progress bar calls the work.
        """
        self._queue.extend(questions)
        with (
            Progress(title, len(self._queue), "items") as progress,
            ThreadPoolExecutor(self._concurrency) as threads,
        ):
            progress.begin(0)
            try:
                while self._step(threads):
                    progress.advance_to(self._finished)
            except KeyboardInterrupt:
                self._stop("It was interrupted.")
                while self._step(threads):
                    pass
                logger.info("%s labels are kept. Run it again to go on.", f"{self.labels:,}")
                raise
            finally:
                self._server.stopping.set()
            progress.advance_to(self._finished)
        if self._queue and not self.stopped:
            self.stopped = "The campaign's money has run out."

    def _step(self, threads: ThreadPoolExecutor) -> bool:
        """Store the replies that have come, send further requests, and wait for a reply.

        Returns:
            Whether any request was left in flight.
        """
        with self._journal.transaction() as changed_log:
            if changed_log:
                self._money_left = Spending(changed_log).left_for_machines
                self._paid_by = len(changed_log.orders) - 1 if changed_log.orders else None
            for future in [future for future in self._in_flight if future.done()]:
                self._settle(self._in_flight.pop(future), future)
            reserved = self._reserve()
        for sent in reserved:
            future = threads.submit(
                self._server.ask, sent.question.message, sent.entry.output_limit
            )
            self._in_flight[future] = sent
        if self._in_flight:
            wait(self._in_flight, return_when=FIRST_COMPLETED)
        return bool(self._in_flight)

    def _reserve(self) -> list[_Sent]:
        """Store as many further requests as may be in flight and the money surely pays for."""
        reserved: list[_Sent] = []
        room = (self._concurrency if self._is_warm else 1) - len(self._in_flight)
        while self._queue and len(reserved) < room and not self.stopped:
            question = self._queue[0]
            entry = MachineAnswer(
                machine=self._machine,
                key=question.key,
                state="sent",
                cost=self._server.most_cost(question.message),
                paid_by=self._paid_by,
                item_price=question.item_price,
                output_limit=self._server.output_limit,
            )
            if entry.price > max(self._money_left, 0):
                break
            self._money_left -= entry.price
            reserved.append(_Sent(self._queue.popleft(), self._journal.append(entry), entry))
        return reserved

    def _settle(self, sent: _Sent, future: Future[Reply]) -> None:
        """Put a request's reply in the place of its entry, and queue it again if that may help."""
        try:
            reply = future.result()
        except BudgetsweepError as error:
            self.error = self.error or error
            self._stop(str(error))
            reply = Reply("failed", 0.0)
        entry = replace(
            sent.entry,
            state=reply.state,
            cost=sent.entry.cost if reply.cost is None else reply.cost,
            item_price=0.0 if reply.state == "failed" else sent.entry.item_price,
            tokens=reply.tokens,
            labels=reply.labels,
            confidence=reply.confidence,
            is_final=reply.state not in ("sent", "failed") and not reply.is_worth_repeating,
        )
        self._journal.replace(sent.position, entry)
        self._money_left += sent.entry.price - entry.price
        self.cost += entry.price
        if reply.cost is None:
            self.uncertain_cost += entry.cost

        if reply.state == "sent":
            self._unreplied[entry.key] += 1
        if reply.is_worth_repeating and self._unreplied[entry.key] < _TRIES_AFTER_NO_REPLY:
            self._queue.appendleft(sent.question._replace(item_price=0.0))
        elif not self.error:
            self._finished += 1
        self._watch(reply)

    def _watch(self, reply: Reply) -> None:
        """Count a reply, and stop the batch if going on would only waste time or money."""
        if reply.state == "answered":
            self.labels += 1
        else:
            if reply.state == "failed" and reply.detail and "failed" not in self.details:
                logger.warning("The server did not take a request: %s", reply.detail)
            self.details.setdefault(reply.state, reply.detail)
        has_failed = reply.state in ("sent", "failed")
        self._failures_in_a_row = self._failures_in_a_row + 1 if has_failed else 0
        self._is_warm |= reply.state in ("answered", "invalid", "cut") and not (
            reply.is_worth_repeating
        )
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            self._stop(
                f"{_MOST_FAILURES_IN_A_ROW} requests in a row got no answer ({reply.detail}). Try "
                "again later, or with a lower --concurrency or a higher --timeout."
            )
        elif self._finished >= _TRIAL_ITEMS and not (self.labels or self._has_labelled):
            self._stop(f"None of the first {_TRIAL_ITEMS} items got a label. Try another model.")

    def _stop(self, reason: str) -> None:
        """Send no further requests, for this reason unless there was an earlier one."""
        self.stopped = self.stopped or reason
        self._server.stopping.set()
