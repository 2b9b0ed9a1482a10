"""This module reads a sweep's results from its output, and answers questions about them."""

import io
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from budgetsweep.config.schema import Config
from budgetsweep.errors import InputError
from budgetsweep.learners.devices import using_device
from budgetsweep.models.chosen import ChosenModel
from budgetsweep.orders.answer import Advice, Spend
from budgetsweep.scoring.recommendation import Recommendation
from budgetsweep.scoring.seeds import mean_over_seeds
from budgetsweep.settings import as_list
from budgetsweep.spreadsheet import unescape_formula
from budgetsweep.store.migrations import upgrade_summary
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.sweep.item_tables import count_moves, read_output_file, with_texts
from budgetsweep.sweep.orders import StudyAdvisor
from budgetsweep.tracking.mirror import MlflowMirror
from budgetsweep.tracking.target import TrackingTarget

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from budgetsweep.models.exporting import ExportedModel
    from budgetsweep.sweep.plotting import SweepPlots

log = logging.getLogger(__name__)

_TEXT_COLUMNS = (
    "dataset",
    "model",
    "policy",
    "key",
    "subset",
    "layers",
    "strategy",
    "recipe",
    "tag",
    "item",
)
_ARM_NAMES = ("dataset", "model", "strategy", "recipe", "policy", "subset")


