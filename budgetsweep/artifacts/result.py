"""`Gaps` is what `gap` returns: the gaps, the tests between datasets, and each item's PVI."""

import json
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.artifacts.corpus import Corpus, CorpusPart
from budgetsweep.artifacts.effort import WritingTime
from budgetsweep.artifacts.scores import (
    GAP_METRICS,
    corrected_interval,
    corrected_t_test,
    pooled_t_test,
)
from budgetsweep.artifacts.splitting import GroupSplitter

REPORT_FILES = (
    "gaps.json",
    "gaps.csv",
    "repeats.csv",
    "pvi.csv",
    "report.html",
    "figures/gaps.png",
    "figures/gaps.pdf",
    "figures/task-time.png",
    "figures/task-time.pdf",
)
"""All the files of a report that `gap` may write."""
GIVEAWAYS_PER_DATASET = 10
"""How many of the items with the highest PVI are shown."""
_T_TEST_COLUMNS = (
    "first",
    "second",
    "metric",
    "difference",
    "t",
    "df",
    "p",
    "corrected_t",
    "corrected_df",
    "corrected_p",
)
_SKEWED_MAJORITY_GAP_POINTS = 5
_OVERFIT_V_INFORMATION_BITS = -0.02
_UNEQUAL_TRAINING_SIZE_RATIO = 1.1


