"""A BERT layer that is being trained, as the two halves around its attention."""

from typing import Any

import torch
from torch import Tensor

from bench.model import cpu


def before_attention(layer: Any, hidden: Tensor) -> Tensor:
    parts = layer.attention.self.query, layer.attention.self.key, layer.attention.self.value
    return cpu.linear(hidden, torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts]))


def _added(output: Any, items: Tensor, residual: Tensor) -> Tensor:
    product = cpu.linear(items, output.dense.weight, output.dense.bias)
    if cpu.is_eager(product):  # where casting to fp32 and back costs more than the rest of this
        residual = residual.to(product.dtype)
    total: Tensor = output.LayerNorm(residual + cpu.dropout(product, output.dropout.p * output.training))
    return total


def after_attention(layer: Any, attended: Tensor, hidden: Tensor) -> Tensor:
    hidden, up = _added(layer.attention.output, attended, hidden), layer.intermediate
    return _added(layer.output, up.intermediate_act_fn(cpu.linear(hidden, up.dense.weight, up.dense.bias)), hidden)
