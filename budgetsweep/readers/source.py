"""A `DataSource` is one entry under `data`, and says where annotations are and how to read them."""

# ruff: noqa: E501, RUF012 (a docstring is one table cell; pydantic copies defaults)

import glob
import os
import pkgutil
import re
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, field_validator, model_validator

from budgetsweep.data.spelling import hashed_name
from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers import chaosnli
from budgetsweep.settings import Flag, NotBool, OneOrMany, Section, as_list

BUILT_IN_DATASETS = ("demo", "demo-tickets", *chaosnli.FILES)
HUB_PREFIX = "hf://"
SECOND_FILE_OPTIONS = ("texts", "labels", "ledger")
"""The options, besides `path`, whose value is a file."""


def _list_tools() -> list[str]:
    """Name the labelling tools whose exports can be read, in the order in which to try them.

    Returns:
        The names of the public modules in `layouts/tools`, with hyphens for underscores. They are
        in alphabetical order, but "survey" is last. None of them is imported.
    """
    modules = pkgutil.iter_modules([str(Path(__file__).parent / "layouts" / "tools")])
    tools = [module.name.replace("_", "-") for module in modules if not module.name.startswith("_")]
    # A survey is known by its shape alone, so the named tools are asked first.
    return sorted(tools, key=lambda tool: tool == "survey")


TOOLS = _list_tools()
LAYOUTS = ("long", "wide", "counts", "lists", "single", *TOOLS)


def _bool_or_path_to_text(value: Any) -> Any:
    """Turn a boolean into "true" or "false", and a path into a string. Other values stay.

    YAML makes a boolean of a class or a column that is called `true`.
    """
    if isinstance(value, bool):
        return str(value).lower()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Text = Annotated[str, Field(min_length=1), BeforeValidator(_bool_or_path_to_text)]
"""A string that is not empty."""
Texts = Annotated[list[Text], OneOrMany]
"""A list of such strings, which may be given as a single one."""
HashedName = Annotated[Text, PlainSerializer(hashed_name, when_used="json")]
"""A name that JSON holds as a hash: manifests and MLflow are forwarded, and must not say who was left out."""


