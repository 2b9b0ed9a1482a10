"""This module writes the per-item tables in batches: the paper's study has 36 million rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from budgetsweep.scoring.cartography import REGIONS
from budgetsweep.scoring.maps import DataMaps
from budgetsweep.scoring.study import Study

_POINT_COLUMNS = {
    "dataset": pa.string(),
    "model": pa.string(),
    "strategy": pa.string(),
    "recipe": pa.string(),
    "policy": pa.string(),
    "subset": pa.string(),
    "k": pa.int64(),
    "seed": pa.int64(),
    "key": pa.string(),
}
"""The columns of results.csv that every per-item table starts with, before `item`."""
_PVI_COLUMNS = {"pvi_bits": pa.float32(), "pvi_bits_at_k": pa.float32()}
_PREDICTION_COLUMNS = {"class": pa.string(), "probability": pa.float32()}
_CARTOGRAPHY_COLUMNS = {
    "gold": pa.string(),
    "confidence": pa.float32(),
    "variability": pa.float32(),
    "correctness": pa.float32(),
    "region": pa.string(),
}
_BATCH_ROWS = 200_000


class _PointRows(NamedTuple):
    """One point, which is a row of results.csv, adds these rows to a per-item table.

    Attributes:
        point: The point's row in its study's table.
        items: Each row's item, as its position in the dataset.
        values: For each of the table's further columns, a value per row.
    """

    point: int
    items: np.ndarray
    values: list[np.ndarray]


class _StudyRows(NamedTuple):
    """One study, which is a dataset and model's fits, adds these rows to a per-item table.

    Attributes:
        study: The study.
        points: Its points' rows, which are made only as they are written.
        categories: For each column whose values are numbers of names, those names.
    """

    study: Study
    points: Iterable[_PointRows]
    categories: Mapping[str, tuple[str, ...]]


def write_pvi(path: Path, studies: list[Study]) -> None:
    """Write pvi.parquet, with the pointwise V-information of each test item under each point.

    A point is a row of results.csv. An item's value is the bits by which the model predicts its
    labels better than a model without the input does.

    Args:
        path: The file to create or replace.
        studies: The scored points of each dataset and model. Points without per-item scores are
            left out.
    """
    _write_parquet(
        path, _PVI_COLUMNS, [_StudyRows(study, _pvi_rows(study), {}) for study in studies]
    )


def write_predictions(path: Path, studies: list[Study]) -> None:
    """Write predictions.parquet, with a calibrated probability per point, test item and class.

    A point is a row of results.csv: one budget, trained one way under one seed.

    Args:
        path: The file to create or replace.
        studies: The scored points of each dataset and model. Points without per-item scores are
            left out.
    """
    parts = [
        _StudyRows(study, _prediction_rows(study), {"class": study.data.classes})
        for study in studies
    ]
    _write_parquet(path, _PREDICTION_COLUMNS, parts)


def write_cartography(path: Path, studies: list[Study], maps: list[DataMaps]) -> None:
    """Write cartography.parquet, with each training item's place on each point's data map.

    A point is a row of results.csv. Its data map has, for each item, the model's confidence in the
    majority label over the epochs, how much that varied, how often it was right, and the region
    that follows: easy, ambiguous or hard.

    Args:
        path: The file to create or replace.
        studies: The scored points of each dataset and model.
        maps: Each study's data maps, in the same order. Points without a map are left out.
    """
    parts = []
    for study, study_maps in zip(studies, maps, strict=True):
        categories = {"gold": study.data.classes, "region": REGIONS}
        parts.append(_StudyRows(study, _cartography_rows(study, study_maps), categories))
    _write_parquet(path, _CARTOGRAPHY_COLUMNS, parts)


def _pvi_rows(study: Study) -> Iterator[_PointRows]:
    """Yield the rows of pvi.parquet for each point, or row of results.csv, with item scores.

    Args:
        study: The scored points of one dataset and model.

    Yields:
        The point's test items, and two arrays of their pointwise V-information in bits: against all
        of an item's human labels, and against only those that the point's budget bought.
    """
    for point, scores in enumerate(study.scores):
        if per_item := scores.per_item:
            values = [per_item["v_information_bits"], per_item["v_information_bits_at_k"]]
            yield _PointRows(point, per_item["row"], values)


def _prediction_rows(study: Study) -> Iterator[_PointRows]:
    """Yield the rows of predictions.parquet for each point, or row of results.csv, with scores.

    Args:
        study: The scored points of one dataset and model.

    Yields:
        A row for each of the point's test items and each class, with the class's number and its
        calibrated probability.
    """
    classes = np.arange(len(study.data.classes))
    for point, scores in enumerate(study.scores):
        if per_item := scores.per_item:
            items = per_item["row"]
            values = [np.tile(classes, len(items)), np.exp(per_item["log_probs"]).ravel()]
            yield _PointRows(point, np.repeat(items, len(classes)), values)


def _cartography_rows(study: Study, maps: DataMaps) -> Iterator[_PointRows]:
    """Yield the rows of cartography.parquet for each point, or row of results.csv, with a map.

    Args:
        study: The scored points of one dataset and model.
        maps: Its data maps, which put each point's training items into regions.

    Yields:
        The point's training items, and five arrays over them: the class number of the bought
        labels' majority, the confidence, variability and correctness over epochs, and the region's
        number.
    """
    for point, regions in sorted(maps.regions.items()):
        purchase = study.purchases[point]
        values = [purchase.gold[purchase.train_rows], *study.dynamics[point], regions]
        yield _PointRows(point, purchase.train_rows, values)


def _write_parquet(
    path: Path, columns: dict[str, pa.DataType], parts: Sequence[_StudyRows]
) -> None:
    """Write a per-item table as a Parquet file, a batch of rows at a time.

    Each row starts with the columns of results.csv that identify its fit, and its item's id.

    Args:
        path: The file to create or replace. Without any rows, it has only the schema.
        columns: The names and types of the further columns, in the order of the rows' values.
        parts: The rows of each dataset and model. Where a part has names for a column, such as the
            classes, they are written in place of the numbers.
    """
    schema = pa.schema(_POINT_COLUMNS | {"item": pa.string()} | columns)
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for study, point_rows, categories in parts:
            points = pa.Table.from_pandas(study.table[list(_POINT_COLUMNS)], preserve_index=False)
            for batch in _group_into_batches(point_rows):
                point_numbers, items, values = zip(*batch, strict=True)
                repeated = points.take(np.repeat(point_numbers, [len(part) for part in items]))
                arrays = [*repeated.columns, pa.array(study.data.ids).take(np.concatenate(items))]
                for name, values_by_point in zip(columns, zip(*values, strict=True), strict=True):
                    column = np.concatenate(values_by_point)
                    if name in categories:
                        arrays.append(pa.array(categories[name]).take(column))
                    else:
                        arrays.append(pa.array(column))
                writer.write_table(pa.table(arrays, names=schema.names).cast(schema))


def _group_into_batches(points: Iterable[_PointRows]) -> Iterator[list[_PointRows]]:
    """Group a table's rows into batches of at least `_BATCH_ROWS`. The last may have fewer.

    Args:
        points: The rows of each fit, which are never split between batches.

    Yields:
        Lists of consecutive entries of `points`, none of them empty.
    """
    batch: list[_PointRows] = []
    rows = 0
    for point in points:
        batch.append(point)
        rows += len(point.items)
        if rows >= _BATCH_ROWS:
            yield batch
            batch = []
            rows = 0
    if batch:
        yield batch
