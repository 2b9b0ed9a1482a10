"""The default export beside that of release 4bc305c and two rivals, on the same real labels.

    python -m experiments.ground_truth.better_model release today trainer [--datasets NAME…]

A pilot has 300 items with 3 labels, and the purchase is a single label on 900 more. Each result is
a line of scores/better-model-METHOD.jsonl, and a stopped run resumes. Without a method, it prints
the tables.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

import budgetsweep as bs
from budgetsweep.data.texts import keep_text_ends, model_inputs
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.probe import exportable_probe
from experiments.ground_truth import rivals
from experiments.ground_truth.market import PILOT_DEPTH, Market
from experiments.ground_truth.score_files import REPOSITORY, SCORES, read_scores, run_cases
from experiments.ground_truth.summaries import margin_95

METHODS = ("release", "today", "trainer")
RELEASE = "4bc305ce23680be98ffe2a3d74ed77ef5a3e57d0"
TUNED_ON = ("md-agreement", "nyt", "circa")
OTHERS = ("politeness", "movies", "davidson", "told-br")
PILOT_ITEMS, ALL_ITEMS, TEST_ITEMS = 300, 1_200, 1_000
STAGES = {"pilot": PILOT_ITEMS, "purchase": ALL_ITEMS}

_JOB = """
import json, shutil, sys, time
import budgetsweep as bs
reading = json.loads(sys.argv[1])
advice = bs.advise("pilot.jsonl", 900, pool="pool.jsonl", tolerance=0, output="job", **reading)
shutil.copytree("job", "copy")
bs.Campaign("copy").export("pilot")
seconds = {"pilot": time.process_time()}
bs.Campaign("job").receive("delivery.jsonl", accept=True)
bs.Campaign("job").export("purchase")
seconds["purchase"] = time.process_time()
json.dump({"seconds": seconds, "ordered_for": advice.model}, open("job.json", "w"))
"""


class SmallMarket(Market):
    """Both pilots come from the same 1,200 items and share the test items, to encode fewer."""

    def __init__(self, name: str, seed: int) -> None:
        super().__init__(name, seed, PILOT_ITEMS)
        order = np.random.default_rng(32).permutation(len(self.data))
        self.test = order[:TEST_ITEMS]
        self.for_sale = np.roll(order[TEST_ITEMS:][:ALL_ITEMS], -PILOT_ITEMS * seed)

    def bought(self, stage: str) -> bs.Annotations:
        return self.annotations(np.where(np.arange(STAGES[stage]) < PILOT_ITEMS, PILOT_DEPTH, 1))


class TestRunner:
    """Runs saved models on the test items with `transformers`, and each distinct layer only once.

    Most layers are frozen, so the exports of one dataset share them. A layer's output is reused
    only if its weights, all weights below it and the token ids are the same.
    """

    def __init__(self, market: Market) -> None:
        self.items = keep_text_ends(market.data.take(market.test), None)
        self._outputs: dict[tuple[str, bytes], Any] = {}
        self._batch = b""

    def run(self, model: Any, tokenizer: Any) -> Iterator[tuple[np.ndarray, Any, Any]]:
        weights = hashlib.md5()
        for module in (model.base_model.embeddings, *model.base_model.encoder.layer):
            for parameter in module.parameters():
                weights.update(parameter.detach().numpy())
            module.forward = partial(self._remembered, module.forward, weights.hexdigest())
        columns = list(filter(None, model_inputs(self.items)))
        lengths = list(map(len, tokenizer(*columns, truncation=True)["input_ids"]))
        for rows in np.array_split(np.argsort(lengths, kind="stable"), 50):
            texts = [[column[row] for row in rows] for column in columns]
            inputs = tokenizer(*texts, truncation=True, padding=True, return_tensors="pt")
            self._batch = inputs["input_ids"].numpy().tobytes()
            with torch.no_grad():
                yield rows, inputs, model(**inputs)

    def _remembered(self, forward: Any, weights: str, *args: Any, **kwargs: Any) -> Any:
        if (weights, self._batch) not in self._outputs:
            self._outputs[weights, self._batch] = forward(*args, **kwargs)
        return self._outputs[weights, self._batch]

    def log_probs(self, folder: Path) -> np.ndarray:
        model = AutoModelForSequenceClassification.from_pretrained(folder).eval()
        names = list(model.config.id2label.values())
        logits = np.empty((len(self.items), len(names)))
        for rows, _, output in self.run(model, AutoTokenizer.from_pretrained(folder)):
            logits[rows] = output.logits
        logits = logits[:, [names.index(name) for name in self.items.outcomes]]
        if self.items.tags:
            pairs = np.stack([np.zeros_like(logits), logits], axis=2)
            return log_softmax(pairs, axis=2).reshape(len(logits), -1)
        return log_softmax(logits, axis=1)

    def embeddings(self, encoder: str, layer: int, tokenizer: Any) -> np.ndarray:
        model = AutoModel.from_pretrained(encoder, num_hidden_layers=layer).eval()
        means = np.empty((len(self.items), model.config.hidden_size))
        for rows, inputs, output in self.run(model, tokenizer):
            mask = inputs["attention_mask"][:, :, None]
            means[rows] = (output.last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)
        return (means - means.mean(axis=1, keepdims=True)) / means.std(axis=1, keepdims=True)


def write_labels(data: bs.Annotations, file: Path) -> None:
    """A record per item, with the list of its labels."""
    names = np.array(data.outcomes, dtype=object)
    if data.tags:
        table = data.labels
        labels = [
            [list(names[ticks]) for ticks in table.answers[table.item == row].astype(bool)]
            for row in range(len(data))
        ]
    else:
        labels = [list(np.repeat(names, counts)) for counts in data.counts]
    frame = pd.DataFrame({"id": data.ids, **data.texts, "labels": labels})
    frame.to_json(file, orient="records", lines=True)


def exports(method: str, market: SmallMarket, runner: TestRunner, cache: Path) -> Iterator[dict]:
    """`advise`, `export`, `receive` and `export` with the defaults, in a process of their own."""
    everything = market.bought("purchase")
    new = everything.take(np.arange(PILOT_ITEMS, ALL_ITEMS))
    reading = {"text": list(new.fields), "classes": list(new.outcomes)}
    reading |= {"multi_label": True} if new.tags else {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        commit = RELEASE if method == "release" else "HEAD"
        code = subprocess.check_output(["git", "archive", commit, "budgetsweep"], cwd=REPOSITORY)
        subprocess.run(["tar", "-x"], input=code, cwd=folder, check=True)
        write_labels(market.bought("pilot"), folder / "pilot.jsonl")
        write_labels(new, folder / "delivery.jsonl")
        pool = pd.DataFrame({"id": new.ids, **new.texts})
        pool.to_json(folder / "pool.jsonl", orient="records", lines=True)
        was_cold = not any(cache.iterdir())
        subprocess.run(
            [sys.executable, "-c", _JOB, json.dumps(reading)],
            cwd=folder,
            env=os.environ | {"BUDGETSWEEP_CACHE": str(cache), "PYTHONPATH": scratch},
            check=True,
        )
        job = json.loads((folder / "job.json").read_text())
        for stage in STAGES:
            facts = json.loads((folder / stage / "budgetsweep.json").read_text())
            row = {"stage": stage, "ordered_for": job["ordered_for"]}
            row |= {name: facts[name] for name in ("base_model", "layer", "epoch")}
            seconds = {"cpu_seconds": job["seconds"][stage]} if was_cold else {}
            yield (
                row | {"method": method} | seconds | market.score(runner.log_probs(folder / stage))
            )
            if method == "today":
                tokenizer = AutoTokenizer.from_pretrained(folder / stage)
                test = runner.embeddings(facts["base_model"], facts["layer"], tokenizer)
                log_probs = logistic(market.bought(stage), runner.items, test, facts)
                yield row | {"method": "logistic"} | market.score(log_probs)


def logistic(
    data: bs.Annotations, test: bs.Annotations, test_embeddings: np.ndarray, facts: dict[str, Any]
) -> np.ndarray:
    """On the export's encoder and layer, and character n-grams, with a row per label.

    The penalty and the n-grams' weight, which may be 0, are cross-validated by item.
    """
    probe = exportable_probe(data, find_checkpoint(facts["base_model"]), facts["layer"])
    embeddings = probe.features(np.arange(len(data)))[:, 0]
    dense = np.vstack([embeddings, test_embeddings]) - embeddings.mean(axis=0)
    dense /= np.sqrt((dense[: len(data)] ** 2).sum(axis=1).mean())
    texts = [
        " ".join(row) for part in (data, test) for row in zip(*part.texts.values(), strict=True)
    ]
    counter = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    grams = sparse.csr_array(counter.fit(texts[: len(data)]).transform(texts))
    kernels = dense @ dense[: len(data)].T, (grams @ grams[: len(data)].T).toarray()

    def features(gram_weight: float) -> np.ndarray:
        """The same model in the span of the training items, where it is quicker to fit."""
        kernel = kernels[0] + gram_weight * kernels[1]
        values, vectors = np.linalg.eigh(kernel[: len(data)])
        kept = values > 1e-6 * values[-1]
        return kernel @ (vectors[:, kept] / np.sqrt(values[kept]))

    def predict(x: np.ndarray, counts: np.ndarray, train: np.ndarray, c: float) -> np.ndarray:
        item, label = np.nonzero(counts[train])
        log_probs = np.full((len(x), counts.shape[1]), np.log(1e-3))
        if len(set(label)) > 1:
            model = LogisticRegression(C=c, max_iter=300, tol=1e-3)
            model.fit(x[train][item], label, counts[train][item, label])
            log_probs[:, model.classes_] = model.predict_log_proba(x)
        return log_softmax(log_probs, axis=1)

    rows, by_weight = np.arange(len(data)), [features(weight) for weight in (0, 0.5, 1.5)]
    answers = []
    for counts in np.hsplit(data.tallies, data.questions):
        tried = []
        for x in by_weight:
            for c in (0.1, 0.3, 1, 3, 10):
                folds = [rows % 4 == fold for fold in range(4)]
                loss = -sum(
                    (counts[held] * predict(x, counts, rows[~held], c)[rows[held]]).sum()
                    for held in folds
                )
                tried.append((loss, c, x))
        _, c, x = min(tried, key=lambda entry: entry[0])
        answers.append(predict(x, counts, rows, c)[len(data) :])
    return np.hstack(answers)


def trainer(market: SmallMarket) -> Iterator[dict]:
    """All layers of e5-base, with the better of two rates, its best epoch and a temperature.

    It is trained after the purchase alone, since fine-tuning has its best chance with more labels.
    """
    started, data = time.process_time(), market.bought("purchase")
    data = data.take(np.random.default_rng(0).permutation(len(data)))
    dev = data.take(np.arange(int(0.15 * len(data))))
    runs = (
        rivals.trained(data, rivals.BASE, rate, 0.15, market.seed, epochs=2)
        for rate in (3e-5, 6e-5)
    )
    run = max(runs, key=lambda own: own.state.best_metric)
    dev_logits = rivals.trainer_logits(run, dev, rivals.BASE)
    scale = minimize_scalar(
        lambda s: -(dev.counts * log_softmax(s * dev_logits, axis=1)).sum(), bounds=(0.1, 10)
    ).x
    row = {"method": "trainer", "stage": "purchase", "rate": run.args.learning_rate}
    row["cpu_seconds"] = time.process_time() - started
    logits = rivals.trainer_logits(run, market.data.take(market.test), rivals.BASE)
    yield row | market.score(log_softmax(scale * logits, axis=1))


def results_file(method: str) -> Path:
    """The rivals do not run today's code, so each method has a file, and a version, of its own."""
    return SCORES / f"better-model-{method}.jsonl"


