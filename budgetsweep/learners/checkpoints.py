"""This module finds a pretrained model's files and reads its shape, without importing torch."""

import hashlib
import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from budgetsweep.errors import InputError
from budgetsweep.hashing import digest

log = logging.getLogger(__name__)

PACKED_FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert", "distilbert", "albert")
"""The model types that the engine has a fast path for. All others use their own forward pass."""

NO_MEAN_POOLING_NOTE = (
    "%s cannot be saved with the mean over its tokens, so its probe reads the model's own pooling, "
    "which is usually weaker."
)
_MEAN_POOLING_FAMILIES = tuple(family for family in PACKED_FAMILIES if family != "albert")
_T5_FAMILIES = ("t5", "mt5", "umt5")
_HASHED_FILES = ("*.json", "*.txt", "*.model")
"""With the weights, these make a local model's revision, which stored fits are found by."""
_SMALL_FILES = (*_HASHED_FILES, "*.codes", "*.spm", "*.tokenizer", "*.tiktoken")
_WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin")
"""The formats of weights, with the preferred one first."""
_DEFAULT_WIDTH = 768
_RESERVED_POSITIONS = 2
"""RoBERTa gives no token its first two positions."""


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint is a pretrained Hugging Face model whose files are in a local folder.

    Attributes:
        name: What messages and results call the model.
        folder: Where its files are.
        revision: The Hub commit, or a digest of a local folder's files.
        config: The contents of its config.json.
        is_on_hub: Whether `name` is the model's name on the Hugging Face Hub.
    """

    name: str
    folder: Path
    revision: str
    config: dict[str, Any]
    is_on_hub: bool = False

    @property
    def depth(self) -> int | None:
        """The number of transformer layers, or None if the config does not say."""
        return self._config_value(
            "num_hidden_layers", "n_layers", "n_layer", "num_layers", "encoder_layers"
        )

    @property
    def width(self) -> int:
        """The size of a hidden state, taken to be BERT-base's 768 if the config does not say."""
        return self._config_value("hidden_size", "dim", "d_model", "n_embd") or _DEFAULT_WIDTH

    @property
    def has_fast_path(self) -> bool:
        """Whether the model is of a BERT-like family that can be trained without padding its texts.

        Those are BERT, RoBERTa, XLM-R, CamemBERT, DistilBERT and ALBERT.
        """
        return self.config["model_type"] in PACKED_FAMILIES

    @property
    def can_save_mean_pooling(self) -> bool:
        """Whether a classifier on its mean over tokens can be saved for plain `transformers`.

        That holds for BERT, RoBERTa, XLM-R, CamemBERT and DistilBERT, unless set up as a decoder.
        """
        is_decoder = self.config.get("is_decoder")
        return self.config["model_type"] in _MEAN_POOLING_FAMILIES and not is_decoder

    @property
    def is_t5(self) -> bool:
        """Whether the model is T5 or one of its multilingual variants."""
        return self.config["model_type"] in _T5_FAMILIES

    @property
    def default_pooling_layer(self) -> int:
        """The layer to take the mean over tokens at, where labels have not chosen one.

        It counts from 1, and is five sixths of the depth, rounded up, or 0 if the depth is unknown.
        """
        # The last layers are too close to the task of pretraining.
        return math.ceil(5 / 6 * (self.depth or 0))

    @property
    def weight_bytes(self) -> int:
        """The size of the model's weights on disk."""
        return sum(file.stat().st_size for file in _weight_files(self.folder))

    def token_limit(self, max_length: int) -> int:
        """Work out how many tokens of a sequence the model reads.

        Args:
            max_length: The limit that was asked for, in tokens.

        Returns:
            The smaller of `max_length` and the model's number of positions less two, which RoBERTa
            reserves. It is `max_length` if the config gives no such number.
        """
        positions = self._config_value("max_position_embeddings", "n_positions")
        if positions is None or positions <= 0:
            return max_length
        return min(max_length, positions - _RESERVED_POSITIONS)

    def training_version(self, is_head_fresh: bool) -> tuple[int, ...]:
        """Return what a stored fit's hash needs where a fix changed one family's training.

        Args:
            is_head_fresh: Whether the classification head starts from random weights.

        Returns:
            `(2,)` for a ModernBERT with a fresh head, and otherwise an empty tuple.
        """
        if is_head_fresh and self.config["model_type"].startswith("modernbert"):
            return (2,)
        return ()

    def check_layers(self, layers: int | str) -> None:
        """Check that this many of the model's top layers can be trained without the others.

        Args:
            layers: The number of top layers, or "all", which always passes.

        Raises:
            InputError: If the model has fewer layers or an unknown number, or if it is an ALBERT,
                whose layers share their weights, and `layers` is not 0.
        """
        if isinstance(layers, str):
            return
        if layers and self.config["model_type"] == "albert":
            raise InputError(
                f"{self.name}: ALBERT's layers share one set of weights, so the top {layers} "
                "cannot be trained alone. Use layers: all or layers: 0 for it, under overrides."
            )
        if self.depth is None or layers > self.depth:
            raise InputError(
                f"{self.name} has {self.depth or 'an unknown number of'} layers, so the top "
                f"{layers} cannot be trained. Use fewer, or layers: all."
            )

    def _config_value(self, *names: str) -> int | None:
        """Return the value of the first of these keys that the config has, or None."""
        return next((self.config[name] for name in names if name in self.config), None)


