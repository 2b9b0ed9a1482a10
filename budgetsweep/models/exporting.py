"""This module trains the final model on all that was bought, and saves it with its card."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from budgetsweep import folders
from budgetsweep.budgets.strategies import TrainingLabels, checked_targets, targets_from_shares
from budgetsweep.console import show_progress_messages
from budgetsweep.data.splits import Role, family_notes
from budgetsweep.errors import SweepError
from budgetsweep.estimates import Estimate
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.fits import Fit
from budgetsweep.models.export_scores import ExportPredictions, ExportTraining, score_export
from budgetsweep.models.model_folder import (
    CONFIG_FILE,
    RECORD_FILE,
    install_model,
    scratch_for_export,
)
from budgetsweep.models.serving import add_onnx_file, measure_serving
from budgetsweep.models.setups import TrainingSetup
from budgetsweep.models.trained_on import write_trained_on
from budgetsweep.orders.goal import Goal
from budgetsweep.readers.layouts.dialogues import keeps_lists_of_turns
from budgetsweep.report.model_card import ModelFacts, render_model_card, summarize_model
from budgetsweep.scoring.calibration import fit_temperature, log_softmax
from budgetsweep.scoring.fit_scores import EpochChoice, choose_epoch
from budgetsweep.scoring.metrics import cross_entropy_nats, label_shares

_LABELS_FOR_A_TEMPERATURE = 450
"""The default recipe ends nearly calibrated, and fewer dev labels alone would make that worse."""


class Promise(NamedTuple):
    """A promise is what an order expected of the model that is now exported.

    Attributes:
        score: The forecast.
        model: The name of the encoder that it was for, which a better one may have replaced.
    """

    score: Estimate
    model: str


@dataclass(frozen=True, eq=False)
class ExportedModel:
    """An exported model says where `export` saved a model, and how good that is.

    Attributes:
        folder: Where the model is saved.
        sentences: A summary of how it was trained and how good it is.
        ids: The ids of the dev and test items.
        probabilities: Those items × classes or tags, as the training engine predicted them.
        facts: All that the model's card says, as budgetsweep.json records it.
        training: Its training items and held-out predictions, to compare another training with.
        model_uri: Its address in MLflow, if it was logged there.
    """

    folder: Path
    sentences: list[str]
    ids: tuple[str, ...]
    probabilities: np.ndarray
    facts: ModelFacts
    training: ExportTraining
    model_uri: str | None = None


@dataclass(frozen=True, eq=False)
class _TrainedModel:
    """A trained model has been saved to a folder, and comes with its held-out predictions.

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


def check_export(folder: Path, force: bool, onnx: bool) -> None:
    """Refuse an export that could not be saved, before any time is spent on it.

    Args:
        folder: Where the model is to be saved.
        force: Whether an earlier export there may be replaced.
        onnx: Whether model.onnx is wanted.

    Raises:
        InputError: If the folder is taken or cannot be written, or the packages for ONNX are
            missing.
    """
    if onnx:
        from budgetsweep.learners.engine.onnx_file import require_onnx  # torch is slow to import.

        require_onnx()
    with scratch_for_export(folder, force):
        pass


