"""A command's data, reading options and pool are brought into a campaign's log here."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep.campaign.log import CampaignLog
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import hashed_name
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.probe import Probe, exportable_probe
from budgetsweep.models.label_checks import check_later_files
from budgetsweep.readers.layouts.roles import MissingMachineColumnError
from budgetsweep.readers.loading import read_all_labels
from budgetsweep.readers.pools import MACHINE_OPTIONS, read_pool
from budgetsweep.readers.reading import build_data_source
from budgetsweep.readers.source import DataSource

logger = logging.getLogger(__name__)

_OPTIONS_OF_THE_FILES = {"path", "name", "ledger", "accept", "texts", "labels", "exclude"}
_OPTIONS_OF_A_POOL = (*MACHINE_OPTIONS, "delimiter", "encoding", "sheet", "header_row")


def campaign_folder(source: Any) -> Path:
    """Get the folder from data that `is_campaign` has recognised.

    Args:
        source: A path, or a list of one path.

    Returns:
        That path.
    """
    return Path(source[0] if isinstance(source, list | tuple) else source)


def log_from_pilot(
    source: Any, reading: dict[str, Any], pool: Any = None, model: Any = None
) -> CampaignLog:
    """Start a log, which is not stored anywhere yet, from the labels that the user owns.

    Args:
        source: Files or data in memory, as for `load`.
        reading: The reading options.
        pool: The unlabelled items, if there are any.
        model: The encoder with which later files are checked against the first.

    Returns:
        A log with a pilot, and no orders or rounds.
    """
    spec = build_data_source(source, reading)
    try:
        pilot = read_all_labels(source, spec)
    except MissingMachineColumnError:
        if pool is None:
            raise
        pilot = read_all_labels(source, without_machine(spec))
    log = new_log(pilot, spec)
    check_later_files(log.pilot, spec, model)
    offer_pool(log, pool, reading)
    return log


def new_log(pilot: Annotations, spec: DataSource) -> CampaignLog:
    """Build a log around a pilot that has been read.

    Args:
        pilot: The labels that are owned. Items without one are left out.
        spec: The options that it was read with.

    Returns:
        A log that keeps those options.
    """
    is_labelled = pilot.counts.any(axis=1)
    if not is_labelled.all():
        logger.warning(
            "%s: %s items without a label are left out.", pilot.name, (~is_labelled).sum()
        )
        pilot = pilot.take(np.flatnonzero(is_labelled))
    return CampaignLog(
        pilot, reading=_lasting_options(spec), excluded=list(map(hashed_name, spec.exclude))
    )


def without_machine(spec: DataSource) -> DataSource:
    """Drop the options that name a machine's columns, which may be in the pool alone.

    Args:
        spec: The reading options.

    Returns:
        The other options.
    """
    return spec.model_copy(update=dict.fromkeys(MACHINE_OPTIONS))


def apply_options(log: CampaignLog, folder: Path, reading: dict[str, Any], pool: Any) -> None:
    """Apply what a command was given beside a campaign's folder.

    Args:
        log: The campaign's log. It is changed.
        folder: Its folder.
        reading: Reading options. They may exclude annotators or describe the pool.
        pool: Items to offer in place of the campaign's pool, or None.

    Raises:
        InputError: If an option would change how the campaign's labels were read.
    """
    spec = build_data_source(folder, reading)
    if spec.ledger:
        raise InputError(f"{folder} keeps its own rounds, so leave out --ledger.")
    options = _lasting_options(spec)
    for key, value in options.items():
        if key not in _OPTIONS_OF_A_POOL and value != log.reading.get(key):
            raise InputError(
                f"{folder} keeps its labels as they were read, so leave out "
                f"--{key.replace('_', '-')}."
            )
    log.reading = log.reading | {key: options[key] for key in MACHINE_OPTIONS if key in options}
    if spec.exclude:
        log.excluded = list(map(hashed_name, spec.exclude))
    offer_pool(log, pool, reading)


def offer_pool(log: CampaignLog, pool: Any, reading: dict[str, Any]) -> None:
    """Read a pool, and make it the campaign's.

    Args:
        log: The campaign's log. It is changed.
        pool: A file or a table of unlabelled items. With None, nothing happens.
        reading: Options that are added to those of the pilot.
    """
    if pool is not None:
        log.replace_pool(read_pool(pool, log.pilot, log.reading | reading))


def order_checkpoint(log: CampaignLog) -> Checkpoint | None:
    """Find the encoder that the latest order is for.

    Args:
        log: The campaign's log.

    Returns:
        The encoder, or None if there is no order or it does not record where its encoder is.
    """
    order = log.latest_order
    if order is None or order.model_path is None:
        return None
    return find_checkpoint(order.model_path, order.advice.model, order.model_revision)


def campaign_probe(log: CampaignLog, data: Annotations, model: Any = None) -> Probe:
    """Set up the probe with which a campaign chooses items, checks labels and measures gains.

    Args:
        log: The campaign's log.
        data: The items that the probe is to work on.
        model: An encoder to use in place of the latest order's.

    Returns:
        A probe on that encoder, or on a small default one if there is neither.
    """
    if model is None and (checkpoint := order_checkpoint(log)):
        advice = log.orders[-1].advice
        return exportable_probe(data, checkpoint, advice.layer, advice.ends)
    return Probe(data, model)


def _lasting_options(spec: DataSource) -> dict[str, Any]:
    """Return the reading options that still hold when the pilot's files are gone."""
    return spec.model_dump(mode="json", exclude_defaults=True, exclude=_OPTIONS_OF_THE_FILES)
