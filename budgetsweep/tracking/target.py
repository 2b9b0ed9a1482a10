"""This module works out which MLflow database or server a sweep is tracked in."""

import os
from dataclasses import dataclass
from pathlib import Path

from budgetsweep.config.schema import Tracking
from budgetsweep.errors import InputError
from budgetsweep.paths import sqlite_address
from budgetsweep.store.store import Store


class PermanentTrackingError(Exception):
    """MLflow cannot take the sweep, for a reason that waiting will not mend."""


@dataclass(frozen=True)
class TrackingTarget:
    """A tracking target says where in MLflow a sweep's runs and files go.

    Attributes:
        uri: The address of a database or of a tracking server.
        experiment: The experiment's name.
        artifact_folder: The local folder for the runs' files, or None if a server takes them.
        is_embedded: Whether the database is the one inside the sweep's output.
        accepts_texts: Whether the report that it gets may show the items' texts.
    """

    uri: str
    experiment: str
    artifact_folder: Path | None
    is_embedded: bool
    accepts_texts: bool

    @classmethod
    def from_settings(cls, settings: Tracking, name: str, store: Store) -> "TrackingTarget":
        """Choose where to track, without contacting MLflow.

        The address is `tracking.uri`, or else `MLFLOW_TRACKING_URI`, or else the output's database.
        The variable also wins over a stored `tracking.uri` whose password has been hidden.

        Args:
            settings: The config's `tracking` section.
            name: The sweep's name, which is the experiment's by default.
            store: The sweep's output.

        Returns:
            The target.

        Raises:
            InputError: If the address is a folder, or Databricks cannot take the experiment's name.

        Example:
            >>> settings = Tracking(uri="http://127.0.0.1:5000")
            >>> target = TrackingTarget.from_settings(settings, "tickets", Store("out"))
            >>> target.experiment, target.is_embedded, target.accepts_texts
            ('tickets', False, False)
        """
        environment_uri = os.environ.get("MLFLOW_TRACKING_URI")
        embedded_uri = sqlite_address(store.local_folder / "mlflow.db")
        uri = settings.uri or environment_uri or embedded_uri
        # A stored address has had its password removed, so the environment must bring it back.
        if settings.uri and "***" in settings.uri and environment_uri:
            uri = environment_uri
        if not uri.startswith("databricks") and ("://" not in uri or uri.startswith("file:")):
            raise InputError(
                f"The tracking address {uri} is a folder, which MLflow no longer supports. Set "
                "tracking.uri to sqlite:///PATH or http://HOST:PORT, or leave it out."
            )
        experiment = settings.experiment or name
        if uri.startswith("databricks") and not experiment.startswith("/"):
            raise InputError(
                f'Databricks names experiments by workspace paths, and "{experiment}" is none. Set '
                f"tracking.experiment to one, such as /Shared/{experiment}."
            )
        is_server = uri.startswith(("http", "databricks"))
        is_embedded = uri == embedded_uri
        return cls(
            uri,
            experiment,
            artifact_folder=None if is_server else store.local_folder / "mlartifacts",
            is_embedded=is_embedded,
            accepts_texts=is_embedded or settings.texts,
        )
