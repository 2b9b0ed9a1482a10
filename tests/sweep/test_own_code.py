"""Strategies, metrics and learners of the user's own, from a config to the results."""

import importlib
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import budgetsweep as bs
from budgetsweep.own_code import fingerprint, pickle_with_code
from tests import sweeps
from tests.campaign.vendor import cli

DATA = bs.load("demo").take(range(200))
PROBE = {"start": "probe", "epochs": 0}
VIEWS = []


def run(model, output, **changes):
    keys = {"data": DATA, "sweep": {"k": [1, 3], "seeds": 2}, "training": PROBE} | changes
    return sweeps.finished(sweeps.config(model, output, **keys))


@dataclass
class Sharpened(bs.Strategy):
    power: int = 2

    def targets(self, view):
        VIEWS.append(view)
        return view.counts**self.power / (view.counts**self.power).sum(axis=1, keepdims=True)


def brier(probabilities, counts):
    return ((probabilities - counts / counts.sum(axis=1, keepdims=True)) ** 2).sum(axis=1)


@pytest.mark.parametrize("sample", ["items", "annotators"])
def test_a_strategy_sees_who_gave_the_labels_that_were_bought(tiny_model, tmp_path, sample):
    VIEWS.clear()
    sweep = {"k": [2, 5], "seeds": 1, "strategies": Sharpened(), "sample": sample}
    planner = sweeps.planned(sweeps.config(tiny_model, tmp_path, data=DATA, sweep=sweep))
    given = set(DATA.to_pandas()[["id", "annotator", "label"]].itertuples(index=False, name=None))
    seen = []
    for view, point in zip(VIEWS, planner.plan.points, strict=True):
        labels = view.labels
        assert (pd.crosstab(labels["item"], labels.label).to_numpy() == view.counts).all()
        assert set(view.counts.sum(axis=1)) == {point.k} and len(view.ids) == 160
        seen.append({(view.ids[i], who, view.classes[c]) for i, who, c in labels.to_numpy()})
        assert len(seen[-1]) == 160 * point.k
        assert labels.annotator.nunique() == (point.k if sample == "annotators" else 20)
    assert seen[0] < seen[1] < given


def test_a_strategy_is_trained_on_and_an_edit_brings_up_no_old_result(tiny_model, tmp_path):
    def swept(power):
        strategy = Sharpened(power)
        strategy.name = "mine"
        sweep = {"k": 3, "seeds": 2, "strategies": ["distribution", strategy]}
        return run(tiny_model, tmp_path, sweep=sweep)

    assert swept(1).summary["fits"]["planned"] == 2  # It is the distribution, and shares its fits.
    result = swept(3)
    assert result.summary["fits"] == {"planned": 4, "trained": 2, "reused": 2, "failed": 0}
    by_strategy = result.fits.groupby("strategy").kl_nats.mean()
    assert by_strategy["mine"] > by_strategy["distribution"]
    pd.testing.assert_frame_equal(sweeps.concluded(tmp_path).fits, result.fits)
    stored = [path.read_bytes() for path in tmp_path.glob("[!.]*.*")]
    index = np.load(tmp_path / "plan.npz")["index"].tobytes()
    assert not any(b"simulated-0" in content for content in [*stored, index])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("name", "theirs"), [("dawid_skene", "DawidSkene"), ("mace", "MACE")])
def test_the_built_in_aggregations_agree_with_crowd_kit(
    real_data, tiny_model, tmp_path, name, theirs
):
    VIEWS.clear()
    data = bs.load(real_data / "layouts/rottger_wide.csv")
    sweep = {"k": 7, "seeds": 1, "strategies": [name, Sharpened()]}
    config = sweeps.config(tiny_model, tmp_path, data=data, sweep=sweep)
    plan = sweeps.planned(config).plan
    ours = plan.purchases[plan.points[0].purchase].targets(name)
    [view] = VIEWS
    options = {"n_restarts": 1, "n_iter": 100} if name == "mace" else {"tol": 1e-12}
    model = getattr(importlib.import_module("crowdkit.aggregation"), theirs)(**options)
    # crowd-kit's MACE mixes annotators and classes up unless they first appear in sorted order.
    labels = view.labels.set_axis(["task", "worker", "label"], axis=1).sort_values("label")
    expected = model.fit_predict_proba(labels.assign(worker=labels.worker.factorize()[0]))
    np.testing.assert_allclose(ours, expected.sort_index()[[0, 1]], atol=0.005)
    assert np.abs(ours - view.counts / 7).mean() > 0.05


def test_an_export_trains_on_the_strategy_that_was_swept(tiny_model, tmp_path):
    VIEWS.clear()
    result = run(
        tiny_model, tmp_path / "out", sweep={"k": 3, "seeds": 1, "strategies": Sharpened()}
    )
    with pytest.raises(bs.InputError, match="needs the sweep's config"):
        bs.Result(result.output).export(tmp_path / "model")
    exported = result.export(tmp_path / "model")
    assert exported.facts["strategy"] == "Sharpened(power=2)"
    assert VIEWS[-1].labels.annotator.notna().all() and set(VIEWS[-1].counts.sum(axis=1)) == {20}


