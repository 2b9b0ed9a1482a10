"""This module runs a gap's fits as fine-tunes on Ray. They are stored and tracked as a sweep's."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from budgetsweep.config.reading import with_absolute_paths
from budgetsweep.config.schema import Config
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.learners.learner import Learner
from budgetsweep.progress import Progress
from budgetsweep.scoring.fit_scores import ScoringInput, score_fit
from budgetsweep.store.run_log import LOG_FILE
from budgetsweep.store.store import fit_key, targets_key
from budgetsweep.sweep.dataset_models import find_dataset_models
from budgetsweep.sweep.fit_runner import FitRunner
from budgetsweep.sweep.planner import open_output
from budgetsweep.tracking.mirror import MlflowMirror

SECTIONS = ("training", "cluster", "tracking")
"""The sections of a config that the user may set for a gap's fine-tunes."""


class _GapConfig(Config):
    """This is a config without a `sweep` section, since a gap brings its own list of fits."""

    model_config = ConfigDict(title="Config")  # The name that errors show.

    sweep: None = Field(default=None, exclude=True)  # type: ignore[assignment]


def fine_tune(
    items: Annotations,
    plan_fits: Callable[[Learner, Recipe], list[PlannedFit]],
    model: str,
    settings: Mapping[str, Any],
    output: Path,
) -> list[tuple[PlannedFit, FitLogits]]:
    """Fine-tune a model on Ray for each split that `gap` measures, reusing what the output holds.

    The fits' logits and a manifest are written to the output, and each fit is tracked in MLflow as
    the settings say.

    Args:
        items: The texts that the model sees, with their labels.
        plan_fits: Takes a learner and its hyperparameters, and lists the trainings to run.
        model: A model on the Hub, or a local folder.
        settings: A config's `training`, `cluster` and `tracking` sections.
        output: The folder that keeps the fits.

    Returns:
        Each fit with its logits, in the order of `plan_fits`.

    Raises:
        InputError: If the settings or the output cannot be used, or a training key has several
            values.
        SweepError: If a fit keeps failing.
    """
    config = _make_config(items, model, settings, output)
    store = open_output(config)
    # A layer that was chosen on all labels would widen the gap that is measured on them.
    [dataset_model] = find_dataset_models(
        config, {items.name: Split(items)}, store.manifest, compare_layers=False
    )
    if len(dataset_model.recipes) > 1:
        raise InputError("A gap is measured with one recipe. Give each training key one value.")
    [recipe] = dataset_model.recipes
    with ExitStack() as stack:
        runner = FitRunner(config, store, stack)
        precision = runner.session.choose_precision()
        learner = dataset_model.learner(recipe.layers, config.training.longest_length, precision)
        fits = [
            replace(fit, epoch_size=fit.required_purchase.epoch_size)
            for fit in plan_fits(learner, recipe)
        ]
        keys = [_planned_fit_key(fit) for fit in fits]
        runner.write_manifest([dataset_model], precision, cut={})
        runner.start_tracking()
        missing = runner.find_missing(dict(zip(keys, fits, strict=True)))
        with Progress("Fine-tuning", len(set(keys)), "fits") as progress:
            runner.train(missing, progress, counted_keys=set(keys))
        if runner.failures:
            raise SweepError(
                f"{len(runner.failures):,} fits failed; {store.location_of(LOG_FILE)} says why. "
                "Run the same command again to retry them."
            )
        results = []
        for key, fit in zip(keys, fits, strict=True):
            logits = FitLogits.from_bytes(store.read_fits([key])[key])
            _track_fit(runner.mirror, key, fit, logits)
            results.append((fit, logits))
        runner.mirror.end(complete=True)
        runner.mirror.wait()
    return results


def _make_config(
    items: Annotations, model: str, settings: Mapping[str, Any], output: Path
) -> Config:
    """Build the config for the fine-tunes of `gap`, with absolute paths.

    Args:
        items: The texts that the model sees, with their labels.
        model: A model on the Hub, or a local folder. It gets a new classification layer.
        settings: The user's `training`, `cluster` and `tracking` sections. `training.start`
            defaults to "checkpoint".
        output: The folder that keeps the fits.

    Raises:
        InputError: If the settings have any other section, or would submit a Ray job.
    """
    if unknown := set(settings) - set(SECTIONS):
        raise InputError(
            f'Fine-tuning has no setting "{min(unknown)}". Use keys under '
            f"{', '.join(SECTIONS)}, as in training.epochs=2."
        )
    sections = {
        **settings,
        "name": "artifacts",
        "output": output,
        "data": items,
        "models": {"path": model, "head": "new"},
        # The paper fine-tunes from the checkpoint.
        "training": {"start": "checkpoint", **settings.get("training", {})},
    }
    config = with_absolute_paths(_GapConfig(**sections), Path.cwd())
    if config.cluster.submits_job:
        raise InputError("`gap` cannot submit a Ray job. Run it there, with cluster.address=auto.")
    return config


def _planned_fit_key(fit: PlannedFit) -> str:
    """Hash a fit's learner, hyperparameters, seed and targets into the key that stores it."""
    targets = targets_key(fit.required_purchase, fit.strategy, fit.epoch_size)
    return fit_key(fit.learner.key, fit.recipe, fit.seed, targets)


def _track_fit(mirror: MlflowMirror, key: str, fit: PlannedFit, logits: FitLogits) -> None:
    """Score a fit on its own dataset's test items, and give it a run in MLflow.

    Args:
        mirror: What copies results to MLflow.
        key: The hash that the fit is stored under.
        fit: The planned training, with its labels and its split.
        logits: What it predicted after each epoch.
    """
    data = fit.learner.data
    purchase = fit.required_purchase
    inputs = ScoringInput(
        data.counts, purchase.gold, purchase, fit.strategy, logits.held_logits, logits.train_logits
    )
    scores = score_fit(inputs)
    names = {"key": key, "dataset": data.name, "model": fit.learner.name, "subset": "all"}
    row = vars(fit) | vars(fit.recipe) | logits.facts | scores.values | names
    mirror.add_fit(row, scores.epochs)
