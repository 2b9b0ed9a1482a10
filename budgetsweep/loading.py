"""`load` turns whatever the user has, files or a campaign, into `Annotations`."""

from pathlib import Path
from typing import Any

from budgetsweep.campaign.folder import is_campaign
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.readers.loading import read_annotations
from budgetsweep.readers.reading import apply_options, build_data_source


def load(source: Any, **options: Any) -> Annotations:
    """Read annotations, and detect their layout.

    Args:
        source: A dataset's name, a path, a glob, a list of paths, a campaign's folder,
            `hf://owner/dataset`, a DataFrame or a `datasets.Dataset`.
        **options: The config's keys under `data`, such as `text="tweet"` or `layout="wide"`.
            They override what would be detected.

    Returns:
        The items and their labels. Several files are read as one dataset.

    Raises:
        InputError: If the data cannot be read, or could be read in several ways.

    Example:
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

    from budgetsweep.campaign.storage import read_log  # Plain files need none of its imports.

    log = read_log(Path(spec.paths[0]))
    return apply_options(log.labelled(excluded=spec.exclude or None), spec)


def load_for_training(source: Any, model: Any = None, **options: Any) -> Annotations:
    """Read annotations as `load` does, and check that later files agree with the first.

    Args:
        source: As for `load`.
        model: The encoder that the check uses. The default is a small one.
        **options: As for `load`.

    Returns:
        The items and their labels.

    Raises:
        DeliveryHeld: If the labels of the later files do not follow their texts.
    """
    from budgetsweep.models.label_checks import check_later_files

    data = load(source, **options)
    if not (isinstance(source, Annotations) or options.get("exclude")):
        check_later_files(data, build_data_source(source, options), model)
    return data
