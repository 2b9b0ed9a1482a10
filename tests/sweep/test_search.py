"""Ranges, pruning, and the study as Optuna's own tools see it."""

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.trial import TrialState

import budgetsweep as bs
from tests import sweeps

DATA = bs.load("demo").take(range(300))
TRUTH = dict(zip(zip(*DATA.texts.values(), strict=True), DATA.counts / 20, strict=True))
RATES = {"low": 1e-6, "high": 1.0, "log": True}


class BestAtAThousandth(bs.Learner):
    """It knows every answer at a rate of 0.001, and fewer the further the rate is from that."""

    def fit(self, task):
        truth = np.array([TRUTH[pair] for pair in zip(*task.held_texts.values(), strict=True)])
        noise = np.random.default_rng(task.seed).normal(size=truth.shape)
        return np.log(truth + 0.02) + abs(np.log10(task.recipe.learning_rate) + 3) * noise


def searched(output, k=(1, 3, 10), training=None, **search):
    config = sweeps.config(
        "",
        output,
        data=DATA,
        models=BestAtAThousandth(),
        sweep={"k": k, "seeds": 6, "strategies": "distribution"},
        training=training or {"learning_rate": RATES, "batch_size": {"low": 8, "high": 64}},
        search={"trials": 16, "batch": 4, "metric": "kl_nats", "max_cost": 1e6} | search,
    )
    return sweeps.finished(config)


def study_of(output):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{output}/optuna.db")


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return searched(tmp_path_factory.mktemp("search"))


def test_the_study_has_real_values_named_objectives_and_durations(result):
    study, fits = study_of(result.output), result.fits
    assert study.metric_names == ["kl_nats"] and len(study.trials) == 16
    assert study.best_params["learning_rate"] == pytest.approx(1e-3, rel=2)
    for trial in study.trials:
        rows = fits[np.isclose(fits.learning_rate, trial.params["learning_rate"], 1e-9, 0)]
        assert set(rows.k) == {trial.params["k"]} <= {1, 3, 10}
        assert set(rows.batch_size) == {trial.params["batch_size"]} <= set(range(8, 65))
        assert trial.duration.total_seconds() == pytest.approx(rows.fit_seconds.sum(), abs=1e-5)
        assert set(rows.pruned) == {trial.state == TrialState.PRUNED}
    assert result.summary["search"]["studies"][0]["dev"] == study.best_value


def test_clear_losers_are_pruned_and_the_winner_is_the_same(tmp_path):
    pruned = searched(tmp_path / "pruned", sampler="random")
    whole = searched(tmp_path / "whole", sampler="random", prune=False)
    assert len(whole.fits) == 16 * 6 > 2 * len(pruned.fits)
    assert pruned.summary["search"]["best"] == whole.summary["search"]["best"]
    assert not pruned.fits.compared[pruned.fits.pruned].any()
    assert pruned.fits[pruned.fits.compared].seed.nunique() == 6


def test_a_cheaper_trial_is_not_pruned_for_a_dearer_one(tmp_path):
    outcome = searched(tmp_path, max_cost=None, sampler="random").summary["search"]["studies"][0]
    trials = pd.DataFrame(outcome["trials"])
    assert trials.pruned.any() and study_of(tmp_path).metric_names == ["kl_nats", "cost"]
    for trial in trials[trials.pruned].itertuples():
        assert (~trials.pruned & (trials.cost <= trial.cost) & (trials.dev < trial.dev)).any()


def test_more_trials_go_on_as_an_unbroken_search_would(result, tmp_path):
    searched(tmp_path, trials=12)
    resumed = searched(tmp_path)
    assert resumed.summary["search"] == result.summary["search"]
    assert searched(tmp_path).summary["fits"]["trained"] == 0


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_the_users_sampler_chooses_and_their_storage_gets_the_study(tmp_path):
    storage = optuna.storages.InMemoryStorage()
    sampler = optuna.samplers.GridSampler(
        {"learning_rate": [1e-5, 1e-3, 0.1], "k": [1, 10]}, seed=0
    )
    for _ in range(2):
        searched(
            tmp_path, (1, 10), {"learning_rate": RATES}, sampler=sampler, storage=storage, trials=6
        )
    trials = optuna.load_study(study_name=None, storage=storage).trials
    assert sorted((trial.params["k"], trial.params["learning_rate"]) for trial in trials) == [
        (k, rate) for k in (1, 10) for rate in (1e-5, 1e-3, 0.1)
    ]


def test_a_small_range_of_whole_numbers_is_tried_once_each(tmp_path):
    result = searched(tmp_path, 3, {"epochs": {"low": 1, "high": 3}}, prune=False)
    assert sorted(result.fits[result.fits.seed == 0].epochs) == [1, 2, 3]


def test_status_knows_a_search_over_ranges_from_its_config(tiny_model, tmp_path):
    training = {"layers": 0, "epochs": 1, "learning_rate": RATES}
    keys = {"sweep": {"k": [1, 3], "seeds": 1}, "search": {"trials": 3}}
    path = sweeps.config_file(tmp_path, tiny_model, training=training, **keys)
    sweeps.finished(path)
    assert sweeps.status(path)["state"] == "complete"
    training["learning_rate"] = RATES | {"low": 1e-4}
    sweeps.config_file(tmp_path, tiny_model, training=training, **keys)
    assert sweeps.status(path)["state"] == "incomplete"


def test_dropout_the_schedule_and_the_length_are_axes_that_keep_stored_fits(tiny_model, tmp_path):
    def swept(**training):
        sweep = {"k": 3, "seeds": 1, "strategies": "majority"}
        training |= {"start": "probe", "layers": 1, "epochs": 1, "learning_rate": 3e-3}
        return sweeps.finished(
            sweeps.config(tiny_model, tmp_path, data=DATA, sweep=sweep, training=training)
        )

    [plain] = swept().fits.kl_nats
    result = swept(
        dropout=[0.3, None], schedule=["linear", "cosine", "constant"], max_length=[12, 256]
    )
    assert result.summary["fits"] == {"planned": 12, "trained": 11, "reused": 1, "failed": 0}
    assert result.fits.kl_nats.nunique() == 12 and plain in result.fits.kl_nats.tolist()
    assert result.fits.recipe[2].endswith("dropout 0.3, cosine schedule, 12 tokens")


def test_a_probe_runs_the_encoder_once_whatever_the_layers(tiny_model, tmp_path):
    def planned(layers):
        training = {"start": "probe", "epochs": 0, "layers": layers, "learning_rate": [0.1, 0.2]}
        return sweeps.planned(sweeps.config(tiny_model, tmp_path, data=DATA, training=training))

    planner = planned("all")
    assert {fit.learner.layers for fit in planner.fits.values()} == {0}
    assert len(planner.plan.points) == 2 * 3 * 2
    fit = next(iter(planner.fits.values()))
    [whole] = [learner for learner in planner.learners.values() if learner.layers == "all"]
    [quick], [slow] = fit.learner.fit([fit.make_fit()]), whole.fit([fit.make_fit()])
    np.testing.assert_allclose(quick.held_logits, slow.held_logits, atol=1e-3)
