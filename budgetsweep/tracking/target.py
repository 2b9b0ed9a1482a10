"""This module works out which MLflow database or server a sweep is tracked in."""

import os
from dataclasses import dataclass
from pathlib import Path

from budgetsweep.config.schema import Config, Tracking
from budgetsweep.errors import InputError
from budgetsweep.paths import sqlite_address
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store


class PermanentTrackingError(Exception):
    """MLflow cannot take the sweep, for a reason that waiting will not mend."""


def configure_client() -> None:
    """Turn off the telemetry and the retries of MLflow's client, for the whole process.

    Only the variable for telemetry overrides the user's.
    """
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    # The client's own retries take minutes, and could create a run twice.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")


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
    def of_output(cls, store: Store, config: Config | None) -> "TrackingTarget":
        """Find out where a sweep that has been run is tracked.

        Args:
            store: The sweep's output.
            config: Its config, or None to go by the stored one.

        Returns:
            The target.

        Raises:
            InputError: If the output holds no sweep, or its manifest is missing or damaged.
        """
        if not store.manifest:
            Plan.load(store)  # If there is no sweep at all, its error is the better one.
            raise InputError(
                f"{store.location_of('manifest.json')} is missing or damaged. `budgetsweep "
                "run CONFIG` writes it again, and keeps the finished fits."
            )
        stored_config = store.manifest["config"]
        tracking = config.tracking if config else Tracking(**stored_config["tracking"])
        return cls.from_settings(tracking, stored_config["name"], store)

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

        Examples:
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
