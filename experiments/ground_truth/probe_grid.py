"""Train the probe on a pilot plus each of a grid of purchases, and score it on untouched items."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from budgetsweep.learners.encoders import Encoder
from budgetsweep.learners.probe import Probe
from budgetsweep.learners.ridge import RidgeSolver
from budgetsweep.models.choice import ModelChoice
from budgetsweep.models.shortlist import Entrant
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.evidence import Evidence
from experiments.ground_truth.market import PILOT_DEPTH, Market, load

DEPTHS = (1, 2, 3, 5, 10)
NEW_ITEMS = (0, 0.15, 0.4, 1, 2, 4.5, 9)
"""As multiples of the pilot's. All that are for sale come last."""


@cache
def probe(name: str, reads: Any = "upper") -> Probe:
    return Probe(load(name), None, reads)


@lru_cache(maxsize=6)
def features(name: str, layer: int | None) -> np.ndarray:
    data = load(name)
    return replace(probe(name, layer), data=data).features(np.arange(len(data)))


@lru_cache(maxsize=2)
def choice(market: Market) -> ModelChoice:
    """That of `advise`, among the layers of the smallest encoder that suits the data."""
    files = probe(market.name).checkpoint
    return ModelChoice(market.pilot.sorted(), [Entrant(Encoder.of(files), files)], market.goal)


@lru_cache(maxsize=2)
def advisor(market: Market) -> Advisor:
    """That of `advise`, for the model that `export` trains."""
    return choice(market).advisor()


def evidence(market: Market) -> Evidence:
    return advisor(market).evidence


def pilot_noise_share(market: Market) -> float:
    return advisor(market).curve(market.goal).noise_share_used


def train(
    market: Market, depths: np.ndarray, noise_share: float, every_metric: bool = False
) -> dict[str, float]:
    """Test scores after a purchase, with each item weighted by its worth, as orders say."""
    every, (rows, counts) = features(market.name, choice(market).chosen.layer), market.buy(depths)
    weights = 1 / (1 - noise_share + noise_share / depths)
    training = RidgeSolver(every[rows], np.arange(len(rows)), weights)
    targets = np.hsplit(counts / depths[:, None], market.data.questions)
    log_probs = np.hstack([training.fit(own).predict(every[market.test]) for own in targets])
    return market.score(log_probs, every_metric)


def grid(market: Market) -> Iterator[dict[str, object]]:
    """`mixed` adds to the pilot, `topped` also deepens it, and `single` has one label for all."""
    pilot, noise_share = market.source.pilot_items, pilot_noise_share(market)
    most = len(market.for_sale) - pilot
    depths = [k for k in DEPTHS if k <= market.source.deepest]
    for items in [*(round(s * pilot) for s in NEW_ITEMS if s * pilot < 0.8 * most), most]:
        purchases = {("mixed", k): market.depths(items, items * k) for k in depths}
        purchases |= {("topped", k): np.full(pilot + items, k) for k in depths if k > PILOT_DEPTH}
        purchases["single", 1] = np.ones(pilot + items, dtype=int)
        if not items:
            purchases = {key: own for key, own in purchases.items() if key[0] != "mixed"}
            purchases["mixed", 1] = market.depths(0, 0)
        for (kind, depth), bought in purchases.items():
            scores = train(market, bought, noise_share)
            place = {"seed": market.seed, "kind": kind, "new_items": items, "depth": depth}
            yield place | {"noise_share": noise_share} | scores
