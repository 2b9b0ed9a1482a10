"""What has been released keeps its name. Add new names to public_names.txt; never remove one."""

import inspect
from pathlib import Path

import click

import budgetsweep as bs
from budgetsweep.cli import main
from budgetsweep.config.reading import sections
from budgetsweep.sweep.scoring import COLUMNS
from budgetsweep.sweep.studies import STUDY_COLUMNS


def python_names():
    exported = {name: getattr(bs, name) for name in bs.__all__}
    exported |= {f"artifacts.{name}": getattr(bs.artifacts, name) for name in bs.artifacts.__all__}
    for name, value in exported.items():
        yield f"python {name}"
        if callable(value) and name != "Config" and not name.endswith("Error"):
            for position, parameter in enumerate(inspect.signature(value).parameters.values()):
                place = "" if parameter.kind >= parameter.KEYWORD_ONLY else f" at {position}"
                yield f"python {name}({parameter.name}){place}"
            if inspect.isclass(value):
                yield from (f"python {name}.{member}" for member in vars(value) if member[0] != "_")


def command_names(group, prefix="command"):
    for name, command in group.commands.items():
        yield f"{prefix} {name}"
        if isinstance(command, click.Group):
            yield from command_names(command, f"{prefix} {name}")
        flags = [
            flag for p in command.params for flag in p.opts + p.secondary_opts if flag[0] == "-"
        ]
        yield from (f"{prefix} {name} {flag}" for flag in flags)


def public_names():
    keys = [
        f"config {prefix}{key}" for prefix, section in sections() for key in section.model_fields
    ]
    return {
        *python_names(),
        *command_names(main),
        *keys,
        *(f"column {name}" for name in (*COLUMNS, *STUDY_COLUMNS)),
    }


def test_the_public_names_are_the_pinned_ones():
    assert public_names() == set(
        Path(__file__).with_name("public_names.txt").read_text().splitlines()
    )
