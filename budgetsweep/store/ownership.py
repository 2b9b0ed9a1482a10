"""This module tells a sweep's output from a place that holds the user's own files."""

import io
import json
import re
import zipfile

from budgetsweep.errors import InputError
from budgetsweep.store.files import OutputFiles

RESULT_FILES = (
    "results.csv",
    "transitions.csv",
    "pvi.parquet",
    "predictions.parquet",
    "cartography.parquet",
    "report.html",
    "summary.json",
)
_MARKER_KEYS = {
    "manifest.json": "store_format",
    "job.json": "remote",
    "running.json": "token",
    "folds.json": "folds_by_holdout",
}
"""The files that a run writes first, each with a key that shows that a sweep wrote it."""
_OTHER_FILES = ("plan.npz", "run.json", "optuna.db", "custom_scores.npz", "run.log", ".lock")
TABLES_INDEX = "README.txt"
TABLES_HEADING = "budgetsweep wrote these tables, and each run or report replaces them."
"""The index of tables/ starts with this, and is written before any of them."""
_TABLE_FILE = re.compile(
    r"(datasets|hyperparameters|lowest-pvi|accuracy-range|scores-.*)\.(csv|tex)"
)
_LOG_LINE = re.compile(rb"\d{4}-\d\d-\d\d [\d:,]+ [A-Z]+ [\w.]+: ")


def refuse_foreign_files(files: OutputFiles) -> None:
    """Refuse a place where a sweep would replace, extend or delete a file that no sweep made.

    Args:
        files: The place that is meant as an output.

    Raises:
        InputError: If it has files with the names that a sweep uses, and none of them shows that a
            sweep wrote it. Empty files do not count, nor does a run.log in our format.
    """
    sizes = files.file_sizes()
    clashing = [name for name in (*RESULT_FILES, *_MARKER_KEYS, *_OTHER_FILES) if sizes.get(name)]
    if "run.log" in clashing and _LOG_LINE.match(files.read("run.log") or b""):
        clashing.remove("run.log")  # A run may have ended before it wrote anything else.
    if clashing and not any(_is_sweep_file(name, files) for name in clashing):
        raise InputError(
            f"{files.location} is not a sweep's output, and a run would overwrite its "
            f"{', '.join(clashing)}. Set output to a new or empty folder, or move those files."
        )


def refuse_foreign_tables(files: OutputFiles) -> None:
    """Refuse to overwrite what the user keeps in an output's tables/.

    Args:
        files: The output.

    Raises:
        InputError: If that folder has files with a sweep's names, and no index by a sweep.
    """
    names = files.file_sizes("tables")
    clashing = sorted(name for name in names if name == TABLES_INDEX or _TABLE_FILE.fullmatch(name))
    if clashing and not (files.read(f"tables/{TABLES_INDEX}") or b"").startswith(
        TABLES_HEADING.encode()
    ):
        raise InputError(
            f"{files.location_of('tables')} has files that budgetsweep did not write, and would "
            f"overwrite: {', '.join(clashing)}. Move them, and run this again."
        )


def _is_sweep_file(name: str, files: OutputFiles) -> bool:
    """Say whether a file's content proves that a sweep wrote it.

    Only plan.npz, by an array's name, and the JSON files in `_MARKER_KEYS`, by a key, can. For all
    others, and for a file that is missing or cannot be parsed, this is false.

    Args:
        name: The file's name at the top of `files`.
        files: The place that is meant as an output.
    """
    if name != "plan.npz" and name not in _MARKER_KEYS:
        return False
    try:
        content = files.read(name) or b""
        if name == "plan.npz":
            return "0-reference.npy" in zipfile.ZipFile(io.BytesIO(content)).namelist()
        return _MARKER_KEYS[name] in dict(json.loads(content))
    except (ValueError, TypeError, zipfile.BadZipFile):
        return False
