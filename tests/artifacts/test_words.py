"""These tests check the PMI of words, the cues and the constraint words."""

import json
from math import inf, log2

import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.scoring.cues import lacks_spaces, split_words
from tests.artifacts.simulated import PLANTED_WORD, cli, pairs


def one_word_items(**uses):
    """Make a dataset in which each word of a class's text is one of its hypotheses."""
    rows = [(word, label) for label, text in uses.items() for word in text.split()]
    return pairs([(f"premise {n}", word, label) for n, (word, label) in enumerate(rows)])


def test_pmi_matches_a_table_worked_out_by_hand():
    #         a  b  all
    #   cat   3  1   4
    #   dog   1  3   4
    #   owl   0  2   2
    #   all   4  6  10
    data = pairs(
        [("1", "Cat cat, dog.", "a"), ("2", "CAT!", "a"), ("3", "dog dog dog cat owl owl", "b")]
    )
    table = bs.artifacts.words(data).table.set_index(["word", "class"])
    assert table["count"].tolist() == [3, 1, 1, 3, 0, 2]
    assert table.pmi_bits.tolist() == pytest.approx(
        [log2(30 / 16), log2(10 / 24), log2(10 / 16), log2(30 / 24), -inf, log2(20 / 12)]
    )


def test_constraints_are_the_lowest_pmi_among_words_used_more_than_ten_times():
    data = one_word_items(
        a="owl " * 12 + "cat " + "fox " * 30,
        b="ten " * 10
        + "yak " * 11
        + "elk " * 11
        + "bee " * 11
        + "dog " * 13
        + "cat " * 40
        + "the " * 50,
    )
    result = bs.artifacts.words(data, choose_from={"a": 9})
    assert result.constraints == {"a": ["dog", "bee", "elk", "yak", "cat"], "b": ["fox"]}
    assert "a has 5 of 9" in result.notes[0]
    assert bs.artifacts.words(data, stop_words=[]).constraints["a"] == ["the"]


def test_rare_words_do_not_lead_in_a_rare_class():
    data = one_word_items(
        rare="once " + "cue " * 20 + "filler " * 10, common="cue " * 40 + "filler " * 900
    )
    assert bs.artifacts.words(data).cues["rare"][0] == "cue"


def test_the_planted_word_is_found(tmp_path):
    result = json.loads(cli("words", "demo", "--json", "--choose-from", 5).stdout)
    assert result["cues"]["contradiction"][0] == PLANTED_WORD
    assert [len(words) for words in result["constraints"].values()] == [5, 5, 5]
    shown = cli("words", "demo", "-o", tmp_path / "pmi.csv").stdout
    assert PLANTED_WORD in shown and "(synthetic)" in shown
    assert (pd.read_csv(tmp_path / "pmi.csv").word == PLANTED_WORD).sum() == 3
    assert cli("words", "demo", "-o", tmp_path / "pmi.csv").exit_code == 2


def test_snli_has_its_known_cues(real_data):
    cues = bs.artifacts.words(real_data / "snli/snli_1.0_test.jsonl.gz").cues
    assert {"sleeping", "nobody", "cat"} <= set(cues["contradiction"])
    assert {"outdoors", "outside"} <= set(cues["entailment"])
    assert "tall" in cues["neutral"]


def test_no_word_is_frequent_enough():
    result = bs.artifacts.words(one_word_items(a="cat cat", b="dog"))
    assert result.constraints == {"a": [], "b": []} and result.cues == {"a": ["cat"], "b": ["dog"]}
    assert "No word is frequent enough" in result.notes[0] and "has 2" in result.notes[0]
    json.dumps(bs.artifacts.words(one_word_items(a="cat", b="cat")).to_json(), allow_nan=False)


def test_words_keep_their_marks_and_apostrophes():
    assert split_words("“Isn’t” the cafe\u0301 open_now? 'नहीं'") == [
        "isn't",
        "the",
        "café",
        "open",
        "now",
        "नहीं",
    ]


def test_a_script_without_spaces_is_refused_until_it_is_segmented():
    with pytest.raises(bs.InputError, match="without spaces"):
        bs.artifacts.words(
            pairs([("1", "男人在睡觉。", "a"), ("2", "ผู้ชายกำลังนอนหลับ อยู่บนเตียงนอน", "b")])
        )
    assert not lacks_spaces(["男人 在 睡觉 。", "女人 在 外面"])
    assert not lacks_spaces(["남자가 자고 있다", "Yes"])


def test_a_mistyped_class_or_field_is_named():
    assert 'Did you mean "neutral"' in cli("words", "demo", "--choose-from", "nutral=2").stderr
    assert "premise, hypothesis" in cli("words", "demo", "--field", "claim").stderr
    assert cli("words", "demo", "--choose-from", "many").exit_code == 2
