"""This module has the layout of an output, and the keys that its fits are stored under."""

import json
import logging
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.paths import cache_folder
from budgetsweep.store.files import OutputFiles
from budgetsweep.store.records import Manifest, RunState

if TYPE_CHECKING:
    from budgetsweep.budgets.purchases import Purchase

log = logging.getLogger(__name__)

STORE_FORMAT = 1
"""Raise it only with a migration: every earlier output must still open."""

_ALWAYS_HASHED = (
    "layers",
    "learning_rate",
    "batch_size",
    "epochs",
    "weight_decay",
    "warmup_ratio",
    "label_smoothing",
)


class Store(OutputFiles):
    """An output. Fits are kept under their keys, so resuming is planning again."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.manifest: Manifest = self.read_json("manifest.json") or Manifest()
        known = self.manifest if isinstance(self.manifest, dict) else {}
        version = known.get("store_format", None if self.manifest else STORE_FORMAT)
        if not isinstance(version, int):
            raise InputError(
                f"{self.location_of('manifest.json')} was not written by budgetsweep. Choose "
                "another output."
            )
        if version > STORE_FORMAT:
            raise InputError(
                f"{self.location} has store format {version}, and this budgetsweep reads up to "
                f"{STORE_FORMAT}. Upgrade budgetsweep."
            )

    @property
    def local_folder(self) -> Path:
        """Where the log and the embedded MLflow go, which cannot live in an object store."""
        return self.folder or cache_folder() / "outputs" / digest(self.location)

    def run_state(self) -> RunState:
        return self.read_json("run.json") or RunState()

    def resolve_precision(self, asked: str) -> str:
        """What `auto` has meant in this output, for those who cannot ask a cluster."""
        return self.manifest.get("precision", "float32") if asked == "auto" else asked

    def read_json(self, name: str) -> Any:
        """A file's value, or None if it is missing or damaged: a run writes all of them again."""
        raw = self.read(name)
        try:
            return None if raw is None else json.loads(raw)
        except ValueError:
            log.warning("%s is damaged, and is ignored.", self.location_of(name))
            return None

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")

    def fit_sizes(self) -> dict[str, int]:
        """Key → bytes, for every stored fit."""
        return {name.removesuffix(".npz"): size for name, size in self.file_sizes("fits").items()}

    def write_fit(self, key: str, raw: bytes) -> None:
        self.write(f"fits/{key}.npz", raw)

    def read_fits(self, keys: Iterable[str]) -> dict[str, bytes]:
        keys = list(keys)
        with ThreadPoolExecutor(1 if self.folder else 16) as pool:
            found = pool.map(lambda key: self.read(f"fits/{key}.npz"), keys)
            return {key: raw for key, raw in zip(keys, found, strict=True) if raw is not None}

    def intact_keys(self, keys: Iterable[str]) -> set[str]:
        """Those of these fits that are stored and pass their checksums."""
        present, good = sorted(self.fit_sizes().keys() & set(keys)), set()
        for start in range(0, len(present), 256):
            for key, raw in self.read_fits(present[start : start + 256]).items():
                try:
                    FitLogits.from_bytes(raw)
                    good.add(key)
                except (zipfile.BadZipFile, ValueError, KeyError, EOFError, OSError):
                    log.warning("The stored fit %s is damaged, so it counts as not done.", key)
        return good


# Changing a value that the functions below return orphans the fits that users have trained.


def fit_key(learner: str, recipe: Recipe, seed: int, targets: str) -> str:
    """Hash all that determines a fit's result.

    Args:
        learner: The learner's `key`.
        recipe: The hyperparameters.
        seed: The seed of training.
        targets: The result of `targets_key`.

    Returns:
        The key that the fit is stored under.
    """
    return digest(learner, recipe_in_key(recipe), seed, targets)


def targets_key(purchase: "Purchase", strategy: str, epoch_size: int) -> str:
    """Hash the rows that a fit trains on and predicts, and its targets.

    Args:
        purchase: The labels that were bought, and each item's role.
        strategy: The name of the rule that turns them into targets.
        epoch_size: The number of rows in an epoch.

    Returns:
        A part of the fit's key.
    """
    rows = (purchase.train_rows.astype("<i8"), purchase.held_rows.astype("<i8"))
    return digest(*rows, purchase.targets(strategy), epoch_size)


def recipe_in_key(recipe: Recipe) -> dict[str, object]:
    """List the hyperparameters that are part of a key.

    One that is added later counts only where it differs from its default, so that stored fits keep
    their keys.

    Args:
        recipe: The hyperparameters.

    Returns:
        The values to hash, by name.
    """
    return {
        field.name: getattr(recipe, field.name)
        for field in fields(recipe)
        if field.name in _ALWAYS_HASHED or getattr(recipe, field.name) != field.default
    }