def export_model(
    setups: list[TrainingSetup],
    goal: Goal,
    folder: Path,
    force: bool,
    promise: Promise | None = None,
    onnx: bool = False,
) -> ExportedModel:
    """Train a model in each of several ways, and save the one with the least loss on the dev items.

    If that is a probe, a linear classifier on the frozen encoder without any fine-tuning, it is
    fitted again with the dev items included. The folder gets the model, its tokenizer, a card,
    budgetsweep.json, and the hashes of the texts that the model has learnt from.

    Args:
        setups: The ways to train, all on the same data, whose items without people's labels have
            a machine's. The probe that the last one starts from is the baseline for the score.
        goal: The metric that the model is scored by.
        folder: Where to save it.
        force: Whether to replace an earlier export in that folder, whose files are then removed.
        promise: The score that was forecast when the labels were ordered, if any, for the model's
            card.
        onnx: Whether to write model.onnx too, for which `check_export` must have passed.

    Returns:
        The model's folder, its scores and its predictions for the held-out items.

    Raises:
        InputError: If the folder holds files that no export made, or an export without `force`, or
            cannot be written. An earlier export is then kept, and no new folder is left.
        SweepError: If training diverges. Also if the ONNX file cannot be made or fails its check,
            in which case the model is saved without it.
    """
    show_progress_messages()
    setups = [
        replace(setup, learner=replace(setup.learner, whole_vocabulary=True)) for setup in setups
    ]
    data, split = setups[0].learner.data, setups[0].learner.split
    # A rare class needs all the dev items that it can get for its threshold.
    needs_thresholds = goal.focus is not None or bool(goal.tags)
    roles = split.final_roles(np.inf) if needs_thresholds else split.final_roles()
    held_rows = np.flatnonzero((roles > Role.TRAIN) & data.counts.any(axis=1))
    is_dev = roles[held_rows] == Role.DEV
    with scratch_for_export(folder, force) as scratch:
        models = [
            _train_and_save(
                setup, roles == Role.TRAIN, held_rows, is_dev, Path(scratch, str(number))
            )
            for number, setup in enumerate(setups)
        ]
        dev_shares = label_shares(data.tallies[held_rows[is_dev]])
        best = min(models, key=lambda model: -(model.log_probs[is_dev] * dev_shares).sum())
        # Orders are scored by a probe's cross-validation, so the model is scored against that.
        last = models[-1]
        baseline = last.setup.learner.probe_baseline(last.logits)
        is_probe = best.epoch == 0
        # A probe is saved without the dev items' temperature, which would flatter it on them.
        log_probs = log_softmax(best.logits[0], data.questions) if is_probe else best.log_probs
        predictions = ExportPredictions(held_rows, is_dev, log_probs, is_from_probe=best is last)
        scores = score_export(split, goal, predictions, baseline)
        if is_probe:
            # The probe calibrates itself, so it can learn from the dev items too.
            probe_setup = replace(best.setup, recipe=replace(best.setup.recipe, epochs=0))
            no_dev = np.zeros_like(is_dev)
            probe_folder = Path(scratch, "probe")
            best = _train_and_save(probe_setup, split.trainable, held_rows, no_dev, probe_folder)
        learnt_from = np.union1d(best.fit.train_rows, held_rows[is_dev])
        write_trained_on(best.folder, data.take(learnt_from))
        facts = _model_facts(best, promise, scores | measure_serving(best.folder, data))
        onnx_error = None
        if onnx:
            try:
                add_onnx_file(best.folder, data)
                facts["has_onnx"] = True
            except SweepError as error:
                onnx_error = error
        _publish_model(folder, best.folder, facts)
    if onnx_error:
        raise SweepError(f"The model is saved in {folder}. {onnx_error}")
    ids = tuple(data.ids[row] for row in held_rows)
    probabilities = np.exp(best.log_probs[:, 1::2] if data.tags else best.log_probs)
    sentences = [*summarize_model(facts), *family_notes(split)]
    probe_log_probs = baseline.log_probs if baseline else None
    training = ExportTraining(roles == Role.TRAIN, predictions, probe_log_probs)
    return ExportedModel(folder, sentences, ids, probabilities, facts, training)


def repeat_training(
    setup: TrainingSetup, training: ExportTraining, tallies: np.ndarray
) -> ExportTraining:
    """Train as an export did, but on other labels, and save nothing.

    The dev items choose the epoch and the temperature, by the same rule as for an export.

    Args:
        setup: How to train, on the export's items.
        training: The export's training, whose training, dev and test items are used.
        tallies: The label counts to train on, in the shape of the data's `tallies`.

    Returns:
        The new model's and its probe's predictions for the same dev and test items.

    Raises:
        SweepError: If training diverges.
    """
    learner = setup.learner
    held_rows, is_dev, _, _ = training.predictions
    fit = _describe_training(setup, training.is_training, held_rows, tallies)
    [fit_logits] = learner.fit([fit])
    logits = fit_logits.held_logits
    position, temperature, _ = _choose_epoch_on_dev(setup, held_rows, is_dev, logits)
    if learner.init.first_epoch + position == 0:
        temperature = 1.0  # A probe is saved without the dev items' temperature.
    log_probs = log_softmax(logits[position] / temperature, learner.data.questions)
    baseline = learner.probe_baseline(logits)
    return ExportTraining(
        training.is_training,
        training.predictions._replace(log_probs=log_probs),
        baseline.log_probs if baseline else None,
    )


def should_keep_fine_tune(gains: np.ndarray, is_favoured: bool) -> bool:
    """Decide between a fine-tuned model and the linear classifier (probe) that it started from.

    A short fine-tune's class shares drift, and a few dev items often happen to lean the same way.
    So the one that was not expected to win has to win clearly.

    Args:
        gains: For each dev item, the probe's loss less the fine-tune's.
        is_favoured: Whether the fine-tune was expected to win.

    Returns:
        True to keep the fine-tune. If it is favoured, that is when it is at most one standard error
        worse on average. Otherwise it must be more than two standard errors better.
    """
    standard_error = gains.std() / len(gains) ** 0.5
    if is_favoured:
        return bool(gains.mean() >= -standard_error)
    return bool(gains.mean() > 2 * standard_error)


