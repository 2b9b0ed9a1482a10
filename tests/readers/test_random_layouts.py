"""The same labels in random layouts, among other columns and rows, are never read wrongly."""

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import budgetsweep as bs
from tests.readers.parcels import (
    ANSWERS,
    CLASSES,
    COUNTED,
    COUNTS,
    LONG,
    PEOPLE,
    TEXTS,
    WIDE,
    is_right,
)

PLAIN = {
    "long": LONG,
    "unnamed": LONG[["text", "label"]],
    "wide": WIDE,
    "wide by name": WIDE.set_axis(["text", *PEOPLE], axis=1),
    "counts": COUNTED,
    "bare counts": COUNTED.rename(columns=lambda name: name.removeprefix("n_")),
    "lists": WIDE[["text"]].assign(labels=list(map("|".join, CLASSES[ANSWERS]))),
}
UNUSUAL = {
    "wide from 2": WIDE.set_axis(["text", "author", "label2", "label3"], axis=1),
    **{
        f"joined by {mark}": WIDE[["text"]].assign(labels=list(map(mark.join, CLASSES[ANSWERS])))
        for mark in "#;/+ "
    },
}
BASES = PLAIN | UNUSUAL


def item_of_rows(table):
    return np.array([TEXTS.index(text) for text in table.text])


def majority(table, rng):
    return CLASSES[COUNTS[item_of_rows(table)].argmax(axis=1)]


def sparse(words):
    return lambda table, rng: np.where(rng.random(len(table)) < 0.3, words, "")


def second_answer(table, rng):
    """An answer to another question, on which people agree as much as on the first."""
    truth = item_of_rows(table) % 7 < 3
    return np.where(truth ^ (rng.random(len(table)) < 0.15), "urgent", "routine")


def probabilities(table, rng):
    """A model's probabilities, which are named after the classes."""
    weights = COUNTS[item_of_rows(table)] + rng.random((len(table), 3))
    shares = (weights / weights.sum(axis=1, keepdims=True)).round(4)
    return {f"p_{name}": shares[:, n] for n, name in enumerate(CLASSES)}


HARMLESS = {
    "remark": sparse("hard to say what is meant"),
    "source": lambda table, rng: np.array(["web", "mail"])[item_of_rows(table) % 2],
    "row": lambda table, rng: np.arange(len(table)),
    "gold_label": majority,
}
"""Further columns that leave no doubt, each as a function of the table."""
MISLEADING = {
    "obs_1": sparse("not sure about this one"),
    "obs_2": sparse("looks like a joke to me"),
    "headline": lambda table, rng: table.text.str[:32] + "…",
    "stars": lambda table, rng: rng.integers(1, 6, len(table)),
    "flag": lambda table, rng: rng.integers(2, size=len(table)),
    "total": lambda table, rng: 3,
    "answer_num": lambda table, rng: 3,
    "resolved": majority,
    "probabilities": probabilities,
    "urgency": second_answer,
    "second question": lambda t, rng: {f"urgency_{n}": second_answer(t, rng) for n in (1, 2, 3)},
    "second counts": lambda t, rng: {
        name: rng.integers(4, size=len(t)) for name in ("late", "torn")
    },
}
STRAYS = HARMLESS | MISLEADING


def statistics(table, kind):
    """Return rows that sum a table up, as a spreadsheet's formulas would."""
    is_numeric = {name: pd.api.types.is_numeric_dtype(table[name]) for name in table}
    answers = [name for name in table if name not in ("text", "id")]
    if kind == "totals":
        return [
            {"text": "Total"}
            | {n: table[n].sum() if is_numeric[n] else len(table) for n in answers}
        ]
    if kind == "means":
        return [
            {"text": "Mittel"} | {n: round(table[n].mean(), 2) for n in answers if is_numeric[n]}
        ]
    words = [name for name in answers if not is_numeric[name] and set(table[name]) <= set(CLASSES)]
    return [{"text": one} | {name: (table[name] == one).sum() for name in words} for one in CLASSES]


def save(write, base, strays, below, renamed, seed):
    rng = np.random.default_rng(seed)
    table = BASES[base]
    for name in sorted(strays):
        made = STRAYS[name](table, rng)
        table = table.assign(**(made if isinstance(made, dict) else {name: made}))
    table = table.sample(frac=1, random_state=seed)[rng.permutation(table.columns)]
    if below:
        table = pd.concat(
            [table.astype(object), pd.DataFrame(statistics(table, below), dtype=object)]
        )
    return write(table.rename(columns=renamed).to_csv(index=False))


BELOW = st.sampled_from([None, "totals", "means", "counts"])
many = settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])


@many
@given(
    st.sampled_from(sorted(BASES)),
    st.sets(st.sampled_from(sorted(STRAYS)), max_size=4),
    BELOW,
    st.fixed_dictionaries(
        {},
        optional={
            "text": st.sampled_from(["Body", "snippet", "col A"]),
            "label": st.sampled_from(["tone", "Answer", "q1"]),
            "annotator": st.sampled_from(["who", "Coder"]),
        },
    ),
    st.integers(0, 99),
)
def test_a_reading_is_right_or_is_a_question(write, base, strays, below, renamed, seed):
    path = save(write, base, strays, below, renamed, seed)
    try:
        data = bs.load(path)
    except bs.InputError as error:
        assert "--" in str(error)
    else:
        assert is_right(data), (data.reading, path.read_text()[:200])


@many
@given(
    st.sampled_from(sorted(PLAIN)),
    st.sets(st.sampled_from(sorted(HARMLESS))),
    BELOW,
    st.integers(0, 99),
)
def test_a_plain_table_is_never_asked_about(write, base, strays, below, seed):
    data = bs.load(save(write, base, strays, below, {}, seed))
    assert is_right(data) and set(data.reading.unused) == strays
