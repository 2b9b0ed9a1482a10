"""Writing fits' runs straight into an output's own MLflow database.

MLflow's client takes several transactions and about 50 ms for each run, which is longer than
many fits. These are the rows that it would write.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy


@dataclass(frozen=True)
class FitRun:
    name: str
    start_time: int
    tags: dict[str, str]
    parameters: dict[str, str]
    metrics: list[tuple[str, float, int]]
    """Name, value and step, with each name's steps in order."""


def insert_runs(
    database: str, experiment: str, artifacts: Path, runs: Sequence[FitRun], now: int
) -> list[str]:
    """All or none, as finished runs. Returns their ids."""
    named = {uuid.uuid4().hex: run for run in runs}
    scores = "key, value, step, run_uuid, timestamp, is_nan"
    tables: dict[str, list[tuple[object, ...]]] = {
        "runs (run_uuid, name, start_time, end_time, artifact_uri, experiment_id, status, "
        "lifecycle_stage, source_type, user_id, source_name, entry_point_name, source_version)": [
            (
                *(own, run.name, run.start_time, now, (artifacts / own / "artifacts").as_uri()),
                *(int(experiment), "FINISHED", "active", "UNKNOWN", "unknown", "", "", ""),
            )
            for own, run in named.items()
        ],
        "tags (key, value, run_uuid)": [
            (*tag, own)
            for own, run in named.items()
            for tag in (run.tags | {"mlflow.runName": run.name}).items()
        ],
        "params (key, value, run_uuid)": [
            (*parameter, own) for own, run in named.items() for parameter in run.parameters.items()
        ],
        f"metrics ({scores})": [
            (*metric, own, now, False) for own, run in named.items() for metric in run.metrics
        ],
        f"latest_metrics ({scores})": [
            (*metric, own, now, False)
            for own, run in named.items()
            for metric in {metric[0]: metric for metric in run.metrics}.values()
        ],
    }
    with sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool).begin() as connection:
        for table, rows in tables.items():
            if rows:
                marks = ", ".join("?" * len(rows[0]))
                connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({marks})", rows)
    return list(named)
