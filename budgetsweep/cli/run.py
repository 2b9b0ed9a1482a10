"""`budgetsweep run` runs or resumes a sweep."""

import signal

import click

from budgetsweep.cli.options import all_notes_option, flag, option
from budgetsweep.cli.sweep_output import print_sweep_result
from budgetsweep.cli.terminal import print_line


@click.command()
@click.argument("config", type=click.Path())
@option("--set settings", "KEY=VALUE", str, "Override a key, as in sweep.seeds=3.", multiple=True)
@flag("--dry-run", "Count the fits and estimate time and disk. Train nothing.")
@flag("--detach", "Submit the Ray job and return. Needs an http address.")
@all_notes_option
def run(
    config: str, settings: tuple[str, ...], dry_run: bool, detach: bool, all_notes: bool
) -> None:
    """Run or resume a sweep, then analyse it and write the report."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from budgetsweep.config.reading import read_config

        sweep = read_config(config, settings)
        if dry_run:
            from budgetsweep.sweep.dry_run import describe_dry_run

            print_line(describe_dry_run(sweep))
        elif detach:
            from budgetsweep.sweep.submission import submit

            print_line(f"Submitted {submit(sweep)}. Follow it with `budgetsweep status {config}`.")
        else:
            from budgetsweep.sweep.driver import run as run_sweep

            print_sweep_result(run_sweep(sweep), all_notes)
    except KeyboardInterrupt:
        click.echo(
            "Stopped. Finished fits are kept: run the same command again to resume.", err=True
        )
        raise SystemExit(1) from None
