"""`load` reads public datasets, frames, the Hub and several files, and explains bad arguments."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.readers.source import DataSource
from tests.readers.votes import people_in

NLI = ["entailment", "neutral", "contradiction"]


@pytest.mark.parametrize(
    ("source", "layout", "items", "totals"),
    [
        ("chaosnli-s", "counts", 1514, dict(zip(NLI, [45128, 76079, 30193], strict=True))),
        ("chaosnli-m", "counts", 1599, dict(zip(NLI, [64380, 62803, 32717], strict=True))),
        ("chaosnli-alpha", "counts", 1532, {"1": 76338, "2": 76862}),
        (
            "snli/snli_1.0_test.jsonl.gz",
            "lists",
            10000,
            dict(zip(NLI, [17264, 16312, 16414], strict=True)),
        ),
        (
            "layouts/davidson_counts.csv",
            "counts",
            24783,
            {"hate_speech": 6952, "offensive_language": 59819, "neither": 13612},
        ),
        (
            "layouts/popquorn_long.csv",
            "long",
            1500,
            {"1": 7516, "2": 2190, "3": 1590, "4": 1039, "5": 701},
        ),
        ("layouts/rottger_wide.csv", "wide", 200, {"Hateful": 2628, "Non-hateful": 1372}),
        ("layouts/lewidi_brexit.json", "lists", 784, {"0": 4099, "1": 605}),
    ],
)
def test_public_files_need_no_options(real_data, source, layout, items, totals):
    data = bs.load(real_data / source if "/" in source else source)
    assert (data.reading.layout, len(data), data.reading.dropped) == (layout, items, {})
    assert list(zip(data.classes, data.counts.sum(axis=0), strict=True)) == list(totals.items())


@pytest.mark.parametrize(
    ("file", "rows"),
    [
        ("snli/train_sample.csv", 18_000),
        ("mnli/train_sample.tsv", 20_000),
        ("counterfactual/all_combined/train.tsv", 8_330),
    ],
)
def test_base_data_loses_no_row(real_data, file, rows):
    data = bs.load(real_data / file)
    assert (data.reading.layout, data.task, list(data.classes)) == ("single", "pair", NLI)
    assert data.counts.sum() == rows


def test_labels_in_a_parallel_file(real_data, write):
    items, labels = real_data / "alphanli/test.jsonl", real_data / "alphanli/test-labels.lst"
    data = bs.load(items, labels=labels)
    assert (data.fields, data.choices) == (("obs1", "obs2"), ("hyp1", "hyp2"))
    assert [data.classes[n] for n in data.counts.argmax(axis=1)] == labels.read_text().split()
    with pytest.raises(bs.InputError, match="--labels"):
        bs.load(items)
    with pytest.raises(bs.InputError, match="has 2 labels"):
        bs.load(items, labels=write("1\n2\n"))


def test_a_large_table_matches_pandas(tmp_path):
    rng = np.random.default_rng(0)
    item = rng.integers(20_000, size=120_000)
    texts = [f'item "{n}", and then {"words " * (n % 20)}to end on' for n in item]
    frame = pd.DataFrame({"id": item, "text": texts, "label": rng.choice(list("abc"), len(item))})
    frame.to_csv(tmp_path / "long.csv", index=False)
    data = bs.load(tmp_path / "long.csv")
    expected = frame.groupby(["id", "text", "label"]).size().unstack(fill_value=0)
    items = list(zip(map(int, data.ids), data.texts["text"], strict=True))
    assert len(data) == len(expected)
    assert (expected.loc[items].to_numpy() == data.counts).all()


def test_several_files_are_one_dataset(write, tmp_path):
    write("id,text,label\n1,x,a\n2,y,b\n", "round[1]/amy.csv")
    write("Label;Text;ID\na;y;2\n", "round[1]/bo.csv")
    source = DataSource(path="*.csv", annotator="file").resolve_paths(tmp_path / "round[1]")
    data = bs.load(source)
    assert data.counts.tolist() == [[1, 0], [1, 1]]
    assert people_in(data) == ("amy.csv", "bo.csv")
    write("id,text,verdict\n1,x,a\n", "round[1]/cy.csv")
    with pytest.raises(bs.InputError, match=r'cy\.csv has no column "label"'):
        bs.load(source, label="label")


def test_a_split_by_file_name(write):
    files = [write(f"text,label\n{n}1,a\n{n}2,b", f"my_{n}.csv") for n in ("train", "val", "test")]
    assert bs.load(files, split="file").splits == ("train",) * 2 + ("dev",) * 2 + ("test",) * 2


def test_a_source_in_another_folder_finds_its_glob_and_second_file(write, tmp_path):
    write("task,label\n1,a\n2,b\n", "here/amy.csv")
    write("task,label\n1,b\n", "here/bo.csv")
    write("task\ttext\n1\tx\n2\ty\n", "here/texts.tsv")
    source = DataSource(path="*.csv", texts="texts.tsv", annotator="file")
    source = source.resolve_paths(tmp_path / "here")
    data = bs.load(source)
    assert (data.name, data.texts, data.counts.sum()) == ("here", {"text": ("x", "y")}, 3)
    for name in ("demo", "hf://owner/name"):
        assert DataSource(path=name).resolve_paths(tmp_path).path == name


def test_a_dataframe_with_gaps_and_mixed_types():
    frame = pd.DataFrame(
        {
            "text": ["x", "y", "z"],
            "rater_1": [1.0, np.nan, 2.0],
            "rater_2": ["1", 2, pd.NA],
            "rater_3": pd.Categorical([None, 2, 1]),
            "rater_4": pd.array([1, None, None]),
            "seen": pd.to_datetime(["2020-01-01", None, None]),
        },
        index=pd.Index([10, 20, 30], name="item"),
    )
    [data] = bs.Config(data={"path": frame, "name": "mine"}, models="any", sweep={"k": [1]}).data
    assert (data.name, data.ids) == ("mine", ("10", "20", "30"))
    assert data.counts.tolist() == [[3, 0], [0, 2], [1, 1]]
    unnamed, from_file = bs.Config(data=[frame, "pilot.csv"], models="any", sweep={"k": [1]}).data
    assert unnamed.digest == data.digest
    assert from_file == DataSource(path="pilot.csv")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Return a function that saves a dataset where `datasets` finds it offline by its Hub name."""
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def publish(repo, columns, names, split="train"):
        dataset = datasets.Dataset.from_dict(columns)
        dataset = dataset.cast_column("label", datasets.ClassLabel(names=names))
        (tmp_path / repo).mkdir(parents=True, exist_ok=True)
        dataset.to_parquet(tmp_path / repo / f"{split}.parquet")
        return dataset

    return publish


