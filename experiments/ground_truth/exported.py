"""Real purchases, scored on the model that `export` saves and on its rivals.

    python -m experiments.ground_truth.exported export logistic usual

Each result is a line of scores/exported.jsonl. Several processes may run at once, and a stopped
one resumes. `exported_tables` sums them up.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

import budgetsweep as bs
from budgetsweep.learners.encoders import default_encoders
from budgetsweep.learners.hardware import cpu_has_bfloat16
from experiments.ground_truth import rivals
from experiments.ground_truth.market import PILOT_DEPTH, SCORES, SOURCES, Market

RESULTS = SCORES / "exported.jsonl"
DATASETS = [name for name, source in SOURCES.items() if not source.focus]
SEEDS = (0, 1, 2)
PURCHASES = ((0, 1), (7, 1), (2, 1), (7, 3), (2, 3))
"""New items as a multiple of the pilot's, and their depth."""
USUAL_ITEMS, SMALL_PILOT = 2_000, 200


class Job(NamedTuple):
    method: str
    dataset: str
    seed: int
    times: float
    depth: int

    @property
    def market(self) -> Market:
        return _market(self.dataset, self.seed, SMALL_PILOT * (self.method == "default"))

    @property
    def depths(self) -> np.ndarray:
        """Where a dataset has too few items, all that are left."""
        pilot = self.market.source.pilot_items
        items = min(round(self.times * pilot), len(self.market.for_sale) - pilot)
        return self.market.depths(items, items * self.depth)


Outcome = tuple[np.ndarray, dict[str, Any]]
_market = cache(Market)


def export(job: Job, models: list[str] | None = None) -> Outcome:
    """The order is made on the pilot, and the purchase is then delivered whatever it says."""
    market, bought = job.market, job.market.annotations(job.depths)
    new = bought.take(np.arange(market.source.pilot_items, len(bought)))
    with tempfile.TemporaryDirectory() as scratch:
        folder, saved = Path(scratch, "campaign"), Path(scratch, "model")
        pool = market.data.take(market.for_sale)
        terms = {"focus": market.source.focus, "max_labels_per_item": 3, "tolerance": 0}
        advice = bs.advise(market.pilot, 10_000, pool=pool, model=models, output=folder, **terms)
        campaign = bs.Campaign(folder)
        if job.method == "chosen":
            _buy_chosen(campaign, market, len(new))
        elif len(new):
            campaign.receive(new, accept=True)
        started = time.process_time()
        facts = campaign.export(saved).facts
        seconds = time.process_time() - started
        table = bs.predict(saved, market.data.take(market.test))
    chances = table[[f"p_{name}" for name in market.data.outcomes]].to_numpy()
    kept = {name: facts[name] for name in ("layer", "epoch", "score", "over_probe")}
    if market.data.tags:
        chances = np.stack([1 - chances, chances], axis=2).reshape(len(chances), -1)
    return np.log(chances.clip(1e-6)), kept | {"model": advice.model, "cpu_seconds": seconds}


def _buy_chosen(campaign: bs.Campaign, market: Market, labels: int) -> None:
    """In three rounds."""
    place = {market.data.ids[row]: number for number, row in enumerate(market.for_sale)}
    depths = PILOT_DEPTH * (np.arange(len(place)) < market.source.pilot_items)
    for _ in range(3):
        wanted, before = campaign.next(labels // 3, choose=True).table, market.buy(depths)[1]
        depths[rows := wanted.id.map(place).to_numpy()] += wanted.labels_to_buy
        bought = market.annotations(depths)
        campaign.receive(bought.with_counts(bought.counts - before).take(rows), accept=True)


def tuned_trainer(job: Job) -> Outcome:
    """The rate is tuned again after the purchase: the pilot's can collapse a longer run."""
    data = job.market.annotations(job.depths)
    rates, epochs = ((3e-5, 6e-5), 2) if job.times else ((3e-5, 1e-4, 2e-4), 3)
    # Dev items come from the pilot, so more would take most of its labels out of training.
    dev_share = min(0.1, 300 / len(data))
    return rivals.trainer(
        job.market, data, rivals.SMALL, rates, dev_share, bfloat16=cpu_has_bfloat16(), epochs=epochs
    )


def usual(job: Job) -> Outcome:
    data = job.market.annotations(np.full(USUAL_ITEMS, PILOT_DEPTH))
    return rivals.trainer(
        job.market, data, rivals.DISTILBERT, [5e-5], 0.0, bfloat16=cpu_has_bfloat16()
    )


def released(job: Job) -> Outcome:
    return rivals.released(job.market, job.market.annotations(job.depths)), {}


def setfit(job: Job) -> Outcome:
    return rivals.setfit(job.market, job.market.annotations(job.depths)), {}


def small(job: Job) -> Outcome:
    return export(job, [default_encoders(job.market.data)[0].path])


_ENDS, _WITH_FOCUS = PURCHASES[:2], [*DATASETS, "davidson-focus"]
METHODS: dict[str, tuple[Callable[[Job], Outcome], list[str], tuple[int, ...], tuple[Any, ...]]] = {
    "export": (small, DATASETS, SEEDS, PURCHASES),
    "independent": (small, ["told-br", "circa"], SEEDS, PURCHASES[:3]),
    "focus": (small, _WITH_FOCUS[-1:], SEEDS[:1], PURCHASES[2:3]),
    "chosen": (small, _WITH_FOCUS, SEEDS[:1], PURCHASES[2:3]),
    "default": (export, DATASETS, SEEDS, ((7, 1), (0, 1))),
    "logistic": (lambda job: (rivals.logistic(job.market, job.depths), {}), DATASETS, SEEDS, _ENDS),
    "trainer": (tuned_trainer, DATASETS, SEEDS, _ENDS),
    "released": (released, DATASETS, SEEDS[:1], _ENDS),
    "setfit": (setfit, ["nyt", "md-agreement"], SEEDS[:1], PURCHASES[:1]),
    "usual": (usual, DATASETS, SEEDS, PURCHASES[:1]),
}
"""Each with its datasets, pilots and purchases. `default` starts from the small pilot."""


def done() -> dict[Job, dict[str, Any]]:
    rows = map(json.loads, RESULTS.read_text().splitlines() if RESULTS.exists() else [])
    return {Job(*(row[name] for name in Job._fields)): row for row in rows}


def jobs(method: str, pilots: int) -> Iterator[Job]:
    _, names, seeds, purchases = METHODS[method]
    for seed, name, purchase in product(seeds[:pilots], names, purchases):
        yield Job(method, name, seed, *purchase)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+", choices=METHODS)
    parser.add_argument("--pilots", type=int, default=len(SEEDS))
    asked = parser.parse_args()
    for job in (job for method in asked.methods for job in jobs(method, asked.pilots)):
        claim = Path(tempfile.gettempdir(), f"exported-{job.method}-{job.dataset}-{job.seed}.lock")
        with suppress(Timeout), FileLock(claim, timeout=0):
            if job not in done():
                log_probs, facts = METHODS[job.method][0](job)
                row = job._asdict() | job.market.score(log_probs) | facts
                with RESULTS.open("a") as file:
                    print(json.dumps(row), file=file)


if __name__ == "__main__":
    main()
