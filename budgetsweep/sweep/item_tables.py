"""This module reads an output's per-item tables back as data frames."""

import io
from collections.abc import Mapping
from typing import Any

import pandas as pd

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.scoring.cartography import REGIONS
from budgetsweep.store.store import Store
from budgetsweep.tracking.files import texts_by_item

_ONE_CURVE = ("dataset", "model", "strategy", "recipe")


def read_output_file(store: Store, name: str) -> io.BytesIO:
    """Open one of an output's result files.

    Args:
        store: The output.
        name: The file's name there.

    Returns:
        Its content.

    Raises:
        InputError: If it is missing.
    """
    content = store.read(name)
    if not content:
        raise InputError(f"{store.location_of(name)} is missing. `budgetsweep report` writes it.")
    return io.BytesIO(content)


def with_texts(table: pd.DataFrame, datasets: Mapping[str, Annotations]) -> pd.DataFrame:
    """Add the items' texts to a per-item table.

    Args:
        table: Rows with a `dataset`, which may be a tag's, and an `item` id.
        datasets: The sweep's data, by name.

    Returns:
        A copy with a column for each text field, named with "_text" after it if the table has such
        a column already. They are categorical, since every text comes once for each fit.
    """
    parts = []
    for data in datasets.values():
        for name in [f"{data.name}: {tag}" for tag in data.tags] or [data.name]:
            parts.append(texts_by_item(data, taken=table).assign(dataset=name))
    texts = pd.concat(parts)
    texts = texts.astype(dict.fromkeys(texts.columns.drop(["dataset", "item"]), "category"))
    return table.merge(texts, "left", ["dataset", "item"])


def count_moves(
    maps: pd.DataFrame, k_from: int, k_to: int, which: Mapping[str, Any]
) -> pd.DataFrame:
    """Count training items by their region at one k and at another, within each seed.

    Args:
        maps: Rows of cartography.parquet.
        k_from: The first number of labels per item.
        k_to: The second.
        which: The `dataset`, `model`, `strategy`, `recipe` and `seed` to count, as far as needed.

    Returns:
        The regions at `k_from` × those at `k_to`, added up over the seeds.

    Raises:
        InputError: If there are no maps for those values, or they leave a choice of anything but
            seeds.
    """
    if unknown := which.keys() - {*_ONE_CURVE, "seed"}:
        raise InputError(f"{min(unknown)} is not one of {', '.join(_ONE_CURVE)} and seed.")
    maps = maps[maps.k.notna() & (maps.subset == "all")]
    if maps.empty:
        raise InputError(
            "This sweep has no data maps at a fixed k on all items. They need sweep.k, and "
            "training.epochs of 2 or more."
        )
    for name in _ONE_CURVE if which.get("seed") is None else (*_ONE_CURVE, "seed"):
        choices = maps[name].unique().tolist()
        value = choices[0] if which.get(name) is None and len(choices) == 1 else which.get(name)
        if value not in choices:
            raise InputError(
                f"Choose {name}= from {', '.join(map(repr, choices))}, with data maps."
            )
        maps = maps[maps[name] == value]
    ks = sorted(map(int, maps.k.unique()))
    if k_from not in ks or k_to not in ks:
        raise InputError(f"Choose k_from and k_to from {', '.join(map(str, ks))}.")
    pairs = maps[maps.k == k_from].merge(maps[maps.k == k_to], on=["seed", "item"])
    matrix = pd.crosstab(pairs.region_x, pairs.region_y)
    matrix = matrix.reindex(index=REGIONS, columns=REGIONS, fill_value=0)
    return matrix.rename_axis(index=f"k = {k_from}", columns=f"k = {k_to}")
