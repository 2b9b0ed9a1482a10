"""Notes on a machine's labels."""

from collections.abc import Iterator

from budgetsweep.advice.answer import Advice
from budgetsweep.analysis.machine import MachineComparison


def compared(found: MachineComparison) -> str:
    lean = max(found.classes, key=lambda own: own.machine_share - own.human_share)
    person = (
        "" if found.person_agrees is None else f", and another person {found.person_agrees:.0%}"
    )
    return (
        f'"{found.name}" agrees with a person on {found.machine_agrees:.0%} of the items{person}. '
        f'It says "{lean.name}" {lean.machine_share:.0%} of the time, and people '
        f"{lean.human_share:.0%}. Its labels are no part of the reference."
    )


def machine_notes(advice: Advice) -> Iterator[str]:
    if not (machine := advice.machine):
        return
    yield compared(machine.comparison)
    if not machine.useful:
        yield "It is not shown to say anything about people's labels, so none of its are used."
    elif machine.use == "machine":
        yield (
            "This means calling the machine for every text that you classify, and keeping its "
            "model and prompt as they are. To train a model of your own all the same, add "
            "--own-model. With a pool, -o writes the corrected labels to machine.csv."
        )
    elif machine.use == "both":
        yield (
            "Train on the machine's labels as yours correct them, and never as they are: "
            "`budgetsweep export --pool` does that. `budgetsweep next` picks the items for people."
        )
    elif any(choice.use == "both" for choice in machine.choices):
        yield "Training on its labels may help, but this pilot does not show that it surely pays."
    else:
        yield (
            "Its labels are not trained on. People's are the better buy at these prices, unless "
            "none of its are on offer: that takes a pool with the column, or --machine-cost."
        )
