"""These helpers save tiny models of every family, with random weights and the demo's words."""

import re
from dataclasses import replace

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import budgetsweep as bs

SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
BERT = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "max_position_embeddings": 80,
}
FAMILIES = {
    "bert": BERT,
    "roberta": BERT | {"type_vocab_size": 1},
    "xlm-roberta": BERT | {"type_vocab_size": 1},
    "camembert": BERT | {"type_vocab_size": 1},
    "albert": BERT | {"embedding_size": 16},
    "distilbert": {"dim": 32, "n_layers": 3, "n_heads": 2, "hidden_dim": 48},
    "xlnet": {"d_model": 32, "n_layer": 3, "n_head": 2, "d_inner": 48},
    "deberta-v2": BERT
    | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "pooler_hidden_size": 32},
    "modernbert": BERT
    | {"cls_token_id": 0, "sep_token_id": 2, "bos_token_id": 0, "eos_token_id": 2},
}


def task_data(task, items=40):
    """Return the demo's first items as a single-text, pair or multiple-choice task."""
    data = bs.load("demo").take(range(items))
    premise, hypothesis = data.texts.values()
    if task == "single":
        return replace(data, texts={"text": hypothesis})
    if task == "choice":
        options = {"a": hypothesis, "b": hypothesis[::-1], "c": hypothesis[1:] + hypothesis[:1]}
        return replace(data, texts={"premise": premise, **options}, choices=tuple(options))
    return data


def save_tokenizer(folder, xlnet=False):
    """Save a tokenizer for the demo's words, and return the size of its vocabulary."""
    text = " ".join(text for column in bs.load("demo").texts.values() for text in column).lower()
    words = SPECIAL + sorted(set(re.findall(r"\w+|\.", text))) + ["unused1", "unused2"]
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    core.normalizer = normalizers.Lowercase()
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    templates = ("[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1")
    if xlnet:
        templates = ("$A [SEP] [CLS]:2", "$A [SEP] $B:1 [SEP]:1 [CLS]:2")
    core.post_processor = processors.TemplateProcessing(
        single=templates[0], pair=templates[1], special_tokens=[("[CLS]", 0), ("[SEP]", 2)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="[PAD]",
        unk_token="[UNK]",
        padding_side="left" if xlnet else "right",
    ).save_pretrained(folder)
    return len(words)


def save_model(folder, family="bert", task="pair", dropout=0.0, labels=None, **sizes):
    """Save a model whose head looks trained, with outputs that are not in the data's order."""
    labels = labels or ["contradiction", "entailment", "neutral"]
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=save_tokenizer(folder, family == "xlnet"),
        pad_token_id=1,
        initializer_range=0.2,
        id2label=dict(enumerate(labels)),
        **FAMILIES[family] | sizes,
    )
    for name, value in config.to_dict().items():
        if "dropout" in name and isinstance(value, int | float):
            setattr(config, name, dropout)
    torch.manual_seed(0)
    model = auto_class(task).from_config(config)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:  # zero biases would hide a forgotten one
                parameter.add_(0.1 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    return folder


def auto_class(task):
    """Return the class of `transformers` that loads a classifier for this kind of task."""
    if task == "choice":
        return transformers.AutoModelForMultipleChoice
    return transformers.AutoModelForSequenceClassification
