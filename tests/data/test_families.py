"""Edits of one text share a fold, and texts that are alike by their template do not."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.data.splits import Split
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store
from tests import sweeps
from tests.campaign import vendor

WORDS = sorted(set(" ".join(sum(bs.load("demo").texts.values(), ())).lower().split()))
WORDS = [word for word in WORDS if word.isalpha()]
SOURCE = np.arange(300) % 60


def originals(count, words=WORDS, length=8, seed=0):
    return np.random.default_rng(seed).choice(words, (count, length)).tolist()


def as_texts(sentences):
    return [" ".join(words) for words in sentences]


def edits(sentences, source=SOURCE, space=" ", seed=1):
    """Each text is its source's sentence with one word replaced by another sentence's."""
    rng, texts = np.random.default_rng(seed), []
    while len(texts) < len(source):
        words = list(sentences[source[len(texts)]])
        words[rng.integers(len(words))] = rng.choice(sentences[rng.integers(len(sentences))])
        if space.join(words) not in texts:
            texts.append(space.join(words))
    return tuple(texts)


def dataset(*columns, source=None, **details):
    """The labels are random, but the same for all items of one source."""
    size = len(columns[0])
    source = np.arange(size) if source is None else source
    counts = 3 * np.eye(2, dtype=int)[np.random.default_rng(2).integers(2, size=size)[source]]
    ids = tuple(f"item-{row:04}" for row in range(size))
    texts = {f"text{number}": tuple(column) for number, column in enumerate(columns)}
    return bs.Annotations.from_counts("edits", ids, texts, ("no", "yes"), counts, **details)


def share_kept_together(folds, source):
    return np.mean([len(set(folds[source == number])) == 1 for number in np.unique(source)])


EDITS = dataset(edits(originals(60)), source=SOURCE)


def test_advice_is_not_flattered_by_edits_of_a_text(tiny_model):
    """The labels say nothing about a new text, so half is the true accuracy."""
    advice = bs.advise(EDITS, 500, model=tiny_model)
    assert advice.now.low < 0.5 and advice.verdict == "no signal"
    assert any("near copies, in 60 families" in note for note in advice.notes)


def test_an_export_holds_out_whole_families(tiny_model, tmp_path):
    bs.advise(EDITS, 500, model=tiny_model, output=tmp_path / "job")
    exported = bs.Campaign(tmp_path / "job").export(tmp_path / "model")
    assert share_kept_together(np.isin(EDITS.ids, exported.ids), SOURCE) == 1
    assert "60 families" in exported.sentences[-1]


@pytest.mark.parametrize(
    ("letters", "word_length", "space"),
    [
        ([chr(0x4E00 + number) for number in range(800)], 2, ""),
        ([*map(chr, range(0x0E01, 0x0E2F)), *"\u0e34\u0e35\u0e38\u0e48"], 5, ""),
        ([*map(chr, range(0x0915, 0x0939)), *"\u093e\u093f\u0940\u0947"], 5, " "),
    ],
    ids=["chinese", "thai", "hindi"],
)
def test_families_are_found_in_other_scripts(letters, word_length, space):
    words = ["".join(word) for word in originals(500, letters, word_length)]
    split = Split(dataset(edits(originals(60, words), space=space)))
    assert share_kept_together(split.folds, SOURCE) == 1
    assert split.groups.max() + 1 == 60


def test_a_pair_is_an_edit_only_if_both_of_its_texts_are():
    passages = originals(60, length=30)
    questions = originals(300, seed=5)
    alike = Split(dataset(edits(passages), edits(questions)))
    assert share_kept_together(alike.folds, SOURCE) == 1
    assert Split(dataset(edits(passages), as_texts(questions))).groups.max() + 1 == 300


def test_row_order_and_ids_do_not_change_the_families():
    order = np.random.default_rng(0).permutation(len(EDITS))
    assert (Split(EDITS.take(order)).folds == Split(EDITS).folds[order]).all()
    renamed = Split(replace(EDITS.take(order), ids=EDITS.ids))
    assert share_kept_together(renamed.groups, SOURCE[order]) == 1


def form_tickets(count, seed=0):
    """Five long forms, each with a name, a number and a few words of the customer's."""
    forms = as_texts(originals(5, length=50, seed=seed))
    names = ["".join(name) for name in originals(count // 3, list("abcdefgh"), 6)]
    return [
        f"Customer: {names[row % len(names)]}. Order {10_000 + row}. {forms[row % 5]} Note: {note}"
        for row, note in enumerate(as_texts(originals(count, length=6, seed=seed + 1)))
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda: bs.load("demo"),
        lambda: bs.load("demo").take(range(150)),
        lambda: bs.load("demo-tickets"),
        lambda: dataset(vendor.items(3_000).text),
        lambda: dataset(form_tickets(300)),
        lambda: dataset(form_tickets(3_000)),
    ],
    ids=["demo", "small-demo", "tickets", "few-words", "form", "large-form"],
)
def test_templated_texts_are_no_families(make):
    data = make()
    assert Split(data).groups.max() + 1 == len(data)


def test_a_chain_of_edits_does_not_become_one_group():
    [words] = originals(1, [f"w{number}" for number in range(5_000)], 1_020)
    data = dataset([" ".join(words[start : start + 20]) for start in range(1_000)])
    assert np.bincount(Split(data).groups).max() <= 100


def test_families_do_not_chain_the_datas_own_groups(tiny_model):
    writers = tuple(str(writer) for writer in np.random.default_rng(0).integers(12, size=300))
    data = replace(EDITS, groups=writers)
    assert Split(data).groups.max() + 1 == 12
    notes = bs.advise(data, 500, model=tiny_model).notes
    assert any(note.startswith("Warning") and "--group-by" in note for note in notes)


@pytest.mark.parametrize(("test_items", "trainable"), [(10, 250), (60, 240)])
def test_the_families_of_test_items_are_left_out_unless_nothing_remains(test_items, trainable):
    drawn = ("test",) * test_items + ("random",) * (300 - test_items)
    assert Split(replace(EDITS, drawn=drawn)).trainable.sum() == trainable


def test_real_revisions_share_a_fold_with_their_original(real_data):
    folder = real_data / "counterfactual"
    parts = [
        pd.read_csv(folder / part / "train.tsv", sep="\t", nrows=rows)
        for part, rows in [("original", 100), ("revised_premise", 200), ("revised_hypothesis", 200)]
    ]
    table = pd.concat(parts)
    folds = Split(dataset(table.sentence1, table.sentence2)).folds
    assert np.mean(folds[100:] == folds[np.tile(np.arange(200) // 2, 2)]) > 0.8


def test_real_tweets_do_not_collapse(real_data):
    sizes = np.bincount(Split(bs.load(real_data / "large/md_agreement.jsonl.gz")).groups)
    assert sizes.max() < 50 and len(sizes) > 0.98 * sizes.sum()


def sweep(model, folder, data):
    keys = {"k": 1, "seeds": 1, "strategies": "distribution"}
    config = sweeps.config(model, folder / "out", data=data, sweep=keys)
    result = sweeps.finished(config)
    [purchase] = Plan.load(Store(str(folder / "out"))).purchases.values()
    return result.summary["fits"]["trained"], share_kept_together(purchase.roles, SOURCE)


@pytest.mark.parametrize("record", ["whole", "lost"])
def test_a_new_sweep_keeps_families_together_and_resumes(tiny_model, tmp_path, record):
    assert sweep(tiny_model, tmp_path, EDITS) == (1, 1)
    if record == "lost":
        (tmp_path / "out" / "folds.json").unlink()
    assert sweep(tiny_model, tmp_path, EDITS) == (0, 1)
    assert sweep(tiny_model, tmp_path, EDITS) == (0, 1)


@pytest.mark.parametrize("splits", [None, ("test",) * 10 + ("dev",) * 30 + ("train",) * 260])
def test_a_stored_sweep_keeps_folds_that_divide_families_until_its_texts_change(
    tiny_model, tmp_path, splits, capsys
):
    data = replace(EDITS, splits=splits)
    _, kept_together = sweep(tiny_model, tmp_path, replace(data, uses_families=False))
    record = tmp_path / "out" / "folds.json"
    folds = json.loads(record.read_text())["folds_by_holdout"]
    record.write_text(json.dumps({"folds_by_holdout": folds}))
    for _ in range(2):
        assert sweep(tiny_model, tmp_path, data) == (0, kept_together)
        assert "that the split divides" in capsys.readouterr().err
    changed = replace(data, texts={"text0": (*data.texts["text0"][:-1], "a new text")})
    assert sweep(tiny_model, tmp_path, changed)[0] == 1
    assert "Each family stays" in capsys.readouterr().err
