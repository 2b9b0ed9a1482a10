import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.learners import encoders
from tests import tiny
from tests.campaign.vendor import cli

DEMO = bs.load("demo")


def save(data, name="pilot.csv"):
    counts = dict(zip(data.classes, data.counts.T, strict=True))
    pd.DataFrame({"id": data.ids, **data.texts, **counts}).to_csv(name, index=False)
    return name


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def telling():
    """Single texts in the tiny model's words, with simulated labels that follow the verb."""
    data, rng = tiny.task_data("single", 600), np.random.default_rng(0)
    verbs = rng.integers(3, size=600)
    words = np.array(["cycling", "cleaning", "writing"])[verbs]
    texts = tuple(
        f"{text} {word} {word}" for text, word in zip(data.texts["text"], words, strict=True)
    )
    counts = rng.multinomial(3, 0.1 + 0.7 * np.eye(3)[verbs])
    return replace(data, texts={"text": texts}).with_counts(counts)


def test_the_command_and_the_function_give_the_contracts_answer(telling, tiny_model, encoded):
    words = ["advise", save(telling), "--budget", 900, "--label-cost", 0.08, "--model", tiny_model]
    printed = json.loads(cli(*words, "--tolerance", 0, "--detect", 0.05, "--json").stdout)
    assert printed["verdict"] == "buy"
    assert {"metric", "noise_share", "now", "alternatives", "sentence", "notes"} < printed.keys()
    order, tests = printed["order"], printed["test_set"]
    assert order["cost"] + order["left"] + tests["cost"] == pytest.approx(900)
    assert order["gain"].keys() == order["expected"].keys() == {"estimate", "low", "high"}
    once = len(encoded)
    shuffled = bs.load("pilot.csv").take(np.random.default_rng(0).permutation(600))
    again = bs.advise(shuffled, 900, label_cost=0.08, model=tiny_model, tolerance=0, detect=0.05)
    assert (again.to_json(), len(encoded)) == (printed, once)


def test_a_test_set_is_sized_without_a_budget(telling, tiny_model):
    words = ["advise", save(telling), "--label-cost", 0.08, "--model", tiny_model]
    assert "with --budget" in cli(*words, status=2).stderr
    within = json.loads(cli(*words, "--detect", 0.05, "--budget", 900, "--json").stdout)["test_set"]
    shown = cli(*words, "--detect", 0.05, "--target", 0.99, "-o", "order").stdout
    assert shown.startswith("To tell apart two models") and "leaves" not in shown
    alone = json.loads(Path("order/order.json").read_text())
    assert (alone["verdict"], alone["order"], alone["test_set"]) == ("test set", None, within)
    assert alone["budget"] == pytest.approx(0.08 * within["items"] * within["labels_per_item"])
    pool = pd.DataFrame({"id": range(10_000, 13_000)}).assign(
        text=lambda new: "baker " + new.id.map(str)
    )
    placed = bs.next_round("order", pool=pool, accept=True)
    assert (len(placed.table), placed.cost) == (within["items"], pytest.approx(within["cost"]))


def test_the_bill_has_the_sentences_lines(telling, tiny_model):
    prices = ["--budget", 1_450, "--label-cost", 5, "--item-cost", 1, "--currency", "$"]
    limits = ["--available-items", 700, "--max-labels-per-item", 3, "--tolerance", 0]
    shown = cli("advise", save(telling), *prices, *limits, "--model", tiny_model).stdout
    assert shown.startswith("Buy 2 labels on each of 100 new items and 1 more on 70 of them")
    rows = [re.split(" {2,}", line.strip()) for line in shown.splitlines()]
    first = rows.index(["2 labels on each of 100 new items", "200", "$1,100"])
    assert rows[first + 1 : first + 3] == [["1 more on 70 of them", "70", "$350"], ["Left", "$0"]]


@pytest.mark.parametrize("task", ["pair", "choice"])
def test_pairs_and_multiple_choice_are_learnt(task, telling, tiny_model):
    texts = {"premise": DEMO.texts["premise"], "text": telling.texts["text"]}
    data = replace(telling, texts=texts)
    if task == "choice":
        right = telling.counts.argmax(axis=1)
        options = {
            name: tuple(np.where(right == n, "cycling cycling", "writing writing").tolist())
            for n, name in enumerate("abc")
        }
        data = replace(data, texts={"premise": texts["premise"], **options}, choices=tuple("abc"))
    advice = bs.advise(data, 10_000, model=tiny_model, detect=0.1)
    assert advice.verdict != "no signal" and advice.now.low > advice.majority_baseline


