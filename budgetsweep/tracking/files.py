"""This module gathers the files of an output that MLflow keeps as a run's artifacts."""

import io
from collections.abc import Container
from pathlib import Path

import pandas as pd
from pyarrow import parquet

from budgetsweep.data.annotations import Annotations
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store

_PER_ITEM_TABLES = ("pvi.parquet", "cartography.parquet")
_OTHER_TABLES = ("summary.json", "results.csv", "transitions.csv")


def write_result_files(store: Store, summary: Summary, folder: Path, with_texts: bool) -> None:
    """Copy an output's tables and PNG figures into a folder.

    Args:
        store: The output.
        summary: Its summary, which names the figures and the tables for a paper.
        folder: Where to put them. It need not exist.
        with_texts: Whether the items' texts may go there. They are then in items.parquet, by the
            ids that the per-item tables have. Otherwise the table of the lowest PVI is left out,
            and so are the ids if they are made of the texts.
    """
    names = [*_OTHER_TABLES, *_PER_ITEM_TABLES]
    names += [f"figures/{name}" for name in summary["figures"] if name.endswith(".png")]
    names += [
        f"tables/{name}" for name in summary["tables"] if with_texts or "lowest-pvi" not in name
    ]
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(store.read(name) or b"")
    datasets = Plan.load(store).datasets.values()
    if with_texts:
        tables = [texts_by_item(data) for data in datasets]
        pd.concat(tables).to_parquet(folder / "items.parquet", index=False)
    elif any(
        text and text in item
        for data in datasets
        for column in data.texts.values()
        for item, text in zip(data.ids, column, strict=True)
    ):
        for name in _PER_ITEM_TABLES:
            table = parquet.read_table(io.BytesIO((folder / name).read_bytes()))
            parquet.write_table(table.drop_columns("item"), folder / name)


def texts_by_item(data: Annotations, taken: Container[str] = ()) -> pd.DataFrame:
    """List a dataset's texts under the names that the per-item tables know its items by.

    Args:
        data: The dataset.
        taken: Further names that a column of texts must not have. It then gets "_text" after it.

    Returns:
        The columns `dataset` and `item`, and one for each text field.
    """
    table = pd.DataFrame({"dataset": data.name, "item": data.ids})
    for name, column in data.texts.items():
        table[f"{name}_text" if name in table or name in taken else name] = column
    return table
