"""This module reads the texts of `label --texts`, and gives them a model's corrected labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.campaign.answering import corrected_machine_table
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machine_answers import text_keys
from budgetsweep.data.labels import LabelTable
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.models.inputs import read_inputs
from budgetsweep.models.predicting import UNSURE_COLUMN, text_column_names
from budgetsweep.orders.machine_evidence import MIN_ITEMS_WITH_BOTH_LABELS, count_items_with_both
from budgetsweep.readers.layouts.dialogues import keeps_lists_of_turns
from budgetsweep.readers.table import Table, concatenate_tables
from budgetsweep.readers.unlabelled import read_unlabelled_tables
from budgetsweep.spreadsheet import unescape_formula

_IS_UNSURE = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class NewTexts:
    """New texts are items to classify that are no part of a campaign.

    Args:
        log: The campaign's log.
        machine: The position of the language model that is to classify them.
        source: A file or a table of texts, or the output of `predict --accuracy`.
        reading: Its reading options.

    Attributes:
        texts: For each of the task's text fields, one text per row.
        sent_rows: The rows that go to the model: all that have a text, or only the unsure ones.

    Raises:
        InputError: If the model has not labelled the pilot, so that its labels cannot be corrected,
            or if the source cannot be read or is from `predict` without --accuracy.
    """

    def __init__(
        self, log: CampaignLog, machine: int, source: Any, reading: dict[str, Any]
    ) -> None:
        self._machine, self._name = machine, log.language_models[machine].name
        task = log.labelled()
        if count_items_with_both(task, self._name) < MIN_ITEMS_WITH_BOTH_LABELS:
            raise InputError(
                f'"{self._name}" must first label the pilot, with these instructions and classes, '
                "so that people's labels can correct it. Run `label` without --texts."
            )
        self._probability_columns = [f"p_{name}" for name in task.outcomes]
        fields = [*task.fields, *task.choices]
        tables, spec = read_unlabelled_tables(source, reading, fields)
        table = concatenate_tables(tables, ", ".join(spec.paths))
        if UNSURE_COLUMN in table.columns or self._probability_columns[0] in table.columns:
            self._table = self._read_predictions(table, fields)
            columns = dict(zip(fields, text_column_names(fields), strict=True))
            self.texts = [self._table[columns[name]].tolist() for name in task.texts]
            self.sent_rows = np.flatnonzero(self._table[UNSURE_COLUMN].fillna(False))
        else:
            facts = {
                "task": task.task,
                "classes": task.outcomes,
                "fields": fields,
                "turns_as_lines": not keeps_lists_of_turns(task),
            }
            with read_inputs(source, facts, reading) as inputs:
                [(ids, texts)] = inputs.chunks(len(inputs))
            by_field = dict(zip(fields, map(list, texts.values()), strict=True))
            self.texts = [by_field[name] for name in task.texts]
            self.sent_rows = np.flatnonzero([any(row) for row in zip(*self.texts, strict=True)])
            self._table = pd.DataFrame({"id": ids, "label": None})
            self._table[self._probability_columns] = np.nan
            self._table["source"] = None

    def classify(self, log: CampaignLog) -> pd.DataFrame:
        """Fill in the corrected labels of the rows that the model has answered.

        Args:
            log: The campaign's log, with the model's answers.

        Returns:
            A row for each of the source's, with `id`, `label`, a column `p_<class>` for each class,
            and `source`, which is "machine", "model" or empty. A file from `predict` keeps its
            other columns, and a row stays `unsure` if the machine gave it no label.
        """
        labelled = log.labelled().with_only_machines(self._name)
        keys = text_keys([[column[row] for row in self.sent_rows] for column in self.texts])
        labels = log.labels_of_model(self._machine, keys, labelled)
        items = replace(
            labelled.take([]),
            ids=tuple(map(str, range(len(keys)))),
            texts={},
            labels=LabelTable.from_machine(labels),
            groups=None,
            splits=None,
            drawn=None,
        )
        answers = corrected_machine_table(labelled, items)[labels.known]
        table, rows = self._table.copy(), self.sent_rows[labels.known]
        for name in answers.columns:
            table.loc[rows, name] = answers[name].to_numpy()
        table.loc[rows, "source"] = "machine"
        if UNSURE_COLUMN in table:
            table.loc[rows, UNSURE_COLUMN] = False
        return table

    def _read_predictions(self, table: Table, fields: list[str]) -> pd.DataFrame:
        """Read the output of `predict --accuracy`, with its numbers and truth values as such.

        Its column `flagged` is dropped, since that is by the model's threshold alone.
        """
        needed = [UNSURE_COLUMN, "label", *text_column_names(fields), *self._probability_columns]
        if missing := [name for name in needed if name not in table.columns]:
            raise InputError(
                f'{table.origin} looks like the output of `predict`, but lacks "{missing[0]}". Run '
                "`predict` with --accuracy and this campaign's model, or give the texts themselves."
            )
        frame = pd.DataFrame(
            {name: column.map(unescape_formula).cells() for name, column in table.columns.items()}
        ).drop(columns="flagged", errors="ignore")
        marks = frame[UNSURE_COLUMN].map(fold)
        if odd := set(marks) - {*_IS_UNSURE, ""}:
            raise InputError(
                f'{table.origin}: "{min(odd):.40}" in the column {UNSURE_COLUMN} is neither True '
                "nor False. Write one of those."
            )
        frame[UNSURE_COLUMN] = marks.map(_IS_UNSURE).astype("boolean")
        for name in self._probability_columns:
            frame[name] = pd.to_numeric(frame[name].str.replace(",", "."), errors="coerce")
        if "source" not in frame:
            frame["source"] = pd.Series("model", frame.index).where(marks != "")
        return frame
