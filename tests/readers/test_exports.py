"""Labelling tools' exports are recognised, and give the labels that they hold."""

import io
import json
import re
import shlex
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import budgetsweep as bs
from tests.readers.votes import (
    SAID,
    TEXTS,
    VOTES,
    WORD,
    assert_read,
    by_item,
    by_person,
    csv,
    inspected,
    people_in,
)


def inspect_following_advice(path, known_options):
    """Inspect a file, adding the option that each refusal names, as a user would."""
    options = []
    result = inspected(path)
    while result.exit_code and known_options:
        flag = next(word for word in known_options if word[:2] == "--" and word in result.stderr)
        assert flag not in options, (path.name, result.stderr)
        suggestion = re.search(r"\((--[\w-]+)\) to ('[^']+')", result.stderr)
        if suggestion:
            options += shlex.split(" ".join(suggestion.groups()))
        else:
            options += [flag, known_options[known_options.index(flag) + 1]]
        result = inspected(path, *options)
    return result


def test_the_sample_exports_are_read_or_name_an_option_that_reads_them(real_data):
    folder = real_data / "exports"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        by_advice = inspect_following_advice(folder / name, expected["options"])
        for result in (by_advice, inspected(folder / name, *expected["options"])):
            if expected["items"] is None:
                is_refused_as_tags = "multi-label" in result.stderr
                assert is_refused_as_tags or json.loads(result.stdout)["multi_label"], name
                continue
            assert result.exit_code == 0, (name, result.stderr)
            facts = json.loads(result.stdout)
            assert (name, facts["items"]) == (name, expected["items"])
            assert (name, facts["label_totals"]) == (name, expected["label_totals"])


def argilla_responses(n):
    """Return the votes on item n as Argilla stores them, and one draft."""
    submitted = [{"user_id": w, "value": v, "status": "submitted"} for w, v in by_item(n)]
    return [*submitted, {"user_id": "dee", "value": "bad", "status": "draft"}]


def hit(who, first):
    """Return a person's row for a HIT of three items, with a checkbox for each class of each."""
    labels = [WORD[letter] for letter in SAID[who][first : first + 3]]
    boxes = [str(label == box).lower() for label in labels for box in ("good", "bad")]
    return [f"H{first}", who, *TEXTS[first : first + 3], *boxes]


def argilla_csv(cell_of):
    """Return the CSV that `datasets` saves, with cells as NumPy prints them, and what it drops."""
    cells = [cell_of(pd.DataFrame(argilla_responses(n))) for n in range(len(TEXTS))]
    return pd.DataFrame({"text": TEXTS, "label": cells}).to_csv(index=False), {"draft": 6}


POTATO_KEYS = {"good": ("0", ""), "bad": ("", "9")}
"""The cells of the two checkboxes, of which the ticked one holds its key."""

SHAPES = {
    "argilla csv, arrays of records": argilla_csv(lambda rows: np.array(rows.to_dict("records"))),
    "argilla csv, records of arrays": argilla_csv(
        lambda rows: {n: rows[n].to_numpy() for n in rows}
    ),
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
            [[w, n, TEXTS[n], *POTATO_KEYS[v], ""] for n, w, v in VOTES]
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
    def member_file(letters):
        labels = [[WORD[letter]] for letter in letters] if letters else [[]] * 6
        rows = [{"id": n, "text": TEXTS[n], "label": labels[n], "Comments": []} for n in range(6)]
        return "\n".join(map(json.dumps, rows))

    members = SAID | {"admin": "", "dee": ""}
    files = {f"{who}.jsonl": member_file(letters) for who, letters in members.items()}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in (files | {"__MACOSX/._a.jsonl": "\0", "README.md": "Hello"}).items():
            archive.writestr(f"export/{name}", content)
    data = bs.load(write(packed.getvalue(), "a.zip"))
    assert_read(data)
    assert "README.md" in data.reading.notes[0] and people_in(data) == tuple(SAID)
    assert_read(bs.load([write(content, name) for name, content in files.items()]))


def test_a_sheet_per_person_and_a_gold_sheet(write):
    book = openpyxl.Workbook()
    path = write(b"", "pilot.xlsx")
    for who, letters in SAID.items():
        sheet = book.create_sheet(f"by {who}")
        for row in [("text", "label"), *zip(TEXTS, map(WORD.get, letters), strict=True)]:
            sheet.append(row)
    book.save(path)
    assert_read(bs.load(path))
    assert "Sheets that were not read: 2" in bs.load(path, sheet="by ada").reading.notes[0]
    book.copy_worksheet(sheet).title = "Gold"
    book.save(path)
    with pytest.raises(bs.InputError, match="--sheet"):
        bs.load(path)
    assert_read(bs.load(path, sheet="by *"))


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
def test_one_answer_with_several_labels_is_a_question_in_every_layout(refusal, content):
    assert "multi-label" in refusal(content)
