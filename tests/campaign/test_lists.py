"""The list that `next` writes."""

import resource
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor
from tests.campaign.jobs import ITEMS, start


@pytest.mark.parametrize("depth", [1, 3])
def test_the_list_is_the_order_for_a_pilot_without_disagreement(tiny_model, depth):
    sure = [vendor.CLASSES[vendor.label_probabilities(text).argmax()] for text in ITEMS.text[:450]]
    ITEMS[:450].assign(label=sure).merge(
        pd.DataFrame({"annotator": range(depth)}), how="cross"
    ).to_csv("pilot.csv", index=False)
    ITEMS.to_csv("pool.csv", index=False)
    [line] = start(tiny_model, item_cost=2, budget=1_000).order.lines
    table = bs.Campaign("job").next(random=True).table
    assert Counter(zip(table.labels_so_far, table.labels_to_buy, strict=True)) == {
        (0, line.labels_each): line.items
    }


def test_a_top_up_list_says_who_has_labelled_an_item(tiny_model):
    vendor.named_pilot(ITEMS[:450])
    start(tiny_model, pool=None, available_items=450)
    assert set(bs.Campaign("job").next(50, not_for=True).table.not_for) == {"a; b; c"}


def test_a_renumbered_pool_cannot_order_a_text_twice(job):
    first = job.next(100).table
    job.receive(vendor.answers(first[:10]))
    ITEMS.assign(id="n" + ITEMS.id[::-1].to_numpy()).to_csv("renumbered.csv", index=False)
    assert not set(job.next(random=True, pool="renumbered.csv").table.tweet) & set(first.tweet)


@pytest.mark.parametrize("room", [1_000, 100_000])
def test_a_full_disk_leaves_neither_list_nor_round(job, room):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = sweeps.command("next", "job", "-o", "r1.csv", preexec_fn=fill)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert not list(Path().glob("*r1*")) and job.status().spent == 0


def test_a_users_own_machine_file_is_never_overwritten(job, tiny_model):
    start(tiny_model, ".")
    ITEMS.assign(llm="pen").to_csv("machine.csv", index=False)
    before = Path("machine.csv").read_bytes()
    with pytest.raises(bs.InputError, match="would be overwritten"):
        start(tiny_model, ".", pool="machine.csv", machine="llm")
    assert Path("machine.csv").read_bytes() == before


@pytest.mark.parametrize("kind", ["json", "jsonl", "tsv", "xlsx", "parquet"])
def test_the_extension_picks_the_lists_format(job, kind):
    table = job.next(40, output=f"r.{kind}").table
    read = {
        "jsonl": lambda p: pd.read_json(p, lines=True),
        "tsv": lambda p: pd.read_csv(p, sep="\t"),
        "xlsx": pd.read_excel,
    }
    written = read.get(kind, getattr(pd, f"read_{kind}", None))(f"r.{kind}")
    assert written.tweet.str.lstrip("'").tolist() == table.tweet.tolist() and list(written) == list(
        table
    )
