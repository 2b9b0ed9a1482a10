"""All scored points of one dataset and model, arranged for comparison."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from budgetsweep.budgets.purchases import Purchase
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.scoring.arms import Arm, Observations
from budgetsweep.scoring.cartography import TrainingDynamics
from budgetsweep.scoring.fit_scores import FitScores
from budgetsweep.scoring.metrics import FIT_METRICS, fit_metrics
from budgetsweep.scoring.seeds import seed_weights

CHOSEN_ON_DEV = "chosen on dev"
ARM_COLUMNS = ["policy", "subset", "strategy", "series"]
"""The columns that tell one arm from another. `series` is the recipe, or CHOSEN."""


@dataclass(frozen=True, eq=False)
class Study:
    """`table` has a row of results.csv per point; the lists run parallel to it."""

    data: Annotations
    model: str
    table: pd.DataFrame
    scores: list[FitScores]
    purchases: list[Purchase]
    prior: dict[int, FitScores]
    """Seed → the scores of a model that always predicts the class prior."""
    untouched: pd.DataFrame
    """The untouched model's scores by k and seed. Empty if its head is not trained."""
    choose_recipe: bool = False
    multi_label_data: Annotations | None = None
    """The multi-label task that `data` is a tag of."""

    @property
    def title(self) -> str:
        return f"{self.data.title} · {self.model}"

    @property
    def metrics(self) -> list[str]:
        """Those that budgets can be compared on."""
        return [metric.key for metric in fit_metrics(self.data.is_ordinal)]

    @cached_property
    def compared_rows(self) -> pd.DataFrame:
        """The rows behind curves and advice: every arm in it has the same seeds.

        Test folds differ by several points, so a mean over other seeds would look like an effect.
        """
        rows = self.table[self.table.chosen]
        rows = rows.assign(series=CHOSEN_ON_DEV if self.choose_recipe else rows.recipe)
        # An arm that broke down on one seed must not be judged on its lucky ones.
        rows = rows[
            rows.groupby(ARM_COLUMNS).accuracy.transform(lambda scores: scores.notna().all()) == 1
        ]
        if rows.empty:
            return rows.assign(weight=1.0)
        present = rows.groupby([*ARM_COLUMNS, "seed"], sort=False).size().unstack("seed").notna()
        # Arms with the most seeds come first. Keep all that can be kept on half of the seeds.
        common = present.iloc[np.argsort(-present.sum(axis=1).to_numpy(), kind="stable")].cummin()
        sizes = common.sum(axis=1).to_numpy()
        seeds = common.columns[common.iloc[np.flatnonzero(2 * sizes >= sizes[0])[-1]]]
        rows = rows[rows.seed.isin(seeds)]
        rows = rows[rows.groupby(ARM_COLUMNS).seed.transform("size") == len(seeds)]
        rows = rows.sort_values("seed", kind="stable")
        return rows.assign(weight=rows.seed.map(self._weights(rows.seed.drop_duplicates())))

    def _weights(self, seeds: pd.Series) -> dict[int, float]:
        tested = [self.groups[self.scores[row].per_item["row"]] for row in seeds.index]
        weights = seed_weights(np.concatenate(tested), np.repeat(seeds, list(map(len, tested))))
        return dict(zip(seeds, weights, strict=True))

    @cached_property
    def uniform_rows(self) -> pd.DataFrame:
        """The compared rows that make curves over k: uniform budgets on all items."""
        rows = self.compared_rows
        return rows[rows.k.notna() & (rows.subset == "all")].astype({"k": int})

    @cached_property
    def dynamics(self) -> dict[int, TrainingDynamics]:
        """By row, for the fits that give a data map."""
        return {row: fit.dynamics for row, fit in enumerate(self.scores) if fit.dynamics}

    @cached_property
    def arms(self) -> tuple[list[Arm], list[pd.Index]]:
        """Each arm, and its rows in seed order."""
        arms, members = [], []
        for (policy, _, strategy, recipe), rows in self.compared_rows.groupby(
            ARM_COLUMNS, sort=False
        ):
            k = rows.k.iloc[0]
            if self.choose_recipe:
                # Counted over all item subsets, which must share a name to form a learning curve.
                same = (self.compared_rows.policy == policy) & (
                    self.compared_rows.strategy == strategy
                )
                votes = self.compared_rows.recipe[same].value_counts()
                recipe = (
                    f"{votes.index[0]}; {CHOSEN_ON_DEV} in {votes.iloc[0]} of {votes.sum()} fits"
                )
            # Folds differ by an item or so. Rounding the items must not change the price of one.
            items = round(rows["items"].mean())
            labels, cost = items * rows[["labels", "cost"]].sum() / rows["items"].sum()
            k = None if pd.isna(k) else int(k)
            arms.append(Arm(policy, k, items, float(labels), float(cost), strategy, recipe))
            members.append(rows.index)
        return arms, members

    @cached_property
    def groups(self) -> np.ndarray:
        return Split(self.data).groups

    def observations(self, metric: str) -> Observations:
        """Gather every arm's results on the test items, and those of the class prior.

        Args:
            metric: The key of the metric that the arms are compared on.

        Returns:
            The observations, with a row for each of `arms`.
        """
        _, rows_by_arm = self.arms
        fits = [[self.scores[row].per_item for row in rows] for rows in rows_by_arm]
        seeds = self.table.seed[rows_by_arm[0]].tolist()
        prior = [self.prior[seed].per_item for seed in seeds]
        return Observations.from_fits(FIT_METRICS[metric], fits, seeds, self.groups, prior)


def mark_chosen(table: pd.DataFrame, choose_recipe: bool) -> pd.Series:
    """Which rows count: all, or for each budget, strategy and seed the best recipe on dev.

    The choice is made within a seed, since one seed's dev items are another's test items.
    """
    if not choose_recipe:
        return pd.Series(True, index=table.index)
    ranked = table.sort_values(["diverged", "dev_criterion"], kind="stable")
    point = ["dataset", "model", "policy", "subset", "strategy", "seed"]
    return ~ranked.duplicated(point).reindex(table.index)
