"""Models that are not BERT train rightly, and incomplete checkpoints are completed or refused."""

import json
import shutil
from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers

import budgetsweep as bs
from budgetsweep.learners.checkpoints import find_checkpoint, model_files
from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.models import load_model
from budgetsweep.learners.engine.tokens import tokenize
from budgetsweep.learners.fits import Fit, Recipe
from budgetsweep.learners.heads import match_head
from tests import tiny

DATA = tiny.task_data("single")
TARGETS = (DATA.counts[:30] / 20).astype(np.float32)
SIZES = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2},
    "llama": tiny.BERT | {"num_key_value_heads": 2},
    "t5": {"d_model": 32, "num_layers": 2, "num_heads": 2, "d_kv": 16, "d_ff": 48},
}


def save(folder, family):
    """Save a model. A decoder has no padding or special tokens, and pads left, as published."""
    words = tiny.save_tokenizer(folder)
    if family != "t5":
        core = transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
        core.post_processor = None
        options = {"eos_token": "[SEP]", "unk_token": "[UNK]", "padding_side": "left"}
        transformers.PreTrainedTokenizerFast(tokenizer_object=core, **options).save_pretrained(
            folder
        )
    special = {"pad_token_id": 1, "decoder_start_token_id": 1} if family == "t5" else {}
    config = transformers.AutoConfig.for_model(
        family, vocab_size=words, bos_token_id=0, eos_token_id=2, **special, **SIZES[family]
    )
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return find_checkpoint(str(folder))


@pytest.mark.parametrize("family", SIZES)
@pytest.mark.parametrize("layers", ["all", 1, 0])
def test_it_learns_and_padding_changes_nothing(tmp_path, family, layers):
    checkpoint = save(tmp_path, family)
    checkpoint.check_layers(layers)
    data = replace(DATA, texts={"text": (*DATA.texts["text"][:-1], "")})
    head = match_head(checkpoint, data.classes, False)
    engine = Engine(tmp_path, head, tokenize(data, checkpoint, 64), layers)
    if layers != "all" and (states := engine.frozen_states(np.arange(40))):
        engine.network.use_frozen_states(states)
    fit = Fit(np.arange(30), TARGETS, np.arange(30, 40), recipe=Recipe(layers, 3e-3, 8, 6))
    outputs = engine.fit(fit)
    losses = -(torch.tensor(outputs.train_logits).log_softmax(dim=2).numpy() * TARGETS).sum((1, 2))
    assert losses[-1] < losses[0]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    model = engine.network.model
    for text, logits in zip(data.texts["text"][30:39], outputs.held_logits[-1], strict=False):
        with torch.no_grad():
            alone = model.eval()(input_ids=tokenizer(text, return_tensors="pt").input_ids).logits
        assert logits == pytest.approx(alone[0].numpy(), abs=1e-4)


def test_modernberts_pretrained_head_layers_are_kept(tmp_path):
    config = transformers.AutoConfig.for_model(
        "modernbert", vocab_size=50, pad_token_id=1, **tiny.FAMILIES["modernbert"]
    )
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(tmp_path)
    checkpoint = find_checkpoint(str(tmp_path))
    head = match_head(checkpoint, DATA.classes, False)
    assert load_model(tmp_path, head)[1] == ["classifier.weight", "classifier.bias"]
    assert checkpoint.training_version(head.fresh) == (2,)


def test_a_model_with_its_own_code_is_refused_without_a_prompt(tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *_: pytest.fail("it asked"))
    config = json.loads((tiny.save_model(tmp_path) / "config.json").read_text())
    classes = {"AutoConfig": "custom.Config", "AutoModelForSequenceClassification": "custom.Model"}
    config |= {"model_type": "custom", "auto_map": classes}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(bs.InputError, match="code of its own"):
        load_model(tmp_path, match_head(find_checkpoint(str(tmp_path)), DATA.classes, False))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hub's client, since no served model is sharded: source and snapshot."""
    source = tiny.save_model(tmp_path / "source")
    snapshot = tmp_path / "snapshot"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(source)
    model.save_pretrained(source, max_shard_size="40KB")
    (source / "model.safetensors").unlink(missing_ok=True)
    (source / "bpe.codes").write_text("a b 1\n")
    snapshot.mkdir()

    def download(_, allow_patterns, **options):
        for file in [file for pattern in allow_patterns for file in source.glob(pattern)]:
            shutil.copy(file, snapshot)
        return snapshot

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return source, snapshot


def test_an_interrupted_download_is_completed_with_all_of_the_tokenizer(hub):
    source, snapshot = hub
    shutil.copy(min(source.glob("*.safetensors")), snapshot)
    files = model_files(find_checkpoint("owner/model").folder)
    assert {file.name for file in files} == {file.name for file in source.iterdir()}


def test_a_folder_that_lacks_a_shard_is_refused(hub):
    source, _ = hub
    lost = max(source.glob("*.safetensors"))
    lost.unlink()
    with pytest.raises(bs.InputError, match=lost.name):
        find_checkpoint(str(source))
