"""Comparisons, dialogues, predictions, wrapped records, statistics and intensities are read."""

import json

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.data.texts import model_inputs
from budgetsweep.readers.pools import read_pool
from tests.readers.parcels import ANSWERS, CLASSES, COUNTS, LONG, PEOPLE, TEXTS, WIDE, is_right

REPLIES = {
    "response_a": [f"We will send parcel {n} again." for n in range(60)],
    "response_b": [f"Please see page {n} of our leaflet." for n in range(60)],
}


@pytest.mark.parametrize("labels", [("A", "B", "tie"), ("1", "2", "0"), ("0", "1", "2")])
def test_a_choice_between_two_replies_keeps_its_ties(labels):
    votes = {f"rater{n}": np.array(labels)[ANSWERS[:, n]] for n in range(3)}
    table = pd.DataFrame({"prompt": TEXTS} | REPLIES | votes)
    data = bs.load(table, classes=list(labels))
    assert (data.counts == COUNTS).all() and not data.is_ordinal
    assert sorted(bs.load(table).classes) == sorted(labels)
    first, second = model_inputs(data)
    assert (first[1], second[1]) == (
        f"{TEXTS[1]}\nWe will send parcel 1 again.",
        REPLIES["response_b"][1],
    )
    assert read_pool(table.drop(columns=list(votes)), data, {}).texts == data.texts


def result(value, kind="choices"):
    return [{"from_name": "q", "type": kind, "value": value}]


def tasks(shown, answer, **more):
    """Label Studio's tasks for the parcels, with what is `shown` of each and each `answer`."""
    return [
        {"id": n, "data": shown(n), **{key: make(n) for key, make in more.items()}}
        | {"annotations": [{"completed_by": p, "result": answer(ANSWERS[n, p])} for p in range(3)]}
        for n in range(60)
    ]


def as_choice(answer):
    return result({"choices": [CLASSES[answer]]})


@pytest.mark.parametrize("has_prompt", [False, True])
def test_label_studios_pairwise(read, has_prompt):
    def shown(n):
        replies = {"answer1": REPLIES["response_a"][n], "answer2": REPLIES["response_b"][n]}
        return {"prompt": TEXTS[n]} | replies if has_prompt else replies

    data = read(tasks(shown, lambda a: result({"selected": "right" if a else "left"}, "pairwise")))
    assert (data.classes, data.task) == (("left", "right"), "choice" if has_prompt else "pair")
    assert (data.counts[:, 0] == COUNTS[:, 0]).all()


DIALOGUES = {
    "roles": lambda text: [{"role": "user", "content": text}, {"role": "bot", "content": "Sorry."}],
    "shared": lambda text: [{"from": "user", "value": text}, {"from": "bot", "value": "Sorry."}],
    "pairs": lambda text: [["user", text], ["bot", "Sorry."]],
    "strings": lambda text: [f"user: {text}", "bot: Sorry."],
    "parts": lambda text: [
        {"role": "user", "content": [{"type": "text", "text": text}]},
        {"role": "bot", "content": "Sorry."},
    ],
}


@pytest.mark.parametrize("shape", DIALOGUES)
@pytest.mark.parametrize("form", ["json", "csv"])
def test_a_dialogue_is_a_line_for_each_turn(write, shape, form):
    table = WIDE.drop(columns="text").assign(conversation=list(map(DIALOGUES[shape], TEXTS)))
    path = write(table.to_json(orient="records") if form == "json" else table.to_csv(index=False))
    data = bs.load(path)
    assert data.texts == {"conversation": tuple(f"user: {text}\nbot: Sorry." for text in TEXTS)}
    assert (data.counts == COUNTS).all() and read_pool(path, data, {}).texts == data.texts


def test_a_stored_campaign_whose_dialogues_are_json_gets_its_pool_so_too():
    turns = [DIALOGUES["roles"](text) for text in TEXTS]
    texts = {"text": tuple(map(json.dumps, turns))}
    stored = bs.Annotations.from_counts("old", tuple(TEXTS), texts, tuple(CLASSES), COUNTS)
    assert read_pool(pd.DataFrame({"text": turns}), stored, {}).texts == texts


def test_a_turn_without_a_text_does_not_leave_its_dialogue_as_json():
    turns = [[{"role": "user", "content": text}, {"role": "bot", "calls": []}] for text in TEXTS]
    assert bs.load(WIDE.assign(text=turns)).texts["text"][0] == f"user: {TEXTS[0]}\nbot:"


