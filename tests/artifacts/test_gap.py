"""These tests measure gaps with TF-IDF, and check the statistics against references."""

import json
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import budgetsweep as bs
from budgetsweep.artifacts import scores
from budgetsweep.artifacts.corpus import build_corpus
from budgetsweep.artifacts.splitting import GroupSplitter
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.tfidf import TfIdf
from tests.artifacts.simulated import NLI, PLANTED_WORD, cli, pairs, synthetic


def gap(*data, repeats=10, **options):
    return bs.artifacts.gap(*data, model="tfidf", repeats=repeats, **options)


def test_the_demo_gives_its_planted_word_away():
    result = gap("demo")
    assert result.gaps.accuracy_gap_low[0] > result.gaps.majority_accuracy_gap[0]
    assert result.gaps.v_information_bits[0] > 0.2
    given_away = result.pvi[result.pvi.label == "contradiction"].text[:10]
    assert all(PLANTED_WORD in text for text in given_away)


def test_shuffled_labels_leave_no_gap():
    data = synthetic(premises=300, cue=0.7)
    assert gap(data).gaps.accuracy_gap[0] > 40
    shuffled = data.with_counts(np.random.default_rng(0).permutation(data.counts))
    [cell] = gap(shuffled, repeats=20).to_json()["gaps"]
    for metric in ("accuracy_gap", "f1_gap"):
        assert cell[f"{metric}_low"] < 0 < cell[f"{metric}_high"] and abs(cell[metric]) < 4


def test_skew_is_not_taken_for_an_artifact():
    data = synthetic(premises=200)
    data = data.take(np.flatnonzero((data.counts[:, 0] == 1) | (np.arange(len(data)) % 4 == 0)))
    result = gap(data)
    assert result.gaps.majority_accuracy_gap[0] == pytest.approx(100 / 3, abs=5)
    assert result.gaps.accuracy_gap[0] < result.gaps.majority_accuracy_gap[0] + 1
    assert "skewed" in result.notes[0]


def test_chance_is_what_uniform_guessing_scores_with_skew_and_ties():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(4, [0.6, 0.3, 0.1], 200_000)
    gold = (counts + rng.random(counts.shape) / 2).argmax(axis=1)
    guessing = scores.score_against_chance(rng.integers(3, size=len(gold)), counts, gold)
    assert guessing["accuracy"] > 37
    assert [guessing["accuracy_gap"], guessing["f1_gap"]] == pytest.approx([0, 0], abs=0.3)


def test_f1_is_over_the_classes_that_occur():
    gold = np.array([0, 0, 1, 1, 1])
    predicted = np.array([0, 2, 1, 1, 0])
    expected = 100 * f1_score(gold, predicted, labels=[0, 1], average="macro")
    assert scores.score_against_chance(predicted, np.eye(3)[gold], gold)[
        "macro_f1"
    ] == pytest.approx(expected)


def test_the_t_tests_match_scipy():
    first, second = np.random.default_rng(0).normal([[1], [0]], [[1], [3]], (2, 100))
    plain = scores.pooled_t_test(first, second)
    expected = stats.ttest_ind(first, second)
    assert [plain["t"], plain["p"], plain["df"]] == pytest.approx([*expected, 198])
    # Nadeau and Bengio's factor for 100 splits of 80:20 is 1/100 + 1/4, or 26 times the plain one.
    corrected = scores.corrected_t_test(first, second, (0.2, 0.2))
    assert corrected["corrected_t"] == pytest.approx(expected.statistic / 26**0.5)
    assert corrected["corrected_df"] == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False).df
    )


def test_items_that_share_a_text_share_a_side():
    data = synthetic()
    twins = [
        (f"other {n}", text.upper(), "neutral") for n, text in enumerate(data.texts["hypothesis"])
    ]
    data = pairs(
        [
            *zip(*data.texts.values(), [NLI[n] for n in data.counts.argmax(axis=1)], strict=True),
            *twins,
        ]
    )
    items = pd.DataFrame(data.texts, index=data.ids).map(str.lower)
    for group_hidden in (True, False):
        result = gap(data, repeats=1, train_size=200, group_hidden=group_hidden)
        tested = items.loc[result.pvi.id]
        others = items.drop(result.pvi.id)
        assert result.gaps.train_items[0] == 200 and len(tested) == pytest.approx(120, abs=3)
        assert set(tested.hypothesis).isdisjoint(others.hypothesis)
        assert set(tested.premise).isdisjoint(others.premise) == group_hidden


def test_tfidf_learns_from_the_training_part_alone():
    data = synthetic(cue=0.3)
    corpus = build_corpus([data], None, group_hidden=True)
    splitter = GroupSplitter(corpus, corpus.parts[0], seed=0)
    train_rows = splitter.split(0).train_rows
    texts = np.array(data.texts["hypothesis"])
    vectorizer = TfidfVectorizer(ngram_range=(1, 2)).fit(texts[train_rows])
    model = LogisticRegression(tol=1e-8).fit(
        vectorizer.transform(texts[train_rows]), corpus.gold[train_rows]
    )
    fit = Fit(train_rows, np.eye(3)[corpus.gold[train_rows]], np.arange(len(data)))
    [logits] = TfIdf(corpus.to_annotations(splitter.groups)).fit([fit])
    assert logits.held_logits[0] == pytest.approx(
        model.predict_log_proba(vectorizer.transform(texts)), abs=0.02
    )