class Gaps:
    """Gaps say how much a partial input gives away in each dataset, as `gap` measured it.

    A gap is a classifier's score minus that of uniform guessing. Scores are in percentage points,
    and information is in bits.

    Args:
        corpus: The datasets.
        splitters: What split each of them.
        model: The encoder's name, or "tfidf".
        finetuned: Whether the encoder was fine-tuned.
        repeats: The scores, with a row for each training set, test set and repeat.
        item_pvi: `pvi_bits` and `times_tested` for each tested item, indexed by its corpus row.
        writing_times: How long an item took to write, by dataset name, where that is known.

    Attributes:
        model: As given.
        finetuned: As given.
        repeats: As given.
        notes: Sentences that warn of what limits these results.
    """

    def __init__(
        self,
        corpus: Corpus,
        splitters: list[GroupSplitter],
        model: str,
        finetuned: bool,
        repeats: pd.DataFrame,
        item_pvi: pd.DataFrame,
        writing_times: dict[str, WritingTime],
    ) -> None:
        self._corpus = corpus
        self._item_pvi = item_pvi
        self._writing_times = writing_times
        self._parts = {part.data.name: part for part in corpus.parts}
        self._splitters = dict(zip(self._parts, splitters, strict=True))
        self.model = model
        self.finetuned = finetuned
        self.repeats = repeats
        split_notes = [note for splitter in splitters for note in splitter.notes]
        self.notes = split_notes + self._list_warnings()

    def __repr__(self) -> str:
        """Name the datasets and the model, as in "<Gaps of demo, by tfidf>"."""
        return f"<Gaps of {', '.join(self._parts)}, by {self.model}>"

    @cached_property
    def datasets(self) -> list[dict[str, Any]]:
        """Each dataset's `name`, `synthetic`, `items`, `visible` fields and `seconds_per_item`.

        `items` is their number, and `visible` lists the text fields that the classifier saw.
        `seconds_per_item` is the time to write one, or None if it is not known.
        """
        seconds = {name: time.seconds for name, time in self._writing_times.items()}
        return [
            {
                "name": name,
                "synthetic": part.data.synthetic,
                "items": len(part.data),
                "visible": list(part.visible_fields),
                "seconds_per_item": seconds.get(name),
            }
            for name, part in self._parts.items()
        ]

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """A row for each training set and test set, with means and deviations over the repeats.

        A gap is a score's points above uniform guessing. `accuracy_gap` and `f1_gap` each have a
        standard deviation (`_sd`) and 95% bounds (`_low`, `_high`). The bounds are NaN unless a
        dataset is tested on itself in several random splits. `repeats` counts the splits that had
        an item to test.
        """
        by_pair = self.repeats.drop(columns="repeat").groupby(["train", "test"], sort=False)
        table = by_pair.mean()
        for metric in GAP_METRICS:
            bounds = [f"{metric}_low", f"{metric}_high"]
            table[f"{metric}_sd"] = by_pair[metric].std()
            table[bounds] = np.nan
            for name in self._resampled_names:
                values = self._within_dataset_values(name, metric)
                table.loc[(name, name), bounds] = corrected_interval(values, self._test_share(name))
        return table.assign(repeats=by_pair.accuracy.count()).reset_index()

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Two-tailed t-tests between datasets, on their own gaps and on their writers' times.

        The table has a row for each pair of datasets and each measure. Gaps (points above uniform
        guessing, in accuracy and macro F1) are compared if both had several random splits, by a
        plain test and by one corrected for the splits' overlap. Seconds per item are compared if
        both have two timed writers or more, by the plain test alone.
        """
        records = []
        for first, second in combinations(self._parts, 2):
            for test in self._compare_gaps(first, second) + self._compare_times(first, second):
                records.append({"first": first, "second": second, **test})
        return pd.DataFrame(records, columns=_T_TEST_COLUMNS)

    @cached_property
    def pvi(self) -> pd.DataFrame:
        """Each item's mean PVI over the repeats that tested it, by dataset and highest first.

        PVI (pointwise V-information) is how many bits better the model predicts an item's labels
        than the class shares do. The columns are `dataset`, `id`, the visible `text`, `label`,
        `pvi_bits` and `times_tested`.
        """
        return pd.concat(map(self._pvi_table, self._corpus.parts), ignore_index=True)

    def to_json(self) -> dict[str, Any]:
        """Convert the result to plain values, as `--json` prints them and gaps.json holds them.

        Returns:
            A dictionary in which tables are lists of rows, and missing numbers are None. Of the
            items, it has only each dataset's ten whose visible text tells most about their label,
            as `giveaways`.
        """
        giveaways = self.pvi.groupby("dataset", sort=False).head(GIVEAWAYS_PER_DATASET)
        return {
            "model": self.model,
            "finetuned": self.finetuned,
            "datasets": self.datasets,
            "gaps": _to_json_rows(self.gaps),
            "tests": _to_json_rows(self.tests),
            "giveaways": _to_json_rows(giveaways),
            "notes": self.notes,
        }

    @cached_property
    def _resampled_names(self) -> list[str]:
        """The names of the datasets that were split at random more than once."""
        has_several_repeats = self.repeats["repeat"].max() > 0
        if not has_several_repeats:
            return []
        return [name for name, part in self._parts.items() if not part.data.splits]

    def _within_dataset_values(self, name: str, column: str) -> np.ndarray:
        """Return a measure's value in each split in which a dataset was trained and tested on.

        Args:
            name: The dataset's name.
            column: A column of `repeats`, such as "accuracy_gap" or "test_items".
        """
        rows = self.repeats
        return rows[column][(rows.train == name) & (rows.test == name)].to_numpy()

    def _test_share(self, name: str) -> float:
        """Return the named dataset's mean test size, as a share of its items that can be tested.

        Items cannot be if shared texts tie them into a group with over 40% of the dataset.
        """
        mean_test_items = self._within_dataset_values(name, "test_items").mean()
        return float(mean_test_items / self._splitters[name].testable_items)

    def _compare_gaps(self, first: str, second: str) -> list[dict[str, Any]]:
        """Test whether two datasets differ in their gaps, which are points above uniform guessing.

        Args:
            first: One dataset's name.
            second: The other's.

        Returns:
            A record for accuracy and one for macro F1, each with `metric`, the first's mean minus
            the second's as `difference`, Student's t-test, and a t-test corrected for the splits'
            overlap. The list is empty unless both were split at random more than once.
        """
        if first not in self._resampled_names or second not in self._resampled_names:
            return []
        test_shares = (self._test_share(first), self._test_share(second))
        tests: list[dict[str, Any]] = []
        for metric in GAP_METRICS:
            first_gaps = self._within_dataset_values(first, metric)
            second_gaps = self._within_dataset_values(second, metric)
            plain = pooled_t_test(first_gaps, second_gaps)
            corrected = corrected_t_test(first_gaps, second_gaps, test_shares)
            tests.append({"metric": metric, **plain, **corrected})
        return tests

    def _compare_times(self, first: str, second: str) -> list[dict[str, Any]]:
        """Test whether two datasets' writers differ in their mean seconds per item.

        Args:
            first: One dataset's name.
            second: The other's.

        Returns:
            A list of one record, with `metric`, `difference`, and Student's `t`, `df` and `p`. It
            is empty unless each dataset has times for two writers or more.
        """
        if first not in self._writing_times or second not in self._writing_times:
            return []
        first_seconds = np.array(self._writing_times[first].seconds_by_writer)
        second_seconds = np.array(self._writing_times[second].seconds_by_writer)
        if min(len(first_seconds), len(second_seconds)) < 2:
            return []
        return [{"metric": "seconds_per_item", **pooled_t_test(first_seconds, second_seconds)}]

    def _pvi_table(self, part: CorpusPart) -> pd.DataFrame:
        """List one dataset's tested items, by how much the visible text tells of the label.

        Args:
            part: The dataset, with its place among all the items.

        Returns:
            A table with `dataset`, `id`, the visible `text`, the majority `label`, `times_tested`,
            and `pvi_bits`: how many bits better the model predicts the item than the class shares
            do.
        """
        data = part.data
        items = self._item_pvi[self._item_pvi.index.isin(part.rows)]
        items = items.sort_values("pvi_bits", ascending=False, kind="stable")
        rows = (items.index - part.rows[0]).tolist()
        columns = {
            "dataset": data.name,
            "id": [data.ids[row] for row in rows],
            "text": [
                " | ".join(data.texts[field][row] for field in part.visible_fields) for row in rows
            ],
            "label": [self._corpus.classes[gold] for gold in self._corpus.gold[items.index]],
        }
        return pd.DataFrame(columns).join(items.reset_index(drop=True))

    def _list_warnings(self) -> list[str]:
        """Write a sentence for each thing that limits the results. Nothing is logged.

        Returns:
            Warnings of splits in which shared texts left nothing to test, of a dataset whose
            commonest class beats guessing by 5 points or more, of one whose V-information is below
            −0.02 bits (overfitting), and of training sizes that differ by over 10%.
        """
        warnings = []
        repeats = self.repeats["repeat"].max() + 1
        for cell in self.gaps.itertuples():
            if cell.repeats < repeats:
                warnings.append(
                    f"In {repeats - cell.repeats} of {repeats} repeats, every item of {cell.test} "
                    f"shares a text with the training part of {cell.train}, so none was tested."
                )
            if cell.train != cell.test:
                continue
            if cell.majority_accuracy_gap >= _SKEWED_MAJORITY_GAP_POINTS:
                warnings.append(
                    f"{cell.train} is skewed: always answering its commonest class gives a gap of "
                    f"{cell.majority_accuracy_gap:.1f} points. Only the rest is an artifact."
                )
            if cell.v_information_bits < _OVERFIT_V_INFORMATION_BITS:
                warnings.append(
                    f"{cell.train}: negative V-information means that the model overfits, so its "
                    "PVI values say little."
                )
        sizes = self.gaps.train_items
        if sizes.max() > _UNEQUAL_TRAINING_SIZE_RATIO * sizes.min():
            warnings.append("Training sizes differ, and more training items widen a gap.")
        return warnings


def _to_json_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Convert a table to a dictionary of plain values for each row, with None for NaN."""
    return json.loads(table.to_json(orient="records", double_precision=15))
