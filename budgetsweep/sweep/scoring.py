"""Turning stored fits into scored points, on analysis actors or in this process."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from budgetsweep.budgets.simulation import majority_labels
from budgetsweep.config.schema import Reporting
from budgetsweep.execution.session import Submit, call_now
from budgetsweep.learners.fits import ALGORITHM_VERSION, FitLogits, Recipe
from budgetsweep.scoring.fit_scores import (
    MEASURES,
    ORDINAL_MEASURES,
    FitScores,
    ScoringInput,
    score_fit,
)
from budgetsweep.store.plan import Plan, Point
from budgetsweep.store.store import Store

COLUMNS = (
    *("dataset", "model", "strategy", "seed", *vars(Recipe())),
    *("policy", "k", "items", "labels", "cost", *MEASURES, "key", "fit_seconds"),
    *("recipe", "subset", "tie_rate", "ran_out_rate", "epoch", "temperature", "dev_criterion"),
    *("collapsed", "diverged", "superseded", "partial_accuracy", "partial_v_information_bits"),
    *("machine_items", *ORDINAL_MEASURES, "tag"),
)
_BATCH_POINTS = 128


@dataclass(frozen=True, eq=False)
class ScoredPoint:
    point: Point
    row: dict[str, Any]
    scores: FitScores


class PointScorer:
    """Scores each of a plan's points as soon as all of its fits are stored."""

    def __init__(
        self,
        plan: Plan,
        store: Store,
        on_scored: Callable[[dict[str, Any], list[dict[str, float]]], None] | None = None,
    ) -> None:
        self.plan, self.store, self._on_scored = plan, store, on_scored
        self.submit: Submit = call_now
        self.scored: dict[Point, ScoredPoint] = {}
        self.stored_keys: set[str] = set()
        self._watched = 0
        self._waiting: dict[str, list[Point]] = {}
        self._ready: deque[Point] = deque()
        self._running: deque[Future[bytes]] = deque()
        self.data = cache(
            lambda name, tag: plan.datasets[name] if tag is None else plan.datasets[name].tag(tag)
        )
        self._gold = cache(lambda data, seed: majority_labels(data, data.counts, seed))

    def mark_stored(self, keys: Iterable[str] = ()) -> None:
        """These fits are now stored. Also takes up any points that were added to the plan."""
        self.stored_keys.update(keys := list(keys))
        points = [point for key in keys for point in self._waiting.pop(key, ())]
        points += self.plan.points[self._watched :]
        self._watched = len(self.plan.points)
        for point in points:
            if missing := next((key for key in point.keys if key not in self.stored_keys), None):
                self._waiting.setdefault(missing, []).append(point)
            else:
                self._ready.append(point)

    def advance(self, wait: bool = False) -> None:
        """Send off what is ready and take in what is back, without blocking unless told to."""
        while True:
            while self._ready and len(self._running) < 8:
                batch = [self._ready.popleft() for _ in range(min(_BATCH_POINTS, len(self._ready)))]
                self._running.append(
                    self.submit(_score_batch, self.plan.settings, self._read_jobs(batch))
                )
            if not self._running or not (wait or self._running[0].done()):
                return
            for scored in pickle.loads(self._running.popleft().result()):
                self.scored[point := scored.point] = scored
                scored.row["dataset"] = (data := self.data(point.dataset, point.tag)).name
                scored.row["tag"] = None if point.tag is None else data.classes[1]
                if self._on_scored:
                    self._on_scored(scored.row, scored.scores.epochs)

    def finish(self) -> None:
        """Score the rest, including points whose own fit is there but whose baseline is not."""
        self.mark_stored()
        self._ready += [
            p for points in self._waiting.values() for p in points if p.key in self.stored_keys
        ]
        self._waiting.clear()
        self.advance(wait=True)

    def scoring_input(self, point: Point, held_logits: np.ndarray) -> ScoringInput:
        """What it takes to score these logits of the point's held rows."""
        data, purchase = self.data(point.dataset, point.tag), self.plan.purchases[point.purchase]
        gold = self._gold(data, point.seed)
        return ScoringInput(
            data.counts, gold, purchase, point.strategy, held_logits, ordinal=data.is_ordinal
        )

    def _read_jobs(self, points: list[Point]) -> list[tuple[Point, ScoringInput, dict[str, bytes]]]:
        raw = self.store.read_fits(
            {key for point in points for key in point.keys} & self.stored_keys
        )
        return [
            (
                point,
                self.scoring_input(point, np.empty(0)),
                {key: raw[key] for key in point.keys if key in raw},
            )
            for point in points
        ]


def _score_batch(
    settings: Reporting, jobs: list[tuple[Point, ScoringInput, dict[str, bytes]]]
) -> bytes:
    """Pickled `Scored`. Arrays that Ray unpickles would hold their place in its store for good."""
    scored, choice = [], (settings.select.epoch, settings.select.by)
    for point, inputs, raw in jobs:
        outputs = {key: FitLogits.from_bytes(content) for key, content in raw.items()}
        if point.tag is not None:
            pair = np.s_[..., 2 * point.tag : 2 * point.tag + 2]
            outputs = {
                k: FitLogits(o.train_logits[pair], o.held_logits[pair], o.facts)
                for k, o in outputs.items()
            }
        own, bill = outputs[point.key], inputs.purchase.label_statistics
        inputs = replace(inputs, held_logits=own.held_logits, train_logits=own.train_logits)
        if point.null_key:
            # Without its trained null model a point has no V-information: the prior is no stand-in.
            null = outputs.get(point.null_key)
            logits = null.held_logits[-1] if null else np.full_like(own.held_logits[-1], np.nan)
            inputs = replace(inputs, null_logits=logits)
        scores = score_fit(inputs, *choice)
        row = vars(point) | vars(point.recipe) | bill | scores.values
        row |= {
            "recipe": str(point.recipe),
            "cost": settings.costs.total_cost(bill),
            "fit_seconds": own.facts["fit_seconds"],
            "superseded": own.facts["algorithm"] < ALGORITHM_VERSION,
        }
        if partial := outputs.get(point.partial_key or ""):
            seen = replace(inputs, held_logits=partial.held_logits, train_logits=None)
            values = score_fit(seen, *choice).values
            row |= {f"partial_{name}": values[name] for name in ("accuracy", "v_information_bits")}
        scored.append(ScoredPoint(point, {name: row.get(name, np.nan) for name in COLUMNS}, scores))
    return pickle.dumps(scored)