def test_the_default_encoder_follows_the_language_and_the_task(telling):
    german = ("Das ist nicht der Fall, und es ist ein Fehler in der Sache.",) * 600
    assert encoders.default_encoders(telling) == encoders.ENGLISH_MODELS
    assert encoders.default_encoders(DEMO) == encoders.PAIR_MODELS
    german = ("das ist ein Text und er ist nicht lang",) * len(telling)
    assert (
        encoders.default_encoders(replace(telling, texts={"t": german}))
        == encoders.MULTILINGUAL_MODELS
    )


def test_no_signal_gives_the_command_that_fine_tunes(telling, tiny_model):
    shuffled = telling.with_counts(np.random.default_rng(0).permutation(telling.counts))
    shown = cli("advise", save(shuffled), "--budget", 500, "--model", tiny_model).stdout
    assert shown.startswith("Buy no training labels yet")
    [command] = re.findall(r"`budgetsweep (init .*?)`", " ".join(shown.split()))
    cli(*command.split())


def test_the_report_keeps_text_as_text_and_replaces_only_its_own(telling, tiny_model):
    data = replace(telling, classes=("<script>", "b", "c"))
    words = ["advise", save(data), "--budget", 5_000, "--model", tiny_model, "--tolerance", 0]
    cli(*words, "-o", "out")
    cli(*words, "-o", "out", "--focus", "<script>")
    page = Path("out/report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "<img" in page
    assert json.loads(Path("out/order.json").read_text())["metric"] == "average_precision"
    Path("out/order.json").write_text("{}")
    Path("out/campaign.db").unlink()
    assert "would be overwritten" in cli(*words, "-o", "out", status=2).stderr


def test_a_pilot_too_small_is_refused_before_a_model_is_fetched(telling):
    words = ["--budget", 500, "--model", "/no/model"]
    assert "too small" in cli("advise", save(telling.take(range(40))), *words, status=2).stderr
    rare = telling.with_counts(telling.counts * [0, 1, 1] + [1, 2, 0])
    refused = cli("advise", save(rare), *words, "--focus", rare.classes[0], "--accept", status=2)
    assert "too small to judge" in refused.stderr


@pytest.mark.slow
def test_without_a_model_the_real_default_encoders_are_compared(telling, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    pilot = save(telling.take(range(250)))
    answer = json.loads(cli("advise", pilot, "--budget", 500, "--tolerance", 0, "--json").stdout)
    names = {Path(model["name"]).name for model in answer["models"]}
    assert names == {"e5-small-v2", "e5-base-v2"}
    assert answer["verdict"] == "buy" and answer["now"]["low"] > answer["majority_baseline"]


@pytest.mark.slow
def test_the_hate_speech_job_ends_in_one_order_and_a_second_one_adds_up(real_data):
    tweets = bs.load(real_data / "layouts/davidson_counts.csv")
    tweets = tweets.take(np.random.default_rng(0).permutation(len(tweets))[:1_600])
    words = ["--label-cost", 0.08, "--available-items", 26_000, "--focus", "hate_speech", "--json"]
    words += ["--model", "intfloat/e5-small-v2"]
    pilot = save(bs.simulate(tweets.take(range(1_000)), bs.Uniform(3)))
    first = json.loads(cli("advise", pilot, "--budget", 3_000, *words).stdout)
    assert '"hate_speech"' in first["sentence"]
    assert (first["order"]["new_items"], first["order"]["cost"]) == (25_000, 3_000)
    part = save(bs.simulate(tweets.take(range(1_000, 1_600)), bs.Uniform(1)), "delivery.csv")
    second = json.loads(cli("advise", pilot, part, "--budget", 3_000 - 48, *words).stdout)
    assert (second["owned_items"], second["owned_labels"]) == (1_600, 3_600)
    order = second["order"]
    assert order["new_items"] == 24_400
    assert 600 + order["new_labels"] + order["extra_labels"] == first["order"]["new_labels"]


def test_files_of_counts_may_differ_in_depth():
    data = replace(bs.load("demo"), classes=("red", "green", "blue"))
    files = [
        save(bs.simulate(data.take(range(50 * k, 50 * k + 50)), bs.Uniform(k)), f"{k}.csv")
        for k in (3, 1)
    ]
    assert sorted(bs.load(files).counts.sum(axis=1)) == [1] * 50 + [3] * 50