def test_a_text_that_starts_with_a_bracket_stays():
    texts = [f'["{text}" she said]' for text in TEXTS]
    assert bs.load(WIDE.assign(text=texts)).texts["text"] == tuple(texts)


def predicted(*versions):
    return lambda n: [
        {"model_version": version, "score": n / 100, "result": as_choice((n + turn) % 3)}
        for turn, version in enumerate(versions)
    ]


def test_label_studios_predictions_are_a_machines_labels(write):
    path = write(tasks(lambda n: {"text": TEXTS[n]}, as_choice, predictions=predicted("llm-1")))
    reading = {"machine": "predictions", "machine_confidence": "predictions.score"}
    data = bs.load(path, **reading)
    assert is_right(data) and not bs.load(path).machine
    for items in (data, read_pool(path, data, reading)):
        assert (items.machine.label == np.arange(60) % 3).all()
        assert items.machine.confidence == pytest.approx(np.arange(60) / 100)


def test_several_models_predictions_go_by_their_versions(read, refusal):
    export = tasks(lambda n: {"text": TEXTS[n]}, as_choice, predictions=predicted("small", "large"))
    assert "--machine small,large" in refusal(export, machine="predictions")
    assert (read(export, machine="large").machine.label == (np.arange(60) + 1) % 3).all()
    only_ids = [task | {"predictions": [7]} for task in export]
    assert "snapshot" in refusal(only_ids, machine="predictions")


RECORDS = WIDE.to_dict("records")
SCHEMA = [{"name": "tone", "labels": list(CLASSES)}]


@pytest.mark.parametrize(
    "document",
    [
        {"version": 2, "questions": SCHEMA, "rows": RECORDS},
        {"questions": SCHEMA, "rows": RECORDS},
        {"classes": list(CLASSES), "rows": RECORDS},
        {"prompt": "Say how the writer feels.", "rows": RECORDS},
        {"meta": {"by": "us"}, "data": {"items": RECORDS, "people": [{"name": "ada"}]}},
        {"meta": {"by": "us"}, "data": {f"p{n}": record for n, record in enumerate(RECORDS)}},
    ],
    ids=range(6),
)
def test_records_under_one_key(read, document):
    assert is_right(read(document))


def test_records_under_two_keys_are_asked_about(read, refusal):
    document = {"version": 2, "pilot": RECORDS, "rejected": RECORDS[:30]}
    assert "--sheet pilot" in refusal(document)
    assert is_right(read(document, sheet="pilot"))


RATED = pd.DataFrame({"text": TEXTS} | {f"rater{n}": ANSWERS[:, n] for n in range(3)})


def line(caption, numbers):
    return ",".join([caption, *map(str, numbers)]) + "\n"


@pytest.mark.parametrize(
    "below",
    [
        line("Mean", ANSWERS.mean(axis=0).round(2)) + line("SD", ANSWERS.std(axis=0).round(2)),
        line("Summe", ANSWERS.sum(axis=0)) + line("Kappa", [0.5]),
        line("", ANSWERS.mean(axis=0)),
        "\n" + "".join(line(f"gave {n}", (n == ANSWERS).sum(axis=0)) for n in range(3)),
    ],
    ids=range(4),
)
@pytest.mark.parametrize(
    "above", ["", "Summary,N,%,\nDone,60,100%,\nSame,31,0.52,\n\n"], ids=range(2)
)
def test_statistics_above_and_below_a_table_are_no_items(read, above, below):
    data = read(above + RATED.to_csv(index=False) + below)
    assert (data.counts == COUNTS).all()
    assert data.reading.dropped == {"row of statistics": len(below.strip().splitlines())}


@pytest.mark.parametrize("last", ["ok,1,1,2", "Total,0,1,1", "mean,2,2,2", "?,3,3,3"])
def test_a_last_item_with_a_short_text_stays(read, last):
    assert len(read(RATED.to_csv(index=False) + last)) == 61


