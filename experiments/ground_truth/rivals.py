"""What a buyer would train without budgetsweep. Each gives the test items' log-probabilities."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegressionCV
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    Trainer,
    TrainingArguments,
    set_seed,
)

import budgetsweep as bs
from budgetsweep.budgets.simulation import majority_labels
from budgetsweep.data.texts import model_inputs
from budgetsweep.learners.probe import Probe
from experiments.benchmark_advise import saved
from experiments.ground_truth.market import Market

SMALL, DISTILBERT = "intfloat/e5-small-v2", "distilbert/distilbert-base-uncased"
BASE = "intfloat/e5-base-v2"
RELEASE, REPOSITORY = "522e34d08c2e1bae701f27d0131008d1638c574f", Path(__file__).parents[2]
# That config has one recipe, so the export is the same however few points are swept.
_SWEEP = """
from budgetsweep.config.reading import read_config
from budgetsweep.sweep.driver import run_here
short = ["sweep.seeds=1", "sweep.k=[1]", "sweep.items=[50]", "sweep.design=grid"]
run_here(read_config("cluster.yaml", short), inline=True).export("model")
"""


def logistic(market: Market, depths: np.ndarray) -> np.ndarray:
    """On e5-small's embeddings, with a row per label and the penalty cross-validated by item."""
    probe, (rows, counts) = Probe(market.data, SMALL), market.buy(depths)
    train, test = (np.array(probe.frozen_layers.read(own))[:, 0, -1] for own in (rows, market.test))
    train, test = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (train, test))
    train, test = ((x - train.mean(axis=0)) / train.std() for x in (train, test))
    item, label = np.nonzero(counts)
    item, label = (np.repeat(own, counts[item, label]) for own in (item, label))
    folds = [(np.flatnonzero(item % 5 != n), np.flatnonzero(item % 5 == n)) for n in range(5)]
    model = LogisticRegressionCV(
        Cs=np.logspace(-4, 0, 9),
        cv=folds,
        scoring="neg_log_loss",
        max_iter=500,
        l1_ratios=(0,),
        use_legacy_attributes=False,
    )
    return model.fit(train[item], label).predict_log_proba(test)


def trainer(
    market: Market,
    data: bs.Annotations,
    checkpoint: str,
    rates: Sequence[float],
    dev_share: float,
    **options: Any,
) -> tuple[np.ndarray, dict[str, float]]:
    """At whichever rate is best on the dev items."""
    runs = (trained(data, checkpoint, rate, dev_share, market.seed, **options) for rate in rates)
    run = max(runs, key=lambda own: own.state.best_metric or 0.0)
    logits = trainer_logits(run, market.data.take(market.test), checkpoint)
    return log_softmax(logits, axis=1), {"rate": run.args.learning_rate}


def trainer_logits(run: Trainer, items: bs.Annotations, checkpoint: str) -> np.ndarray:
    records = _records(items, checkpoint)
    order = np.argsort([len(own["input_ids"]) for own in records])
    parts = np.array_split(order, len(order) // 32 + 1)
    with torch.no_grad():
        batches = (run.data_collator([records[n] for n in part]) for part in parts)
        logits = np.concatenate([run.model.eval()(**batch).logits for batch in batches])
    return logits[np.argsort(order)]


def setfit(market: Market, data: bs.Annotations) -> np.ndarray:
    """On majority votes, with 2,500 pairs: all pairs, its default, would take days."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    items = Dataset.from_dict(
        {"text": model_inputs(data)[0], "label": majority_labels(data, data.counts, 0)}
    )
    model = SetFitModel.from_pretrained(SMALL)
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        arguments = TrainingArguments(folder, num_iterations=5, max_steps=2_500 // 16, **quiet)
        Trainer(model, arguments, items).train()
    return np.log(
        model.predict_proba(model_inputs(market.data.take(market.test))[0], as_numpy=True)
    )


def released(market: Market, data: bs.Annotations) -> np.ndarray:
    """`init`, `run` and `export` as they were before fine-tunes started from the probe."""
    with tempfile.TemporaryDirectory() as folder:
        saved(data, Path(folder, "labels.csv"))
        code = subprocess.check_output(["git", "archive", RELEASE, "budgetsweep"], cwd=REPOSITORY)
        subprocess.run(["tar", "-x"], input=code, cwd=folder, check=True)
        for line in (["-m", "budgetsweep", "init", "labels.csv", "--budget=5000"], ["-c", _SWEEP]):
            subprocess.run([sys.executable, *line], cwd=folder, check=True)
        table = bs.predict(Path(folder, "model"), market.data.take(market.test))
    return np.log(table[[f"p_{name}" for name in data.classes]].to_numpy())


def trained(
    data: bs.Annotations,
    checkpoint: str,
    rate: float,
    dev_share: float,
    seed: int,
    bfloat16: bool = False,
    epochs: int = 3,
) -> Trainer:
    """All layers, on majority votes. With dev items, their best epoch is kept."""
    set_seed(seed)
    everything, held = _records(data, checkpoint), int(dev_share * len(data))
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            learning_rate=rate,
            num_train_epochs=epochs,
            per_device_train_batch_size=16,
            per_device_eval_batch_size=32,
            warmup_steps=0.1,
            train_sampling_strategy="group_by_length",
            eval_strategy="epoch" if held else "no",
            save_strategy="epoch" if held else "no",
            load_best_model_at_end=bool(held),
            metric_for_best_model="accuracy" if held else None,
            save_only_model=True,
            report_to=[],
            disable_tqdm=True,
            use_cpu=True,
            bf16=bfloat16,
        )
        run = Trainer(
            AutoModelForSequenceClassification.from_pretrained(
                checkpoint, num_labels=len(data.classes)
            ),
            arguments,
            DataCollatorWithPadding(AutoTokenizer.from_pretrained(checkpoint)),
            everything[held:],
            everything[:held] or None,
            compute_metrics=lambda p: {"accuracy": (p[0].argmax(axis=1) == p[1]).mean()},
        )
        run.train()
    return run


def _records(data: bs.Annotations, checkpoint: str) -> list[dict[str, Any]]:
    tokenizer, labels = (
        AutoTokenizer.from_pretrained(checkpoint),
        majority_labels(data, data.counts, 0),
    )
    found = [tokenizer(text, truncation=True, max_length=256) for text in model_inputs(data)[0]]
    return [{**tokens, "label": int(label)} for tokens, label in zip(found, labels, strict=True)]
