"""This module logs an exported model to MLflow, and is what MLflow loads such a model with."""

import os
import shutil
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import budgetsweep
from budgetsweep.errors import InputError, SweepError
from budgetsweep.models.predicting import classify_texts, load_predictor, prediction_table
from budgetsweep.models.records import read_record, without_flooding_thresholds
from budgetsweep.redaction import redact
from budgetsweep.tracking.target import configure_client

_LOGGED_FACTS = ("dataset", "base_model", "recipe", "strategy", "training_items", "training_labels")


def log_model(
    model: str | os.PathLike[str], uri: str | None = None, experiment: str = "budgetsweep"
) -> str:
    """Log an exported model to MLflow, as a model that `mlflow.pyfunc.load_model` loads.

    It takes a DataFrame with the text columns that it was trained on, and gives what `predict`
    does.

    Args:
        model: A folder that `export` wrote.
        uri: MLflow's address. The default is `MLFLOW_TRACKING_URI`.
        experiment: The experiment's name. It is created if there is none.

    Returns:
        The model's address in MLflow, such as "models:/m-0a1b…".

    Raises:
        InputError: If the folder holds no model, or there is no address.
        SweepError: If MLflow fails.

    Examples:
        >>> import budgetsweep as bs
        >>> bs.log_model("model", "http://127.0.0.1:5000")  # doctest: +SKIP
        'models:/m-...'
    """
    uri = require_address(uri)
    read_record(Path(model))
    configure_client()
    from mlflow import MlflowClient

    try:
        client = MlflowClient(uri)
        found = client.get_experiment_by_name(experiment)
        experiment_id = found.experiment_id if found else client.create_experiment(experiment)
        return add_logged_model(client, experiment_id, Path(model))
    except Exception as error:  # The client's errors share no base class.
        raise logging_error(Path(model), error) from None


def require_address(uri: str | None = None) -> str:
    """Find the MLflow that a model without a sweep goes to.

    Args:
        uri: An address, or None for `MLFLOW_TRACKING_URI`.

    Returns:
        The address.

    Raises:
        InputError: If there is none.
    """
    if not (uri := uri or os.environ.get("MLFLOW_TRACKING_URI")):
        raise InputError("Set MLFLOW_TRACKING_URI to the MLflow that is to get the model.")
    return uri


def logging_error(folder: Path, error: Exception) -> SweepError:
    """Build the error for a model that MLflow did not take.

    Args:
        folder: The model's folder.
        error: What the client raised.

    Returns:
        The error, for the caller to raise.
    """
    return SweepError(
        f"The model is saved in {folder}, but MLflow did not take it: {redact(str(error))[:300]}\n"
        "Once that is fixed, budgetsweep.log_model sends it."
    )


def add_logged_model(
    client: Any, experiment_id: str, folder: Path, run_id: str | None = None
) -> str:
    """Upload an exported model, with the code that applies it.

    Args:
        client: An `MlflowClient`.
        experiment_id: The experiment that gets the model.
        folder: The model's folder.
        run_id: The run that it comes from, if any.

    Returns:
        The model's address in MLflow.
    """
    import mlflow.pyfunc
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    record = read_record(folder)
    outputs = [
        ColSpec("string", "label"),
        *(ColSpec("double", f"p_{c}") for c in record["classes"]),
    ]
    signature = ModelSignature(
        Schema([ColSpec("string", f) for f in record["fields"]]), Schema(outputs)
    )
    requirements = []
    with suppress(metadata.PackageNotFoundError):
        requirements = [
            line for line in metadata.requires("budgetsweep") or () if "extra" not in line
        ]
    with TemporaryDirectory() as scratch:
        # The package is on no index, so a serving environment gets its code with the model.
        code = shutil.copytree(
            Path(budgetsweep.__file__).parent,
            Path(scratch, "budgetsweep"),
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        saved = str(Path(scratch, "model"))
        mlflow.pyfunc.save_model(
            saved,
            loader_module=__name__,
            data_path=str(folder.resolve()),
            code_paths=[str(code)],
            signature=signature,
            pip_requirements=requirements,
        )
        parameters = {name: str(record[name]) for name in _LOGGED_FACTS if name in record}
        logged = client.create_logged_model(experiment_id, "classifier", run_id, params=parameters)
        client.log_model_artifacts(logged.model_id, saved)
    client.finalize_logged_model(logged.model_id, "READY")
    if run_id:
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
    return logged.model_uri


class _LoadedModel:
    """This is an exported model as MLflow serves it.

    Args:
        folder: The export's folder.
    """

    def __init__(self, folder: Path) -> None:
        record = read_record(folder)
        self._facts = without_flooding_thresholds(record)
        self._predictor = load_predictor(folder, record)

    def predict(self, table: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """Give each row a label and a probability per class. One without any text gets neither."""
        texts = table[self._facts["fields"]].fillna("")
        by_field = {name: tuple(texts[name]) for name in texts}
        probabilities = classify_texts(self._predictor, by_field, self._facts, lambda _: None)
        answers = prediction_table(probabilities, self._facts).set_index(table.index)
        answers[(texts.map(str.strip) == "").all(axis=1)] = None
        return answers


def _load_pyfunc(folder: str) -> _LoadedModel:
    """Load a logged model's export. MLflow calls this by its name."""
    return _LoadedModel(Path(folder))
