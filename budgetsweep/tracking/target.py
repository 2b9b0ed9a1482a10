"""Where a sweep is tracked."""

import os
from dataclasses import dataclass
from pathlib import Path

from budgetsweep.config.schema import Tracking
from budgetsweep.errors import InputError
from budgetsweep.paths import sqlite_address
from budgetsweep.store.store import Store


class PermanentTrackingError(Exception):
    """Something that waiting will not mend."""


@dataclass(frozen=True)
class TrackingTarget:
    uri: str
    experiment: str
    artifact_folder: Path | None
    """Where files go when there is no server to take them."""
    is_embedded: bool
    """Whether the database is the output's own."""
    accepts_texts: bool

    @classmethod
    def from_settings(cls, settings: Tracking, name: str, store: Store) -> "TrackingTarget":
        from_environment = os.environ.get("MLFLOW_TRACKING_URI")
        # A stored address has had its password removed, so the environment must bring it back.
        given = from_environment or settings.uri if "***" in (settings.uri or "") else settings.uri
        own = sqlite_address(store.local_folder / "mlflow.db")
        uri = given or from_environment or own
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
        served = uri.startswith(("http", "databricks"))
        artifacts = None if served else store.local_folder / "mlartifacts"
        return cls(uri, experiment, artifacts, uri == own, uri == own or settings.texts)
