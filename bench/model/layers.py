"""A BERT layer that is being trained, as the two halves around its attention."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.model import cpu


def _linear(items: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    in_fp32 = cpu.is_eager(items) and not torch.is_autocast_enabled("cpu")
    if in_fp32 and cpu.prefers_one_dnn(torch.float32):
        found: Tensor = cpu.OneDnnProduct.apply(items, weight, bias)
        return found
    return functional.linear(items, weight, bias)


def before_attention(layer: Any, hidden: Tensor) -> Tensor:
    parts = layer.attention.self.query, layer.attention.self.key, layer.attention.self.value
    return _linear(hidden, torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts]))


def _added(output: Any, items: Tensor, residual: Tensor) -> Tensor:
    product = _linear(items, output.dense.weight, output.dense.bias)
    if cpu.is_eager(product):  # where casting to fp32 and back costs more than the rest of this
        residual = residual.to(product.dtype)
    total: Tensor = output.LayerNorm(residual + cpu.dropout(product, output.dropout.p * output.training))
    return total


def after_attention(layer: Any, attended: Tensor, hidden: Tensor) -> Tensor:
    hidden, up = _added(layer.attention.output, attended, hidden), layer.intermediate
    return _added(layer.output, up.intermediate_act_fn(_linear(hidden, up.dense.weight, up.dense.bias)), hidden)
