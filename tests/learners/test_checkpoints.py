"""A model's head is matched to the classes, and a model that cannot be used is refused."""

from pathlib import Path

import pytest

import budgetsweep as bs
from budgetsweep.learners.checkpoints import Checkpoint
from budgetsweep.learners.heads import match_head

NLI = ("entailment", "neutral", "contradiction")


def make_checkpoint(*labels, architecture="BertForSequenceClassification", model_type="bert"):
    config = {
        "architectures": [architecture],
        "id2label": {str(index): label for index, label in enumerate(labels)},
        "model_type": model_type,
        "num_hidden_layers": 6,
    }
    return Checkpoint("model", Path(), "revision", config)


def test_classes_are_matched_by_name_in_any_case():
    head = match_head(make_checkpoint("CONTRADICTION", "Entailment", "neutral"), NLI, False)
    assert (head.outputs, head.fresh) == ((1, 2, 0), False)


@pytest.mark.parametrize("labels", [("LABEL_0", "LABEL_1", "LABEL_2"), ("yes", "neutral", "no")])
def test_a_head_whose_names_do_not_match_needs_a_map(labels):
    with pytest.raises(bs.InputError, match=r"head: \[.*head: new"):
        match_head(make_checkpoint(*labels), NLI, False)
    assert match_head(make_checkpoint(*labels), NLI, False, NLI[::-1]).outputs == (2, 1, 0)
    assert match_head(make_checkpoint(*labels), NLI, False, "new").fresh


def test_a_head_for_another_task_is_replaced():
    assert match_head(make_checkpoint("negative", "positive"), NLI, False).fresh
    assert match_head(make_checkpoint(architecture="BertForMaskedLM"), NLI, False).fresh
    assert match_head(make_checkpoint(*NLI), ("1", "2"), True).fresh


def test_impossible_layers_are_refused():
    with pytest.raises(bs.InputError, match="has 6 layers"):
        make_checkpoint().check_layers(7)
    with pytest.raises(bs.InputError, match="share one set of weights"):
        make_checkpoint(model_type="albert").check_layers(1)


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    with pytest.raises(bs.InputError, match=r"config\.json"):
        bs.advise("demo", 100, model=tmp_path)
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(bs.InputError, match="no weights"):
        bs.advise("demo", 100, model=tmp_path)
