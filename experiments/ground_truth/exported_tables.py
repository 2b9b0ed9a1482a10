"""Orders and rivals against exported models, from scores/exported.jsonl.

    python -m experiments.ground_truth.exported_tables [PILOTS]

What fine-tuning adds is set on all datasets for the product, and scored with each left out.
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from budgetsweep.budgets.prices import Prices
from budgetsweep.budgets.worth import item_worth
from budgetsweep.orders.curve import Curve
from budgetsweep.orders.fine_tuning import FineTuningGain
from budgetsweep.orders.goal import Goal
from experiments.ground_truth import calibrate
from experiments.ground_truth.exported import SEEDS, USUAL_ITEMS, Job, done
from experiments.ground_truth.market import PILOT_DEPTH
from experiments.ground_truth.probe_grid import advisor, choice, train
from experiments.ground_truth.tables import judged, show

SETTINGS = [
    FineTuningGain(*own)
    for own in product((0.04, 0.05, 0.06, 0.07, 0.08), (800, 1_100, 1_500, 2_000), (0.3, 0.5, 0.7))
]
GOALS = {"accuracy": Goal("accuracy"), "nats": Goal("kl_nats")}
ITEM_COSTS = (0, 2, 10)


def results() -> pd.DataFrame:
    rows = [
        row | {"labels": job.depths.sum(), "items": len(job.depths)} for job, row in done().items()
    ]
    return pd.DataFrame(rows)


def forecasts(table: pd.DataFrame) -> pd.DataFrame:
    """Each purchase's true gain, and its forecast under each setting."""
    records = []
    for (name, seed), own in table[table.method == "export"].groupby(["dataset", "seed"]):
        market, before = Job("export", name, seed, 0, 1).market, own[own.times == 0].iloc[0]
        found = replace(advisor(market), error_model=calibrate.left_out(name))
        rho = found.curve(GOALS["nats"]).noise_share_used
        over_probe = {
            number: train(market, Job(*row[list(Job._fields)]).depths, rho)["nats"] - row.nats
            for number, row in own.iterrows()
        }
        for column, goal in GOALS.items():
            curve: Curve = found.curve(goal)
            start = market.source.pilot_items * item_worth(PILOT_DEPTH, rho)
            for (number, setting), (line, row) in product(
                enumerate(SETTINGS), own[own.times > 0].iterrows()
            ):
                curve.fine_tuning = setting.adjust_for_noise(rho)
                end = start + (row["items"] - before["items"]) * item_worth(row.depth, rho)
                level = curve.expected_score(start, end)
                place = {"dataset": name, "seed": seed, "times": row.times, "depth": row.depth}
                truth = {"gain": goal.sign * (row[column] - before[column]), "rho": rho}
                truth["level held"] = level.low <= row[column] <= level.high
                truth["misfit"] = sum(
                    (curve.fine_tuning.nats_at_size(size, curve.learnt_nats) - over_probe[at]) ** 2
                    for size, at in ((start, before.name), (end, line))
                )
                records.append(
                    place
                    | truth
                    | vars(curve.gain(start, end))
                    | {"setting": number, "metric": column}
                )
    return judged(pd.DataFrame(records))


def best(rows: pd.DataFrame) -> int:
    """The closest to what the exports gained over their probes, and then the best intervals."""
    errors = rows.groupby("setting").misfit.mean()
    level = errors.index[np.isclose(errors, errors.min(), atol=0)]
    return int(rows[rows.setting.isin(level)].groupby("setting").interval_score.mean().idxmin())


def left_out(rows: pd.DataFrame) -> pd.DataFrame:
    parts = []
    for name in rows.dataset.unique():
        others = rows[rows.dataset != name]
        own = rows[(rows.dataset == name) & (rows.setting == best(others))]
        constant = (
            others.groupby(keys := ["metric", "times", "depth"]).gain.mean().rename("constant")
        )
        own = own.join(constant, on=keys)
        parts.append(own.assign(constant_error=(own.constant - own.gain).abs()))
    return pd.concat(parts)


