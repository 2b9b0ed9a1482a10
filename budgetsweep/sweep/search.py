"""This module searches a sweep's axes with Optuna, using the same workers and store as a grid."""

import math
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from budgetsweep.config.schema import Search
from budgetsweep.data.splits import Role
from budgetsweep.estimates import Estimate
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import FitLogits
from budgetsweep.paths import sqlite_address
from budgetsweep.progress import Progress
from budgetsweep.scoring.arms import Arm, Observations
from budgetsweep.scoring.comparison import score_margins
from budgetsweep.scoring.fit_scores import score_items
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.scoring.scores import score_arms
from budgetsweep.store.plan import Point
from budgetsweep.store.run_log import remove_terminal_handlers
from budgetsweep.sweep.dataset_models import DatasetModel
from budgetsweep.sweep.planner import Planner
from budgetsweep.sweep.scoring import PointScorer
from budgetsweep.sweep.search_space import Candidate, list_candidates

STUDY_FILE = "optuna.db"
_RANDOM_STARTUP_TRIALS = 10


def run_search(planner: Planner, scorer: PointScorer, train: Callable[[Progress], None]) -> None:
    """Run or resume the config's search for each dataset and model, a batch of trials at a time.

    Each trial tries one budget, strategy and recipe under every seed. Its fits are added to the
    plan, and each search's outcome to `plan.searches`.

    Optuna's study is saved whole to the output's optuna.db after each batch, and the sampler is
    seeded by the trial number. So a killed search asks for the same batch again, and finds its
    finished fits in the store.

    Args:
        planner: The sweep's planner, with its precision set. Its config must have a `search`.
        scorer: The scorer of its plan.
        train: Trains the fits that the plan has so far and the store lacks, and shows that on the
            progress bar that it is given.

    Raises:
        InputError: If even the cheapest budget for a dataset is over `search.max_cost`.
    """
    remove_terminal_handlers("optuna")
    plan = planner.plan
    settings = planner.config.search
    assert settings
    spaces = [list_candidates(planner, pair, settings) for pair in planner.dataset_models]
    trials = sum(min(settings.trials, len(candidates)) for candidates in spaces)
    most_fits = trials * len(planner.config.sweep.seeds)
    plan.searching = True
    with TemporaryDirectory() as scratch, Progress("Search", most_fits, "fits") as progress:
        database = Path(scratch, STUDY_FILE)
        database.write_bytes(scorer.store.read(STUDY_FILE) or b"")
        storage = optuna.storages.RDBStorage(sqlite_address(database))
        for dataset_model, candidates in zip(planner.dataset_models, spaces, strict=True):
            planner.add_untouched_baseline(dataset_model)
            searcher = _Searcher(planner, scorer, dataset_model, candidates, settings, storage)
            while batch := searcher.next_batch():
                train(progress)
                searcher.record_scores(batch)
                scorer.store.write(STUDY_FILE, database.read_bytes())
            plan.searches.append(searcher.outcome())
        progress.total = len(plan.keys)
        storage.engine.dispose()
    plan.searching = False


