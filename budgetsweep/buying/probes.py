"""Choosing an encoder for a pilot, and keeping its probes for further questions."""

from functools import cached_property
from pathlib import Path

import numpy as np

from budgetsweep.advice.evidence import Evidence
from budgetsweep.advice.probing import probe_evidence
from budgetsweep.analysis.teaching import Correction, predict_all
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.language import is_english
from budgetsweep.data.source import option
from budgetsweep.data.splits import item_groups
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.training.checkpoints import find_checkpoint
from budgetsweep.training.frozen import encode

# experiments/choose_encoder.py measures the candidates.
ENGLISH_ENCODER = "intfloat/e5-small-v2"
PAIR_ENCODER = "cross-encoder/nli-MiniLM2-L6-H768"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_KEPT = 4
_recent: dict[str, Evidence] = {}


def default_encoder(data: Annotations) -> str:
    if not is_english(data):
        return MULTILINGUAL_ENCODER
    return ENGLISH_ENCODER if data.task == "single" else PAIR_ENCODER


class Probes:
    """The `Models` of a replay. Nothing is encoded unless a policy asks for predictions."""

    def __init__(self, data: Annotations, model: str | None) -> None:
        self._data, self._model = data, model

    @cached_property
    def _encoded(self) -> tuple[np.ndarray, np.ndarray]:
        data = self._data
        return encode(data, self._model or default_encoder(data)), item_groups(data)

    def predictions(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        features, groups = self._encoded
        return np.exp(predict_all(features[rows], counts, groups[rows]))

    def corrected_machine(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        if not (machine := self._data.machine):
            raise InputError(
                f"{self._data.name} has no machine labels. Name their column with "
                f"{option('machine')}."
            )
        chances = np.exp(Correction(machine.take(rows), counts).apply(machine))
        # Rounded, since a fit's key must not depend on the last bits of the linear algebra.
        return (chances.round(3) * machine.known[:, None]).astype(np.float32)


def probe(data: Annotations, model: str | None = None) -> Evidence:
    """The evidence of probes on this pilot. The order of its rows does not matter."""
    # A folder can change between two questions, and the Hub is too slow to ask each time.
    local = find_checkpoint(model) if model and Path(model).is_dir() else None
    people = len(np.unique(data.votes.annotator)) if data.votes else None
    about = data.title, data.groups, data.splits, people, np.array(data.counts, dtype=np.int64)
    machine = vars(data.machine).values() if data.machine else ()
    key = digest(data.digest, *about, data.drawn, *machine, model, local and local.revision)
    if key not in _recent:
        data = data.take(np.argsort(np.array(data.ids, dtype=object)))
        model = model or default_encoder(data)
        learner = f"a probe on {local.name if local else model}"
        _recent[key] = probe_evidence(data, encode(data, model), learner)
        if len(_recent) > _KEPT:
            del _recent[next(iter(_recent))]
    return _recent[key]
