"""The label table, against plain counting of the labels that went into it."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import budgetsweep as bs
from budgetsweep.data.labels import LabelTable, MachineLabels

IDS, PEOPLE = tuple("abcde"), ("ada", "bo")
LABELS = st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 1), st.integers(0, 2)), min_size=1)


def dataset(labels):
    item, annotator, answer = np.array(labels).T
    table = LabelTable.from_rows(item, answer, annotator, PEOPLE)
    return bs.Annotations("test", IDS, {"text": IDS}, ("x", "y", "z"), table)


@given(LABELS, st.permutations(range(5)), st.integers(1, 5))
def test_counts_follow_their_items(labels, order, size):
    expected = Counter((item, answer) for item, _, answer in labels)
    counts = dataset(labels).take(order[:size]).counts
    assert counts.tolist() == [[expected[item, c] for c in range(3)] for item in order[:size]]


@given(LABELS)
def test_several_machines_are_annotators_that_never_count_as_people(labels):
    data = dataset(labels)
    first = MachineLabels("first", np.array([0, 1, -1, 2, 2]), np.array([1, 2, np.nan, 4, 5]))
    second = MachineLabels("second", np.array([-1, -1, 0, 0, 1]), np.full(5, np.nan))
    both = data.with_machine(first).with_machine(second)
    assert np.array_equal(both.counts, data.counts) and both.digest == data.digest
    assert [a.name for a in both.labels.annotators if a.is_machine] == ["first", "second"]

    machines = both.with_counts(data.counts).take([4, 2]).machines
    assert [machine.label.tolist() for machine in machines.values()] == [[2, -1], [1, 0]]
    np.testing.assert_array_equal(machines["first"].confidence, [5, np.nan])


def test_counts_take_no_more_rows_however_many_labels_they_stand_for():
    counts = np.array([[10**7, 0, 3]] * 5)
    data = bs.Annotations.from_counts("deep", IDS, {"text": IDS}, ("x", "y", "z"), counts)
    assert len(data.labels) == 10 and np.array_equal(data.counts, counts)


def test_one_person_in_two_tables_is_one_annotator():
    item, answer = np.array([0, 1]), np.array([1, 0])
    tables = [
        LabelTable.from_rows(item, answer, item, people) for people in (PEOPLE, ("cy", "Ada"))
    ]
    joined = LabelTable.concatenate(tables)
    assert [joined.annotators[n].name for n in joined.annotator] == ["ada", "bo", "cy", "ada"]
