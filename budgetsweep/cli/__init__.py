"""This is the `budgetsweep` command.

Commands import what they need when they run, so that help is quick.
"""

import sys
from itertools import chain
from typing import Any

import click

from budgetsweep import __version__
from budgetsweep.cli.advise import advise
from budgetsweep.cli.annotators import annotators
from budgetsweep.cli.artifacts import artifacts
from budgetsweep.cli.campaign import receive, review
from budgetsweep.cli.demo import demo
from budgetsweep.cli.export import export
from budgetsweep.cli.forecast import forecast
from budgetsweep.cli.init import init
from budgetsweep.cli.inspect import inspect
from budgetsweep.cli.machine import dataset, label, start
from budgetsweep.cli.migrate import migrate
from budgetsweep.cli.next import next_command
from budgetsweep.cli.run import run
from budgetsweep.cli.saved_model import evaluate, predict
from budgetsweep.cli.sweep_commands import logs, report, status, stop, ui
from budgetsweep.console import escape_control_characters, show_progress_messages
from budgetsweep.errors import BudgetsweepError
from budgetsweep.redaction import redact

_COMMANDS_BY_JOB = {
    "Decide what to buy": (start, advise, forecast),
    "Collect labels": (next_command, receive, label, status, review, dataset),
    "Train and use the classifier": (export, evaluate, predict),
    "Run a sweep on Ray": (init, run, status, logs, stop, report, ui),
    "Check your data": (inspect, annotators, artifacts),
    "Practise and upgrade": (demo, migrate),
}


class _MainGroup(click.Group):
    """This group lists its commands by job, and shows the package's errors without a traceback."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write a section of the help for each job, with its commands in the order of their use.

        Args:
            ctx: Click's context of the call.
            formatter: The help so far.
        """
        width = max(map(len, self.commands))
        for job, commands in _COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl(
                    [
                        (f"{command.name:{width}}", command.get_short_help_str(limit=sys.maxsize))
                        for command in commands
                    ]
                )

    def invoke(self, ctx: click.Context) -> Any:
        """Run the chosen command, and turn a `BudgetsweepError` into a message and an exit.

        The message goes to standard error, with secrets redacted and control characters escaped.
        The exit status is the error's own. Other exceptions pass through.

        Args:
            ctx: Click's context of the call.

        Returns:
            What the command returns.
        """
        try:
            return super().invoke(ctx)
        except BudgetsweepError as error:
            click.echo(f"Error: {escape_control_characters(redact(str(error)))}", err=True)
            ctx.exit(error.exit_status)


@click.group(cls=_MainGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Find out which labels to buy, from people or a language model, and train the classifier."""
    show_progress_messages()


for command in chain(*_COMMANDS_BY_JOB.values()):
    main.add_command(command)
