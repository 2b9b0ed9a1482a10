"""Commands that look at a sweep's output, during a run or after it."""

import click

from budgetsweep.campaign.folder import holds_order
from budgetsweep.cli.campaign import say_receipt
from budgetsweep.cli.closing import say_result
from budgetsweep.cli.options import json_option, option
from budgetsweep.cli.targets import as_a_sweep
from budgetsweep.cli.terminal import say, say_json

_target = click.argument("target", metavar="CONFIG_OR_OUTPUT")


@click.command()
@click.argument("target", metavar="CAMPAIGN_OR_SWEEP")
@json_option
def status(target: str, as_json: bool) -> None:
    """Show a campaign's receipt, or a sweep's progress."""
    if holds_order(target):
        return say_receipt(target, as_json)

    from budgetsweep.progress import format_duration
    from budgetsweep.sweep.control import SweepHandle

    with as_a_sweep(target):
        found = SweepHandle(target).status()
    if as_json:
        return say_json(found)
    counts = f": {found['done']:,} of {found['planned']:,} fits done, {found['failed']:,} failed"
    say(found["state"] + counts * bool(found["planned"]))
    for name in found["running"]:
        say(f"  {name}")
    if found["seconds_left"] is not None:
        say(f"About {format_duration(found['seconds_left'])} left.")
    elif found["state"] == "running" and found["done"] < found["planned"]:
        say("The time left is known once this run has finished three fits.")
    for failure in found["failures"]:
        say(f"{failure['fit']}: {failure['cause']}")


@click.command()
@_target
def logs(target: str) -> None:
    """Print the log of the latest run or job."""
    from budgetsweep.sweep.control import SweepHandle

    say(SweepHandle(target).logs().rstrip())


@click.command()
@_target
def stop(target: str) -> None:
    """End a running sweep. Finished fits are kept."""
    from budgetsweep.sweep.control import SweepHandle

    say(SweepHandle(target).stop())


@click.command()
@_target
def report(target: str) -> None:
    """Rebuild the tables and the report from the fits that are done. Trains nothing."""
    from budgetsweep.sweep.control import SweepHandle

    say_result(SweepHandle(target).report())


@click.command()
@_target
@option("--port", "N", click.IntRange(1, 65535), "Where to serve it.", default=5000)
@click.option("--browser/--no-browser", default=True, help="Open it in a browser.")
def ui(target: str, port: int, browser: bool) -> None:
    """Open the sweep in MLflow's UI."""
    from budgetsweep.sweep.control import SweepHandle
    from budgetsweep.tracking.ui import serve

    output = SweepHandle(target)

    def ready(url: str) -> None:
        say(f"MLflow: {url}")
        if browser:
            import webbrowser

            webbrowser.open(url)

    with output.open_tracking() as tracked:
        serve(tracked, port, ready)
