"""Qualtrics: a row per person, under a row of questions and, in a CSV file, one of their ids."""

import re
from dataclasses import replace

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.readers.layouts.tools import survey
from budgetsweep.readers.layouts.tools._export import Export
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_OWN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration \(in seconds\)|finished|v\d+"
    r"|responseid|recipient.*|externalreference|location.*|distributionchannel|userlanguage"
)
_NOT_REAL = re.compile(r".*(preview|test|spam).*|1|2|8|9|12|17|40")
"""Values of Status, as words or as codes."""


def recognises(table: Table) -> bool:
    return table.has_columns("StartDate", "ResponseId") or (
        table.has_columns("V1") and table["V1"][0] == "ResponseID"
    )


def read(table: Table, spec: DataSource) -> Export:
    who = table.find_column("ResponseId") or table.require_column("V1", "layout")
    # Every file or sheet has these rows. An answer's id is R_ and letters.
    heading = table[who].mask_where(lambda name: not name.startswith("R_"))
    if heading.all():
        heading = table[who].mask_where(lambda name: "ImportId" in name or name == table[who][0])
    texts = {name: table[name][0] if heading[0] else "" for name in table.columns}
    table = table.take(np.flatnonzero(~heading))
    if status := table.find_column("Status") or table.find_column("V7"):
        unreal = table[status].mask_where(lambda value: _NOT_REAL.fullmatch(fold(value)))
        table = table.drop_rows(unreal, "preview, test or spam")
    columns = {n: column for n, column in table.columns.items() if not _OWN.fullmatch(fold(n))}
    return survey.transposed(replace(table, columns=columns), table[who], texts, spec)
