"""The one fine-tune whose weights are kept. It runs in this process, on a GPU if there is one."""

import math
from collections.abc import Callable

import numpy as np
import torch
import transformers

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.execution.bases import stored_base
from budgetsweep.progress import Progress
from budgetsweep.store.store import Store
from budgetsweep.training.cards import why_unusable
from budgetsweep.training.checkpoints import find_checkpoint, match_head
from budgetsweep.training.engine import Engine
from budgetsweep.training.fits import Fit
from budgetsweep.training.saving import fit_keeping_best
from budgetsweep.training.tokens import tokenize


def final_engine(store: Store, data: Annotations, model: str, layers: int | str) -> Engine:
    """For the model that the sweep started from, at the same revision."""
    transformers.logging.set_verbosity_error()  # it would list the new head's weights as missing
    transformers.logging.disable_progress_bar()
    manifest, source = store.manifest, store.manifest["models"][model]
    head = manifest["config"]["models"][list(manifest["models"]).index(model)]["head"]
    bases = [b for b in manifest["bases"] if (b["dataset"], b["model"]) == (data.name, model)]
    if bases and (folder := stored_base(bases[0]["key"], store)):
        checkpoint, head = find_checkpoint(str(folder), model), None
    else:
        checkpoint = find_checkpoint(source["path"], model, source["revision"])
        if bases or checkpoint.revision != source["revision"]:
            raise InputError(
                f"{model} is no longer as the sweep found it. `budgetsweep run` sweeps it again."
            )
    tokens = tokenize(data, checkpoint, manifest["config"]["training"]["max_length"])
    device = "cuda" if torch.cuda.is_available() and not why_unusable() else "cpu"
    matched = match_head(checkpoint, data.classes, bool(data.choices), head)
    return Engine(checkpoint.folder, matched, tokens, layers, device, whole_vocabulary=True)


def train_final(
    engine: Engine, fit: Fit, criterion: Callable[[int, np.ndarray], float]
) -> tuple[int, np.ndarray]:
    """As `fit_keeping_best`, with progress."""
    items = engine.network.tokens.items
    if fit.recipe.layers != "all":
        shards = []
        with Progress("Frozen layers", items, "items") as progress:
            progress.begin(0)
            for rows in np.array_split(np.arange(items), math.ceil(items / 128)):
                shards.append(engine.frozen_states(rows))
                progress.reach(int(rows[-1]) + 1)
        if known := [shard for shard in shards if shard is not None]:
            engine.network.use_states(known)
    with Progress("Training", fit.recipe.epochs, "epochs") as progress:
        progress.begin(0)

        def scored(epoch: int, logits: np.ndarray) -> float:
            progress.reach(epoch)
            return criterion(epoch, logits)

        return fit_keeping_best(engine, fit, scored)