class Result:
    """A result gives access to a sweep's tables, figures, advice and model. `run` returns one.

    Args:
        output: The folder or `s3://` address of a sweep that has been run.
        config: That sweep's config. Only an export on a strategy that needs annotators uses it.

    Attributes:
        output: That location.
        summary: The content of summary.json.

    Raises:
        InputError: If the location holds no sweep, or one without results yet.

    Examples:
        >>> import budgetsweep as bs
        >>> result = bs.Result("runs/sweep")
        >>> result.complete
        True
        >>> result.fits.groupby(["k", "subset"]).labels.mean().round().astype(int).to_dict()
        {(1, 'all'): 270, (3, '120'): 360, (3, '60'): 180, (3, 'all'): 810}
    """

    def __init__(self, output: str | Path, config: Config | None = None) -> None:
        self._config = config
        self._store = Store(str(output))
        self.output: str = self._store.location
        summary = self._store.read_json("summary.json")
        if summary is None:
            Plan.load(self._store)  # If there is no sweep at all, its error is the better one.
            raise InputError(f"{output} has no results yet. `budgetsweep report` writes them.")
        self.summary = cast(Summary, upgrade_summary(summary))
        latest_plan = self._store.run_state().get("plan")
        if latest_plan and latest_plan != self.summary["plan"]:
            log.warning("These results are from before the latest run's config or data.")
            self.summary["complete"] = False
        self._results_csv = self._store.read("results.csv")
        self._advisors: dict[tuple[str, str], StudyAdvisor] = {}

    def __repr__(self) -> str:
        """Show the output's location and its counts of fits."""
        return f"<Result {self.output}: {self.summary['fits']}>"

    def _repr_html_(self) -> str:
        """Show the answers and the mean scores in a notebook."""
        from budgetsweep.report.rendering import render

        fits = self.fits[self.fits.compared]
        axes = [name for name in _ARM_NAMES if fits[name].nunique() > 1] or ["policy"]
        own_metrics = self.summary["settings"].get("analysis", {}).get("metrics", ())
        columns = ["cost", "accuracy", "kl_nats_calibrated", *(one["name"] for one in own_metrics)]
        means = mean_over_seeds(fits, axes, columns)
        table = means.to_html(float_format="{:.3f}".format, max_rows=30, border=0)
        return render("notebook.html", summary=self.summary, output=self.output, table=table)

    @property
    def complete(self) -> bool:
        """Whether every planned fit was done when the results were written.

        It is false too if a later run has started with another config or other data.
        """
        return self.summary["complete"]

    @cached_property
    def fits(self) -> pd.DataFrame:
        """The table of results.csv, with a row for each point of the sweep.

        A point is one dataset (or tag), model, budget, strategy, recipe and seed.

        Raises:
            InputError: If the output has no such file.
        """
        if not self._results_csv:
            raise InputError(
                f"{self._store.location_of('results.csv')} is missing. `budgetsweep report` "
                "writes it."
            )
        return _read_csv(io.BytesIO(self._results_csv))

    @cached_property
    def pvi(self) -> pd.DataFrame:
        """The table of pvi.parquet with the texts: a row for each point and test item."""
        return with_texts(self._read_parquet("pvi.parquet"), Plan.load(self._store).datasets)

    @cached_property
    def cartography(self) -> pd.DataFrame:
        """The table of cartography.parquet with the texts: a row per point and training item."""
        return with_texts(
            self._read_parquet("cartography.parquet"), Plan.load(self._store).datasets
        )

    @cached_property
    def transitions(self) -> pd.DataFrame:
        """The table of transitions.csv, which counts items by their regions on two data maps."""
        return _read_csv(read_output_file(self._store, "transitions.csv"))

    def transition_matrix(self, k_from: int, k_to: int, **which: Any) -> pd.DataFrame:
        """Count the training items by their region on the data map at one k, and at another.

        Args:
            k_from: The first number of labels per item.
            k_to: The second.
            **which: The `dataset`, `model`, `strategy` and `recipe`, where the sweep has several.
                Without a `seed`, all seeds are added up.

        Returns:
            A row for each region at `k_from`, and a column for each at `k_to`.

        Raises:
            InputError: If there are no such maps, or a name is needed.
        """
        return count_moves(self._read_parquet("cartography.parquet"), k_from, k_to, which)

    def table(self, name: str) -> pd.DataFrame:
        """Read one of the tables for a paper.

        Args:
            name: Its name in tables/, such as "accuracy-range", or a metric for its scores.

        Returns:
            The table of its CSV file.

        Raises:
            InputError: If there is no such table.
        """
        return _read_csv(read_output_file(self._store, self._table_file(name, "csv")))

    def latex(self, name: str) -> str:
        """Read one of the tables for a paper as LaTeX.

        Args:
            name: Its name in tables/, such as "accuracy-range", or a metric for its scores.

        Returns:
            A `tabular` for the package booktabs.

        Raises:
            InputError: If there is no such table.
        """
        return read_output_file(self._store, self._table_file(name, "tex")).read().decode()

    @property
    def figures(self) -> dict[str, "Figure"]:
        """The report's figures as Matplotlib objects, by name, such as "accuracy"."""
        return self._plots.report_figures

    def plot(
        self,
        metric: str = "accuracy",
        dataset: str | None = None,
        model: str | Sequence[str] | None = None,
        strategy: str | Sequence[str] | None = None,
        recipe: str | Sequence[str] | None = None,
    ) -> "Figure":
        """Draw a score against k, with a curve for each model, strategy and recipe.

        Args:
            metric: A column of test scores, which may be one of your own metrics.
            dataset: The dataset's name, if the sweep has several.
            model: The models to show. The default is all.
            strategy: The strategies to show. The default is all.
            recipe: The recipes to show, as `fits` names them. The default is all.

        Returns:
            A Matplotlib figure, with bands of one standard error over seeds.

        Raises:
            InputError: If a name is unknown or needed, or no fit has a fixed k on all items.
        """
        which = {"model": model, "strategy": strategy, "recipe": recipe}
        return self._plots.curves(metric, dataset, which)

    def plot_maps(
        self,
        k: int | Sequence[int] = (),
        dataset: str | None = None,
        model: str | None = None,
        strategy: str | None = None,
        recipe: str | None = None,
        seed: int | None = None,
    ) -> "Figure":
        """Draw data maps side by side. What is left out is as in the report.

        Args:
            k: The numbers of labels per item to show.
            dataset: The dataset's name, if the sweep has several.
            model: The model's name, if the sweep has several.
            strategy: The strategy's name.
            recipe: The recipe, as `fits` names it.
            seed: The seed.

        Returns:
            A Matplotlib figure.

        Raises:
            InputError: If a name is unknown or needed, or there is no such map.
        """
        which = {"strategy": strategy, "recipe": recipe, "seed": seed}
        return self._plots.data_maps(dataset, model, as_list(k), which)

    def plot_transitions(self, k_from: int, k_to: int, **which: Any) -> "Figure":
        """Draw a `transition_matrix`.

        Args:
            k_from: The first number of labels per item.
            k_to: The second.
            **which: As for `transition_matrix`.

        Returns:
            A Matplotlib figure.
        """
        from budgetsweep.report.maps import draw_matrices

        heading = " · ".join(f"{name} {value}" for name, value in which.items())
        figure = draw_matrices({"": self.transition_matrix(k_from, k_to, **which)}, heading).figure
        assert figure
        return figure

    def order(
        self,
        total: float | None = None,
        dataset: str | None = None,
        model: str | None = None,
        **options: Any,
    ) -> Advice:
        """Work out what to buy with new money, going by this sweep's fine-tunes.

        Args:
            total: The money to spend. It may be left out if the config has exactly one total.
            dataset: The dataset's name, if the sweep has several.
            model: The model's name. The default is the dataset's best.
            **options: Options of `advise`, such as `label_cost` or `target`, which replace the
                config's.

        Returns:
            The advice. Print it for the sentence, or read its `order`.

        Raises:
            InputError: If an argument is not valid, or the sweep has no learning curve at a
                fixed k.

        Examples:
            >>> advice = Result("runs/sweep").order(500, label_cost=0.5)
            >>> advice.model, advice.budget
            ('encoder', 500.0)
        """
        return self._advisor_for(dataset, model).order(total, **options)

    def export(
        self,
        folder: str | Path,
        dataset: str | None = None,
        model: str | None = None,
        *,
        pool: Any = None,
        accept: bool = False,
        force: bool = False,
        onnx: bool = False,
        device: str | None = None,
        mlflow: bool = False,
    ) -> "ExportedModel":
        """Train the advised recipe on all but the test and dev items, and save the model.

        If the probe does better on the dev items, it is saved instead.

        Args:
            folder: Where to save the model.
            dataset: The dataset's name, if the sweep has several.
            model: The model's name. The default is the dataset's best.
            pool: Further items, as a path or a table, whose corrected machine labels are trained
                on too.
            accept: Whether to train on a pool that is clearly unlike the sweep's data.
            force: Whether to replace an earlier export in that folder.
            onnx: Whether to write model.onnx too.
            device: "cpu", "cuda" or a card such as "cuda:1". The default is a GPU if there is one.
            mlflow: Whether to log the model to the sweep's MLflow run too.

        Returns:
            The model's folder and its scores, and with `mlflow` its `model_uri`.

        Raises:
            InputError: If the folder is taken, the sweep has no usable fits, its model is gone, or
                the pool is unlike the data and is not accepted.
        """
        from budgetsweep.models.exporting import check_export
        from budgetsweep.sweep.exporting import export_sweep_model

        check_export(Path(folder), force, onnx)
        advisor = self._advisor_for(dataset, model)
        orders = self.summary["orders"]
        with using_device(device):
            exported = export_sweep_model(
                self._store, self._config, advisor, orders, Path(folder), pool, accept, force, onnx
            )
        if not mlflow:
            return exported
        target = TrackingTarget.of_output(self._store, self._config)
        return replace(
            exported, model_uri=MlflowMirror(target, self._store).log_model(exported.folder)
        )

    def winner(self, config: Config) -> ChosenModel:
        """Describe the best model of a sweep on one dataset, as a campaign would train it.

        Args:
            config: The sweep, for where its models are on this machine.

        Returns:
            The encoder, with its layer and recipe.

        Raises:
            InputError: If the sweep has several datasets, or no fits that have learnt anything.
        """
        advisor = self._advisor_for(None, None)
        names = list(self._store.manifest["models"])
        return advisor.as_chosen(config.models[names.index(advisor.study.model)].path, names)

    def recommend(
        self,
        metric: str = "kl_nats_calibrated",
        dataset: str | None = None,
        model: str | None = None,
    ) -> Recommendation:
        """Look up the cheapest budget that the sweep tried and that no other clearly beats.

        To beat it clearly is to be better significantly, and by more than the metric's tolerance.
        The answer is read from summary.json, and nothing is computed.

        Args:
            metric: The key of the metric that budgets are compared on.
            dataset: The dataset's name, if the sweep has several.
            model: The model's name, if the sweep has several.

        Returns:
            The comparison. Print it for the sentence, or read `recommended`, which is that budget,
            and `safe`, the cheapest that is shown to be within the tolerance of every more
            expensive one, or None.

        Raises:
            InputError: If the metric or a name is unknown, a name is needed, or no fit has
                finished.

        Examples:
            >>> recommendation = Result("runs/sweep").recommend("accuracy")
            >>> recommendation.metric, recommendation.recommended.strategy
            ('accuracy', 'distribution')
        """
        wanted = {"metric": metric, "dataset": dataset, "model": model}
        return Recommendation.from_json(self._select_entry(self.summary["recommendations"], wanted))

    def spend(
        self,
        total: float | None = None,
        metric: str = "kl_nats_calibrated",
        dataset: str | None = None,
        model: str | None = None,
    ) -> Spend:
        """Weigh more items against more labels per item, for someone who owns no labels yet.

        Args:
            total: The money to spend. It may be left out if the config has exactly one total.
            metric: The key of the metric to improve.
            dataset: The dataset's name, if the sweep has several.
            model: The model's name. The default is the dataset's best.

        Returns:
            The forecasts for several numbers of labels per item at that total, as `options`, and
            the one that is `recommended`.

        Raises:
            InputError: If the task has tags, the sweep has no learning curve, or a total or a name
                is needed or not valid.
        """
        return self._advisor_for(dataset, model).spend(total, metric)

    @cached_property
    def _plots(self) -> "SweepPlots":
        """What draws the figures. Its first use imports Matplotlib and scores the fits again."""
        from budgetsweep.sweep.plotting import SweepPlots

        return SweepPlots(self._store, self.summary)

    def _read_parquet(self, name: str) -> pd.DataFrame:
        """Read one of the output's per-item tables, with whole numbers under `k`."""
        return pd.read_parquet(read_output_file(self._store, name)).astype({"k": "Int64"})

    def _table_file(self, name: str, extension: str) -> str:
        """Return the path in the output of a table or a metric's table, or raise `InputError`."""
        files = self.summary["tables"]
        for file in (f"{name}.{extension}", f"scores-{name}.{extension}"):
            if file in files:
                return f"tables/{file}"
        if not files:
            raise InputError(f"{self.output} has no tables yet. `budgetsweep report` writes them.")
        names = dict.fromkeys(file.removeprefix("scores-").rpartition(".")[0] for file in files)
        raise InputError(f"Choose the table from {', '.join(map(repr, names))}.")

    def _advisor_for(self, dataset: str | None, model: str | None) -> StudyAdvisor:
        """Return the object that works out orders for a dataset and model, building it once.

        Building it reads and scores that pair's stored fits again.

        Args:
            dataset: The dataset's name, or None if the sweep has only one.
            model: The model's name, or None for the dataset's best.

        Raises:
            InputError: If a name is unknown, or is None where there is a choice, or the fits are
                gone.
        """
        # Of a multi-label task's studies, one stands for all, and is named after its tag too.
        studies = [
            study | {"dataset": study.get("whole") or study["dataset"]}
            for study in self.summary["studies"]
            if study.get("stands_for_all", True)
        ]
        best_studies = [
            study for study in studies if study.get("best") and dataset in (None, study["dataset"])
        ]
        if model is None and len(best_studies) == 1:
            model = best_studies[0]["model"]
        chosen = self._select_entry(studies, {"dataset": dataset, "model": model})
        names = chosen["dataset"], chosen["model"]
        if names not in self._advisors:
            self._advisors[names] = StudyAdvisor.from_store(
                self._store, chosen["dataset"], chosen["model"], self.summary
            )
        return self._advisors[names]

    def _select_entry(self, entries: list[Any], wanted: dict[str, Any]) -> Any:
        """Pick the first entry of a list in summary.json that has the wanted values.

        Args:
            entries: The entries, which are dicts, such as the summary's recommendations.
            wanted: The value that is wanted under each key. Keys narrow the entries in order. None
                is allowed only where the entries that are left all have the same value.

        Raises:
            InputError: If there are no entries, a value is in none of those left, or None leaves a
                choice. The message then lists the choices.
        """
        if not entries:
            raise InputError(f"{self.output} has no results: it needs finished fits.")
        for name, value in wanted.items():
            choices = list(dict.fromkeys(entry[name] for entry in entries))
            if value not in choices and (value is not None or len(choices) > 1):
                raise InputError(f"Choose {name}= from {', '.join(map(repr, choices))}.")
            entries = [entry for entry in entries if value in (None, entry[name])]
        return entries[0]


def _read_csv(file: io.BytesIO) -> pd.DataFrame:
    """Read a table that a sweep wrote, with names as text even where they look like numbers."""
    types = dict.fromkeys(_TEXT_COLUMNS, "str") | dict.fromkeys(
        ("k", "epoch", "max_length"), "Int64"
    )
    table = pd.read_csv(file, dtype=types, keep_default_na=False, na_values="")
    for name in table.select_dtypes("str"):
        table[name] = table[name].map(unescape_formula, na_action="ignore").astype("str")
    return table
