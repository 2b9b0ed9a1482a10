"""Where each BERT-like family keeps its parts. They differ in names, not in mathematics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from budgetsweep.learners.checkpoints import PACKED_FAMILIES
from budgetsweep.learners.engine.models import MeanPooled


@dataclass(frozen=True)
class TransformerLayer:
    """A post-norm transformer layer."""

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
    layers: list[TransformerLayer]
    head: list[Callable[[Tensor], Tensor]]
    """Applied in turn to the first position's final state, or to the mean of a `MeanPooled`."""
    first_position: int = 0
    projection: nn.Linear | None = None
    """From the embeddings' width to the layers'."""


def find_parts(model: Any) -> ModelParts | None:
    """A model's parts, or None if it is not of a family that the packed path knows."""
    config = model.config
    if getattr(config, "is_decoder", False) or config.model_type not in PACKED_FAMILIES:
        return None
    others = {"bert": _bert, "distilbert": _distilbert, "albert": _albert}
    return others.get(config.model_type, _roberta)(model)


def _bert(model: Any, first_position: int = 0) -> ModelParts:
    body = model.base_model
    layers = [
        TransformerLayer(
            layer,
            layer.attention.self.query,
            layer.attention.self.key,
            layer.attention.self.value,
            layer.attention.self.dropout,
            layer.attention.output.dense,
            layer.attention.output.dropout,
            layer.attention.output.LayerNorm,
            layer.intermediate.dense,
            _fused(layer.intermediate.intermediate_act_fn),
            layer.output.dense,
            layer.output.dropout,
            layer.output.LayerNorm,
        )
        for layer in body.encoder.layer
    ]
    return ModelParts(layers, _head(model), first_position)


def _roberta(model: Any) -> ModelParts:
    return _bert(model, first_position=model.config.pad_token_id + 1)


def _distilbert(model: Any) -> ModelParts:
    layers = [
        TransformerLayer(
            layer,
            layer.attention.q_lin,
            layer.attention.k_lin,
            layer.attention.v_lin,
            layer.attention.dropout,
            layer.attention.out_lin,
            None,
            layer.sa_layer_norm,
            layer.ffn.lin1,
            _fused(layer.ffn.activation),
            layer.ffn.lin2,
            layer.ffn.dropout,
            layer.output_layer_norm,
        )
        for layer in model.base_model.transformer.layer
    ]
    return ModelParts(layers, _head(model))


def _albert(model: Any) -> ModelParts:
    body, config = model.base_model, model.config
    per_group = config.num_hidden_layers / config.num_hidden_groups
    layers = [
        TransformerLayer(
            layer,
            layer.attention.query,
            layer.attention.key,
            layer.attention.value,
            layer.attention.attention_dropout,
            layer.attention.dense,
            layer.attention.output_dropout,
            layer.attention.LayerNorm,
            layer.ffn,
            _fused(layer.activation),
            layer.ffn_output,
            None,
            layer.full_layer_layer_norm,
        )
        for step in range(config.num_hidden_layers)
        for layer in body.encoder.albert_layer_groups[int(step / per_group)].albert_layers
    ]
    return ModelParts(layers, _head(model), projection=body.encoder.embedding_hidden_mapping_in)


def _head(model: Any) -> list[Callable[[Tensor], Tensor]]:
    top = model.classifier
    if isinstance(model, MeanPooled):
        return [model.norm, top]
    if not isinstance(top, nn.Linear):
        return [top.dropout, top.dense, nn.Tanh(), top.dropout, top.out_proj]
    if hasattr(model, "pre_classifier"):
        return [model.pre_classifier, nn.ReLU(), model.dropout, top]
    pooler = model.base_model.pooler
    return [getattr(pooler, "dense", pooler), nn.Tanh(), model.dropout, top]


def _fused(activation: Any) -> Callable[[Tensor], Tensor]:
    """transformers spells out the tanh GELU in eight operations; torch has it as one."""
    return nn.GELU("tanh") if type(activation).__name__ == "NewGELUActivation" else activation
