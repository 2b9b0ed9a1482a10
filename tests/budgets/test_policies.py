"""The built-in policies buy what they say, and a custom one sees only what it paid for."""

import numpy as np
import pytest

import budgetsweep as bs
from experiments.validate_forecast import replayed


@pytest.fixture(scope="module")
def demo():
    return bs.load("demo")


@pytest.mark.parametrize(
    ("name", "labels", "agreement", "saving"),
    [("s", 5.50, 0.914, 0.54), ("m", 6.79, 0.845, 0.42), ("alpha", 4.12, 0.964, 0.60)],
)
def test_until_lead_on_chaosnli(chaosnli, name, labels, agreement, saving):
    # The reference values are means of 10 other seeds. The agreement curve is so flat that their
    # noise of 0.002 moves the saving by several points.
    means = replayed(chaosnli[name], bs.UntilLead(3, 15), seeds=10)
    assert means["labels_per_item"] == pytest.approx(labels, abs=0.1)
    assert means["agreement"] == pytest.approx(agreement, abs=0.007)
    assert means["saving"] == pytest.approx(saving, abs=0.07)


def test_until_lead_stops_at_the_first_label_that_gives_the_lead(demo):
    steps = np.array([bs.simulate(demo, bs.Uniform(k), 3).counts for k in range(1, 8)])
    ranked = np.sort(steps, axis=2)
    done = ranked[..., -1] - ranked[..., -2] >= 2
    done[-1] = True
    expected = steps[done.argmax(axis=0), np.arange(len(demo))]
    assert (bs.simulate(demo, bs.UntilLead(lead=2, cap=7), 3).counts == expected).all()


def test_uneven_gives_k_to_a_share_that_the_seed_picks(demo):
    def depths(share, seed):
        return bs.simulate(demo, bs.Uneven(k=10, share=share), seed).counts.sum(axis=1)

    assert sorted(depths(0.2, 0)) == [1] * 480 + [10] * 120
    assert (depths(0.5, 0) >= depths(0.2, 0)).all()
    assert (depths(0.2, 0) != depths(0.2, 1)).any()


class Snoop(bs.Policy):
    """Buys three labels, one at a time, and scribbles on what it is shown."""

    def __init__(self, record):
        self._record = record  # a function, since a replay works on a copy of the policy

    def request(self, view):
        self._record({**vars(view), "counts": view.counts.copy()})
        wanted = view.bought < 3
        view.counts[:] = 99
        return wanted


def test_a_custom_policy_sees_only_texts_and_paid_labels(demo):
    views = []
    policy = Snoop(lambda view: views.append(view))
    bought = bs.simulate(demo, policy, 1)
    paid = [0 * demo.counts] + [bs.simulate(demo, bs.Uniform(k), 1).counts for k in (1, 2, 3)]
    assert np.array_equal([view["counts"] for view in views], paid)
    assert (bought.counts == paid[-1]).all()
    first = views[0]
    assert set(first) == {"ids", "texts", "classes", "counts", "lottery", "exhausted", "predict"}
    assert dict(first["texts"]) == demo.texts and not first["exhausted"].any()


class Asks(bs.Policy):
    def __init__(self, answer, budget=None):
        self._answer, self.budget = answer, budget

    def request(self, view):
        return self._answer(view)


def test_overspending_is_an_error(demo):
    assert bs.simulate(demo, Asks(lambda view: view.bought < 2, budget=2)).counts.sum() == 1200
    with pytest.raises(bs.InputError, match="overspent: it bought 1,800 labels"):
        bs.simulate(demo, Asks(lambda view: view.bought < 3, budget=2))


def test_a_policy_that_never_stops_gets_all_there_is(demo):
    assert (bs.simulate(demo, Asks(lambda view: view.bought >= 0)).counts == demo.counts).all()


@pytest.mark.parametrize(
    "answer", [None, 1, [1, 1], np.full(600, -1), np.full(600, 0.5), np.ones((600, 1), int)]
)
def test_a_bad_request_is_explained(demo, answer):
    with pytest.raises(bs.InputError, match="must return a whole number"):
        bs.simulate(demo, Asks(lambda view: answer))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (bs.Uniform, [0]),
        (bs.Uniform, [2.5]),
        (bs.Uniform, [True]),
        (bs.Uneven, [5, 0]),
        (bs.Uneven, [5, 20]),
        (bs.UntilLead, [3, "15"]),
    ],
)
def test_bad_settings_are_refused(kind, settings):
    with pytest.raises(bs.InputError, match=kind.__name__):
        kind(*settings)


def test_a_policy_may_name_itself_when_it_is_made():
    class Named(bs.Policy):
        def __init__(self, name=None):
            self.depth = 2
            if name:
                self.name = name

        def request(self, view):
            return self.depth - view.bought

    assert [Named().name, Named("pairs").name] == ["Named(depth=2)", "pairs"]