def _train_and_save(
    setup: TrainingSetup,
    is_training: np.ndarray,
    held_rows: np.ndarray,
    is_dev: np.ndarray,
    folder: Path,
) -> _TrainedModel:
    """Train one model, and save it at the epoch and the temperature that the dev items select.

    Args:
        setup: The model, its data and hyperparameters, and the rule for choosing an epoch.
        is_training: A mask over all items of those to train on.
        held_rows: The positions of the items that are predicted: the dev and test items.
        is_dev: A mask over `held_rows` of the dev items. With none, the last epoch is saved as it
            is.
        folder: Where to save it.

    Returns:
        The model, with its predictions for `held_rows`.
    """
    learner = setup.learner
    fit = _describe_training(setup, is_training, held_rows, learner.data.tallies)
    choose = partial(_choose_epoch_on_dev, setup, held_rows, is_dev)
    logits = learner.save(fit, folder, choose)
    position, temperature, _ = choose(logits)
    log_probs = log_softmax(logits[position] / temperature, learner.data.questions)
    epoch = learner.init.first_epoch + position
    return _TrainedModel(setup, fit, folder, epoch, temperature, log_probs, logits)


def _describe_training(
    setup: TrainingSetup, is_training: np.ndarray, held_rows: np.ndarray, tallies: np.ndarray
) -> Fit:
    """Build the `Fit` that trains a model for export. Only items with labels are trained on.

    An item without people's labels is trained on a machine annotator's, corrected by how people
    answered elsewhere.

    Args:
        setup: The model, its data and hyperparameters, and the strategy, which is the rule that
            turns an item's labels into its target.
        is_training: A mask over all items of those that may be trained on.
        held_rows: The positions of the items that are predicted: the dev and test items.
        tallies: People's label counts to train on, in the shape of the data's `tallies`.

    Returns:
        The fit, with its rows, targets, weights and hyperparameters. Ties for an item's majority
        label are broken at random, with a fixed seed.
    """
    data = setup.learner.data
    counts = tallies * is_training[:, None]
    machine_targets = None
    if data.machine and not data.counts.any(axis=1).all():
        correction = MachineLabelCorrection(data, np.flatnonzero(counts.any(axis=1)))
        machine_targets = correction.targets(data.machine) * is_training[:, None]
    fit = setup.learner.describe_fit(counts, machine_targets)

    # A tag's pair of columns stands alone, as if it were an item.
    options = counts.shape[1] // data.questions
    tie_breaks = np.random.default_rng(0).random(fit.targets.shape) * 1e-6
    gold = (fit.targets + tie_breaks).reshape(-1, options).argmax(axis=1)
    rule = setup.strategy_rule
    from_shares = "distribution" if rule else setup.strategy
    targets = targets_from_shares(from_shares, fit.targets.reshape(-1, options), gold)
    targets = targets.reshape(len(fit.train_rows), data.questions, options)
    if rule:
        is_human = counts[fit.train_rows].any(axis=1)
        labelled = data.take(fit.train_rows[is_human])
        for question, majority in enumerate(gold.reshape(len(targets), -1)[is_human].T):
            task = labelled.tag(question) if data.tags else labelled
            targets[is_human, question] = checked_targets(
                rule, TrainingLabels.of(task, majority, 0)
            )
    return replace(
        fit,
        targets=targets.reshape(fit.targets.shape).astype(np.float32),
        held_rows=held_rows,
        recipe=setup.recipe,
        micro_batch=setup.micro_batch,
    )


