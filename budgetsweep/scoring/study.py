"""This module arranges the scored fits of one dataset and model for a comparison of budgets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.budgets.purchases import Purchase
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.scoring.arms import Arm, Observations
from budgetsweep.scoring.cartography import TrainingDynamics
from budgetsweep.scoring.comparison import score_margins
from budgetsweep.scoring.fit_scores import FitScores
from budgetsweep.scoring.metric_types import FitMetric
from budgetsweep.scoring.metrics import FIT_METRICS, fit_metrics
from budgetsweep.scoring.scores import score_arms
from budgetsweep.scoring.seeds import seed_weights

CHOSEN_ON_DEV = "chosen on dev"
ARM_COLUMNS = ["policy", "subset", "strategy", "series"]
"""These columns tell one arm from another. `series` is the recipe, or `CHOSEN_ON_DEV`."""


@dataclass(frozen=True, eq=False)
class Study:
    """A study holds all scored points of a sweep for one dataset and one model.

    A point is one budget, trained one way under one seed. An arm is the same over all seeds.

    Attributes:
        data: The dataset, or one tag of it.
        model: The model's name.
        table: A row of results.csv for each point, numbered from 0.
        scores: Each row's scores.
        purchases: Each row's bought labels.
        prior: For each seed, the scores of a model that always predicts the class prior.
        untouched: The scores of the model without fine-tuning, by k and seed. It is empty if that
            model's head is not trained.
        choose_recipe: Whether each seed counts only its best recipe on dev.
        multi_label_data: The multi-label task that `data` is a tag of, if it is one.
        definitions: The metrics that fits are scored on, by key, with the user's own.
        recipes: The hyperparameters behind each value of the table's `recipe`.
        search: The trials and the winner of a search, as in summary.json, or None.
    """

    data: Annotations
    model: str
    table: pd.DataFrame
    scores: list[FitScores]
    purchases: list[Purchase]
    prior: dict[int, FitScores]
    untouched: pd.DataFrame
    choose_recipe: bool = False
    multi_label_data: Annotations | None = None
    definitions: Mapping[str, FitMetric] = field(default_factory=FIT_METRICS.copy)
    recipes: Mapping[str, Any] = field(default_factory=dict)
    search: dict[str, Any] | None = None

    @property
    def title(self) -> str:
        """The heading "dataset · model", for the fits of that dataset and that model."""
        return f"{self.data.title} · {self.model}"

    @cached_property
    def metrics(self) -> list[str]:
        """The keys of the metrics that budgets can be compared on, for this dataset's classes.

        Those that need classes on a scale are left out unless the dataset has one, and the user's
        own unless every compared test item has a score.
        """
        fits = [self.scores[row] for row in self.compared_rows.index] + list(self.prior.values())
        return [metric.key for metric in fit_metrics(self.data.is_ordinal)] + [
            key
            for key in self.custom_metrics
            if all(np.isfinite(fit.per_item[key]).all() for fit in fits)
        ]

    @property
    def custom_metrics(self) -> list[str]:
        """The names of the user's own metrics."""
        return [key for key in self.definitions if key not in FIT_METRICS]

    @cached_property
    def compared_rows(self) -> pd.DataFrame:
        """The rows of results behind curves and advice, in which every arm has the same seeds.

        An arm is one budget, trained one way. Only rows marked `chosen` count. An arm is left out
        if any of its fits has no accuracy, or if it lacks one of the seeds that are compared. Test
        folds differ by several points, so a mean over other seeds would look like an effect.

        The rows are sorted by seed, and may be none. They have two added columns: `series`, which
        is the training settings or "chosen on dev", and the seed's `weight` by its test items.
        """
        rows = self.table[self.table.chosen]
        rows = rows.assign(series=CHOSEN_ON_DEV if self.choose_recipe else rows.recipe)
        # An arm that broke down on one seed must not be judged on its lucky ones.
        is_usable = rows.groupby(ARM_COLUMNS).accuracy.transform(
            lambda scores: scores.notna().all()
        )
        rows = rows[is_usable == 1]
        if rows.empty:
            return rows.assign(weight=1.0)
        seeds = _common_seeds(rows)
        rows = rows[rows.seed.isin(seeds)]
        rows = rows[rows.groupby(ARM_COLUMNS).seed.transform("size") == len(seeds)]
        rows = rows.sort_values("seed", kind="stable")
        weights = self._weights_by_seed(rows.seed.drop_duplicates())
        return rows.assign(weight=rows.seed.map(weights))

    def _weights_by_seed(self, seeds: pd.Series) -> dict[int, float]:
        """Weight each seed by the items that it tests, so that every test item counts equally.

        Args:
            seeds: The distinct seeds in rising order, each indexed by a row of `table` that has it.

        Returns:
            A weight by seed, with a mean of 1. Seeds that test the same item share its weight.
        """
        tested = [self.groups[self.scores[row].per_item["row"]] for row in seeds.index]
        weights = seed_weights(np.concatenate(tested), np.repeat(seeds, list(map(len, tested))))
        return dict(zip(seeds, weights, strict=True))

    @cached_property
    def uniform_rows(self) -> pd.DataFrame:
        """The rows of `compared_rows` whose budget is k labels on each of all the items.

        They make the curves over k. Other policies and subsets of the items are left out, and the
        column `k` is of integers.
        """
        rows = self.compared_rows
        return rows[rows.k.notna() & (rows.subset == "all")].astype({"k": int})

    @cached_property
    def dynamics(self) -> dict[int, TrainingDynamics]:
        """The training items' confidence, variability and correctness over epochs, by fit.

        The keys are rows of `table`. A fit is missing if it diverged to logits that are not finite,
        or has training logits of fewer than two epochs.
        """
        return {row: fit.dynamics for row, fit in enumerate(self.scores) if fit.dynamics}

    @cached_property
    def arms(self) -> tuple[list[Arm], list[pd.Index]]:
        """The compared arms, and for each one its rows of `table` in the order of the seeds.

        An arm is one budget, trained one way. Its items, labels and cost are means over seeds. The
        two lists are parallel.
        """
        arms, rows_by_arm = [], []
        groups = self.compared_rows.groupby(ARM_COLUMNS, sort=False)
        for (policy, _, strategy, recipe), rows in groups:
            if self.choose_recipe:
                recipe = self._describe_chosen_recipe(policy, strategy)
            # Folds differ by an item or so. Rounding the items must not change the price of one.
            items = round(rows["items"].mean())
            labels, cost = items * rows[["labels", "cost"]].sum() / rows["items"].sum()
            k = None if pd.isna(rows.k.iloc[0]) else int(rows.k.iloc[0])
            arms.append(Arm(policy, k, items, float(labels), float(cost), strategy, recipe))
            rows_by_arm.append(rows.index)
        return arms, rows_by_arm

    def _describe_chosen_recipe(self, policy: str, strategy: str) -> str:
        """Name the training settings that the dev items chose most often for one budget's fits.

        Args:
            policy: The name of the rule that bought the labels.
            strategy: The key of the rule that turned them into training targets.

        Returns:
            Words such as "top 1 layer; chosen on dev in 4 of 6 fits", counted over the compared
            fits of all seeds and all subsets of the items.
        """
        # It is counted over all item subsets, which must share a name to form a learning curve.
        rows = self.compared_rows
        wins = rows.recipe[(rows.policy == policy) & (rows.strategy == strategy)].value_counts()
        return f"{wins.index[0]}; {CHOSEN_ON_DEV} in {wins.iloc[0]} of {wins.sum()} fits"

    @cached_property
    def groups(self) -> np.ndarray:
        """Each item's group number. Items of a group, such as copies of a text, share a fold."""
        return Split(self.data).groups

    def observations(self, metric: str) -> Observations:
        """Gather every arm's results on the test items, and those of the class prior.

        An arm is one budget, trained one way. There must be at least one.

        Args:
            metric: The key of the metric that the arms are compared on.

        Returns:
            The values that the metric is computed from, with a row for each of `arms` and a column
            for each seed and each item that it tested.
        """
        _, rows_by_arm = self.arms
        fits = [[self.scores[row].per_item for row in rows] for rows in rows_by_arm]
        seeds = self.table.seed[rows_by_arm[0]].tolist()
        prior = [self.prior[seed].per_item for seed in seeds]
        return Observations.from_fits(self.definition(metric), fits, seeds, self.groups, prior)

    def definition(self, measure: str) -> FitMetric:
        """Look up how a column of test scores is computed.

        Args:
            measure: A metric's key, or another mean over test items, such as "accuracy_at_k".

        Returns:
            The metric. For any other measure it is one with that column, and no bounds unless it is
            an accuracy.
        """
        bounds = (0, 1) if measure == "accuracy_at_k" else (-np.inf, np.inf)
        other = replace(FIT_METRICS["kl_nats"], key=measure, bounds=bounds)
        return self.definitions.get(measure, other)

    def intervals(self, measure: str) -> pd.DataFrame:
        """Estimate every arm's score, with the 95% intervals that recommendations have.

        Args:
            measure: A column of test scores.

        Returns:
            The `estimate`, `low` and `high` of each arm that has a score for every test item,
            indexed by the arm's first row of `table`.
        """
        definition, observations = self.definition(measure), self.observations(measure)
        arms = np.flatnonzero(np.isfinite(observations.values).all(axis=1))
        first_rows = [self.arms[1][arm][0] for arm in arms]
        table = pd.DataFrame(np.nan, first_rows, ["estimate", "low", "high"])
        if first_rows:
            scores = score_arms(observations.select_arms(arms), definition)
            ends = scores.estimate + np.outer([0, -1, 1], score_margins(scores))
            table[:] = np.clip(ends.T, *definition.bounds)
        return table


