"""`run`: drive a sweep from here, or submit it as a job."""

from pathlib import Path

from budgetsweep.config.reading import anchored, read_config
from budgetsweep.config.schema import Config
from budgetsweep.console import show_progress_messages
from budgetsweep.sweep.driver import run_here
from budgetsweep.sweep.result import Result


def run(config: Config | str | Path, *, publish: bool = True) -> Result:
    """Run or resume a sweep, given as a `Config` or the path of a YAML file.

    Fits that keep failing do not raise: the others finish, and `result.complete` is false.
    With `publish=False`, a run in this process leaves the report and MLflow to `report`.
    """
    show_progress_messages()
    config = anchored(config, Path.cwd()) if isinstance(config, Config) else read_config(config)
    if config.cluster.submits_job:
        from budgetsweep.sweep.submission import run_as_job

        return run_as_job(config)
    return run_here(config, publish)