def find_checkpoint(path: str, name: str | None = None, revision: str | None = None) -> Checkpoint:
    """Locate a model, downloading it if it is on the Hugging Face Hub and not cached.

    Args:
        path: A local folder, or the name of a model on the Hub.
        name: What to call the model. The default is the folder's name, or the name on the Hub.
        revision: The branch, tag or commit of a model on the Hub.

    Returns:
        The checkpoint. No weights are loaded.

    Raises:
        InputError: If the model cannot be had, or lacks its config or some of its weights.

    Examples:
        >>> checkpoint = find_checkpoint("encoder")
        >>> checkpoint.name, checkpoint.depth, checkpoint.width
        ('encoder', 3, 32)
    """
    is_local = Path(path).is_absolute() or Path(path).is_dir()
    folder = Path(path) if is_local else _download(path, revision)
    try:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} has no readable config.json ({error}). Name a Hub model, or a folder "
            "written by save_pretrained."
        ) from None
    if not _weight_files(folder):
        remedy = "Save it again" if is_local else "Run this once where the Hub can be reached"
        raise InputError(f"{path} holds no weights: model.safetensors is missing. {remedy}.")
    if missing := _missing_shards(folder):
        raise InputError(f"{path} is incomplete: {missing[0]} is missing. Copy or save it again.")
    # Checkpoints from before model_type was recorded are BERT's.
    config.setdefault("model_type", "bert")
    if is_local:
        return Checkpoint(name or folder.name, folder, _digest_model_files(folder), config)
    return Checkpoint(name or path, folder, folder.name, config, is_on_hub=name in (None, path))


def model_files(folder: Path, patterns: Sequence[str] = _SMALL_FILES) -> list[Path]:
    """List the files that are needed to load a model.

    Args:
        folder: The model's folder.
        patterns: Globs for the files other than weights. The default covers configs and tokenizers.

    Returns:
        The sorted paths, without optimizer states or second copies of the weights.
    """
    small_files = [file for pattern in patterns for file in folder.glob(pattern)]
    return sorted(small_files + _weight_files(folder))


def explain_load_error(error: Exception) -> str:
    """Say in one line why `transformers` could not load a model or its tokenizer.

    Args:
        error: What it raised.

    Returns:
        The cause, worded to follow a colon in a message to the user. For a model that needs its
        repository's own code, that is a refusal with advice. Otherwise it is the error's first
        line.
    """
    if "trust_remote_code" in str(error):
        return (
            "it needs code of its own from its repository, which budgetsweep does not run. Choose "
            "a model whose architecture is part of transformers."
        )
    return _first_line(error)


def _first_line(error: Exception) -> str:
    """Return the first line of an error's message, or its type's name if it has no message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def _weight_files(folder: Path) -> list[Path]:
    """List a folder's safetensors files, or its PyTorch weight files if it has none of those."""
    for pattern in _WEIGHT_FILES:
        if files := list(folder.glob(pattern)):
            return files
    return []


def _missing_shards(folder: Path) -> list[str]:
    """Name the weight files that a sharded model's index lists and its folder lacks.

    Only the format of weights that would be loaded is checked, and an index is ignored where the
    same weights are also there as a single file.

    The names are sorted, and there are none if the model is complete or not sharded.
    """
    shard_names: set[str] = set()
    for suffix in {file.suffix for file in _weight_files(folder)}:
        for index in folder.glob(f"*{suffix}.index.json"):
            single_file = folder / index.name.removesuffix(".index.json")
            if not single_file.exists():
                shard_names.update(json.loads(index.read_bytes())["weight_map"].values())
    return sorted(name for name in shard_names if not (folder / name).exists())


def _digest_model_files(folder: Path) -> str:
    """Hash the names and contents of a local model's weights, config and vocabulary files."""
    hashes = []
    for file in model_files(folder, _HASHED_FILES):
        with file.open("rb") as stream:
            hashes.append((file.name, hashlib.file_digest(stream, "sha256").hexdigest()))
    return digest(hashes)


def _download(repository: str, revision: str | None) -> Path:
    """Bring a Hub model into the Hugging Face cache, with its weights in one format.

    Safetensors are preferred, and an interrupted download is completed. Downloads of weights are
    logged, and the Hub client's progress bars are switched off for the whole process.

    Args:
        repository: The model's name on the Hub.
        revision: A branch, tag or commit, or None for the default branch.

    Returns:
        The model's folder in the cache, which is named after the commit.

    Raises:
        InputError: If the download fails for any reason.
    """
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def fetch(patterns: Sequence[str], at_revision: str | None) -> Path:
        """Download the repository's top-level files that match some globs.

        Args:
            patterns: The globs, or whole file names.
            at_revision: A branch, tag or commit, or None for the default branch.

        Returns:
            The folder in the Hugging Face cache that holds the files.
        """
        snapshot = snapshot_download(
            repository, revision=at_revision, allow_patterns=list(patterns), ignore_patterns=["*/*"]
        )
        return Path(snapshot)

    disable_progress_bars()
    try:
        folder = fetch(_SMALL_FILES, revision)
        for pattern in _WEIGHT_FILES:
            if not _weight_files(folder):
                log.info("Downloading %s", repository)
                fetch([pattern], folder.name)
        if missing := _missing_shards(folder):
            log.info("Completing the download of %s", repository)
            fetch(missing, folder.name)
    except Exception as error:  # The client's errors share no base across its versions.
        raise InputError(
            f'The model "{repository}" is not a folder, and the Hugging Face Hub did not provide '
            f"it ({_first_line(error)}). Check the name under models; for a private model, log in "
            "to the Hub; offline, give the path of a saved model."
        ) from None
    return folder
