"""One entry under `data`: where the annotations are, and how to read them."""

# ruff: noqa: E501, RUF012 (a docstring is one table cell; pydantic copies defaults)

import glob
import os
import pkgutil
import re
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, field_validator, model_validator

from budgetsweep.data.spelling import hashed_name
from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers import chaosnli
from budgetsweep.settings import Flag, NotBool, OneOrMany, Section

BUILT_IN_DATASETS = ("demo", "demo-tickets", *chaosnli.FILES)
HUB_PREFIX = "hf://"
SECOND_FILE_OPTIONS = ("texts", "labels", "ledger")

_ADAPTERS = pkgutil.iter_modules([str(Path(__file__).parent / "layouts" / "tools")])
# A survey is known by its shape alone, so the named tools are asked first.
TOOLS = sorted(
    (m.name.replace("_", "-") for m in _ADAPTERS if m.name[0] != "_"), key="survey".__eq__
)
LAYOUTS = ("long", "wide", "counts", "lists", "single", *TOOLS)


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Word = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
Words = Annotated[list[Word], OneOrMany]
Hashed = Annotated[Word, PlainSerializer(hashed_name, when_used="json")]
"""Manifests and MLflow are forwarded, and must not say who was left out."""


class DataSource(Section):
    """A dataset's name or its files, with options that override what would be detected."""

    path: Word | list[Word]
    """demo, demo-tickets, chaosnli-s, chaosnli-m, chaosnli-alpha, a campaign's folder, a file, a glob, a list of files, or `hf://owner/dataset`."""
    name: Annotated[Word | None, Flag("NAME")] = None
    """What results call this dataset. The default comes from the path."""
    layout: Annotated[Literal[LAYOUTS] | None, Flag("NAME")] = None  # type: ignore[valid-type]
    """long, wide, counts, lists, single, survey, or a tool such as label-studio."""
    id: Annotated[Word | list[Word] | None, Flag("COLUMNS")] = None
    """The column that identifies an item, or several that do so together. Without one, rows with the same text are one item."""
    text: Annotated[Words, Flag("COLUMNS")] = []
    """The column that a model reads, or the two columns of a pair."""
    label: Annotated[Words, Flag("COLUMNS")] = []
    """The column of labels, or the columns of a wide or counts table. `*` matches any characters."""
    annotator: Annotated[Word | None, Flag("COLUMN")] = None
    """The column that says who gave each label, or `file` where each person has a file."""
    total: Annotated[Word | None, Flag("COLUMN|N")] = None
    """Labels per item, which turns shares into counts: a column or a number."""
    choices: Annotated[Words, Flag("COLUMNS")] = []
    """The columns that hold the options of a multiple-choice task."""
    classes: Annotated[Words, Flag("NAMES")] = []
    """The classes in order. Any other label is then an error. Also names bins and lists of counts."""
    label_map: Annotated[dict[Word, Word | None], Flag("OLD=NEW")] = {}
    """Renames or merges labels: each one → the class that it becomes, or `null` to leave it out."""
    bins: Annotated[list[Annotated[float, NotBool]], OneOrMany, Flag("NUMBERS")] = []
    """Cut points that turn ratings into classes. A rating on a cut point goes to the class above."""
    multi_label: bool | None = None
    """Says that each answer is a set of tags, where the file does not."""
    ordinal: Annotated[bool | None, Flag(opposite="--nominal")] = None
    """Whether the classes are steps on a scale. By default, three or more numbers or bins are."""
    exclude: Annotated[list[Hashed], OneOrMany, Flag("IDS")] = []
    """Annotators to leave out: their ids, or `flagged` for those that `budgetsweep annotators` flags."""
    duplicates: Annotated[Literal["first", "last", "keep"] | None, Flag("first|last|keep")] = None
    """What counts where one person answered an item twice. By default, exact copies count once and other repeats are an error."""
    skip: Annotated[Words, Flag("COLUMN=VALUE")] = []
    """Rows to leave out, each as `column=value` or `column!=value`, or `none` to count work that looks withdrawn."""
    group_by: Annotated[Word | None, Flag("COLUMN")] = None
    """A column, such as a document or a premise, whose items always share a fold."""
    split: Annotated[Word | None, Flag("COLUMN")] = None
    """A column of train, dev and test to keep in place of the rotating split, or `file` to go by file names."""
    machine: Annotated[Word | None, Flag("COLUMN")] = None
    """A column or an annotator that is a model, whose labels are kept apart from people's. With `none`, all are people."""
    machine_confidence: Annotated[Word | None, Flag("COLUMN")] = None
    """A column that says how sure that model was, on any scale where higher is surer."""
    # It has no docstring, which hides it. Only `migrate` reads a ledger, and all else stops on one.
    ledger: Annotated[Word | None, Flag("FILE")] = None
    accept: bool = False
    """Count a delivery, or a later file of several, that failed a check."""
    texts: Annotated[Word | None, Flag("FILE")] = None
    """A second file that holds the texts, matched by item id."""
    labels: Annotated[Word | None, Flag("FILE")] = None
    """A second file that holds the labels, one line for each row of the first."""
    sheet: Annotated[Word | None, Flag("NAME")] = None
    """The worksheet of an xlsx file. For several, list them with commas, or use `*` for any characters."""
    header_row: Annotated[Annotated[int, Field(ge=0), NotBool] | None, Flag("N")] = None
    """The row that names the columns, from 1. With 0 there is none, and they are called 1, 2, …"""
    delimiter: Annotated[Word | None, Flag("CHAR")] = None
    """The character between cells, or `tab`."""
    encoding: Annotated[Word | None, Flag("NAME")] = None
    """The encoding of a file that is not UTF-8, UTF-16 or Windows-1252, such as `shift_jis`."""

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str | os.PathLike | list | tuple):
            return {"path": value}
        if isinstance(value, dict):
            # A key left blank means its default.
            return {k: v for k, v in value.items() if v is not None or k not in cls.model_fields}
        return value

    @field_validator("path", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        entries = list(value) if isinstance(value, list | tuple) else [value]
        if not entries or not all(isinstance(e, str | os.PathLike) and e for e in entries):
            raise ValueError("should be a dataset's name, a file or a list of files")
        return entries if len(entries) > 1 else entries[0]

    @field_validator("text")
    @classmethod
    def _one_or_two(cls, names: list[str]) -> list[str]:
        if len(names) > 2:
            raise ValueError(
                f"should be one column or two. Name what else sets an item apart with {option_name('id')}"
            )
        return names

    @field_validator("skip")
    @classmethod
    def _rules(cls, rules: list[str]) -> list[str]:
        rules = [part for rule in rules for part in re.split(r",(?=[^,=]+=)", rule)]
        if any("=" not in rule and rule != "none" for rule in rules):
            raise ValueError("should be column=value, as in status=rejected")
        return rules

    @field_validator("bins")
    @classmethod
    def _rising(cls, cuts: list[float]) -> list[float]:
        if any(low >= high for low, high in pairwise(cuts)):
            raise ValueError("should rise, as in [2, 4]")
        return cuts

    @field_validator("classes", "choices")
    @classmethod
    def _two_or_more(cls, names: list[str]) -> list[str]:
        if len(names) == 1 or len({name.strip().casefold() for name in names}) < len(names):
            raise ValueError("should list two or more, each once")
        return names

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = "\t" if value in ("tab", "\\t") else value
        if value and (len(value) > 1 or not value.isascii() or value in '"\r\n\0'):
            raise ValueError("should be one character, such as ; or the word tab")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("should be an encoding, such as utf-8, cp1251 or shift_jis") from None
        return value

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path

    @property
    def default_name(self) -> str:
        """The dataset's own name, a file's without its extension, or the folder of several."""
        first = self.paths[0]
        if not is_local_path(first):
            return re.sub(r"[/:@+]+", "-", first.removeprefix(HUB_PREFIX).split("/", 1)[-1])
        path = Path(first)
        if len(self.paths) > 1 or _is_pattern(first):
            folders = [part for part in path.resolve().parent.parts[1:] if not _is_pattern(part)]
            return folders[-1] if folders else "data"
        published = {file: name for name, file in chaosnli.FILES.items()}
        return published.get(path.name) or Path(path.name.removesuffix(".gz")).stem

    def resolve_paths(self, folder: Path) -> "DataSource":
        """A copy whose relative paths start at `folder`."""

        def anchor(entry: str) -> str:
            if not is_local_path(entry):
                return entry
            path = expand_home(entry)
            pattern = _is_pattern(entry) and not (folder / path).exists()
            return str(Path(glob.escape(str(folder)) if pattern else folder, path))

        paths = list(map(anchor, self.paths))
        update = {key: anchor(path) for key in SECOND_FILE_OPTIONS if (path := getattr(self, key))}
        return self.model_copy(update=update | {"path": paths if len(paths) > 1 else paths[0]})


def is_local_path(entry: str) -> bool:
    return entry not in BUILT_IN_DATASETS and "://" not in entry


def expand_home(entry: str) -> Path:
    """Unlike `Path.expanduser`, accepts a file whose name merely starts with a tilde."""
    return Path(os.path.expanduser(entry))  # noqa: PTH111


def find_files(entry: str) -> list[Path]:
    """The files that a path or a glob stands for, sorted."""
    path = expand_home(entry)
    if os.path.isdir(path):  # noqa: PTH112 (false, not an error, for an impossible name)
        raise InputError(
            f"{path} is a folder. A campaign stands alone, and has a campaign.db; give other "
            f'files as a glob, such as "{path}/*.csv".'
        )
    if os.path.exists(path):  # noqa: PTH110
        return [path]
    matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
    # Excel leaves ~$name.xlsx beside a workbook that is open.
    if files := [file for file in matches if file.is_file() and not file.name.startswith("~$")]:
        return files
    if _is_pattern(entry):
        raise InputError(f"No file matches {entry}. Check the pattern and the folder.")
    beside = glob.glob("*", root_dir=path.parent)  # noqa: PTH207
    hint = did_you_mean(path.name, [*BUILT_IN_DATASETS, *beside])
    raise InputError(
        f"{path} does not "
        f"exist.{hint or ' Check the path, or write a Hub dataset as hf://owner/name.'}"
    )


def _is_pattern(entry: str) -> bool:
    return bool(re.search(r"[*?[]", entry)) and not os.path.exists(entry)  # noqa: PTH110
