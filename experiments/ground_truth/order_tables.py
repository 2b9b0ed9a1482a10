"""What orders and rules of thumb waste, from the committed scores. Needs no data.

    python -m experiments.ground_truth.order_tables

Every purchase is read off the same grid of probes, every question counts, and datasets weigh alike.
"""

from itertools import product

import numpy as np
import pandas as pd

from budgetsweep.budgets.worth import item_worth
from experiments.ground_truth.frontier import Grid, Purchase
from experiments.ground_truth.market import PILOT_DEPTH, TASKS
from experiments.ground_truth.summaries import mean_by_dataset, read_tasks, show, show_differences

FIXED_DEPTHS = (1, 2, 3, 4, 5, 7, 10)
ONE_THREE_FIVE = {0: 1, 2: 3, 10: 5}
"""Labels per item, by an item's price in labels."""
SCENARIO = ["item_cost", "supply", "multiple", "for_sale", "budget"]
WITH_A_CHOICE = [name for name, source in TASKS.items() if source.deepest > 1]


def by_rule(grid: Grid, depth: float, budget: float, item_cost: float, for_sale: int) -> Purchase:
    """Bring the pilot's items up to one depth, and then buy new items at it.

    If those run out, the rest goes into labels on the items that have the fewest.
    """
    deepest = max(grid.depths())
    depth = min(depth, deepest)
    top_up = min(budget, grid.pilot * max(depth - PILOT_DEPTH, 0))
    items = (budget - top_up) / (item_cost + depth)
    if items < for_sale:
        return Purchase(items, items * depth, top_up)
    items = for_sale
    spare = budget - items * (item_cost + depth)
    levels = np.linspace(1, deepest, 9_001)
    new_labels = items * np.maximum(levels, depth)
    extra_labels = grid.pilot * np.maximum(levels - PILOT_DEPTH, 0)
    last = np.flatnonzero(new_labels - items * depth + extra_labels <= spare + 1e-6)[-1]
    return Purchase(items, new_labels[last], extra_labels[last])


def judge(name: str, grid: Grid, orders: pd.DataFrame) -> pd.DataFrame:
    """Score each question's orders and rules by their waste, and by the nats that they forgo."""
    records = []
    for (item_cost, supply, _, for_sale, budget), asked in orders.groupby(SCENARIO):
        frontier = grid.frontier(item_cost, for_sale)
        purchases = [
            (
                "order" if row.spends_all else "default order",
                Purchase(row.new_items, row.new_labels, row.extra_labels),
            )
            for row in asked.itertuples()
        ]
        depths = {f"always {depth}": depth for depth in FIXED_DEPTHS}
        depths |= {
            "1, 3 or 5": ONE_THREE_FIVE[item_cost],
            "square root": max(3 * item_cost, 1) ** 0.5,
        }
        for rule, depth in depths.items():
            purchases.append((rule, by_rule(grid, depth, budget, item_cost, for_sale)))
        for rule, purchase in purchases:
            cost, quality = purchase.cost(item_cost), grid.read_off(purchase)
            records.append(
                {"dataset": name, "item_cost": item_cost, "supply": supply, "rule": rule}
                | {"waste": frontier.waste(cost, quality), "spent": cost / budget}
                | {"nats lost": frontier.lost(budget, quality), "buys": cost > 0}
            )
    return pd.DataFrame(records)


def with_tuned_rule(table: pd.DataFrame) -> pd.DataFrame:
    """Add the rule that takes, at each price, the depth that wastes least on the other datasets."""
    fixed = table[table.rule.str.startswith("always")]
    files = fixed.dataset.map(lambda name: TASKS[name].file)
    parts = [table]
    for file, item_cost in product(files.unique(), fixed.item_cost.unique()):
        others = fixed[(files != file) & (fixed.item_cost == item_cost)]
        best = mean_by_dataset(others, "waste", "rule").mean().idxmin()
        own = fixed[(files == file) & (fixed.item_cost == item_cost) & (fixed.rule == best)]
        parts.append(own.assign(rule="tuned rule"))
    return pd.concat(parts, ignore_index=True)


def law(name: str, table: pd.DataFrame) -> dict[str, float]:
    """Give the mean error in nats of reading mixed depths off the curve of single labels."""
    pilot = TASKS[name].pilot_items
    means = table.groupby(["kind", "depth", "new_items"]).nats.mean()
    single, mixed = means["single", 1], means["mixed"].reset_index().query("new_items > 0")
    shares = {"law": table.noise_share.mean(), "ignoring k": 0.0, "labels as items": 1.0}
    errors = {}
    for label, share in shares.items():
        sizes = pilot * item_worth(PILOT_DEPTH, share)
        sizes = sizes + mixed.new_items * item_worth(mixed.depth, share)
        read_off = np.interp(np.log(sizes), np.log(pilot + single.index), single, right=np.nan)
        errors[label] = (mixed.nats - read_off).abs().mean()
    return errors


def judge_all(probes: pd.DataFrame, orders: pd.DataFrame, in_nats: bool = True) -> pd.DataFrame:
    """Judge all tasks by cross-entropy, or else by each one's own metric."""
    parts = []
    for name, own in orders.groupby("dataset"):
        column = "nats" if in_nats else TASKS[name].metric
        grid = Grid(probes[probes.dataset == name], TASKS[name].pilot_items, column)
        parts.append(judge(name, grid, own))
    return pd.concat(parts, ignore_index=True)


def main() -> None:
    scores = read_tasks(["probe", "orders"], WITH_A_CHOICE)
    probes, grids = scores["probe"], dict(list(scores["probe"].groupby("dataset")))
    table = with_tuned_rule(judge_all(probes, scores["orders"]))
    for value in ("waste", "nats lost"):
        show_differences(value, mean_by_dataset(table, value, "rule"), "order")
    for by in ("item_cost", "supply"):
        means = {
            key: mean_by_dataset(own, "waste", "rule").mean() for key, own in table.groupby(by)
        }
        show(f"waste, by {by}", pd.DataFrame(means).T)
    for seeds in np.array_split(probes.seed.unique(), 2):
        noisier = judge_all(probes[probes.seed.isin(seeds)], scores["orders"])
        show(
            f"waste, on the grid of pilots {seeds}",
            mean_by_dataset(noisier, "waste", "rule").mean(),
        )
    in_own_metric = judge_all(probes, scores["orders"], in_nats=False)
    show_differences(
        "waste, by own metric", mean_by_dataset(in_own_metric, "waste", "rule"), "order"
    )
    defaults = table[table.rule == "default order"]
    show("With the defaults", defaults.groupby("dataset")[["buys", "spent", "waste"]].mean())
    show("The law", pd.DataFrame({name: law(name, grid) for name, grid in grids.items()}).T)


if __name__ == "__main__":
    main()
