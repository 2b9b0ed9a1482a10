"""A gap's fits as fine-tunes on Ray, which are stored and tracked, and so resume."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetsweep.config.reading import anchored
from budgetsweep.config.schema import Config
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.execution.session import Session
from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.learners.learner import Learner
from budgetsweep.progress import Progress
from budgetsweep.scoring.fit_scores import ScoringInput, score_fit
from budgetsweep.store.lock import exclusive
from budgetsweep.store.logbook import logbook
from budgetsweep.store.ownership import refuse_foreign_files
from budgetsweep.store.store import Store, fit_key, targets_key
from budgetsweep.sweep.dataset_models import find_dataset_models
from budgetsweep.sweep.manifest import write_manifest
from budgetsweep.tracking.mirror import Mirror
from budgetsweep.tracking.target import Target

SECTIONS = ("training", "cluster", "tracking")


def fine_tune(
    items: Annotations,
    plan: Callable[[Learner, Recipe], list[PlannedFit]],
    model: str,
    settings: Mapping[str, Any],
    output: Path,
) -> Iterator[tuple[PlannedFit, FitLogits]]:
    if unknown := set(settings) - set(SECTIONS):
        raise InputError(
            f'Fine-tuning has no setting "{min(unknown)}". Use keys under '
            f"{', '.join(SECTIONS)}, as in training.epochs=2."
        )
    about = {"data": items, "models": {"path": model, "head": "new"}, "sweep": {"k": 1}}
    # The paper fine-tunes from the checkpoint.
    settings = {**settings, "training": {"start": "checkpoint", **settings.get("training", {})}}
    config = anchored(Config(name="artifacts", output=output, **about, **settings), Path.cwd())
    if config.cluster.submits_job:
        raise InputError("`gap` cannot submit a Ray job. Run it there, with cluster.address=auto.")
    refuse_foreign_files(store := Store(config.destination))
    [subject] = find_dataset_models(config, {items.name: items}, store.manifest)
    if len(subject.recipes) > 1:
        raise InputError("A gap is measured with one recipe. Give each training key one value.")
    [recipe], mirror = (
        subject.recipes,
        Mirror(Target.of(config.tracking, config.name, store), store),
    )
    with ExitStack() as stack:
        stack.enter_context(exclusive(store))
        stack.enter_context(logbook(store))
        session = Session(config, store, stack)
        learner = subject.learner(recipe.layers, config.training.max_length, session.precision())
        planned = [replace(own, epoch_size=own.bought.epoch_size) for own in plan(learner, recipe)]
        keys = [
            fit_key(learner.key, recipe, p.seed, targets_key(p.bought, p.strategy, p.epoch_size))
            for p in planned
        ]
        write_manifest(store, config, [subject], learner.precision, {})
        mirror.start(stack)
        done = store.intact(keys)
        missing = {key: fit for key, fit in zip(keys, planned, strict=True) if key not in done}
        with Progress("Fine-tuning", len(set(keys)), "fits") as progress:
            progress.begin(len(done))
            for events in session.fit(missing):
                done |= {event.key for event in events if event.kind == "done"}
                progress.reach(len(done))
        if failed := set(keys) - done:
            raise SweepError(
                f"{len(failed):,} fits failed; {store.where('run.log')} says why. Run the same "
                "command again to retry them."
            )
        for key, fit in zip(keys, planned, strict=True):
            found, bought = FitLogits.from_bytes(store.read_fits([key])[key]), fit.bought
            scores = score_fit(
                ScoringInput(
                    items.counts,
                    bought.gold,
                    bought,
                    fit.strategy,
                    found.held_logits,
                    found.train_logits,
                )
            )
            row = vars(fit) | vars(recipe) | found.facts | scores.values | {"subset": "all"}
            mirror.add(
                row | {"key": key, "dataset": items.name, "model": learner.name}, scores.epochs
            )
            yield fit, found
        mirror.end(complete=True)
        mirror.wait()
