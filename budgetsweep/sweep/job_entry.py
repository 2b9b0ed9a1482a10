"""This is the program that a submitted Ray job runs on the head node.

Its arguments are `run ID PYTHON` or `fetch ID PYTHON`: see `main`.
"""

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


def main(action: str, output_id: str, client_python: str) -> int:
    """Run the sweep that the client sent with this job, or print files of its output.

    Args:
        action: "fetch" prints, encoded, the parts of output files that pieces.json lists. "run"
            runs the sweep in config.pickle. Both files are in the working directory.
        output_id: The name that a folder output is kept under on the head, from job to job.
        client_python: The client's Python version, such as "3.12", which a run's must match.

    Returns:
        The exit status: 0 for success, 3 for a sweep that ended with fits missing, 2 for bad input,
        and 1 if it was stopped. Any other error of ours is printed and gives its own status.
    """
    # The job's own folder is deleted after it, so a folder output is kept here until fetched.
    output_folder = cache_folder() / "jobs" / output_id
    if action == "fetch":
        print(encode_files(output_folder, json.loads(Path("pieces.json").read_text())))
        return 0
    show_progress_messages()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        cluster_python = f"{sys.version_info.major}.{sys.version_info.minor}"
        if client_python != cluster_python:
            raise InputError(
                f"The cluster has Python {cluster_python} and the client {client_python}. "
                "Use the same."
            )
        from budgetsweep.config.reading import with_absolute_paths
        from budgetsweep.sweep.driver import run_here

        config = pickle.loads(Path("config.pickle").read_bytes())
        if "://" not in config.output:
            config.output = str(output_folder)
            if Path("output").exists():
                shutil.copytree("output", output_folder, dirs_exist_ok=True)
        result = run_here(with_absolute_paths(config, Path.cwd()))
        return 0 if result.complete else 3
    except BudgetsweepError as error:
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
