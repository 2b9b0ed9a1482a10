"""From stored fits to results, which needs no Ray."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from scipy.stats import entropy

import budgetsweep as bs
from budgetsweep.execution.session import Session
from budgetsweep.sweep import search
from tests import sweeps
from tests.campaign.vendor import cli
from tests.sweeps import finished


@pytest.fixture(scope="module")
def done(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("done")
    return finished(sweeps.config(tiny_model, folder))


@pytest.fixture
def output(done, tmp_path):
    return Path(
        shutil.copytree(done.output, tmp_path / "copy", ignore=shutil.ignore_patterns("mlart*"))
    )


def test_a_half_done_sweep_compares_only_whole_seeds_and_says_so(done, output):
    lost = done.fits[(done.fits.k == 3) & (done.fits.seed == 2)].key.iloc[0]
    (output / "fits" / f"{lost}.npz").unlink()
    counts = sweeps.status(output)
    assert (counts["planned"], counts["done"], counts["failed"]) == (9, 8, 0)
    report = cli("report", output, status=1)
    assert "incomplete" in report.stdout
    result = bs.Result(output)
    assert len(result.fits) == 11
    assert set(result.fits[result.fits.compared].seed) == {0, 1}
    assert "incomplete" in result.recommend("accuracy").notes[-1]
    assert "This sweep is incomplete" in (output / "report.html").read_text()


def test_groups_widen_the_intervals_and_are_stored_without_their_names(tiny_model, tmp_path):
    demo, rows = bs.load("demo"), np.arange(40).repeat(6)
    # Punctuation makes each copy another text, with the same words and labels.
    texts = {
        field: tuple(column[row] + " x" * (n % 6) for n, row in enumerate(rows))
        for field, column in demo.texts.items()
    }
    data = replace(demo, ids=tuple(map(str, range(240))), texts=texts).with_counts(
        demo.counts[rows]
    )
    grouped = replace(data, groups=tuple(f"author {n // 6}" for n in range(240)))
    widths = []
    for name, annotations in {"apart": data, "grouped": grouped}.items():
        training = {"layers": 0, "epochs": 1}
        sweep = {"k": 3, "seeds": 10, "strategies": "majority"}
        config = sweeps.config(
            tiny_model, tmp_path / name, data=annotations, sweep=sweep, training=training
        )
        advice = finished(config).recommend("kl_nats")
        widths.append(advice.high - advice.low)
    assert widths[1] > 1.5 * widths[0]
    assert sweeps.concluded(config.output).recommend("kl_nats") == advice
    assert b"author" not in np.load(tmp_path / "grouped" / "plan.npz")["index"].tobytes()


def test_collapsed_diverged_and_superseded_fits_are_flagged(done, output):
    keys, fit_by_key = done.fits[done.fits.k == 3].key.tolist()[:3], sweeps.stored_fits(output)
    stored = [fit_by_key[key] for key in keys]
    changed = [
        replace(stored[0], held_logits=stored[0].held_logits * 0 + [5, 0, 0]),
        replace(stored[1], held_logits=stored[1].held_logits * np.nan),
        replace(stored[2], facts=stored[2].facts | {"algorithm": 0}),
    ]
    sweeps.overwrite_fits(output, dict(zip(keys, changed, strict=True)))
    cli("report", output)
    fits = bs.Result(output).fits.set_index("key")
    assert fits.collapsed[keys[0]]
    assert fits.index[fits.diverged].tolist() == [keys[1]]
    assert np.isnan(fits.accuracy[keys[1]])
    assert fits.index[fits.superseded].tolist() == [keys[2]]
    page = (output / "report.html").read_text()
    assert all(word in page for word in ("predicted one class", "diverged", "superseded"))


def test_results_from_before_an_interrupted_change_are_not_complete(
    output, tiny_model, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Session, "check", lambda *_: None)
    monkeypatch.setattr(Session, "fit", interrupt)
    assert bs.Result(output).complete
    with pytest.raises(KeyboardInterrupt):
        bs.run(sweeps.config(tiny_model, output, data=bs.load("demo").take(range(300))))
    assert not bs.Result(output).complete


def test_a_newer_store_format_is_refused(output):
    manifest = json.loads((output / "manifest.json").read_text())
    (output / "manifest.json").write_text(json.dumps(manifest | {"store_format": 99}))
    refused = cli("report", output, status=2)
    assert "store format 99" in refused.stderr


def test_recipe_and_epoch_are_chosen_on_the_dev_labels_that_were_bought(tiny_model, tmp_path):
    training = {"layers": 0, "learning_rate": [1e-5, 3e-2, 1.0], "epochs": 3}
    select = {"recipe": True, "epoch": True, "by": "loss"}
    sweep = {"k": [1, 5], "seeds": 2, "strategies": "distribution"}
    result = finished(
        sweeps.config(tiny_model, tmp_path, training=training, select=select, sweep=sweep)
    )
    losses = []
    for point, dev in sweeps.held_out(tmp_path, "dev"):
        logits = dev.logits.astype(float)
        log_p = logits - np.logaddexp.reduce(logits, axis=2, keepdims=True)
        losses.append(-(dev.bought_counts / point.k * log_p).sum(axis=2).mean(axis=1))
    fits = result.fits.assign(best=np.min(losses, axis=1))
    assert fits.epoch.tolist() == (np.argmin(losses, axis=1) + 1).tolist()
    assert set(fits.index[fits.chosen]) == set(fits.groupby(["k", "seed"]).best.idxmin())
    advice = result.recommend("kl_nats")
    used = fits[fits.chosen & (fits.k == advice.recommended.k)]
    assert advice.estimate == pytest.approx(used.kl_nats.mean())


def test_the_trained_null_model_nearly_agrees_with_the_prior(tiny_model, tmp_path):
    sweep = {"k": 20, "seeds": 2, "strategies": "distribution"}
    prior, trained = (
        finished(
            sweeps.config(tiny_model, tmp_path, sweep=sweep, analysis={"null_model": kind})
        ).fits
        for kind in ("prior", "finetune")
    )
    assert 0 < (prior.v_information_bits - trained.v_information_bits).abs().max() < 0.03


def test_totals_give_advice_on_items_against_labels(tiny_model, tmp_path):
    costs = {"label_cost": 0.1, "budgets": [30, 10_000], "currency": "$"}
    sweep = {"k": [1, 3], "seeds": 3, "strategies": "distribution"}
    result = finished(
        sweeps.config(tiny_model, tmp_path, costs=costs, sweep=sweep, analysis={"probe": None})
    )
    assert [(o.k, o.items) for o in result.spend(30).options] == [(1, 300), (3, 100), (5, 60)]
    assert result.spend(10_000).recommended.extrapolated
    assert not list(tmp_path.glob("mlflow.db")) and not list(tmp_path.glob("*.html"))
    with pytest.raises(bs.InputError, match="Give the total"):
        result.spend()


@pytest.fixture(scope="module")
def searchable(tiny_model, tmp_path_factory):
    """A search's settings, with its whole space trained already."""
    keys = {
        "sweep": {"k": [1, 2, 5, 10], "seeds": 2},
        "training": {"layers": 0, "learning_rate": [1e-4, 1e-3, 1e-2], "epochs": 2},
        "search": {"trials": 13, "metric": "kl_nats", "batch": 4},
    }
    config = sweeps.config(tiny_model, tmp_path_factory.mktemp("space"), **keys)
    sweeps.train_here(config)
    return config


