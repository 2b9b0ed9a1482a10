"""An order says why and stays short, and the help can be read."""

from dataclasses import replace

import click
import pytest

from budgetsweep.cli import main
from budgetsweep.cli.order_output import print_order
from tests.orders.synthetic import ask, cached_evidence


def all_groups(group=main):
    yield group
    for command in group.commands.values():
        if isinstance(command, click.Group):
            yield from all_groups(command)


@pytest.mark.parametrize("group", list(all_groups()), ids=lambda group: group.name)
def test_the_help_has_every_commands_whole_first_sentence(group):
    shown = " ".join(group.get_help(click.Context(group, terminal_width=80)).split())
    for name, command in group.commands.items():
        assert f"{name} {command.help.splitlines()[0]}" in shown


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "a new item teaches the model more"),
        ({"item_cost": 20}, "Each new item costs 20 units"),
        ({"available_items": 700}, "No more items are for sale"),
        ({"item_cost": 20, "max_labels_per_item": 1}, "that is your limit"),
    ],
)
def test_an_order_gives_the_reason_for_its_labels_per_item(options, reason):
    advice = ask(cached_evidence(), 5_000, tolerance=0, **options)
    assert advice.sentence.startswith("Buy ") and reason in advice.sentence


@pytest.mark.parametrize(
    ("warnings", "all_notes", "expected"),
    [(0, False, "abc"), (1, False, "0ab"), (4, False, "0123"), (1, True, "0abcde")],
)
def test_three_notes_are_printed_and_every_warning(warnings, all_notes, expected, capsys):
    notes = [f"Note {letter}" for letter in "abcde"] + [f"Warning: {n}" for n in range(warnings)]
    print_order(replace(ask(cached_evidence(), 5_000), notes=notes), all_notes)
    lines = capsys.readouterr().out.splitlines()
    assert "".join(line[-1] for line in lines if line.startswith("  - ")) == expected
    hints = [line.strip() for line in lines if "--all-notes" in line]
    left_out = len(notes) - len(expected)
    assert hints == ([f"({left_out} more notes: add --all-notes.)"] if left_out else [])
