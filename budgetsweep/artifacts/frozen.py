"""The paper's classifier: one softmax layer on an encoder, which reads each distinct text once."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import transformers

from budgetsweep.artifacts.corpus import Corpus
from budgetsweep.artifacts.draws import Draw
from budgetsweep.artifacts.softmax import Layers
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.sweep.progress import Progress
from budgetsweep.training.checkpoints import find_checkpoint, match_head
from budgetsweep.training.engine import Engine
from budgetsweep.training.tokens import tokenize

log = logging.getLogger(__name__)

MAX_LENGTH = 256
_CHUNK = 128


class Frozen:
    def __init__(self, corpus: Corpus, model: str) -> None:
        self._corpus, self._features = corpus, encode(corpus.texts, model)[corpus.shown]

    def predict(self, dataset: int, draws: Sequence[Draw]) -> Iterator[np.ndarray]:
        corpus = self._corpus
        rows = corpus.parts[dataset].rows
        return Layers(self._features, corpus.gold, len(corpus.classes), rows).predict(draws)


def encode(texts: Sequence[str], model: str) -> np.ndarray:
    """Texts × width: the last layer's output at the position that a classifier reads."""
    checkpoint = find_checkpoint(model)
    ids, unused = tuple(map(str, range(len(texts)))), np.ones((len(texts), 2), dtype=int)
    data = Annotations("texts", ids, {"text": tuple(texts)}, ("a", "b"), unused)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    verbosity = transformers.logging.get_verbosity()
    # It would warn about the untrained head, which is never used.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokens = tokenize(data, checkpoint, MAX_LENGTH)
        head = match_head(checkpoint, data.classes, False, "new")
        engine = Engine(checkpoint.folder, head, tokens, layers=0, device=device)
    finally:
        transformers.logging.set_verbosity(verbosity)
    if tokens.cut:
        log.warning("%s texts are cut at %d tokens.", f"{tokens.cut:,}", tokens.lengths.max())

    pieces = []
    with Progress(checkpoint.name, len(texts), "texts") as progress:
        progress.begin(0)
        for start in range(0, len(texts), _CHUNK):
            rows = np.arange(start, min(start + _CHUNK, len(texts)))
            states = engine.frozen_states(rows)
            if states is None:
                raise InputError(
                    f"{checkpoint.name}: its layers' output cannot be kept. Use --finetune, or "
                    "a model of the BERT family."
                )
            lengths = engine.network.state_lengths[rows]
            ends = np.cumsum(lengths)
            pieces.append(states[ends - 1 if tokens.pad_left else ends - lengths])
            progress.reach(rows[-1] + 1)
    return np.concatenate(pieces)
