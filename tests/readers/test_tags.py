"""One multi-label pilot is read from each of the shapes in which people keep such data."""

import json

import krippendorff
import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from tests.campaign.vendor import cli

TAGS, PEOPLE = ["billing", "delivery", "quality"], ["ada", "ben", "cy"]
_RNG = np.random.default_rng(0)
TICKS = (_RNG.random((40, 1, 3)) < 0.35) ^ (_RNG.random((40, 3, 3)) < 0.1)
"""Items × people × tags."""
TEXTS = [f"This is the ticket with number {n}." for n in range(40)]
ROWS = pd.DataFrame(
    {
        "text": TEXTS[item],
        "annotator": PEOPLE[who],
        **dict(zip(TAGS, TICKS[item, who].astype(int), strict=True)),
    }
    | {"tags": [tag for tag, ticked in zip(TAGS, TICKS[item, who], strict=True) if ticked]}
    for item, who in np.ndindex(40, 3)
)
BY_TAG = ROWS.melt(["text", "annotator"], TAGS, "topic", "label")
JOINED = ROWS.tags.str.join("; ")


def per_item(**columns):
    """Return a table with a row per item, which lists its answers' values of these columns."""
    return ROWS.assign(**columns).groupby("text", sort=False)[list(columns)].agg(list).reset_index()


def flat(table, join):
    """Give a pivoted table plain column names, by applying `join` to each pair of levels."""
    table.columns = map(join, table.columns)
    return table.reset_index()


def label_studio():
    """Return the pilot as Label Studio's tasks."""

    def annotation(row):
        result = [{"from_name": "topic", "type": "choices", "value": {"choices": row.tags}}]
        return {"completed_by": row.annotator, "result": result if row.tags else []}

    groups = enumerate(ROWS.groupby("text", sort=False))
    return pd.DataFrame(
        {"id": n, "data": {"text": text}, "annotations": list(map(annotation, rows.itertuples()))}
        for n, (text, rows) in groups
    )


