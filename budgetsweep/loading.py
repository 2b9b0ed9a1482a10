"""`load` turns whatever the user has, files or a campaign, into `Annotations`.

This module is also a sweep's only way to a campaign: for its machine labels, and to hand it a
model.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from budgetsweep.campaign.folder import is_campaign
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import without_annotators
from budgetsweep.data.spelling import hashed_name
from budgetsweep.errors import InputError
from budgetsweep.readers.loading import read_annotations
from budgetsweep.readers.reading import apply_options, build_data_source

if TYPE_CHECKING:
    from budgetsweep.models.chosen import ChosenModel


def load(source: Any, **options: Any) -> Annotations:
    """Read annotations from files or memory, and detect how their table is laid out.

    A campaign, which is the folder that records one labelling job, gives the labels that count in
    it so far. `Annotations` that are read already may be passed too, such as to exclude annotators.

    Args:
        source: A dataset's name, a path, a glob, a list of paths, a campaign's folder,
            `hf://owner/dataset`, a DataFrame or a `datasets.Dataset`.
        **options: The config's keys under `data`, such as `text="tweet"` or `layout="wide"`.
            They override what would be detected.

    Returns:
        The items and their labels. Several files are read as one dataset.

    Raises:
        UnclearReading: If the data could be read in several ways. It lists them.
        InputError: If the data cannot be read, if an option is
            invalid, or if the option `ledger` is set, which only `migrate` takes.

    Examples:
        >>> import budgetsweep as bs
        >>> data = bs.load("demo")
        >>> data.classes, data.counts.shape
        (('entailment', 'neutral', 'contradiction'), (600, 3))
        >>> pilot = bs.load("pilot.csv")
        >>> len(pilot), pilot.classes, pilot.reading.layout
        (300, ('bike', 'broom', 'pen'), 'long')
    """
    spec = build_data_source(source, options)
    if isinstance(source, Annotations) or not is_campaign(spec.path):
        return read_annotations(source, spec)
    if spec.ledger:
        raise InputError(
            f"{spec.path} is a campaign, which keeps its own rounds. Remove the ledger."
        )

    from budgetsweep.campaign.accounts import with_emails  # Plain files need none of their imports.
    from budgetsweep.campaign.storage import read_log

    log = read_log(Path(spec.paths[0]))
    data = log.require_labelled()
    names = with_emails(log, spec.exclude)
    further = [name for name in names if hashed_name(name) not in log.all_excluded]
    return apply_options(without_annotators(data, further) if further else data, spec)


def load_for_training(source: Any, model: Any = None, **options: Any) -> Annotations:
    """Read annotations as `load` does, and check that later files agree with the first.

    The check is of the items that the paths after the first one add. It is skipped for
    `Annotations`, for a single path, with the option `exclude` or `accept`, where the files are
    parts of one dataset (one for each person or split, or with texts or labels apart), and where
    the first file is too small to learn from.

    Args:
        source: A dataset's name, paths, a campaign's folder or data in memory, as for `load`.
        model: The encoder on which the check trains a linear classifier. The default is a small
            one.
        **options: The config's keys under `data`, as for `load`.

    Returns:
        The items and their labels.

    Raises:
        DeliveryHeld: If the later files seem to misspell classes, or their labels ignore the texts.
        InputError: If the data cannot be read.
    """
    from budgetsweep.models.label_checks import check_later_files

    data = load(source, **options)
    if not (isinstance(source, Annotations) or options.get("exclude")):
        check_later_files(data, build_data_source(source, options), model)
    return data


def is_campaign_source(source: Any) -> bool:
    """Tell whether an entry of a config's `data` is a campaign's folder.

    Args:
        source: A `DataSource`, or annotations in memory.

    Returns:
        Whether it is the former, and its one path holds a campaign.
    """
    return not isinstance(source, Annotations) and is_campaign(source.path)


def load_machine_pool(source: Any) -> Annotations | None:
    """Read a campaign's items that its machine has labelled and no person.

    Args:
        source: An entry of a config's `data`.

    Returns:
        Those items, or None if the entry is no campaign or has no machine.
    """
    if not is_campaign_source(source):
        return None
    from budgetsweep.campaign.machines import machine_labelled_pool
    from budgetsweep.campaign.storage import read_log

    log = read_log(Path(source.paths[0]))
    return machine_labelled_pool(log, log.require_labelled())


def store_campaign_model(source: Any, model: "ChosenModel") -> None:
    """Make a model the one that a campaign trains.

    Args:
        source: The entry of a config's `data` that names the campaign.
        model: A sweep's winner.
    """
    from budgetsweep.campaign.model import store_model

    store_model(Path(source.paths[0]), model)
