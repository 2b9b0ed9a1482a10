"""This module finds the parts of BERT-like models, whose families differ in names alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from budgetsweep.learners.checkpoints import PACKED_FAMILIES
from budgetsweep.learners.engine.models import MeanPooled


@dataclass(frozen=True)
class TransformerLayer:
    """A transformer layer names the modules of a post-norm layer alike for all model families.

    Attributes:
        module: The whole layer, as `transformers` has it.
        query: The projection to the attention's queries.
        key: The projection to its keys.
        value: The projection to its values.
        attention_dropout: The dropout on its weights.
        merge: Its output projection, which merges the heads.
        merge_dropout: The dropout after that, in families that have one.
        merge_norm: The norm after the attention's residual connection.
        up: The feed-forward block's projection to its inner width.
        activation: That block's nonlinearity.
        down: Its projection back to the model's width.
        down_dropout: The dropout after that, in families that have one.
        down_norm: The norm after the feed-forward block's residual connection.
    """

    module: nn.Module
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attention_dropout: nn.Dropout
    merge: nn.Linear
    merge_dropout: nn.Dropout | None
    merge_norm: nn.LayerNorm
    up: nn.Linear
    activation: Callable[[Tensor], Tensor]
    down: nn.Linear
    down_dropout: nn.Dropout | None
    down_norm: nn.LayerNorm


@dataclass(frozen=True)
class ModelParts:
    """A model's parts are the modules that come after its embeddings.

    Attributes:
        layers: The transformer layers, from the lowest up.
        head: The steps that are applied in turn to the first token's final state, or to the mean
            over tokens of a `MeanPooled`.
        first_position: The position id of a sequence's first token.
        projection: The map from the embeddings' width to the layers', which only ALBERT has.
    """

    layers: list[TransformerLayer]
    head: list[Callable[[Tensor], Tensor]]
    first_position: int = 0
    projection: nn.Linear | None = None


def find_parts(model: Any) -> ModelParts | None:
    """Find a BERT-like model's layers and head, so that they can be run on tokens without padding.

    Args:
        model: A classifier from `transformers`, or a `MeanPooled`, which reads the mean over
            tokens.

    Returns:
        The model's own modules, not copies. None if it is a decoder, or is not a BERT, RoBERTa,
        XLM-R, CamemBERT, DistilBERT or ALBERT.
    """
    config = model.config
    if getattr(config, "is_decoder", False) or config.model_type not in PACKED_FAMILIES:
        return None
    if config.model_type == "bert":
        return _bert_parts(model)
    if config.model_type == "distilbert":
        return _distilbert_parts(model)
    if config.model_type == "albert":
        return _albert_parts(model)
    # RoBERTa and its relatives are BERT, with positions that start after the padding id.
    return _bert_parts(model, first_position=config.pad_token_id + 1)


def _bert_parts(model: Any, first_position: int = 0) -> ModelParts:
    """Find the transformer layers and the head of a BERT, RoBERTa or one of their relatives.

    Args:
        model: The classifier.
        first_position: The position id of a sequence's first token: 0 for BERT, and the padding id
            plus one for RoBERTa.

    Returns:
        The model's own modules, under the names that all families share.
    """
    layers = [
        TransformerLayer(
            module=layer,
            query=layer.attention.self.query,
            key=layer.attention.self.key,
            value=layer.attention.self.value,
            attention_dropout=layer.attention.self.dropout,
            merge=layer.attention.output.dense,
            merge_dropout=layer.attention.output.dropout,
            merge_norm=layer.attention.output.LayerNorm,
            up=layer.intermediate.dense,
            activation=_fuse_activation(layer.intermediate.intermediate_act_fn),
            down=layer.output.dense,
            down_dropout=layer.output.dropout,
            down_norm=layer.output.LayerNorm,
        )
        for layer in model.base_model.encoder.layer
    ]
    return ModelParts(layers, _head_steps(model), first_position)


def _distilbert_parts(model: Any) -> ModelParts:
    """Return a DistilBERT classifier's own layers and head, under the names all families share."""
    layers = [
        TransformerLayer(
            module=layer,
            query=layer.attention.q_lin,
            key=layer.attention.k_lin,
            value=layer.attention.v_lin,
            attention_dropout=layer.attention.dropout,
            merge=layer.attention.out_lin,
            merge_dropout=None,
            merge_norm=layer.sa_layer_norm,
            up=layer.ffn.lin1,
            activation=_fuse_activation(layer.ffn.activation),
            down=layer.ffn.lin2,
            down_dropout=layer.ffn.dropout,
            down_norm=layer.output_layer_norm,
        )
        for layer in model.base_model.transformer.layer
    ]
    return ModelParts(layers, _head_steps(model))


def _albert_parts(model: Any) -> ModelParts:
    """Return an ALBERT classifier's own layers and head, under the names all families share.

    A shared layer is listed once for each use. The projection from the embeddings' width to the
    layers' is included.
    """
    encoder = model.base_model.encoder
    steps_per_group = model.config.num_hidden_layers / model.config.num_hidden_groups
    layers = [
        TransformerLayer(
            module=layer,
            query=layer.attention.query,
            key=layer.attention.key,
            value=layer.attention.value,
            attention_dropout=layer.attention.attention_dropout,
            merge=layer.attention.dense,
            merge_dropout=layer.attention.output_dropout,
            merge_norm=layer.attention.LayerNorm,
            up=layer.ffn,
            activation=_fuse_activation(layer.activation),
            down=layer.ffn_output,
            down_dropout=None,
            down_norm=layer.full_layer_layer_norm,
        )
        for step in range(model.config.num_hidden_layers)
        for layer in encoder.albert_layer_groups[int(step / steps_per_group)].albert_layers
    ]
    return ModelParts(layers, _head_steps(model), projection=encoder.embedding_hidden_mapping_in)


def _head_steps(model: Any) -> list[Callable[[Tensor], Tensor]]:
    """List in order the modules that turn a sequence's pooled state into the model's outputs."""
    classifier = model.classifier
    if isinstance(model, MeanPooled):
        return [model.norm, classifier]
    if not isinstance(classifier, nn.Linear):  # RoBERTa's has two layers.
        dropout = classifier.dropout
        return [dropout, classifier.dense, nn.Tanh(), dropout, classifier.out_proj]
    if hasattr(model, "pre_classifier"):  # DistilBERT has no pooler.
        return [model.pre_classifier, nn.ReLU(), model.dropout, classifier]
    pooler = model.base_model.pooler
    return [getattr(pooler, "dense", pooler), nn.Tanh(), model.dropout, classifier]


def _fuse_activation(activation: Any) -> Callable[[Tensor], Tensor]:
    """Swap `transformers`' tanh GELU, which takes eight operations, for torch's, which takes one.

    Any other activation is returned as it is.
    """
    return nn.GELU("tanh") if type(activation).__name__ == "NewGELUActivation" else activation
