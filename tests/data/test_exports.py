"""Labelling tools' exports, and shapes that must not be forced into another layout."""

import io
import json
import re
import shlex
import zipfile

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import budgetsweep as bs
from budgetsweep.cli import main

TEXTS = [f"The {thing} came on time." for thing in ("kettle", "lamp", "rug", "desk", "fan", "mug")]
SAID = {"ada": "ppnnpp", "ben": "pnnnpp", "cy": "pnnppn"}
WORD = {"p": "good", "n": "bad"}
VOTES = [(n, who, WORD[said[n]]) for n in range(6) for who, said in SAID.items()]
"""Item, annotator and label, which every file below holds."""


def assert_read(data, texts=True, people=True):
    assert dict(zip(data.classes, data.counts.T.tolist(), strict=True)) == {
        "good": [3, 1, 0, 1, 3, 2],
        "bad": [0, 2, 3, 2, 0, 1],
    }
    assert list(data.texts.values()) == [tuple(TEXTS)] * texts
    assert not people or len(data.votes.annotators) == 3


def csv(header, rows, mark=","):
    def cell(value):
        value = json.dumps(value) if isinstance(value, list | dict) else str(value)
        return '"' + value.replace('"', '""') + '"'

    return "\n".join([header.replace(",", mark), *(mark.join(map(cell, row)) for row in rows)])


def by_item(n):
    return [(who, label) for item, who, label in VOTES if item == n]


def by_person(*first):
    return [[*first, who, *(WORD[letter] for letter in said)] for who, said in SAID.items()]


def inspected(path, *options):
    return CliRunner().invoke(main, ["inspect", str(path), *options, "--json"])


def test_the_sample_exports_are_read_or_name_an_option_that_reads_them(real_data):
    folder = real_data / "exports"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        options = []
        while (done := inspected(folder / name, *options)).exit_code and expected["options"]:
            # Follow the first suggestion that comes with a value, as a user would.
            offered = re.search(r"\((--[\w-]+)\) to ('[^']+')", done.stderr)
            flag = next(f for f in expected["options"] if f in done.stderr and f[:2] == "--")
            listed = [flag, expected["options"][expected["options"].index(flag) + 1]]
            assert flag not in options, (name, done.stderr)
            options += shlex.split(" ".join(offered.groups())) if offered else listed
        for found in (done, inspected(folder / name, *expected["options"])):
            if expected["items"] is None:
                assert "multi-label" in found.stderr, name
                continue
            assert found.exit_code == 0, (name, found.stderr)
            facts = json.loads(found.stdout)
            assert (name, facts["items"]) == (name, expected["items"])
            assert (name, facts["label_totals"]) == (name, expected["label_totals"])


def argilla_responses(n):
    given = [{"user_id": w, "value": v, "status": "submitted"} for w, v in by_item(n)]
    return [*given, {"user_id": "dee", "value": "bad", "status": "draft"}]


def hit(who, first):
    labels = [WORD[letter] for letter in SAID[who][first : first + 3]]
    boxes = [str(label == box).lower() for label in labels for box in ("good", "bad")]
    return [f"H{first}", who, *TEXTS[first : first + 3], *boxes]


