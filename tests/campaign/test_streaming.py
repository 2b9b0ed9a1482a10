"""A file that is read in blocks gives what it gives when it is read whole."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.models import inputs, predicting
from budgetsweep.readers.files import blocks
from tests.campaign import vendor
from tests.campaign.vendor import cli

FACTS = {"task": "single", "classes": vendor.CLASSES, "fields": ["tweet"]}
ITEMS = vendor.items(400).rename(columns={"text": "tweet"})
TEXTS = ITEMS.tweet.tolist()
AWKWARD = ITEMS.assign(
    tweet=[f'{text},\n"so" {n}' if n % 3 else text for n, text in enumerate(TEXTS)]
)
CSV, TSV = ITEMS.to_csv(index=False), ITEMS.to_csv(index=False, sep="\t")
LINES = ITEMS.to_json(orient="records", lines=True)
FILES = {
    "quoted.csv": AWKWARD.to_csv(index=False).encode(),
    "excel.csv": ("sep=;\n" + AWKWARD.to_csv(index=False, sep=";"))
    .replace("\n", "\r\n")
    .encode("utf-8-sig"),
    "late-accent.csv": (CSV + "z,un café au lait\n").encode("cp1252"),
    "titled.csv": ("Export of Monday\n\n" + CSV + "Total,\n").encode(),
    "joined.csv": (CSV + CSV + "new,one more text\n").encode(),
    "gaps.csv": "\n".join(["tweet", *TEXTS[:200], *[""] * 3_000, *TEXTS[200:], "", ""]).encode(),
    "total-is-a-text.csv": "\n".join(
        ["tweet", *(f"{text}\ntotal" for text in TEXTS), "end"]
    ).encode(),
    "spaced.txt": "\n\n".join(TEXTS).encode(),
    "late-quote.tsv": (TSV + 'z\t"an open quote\ny\tand more\n').encode(),
    "lines.jsonl": (LINES + '\n{"ID": "z", "Tweet": "other keys"}\n{"id": "y"}\n').encode(),
    "packed.jsonl.gz": gzip.compress(LINES.encode()),
    "table.parquet": AWKWARD.to_parquet(row_group_size=150),
}


def read(*paths, **reading):
    with inputs.read_inputs(list(paths), FACTS, reading) as items:
        return [
            row for ids, texts in items.chunks(64) for row in zip(ids, *texts.values(), strict=True)
        ]


def use_small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 3_000)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 70)


@pytest.mark.parametrize("name", FILES)
def test_blocks_read_as_the_whole_file_does(name, monkeypatch):
    Path(name).write_bytes(FILES[name])
    whole = read(name)
    assert len(whole) >= 400 and any(text.startswith(TEXTS[399]) for _, text in whole)
    use_small_blocks(monkeypatch)
    monkeypatch.setattr("budgetsweep.readers.files.read_bytes", lambda _: pytest.fail("read whole"))
    assert read(name) == whole


def test_the_rows_are_those_that_pandas_reads(monkeypatch):
    use_small_blocks(monkeypatch)
    AWKWARD.assign(part="a").to_csv("texts.csv", index=False)
    assert read("texts.csv") == list(
        pd.read_csv("texts.csv")[["id", "tweet"]].itertuples(False, None)
    )
    assert [row[0] for row in read("texts.csv", id=["part", "id"])] == list("a/" + ITEMS.id)


@pytest.mark.parametrize("name", ["wide.txt", "array.json"])
def test_what_cannot_be_cut_into_lines_is_read_whole(name, monkeypatch):
    use_small_blocks(monkeypatch)
    Path("wide.txt").write_bytes(TSV.encode("utf-16"))
    ITEMS.to_json("array.json", orient="records", indent=1)
    assert read(name) == list(ITEMS.itertuples(False, None))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("texts.csv", CSV + "z,one,two\n", "row 402: 3 cells"),
        ("texts.csv", CSV + 'z,"open\n', "a quote is not closed"),
        ("texts.jsonl", LINES + "{oops}\n", "line 401: not valid JSON"),
        ("texts.txt", "\n".join([*TEXTS, "a text, with a comma"]), "--delimiter"),
    ],
    ids=["cells", "quote", "json", "split"],
)
def test_a_fault_in_the_last_row_stops_before_anything_is_predicted(
    model, name, content, message, monkeypatch
):
    use_small_blocks(monkeypatch)
    Path(name).write_text(content)
    done = cli("predict", model, name, status=2)
    assert message in done.stderr and not done.stdout


def test_a_damaged_or_explosive_gzip_file_is_refused(monkeypatch):
    use_small_blocks(monkeypatch)
    Path("cut.csv.gz").write_bytes(gzip.compress(CSV.encode())[:-30])
    with pytest.raises(bs.InputError, match="damaged gzip"):
        read("cut.csv.gz")
    Path("bomb.csv.gz").write_bytes(gzip.compress(b"a" * 60_000_000, 9))
    with pytest.raises(bs.InputError, match="unpacks to more than"):
        read("bomb.csv.gz")


def test_reading_ten_times_the_rows_takes_no_more_memory(monkeypatch):
    use_small_blocks(monkeypatch)

    def peak_bytes(rows):
        lines = (f"n{n},{TEXTS[n % 400]} {n}\n" for n in range(rows))
        Path("texts.csv").write_text("id,tweet\n" + "".join(lines))
        tracemalloc.start()
        with inputs.read_inputs("texts.csv", FACTS, {}) as items:
            assert sum(len(ids) for ids, _ in items.chunks(64)) == rows
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(500)
    assert peak_bytes(20_000) < 1.5 * peak_bytes(2_000)


@pytest.mark.parametrize("suffix", ["parquet", "json", "xlsx"])
def test_every_format_is_written_chunk_by_chunk(model, suffix, monkeypatch):
    monkeypatch.setattr(predicting, "_CHUNK_ROWS", 3)
    table = pd.DataFrame({"id": list("abcdefg"), "tweet": ["", "", "", *TEXTS[:4]]})
    table.to_csv("texts.csv", index=False)
    cli("predict", model, "texts.csv", "-o", f"out.{suffix}")
    readers = {"parquet": pd.read_parquet, "xlsx": pd.read_excel}
    written = readers.get(suffix, lambda name: pd.DataFrame(json.loads(Path(name).read_text())))(
        f"out.{suffix}"
    )
    assert written.id.tolist() == list("abcdefg") and written.label[:3].isna().all()
    assert written.label[3:].tolist() == bs.predict(model, table[3:]).label.tolist()
