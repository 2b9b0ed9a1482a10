"""The layout of an output."""

import json
import logging
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import FitLogits
from budgetsweep.paths import cache_folder
from budgetsweep.store.files import Files
from budgetsweep.store.records import Manifest, RunState

log = logging.getLogger(__name__)

FORMAT = 1
"""Raise it only with a migration: every earlier output must still open."""


class Store(Files):
    """An output. Fits are kept under their keys, so resuming is planning again."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.manifest: Manifest = self.read_json("manifest.json") or Manifest()
        known = self.manifest if isinstance(self.manifest, dict) else {}
        version = known.get("store_format", None if self.manifest else FORMAT)
        if not isinstance(version, int):
            raise InputError(
                f"{self.where('manifest.json')} was not written by budgetsweep. Choose another "
                "output."
            )
        if version > FORMAT:
            raise InputError(
                f"{self.location} has store format {version}, and this budgetsweep reads up to "
                f"{FORMAT}. Upgrade budgetsweep."
            )

    @property
    def local(self) -> Path:
        """Where the log and the embedded MLflow go, which cannot live in an object store."""
        return self.folder or cache_folder() / "outputs" / digest(self.location)

    def run_state(self) -> RunState:
        return self.read_json("run.json") or RunState()

    def precision(self, asked: str) -> str:
        """What `auto` has meant in this output, for those who cannot ask a cluster."""
        return self.manifest.get("precision", "float32") if asked == "auto" else asked

    def read_json(self, name: str) -> Any:
        """A file's value, or None if it is missing or damaged: a run writes all of them again."""
        raw = self.read(name)
        try:
            return None if raw is None else json.loads(raw)
        except ValueError:
            log.warning("%s is damaged, and is ignored.", self.where(name))
            return None

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")

    def stored(self) -> dict[str, int]:
        """Key → bytes, for every stored fit."""
        return {name.removesuffix(".npz"): size for name, size in self.sizes("fits").items()}

    def write_fit(self, key: str, raw: bytes) -> None:
        self.write(f"fits/{key}.npz", raw)

    def read_fits(self, keys: Iterable[str]) -> dict[str, bytes]:
        keys = list(keys)
        with ThreadPoolExecutor(1 if self.folder else 16) as pool:
            found = pool.map(lambda key: self.read(f"fits/{key}.npz"), keys)
            return {key: raw for key, raw in zip(keys, found, strict=True) if raw is not None}

    def intact(self, keys: Iterable[str]) -> set[str]:
        """Those of these fits that are stored and pass their checksums."""
        present, good = sorted(self.stored().keys() & set(keys)), set()
        for start in range(0, len(present), 256):
            for key, raw in self.read_fits(present[start : start + 256]).items():
                try:
                    FitLogits.from_bytes(raw)
                    good.add(key)
                except (zipfile.BadZipFile, ValueError, KeyError, EOFError, OSError):
                    log.warning("The stored fit %s is damaged, so it counts as not done.", key)
        return good
