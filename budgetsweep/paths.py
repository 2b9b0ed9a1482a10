"""Where budgetsweep keeps things outside a sweep's output."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """The user's cache: `BUDGETSWEEP_CACHE`, or the platform's usual place."""
    return Path(os.environ.get("BUDGETSWEEP_CACHE") or platformdirs.user_cache_dir("budgetsweep"))
