"""This module saves a trained model so that plain `transformers` gives calibrated probabilities."""

import json
import math
import os
import re
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Regex, normalizers
from torch import nn
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.mean_as_layer import as_stock_classifier
from budgetsweep.learners.engine.models import MeanPooled, find_output_layer, uses_segment_ids
from budgetsweep.learners.engine.tokens import Tokens
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.lengths import TextEnds
from budgetsweep.progress import Progress

_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001))))
"""All that `str.strip` removes, which is a little more than a tokenizer takes for white space."""
_RUST_OS_ERROR = re.compile(r"\(os error (\d+)\)")


def fit_keeping_best(
    engine: Engine, fit: Fit, best_epoch: Callable[[np.ndarray], int]
) -> np.ndarray:
    """Run a fit with a progress bar, and leave the model with the weights of its best epoch.

    Args:
        engine: The loaded model.
        fit: What to train on, and what to predict.
        best_epoch: Gets the held-out items' logits so far after each epoch, and returns the index
            of the best entry. The weights are kept whenever that is the newest one.

    Returns:
        The held-out items' logits, as epochs × items × classes. If the fit has an initial head or
        no epochs, the first entry is from before any training.
    """
    parameters = engine.gradients.parameters
    held_logits: list[np.ndarray] = []
    best_weights: list[torch.Tensor] = []

    def keep_weights_if_best(logits: np.ndarray) -> None:
        """Record an epoch's held-out logits, and copy its weights to the CPU if it is best yet."""
        held_logits.append(logits)
        if best_epoch(np.array(held_logits)) == len(held_logits) - 1:
            best_weights[:] = [parameter.detach().to("cpu", copy=True) for parameter in parameters]

    steps = fit.recipe.epochs * math.ceil(fit.rows_per_epoch / fit.recipe.batch_size)
    if steps:
        with Progress("Training", steps, "steps") as progress:
            progress.begin(0)
            engine.fit(fit, keep_weights_if_best, progress.advance_to, on_start=held_logits.clear)
    else:
        engine.fit(fit, keep_weights_if_best, on_start=held_logits.clear)
    for parameter, weights in zip(parameters, best_weights, strict=True):
        parameter.data.copy_(weights)
    return np.array(held_logits)


