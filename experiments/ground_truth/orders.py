"""Ask `bs.advise` about each pilot, and make the purchase. Writes scores/orders-DATASET.csv.

python -m experiments.ground_truth.orders movies nyt
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import pandas as pd

import budgetsweep as bs
from budgetsweep.orders.request import OrderRequest
from experiments.ground_truth import calibrate
from experiments.ground_truth.market import PILOT_DEPTH, SCORES, SOURCES, Market
from experiments.ground_truth.probe_grid import DEPTHS, PILOTS, advisor, choice, train

ITEM_COSTS = (0, 2, 10)
MULTIPLES = ("0.5", "1", "3", "10", "all")
"""Budgets, as multiples of the pilot's cost. `all` pays for every item at 5 labels."""
SUPPLIES = ("plenty", "few")


def questions(market: Market, most_new: int | None = None) -> Iterator[tuple[dict, dict]]:
    """Each scenario, and its keywords for `advise`. With few items, twice the pilot's are left."""
    pilot = market.source.pilot_items
    deepest = max(depth for depth in DEPTHS if depth <= market.source.deepest)
    for item_cost, supply, multiple in product(ITEM_COSTS, SUPPLIES, MULTIPLES):
        new = 2 * pilot if supply == "few" else most_new or len(market.for_sale) - pilot
        if multiple == "all":
            budget = new * (item_cost + min(deepest, 5))
        else:
            budget = float(multiple) * pilot * (item_cost + PILOT_DEPTH)
        limits = {"available_items": pilot + new, "max_labels_per_item": deepest}
        scenario = {"item_cost": item_cost, "supply": supply, "multiple": multiple}
        yield scenario | {"for_sale": new}, {"budget": budget, "item_cost": item_cost, **limits}


def described(advice: bs.Advice) -> dict[str, Any]:
    order, about = advice.order, {"verdict": advice.verdict, "budget": advice.budget}
    if order is None:
        return about | dict.fromkeys(("new_items", "new_labels", "extra_labels", "cost"), 0)
    amounts = {name: getattr(order, name) for name in ("new_items", "new_labels", "extra_labels")}
    expected = {f"expected_{bound}": value for bound, value in vars(order.expected).items()}
    return (
        about
        | amounts
        | {"cost": order.cost, "checked": order.checked}
        | vars(order.gain)
        | expected
    )


def rows(market: Market) -> Iterator[dict[str, Any]]:
    own = replace(advisor(market), error_model=calibrate.left_out(market.name))
    tuned, focus = choice(market).advisor(), market.source.focus
    tuned = replace(tuned, error_model=own.error_model)
    is_plain = market.name in SOURCES and not focus

    def advise(**options: Any) -> bs.Advice:
        """The order that a user gets, with the probe's part of its forecast."""
        request = OrderRequest.from_options(focus=focus, **options)
        given, for_probe = tuned.decide(request), own.decide(request)
        if not (order := given.advice.order):
            return given.advice
        gain, expected = (
            for_probe.gain(given.allocation),
            for_probe.expected_score(given.allocation),
        )
        return replace(given.advice, order=replace(order, gain=gain, expected=expected))

    noise_share = advise(budget=1_000).noise_share.estimate

    @cache
    def scores(*amounts: int) -> dict[str, float]:
        return train(market, market.depths(*amounts), noise_share, every_metric=is_plain)

    for scenario, keywords in questions(market):
        metrics = ["kl_nats", market.source.metric]
        if is_plain and (scenario["supply"], scenario["item_cost"]) == ("plenty", 0):
            metrics += ["macro_f1", "js_distance"]
        for metric in metrics:
            row = described(advise(metric=metric, **keywords))
            column, sign = metric.removeprefix("kl_"), -1 if metric[:2] in ("kl", "js", "rp") else 1
            after = scores(row["new_items"], row["new_labels"], row["extra_labels"])
            truth = {"gain": sign * (after[column] - scores(0, 0, 0)[column])}
            truth |= {"score": after[column], "nats": after["nats"]}
            yield {"seed": market.seed, "metric": metric} | scenario | row | truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(SOURCES))
    for name in parser.parse_args().datasets:
        table = pd.DataFrame(row for seed in range(PILOTS) for row in rows(Market(name, seed)))
        table.round(5).to_csv(SCORES / f"orders-{name}.csv", index=False)
        print(name, "done", flush=True)


if __name__ == "__main__":
    main()
