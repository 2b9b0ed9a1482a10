"""`gap`: how much a model learns from a part of the input that should tell it nothing."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.artifacts.corpus import Corpus, Part, gather, read
from budgetsweep.artifacts.effort import task_times
from budgetsweep.artifacts.result import REPORT_FILES, Gaps
from budgetsweep.artifacts.scores import GAPS, score
from budgetsweep.artifacts.splitting import FEWEST_TRAINING_ITEMS, Draw, GroupSplitter
from budgetsweep.budgets.purchases import Purchase
from budgetsweep.console import show_progress_messages
from budgetsweep.data.splits import Role
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.folders import prepare_folder
from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.probe import Probe
from budgetsweep.learners.tfidf import TfIdf
from budgetsweep.progress import Progress
from budgetsweep.scoring.calibration import fit_temperature, log_softmax
from budgetsweep.scoring.information import log_prior, pvi_bits
from budgetsweep.scoring.metrics import label_shares

ALBERT = "albert/albert-base-v2"
REPEATS = 100


def gap(
    *data: Any,
    field: str | None = None,
    model: str | os.PathLike[str] = ALBERT,
    finetune: bool | Mapping[str, Any] = False,
    repeats: int | None = None,
    train_size: int | str | None = None,
    group_hidden: bool = True,
    seconds: Mapping[str, float] | None = None,
    seed: int = 0,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Gaps:
    """The performance gap of each dataset, and of each on each other (Han, Kim and Oh, 2020).

    `data` and `reading` are as for `load`. `model` is "tfidf", or an encoder to put a softmax
    layer on. `finetune` trains all of it on Ray: True, or a config's `training`, `cluster` and
    `tracking` sections. `train_size` is a number or "all"; by default, what the smallest dataset
    allows. `seconds` is dataset → writing time per item. `output` gets the report and tables.
    """
    show_progress_messages()
    model = os.fspath(model)
    tuned = isinstance(finetune, Mapping) or bool(finetune)
    if not data:
        raise InputError("There is nothing to measure. Give one dataset or more.")
    if (repeats is not None and repeats < 1) or seed < 0:
        raise InputError("repeats should be 1 or more, and seed 0 or more.")
    if tuned and model == "tfidf":
        raise InputError("TF-IDF cannot be fine-tuned. Name an encoder with --model.")
    if tuned and output is None:
        raise InputError(
            "Fine-tuning keeps its fits, so that it can resume. Name a folder with -o."
        )
    datasets = read(data, reading)
    times = task_times(datasets, data, seconds or {})
    corpus = gather(datasets, field, group_hidden)
    dealers = [GroupSplitter(corpus, part, seed) for part in corpus.parts]
    repeats = repeats or (1 if all(one.splits for one in datasets) else REPEATS)
    size = _training_size(corpus, [dealer.size(repeats) for dealer in dealers], train_size)
    draws = [[dealer.draw(repeat, size) for repeat in range(repeats)] for dealer in dealers]
    if output is not None:
        prepare_folder(Path(output), REPORT_FILES, marker="gaps.json", key="giveaways")

    groups = [
        dealer.groups + part.rows[0] for dealer, part in zip(dealers, corpus.parts, strict=True)
    ]
    texts, plan = corpus.as_items(np.concatenate(groups)), partial(_plan, corpus, draws)
    outputs: Iterable[tuple[PlannedFit, FitLogits]]
    if tuned:
        from budgetsweep.artifacts.finetuning import fine_tune

        settings = finetune if isinstance(finetune, Mapping) else {}
        outputs = fine_tune(texts, plan, model, settings, Path(output or "", "sweep"))
    else:
        learner = TfIdf(texts) if model == "tfidf" else Probe(texts, model, "first")
        planned = plan(learner, Recipe())
        outputs = zip(planned, learner.fit(fit.make_fit() for fit in planned), strict=True)
    scores, items = _measure(corpus, draws, outputs)
    name = Path(model).name if Path(model).is_absolute() else model
    result = Gaps(corpus, dealers, name, tuned, scores, items, times)
    if output is not None:
        from budgetsweep.artifacts.gap_report import write_report

        write_report(result, Path(output))
    return result


def _training_size(corpus: Corpus, sizes: list[int], asked: int | str | None) -> int | None:
    most, smallest = min(sizes), corpus.parts[int(np.argmin(sizes))].data.name
    if most < FEWEST_TRAINING_ITEMS:
        raise InputError(
            f"{smallest} leaves {most} items to train on, and a gap needs at least "
            f"{FEWEST_TRAINING_ITEMS}. Add items."
        )
    if asked == "all" or (asked is None and len(sizes) == 1):
        return None
    if asked is None:
        return most
    if not (str(asked).isdecimal() and FEWEST_TRAINING_ITEMS <= int(asked) <= most):
        raise InputError(
            f"--train-size {asked}: use all, or a number from {FEWEST_TRAINING_ITEMS} to the "
            f"{most:,} that {smallest} allows."
        )
    return int(asked)


def _plan(
    corpus: Corpus, draws: list[list[Draw]], learner: Learner, recipe: Recipe
) -> list[PlannedFit]:
    """A fit per dataset and repeat. It predicts the other datasets too, as a holdout."""
    planned, counts, none = [], learner.data.counts, np.zeros(len(corpus), dtype=bool)
    for part, own in zip(corpus.parts, draws, strict=True):
        for repeat, draw in enumerate(own):
            roles = np.full(len(corpus), Role.HOLDOUT, dtype=np.int8)
            roles[part.rows], roles[draw.train], roles[draw.test] = (
                Role.UNUSED,
                Role.TRAIN,
                Role.TEST,
            )
            roles[draw.train[draw.is_dev & (not learner.is_calibrated)]] = Role.DEV
            about = f"{part.data.name}, repeat {repeat}", repeat
            purchase = Purchase(counts, roles, corpus.gold, none)
            planned.append(
                PlannedFit(learner, recipe, *about, purchase, "majority", part.data.name)
            )
    return planned


def _log_probs(fit: PlannedFit, outputs: FitLogits) -> np.ndarray:
    """For all items, and NaN for those that were trained on."""
    if not np.isfinite(outputs.held_logits[-1]).all():
        raise SweepError(f"The fit on {fit.description} diverged. Lower training.learning_rate.")
    bought = fit.required_purchase
    logits, dev = np.full(bought.counts.shape, np.nan), bought.roles == Role.DEV
    logits[bought.held_rows] = outputs.held_logits[-1]
    # Overconfidence would pass for a lack of information.
    return log_softmax(logits / fit_temperature(logits[dev], bought.counts[dev]))


def _measure(
    corpus: Corpus, draws: list[list[Draw]], outputs: Iterable[tuple[PlannedFit, FitLogits]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per pair of datasets and repeat, and a row per item that was ever tested."""
    records: list[dict[str, Any]] = []
    pvi, tested = np.zeros(len(corpus)), np.zeros(len(corpus), dtype=int)
    human, one_hot = label_shares(corpus.counts), np.eye(len(corpus.classes))
    with Progress("Gaps", sum(map(len, draws)), "fits") as progress:
        progress.begin(0)
        places = [
            (p, *one) for p, own in zip(corpus.parts, draws, strict=True) for one in enumerate(own)
        ]
        for done, ((source, repeat, draw), found) in enumerate(
            zip(places, outputs, strict=True), 1
        ):
            log_probs = _log_probs(*found)
            bits = pvi_bits(human, log_probs, log_prior(one_hot[corpus.gold[draw.train]]))
            pvi[draw.test] += bits[draw.test]
            tested[draw.test] += 1
            records += [
                {"train": source.data.name, "test": target.data.name, "repeat": repeat}
                | _test(corpus, draw, None if target is source else target, log_probs, bits)
                for target in corpus.parts
            ]
            progress.advance_to(done)
    seen = tested > 0
    items = pd.DataFrame(
        {"pvi_bits": pvi[seen] / tested[seen], "times_tested": tested[seen]}, np.flatnonzero(seen)
    )
    return pd.DataFrame(records), items


def _test(
    corpus: Corpus, draw: Draw, other: Part | None, log_probs: np.ndarray, bits: np.ndarray
) -> dict[str, float]:
    rows = other.rows[~corpus.overlaps(draw.train, other.rows)] if other else draw.test
    record: dict[str, float] = {
        "train_items": len(draw.train),
        "test_items": len(rows),
        "overlap_removed": len(other.rows) - len(rows) if other else 0,
    }
    if not len(rows):
        return record
    labels = corpus.counts[rows], corpus.gold[rows]
    commonest = np.bincount(corpus.gold[draw.train]).argmax()
    baseline = score(np.full(len(rows), commonest), *labels)
    record |= score(log_probs[rows].argmax(axis=1), *labels)
    record |= {f"majority_{name}": baseline[name] for name in GAPS}
    return record | {"v_information_bits": float(bits[rows].mean())}