def test_a_metric_becomes_a_column_and_outlives_its_function(tiny_model, tmp_path):
    def swept(function):
        metric = bs.Metric(function, lower_is_better=True, name="brier")
        return run(tiny_model, tmp_path, analysis={"metrics": [metric], "metric": "brier"})

    result = swept(brier)
    shares = pd.DataFrame(DATA.counts / 20, DATA.ids, DATA.classes).stack()
    predictions = pd.read_parquet(tmp_path / "predictions.parquet")
    truth = shares.loc[list(zip(predictions["item"], predictions["class"], strict=True))]
    errors = predictions.assign(error=3 * (predictions.probability - truth.to_numpy()) ** 2)
    point = ["k", "strategy", "seed"]
    expected = errors.groupby(point).error.mean()
    np.testing.assert_allclose(result.fits.set_index(point).brier.sort_index(), expected, rtol=1e-4)
    assert result.summary["studies"][0]["answers"][0]["question"] == "If you go by brier"

    doubled = swept(lambda probabilities, counts: 2 * brier(probabilities, counts))
    assert doubled.summary["fits"]["trained"] == 0
    np.testing.assert_allclose(doubled.fits.brier, 2 * result.fits.brier)
    cli("report", tmp_path)
    rebuilt = bs.Result(tmp_path)
    assert rebuilt.fits.brier.tolist() == doubled.fits.brier.tolist()
    assert rebuilt.recommend("brier") == doubled.recommend("brier")
    runs = sweeps.fit_runs(f"sqlite:///{tmp_path}/mlflow.db")
    assert sorted(run.data.metrics["brier"] for run in runs) == pytest.approx(
        sorted(rebuilt.fits.brier)
    )


class NaiveBayes(bs.Learner):
    def fit(self, task):
        counter = CountVectorizer().fit(task.texts["hypothesis"])
        model = MultinomialNB().fit(
            counter.transform(task.texts["hypothesis"]), task.targets.argmax(axis=1)
        )
        return model.predict_log_proba(counter.transform(task.held_texts["hypothesis"]))


class ByEpoch(bs.Learner):
    def fit(self, task):
        for epoch in range(1, task.recipe.epochs + 1):
            held = np.tile([epoch, 0.5, 0.0], (len(task.held_texts["premise"]), 1))
            yield held, epoch * task.targets + 1


def test_a_model_of_any_kind_is_scored_as_it_predicts(tiny_model, tmp_path):
    sweep = {"k": 20, "seeds": 1, "strategies": "majority"}
    training = {"epochs": 3}
    result = run(
        tiny_model, tmp_path, models=[NaiveBayes(), ByEpoch()], sweep=sweep, training=training
    )
    assert result.fits.epoch.tolist() == [1, 3]
    assert set(result.cartography.model) == {"ByEpoch()"}
    train = result.cartography
    test = result.pvi[result.pvi.model == "NaiveBayes()"]
    counter = CountVectorizer().fit(train.hypothesis)
    model = MultinomialNB().fit(counter.transform(train.hypothesis), train.gold)
    counts = pd.DataFrame(DATA.counts, DATA.ids, DATA.classes)
    answers = zip(test["item"], model.predict(counter.transform(test.hypothesis)), strict=True)
    right = [counts.loc[item, answer] == counts.loc[item].max() for item, answer in answers]
    assert result.fits.accuracy[0] == pytest.approx(np.mean(right))
    with pytest.raises(bs.InputError, match="only you know how to save"):
        result.export(tmp_path / "model")


@dataclass
class ScaledLoss(bs.Learner):
    model: str
    scale: float

    def loss(self, logits, targets):
        return self.scale * torch.nn.functional.cross_entropy(logits, targets, reduction="none")


class OnlyTheHead(bs.Learner):
    def adapt(self, model):
        model.base_model.requires_grad_(False)
        return model


def test_a_loss_and_a_changed_model_go_through_the_usual_training(tiny_model, tmp_path):
    model = str(tiny_model)
    result = run(
        tiny_model,
        tmp_path,
        models=[model, ScaledLoss(model, 1.0), ScaledLoss(model, 0.0), OnlyTheHead(model)],
        sweep={"k": 3, "seeds": 2, "strategies": "distribution"},
        training={"start": "probe", "layers": 0, "epochs": 2, "learning_rate": 0.01},
        overrides={"models": "OnlyTheHead() on tiny", "training": {"layers": "all"}},
    )
    stored = sweeps.stored_fits(tmp_path)
    keys = result.fits[result.fits.seed == 1].key
    plain, same, unmoved, head = (stored[key].held_logits for key in keys)
    assert np.abs(plain[-1] - plain[0]).max() > 0.1
    np.testing.assert_allclose(same, plain, atol=1e-4)
    np.testing.assert_allclose(unmoved[-1], plain[0], atol=1e-6)
    np.testing.assert_allclose(head, plain, atol=5e-3)


