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


def order_checkpoint(log: CampaignLog) -> Checkpoint | None:
    """Find the pretrained encoder that `advise` chose for the campaign's latest order.

    Args:
        log: The campaign's log.

    Returns:
        The encoder, or None if there is no order or it does not record where its encoder is.
    """
    order = log.latest_order
    if order is None or order.model_path is None:
        return None
    path = locate_encoder(order.model_path, log.folder)
    if Path(path).is_absolute() and not Path(path).exists():
        raise InputError(
            f"The campaign's encoder was in {path}, which is gone. Put that folder in the "
            "campaign's folder or beside it, under the same name."
        )
    return find_checkpoint(path, order.advice.model, order.model_revision)


def locate_encoder(path: str, campaign: Path | None) -> str:
    """Find a local encoder that was moved along with its campaign.

    Args:
        path: The encoder as the campaign stored it: a Hub name, or a folder's absolute path.
        campaign: The campaign's present folder, if it has one.

    Returns:
        The path itself, unless it is a folder that is gone. Then it is a model's folder with the
        longest possible end of that path, inside the campaign or up to three levels above it.
    """
    stored = Path(path)
    if campaign is None or not stored.is_absolute() or stored.exists():
        return path
    places = [campaign.resolve(), *campaign.resolve().parents[:3]]
    for start in range(1, len(stored.parts)):
        for place in places:
            candidate = place.joinpath(*stored.parts[start:])
            if (candidate / "config.json").is_file():
                return str(candidate)
    return path


def campaign_probe(log: CampaignLog, data: Annotations, model: Any = None) -> Probe:
    """Set up the probe with which a campaign chooses items, checks labels and measures gains.

    A probe is a linear classifier on a frozen encoder's output. It is not trained here.

    Args:
        log: The campaign's log.
        data: The items that the probe is to work on.
        model: An encoder to use in place of the latest order's, or None.

    Returns:
        A probe on `model`, or else on the order's encoder and layer. Before one is chosen, it is on
        the first that the user named, or on a small default.
    """
    if model is None and (checkpoint := order_checkpoint(log)):
        advice = log.orders[-1].advice
        return exportable_probe(data, checkpoint, advice.layer, advice.ends)
    if model is None and log.latest_order and log.latest_order.models:
        model = locate_encoder(log.latest_order.models[0], log.folder)
    return Probe(data, model)


def _lasting_options(spec: DataSource) -> dict[str, Any]:
    """Pick the reading options that a campaign keeps, to read later files with.

    Args:
        spec: The options that the first labelled files were read with.

    Returns:
        Those that differ from their defaults, as JSON values by name. `path`, `name`, `ledger`,
        `accept`, `texts`, `labels` and `exclude` are left out.
    """
    return spec.model_dump(mode="json", exclude_defaults=True, exclude=_OPTIONS_OF_THE_FILES)
