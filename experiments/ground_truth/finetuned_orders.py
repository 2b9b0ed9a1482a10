"""Ask each pilot's sweep for its orders. Writes scores/sweep-orders-DATASET.csv.

python -m experiments.ground_truth.finetuned_orders
"""

from unittest.mock import patch

import pandas as pd

import budgetsweep as bs
from budgetsweep.orders import curve
from experiments.ground_truth import calibrate, pilot_sweeps
from experiments.ground_truth.finetune_grid import DEPTHS, LEARNERS, NEW_ITEMS
from experiments.ground_truth.market import SCORES, Market
from experiments.ground_truth.orders import described, questions


def main() -> None:
    """The probe's orders too, within the limits of the fine-tuned grid."""
    for name in LEARNERS:
        result, records = bs.Result(pilot_sweeps.output(name)), []
        for seed in range(pilot_sweeps.PILOTS):
            market = Market(name, seed)
            pilot = market.pilot
            for scenario, keywords in questions(market, max(NEW_ITEMS)):
                keywords["max_labels_per_item"] = max(DEPTHS)
                for metric in ("kl_nats", "accuracy"):
                    with patch.object(curve, "FORECAST_ERRORS", calibrate.left_out(name)):
                        asked = {key: value for key, value in keywords.items() if key != "budget"}
                        answers = {
                            "sweep": result.order(
                                keywords["budget"], pilot.name, metric=metric, **asked
                            ),
                            "probe": bs.advise(pilot, metric=metric, **keywords),
                        }
                    records += [
                        {"seed": seed, "source": source, "metric": metric}
                        | scenario
                        | described(one)
                        for source, one in answers.items()
                    ]
        pd.DataFrame(records).round(5).to_csv(SCORES / f"sweep-orders-{name}.csv", index=False)


if __name__ == "__main__":
    main()
