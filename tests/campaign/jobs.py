"""Starting a campaign, and reading what it has bought."""

from collections import Counter

import numpy as np
import torch
import transformers

import budgetsweep as bs
from tests import tiny
from tests.campaign import vendor

ITEMS = vendor.items(2_000)


def start(model, folder="job", budget=100, **options):
    options = {"pool": "pool.csv", "label_cost": 0.1, "tolerance": 0, "model": model} | options
    return bs.advise("pilot.csv", budget, output=folder, **options)


def labels_of(data):
    return Counter(
        {(data.ids[r], data.classes[c]): data.counts[r, c] for r, c in np.argwhere(data.counts)}
    )


def bought(folder="job"):
    return labels_of(bs.load(folder)) - labels_of(bs.load("pilot.csv"))


def pairs(rows):
    return Counter(zip(rows.id, rows.label, strict=True))


def pipeline_probabilities(answers):
    """Arrange the answers of a `transformers` pipeline as items × classes, sorted by name."""
    by_label = [{answer["label"]: answer["score"] for answer in row} for row in answers]
    return [[scores[name] for name in sorted(scores)] for scores in by_label]


def save_blind_model(folder):
    """Save a model that cannot tell one of the three verbs from another."""
    tiny.save_model(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    words = transformers.AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids(vendor.VERBS)
    with torch.no_grad():
        model.get_input_embeddings().weight[words[0]] = model.get_input_embeddings().weight[
            words[1]
        ]
    model.save_pretrained(folder)
    return folder