ASKED, TOTAL = {"multi_label": True}, {"multi_label": True, "total": 3}
LAYOUTS = {
    "lists": (ROWS[["text", "annotator", "tags"]], {}),
    "lists of lists": (per_item(annotations=ROWS.tags, annotators=ROWS.annotator), {}),
    "lists of lists, unnamed": (per_item(annotations=ROWS.tags), {}),
    "joined": (ROWS[["text", "annotator"]].assign(label=JOINED), {}),
    "joined, unnamed": (ROWS[["text"]].assign(label=JOINED), ASKED),
    "joined, wide": (
        ROWS.assign(joined=JOINED, who="rater_" + ROWS.annotator)
        .pivot(index="text", columns="who", values="joined")
        .reset_index(),
        TOTAL,
    ),
    "a column per tag": (ROWS[["text", "annotator", *TAGS]], {}),
    "a cross per tag": (ROWS[["text", "annotator", *TAGS]].replace({0: "", 1: "x"}), ASKED),
    "per tag and turn": (
        flat(
            ROWS.assign(turn=ROWS.index % 3 + 1).pivot(index="text", columns="turn", values=TAGS),
            "{0[0]}_{0[1]}".format,
        ),
        {},
    ),
    "per person and tag": (
        flat(ROWS.pivot(index="text", columns="annotator", values=TAGS), "{0[1]} {0[0]}".format),
        {},
    ),
    "yes-counts": (ROWS.groupby("text")[TAGS].sum().reset_index(), TOTAL),
    "multi-hot": (
        ROWS[["text", "annotator"]].assign(labels=ROWS[TAGS].to_numpy().tolist()),
        ASKED | {"classes": TAGS},
    ),
    "a row per tag": (BY_TAG, ASKED),
    "a row per tag, unnamed": (BY_TAG.drop(columns="annotator"), ASKED),
    "a row per tag, wide": (
        BY_TAG.assign(annotator="rater_" + BY_TAG.annotator)
        .pivot(index=["text", "topic"], columns="annotator", values="label")
        .reset_index(),
        ASKED,
    ),
    "a row per tag, counted": (BY_TAG.groupby(["text", "topic"]).label.sum().reset_index(), TOTAL),
    "a row per tick": (
        ROWS[["text", "annotator", "tags"]].explode("tags").rename(columns={"tags": "label"}),
        ASKED,
    ),
    "a row per tick, and none for no tick": (
        BY_TAG[BY_TAG.label == 1][["text", "annotator", "topic"]],
        TOTAL,
    ),
    "Label Studio": (label_studio(), {}),
    "Prodigy": (
        ROWS.assign(
            accept=ROWS.tags,
            answer="accept",
            _annotator_id=ROWS.annotator,
            _input_hash=ROWS.index // 3,
        )[["text", "accept", "answer", "_annotator_id", "_input_hash"]],
        {},
    ),
    "Prodigy, a line per tag": (
        BY_TAG.assign(
            answer=np.where(BY_TAG.label, "accept", "reject"),
            label=BY_TAG.topic,
            _annotator_id=BY_TAG.annotator,
            _task_hash=BY_TAG.index,
        ).drop(columns=["topic", "annotator"]),
        {},
    ),
    "MTurk": (
        pd.DataFrame(
            {"HITId": ROWS.index // 3, "WorkerId": ROWS.annotator, "Input.text": ROWS.text}
            | {f"Answer.topic.{tag}": ROWS[tag] > 0 for tag in TAGS}
        ),
        {},
    ),
}


def saved(name, write):
    """Save one of `LAYOUTS`, as JSON if its cells hold lists, and return the path."""
    table = LAYOUTS[name][0]
    is_nested = any(isinstance(cell, list) for cell in table.iloc[0])
    return write(table.to_json(orient="records") if is_nested else table.to_csv(index=False))


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_is_read_and_is_never_taken_for_one_class(name, write):
    path = saved(name, write)
    _, options = LAYOUTS[name]
    data = bs.load(path, **options)
    items = [TEXTS.index(text) for text in data.texts["text"]]
    assert sorted(data.outcomes) == TAGS and (data.counts == 3).all()
    for tag in TAGS:
        yes_counts = data.tag(data.outcomes.index(tag)).counts[:, 1]
        assert (yes_counts == TICKS[items, :, TAGS.index(tag)].sum(axis=1)).all()
    assert len(data) == 40 or "none for no tick" in name
    result = cli("inspect", path, "--json", status=None)
    assert "--multi-label" in result.stderr or json.loads(result.stdout)["multi_label"]


@pytest.mark.parametrize(
    "name", ["lists of lists", "a column per tag", "Label Studio", "yes-counts"]
)
def test_a_tag_can_be_read_as_a_yes_or_no_task(name, write):
    options = {"total": 3} if name == "yes-counts" else {}
    data = bs.load(saved(name, write), label="quality", **options)
    yes_count = TICKS[..., 2].sum()
    assert not data.tags
    assert data.counts.sum(axis=0).tolist() == [120 - yes_count, yes_count]


def test_agreement_is_per_tag(write):
    facts = json.loads(cli("inspect", saved("lists", write), "--json").stdout)
    assert (facts["task"], facts["labels"], facts["annotators"]) == ("single", 120, 3)
    for number, tag in enumerate(TAGS):
        expected = krippendorff.alpha(
            TICKS[..., number].T.astype(int), level_of_measurement="nominal"
        )
        assert facts["tags"][tag]["krippendorff_alpha"] == pytest.approx(expected)


def test_someone_who_ticks_at_random_is_flagged_and_can_be_left_out():
    rng = np.random.default_rng(0)
    ticks = (rng.random((300, 1, 3)) < 0.3) ^ (rng.random((300, 5, 3)) < 0.08)
    ticks[:, 4] = rng.random((300, 3)) < 0.3
    rows = [
        {"text": f"t{i}", "annotator": f"p{p}", "tags": list(np.array(TAGS)[ticks[i, p]])}
        for i, p in np.ndindex(300, 5)
    ]
    people = bs.annotators(bs.load(pd.DataFrame(rows)))
    assert [person.id for person in people if person.flagged] == ["p4"]
    yes_counts = bs.load(pd.DataFrame(rows), exclude="flagged").tallies[:, 1::2]
    assert (yes_counts == ticks[:, :4].sum(axis=1)).all()


@pytest.mark.parametrize("cell", ["n/a", "inf", "#REF!", "about 1", "-1"])
def test_one_bad_cell_does_not_lose_its_tag(cell, tmp_path):
    table = ROWS.drop(columns="tags").astype(str)
    table.loc[5, "billing"] = cell
    path = tmp_path / "ticks.csv"
    table.to_csv(path, index=False)
    with pytest.raises(bs.InputError, match='under "billing" is not a yes, a no or a count'):
        bs.load(path, multi_label=True)


def test_an_item_is_one_whichever_quotes_its_rows_have():
    table = ROWS.assign(id=ROWS.index // 3, text=ROWS.text + " It's late.")[["id", "text", "tags"]]
    table.loc[0, "text"] = table.text[0].replace("'", "’")
    assert len(bs.load(table, multi_label=True)) == 40


def test_an_answers_rows_stay_together_however_they_are_spelt(read):
    spelt = {(0, "bug"): "Cafe\u0301"}
    rows = [
        f"t{n},{spelt.get((n, tag), 'Café')} no. {n},ada,{tag},{n % 2}"
        for n in range(12)
        for tag in ("bug", "Billing." if n == 3 else "billing")
    ]
    data = read("\n".join(["id,text,annotator,tag,value", *rows]), multi_label=True)
    assert (len(data), data.tallies.sum(axis=0).tolist()) == (12, [6, 6, 6, 6])


def test_a_table_without_any_tick_is_refused():
    table = pd.DataFrame({"text": ["a b c", "d e f"], "annotator": ["p", "q"], "tags": "none"})
    with pytest.raises(bs.InputError, match="no answer has a tick"):
        bs.load(table, multi_label=True)
