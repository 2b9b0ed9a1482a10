"""Each layout is read from a small table, or refused with the option that would settle it."""

import json

import pandas as pd
import pytest

import budgetsweep as bs
from tests.readers.votes import people_in


def totals(data):
    """Return the number of labels of each class."""
    return dict(zip(data.classes, data.counts.sum(axis=0).tolist(), strict=True))


def notes(data):
    """Return all the notes of a reading as one text."""
    return " ".join(data.reading.notes)


def table(header, *rows, times=4):
    """Return a CSV text with a `text` column, whose rows repeat so as to look like categories."""
    lines = [f"text {n},{row}" for n, row in enumerate(rows * times)]
    return "\n".join([f"text,{header}", *lines])


def lines(*records):
    """Return records as JSON Lines."""
    return "\n".join(map(json.dumps, records))


def test_crowd_kit_with_texts_in_a_second_file(write):
    labels = write("task,worker,label\n1,w,a\n1,v,b\n2,w,b\n3,w,a\n")
    assert "no texts" in notes(bs.load(labels))
    data = bs.load(labels, texts=write("id,text,label\n2.0,two,x\n1.0,one,x\n9.0,nine,x", "t.csv"))
    assert (data.ids, data.texts["text"]) == (("1", "2"), ("one", "two"))
    assert totals(data) == {"a": 1, "b": 2}
    assert data.reading.dropped == {"no text": 1, "text without labels": 1}
    with pytest.raises(bs.InputError, match=r"row 3.*another text"):
        bs.load(labels, texts=write("id,text\n1,one\n1,uno", "t.csv"))


def test_an_id_that_numbers_annotations_does_not_make_items(read):
    content = "id,text,worker,label\n1,x,a,p\n2,x,b,q\n3,y,a,p\n4,y,b,p\n"
    assert read(content).counts.tolist() == [[1, 1], [2, 0]]
    assert "grouped by text" in notes(read(content))
    assert len(read(content, id="id")) == 4


def test_repeated_pairs_and_clashing_ids_are_reported(read, refusal):
    content = "item,text,worker,label\n1,x,zed,p\n1,X ,zed,q\n2,y,zed,p\n2,z,amy,q\n2,y,bo,p"
    assert "row 3: this annotator gave the item another answer" in refusal(content)
    assert read(content, duplicates="first").counts[0].tolist() == [1, 0]
    assert read(content, duplicates="last").counts[0].tolist() == [0, 1]
    data = read(content, duplicates="keep")
    assert data.counts.tolist() == [[1, 1], [2, 0], [0, 1]]
    assert "Ids with more than one text: 1" in notes(data)
    assert "zed" not in repr(data.reading)


def test_every_row_is_used_or_counted(read):
    content = "text,label\nx,1\nx,\n,2\ny,2\nz,skip\nw,NA\n"
    data = read(content, label_map={"skip": None, "NA": None})
    assert data.reading.dropped == {"left out by label_map": 2, "no label": 1, "no text": 1}
    assert data.counts.tolist() == [[1, 0], [0, 1]]


def test_na_is_a_gap_among_numbers_and_a_class_among_words(read):
    assert read(table("rater1,rater2", "1,NA", "2,2")).reading.dropped == {"no label (NA)": 4}
    data = read(table("rater1,rater2", "yes,NA", "no,no"))
    assert totals(data) == {"NA": 4, "no": 8, "yes": 4}
    assert '"NA" was read as a class' in notes(data)


def test_a_wide_table_under_peoples_names_keeps_them_out_of_the_reading(read):
    data = read(table("Alice,Bob,Carol,gold", "cat,cat,,cat", "dog,cat,dog,dog"))
    assert (data.reading.layout, totals(data)) == ("wide", {"cat": 12, "dog": 8})
    assert "alice" not in repr(data.reading).lower()


def test_numbers_that_could_be_counts_or_ratings_stop(read, refusal):
    content = table("red,green,blue", "1,2,2", "3,1,3", "2,2,3")
    assert "--layout" in refusal(content)
    assert totals(read(content, layout="counts")) == {"red": 24, "green": 20, "blue": 32}
    assert totals(read(content, layout="wide")) == {"1": 8, "2": 16, "3": 12}
    assert totals(read(content, label="green")) == {"1": 4, "2": 8}


