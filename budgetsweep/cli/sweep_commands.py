"""Commands that look at a sweep's output, during a run or after it."""

import click

from budgetsweep.campaign.folder import holds_order
from budgetsweep.cli.campaign import print_receipt
from budgetsweep.cli.options import json_option, option
from budgetsweep.cli.sweep_output import print_sweep_result
from budgetsweep.cli.targets import campaign_hint_on_error
from budgetsweep.cli.terminal import print_json, print_line

_target = click.argument("target", metavar="CONFIG_OR_OUTPUT")


@click.command()
@click.argument("target", metavar="CAMPAIGN_OR_SWEEP")
@json_option
def status(target: str, as_json: bool) -> None:
    """Show a campaign's receipt, or a sweep's progress."""
    if holds_order(target):
        return print_receipt(target, as_json)

    from budgetsweep.progress import format_duration
    from budgetsweep.sweep.control import SweepHandle

    with campaign_hint_on_error(target):
        found = SweepHandle(target).status()
    if as_json:
        return print_json(found)
    counts = f": {found['done']:,} of {found['planned']:,} fits done, {found['failed']:,} failed"
    print_line(found["state"] + counts * bool(found["planned"]))
    for name in found["running"]:
        print_line(f"  {name}")
    if found["seconds_left"] is not None:
        print_line(f"About {format_duration(found['seconds_left'])} left.")
    elif found["state"] == "running" and found["done"] < found["planned"]:
        print_line("The time left is known once this run has finished three fits.")
    for failure in found["failures"]:
        print_line(f"{failure['fit']}: {failure['cause']}")


@click.command()
@_target
def logs(target: str) -> None:
    """Print the log of the latest run or job."""
    from budgetsweep.sweep.control import SweepHandle

    print_line(SweepHandle(target).logs().rstrip())


@click.command()
@_target
def stop(target: str) -> None:
    """End a running sweep. Finished fits are kept."""
    from budgetsweep.sweep.control import SweepHandle

    print_line(SweepHandle(target).stop())


@click.command()
@_target
def report(target: str) -> None:
    """Rebuild the tables and the report from the fits that are done. Trains nothing."""
    from budgetsweep.sweep.control import SweepHandle

    print_sweep_result(SweepHandle(target).report())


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
        print_line(f"MLflow: {url}")
        if browser:
            import webbrowser

            webbrowser.open(url)

    with output.open_tracking() as tracked:
        serve(tracked, port, ready)
