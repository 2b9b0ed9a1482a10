"""Earlier releases recorded rounds in a ledger beside the data, which only `migrate` still reads.

Data that has a ledger must not be read without it, or its test items and the items that a model
chose would pass for a random sample. So every other command stops, and names the way on.
"""

import csv
import io
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.readers.source import DataSource, expand_home, find_files, is_local_path
from budgetsweep.settings import as_list

LEDGER_SUFFIX = ".ledger"


@dataclass(frozen=True)
class LedgerLine:
    """One line of a ledger, which is one item in one round.

    Attributes:
        id: The item's id.
        round: The round's number.
        reason: Whether the item was drawn at random, chosen by a model, or is for testing.
        labels_before: The labels that the item had when it was ordered.
        labels: The labels that were ordered.
        price: What they cost.
        order: A digest of the order whose money paid for them, or "" if there was none.
        line: The line of that order which they fulfil, if any.
        texts: A new item's texts. The first ledgers have none.
        group: A new item's group.
    """

    id: str
    round: PositiveInt
    reason: Literal["random", "chosen", "test"]
    labels_before: NonNegativeInt
    labels: PositiveInt
    price: NonNegativeFloat
    order: str = ""
    line: int | None = None
    texts: tuple[str, ...] = ()
    group: str = ""


def read_ledger(path: Path) -> list[LedgerLine]:
    """Read a ledger, the file in which earlier releases listed the items sent out for labels.

    Args:
        path: A file of JSON lines.

    Returns:
        An entry for each line that is not blank, in order. Each is one item in one round of
        labelling.

    Raises:
        InputError: If the file cannot be read, or a line is no valid entry.
    """
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check --ledger.") from None
    adapter = TypeAdapter(LedgerLine)
    lines = []
    for number, text in enumerate(content.splitlines(), 1):
        try:
            if text.strip():
                lines.append(adapter.validate_json(text))
        except ValidationError:
            raise InputError(
                f"{path}, line {number} is not a ledger's entry. Restore the file as "
                "`budgetsweep next` wrote it, or name the right one with --ledger."
            ) from None
    return lines


def find_ledgers(spec: DataSource) -> list[Path]:
    """Find some data's ledgers, the files in which earlier releases listed the items sent out.

    Args:
        spec: The data's paths and options.

    Returns:
        The one path that the option `ledger` names, whether or not it exists. Without that option,
        each existing `FILE.ledger` beside a local data file `FILE`, which may be none.

    Raises:
        InputError: If a local path of the data is a folder or matches no file.
    """
    if spec.ledger:
        return [expand_home(spec.ledger)]
    files = [file for entry in spec.paths if is_local_path(entry) for file in find_files(entry)]
    candidates = (Path(f"{file}{LEDGER_SUFFIX}") for file in files if file.suffix != LEDGER_SUFFIX)
    ledgers = {path.resolve(): path for path in candidates if os.path.isfile(path)}  # noqa: PTH113
    return list(ledgers.values())


def find_stray_ledgers(data: Annotations, folder: Path) -> Iterator[Path]:
    """Find the ledgers in a folder that ordered labels for this data's items, whatever their names.

    A ledger is a `.ledger` file in which earlier releases listed the items sent out for labels.
    Data files that were joined or renamed leave theirs behind.

    Args:
        data: What was read from the files.
        folder: The folder to look in.

    Yields:
        The path of each ledger that lists, as having had no labels before, an id of the data. If
        the entry has texts, the data must have those too. A file that cannot be read as a ledger is
        skipped.
    """
    paths = sorted(folder.glob(f"*{LEDGER_SUFFIX}"))
    if not paths:
        return
    ids = set(data.ids)
    texts = set(zip(*data.texts.values(), strict=True))
    for path in paths:
        try:
            new_items = [line for line in read_ledger(path) if not line.labels_before]
        except InputError:
            continue  # It is another program's.
        if any(line.id in ids and (not line.texts or line.texts in texts) for line in new_items):
            yield path


def record_migration(ledger: Path, campaign: Path) -> None:
    """Leave a hidden note beside a ledger, which names the campaign that its rounds went to.

    Args:
        ledger: The ledger, which is not changed.
        campaign: The campaign's folder.

    Raises:
        OSError: If the note cannot be written.
    """
    relative = os.path.relpath(campaign.resolve(), ledger.resolve().parent)
    _migration_note(ledger).write_bytes(os.fsencode(relative))


def migrated_to(ledger: Path) -> Path | None:
    """Find the campaign that a ledger's rounds went to.

    Args:
        ledger: The ledger's path.

    Returns:
        The campaign's folder, or None if the ledger was not migrated or that campaign is gone.
    """
    try:
        folder = ledger.resolve().parent / os.fsdecode(_migration_note(ledger).read_bytes())
    except OSError:
        return None
    return Path(os.path.relpath(folder)) if (folder / "campaign.db").is_file() else None


