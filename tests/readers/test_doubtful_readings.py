"""A table that could be read in several ways is asked about, and not forced into a layout."""

import json
from collections import Counter

import pandas as pd
import pytest

from tests.campaign.vendor import cli
from tests.readers.votes import (
    SAID,
    TEXTS,
    VOTES,
    WORD,
    assert_read,
    by_item,
    csv,
    inspected,
    offered,
    people_in,
)


def test_a_first_row_that_could_be_either_is_a_question(read, refusal):
    content = "0,1,2\n1,1,1\n2,2,0\n0,0,1\n"
    assert "--header-row" in refusal(content, layout="wide")
    assert [len(read(content, layout="wide", header_row=n)) for n in (0, 1)] == [4, 3]


LONG = [[TEXTS[n], who, label] for n, who, label in VOTES]
DOUBTS = {
    "status": (
        csv(
            "text,worker,label,review_status",
            [[*r, "ok"] for r in LONG] + [[TEXTS[0], "zed", "bad", "Rejected"]],
        ),
        "review_status=Rejected",
    ),
    "pre-filled": (
        csv("text,worker,mood,label", [[*row, WORD["pn"[n // 9]]] for n, row in enumerate(LONG)]),
        "mood",
    ),
    "unused id": (
        csv("text,label,orig_id", [[TEXTS[n // 2], label, n] for n, _, label in VOTES]),
        "orig_id",
    ),
    "two columns": (
        csv("text,worker,label,aspect", [[TEXTS[n // 2], w, v, "ab"[n % 2]] for n, w, v in VOTES]),
        "aspect",
    ),
}
"""Files that could be read in two ways, each with the option's value that reads it rightly."""


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_is_a_question_whose_answers_both_work(write, doubt):
    content, right = DOUBTS[doubt]
    path = write(content)
    answers = offered(inspected(path))
    [answer] = [words for words in answers if right in words]
    facts = json.loads(inspected(path, *answer).stdout)
    assert (facts["items"], facts["label_totals"]) == (6, {"bad": 8, "good": 10})
    others = [json.loads(inspected(path, *words).stdout) for words in answers if words != answer]
    assert any((one["items"], one["label_totals"]) != (6, facts["label_totals"]) for one in others)


def test_an_id_of_several_columns_and_a_box_per_class(read, refusal):
    rows = [[n // 2, n % 2, w, int(v == "good"), int(v == "bad")] for n, w, v in VOTES]
    content = csv("doc,turn,annotator,tone.good,tone.bad", rows)
    data = read(content, id=["doc", "turn"])
    assert_read(data, texts=False)
    assert data.ids[:3] == ("0/0", "0/1", "1/0")
    assert "multi-label" in refusal(content + "\n0,0,dee,1,1", id="doc", label="tone.*")
    assert "--id" in refusal(content, text=["doc", "turn", "annotator", "tone.good"])


def test_dots_in_radio_values_stay(read):
    for values in (("0.0", "1.0"), ("0.5", "1.5"), ("U.S. news", "U.K. news")):
        header = "HITId,WorkerId,Input.text," + ",".join(f"Answer.q.{v}" for v in values)
        classes = read(f"{header}\nH,A,x,true,false\nH,B,x,false,true").classes
        assert sorted(classes) == sorted(value.removesuffix(".0") for value in values)


def test_case_makes_no_second_person_and_nan_no_class(read):
    rows = [[t, who.upper() if "rug" in t else who, label] for t, who, label in LONG]
    data = read(csv("text,worker,label", [*rows, [TEXTS[0], "ada", "nan"]]))
    assert_read(data)
    assert data.reading.dropped == {"no label (nan)": 1}


def test_people_who_always_agree_are_suspected(read):
    rows = [[f"text {n}", who, "ab"[n % 2]] for n in range(30) for who in SAID]
    assert "agree on all 30" in read(csv("text,worker,label", rows)).reading.notes[0]


@pytest.mark.parametrize("command", ["forecast", "next", "annotators", "init"])
def test_every_command_says_what_was_left_out(write, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [[f"{text} {n}", who, label] for n in range(5) for text, who, label in LONG]
    path = write(csv("post_body,worker,label", [*rows, [TEXTS[0], "ada", ""]]))
    output = cli(command, path, status=None).output
    assert "no label" in output and "taken for the text" in output


def test_inputs_that_count_from_zero_keep_their_answers(read):
    rows = [[1, who, *TEXTS, *map(WORD.get, letters)] for who, letters in SAID.items()]
    columns = [*(f"Input.text_{n}" for n in range(6)), *(f"Answer.Q{n + 1}" for n in range(6))]
    assert_read(read(csv(",".join(["HITId", "WorkerId", *columns]), rows)))


def test_two_questions_about_a_pair_are_not_two_items(refusal):
    rows = [[n, who, TEXTS[n], TEXTS[n - 1], label, n] for n, who, label in VOTES]
    content = csv("HITId,WorkerId,Input.text1,Input.text2,Answer.Q1,Answer.Q2", rows)
    assert "Answer.Q1, Answer.Q2" in refusal(content)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
def test_a_frame_without_names_as_pandas_saves_it(read, header, index):
    frame = pd.DataFrame([[text, *(v for _, v in by_item(n))] for n, text in enumerate(TEXTS)])
    assert_read(read(frame.to_csv(header=header, index=index)))
    assert read(frame[[0, 1]].to_csv(header=header, index=index)).counts.sum() == 6


def test_a_year_beside_counts_is_no_class(read):
    rows = [[2020 + n, 500 + n, text, n % 4, 3 - n % 4] for n, text in enumerate(TEXTS)]
    for options in ({}, {"layout": "counts"}):
        assert read(csv("year,author_id,text,cat,dog", rows), **options).classes == ("cat", "dog")


def test_an_item_with_an_answer_unlike_the_others_stays_in_a_small_survey(read):
    rows = [
        ["anonymous", 1, 2, 1, 2, 3, 5],
        ["anonymous", 1, 2, 1, 2, 3, 5],
        ["anonymous", 2, 3, 1, 2, 1, 5],
    ]
    data = read(csv(",".join(["Email", *TEXTS]), rows))
    assert (len(data), len(people_in(data))) == (6, 3)


def test_a_bad_cell_does_not_cost_a_class_and_a_title_is_no_label(refusal):
    rows = [[text, 1, n % 2, "#DIV/0!" if n == 1 else 2] for n, text in enumerate(TEXTS)]
    assert 'row 3: the count in "n_fish"' in refusal(csv("text,n_cat,n_dog,n_fish", rows))
    assert "title" in refusal("Results\n0,0,1\n1,1,0\n0,1,1\n", layout="wide")


MANY = [
    [f"Parcel number {n} came on time.", who, WORD["pn"[(n % 2 + (n % 7 == turn)) % 2]]]
    for n in range(100)
    for turn, who in enumerate(SAID)
]
"""The text, annotator and label of 300 votes."""
MISLEADING = {
    "a consensus": csv("text,worker,label", MANY + [[t, "Consensus", v] for t, _, v in MANY[::3]]),
    "deleted rows": csv(
        "text,label,is_deleted", [[t, v, "f"] for t, _, v in MANY] + [[MANY[0][0], "bad", "t"]]
    ),
    "remarks": csv(
        "text,worker,label",
        [[t, w, v + {0: "?", 4: " (sarcasm)"}.get(n, "")] for n, (t, w, v) in enumerate(MANY)]
        + [[MANY[0][0], "zed", "SKIP"]],
    ),
    "unnamed people": csv("text,Bearbeiter,label", MANY + MANY[:9]),
    "no text": csv("text,worker,label", MANY + [["", "zed", "bad"]] * 150),
}
"""Files that hold those votes, and something else that a plain reading would get wrong."""


@pytest.mark.parametrize("name", MISLEADING)
def test_a_question_offers_the_options_that_give_the_right_counts(write, name):
    path = write(MISLEADING[name])
    totals = [
        json.loads(inspected(path, *words).stdout)["label_totals"]
        for words in offered(inspected(path))[:2]
    ]
    assert Counter(v for *_, v in MANY) in totals


def test_records_of_labels_outrank_their_consensus_under_any_name(read):
    records = [
        {
            "text": MANY[n][0],
            "reviews": [{"user": {"mail": w}, "verdict": v} for _, w, v in MANY[n : n + 3]],
            "gold": MANY[n][2],
        }
        for n in range(0, 300, 3)
    ]
    assert read(records).counts.sum(axis=0).tolist() == [150, 150]


def test_the_last_answer_is_the_latest_and_a_cross_is_a_tick(read):
    rows = [[*row, "2026-03-02"] for row in LONG] + [[*LONG[0][:2], "bad", "2026-03-01"]]
    assert_read(read(csv("text,worker,label,updated_at", rows), duplicates="last"))
    boxes = {"good": ["x", ""], "bad": ["", "x"]}
    rows = [[text, who, *boxes[label]] for text, who, label in LONG]
    assert_read(read(csv("text,rater,good,bad", rows)))


def test_rows_of_ticks_cannot_show_an_answer_with_none(read, refusal):
    ticks = [[TEXTS[0], "ada", "late"], [TEXTS[0], "ada", "torn"], [TEXTS[0], "ben", "late"]]
    content = csv("text,worker,tag", [*ticks, [TEXTS[1], "ada", "torn"]])
    assert "--total" in refusal(content, multi_label=True)
    padded = read(content, multi_label=True, total=2)
    plain = read(content, multi_label=True, layout="long")
    assert (padded.counts.sum(), plain.counts.sum(), plain.reading.dropped) == (4, 3, {})
