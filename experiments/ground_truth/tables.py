"""The figures of docs/results.md, from the committed tables of scores. Needs no data.

python -m experiments.ground_truth.tables
"""

from itertools import product

import numpy as np
import pandas as pd

from budgetsweep.budgets.worth import item_worth
from experiments.ground_truth.calibrate import interval_score
from experiments.ground_truth.frontier import Grid
from experiments.ground_truth.market import EVERY_SOURCE, INDEPENDENT, PILOT_DEPTH, SCORES, SOURCES

RULES = (1, 2, 3, 5)
SCENARIO = ["item_cost", "supply", "multiple", "for_sale", "budget"]
TOLERANCES = {"kl_nats": 0.02, "accuracy": 0.01, "average_precision": 0.01, "rps": 0.002}


def read(kind: str, name: str) -> pd.DataFrame:
    table = pd.read_csv(SCORES / f"{kind}-{name}.csv", dtype={"multiple": str})
    return table.assign(dataset=name)


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title}\n{table.round(4).to_string()}")


def waste(name: str, grid: Grid, orders: pd.DataFrame) -> pd.DataFrame:
    """`orders` have a `quality`. A rule buys new items at its depth, or the deepest there is."""
    records = []
    for (item_cost, supply, multiple, for_sale, budget), rows in orders.groupby(SCENARIO):
        frontier = grid.frontier(item_cost, for_sale)
        bought = rows[rows.cost > 0]  # money that is not spent is not wasted, but quality is lost
        wasted = (
            frontier.waste(bought.cost.mean(), bought.quality.mean()) if len(bought) else np.nan
        )
        lost = frontier.lost(budget, rows.quality.mean())
        records.append((name, item_cost, supply, multiple, "order", wasted, lost))
        for rule in RULES:
            depth = min(rule, max(grid.depths()))
            items = min(budget // (item_cost + depth), for_sale)
            quality = float(grid.quality("mixed", depth, items))
            scores = (
                frontier.waste(items * (item_cost + depth), quality),
                frontier.lost(budget, quality),
            )
            records.append((name, item_cost, supply, multiple, f"always {rule}", *scores))
    return pd.DataFrame(records, columns=["dataset", *SCENARIO[:3], "rule", "waste", "nats lost"])


def show_waste(title: str, table: pd.DataFrame) -> None:
    # Apart, or the margins would leave out the quality lost by answers that bought nothing.
    for value, by in product(("waste", "nats lost"), ("dataset", "item_cost", "supply")):
        show(f"{title}: {value}, by {by}", table.pivot_table(value, by, "rule", margins=True))


def verdicts(orders: pd.DataFrame) -> pd.DataFrame:
    """Not buying is wrong where the budget's best use gains over the tolerance, on average."""
    rows = orders[orders.metric.isin(TOLERANCES)].assign(wrong=False)
    for (name, metric, item_cost, _, _, for_sale, budget), own in rows[
        rows.verdict != "buy"
    ].groupby(["dataset", "metric", *SCENARIO]):
        grid = Grid(read("probe", name), EVERY_SOURCE[name].pilot_items, metric.removeprefix("kl_"))
        missed = grid.frontier(item_cost, for_sale).lost(budget, grid.start)
        rows.loc[own.index, "wrong"] = missed > TOLERANCES[metric]
    return rows.groupby(["metric", "verdict"]).wrong.agg(["size", "sum"])


def forecasts(orders: pd.DataFrame) -> pd.DataFrame:
    """Beside a constant: the mean and 95% range of the other datasets' gains in that scenario."""
    rows = orders[orders.verdict == "buy"].copy()
    rows["file"] = rows.dataset.map({name: source.file for name, source in EVERY_SOURCE.items()})
    for _, same in rows.groupby(["metric", *SCENARIO[:3]]):
        for file, own in same.groupby("file"):
            others = same.gain[same.file != file]
            if len(others):
                rows.loc[own.index, "constant error"] = (own.gain - others.mean()).abs()
                ends = others.quantile([0.025, 0.975])
                rows.loc[own.index, "constant score"] = interval_score(*ends, own.gain)
    return judged(rows)


def judged(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        covered=rows.gain.between(rows.low, rows.high),
        half_width=(rows.high - rows.low) / 2,
        error=(rows.estimate - rows.gain).abs(),
        interval_score=interval_score(rows.low, rows.high, rows.gain),
    )


def law(name: str, table: pd.DataFrame, noise_share: float) -> dict[str, float]:
    """Mean error in nats of reading mixed depths off the curve of single labels."""
    pilot, means = (
        EVERY_SOURCE[name].pilot_items,
        table.groupby(["kind", "depth", "new_items"]).nats.mean(),
    )
    single = means["single", 1]
    rules = {"law": noise_share, "ignoring k": 0.0, "labels as items": 1.0}
    errors = {}
    for label, share, kind in [
        *((label, share, "mixed") for label, share in rules.items()),
        *((f"law, k = 1 {kind}", noise_share, kind) for kind in ("mixed", "unweighted")),
    ]:
        rows = means.reset_index()
        rows = rows[(rows.kind == kind) & (rows.new_items > 0)]
        rows = rows[rows.depth == 1] if "k = 1" in label else rows
        sizes = pilot * item_worth(PILOT_DEPTH, share) + rows.new_items * item_worth(
            rows.depth, share
        )
        read_off = np.interp(np.log(sizes), np.log(pilot + single.index), single, right=np.nan)
        errors[label] = (rows.nats - read_off).abs().mean()
    return errors


def main(names: list[str]) -> None:
    orders = pd.concat([read("orders", name) for name in names], ignore_index=True)
    show("Verdicts, and how many were wrong", verdicts(orders))
    for title, metrics in (
        ("default metric", ["accuracy", "average_precision", "rps"]),
        ("KL", ["kl_nats"]),
    ):
        parts = []
        for name, rows in orders[orders.metric.isin(metrics)].groupby("dataset"):
            table = read("probe", name)
            grid = Grid(table, EVERY_SOURCE[name].pilot_items)
            gain = rows.seed.map(table.groupby("seed").nats.first()) - rows.nats
            parts.append(waste(name, grid, rows.assign(quality=grid.start + gain)))
        show_waste(f"Waste, asking with the {title}", pd.concat(parts))

    rows = forecasts(orders)
    show("Coverage of the gain", rows.pivot_table("covered", "dataset", "metric", margins=True))
    columns = ["half_width", "error", "constant error", "interval_score", "constant score"]
    show("Forecasts", rows.groupby(["metric", "multiple"])[["covered", *columns]].mean())
    levels = rows[rows.metric != "kl_nats"]  # the truth is a cross-entropy, which has an offset
    inside = levels.score.between(levels.expected_low, levels.expected_high)
    show("Coverage of the expected score", inside.groupby(levels.metric).mean())

    grids = {name: read("probe", name) for name in names}
    errors = {name: law(name, grid, grid.noise_share.mean()) for name, grid in grids.items()}
    show("The law", pd.DataFrame(errors).T)


if __name__ == "__main__":
    main(list(SOURCES))
    main(list(INDEPENDENT))
