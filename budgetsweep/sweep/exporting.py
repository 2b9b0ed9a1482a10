"""`export`: the advised recipe, trained on all that was bought, as a Hugging Face model."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from budgetsweep import folders
from budgetsweep.budgets.purchases import Purchase
from budgetsweep.budgets.simulation import majority
from budgetsweep.campaign.pool import join_pool
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, Split
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.bases import stored_base
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.learners.checkpoints import find_checkpoint, match_head
from budgetsweep.learners.correction import Correction
from budgetsweep.learners.finetune import FineTune
from budgetsweep.report.model_card import ModelFacts, model_card, summary_of
from budgetsweep.scoring import classes, metrics
from budgetsweep.scoring.calibration import log_softmax
from budgetsweep.scoring.fit_scores import EpochChoice, choose_epoch
from budgetsweep.store.store import Store
from budgetsweep.sweep.orders import StudyAdvisor

RECORD = "budgetsweep.json"


@dataclass(frozen=True, eq=False)
class Exported:
    folder: Path
    sentences: list[str]
    ids: tuple[str, ...]
    """The dev and test items."""
    probabilities: np.ndarray
    """Theirs, items × classes, as the training engine gave them."""


def export(store: Store, advisor: StudyAdvisor, folder: Path, pool: Any, force: bool) -> Exported:
    show_progress_messages()
    earlier = _earlier_files(folder, force)
    (strategy, recipe), study, select = advisor.advised, advisor.study, advisor.settings.select
    configured = store.manifest["config"]["data"][
        list(store.manifest["data"]).index(study.data.name)
    ]
    reading = configured if isinstance(configured, dict) else {}
    data, purchase = _everything(study.data, pool, reading)
    train, held = purchase.train_rows, purchase.held_rows
    dev, counts = purchase.roles[held] == Role.DEV, data.counts[held]

    def choose(logits: np.ndarray) -> EpochChoice:
        if not np.isfinite(logits).all():
            raise SweepError(f"Training diverged with {recipe}. Sweep a lower learning rate.")
        return choose_epoch(logits[:, dev], counts[dev], select.epoch, select.by)

    planned = PlannedFit(
        _learner(store, data, study.model, recipe.layers), recipe, "", 0, purchase, strategy
    )
    fit = replace(planned.fit(store.manifest["config"]["training"]["micro_batch"]), epoch_size=0)
    folders.prepare(folder, [], RECORD, "files")
    scratch = TemporaryDirectory(dir=folder, prefix=".partial-")
    logits = planned.learner.save(fit, Path(scratch.name), choose)
    epoch, temperature, _ = choose(logits)
    log_probs, judged = log_softmax(logits[epoch] / temperature), dev if dev.all() else ~dev
    facts = ModelFacts(
        dataset=study.data.title,
        credit=study.data.credit,
        base_model=study.model,
        task=data.task,
        classes=data.classes,
        strategy=strategy,
        recipe=str(recipe),
        epoch=epoch + 1,
        temperature=temperature,
        training_items=int(purchase.labelled[train].sum()),
        training_labels=int(data.counts[train].sum()),
        machine_items=int(purchase.bill["machine_items"]),
        dev_items=int(dev.sum()),
        test_items=int((~dev).sum()),
        labels_per_scored_item=int(np.median(counts[judged].sum(axis=1))),
        accuracy=float(metrics.correct(log_probs.argmax(axis=1), counts)[judged].mean()),
        never_predicted=[
            n for c, n in enumerate(data.classes) if c not in log_probs.argmax(axis=1)
        ],
        **_focus(data, advisor.focus, np.exp(log_probs), counts, dev, judged),
    )
    with scratch as saved:
        config = json.loads((path := Path(saved, "config.json")).read_bytes())
        kept = {name: facts.get(name) for name in ("temperature", "focus", "threshold")}
        path.write_bytes(folders.as_json(config | {"budgetsweep": kept}))
        Path(saved, "README.md").write_text(model_card(facts), encoding="utf-8")
        names = sorted(file.name for file in Path(saved).iterdir())
        folders.write(
            folder, dict.fromkeys(earlier) | {RECORD: folders.as_json({**facts, "files": names})}
        )
        for name in names:
            shutil.move(Path(saved, name), folder / name)
    ids = tuple(data.ids[row] for row in held)
    return Exported(folder, summary_of(facts), ids, np.exp(log_probs))


def _learner(store: Store, data: Annotations, model: str, layers: int | str) -> FineTune:
    """For the model that the sweep started from, at the same revision."""
    manifest, source = store.manifest, store.manifest["models"][model]
    head = manifest["config"]["models"][list(manifest["models"]).index(model)]["head"]
    bases = [b for b in manifest["bases"] if (b["dataset"], b["model"]) == (data.name, model)]
    if bases and (folder := stored_base(key := bases[0]["key"], store)):
        checkpoint, head = replace(find_checkpoint(str(folder), model), revision=key), None
    else:
        checkpoint = find_checkpoint(source["path"], model, source["revision"])
        if bases or checkpoint.revision != source["revision"]:
            raise InputError(
                f"{model} is no longer as the sweep found it. `budgetsweep run` sweeps it again."
            )
    matched = match_head(checkpoint, data.classes, bool(data.choices), head)
    length = manifest["config"]["training"]["max_length"]
    return FineTune(data, checkpoint, matched, layers, length, manifest["precision"])


def _earlier_files(folder: Path, force: bool) -> list[str]:
    """Those of an earlier export, which may be replaced. Anything else is the user's."""
    present = [file.name for file in folder.iterdir()] if folder.is_dir() else []
    try:
        ours = [RECORD, *json.loads((folder / RECORD).read_bytes())["files"]]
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


def _everything(
    data: Annotations, pool: Any, reading: dict[str, Any]
) -> tuple[Annotations, Purchase]:
    """All the labels, and those of the pool's items that have a machine's."""
    by_machine, roles = None, Split(data).final_roles()
    if pool is not None:
        data, new = join_pool(data, pool, reading | {"machine": data.machine and data.machine.name})
        if not (data.machine and new.machine and new.machine.known.any()):
            raise InputError(
                "A pool is trained on by its machine labels, and the data and the pool must both "
                "have some. Name their column under data.machine, and run the sweep again."
            )
        chances = Correction(data, np.flatnonzero(roles == Role.TRAIN)).targets(new.machine)
        by_machine = np.pad(chances, ((len(data), 0), (0, 0)))
        data, roles = data.followed_by(new), np.append(roles, [Role.TRAIN] * len(new))
    gold = majority(data, data.counts if by_machine is None else data.counts + 1e6 * by_machine, 0)
    return data, Purchase(data.counts, roles, gold, np.zeros(len(data), dtype=bool), by_machine)


def _focus(
    data: Annotations,
    focus: int | None,
    chances: np.ndarray,
    counts: np.ndarray,
    dev: np.ndarray,
    judged: np.ndarray,
) -> Any:
    if focus is None:
        return {}
    chance, positive = chances[:, focus], classes.wins(counts, focus)
    found = {"focus": data.classes[focus], "focus_dev_items": int(positive[dev].sum())}
    if not positive[dev].any():
        return found
    flagged = chance >= (threshold := classes.best_threshold(chance[dev], positive[dev]))
    hits = int((flagged & positive)[judged].sum())
    return found | {
        "threshold": threshold,
        "recall": hits / max(int(positive[judged].sum()), 1),
        "precision": hits / max(int(flagged[judged].sum()), 1),
    }
