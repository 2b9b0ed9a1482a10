"""This module turns stored fits into scored points, on analysis actors or in this process."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from budgetsweep.budgets.simulation import majority_labels
from budgetsweep.config.schema import Reporting
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.execution.session import Submit, call_now
from budgetsweep.learners.fits import ALGORITHM_VERSION, FitLogits, Recipe
from budgetsweep.scoring.custom import Metric
from budgetsweep.scoring.fit_scores import (
    MEASURES,
    ORDINAL_MEASURES,
    FitScores,
    ScoringInput,
    score_fit,
)
from budgetsweep.store.plan import Plan, Point
from budgetsweep.store.store import Store
from budgetsweep.sweep.custom_scores import CustomScores

COLUMNS = (
    "dataset",
    "model",
    "strategy",
    "seed",
    *vars(Recipe()),
    "policy",
    "k",
    "items",
    "labels",
    "cost",
    *MEASURES,
    "key",
    "fit_seconds",
    "recipe",
    "subset",
    "tie_rate",
    "ran_out_rate",
    "epoch",
    "temperature",
    "dev_criterion",
    "collapsed",
    "diverged",
    "superseded",
    "partial_accuracy",
    "partial_v_information_bits",
    "machine_items",
    *ORDINAL_MEASURES,
    "tag",
)
"""The columns of results.csv that depend on one point alone, in their order."""
STUDY_COLUMNS = ("chosen", "compared", "weight", "pruned")
"""The columns of results.csv that depend on other rows."""
_OTHER_NAMES = ("row", "predicted", "gold", "log_probs", "series", "train_loss", "dev_loss")
"""The analysis has columns of these names too, so that a metric cannot take one."""
_BATCH_POINTS = 128
_MAX_RUNNING_BATCHES = 8


@dataclass(frozen=True, eq=False)
class ScoredPoint:
    """A scored point is one budget, trained one way under one seed, with its fit's scores.

    Attributes:
        point: The point.
        row: Its row of results.csv, with a value for each of `COLUMNS`.
        scores: Its scores in full, also per test item and per epoch.
    """

    point: Point
    row: dict[str, Any]
    scores: FitScores


class _ScoringJob(NamedTuple):
    """A scoring job holds all that a Ray actor needs to compute one row of results.csv.

    Attributes:
        point: The point.
        inputs: Its labels and purchase, without logits yet.
        fits: The stored bytes of its fit and of its baselines, by key. A baseline may be missing.
    """

    point: Point
    inputs: ScoringInput
    fits: dict[str, bytes]


class PointScorer:
    """A scorer scores each of a plan's points as soon as all of its fits are stored.

    A point is one budget, trained one way under one seed, and becomes a row of results.csv. Tell
    the scorer of fits with `mark_stored`, call `advance` while training goes on, and end with
    `finish`. The plan may grow meanwhile.

    Args:
        plan: The plan.
        store: The output that the fits are read from.
        on_scored: Is called with each point's row of results.csv and its losses per epoch.
        metrics: The user's own metrics, with their functions. Without them, the scores that the
            output has stored are used.

    Attributes:
        custom_scores: The source of the scores on the user's own metrics.
        submit: Runs a function and returns its future. It calls it at once in this process, until
            it is replaced by one that uses the analysis actors.
        scored: The points that have been scored.
        stored_keys: The keys of the fits that were marked as stored.
    """

    def __init__(
        self,
        plan: Plan,
        store: Store,
        on_scored: Callable[[dict[str, Any], list[dict[str, float]]], None] | None = None,
        metrics: Sequence[Metric] = (),
    ) -> None:
        self.plan = plan
        self.custom_scores = CustomScores(metrics or plan.settings.analysis.metrics, store)
        self.store = store
        self.submit: Submit = call_now
        self.scored: dict[Point, ScoredPoint] = {}
        self.stored_keys: set[str] = set()
        self._on_scored = on_scored
        self._points_seen = 0
        self._waiting_for_key: dict[str, list[Point]] = {}
        self._ready: deque[Point] = deque()
        self._running: deque[Future[bytes]] = deque()
        self._tag_data: dict[tuple[str, int], Annotations] = {}
        self._majority_labels: dict[tuple[Annotations, int], np.ndarray] = {}

    def mark_stored(self, keys: Iterable[str] = ()) -> None:
        """Note that fits are stored, and queue the points that now have all of theirs.

        A point is a row of results.csv, and needs its own fit and those of any baselines. Points
        that were added to the plan since the last call are taken up too. Nothing is scored before
        `advance`.

        Args:
            keys: The keys of the newly stored fits, which are added to `stored_keys`.
        """
        keys = list(keys)
        self.stored_keys.update(keys)
        points = [point for key in keys for point in self._waiting_for_key.pop(key, ())]
        points += self.plan.points[self._points_seen :]
        self._points_seen = len(self.plan.points)
        for point in points:
            missing_keys = [key for key in point.keys if key not in self.stored_keys]
            if missing_keys:
                self._waiting_for_key.setdefault(missing_keys[0], []).append(point)
            else:
                self._ready.append(point)

    def advance(self, wait: bool = False) -> None:
        """Send the points that are ready off to be scored, and put finished ones in `scored`.

        A point is a row of results.csv, and is ready once its fits are marked as stored. Points go
        in batches, a limited number at a time, and `on_scored` is called for each that comes back.

        Args:
            wait: Whether to block until every ready point is scored. Otherwise it returns at the
                first batch that is not back yet.
        """
        while True:
            while self._ready and len(self._running) < _MAX_RUNNING_BATCHES:
                batch = [self._ready.popleft() for _ in range(min(_BATCH_POINTS, len(self._ready)))]
                self._running.append(
                    self.submit(_score_batch, self.plan.settings, self._read_jobs(batch))
                )
            if not self._running or not (wait or self._running[0].done()):
                return
            for scored in pickle.loads(self._running.popleft().result()):
                self._add_scored(scored)

    def finish(self) -> None:
        """Score every planned point whose own fit is marked as stored, and wait for the scores.

        A point is a row of results.csv. It is scored even if its baselines, the fits on empty or
        partial input, are missing, and then has NaN in the columns that need them. Points without
        their own fit stay unscored, and are no longer waited for.
        """
        self.mark_stored()
        for points in self._waiting_for_key.values():
            self._ready.extend(point for point in points if point.key in self.stored_keys)
        self._waiting_for_key.clear()
        self.advance(wait=True)

    def scored_data(self, dataset: str, tag: int | None) -> Annotations:
        """Look up the dataset, with all of its labels, that fits are scored against.

        Args:
            dataset: The name of one of the plan's datasets.
            tag: For a multi-label task, the tag's number, and otherwise None.

        Returns:
            The dataset, or that tag as a two-class dataset. It is the same object every time.
        """
        data = self.plan.datasets[dataset]
        if tag is None:
            return data
        if (dataset, tag) not in self._tag_data:
            self._tag_data[dataset, tag] = data.tag(tag)
        return self._tag_data[dataset, tag]

    def scoring_input(self, point: Point, held_logits: np.ndarray) -> ScoringInput:
        """Bundle some logits with the labels and the split that it takes to score them.

        Args:
            point: A planned row of results.csv, whose data, bought labels, seed and strategy are
                used. The logits need not be its own fit's.
            held_logits: Epochs × held-out items (dev, test and holdout) × classes, or an empty
                array to be replaced later.

        Returns:
            The input of `score_fit` and `score_items`.
        """
        data = self.scored_data(point.dataset, point.tag)
        if (data, point.seed) not in self._majority_labels:
            self._majority_labels[data, point.seed] = majority_labels(data, data.counts, point.seed)
        return ScoringInput(
            data.counts,
            self._majority_labels[data, point.seed],
            self.plan.purchases[point.purchase],
            point.strategy,
            held_logits,
            ordinal=data.is_ordinal,
        )

    def _read_jobs(self, points: list[Point]) -> list[_ScoringJob]:
        """Read the stored fits that some points need, each once, and package them for scoring.

        Args:
            points: Planned rows of results.csv.

        Returns:
            A job for each point, in order, with its labels and the bytes of its fit and its
            baselines. Fits that are not marked as stored are left out.
        """
        keys = {key for point in points for key in point.keys} & self.stored_keys
        fits = self.store.read_fits(keys)
        return [
            _ScoringJob(
                point,
                self.scoring_input(point, np.empty(0)),
                {key: fits[key] for key in point.keys if key in fits},
            )
            for point in points
        ]

    def _add_scored(self, scored: ScoredPoint) -> None:
        """Keep a scored point in `scored`, and pass its row and epoch losses to any `on_scored`.

        Args:
            scored: A row of results.csv with its full scores. The row's `dataset` and `tag` are
                first set in place to their names, which for a tag's dataset is "TASK: TAG". It also
                gains the user's own metrics.
        """
        point = scored.point
        self.scored[point] = scored
        data = self.scored_data(point.dataset, point.tag)
        scored.row["dataset"] = data.name
        scored.row["tag"] = None if point.tag is None else data.classes[1]
        identity = (data.name, point.key, point.purchase, scored.scores.epoch_position)
        scored.row.update(self.custom_scores.add_to(scored.scores.per_item, data.counts, identity))
        if self._on_scored:
            self._on_scored(scored.row, scored.scores.epochs)


def check_custom_metrics(metrics: Sequence[Metric], datasets: Iterable[Annotations]) -> None:
    """Try the user's own metrics on a model that knows nothing, before anything is trained.

    Args:
        metrics: The metrics, with their functions.
        datasets: The sweep's data.

    Raises:
        InputError: If a metric has the name of another column, or gives no score for each item.
    """
    for metric, data in product(metrics, datasets):
        if metric.name in (*COLUMNS, *STUDY_COLUMNS, *_OTHER_NAMES):
            raise InputError(
                f'The results have a column "{metric.name}" already. Give your metric another '
                'name, as in Metric(function, name="…").'
            )
        counts = data.tag(0).counts if data.tags else data.counts
        with np.errstate(all="ignore"):
            metric.item_scores(counts, np.full(counts.shape, -np.log(counts.shape[1])))


def _score_batch(settings: Reporting, jobs: list[_ScoringJob]) -> bytes:
    """Compute a batch of rows of results.csv, and return them as a pickled list of `ScoredPoint`.

    Arrays that Ray itself unpickled would hold their place in its object store for good.

    Args:
        settings: The prices, and how a fit's epoch is chosen.
        jobs: For each row, its labels and its stored fits.
    """
    return pickle.dumps([_score_point(settings, job) for job in jobs])


def _score_point(settings: Reporting, job: _ScoringJob) -> ScoredPoint:
    """Score one fit on its test items, and build its row of results.csv.

    Args:
        settings: The prices, and how the fit's epoch is chosen.
        job: The planned point, its labels, and the stored bytes of its fit and of any baselines. If
            the fit on empty input is planned but missing, the V-information is NaN. Without the fit
            on partial input, so are the `partial_` columns.

    Returns:
        The point with its row, and its scores per item and epoch. For a multi-label task they are
        for the point's tag alone.
    """
    point = job.point
    fits = {key: FitLogits.from_bytes(content) for key, content in job.fits.items()}
    if point.tag is not None:
        fits = {key: _select_tag_logits(fit, point.tag) for key, fit in fits.items()}
    fit = fits[point.key]
    # A pool's items come last, and have no person's label to be mapped by.
    train_logits = fit.train_logits[:, : len(job.inputs.purchase.train_rows)]
    inputs = replace(job.inputs, held_logits=fit.held_logits)
    if not fit.facts.get("lacks_train_logits"):
        inputs = replace(inputs, train_logits=train_logits)
    if point.null_key:
        if point.null_key in fits:
            null_logits = fits[point.null_key].held_logits[-1]
        else:
            # Without its trained null model a point has no V-information: the prior is no stand-in.
            null_logits = np.full_like(fit.held_logits[-1], np.nan)
        inputs = replace(inputs, null_logits=null_logits)
    select = settings.select
    scores = score_fit(inputs, select.epoch, select.by)

    label_statistics = inputs.purchase.label_statistics
    row = vars(point) | vars(point.recipe) | label_statistics | scores.values
    row |= {
        "recipe": str(point.recipe),
        "cost": settings.costs.total_cost(label_statistics),
        "fit_seconds": fit.facts["fit_seconds"],
        "superseded": fit.facts["algorithm"] < ALGORITHM_VERSION,
    }
    if point.partial_key and point.partial_key in fits:
        partial_logits = fits[point.partial_key].held_logits
        partial_inputs = replace(inputs, held_logits=partial_logits, train_logits=None)
        partial_scores = score_fit(partial_inputs, select.epoch, select.by).values
        row["partial_accuracy"] = partial_scores["accuracy"]
        row["partial_v_information_bits"] = partial_scores["v_information_bits"]
    return ScoredPoint(point, {name: row.get(name, np.nan) for name in COLUMNS}, scores)


def _select_tag_logits(fit: FitLogits, tag: int) -> FitLogits:
    """Return a multi-label fit's logits for one tag alone, which are its no and yes columns.

    Args:
        fit: The logits, whose last axis has a no and a yes column for each tag. It is not changed.
        tag: The tag's number, from 0.
    """
    columns = slice(2 * tag, 2 * tag + 2)
    return FitLogits(fit.train_logits[..., columns], fit.held_logits[..., columns], fit.facts)
