"""Messy files read as clean ones do, and broken files are refused with their cause."""

import gzip
import io
import re
import zipfile

import openpyxl
import pytest

import budgetsweep as bs

CLEAN = """id,text,annotator,label
007,café au lait,a,good
007,café au lait,b,good
007,café au lait,c,bad
7,None,a,bad
7,None,b,bad
"""


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",None", ', "None"'),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "Pilot, round 1\n\n" + CLEAN,
        "Pilot,,,\nExported,Monday,,\n" + CLEAN,
        CLEAN.replace("id,text,annotator,label", " ID ,Text,Annotator ID,LABEL"),
        CLEAN.replace("c,bad", "c, BAD "),
        CLEAN.replace("7,None,b", "7,,b"),
        CLEAN.rstrip(),
        CLEAN.replace("c,bad", "c,bad."),
        CLEAN.replace("é ", "e\u0301\xa0"),
        CLEAN.replace("None,a", "None\0,a"),
    ],
)
def test_a_messy_file_reads_as_the_clean_one(read, content):
    data = read(content)
    assert (data.ids, data.classes) == (("007", "7"), ("bad", "good"))
    assert data.texts == {"text": ("café au lait", "None")}
    assert data.counts.tolist() == [[1, 2], [2, 0]]
    assert data.reading.dropped == {}


@pytest.mark.parametrize(
    "texts",
    [
        ['"never closed', "plain", "more"],
        ['"Hello" she said', 'a 5" nail', "more"],
        ['"one', '"two', 'three " four'],
    ],
)
def test_stray_quotes_swallow_no_rows(read, refusal, texts):
    rows = [("text", "label"), *zip(texts, "aba", strict=True)]
    assert read("\n".join(map("\t".join, rows))).texts["text"] == tuple(texts)
    assert "double any quote" in refusal("\n".join(map(",".join, rows)))


def test_two_stray_quotes_in_a_tsv_are_not_one_long_cell(read):
    data = read('text\tlabel\n"starts\ta\nmiddle\tb\nends"\ta\n')
    assert data.texts["text"] == ('"starts', "middle", 'ends"')


def test_utf_16_without_a_mark_names_its_option(read, refusal):
    content = CLEAN.encode("utf-16-le")
    assert "utf-16-le" in refusal(content)
    assert read(content, encoding="utf-16-le").counts.tolist() == [[1, 2], [2, 0]]


def test_a_row_with_too_many_cells_is_named(refusal):
    assert "row 4: 3 cells" in refusal("text,label\none,a\n\ntwo, and more,b\n")


def test_repeated_headers_and_totals_are_counted_and_left_out(read):
    data = read("text,yes,no\none,2,1\ntext,yes,no\ntwo,0,3\nTotal,2,4\n")
    assert data.counts.tolist() == [[1, 2], [3, 0]]
    assert data.reading.dropped == {"repeated header": 1, "row of statistics": 1}


def test_a_file_without_a_header_is_not_short_of_its_first_row(read, refusal):
    content = "".join(f"this is text number {n},{'ab'[n % 2]}\n" for n in range(12))
    assert len(read(content)) == len(read(content, header_row=0)) == 12
    assert "--header-row" in refusal("body text,a\n" + content)


def test_a_guess_at_the_encoding_is_shown(read, refusal):
    content = "text,label\nпривет мир,да\nпока,нет\n".encode("cp1251")
    assert re.search('as in "ïðèâåò.*--encoding', read(content).reading.notes[0])
    assert read(content, encoding="cp1251").classes == ("да", "нет")
    assert "not valid utf-8" in refusal(content, encoding="utf-8")


@pytest.mark.parametrize(
    "content",
    [
        {"data": [{"text": "x", "label": 1}, {"Text": "y", "label": 2.0}], "version": 1},
        {"text": ["x", "y"], "label": [1, 2]},
        {"text": {"0": "x", "1": "y"}, "label": {"0": 1, "1": 2}},
        {"columns": ["text", "label"], "data": [["x", 1], ["y", 2]]},
        {"a": {"text": "x", "label": "1"}, "b": {"text": "y", "label": "2.0"}},
        '{"text": "x",\n "label": 1}\n\n{"text": "y", "label": 2}',
    ],
)
def test_shapes_of_json(read, content):
    data = read(content)
    assert (data.texts, data.classes) == ({"text": ("x", "y")}, ("1", "2"))


def test_a_workbook_with_several_sheets(write):
    book = openpyxl.Workbook()
    book.active.append(["How to label"])
    for title in ("Round 1", "Round 2"):
        sheet = book.create_sheet(title)
        for row in ([title], [], [None, "text", "label"], [None, title, 1.0], [None, "y", 2]):
            sheet.append(row)
    path = write(b"", "pilot.xlsx")
    book.save(path)
    with pytest.raises(bs.InputError, match="--sheet"):
        bs.load(path)
    assert bs.load(path, sheet="round 2").texts["text"] == ("Round 2", "y")
    del book["Round 2"]
    book.save(path)
    assert bs.load(path).texts["text"] == ("Round 1", "y")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (",,\n,,\n", "is empty"),
        ("text,label\n", "no rows"),
        ("text,label", "no rows"),
        ("[]", "no rows"),
        ('{"text": "a", "label": 1}\n{"text": "b", "lab', "line 2: not valid JSON"),
        ('{"1": {"label": 1}, "1": {"label": 2}}', 'key "1" twice'),
        ('{"text": "a", "label": 1}\n3', "line 2: expected an object"),
        ('{"a":' * 100_000, "nested more than"),
        ('[{"a":' + '{"a":' * 40 + "1" + "}" * 41 + "]", "nested more than"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "is not text"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "not a readable xlsx"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged gzip"),
        (",".join(map(str, range(30_000))) + "\n1,2", "over the limit of 20,000"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_broken_file_is_refused_with_its_cause(refusal, content, cause):
    assert cause in refusal(content)


def test_bombs_are_refused(refusal):
    assert "unpacks to more than" in refusal(gzip.compress(bytes(10**7)) * 1_000)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("xl/sharedStrings.xml", bytes(6 * 10**7))
    assert "unpacks to more than" in refusal(archive.getvalue())