SHAPES = {
    "argilla 1": (
        [
            {
                "text": t,
                "label": argilla_responses(n),
                "label-suggestion": "bad",
                "external_id": None,
            }
            for n, t in enumerate(TEXTS)
        ],
        {"draft": 6},
    ),
    "argilla records": (
        [
            {
                "fields": {"body": text},
                "responses": [
                    r | {"values": {"q": {"value": r["value"]}}} for r in argilla_responses(n)
                ],
            }
            for n, text in enumerate(TEXTS)
        ],
        {"draft": 6},
    ),
    "toloka": (
        csv(
            "INPUT:review,OUTPUT:tone,GOLDEN:tone,ASSIGNMENT:worker_id,ASSIGNMENT:status",
            [[TEXTS[n], v, "bad", w, "APPROVED"] for n, w, v in VOTES]
            + [[""] * 5, [TEXTS[0], "bad", "", "dee", "REJECTED"]],
            "\t",
        ),
        {"rejected": 1},
    ),
    "appen": (
        csv(
            "_unit_id,_tainted,_worker_id,tone,label,post,tone_gold",
            [[n, "false", w, v, "bad", TEXTS[n], "bad"] for n, w, v in VOTES]
            + [[0, "true", "dee", "bad", "bad", TEXTS[0], ""]],
        ),
        {"tainted": 1},
    ),
    "potato": (
        csv(
            "user,instance_id,displayed_text,tone:::good,tone:::bad,agree:::Yes",
            [[w, n, TEXTS[n], "0" * (v == "good"), "9" * (v == "bad"), ""] for n, w, v in VOTES]
            + [["ada", "consent.html", "", "", "", "true"]],
        ),
        {"survey page": 1},
    ),
    "potato json": (
        [
            {"user_id": w, "instance_id": n, "displayed_text": TEXTS[n]}
            | {"label_annotations": {"tone": {v: "true"}}}
            for n, w, v in VOTES
        ],
        {},
    ),
    "zooniverse": (
        csv(
            "classification_id,user_name,gold_standard,annotations,subject_data,subject_ids",
            [
                [
                    1,
                    w,
                    gold,
                    [{"task": "T0", "value": [v]}],
                    {n: {"retired": None, "Post": TEXTS[n]}},
                    n,
                ]
                for n, w, v, gold in [*((*vote, "") for vote in VOTES), (0, "dee", "bad", "true")]
            ],
        ),
        {"gold answer": 1},
    ),
    "sagemaker": (
        [
            {
                "datasetObjectId": n,
                "dataObject": {"content": text},
                "annotations": [
                    {
                        "workerId": w,
                        "annotationData": {"content": json.dumps({"q": {v: True, "x": False}})},
                    }
                    for w, v in by_item(n)
                ],
            }
            for n, text in enumerate(TEXTS)
        ],
        {},
    ),
    "label-studio flat": (
        csv(
            "annotation_id,annotator,id,label,lead_time,text,tone",
            [[1, w, n, "bad", n / 3, TEXTS[n], v] for n, w, v in VOTES]
            + [["", "", 9, "", "", "x", ""]],
        ),
        {"no label": 1},
    ),
    "mturk with three items": (
        csv(
            "HITId,WorkerId,Input.text_1,Input.text_2,Input.text_3,"
            + ",".join(f"Answer.q{n}.{box}" for n in (1, 2, 3) for box in ("good", "bad")),
            [hit(who, first) for first in (0, 3) for who in SAID],
        ),
        {},
    ),
    "survey with a grid": (
        csv(
            "Timestamp,Do you consent?,Username," + ",".join(f"How is it? [{t}]" for t in TEXTS),
            by_person("2024/03/01", "Yes"),
        ),
        {},
    ),
    "qualtrics": (
        csv(
            "StartDate,Status,ResponseId," + ",".join(f"{n}_Q2" for n in range(6)),
            [
                ["Beginn", "Antworttyp", "Antwort-ID", *(f"Rate this - {text}" for text in TEXTS)],
                [{"ImportId": n} for n in range(9)],
                ["2024", "Survey Preview", "dee", *["bad"] * 6],
                *by_person("2024", "IP Address"),
            ],
        ),
        {"preview, test or spam": 1},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_tools_export_needs_no_option(read, shape):
    content, dropped = SHAPES[shape]
    data = read(content)
    assert_read(data.take([data.texts[data.fields[0]].index(text) for text in TEXTS]))
    assert data.reading.dropped == dropped
    assert shape.startswith(data.reading.layout)


def test_doccano_as_a_zip_or_as_files_with_idle_members(write):
    def member(said):
        labels = [[WORD[letter]] for letter in said] or [[]] * 6
        rows = [{"id": n, "text": TEXTS[n], "label": labels[n], "Comments": []} for n in range(6)]
        return "\n".join(map(json.dumps, rows))

    files = {
        f"{who}.jsonl": member(said) for who, said in (SAID | {"admin": "", "dee": ""}).items()
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in (files | {"__MACOSX/._a.jsonl": "\0", "README.md": "Hello"}).items():
            archive.writestr(f"export/{name}", content)
    assert_read(data := bs.load(write(packed.getvalue(), "a.zip")))
    assert "README.md" in data.reading.notes[0] and data.votes.annotators == tuple(SAID)
    assert_read(bs.load([write(content, name) for name, content in files.items()]))


def test_a_sheet_per_person_and_a_gold_sheet(write):
    book, path = openpyxl.Workbook(), write(b"", "pilot.xlsx")
    for who, said in SAID.items():
        sheet = book.create_sheet(f"by {who}")
        for row in [("text", "label"), *zip(TEXTS, map(WORD.get, said), strict=True)]:
            sheet.append(row)
    book.save(path)
    assert_read(bs.load(path))
    assert "Sheets that were not read: 2" in bs.load(path, sheet="by ada").reading.notes[0]
    book.copy_worksheet(sheet).title = "Gold"
    book.save(path)
    with pytest.raises(bs.InputError, match="--sheet"):
        bs.load(path)
    assert_read(bs.load(path, sheet="by *"))


def test_a_first_row_that_could_be_either_is_a_question(read, refusal):
    content = "0,1,2\n1,1,1\n2,2,0\n0,0,1\n"
    assert "--header-row" in refusal(content, layout="wide")
    assert [len(read(content, layout="wide", header_row=n)) for n in (0, 1)] == [4, 3]


LONG = [[TEXTS[n], who, label] for n, who, label in VOTES]
DOUBTS = {
    "status": (
        csv(
            "text,worker,label,review_status", [[*r, "ok"] for r in LONG] + [[*LONG[0], "Rejected"]]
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


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_is_a_question_whose_answers_both_work(write, doubt):
    content, right = DOUBTS[doubt]
    refused = inspected(path := write(content))
    flag, first, second = re.search(
        r"\((--\w+)\) to '(.+?)'.*or to '?(\w+)", refused.stderr
    ).groups()
    assert (refused.exit_code, first) == (2, right)
    facts, other = (json.loads(inspected(path, flag, value).stdout) for value in (first, second))
    assert (facts["items"], facts["label_totals"]) == (6, {"bad": 8, "good": 10})
    assert (other["items"], other["label_totals"]) != (6, facts["label_totals"])


def test_an_id_of_several_columns_and_a_box_per_class(read, refusal):
    rows = [[n // 2, n % 2, w, int(v == "good"), int(v == "bad")] for n, w, v in VOTES]
    content = csv("doc,turn,annotator,tone.good,tone.bad", rows)
    assert_read(data := read(content, id=["doc", "turn"]), texts=False)
    assert data.ids[:3] == ("0/0", "0/1", "1/0")
    assert "multi-label" in refusal(content + "\n0,0,dee,1,1", id="doc", label="tone.*")
    assert "--id" in refusal(content, text=["doc", "turn", "annotator"])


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


@pytest.mark.parametrize(
    "content",
    [
        csv("text,rater1,rater2", [["x", "a|b", "a"], ["y", "b", "b"]]),
        [{"text": "x", "labels": ["a", "a", "a|b"]}, {"text": "y", "labels": ["b", "b"]}],
        csv(
            "_unit_id,_worker_id,q,text", [[1, 1, "a\nb", "x"], [1, 2, "a", "x"], [1, 3, "b", "x"]]
        ),
        csv("user,instance_id,q:::a,q:::b", [["ada", 1, "true", "true"]]),
        csv("id,text,label,Comments", [[1, "x", "a#b", ""], [2, "y", "a", ""], [3, "z", "b", ""]]),
        SHAPES["survey with a grid"][0].replace('"good"', '"good;bad"', 1),
    ],
)
def test_several_labels_in_one_answer_are_refused_in_every_layout(refusal, content):
    assert "multi-label" in refusal(content)


@pytest.mark.parametrize("command", ["forecast", "next", "annotators", "init"])
def test_every_command_says_what_was_left_out(write, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [[f"{text} {n}", who, label] for n in range(5) for text, who, label in LONG]
    path = write(csv("post_body,worker,label", [*rows, [TEXTS[0], "ada", ""]]))
    said = CliRunner().invoke(main, [command, str(path)]).output
    assert "no label" in said and "taken for the text" in said


def test_inputs_that_count_from_zero_keep_their_answers(read):
    rows = [[1, who, *TEXTS, *(WORD[letter] for letter in said)] for who, said in SAID.items()]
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


def test_an_item_with_an_answer_of_its_own_stays_in_a_small_survey(read):
    rows = [[who, 1, 2, 1, 2, 3, 5] for who in ("anonymous",) * 2] + [
        ["anonymous", 2, 3, 1, 2, 1, 5]
    ]
    data = read(csv(",".join(["Email", *TEXTS]), rows))
    assert (len(data), len(data.votes.annotators)) == (6, 3)


def test_a_bad_cell_does_not_cost_a_class_and_a_title_is_no_label(refusal):
    rows = [[text, 1, n % 2, "#DIV/0!" if n == 1 else 2] for n, text in enumerate(TEXTS)]
    assert 'row 3: the count in "n_fish"' in refusal(csv("text,n_cat,n_dog,n_fish", rows))
    assert "title" in refusal("Results\n0,0,1\n1,1,0\n0,1,1\n", layout="wide")
