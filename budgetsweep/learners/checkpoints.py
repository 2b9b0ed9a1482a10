"""Finding a model's files, and matching its head to the data's classes. Needs no torch."""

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
"""Model types with a fast path. All others use their own forward pass."""

NO_MEAN_POOLING_NOTE = (
    "%s cannot be saved with the mean over its tokens, so its probe reads the model's own pooling, "
    "which is usually weaker."
)
_SAVED_WITH_MEAN = tuple(family for family in PACKED_FAMILIES if family != "albert")
_T5 = ("t5", "mt5", "umt5")
_HASHED_FILES = ("*.json", "*.txt", "*.model")
"""With the weights, these make a local model's revision, which stored fits are found by."""
_SMALL_FILES = (*_HASHED_FILES, "*.codes", "*.spm", "*.tokenizer", "*.tiktoken")
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")


@dataclass(frozen=True)
class Checkpoint:
    """A model in a local folder."""

    name: str
    folder: Path
    revision: str
    """The Hub commit, or a digest of a local folder's files."""
    config: dict[str, Any]
    is_on_hub: bool = False

    @property
    def depth(self) -> int | None:
        return self._size(
            "num_hidden_layers", "n_layers", "n_layer", "num_layers", "encoder_layers"
        )

    @property
    def width(self) -> int:
        return self._size("hidden_size", "dim", "d_model", "n_embd") or 768

    @property
    def has_fast_path(self) -> bool:
        return self.config["model_type"] in PACKED_FAMILIES

    @property
    def can_save_mean_pooling(self) -> bool:
        """Whether a classifier on its mean over tokens can be written as a stock model."""
        return self.config["model_type"] in _SAVED_WITH_MEAN and not self.config.get("is_decoder")

    @property
    def is_t5(self) -> bool:
        return self.config["model_type"] in _T5

    @property
    def default_pooling_layer(self) -> int:
        """To pool, where labels have not chosen one. The last are too close to pretraining."""
        return math.ceil(5 / 6 * (self.depth or 0))

    @property
    def weight_bytes(self) -> int:
        return sum(file.stat().st_size for file in _weight_files(self.folder))

    def token_limit(self, max_length: int) -> int:
        """The tokens that it reads at this limit. RoBERTa's first two positions are reserved."""
        positions = self._size("max_position_embeddings", "n_positions") or -1
        return min(max_length, positions - 2) if positions > 0 else max_length

    def training_version(self, is_head_fresh: bool) -> tuple[int, ...]:
        """Part of a key, for a fix to training that changed the results of one family alone."""
        return (2,) * (is_head_fresh and self.config["model_type"].startswith("modernbert"))

    def _size(self, *names: str) -> int | None:
        return next((self.config[name] for name in names if name in self.config), None)

    def check_layers(self, layers: int | str) -> None:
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


def model_files(folder: Path, patterns: Sequence[str] = _SMALL_FILES) -> list[Path]:
    """The files that loading needs, without optimizer states or second copies of the weights."""
    small = [file for pattern in patterns for file in folder.glob(pattern)]
    return sorted(small + _weight_files(folder))


def _weight_files(folder: Path) -> list[Path]:
    return next((found for pattern in _WEIGHTS if (found := list(folder.glob(pattern)))), [])


def _missing_shards(folder: Path) -> list[str]:
    """Of the kind of weights that is there, the files that its index lists and the folder lacks."""
    kinds = {file.suffix for file in _weight_files(folder)}
    indexes = [file for kind in kinds for file in folder.glob(f"*{kind}.index.json")]
    indexes = [file for file in indexes if not (folder / file.name[: -len(".index.json")]).exists()]
    shards = {name for i in indexes for name in json.loads(i.read_bytes())["weight_map"].values()}
    return sorted(name for name in shards if not (folder / name).exists())


def find_checkpoint(path: str, name: str | None = None, revision: str | None = None) -> Checkpoint:
    """A local folder, or a Hub model, which is downloaded unless it is cached."""
    local = Path(path).is_absolute() or Path(path).is_dir()
    folder = Path(path) if local else _download(path, revision)
    try:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} has no readable config.json ({error}). Name a Hub model, or a folder "
            "written by save_pretrained."
        ) from None
    if not _weight_files(folder):
        fix = "Save it again" if local else "Run this once where the Hub can be reached"
        raise InputError(f"{path} holds no weights: model.safetensors is missing. {fix}.")
    if missing := _missing_shards(folder):
        raise InputError(f"{path} is incomplete: {missing[0]} is missing. Copy or save it again.")
    # Checkpoints from before model_type was recorded are BERT's.
    config.setdefault("model_type", "bert")
    if not local:
        return Checkpoint(name or path, folder, folder.name, config, name in (None, path))
    hashes = []
    for file in model_files(folder, _HASHED_FILES):
        with file.open("rb") as stream:
            hashes.append((file.name, hashlib.file_digest(stream, "sha256").hexdigest()))
    return Checkpoint(name or folder.name, folder, digest(hashes), config)


def _download(repository: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def fetch(patterns: Sequence[str], at: str | None, **options: Any) -> Path:
        wanted = {"allow_patterns": list(patterns), "ignore_patterns": ["*/*"]}
        return Path(snapshot_download(repository, revision=at, **wanted, **options))  # type: ignore[call-overload]

    disable_progress_bars()
    try:
        folder = fetch(_SMALL_FILES, revision)
        for pattern in _WEIGHTS:
            if not _weight_files(folder):
                log.info("Downloading %s", repository)
                fetch([pattern], folder.name)
        if missing := _missing_shards(folder):
            log.info("Completing the download of %s", repository)
            fetch(missing, folder.name)
    except Exception as error:  # the client's errors share no base across its versions
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(
            f'The model "{repository}" is not a folder, and the Hugging Face Hub did not provide '
            f"it ({cause}). Check the name under models; for a private model, log in to the Hub; "
            "offline, give the path of a saved model."
        ) from None
    return folder


def explain_load_error(error: Exception) -> str:
    if "trust_remote_code" in str(error):
        return (
            "it needs code of its own from its repository, which budgetsweep does not run. Choose "
            "a model whose architecture is part of transformers."
        )
    return (str(error).strip() or type(error).__name__).splitlines()[0]