class _Searcher:
    """A searcher chooses and scores the trials of one dataset and model, in one Optuna study.

    Args:
        planner: The planner that the trials' points are added to.
        scorer: The scorer of its plan.
        dataset_model: The dataset and the model.
        candidates: The configurations to choose among.
        settings: The config's `search` section.
        storage: Optuna's database, which may hold this study from an earlier run.
    """

    def __init__(
        self,
        planner: Planner,
        scorer: PointScorer,
        dataset_model: DatasetModel,
        candidates: list[Candidate],
        settings: Search,
        storage: Any,
    ) -> None:
        self._planner = planner
        self._scorer = scorer
        self._dataset_model = dataset_model
        self._candidates = candidates
        self._settings = settings
        self._by_name = {candidate.name: candidate for candidate in candidates}
        self._metric = FIT_METRICS[settings.metric]
        self._axes: dict[str, Any] = {}
        for axis in candidates[0].position:
            highest = max(candidate.position[axis] for candidate in candidates)
            self._axes[axis] = optuna.distributions.IntDistribution(0, highest)
        self._points: dict[Candidate, list[Point]] = {}
        self._dev_scores: dict[Candidate, float] = {}
        directions: list[Any] = ["maximize" if self._metric.higher_is_better else "minimize"]
        if not settings.max_cost:
            directions.append("minimize")  # Without a cap, the cost is a second objective.
        self._study = optuna.create_study(
            storage=storage,
            study_name=self._study_name(),
            directions=directions,
            load_if_exists=True,
        )
        self._recorded = [
            self._by_name[trial.user_attrs["configuration"]] for trial in self._study.trials
        ]

    def next_batch(self) -> list[Candidate]:
        """Choose the next configurations to try, and add their fits for every seed to the plan.

        Returns:
            An earlier run's trials, all at once, if they have not been taken up yet, and otherwise
            up to `search.batch` new ones. The list is empty once `search.trials` configurations, or
            all that there are, have been chosen.
        """
        trials_left = min(self._settings.trials, len(self._candidates)) - len(self._points)
        batch = self._recorded[len(self._points) :][:trials_left]
        if not batch:
            for _ in range(min(trials_left, self._settings.batch)):
                batch.append(self._suggest(batch))
        for candidate in batch:
            self._points[candidate] = [
                self._planner.add_point(
                    self._dataset_model,
                    candidate.allotment,
                    candidate.strategy,
                    candidate.recipe,
                    seed,
                )
                for seed in self._planner.config.sweep.seeds
            ]
        return batch

    def record_scores(self, batch: list[Candidate]) -> None:
        """Score trained candidates on the dev items, and add the new ones to Optuna's study.

        A candidate is a configuration of budget, strategy and recipe. One for which any seed's fit
        failed or has no finite scores is recorded as a failed trial.

        Args:
            batch: The result of `next_batch`, after its fits have been trained.
        """
        self._scorer.finish()
        for candidate in batch:
            self._dev_scores[candidate] = self._dev_score(candidate)
            if candidate not in self._recorded:
                self._study.add_trial(self._as_trial(candidate))
                self._recorded.append(candidate)

    def outcome(self) -> dict[str, Any]:
        """Choose the winner of the finished search, and score it on the holdout.

        With `search.max_cost`, the winner is the best on the dev items. Without it, it is the
        cheapest whose dev score is within the metric's tolerance of the best. The holdout is the
        items that were set aside for the winner alone.

        Returns:
            The search's entry in summary.json, with all `trials`, the winner as `best`, and its
            `dev` and `holdout` scores. If all trials failed, those three are None.
        """
        settings = self._settings
        losses = {
            candidate: -self._metric.sign * score
            for candidate, score in self._dev_scores.items()
            if not math.isnan(score)
        }
        front = _pareto_front(losses)
        tolerance = 0.0
        if not settings.max_cost:
            tolerance = self._planner.plan.settings.analysis.tolerances[settings.metric]
        good_enough = [
            candidate for candidate in front if losses[candidate] <= losses[front[-1]] + tolerance
        ]
        winner = good_enough[0] if good_enough else None
        return {
            "dataset": self._dataset_model.data.name,
            "model": self._dataset_model.checkpoint.name,
            "metric": settings.metric,
            "max_cost": settings.max_cost,
            "configurations": len(self._candidates),
            "trials": [
                vars(self._as_arm(candidate))
                | {"dev": None if math.isnan(score) else score, "on_front": candidate in front}
                for candidate, score in self._dev_scores.items()
            ],
            "best": vars(self._as_arm(winner)) if winner else None,
            "dev": self._dev_scores[winner] if winner else None,
            "holdout": self._holdout_estimate(winner) if winner else None,
        }

    def _study_name(self) -> str:
        """Name the Optuna study after the dataset, the model and a hash of the search's inputs.

        So anything that would change a stored trial's score starts another study, while more
        `search.trials` go on with the same one.
        """
        planner = self._planner
        config = planner.config
        dataset_model = self._dataset_model
        purchases = [
            planner.purchase(dataset_model.data.name, candidate.allotment, seed).digest
            for candidate in self._candidates
            for seed in config.sweep.seeds
        ]
        costs = [candidate.cost for candidate in self._candidates]
        identity = digest(
            [
                list(self._by_name),
                purchases,
                dataset_model.data.digest,
                dataset_model.revision,
                vars(dataset_model.head),
            ],
            *dataset_model.init.key_parts(),
            [planner.precision, config.training.max_length, costs],
            [self._settings.model_dump(exclude={"trials"}), config.select.model_dump()],
        )
        return f"{dataset_model.data.name} {dataset_model.checkpoint.name} {identity[:8]}"

    def _suggest(self, pending: list[Candidate]) -> Candidate:
        """Choose one configuration that has not been tried, at random or by Optuna's TPE sampler.

        It is at random if `search.sampler` says so, or if no axis has a choice. A position from TPE
        may be tried already or over the cost cap, so the nearest untried candidate is taken. The
        choice is seeded by `search.seed` and the trial's number, and is not recorded.

        Args:
            pending: The candidates that are in the current batch already, which are not chosen
                again.
        """
        untried = [
            candidate
            for candidate in self._candidates
            if candidate not in self._points and candidate not in pending
        ]
        trial_number = len(self._points) + len(pending)
        seed = int(digest(self._settings.seed, trial_number)[:7], 16)
        if self._settings.sampler == "random" or not self._axes:
            return untried[np.random.default_rng(seed).integers(len(untried))]
        sampler = optuna.samplers.TPESampler(
            seed=seed, multivariate=True, n_startup_trials=_RANDOM_STARTUP_TRIALS
        )
        scratch_study = optuna.create_study(directions=self._study.directions, sampler=sampler)
        scratch_study.add_trials([self._as_trial(candidate) for candidate in self._dev_scores])
        suggested = scratch_study.ask(self._axes).params

        def squared_distance(candidate: Candidate) -> float:
            """Return a candidate's squared distance from TPE's position, with axes scaled to 1."""
            return sum(
                ((candidate.position[axis] - suggested[axis]) / distribution.high) ** 2
                for axis, distribution in self._axes.items()
            )

        return min(untried, key=squared_distance)

    def _as_trial(self, candidate: Candidate) -> FrozenTrial:
        """Build the Optuna trial for a configuration that has been scored, without storing it.

        Returns:
            A trial whose values are the dev score and, if there is no cost cap, the cost. If the
            score is NaN, it is a failed trial without values.
        """
        score = self._dev_scores[candidate]
        has_failed = math.isnan(score)
        objectives = [score, candidate.cost][: len(self._study.directions)]
        return create_trial(
            state=TrialState.FAIL if has_failed else TrialState.COMPLETE,
            values=None if has_failed else objectives,
            params=candidate.position,
            distributions=self._axes,
            user_attrs={"configuration": candidate.name, "cost": candidate.cost},
        )

    def _dev_score(self, candidate: Candidate) -> float:
        """Score a trained configuration by the search's metric, on the dev items of all seeds.

        It is against all human labels: the labels that it bought would reward a high k for nothing.

        Returns:
            The mean over seeds, weighted by their numbers of dev items, in the metric's own unit
            and direction. It is NaN if any seed's fit is missing or has logits that are not finite.
        """
        scores_by_seed = self._item_scores(candidate, Role.DEV)
        if not scores_by_seed:
            return math.nan
        values = [self._metric.score(item_scores) for item_scores in scores_by_seed]
        items = [len(item_scores["row"]) for item_scores in scores_by_seed]
        return float(np.average(values, weights=items))

    def _item_scores(self, candidate: Candidate, role: Role) -> list[dict[str, np.ndarray]] | None:
        """Score a configuration's stored fits item by item, at their chosen epoch and temperature.

        Args:
            candidate: A budget, strategy and recipe that has been trained under every seed.
            role: Which held-out items to score, such as the dev or the holdout ones.

        Returns:
            For each seed, the columns of `score_items`, with an entry per item. It is None if any
            seed's fit is missing or has logits that are not finite, which a mean over the others
            would hide.
        """
        scorer = self._scorer
        scores_by_seed = []
        for point in self._points[candidate]:
            scored = scorer.scored.get(point)
            if not scored or not scored.scores.per_item:
                return None
            fit = FitLogits.from_bytes(scorer.store.read_fits([point.key])[point.key])
            inputs = scorer.scoring_input(point, fit.held_logits)
            epoch_from_end = scored.row["epoch"] - point.recipe.epochs - 1
            temperature = scored.row["temperature"]
            scores_by_seed.append(score_items(inputs, epoch_from_end, temperature, role))
        return scores_by_seed

    def _holdout_estimate(self, candidate: Candidate) -> dict[str, float]:
        """Score a configuration by the search's metric, on the items set aside for the winner.

        Args:
            candidate: A budget, strategy and recipe whose fits succeeded under every seed.

        Returns:
            The `estimate` over all seeds, the `low` and `high` ends of its 95% interval, and the
            number of holdout `items`.
        """
        metric = self._metric
        scores_by_seed = self._item_scores(candidate, Role.HOLDOUT)
        assert scores_by_seed
        seeds = [point.seed for point in self._points[candidate]]
        groups = self._planner.splits[self._dataset_model.data.name].groups
        observations = Observations.from_fits(metric, [scores_by_seed], seeds, groups)
        scores = score_arms(observations, metric.key)
        mean = float(scores.estimate[0])
        margin = float(score_margins(scores)[0])
        estimate = Estimate(mean, metric.clip(mean - margin), metric.clip(mean + margin))
        return vars(estimate) | {"items": len(scores_by_seed[0]["row"])}

    def _as_arm(self, candidate: Candidate) -> Arm:
        """Describe a tried configuration by what it bought and how it was trained, without scores.

        Returns:
            An `Arm` with its policy, k, cost, strategy and recipe, and its numbers of training and
            dev items (rounded) and labels, as means over seeds.
        """
        points = self._points[candidate]
        purchases = [self._planner.plan.purchases[point.purchase] for point in points]
        items = np.mean([purchase.label_statistics["items"] for purchase in purchases])
        labels = np.mean([purchase.label_statistics["labels"] for purchase in purchases])
        return Arm(
            policy=points[0].policy,
            k=points[0].k,
            items=round(float(items)),
            labels=float(labels),
            cost=candidate.cost,
            strategy=candidate.strategy,
            recipe=str(candidate.recipe),
        )


def _pareto_front(losses: dict[Candidate, float]) -> list[Candidate]:
    """List, from the cheapest up, the candidates whose loss is lower than every cheaper one's.

    Args:
        losses: Each candidate's dev score, signed so that lower is better.

    Returns:
        Those candidates, so the last has the lowest loss. Of equally dear ones, only the best can
        be listed. It is empty if `losses` is.
    """
    front: list[Candidate] = []
    for candidate in sorted(losses, key=lambda candidate: (candidate.cost, losses[candidate])):
        if not front or losses[candidate] < losses[front[-1]]:
            front.append(candidate)
    return front
