"""This module locates the user's cache, and turns a database's path into its address."""

import os
from pathlib import Path
from urllib.parse import quote

import platformdirs


def cache_folder() -> Path:
    """Locate the cache, where budgetsweep keeps what belongs to no one sweep or campaign.

    Returns:
        The folder that `BUDGETSWEEP_CACHE` names, or the platform's usual place. It may not exist.
    """
    return Path(os.environ.get("BUDGETSWEEP_CACHE") or platformdirs.user_cache_dir("budgetsweep"))


def sqlite_address(file: Path) -> str:
    """Build the URL under which SQLAlchemy and MLflow open an SQLite file.

    MLflow makes the folder of a plain `sqlite:` URL without unquoting it, so a path that needs
    quoting gets the scheme `sqlite+pysqlite:`.

    Args:
        file: The database's path.

    Returns:
        `sqlite:///PATH`, or `sqlite+pysqlite:///` and the quoted path if it holds `?`, `%` or `#`.
    """
    if not set("?%#") & set(str(file)):
        return f"sqlite:///{file}"
    return f"sqlite+pysqlite:///{quote(str(file))}"
