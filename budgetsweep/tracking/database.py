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

from budgetsweep.tracking.origin import USER_TAG

ARTIFACT_FOLDER = "mlartifacts"
"""The folder in an output that holds MLflow's files."""

_RUN_COLUMNS = (
    "run_uuid, name, start_time, end_time, artifact_uri, experiment_id, status, "
    "lifecycle_stage, source_type, source_name, entry_point_name, source_version, user_id"
)
_METRIC_COLUMNS = "key, value, step, run_uuid, timestamp, is_nan"
_INSERT_INPUT = (
    "INSERT INTO inputs "
    "(input_uuid, source_type, source_id, destination_type, destination_id, step) "
    "SELECT ?, 'DATASET', dataset_uuid, 'RUN', ?, 0 FROM datasets "
    "WHERE experiment_id = ? AND name = ? AND digest = ?"
)
_FINISHED_RUN_VALUES = ("FINISHED", "active", "UNKNOWN", "", "", "")
"""What the client writes for a finished run, in the columns from `status` to the user's."""


@dataclass(frozen=True)
class FitRun:
    """A fit's run holds all that MLflow shows of one fit.

    Attributes:
        name: The run's name.
        start_time_ms: Its start, in milliseconds since 1970.
        tags: Its tags.
        dataset: The name and the hash of its dataset, which the parent run must have logged.
        parameters: Its parameters.
        metrics: Each score's name, value and step, with each name's steps in order.
    """

    name: str
    start_time_ms: int
    tags: dict[str, str]
    dataset: tuple[str, str]
    parameters: dict[str, str]
    metrics: list[tuple[str, float, int]]


def insert_runs(
    database: str, experiment_id: str, artifact_folder: Path, runs: Sequence[FitRun], now_ms: int
) -> list[str]:
    """Write the rows that MLflow's client would write for finished runs, in one transaction.

    Args:
        database: The address of an SQLite database.
        experiment_id: The experiment that the runs belong to.
        artifact_folder: The folder that holds the runs' files.
        runs: What to insert.
        now_ms: The time at which they end, in milliseconds since 1970.

    Returns:
        The new runs' ids, in the order of `runs`. Runs that exist already are not looked for.
    """
    run_ids = [uuid.uuid4().hex for _ in runs]
    run_rows: list[tuple[object, ...]] = []
    input_rows: list[tuple[object, ...]] = []
    tag_rows: list[tuple[object, ...]] = []
    parameter_rows: list[tuple[object, ...]] = []
    metric_rows: list[tuple[object, ...]] = []
    latest_metric_rows: list[tuple[object, ...]] = []
    for run_id, run in zip(run_ids, runs, strict=True):
        uri = _artifact_uri(artifact_folder, run_id)
        run_values = (run_id, run.name, run.start_time_ms, now_ms, uri, int(experiment_id))
        run_rows.append((*run_values, *_FINISHED_RUN_VALUES, run.tags.get(USER_TAG, "unknown")))
        input_rows.append((uuid.uuid4().hex, run_id, int(experiment_id), *run.dataset))
        tags = run.tags | {"mlflow.runName": run.name}
        tag_rows += [(name, value, run_id) for name, value in tags.items()]
        parameter_rows += [(name, value, run_id) for name, value in run.parameters.items()]
        metrics = [(name, value, step, run_id, now_ms, False) for name, value, step in run.metrics]
        metric_rows += metrics
        latest_by_name = {metric[0]: metric for metric in metrics}
        latest_metric_rows += latest_by_name.values()
    rows_by_table = {
        f"runs ({_RUN_COLUMNS})": run_rows,
        "tags (key, value, run_uuid)": tag_rows,
        "params (key, value, run_uuid)": parameter_rows,
        f"metrics ({_METRIC_COLUMNS})": metric_rows,
        f"latest_metrics ({_METRIC_COLUMNS})": latest_metric_rows,
    }
    with sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool).begin() as connection:
        for table, rows in rows_by_table.items():
            if rows:
                placeholders = ", ".join("?" * len(rows[0]))
                connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({placeholders})", rows)
        connection.exec_driver_sql(_INSERT_INPUT, input_rows)
    return run_ids


def is_in_another_output(artifact_uri: str, artifact_folder: Path) -> bool:
    """Tell whether MLflow's address for some files points into another sweep's output folder.

    Args:
        artifact_uri: The address that MLflow has stored for a run's or an experiment's files.
        artifact_folder: This output's folder for such files.

    Returns:
        True if it is a `file:` address with a folder called "mlartifacts" on its path, and is not
        in `artifact_folder`. Any other address is taken for a place that the user chose.

    Examples:
        >>> here = Path("moved/mlartifacts").absolute()
        >>> is_in_another_output("file:///old/mlartifacts/7/artifacts", here)
        True
        >>> is_in_another_output("s3://bucket/7/artifacts", here)
        False
    """
    is_in_an_output = (
        artifact_uri.startswith("file:") and f"/{ARTIFACT_FOLDER}/" in f"{artifact_uri}/"
    )
    return is_in_an_output and not f"{artifact_uri}/".startswith(f"{artifact_folder.as_uri()}/")


def redirect_run(database: str, run_id: str, artifact_folder: Path) -> None:
    """Point a run at this output's folder for its files. No file is moved.

    Args:
        database: The database's address.
        run_id: The run's id.
        artifact_folder: This output's folder for MLflow's files.
    """
    statement = "UPDATE runs SET artifact_uri = :uri WHERE run_uuid = :id"
    _execute_update(database, statement, _artifact_uri(artifact_folder, run_id), run_id)


def redirect_experiment(
    database: str, experiment_id: str, old_uri: str, artifact_folder: Path
) -> None:
    """Point an experiment, its runs and its models at this output's folder. No file is moved.

    Args:
        database: The database's address.
        experiment_id: The experiment's id.
        old_uri: The address that is stored for its files. Only runs under it are changed.
        artifact_folder: This output's folder for MLflow's files.
    """
    statements = [
        f"UPDATE {table} SET {column} = :uri || substr({column}, {len(old_uri) + 1}) "
        f"WHERE experiment_id = :id AND substr({column}, 1, {len(old_uri)}) = "
        "(SELECT artifact_location FROM experiments WHERE experiment_id = :id)"
        for table, column in (("runs", "artifact_uri"), ("logged_models", "artifact_location"))
    ]
    statements.append("UPDATE experiments SET artifact_location = :uri WHERE experiment_id = :id")
    for statement in statements:
        _execute_update(database, statement, artifact_folder.as_uri(), int(experiment_id))


def _artifact_uri(artifact_folder: Path, run_id: str) -> str:
    """Return the `file:` address of a run's files: `artifact_folder/run_id/artifacts`."""
    return (artifact_folder / run_id / "artifacts").as_uri()


def _execute_update(database: str, statement: str, uri: str, identifier: str | int) -> None:
    """Run and commit an SQL statement that has the parameters `:uri` and `:id`.

    Args:
        database: The database's SQLAlchemy address.
        statement: The SQL.
        uri: The value of `:uri`, which is the new address of some files.
        identifier: The value of `:id`, which is a run's or an experiment's id.
    """
    engine = sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.execute(sqlalchemy.text(statement), {"uri": uri, "id": identifier})
