"""What a submitted job runs on the head: `run ID PYTHON` or `fetch ID PYTHON`."""

import base64
import io
import json
import pickle
import shutil
import signal
import sys
import zipfile
from pathlib import Path

from budgetsweep.errors import BudgetsweepError, InputError
from budgetsweep.paths import cache_folder
from budgetsweep.redaction import redact

_STATE = ("manifest.json", "plan.npz", "run.json", "run.log", "optuna.db")


def main(action: str, remote: str, python: str) -> int:
    """Exits as the command line does, except with 3 for a sweep that ended with fits missing."""
    # The job's own folder is deleted after it, so a folder output is kept here until fetched.
    kept = cache_folder() / "jobs" / remote
    if action == "fetch":
        return _fetch(kept)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if python != (here := f"{sys.version_info.major}.{sys.version_info.minor}"):
            raise InputError(
                f"The cluster has Python {here} and the client {python}. Use the same."
            )
        from budgetsweep.sweep.running import run

        config = pickle.loads(Path("config.pickle").read_bytes())
        if "://" not in config.output:
            config.output = str(kept)
            if Path("output").exists():
                shutil.copytree("output", kept, dirs_exist_ok=True)
        return 0 if run(config).complete else 3
    except BudgetsweepError as error:
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 1


def _fetch(kept: Path) -> int:
    from budgetsweep.sweep.jobs import MARK, durable_files

    have, buffer = json.loads(Path("have.json").read_text()), io.BytesIO()
    new = [name for name, size in durable_files(kept).items() if have.get(name) != size]
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in [*new, *(name for name in _STATE if (kept / name).exists())]:
            archive.writestr(name, (kept / name).read_bytes())
    print(MARK + base64.b64encode(buffer.getvalue()).decode())
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
