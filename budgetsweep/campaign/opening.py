"""A command's data, reading options and pool are brought into a campaign's log here."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep.campaign.accounts import look_up_names
from budgetsweep.campaign.changes import new_exclusions, record_options
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import named_labels
from budgetsweep.data.pool_shift import check_pool
from budgetsweep.errors import InputError
from budgetsweep.models.label_checks import check_later_files
from budgetsweep.readers.layouts.roles import MissingMachineColumnError
from budgetsweep.readers.loading import read_all_labels
from budgetsweep.readers.pools import MACHINE_OPTIONS, read_pool
from budgetsweep.readers.reading import build_data_source
from budgetsweep.readers.source import DataSource

logger = logging.getLogger(__name__)

_OPTIONS_OF_THE_FILES = {"path", "name", "ledger", "accept", "texts", "labels", "exclude"}
_CLASS_OPTIONS = ("classes", "label_map")
_OPTIONS_OF_A_POOL = (*MACHINE_OPTIONS, "delimiter", "encoding", "sheet", "header_row")


def campaign_folder(source: Any) -> Path:
    """Get the folder from data that `is_campaign` has recognised.

    Args:
        source: A path, or a list of one path.

    Returns:
        That path as a `Path`. It is not checked again.
    """
    return Path(source[0] if isinstance(source, list | tuple) else source)


def log_from_pilot(
    source: Any, reading: dict[str, Any], pool: Any = None, model: Any = None
) -> CampaignLog:
    """Start a log, which is not stored anywhere yet, from the labels that the user owns.

    Args:
        source: Files or data in memory, as for `load`.
        reading: The reading options, as for `load`.
        pool: A file or table of unlabelled items, or None. If it is given, a machine's column may
            be missing from the labelled files.
        model: The encoder with which the labels of later files are checked against the first, or
            None for the default.

    Returns:
        A log whose pilot is those labelled items, with no orders or rounds.

    Raises:
        InputError: If the data cannot be read, or lacks a machine's column while there is no pool.
        DeliveryHeld: If the labels of later files fail the check against the first.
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
    """Start a campaign's log from the labelled items that the user begins with.

    Args:
        pilot: Those items. Any without a label are left out, with a warning.
        spec: The options that it was read with.

    Returns:
        A log with no pool, orders or rounds. It keeps the options that later files are read with
        too, and the hashed names of the annotators that `spec` excludes.
    """
    is_labelled = pilot.counts.any(axis=1)
    if not is_labelled.all():
        logger.warning(
            "%s: %s items without a label are left out.", pilot.name, (~is_labelled).sum()
        )
        pilot = pilot.take(np.flatnonzero(is_labelled))
    log = CampaignLog(pilot, reading=_lasting_options(spec))
    if spec.exclude:
        named_labels(pilot)  # This refuses a pilot that names nobody.
        log.excluded = new_exclusions(log, spec.exclude)
    return log


def without_machine(spec: DataSource) -> DataSource:
    """Drop the options that name a machine's columns, which may be in the pool alone.

    A machine is an annotator that is a model.

    Args:
        spec: The reading options. They are not changed.

    Returns:
        A copy in which `machine` and `machine_confidence` are None.
    """
    return spec.model_copy(update=dict.fromkeys(MACHINE_OPTIONS))


def apply_options(log: CampaignLog, folder: Path, reading: dict[str, Any], pool: Any) -> None:
    """Apply to a campaign's log the reading options and the pool that a command was given.

    Args:
        log: The campaign's log. It is changed, but not saved.
        folder: Its folder.
        reading: Reading options. `exclude` replaces the list of excluded annotators, and a
            machine's columns are remembered. A delimiter, encoding, sheet or header row is for the
            pool alone.
        pool: Items to offer in place of the campaign's pool, or None.

    Raises:
        InputError: If a ledger (an earlier release's file of rounds) is named, or an option would
            change how the campaign's labels were read.
    """
    spec = build_data_source(folder, reading)
    if spec.ledger:
        raise InputError(f"{folder} keeps its own rounds, so leave out --ledger.")
    options = _lasting_options(spec)
    for key, value in options.items():
        if key not in (*_OPTIONS_OF_A_POOL, *_CLASS_OPTIONS) and value != log.reading.get(key):
            raise InputError(
                f"{folder} keeps its labels as they were read, so leave out "
                f"--{key.replace('_', '-')}."
            )
    if options.get("machine", log.reading.get("machine")) != log.reading.get("machine"):
        log.reading = {key: log.reading[key] for key in log.reading if key not in MACHINE_OPTIONS}
    log.reading = log.reading | {key: options[key] for key in MACHINE_OPTIONS if key in options}
    look_up_names(log, spec.exclude)
    # The options that the pilot was read with may be given again, and then change nothing.
    repeated = [key for key in _CLASS_OPTIONS if options.get(key) == log.reading.get(key)]
    record_options(
        log, build_data_source(folder, {k: reading[k] for k in reading.keys() - repeated})
    )
    offer_pool(log, pool, {k: reading[k] for k in reading.keys() - _CLASS_OPTIONS})


def offer_pool(log: CampaignLog, pool: Any, reading: dict[str, Any]) -> None:
    """Read a pool of items that could be labelled, and put it in place of the campaign's.

    Args:
        log: The campaign's log. It is changed, but not saved. Items that were ordered or delivered
            stay in it.
        pool: A file or a table of unlabelled items. With None, nothing happens.
        reading: Reading options for the pool, which override those that the log keeps.

    Raises:
        InputError: If the pool is clearly unlike the pilot, and `reading` does not `accept` it.
    """
    if pool is not None:
        items = read_pool(pool, log.pilot, log.reading | reading)
        check_pool(log.pilot if len(log.pilot) else log.items, items, bool(reading.get("accept")))
        log.replace_pool(items)


def _lasting_options(spec: DataSource) -> dict[str, Any]:
    """Pick the reading options that a campaign keeps, to read later files with.

    Args:
        spec: The options that the first labelled files were read with.

    Returns:
        Those that differ from their defaults, as JSON values by name. `path`, `name`, `ledger`,
        `accept`, `texts`, `labels` and `exclude` are left out.
    """
    return spec.model_dump(mode="json", exclude_defaults=True, exclude=_OPTIONS_OF_THE_FILES)
