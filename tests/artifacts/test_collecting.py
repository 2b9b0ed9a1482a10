"""These tests run `tasks` and `validate` on simulated submissions."""

import html
import json
import re
from xml.etree import ElementTree

import pandas as pd
import pytest

import budgetsweep as bs
from tests.artifacts.simulated import NLI, assignment, cli, hits, save_batch, save_export

PREMISES = ["A man, a plan.", "=1+1", "<b>Tom &amp; Jerry</b> ${task_id}\n😀"]


@pytest.fixture
def task(tmp_path):
    return bs.artifacts.tasks(PREMISES, tmp_path, baseline="demo", condition="single-word")


def sentences(task, *endings):
    """Make a page's answers: for each class, its required word and an ending."""
    return {
        f"sentence_1_{n}": f"{words[0].title()} {ending}"
        for n, (words, ending) in enumerate(zip(task.constraints.values(), endings, strict=True), 1)
    }


def test_conditions_and_choices_per_class(tmp_path):
    def sizes(name, *flags):
        assert cli("tasks", "demo", "-o", tmp_path / name, "--sample", 4, *flags).exit_code == 0
        task = json.loads((tmp_path / name / "task.json").read_text())
        return [len(words) for words in task["constraints"].values()], task["premises"]

    baseline, premises = sizes("a", "--condition", "baseline")
    assert baseline == [0, 0, 0] and len(premises) == 4
    assert sizes("b", "--baseline", "demo") == ([5, 5, 5], premises)
    flags = ("--baseline", "demo", "--condition", "single-word", "--choose-from", "entailment=3")
    assert sizes("c", *flags)[0] == [3, 1, 1]
    assert "--baseline" in cli("tasks", "demo", "-o", tmp_path / "d").stderr
    assert "another task" in cli("tasks", "demo", "-o", tmp_path / "a", *flags).stderr
    assert (
        "frequent enough"
        in cli("tasks", "demo", "-o", tmp_path / "d", *flags, "--min-count", 9999).stderr
    )


def test_premises_come_from_lines_or_a_column(tmp_path):
    (tmp_path / "p.txt").write_text('One, "two"\r\n\r\nThree\r\nThree\r\n')
    (tmp_path / "p.csv").write_text("n,caption\n1,One\n2,Two\n")
    task = bs.artifacts.tasks(tmp_path / "p.txt", tmp_path / "a", condition="baseline")
    assert list(task.premises.values()) == ['One, "two"', "Three"]
    with pytest.raises(bs.InputError, match="--premise-column"):
        bs.artifacts.tasks(tmp_path / "p.csv", tmp_path / "b", condition="baseline")
    task = bs.artifacts.tasks(
        tmp_path / "p.csv", tmp_path / "b", condition="baseline", premise_column="caption"
    )
    assert list(task.premises.values()) == ["One", "Two"]


def test_uploads_carry_the_premises_and_match_their_templates(tmp_path):
    meanings = {"yes": 'costs ${5} & <more> "now"', "no": "is free"}
    options = {"condition": "baseline", "classes": ["yes", "no"], "meanings": meanings}
    bs.artifacts.tasks(PREMISES, tmp_path, per_hit=2, **options)
    first, second = hits(tmp_path)
    cells = [first["premise_1"], first["premise_2"], second["premise_1"]]
    assert cells[0] == PREMISES[0] and list(map(html.unescape, cells)) == PREMISES
    assert not cells[1].startswith("=") and cells[2].isascii() and "${" not in cells[2]
    assert set(re.findall(r"\$\{(.*?)\}", (tmp_path / "mturk.html").read_text())) == set(first)

    tasks = json.loads((tmp_path / "label-studio.json").read_text())
    assert [task["data"]["premise_1"] for task in tasks] == PREMISES
    view = ElementTree.parse(tmp_path / "label-studio.xml").getroot()
    assert [tag.get("value") for tag in view if "$" in tag.get("value", "")] == ["$premise_1"]
    assert [box.get("name") for box in view.iter("TextArea")] == ["sentence_1_1", "sentence_1_2"]


