import json

import numpy as np
import pytest
import torch
import transformers
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

import budgetsweep as bs
from budgetsweep.artifacts import frozen
from budgetsweep.artifacts.draws import Draw
from budgetsweep.artifacts.softmax import Layers
from tests import tiny
from tests.artifacts.simulated import NLI, cli, pairs


def test_layers_fitted_together_equal_separate_fits():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(300, 20)) @ rng.normal(size=(20, 20)) + 5).astype(np.float32)
    gold = (features[:, :3] + rng.normal(0, 3, (300, 3))).argmax(axis=1)
    train, penalties = rng.random((250, 3)) < 0.7, np.array([4, 1 / 4, 1 / 16])
    found = Layers(features[:, None], gold, 3, np.arange(250)).fit(train, penalties)
    scaled = (features - features[:250].mean(axis=0)) / np.sqrt(features[:250].var(axis=0).sum())
    for repeat, penalty in enumerate(penalties):
        rows = np.flatnonzero(train[:, repeat])
        model = LogisticRegression(C=1 / penalty, tol=1e-8).fit(scaled[rows], gold[rows])
        assert np.exp(found[..., repeat]) == pytest.approx(model.predict_proba(scaled), abs=0.005)


def test_options_share_their_weights():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 3, 4)).astype(np.float32)
    gold = (features[:, :, 0] + rng.normal(size=(200, 3))).argmax(axis=1)
    scaled = features / np.sqrt(features.var(axis=(0, 1)).sum())

    def predict(point):
        return log_softmax(scaled @ point[:4] + point[4:], axis=1)

    best = minimize(lambda p: p[:4] @ p[:4] / 2 - predict(p)[range(200), gold].sum(), np.zeros(7))
    found = Layers(features, gold, 3, np.arange(200)).fit(np.ones((200, 1), bool), np.ones(1))
    assert found[..., 0] == pytest.approx(predict(best.x), abs=0.02)


def test_test_labels_never_reach_a_layer_and_noise_is_not_fitted():
    rng = np.random.default_rng(0)
    features, gold = rng.normal(size=(400, 1, 200)).astype(np.float32), rng.integers(3, size=400)
    draw = Draw(np.arange(320), np.arange(320, 400), np.arange(320) >= 280)
    [first] = Layers(features, gold, 3, np.arange(400)).predict([draw])
    [second] = Layers(features, np.r_[gold[:320], [0] * 80], 3, np.arange(400)).predict([draw])
    assert (first == second).all()
    assert -first[draw.test, gold[draw.test]].mean() < np.log(3) + 0.05


@pytest.mark.parametrize("family", ["albert", "deberta-v2", "xlnet"])
def test_features_are_the_stock_encoders(tmp_path, family):
    folder = tiny.save_model(tmp_path, family)
    texts = ["The baker is cycling.", "The nurse is having some food in the park.", "cleaning"]
    model = transformers.AutoModel.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for text, found in zip(texts, frozen.encode(texts, str(folder)), strict=True):
        with torch.no_grad():
            states = model(**tokenizer(text, return_tensors="pt", return_token_type_ids=True))[0][0]
        assert found == pytest.approx(states[-1 if family == "xlnet" else 0].numpy(), abs=1e-3)


def telling(name, people):
    """Synthetic pairs in the tiny models' words, whose verb gives the class away."""
    places = ("park", "kitchen", "garden", "station", "library", "market", "harbour", "museum")
    rows = [
        (f"{person} {place}", f"the {person} is {verb} in the {place}", label)
        for person in people
        for place in places
        for verb, label in zip(("cycling", "cleaning", "writing"), NLI, strict=True)
    ]
    return pairs(rows, name)


FIRST = telling("first", ["baker", "nurse", "pilot", "sailor"])
SECOND = telling("second", ["baker", "farmer", "doctor", "dancer", "painter"])


def test_each_distinct_text_is_encoded_once_for_all_repeats(tmp_path, monkeypatch):
    encoded, real = [], frozen.Engine.frozen_states
    monkeypatch.setattr(
        frozen.Engine, "frozen_states", lambda self, rows: encoded.extend(rows) or real(self, rows)
    )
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
def test_fine_tuning_goes_through_a_sweep(tmp_path, shared_ray):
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
    sweep = bs.Result(tmp_path / "out/sweep")
    own = result.repeats.query("train == test")
    assert (100 * sweep.fits.accuracy).tolist() == pytest.approx(own.accuracy.tolist())
    assert sweep.fits["items"].tolist() == own.train_items.tolist()
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/out/sweep/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("artifacts").experiment_id])
    assert sum("accuracy" in run.data.metrics and "seed" in run.data.params for run in runs) == 4

    again = bs.artifacts.gap(FIRST, SECOND, finetune=settings, **options)
    assert again.to_json() == result.to_json()
    assert json.loads((tmp_path / "out/sweep/summary.json").read_text())["fits"]["reused"] == 4
