"""The tests write this one small set of votes in many shapes."""

import json
import shlex

from tests.campaign.vendor import cli

TEXTS = [f"The {thing} came on time." for thing in ("kettle", "lamp", "rug", "desk", "fan", "mug")]
SAID = {"ada": "ppnnpp", "ben": "pnnnpp", "cy": "pnnppn"}
"""Each person's labels for the six texts, as keys of `WORD`."""
WORD = {"p": "good", "n": "bad"}
VOTES = [(n, who, WORD[letters[n]]) for n in range(6) for who, letters in SAID.items()]
"""Item, annotator and label, which every shape holds."""


def assert_read(data, texts=True, people=True):
    """Check that a dataset holds the votes, with or without their texts and their annotators."""
    assert dict(zip(data.classes, data.counts.T.tolist(), strict=True)) == {
        "good": [3, 1, 0, 1, 3, 2],
        "bad": [0, 2, 3, 2, 0, 1],
    }
    assert list(data.texts.values()) == ([tuple(TEXTS)] if texts else [])
    if people:
        assert len(people_in(data)) == 3


def csv(header, rows, mark=","):
    """Return a CSV text with `mark` between quoted cells. Lists and mappings become JSON."""

    def cell(value):
        value = json.dumps(value) if isinstance(value, list | dict) else str(value)
        return '"' + value.replace('"', '""') + '"'

    return "\n".join([header.replace(",", mark), *(mark.join(map(cell, row)) for row in rows)])


def by_item(n):
    """Return the annotator and the label of each vote on item n."""
    return [(who, label) for item, who, label in VOTES if item == n]


def by_person(*first):
    """Return a row for each person: the cells `first`, their name and their six labels."""
    return [[*first, who, *(WORD[letter] for letter in letters)] for who, letters in SAID.items()]


def inspected(path, *options):
    """Run `budgetsweep inspect --json` on a file, and return click's result."""
    return cli("inspect", path, *options, "--json", status=None)


def people_in(data):
    """Return the names of a dataset's human annotators."""
    return tuple(person.name for person in data.labels.by_people.annotators)


def offered(refused):
    """Return the options of each reading that a question offers, as a shell splits them."""
    assert refused.exit_code == 2, refused.output
    return [shlex.split(line) for line in refused.stderr.splitlines() if line.startswith("   --")]
