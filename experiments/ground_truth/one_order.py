"""The README's order: ask for it, make the purchase, and draw both. Writes docs/order.png.

python -m experiments.ground_truth.one_order
"""

from pathlib import Path

import budgetsweep as bs
from budgetsweep.report.drawing import COLOURS, Picture, panels
from experiments.ground_truth.market import Market
from experiments.ground_truth.probe_grid import train

BUDGET, LABEL_COST = 3_000, 0.08


def main() -> None:
    market = Market("davidson-focus", seed=0)
    terms = {"available_items": len(market.for_sale), "max_labels_per_item": 3, "currency": "$"}

    def ask(budget: float) -> bs.Advice:
        return bs.advise(market.pilot, budget, label_cost=LABEL_COST, focus="hate_speech", **terms)

    def bought(*amounts: int) -> float:
        scores = train(market, market.depths(*amounts), advice.noise_share.estimate)
        return scores["average_precision"]

    advice = ask(BUDGET)
    orders = [*(ask(BUDGET / part).order for part in (10, 3)), advice.order]
    before, three = bought(0, 0), int(BUDGET / LABEL_COST / 3)
    after = [bought(order.new_items, order.new_labels, order.extra_labels) for order in orders]
    print(advice, f"{len(market.for_sale):,} items are available.")
    print(f"Really: {before:.3f} to {after[-1]:.3f}; at 3 each, {bought(three, 3 * three):.3f}")

    picture, costs = Picture("order", "", ""), [step.cost for step in advice.curve]
    middle, low, high = zip(*(vars(step.gain).values() for step in advice.curve), strict=True)
    with panels(picture, 1, "Davidson's tweets", width=6, height=2.7) as [panel]:
        panel.fill_between(costs, low, high, color=COLOURS[0], alpha=0.12, linewidth=0)
        panel.plot(costs, middle, color=COLOURS[0], label="forecast, with 95% interval")
        gains = [score - before for score in after]
        panel.plot([order.cost for order in orders], gains, "ko", label="really bought")
        panel.set(xlabel="New money ($)", ylabel="Gain in average precision")
    (Path(__file__).parents[2] / "docs/order.png").write_bytes(picture.formats["png"])


if __name__ == "__main__":
    main()
