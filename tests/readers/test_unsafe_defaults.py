"""A file that a careless reading would get wrong is read rightly, or is asked about."""

import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.inter_rater import fleiss_kappa

import budgetsweep as bs
from budgetsweep.data.agreement import alpha_interval
from budgetsweep.data.pools import join_pool
from budgetsweep.data.splits import Split
from budgetsweep.readers.pools import read_pool
from tests.campaign.vendor import cli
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


@pytest.mark.parametrize("table", [LONG, LONG[["text", "label"]], WIDE, COUNTED], ids=range(4))
def test_a_pilot_that_is_in_twice_counts_once(table):
    for twice in (
        pd.concat([table] * 2),
        pd.concat([table] * 2).sort_values("text", kind="stable"),
    ):
        data = bs.load(twice)
        assert is_right(data) and data.reading.dropped == {"exact copies": len(table)}
    assert bs.load(twice, duplicates="keep").counts.sum() == 360


def test_a_model_among_the_annotators_is_asked_about():
    crowd = LONG.assign(annotator=[f"w{n % 12}" for n in range(180)])
    for name, table in (("claude", LONG), ("deepseek", LONG), ("helper", crowd)):
        both = pd.concat([table, LONG[::3].assign(annotator=name)])
        with pytest.raises(bs.InputError, match=f'(?s)"{name}".*--machine {name}'):
            bs.load(both)
        data = bs.load(both, machine=name)
        assert is_right(data)
        assert (data.machine.label == ANSWERS[:, 0]).all()
        assert bs.load(both, machine="none").counts.sum() == 240
    with pytest.raises(bs.InputError, match="--machine"):
        bs.load(
            WIDE.assign(claude=WIDE.rater1.iloc[::-1].to_numpy()).rename(
                columns=dict(zip(WIDE.columns[1:], PEOPLE, strict=True))
            )
        )


def test_a_pools_confidences_must_be_like_the_pilots():
    reading = {"machine": "llm", "machine_confidence": "sure"}
    data = bs.load(WIDE.assign(llm="good", sure=np.linspace(0.4, 1, 60)), **reading)
    pool = pd.DataFrame({"text": [text + " Again." for text in TEXTS], "llm": "bad"})
    for table, words in ((pool, "without the confidences"), (pool.assign(sure=80), "one scale")):
        with pytest.raises(bs.InputError, match=words):
            read_pool(table, data, reading)


def test_label_studios_uploaded_labels_and_gold_answers_are_not_annotators(write, refusal):
    flat = LONG[::3].assign(annotation_id=range(60), lead_time=1, tone=LONG.label[1::3].to_numpy())
    assert "--label" in refusal(flat.to_csv(index=False))

    def annotation(row):
        result = [{"from_name": "tone", "type": "choices", "value": {"choices": [row.label]}}]
        return {
            "completed_by": row.annotator,
            "ground_truth": row.annotator == "boss",
            "result": result,
        }

    rows = pd.concat([LONG, LONG[::3].assign(annotator="boss")]).groupby("id")
    tasks = [
        {
            "id": n,
            "data": {"text": TEXTS[n]},
            "annotations": list(map(annotation, item_rows.itertuples())),
        }
        for n, item_rows in rows
    ]
    assert is_right(bs.load(write(tasks)))


def test_near_copies_go_with_their_test_item_and_are_bought_once():
    twins = [f"RT @someone: {TEXTS[0]} https://t.co/{n}" for n in range(9)]
    data = bs.load(
        pd.concat([WIDE, WIDE[:1].assign(text=twins[0])]).assign(part=["test"] + ["train"] * 60),
        split="part",
    )
    assert not Split(data).trainable[[0, 60]].any() and Split(data).trainable.sum() == 59
    fresh = [f"A new tweet that many have passed on http://t.co/{n}" for n in range(99)]
    assert len(join_pool(data, read_pool(pd.DataFrame({"text": twins + fresh}), data, {}))[1]) == 1


def test_a_surveys_questions_about_the_person_are_no_items(refusal):
    grid = pd.DataFrame(CLASSES[ANSWERS.T], columns=TEXTS).assign(Timestamp="today")
    assert is_right(bs.load(grid))
    personal = grid.assign(**{"How well did you sleep last night?": ["good", "bad", "fair"]})
    assert "How well did you sleep" in refusal(personal.to_csv(index=False))
    assert is_right(bs.load(personal, label="The parcel*"))


def test_a_files_format_reaches_the_pool_unless_it_reads_without(write):
    data = bs.load(write(LONG.to_csv(index=False, sep="~")), delimiter="~")
    for mark in "~,":
        pool = write(
            pd.DataFrame({"id": ["n1"], "text": ["A new text to label."]}).to_csv(
                index=False, sep=mark
            ),
            "pool.csv",
        )
        assert read_pool(pool, data, {"delimiter": "~"}).ids == ("n1",)


def test_several_files_can_be_given_a_name(write):
    files = [
        write(half.to_csv(index=False), f"{n}.csv") for n, half in enumerate((LONG[:90], LONG[90:]))
    ]
    facts = json.loads(cli("inspect", *files, "--name", "parcels", "--json").stdout)
    assert facts["name"] == "parcels"


def test_kappa_is_that_of_statsmodels_and_the_interval_holds_alpha(write):
    facts = json.loads(cli("inspect", write(LONG.to_csv(index=False)), "--json").stdout)
    assert facts["fleiss_kappa"] == pytest.approx(fleiss_kappa(COUNTS))
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(60):  # People give the true class with probability 0.7, so α is 0.49.
        labels = np.where(
            rng.random((150, 3)) < 0.7,
            rng.integers(3, size=(150, 1)),
            rng.integers(3, size=(150, 3)),
        )
        low, high = alpha_interval(np.eye(3, dtype=int)[labels].sum(axis=1))
        covered += low < 0.49 < high and high - low < 0.25
    assert covered >= 53
