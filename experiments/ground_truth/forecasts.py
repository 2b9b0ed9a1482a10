"""Forecast some purchases from each pilot, and make them. `forecast_tables` scores the forecasts.

A row has the parts of the product's forecast, so that the tables can set its constants without one
dataset and leave a part out. It also has the estimates of some rival curves.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.budgets.worth import item_worth
from budgetsweep.orders.curve import Curve
from experiments.ground_truth.exported import TIMES_THE_PILOT
from experiments.ground_truth.market import Market
from experiments.ground_truth.probe_grid import advisor, pilot_noise_share, train

PURCHASES = ((0.5, 1), (2, 1), (TIMES_THE_PILOT, 1), (12, 1), (2, 3))
"""New items as a multiple of the pilot's, and the labels on each."""
EXPONENTS = (0.2, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.8)


def power_law_gains(
    curve: Curve, values: np.ndarray, start: float, end: float
) -> dict[float, float]:
    """Fit a + b·size^(−c) to the points for each c, and give its rise from start to end."""
    sizes = np.array([curve.size_of(point) for point in curve.evidence.points])
    gains = {}
    for exponent in EXPONENTS:
        slope = np.polyfit(sizes**-exponent, values, 1, w=np.sqrt(sizes))[0]
        gains[exponent] = max(slope * (end**-exponent - start**-exponent), 0)
    return gains


def forecast(market: Market, metric: str, new_items: int, depth: int) -> dict[str, Any]:
    """The parts of a forecast, what fine-tuning adds for each unit of its multiple, and rivals."""
    goal = replace(market.goal, metric=metric)
    curve, source = advisor(market).curve(goal), market.source
    start = float(source.pilot_items * item_worth(source.pilot_depth, curve.noise_share_used))
    end = start + float(new_items * item_worth(depth, curve.noise_share_used))
    points = curve.evidence.points
    scores = [goal.sign * goal.scores(curve.evidence, point.log_probs)[0] for point in points]
    losses = [-goal.losses(curve.evidence, point.log_probs)[0] for point in points]
    added = curve.added_by_fine_tuning(end) - curve.added_by_fine_tuning(start)
    row = curve.gain_parts(start, end)._asdict() | {
        "rate": curve.exchange_rate,
        "added": added / advisor(market).fine_tuning.multiple,
    }
    for kind, values in (("nats", losses), ("plain", scores)):
        gains = power_law_gains(curve, np.array(values), start, end)
        row |= {f"{kind} {exponent}": gain for exponent, gain in gains.items()}
    return row


def purchases(market: Market) -> Iterator[tuple[float, int, int]]:
    """Yield each purchase with its items, which are all that are left if there are too few."""
    pilot = market.source.pilot_items
    for times, depth in PURCHASES:
        if depth <= market.source.deepest:
            yield times, depth, min(round(times * pilot), len(market.for_sale) - pilot)


def rows(market: Market) -> Iterator[dict[str, Any]]:
    """Yield each purchase's forecast in each metric, with the probe's true gain."""
    is_plain, noise_share = market.source.metric == "accuracy", pilot_noise_share(market)
    metrics = [market.source.metric, "kl_nats", *(["macro_f1", "js_distance"] if is_plain else [])]
    before = train(market, market.depths(0, 0), noise_share, is_plain)
    for times, depth, items in purchases(market):
        after = train(market, market.depths(items, items * depth), noise_share, is_plain)
        for metric in metrics:
            column, sign = metric.removeprefix("kl_"), replace(market.goal, metric=metric).sign
            place = {"seed": market.seed, "pilot": market.source.pilot_items, "metric": metric}
            place |= {
                "times": times,
                "depth": depth,
                "gain": sign * (after[column] - before[column]),
            }
            yield place | forecast(market, metric, items, depth)
