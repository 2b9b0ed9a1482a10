"""This module has all the SQL that is run on MLflow's tables, where its client will not do.

The client takes several transactions and about 50 ms for each run, which is longer than many fits,
so runs are inserted directly into an output's own database. MLflow also stores absolute paths and
cannot change them, so a copied or moved output would go on using its old place.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy

ARTIFACTS = "mlartifacts"


@dataclass(frozen=True)
class FitRun:
    """This is one fit as MLflow shows it.

    Attributes:
        name: The run's name.
        start_time: Its start, in milliseconds since 1970.
        tags: Its tags.
        parameters: Its parameters.
        metrics: Each score's name, value and step, with each name's steps in order.
    """

    name: str
    start_time: int
    tags: dict[str, str]
    parameters: dict[str, str]
    metrics: list[tuple[str, float, int]]


def insert_runs(
    database: str, experiment: str, artifacts: Path, runs: Sequence[FitRun], now: int
) -> list[str]:
    """Write the rows that MLflow's client would write for finished runs, in one transaction.

    Args:
        database: The address of an SQLite database.
        experiment: The experiment's id.
        artifacts: The folder that holds the runs' files.
        runs: What to insert.
        now: The time at which they end, in milliseconds since 1970.

    Returns:
        The new runs' ids.
    """
    named = {uuid.uuid4().hex: run for run in runs}
    scores = "key, value, step, run_uuid, timestamp, is_nan"
    tables: dict[str, list[tuple[object, ...]]] = {
        "runs (run_uuid, name, start_time, end_time, artifact_uri, experiment_id, status, "
        "lifecycle_stage, source_type, user_id, source_name, entry_point_name, source_version)": [
            (
                *(run_id, run.name, run.start_time, now, _run_files(artifacts, run_id)),
                *(int(experiment), "FINISHED", "active", "UNKNOWN", "unknown", "", "", ""),
            )
            for run_id, run in named.items()
        ],
        "tags (key, value, run_uuid)": [
            (*tag, run_id)
            for run_id, run in named.items()
            for tag in (run.tags | {"mlflow.runName": run.name}).items()
        ],
        "params (key, value, run_uuid)": [
            (*parameter, run_id)
            for run_id, run in named.items()
            for parameter in run.parameters.items()
        ],
        f"metrics ({scores})": [
            (*metric, run_id, now, False) for run_id, run in named.items() for metric in run.metrics
        ],
        f"latest_metrics ({scores})": [
            (*metric, run_id, now, False)
            for run_id, run in named.items()
            for metric in {metric[0]: metric for metric in run.metrics}.values()
        ],
    }
    with sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool).begin() as connection:
        for table, rows in tables.items():
            if rows:
                marks = ", ".join("?" * len(rows[0]))
                connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({marks})", rows)
    return list(named)


def is_elsewhere(artifact_uri: str, folder: Path) -> bool:
    """Tell whether MLflow has some files down as being in another output.

    Args:
        artifact_uri: Where MLflow says that they are.
        folder: This output's folder for such files.

    Returns:
        True if they are in another output. A place that the user chose is not in any.
    """
    in_an_output = artifact_uri.startswith("file:") and f"/{ARTIFACTS}/" in f"{artifact_uri}/"
    return in_an_output and not f"{artifact_uri}/".startswith(f"{folder.as_uri()}/")


def move_run(database: str, run: str, folder: Path) -> None:
    """Point a run at this output's folder for its files. No file is moved.

    Args:
        database: The database's address.
        run: The run's id.
        folder: This output's folder for MLflow's files.
    """
    place = _run_files(folder, run)
    _update(database, "UPDATE runs SET artifact_uri = :place WHERE run_uuid = :id", place, run)


def move_experiment(database: str, experiment: str, old: str, folder: Path) -> None:
    """Point an experiment and its runs at this output's folder for their files.

    Args:
        database: The database's address.
        experiment: The experiment's id.
        old: The address that is stored for its files.
        folder: This output's folder for MLflow's files.
    """
    place, number = folder.as_uri(), int(experiment)
    runs = f"artifact_uri = :place || substr(artifact_uri, {len(old) + 1})"
    inside = f"substr(artifact_uri, 1, {len(old)}) = (SELECT artifact_location FROM experiments"
    where = "WHERE experiment_id = :id"
    _update(database, f"UPDATE runs SET {runs} {where} AND {inside} {where})", place, number)
    _update(database, f"UPDATE experiments SET artifact_location = :place {where}", place, number)


def _run_files(folder: Path, run: str) -> str:
    """Return the address at which MLflow would keep a run's files."""
    return (folder / run / "artifacts").as_uri()


def _update(database: str, statement: str, place: str, identifier: str | int) -> None:
    """Run a statement that has the parameters `:place` and `:id`."""
    engine = sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.execute(sqlalchemy.text(statement), {"place": place, "id": identifier})