def test_checks_votes_and_the_bill(tmp_path, task):
    one, two, three = hits(tmp_path)
    word = task.constraints["entailment"][0]
    bad = {
        "sentence_1_1": f"Un{word}ed things.",
        "sentence_1_2": " ",
        "sentence_1_3": task.constraints["contradiction"][0],
    }
    written = [
        assignment(one, sentences(task, "kept", "outvoted", "split"), "simulated-a", 100),
        assignment(one, sentences(task, "KEPT!", "nonsense", "unjudged"), "simulated-b", 200),
        assignment(two, bad | {"feedback": "Simulated remark"}, "simulated-a", 60),
        assignment(three, sentences(task, "x", "y", "z"), "simulated-c", 5, status="Rejected"),
    ]
    batch = save_batch(tmp_path / "written.csv", written)
    first = bs.artifacts.validate(tmp_path, [batch, batch])
    removed = {
        "rejected": 3,
        "duplicate": 1,
        "lacks its required word": 1,
        "empty": 1,
        "only the required word": 1,
    }
    assert (first["written"], first["passed_checks"], first["valid"]) == (12, 5, None)
    assert first["removed"] == removed and first["repeated_submissions"] == 4
    assert first["feedback"] == ["Simulated remark"] and not (tmp_path / "dataset.jsonl").exists()
    assert not re.search("|".join(NLI), (tmp_path / "validation/mturk.csv").read_text())

    entailment, neutral, contradiction = NLI
    opinions = {
        "kept": [entailment, entailment, neutral],
        "outvoted": [contradiction, contradiction, neutral],
        "split": [contradiction, contradiction, neutral, entailment],
        "nonsense": ["none of these"] * 3,
        "unjudged": [contradiction, contradiction],
    }
    votes = []
    for hit in hits(tmp_path / "validation"):
        ending = hit["hypothesis_1"].split()[-1]
        labels = {f"simulated-{n}": label for n, label in enumerate(opinions[ending])}
        if ending == "unjudged":
            labels["simulated-b"] = contradiction  # The third vote is its writer's.
        for voter, label in labels.items():
            votes.append(assignment(hit, {"label_1": label}, voter, 9, "$0.05"))
    words = (
        "validate",
        tmp_path,
        batch,
        "--votes",
        save_batch(tmp_path / "votes.csv", votes),
        "--fee",
        0.2,
    )
    summary = json.loads(cli(*words, "--json").stdout)
    by_vote = (
        "majority for another class",
        "no majority",
        "majority for no class",
        "too few votes",
    )
    assert summary["removed"] == removed | dict.fromkeys(by_vote, 1)
    assert summary["votes_ignored"] == {"by the sentence's writer": 1}
    assert json.loads((tmp_path / "dataset.jsonl").read_text()) == {
        "premise": PREMISES[0],
        "hypothesis": f"{word.title()} kept",
        "label": entailment,
    }
    assert len(pd.read_csv(tmp_path / "removed.csv")) == 11
    # Three paid pages of three sentences: 360 s and $0.90. Sixteen votes: 144 s and $0.80.
    writing, total = summary["writing"], summary["total"]
    assert writing["seconds_per_item"] == 40 and writing["hourly_rate"] == pytest.approx(9)
    assert writing["seconds_per_item_by_worker"] == pytest.approx([160 / 6, 200 / 3])
    assert summary["validation"]["hourly_rate"] == pytest.approx(20)
    assert total["seconds_per_valid_item"] == 504
    assert total["cost_per_valid_item"] == pytest.approx(1.7 * 1.2)
    assert re.search(r"Cost per valid item +1.080 +0.960 +2.040", cli(*words).stdout)


def test_label_studio_round_trip(tmp_path, task):
    def upload(folder):
        return json.loads((folder / "label-studio.json").read_text())

    def vote(data):
        return [(person, {"label_1": data["hypothesis_1"].split()[-1]}) for person in (3, 4, 5)]

    written = save_export(
        tmp_path / "w.json", upload(tmp_path), lambda _: [(1, sentences(task, *NLI)), (2, {})]
    )
    assert "--pay" in cli("validate", tmp_path, written).stdout
    view = ElementTree.parse(tmp_path / "validation/label-studio.xml")
    assert [choice.get("alias") for choice in view.iter("Choice")] == [*NLI, "none of these"]
    votes = save_export(tmp_path / "v.json", upload(tmp_path / "validation"), vote)
    summary = bs.artifacts.validate(tmp_path, written, votes=votes, pay=0.1)
    assert summary["removed"] == {"cancelled": 9}
    assert summary["label_totals"] == dict.fromkeys(NLI, 3)
    assert summary["writing"]["hourly_rate"] == pytest.approx(12)
    assert summary["total"]["cost"] is None  # the validators' pay is unknown
    assert set(bs.load(tmp_path / "dataset.jsonl").texts["premise"]) == set(PREMISES)


def test_copies_are_removed_and_a_missing_time_is_not_zero(tmp_path):
    bs.artifacts.tasks(PREMISES, tmp_path, condition="baseline")
    answers = {"sentence_1_1": "a man a plan", "sentence_1_2": "Same.", "sentence_1_3": "same"}
    written = [assignment(hits(tmp_path)[0], answers, f"simulated-{s}", s) for s in ("", 30)]
    summary = bs.artifacts.validate(tmp_path, save_batch(tmp_path / "w.csv", written))
    assert summary["removed"] == {"written for two classes": 4, "copies the premise": 2}
    assert summary["writing"]["seconds"] is None and summary["writing"]["hourly_rate"] is None


def test_the_wrong_file_is_explained(tmp_path, task):
    def error(*words):
        result = cli("validate", *words)
        assert result.exit_code == 2
        return result.stderr

    good = assignment(hits(tmp_path)[0], sentences(task, *NLI))
    batch = save_batch(tmp_path / "w.csv", [good])
    assert "holds no answers" in error(tmp_path, tmp_path / "mturk.csv")
    assert "other round" in error(tmp_path, batch, "--votes", batch)
    assert "artifacts tasks" in error(tmp_path / "nowhere", batch)
    for change, message in (
        ({"Input.task_id": "t0"}, "row 2 answers another task"),
        ({"Input.premise_id_1": "p0"}, "no premise"),
        ({"Reward": "lots"}, "not an amount"),
    ):
        assert message in error(tmp_path, save_batch(tmp_path / "bad.csv", [good | change]))
    (tmp_path / "task.json").write_text((tmp_path / "task.json").read_text().replace("plan", "van"))
    assert "changed or damaged" in error(tmp_path, batch)
