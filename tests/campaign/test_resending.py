"""Files that come again, are corrected, held, accepted or taken back."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from tests.campaign import vendor
from tests.campaign.jobs import ITEMS, bought, labels_of, pairs, start
from tests.campaign.vendor import cli

TURNED = dict(zip(vendor.CLASSES, np.roll(vendor.CLASSES, 1), strict=True))


@pytest.fixture
def deep(_in_a_folder):
    """A campaign whose one round asks for 5 more labels on each of 20 items, and the answers."""
    job = bs.migrate(vendor.pilot(ITEMS[:20]), "job")
    rows = vendor.answers(job.next(policy=bs.Uniform(8)).table).rename(columns={"who": "annotator"})
    return job, [part[["id", "annotator", "label"]] for _, part in rows.groupby("annotator")]


def nameless(*parts):
    return pd.concat(parts, ignore_index=True)[["id", "label"]]


def test_a_partial_file_that_comes_again_with_a_correction_is_a_question(deep):
    job, parts = deep
    first = nameless(*parts[:2])
    job.receive(first)
    first.loc[0, "label"] = TURNED[first.label[0]]
    first.to_csv("again.csv", index=False)
    question = cli("receive", "job", "again.csv", status=2).stderr
    assert "adds 40 labels, and leaves 20 outstanding" in question
    assert "changes or removes 1 earlier label, and leaves 60" in question
    cli("receive", "job", "again.csv", "--replace")
    assert bought() == pairs(first)
    assert job.receive(nameless(*parts[2:]), add=True).labels == 60
    assert bought() == pairs(first) + pairs(nameless(*parts[2:]))


def test_two_honest_files_that_are_identical_both_count(deep):
    job, parts = deep
    job.receive(nameless(parts[0]))
    with pytest.raises(bs.InputError, match="--add"):
        job.receive(nameless(parts[0]))
    job.receive(nameless(parts[0]), add=True)
    assert bought() == pairs(nameless(parts[0], parts[0]))


def test_a_firms_second_pass_counts(deep):
    job, parts = deep
    first = parts[0].assign(annotator="Acme")
    second = first.assign(label=first.label.map(TURNED))
    job.receive(first)
    with pytest.raises(bs.InputError, match="a firm's second pass"):
        job.receive(second)
    job.receive(second, add=True)
    assert job.receive(pd.concat(parts[2:]).assign(annotator="Acme"), add=True).labels == 60
    assert bought() == pairs(nameless(first, second, *parts[2:]))


def test_a_top_up_needs_no_answer_unless_it_is_a_copy_of_the_last_round(deep):
    job, parts = deep
    first = nameless(*parts)
    job.receive(first)
    top_up = nameless(vendor.answers(job.next(policy=bs.Uniform(13)).table, seed=1))
    with pytest.raises(bs.InputError, match="just the answers of the earlier"):
        job.receive(first)
    assert job.receive(first, replace=True).labels == 0
    assert job.receive(top_up).labels == 100
    assert bought() == pairs(first) + pairs(top_up)


@pytest.mark.parametrize("is_named", [True, False])
def test_a_bad_correction_is_mended_by_the_first_file_or_by_undo(deep, is_named):
    job, parts = deep
    good = pd.concat(parts) if is_named else nameless(*parts)
    bad, mode = good.assign(label=good.label.map(TURNED)), {"replace": not is_named}
    job.receive(good)
    job.receive(bad, **mode)
    assert job.receive(good, **mode).labels > 0 and bought() == pairs(good)
    cli("receive", "job", "--undo")
    assert bought() == pairs(bad)
    cli("receive", "job", "--undo", 2)
    assert bought() == pairs(good)
    listed = json.loads(cli("status", "job", "--json").stdout)["deliveries"]
    assert [(row["number"], row["state"]) for row in listed] == [
        (1, "accepted"),
        (2, "undone"),
        (3, "undone"),
    ]
    assert "is undone" in cli("receive", "job", "--undo", 2, status=2).stderr


def test_accept_takes_only_the_latest_version_of_a_held_file(job):
    rows = vendor.answers(job.next(400).table)[["id", "label"]]
    shuffled = rows.assign(label=np.random.default_rng(0).permutation(rows.label))
    shuffled.to_csv("shuffled.csv", index=False)
    pd.concat([rows, rows[:1].assign(id="nobody")]).to_csv("better.csv", index=False)
    for name in ("shuffled.csv", "better.csv"):
        assert job.receive(name).verdict == "held"
    assert job.status().held == ["better.csv"]
    job.receive(accept=True)
    assert bought() == pairs(rows)


def test_accept_asks_which_of_several_held_files_is_meant(deep):
    job, parts = deep
    for number in (0, 1):
        pd.concat([parts[number], parts[number][:1].assign(id="nobody")]).to_csv(
            f"{number}.csv", index=False
        )
        job.receive(f"{number}.csv")
    assert "1 (0.csv), 2 (1.csv)" in cli("receive", "job", "--accept", status=2).stderr
    cli("receive", "job", 2, "--accept")
    cli("receive", "job", "--undo", 1)
    assert bought() == pairs(parts[1]) and job.status().held == []


def test_a_held_files_label_map_is_not_kept_and_one_given_with_accept_is_used(deep):
    job, parts = deep
    odd = parts[0].assign(label=["pencil", "ink", *parts[0].label[2:]])
    held = job.receive(odd, label_map={"bike": "pen", "pen": "bike", "ink": "pen"})
    assert held.verdict == "held"
    assert job.receive(parts[1]).verdict == "accepted" and bought() == pairs(parts[1])
    assert job.receive(parts[2].assign(label="ink")).verdict == "held"
    job.receive(undo=True)

    job.receive(accept=True, label_map={"pencil": "pen"})
    meant = odd.label.replace({"bike": "pen", "pen": "bike", "ink": "pen", "pencil": "pen"})
    job.receive(parts[2].assign(label=parts[2].label.replace("pen", "pencil")))
    assert bought() == pairs(nameless(parts[1], odd.assign(label=meant), parts[2]))


def test_exclusions_add_up_and_make_their_labels_outstanding(deep):
    job, parts = deep
    job.receive(pd.concat(parts))
    names = [part.annotator.iloc[0] for part in parts]
    cli("receive", "job", "--exclude", names[0])
    cli("next", "job", "--policy", "Uniform(k=1)", "--exclude", names[1])
    assert bought() == pairs(nameless(*parts[2:]))
    assert job.status().outstanding_labels == 40
    cli("next", "job", "--outstanding", "-o", "again.csv")
    assert pd.read_csv("again.csv").labels_to_buy.tolist() == [2] * 20

    redone = pd.concat([parts[0].assign(annotator="di"), parts[1].assign(annotator="ed")])
    assert job.receive(redone).verdict == "accepted"
    assert (job.status().outstanding_labels, job.status().spent) == (0, 100)


def test_excluding_the_flagged_stops_when_nobody_is_flagged(deep):
    job, parts = deep
    with pytest.raises(bs.InputError, match="would leave nobody out"):
        job.receive(pd.concat(parts), accept=True, exclude="flagged")
    assert bought() == {}


def test_the_flagged_include_a_clicker_whom_only_the_texts_give_away(job):
    rows = vendor.answers(job.next(500).table)[["id", "label"]]
    rows["annotator"] = np.resize(["ada", "bo", "cy", "di", "ed"], 500)
    is_clicked = rows.annotator == "cy"
    rows.loc[is_clicked, "label"] = np.random.default_rng(0).choice(vendor.CLASSES, 100)
    assert job.receive(rows).verdict == "held"
    assert job.receive(accept=True, exclude=["flagged"]).verdict == "accepted"
    assert bought() == pairs(rows[~is_clicked])


def test_a_review_can_come_back_in_parts(job):
    listed = job.review()
    assert len(listed) > 10
    before, first, second = bs.load("job").counts, listed.copy(), listed.copy()
    first.loc[:4, "label"] = listed.suggested[:5]
    assert "5 corrections" in job.receive(first).sentence
    assert set(job.review().id) & set(listed.id[5:]) and not set(job.review().id) & set(
        listed.id[:5]
    )
    second.loc[5:9, "label"] = listed.suggested[5:10]
    job.receive(second)
    data = bs.load("job")
    changed = np.array(data.ids)[(data.counts != before).any(axis=1)]
    assert set(changed) == set(listed.id[:10])


def test_a_correction_leaves_later_labels_alone_and_is_not_taken_for_them(job):
    doubtful = job.review()[:5]
    job.receive(doubtful.assign(label=doubtful.suggested))
    before = labels_of(bs.load("job"))
    job.next(policy=bs.Uniform(4))
    again = doubtful[["id", "label"]]
    with pytest.raises(bs.InputError, match=r"--add.*chance_wrong"):
        job.receive(again)
    job.receive(again, add=True)
    assert labels_of(bs.load("job")) == before + pairs(again)


def test_an_excluded_persons_further_labels_are_not_said_to_be_taken_in(deep):
    job, parts = deep
    name = parts[0].annotator.iloc[0]
    job.receive(parts[0][:10])
    assert f"excludes {name}" in job.receive(exclude=name).sentence
    result = job.receive(pd.concat(parts[:2]))
    assert result.labels == job.status().deliveries[-1].new_labels == len(parts[1])
    assert "Excluded: 20 " in " ".join(result.notes)


def test_a_class_can_be_added(job):
    rows = vendor.answers(job.next(20).table)[["id", "label"]]
    rows.loc[:3, "label"] = "ink"
    assert "--classes" in " ".join(job.receive(rows).reasons)
    cli("receive", "job", "--accept", "--classes", "bike,ink,broom,pen")
    assert bs.load("job").classes == ("bike", "ink", "broom", "pen") and bought() == pairs(rows)
    assert job.advise().owned_labels == 1_370 and job.status().left == 98
    assert job.export("model").facts["classes"] == bs.load("job").classes
    job.receive(undo=True)
    assert bs.load("job").digest == bs.load("pilot.csv").digest


def test_a_class_can_be_renamed_and_is_still_known_by_its_old_name(items, tiny_model):
    start(tiny_model, focus="pen")
    job = bs.Campaign("job")
    rows = vendor.answers(job.next(20).table)[["id", "label"]]
    job.receive(rows[:10])
    told = cli("receive", "job", "--label-map", "pen=ink", status=2).stderr
    assert "--classes bike,broom,ink" in told
    assert 'lacks "pen"' in cli("receive", "job", "--classes", "bike,broom,ink", status=2).stderr
    cli("receive", "job", "--classes", "bike,broom,ink", "--label-map", "pen=ink")
    job.receive(rows[10:])
    inks = bs.load("pilot.csv").counts[:, 2].sum() + (rows.label == "pen").sum()
    assert (bs.load("job").classes[2], bs.load("job").counts[:, 2].sum()) == ("ink", inks)
    assert job.advise().focus.name == "ink" and job.next(10).cost == 1
    assert job.status().delivered_labels == 20


def test_a_new_order_must_cover_what_is_outstanding(job):
    job.next(600)
    with pytest.raises(bs.InputError, match="60 units are ordered and have not come"):
        job.advise(20)
    assert job.status().left == 40


def test_a_failed_order_leaves_no_folder(items, tiny_model):
    with pytest.raises(bs.InputError):
        start(tiny_model, "new/job", focus="nothing")
    assert not Path("new").exists()


@pytest.mark.parametrize("name", ["report.html", "order.json", "campaign.db"])
def test_nothing_is_written_through_a_link(job, name):
    outside = Path(shutil.move(Path("job", name), "outside"))
    Path("job", name).symlink_to(outside.resolve())
    content = outside.read_bytes()
    cli("status", "job")
    cli("advise", "job", "--budget", 50, status=2 if name == "campaign.db" else 0)
    assert outside.read_bytes() == content


def test_status_answers_where_its_page_cannot_be_written(job):
    # Tests may run as root, whom no permission stops, so a folder takes the page's place.
    Path("job/report.html").unlink()
    Path("job/report.html").mkdir()
    assert json.loads(cli("status", "job", "--json").stdout)["left"] == 100


def test_a_campaign_can_be_moved_with_its_encoder(items, tiny_model):
    start(shutil.copytree(tiny_model, "before/models/tiny"), "before/job")
    job = bs.Campaign(Path(shutil.move("before", "after"), "job"))
    job.receive(vendor.answers(job.next(100).table)[["id", "label"]])
    assert job.advise().owned_labels == 1_450 and job.export("model").facts["base_model"] == "tiny"
    shutil.rmtree("after/models")
    with pytest.raises(bs.InputError, match="encoder was in"):
        job.review()
