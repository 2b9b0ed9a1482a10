"""`gap` measures how much a model learns from a part of the input that should tell it nothing."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep.artifacts.corpus import Corpus, build_corpus
from budgetsweep.artifacts.datasets import load_datasets
from budgetsweep.artifacts.effort import find_writing_times
from budgetsweep.artifacts.gap_fits import plan_gap_fits, score_gap_fits
from budgetsweep.artifacts.result import REPORT_FILES, Gaps
from budgetsweep.artifacts.splitting import MIN_TRAINING_ITEMS, GroupSplitter
from budgetsweep.console import show_progress_messages
from budgetsweep.errors import InputError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.folders import prepare_folder
from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.learners.probe import Probe
from budgetsweep.learners.tfidf import TfIdf

DEFAULT_MODEL = "albert/albert-base-v2"
DEFAULT_REPEATS = 100


def gap(
    *data: Any,
    field: str | None = None,
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    finetune: bool | Mapping[str, Any] = False,
    repeats: int | None = None,
    train_size: int | str | None = None,
    group_hidden: bool = True,
    seconds: Mapping[str, float] | None = None,
    seed: int = 0,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Gaps:
    """Measure how far a classifier gets on one field alone, such as a pair's hypothesis.

    The performance gap (Han, Kim and Oh, 2020) is that classifier's score minus the expected score
    of uniform guessing, in points of accuracy and of macro F1. A classifier is trained on repeated
    80:20 splits of each dataset, and tested on that dataset and on each of the others.

    Args:
        *data: One dataset or more, each as anything that `load` takes.
        field: The name of the field that the classifier sees, or its position from 1. The default
            is a pair's second field, or a multiple-choice task's options.
        model: "tfidf", or an encoder on the Hub or in a folder, to put a softmax layer on.
        finetune: Whether to train the whole encoder, on Ray. It may also be a config's `training`,
            `cluster` and `tracking` sections. It needs `output`.
        repeats: The number of splits. The default is 100, or 1 if all datasets bring their splits.
        train_size: The items to train on, or "all". By default, all datasets train on as many as
            the smallest allows.
        group_hidden: Whether items that share a hidden text, such as a premise, stay on one side
            of a split. Those that share a visible text always do.
        seconds: The time to write one item, by dataset name, to draw the gaps against.
        seed: The seed of the splits.
        output: A folder for the report, the tables and any fine-tunes. By default none is written.
        **reading: Options for `load`, which apply to every dataset.

    Returns:
        The gaps, the t-tests between datasets, and each tested item's PVI (pointwise
        V-information), which is how many bits the visible field tells about its label.

    Raises:
        InputError: If an option or a dataset cannot be used.
        SweepError: If a fine-tune diverges or keeps failing.

    Examples:
        >>> import budgetsweep as bs
        >>> result = bs.artifacts.gap("demo", model="tfidf", repeats=3)
        >>> result.datasets[0]["visible"]
        ['hypothesis']
        >>> bool(result.gaps.accuracy_gap[0] > 10)
        True
    """
    show_progress_messages()
    model = os.fspath(model)
    is_finetuned = isinstance(finetune, Mapping) or bool(finetune)
    if not data:
        raise InputError("There is nothing to measure. Give one dataset or more.")
    if (repeats is not None and repeats < 1) or seed < 0:
        raise InputError("repeats should be 1 or more, and seed 0 or more.")
    if is_finetuned and model == "tfidf":
        raise InputError("TF-IDF cannot be fine-tuned. Name an encoder with --model.")
    if is_finetuned and output is None:
        raise InputError(
            "Fine-tuning keeps its fits, so that it can resume. Name a folder with -o."
        )

    datasets = load_datasets(data, reading)
    writing_times = find_writing_times(datasets, data, seconds or {})
    corpus = build_corpus(datasets, field, group_hidden)
    splitters = [GroupSplitter(corpus, part, seed) for part in corpus.parts]
    if repeats is None:
        repeats = 1 if all(dataset.splits for dataset in datasets) else DEFAULT_REPEATS
    available_sizes = [splitter.smallest_training_size(repeats) for splitter in splitters]
    size = _choose_training_size(corpus, available_sizes, train_size)
    splits = [[splitter.split(repeat, size) for repeat in range(repeats)] for splitter in splitters]
    if output is not None:
        prepare_folder(Path(output), REPORT_FILES, marker="gaps.json", key="giveaways")

    partial_input = corpus.to_annotations(_number_groups_across_corpus(corpus, splitters))
    plan_fits = partial(plan_gap_fits, corpus, splits)
    trained: Iterable[tuple[PlannedFit, FitLogits]]
    if is_finetuned:
        from budgetsweep.artifacts.finetuning import fine_tune

        assert output is not None
        settings = finetune if isinstance(finetune, Mapping) else {}
        trained = fine_tune(partial_input, plan_fits, model, settings, Path(output, "sweep"))
    else:
        learner = TfIdf(partial_input) if model == "tfidf" else Probe(partial_input, model, "first")
        fits = plan_fits(learner, Recipe())
        trained = zip(fits, learner.fit(fit.make_fit() for fit in fits), strict=True)
    repeat_scores, item_pvi = score_gap_fits(corpus, splits, trained)

    model_name = Path(model).name if Path(model).is_absolute() else model
    result = Gaps(
        corpus, splitters, model_name, is_finetuned, repeat_scores, item_pvi, writing_times
    )
    if output is not None:
        from budgetsweep.artifacts.gap_report import write_report

        write_report(result, Path(output))
    return result


def _choose_training_size(
    corpus: Corpus, available_sizes: list[int], requested: int | str | None
) -> int | None:
    """Decide how many items every dataset trains on.

    Args:
        corpus: The datasets.
        available_sizes: The most training items that each of them allows.
        requested: The user's `train_size`: a number, "all", or None for the default.

    Returns:
        The number, or None to train each on all that it has. That is so for "all", and by default
        for a single dataset. For several, the default is the smallest available size.

    Raises:
        InputError: If a dataset allows fewer than 16 items, or the request is neither "all" nor a
            whole number from 16 to the smallest available size.
    """
    max_size = min(available_sizes)
    smallest_name = corpus.parts[int(np.argmin(available_sizes))].data.name
    if max_size < MIN_TRAINING_ITEMS:
        raise InputError(
            f"{smallest_name} leaves {max_size} items to train on, and a gap needs at least "
            f"{MIN_TRAINING_ITEMS}. Add items."
        )
    if requested == "all" or (requested is None and len(available_sizes) == 1):
        return None
    if requested is None:
        return max_size
    if not (str(requested).isdecimal() and MIN_TRAINING_ITEMS <= int(requested) <= max_size):
        raise InputError(
            f"--train-size {requested}: use all, or a number from {MIN_TRAINING_ITEMS} to the "
            f"{max_size:,} that {smallest_name} allows."
        )
    return int(requested)


def _number_groups_across_corpus(corpus: Corpus, splitters: list[GroupSplitter]) -> np.ndarray:
    """Number the groups of items that must stay on one side of a split, across all datasets.

    Args:
        corpus: The datasets, joined end to end.
        splitters: For each dataset in order, the splitter that has its items' groups.

    Returns:
        A group number for each item of the corpus. No two datasets share one, and some may be
        unused.
    """
    return np.concatenate(
        [
            splitter.groups + part.rows[0]
            for splitter, part in zip(splitters, corpus.parts, strict=True)
        ]
    )