def _common_seeds(rows: pd.DataFrame) -> pd.Index:
    """Choose the seeds to compare arms on, where some arms have no fit for some seeds.

    An arm is one budget, trained one way. Arms are taken in from the one with the most seeds down,
    for as long as the seeds that they all have are at least half of the first one's.

    Args:
        rows: At least one row of results, each a fit with its `seed` and the `ARM_COLUMNS`.

    Returns:
        The seeds that all of the arms taken in have.
    """
    has_seed = rows.groupby([*ARM_COLUMNS, "seed"], sort=False).size().unstack("seed").notna()
    most_seeds_first = np.argsort(-has_seed.sum(axis=1).to_numpy(), kind="stable")
    is_shared = has_seed.iloc[most_seeds_first].cummin()
    shared_seeds = is_shared.sum(axis=1).to_numpy()
    last_arm = np.flatnonzero(2 * shared_seeds >= shared_seeds[0])[-1]
    return is_shared.columns[is_shared.iloc[last_arm]]


def mark_chosen(table: pd.DataFrame, choose_recipe: bool) -> pd.Series:
    """Mark the rows that count: all, or for each budget, strategy and seed the best recipe on dev.

    A strategy turns labels into targets, and a recipe is a fine-tune's hyperparameters. The choice
    is made within a seed, since one seed's dev items are another's test items.

    Args:
        table: The rows of results.csv. It is not changed.
        choose_recipe: Whether to mark only the recipe with the lowest `dev_criterion`, for each
            dataset and model. One that diverged comes last. If False, all rows are marked.

    Returns:
        A boolean for each row.
    """
    if not choose_recipe:
        return pd.Series(True, index=table.index)
    ranked = table.sort_values(["diverged", "dev_criterion"], kind="stable")
    all_but_recipe = ["dataset", "model", "policy", "subset", "strategy", "seed"]
    return ~ranked.duplicated(all_but_recipe).reindex(table.index)