_RNG = np.random.default_rng(2)
STRENGTHS = (_RNG.integers(4, size=(60, 1, 2)) + _RNG.integers(-1, 2, size=(60, 3, 2))).clip(0, 3)
"""Items × people × the tags joy and fear."""
BY_PERSON = pd.DataFrame(
    {
        "text": TEXTS[n],
        "annotator": PEOPLE[p],
        "joy": STRENGTHS[n, p, 0],
        "fear": STRENGTHS[n, p, 1],
    }
    for n, p in np.ndindex(60, 3)
)
BY_TAG = BY_PERSON.melt(["text", "annotator"], var_name="emotion", value_name="strength")
INTENSITIES = {
    "a column per tag": BY_PERSON,
    "a row per tag": BY_TAG,
    "mappings": BY_PERSON[["text", "annotator"]].assign(
        tags=BY_PERSON[["joy", "fear"]].to_dict("records")
    ),
}


@pytest.mark.parametrize("shape", INTENSITIES)
@pytest.mark.parametrize(
    "cut", [{"bins": 2}, {"label_map": {0: None, 1: "no", 2: "yes", 3: "yes"}}]
)
def test_intensities_are_cut_into_ticks(shape, cut):
    data = bs.load(INTENSITIES[shape], multi_label=True, **cut)
    for number, tag in enumerate(("joy", "fear")):
        ticks = data.tag(data.tags.index(tag)).counts[:, 1]
        assert (ticks == (STRENGTHS[..., number] >= 2).sum(axis=1)).all()
    assert (data.counts == 3).all() and not data.reading.notes


@pytest.mark.parametrize("total", [None, 3])
def test_intensities_without_a_cut_are_asked_about_and_a_total_does_not_read_them(total):
    with pytest.raises(bs.UnclearReading) as caught:
        bs.load(BY_PERSON, multi_label=True, total=total)
    cuts = [reading.options for reading in caught.value.readings]
    assert cuts == [{"bins": [cut], "multi_label": True} for cut in (1, 2, 3)]


def test_a_header_on_two_rows(read):
    header = "Parcels\n\nNo.,Feedback,Coders,,,Check\n,,AL,DW,RK,Final code\n"
    rows = WIDE.assign(final=CLASSES[COUNTS.argmax(axis=1)]).to_csv(header=False)
    data = read(header + rows)
    assert is_right(data) and data.reading.unused == ("No.", "Final code")


def test_records_of_annotators_beside_tokens(read):
    records = [
        {
            "annotators": [{"annotator_id": p, "label": CLASSES[ANSWERS[n, p]]} for p in range(3)],
            "post_tokens": TEXTS[n].split(),
        }
        for n in range(60)
    ]
    assert is_right(read(records))


def test_replies_in_either_order_stay_with_their_labels():
    first = pd.DataFrame({"prompt": TEXTS} | REPLIES).assign(annotator="ada", label=["A", "B"] * 30)
    swapped = first.assign(response_a=first.response_b, response_b=first.response_a)
    data = bs.load(pd.concat([first, swapped.assign(annotator="ben", label=["B", "A"] * 30)]))
    chosen = [data.texts[data.choices[label]][n] for n, label in enumerate(data.counts.argmax(1))]
    assert len(chosen) == 120 and chosen[:60] == chosen[60:]


def test_a_tie_is_no_reply_where_one_reply_was_never_chosen():
    table = pd.DataFrame({"prompt": TEXTS} | REPLIES).assign(label=["B", "tie"] * 30)
    with pytest.raises(bs.UnclearReading, match="--classes A,B,tie"):
        bs.load(table)


def test_statistics_that_look_like_labels(read):
    header, rows = RATED.to_csv(index=False).split("\n", 1)
    median = line("Median", np.median(ANSWERS, axis=0).astype(int))
    below = "\nMost frequent rating,1,1,1\n" + line("Max", [2, 2, 2])
    data = read(f"{header}\n{median}{rows}{below}")
    assert (data.counts == COUNTS).all() and data.reading.dropped == {"row of statistics": 3}


def test_texts_and_labels_under_two_keys(write):
    votes = LONG[["id", "annotator", "label"]].to_dict("records")
    path = write({"items": LONG[["id", "text"]][::3].to_dict("records"), "votes": votes})
    with pytest.raises(bs.UnclearReading) as caught:
        bs.load(path)
    assert any(reading.data.texts and is_right(reading.data) for reading in caught.value.readings)


def test_counts_beside_their_shares():
    counts = {name: COUNTS[:, n] for n, name in enumerate(CLASSES)}
    shares = {f"p_{name}": (column / 3).round(2) for name, column in counts.items()}
    assert is_right(bs.load(pd.DataFrame({"text": TEXTS} | counts | shares)))
