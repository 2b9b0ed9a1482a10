"""Probes on candidate encoders, e5's prefix, and a teacher that is made of several models.

    BUDGETSWEEP_DATA=… python -m experiments.choose_encoder FOLDER

FOLDER keeps the embeddings of 1,000 items of each dataset, so a stopped run resumes. Each score is
a mean over six pilots of 300 of those with 3 labels, on the other items and all of their labels.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.feature_extraction.text import TfidfVectorizer

import budgetsweep as bs
from budgetsweep.budgets.queues import tally_first_labels
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.encoders import Encoder
from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.tokens import tokenize
from budgetsweep.learners.heads import Head
from budgetsweep.learners.initialization import ProbeInit
from budgetsweep.learners.ridge import RidgeSolver
from experiments.ground_truth.market import load

MODELS = {
    "small": "intfloat/e5-small-v2",
    "base": "intfloat/e5-base-v2",
    "large": "intfloat/e5-large-v2",
    "modern": "answerdotai/ModernBERT-base",
    "rob": "FacebookAI/roberta-base",
    "mnli": "FacebookAI/roberta-large-mnli",
    "nli": "cross-encoder/nli-MiniLM2-L6-H768",
    "mini": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "mpnet": "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    "xb": "FacebookAI/xlm-roberta-base",
    "xl": "FacebookAI/xlm-roberta-large",
}
SINGLE = ["small", "small+", "base", "base+", "large+", "modern", "rob", "mnli"]
CANDIDATES = {
    "md-agreement": SINGLE,
    "nyt": SINGLE,
    "circa": ["nli", "base", "base+", "large+", "rob", "mnli"],
    "germs": ["mini", "mpnet", "xb", "xl"],
}
"""A plus puts "query: " before each text."""
TEACHERS = {
    "md-agreement": ["large+", "base", "small"],
    "nyt": ["large+", "base", "small"],
    "circa": ["mnli", "nli", "base"],
    "germs": ["mpnet", "xl", "mini"],
}
"""The first is also the student."""
ITEMS, PILOT_ITEMS, POOL_ITEMS, PILOTS = 1_000, 300, 400, 6


@cache
def sample(name: str) -> bs.Annotations:
    data = load(name)
    order = np.random.default_rng(99).permutation(len(data))
    if name == "germs":  # Its longer comments would take most of the time.
        [texts] = data.texts.values()
        order = np.array([row for row in order if len(texts[row]) < 220])
    return data.take(order[:ITEMS])


@cache
def layers(folder: Path, name: str, model: str) -> list[np.ndarray]:
    """The standardised mean over tokens at each layer that a model may end with."""
    file, checkpoint = folder / f"{name}-{model}.npy", find_checkpoint(MODELS[model.rstrip("+")])
    if not file.exists():
        data = sample(name)
        if model.endswith("+"):
            field = data.fields[0]
            prefixed = tuple(f"query: {text}" for text in data.texts[field])
            data = replace(data, texts=data.texts | {field: prefixed})
        tokens = tokenize(data, checkpoint, 128)
        init = ProbeInit(checkpoint.depth)
        engine = Engine(checkpoint.folder, Head.new(data), tokens, layers=0, init=init)
        order = np.argsort(tokens.lengths)
        np.save(file, engine.features(order)[np.argsort(order), 0])
    means = np.load(file)[:, Encoder.of(checkpoint).lowest_layer :]
    means = (means - means.mean(axis=2, keepdims=True)) / means.std(axis=2, keepdims=True)
    return [layer[:, None] for layer in means.transpose(1, 0, 2)]


@cache
def character_grams(name: str) -> np.ndarray:
    """TF-IDF of 2 to 5 characters, turned into as many dense columns as there are items."""
    texts = [" ".join(row) for row in zip(*sample(name).texts.values(), strict=True)]
    grams = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True
    ).fit_transform(texts)
    values, vectors = np.linalg.eigh((grams @ grams.T).toarray())
    return (vectors * np.sqrt(values.clip(0))).astype(np.float32)[:, None]


class Pilot:
    def __init__(self, name: str, seed: int) -> None:
        data = sample(name)
        self.train, self.rest = np.split(
            np.random.default_rng(seed).permutation(ITEMS), [PILOT_ITEMS]
        )
        self.targets = tally_first_labels(data, np.full(ITEMS, 3), seed)[self.train] / 3
        self.shares = data.counts / data.counts.sum(axis=1, keepdims=True)

    def probe(self, candidates: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The features with the least leave-one-out loss, and their held-out predictions."""
        fitted = [RidgeSolver(x[self.train], self.train).fit(self.targets) for x in candidates]
        best = np.argmax([(self.targets * one.held_out_log_probs).sum() for one in fitted])
        log_probs = fitted[best].predict(candidates[best])
        log_probs[self.train] = fitted[best].held_out_log_probs
        return candidates[best], log_probs

    def teacher(self, members: list[np.ndarray]) -> np.ndarray:
        """The members' log-probabilities, with the weights that fit the pilot's labels best."""

        def mixed(weights: np.ndarray) -> np.ndarray:
            return log_softmax(np.tensordot(weights, members, 1), axis=1)

        even = np.full(len(members), 1 / len(members))
        best = minimize(
            lambda weights: -(self.targets * mixed(weights)[self.train]).sum(),
            even,
            bounds=[(0, 1)] * len(members),
        )
        return mixed(best.x)

    def student(self, features: np.ndarray, teacher: np.ndarray) -> np.ndarray:
        """A probe on the pilot's labels, and on the teacher's for a pool."""
        pool = self.rest[:POOL_ITEMS]
        rows = np.append(self.train, pool)
        targets = np.vstack([self.targets, np.exp(teacher[pool])])
        counts = np.vstack([self.targets, np.zeros_like(teacher[pool])])
        return RidgeSolver(features[rows], rows).fit(targets, counts).predict(features)

    def score(self, log_probs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        shares, said = self.shares[rows], log_probs[rows].argmax(axis=1)
        is_right = shares[np.arange(len(rows)), said] == shares.max(axis=1)
        return np.array([is_right.mean(), -(shares * log_probs[rows]).sum(axis=1).mean()])


def main(folder: Path, names: list[str]) -> None:
    for name in names:
        pilots = [Pilot(name, seed) for seed in range(PILOTS)]

        def show(title: str, scores: list[np.ndarray], name: str = name) -> None:
            print(
                "{}, {}: {:.3f} / {:.3f}".format(name, title, *np.mean(scores, axis=0)), flush=True
            )

        guesses = [np.tile(np.log(p.targets.mean(axis=0) + 1e-3), (ITEMS, 1)) for p in pilots]
        show(
            "the classes' shares",
            [p.score(x, p.rest) for p, x in zip(pilots, guesses, strict=True)],
        )
        probes = {}
        for model in CANDIDATES[name]:
            probes[model] = [pilot.probe(layers(folder, name, model)) for pilot in pilots]
            show(
                model, [p.score(x, p.rest) for p, (_, x) in zip(pilots, probes[model], strict=True)]
            )

        taught: dict[str, list[np.ndarray]] = {}
        for number, pilot in enumerate(pilots):
            features, alone = probes[TEACHERS[name][0]][number]
            members = [probes[model][number][1] for model in TEACHERS[name]]
            grams = pilot.probe([character_grams(name)])[1]
            teachers = {
                "the mean of three": log_softmax(np.mean(members, axis=0), axis=1),
                "three and n-grams, weighted": pilot.teacher([*members, grams]),
            }
            ways = {"the student alone": alone}
            for title, teacher in teachers.items():
                ways[title] = teacher
                ways[f"the student of {title}"] = pilot.student(features, teacher)
            for title, log_probs in ways.items():
                taught.setdefault(title, []).append(pilot.score(log_probs, pilot.rest[POOL_ITEMS:]))
        for title, scores in taught.items():
            show(title, scores)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(CANDIDATES))
