"""Training the model that is kept, on all that was bought, and saving it with its card."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from budgetsweep import folders
from budgetsweep.budgets.strategies import STRATEGIES
from budgetsweep.console import show_progress_messages
from budgetsweep.data.splits import Role
from budgetsweep.errors import InputError, SweepError
from budgetsweep.estimates import Estimate
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.fits import Fit
from budgetsweep.models.export_scores import HeldOutPredictions, score_export
from budgetsweep.models.setups import TrainingSetup
from budgetsweep.orders.goal import Goal
from budgetsweep.report.model_card import ModelFacts, render_model_card, summarize_model
from budgetsweep.scoring.calibration import fit_temperature, log_softmax
from budgetsweep.scoring.fit_scores import EpochChoice, choose_epoch
from budgetsweep.scoring.metrics import cross_entropy_nats, label_shares

RECORD_FILE = "budgetsweep.json"
_LABELS_FOR_A_TEMPERATURE = 450
"""The default recipe ends nearly calibrated, and fewer dev labels alone would make that worse."""


@dataclass(frozen=True, eq=False)
class ExportedModel:
    folder: Path
    sentences: list[str]
    ids: tuple[str, ...]
    """The dev and test items."""
    probabilities: np.ndarray
    """Theirs, items × classes, as the training engine gave them."""
    facts: ModelFacts


@dataclass(frozen=True, eq=False)
class _Trained:
    """This is a model that has been trained and saved, with its predictions for the held rows.

    Attributes:
        setup: How it was trained.
        fit: What it was trained on.
        folder: Where it is saved.
        epoch: The epoch that was saved. 0 is the probe.
        temperature: The temperature that was fitted on dev.
        log_probs: The saved model's predictions.
        logits: The raw predictions after every epoch.
    """

    setup: TrainingSetup
    fit: Fit
    folder: Path
    epoch: int
    temperature: float
    log_probs: np.ndarray
    logits: np.ndarray


def export_model(
    setups: list[TrainingSetup],
    goal: Goal,
    folder: Path,
    force: bool,
    promise: Estimate | None = None,
) -> ExportedModel:
    """Train a model in each of several ways, and save the one that is best on dev.

    Args:
        setups: The ways to train, all on the same data, whose items without people's labels have
            a machine's. The probe that the last one starts from is the baseline for the score.
        goal: The metric that the model is scored by.
        folder: Where to save it.
        force: Whether to replace an earlier export in that folder.
        promise: The score that an order expected, for the model's card.

    Returns:
        The model's folder, its scores and its predictions for the held-out items.

    Raises:
        InputError: If the folder holds files that may not be replaced.
        SweepError: If training diverges.
    """
    show_progress_messages()
    earlier = _earlier_files(folder, force)
    setups = [
        replace(setup, learner=replace(setup.learner, whole_vocabulary=True)) for setup in setups
    ]
    data, split = setups[0].learner.data, setups[0].learner.split
    # A rare class needs all the dev items that it can get for its threshold.
    roles = (
        split.final_roles() if goal.focus is None and not goal.tags else split.final_roles(np.inf)
    )
    held = np.flatnonzero((roles > Role.TRAIN) & data.counts.any(axis=1))
    dev = roles[held] == Role.DEV
    folders.prepare_folder(folder, [], RECORD_FILE, "files")
    with TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        trained = [
            _train(setup, roles == Role.TRAIN, held, dev, Path(scratch, str(number)))
            for number, setup in enumerate(setups)
        ]
        best = min(
            trained, key=lambda t: -(t.log_probs[dev] * label_shares(data.tallies[held[dev]])).sum()
        )
        # Orders are scored by a probe's cross-validation, so the model is scored against that.
        last = trained[-1]
        baseline = last.setup.learner.probe_baseline(last.logits)
        is_probe = best.epoch == 0
        # A probe is saved without the dev items' temperature, which would flatter it on them.
        log_probs = log_softmax(best.logits[0], data.questions) if is_probe else best.log_probs
        scores = score_export(
            split, goal, HeldOutPredictions(held, dev, log_probs, best is last), baseline
        )
        if is_probe:
            # The probe calibrates itself, so it can learn from the dev items too.
            alone = replace(best.setup, recipe=replace(best.setup.recipe, epochs=0))
            best = _train(alone, split.trainable, held, np.zeros_like(dev), Path(scratch, "probe"))
        learner, rows = best.setup.learner, best.fit.train_rows
        facts: Any = dict(
            dataset=data.title,
            credit=data.credit,
            base_model=learner.name,
            is_on_hub=learner.checkpoint.is_on_hub,
            task=data.task,
            fields=(*data.fields, *data.choices),
            classes=data.outcomes,
            multi_label=bool(data.tags),
            ends=learner.init.ends,
            strategy=best.setup.strategy,
            recipe=str(best.setup.recipe),
            from_probe=learner.init.from_probe,
            layer=learner.init.layer,
            epoch=best.epoch,
            temperature=best.temperature,
            training_items=int(data.counts[rows].any(axis=1).sum()),
            training_labels=int(data.counts[rows].sum()),
            machine_items=int((~data.counts[rows].any(axis=1)).sum()),
            promised=vars(promise) if promise else None,
            **scores,
        )
        _move_into(folder, best.folder, facts, earlier)
    ids = tuple(data.ids[row] for row in held)
    chances = np.exp(best.log_probs[:, 1::2] if data.tags else best.log_probs)
    return ExportedModel(folder, summarize_model(facts), ids, chances, facts)


def _train(
    setup: TrainingSetup, trained: np.ndarray, held: np.ndarray, dev: np.ndarray, folder: Path
) -> _Trained:
    learner, data = setup.learner, setup.learner.data
    counts, machine = data.tallies * trained[:, None], None
    if data.machine and not data.counts.any(axis=1).all():
        correction = MachineLabelCorrection(data, np.flatnonzero(counts.any(axis=1)))
        machine = correction.targets(data.machine) * trained[:, None]
    fit = learner.describe_fit(counts, machine)
    # A tag's pair of columns stands alone, as if it were an item.
    width, targets = counts.shape[1] // data.questions, fit.targets
    ties = np.random.default_rng(0).random(targets.shape) * 1e-6
    gold = (targets + ties).reshape(-1, width).argmax(axis=1)
    targets = (
        STRATEGIES[setup.strategy].targets(targets.reshape(-1, width), gold).reshape(targets.shape)
    )
    fit = replace(fit, targets=targets.astype(np.float32), held_rows=held)
    fit = replace(fit, recipe=setup.recipe, micro_batch=setup.micro_batch)

    counts_of_dev = data.tallies[held[dev]].reshape(-1, width)

    def choose(logits: np.ndarray) -> EpochChoice:
        if not np.isfinite(logits).all():
            raise SweepError(f"Training diverged with {setup.recipe}. Use a lower learning rate.")
        if not dev.any():
            return EpochChoice(len(logits) - 1, 1.0, np.nan)
        logits = logits[:, dev].reshape(len(logits), -1, width)
        candidates = learner.init.final_epoch_candidates(len(logits))
        if setup.is_favoured is not None:
            first, last = (calibrated(logits, epoch) for epoch in candidates)
            gains = losses(logits[0], first) - losses(logits[-1], last)
            return last if should_keep_fine_tune(gains, setup.is_favoured) else first
        if setup.best_epoch:
            candidates = list(range(len(logits)))
        choice = choose_epoch(logits[candidates], counts_of_dev, True, setup.by)
        return choice._replace(epoch=candidates[choice.epoch])

    def calibrated(logits: np.ndarray, epoch: int) -> EpochChoice:
        temperature = fit_temperature(logits[epoch], counts_of_dev, _LABELS_FOR_A_TEMPERATURE)
        return EpochChoice(epoch, temperature, np.nan)

    def losses(logits: np.ndarray, choice: EpochChoice) -> np.ndarray:
        return cross_entropy_nats(
            label_shares(counts_of_dev), log_softmax(logits / choice.temperature)
        )

    logits = learner.save(fit, folder, choose)
    epoch, temperature, _ = choose(logits)
    log_probs = log_softmax(logits[epoch] / temperature, data.questions)
    epoch_number = learner.init.first_epoch + epoch
    return _Trained(setup, fit, folder, epoch_number, temperature, log_probs, logits)


def should_keep_fine_tune(gains: np.ndarray, is_favoured: bool) -> bool:
    """`gains` are over the probe, on each dev item.

    A short fine-tune's class shares drift, and a few dev items often happen to lean the same way.
    """
    error = gains.std() / len(gains) ** 0.5
    return bool(gains.mean() >= -error if is_favoured else gains.mean() > 2 * error)


def _move_into(folder: Path, saved: Path, facts: ModelFacts, earlier: list[str]) -> None:
    config = json.loads((saved / "config.json").read_bytes())
    config["budgetsweep"] = {
        name: facts.get(name) for name in ("temperature", "focus", "threshold", "thresholds")
    }
    folders.write_files(
        saved,
        {"config.json": folders.json_bytes(config), "README.md": render_model_card(facts).encode()},
    )
    names = sorted(file.name for file in saved.iterdir())
    record = folders.json_bytes({**facts, "files": names})
    folders.write_files(folder, dict.fromkeys(earlier) | {RECORD_FILE: record})
    for name in names:
        shutil.move(saved / name, folder / name)
        shutil.copymode(
            folder / RECORD_FILE, folder / name
        )  # safetensors writes for its owner alone


def _earlier_files(folder: Path, force: bool) -> list[str]:
    """Those of an earlier export, which may be replaced. Anything else is the user's."""
    present = [file.name for file in folder.iterdir()] if folder.is_dir() else []
    try:
        ours = [RECORD_FILE, *json.loads((folder / RECORD_FILE).read_bytes())["files"]]
    except (OSError, ValueError, KeyError, TypeError):
        ours = []
    if foreign := sorted(name for name in present if name not in ours and name[0] != "."):
        raise InputError(
            f"{folder} holds {foreign[0]}, which no export made. Choose another folder."
        )
    if ours and not force:
        raise InputError(
            f"{folder} holds a model. Replace it with --force, or choose another folder."
        )
    return [name for name in present if name in ours]