def waste(rows: pd.DataFrame) -> pd.DataFrame:
    """Of the depth, 1 or 3, that an order prefers. Gains are interpolated in log items."""
    records = []
    for name, own in rows[rows.metric == "nats"].groupby("dataset"):
        gains, pilot = own.groupby(["depth", "times"]).gain.mean(), Job("export", name, 0, 0, 1)
        sizes = [len(pilot._replace(times=times).depths) for times in (0, 2, 7)]
        lines = {depth: np.maximum.accumulate([0, *gains[depth]]) for depth in (1, 3)}
        for item_cost, size in product(ITEM_COSTS, (1, 2)):
            price = {depth: Prices(1.0, float(item_cost)).cost(1, depth) for depth in lines}
            money = price[1] * (sizes[size] - sizes[0])

            def wasted(depth: int, money=money, price=price, lines=lines, sizes=sizes) -> float:  # type: ignore[no-untyped-def]
                gain = np.interp(
                    np.log(sizes[0] + money / price[depth]), np.log(sizes), lines[depth]
                )
                needed = {
                    d: np.exp(np.interp(gain, lines[d], np.log(sizes), right=np.inf)) for d in lines
                }
                return max(0.0, 1 - min(price[d] * (needed[d] - sizes[0]) for d in lines) / money)

            picks = [
                max(lines, key=lambda d, rho=rho: item_worth(d, rho) / price[d])
                for rho in own.rho.unique()
            ]
            ours = np.mean([wasted(depth) for depth in picks])
            records.append(
                {"dataset": name, "order": ours, "always 1": wasted(1), "always 3": wasted(3)}
            )
    return pd.DataFrame(records).pivot_table(index="dataset", margins=True)


def rivals(table: pd.DataFrame) -> None:
    ends = table[(table.depth == 1) & table.times.isin((0, 7))]
    scores = ends.pivot_table("accuracy", ["times", "dataset", "seed"], "method")
    for rival in ("logistic", "trainer", "released", "setfit"):
        if rival in scores:
            both = scores[["export", rival]].dropna()
            both = both.assign(ahead=both.export - both[rival]).groupby(["times", "dataset"]).mean()
            show(f"Accuracy beside {rival}", both)
            show("On average", both.groupby("times").mean())


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """The labels that reach the usual practice's accuracy, between the purchases that were made.

    Scores are first averaged over the pilots on which every method has run.
    """
    records, methods = [], ["default", "export", "usual"]
    for name, own in table[table.method.isin(methods) & (table.depth == 1)].groupby("dataset"):
        own = own.groupby("seed").filter(lambda pilot: pilot.method.nunique() == len(methods))
        means = own.groupby(["method", "times"])[["accuracy", "labels"]].mean()
        usual, runs = means.accuracy["usual", 0], means.drop("usual").sort_values("labels")
        reached, labels = np.maximum.accumulate(runs.accuracy), np.log(runs.labels)
        needed = np.exp(np.interp(usual, reached + 1e-9 * labels, labels, right=np.inf))
        found = {"usual": usual, "labels": needed, "share": needed / (PILOT_DEPTH * USUAL_ITEMS)}
        records.append({"dataset": name, "pilots": own.seed.nunique()} | found)
    return pd.DataFrame(records).set_index("dataset")


def independent(table: pd.DataFrame) -> pd.DataFrame:
    """With the product's constants, which were not set on these."""
    records = []
    for (name, seed), own in table[table.method == "independent"].groupby(["dataset", "seed"]):
        market, before = Job("export", name, seed, 0, 1).market, own[own.times == 0].iloc[0]
        curve, metric = choice(market).advisor().curve(market.goal), market.source.metric
        start = market.source.pilot_items * item_worth(PILOT_DEPTH, curve.noise_share_used)
        for _, row in own[own.times > 0].iterrows():
            gain = curve.gain(start, start + row["items"] - before["items"])
            place = {"dataset": name, "seed": seed, "times": row.times, "before": before[metric]}
            records.append(place | {"gain": row[metric] - before[metric]} | vars(gain))
    return judged(pd.DataFrame(records)).set_index(["dataset", "seed", "times"])


def main() -> None:
    table = results().query(f"seed < {sys.argv[1] if sys.argv[1:] else len(SEEDS)}")
    shown = ["accuracy", "nats", "average_precision"]
    columns = [name for name in shown if name in table]
    show("Scores", table.groupby(["dataset", "method", "times", "depth"])[columns].mean())
    rivals(table)
    show("The headline", headline(table))
    alone = {seed: headline(own).share for seed, own in table.groupby("seed")}
    show("Its median on each pilot alone", pd.DataFrame(alone).agg(["median"]))
    rows = forecasts(table)
    print("\nFor the product:", SETTINGS[best(rows)])
    scored = left_out(rows)
    columns = ["covered", "level held", "half_width", "estimate", "gain", "error", "constant_error"]
    for metric, own in scored.groupby("metric"):
        columns = [name for name in columns if (metric, name) != ("nats", "level held")]
        show(f"Forecasts of {metric}", own.pivot_table(columns, "dataset", margins=True)[columns])
    show("Waste", waste(scored))
    show("Other kinds of task", independent(table))


if __name__ == "__main__":
    main()
