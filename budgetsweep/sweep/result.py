"""A sweep's results, read from its output."""

import io
import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from budgetsweep.errors import InputError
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
    """What `run` returns. `Result(output)` opens an earlier sweep."""

    def __init__(self, output: str | Path) -> None:
        self._store = Store(str(output))
        self.output: str = self._store.location
        if (summary := self._store.read_json("summary.json")) is None:
            Plan.load(self._store)  # refuses a folder without a sweep
            raise InputError(f"{output} has no results yet. `budgetsweep report` writes them.")
        self.summary = cast(Summary, upgrade_summary(summary))
        latest = self._store.run_state().get("plan")
        if latest and latest != self.summary["plan"]:
            log.warning("These results are from before the latest run's config or data.")
            self.summary["complete"] = False
        self._table = self._store.read("results.csv")
        self._advisors: dict[tuple[str, str], StudyAdvisor] = {}

    def __repr__(self) -> str:
        return f"<Result {self.output}: {self.summary['fits']}>"

    @property
    def complete(self) -> bool:
        """Whether every planned fit is done."""
        return self.summary["complete"]

    @cached_property
    def fits(self) -> pd.DataFrame:
        """results.csv: a row per point of the sweep."""
        if not self._table:
            raise InputError(
                f"{self._store.location_of('results.csv')} is missing. `budgetsweep report` "
                "writes it."
            )
        types = dict.fromkeys(_TEXT_COLUMNS, "str") | {"k": "Int64", "epoch": "Int64"}
        return pd.read_csv(
            io.BytesIO(self._table),
            dtype=types,
            keep_default_na=False,
            na_values="",
        )

    def order(
        self,
        total: float | None = None,
        dataset: str | None = None,
        model: str | None = None,
        **options: Any,
    ) -> Advice:
        """What to buy with `total` of new money, by this sweep's fine-tunes.

        `options` are those of `advise`, such as `label_cost` or `target`, and replace the config's.
        """
        return self._advisor(dataset, model).order(total, **options)

    def export(
        self,
        folder: str | Path,
        dataset: str | None = None,
        model: str | None = None,
        *,
        pool: Any = None,
        force: bool = False,
    ) -> "ExportedModel":
        """Train the advised recipe on all but the test and dev items, and save it in `folder`.

        `pool` adds items with corrected machine labels, and `force` replaces an earlier export.
        """
        from budgetsweep.sweep.exporting import export_sweep_model

        advisor, orders = self._advisor(dataset, model), self.summary["orders"]
        return export_sweep_model(self._store, advisor, orders, Path(folder), pool, force)

    def _advisor(self, dataset: str | None, model: str | None) -> StudyAdvisor:
        """Without a model, the best of the dataset's."""
        # Of a multi-label task's studies, one stands for all, and is named after its tag too.
        studies = [
            own | {"dataset": own.get("whole") or own["dataset"]}
            for own in self.summary["studies"]
            if own.get("stands_for_all", True)
        ]
        best = [own for own in studies if own.get("best") and dataset in (None, own["dataset"])]
        model = best[0]["model"] if model is None and len(best) == 1 else model
        study = self._select_entry(studies, {"dataset": dataset, "model": model})
        names = study["dataset"], study["model"]
        if names not in self._advisors:
            self._advisors[names] = StudyAdvisor.from_store(self._store, *names, self.summary)
        return self._advisors[names]

    def recommend(
        self,
        metric: str = "kl_nats_calibrated",
        dataset: str | None = None,
        model: str | None = None,
    ) -> Recommendation:
        """The best of the replayed budgets. Name the dataset and model if there are several."""
        wanted = {"metric": metric, "dataset": dataset, "model": model}
        return Recommendation.from_json(self._select_entry(self.summary["recommendations"], wanted))

    def spend(
        self,
        total: float | None = None,
        metric: str = "kl_nats_calibrated",
        dataset: str | None = None,
        model: str | None = None,
    ) -> Spend:
        """More items or more labels, for someone who has this total and owns no labels."""
        return self._advisor(dataset, model).spend(total, metric)

    def _select_entry(self, entries: list[Any], wanted: dict[str, Any]) -> Any:
        if not entries:
            raise InputError(f"{self.output} has no results: it needs finished fits.")
        for name, value in wanted.items():
            known = list(dict.fromkeys(entry[name] for entry in entries))
            if value not in known and (value is not None or len(known) > 1):
                raise InputError(f"Choose {name}= from {', '.join(map(repr, known))}.")
            entries = [entry for entry in entries if value in (None, entry[name])]
        return entries[0]
