"""Random campaigns, with all that goes wrong in real ones."""

import os
import shutil
import signal
import tempfile
from collections import Counter
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import budgetsweep as bs
from budgetsweep.campaign.storage import CampaignTransaction
from budgetsweep.data.splits import Split
from tests.campaign import tools, vendor
from tests.campaign.jobs import labels_of, pairs

ITEMS, BUDGET = vendor.items(900).assign(id=[f"{n:05}" for n in range(900)]), 900
SHAPES = [shape for shape in tools.SHAPES if shape is not tools.google_forms]
KILLED_AT = [(CampaignTransaction, "commit"), (Path, "replace"), (os, "fsync")]


def killed(command, place, after):
    """Runs it in a copy of this process, which gets SIGKILL before or after a call."""
    if not (child := os.fork()):
        real = getattr(*place)

        def die(*arguments):
            if after:
                real(*arguments)
            os.kill(os.getpid(), signal.SIGKILL)

        setattr(*place, die)
        with suppress(bs.InputError):
            command()
        os._exit(0)
    os.waitpid(child, 0)


class Buyer(RuleBasedStateMachine):
    """Keeps its own account of what it sent out, and of what it handed in with success."""

    template = model = None

    def __init__(self):
        super().__init__()
        os.chdir(shutil.copytree(self.template, tempfile.mkdtemp(dir="."), dirs_exist_ok=True))
        self.job, self.pilot = "job", labels_of(bs.load("pilot.csv"))
        self.lists, self.handed_in = [], pd.DataFrame(columns=["id", "label", "who"])
        self.answers, self.names = self.handed_in, iter(range(1_000))
        self.asked_at, self.in_tool = None, {}

    def progress(self):
        """Return the numbers of rounds placed, lists sent out and labels handed in."""
        return vendor.ordered(self.job)["round"].nunique(), len(self.lists), len(self.handed_in)

    def teardown(self):
        os.chdir("..")

    @rule(
        size=st.sampled_from([None, 70, 150]),
        kill=st.none() | st.tuples(st.sampled_from(KILLED_AT), st.booleans()),
    )
    def order(self, size, kill):
        path = Path(f"round{next(self.names)}.csv")
        is_unsent = vendor.ordered(self.job)["round"].nunique() > len(self.lists)

        def command():
            bs.Campaign(self.job).next(budget=size, output=path, redo=is_unsent)

        with suppress(bs.InputError):
            killed(command, *kill) if kill else command()
        if path.exists() and len(wanted := pd.read_csv(path, dtype={"id": str})):
            self.lists.append(wanted)
            self.answers = pd.concat(
                [self.answers, vendor.answers(wanted, len(self.lists))], ignore_index=True
            )

    @precondition(lambda self: self.lists)
    @rule(
        shape=st.sampled_from(SHAPES),
        share=st.sampled_from([0.5, 1]),
        whole=st.booleans(),
        excel=st.booleans(),
        kill=st.booleans(),
        twice=st.booleans(),
    )
    def deliver(self, shape, share, whole, excel, kill, twice):
        due = self.answers.drop(self.handed_in.index)
        if len(due := due[due.id.isin(due.id.unique()[: int(share * due.id.nunique())])]) < 12:
            return
        # A tool's export of everything so far has only what was labelled in that tool.
        self.in_tool[shape] = pd.concat([self.in_tool.get(shape), due])
        rows = self.in_tool[shape] if whole else due
        shown = rows.assign(id=rows.id.astype(int)) if excel else rows
        shown = shown.astype({"labels_so_far": int, "labels_to_buy": int})
        path = tools.write(shape, shown, f"delivery{next(self.names)}.txt")
        # Every file has all of its items' labels, so it may always take the place of earlier ones.
        receive = partial(bs.Campaign(self.job).receive, path, accept=True, replace=True)
        if kill:
            killed(receive, (CampaignTransaction, "commit"), twice)
        for _ in range(1 + twice):
            receive()
        self.handed_in = pd.concat([self.handed_in, due])

    @precondition(lambda self: len(self.answers) - len(self.handed_in) > 100)
    @rule(respelt=st.booleans())
    def deliver_rubbish(self, respelt):
        due = self.answers.drop(self.handed_in.index)
        labels = due.label + "s" if respelt else np.random.default_rng(0).permutation(due.label)
        assert bs.Campaign(self.job).receive(due[["id"]].assign(label=labels)).verdict == "held"

    @rule()
    def move(self):
        self.job = shutil.move(self.job, f"job{next(self.names)}")

    @rule()
    def renumber_the_pool(self):
        ITEMS.assign(id=ITEMS.id[::-1].to_numpy()).to_csv("renumbered.csv", index=False)
        with pytest.raises(bs.InputError):
            bs.Campaign(self.job).next(pool="renumbered.csv")

    # Advice is the dearest step by far, so it is asked for once in each state of the purchase.
    @precondition(lambda self: self.asked_at != self.progress())
    @rule()
    def ask_again(self):
        self.asked_at = self.progress()
        with suppress(bs.InputError):
            advise(self.model, self.job)

    @invariant()
    def no_more_is_ordered_than_the_budget(self):
        sent = (
            pd.concat(self.lists) if self.lists else pd.DataFrame({"labels_to_buy": [], "id": []})
        )
        assert sent.labels_to_buy.sum() + 2 * len(set(sent.id) - set(ITEMS.id[:300])) <= BUDGET
        assert sent.id.is_unique

    @invariant()
    def no_label_is_lost_or_counted_twice_and_no_test_item_can_be_trained_on(self):
        data = bs.load(self.job)
        assert labels_of(data) == self.pilot + Counter(pairs(self.handed_in))
        tests = set(self.lists[0].id[: self.test_items]) if self.lists else set()
        assert not tests & set(np.array(data.ids)[Split(data).trainable])


def advise(model, folder):
    terms = {"item_cost": 2, "tolerance": 0, "detect": 0.2, "model": model}
    return bs.advise("pilot.csv", BUDGET, pool="pool.csv", output=folder, **terms)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_random_campaigns(tiny_model, tmp_path):
    (template := tmp_path / "template").mkdir()
    with chdir(template):
        vendor.pilot(ITEMS[:300])
        ITEMS.to_csv("pool.csv", index=False)
        Buyer.test_items = advise(tiny_model, "job").test_set.items
    Buyer.template, Buyer.model = template, tiny_model
    # Shrinking a failure would take minutes.
    effort = settings(max_examples=15, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(Buyer, settings=effort)
