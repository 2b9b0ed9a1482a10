"""Random annotations that are written in any layout and format read back as the same counts."""

import csv
import gzip
import io
import json
from collections import Counter

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import budgetsweep as bs

CLASS_SETS = [
    ["negative", "neutral", "positive"],
    ["0", "1"],
    ["1", "2", "3", "4", "5"],
    ["None", "NA", "some"],
    ["肯定", "否定"],
    ["hate speech", "спам", "ok"],
]
PEOPLE = ["ann1", "ann2", "ann3", "ann4"]
AWKWARD = st.sampled_from(["NA", "None", "null", "1.0", 'a "b', '"a', "a,b;c", "a\nb", "a\tb"])
TEXTS = AWKWARD | st.text(
    st.sampled_from("ab é中ж😀'\",;|\t\n\\[]{}#"), min_size=1, max_size=30
).map(lambda text: text.strip() or "x")


@st.composite
def pilots(draw):
    """Draw classes, and (id, text, {annotator: label}) per item. The first use every class."""
    classes = draw(st.sampled_from(CLASS_SETS))
    texts = draw(st.lists(TEXTS, min_size=6, max_size=12, unique=True))
    votes = st.dictionaries(st.sampled_from(PEOPLE), st.sampled_from(classes), min_size=1)
    labels = [dict.fromkeys(PEOPLE, name) for name in classes]
    labels += [draw(votes) for _ in texts[len(classes) :]]
    return classes, [(f"{n:03}", text, labels[n]) for n, text in enumerate(texts)]


def vote_rows(items):
    """Return (id, text, annotator, label) for every vote."""
    return [(id, text, who, label) for id, text, votes in items for who, label in votes.items()]


def tally(votes, classes):
    """Return how many of one item's votes each class has."""
    return {name: Counter(votes.values())[name] for name in classes}


# Each of these functions writes a pilot as the records of one layout.


def long(classes, items):
    return [
        dict(zip(("id", "text", "worker", "label"), row, strict=True)) for row in vote_rows(items)
    ]


def long_without_ids(classes, items):
    return [{"sentence": text, "label": label} for _, text, _, label in vote_rows(items)]


def wide(classes, items):
    return [{"id": i, "text": t, **{p: v.get(p) for p in PEOPLE}} for i, t, v in items]


def count_columns(classes, items):
    return [{"text": t, "n_labels": len(v), **tally(v, classes)} for _, t, v in items]


def share_columns(classes, items):
    return [
        {"text": t, "n": len(v), **{c: round(n / len(v), 2) for c, n in tally(v, classes).items()}}
        for _, t, v in items
    ]


def count_mappings(classes, items):
    return [{"text": t, "label_counts": dict(Counter(v.values()))} for _, t, v in items]


def count_lists(classes, items):
    return [{"text": t, "counts": list(tally(v, classes).values())} for _, t, v in items]


def lists(classes, items):
    return [{"text": t, "annotator_labels": list(v.values())} for _, t, v in items]


def joined_lists(classes, items):
    return [
        {"id": i, "text": t, "annotations": ",".join(v.values()), "annotators": ",".join(v)}
        for i, t, v in items
    ]


def lists_of_objects(classes, items):
    return [
        {"text": t, "annotations": [{"rater": who, "label": label} for who, label in v.items()]}
        for _, t, v in items
    ]


def mturk(classes, items):
    return [
        {
            "HITId": id,
            "WorkerId": who,
            "AssignmentStatus": status,
            "Input.文": text,
            "Answer.判定": x,
        }
        for id, text, who, label in vote_rows(items)
        for status, x in (("Approved", label), ("Rejected", classes[0]))
    ]


def label_studio(classes, items):
    def annotation(who, label, cancelled=False):
        result = {"from_name": "q", "type": "choices", "value": {"choices": [label]}}
        return {"completed_by": who, "was_cancelled": cancelled, "result": [result]}

    return [
        {
            "id": id,
            "data": {"text": text},
            "annotations": [annotation("x", classes[0], True), *map(annotation, v, v.values())],
        }
        for id, text, v in items
    ]