def searching(config, folder, **changes):
    shutil.copytree(Path(config.output, "fits"), folder / "fits")
    return config.model_copy(
        update={"output": str(folder), "search": config.search.model_copy(update=changes)}
    )


def test_a_search_scores_dev_against_the_reference_and_its_winner_on_the_holdout(
    searchable, tmp_path
):
    result = bs.run(searching(searchable, tmp_path, max_cost=2500, prune=False))
    outcome = result.summary["search"]
    [study] = outcome["studies"]
    winner = [outcome["best"][name] for name in ("k", "strategy", "recipe")]
    assert outcome["trials"] == 13 == len(result.fits) / 2
    assert result.fits.cost.max() <= 2500
    assert study["dev"] == min(trial["dev"] for trial in study["trials"])

    def kl(role):
        values = []
        for point, items in sweeps.held_out(tmp_path, role):
            if [point.k, point.strategy, str(point.recipe)] == winner:
                values.append(entropy(items.all_counts, np.exp(items.logits[-1]), axis=1).mean())
        return np.mean(values)

    assert study["dev"] == pytest.approx(kl("dev"), abs=1e-5)
    assert study["holdout"]["estimate"] == pytest.approx(kl("holdout"), abs=1e-5)
    assert study["holdout"]["items"] == 90
    assert re.search(r"winner of 13 trials", (tmp_path / "report.html").read_text())


def test_a_search_cut_short_resumes_to_the_same_trials(searchable, tmp_path, monkeypatch):
    whole = finished(searching(searchable, tmp_path / "whole"))
    config = searching(searchable, tmp_path / "cut")
    record_scores = search._Searcher.record_scores
    batches = []

    def interrupted(self, batch):
        record_scores(self, batch)
        batches.append(batch)
        if len(batches) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(search._Searcher, "record_scores", interrupted)
        finished(config)
    resumed = finished(config)
    assert resumed.summary["search"] == whole.summary["search"]
    pd.testing.assert_frame_equal(resumed.fits, whole.fits)
    [study] = optuna.get_all_study_summaries(f"sqlite:///{config.output}/optuna.db")
    assert study.n_trials == 13
    front = [t for t in whole.summary["search"]["studies"][0]["trials"] if t["on_front"]]
    stored = optuna.load_study(study_name=None, storage=f"sqlite:///{config.output}/optuna.db")
    assert {(t["dev"], t["cost"]) for t in front} == {tuple(t.values) for t in stored.best_trials}