def _choose_epoch_on_dev(
    setup: TrainingSetup, held_rows: np.ndarray, is_dev: np.ndarray, logits: np.ndarray
) -> EpochChoice:
    """Choose the epoch to save and its temperature. Without dev items, that is the last, at 1.

    If `setup.is_favoured` is set, `should_keep_fine_tune` decides between the linear classifier
    that training started as and the last epoch, or with `setup.best_epoch` the best. Otherwise the
    best by `setup.by` wins: of all epochs with `setup.best_epoch`, or else of the last and any such
    classifier.

    Args:
        setup: How the model was trained, with its rule for choosing.
        held_rows: The positions of the items that are predicted: the dev and test items.
        is_dev: A mask over `held_rows` of the dev items, on which the epoch and temperature are
            chosen.
        logits: Epochs × held rows × classes.

    Returns:
        The epoch's position in `logits`, and its temperature.

    Raises:
        SweepError: If a logit is not finite, because training diverged.
    """
    if not np.isfinite(logits).all():
        raise SweepError(f"Training diverged with {setup.recipe}. Use a lower learning rate.")
    if not is_dev.any():
        return EpochChoice(len(logits) - 1, 1.0, np.nan)
    data = setup.learner.data
    options = data.tallies.shape[1] // data.questions
    dev_counts = data.tallies[held_rows[is_dev]].reshape(-1, options)
    dev_logits = logits[:, is_dev].reshape(len(logits), -1, options)
    candidates = setup.learner.init.final_epoch_candidates(len(logits))

    def calibrate(epoch: int) -> EpochChoice:
        """Fit the temperature for one epoch's logits on the dev items.

        With under 450 dev labels, it is drawn further towards 1.

        Args:
            epoch: The epoch's position in the logits.

        Returns:
            That epoch with its temperature, and NaN as its criterion.
        """
        temperature = fit_temperature(dev_logits[epoch], dev_counts, _LABELS_FOR_A_TEMPERATURE)
        return EpochChoice(epoch, temperature, np.nan)

    def dev_losses_nats(epoch: int, temperature: float) -> np.ndarray:
        """Compute each dev item's cross-entropy against the shares of its labels.

        Args:
            epoch: The epoch's position in the logits.
            temperature: What the logits are divided by.

        Returns:
            A loss for each dev item, or in a multi-label task for each tag of each.
        """
        log_probs = log_softmax(dev_logits[epoch] / temperature)
        return cross_entropy_nats(label_shares(dev_counts), log_probs)

    if setup.is_favoured is not None:
        trained = range(1, len(logits)) if setup.best_epoch else ()
        probe, *fine_tunes = map(calibrate, dict.fromkeys([0, *trained, len(logits) - 1]))
        if not fine_tunes:
            return probe
        losses = {one: dev_losses_nats(one.epoch, one.temperature) for one in fine_tunes}
        fine_tune = min(fine_tunes, key=lambda one: losses[one].mean())
        gains = dev_losses_nats(0, probe.temperature) - losses[fine_tune]
        return fine_tune if should_keep_fine_tune(gains, setup.is_favoured) else probe
    if setup.best_epoch:
        candidates = list(range(len(logits)))
    choice = choose_epoch(dev_logits[candidates], dev_counts, True, setup.by)
    return choice._replace(epoch=candidates[choice.epoch])


def _model_facts(
    model: _TrainedModel, promise: Promise | None, scores: dict[str, Any]
) -> ModelFacts:
    """Gather what an exported model's card and its budgetsweep.json say.

    Args:
        model: The saved model, with what it was trained on and how.
        promise: The score that was forecast when the labels were ordered, or None.
        scores: The measured scores and thresholds, and the model's size and speed.

    Returns:
        A new dict of those, and of facts about the dataset, the base model and the training.
    """
    learner = model.setup.learner
    data = learner.data
    training_counts = data.counts[model.fit.train_rows]
    has_human_label = training_counts.any(axis=1)
    facts: Any = dict(
        dataset=data.title,
        credit=data.credit,
        base_model=learner.name,
        is_on_hub=learner.checkpoint.is_on_hub,
        task=data.task,
        fields=(*data.fields, *data.choices),
        turns_as_lines=not keeps_lists_of_turns(data),
        classes=data.outcomes,
        multi_label=bool(data.tags),
        ends=learner.init.ends,
        strategy=model.setup.strategy,
        recipe=str(model.setup.recipe),
        from_probe=learner.init.from_probe,
        layer=learner.init.layer,
        epoch=model.epoch,
        temperature=model.temperature,
        training_items=int(has_human_label.sum()),
        training_labels=int(training_counts.sum()),
        machine_items=int((~has_human_label).sum()),
        promised=vars(promise.score) if promise else None,
        promised_of=promise.model if promise else None,
        has_onnx=False,
        **scores,
    )
    return facts


def _publish_model(folder: Path, saved_in: Path, facts: ModelFacts) -> None:
    """Give a saved model its card and its record, and move it into its final folder.

    The temperature and any thresholds are added to its config.json. The card is README.md, and the
    record is budgetsweep.json, which has the facts and the files' names.

    Args:
        folder: The final folder, whose earlier export is replaced.
        saved_in: The scratch folder that holds the model, and is gone afterwards.
        facts: What the card and the record say about the model.

    Raises:
        OSError: If a file cannot be written.
    """
    config = json.loads((saved_in / CONFIG_FILE).read_bytes())
    config["budgetsweep"] = {
        name: facts.get(name) for name in ("temperature", "focus", "threshold", "thresholds")
    }
    (saved_in / CONFIG_FILE).write_bytes(folders.json_bytes(config))
    (saved_in / "README.md").write_bytes(render_model_card(facts).encode())
    names = sorted(file.name for file in saved_in.iterdir())
    (saved_in / RECORD_FILE).write_bytes(folders.json_bytes({**facts, "files": names}))
    install_model(saved_in, folder)
