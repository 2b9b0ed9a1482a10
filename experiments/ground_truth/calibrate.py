"""Set the forecast's allowances on the probe's grid: once for the product, and once without
each dataset, which is what that dataset is then scored with. Writes scores/allowances.json.

    python -m experiments.ground_truth.calibrate
"""

import json
from dataclasses import asdict, astuple
from itertools import product

import numpy as np
import pandas as pd

from budgetsweep.budgets.worth import item_worth
from budgetsweep.orders.curve import Curve, ForecastErrorModel
from budgetsweep.orders.goal import Goal
from experiments.ground_truth.market import PILOT_DEPTH, SCORES, SOURCES, Market
from experiments.ground_truth.probe_grid import PILOTS, evidence

EXPONENTS, SHAPES = (0.3, 0.35, 0.4, 0.45), (0.0, 0.1, 0.2)
LUCKS = {"nats": (0.04, 0.06, 0.08, 0.1), "accuracy": (0.015, 0.02, 0.025, 0.03, 0.035, 0.04)}
FILE = SCORES / "allowances.json"


def interval_score(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Gneiting and Raftery's, for 95% intervals: the width, and 40 times any miss."""
    return high - low + 40 * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0))


def trials(name: str) -> pd.DataFrame:
    """Each setting's mean error and interval score, for the loss and for accuracy."""
    grid, source, records = pd.read_csv(SCORES / f"probe-{name}.csv"), SOURCES[name], []
    for seed in range(PILOTS):
        found, rows = evidence(Market(name, seed)), grid[grid.seed == seed]
        before = rows.iloc[0]
        rows = rows[(rows.kind == "mixed") & (rows.new_items > 0) & rows.depth.isin((1, 3))]
        focus = found.data.classes.index(source.focus) if source.focus else None
        goals = {"nats": Goal("kl_nats", focus)} | (
            {} if source.focus else {"accuracy": Goal("accuracy")}
        )
        for (column, goal), exponent in product(goals.items(), EXPONENTS):
            curve = Curve(found, goal, ForecastErrorModel(exponent))
            start = source.pilot_items * item_worth(PILOT_DEPTH, curve.noise_share_used)
            ends = (
                start + rows.new_items * item_worth(rows.depth, curve.noise_share_used)
            ).tolist()
            truth = goal.sign * (rows[column] - before[column]).to_numpy()
            for shape, luck in product(SHAPES, LUCKS[column]):
                curve._error_model = ForecastErrorModel(exponent, shape, luck, shape, luck)
                gains = [astuple(curve._unclipped_gain(start, end)) for end in ends]
                estimate, low, high = np.transpose(gains)
                score = interval_score(low, high, truth).mean()
                setting = source.file, goal.definition.counts_answers, exponent, shape, luck
                records.append((*setting, score, np.abs(estimate - truth).mean()))
    columns = ["file", "counting", "exponent", "shape", "luck", "score", "error"]
    return pd.DataFrame(records, columns=columns).groupby(columns[:-2], as_index=False).mean()


def best(table: pd.DataFrame) -> ForecastErrorModel:
    """The exponent with the least error, and the allowances that give it the best intervals."""
    exponent = table.groupby("exponent").error.mean().idxmin()
    scores = table[table.exponent == exponent].groupby(["counting", "shape", "luck"]).score.mean()
    loss, counting = (scores.xs(kind).idxmin() for kind in (False, True))
    return ForecastErrorModel(*map(float, (exponent, *loss, *counting)))


def left_out(name: str) -> ForecastErrorModel:
    return ForecastErrorModel(**json.loads(FILE.read_text())[name if name in SOURCES else "all"])


def main() -> None:
    table = pd.concat(map(trials, SOURCES))
    chosen = {name: best(table[table.file != source.file]) for name, source in SOURCES.items()}
    chosen["all"] = best(table)
    lines = [f"  {json.dumps(name)}: {json.dumps(asdict(one))}" for name, one in chosen.items()]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(FILE.read_text())


if __name__ == "__main__":
    main()