def test_a_on_b_removes_and_counts_the_overlap_at_equal_training_size():
    small = synthetic("small", 50, cue=1)
    other = synthetic("other", 100, cue=1, seed=1)
    rows = [
        (premise, hypothesis, NLI[label])
        for data in (small, other)
        for premise, hypothesis, label in zip(
            *data.texts.values(), data.counts.argmax(axis=1), strict=True
        )
    ]
    both = pairs(rows, "both")
    both = replace(both, classes=both.classes[::-1]).with_counts(both.counts[:, ::-1])
    result = gap(small, both, repeats=3)
    cells = result.gaps.set_index(["train", "test"])
    assert set(cells.train_items) == {120}
    assert cells.loc["small", "both"][["overlap_removed", "test_items"]].tolist() == [120, 330]
    assert cells.accuracy.min() > 90  # so classes were matched by name
    assert set(gap(small, both, repeats=2, train_size="all").gaps.train_items) == {120, 360}


def test_a_test_set_that_lies_inside_training_has_no_gap():
    data = synthetic("whole", cue=1)
    numbers = [int(premise.split()[1]) for premise in data.texts["premise"]]
    whole = replace(data, splits=tuple("train" if n < 80 else "test" for n in numbers))
    inside = replace(data.take(np.flatnonzero(np.array(numbers) < 40)), name="inside")
    result = gap(whole, inside, repeats=2, train_size="all").to_json()
    assert result["gaps"][1]["accuracy_gap"] is None and result["gaps"][1]["overlap_removed"] == 120
    assert not result["tests"] and any("none was tested" in note for note in result["notes"])


def test_row_order_changes_nothing():
    data = synthetic(cue=0.3)
    assert gap(data.take(range(299, -1, -1)), repeats=2).to_json() == gap(data, repeats=2).to_json()


def test_any_field_and_any_script():
    rng = random.Random(0)
    rows = [
        (
            "".join(rng.choices("山水火木金土日月人口", k=8)) + "是否"[n % 2],
            f"text {n}",
            "ab"[n % 2],
        )
        for n in range(200)
    ]
    assert gap(pairs(rows), field="1", repeats=2).gaps.accuracy[0] > 90
    assert gap(pairs(rows), repeats=2).gaps.accuracy[0] < 60


def test_options_of_a_multiple_choice_task():
    rng = random.Random(0)
    right = [rng.randrange(3) for _ in range(200)]
    options = {
        name: tuple(f"w{rng.random()} {'surely' if n == k else 'never'}" for k in right)
        for n, name in enumerate("abc")
    }
    ids = tuple(map(str, range(200)))
    counts = np.eye(3, dtype=int)[right]
    data = bs.Annotations.from_counts(
        "choice", ids, {"story": ids, **options}, ("1", "2", "3"), counts, choices=tuple("abc")
    )
    assert gap(data, repeats=2).gaps.accuracy[0] == 100
    assert bs.artifacts.words(data).cues["right option"][0] == "surely"


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([synthetic(premises=4)], {}, "--no-group-hidden"),
        ([synthetic(premises=5)], {}, "at least 16"),
        ([synthetic(), synthetic()], {}, "Two datasets are called"),
        ([synthetic(), replace(synthetic("b"), classes=("x", "y", "z"))], {}, "label_map"),
        ([synthetic()], {"train_size": 241}, "240 that synthetic allows"),
        ([synthetic()], {"seconds": {"syntetic": 3}}, 'Did you mean "synthetic"'),
        ([synthetic()], {"finetune": True}, "cannot be fine-tuned"),
    ],
)
def test_bad_input_is_explained(data, options, message):
    with pytest.raises(bs.InputError, match=message):
        gap(*data, **options)


def test_the_command_writes_its_report(tmp_path):
    for name, cue in (("free", 0.8), ("bound", 0.0)):
        data = synthetic(cue=cue, seed=len(name))
        frame = pd.DataFrame(data.texts).assign(label=[NLI[n] for n in data.counts.argmax(axis=1)])
        (tmp_path / name).mkdir()
        frame.assign(hypothesis="<b>" + frame.hypothesis).to_csv(
            tmp_path / name / "train.csv", index=False
        )
    files = [tmp_path / name / "train.csv" for name in ("free", "bound")]
    out = tmp_path / "out"
    words = ("gap", *files, "--model", "tfidf", "--repeats", 5, "-o", out)
    assert (
        "Accuracy gap of A on B"
        in cli(*words, "--seconds", "free=30", "--seconds", "bound=70").stdout
    )
    assert (out / "figures/task-time.png").exists() and (out / "figures/gaps.pdf").exists()
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page
    result = json.loads(cli(*words, "--json").stdout)
    assert result == json.loads((out / "gaps.json").read_text())
    assert [(cell["train"], cell["test"]) for cell in result["gaps"]][:2] == [
        ("free", "free"),
        ("free", "bound"),
    ]
    assert result["tests"][0]["difference"] > 30 and result["tests"][0]["corrected_p"] < 0.01
    assert not (out / "figures/task-time.png").exists()
    (out / "gaps.json").unlink()
    assert "would be overwritten" in cli(*words).stderr


@pytest.mark.parametrize(
    ("name", "expected"), [("original", 50.0), ("revised_hypothesis", 42.8), ("all_combined", 36.9)]
)
def test_tfidf_on_the_counterfactual_sets(real_data, name, expected):
    result = gap(real_data / "counterfactual" / name / "*.tsv", split="file", repeats=None)
    assert result.gaps.accuracy[0] == pytest.approx(expected, abs=1.5) and len(result.repeats) == 1


def test_tfidf_from_snli_train_to_test(real_data):
    train = bs.load(real_data / "snli/train_sample.csv")
    test = bs.load(real_data / "snli/snli_1.0_test.jsonl.gz", label="gold_label")
    cells = gap(train, test, repeats=1, train_size="all").gaps
    assert cells.accuracy[1] == pytest.approx(59.5, abs=1.5)
