"""A replay draws an item's labels without replacement, whatever the order of the data."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, hypergeom

import budgetsweep as bs
from budgetsweep.budgets.simulation import has_tied_majority, majority_labels
from budgetsweep.data.labels import LabelTable
from budgetsweep.scoring.classes import is_correct_prediction


def annotations(counts):
    counts = np.array(counts)
    ids = tuple(f"item {row}" for row in range(len(counts)))
    return bs.Annotations.from_counts(
        "test", ids, {"text": ids}, tuple("abcde"[: counts.shape[1]]), counts
    )


pilots = (
    st.integers(2, 5)
    .flatmap(
        lambda classes: st.lists(
            st.lists(st.integers(0, 8), min_size=classes, max_size=classes).filter(sum),
            min_size=1,
            max_size=20,
        )
    )
    .map(annotations)
)
seeds = st.integers(0, 2**32 - 1)


@given(pilots, seeds)
def test_each_k_adds_one_of_the_items_own_labels(data, seed):
    depth = data.counts.sum(axis=1)
    previous = 0
    for k in range(1, depth.max() + 1):
        counts = bs.simulate(data, bs.Uniform(k), seed).counts
        assert (counts.sum(axis=1) == np.minimum(k, depth)).all()
        assert (counts >= previous).all()
        previous = counts
    assert (previous == data.counts).all()


@given(pilots, seeds, st.randoms())
def test_a_draw_ignores_row_order_class_order_and_other_items(data, seed, random):
    rows = random.sample(range(len(data)), random.randint(1, len(data)))
    other = data.take(rows)
    other = replace(other, classes=other.classes[::-1]).with_counts(other.counts[:, ::-1])
    policy = bs.Uniform(min(2, other.counts.sum(axis=1).max()))
    drawn, other_drawn = bs.simulate(data, policy, seed), bs.simulate(other, policy, seed)
    assert (drawn.counts[rows] == other_drawn.counts[:, ::-1]).all()
    assert [data.classes[c] for c in majority_labels(data, drawn.counts, seed)[rows]] == [
        other.classes[c] for c in majority_labels(other, other_drawn.counts, seed)
    ]


def test_draws_are_hypergeometric():
    drawn = bs.simulate(annotations([[6, 4]] * 20_000), bs.Uniform(4), seed=1).counts[:, 0]
    expected = hypergeom(10, 6, 4).pmf(range(5)) * 20_000
    assert chisquare(np.bincount(drawn), expected).pvalue > 0.001


def test_ties_fall_evenly_and_change_with_the_seed():
    data = annotations([[2, 2, 1]] * 4000)
    first, second = majority_labels(data, data.counts, 0), majority_labels(data, data.counts, 1)
    assert set(first) == {0, 1}
    assert first.mean() == pytest.approx(0.5, abs=0.03)
    assert (first == second).mean() == pytest.approx(0.5, abs=0.03)


def test_without_nesting_each_k_is_drawn_afresh():
    data = annotations([[50, 50]] * 2000)
    one, two = (bs.simulate(data, bs.Uniform(k), nested=False).counts for k in (1, 2))
    # The first label is missing from two fresh draws about a quarter of the time.
    assert (two < one).any(axis=1).mean() == pytest.approx(0.25, abs=0.03)


def test_a_k_beyond_every_item_points_to_forecast():
    with pytest.raises(bs.InputError, match=r"no item has more than 3 labels.*forecast"):
        bs.simulate(annotations([[1, 2], [1, 0]]), bs.Uniform(4))


@pytest.mark.parametrize("k", [0, -1, 2.5, True, "3"])
def test_k_must_be_a_positive_whole_number(k):
    with pytest.raises(bs.InputError, match="whole number"):
        bs.Uniform(k)


AGREEMENT = {
    "s": [0.7590, 0.7590, 0.8306, 0.8663, 0.9042, 0.9380],
    "m": [0.6547, 0.6547, 0.7284, 0.7741, 0.8314, 0.8836],
    "alpha": [0.8838, 0.8838, 0.9309, 0.9477, 0.9627, 0.9769],
}


@pytest.mark.parametrize("name", AGREEMENT)
def test_chaosnli_agreement_and_ties_match_the_exact_values(chaosnli, name):
    data = chaosnli[name]
    agreement, ties = np.zeros((2, 20, 6))
    for seed in range(20):
        for column, k in enumerate([1, 2, 3, 5, 10, 20]):
            counts = bs.simulate(data, bs.Uniform(k), seed).counts
            agreement[seed, column] = is_correct_prediction(
                majority_labels(data, counts, seed), data.counts
            ).mean()
            ties[seed, column] = has_tied_majority(counts).mean()
    assert agreement.mean(axis=0) == pytest.approx(AGREEMENT[name], abs=0.008)
    if name == "s":
        exact = [0, 0.3420, 0.0241, 0.0292, 0.0652, 0.0311]
        assert ties.mean(axis=0) == pytest.approx(exact, abs=0.008)


def test_sampling_annotators_takes_the_same_people_for_every_item():
    data = bs.load("demo")
    labels = np.eye(3, dtype=int)[data.labels.answers.reshape(600, 20)]
    one, two = (bs.simulate(data, bs.Uniform(k), 3, sample="annotators").counts for k in (1, 2))
    for added in (one, two - one):
        assert sum((labels[:, person] == added).all() for person in range(20)) == 1


def test_sampling_annotators_is_refused_without_ids_or_overlap():
    data = bs.load("demo")
    with pytest.raises(bs.InputError, match="who gave each label"):
        bs.simulate(data.with_counts(data.counts), bs.Uniform(1), sample="annotators")
    labels, people = data.labels, [str(number) for number in range(40)]
    crowd = LabelTable.from_rows(
        labels.item, labels.answers, labels.annotator + 20 * (labels.item % 2), people
    )
    with pytest.raises(bs.InputError, match="labelled 50% of them"):
        bs.simulate(replace(data, labels=crowd), bs.Uniform(1), sample="annotators")


def test_an_annotator_who_labelled_twice_still_counts_once():
    data = bs.load("demo")
    doubled = replace(data, labels=LabelTable.concatenate([data.labels] * 2))
    assert set(bs.simulate(doubled, bs.Uniform(3), sample="annotators").counts.sum(axis=1)) == {3}


def test_a_policy_starts_every_replay_without_memory():
    class OnlyOnce(bs.Policy):
        asked = False

        def request(self, view):
            wanted, self.asked = not self.asked, True
            return np.full(len(view.ids), wanted)

    policy, data = OnlyOnce(), annotations([[2, 2]] * 5)
    assert [bs.simulate(data, policy, seed).counts.sum() for seed in (0, 1)] == [5, 5]


@pytest.mark.parametrize("request_", [np.int64(sys.maxsize), np.uint64(2**64 - 1)])
def test_a_policy_may_ask_for_all_there_is(request_):
    class Greedy(bs.Policy):
        rounds = 0

        def request(self, view):
            self.rounds += 1
            assert self.rounds < 10, "it would never end"
            return np.full(len(view.ids), 1 if self.rounds == 1 else request_)

    demo = bs.load("demo")
    assert (bs.simulate(demo, Greedy()).counts == demo.counts).all()
    assert (bs.simulate(demo, bs.UntilLead(10**30, 10**30)).counts == demo.counts).all()