def run(method: str, name: str, pilots: int) -> None:
    runner = TestRunner(SmallMarket(name, 0))
    with tempfile.TemporaryDirectory() as cache:
        os.environ["BUDGETSWEEP_CACHE"] = cache

        def trial(dataset: str, seed: int) -> Iterator[dict]:
            market = SmallMarket(dataset, seed)
            if method == "trainer":
                return trainer(market)
            return exports(method, market, runner, Path(cache))

        cases = ({"dataset": name, "seed": seed} for seed in range(pilots))
        run_cases(results_file(method), cases, trial, RELEASE[:10] if method == "release" else None)


def print_tables() -> None:
    table = pd.concat([read_scores(results_file(method)) for method in METHODS], ignore_index=True)
    table["score"] = table.accuracy.fillna(table.get("average_precision", np.nan))
    # Only the pilots that the new export has too are compared.
    table = table.merge(table.loc[table.method == "today", ["dataset", "seed"]].drop_duplicates())
    for stage, rows in table.groupby("stage"):
        for value in ("score", "nats", "cpu_seconds"):
            means = rows.pivot_table(value, "method", "dataset")
            print(f"\n{stage}: {value}\n{means.round(3).to_string()}")
        by_pilot = rows.pivot_table("score", ["dataset", "seed"], "method")
        for rival in by_pilot.columns.drop("today"):
            gains = (by_pilot.today - by_pilot[rival]).dropna().groupby("dataset").mean()
            parts = {"all": gains.index, "tuned on": TUNED_ON, "the others": OTHERS}
            parts["in accuracy"] = gains.index.drop("told-br", errors="ignore")
            for part, names in parts.items():
                own = gains.reindex(names).dropna()
                print(f"over {rival}, {part}: {own.mean():+.4f} ± {margin_95(own):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help="release, today or trainer")
    parser.add_argument("--datasets", nargs="+", default=[*OTHERS, *TUNED_ON])
    parser.add_argument("--pilots", type=int, default=2)
    asked = parser.parse_args()
    for method in asked.methods:
        for name in asked.datasets:
            run(method, name, asked.pilots)
    if not asked.methods:
        print_tables()


if __name__ == "__main__":
    main()
