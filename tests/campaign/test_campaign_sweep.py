"""A sweep races models for a campaign, which then trains the winner."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import budgetsweep as bs
from budgetsweep.budgets.purchases import Buyer
from budgetsweep.config.reading import read_config
from budgetsweep.data.splits import Role, Split
from budgetsweep.learners.fits import Recipe
from budgetsweep.sweep.machine_pool import MachinePool
from tests import sweeps, tiny
from tests.campaign import vendor
from tests.campaign.jobs import save_blind_model, start
from tests.campaign.vendor import CLASSES, cli

SHORT = ["sweep.seeds=2", "training.precision=float32", "cluster.max_workers=1"]


@pytest.fixture
def blind(tmp_path):
    return save_blind_model(tmp_path / "blind")


@pytest.mark.slow
def test_init_run_status_and_export_give_the_sweeps_winner(shared_ray, items, tiny_model, blind):
    assert start(blind).model == "blind"
    cli("init", "job", "--model", blind, "--model", tiny_model)
    settings = [word for setting in SHORT for word in ("--set", setting)]
    assert "The campaign's model is now tiny" in cli("run", "cluster.yaml", *settings).stderr

    result = bs.Result(read_config("cluster.yaml").destination)
    [recipe] = result.fits.query("chosen and model == 'tiny'").recipe.unique()
    assert result.fits.groupby("model").recipe.nunique().min() > 1
    receipt = json.loads(cli("status", "job", "--json").stdout)
    assert receipt["model"] == "tiny" and recipe in receipt["model_note"]
    cli("export", "job", "-o", "model")
    facts = json.loads(Path("model/budgetsweep.json").read_text())
    assert (facts["base_model"], facts["layer"]) == ("tiny", result.summary["orders"][0]["layer"])
    assert facts["recipe"] == (recipe if facts["epoch"] else "the probe alone")


def test_the_winners_recipe_stays_the_campaigns_through_later_orders(items, tiny_model, blind):
    start([blind, tiny_model])
    config = bs.Campaign("job").init()
    assert [Path(model.path).name for model in read_config(config).models] == ["tiny", "blind"]
    changes = [*SHORT, "training.layers=2", "training.learning_rate=3e-3", "training.epochs=6"]
    sweeps.finished(read_config(config, changes))
    campaign = bs.Campaign("job")
    assert [model.name for model in campaign.advise(20).models] == ["tiny"]
    facts = campaign.export("model").facts
    assert facts["recipe"] == str(Recipe(2, 3e-3, epochs=6, warmup_ratio=0.1))
    assert campaign.advise(20, model=blind).model == campaign.status().model == "blind"


def test_a_winner_may_end_with_a_low_layer(items, tiny_model):
    start(tiny_model)
    changes = [
        *SHORT,
        f"models={{path: {tiny_model}, layer: 1}}",
        "training.layers=1",
        "analysis.probe=null",
    ]
    sweeps.finished(read_config(bs.Campaign("job").init(), changes))
    advice, facts = bs.Campaign("job").advise(20), bs.Campaign("job").export("model").facts
    assert advice.layer == facts["layer"] == 1
    assert advice.now.estimate == pytest.approx(facts["score"]["estimate"], abs=0.02)


def test_only_a_complete_sweep_that_asks_for_it_changes_the_campaign(items, tiny_model, blind):
    start(blind)
    config = bs.Campaign("job").init(model=tiny_model)
    sweeps.finished(read_config(config, [*SHORT, "update_campaign=false"]))
    assert bs.Campaign("job").status().model == "blind"
    with pytest.raises(bs.InputError, match=r"update_campaign needs training\.start: probe"):
        sweeps.finished(read_config(config, [*SHORT, "training.start=checkpoint"]))
    with pytest.raises(bs.InputError, match="a campaign's folder as its only data"):
        sweeps.finished(read_config(config, [*SHORT, "data=pilot.csv"]))
    diverging = [*SHORT, "training.learning_rate=1e30", "select.epoch=false", "output=diverged"]
    sweeps.finished(read_config(config, diverging))
    assert bs.Campaign("job").status().model == "blind"


def test_a_sweep_that_learns_nothing_has_no_winner(items, tiny_model, blind):
    pilot = pd.read_csv("pilot.csv")
    pilot.assign(tweet=pilot.tweet.to_numpy()[::-1], id="p" + pilot.id).to_csv(
        "pilot.csv", index=False
    )
    start(blind)
    sweeps.finished(read_config(bs.Campaign("job").init(model=tiny_model), SHORT))
    assert bs.Campaign("job").status().model == "blind"


@pytest.mark.parametrize("has_tags", [False, True])
def test_the_race_learns_from_the_pools_machine_labels(tiny_model, has_tags):
    """People are careless, and the machine is right but for two swapped names."""
    table, rng = vendor.items(1_400), np.random.default_rng(0)
    chances = np.array([vendor.label_probabilities(text) for text in table.text])
    if has_tags:
        ticks = chances > 0.1
        machine = ["; ".join(np.array(CLASSES)[row]) for row in ticks]
        people = ["; ".join(np.array(CLASSES)[row ^ (rng.random(3) < 0.2)]) for row in ticks[:200]]
    else:
        machine = np.array(CLASSES)[[1, 0, 2]][chances.argmax(axis=1)]
        people = [rng.choice(CLASSES, p=0.7 * p + 0.1) for p in chances[:200]]
    table[:200].assign(label=people).to_csv("pilot.csv", index=False)
    table.assign(llm=machine).to_csv("pool.csv", index=False)
    terms = {"machine": "llm", "own_model": True, "multi_label": has_tags}
    assert start(tiny_model, budget=1, **terms).uses_machine

    config = read_config(bs.Campaign("job").init(), SHORT)
    result = sweeps.finished(config)
    fits = result.fits
    taught = fits[fits.machine_items > 0]
    assert taught.recipe.nunique() == fits.recipe.nunique() > 1
    assert taught.machine_items.between(1_000, 1_200).all()
    alone = fits.query("machine_items == 0 and subset == 'all'")
    assert taught[taught.chosen].kl_nats.mean() < alone.kl_nats.mean()
    pd.testing.assert_frame_equal(sweeps.concluded(result.output).fits, fits)
    assert bs.Campaign("job").export("model").facts["machine_items"] > 1_000


def test_a_pool_item_that_copies_a_held_out_one_is_not_trained_on(tiny_model):
    table = vendor.items(200).assign(llm="pen")
    data = bs.load(vendor.pilot(table), machine="llm")
    copies = bs.load(
        vendor.pilot(table.assign(id="copy" + table.id, text=table.text.str.upper())), machine="llm"
    )
    purchase = Buyer(Split(data)).buy(bs.Uniform(3), seed=0)
    with_pool = MachinePool(data, copies.without_human_labels()).add_to(purchase)
    assert (with_pool.pool_rows - 200).tolist() == np.flatnonzero(
        purchase.roles == Role.TRAIN
    ).tolist()


@pytest.fixture
def spoilt(tmp_path):
    """Its last layer, which is five sixths of the way up, forgets most of the text."""
    folder = tiny.save_model(tmp_path / "spoilt")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        model.bert.encoder.layer[-1].output.LayerNorm.weight[1:] = 0
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("layer", [None, 3])
def test_a_sweep_orders_nothing_that_advise_has_already(items, spoilt, layer):
    advice = bs.advise("pilot.csv", 500, model=spoilt)
    keys = {
        "data": "pilot.csv",
        "models": {"path": str(spoilt), "layer": layer},
        "sweep": {"k": 3, "items": [100, 200, "all"], "seeds": 10, "strategies": "distribution"},
        "training": {"start": "probe", "layers": 0, "epochs": 0},
        "costs": {"budgets": 500},
    }
    result = sweeps.finished(sweeps.config(spoilt, "out", **keys))
    order = result.order()
    assert order.layer == advice.layer == result.export("model").facts["layer"] == 2
    assert order.now.estimate == pytest.approx(advice.now.estimate, abs=0.03)
    assert any("Set models.layer to 2" in note for note in order.notes) == (layer == 3)
