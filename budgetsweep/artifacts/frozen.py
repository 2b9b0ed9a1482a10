"""The paper's classifier: one softmax layer on an encoder, which reads each distinct text once."""

from collections.abc import Iterator, Sequence

import numpy as np

from budgetsweep.analysis.probe import TrainingSet
from budgetsweep.artifacts.corpus import Corpus
from budgetsweep.artifacts.draws import Draw
from budgetsweep.data.annotations import Annotations
from budgetsweep.training.frozen import encode


class Frozen:
    def __init__(self, corpus: Corpus, model: str) -> None:
        texts = tuple(corpus.texts)
        ids, no_labels = tuple(map(str, range(len(texts)))), np.zeros((len(texts), 0), dtype=int)
        distinct = Annotations("texts", ids, {"text": texts}, (), no_labels)
        self._corpus, self._features = corpus, encode(distinct, model, "first")[corpus.shown, 0]

    def predict(self, dataset: int, draws: Sequence[Draw]) -> Iterator[np.ndarray]:
        targets = np.eye(len(self._corpus.classes))[self._corpus.gold]
        for draw in draws:
            training_set = TrainingSet(self._features[draw.train], draw.groups)
            yield training_set.fit(targets[draw.train]).predict(self._features)