def test_lists_that_could_be_counts_or_labels_stop(read, refusal):
    content = lines({"text": "x", "labels": [2, 1, 0]}, {"text": "y", "labels": [0, 0, 3]})
    assert "--layout" in refusal(content)
    assert totals(read(content, layout="counts")) == {"0": 2, "1": 1, "2": 3}
    assert totals(read(content, layout="lists")) == {"0": 3, "1": 1, "2": 1, "3": 1}


@pytest.mark.parametrize(
    "header", ["label,sentiment", "tone,topic", "label,gold_label", "label_tone,label_topic"]
)
def test_two_plausible_label_columns_stop(read, refusal, header):
    content = table(header, "a,x", "b,x", "b,y")
    assert "--label" in refusal(content)
    assert totals(read(content, label=header.split(",")[1].upper())) == {"x": 8, "y": 4}


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("label,is_reply,is_new", ["a,1,0", "b,1,0", "a,0,1", "b,0,1"]),
        ("label,n_words,n_chars", ["a,3,20", "b,4,22", "a,3,9", "b,9,1"]),
        ("label,label_text", ["0,a", "1,b", "0,a", "1,b"]),
        ("label,prediction", ["a,b", "b,b", "a,a", "b,a"]),
    ],
)
def test_other_columns_do_not_displace_the_labels(read, header, rows):
    assert totals(read(table(header, *rows))) == {"a": 8, "b": 8}


def test_a_count_beside_each_label_is_not_ignored(read, refusal):
    content = "text,label,count\nx,a,3\nx,b,1\ny,b,4\n"
    assert "--layout" in refusal(content)
    assert read(content, layout="counts").counts.tolist() == [[3, 1], [0, 4]]
    assert read(content, layout="long").counts.tolist() == [[1, 1], [0, 1]]


def test_numbered_columns_take_their_annotators_from_their_partners(read):
    votes = read("text,worker1,label1,worker2,label2\nx,p,a,q,b\ny,q,b,r,a\n").labels
    who_chose_b = votes.annotator[votes.answers[:, 0] == 1]
    assert [votes.annotators[number].name for number in who_chose_b] == ["q", "q"]


def test_two_plausible_text_columns_stop(read, refusal):
    content = "left,right,label\nthe cat sat down,a dog ran away,a\nthe sun is out,it is not wet,b"
    assert "--text" in refusal(content)
    assert read(content, text=["left", "right"]).task == "pair"


def test_shares_need_a_total(read, refusal):
    content = table("cat,dog", "0.33,0.67", "1,0", times=1)
    assert "--total" in refusal(content)
    assert read(content, total=3).counts.tolist() == [[1, 2], [3, 0]]
    assert "row 2" in refusal(content, total=4)
    assert read(table("cat,dog,n", "25%,75%,4", "50%,50%,2")).counts[0].tolist() == [1, 3]


def test_a_bad_count_is_named(refusal):
    assert 'row 3: the count for "no"' in refusal(table("yes,no", "1,2", "1,-2"), layout="counts")


@pytest.mark.parametrize(
    "cell", ["a|a|b", "a; a; b", "['a', 'a', 'b']", "['a' 'a' 'b']", "[a, a, b]", "a,a,,b"]
)
def test_spellings_of_a_list(read, cell):
    assert totals(read(f'text,labels\nx,"{cell}"\ny,"{cell}"\n')) == {"a": 4, "b": 2}


def test_separators_that_do_not_make_a_list(read):
    assert read("text,label\nx,so so\ny,good").classes == ("good", "so so")
    assert read("text;label\nx;1,0\ny;2,0\nz;1").classes == ("1", "2")
    assert read('text,label\nx,"Yes, clearly"\ny,No').classes == ("No", "Yes, clearly")


