"""What `gap` returns."""

import json
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.artifacts.corpus import Corpus, Part
from budgetsweep.artifacts.effort import TaskTime
from budgetsweep.artifacts.scores import GAPS, corrected_t_test, interval, t_test
from budgetsweep.artifacts.splitting import GroupSplitter

REPORT_FILES = (
    "gaps.json",
    "gaps.csv",
    "repeats.csv",
    "pvi.csv",
    "report.html",
    *(f"figures/{name}.{kind}" for name in ("gaps", "task-time") for kind in ("png", "pdf")),
)
GIVEAWAYS = 10
_TEST_COLUMNS = (
    *("first", "second", "metric", "difference", "t", "df", "p"),
    *("corrected_t", "corrected_df", "corrected_p"),
)


class Gaps:
    """Scores are in points, and information in bits."""

    def __init__(
        self,
        corpus: Corpus,
        dealers: list[GroupSplitter],
        model: str,
        finetuned: bool,
        repeats: pd.DataFrame,
        items: pd.DataFrame,
        times: dict[str, TaskTime],
    ) -> None:
        self._corpus, self._items, self._times = corpus, items, times
        self._parts = {part.data.name: part for part in corpus.parts}
        self._dealers = dict(zip(self._parts, dealers, strict=True))
        self.model, self.finetuned = model, finetuned
        self.repeats = repeats
        """A row per training set, test set and repeat."""
        self.notes = [note for dealer in dealers for note in dealer.notes] + self._cautions()

    def __repr__(self) -> str:
        return f"<Gaps of {', '.join(self._parts)}, by {self.model}>"

    @cached_property
    def datasets(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "synthetic": part.data.synthetic,
                "items": len(part.data),
                "visible": list(part.visible),
                "seconds_per_item": self._times[name].seconds if name in self._times else None,
            }
            for name, part in self._parts.items()
        ]

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """A row per training and test set: means, deviations and, for a set itself, intervals."""
        cells = self.repeats.drop(columns="repeat").groupby(["train", "test"], sort=False)
        table = cells.mean()
        for gap in GAPS:
            table[f"{gap}_sd"] = cells[gap].std()
            table[[f"{gap}_low", f"{gap}_high"]] = np.nan
            for name in self._resampled:
                ends = interval(self._own(name, gap), self._test_share(name))
                table.loc[(name, name), [f"{gap}_low", f"{gap}_high"]] = ends
        return table.assign(repeats=cells.accuracy.count()).reset_index()

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Two-tailed t-tests between datasets, on their own gaps and on their writers' times."""
        records = []
        for first, second in combinations(self._parts, 2):
            names = {"first": first, "second": second}
            for gap in GAPS if {first, second} <= set(self._resampled) else ():
                values = self._own(first, gap), self._own(second, gap)
                corrected = corrected_t_test(
                    *values, (self._test_share(first), self._test_share(second))
                )
                records.append({**names, "metric": gap, **t_test(*values), **corrected})
            times = [np.array(self._times[n].by_writer) for n in names.values() if n in self._times]
            if len(times) == 2 and min(map(len, times)) > 1:
                records.append({**names, "metric": "seconds_per_item", **t_test(*times)})
        return pd.DataFrame(records, columns=_TEST_COLUMNS)

    @cached_property
    def pvi(self) -> pd.DataFrame:
        """Each item's mean PVI over the repeats that tested it, those given away most first."""
        return pd.concat(map(self._pvi_of, self._corpus.parts), ignore_index=True)

    def to_json(self) -> dict[str, Any]:
        most = self.pvi.groupby("dataset", sort=False).head(GIVEAWAYS)
        tables = {"gaps": self.gaps, "tests": self.tests, "giveaways": most}
        return {
            "model": self.model,
            "finetuned": self.finetuned,
            "datasets": self.datasets,
            **{
                name: json.loads(table.to_json(orient="records", double_precision=15))
                for name, table in tables.items()
            },
            "notes": self.notes,
        }

    @cached_property
    def _resampled(self) -> list[str]:
        several = self.repeats["repeat"].max() > 0
        return [name for name, part in self._parts.items() if several and not part.data.splits]

    def _own(self, name: str, column: str) -> np.ndarray:
        rows = self.repeats
        return rows[column][(rows.train == name) & (rows.test == name)].to_numpy()

    def _test_share(self, name: str) -> float:
        """Of the items that can be tested at all, which a very large group cannot."""
        return float(self._own(name, "test_items").mean() / self._dealers[name].testable_items)

    def _pvi_of(self, part: Part) -> pd.DataFrame:
        items, data = self._items[self._items.index.isin(part.rows)], part.data
        items = items.sort_values("pvi_bits", ascending=False, kind="stable")
        rows = (items.index - part.rows[0]).tolist()
        about = {
            "dataset": data.name,
            "id": [data.ids[row] for row in rows],
            "text": [" | ".join(data.texts[name][row] for name in part.visible) for row in rows],
            "label": [self._corpus.classes[gold] for gold in self._corpus.gold[items.index]],
        }
        return pd.DataFrame(about).join(items.reset_index(drop=True))

    def _cautions(self) -> list[str]:
        notes, repeats = [], self.repeats["repeat"].max() + 1
        for cell in self.gaps.itertuples():
            if cell.repeats < repeats:
                notes.append(
                    f"In {repeats - cell.repeats} of {repeats} repeats, every item of {cell.test} "
                    f"shares a text with the training part of {cell.train}, so none was tested."
                )
            if cell.train == cell.test and cell.majority_accuracy_gap >= 5:
                notes.append(
                    f"{cell.train} is skewed: always answering its commonest class gives a gap of "
                    f"{cell.majority_accuracy_gap:.1f} points. Only the rest is an artifact."
                )
            if cell.train == cell.test and cell.v_information_bits < -0.02:
                notes.append(
                    f"{cell.train}: negative V-information means that the model overfits, so its "
                    "PVI values say little."
                )
        sizes = self.gaps.train_items
        if sizes.max() > 1.1 * sizes.min():
            notes.append("Training sizes differ, and more training items widen a gap.")
        return notes
