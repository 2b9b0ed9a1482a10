"""The files under scores/, in which each row records the commit of the product that made it.

A file is never added to by another version, and files of different versions are never read as one.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from budgetsweep.hashing import digest

SCORES = Path(__file__).with_name("scores")
REPOSITORY = Path(__file__).parents[2]

Row = dict[str, Any]


class MixedVersionsError(Exception):
    """Some scores would be put together although different code made them."""


@cache
def code_version() -> str:
    """Return the last commit that changed the package, which must have no changes since."""

    def git(*words: str) -> str:
        command = ["git", *words, "--", "budgetsweep"]
        return subprocess.check_output(command, cwd=REPOSITORY, text=True).strip()

    if git("status", "--porcelain"):
        raise MixedVersionsError("budgetsweep/ has changes that no commit records. Commit them.")
    return git("log", "-1", "--format=%H")[:10]


def read_scores(*files: Path) -> pd.DataFrame:
    """Read CSV or JSON Lines files of scores as one table.

    Raises:
        MixedVersionsError: If their rows are not all from one version of the product.
    """
    table = pd.concat(map(_read, files), ignore_index=True)
    versions = sorted(table.code.fillna("unknown").unique()) if "code" in table else ["unknown"]
    if len(versions) > 1 or versions == ["unknown"]:
        raise MixedVersionsError(
            f"{', '.join(file.name for file in files)}: the scores are from the versions "
            f"{', '.join(versions)}. Delete the older ones, and measure them again."
        )
    return table


def write_scores(file: Path, rows: Iterable[Row]) -> None:
    """Replace a CSV file of scores with these rows, and today's version of the product."""
    version = code_version()
    pd.DataFrame(rows).round(5).assign(code=version).to_csv(file, index=False)


def run_cases(
    file: Path,
    cases: Iterable[Row],
    trial: Callable[..., Row | Iterable[Row]],
    version: str | None = None,
) -> pd.DataFrame:
    """Run each case that a file of scores lacks. Several processes may share the work.

    Args:
        file: A CSV or JSON Lines file, which need not exist yet.
        cases: The keywords of each trial. They become columns of its rows.
        trial: Returns one row of scores, or several.
        version: The commit that the trials run, if it is not today's.

    Returns:
        All rows of the file.

    Raises:
        MixedVersionsError: If a case is missing from a file that another version began.
    """
    for case in cases:
        claim = Path(tempfile.gettempdir(), f"{file.stem}-{digest(case)}.lock")
        with suppress(Timeout), FileLock(claim, timeout=0):
            stored = read_scores(file).to_dict("records") if file.exists() else []
            if any(case.items() <= row.items() for row in stored):
                continue
            stamp = {"code": version or code_version()}
            if stored and stored[0]["code"] != stamp["code"]:
                raise MixedVersionsError(
                    f"{file.name} was begun at commit {stored[0]['code']}. Check that out to add "
                    "to it, or delete the file to measure anew."
                )
            result = trial(**case)
            rows = [result] if isinstance(result, dict) else result
            _append(file, [case | row | stamp for row in rows])
    return read_scores(file)


def _read(file: Path) -> pd.DataFrame:
    if file.suffix == ".csv":
        return pd.read_csv(file, dtype={"code": str, "multiple": str})
    return pd.DataFrame(map(json.loads, file.read_text().splitlines()))


def _append(file: Path, rows: list[Row]) -> None:
    with FileLock(Path(tempfile.gettempdir(), f"{file.name}.lock")):
        if file.suffix == ".csv":
            parts = [_read(file)] if file.exists() else []
            pd.concat([*parts, pd.DataFrame(rows)]).to_csv(file, index=False, float_format="%.5g")
        else:
            with file.open("a") as lines:
                lines.write("".join(json.dumps(row) + "\n" for row in rows))