def test_lists_of_labels_and_annotators_must_match(refusal):
    assert "row 3: 2 labels but 3" in refusal("text,labels,annotators\nx,a|a,p|q\ny,b|a,p|q|r")


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (table("label", "joy|anger", "joy", "anger"), "multi-label"),
        (lines({"text": "x", "labels": ["a", "b"]}, {"text": "y", "labels": ["b"]}), "multi-label"),
        (lines({"text": "x", "worker": "w", "labels": ["a", "b"]}), "multi-label"),
        (table("toxic,insult,threat", "1,1,0", "0,0,0", "1,0,0"), "multi-label"),
        (lines(*[{"text": "x", "label": [[0, 4, "PER"]]}] * 2), "span"),
        (lines(*[{"text": "x", "entities": [{"start": 0, "end": 4}]}] * 2), "span"),
        (lines(*[{"tokens": ["x", "y"], "ner_tags": [0, 0]}] * 2), "span"),
        (table("score", "0.13", "0.77", "0.5"), "--bins"),
        (table("rating", *map(str, range(100))), "--bins"),
        (table("label", *(f"note {n}" for n in range(100)), times=1), "free text"),
        (table("rating", *"123" * 9, "#REF!"), 'row 29: label "#REF!" is not a number'),
        (table("label", "a"), "at least two classes"),
    ],
)
def test_other_kinds_of_annotation_are_refused(refusal, content, kind):
    assert kind in refusal(content)


def test_ratings_can_be_mapped_or_binned(read, refusal):
    content = table("rating", "1", "2.0", "3", "4", "5", times=1)
    assert totals(read(content, bins=[2, 4])) == {"under 2": 1, "2 to under 4": 2, "4 and over": 2}
    assert totals(read(content, bins=3, classes=["low", "high"])) == {"low": 2, "high": 3}
    mapping = {1: "no", 2: "no", 3: None, 4: "yes", 5.0: "yes"}
    assert totals(read(content, label_map=mapping)) == {"no": 2, "yes": 2}
    assert "one cut point" in refusal(content, bins=[2, 4], classes=["low", "high"])


def test_a_label_outside_the_classes_is_named(read, refusal):
    content = table("label", *["neutral", "entailment"] * 60, "Neutrall", times=1)
    assert "--label-map Neutrall=neutral" in refusal(content)
    message = refusal(content, classes=["entailment", "neutral"])
    assert 'row 122: label "Neutrall" is not one of entailment, neutral' in message


@pytest.mark.parametrize(
    "classes",
    [("-1", "2", "10"), ("entailment", "neutral", "contradiction"), ("c2", "c10", "D")],
)
def test_classes_come_in_their_natural_order(read, classes):
    assert read(table("label", *reversed(classes))).classes == classes


def test_a_split_is_kept_only_when_asked_for(read, refusal):
    content = "text,label,split,doc\nx,a,Train,1\ny,b,validation,1\nz,a,test,\n"
    assert read(content).splits is None
    assert "--split" in notes(read(content))
    data = read(content, split="split", group_by="doc")
    assert (data.splits, data.groups) == (("train", "dev", "test"), ("1", "1", ""))
    assert 'row 4: "other"' in refusal(content.replace("test", "other"), split="split")


def test_mturk_batch_results(read, refusal):
    header = "HITId,Title,WorkerId,AssignmentStatus,WorkTimeInSeconds,Input.前提,Input.仮説,"
    content = (
        f"{header}Answer.判定,Answer.comment,Approve,Reject\n"
        'H1,Judge the two texts,W1,Approved,9,猫が庭で寝ている,"動物が庭にいる",はい,\n'
        "H1,Judge the two texts,W2,Rejected,1,猫が庭で寝ている,動物が庭にいる,いいえ,\n"
        "H2,Judge the two texts,W1,Submitted,8,雨が降っている,空は晴れている,いいえ,ok\n"
    )
    data = read(content)
    assert (data.reading.layout, data.fields, data.ids) == ("mturk", ("前提", "仮説"), ("H1", "H2"))
    assert (totals(data), data.reading.dropped) == ({"いいえ": 1, "はい": 1}, {"rejected": 1})
    assert "--label" in refusal(content.replace("Answer.comment", "Answer.fluency"))


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Answer.tone.glad,Answer.tone.sad", "true,false", "false,true"),
        ("Answer.glad.on,Answer.sad.on", "true,false", "false,true"),
        ("Answer.taskAnswers", *(f'"[{{""t"":{{""label"":""{x}""}}}}]"' for x in ("glad", "sad"))),
    ],
)
def test_mturk_crowd_elements(read, header, first, second):
    content = f"HITId,WorkerId,Input.text,{header}\nH,A,x,{first}\nH,B,x,{second}\nH,C,x,{second}"
    assert totals(read(content)) == {"glad": 1, "sad": 2}


