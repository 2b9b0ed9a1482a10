import json

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import ModelCard

import budgetsweep as bs
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.fits import Recipe
from budgetsweep.models.exporting import should_keep_fine_tune
from budgetsweep.models.setups import default_fine_tune
from tests import sweeps, tiny
from tests.campaign import vendor
from tests.campaign.jobs import save_blind_model
from tests.campaign.vendor import cli


@pytest.fixture
def blind(tmp_path):
    return save_blind_model(tmp_path / "blind")


def test_every_named_model_is_compared_and_the_order_is_for_the_best(items, tiny_model, blind):
    words = ["advise", "pilot.csv", "--budget", 3_000, "--tolerance", 0, "--json"]
    alone = json.loads(cli(*words, "--model", tiny_model).stdout)
    for first, second in ((blind, tiny_model), (tiny_model, blind)):
        both = json.loads(cli(*words, "--model", first, "--model", second).stdout)
        chosen, other = both["models"]
        assert both["model"] == chosen["name"] == alone["model"] and "blind" in other["name"]
        assert other["now"]["estimate"] < chosen["now"]["estimate"] - 0.05
        assert chosen["worth_labels"] == 0 != other["worth_labels"]
        assert both["order"]["lines"] == alone["order"]["lines"]


def test_of_two_that_cannot_be_told_apart_the_smaller_wins(items, tiny_model, tmp_path):
    """The larger is the smaller, after a layer that does nothing."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(tiny_model)
    model.bert.embeddings.LayerNorm.reset_parameters()
    model.save_pretrained(tiny_model := tmp_path / "small")
    tiny.save_tokenizer(tiny_model)
    idle = type(model.bert.encoder.layer[0])(model.config)
    for part in (idle.attention.output, idle.output):
        torch.nn.init.zeros_(part.dense.weight), torch.nn.init.zeros_(part.dense.bias)
    model.bert.encoder.layer.insert(0, idle)
    model.config.num_hidden_layers = 4
    model.save_pretrained(large := tmp_path / "large")
    tiny.save_tokenizer(large)
    small = bs.advise("pilot.csv", 500, model=tiny_model)
    both = bs.advise("pilot.csv", 500, model=[large, tiny_model])
    assert both.model == small.model and both.models[1].prediction_time > 1


def test_the_export_is_the_orders_model_and_keeps_its_promise(tiny_model, blind):
    items = vendor.items(4_000).sample(frac=1, random_state=0)
    vendor.pilot(items[:450])
    items[:2_000].to_csv("pool.csv", index=False)
    advice = bs.advise(
        "pilot.csv", 1_000, pool="pool.csv", model=[blind, tiny_model], tolerance=0, output="job"
    )
    campaign, fresh = bs.Campaign("job"), items[2_000:]
    rng = np.random.default_rng(0)
    panels = np.array([rng.multinomial(3, vendor.label_probabilities(text)) for text in fresh.text])

    def accuracy(folder):
        facts = campaign.export(folder).facts
        assert (facts["base_model"], facts["layer"]) == (advice.model, advice.layer)
        predicted = bs.predict(folder, fresh).label.map(vendor.CLASSES.index)
        return (panels[np.arange(len(panels)), predicted] == panels.max(axis=1)).mean()

    assert advice.now.low < accuracy("before") < advice.now.high
    campaign.next(random=True, output="round.csv")
    vendor.simulated_vendor("round.csv", "delivery.csv")
    campaign.receive("delivery.csv")
    assert accuracy("after") > advice.order.expected.low
    card = ModelCard.load("after/README.md")
    assert card.data.pipeline_tag == "text-classification"
    assert card.data.eval_results[0].metric_type == "accuracy" and "truncation=True" in card.text


@pytest.mark.parametrize(("size", "epoch"), [(300, 0), (1_500, 2)])
def test_where_dev_cannot_tell_a_small_pilot_keeps_its_probe(size, epoch, tiny_model, monkeypatch):
    monkeypatch.setattr("budgetsweep.learners.defaults.RECIPE", Recipe(1, 0.0, epochs=2))
    bs.advise(vendor.pilot(vendor.items(size)), 500, model=tiny_model, output="job")
    facts = bs.Campaign("job").export("model").facts
    assert facts["epoch"] == epoch
    assert facts["training_items"] == size - (facts["dev_items"] if epoch else 0)


def test_a_lucky_dev_set_does_not_replace_a_small_pilots_probe():
    noise = np.tile([0.4, -0.4], 8)  # a standard error of 0.1
    assert [should_keep_fine_tune(noise + gain, False) for gain in (0.15, 0.25)] == [False, True]
    assert [should_keep_fine_tune(noise - loss, True) for loss in (0.05, 0.15)] == [True, False]


def test_single_labels_leave_a_small_pilot_as_the_cards_yardstick(tiny_model):
    items = vendor.items(1_500).sample(frac=1, random_state=0)
    items.to_csv("pool.csv", index=False)
    terms = {"pool": "pool.csv", "model": tiny_model, "max_labels_per_item": 1, "tolerance": 0}
    bs.advise(vendor.pilot(items[:200]), 600, output="job", **terms)
    campaign = bs.Campaign("job")
    campaign.next(600, output="round.csv")
    vendor.simulated_vendor("round.csv", "delivery.csv")
    campaign.receive("delivery.csv")
    facts = campaign.export("model").facts
    assert facts["training_items"] > 700
    assert (facts["score_items"], facts["score_labels_per_item"]) == (200, 3)


def test_an_encoder_only_t5_is_compared_by_its_mean(items, tmp_path):
    size = tiny.save_tokenizer(folder := tmp_path / "t5")
    config = transformers.T5Config(
        vocab_size=size, d_model=32, d_kv=16, d_ff=48, num_layers=3, num_heads=2, pad_token_id=1
    )
    transformers.T5EncoderModel(config).save_pretrained(folder)
    advice = bs.advise("pilot.csv", 500, model=folder, output="job")
    assert advice.now.low > advice.majority_baseline
    assert "cannot be saved" in cli("export", "job", "-o", "model", status=2).stderr


@pytest.mark.parametrize(
    ("design", "compared", "dropped"), [("grid", 2, []), ("curve", 1, ["blind"])]
)
def test_a_sweep_of_two_models_ends_in_one_order(
    design, compared, dropped, items, tiny_model, blind
):
    sweep = {
        "k": [1, 3],
        "items": [100, 200, "all"],
        "seeds": 3,
        "design": design,
        "strategies": "distribution",
    }
    keys = {"data": "pilot.csv", "sweep": sweep, "costs": {"budgets": 2_000}}
    training = {"start": "probe", "epochs": 0, "layers": 0}
    models = [str(blind), str(tiny_model)]
    result = sweeps.finished(
        sweeps.config(tiny_model, "out", models=models, training=training, **keys)
    )
    [order] = result.summary["orders"]
    assert "blind" not in order["model"] and len(order["models"]) == compared
    assert [entry["model"] for entry in result.summary["dropped"]] == dropped
    assert result.export("model").facts["base_model"] == order["model"]


@pytest.mark.parametrize(
    ("items", "layer", "trained"), [(3_999, 8, 3), (4_000, 8, 6), (4_000, 5, 5)]
)
def test_many_items_train_more_layers(items, layer, trained, tmp_path):
    checkpoint = find_checkpoint(str(tiny.save_model(tmp_path / "deep", num_hidden_layers=8)))
    learner, recipe = default_fine_tune(
        bs.load(vendor.pilot(vendor.items(items))), checkpoint, layer
    )
    assert learner.layers == recipe.layers == trained and learner.init.layer == layer
