"""This module reads files of labels that came back, by their own shape or as the pilot's."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.readers.deliveries import (
    Delivery,
    build_label_table,
    delivery_options,
    read_delivery,
)
from budgetsweep.readers.doubt import Doubt, Options
from budgetsweep.readers.matching import ItemFinder
from budgetsweep.readers.questions import build_question
from budgetsweep.readers.reading import build_data_source, read_tables
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_OPTIONS_OF_ONE_FILE = {"path", "sheet", "header_row", "delimiter", "encoding", "skip"}
"""These are taken from the pilot only where a file cannot be read without them."""


def read_delivered_files(
    source: Any, remembered: Options, given: Options, items: Annotations, finder: ItemFinder
) -> tuple[list[Table], list[Delivery]]:
    """Read files that came back, and match their labels to known items and classes.

    A file whose shape is beyond doubt is read by that. At a doubt, the answer that was given for
    the pilot is tried, and only then is the user asked.

    Args:
        source: Paths, a glob or a table.
        remembered: The options that the pilot was read with.
        given: The options that the user gave for these files, which come first.
        items: The dataset whose items and classes the labels should be about.
        finder: An index of those items.

    Returns:
        Each file's rows, and its labels.

    Raises:
        UnclearReading: If the files could be read in several ways.
        InputError: If they cannot be read.
    """
    pilot_spec = build_data_source("file", remembered)
    usual = delivery_options(pilot_spec).model_dump(
        exclude_defaults=True, exclude=_OPTIONS_OF_ONE_FILE
    )

    def read(options: Options) -> tuple[list[Table], list[Delivery]]:
        """Read the files with some options."""
        tables, spec = read_tables(source, options)
        return tables, [read_delivery(table, spec, items, finder) for table in tables]

    def preview(spec: DataSource) -> Annotations:
        """Read the files with the options of an answer, into a dataset of their labels alone."""
        _, deliveries = read(usual | spec.model_dump(exclude_unset=True, exclude={"path"}))
        labels = [label for delivery in deliveries for label in delivery.labels]
        if len(labels) <= sum(len(one.unknown) + len(one.unmatched) for one in deliveries):
            raise InputError("Most of these labels are about no known item or class.")
        data = replace(items, labels=build_label_table(labels, items))
        return data.take(np.flatnonzero(data.counts.any(axis=1)))

    try:
        return read(usual | given)
    except Doubt as doubt:
        as_the_pilot = pilot_spec.model_dump(exclude_defaults=True, exclude={"path"})
        with suppress(InputError):
            preview(build_data_source("file", as_the_pilot | given))
            return read(as_the_pilot | given)
        raise build_question(doubt, build_data_source("file", given), preview) from None
