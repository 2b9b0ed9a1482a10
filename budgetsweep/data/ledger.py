"""The ledger of rounds: which labels were ordered, why, and at what price."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.source import DataSource, expand, home_expanded, is_local, option
from budgetsweep.errors import InputError

SUFFIX = ".ledger"
Reason = Literal["random", "chosen", "test"]


@dataclass(frozen=True)
class Entry:
    """One item in one round."""

    id: str
    round: PositiveInt
    reason: Reason
    labels_before: NonNegativeInt
    labels: PositiveInt
    price: NonNegativeFloat
    order: str = ""
    """A digest of the order whose money paid for it."""
    line: int | None = None
    """Of that order, if it was listed as signed."""
    texts: tuple[str, ...] = ()
    """A new item's, so that a delivery needs none."""
    group: str = ""


@dataclass(frozen=True)
class Ledger:
    entries: tuple[Entry, ...] = ()
    excluded: Counter[str] = field(default_factory=Counter)
    """Id → labels that were delivered, and are left out with their annotator."""

    @cached_property
    def rounds(self) -> int:
        return max((entry.round for entry in self.entries), default=0)

    @property
    def spent(self) -> float:
        return round(sum(entry.price for entry in self.entries), 9)

    @cached_property
    def expected(self) -> dict[str, int]:
        """Id → the labels that it has once all rounds are delivered."""
        return {entry.id: entry.labels_before + entry.labels for entry in self.entries}

    def drawn(self, ids: Iterable[str]) -> tuple[str, ...]:
        """As `Annotations.drawn`."""
        drawn: dict[str, str] = {}
        is_picked_over = False
        for entry in self.entries:
            if not entry.labels_before:
                # Once a model has taken the hard items, the rest of the pool is no random sample.
                is_picked_over |= entry.reason == "chosen"
                leftover = is_picked_over and entry.reason == "random"
                drawn.setdefault(entry.id, "chosen" if leftover else entry.reason)
            elif (entry.reason, entry.labels_before) == ("chosen", 1):
                drawn[entry.id] = "chosen" if drawn.get(entry.id) == "chosen" else "relabelled"
        return tuple(drawn.get(name, "random") for name in ids)

    def outstanding(self, data: Annotations) -> Counter[str]:
        """Id → labels that were ordered and are not in the data."""
        return Counter(self.expected) - data.depths - self.excluded

    def delivered(self, data: Annotations) -> list[int]:
        """Per entry, how many of its labels have come."""
        has = data.depths + self.excluded
        return [min(max(has[e.id] - e.labels_before, 0), e.labels) for e in self.entries]


def read_entries(path: Path) -> tuple[Entry, ...]:
    """From a file of JSON lines. One that does not exist yet is empty."""
    adapter, entries = TypeAdapter(Entry), []
    try:
        lines = path.read_bytes().splitlines() if path.exists() else []
        for line in filter(bytes.strip, lines):
            entries.append(adapter.validate_json(line))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except ValidationError:
        raise InputError(
            f"{path}, line {lines.index(line) + 1} is no entry of a ledger. Restore the file "
            f"as `budgetsweep next` wrote it, or name the right one with {option('ledger')}."
        ) from None
    return tuple(entries)


@contextmanager
def write_entries(path: Path, entries: Iterable[Entry]) -> Iterator[None]:
    """The file changes only if the block ends well."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_text("".join(f"{json.dumps(vars(entry))}\n" for entry in entries))
        yield
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"The ledger {path} cannot be written: {error.strerror}. Name another place with "
            f"{option('ledger')}, here and in every later command."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def ledger_path(spec: DataSource) -> Path | None:
    """The one that is named, or that lies beside one of the files, or else a new one."""
    if spec.ledger:
        return home_expanded(spec.ledger)
    files = [file for entry in spec.paths if is_local(entry) for file in expand(entry)]
    places = [file.with_name(file.name + SUFFIX) for file in files if file.suffix != SUFFIX]
    places = list({place.resolve(): place for place in places}.values())
    if len(found := [place for place in places if place.exists()]) > 1:
        raise InputError(
            f"{found[0]} and {found[1]} could each be the ledger. Name one with {option('ledger')}."
        )
    return next(iter(found or places), None)


def strays(data: Annotations, folder: Path) -> Iterator[Path]:
    """Ledgers that ordered this data's items. Joined or renamed files leave theirs behind."""
    ids = set(data.ids)
    texts = set(zip(*data.texts.values(), strict=True))
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            new = [entry for entry in read_entries(path) if not entry.labels_before]
        except InputError:
            continue  # another program's
        if any(e.id in ids and (not e.texts or e.texts in texts) for e in new):
            yield path
