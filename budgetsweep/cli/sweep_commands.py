"""These commands look at a sweep during a run or after it. `status` takes a campaign too."""

import click

from budgetsweep.campaign.folder import holds_order
from budgetsweep.cli.campaign import print_receipt
from budgetsweep.cli.options import all_notes_option, json_option, option
from budgetsweep.cli.sweep_output import print_sweep_result
from budgetsweep.cli.targets import campaign_hint_on_error
from budgetsweep.cli.terminal import print_json, print_line

_target_argument = click.argument("target", metavar="CONFIG_OR_OUTPUT")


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
        progress = SweepHandle(target).status()
    if as_json:
        return print_json(progress)
    headline = progress["state"]
    if progress["planned"]:
        headline += f": {progress['done']:,} of {progress['planned']:,} fits done"
        headline += f", {progress['failed']:,} failed"
    print_line(headline)
    for name in progress["running"]:
        print_line(f"  {name}")
    if progress["seconds_left"] is not None:
        print_line(f"About {format_duration(progress['seconds_left'])} left.")
    elif progress["state"] == "running" and progress["done"] < progress["planned"]:
        print_line("The time left is known once this run has finished three fits.")
    for failure in progress["failures"]:
        print_line(f"{failure['fit']}: {failure['cause']}")


@click.command()
@_target_argument
def logs(target: str) -> None:
    """Print the log of the latest run or job."""
    from budgetsweep.sweep.control import SweepHandle

    print_line(SweepHandle(target).logs().rstrip())


@click.command()
@_target_argument
def stop(target: str) -> None:
    """End a running sweep, and keep its finished fits."""
    from budgetsweep.sweep.control import SweepHandle

    print_line(SweepHandle(target).stop())


@click.command()
@_target_argument
@all_notes_option
def report(target: str, all_notes: bool) -> None:
    """Rebuild the report from the finished fits, without training."""
    from budgetsweep.sweep.control import SweepHandle

    print_sweep_result(SweepHandle(target).report(), all_notes)


@click.command()
@_target_argument
@option("--port", "N", click.IntRange(1, 65535), "Where to serve it.", default=5000)
@click.option("--browser/--no-browser", default=True, help="Open it in a browser.")
def ui(target: str, port: int, browser: bool) -> None:
    """Open the sweep in MLflow's UI."""
    from budgetsweep.sweep.control import SweepHandle
    from budgetsweep.tracking.ui import serve

    sweep = SweepHandle(target)

    def announce(url: str) -> None:
        """Print the address of the running UI, and open it unless --no-browser is given."""
        print_line(f"MLflow: {url}")
        if browser:
            import webbrowser

            webbrowser.open(url)

    with sweep.open_tracking() as tracking:
        serve(tracking, port, announce)