HELPERS = "SCALE = 2\nTAGS = {'a', 'b', 'c'}\ndef scaled(x):\n    return SCALE * x\n"
SCRIPT = """\
import sys
from dataclasses import dataclass
import torch
import budgetsweep as bs
import helpers
from budgetsweep.own_code import fingerprint, pickle_with_code

@dataclass
class Mine(bs.Learner):
    weight: float = 1.0
    def fit(self, task):
        import late
        return helpers.scaled(self.weight) + late.OFFSET + 10

mine = Mine()
mine.prior = torch.ones(2)
print(fingerprint(mine))
"""


def test_every_edit_of_a_learner_changes_its_fingerprint_and_nothing_else_does(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def hashed(old="", new=""):
        for name, text in {"helpers": HELPERS, "late": "OFFSET = 1\n"}.items():
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        exec(SCRIPT.replace(old, new), names := {"__name__": "__main__"})
        return fingerprint(names["mine"])

    first = hashed()
    assert hashed("import late\n", "import late  # a comment\n\n") == first
    edits = [("+ 10", "+ 11"), ("= 1.0", "= 1.5"), ("SCALE = 2", "SCALE = 3"), ("* x", "+ x")]
    edits += [("OFFSET = 1", "OFFSET = 2"), ("ones", "zeros")]
    assert len({first, *(hashed(*edit) for edit in edits)}) == 1 + len(edits)
    hashed()
    (tmp_path / "script.py").write_text(SCRIPT)
    assert (
        subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True) == f"{first}\n"
    )


def test_the_users_modules_travel_with_what_is_pickled(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    scaled = importlib.import_module("only_here").scaled
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(4))"
    pickled = pickle_with_code(lambda x: scaled(x) + 1)
    assert subprocess.check_output([sys.executable, "-c", program], input=pickled).strip() == b"9"


class Counts(bs.Strategy):
    def targets(self, view):
        return view.counts


class MeanLoss(bs.Learner):
    def loss(self, logits, targets):
        return logits.mean()


class Probabilities(bs.Learner):
    def fit(self, task):
        return np.full((len(task.held_texts["premise"]), 3), 1 / 3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sweep": {"k": 3, "seed": 2}}, 'unknown key "sweep.seed". Did you mean "seeds"?'),
        ({"training": {"epochs": -1}}, "training.epochs should be greater than or equal to 0"),
        ({"training": {"dropout": {"low": 0, "high": 0.5}}}, "Add a search section"),
        ({"training": {"epochs": {"low": 3, "high": 2}}, "search": {}}, "with low below high"),
        ({"training": {"dropout": {"low": 0, "high": 0.5, "log": True}}}, "a low above 0"),
        ({"sweep": {"k": 3, "strategies": Counts}}, "write Counts()"),
        ({"sweep": {"k": 3, "strategies": [Counts(), Counts()]}}, "two that are called Counts()"),
        ({"sweep": {"k": 3, "strategies": "dawid"}}, "or in Python a bs.Strategy"),
        ({"sweep": {"k": 3, "strategies": Counts()}}, "Divide each row by its sum"),
        (
            {"sweep": {"k": 3, "strategies": "mace"}, "data": DATA.with_counts(DATA.counts)},
            "needs to know who gave each label",
        ),
        ({"analysis": {"metrics": [brier]}}, "bs.Metric(function, lower_is_better="),
        ({"analysis": {"metric": bs.Metric(brier, True)}}, "goes in analysis.metrics"),
        ({"models": [object()]}, "a bs.Learner"),
        ({"analysis": {"metrics": bs.Metric(brier, True, name="cost")}}, 'a column "cost" already'),
        (
            {"analysis": {"metrics": bs.Metric(lambda p, c: p.mean(), True, name="m")}},
            "and no mean",
        ),
        ({"search": {"metric": "brier"}}, "search.metric should be one of accuracy"),
        ({"search": {"sampler": "tpe"}}, "search.sampler should be guided, random"),
        ({"models": NaiveBayes}, "write NaiveBayes()"),
        ({"models": MeanLoss()}, "MeanLoss needs a pretrained model"),
        ({"models": Probabilities()}, "Return their logarithms"),
    ],
)
def test_a_mistake_in_python_gets_the_clear_error(tiny_model, tmp_path, keys, message):
    with pytest.raises(bs.InputError) as raised:
        run(tiny_model, tmp_path, **keys)
    assert message in str(raised.value) and "pydantic" not in str(raised.value)
    assert not list(Path(tmp_path).glob("fits/*"))


def test_a_bad_assignment_gets_the_clear_error(tiny_model, tmp_path):
    config = sweeps.config(tiny_model, tmp_path)
    with pytest.raises(bs.InputError, match=r"^k should be a valid integer \(found 'many'\)\.$"):
        config.sweep.k = "many"
    with pytest.raises(bs.InputError, match='Did you mean "seeds"'):
        config.sweep.seed = 3


def test_a_metric_must_say_which_way_is_better():
    with pytest.raises(bs.InputError, match="whether brier is a loss"):
        bs.Metric(brier)
