"""Any sequence of deliveries leaves the labels that a plain model of the rules gives."""

import itertools
import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass

import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import budgetsweep as bs
from tests.campaign import vendor
from tests.campaign.jobs import labels_of

ITEMS, PEOPLE, DEPTH = vendor.items(8), ("ada", "bo", "cy"), 3
IDS = st.sampled_from(ITEMS.id.tolist())
ANSWERS = st.sampled_from(vendor.CLASSES)
NAMELESS = st.lists(st.tuples(IDS, st.just(""), ANSWERS), min_size=1, max_size=8)
NAMED = st.lists(
    st.tuples(IDS, st.sampled_from(PEOPLE), ANSWERS),
    min_size=1,
    max_size=4,
    unique_by=lambda row: row[:2],
)


@dataclass
class File:
    rows: list
    mode: str | None = None
    excluded: str | None = None
    counts: bool = True


def truth(files):
    """The labels that these files leave, as (item, annotator, answer), excluded people's apart."""
    named, nameless = {}, {}
    for file in (file for file in files if file.counts):
        for item, who, _ in file.rows:
            if file.mode == "replace" and (item, who) not in named:
                nameless[item] = []
        for item, who, answer in file.rows:
            if who:
                named[item, who] = answer
            else:
                nameless.setdefault(item, []).append(answer)
    excluded = {file.excluded for file in files if file.counts}
    rows = [(item, who, answer) for (item, who), answer in named.items() if who not in excluded]
    rows += [(item, "", answer) for item, answers in nameless.items() for answer in answers]
    return sorted(rows)


class Buyer(RuleBasedStateMachine):
    """`files` has an entry for each of the campaign's deliveries, in the same order."""

    def __init__(self):
        super().__init__()
        os.chdir(shutil.copytree("template", tempfile.mkdtemp(dir="."), dirs_exist_ok=True))
        self.job, self.pilot = bs.Campaign("job"), labels_of(bs.load("job"))
        self.files, self.held = [], set()
        self.names = itertools.count()

    def teardown(self):
        os.chdir("..")

    def save(self, rows):
        table = pd.DataFrame(rows, columns=["id", "annotator", "label"])
        path = f"file{next(self.names)}.csv"
        table.loc[:, (table != "").any()].to_csv(path, index=False)
        return path

    def send(self, source, rows, meant, **options):
        """Hand a file in, and answer the question if it comes. Returns the model's entry."""
        added, replaced = (File(rows, mode) for mode in ("add", "replace"))
        try:
            self.job.receive(source, accept=True, **options)
        except bs.InputError as question:
            assert "--add" in str(question) and "--replace" in str(question)
            self.agrees_with_the_model()
            if len({who for _, who, _ in rows}) == 1 and rows[0][1]:
                meant = "replace"  # One name with --add is a firm's, which has a test of its own.
            is_copy = "has just the answers" in str(question) and meant == "replace"
            self.job.receive(source, accept=True, **options, **{meant: True})
            return File([] if is_copy else rows, meant)
        # It may keep quiet only where the answer would make no difference.
        assert truth([*self.files, added]) == truth([*self.files, replaced])
        return File(rows)

    @rule(rows=NAMELESS | NAMED, meant=st.sampled_from(["add", "replace"]))
    def deliver(self, rows, meant):
        self.files.append(self.send(self.save(rows), rows, meant))

    @precondition(lambda self: any(file.rows for file in self.files))
    @rule(data=st.data(), correction=st.none() | ANSWERS, meant=st.sampled_from(["add", "replace"]))
    def send_again(self, data, correction, meant):
        rows = list(data.draw(st.sampled_from([file.rows for file in self.files if file.rows])))
        if correction:
            rows[0] = (*rows[0][:2], correction)
        self.files.append(self.send(self.save(rows), rows, meant))

    @rule(rows=NAMELESS | NAMED)
    def deliver_misspelt(self, rows):
        misspelt = [(item, who, f"{answer}-{len(self.files)}") for item, who, answer in rows]
        assert self.job.receive(self.save(misspelt)).verdict == "held"
        self.held.add(len(self.files))
        self.files.append(File(rows, counts=False))

    @precondition(lambda self: self.held)
    @rule(data=st.data(), meant=st.sampled_from(["add", "replace"]))
    def accept_with_a_map(self, data, meant):
        position = data.draw(st.sampled_from(sorted(self.held)))
        self.held.remove(position)
        spellings = {f"{name}-{position}": name for name in vendor.CLASSES}
        self.files.append(
            self.send(position + 1, self.files[position].rows, meant, label_map=spellings)
        )

    @rule(who=st.sampled_from(PEOPLE))
    def exclude(self, who):
        if any(name == who for _, name, _ in truth(self.files)):
            self.job.receive(exclude=who)
            self.files.append(File([], excluded=who))

    @precondition(lambda self: any(file.counts for file in self.files))
    @rule(data=st.data())
    def undo(self, data):
        counted = [position for position, file in enumerate(self.files) if file.counts]
        position = data.draw(st.sampled_from(counted))
        self.job.receive(undo=position + 1)
        self.files[position].counts = False

    @invariant()
    def agrees_with_the_model(self):
        expected = truth(self.files)
        bought = Counter((item, answer) for item, _, answer in expected)
        assert labels_of(bs.load("job")) == self.pilot + bought
        missing = Counter(dict.fromkeys(ITEMS.id, DEPTH)) - Counter(row[0] for row in expected)
        listed = self.job.next(outstanding=True).table
        assert dict(zip(listed.id, listed.labels_to_buy, strict=True)) == missing


def test_the_campaign_equals_the_model_or_asks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "template").mkdir()
    campaign = bs.migrate(vendor.pilot(ITEMS), "template/job")
    campaign.next(policy=bs.Uniform(3 + DEPTH))
    run_state_machine_as_test(Buyer, settings=settings(max_examples=40, stateful_step_count=15))
