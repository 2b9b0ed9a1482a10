"""These fixtures write a file and load it."""

import json

import pytest

import budgetsweep as bs


@pytest.fixture
def write(tmp_path):
    """Return a function that saves text, bytes or JSON under a name, and returns the path."""

    def write(content, name="pilot.csv"):
        if isinstance(content, list | dict):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Return a function that saves content and loads it, with any reading options."""
    return lambda content, **options: bs.load(write(content), **options)


@pytest.fixture
def refusal(read):
    """Return a function that gives the message with which content is refused."""

    def refusal(content, **options):
        with pytest.raises(bs.InputError) as error:
            read(content, **options)
        return str(error.value)

    return refusal