def prodigy(classes, items):
    return [
        {"text": t, "_input_hash": int(i), "_annotator_id": who, "accept": [x], "answer": answer}
        for i, t, who, x in vote_rows(items)
        for answer in ("accept", "ignore")
    ]


LAYOUTS = {
    long: "long",
    long_without_ids: "long",
    wide: "wide",
    count_columns: "counts",
    share_columns: "counts",
    count_mappings: "counts",
    count_lists: "counts",
    lists: "lists",
    joined_lists: "lists",
    lists_of_objects: "lists",
    mturk: "mturk",
    label_studio: "label-studio",
    prodigy: "prodigy",
}


def grid(records):
    """Return records as a header and rows of cells, with lists and mappings as JSON."""

    def cell(value):
        return json.dumps(value) if isinstance(value, list | dict) else value

    if "data" in records[0]:
        records = [
            {**record, "data": None, "data.text": record["data"]["text"]} for record in records
        ]
    return [list(records[0]), *([cell(value) for value in record.values()] for record in records)]


def save(records, form, path):
    """Save records in one of `FORMS`, and return the path or the data frame to load."""
    if form == "frame":
        return pd.DataFrame(records)
    if form == "parquet":
        pd.DataFrame(records).to_parquet(path)
    elif form == "xlsx":
        book = openpyxl.Workbook()
        for row in grid(records):
            book.active.append(row)
        book.save(path)
    elif form == "json":
        path.write_text(json.dumps(records, indent=1))
    elif form == "jsonl.gz":
        path.write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    else:
        delimiter, encoding = form
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(grid(records))
        path.write_bytes(text.getvalue().encode(encoding))
    return path


FORMS = st.sampled_from(
    [
        "frame",
        "parquet",
        "xlsx",
        "json",
        "jsonl.gz",
        (",", "utf-8"),
        (";", "utf-8-sig"),
        ("\t", "utf-16"),
    ]
)


@pytest.mark.parametrize("write", LAYOUTS, ids=lambda write: write.__name__)
@settings(max_examples=40)
@given(pilot=pilots(), form=FORMS)
def test_counts_survive_the_round_trip(write, pilot, form, tmp_path_factory):
    classes, items = pilot
    source = save(write(classes, items), form, tmp_path_factory.getbasetemp() / "pilot")
    data = bs.load(source, **({"classes": classes} if write is count_lists else {}))
    [texts] = data.texts.values()
    counts_by_text = {
        text: dict(zip(data.classes, row, strict=True))
        for text, row in zip(texts, data.counts.tolist(), strict=True)
    }
    assert counts_by_text == {text: tally(votes, classes) for _, text, votes in items}
    assert data.reading.layout == LAYOUTS[write]
    if write in (long, wide, joined_lists, lists_of_objects, mturk, label_studio, prodigy):
        votes = data.labels
        assert {
            (texts[item], votes.annotators[who].name, data.classes[label])
            for item, who, label in zip(
                votes.item, votes.annotator, votes.answers[:, 0], strict=True
            )
        } == {row[1:] for row in vote_rows(items)}


@given(pilot=pilots(), form=FORMS)
def test_single_labels_survive_the_round_trip(pilot, form, tmp_path_factory):
    pairs = [(text, next(iter(votes.values()))) for _, text, votes in pilot[1]]
    records = [{"text": text, "label": label} for text, label in pairs]
    data = bs.load(save(records, form, tmp_path_factory.getbasetemp() / "pilot"))
    labels = [data.classes[position] for position in data.counts.argmax(axis=1)]
    assert list(zip(data.texts["text"], labels, strict=True)) == pairs
    assert (data.reading.layout, data.counts.sum()) == ("single", len(pairs))


@given(pilot=pilots(), random=st.randoms(), write=st.sampled_from([long, long_without_ids, lists]))
def test_row_order_changes_neither_ids_nor_classes(pilot, random, write):
    records = write(*pilot)
    first = bs.load(pd.DataFrame(records))
    second = bs.load(pd.DataFrame(random.sample(records, len(records))))
    assert second.take([second.ids.index(id) for id in first.ids]).digest == first.digest