class DataSource(Section):
    """A dataset's name or its files, with options that override what would be detected."""

    path: Text | list[Text]
    """demo, demo-tickets, chaosnli-s, chaosnli-m, chaosnli-alpha, a campaign's folder, a file, a glob, a list of files, or `hf://owner/dataset`."""
    name: Annotated[Text | None, Flag("NAME")] = None
    """What results call this dataset. The default comes from the path."""
    layout: Annotated[Literal[LAYOUTS] | None, Flag("NAME")] = None  # type: ignore[valid-type]
    """long, wide, counts, lists, single, survey, or a tool such as label-studio."""
    id: Annotated[Text | list[Text] | None, Flag("COLUMNS")] = None
    """The column that identifies an item, or several that do so together. Without one, rows with the same text are one item."""
    text: Annotated[Texts, Flag("COLUMNS")] = []
    """The column that a model reads, the two of a pair, or a prompt and the two replies that people compared."""
    label: Annotated[Texts, Flag("COLUMNS")] = []
    """The column of labels, or the columns of a wide or counts table. `*` matches any characters."""
    annotator: Annotated[Text | None, Flag("COLUMN")] = None
    """The column that says who gave each label, or `file` where each person has a file."""
    total: Annotated[Text | None, Flag("COLUMN|N")] = None
    """Labels per item, which turns shares into counts: a column or a number."""
    choices: Annotated[Texts, Flag("COLUMNS")] = []
    """The columns that hold the options of a multiple-choice task."""
    classes: Annotated[Texts, Flag("NAMES")] = []
    """The classes in order. Any other label is then an error. Also names bins and lists of counts."""
    label_map: Annotated[dict[Text, Text | None], Flag("OLD=NEW")] = {}
    """Renames or merges labels: each one → the class that it becomes, or `null` to leave it out."""
    bins: Annotated[list[Annotated[float, NotBool]], OneOrMany, Flag("NUMBERS")] = []
    """Cut points that turn ratings into classes. A rating on a cut point goes to the class above. For tags, the lowest intensity that is a tick."""
    multi_label: bool | None = None
    """Says that each answer is a set of tags, where the file does not."""
    ordinal: Annotated[bool | None, Flag(opposite="--nominal")] = None
    """Whether the classes are steps on a scale. By default, three or more numbers or bins are."""
    exclude: Annotated[list[HashedName], OneOrMany, Flag("IDS")] = []
    """Annotators to leave out: their ids, or `flagged` for those that `budgetsweep annotators` flags."""
    duplicates: Annotated[Literal["first", "last", "keep"] | None, Flag("first|last|keep")] = None
    """What counts where one person answered an item twice. By default, exact copies count once and other repeats are an error."""
    skip: Annotated[Texts, Flag("COLUMN=VALUE")] = []
    """Rows to leave out, each as `column=value` or `column!=value`, or `none` to count work that looks withdrawn."""
    group_by: Annotated[Text | None, Flag("COLUMN")] = None
    """A column, such as a document or a premise, whose items always share a fold."""
    split: Annotated[Text | None, Flag("COLUMN")] = None
    """A column of train, dev and test to keep in place of the rotating split, or `file` to go by file names."""
    machine: Annotated[Text | list[Text] | None, Flag("COLUMN")] = None
    """A column or an annotator that is a model, whose labels are kept apart from people's. `advise` compares several. With `none`, all are people."""
    machine_confidence: Annotated[Text | list[Text] | None, Flag("COLUMN")] = None
    """A column that says how sure that model was, on any scale where higher is surer. For several models, give one each in their order, or `none`."""
    # It has no docstring, which hides it. Only `migrate` reads a ledger, and all else stops on one.
    ledger: Annotated[Text | None, Flag("FILE")] = None
    accept: bool = False
    """Take what failed a check: a reading whose result looks wrong, a delivery, a later file of several, or a pool that is unlike the pilot."""
    texts: Annotated[Text | None, Flag("FILE")] = None
    """A second file that holds the texts, matched by item id."""
    labels: Annotated[Text | None, Flag("FILE")] = None
    """A second file that holds the labels, one line for each row of the first."""
    sheet: Annotated[Text | None, Flag("NAME")] = None
    """The worksheet of an xlsx file. For several, list them with commas, or use `*` for any characters. In a JSON file, the key that the records are under."""
    header_row: Annotated[Annotated[int, Field(ge=0), NotBool] | None, Flag("N")] = None
    """The row that names the columns, from 1. With 0 there is none, and they are called 1, 2, …"""
    delimiter: Annotated[Text | None, Flag("CHAR")] = None
    """The character between cells, or `tab`."""
    encoding: Annotated[Text | None, Flag("NAME")] = None
    """The encoding of a file that is not UTF-8, UTF-16 or Windows-1252, such as `shift_jis`."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        """Rewrite the short forms of a config's entry under `data`, before it is validated.

        Args:
            value: The entry as the user wrote it.

        Returns:
            `{"path": value}` for a bare path or list of paths. For a mapping, a copy without the
            known keys whose value is None, which so get their defaults. Anything else as it is.
        """
        if isinstance(value, str | os.PathLike | list | tuple):
            return {"path": value}
        if isinstance(value, dict):
            return {
                key: setting
                for key, setting in value.items()
                if setting is not None or key not in cls.model_fields
            }
        return value

    @field_validator("path", mode="before")
    @classmethod
    def _normalise_path(cls, value: Any) -> Any:
        """Check that `path` is one or more names or paths, and unwrap a list of just one.

        Returns:
            A list of two or more entries, or the single entry itself. They need not exist.

        Raises:
            ValueError: If the list is empty, or an entry is empty or is no string or path.
        """
        entries = list(value) if isinstance(value, list | tuple) else [value]
        are_paths = all(isinstance(entry, str | os.PathLike) and entry for entry in entries)
        if not entries or not are_paths:
            raise ValueError("should be a dataset's name, a file or a list of files")
        return entries if len(entries) > 1 else entries[0]

    @field_validator("text")
    @classmethod
    def _check_text_columns(cls, names: list[str]) -> list[str]:
        """Return the names of the text columns unchanged, after checking how many there are.

        Raises:
            ValueError: If there are more than three.
        """
        if len(names) > 3:
            raise ValueError(
                f"should be at most three columns. Name what else sets an item apart with {option_name('id')}"
            )
        return names

    @field_validator("skip")
    @classmethod
    def _split_skip_rules(cls, rules: list[str]) -> list[str]:
        """Split the option `skip` into single rules for rows to leave out, as `a=1,b=2` into two.

        A comma splits only where another `column=` follows it, so a value may hold commas.

        Returns:
            A flat list of the rules.

        Raises:
            ValueError: If a rule has no `=` and is not `none`.
        """
        rules = [part for rule in rules for part in re.split(r",(?=[^,=]+=)", rule)]
        if any("=" not in rule and rule != "none" for rule in rules):
            raise ValueError("should be column=value, as in status=rejected")
        return rules

    @field_validator("bins")
    @classmethod
    def _check_bins_rise(cls, cuts: list[float]) -> list[float]:
        """Return the cut points that turn ratings into classes unchanged, after checking them.

        Raises:
            ValueError: If they do not strictly rise.
        """
        if any(low >= high for low, high in pairwise(cuts)):
            raise ValueError("should rise, as in [2, 4]")
        return cuts

    @field_validator("classes", "choices")
    @classmethod
    def _check_distinct_names(cls, names: list[str]) -> list[str]:
        """Return a list of classes or of choice columns unchanged, after checking its names.

        Raises:
            ValueError: If it has exactly one name, or has one twice, ignoring case and outer
                spaces. An empty list is allowed.
        """
        if len(names) == 1 or len({name.strip().casefold() for name in names}) < len(names):
            raise ValueError("should list two or more, each once")
        return names

    @field_validator("delimiter")
    @classmethod
    def _parse_delimiter(cls, value: str | None) -> str | None:
        """Check the option `delimiter`, and return the character that it stands for, or None.

        The word `tab`, or a backslash and a t, stands for a tab.

        Raises:
            ValueError: If it is not one ASCII character, or is a double quote, a line end or NUL.
        """
        if value in ("tab", "\\t"):
            return "\t"
        if value and (len(value) > 1 or not value.isascii() or value in '"\r\n\0'):
            raise ValueError("should be one character, such as ; or the word tab")
        return value

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, value: str | None) -> str | None:
        """Return the name of an encoding, or None, unchanged, after checking it.

        Raises:
            ValueError: If it is no text encoding that Python knows.
        """
        try:
            "a".encode(value or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("should be an encoding, such as utf-8, cp1251 or shift_jis") from None
        return value

    @property
    def paths(self) -> list[str]:
        """The entries of `path` as a list, also where there is only one."""
        return [self.path] if isinstance(self.path, str) else self.path

    @property
    def rating_bins(self) -> list[float]:
        """The cut points that turn ratings into classes. For tags, `bins` makes ticks instead."""
        return [] if self.multi_label else self.bins

    @property
    def machines(self) -> dict[str, str | None]:
        """The names that `machine` gives, each with its column of confidences or None.

        Raises:
            InputError: If there are confidences, but not one entry for each machine.
        """
        names = [name for name in as_list(self.machine or []) if name != "none"]
        confidences = as_list(self.machine_confidence or [])
        if confidences and not names:
            raise InputError(
                f"A confidence needs the labels that it is about: {option_name('machine')}."
            )
        if confidences and len(confidences) != len(names):
            raise InputError(
                f"Give {option_name('machine_confidence')} once for each machine, in their order: "
                f"{', '.join(names)}. Write none for one that has no such column."
            )
        columns = [None if column == "none" else column for column in confidences]
        return dict(zip_longest(names, columns))

    @property
    def default_name(self) -> str:
        """The dataset's name where the user gives none, which comes from the first path.

        A built-in dataset keeps its name, and a Hub dataset has its own without the owner, with
        hyphens for separators. A glob or several files are named after their folder, or else
        "data". One file has its name without `.gz` and the extension, and a ChaosNLI file that of
        its built-in dataset.
        """
        first = self.paths[0]
        if not is_local_path(first):
            without_owner = first.removeprefix(HUB_PREFIX).split("/", 1)[-1]
            return re.sub(r"[/:@+]+", "-", without_owner)
        path = Path(first)
        if len(self.paths) > 1 or _is_glob(first):
            folders = [part for part in path.resolve().parent.parts[1:] if not _is_glob(part)]
            return folders[-1] if folders else "data"
        name_of_file = {file: name for name, file in chaosnli.FILES.items()}
        return name_of_file.get(path.name, Path(path.name.removesuffix(".gz")).stem)

    def resolve_paths(self, folder: Path) -> "DataSource":
        """Make relative paths start at a folder, such as that of the config which names them.

        Args:
            folder: The folder that the paths are relative to.

        Returns:
            A copy in which `path`, and the files of the options `texts`, `labels` and `ledger`,
            start at the folder. `~` is expanded. Absolute paths, built-in names and URLs stay.
        """

        def resolve(entry: str) -> str:
            """Expand `~` in a path, and make it start at `folder` if it is relative.

            Args:
                entry: A path or a glob. A built-in dataset's name or a URL is returned as it is.

            Returns:
                The joined path. Before a glob, any wildcards in the folder's own name are escaped.
            """
            if not is_local_path(entry):
                return entry
            path = expand_home(entry)
            if _is_glob(entry) and not (folder / path).exists():
                return str(Path(glob.escape(str(folder)), path))
            return str(folder / path)

        paths = [resolve(entry) for entry in self.paths]
        update: dict[str, Any] = {"path": paths if len(paths) > 1 else paths[0]}
        for key in SECOND_FILE_OPTIONS:
            if second_file := getattr(self, key):
                update[key] = resolve(second_file)
        return self.model_copy(update=update)


def is_local_path(entry: str) -> bool:
    """Tell a path or a glob from a built-in dataset's name or a URL.

    Args:
        entry: One entry of `DataSource.path`.

    Returns:
        Whether it stands for files on this machine. They need not exist.
    """
    return entry not in BUILT_IN_DATASETS and "://" not in entry


def expand_home(entry: str) -> Path:
    """Replace a leading `~` with the home folder.

    Unlike `Path.expanduser`, this accepts a file whose name merely starts with a tilde.

    Args:
        entry: A path as the user wrote it.

    Returns:
        The path.
    """
    return Path(os.path.expanduser(entry))  # noqa: PTH111


def find_files(entry: str) -> list[Path]:
    """List the files that a path or a glob stands for.

    Args:
        entry: A path, or a glob in which `**` matches folders at any depth.

    Returns:
        The path itself if it exists, or else the files that match, sorted and at least one. Excel's
        lock files, `~$name`, are no matches.

    Raises:
        InputError: If the entry is a folder, or no file fits it.
    """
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
    files = [file for file in matches if file.is_file() and not file.name.startswith("~$")]
    if files:
        return files
    if _is_glob(entry):
        raise InputError(f"No file matches {entry}. Check the pattern and the folder.")
    neighbours = glob.glob("*", root_dir=path.parent)  # noqa: PTH207
    hint = did_you_mean(path.name, [*BUILT_IN_DATASETS, *neighbours])
    if not hint:
        hint = " Check the path, or write a Hub dataset as hf://owner/name."
    raise InputError(f"{path} does not exist.{hint}")


def _is_glob(entry: str) -> bool:
    """Tell whether a path has wildcards, and is not the literal name of something that exists."""
    return bool(re.search(r"[*?[]", entry)) and not os.path.exists(entry)  # noqa: PTH110
