"""A config file means what was typed, and each mistake in it is named with its line."""

import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.config.reading import read_config

CLEAN = """name: café
data:
  path: pilot.csv
  texts: more/texts.csv
  label_map: {no: 010, 1: null}
models: [owner/model]
sweep:
  k: "1..3"
  nested: no
training:
  learning_rate: 5e-5
"""


@pytest.fixture
def read(tmp_path):
    def read(content, *settings):
        path = tmp_path / "sweep.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_config(path, settings)

    return read


def test_values_mean_what_was_typed_and_paths_start_at_the_file(read, tmp_path):
    config = read(CLEAN)
    [source] = config.data
    assert source.label_map == {"no": "010", "1": None}
    assert (source.path, source.texts) == (f"{tmp_path}/pilot.csv", f"{tmp_path}/more/texts.csv")
    assert (config.output, config.models[0].path) == (f"{tmp_path}/runs/café", "owner/model")
    assert (config.sweep.k, config.sweep.nested) == ([1, 2, 3], False)
    assert config.training.learning_rate == [5e-5]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \t\n\n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace('"1..3"', "1, 2, 3"),
        f"---\n{CLEAN}---\n",
        CLEAN + "costs:\n  # label_cost: 3\n",
        CLEAN + "  epochs:\n",
    ],
)
def test_a_messy_config_reads_as_the_clean_one(read, content):
    assert read(content) == read(CLEAN)


@pytest.mark.parametrize(
    "content", [CLEAN.replace("  ", "\xa0\xa0"), CLEAN.replace('"1..3"', "“1..3”")]
)
def test_what_a_web_page_does_to_a_config_is_an_error_with_its_line(read, content):
    with pytest.raises(bs.InputError, match=r"line \d"):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("nested", "nestd"), 'line 9: unknown key "sweep.nestd". Did you mean'),
        (CLEAN.replace("texts:", "txts:"), 'line 4: unknown key "data.txts". Did you mean'),
        (CLEAN + "seeds: 3\n", "It belongs under sweep"),
        (CLEAN + "name: again\n", "line 12: .* already set on line 1"),
        (CLEAN.replace("5e-5", "fast"), "line 11: training.learning_rate .*'fast'"),
        (CLEAN.replace("models: [owner/model]\n", ""), '"models" is missing'),
        (CLEAN.replace("[owner/model]", "[owner"), "not valid YAML"),
        (CLEAN.replace("café", "!!python/name:os.getcwd"), "line 1: not valid YAML"),
        (CLEAN.replace("café", "!!timestamp x"), "line 1: not valid YAML"),
        (CLEAN.replace('"1..3"', "[1, 0]"), "line 8: sweep.k"),
        (CLEAN + "costs: {budgets: [1,500]}\n", "line 12: .*1,500"),
        (CLEAN + "---\nname: second\n", "line 13: .*second document"),
        ("", "should hold keys"),
        ("a: &a [*a]", "expands to more than"),
        ("a: " + "[" * 50_000, "expands to more than"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "expands to more than",
        ),
        ("#" * 2**21, "over 1 MB"),
    ],
    ids=lambda value: repr(value[-25:]),
)
def test_a_mistake_is_named_with_its_line(read, content, message):
    with pytest.raises(bs.InputError, match=message):
        read(content)


def test_settings_override_the_file(read):
    config = read(CLEAN, "sweep.k=[2, 4]", "costs.label_cost=0.5", "models.revision=main")
    assert (config.sweep.k, config.costs.label_cost) == ([2, 4], 0.5)
    assert config.models[0].revision == "main"
    for setting, message in (("sweep.k=0", "--set sweep.k=0: sweep.k"), ("seeds", "key=value")):
        with pytest.raises(bs.InputError, match=message):
            read(CLEAN, setting)


def test_a_missing_config_points_to_init(tmp_path):
    with pytest.raises(bs.InputError, match="budgetsweep init"):
        read_config(tmp_path / "none.yaml")


def test_null_switches_the_probe_off(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text("data: demo\nmodels: any\nsweep: {k: 1, seeds: }\nanalysis: {probe: null}")
    config = read_config(path)
    assert (config.analysis.probe, len(config.sweep.seeds)) == (None, 10)


def test_a_data_frame_takes_reading_options():
    table = pd.DataFrame({"said": ["a b c", "d e f"], "label": ["x", "y"]})
    entry = {"path": table, "text": "said", "name": "mine"}
    [data] = bs.Config(data=entry, models="any", sweep={"k": 1}).data
    assert (data.name, data.texts) == ("mine", {"said": ("a b c", "d e f")})
