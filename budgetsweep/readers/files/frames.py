"""Typed tables: Parquet, pandas and Hugging Face datasets."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from budgetsweep.errors import InputError
from budgetsweep.readers.files.content import check_unpacked
from budgetsweep.readers.files.grid import check_size
from budgetsweep.readers.files.records import distinct_columns, flatten
from budgetsweep.readers.limits import MAX_BYTES
from budgetsweep.readers.source import HUB_PREFIX
from budgetsweep.readers.table import Column, Table

_HUB_NAME = re.compile(
    r"(?:datasets/)?(?P<repo>[\w.-]+/[\w.-]+)(?:/(?P<subset>[^@:]+))?"
    r"(?:@(?P<revision>[^:]+))?(?::(?P<splits>.+))?"
)


def from_parquet(raw: bytes, origin: str) -> Table:
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(pa.BufferReader(raw))
        check_size(metadata.num_rows, origin)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_unpacked(sum(group.total_byte_size for group in groups), MAX_BYTES, origin)
        # A text that is stored once and used a million times stays stored once.
        flat = [field.path for field in metadata.schema if "." not in field.path]
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(raw), read_dictionary=flat)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{origin} is a damaged Parquet file ({error}). Copy it again.") from None
    return from_arrow(table, origin)


def from_arrow(table: pa.Table, origin: str) -> Table:
    check_size(table.num_rows, origin)
    columns = [
        part
        for name, cells in zip(table.column_names, table.columns, strict=True)
        for part in _columns(name, cells, origin)
    ]
    numbers = np.arange(1, table.num_rows + 1)
    return Table(
        origin, distinct_columns(columns, origin), numbers, class_names=_class_names(table.schema)
    )


def from_pandas(frame: Any, origin: str) -> Table:
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns: list[tuple[str, Column]] = []
    for name, series in frame.items():
        name = ".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        if series.dtype == object:
            # Arrow would refuse mixed types, and fill one row's mapping with another's keys.
            cells = series.where(series.notna(), None).tolist()
            columns += flatten(name, cells, origin)
        else:
            columns += _columns(name, pa.chunked_array(pa.array(series)), origin)
    return Table(origin, distinct_columns(columns, origin), np.arange(1, len(frame) + 1))


def from_datasets(dataset: Any, origin: str) -> list[Table]:
    """A table for a Dataset, or one for each split of a DatasetDict."""
    parts = dataset if isinstance(dataset, Mapping) else {origin: dataset}
    tables = []
    for name, part in parts.items():
        if not hasattr(part, "__len__"):
            raise InputError("A streaming dataset cannot be read. Load it with streaming=False.")
        # Slicing honours select, filter and shuffle, which `part.data` does not.
        rows = part.with_format("arrow")[:]
        rows = rows.replace_schema_metadata(part.features.arrow_schema.metadata)
        tables.append(from_arrow(rows, str(name)))
    return tables


def from_hub(entry: str) -> list[Table]:
    """`hf://owner/name[/subset][@revision][:split+split]`. The default split is train."""
    if not (parts := _HUB_NAME.fullmatch(entry.removeprefix(HUB_PREFIX))):
        raise InputError(
            f"{entry} is not a Hub dataset. Write hf://owner/name, or in full "
            "hf://owner/name/subset@revision:split."
        )
    import datasets

    splits = (parts["splits"] or "train").split("+")
    try:
        loaded = datasets.load_dataset(
            parts["repo"], parts["subset"], revision=parts["revision"], split=splits
        )
    except Exception as error:  # network, login and lookup failures share no base class
        raise InputError(
            f"{entry} could not be loaded: {error}\nCheck the name, which is written "
            "hf://owner/name/subset:split, and the connection; or download it and give its files."
        ) from None
    named = {
        f"{HUB_PREFIX}{parts['repo']}:{s}": part for s, part in zip(splits, loaded, strict=True)
    }
    return from_datasets(named, entry)


def _columns(name: str, cells: pa.ChunkedArray, origin: str) -> Iterator[tuple[str, Column]]:
    if pa.types.is_dictionary(cells.type):
        merged = cells.combine_chunks()
        values = Column.from_cells([*merged.dictionary.to_pylist(), None])
        codes = merged.indices.cast(pa.int32()).fill_null(len(merged.dictionary)).to_numpy()
        yield name, values.take(codes)
    else:
        yield from flatten(name, cells.to_pylist(maps_as_pydicts="lossy"), origin)


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """ClassLabel names, which `datasets` keeps in the schema, also of the Parquet it writes."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
    except (KeyError, ValueError, TypeError):
        return {}
    found = {}
    for name, feature in features.items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if inner.get("_type") == "ClassLabel":
            found[name] = inner["names"]
    return found
