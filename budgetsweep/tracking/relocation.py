"""MLflow stores absolute paths, so a copied or moved output would use its old place."""

from pathlib import Path

import sqlalchemy

ARTIFACTS = "mlartifacts"


def is_elsewhere(artifact_uri: str, folder: Path) -> bool:
    """Whether it lies in another output. A place that the user chose is left alone."""
    in_an_output = artifact_uri.startswith("file:") and f"/{ARTIFACTS}/" in f"{artifact_uri}/"
    return in_an_output and not f"{artifact_uri}/".startswith(f"{folder.as_uri()}/")


def move_run(database: str, run: str, folder: Path) -> None:
    place = (folder / run / "artifacts").as_uri()
    _update(database, "UPDATE runs SET artifact_uri = :place WHERE run_uuid = :id", place, run)


def move_experiment(database: str, experiment: str, old: str, folder: Path) -> None:
    """With all of its runs."""
    place, number = folder.as_uri(), int(experiment)
    runs = f"artifact_uri = :place || substr(artifact_uri, {len(old) + 1})"
    inside = f"substr(artifact_uri, 1, {len(old)}) = (SELECT artifact_location FROM experiments"
    where = "WHERE experiment_id = :id"
    _update(database, f"UPDATE runs SET {runs} {where} AND {inside} {where})", place, number)
    _update(database, f"UPDATE experiments SET artifact_location = :place {where}", place, number)


def _update(database: str, statement: str, place: str, identifier: str | int) -> None:
    """MLflow's API cannot change these columns."""
    engine = sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.execute(sqlalchemy.text(statement), {"place": place, "id": identifier})