def refuse_migrated(ledger: Path) -> None:
    """Stop if a ledger's rounds are in a campaign, since a second one could spend its money again.

    Args:
        ledger: The ledger's path.

    Raises:
        InputError: If that campaign still exists. The message names it.
    """
    if folder := migrated_to(ledger):
        raise InputError(
            f"{ledger} and its files are a campaign already. Give {folder} in their place, also "
            f"under `data` in a config. To migrate them afresh, delete {folder} first."
        )


def _migration_note(ledger: Path) -> Path:
    """Name the file that says where a ledger went. It is hidden, so no glob takes it for data."""
    path = ledger.resolve()
    return path.with_name(f".{path.name}.migrated")


def refuse_ledger(spec: DataSource, pool: Any = None, order: Any = None) -> None:
    """Stop if some data has a ledger, the file in which earlier releases listed the items sent out.

    Args:
        spec: The data's paths and reading options.
        pool: The path of the unlabelled items that the command was given, or None. It only goes
            into the message.
        order: The path of the purchase plan that the command was given, or None. It only goes into
            the message.

    Raises:
        InputError: If the options name a ledger, or one lies beside a data file. The message has
            the `budgetsweep migrate` command that moves the work into a campaign's folder, or
            names that folder if it has been run.
    """
    if ledgers := find_ledgers(spec):
        refuse_migrated(ledgers[0])
        cause = f"The ledger {ledgers[0]} is no longer read."
        raise migration_error(cause, spec, pool, order)


def migration_error(
    cause: str, spec: DataSource, pool: Any = None, order: Any = None, is_in_files: bool = True
) -> InputError:
    """Build, without raising it, the error that tells the user to run `budgetsweep migrate`.

    That command moves separate files of labels into a campaign, the folder that records a labelling
    job.

    Args:
        cause: A sentence that says why the command stops.
        spec: The data's paths and reading options, which go into the line to run.
        pool: The path of the unlabelled items that the command was given. For anything but a path,
            the message asks the user to add `--pool` if the job had one.
        order: The path of the purchase plan that the command was given, likewise for `--order`.
        is_in_files: Whether the data is in files on this machine, and so can be named in a command.

    Returns:
        An error whose message has the whole `migrate` command line, or the call in Python for data
        that is not in files.
    """
    if not is_in_files:
        return InputError(
            f"{cause} A campaign is the only record of rounds and money. Move work that has begun "
            "into one, once, with `budgetsweep.migrate(data, FOLDER, pool=…, order=…, ledger=…)`."
        )
    words = ["budgetsweep", "migrate", *spec.paths, *_command_line_flags(spec)]
    missing = []
    for flag, value in (("--pool", pool), ("--order", order)):
        if isinstance(value, str | os.PathLike):
            words += [flag, os.fspath(value)]
        else:
            missing.append(flag)
    folder = _suggest_campaign_folder(spec, order)
    additions = f", and {' and '.join(missing)} if the job had one" if missing else ""
    return InputError(
        f"{cause} A campaign is the only record of rounds and money. Move the work into one, once:"
        f"\n\n    {shlex.join([*words, '-o', folder])}\n\n"
        f"List every delivery after the pilot{additions}. From then on, give {folder} in place of "
        "the files and their reading options, also under `data` in a config."
    )


def _suggest_campaign_folder(spec: DataSource, order: Any) -> str:
    """Suggest the folder in which `migrate` should record a labelling job. Nothing is created.

    Args:
        spec: The data's paths and reading options, which give its name.
        order: The path of the purchase plan that the command was given. Any other value is ignored.

    Returns:
        `order` if it is a folder, or its parent if that holds a `campaign.db`, or else
        "NAME-campaign" after the data's name.
    """
    if isinstance(order, str | os.PathLike):
        if Path(order).is_dir():
            return os.fspath(order)
        if Path(order).with_name("campaign.db").is_file():
            return str(Path(order).parent)
    return f"{spec.name or spec.default_name}-campaign"


def _command_line_flags(spec: DataSource) -> Iterator[str]:
    """Spell reading options as the command line takes them.

    Args:
        spec: The options. Its `path`, and those at their defaults, are left out.

    Yields:
        A word for each, such as `--text=a,b` or `--accept`, not yet quoted for a shell. An option
        that is False gives none, except that `ordinal` gives `--nominal`.
    """
    for key, value in spec.model_dump(exclude_defaults=True, exclude={"path"}).items():
        flag = f"--{key.replace('_', '-')}"
        if value is True:
            yield flag
        elif value is False:
            if key == "ordinal":
                yield "--nominal"
        elif isinstance(value, list | dict) or key == "id":
            if isinstance(value, dict):
                value = [f"{old}={new or ''}" for old, new in value.items()]
            yield f"{flag}={_join_as_csv(as_list(value))}"
        else:
            yield f"{flag}={value}"


def _join_as_csv(values: list[Any]) -> str:
    """Join values with commas, and quote any that holds a comma or a quote."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(values)
    return line.getvalue()
