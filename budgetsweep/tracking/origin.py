"""This module finds out who started a sweep, and from which commit."""

import getpass
import subprocess
from contextlib import suppress
from pathlib import Path

USER_TAG = "mlflow.user"


def origin_tags(folder: Path) -> dict[str, str]:
    """Describe the user and their code, in the tags that MLflow's UI knows.

    Args:
        folder: The config's folder, which may be in a git repository.

    Returns:
        The user's name and that repository's commit, as far as they are known.
    """
    tags = {"mlflow.source.name": "budgetsweep", "mlflow.source.type": "LOCAL"}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        tags[USER_TAG] = getpass.getuser()
    with suppress(OSError, subprocess.SubprocessError):
        git = ["git", "rev-parse", "--verify", "HEAD"]
        done = subprocess.run(
            git, cwd=folder, capture_output=True, text=True, timeout=10, check=True
        )
        tags["mlflow.source.git.commit"] = done.stdout.strip()
    return tags
