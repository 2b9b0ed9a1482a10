"""`export`: the advised recipe, trained on all that was bought, as a Hugging Face model."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from budgetsweep import folders
from budgetsweep.analysis import classes, metrics
from budgetsweep.analysis.calibration import fit_temperature, log_softmax
from budgetsweep.analysis.fit_scores import dev_criterion
from budgetsweep.analysis.teaching import Correction
from budgetsweep.budgets.purchases import Purchase
from budgetsweep.budgets.simulation import majority
from budgetsweep.buying.pool import join_pool
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, final_roles
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.final_model import final_engine, train_final
from budgetsweep.report.model_card import ModelFacts, model_card, summary_of
from budgetsweep.store.store import Store
from budgetsweep.sweep.orders import StudyAdvisor
from budgetsweep.training.fits import Fit
from budgetsweep.training.saving import save_calibrated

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
    own_split = study.data.splits or reading.get("split")
    roles = study.purchases[0].roles if own_split else final_roles(study.data)
    data, purchase = _everything(study.data, roles, pool, reading)
    train, held = purchase.train_rows, purchase.held_rows
    dev, counts = purchase.roles[held] == Role.DEV, data.counts[held]

    def criterion(epoch: int, logits: np.ndarray) -> float:
        if not np.isfinite(logits).all():
            raise SweepError(f"Training diverged with {recipe}. Sweep a lower learning rate.")
        return dev_criterion(logits[dev], counts[dev], select.by) if select.epoch else -epoch

    engine = final_engine(store, data, study.model, recipe.layers)
    micro_batch = store.manifest["config"]["training"]["micro_batch"]
    fit = Fit(recipe, 0, train, purchase.targets(strategy), held, len(train), micro_batch)
    epoch, logits = train_final(engine, fit, criterion)
    temperature = fit_temperature(logits[dev], counts[dev])
    log_model, judged = log_softmax(logits / temperature), dev if dev.all() else ~dev
    facts = ModelFacts(
        dataset=study.data.title,
        credit=study.data.credit,
        base_model=study.model,
        task=data.task,
        classes=data.classes,
        strategy=strategy,
        recipe=str(recipe),
        epoch=epoch,
        temperature=temperature,
        training_items=int(purchase.labelled[train].sum()),
        training_labels=int(data.counts[train].sum()),
        machine_items=int(purchase.bill["machine_items"]),
        dev_items=int(dev.sum()),
        test_items=int((~dev).sum()),
        labels_per_scored_item=int(np.median(counts[judged].sum(axis=1))),
        accuracy=float(metrics.correct(log_model.argmax(axis=1), counts)[judged].mean()),
        never_predicted=[
            n for c, n in enumerate(data.classes) if c not in log_model.argmax(axis=1)
        ],
        **_focus(data, advisor.focus, np.exp(log_model), counts, dev, judged),
    )
    folders.prepare(folder, [], RECORD, "files")
    with TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        kept = {name: facts.get(name) for name in ("temperature", "focus", "threshold")}
        save_calibrated(engine, Path(scratch), temperature, engine.network.tokens.limit, kept)
        Path(scratch, "README.md").write_text(model_card(facts), encoding="utf-8")
        names = sorted(file.name for file in Path(scratch).iterdir())
        folders.write(
            folder, dict.fromkeys(earlier) | {RECORD: folders.as_json({**facts, "files": names})}
        )
        for name in names:
            shutil.move(Path(scratch, name), folder / name)
    ids = tuple(data.ids[row] for row in held)
    return Exported(folder, summary_of(facts), ids, np.exp(log_model))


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
    data: Annotations, roles: np.ndarray, pool: Any, reading: dict[str, Any]
) -> tuple[Annotations, Purchase]:
    """All the labels, and those of the pool's items that have a machine's."""
    by_machine = None
    if pool is not None:
        data, new = join_pool(data, pool, reading | {"machine": data.machine and data.machine.name})
        if not (data.machine and new.machine and new.machine.known.any()):
            raise InputError(
                "A pool is trained on by its machine labels, and the data and the pool must both "
                "have some. Name their column under data.machine, and run the sweep again."
            )
        sample = np.flatnonzero((roles == Role.TRAIN) & ~data.is_chosen)
        correction = Correction(data.machine.take(sample), data.counts[sample])
        chances = np.exp(correction.apply(new.machine)) * new.machine.known[:, None]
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
