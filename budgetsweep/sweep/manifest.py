"""manifest.json: what a sweep was run on and with."""

import json
import platform
import uuid
from importlib.metadata import version

from budgetsweep import __version__
from budgetsweep.config.schema import Config
from budgetsweep.learners.fits import ALGORITHM_VERSION
from budgetsweep.redaction import redact
from budgetsweep.store.migrations import allows_races, original_start_setting
from budgetsweep.store.records import Manifest
from budgetsweep.store.store import STORE_FORMAT, Store
from budgetsweep.sweep.dataset_models import DatasetModel

_LIBRARIES = ("ray", "torch", "transformers", "mlflow", "optuna", "numpy", "pandas")


def write_manifest(
    store: Store,
    config: Config,
    subjects: list[DatasetModel],
    precision: str,
    cut: dict[tuple[str, str], int],
) -> None:
    """`cut` counts items over the length limit, for what this run has tokenised."""
    before, datasets = store.manifest, {subject.data.name: subject.data for subject in subjects}
    revisions = {subject.checkpoint.name: subject.checkpoint.revision for subject in subjects}
    cuts = {
        (entry["dataset"], entry["model"]): entry["items"] for entry in before.get("cut", ())
    } | cut
    manifest: Manifest = {
        "store_format": STORE_FORMAT,
        "id": before.get("id") or uuid.uuid4().hex,
        "algorithm": ALGORITHM_VERSION,
        "precision": precision,
        "start": config.training.start or original_start_setting(before),
        "races": allows_races(before),
        "config": json.loads(redact(config.model_dump_json())),
        "data": {
            name: {
                "hash": data.digest,
                "items": len(data),
                "labels": int(data.counts.sum()),
                "synthetic": data.synthetic,
            }
            for name, data in datasets.items()
        },
        "models": {
            name: {
                "path": source.path,
                "revision": revisions[name],
                "asked_revision": source.revision,
                "starts": {
                    s.data.name: s.init.to_json() for s in subjects if s.checkpoint.name == name
                },
            }
            for name, source in zip(revisions, config.models, strict=True)
        },
        "bases": [
            {
                "dataset": subject.data.name,
                "model": subject.checkpoint.name,
                "key": base.key,
                "data": base.rows.data.name,
                "rows": len(base.rows.data),
                "removed": base.rows.removed_rows,
            }
            for subject in subjects
            if (base := subject.base)
        ],
        "cut": [
            {"dataset": names[0], "model": names[1], "items": items}
            for names, items in cuts.items()
        ],
        "versions": {"budgetsweep": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    }
    store.write_json("manifest.json", manifest)
    store.manifest = manifest
