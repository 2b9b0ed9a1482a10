"""This module reads typed tables: Parquet files, pandas frames and Hugging Face datasets."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from budgetsweep.errors import InputError
from budgetsweep.readers.files.content import check_unpacked_size
from budgetsweep.readers.files.grid import check_row_count
from budgetsweep.readers.files.records import flatten, with_unique_names
from budgetsweep.readers.limits import MAX_BYTES
from budgetsweep.readers.source import HUB_PREFIX
from budgetsweep.readers.table import Column, Table

_HUB_NAME = re.compile(
    r"(?:datasets/)?(?P<repo>[\w.-]+/[\w.-]+)(?:/(?P<subset>[^@:]+))?"
    r"(?:@(?P<revision>[^:]+))?(?::(?P<splits>.+))?"
)


def from_parquet(raw: bytes, origin: str) -> Table:
    """Parse a Parquet file.

    Args:
        raw: The file's content.
        origin: Its name.

    Returns:
        Its rows.

    Raises:
        InputError: If the file is damaged, has over 50 million rows, or unpacks to over 2 GB.
    """
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(pa.BufferReader(raw))
        check_row_count(metadata.num_rows, origin)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_unpacked_size(sum(group.total_byte_size for group in groups), MAX_BYTES, origin)
        # A text that is stored once and used a million times stays stored once.
        flat_columns = [field.path for field in metadata.schema if "." not in field.path]
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(raw), read_dictionary=flat_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise _damaged_parquet_error(origin, error) from None
    return from_arrow(table, origin)


def parquet_blocks(path: Path, block_rows: int) -> Iterator[Table]:
    """Read a Parquet file block by block.

    Args:
        path: The file.
        block_rows: The most rows of a block.

    Yields:
        A table for each block.

    Raises:
        InputError: If the file is damaged.
    """
    import pyarrow.parquet

    rows_before = 0
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(block_rows, use_threads=False):
                table = from_arrow(pa.Table.from_batches([batch], file.schema_arrow), str(path))
                table.row_numbers += rows_before
                rows_before += len(table)
                yield table
    except (pa.ArrowException, OSError) as error:
        raise _damaged_parquet_error(str(path), error) from None


def _damaged_parquet_error(origin: str, cause: Exception) -> InputError:
    """Build, without raising it, the error for a Parquet file that Arrow cannot read."""
    return InputError(f"{origin} is a damaged Parquet file ({cause}). Copy it again.")


def from_arrow(table: pa.Table, origin: str) -> Table:
    """Convert an Arrow table into columns of text.

    Args:
        table: The rows. Each field of a struct becomes a column, unless the struct is named as
            holding labels, counts or shares.
        origin: What messages call the table.

    Returns:
        The table. A Hugging Face ClassLabel column keeps its numbers, and their names are in
        `class_names`.

    Raises:
        InputError: If there are too many rows or columns.
    """
    check_row_count(table.num_rows, origin)
    columns: list[tuple[str, Column]] = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        columns += _convert_arrow_column(name, cells, origin)
    return Table(
        origin,
        with_unique_names(columns, origin),
        row_numbers=np.arange(1, table.num_rows + 1),
        class_names=_read_class_names(table.schema),
    )


def from_pandas(frame: Any, origin: str) -> Table:
    """Convert a pandas DataFrame into columns of text.

    Args:
        frame: The rows, which are not changed. An index that has a name becomes a column, dots join
            the levels of a column's name, and a column of dictionaries is split by their keys.
        origin: What messages call the table.

    Returns:
        The table, with its rows numbered from 1.
    """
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
            columns += _convert_arrow_column(name, pa.chunked_array(pa.array(series)), origin)
    return Table(origin, with_unique_names(columns, origin), np.arange(1, len(frame) + 1))


def from_datasets(dataset: Any, origin: str) -> list[Table]:
    """Convert a Hugging Face dataset into columns of text.

    Args:
        dataset: A `datasets.Dataset`, or a mapping of splits such as a `DatasetDict`.
        origin: What messages call a single dataset. A split is called by its key.

    Returns:
        A table for the dataset, or one for each split.

    Raises:
        InputError: If the dataset is streamed.
    """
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
    """Load a dataset from the Hugging Face Hub, which downloads it unless it is cached.

    Args:
        entry: `hf://owner/name[/subset][@revision][:split+split]`. The default split is train.

    Returns:
        A table for each split.

    Raises:
        InputError: If the name is malformed, or the dataset cannot be loaded.
    """
    parts = _HUB_NAME.fullmatch(entry.removeprefix(HUB_PREFIX))
    if not parts:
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
    except Exception as error:  # Network, login and lookup failures share no base class.
        raise InputError(
            f"{entry} could not be loaded: {error}\nCheck the name, which is written "
            "hf://owner/name/subset:split, and the connection; or download it and give its files."
        ) from None
    prefix = f"{HUB_PREFIX}{parts['repo']}"
    by_origin = {f"{prefix}:{split}": rows for split, rows in zip(splits, loaded, strict=True)}
    return from_datasets(by_origin, entry)


def _convert_arrow_column(
    name: str, cells: pa.ChunkedArray, origin: str
) -> Iterator[tuple[str, Column]]:
    """Convert one Arrow column into one or more columns of text.

    Args:
        name: The column's name.
        cells: Its values. A null becomes a blank cell.
        origin: The file's name, for messages.

    Yields:
        Pairs of a name and a column. A struct gives one for each field, named `name.field`, unless
        its name says that it holds labels, counts or shares. Any other type gives one.
    """
    if pa.types.is_dictionary(cells.type):
        merged = cells.combine_chunks()
        values = Column.from_cells([*merged.dictionary.to_pylist(), None])
        codes = merged.indices.cast(pa.int32()).fill_null(len(merged.dictionary)).to_numpy()
        yield name, values.take(codes)
    else:
        yield from flatten(name, cells.to_pylist(maps_as_pydicts="lossy"), origin)


def _read_class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Read the class names that Hugging Face's `datasets` keeps in an Arrow schema's metadata.

    Returns:
        For each column of ClassLabels, or of lists of them, the names in the order of their
        numbers. It is empty for a table or a Parquet file that `datasets` did not write.
    """
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
    except (KeyError, ValueError, TypeError):
        return {}
    class_names = {}
    for name, feature in features.items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if inner.get("_type") == "ClassLabel":
            class_names[name] = inner["names"]
    return class_names
