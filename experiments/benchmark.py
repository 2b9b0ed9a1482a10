"""budgetsweep's engine beside `transformers.Trainer`: same model, batches and threads.

    python experiments/benchmark.py [--device cuda] [--only all,grouped,top,cache,workers]

Needs no Ray. Each contender runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import transformers

import budgetsweep as bs
from budgetsweep.data.splits import Role, Split
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.engine import kernels
from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.loop import (
    Optimizer,
    backpropagate,
    epoch_orders,
    split_into_batches,
)
from budgetsweep.learners.engine.tokens import tokenize
from budgetsweep.learners.fits import Fit, Recipe
from budgetsweep.learners.heads import match_head

WARM_UP_STEPS = 2


@dataclass(frozen=True)
class Case:
    model: str
    device: str
    threads: int
    steps: int
    epochs: int = 3
    data: str = "chaosnli-s"
    layers: int | str = "all"

    def prepare(self, copies: int = 1) -> tuple[bs.Annotations, Fit]:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.set_num_threads(self.threads)
        data = bs.load(self.data)
        roles = np.tile(Split(data).roles(0), copies)
        data = replace(
            data,
            ids=tuple(map(str, range(len(roles)))),
            texts={field: texts * copies for field, texts in data.texts.items()},
        ).with_counts(np.tile(data.counts, (copies, 1)))
        train, held = np.flatnonzero(roles == Role.TRAIN), np.flatnonzero(roles != Role.TRAIN)
        targets = (data.counts[train] / 100).astype(np.float32)
        return data, Fit(train, targets, held, recipe=Recipe(self.layers, epochs=self.epochs))

    def engine(self, data: bs.Annotations) -> Engine:
        checkpoint = find_checkpoint(self.model)
        head = match_head(checkpoint, data.classes, False)
        precision = "float32" if self.device == "cpu" else "bfloat16"
        tokens = tokenize(data, checkpoint, 256)
        return Engine(checkpoint.folder, head, tokens, self.layers, self.device, precision)

    def now(self) -> float:
        if self.device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter()

    def peak_mb(self) -> float:
        if self.device != "cpu":
            return torch.cuda.max_memory_reserved() / 2**20
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10

    def repeated(self, work: Any) -> float:
        """Median seconds of three runs, after one to warm up."""
        times = []
        for _ in range(4):
            work()
            times.append(self.now())
        return float(np.median(np.diff(times)))


def build_trainer(case: Case, grouped: bool = False, **arguments: Any) -> Any:
    data, fit = case.prepare()
    checkpoint = find_checkpoint(case.model)
    outputs = list(match_head(checkpoint, data.classes, False).outputs)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        checkpoint.folder, num_labels=len(outputs)
    )
    if case.layers != "all":
        for name, parameter in model.base_model.named_parameters():
            parameter.requires_grad = "pooler" in name or f".{checkpoint.depth - 1}." in name

    def examples(rows: np.ndarray) -> list[dict[str, Any]]:
        texts = data.texts.values()
        return [
            {**tokenizer(*(column[row] for column in texts)), "labels": data.counts[row] / 100}
            for row in rows
        ]

    def soft_cross_entropy(result: Any, labels: torch.Tensor, **_: Any) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(result.logits[:, outputs].float(), labels.float())

    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(
            tempfile.gettempdir(),
            per_device_train_batch_size=32,
            per_device_eval_batch_size=128,
            train_sampling_strategy="group_by_length" if grouped else "sequential",
            use_cpu=case.device == "cpu",
            bf16=case.device != "cpu",
            save_strategy="no",
            logging_strategy="no",
            report_to=[],
            disable_tqdm=True,
            **arguments,
        ),
        transformers.DataCollatorWithPadding(tokenizer),
        examples(fit.train_rows[next(epoch_orders(fit))]),
        examples(fit.held_rows),
        compute_loss_func=soft_cross_entropy,
    )
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def trainer_step(case: Case, grouped: bool) -> tuple[float, float]:
    times = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            times.append(case.now())

    # Grouped batches run from long to short, so only a whole epoch is a fair sample.
    length = {"num_train_epochs": 1} if grouped else {"max_steps": case.steps + WARM_UP_STEPS}
    trainer = build_trainer(case, grouped, **length)
    trainer.add_callback(Clock())
    trainer.train()
    return statistics.median(np.diff(times[WARM_UP_STEPS - 1 :])), case.peak_mb()


def our_step(case: Case, default_blas: bool = False) -> tuple[float, float]:
    if default_blas:
        kernels.prefers_onednn = lambda: False
    data, fit = case.prepare()
    engine = case.engine(data)
    engine.reset(fit)
    engine.network.set_training(True)
    optimizer, times = Optimizer(engine.gradients.parameters, fit.recipe, fit.epoch_size), []
    for rows in split_into_batches(fit.train_rows[next(epoch_orders(fit))], 32)[
        : case.steps + WARM_UP_STEPS
    ]:
        backpropagate(engine.gradients, rows, len(rows), 32)
        optimizer.step()
        times.append(case.now())
    return statistics.median(np.diff(times[WARM_UP_STEPS - 1 :])), case.peak_mb()


def trainer_fit(case: Case) -> tuple[float, float]:
    """All epochs, and one prediction of the held-out items."""
    build_trainer(case, max_steps=WARM_UP_STEPS).train()
    trainer = build_trainer(case, num_train_epochs=case.epochs)

    def work() -> None:
        trainer.train()
        trainer.predict(trainer.eval_dataset)

    if case.device != "cpu":
        return case.repeated(work), case.peak_mb()
    started = case.now()  # minutes long, so once is enough
    work()
    return case.now() - started, case.peak_mb()


def fill_cache(case: Case, engine: Engine) -> tuple[float, float]:
    started = case.now()
    shards = engine.frozen_states(np.arange(engine.network.tokens.items))
    engine.network.use_frozen_states(shards)
    return case.now() - started, sum(shard.nbytes for shard in shards) / 2**20


def our_fit(case: Case) -> tuple[float, float, float]:
    """All epochs, with a prediction of the held-out items after each."""
    data, fit = case.prepare()
    engine = case.engine(data)
    cache_seconds = 0.0 if case.layers == "all" else fill_cache(case, engine)[0]
    return case.repeated(lambda: engine.fit(fit)), case.peak_mb(), cache_seconds


def cache_growth(case: Case, copies: int) -> tuple[float, ...]:
    data, fit = case.prepare(copies)
    engine = case.engine(data)
    return *fill_cache(case, engine), engine.fit(fit).facts["fit_seconds"], case.peak_mb()


def fits_per_minute(case: Case, barrier: Any) -> float:
    data, fit = case.prepare()
    engine = case.engine(data)
    if case.layers != "all":
        fill_cache(case, engine)
    engine.fit(fit)
    barrier.wait()
    started, done = case.now(), 0
    while case.now() - started < 5:
        engine.fit(fit)
        done += 1
    return 60 * done / (case.now() - started)


def alone(function: Any, *arguments: Any, copies: int = 1) -> Any:
    with ProcessPoolExecutor(copies, multiprocessing.get_context("spawn")) as pool:
        futures = [pool.submit(function, *arguments) for _ in range(copies)]
        return futures[0].result() if copies == 1 else sum(future.result() for future in futures)


def row(name: str, theirs: tuple[float, ...], ours: tuple[float, ...]) -> None:
    print(
        f"{name:<52} Trainer {theirs[0]:8.4f} s {theirs[1]:6.0f} MB   "
        f"ours {ours[0]:8.4f} s {ours[1]:6.0f} MB   {theirs[0] / ours[0]:5.1f}x",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="cross-encoder/nli-MiniLM2-L6-H768")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, default=min(os.cpu_count() or 1, 4))
    parser.add_argument("--steps", type=int, default=15, help="timed steps, at most 35")
    parser.add_argument("--epochs", type=int, default=3, help="in a whole fit")
    parser.add_argument("--only", default="all,grouped,top,cache,workers")
    options = parser.parse_args()
    case, parts = (
        Case(options.model, options.device, options.threads, options.steps, options.epochs),
        options.only,
    )
    top, on_gpu = replace(case, layers=1), case.device != "cpu"
    print(case, f"torch {torch.__version__}, transformers {transformers.__version__}", flush=True)

    if "all" in parts:
        for data in ("chaosnli-s", "chaosnli-m"):
            this = replace(case, data=data)
            theirs, ours = alone(trainer_step, this, False), alone(our_step, this)
            row(f"{data}, all layers, step, dynamic padding", theirs, ours)
            if data == "chaosnli-s" and not on_gpu and kernels.prefers_onednn():
                row("  with torch's default matrix product", theirs, alone(our_step, this, True))
        if on_gpu:
            row("chaosnli-s, all layers, whole fit", alone(trainer_fit, case), alone(our_fit, case))
    if "grouped" in parts:
        epoch = replace(case, steps=36)
        theirs, ours = alone(trainer_step, epoch, True), alone(our_step, epoch)
        row("chaosnli-s, all layers, step, grouped by length", theirs, ours)
    if "top" in parts:
        ours = alone(our_fit, top)
        row("chaosnli-s, top layer, whole fit", alone(trainer_fit, top), ours)
        print(f"  the cache, filled once: {ours[2]:.1f} s", flush=True)
    if "cache" in parts:
        for copies in (1, 10):
            fill, size, fit, peak = alone(cache_growth, top, copies)
            print(f"{1514 * copies:>6} items: cache {fill:.1f} s, {size:.0f} MB; ", end="")
            print(f"fit {fit:.1f} s; peak {peak:.0f} MB", flush=True)
    if "workers" in parts and on_gpu:
        with multiprocessing.Manager() as manager:
            for this in (case, top):
                for workers in (1, 2, 4):
                    rate = alone(fits_per_minute, this, manager.Barrier(workers), copies=workers)
                    print(f"layers {this.layers}, {workers} on the card: {rate:.0f} fits a minute")


if __name__ == "__main__":
    main()
