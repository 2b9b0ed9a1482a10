"""`next_labels` lists one round of a policy, with the most useful labels first."""

import numpy as np
import pytest
from scipy import stats

import budgetsweep as bs
from budgetsweep.campaign.policy_rounds import relabelling_value

COUNTS = {"3-0": [3, 0], "2-0": [2, 0], "1-1": [1, 1], "1-2": [1, 2], "new": [0, 0], "8-7": [8, 7]}
DATA = bs.Annotations.from_counts(
    "pilot",
    tuple(COUNTS),
    {"id": tuple(f"text {name}" for name in COUNTS)},
    ("no", "yes"),
    np.array(list(COUNTS.values())),
)


def plan(*args, data=DATA):
    table = bs.next_labels(data, *args)
    return list(zip(table["id"], table["labels_to_buy"], strict=True))


def test_lists_what_the_policy_wants_with_the_most_doubtful_first():
    assert plan(bs.UntilLead(3, 15)) == [("new", 3), ("1-1", 3), ("1-2", 2), ("2-0", 1)]


def test_columns_keep_a_text_field_that_is_called_id():
    table = bs.next_labels(DATA, bs.Uniform(1))
    assert table.to_dict("records") == [
        {"id": "new", "id_text": "text new", "labels_so_far": 0, "labels_to_buy": 1}
    ]


@pytest.mark.parametrize(
    ("budget", "bought"), [(2, [1, 1]), (6, [2, 2, 1, 1]), (8, [3, 2, 2, 1]), (99, [3, 3, 2, 1])]
)
def test_a_short_budget_is_dealt_in_rounds(budget, bought):
    assert [labels for _, labels in plan(bs.UntilLead(3, 15), budget)] == bought


def test_doubt_is_the_expected_gain_from_knowing_the_majority():
    gain = stats.beta(5, 3).expect(lambda p: 1 - 2 * p, ub=0.5)
    assert relabelling_value(np.array([[2, 1, 4]]))[0] == pytest.approx(gain)


def test_row_order_does_not_matter():
    pilot = bs.simulate(bs.load("demo"), bs.Uniform(2))
    backwards = pilot.take(np.arange(len(pilot))[::-1])
    assert plan(bs.Uniform(3), 50, data=pilot) == plan(bs.Uniform(3), 50, data=backwards)


def test_the_first_items_gain_more_from_labels_than_the_last(chaosnli):
    data = chaosnli["s"]
    before, after = (bs.simulate(data, bs.Uniform(k)) for k in (3, 9))
    right = data.counts == data.counts.max(axis=1, keepdims=True)
    rows = [data.ids.index(name) for name in bs.next_labels(before, bs.Uniform(9))["id"]]
    gain = (
        1.0 * right[rows, after.counts[rows].argmax(1)] - right[rows, before.counts[rows].argmax(1)]
    )
    assert gain[:500].mean() > gain[-500:].mean() + 0.05


def test_overspending_and_bad_arguments_are_refused():
    class Capped(bs.Uniform):
        budget = 4.5  # 27 labels, of which 25 are spent

    assert len(plan(Capped(4), 2)) == 2
    with pytest.raises(bs.InputError, match="overspend"):
        plan(Capped(4), 3)
    with pytest.raises(bs.InputError, match="budget must"):
        plan(bs.Uniform(3), 2.5)
    with pytest.raises(bs.InputError, match="not a policy"):
        plan(3)
