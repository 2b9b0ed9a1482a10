"""This module keeps a search's studies in the output's optuna.db, for Optuna's tools to show.

A trial's parameters are real values, its objectives have names, and its duration is the time that
its fits took. Its user attributes name its `configuration` and give its `cost`.
"""

import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from budgetsweep.errors import InputError
from budgetsweep.paths import sqlite_address
from budgetsweep.redaction import redact
from budgetsweep.store.run_log import remove_terminal_handlers
from budgetsweep.store.store import Store

log = logging.getLogger(__name__)

STUDY_FILE = "optuna.db"
_LOG_SCALE_RATIO = 10
"""Listed numbers whose largest is this many times the smallest are put on a logarithmic scale."""


class StudyFile:
    """A study file is a local copy of an output's optuna.db, which `save` writes back whole.

    Args:
        store: The output.
        database: Where to keep the copy.

    Attributes:
        storage: The copy, as Optuna opens it.
    """

    def __init__(self, store: Store, database: Path) -> None:
        self._store = store
        self._database = database
        database.write_bytes(store.read(STUDY_FILE) or b"")
        self.storage = optuna.storages.RDBStorage(sqlite_address(database))

    def save(self) -> None:
        """Replace the output's file."""
        self._store.write(STUDY_FILE, self._database.read_bytes())

    def rewrite(
        self, study: optuna.Study, objectives: Sequence[str], trials: Iterable[FrozenTrial]
    ) -> optuna.Study:
        """Replace a study's trials, since Optuna cannot change one that has ended.

        Args:
            study: A study in this file.
            objectives: The names of its objectives.
            trials: The trials that it is to have.

        Returns:
            The new study, with the same name and directions.
        """
        name, directions = study.study_name, study.directions
        optuna.delete_study(study_name=name, storage=self.storage)
        study = open_study(self.storage, name, directions, objectives)
        study.add_trials(trials)
        return study

    def copy_to(self, storage: Any) -> None:
        """Give another storage the trials that it lacks. If that fails, a warning is logged.

        Args:
            storage: The config's `search.storage`, or None to do nothing.
        """
        if storage is None:
            return
        try:
            for study in self.studies():
                objectives = study.metric_names or ()
                copy = open_study(storage, study.study_name, study.directions, objectives)
                present = {trial.user_attrs.get("configuration") for trial in copy.trials}
                copy.add_trials(
                    trial
                    for trial in study.trials
                    if trial.user_attrs["configuration"] not in present
                )
        except Exception as error:  # Databases' errors share no base class.
            log.warning("search.storage is behind, until the next run: %s", redact(str(error)))

    def studies(self) -> list[optuna.Study]:
        """Return all studies in the file."""
        names = optuna.get_all_study_names(self.storage)
        return [optuna.load_study(study_name=name, storage=self.storage) for name in names]


@contextmanager
def open_study_file(store: Store) -> Iterator[StudyFile]:
    """Work on a copy of an output's optuna.db for the length of a `with` block.

    Args:
        store: The output, which need not have the file yet.

    Yields:
        The copy. Nothing reaches the output but through its `save`.
    """
    remove_terminal_handlers("optuna")
    with TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        file = StudyFile(store, Path(scratch, STUDY_FILE))
        try:
            yield file
        finally:
            file.storage.engine.dispose()


def open_study(
    storage: Any, name: str, directions: Sequence[Any], objectives: Sequence[str]
) -> optuna.Study:
    """Load a study, or create it with named objectives.

    Args:
        storage: One of Optuna's storages, or a database's address.
        name: The study's name.
        directions: Whether to maximise or to minimise each objective.
        objectives: Their names.

    Returns:
        The study.
    """
    study = optuna.create_study(
        storage=storage, study_name=name, directions=directions, load_if_exists=True
    )
    if not study.metric_names:
        study.set_metric_names(list(objectives))
    return study


def check_storage(storage: Any) -> None:
    """Find out before any training whether the user's storage can be opened.

    Args:
        storage: The config's `search.storage`, or None.

    Raises:
        InputError: If it cannot.
    """
    if storage is not None:
        try:
            optuna.get_all_study_names(storage)
        except Exception as error:  # Databases' errors share no base class.
            raise InputError(f"search.storage cannot be opened: {redact(str(error))}") from None


def listed_distributions(parameters: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Describe to Optuna the axes on which some configurations differ.

    Args:
        parameters: Each configuration's value on each axis that it has.

    Returns:
        A distribution for each such axis. Numbers get the interval that they span, so that samplers
        and plots know their order. Other values are categories.
    """
    distributions: dict[str, Any] = {}
    for axis in dict.fromkeys(axis for values in parameters for axis in values):
        levels = list(dict.fromkeys(values[axis] for values in parameters if axis in values))
        if len(levels) > 1:
            distributions[axis] = distribution_of(levels)
    return distributions


def distribution_of(levels: Sequence[Any]) -> Any:
    """Describe one axis to Optuna.

    Args:
        levels: Its distinct values.

    Returns:
        The interval that they span if they are numbers, and otherwise a choice among them.
    """
    if not all(isinstance(level, int | float) for level in levels):
        return CategoricalDistribution(levels)
    low, high = min(levels), max(levels)
    return interval(low, high, log=0 < low <= high / _LOG_SCALE_RATIO)


def interval(low: float, high: float, log: bool) -> Any:
    """Describe an interval to Optuna.

    Args:
        low: Its lowest value.
        high: Its highest.
        log: Whether its scale is logarithmic.

    Returns:
        A distribution of whole numbers if both ends are ints, and otherwise of any numbers.
    """
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, log=log)
    return FloatDistribution(low, high, log=log)


def set_duration(trial: FrozenTrial, fits: Sequence[Mapping[str, Any]]) -> None:
    """Let a trial start with its first fit, and last as long as all of them took together.

    Args:
        trial: The trial, which is changed in place.
        fits: The `facts` of each of its fits. With none, nothing changes.
    """
    if fits:
        start = datetime.fromtimestamp(min(facts["started_at"] for facts in fits))
        trial.datetime_start = start
        trial.datetime_complete = start + timedelta(seconds=sum(f["fit_seconds"] for f in fits))
