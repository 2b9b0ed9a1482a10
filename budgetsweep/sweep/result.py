"""This module reads a sweep's results from its output, and answers questions about them."""

import io
import logging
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
from budgetsweep.store.migrations import upgrade_summary
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.sweep.orders import StudyAdvisor

if TYPE_CHECKING:
    from budgetsweep.models.exporting import ExportedModel

log = logging.getLogger(__name__)

_TEXT_COLUMNS = ("dataset", "model", "policy", "key", "subset", "layers")


class Result:
    """A result gives access to a sweep's tables, advice and model. `run` returns one.

    Args:
        output: The folder or `s3://` address of a sweep that has been run.

    Attributes:
        output: That location.
        summary: The content of summary.json.

    Raises:
        InputError: If the location holds no sweep, or one without results yet.

    Example:
        >>> import budgetsweep as bs
        >>> result = bs.Result("runs/sweep")
        >>> result.complete
        True
        >>> result.fits.groupby(["k", "subset"]).labels.mean().round().astype(int).to_dict()
        {(1, 'all'): 270, (3, '120'): 360, (3, '60'): 180, (3, 'all'): 810}
    """

    def __init__(self, output: str | Path) -> None:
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
        types = dict.fromkeys(_TEXT_COLUMNS, "str") | {"k": "Int64", "epoch": "Int64"}
        return pd.read_csv(
            io.BytesIO(self._results_csv), dtype=types, keep_default_na=False, na_values=""
        )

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

        Example:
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

        Returns:
            The model's folder and its scores.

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
            return export_sweep_model(
                self._store, advisor, orders, Path(folder), pool, accept, force, onnx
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
            and `safe`, the cheapest that is shown to be within the tolerance of every dearer one,
            or None.

        Raises:
            InputError: If the metric or a name is unknown, a name is needed, or no fit has
                finished.

        Example:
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
