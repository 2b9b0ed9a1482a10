"""These tests measure gaps with a tiny encoder, frozen or fine-tuned."""

import json

import pytest

import budgetsweep as bs
from budgetsweep.execution.ray.messages import Event
from budgetsweep.execution.session import Session
from tests import sweeps, tiny
from tests.artifacts.simulated import NLI, cli, pairs


def pairs_with_cue_verb(name, people):
    """Make synthetic pairs in the tiny models' words, whose verb gives the class away."""
    places = ("park", "kitchen", "garden", "station", "library", "market", "harbour", "museum")
    rows = [
        (f"{person} {place}", f"the {person} is {verb} in the {place}", label)
        for person in people
        for place in places
        for verb, label in zip(("cycling", "cleaning", "writing"), NLI, strict=True)
    ]
    return pairs(rows, name)


FIRST = pairs_with_cue_verb("first", ["baker", "nurse", "pilot", "sailor"])
SECOND = pairs_with_cue_verb("second", ["baker", "farmer", "doctor", "dancer", "painter"])


def test_each_distinct_text_is_encoded_once_for_all_repeats(tmp_path, encoded):
    result = bs.artifacts.gap(FIRST, SECOND, model=tiny.save_model(tmp_path, "albert"), repeats=20)
    assert len(encoded) == 8 * 8 * 3
    assert result.gaps.accuracy_gap.min() > 25


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sweep.k=3", 'no setting "sweep"'),
        ("training.epochs=0", "training.epochs"),
        ("cluster.address=http://127.0.0.1:1", "cannot submit a Ray job"),
    ],
)
def test_bad_fine_tuning_settings_are_refused_before_ray_starts(tmp_path, setting, message):
    result = cli("gap", "demo", "--finetune", "--repeats", 2, "-o", tmp_path, "--set", setting)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.slow
def test_fine_tuning_runs_on_ray_is_tracked_and_resumes(tmp_path, shared_ray, monkeypatch):
    import mlflow

    settings = {"training": {"learning_rate": 0.005, "epochs": 12, "batch_size": 8}}
    settings["cluster"] = {"max_workers": 1}
    options = {
        "model": tiny.save_model(tmp_path / "tiny"),
        "repeats": 2,
        "output": tmp_path / "out",
    }
    result = bs.artifacts.gap(FIRST, SECOND, finetune=settings, **options)
    assert result.gaps.accuracy_gap.min() > 40 and result.gaps.v_information_bits.min() > 0
    within_dataset = result.repeats.query("train == test")
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/out/sweep/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("artifacts").experiment_id])
    logged = [100 * run.data.metrics["accuracy"] for run in runs if "seed" in run.data.params]
    assert sorted(logged) == pytest.approx(sorted(within_dataset.accuracy))
    assert {run.info.status for run in runs} == {"FINISHED"}
    sweeps.forbid_training(monkeypatch)
    again = bs.artifacts.gap(FIRST, SECOND, finetune=settings, **options)
    assert again.to_json() == result.to_json()


def test_the_log_says_why_a_fine_tune_failed(tmp_path, tiny_model, monkeypatch):
    def fail_all(self, fits, more_to_come):
        yield [Event("failed", key, "the card fell out") for key in fits]

    monkeypatch.setattr(Session, "fit", fail_all)
    settings = {"training": {"precision": "float32"}}
    with pytest.raises(bs.SweepError, match=r"2 fits failed; .*run\.log says why"):
        bs.artifacts.gap(FIRST, finetune=settings, model=tiny_model, repeats=2, output=tmp_path)
    assert "first, repeat 1: the card fell out" in (tmp_path / "sweep/run.log").read_text()
    assert "sweep" not in json.loads((tmp_path / "sweep/manifest.json").read_text())["config"]
