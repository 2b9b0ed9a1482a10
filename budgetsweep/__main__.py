from budgetsweep.cli import main

main(prog_name="budgetsweep")
