"""This module writes manifest.json, which records what a sweep was run on and with."""

import json
import platform
import uuid
from importlib.metadata import version

from budgetsweep import __version__
from budgetsweep.config.schema import Config
from budgetsweep.learners.fits import ALGORITHM_VERSION
from budgetsweep.redaction import redact
from budgetsweep.store.migrations import allows_races, original_start_setting
from budgetsweep.store.records import Entry, Manifest
from budgetsweep.store.store import STORE_FORMAT, Store
from budgetsweep.sweep.dataset_models import DatasetModel
from budgetsweep.tracking.origin import origin_tags

_LIBRARIES = ("ray", "torch", "transformers", "mlflow", "optuna", "numpy", "pandas")


def write_manifest(
    store: Store,
    config: Config,
    dataset_models: list[DatasetModel],
    precision: str,
    truncated_items: dict[tuple[str, str], int],
) -> None:
    """Write the output's manifest, and make it `store.manifest`.

    The output's id, and the choices that it keeps from run to run, come from its earlier manifest.

    Args:
        store: The output.
        config: The sweep. It is stored without credentials.
        dataset_models: Its datasets and models.
        precision: The precision that fits are trained in.
        truncated_items: The number of items over the length limit, by dataset and model, for what
            this run has tokenised. Earlier counts for the others are kept.
    """
    earlier = store.manifest
    earlier_truncated = {
        (entry["dataset"], entry["model"]): entry["items"] for entry in earlier.get("cut", ())
    }
    versions = {"budgetsweep": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    manifest: Manifest = {
        "store_format": STORE_FORMAT,
        "id": earlier.get("id") or uuid.uuid4().hex,
        "algorithm": ALGORITHM_VERSION,
        "precision": precision,
        "start": config.training.start or original_start_setting(earlier),
        "races": allows_races(earlier),
        "config": json.loads(redact(config.model_dump_json())),
        "data": _dataset_entries(dataset_models),
        "models": _model_entries(config, dataset_models),
        "bases": _base_entries(dataset_models),
        "cut": [
            {"dataset": dataset, "model": model, "items": items}
            for (dataset, model), items in (earlier_truncated | truncated_items).items()
        ],
        "origin": origin_tags(config.folder),
        "versions": versions,
    }
    store.write_json("manifest.json", manifest)
    store.manifest = manifest


def _dataset_entries(dataset_models: list[DatasetModel]) -> dict[str, Entry]:
    """Build the manifest's `data` from the sweep's pairs of a dataset and a model.

    Returns:
        For each dataset, by name: the `hash` of its content, its numbers of `items` and of human
        `labels`, and whether it is `synthetic`.
    """
    datasets = {pair.data.name: pair.data for pair in dataset_models}
    return {
        name: {
            "hash": data.digest,
            "items": len(data),
            "labels": int(data.counts.sum()),
            "synthetic": data.synthetic,
        }
        for name, data in datasets.items()
    }


def _model_entries(config: Config, dataset_models: list[DatasetModel]) -> dict[str, Entry]:
    """Build the manifest's `models` from the sweep's pairs of a dataset and a model.

    Returns:
        For each model, by name: its `path`, the `revision` that was found, the config's
        `asked_revision` or None, whether it is a `custom` learner, and under `starts` how its fits
        are initialized on each dataset.
    """
    revisions = {pair.name: pair.checkpoint and pair.checkpoint.revision for pair in dataset_models}
    return {
        name: {
            "path": source.path,
            "revision": revisions[name],
            "asked_revision": source.revision,
            "custom": source.learner is not None,
            "starts": {
                pair.data.name: pair.init.to_json() for pair in dataset_models if pair.name == name
            },
        }
        for name, source in zip(revisions, config.models, strict=True)
    }


def _base_entries(dataset_models: list[DatasetModel]) -> list[Entry]:
    """Build the manifest's `bases`, which record the first fine-tunes on other data.

    Returns:
        An entry for each pair of a dataset and a model that has such a base stage: their names, the
        stage's `key`, the name of its `data`, its number of `rows`, and the number `removed` for
        being in the sweep's data.
    """
    return [
        {
            "dataset": pair.data.name,
            "model": pair.name,
            "key": pair.base.key,
            "data": pair.base.rows.data.name,
            "rows": len(pair.base.rows.data),
            "removed": pair.base.rows.removed_rows,
        }
        for pair in dataset_models
        if pair.base
    ]
