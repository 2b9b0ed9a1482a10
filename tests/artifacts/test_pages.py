"""Simulated workers fill in the pages in a real browser. Nothing leaves the browser."""

import json
import random
import re
from urllib.parse import parse_qsl

import pytest

import budgetsweep as bs
from budgetsweep.scoring.cues import split_words
from tests.artifacts.simulated import NLI, assignment, cli, hits, save_batch

pytestmark = pytest.mark.slow

SITE = "http://127.0.0.1:8999"
HOSTILE = [
    "</p></fieldset><script>document.title = 'ran'</script>"
    "<img src=x onerror=\"document.title = 'ran'\">",
    "=cmd|' /C calc'!A0 &amp; &#60; ${premise_id_1} {{ 1 + 1 }} `\\`",
    "two  spaces\nand a line 😀 שלום",
]


class Turk:
    """This stands in for MTurk: it pastes a HIT's cells into the layout, and takes the post."""

    def __init__(self, browser):
        self.page = browser.new_page()
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.route("**/*", self._answer)

    def open(self, folder, hit, wrap=True):
        layout = re.sub(
            r"\$\{(\w+)\}", lambda match: hit[match[1]], (folder / "mturk.html").read_text()
        )
        form = f'<form method="post" action="/mturk/externalSubmit" novalidate>{layout}</form>'
        self._html = "<!doctype html>" + (form if wrap else layout)
        self.posted = None
        self.page.goto(f"{SITE}/hit?assignmentId=simulated&turkSubmitTo={SITE}")

    def submit(self):
        with self.page.expect_navigation():
            self.page.click("#submitButton")
        return self.posted

    def refuses(self):
        self.page.click("#submitButton")
        self.page.wait_for_timeout(100)
        return self.posted is None

    def _answer(self, route):
        if route.request.url == f"{SITE}/mturk/externalSubmit":
            self.posted = dict(parse_qsl(route.request.post_data))
        route.fulfill(body="Thanks" if self.posted else self._html, content_type="text/html")


@pytest.fixture
def turk(browser):
    turk = Turk(browser)
    yield turk
    turk.page.close()
    assert not turk.errors


@pytest.mark.parametrize("wrap", [True, False])
def test_the_page_shows_any_premise_as_text_and_insists_on_its_word(tmp_path, turk, wrap):
    task = bs.artifacts.tasks([*HOSTILE, "Last"], tmp_path, baseline="demo", per_hit=3)
    turk.open(tmp_path, hits(tmp_path)[0], wrap)
    assert turk.page.locator(".given").all_inner_texts() == HOSTILE and turk.page.title() == ""

    turk.open(tmp_path, hits(tmp_path)[1], wrap)
    boxes = turk.page.locator("input[type=text]").all()
    for box, (name, words) in zip(boxes, task.constraints.items(), strict=True):
        box.fill(f"Simulated {name}: “{words[-1].upper()}”.")
    good = boxes[0].input_value()
    word = task.constraints["entailment"][0]
    for bad in ("", "No such thing.", f"A {word}ish thing.", f"{word}!"):
        boxes[0].fill(bad)
        assert turk.refuses() and turk.page.locator(".fault").first.inner_text()
    boxes[0].fill(good)
    posted = turk.submit()
    assert posted["sentence_1_1"] == good and (wrap or posted["assignmentId"] == "simulated")


def test_the_plugin_splits_words_as_python_does_and_refuses(tmp_path, turk):
    task = bs.artifacts.tasks(["A premise"], tmp_path, baseline="demo")
    turk.page.evaluate(
        "() => { window.Htx = {showModal() {}};"
        "window.LSI = {task: {data: {premise_1: 'A premise'}}, on: (_, f) => window.allows = f} }"
    )
    turk.page.add_script_tag(path=tmp_path / "label-studio.js")
    text = "Isn’t 'it' rock'n'roll'' İSTANBUL ΟΔΟΣ Straße cafe\u0301 नहीं x_y 3.5 ½ e-mail 😀 ＡＢ"
    assert turk.page.evaluate("text => wordsIn(text)", text) == split_words(text)

    def allows(sentences):
        results = [
            {"from_name": {"name": f"sentence_1_{n}"}, "value": {"text": [s]}}
            for n, s in enumerate(sentences, 1)
        ]
        return turk.page.evaluate("results => allows(null, {results})", results)

    good = [f"{words[0]} {name}" for name, words in task.constraints.items()]
    assert allows(good) and not allows([*good[:2], "Something else"]) and not allows(good[:2])


def test_the_whole_loop_on_simulated_submissions(tmp_path, turk):
    rng = random.Random(0)
    truth = {}
    habits = dict(zip(NLI, ("outside", "tall", "sleeping"), strict=True))

    def collect(name, seconds, *flags):
        """Simulated writers fall back on one word per class, unless they are given others."""
        folder = tmp_path / name
        assert (
            cli("tasks", "demo", "--sample", 12, "--per-hit", 12, "-o", folder, *flags).exit_code
            == 0
        )
        [hit] = hits(folder)
        written = []
        for writer in range(2):
            turk.open(folder, hit)
            required = turk.page.locator("label strong").all_inner_texts()
            for number, box in enumerate(turk.page.locator("input[type=text]").all()):
                label = NLI[number % 3]
                word = rng.choice(required[number].split(", ")) if required else habits[label]
                sentence = f"Simulated {word} w{rng.randrange(10**9)}."
                box.fill(sentence)
                truth[sentence] = label
            written.append(assignment(hit, turk.submit(), f"simulated-w{writer}", seconds + writer))
        batch = save_batch(tmp_path / f"{name}-simulated-written.csv", written)
        cli("validate", folder, batch, "--per-hit", 72)
        [hit] = hits(folder / "validation")
        turk.open(folder / "validation", hit)
        assert turk.refuses()
        shown = turk.page.locator(".given").all_inner_texts()[1::2]
        labels = ["none of these", *(truth[sentence] for sentence in shown[1:])]
        turk.page.evaluate(
            """labels => labels.forEach((label, n) =>
                document.querySelector(`[name=label_${n + 1}][value="${label}"]`).click())""",
            labels,
        )
        answers = turk.submit()
        votes = [assignment(hit, answers, f"simulated-v{n}") for n in range(3)]
        votes = save_batch(tmp_path / f"{name}-simulated-votes.csv", votes)
        summary = json.loads(cli("validate", folder, batch, "--votes", votes, "--json").stdout)
        assert summary["valid"] == 71 and summary["removed"] == {"majority for no class": 1}
        return folder / "dataset.jsonl"

    free = collect("free", 360, "--condition", "baseline")
    vocabulary = json.loads(cli("words", free, "--choose-from", 2, "--json").stdout)
    assert vocabulary["cues"]["contradiction"][0] == "sleeping"
    assert set(vocabulary["constraints"]["contradiction"]) == {"outside", "tall"}
    bound = collect("bound", 720, "--baseline", free, "--choose-from", 2)

    out = tmp_path / "gap"
    result = json.loads(
        cli("gap", free, bound, "--model", "tfidf", "--repeats", 10, "-o", out, "--json").stdout
    )
    gaps = {
        cell["train"]: cell["accuracy_gap"]
        for cell in result["gaps"]
        if cell["train"] == cell["test"]
    }
    assert gaps["free"] > 60 and gaps["bound"] < 35
    assert [entry["seconds_per_item"] for entry in result["datasets"]] == pytest.approx(
        [721 / 72, 1441 / 72]
    )
    assert result["tests"][-1]["metric"] == "seconds_per_item"
    assert (out / "figures/task-time.png").exists()
