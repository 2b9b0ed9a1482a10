"""People and language models get the same description of a task, which this module writes."""

import os
from pathlib import Path

from budgetsweep import folders
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.readers.decoding import decode

MAX_BYTES = 100_000


def read_instructions(path: str | os.PathLike[str]) -> str:
    """Read a file of instructions for annotators.

    Args:
        path: A plain text or Markdown file.

    Returns:
        Its text, without the blank space around it.

    Raises:
        InputError: If the file cannot be read, is empty or no text, or has over 100,000 bytes.
    """
    try:
        with Path(path).open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"--instructions takes a file, and {os.fspath(path):.80} cannot be read: "
            f"{error.strerror}."
        ) from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} has over {MAX_BYTES:,} bytes. Shorten the instructions.")
    text = decode(raw)[0].strip()
    if not text or "\0" in text or text.startswith("%PDF"):
        raise InputError(f"{path} holds no plain text. Save the instructions as .txt or .md.")
    return text


def describe_task(instructions: str, items: Annotations) -> str:
    """Write what an annotator is told, whether a person or a language model.

    Args:
        instructions: The user's instructions, or "".
        items: A dataset with the task's classes or tags.

    Returns:
        The instructions, followed by the list of the classes or tags.
    """
    if items.tags:
        rule = "Give each item all of these tags that apply, which may be none:"
    else:
        rule = "Give each item exactly one of these classes:"
    listed = "\n".join([rule, *(f"- {name}" for name in items.outcomes)])
    return f"{instructions}\n\n{listed}" if instructions else listed


def write_beside_list(list_path: Path, instructions: str, items: Annotations) -> list[str]:
    """Write the task's description next to a list of items, for whoever labels that list.

    Args:
        list_path: The list's file, such as round1.csv, which gets round1-instructions.txt.
        instructions: The user's instructions. Without any, nothing is written.
        items: A dataset with the task's classes or tags.

    Returns:
        A note for the user that names the file, or none.

    Raises:
        InputError: If another file is in the way.
    """
    if not instructions:
        return []
    path = list_path.with_name(f"{list_path.stem}-instructions.txt")
    content = f"{describe_task(instructions, items)}\n".encode()
    if not (path.is_file() and path.read_bytes() == content):
        with folders.write_new_file(path) as partial:
            partial.write_bytes(content)
    return [f"Send {path} along with the list."]
