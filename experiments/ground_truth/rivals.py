"""What a buyer would train without budgetsweep. Each gives the test items' log-probabilities."""

import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax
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
from experiments.ground_truth.market import Market

SMALL, BASE = "intfloat/e5-small-v2", "intfloat/e5-base-v2"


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
