"""Train runs' placement groups. Ray would keep a killed run's until the whole job ends."""

import uuid
from contextlib import suppress

import ray


def new_place_name(run: str) -> str:
    return f"{_prefix(run)}{uuid.uuid4().hex[:8]}"


def free_places(run: str) -> None:
    """Those of this run, and of the runs named `run-…`."""
    for group in ray.util.placement_group_table().values():
        if group["name"].startswith(_prefix(run)) and group["state"] != "REMOVED":
            with suppress(ValueError):  # its run has just removed it
                ray.util.remove_placement_group(ray.util.get_placement_group(group["name"]))


def _prefix(run: str) -> str:
    return f"{ray.get_runtime_context().get_job_id()}-{run}-"
