"""Telling an output from a place that holds the user's own files."""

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
_RECORDS = {
    "manifest.json": "store_format",
    "job.json": "remote",
    "running.json": "token",
    "folds.json": "folds_by_holdout",
}
"""The files that a run writes first, each with a key that shows whose it is."""
_OTHER_FILES = ("plan.npz", "run.json", "optuna.db", "run.log", ".lock")
_LOG_LINE = re.compile(rb"\d{4}-\d\d-\d\d [\d:,]+ [A-Z]+ [\w.]+: ")


def refuse_foreign_files(files: OutputFiles) -> None:
    """Raise if a sweep here would replace, extend or delete a file that no sweep made."""
    sizes = files.file_sizes()
    taken = [name for name in (*RESULT_FILES, *_RECORDS, *_OTHER_FILES) if sizes.get(name)]
    if "run.log" in taken and _LOG_LINE.match(files.read("run.log") or b""):
        taken.remove("run.log")  # of a run that ended before it wrote anything else
    if taken and not any(_is_sweep_file(name, files) for name in taken):
        raise InputError(
            f"{files.location} is not a sweep's output, and a run would overwrite its "
            f"{', '.join(taken)}. Set output to a new or empty folder, or move those files."
        )


def _is_sweep_file(name: str, files: OutputFiles) -> bool:
    try:
        if name == "plan.npz":
            return (
                "0-reference.npy" in zipfile.ZipFile(io.BytesIO(files.read(name) or b"")).namelist()
            )
        return name in _RECORDS and _RECORDS[name] in dict(json.loads(files.read(name) or b""))
    except (ValueError, TypeError, zipfile.BadZipFile):
        return False
