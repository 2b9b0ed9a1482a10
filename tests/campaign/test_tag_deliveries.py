"""Files of tags in which a missing tick or a missing row need not be a no."""

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from tests.campaign import vendor

ITEMS, TAGS = vendor.items(60), list(vendor.CLASSES)


def ticks(seed):
    """A column for each tag. About a fifth of the rows have no tick."""
    ticked = np.random.default_rng(seed).random((len(ITEMS), 3)) < 0.4
    ticked[-1, 0] = True
    return pd.DataFrame(ticked.astype(int), columns=TAGS).assign(id=ITEMS.id)


def joined(table):
    return table[["id"]].assign(
        tags=["; ".join(np.array(TAGS)[row > 0]) for row in table[TAGS].values]
    )


def ticks_bought():
    return (bs.load("job").tallies[:, 1::2].sum(axis=0) - ticks(0)[TAGS].sum()).tolist()


@pytest.fixture
def job(_in_a_folder):
    """One answer is owned on each item, and one more is ordered."""
    campaign = bs.migrate(ticks(0).assign(text=ITEMS.text), "job", multi_label=True)
    campaign.next(policy=bs.Uniform(2))
    return campaign


def test_a_file_without_one_tags_column_is_held(job):
    result = job.receive(ticks(1).drop(columns="pen"))
    assert result.verdict == "held" and "no column for pen" in result.reasons[0]
    crosses = ticks(1).replace({1: "x", 0: ""}).assign(pen="")
    assert job.receive(crosses).verdict == "accepted"
    assert ticks_bought() == [*ticks(1)[TAGS[:2]].sum(), 0]


@pytest.mark.parametrize("written", [joined, lambda table: table.replace({1: "x", 0: ""})])
def test_unfinished_last_rows_are_held(job, written):
    unfinished = ticks(1)
    unfinished.loc[39, "pen"], unfinished.loc[40:, TAGS] = 1, 0
    written(unfinished).to_csv("part.csv", index=False)
    assert "last 20 rows are empty, from row 42" in job.receive("part.csv").reasons[0]
    assert job.receive(written(ticks(1))).labels == 60
    assert ticks_bought() == ticks(1)[TAGS].sum().tolist()


@pytest.mark.parametrize("people", [{}, {"annotator": "ada"}])
def test_a_row_per_tick_can_finish_a_round(job, people):
    rows = ticks(1).melt("id", var_name="tag").query("value == 1")[["id", "tag"]].assign(**people)
    assert "--total" in job.receive(rows).reasons[0]
    assert job.receive(rows, total=1).labels == 60
    assert ticks_bought() == ticks(1)[TAGS].sum().tolist()
    assert (job.status().outstanding_labels, job.status().held) == (0, [])


def test_a_tag_can_be_renamed_and_none_can_be_added(job):
    with pytest.raises(bs.InputError, match="can only be renamed"):
        job.receive(classes=[*TAGS, "ink"])
    job.receive(classes=[*TAGS[:2], "ink"], label_map={"pen": "ink"})
    assert job.receive(ticks(1)).verdict == "accepted" and bs.load("job").tags[2] == "ink"
    assert ticks_bought() == ticks(1)[TAGS].sum().tolist()
