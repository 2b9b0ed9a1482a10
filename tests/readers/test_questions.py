"""An unclear file leads to a question whose answers were tried, and an odd result to a stop."""

import os
import pty
import subprocess

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from tests import sweeps
from tests.campaign.vendor import cli
from tests.readers.parcels import ANSWERS, CLASSES, COUNTS, LONG, PEOPLE, TEXTS, WIDE, is_right
from tests.readers.votes import inspected, offered

RATINGS = pd.DataFrame({"text": TEXTS} | {name: ANSWERS[:, n] + 1 for n, name in enumerate(PEOPLE)})
"""Its numbers could be counts or ratings."""


def question(table, **options):
    with pytest.raises(bs.UnclearReading) as caught:
        bs.load(table, **options)
    return caught.value


def test_a_question_shows_each_readings_counts_an_item_and_the_options(write):
    path = write(RATINGS.to_csv(index=False))
    error = question(path)
    first = error.readings[0]
    assert first.options == {"layout": "wide", "label": PEOPLE}
    assert (bs.load(path, **first.options).counts == COUNTS).all()
    assert "1. 60 items with 180 labels from 3 annotators (α" in str(error)
    assert f'"{TEXTS[0][:40]}' in str(error) and f"2 ({COUNTS[:, 1].sum()})" in str(error)
    assert all(reading.options.get("layout") != "counts" for reading in error.readings)


def test_offered_options_survive_a_shell_whatever_the_columns_are_called(write):
    path = write(RATINGS.set_axis(["text", "a, b", "c'd $x", 'e"f'], axis=1).to_csv(index=False))
    answers = offered(inspected(path))
    assert len(answers) > 3 and not any(inspected(path, *words).exit_code for words in answers)


@pytest.mark.parametrize(("typed", "status"), [("1", 0), ("0", 2)])
def test_in_a_terminal_the_user_picks_a_reading(write, typed, status):
    ours, theirs = pty.openpty()
    command = [*sweeps.COMMAND, "inspect", write(RATINGS.to_csv(index=False)), "--layout", "counts"]
    os.write(ours, f"{typed}\n".encode())
    done = subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True)
    screen = os.read(ours, 2**16).decode()
    assert (done.returncode, "--layout wide --label ada,ben,cy" in screen) == (status, True)
    assert ("180 from 3 annotators" in done.stdout) == (not status)


UNRELATED = np.random.default_rng(1).permuted(ANSWERS, axis=0)
FORM = pd.DataFrame(CLASSES[ANSWERS], columns=TEXTS[:3]).assign(Timestamp="today")
ODD_RESULTS = {
    "no more than by chance": WIDE.assign(
        **{f"rater{n + 1}": CLASSES[UNRELATED[:, n]] for n in range(3)}
    ),
    "only 3 items": FORM,
    "most of them on one item": LONG.assign(label=[f"kind {n * n % 251}" for n in range(180)]),
}


@pytest.mark.parametrize("words", ODD_RESULTS)
def test_an_odd_result_stops_until_it_is_accepted(words):
    assert words in str(question(ODD_RESULTS[words]))
    assert bs.load(ODD_RESULTS[words], accept=True).counts.sum() == 180


def test_named_people_may_disagree():
    assert len(bs.load(LONG.assign(label=CLASSES[UNRELATED].ravel()))) == 60


@pytest.mark.parametrize("labels", [CLASSES[ANSWERS], ANSWERS + 1])
def test_a_number_out_of_place_is_no_class(labels):
    table = LONG.assign(label=labels.ravel().astype(str))
    table = pd.concat([table[:9], table[:1].assign(annotator="dee", label="47"), table[9:]])
    first, second = question(table).readings
    assert first.options == {"label_map": {"47": None}}
    assert (first.data.counts == COUNTS).all() and "47" in second.data.classes


def test_someone_who_always_gives_the_majority_is_asked_about():
    majority = CLASSES[COUNTS.argmax(axis=1)]
    long = pd.concat([LONG, LONG[::3].assign(annotator="dee", label=majority)])
    for table in (long, WIDE.assign(rater4=majority)):
        error = question(table)
        assert "never differs" in str(error) and is_right(error.readings[0].data)
        assert error.readings[1].data.counts.sum() == 240


def test_a_second_text_is_asked_about_and_every_unused_column_is_named(write):
    asked = [f"Was parcel number {n} left at the door?" for n in range(60)]
    table = WIDE.assign(question=asked, shop="north", empty="")
    texts = [reading.options["text"] for reading in question(table).readings]
    assert texts == [["text"], ["question"], ["text", "question"]]
    shown = cli("inspect", write(table.to_csv(index=False)), "--text", "text").stdout
    assert "not used          question, shop\n" in shown


