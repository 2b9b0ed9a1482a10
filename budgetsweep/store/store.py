"""This module has the layout of an output, and the keys that its fits are stored under."""

import json
import logging
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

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
_OBJECT_STORE_THREADS = 16
_FITS_CHECKED_AT_ONCE = 256


class Store(OutputFiles):
    """A store is a sweep's output: its manifest, its JSON records and the logits of its fits.

    Each fit is kept under its key, so a run resumes by planning again and training the keys that
    are missing. Opening a store writes nothing.

    Args:
        location: A folder, which need not exist yet, or `s3://bucket/prefix`.

    Attributes:
        manifest: The content of manifest.json, which is empty before the first run.

    Raises:
        InputError: If the manifest is not ours, or is in a newer format than this release reads.

    Examples:
        >>> store = Store("runs/new")
        >>> store.manifest, store.fit_sizes()
        ({}, {})
        >>> store.write_json("run.json", {"reused": 3})
        >>> store.run_state()
        {'reused': 3}
    """

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.manifest: Manifest = self.read_json("manifest.json") or Manifest()
        if self.manifest:
            self._check_format()

    def _check_format(self) -> None:
        """Check that this release can read the output, going by its manifest's `store_format`.

        Raises:
            InputError: If the manifest has no such number, and so is not ours, or one over
                `STORE_FORMAT`.
        """
        version = self.manifest.get("store_format") if isinstance(self.manifest, dict) else None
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
        """The folder for the log and the embedded MLflow: the output, or for S3 a cache folder."""
        return self.folder or cache_folder() / "outputs" / digest(self.location)

    def run_state(self) -> RunState:
        """Read run.json, with the latest run's plan hash, reused count, failures and progress.

        Returns:
            Its content, which is empty if the file is missing or damaged.
        """
        return self.read_json("run.json") or RunState()

    def resolve_precision(self, setting: str) -> str:
        """Work out the precision of this output's fits without asking a cluster.

        Args:
            setting: The config's `training.precision`.

        Returns:
            The setting itself, unless it is "auto". That means what the output has used so far,
            and "float32" for a new output.
        """
        if setting == "auto":
            return self.manifest.get("precision", "float32")
        return setting

    def read_json(self, name: str) -> Any:
        """Read a JSON file. One that is damaged is only warned of, since a run writes it again.

        Args:
            name: The file's name in the output.

        Returns:
            Its value, or None if it is missing or damaged.
        """
        content = self.read(name)
        try:
            return None if content is None else json.loads(content)
        except ValueError:
            log.warning("%s is damaged, and is ignored.", self.location_of(name))
            return None

    def write_json(self, name: str, value: Any) -> None:
        """Create or replace a JSON file, atomically.

        Args:
            name: The file's name in the output.
            value: What to store. It must not hold NaN or infinity.

        Raises:
            ValueError: If the value holds NaN or infinity.
        """
        self.write(name, json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")

    def fit_sizes(self) -> dict[str, int]:
        """Return the size in bytes of every stored fit, by key, whether it is damaged or not."""
        return {name.removesuffix(".npz"): size for name, size in self.file_sizes("fits").items()}

    def write_fit(self, key: str, content: bytes) -> None:
        """Store a fit's logits as fits/KEY.npz, atomically, replacing any that are there.

        Args:
            key: The fit's key.
            content: The result of `FitLogits.to_bytes`.
        """
        self.write(f"fits/{key}.npz", content)

    def read_fits(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Read stored fits, several at a time from an object store.

        Args:
            keys: The fits' keys.

        Returns:
            The argument of `FitLogits.from_bytes` for each key. Missing fits are left out.
        """
        keys = list(keys)
        with ThreadPoolExecutor(1 if self.folder else _OBJECT_STORE_THREADS) as pool:
            contents = pool.map(lambda key: self.read(f"fits/{key}.npz"), keys)
            return {
                key: content
                for key, content in zip(keys, contents, strict=True)
                if content is not None
            }

    def intact_keys(self, keys: Iterable[str]) -> set[str]:
        """Find out which fits need no training, by reading them. Damaged ones are warned of.

        Args:
            keys: The keys of the fits that are wanted.

        Returns:
            The keys of those that are stored and pass their checksums.
        """
        present = sorted(self.fit_sizes().keys() & set(keys))
        intact = set()
        for start in range(0, len(present), _FITS_CHECKED_AT_ONCE):
            batch = present[start : start + _FITS_CHECKED_AT_ONCE]
            for key, content in self.read_fits(batch).items():
                try:
                    FitLogits.from_bytes(content)
                    intact.add(key)
                except (zipfile.BadZipFile, ValueError, KeyError, EOFError, OSError):
                    log.warning("The stored fit %s is damaged, so it counts as not done.", key)
        return intact


# Changing a value that the functions below return orphans the fits that users have trained.


def fit_key(learner: str, recipe: Recipe, seed: int, targets: str) -> str:
    """Hash all that determines a fit's result.

    Args:
        learner: The learner's `key`, which is a hash of the model, the texts and how they are read.
        recipe: The hyperparameters.
        seed: The seed of training.
        targets: The result of `targets_key`, which is a hash of the items and training targets.

    Returns:
        The key that the fit is stored under.
    """
    return digest(learner, recipe_in_key(recipe), seed, targets)


def targets_key(purchase: "Purchase", strategy: str, epoch_size: int) -> str:
    """Hash the rows that a fit trains on and predicts, and its targets.

    Args:
        purchase: The labels that were bought, and which items are trained on and held out.
        strategy: The name of the rule that turns them into targets.
        epoch_size: The number of rows in an epoch.

    Returns:
        A part of the fit's key.
    """
    train_rows = np.append(purchase.train_rows, purchase.pool_rows)
    rows = (train_rows.astype("<i8"), purchase.held_rows.astype("<i8"))
    return digest(*rows, purchase.targets(strategy), epoch_size)


def recipe_in_key(recipe: Recipe) -> dict[str, object]:
    """List the hyperparameters that are hashed into the key that a fit is stored under.

    Those in `_ALWAYS_HASHED` always count. One that is added later counts only where it differs
    from its default, so that stored fits keep their keys. The length limit is in the learner's key.

    Args:
        recipe: The hyperparameters.

    Returns:
        The values to hash, by name.
    """
    return {
        field.name: getattr(recipe, field.name)
        for field in fields(recipe)
        if field.name in _ALWAYS_HASHED
        or (field.name != "max_length" and getattr(recipe, field.name) != field.default)
    }
