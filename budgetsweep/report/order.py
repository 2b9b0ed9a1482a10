"""An order on a page: the first screen of a sweep's report, and all of that of `advise`."""

from dataclasses import dataclass

from budgetsweep.orders.answer import Advice
from budgetsweep.orders.sentences import describe_certainty, score_name
from budgetsweep.report import order_tables
from budgetsweep.report.drawing import COLOURS, GREY, Picture, draw_panels, series_style
from budgetsweep.report.rendering import render
from budgetsweep.report.tables import TextTable
from budgetsweep.scoring.wording import format_count, metric_name


@dataclass(frozen=True)
class OrderSheet:
    advice: Advice
    title: str
    certainty: str
    cautions: list[str]
    notes: list[str]
    bill: TextTable
    choices: TextTable
    others: list[TextTable]
    curve: Picture | None


def build_order_sheet(advice: Advice, name: str = "order") -> OrderSheet:
    budget = f"a budget of {advice.money(advice.budget)}"
    return OrderSheet(
        advice,
        f"The order for {'a test set' if advice.verdict == 'test set' else budget}",
        describe_certainty(advice),
        *order_tables.split_cautions_from_notes(advice),
        order_tables.bill_table(advice),
        order_tables.alternatives_table(advice),
        [order_tables.models_table(advice), *order_tables.machine_tables(advice)],
        _curve(advice, name) if len(advice.curve) > 1 else None,
    )


def render_order_page(advice: Advice) -> bytes:
    classes = order_tables.class_scores_table(advice.classes, advice.majority_baseline)
    return render("order.html", sheet=build_order_sheet(advice), classes=classes).encode()


def _curve(advice: Advice, name: str) -> Picture:
    picture = Picture(
        name,
        "What each amount buys",
        f"The gain over today's {score_name(advice)} of {advice.now.estimate:.3f}, with its 95% "
        "interval.",
    )

    def gain_at(score: float) -> float:
        return abs(score - advice.now.estimate)

    costs = [step.cost for step in advice.curve]
    middle, low, high = (
        [getattr(step.gain, bound) for step in advice.curve]
        for bound in ("estimate", "low", "high")
    )
    with draw_panels(picture, 1, "", width=5.4, height=2.9) as [panel]:
        panel.fill_between(costs, low, high, color=COLOURS[0], alpha=0.12, linewidth=0)
        panel.plot(costs, middle, color=COLOURS[0], label="expected")
        for number, other in enumerate(advice.alternatives, 1):
            label = f"{format_count(other.labels_per_item, 'label')} each"
            panel.plot(
                other.cost,
                gain_at(other.expected.estimate),
                linestyle="",
                label=label,
                markerfacecolor="none",  # they often fall on one spot
                **series_style(number),
            )
        if order := advice.order:
            look = {"markersize": 13, "markerfacecolor": "none", "label": "this order"}
            panel.plot(order.cost, order.gain.estimate, "ko", **look)
        if advice.target and advice.target.cost:
            panel.axhline(gain_at(advice.target.score), color=GREY, linestyle=":", label="target")
        panel.xaxis.set_major_formatter("{x:,.10g}")
        panel.set_xlabel(f"New money ({advice.currency or 'units'})")
        panel.set_ylabel(f"Gain in {metric_name(advice.metric)}")
    return picture
