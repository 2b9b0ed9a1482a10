"""This module parses a config's YAML safely, and notes the line that each value is on."""

import re
from itertools import pairwise
from typing import Any

import yaml

from budgetsweep.errors import InputError

MAX_VALUES = 100_000
MAX_DEPTH = 20
_PLAIN_TAGS = ("str", "null", "seq", "map", "int", "float")

KeyPath = tuple[str | int, ...]
"""The keys and list positions that lead from the top of a config to one value."""


class _TextLoader(yaml.SafeLoader):
    """A text loader leaves all YAML scalars but null as text, for the schema to read.

    YAML 1.1 would turn the label `no` into false, `010` into 8 and a name into a date.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def parse_yaml(text: str, origin: str) -> tuple[Any, dict[KeyPath, int]]:
    """Parse one YAML document into dicts, lists and strings.

    Args:
        text: The YAML.
        origin: What messages call it, such as the file's path.

    Returns:
        The document's value, which is None if it is empty, and the line of each key and list entry,
        counted from 1, by the tuple of keys and positions that leads to it. Numbers and booleans
        stay strings.

    Raises:
        InputError: If the text is not valid YAML, has several documents, sets a key twice, uses a
            special tag, has an ambiguous list such as `budgets: [1,500]`, or expands beyond
            `MAX_VALUES` or `MAX_DEPTH`.

    Examples:
        >>> parse_yaml("nested: no", "sweep.yaml")
        ({'nested': 'no'}, {('nested',): 1})
    """
    try:
        documents = [node for node in yaml.compose_all(text, _TextLoader) if node.value != ""]
        if len(documents) > 1:
            raise InputError(
                f"{origin}, line {_line_number(documents[1])}: a second document starts here. "
                "Remove the --- above it, or give it a file of its own."
            )
        if not documents:
            return None, {}
        lines = _check_and_locate_values(documents[0], origin)
        return _TextLoader("").construct_document(documents[0]), lines
    except InputError:
        raise
    except RecursionError:
        raise InputError(
            f"{origin} expands to more than {MAX_VALUES:,} values or {MAX_DEPTH} levels. "
            "Remove the aliases or nesting that cause it."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            f"{location}: not valid YAML ({problem}). Indent with spaces, and put quotes "
            "around a value that holds a colon or starts with a symbol."
        ) from None


def _check_and_locate_values(document: yaml.Node, origin: str) -> dict[KeyPath, int]:
    """Check a parsed YAML document, and find the line of each key and list entry.

    Aliases are followed as if they were written out, so a document that would expand hugely or
    endlessly reaches a limit here.

    Args:
        document: The document's top node.
        origin: What messages call the YAML, such as the file's path.

    Returns:
        Line numbers, from 1, by the tuple of keys and list positions that leads to each value.

    Raises:
        InputError: For a special tag, a key that is repeated or is no scalar, or a list under
            `budgets` or `items` that seems to have a thousands separator.
        RecursionError: Beyond `MAX_VALUES` values or `MAX_DEPTH` levels.
    """
    lines: dict[KeyPath, int] = {}
    visited = 0

    def visit(node: yaml.Node, key_path: KeyPath) -> None:
        """Check a node and all that is below it, and add their lines to `lines`.

        Args:
            node: The YAML node.
            key_path: The keys and list positions that lead to it from the top.

        Raises:
            InputError: For a special tag, a bad or repeated key, or a thousands separator.
            RecursionError: Beyond `MAX_VALUES` values or `MAX_DEPTH` levels.
        """
        nonlocal visited
        visited += 1
        if visited > MAX_VALUES or len(key_path) > MAX_DEPTH:
            raise RecursionError
        location = f"{origin}, line {_line_number(node)}"
        if node.tag.rpartition(":")[2] not in _PLAIN_TAGS:
            raise InputError(f"{location}: not valid YAML for a config. Remove the tag {node.tag}.")
        if isinstance(node, yaml.SequenceNode):
            if key_path and key_path[-1] in ("budgets", "items"):
                _refuse_thousands_separators(node, location)
            for index, child in enumerate(node.value):
                lines[*key_path, index] = _line_number(child)
                visit(child, (*key_path, index))
        elif isinstance(node, yaml.MappingNode):
            for key, child in node.value:
                line = _line_number(key)
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError(f"{origin}, line {line}: a key should be a plain word.")
                child_path = (*key_path, key.value)
                if child_path in lines:
                    raise InputError(
                        f'{origin}, line {line}: "{key.value}" is already set on line '
                        f"{lines[child_path]}. Keep one of them."
                    )
                lines[child_path] = line
                visit(child, child_path)

    visit(document, ())
    return lines


def _line_number(node: yaml.Node) -> int:
    """Return the line that a node starts on, counted from 1."""
    return node.start_mark.line + 1


def _refuse_thousands_separators(node: yaml.SequenceNode, location: str) -> None:
    """Refuse a list such as `[1,500]`, which YAML reads as two numbers but may mean 1500.

    Args:
        node: The list.
        location: The file and line, with which the message starts.

    Raises:
        InputError: If an entry of one to three digits is followed by a comma, no space, and an
            entry of three digits, with or without decimals.
    """
    for left, right in pairwise(node.value):
        if left.id != "scalar" or right.id != "scalar":
            continue
        joined = f"{left.value},{right.value}"
        has_no_space = right.start_mark.index == left.end_mark.index + 1
        if has_no_space and re.fullmatch(r"\d{1,3},\d{3}(\.\d+)?", joined):
            raise InputError(
                f"{location}: {joined} could be one number or two. Write {left.value}{right.value} "
                "for one, or put a space after the comma for two."
            )
