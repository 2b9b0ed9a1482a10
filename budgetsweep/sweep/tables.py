"""The per-item tables, written a piece at a time: the paper's study has 36 million rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from budgetsweep.scoring.cartography import REGIONS
from budgetsweep.scoring.maps import DataMaps
from budgetsweep.scoring.study import Study

_POINT = pa.schema(
    [(name, pa.string()) for name in ("dataset", "model", "strategy", "recipe", "policy", "subset")]
    + [("k", pa.int64()), ("seed", pa.int64()), ("key", pa.string()), ("item", pa.string())]
)
_PVI = {"pvi_bits": pa.float32(), "pvi_bits_at_k": pa.float32()}
_PREDICTIONS = {"class": pa.string(), "probability": pa.float32()}
_MAP = {
    "gold": pa.string(),
    **dict.fromkeys(("confidence", "variability", "correctness"), pa.float32()),
    "region": pa.string(),
}
_PIECE_ROWS = 200_000

# A point's row in the study's table, the items concerned, and a value per column and item.
Piece = tuple[int, np.ndarray, list[np.ndarray]]


def write_pvi(path: Path, studies: list[Study]) -> None:
    def pieces(study: Study) -> Iterator[Piece]:
        for row, scores in enumerate(study.scores):
            if test := scores.per_item:
                yield (
                    row,
                    test["row"],
                    [test["v_information_bits"], test["v_information_bits_at_k"]],
                )

    _write_parquet(path, _PVI, [(study, pieces(study), {}) for study in studies])


def write_predictions(path: Path, studies: list[Study]) -> None:
    def pieces(study: Study) -> Iterator[Piece]:
        classes = np.arange(len(study.data.classes))
        for row, scores in enumerate(study.scores):
            if test := scores.per_item:
                items, chances = test["row"], np.exp(test["log_probs"]).ravel()
                yield row, np.repeat(items, len(classes)), [np.tile(classes, len(items)), chances]

    _write_parquet(path, _PREDICTIONS, [(s, pieces(s), {"class": s.data.classes}) for s in studies])


def write_cartography(path: Path, studies: list[Study], maps: list[DataMaps]) -> None:
    def pieces(study: Study, found: DataMaps) -> Iterator[Piece]:
        for row, regions in sorted(found.regions.items()):
            purchase, dynamics = study.purchases[row], study.dynamics[row]
            yield row, purchase.train_rows, [purchase.gold[purchase.train_rows], *dynamics, regions]

    parts = [
        (study, pieces(study, found), {"gold": study.data.classes, "region": REGIONS})
        for study, found in zip(studies, maps, strict=True)
    ]
    _write_parquet(path, _MAP, parts)


def _write_parquet(
    path: Path,
    columns: dict[str, pa.DataType],
    parts: Sequence[tuple[Study, Iterable[Piece], Mapping[str, tuple[str, ...]]]],
) -> None:
    schema = pa.schema([*_POINT, *columns.items()])
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for study, pieces, names in parts:
            points = pa.Table.from_pandas(study.table[_POINT.names[:-1]], preserve_index=False)
            for batch in _batches(pieces):
                rows, items, values = zip(*batch, strict=True)
                table = points.take(np.repeat(rows, [len(part) for part in items]))
                arrays = [*table.columns, pa.array(study.data.ids).take(np.concatenate(items))]
                for name, column in zip(columns, zip(*values, strict=True), strict=True):
                    joined = np.concatenate(column)
                    arrays.append(
                        pa.array(names[name]).take(joined) if name in names else pa.array(joined)
                    )
                writer.write_table(pa.table(arrays, names=schema.names).cast(schema))


def _batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece[1])
        if size >= _PIECE_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