def result(*choices, question="tone"):
    """Return Label Studio's record of the choices made for one question."""
    return {"from_name": question, "type": "choices", "value": {"choices": choices}}


def task(number, *annotations):
    """Return a Label Studio task with these annotations."""
    return {"id": number, "data": {"body": f"text {number}"}, "annotations": annotations}


def test_label_studio(read, refusal):
    tasks = [
        task(1, {"completed_by": 1, "result": [result("a")]}, {"was_cancelled": True}),
        task(2, {"completed_by": {"id": 2}, "result": [result("b")]}, {"result": []}),
        task(3),
    ]
    data = read(tasks)
    assert (data.ids, people_in(data)) == (("1", "2"), ("1", "2"))
    assert data.reading.dropped == {"cancelled": 1, "no label": 2}
    tasks.append(task(4, {"result": [result("a"), result("x", question="topic")]}))
    assert "--label" in refusal(tasks)
    assert totals(read(tasks, label="tone")) == {"a": 2, "b": 1}
    assert "multi-label" in refusal([task(1, {"result": [result("a", "b")]})])
    span = {"type": "labels", "value": {"start": 0, "end": 2, "labels": ["PER"]}}
    assert "span" in refusal([task(1, {"result": [span]})])


def line(text, answer, **more):
    """Return Prodigy's record of one answer."""
    return {"text": text, "_input_hash": -len(text), "_annotator_id": "a", "answer": answer, **more}


def test_prodigy(read, refusal):
    data = read(
        lines(
            line("x", "accept", accept=["A"]),
            line("x", "accept", accept=[]),
            line("x", "ignore", accept=["A"]),
            line("x", "reject", accept=["A"]),
            line("yy", "accept", accept=["B"]),
        )
    )
    assert (data.ids, totals(data)) == (("-1", "-2"), {"A": 1, "B": 1})
    assert data.reading.dropped == {"ignored": 1, "no label": 1, "rejected": 1}
    binary = [
        line("x", answer, label="SPAM") for answer in ("accept", "reject", "reject", "ignore")
    ]
    assert totals(read(lines(*binary), duplicates="keep")) == {"reject": 2, "accept": 1}
    assert "multi-label" in refusal(lines(*binary, line("x", "accept", label="RUDE")))
    both_accepted = [line(text, "accept", accept=["A", "B"]) for text in "xy"]
    assert read(lines(*both_accepted)).outcomes == ("A", "B")
    assert "span" in refusal(lines(*[line("x", "accept", spans=[{"start": 0, "end": 1}])] * 2))


def test_numbered_words_are_steps_in_that_order(read, refusal):
    data = read(table("label", "10-much", "0-none", "2-some"), ordinal=True)
    assert (data.classes, data.ordinal) == (("0-none", "2-some", "10-much"), True)
    assert "lowest" in refusal(table("label", "1-much", "1-none", "2-some"), ordinal=True)


def test_a_column_called_v1_is_no_survey():
    assert (
        len(bs.load(pd.DataFrame({"v1": ["a b c", "d e f"], "label": ["x", "y"]}), text="v1")) == 2
    )


def test_a_table_in_which_only_the_machine_answered_is_refused():
    table = pd.DataFrame({"text": ["a b c", "d e f"], "annotator": "gpt", "label": ["x", "y"]})
    with pytest.raises(bs.InputError, match="no labelled item is left"):
        bs.load(table, machine="gpt")