@torch.no_grad()
def save_calibrated(
    engine: Engine, folder: Path, temperature: float, ends: TextEnds | None = None
) -> None:
    """Write an engine's model and tokenizer, with the temperature folded into the output layer.

    The saved model has one output for each class, in the data's order. The engine's is unchanged.

    Args:
        engine: The trained model, which must have kept its whole vocabulary.
        folder: Where to write the files.
        temperature: What the logits are divided by.
        ends: The numbers of characters that the saved tokenizer keeps at a long text's start and at
            its end, or None for a tokenizer that keeps its start alone.

    Raises:
        OSError: If a file cannot be written, as on a full disk.
    """
    trained = engine.network.model
    head = engine.network.head
    if isinstance(trained, MeanPooled):
        model = as_stock_classifier(trained, head.multiple_choice)
    else:
        model = deepcopy(trained)
    output_layer = find_output_layer(model, head)
    outputs = [0] if head.multiple_choice else list(head.outputs)
    for name, parameter in list(output_layer.named_parameters()):
        setattr(output_layer, name, nn.Parameter(parameter[outputs] / temperature))
    if not head.multiple_choice:
        model.config.id2label = dict(enumerate(head.classes))
        model.config.label2id = {name: number for number, name in enumerate(head.classes)}
        model.config.problem_type = (
            "multi_label_classification" if head.multi_label else "single_label_classification"
        )
    tokenizer = _load_tokenizer_as_trained(trained.config, engine.network.tokens)
    if ends or _needs_trimming(tokenizer):
        tokenizer = _tokenizer_preparing_texts(tokenizer, ends)
    try:
        model.save_pretrained(folder)
        _save_tokenizer(tokenizer, folder)
    except Exception as error:
        # safetensors and tokenizers name the system's error only in their message.
        if code := _RUST_OS_ERROR.search(str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise


def _save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """Write a tokenizer for `transformers` 4 too, and for servers that read tokenizer.json."""
    tokenizer.save_pretrained(folder)
    if hasattr(tokenizer, "backend_tokenizer"):
        backend = tokenizer.backend_tokenizer
        backend.no_padding()
        backend.enable_truncation(tokenizer.model_max_length, direction=tokenizer.truncation_side)
        backend.save(str(folder / "tokenizer.json"))
    file = folder / "tokenizer_config.json"
    settings = json.loads(file.read_bytes())
    if settings["tokenizer_class"] == "TokenizersBackend":
        settings["tokenizer_class"] = "PreTrainedTokenizerFast"  # Both versions know this name.
    file.write_text(json.dumps(settings, indent=2), encoding="utf-8")


def _load_tokenizer_as_trained(config: Any, tokens: Tokens) -> Any:
    """Load a model's tokenizer, with defaults that pad, cut and encode texts as in training.

    Args:
        config: The model's `transformers` config, for its folder and its use of segment ids.
        tokens: The tokenized training data, for its limit on length and its side of padding.

    Returns:
        The tokenizer. It reads special tokens in a text as plain text, and pads with its end token
        if it has no padding token.
    """
    input_names = ["input_ids", "attention_mask"]
    if uses_segment_ids(config):
        # Some tokenizers leave out the segment ids that the model was trained with.
        input_names.insert(1, "token_type_ids")
    tokenizer = AutoTokenizer.from_pretrained(
        config.name_or_path,
        padding_side="left" if tokens.pad_left else "right",
        model_max_length=tokens.token_limit,
        split_special_tokens=True,
        model_input_names=input_names,
    )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def _needs_trimming(tokenizer: Any) -> bool:
    """Tell whether a tokenizer reads blanks that training never saw, and can be made to drop them.

    BERT's ignores them anyway. RoBERTa's makes a token of each.

    Args:
        tokenizer: A tokenizer from `transformers`.

    Returns:
        Whether white space around a text, or CRLF for LF, changes its tokens. It is False for a
        tokenizer without a normalizer to change, and for one that splits a text at ordinary added
        tokens before its normalizer runs, which would then trim every piece.
    """
    if not hasattr(tokenizer, "backend_tokenizer"):
        return False
    if not all(
        token.special or token.normalized for token in tokenizer.added_tokens_decoder.values()
    ):
        return False
    padded, trimmed = tokenizer([f"{_BLANKS}a\r\nb{_BLANKS}", "a\nb"], verbose=False)["input_ids"]
    return padded != trimmed


def _tokenizer_preparing_texts(tokenizer: Any, ends: TextEnds | None) -> Any:
    """Make a tokenizer that first does to a text what `keep_text_ends` does for training.

    Args:
        tokenizer: A fast tokenizer. Its backend's normalizer is changed in place.
        ends: The numbers of characters to keep at a text's start and at its end, with a space
            between them. With None, a text is only trimmed.

    Returns:
        A new tokenizer with that backend and the same settings. It is of the generic class, since a
        family's own class would not load a changed normalizer.
    """
    codes = "".join(rf"\x{{{ord(blank):x}}}" for blank in _BLANKS)
    # Blanks go only beside other text. Added tokens are normalized too, and some are all blanks.
    replacements = {
        rf"\A[{codes}]++(?=[^{codes}])": "",
        rf"(?<=[^{codes}])[{codes}]++\z": "",
        r"(?<!\r)\r++\n": "\n",
    }
    if ends:
        replacements[rf"(?m)\A.{{{ends[0]}}}\K.+(?=.{{{ends[1]}}}\z)"] = " "
    steps = [normalizers.Replace(Regex(pattern), text) for pattern, text in replacements.items()]
    backend = tokenizer.backend_tokenizer
    if backend.normalizer:
        steps.append(backend.normalizer)
    backend.normalizer = normalizers.Sequence(steps)
    names = (
        "padding_side",
        "truncation_side",
        "model_max_length",
        "model_input_names",
        "split_special_tokens",
    )
    settings = {name: getattr(tokenizer, name) for name in names} | tokenizer.special_tokens_map
    return PreTrainedTokenizerFast(tokenizer_object=backend, **settings)