def test_snli_as_the_hub_holds_it(hub):
    columns = {"premise": list("pqrs"), "hypothesis": list("hijk"), "label": [2, -1, 0, 0]}
    dataset = hub("stanfordnlp/snli", columns, NLI)
    hub("stanfordnlp/snli", {"premise": ["t"], "hypothesis": ["l"], "label": [1]}, NLI, "test")
    for source in ("hf://stanfordnlp/snli", dataset, "stanfordnlp/snli/train.parquet"):
        data = bs.load(source)
        assert (list(data.classes), data.counts.sum(axis=0).tolist()) == (NLI, [2, 0, 1])
        assert data.reading.dropped == {"no label (-1)": 1}
    assert bs.load(dataset.select([3, 0])).texts["premise"] == ("s", "p")
    both = bs.load("hf://stanfordnlp/snli:train+test", split="file")
    assert both.splits == ("train", "train", "train", "test")
    for missing in ("hf://stanfordnlp/snli:dev", "hf://nobody/nothing"):
        with pytest.raises(bs.InputError, match="could not be loaded"):
            bs.load(missing)


def test_multi_nli_and_art_as_the_hub_holds_them(hub):
    columns = {"promptID": [1, 1], "pairID": ["1n", "1e"], "premise": ["p", "p"]}
    columns |= {"premise_parse": ["(ROOT (S (NP p)))"] * 2, "hypothesis": ["h", "i"]}
    hub("nyu-mll/multi_nli", {**columns, "genre": ["slate", "travel"], "label": [1, 0]}, NLI)
    data = bs.load("hf://nyu-mll/multi_nli")
    assert (data.name, data.counts.tolist()) == ("multi_nli", [[0, 1, 0], [1, 0, 0]])

    fields = ("observation_1", "observation_2", "hypothesis_1", "hypothesis_2")
    columns = {field: [f"{field} {n}" for n in range(4)] for field in fields}
    hub("allenai/art", {**columns, "label": [1, 2, 2, 2]}, ["0", "1", "2"])
    data = bs.load("hf://allenai/art")
    assert (data.fields, data.choices, data.classes) == (fields[:2], fields[2:], ("1", "2"))
    assert data.counts.sum(axis=0).tolist() == [1, 3]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("demo", {"lable": "x"}, 'Did you mean "label"'),
        ("demo", {"layout": "tall"}, "--layout"),
        ("demo", {"bins": [3, 2]}, "should rise"),
        ("demo", {"text": "premise"}, "does not apply"),
        ("chaosnli_s", {}, 'Did you mean "chaosnli-s"'),
        ("nothing/*.csv", {}, "No file matches"),
        (".", {}, "is a folder"),
        ("https://example.org/a.csv", {}, "Download it"),
        ([], {}, "list of files"),
        (3, {}, "cannot be read as annotations"),
        (pd.DataFrame(), {}, "no rows"),
        (pd.DataFrame({"text": ["x"], "label": [1]}), {"text": "txt"}, 'Did you mean "text"'),
    ],
)
def test_bad_arguments_are_explained(source, options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.load(source, **options)


def test_the_demo_is_synthetic_repeatable_and_has_its_planted_word():
    data = bs.load("demo")
    assert (data.title, data.counts.shape) == ("demo (synthetic)", (600, 3))
    assert (data.counts.sum(axis=1) == 20).all()
    assert bs.load("demo", name="again").digest == data.digest
    planted = ["apparently" in text for text in data.texts["hypothesis"]]
    assert (data.counts[planted].argmax(axis=1) == 2).mean() > 0.8


def test_heavy_libraries_load_only_when_needed(write):
    script = (
        "import sys, budgetsweep\n"
        "assert 'pyarrow' not in sys.modules\n"
        "budgetsweep.load(sys.argv[1])\n"
        "assert not {'torch', 'datasets'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, write("text,label\nx,a\ny,b")], check=True)


@pytest.mark.parametrize(
    "delivery",
    ["id,text,yes,no\nb,Two.,1,0\nc,Three.,1,0\n", "id,text,label\nb,Two.,yes\nc,Three.,yes\n"],
)
def test_a_delivery_joins_its_pilot_whatever_its_layout(tmp_path, delivery):
    files = [tmp_path / name for name in ("pilot.csv", "delivery.csv", "again.csv")]
    files[0].write_text("id,text,yes,no\na,One.,2,1\nb,Two.,0,3\n")
    files[1].write_text(delivery)
    data = bs.load(files[:2])
    counts = {
        item: dict(zip(data.classes, row, strict=True))
        for item, row in zip(data.ids, data.counts, strict=True)
    }
    assert counts == {"a": {"yes": 2, "no": 1}, "b": {"yes": 1, "no": 3}, "c": {"yes": 1, "no": 0}}
    if "label" in delivery:
        for content, message in (
            (delivery, "the same labels"),
            ("id,text,label\na,Other.,yes\n", "ids of their own"),
            ("id,text,label\nd,Four.,yess\n", "is not one of"),
        ):
            files[2].write_text(content)
            with pytest.raises(bs.InputError, match=message):
                bs.load(files)
