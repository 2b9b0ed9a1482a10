"""`export` from a sweep: its advised recipe, or the probe if that is better on dev."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetsweep.data.pools import join_pool
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.execution.bases import stored_base
from budgetsweep.learners.checkpoints import Head, find_checkpoint, match_head
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import Recipe, Start
from budgetsweep.models.exporting import Exported, Trainee, export_model
from budgetsweep.readers.pools import read_pool
from budgetsweep.scoring.metrics import AVERAGE_PRECISION
from budgetsweep.store.store import Store
from budgetsweep.sweep.orders import StudyAdvisor


def export(
    store: Store,
    advisor: StudyAdvisor,
    orders: list[dict[str, Any]],
    folder: Path,
    pool: Any,
    force: bool,
) -> Exported:
    """`orders` are the summary's."""
    (strategy, recipe), data, model = advisor.advised, advisor.data, advisor.study.model
    manifest, config = store.manifest, store.manifest["config"]
    if pool is not None:
        reading = config["data"][list(manifest["data"]).index(data.name)]
        reading = reading if isinstance(reading, dict) else {}
        reading = {key: own for key, own in reading.items() if key != "path"}
        machine = {"machine": data.machine and data.machine.name}
        data, new = join_pool(data, read_pool(pool, data, reading | machine))
        if not (data.machine and new.machine and new.machine.known.any()):
            raise InputError(
                "A pool is trained on by its machine labels, and the data and the pool must both "
                "have some. Name their column under data.machine, and run the sweep again."
            )
        data = data.followed_by(new.take(new.machine.known.nonzero()[0]))
    head = config["models"][list(manifest["models"]).index(model)]["head"]
    bases = [
        b["key"] for b in manifest["bases"] if (b["dataset"], b["model"]) == (data.name, model)
    ]
    if not bases:
        checkpoint = advisor.checkpoint
    elif trained := stored_base(bases[0], store):
        checkpoint, head = replace(find_checkpoint(str(trained), model), revision=bases[0]), None
    else:
        raise InputError(f"The base stage of {model} is gone. `budgetsweep run` trains it again.")

    def learner(start: Start | None, layers: int | str) -> FineTune:
        matched = (
            Head.new(data)
            if start or data.tags
            else match_head(checkpoint, data.classes, bool(data.choices), head)
        )
        length, precision = config["training"]["max_length"], manifest["precision"]
        return FineTune(data, checkpoint, matched, layers, length, precision, start)

    select, micro_batch = advisor.settings.select, config["training"]["micro_batch"]
    own = learner(advisor.start, recipe.layers)
    trainees = [Trainee(own, recipe, strategy, select.epoch, select.by, micro_batch)]
    if not advisor.start and not checkpoint.is_t5:
        start = Start(checkpoint.usual_layer if checkpoint.saves_mean else None)
        trainees.append(Trainee(learner(start, 0), Recipe(0, epochs=0)))
    metric = (
        advisor.settings.analysis.metric
        if advisor.focus is None and not data.tags
        else AVERAGE_PRECISION
    )
    promises = (
        Estimate(**order["now"])
        for order in orders
        if (order["dataset"], order.get("model"), order["metric"]) == (data.title, model, metric)
        and order["verdict"] != "no signal"
        and pool is None
    )
    return export_model(trainees, advisor.goal(metric), folder, force, next(promises, None))
