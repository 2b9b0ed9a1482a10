"""A watchdog is a small process that marks a sweep's MLflow run as killed if its driver dies.

MLflow has no heartbeat, and a process that gets SIGKILL cannot end its own run. The watchdog waits
on a pipe that only the driver holds open, and imports MLflow only once that has closed.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

ATTEMPT_TAG = "budgetsweep.attempt"
"""On the parent run, a token of the latest driver, which an earlier one's watchdog must not end."""


class Watchdog:
    """Making a watchdog starts its process.

    Args:
        uri: MLflow's address.
        run_id: The id of the sweep's parent run.
        attempt: The token that this driver has put on the run.
    """

    def __init__(self, uri: str, run_id: str, attempt: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"BUDGETSWEEP_WATCHED_RUN": json.dumps([uri, run_id, attempt])},
            start_new_session=True,  # A signal to the driver's whole group must not end it.
        )

    def dismiss(self) -> None:
        """End the process, and leave the run as it is."""
        self._process.kill()
        self._process.communicate()


def _watch(uri: str, run_id: str, attempt: str) -> None:
    """Wait for the driver's end, and then mark its run as killed if that is still running."""
    sys.stdin.read()
    if uri.startswith("sqlite:///") and not Path(unquote(uri.removeprefix("sqlite:///"))).exists():
        return  # MLflow would create a deleted output anew.
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    run = client.get_run(run_id)
    if run.info.status == "RUNNING" and run.data.tags.get(ATTEMPT_TAG) == attempt:
        client.set_terminated(run_id, "KILLED")


if __name__ == "__main__":
    _watch(*json.loads(os.environ["BUDGETSWEEP_WATCHED_RUN"]))
