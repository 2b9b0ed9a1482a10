"""What a submitted job runs on the head: `run ID PYTHON` or `fetch ID PYTHON`."""

import json
import pickle
import shutil
import signal
import sys
from pathlib import Path

from budgetsweep.console import show_progress_messages
from budgetsweep.errors import BudgetsweepError, InputError
from budgetsweep.execution.ray.jobs.transfer import encode_files
from budgetsweep.paths import cache_folder
from budgetsweep.redaction import redact


def main(action: str, remote: str, python: str) -> int:
    """Exits as the command line does, except with 3 for a sweep that ended with fits missing."""
    # The job's own folder is deleted after it, so a folder output is kept here until fetched.
    kept = cache_folder() / "jobs" / remote
    if action == "fetch":
        print(encode_files(kept, json.loads(Path("pieces.json").read_text())))
        return 0
    show_progress_messages()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if python != (here := f"{sys.version_info.major}.{sys.version_info.minor}"):
            raise InputError(
                f"The cluster has Python {here} and the client {python}. Use the same."
            )
        from budgetsweep.config.reading import with_absolute_paths
        from budgetsweep.sweep.driver import run_here

        config = pickle.loads(Path("config.pickle").read_bytes())
        if "://" not in config.output:
            config.output = str(kept)
            if Path("output").exists():
                shutil.copytree("output", kept, dirs_exist_ok=True)
        return 0 if run_here(with_absolute_paths(config, Path.cwd())).complete else 3
    except BudgetsweepError as error:
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
