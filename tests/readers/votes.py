"""One small set of votes, which tests write in many shapes."""

import json

from click.testing import CliRunner

from budgetsweep.cli import main

TEXTS = [f"The {thing} came on time." for thing in ("kettle", "lamp", "rug", "desk", "fan", "mug")]
SAID = {"ada": "ppnnpp", "ben": "pnnnpp", "cy": "pnnppn"}
WORD = {"p": "good", "n": "bad"}
VOTES = [(n, who, WORD[said[n]]) for n in range(6) for who, said in SAID.items()]
"""Item, annotator and label, which every file below holds."""


def assert_read(data, texts=True, people=True):
    assert dict(zip(data.classes, data.counts.T.tolist(), strict=True)) == {
        "good": [3, 1, 0, 1, 3, 2],
        "bad": [0, 2, 3, 2, 0, 1],
    }
    assert list(data.texts.values()) == [tuple(TEXTS)] * texts
    assert not people or len(people_in(data)) == 3


def csv(header, rows, mark=","):
    def cell(value):
        value = json.dumps(value) if isinstance(value, list | dict) else str(value)
        return '"' + value.replace('"', '""') + '"'

    return "\n".join([header.replace(",", mark), *(mark.join(map(cell, row)) for row in rows)])


def by_item(n):
    return [(who, label) for item, who, label in VOTES if item == n]


def by_person(*first):
    return [[*first, who, *(WORD[letter] for letter in said)] for who, said in SAID.items()]


def inspected(path, *options):
    return CliRunner().invoke(main, ["inspect", str(path), *options, "--json"])


def people_in(data):
    return tuple(person.name for person in data.labels.by_people.annotators)
