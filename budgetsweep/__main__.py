"""`python -m budgetsweep` runs the command line."""

from budgetsweep.cli import main

main(prog_name="budgetsweep")