def test_a_second_question_is_asked_about_unless_a_name_says_which_is_the_label():
    table = LONG.assign(urgency=np.where(np.roll(ANSWERS, 7, axis=0).ravel() == 0, "now", "later"))
    assert is_right(bs.load(table))
    readings = question(table.rename(columns={"label": "sentiment"})).readings
    assert [reading.options for reading in readings] == [
        {"label": ["sentiment"]},
        {"label": ["urgency"]},
    ]


def test_a_table_with_texts_or_short_headings_is_no_survey():
    headings = ["content", *(f"Label {n} ({name})" for n, name in enumerate(PEOPLE))]
    table = WIDE.set_axis(headings, axis=1).assign(user=[f"buyer{n}" for n in range(60)])
    assert is_right(bs.load(table.assign(Timestamp="today")))
    words = pd.DataFrame(CLASSES[ANSWERS.T], columns=[f"q{n}x" for n in range(60)]).assign(
        rater=PEOPLE
    )
    [survey] = [one for one in question(words).readings if one.options == {"layout": "survey"}]
    assert (survey.data.counts == COUNTS).all()


def test_a_sweep_keeps_the_reading_that_its_output_was_made_with(tiny_model, tmp_path, write):
    path = str(write(WIDE.assign(resolved=CLASSES[COUNTS.argmax(axis=1)]).to_csv(index=False)))
    settings = {"sweep": {"k": 1, "seeds": 1}, "models": {"path": str(tiny_model), "head": "new"}}
    plain = sweeps.config(tiny_model, tmp_path / "out", data=path, **settings)
    with pytest.raises(bs.UnclearReading):
        sweeps.train_here(plain)
    told = {"path": path, "label": "rater*"}
    assert sweeps.train_here(sweeps.config(tiny_model, tmp_path / "out", data=told, **settings))
    bs.run(sweeps.config(tiny_model, tmp_path / "out", data=told, **settings), publish=False)
    assert not sweeps.train_here(plain)


def test_columns_that_are_named_unlike_the_annotators_are_asked_about():
    table = WIDE.set_axis(["text", "Kodierer A", "Kodierer B", "Kodierer C"], axis=1)
    assert is_right(bs.load(table))
    assert is_right(question(table.assign(Vorschlag=CLASSES[UNRELATED[:, 0]])).readings[0].data)


TICKS = (
    np.random.default_rng(3).random((60, 1, 4)) + np.random.default_rng(4).random((60, 2, 4)) / 3
    > 0.8
)
TAGS = np.array(["late again", "torn at the side", "wet through", "left next door"])


def test_joined_tags_are_no_texts_and_an_empty_cell_is_asked_about():
    cells = {
        f"Themes ({p})": ["; ".join(TAGS[row]) for row in TICKS[:, n]] for n, p in enumerate("AB")
    }
    gaps, no_ticks = question(pd.DataFrame({"What happened?": TEXTS} | cells)).readings[:2]
    assert (gaps.data.counts.sum(), no_ticks.data.counts.sum()) == (TICKS.any(axis=2).sum(), 120)
    assert gaps.data.tallies[:, 1::2].sum() == TICKS.sum()


def test_a_column_without_a_tick_is_asked_about():
    table = pd.DataFrame(TICKS.reshape(120, 4), columns=TAGS).assign(unclear=False)
    table = table.assign(text=np.repeat(TEXTS, 2), rater=["ada", "ben"] * 60)
    without, kept = (reading.data.tags for reading in question(table).readings)
    assert (without, kept) == (tuple(TAGS), (*TAGS, "unclear"))


def test_the_votes_behind_a_single_label_are_offered():
    yes = COUNTS[:, 0]
    table = pd.DataFrame({"text": TEXTS, "rude_votes": yes, "total_votes": 3, "label": yes > 1})
    [votes] = [one.data for one in question(table).readings if "total" in one.options]
    assert (votes.counts[:, 1] == yes).all()


def test_the_columns_that_the_user_named_are_offered_first():
    first = question(RATINGS.assign(stars=ANSWERS[:, 0] + 1), label=PEOPLE).readings[0]
    assert first.options == {"label": PEOPLE, "layout": "wide"}


def test_intensities_in_words_are_offered_as_ticks():
    words = np.where(TICKS, np.where(TICKS[:, :1], "strong", "slight"), "none").reshape(120, 4)
    table = pd.DataFrame(words, columns=TAGS).assign(
        text=np.repeat(TEXTS, 2), rater=["a", "b"] * 60
    )
    for options in ({}, {"multi_label": True}):
        ticks = [one.data.tallies[:, 1::2].sum() for one in question(table, **options).readings]
        assert TICKS.sum() in ticks


def test_two_groups_of_columns_that_each_share_their_labels_are_asked_about():
    urgency = np.where(np.roll(ANSWERS, 7, axis=0) == 0, "now", "later")
    table = WIDE.set_axis(["text", *PEOPLE], axis=1)
    table = table.assign(**{f"urgency {n}": urgency[:, n % 3] for n in range(4)})
    assert any(is_right(reading.data) for reading in question(table).readings)
