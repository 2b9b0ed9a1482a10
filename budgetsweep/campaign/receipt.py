"""The receipt: where the money went, and whether it did what was promised."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from budgetsweep.budgets.prices import exact
from budgetsweep.campaign.saved_orders import orders_of, probe_of
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.book import Book
from budgetsweep.data.ledger import Entry, Ledger
from budgetsweep.data.splits import Split
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.teaching import weighted_fit
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.answer import Advice, Estimate
from budgetsweep.orders.cross_validation import FitsOfFold, cross_validate, learning_curve
from budgetsweep.orders.fine_tuning import FINE_TUNING
from budgetsweep.orders.receipt import Receipt, worded
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.metrics import shares


def money_left(book: Book) -> float:
    return Account(book).left


class Account:
    def __init__(self, book: Book) -> None:
        self._book, self.data, self._orders = book, book.labelled(), orders_of(book)
        self.order, self._ledger = self._orders[-1], self.data.ledger or Ledger()
        entries = self._ledger.entries
        self._delivered = dict(zip(entries, self._ledger.delivered(self.data), strict=True))
        self._payer = {e: n for n, o in enumerate(self._orders) for e in o.charged(book, self.data)}
        own = sum(exact(e.price) for e in self._entries_of(len(self._orders) - 1))
        self.left = float(exact(self.order.advice.budget) - own)

    @cached_property
    def request(self) -> OrderRequest:
        options = {key: own for key, own in self.order.options.items() if key != "models"}
        return OrderRequest.of(budget=self.order.advice.budget or 1e15, **options)

    @property
    def expected(self) -> Estimate | None:
        """The score that the latest order gave for as much of it as has come."""
        advice = self.order.advice
        if advice.verdict == "no signal" or advice.machine_alone:
            return None
        return _along(advice, self._cost_delivered(len(self._orders) - 1), "expected") or advice.now

    def receipt(self) -> Receipt:
        advice, ledger = self.order.advice, self._ledger
        late = sum(e.price * (1 - labels / e.labels) for e, labels in self._delivered.items())
        gains = [
            _along(o.advice, self._cost_delivered(n), "gain") for n, o in enumerate(self._orders)
        ]
        bounds = [list(vars(gain).values()) for gain in gains if gain]
        receipt = Receipt(
            dataset=self.data.title,
            metric=advice.metric,
            currency=advice.currency,
            budget=round(ledger.spent + self.left, 9),
            spent=ledger.spent,
            left=self.left,
            outstanding=round(late, 9),
            outstanding_labels=ledger.outstanding(self.data).total(),
            delivered_labels=sum(self._delivered.values()),
            rounds=ledger.rounds,
            held=[own.delivery.name for own in self._book.held if not own.is_settled],
            promised=Estimate(*map(float, np.sum(bounds, axis=0))) if bounds else None,
        )
        return worded(
            self._measured(receipt) if bounds else receipt, advice, self.request.tolerance
        )

    def _measured(self, receipt: Receipt) -> Receipt:
        data = self.data.sorted()
        learner = probe_of(self._book, data, None)
        goal = self.request.goal(data)
        advisor = Advisor(learning_curve(learner), tuning=FINE_TUNING)
        curve, before = advisor.curve(goal), self._before(data)
        evidence = cross_validate(learner, learner.split, _paired(learner, before))
        # The order was scored on the pilot. Bought labels are under test, and no yardstick.
        kept = (before.any(axis=1) | data.is_test)[evidence.rows]
        points = [replace(point, log_probs=point.log_probs[kept]) for point in evidence.points]
        footing = replace(evidence, rows=evidence.rows[kept], points=points)
        old, new = (goal.scores(footing, point.log_probs) for point in points)
        start = (
            curve.measured * curve.size_of(evidence.points[0]) / curve.size_of(evidence.points[1])
        )
        # The folds' models are not quite the ones that all of the labels give.
        luck = 1.96 * curve.luck(start, curve.measured)
        by_probe = _with_more(Estimate.of(goal.sign * (new - old)), 0, luck)
        added = curve.added_by_fine_tuning(curve.measured) - curve.added_by_fine_tuning(start)
        tuned, spread = added, 1.96 * curve.tuning.spread * added
        exports = [
            own for own in self._book.exports if own["data"] == data.digest and own["over_probe"]
        ]
        if exports:  # the two, each by its precision
            seen = Estimate(**exports[-1]["over_probe"])
            error = max((seen.high - seen.low) / 2, 0.005)
            trust = spread**2 / (spread**2 + error**2)
            tuned, spread = added + trust * (seen.estimate - added), spread * (1 - trust) ** 0.5
        receipt = replace(
            receipt,
            realised=_with_more(by_probe, tuned, spread),
            realised_by_probe=by_probe,
            tested_items=len(set(footing.rows)),
        )
        return replace(receipt, still_to_gain=self._still_to_gain(advisor, data, receipt))

    def _still_to_gain(
        self, advisor: Advisor, data: Annotations, receipt: Receipt
    ) -> Estimate | None:
        """From the money that is left, once what is outstanding has come."""
        request, pool = self.request, self._book.unlabelled(data)
        if self.left < request.label_cost:
            return None
        if pool is not None and self._book.has_pool:
            for_sale = int(Split(data.followed_by(pool)).trainable[len(data) :].sum())
            request = request.model_copy(update={"available_items": len(data) + for_sale})
        gains = np.zeros((2, 3))
        for number, money in enumerate((receipt.outstanding + self.left, receipt.outstanding)):
            if money >= request.label_cost:
                decision = advisor.decide(request.model_copy(update={"budget": money}))
                gains[number] = list(vars(decision.gain(decision.whole_budget)).values())
        return Estimate(*map(float, gains[0] - gains[1]))

    def _before(self, data: Annotations) -> np.ndarray:
        """The counts without what the orders bought."""
        pilot, counts = self._book.pilot, data.tallies.copy()
        row_of, bought = (
            {name: row for row, name in enumerate(pilot.ids)},
            {e.id for e in self._payer},
        )
        new = {entry.id for entry in self._payer if not entry.labels_before}
        for row, name in enumerate(data.ids):
            if name in new:
                counts[row] = 0
            elif name in bought and name in row_of:
                owned = pilot.tallies[row_of[name]]
                counts[row] = owned if data.tags else np.minimum(counts[row], owned)
        return counts

    def _entries_of(self, order: int) -> list[Entry]:
        return [entry for entry, payer in self._payer.items() if payer == order]

    def _cost_delivered(self, order: int) -> float:
        own = [entry for entry in self._entries_of(order) if entry.reason != "test"]
        return sum(entry.price * self._delivered[entry] / entry.labels for entry in own)


def _with_more(gain: Estimate, added: float, half_width: float) -> Estimate:
    """Plus an independent part."""
    below, above = np.hypot([gain.low - gain.estimate, gain.high - gain.estimate], half_width)
    middle = gain.estimate + added
    return Estimate(middle, float(middle - below), float(middle + above))


def _paired(learner: Learner, before: np.ndarray) -> FitsOfFold:
    trainable, questions = (
        (learner.split.trainable & learner.split.is_studied)[:, None],
        learner.data.questions,
    )
    wholes = [
        (own, weighted_fit(learner, own * trainable)) for own in (before, learner.data.tallies)
    ]

    def fits_of(_: int, test: np.ndarray, rest: np.ndarray) -> Iterator[tuple[Fit, np.ndarray]]:
        for counts, whole in wholes:
            weights = np.bincount(whole.train_rows, whole.weights, len(counts))
            rows = rest[counts[rest].any(axis=1)]
            yield (
                Fit(rows, shares(counts[rows], questions), test, weights=weights[rows]),
                counts[rows].sum(axis=1) // questions,
            )

    return fits_of


def _along(advice: Advice, cost: float, what: str) -> Estimate | None:
    """The order's curve at this much of its people's labels."""
    if not (cost and advice.order and advice.curve):
        return None
    cost += advice.order.cost - sum(line.cost for line in advice.order.lines)
    costs, steps = (
        [step.cost for step in advice.curve],
        [vars(getattr(s, what)) for s in advice.curve],
    )
    return Estimate(
        *(float(np.interp(cost, costs, [s[bound] for s in steps])) for bound in steps[0])
    )
