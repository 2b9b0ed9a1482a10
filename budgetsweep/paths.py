"""Where budgetsweep keeps things outside a sweep's output."""

import os
from pathlib import Path
from urllib.parse import quote

import platformdirs


def cache_folder() -> Path:
    """The user's cache: `BUDGETSWEEP_CACHE`, or the platform's usual place."""
    return Path(os.environ.get("BUDGETSWEEP_CACHE") or platformdirs.user_cache_dir("budgetsweep"))


def sqlite_address(file: Path) -> str:
    """As SQLAlchemy reads it. MLflow makes the folder of a plain `sqlite:` without unquoting it."""
    if not set("?%#") & set(str(file)):
        return f"sqlite:///{file}"
    return f"sqlite+pysqlite:///{quote(str(file))}"
