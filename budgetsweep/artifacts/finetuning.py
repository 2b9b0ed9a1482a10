"""Full fine-tuning, as one sweep: a dataset per training set, and a seed per repeat."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep.analysis.calibration import fit_temperature, log_softmax
from budgetsweep.artifacts.corpus import Corpus, Part
from budgetsweep.artifacts.draws import Draw
from budgetsweep.config.reading import anchored
from budgetsweep.config.schema import Config, Recipes
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, Split
from budgetsweep.errors import InputError, SweepError
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store
from budgetsweep.sweep.driver import run_here
from budgetsweep.training.fits import FitLogits

SECTIONS = ("training", "cluster", "tracking")


class _Drawn(Split):
    """The other datasets are a holdout: the sweep predicts them, and scores only the test part."""

    def __init__(self, corpus: Corpus, part: Part, draws: Sequence[Draw]) -> None:
        self._draws, self.by_text = draws, {}
        self._others = np.full(len(corpus), Role.HOLDOUT, dtype=np.int8)
        self._others[part.rows] = Role.UNUSED

    def roles(self, seed: int) -> np.ndarray:
        draw, roles = self._draws[seed], self._others.copy()
        roles[draw.train] = np.where(draw.is_dev, Role.DEV, Role.TRAIN)
        roles[draw.test] = Role.TEST
        return roles


class Finetuned:
    """Every dataset holds all the texts, so that workers load the model once for all fits."""

    def __init__(
        self,
        corpus: Corpus,
        draws: Sequence[Sequence[Draw]],
        model: str,
        settings: Mapping[str, Any],
        output: Path,
    ) -> None:
        if unknown := set(settings) - set(SECTIONS):
            raise InputError(
                f'Fine-tuning has no setting "{min(unknown)}". Use keys under '
                f"{', '.join(SECTIONS)}, as in training.epochs=2."
            )
        config = Config(
            name="artifacts",
            output=output,
            data=[_view(corpus, part) for part in corpus.parts],
            models={"path": model, "head": "new"},
            sweep={"k": [1], "seeds": len(draws[0]), "strategies": "majority"},
            **settings,
        )
        if any(len(getattr(config.training, key)) > 1 for key in Recipes.model_fields):
            raise InputError("A gap is measured with one recipe. Give each training key one value.")
        if config.cluster.submits_job:
            raise InputError(
                "`gap` cannot submit a Ray job. Run it on the cluster with cluster.address=auto."
            )
        splits = {
            part.data.name: _Drawn(corpus, part, own)
            for part, own in zip(corpus.parts, draws, strict=True)
        }
        result = run_here(anchored(config, Path.cwd()), splits)
        if not result.complete:
            raise SweepError(
                f"{result.summary['missing']:,} fits failed; {result.output}/run.log says why. "
                "Run the same command again to retry them."
            )
        self._corpus, self._store = corpus, Store(result.output)
        self._plan = Plan.load(self._store)

    def predict(self, dataset: int, draws: Sequence[Draw]) -> Iterator[np.ndarray]:
        corpus = self._corpus
        name = corpus.parts[dataset].data.name
        points = {point.seed: point for point in self._plan.points if point.dataset == name}
        for seed, draw in enumerate(draws):
            point = points[seed]
            held = FitLogits.from_bytes(self._store.read_fits([point.key])[point.key]).held_logits[
                -1
            ]
            if not np.isfinite(held).all():
                raise SweepError(f"{point} diverged. Lower training.learning_rate.")
            logits = np.full(corpus.counts.shape, np.nan)
            logits[self._plan.purchases[point.purchase].held_rows] = held
            # Overconfidence would pass for a lack of information.
            dev = draw.train[draw.is_dev]
            temperature = fit_temperature(logits[dev], _one_label(corpus)[dev])
            yield log_softmax(logits / temperature)


def _one_label(corpus: Corpus) -> np.ndarray:
    return np.eye(len(corpus.classes), dtype=int)[corpus.gold]


def _view(corpus: Corpus, part: Part) -> Annotations:
    columns = [tuple(corpus.texts[n] for n in column) for column in corpus.shown.T.tolist()]
    options = {f"option {n}": column for n, column in enumerate(columns, 1) if corpus.has_options}
    return Annotations(
        name=part.data.name,
        ids=tuple(f"{row:09}" for row in range(len(corpus))),  # a sweep sorts by id
        texts={"text": ("",) * len(corpus) if options else columns[0], **options},
        classes=corpus.classes,
        counts=_one_label(corpus),
        choices=tuple(options),
        synthetic=part.data.synthetic,
        credit=part.data.credit,
    )
