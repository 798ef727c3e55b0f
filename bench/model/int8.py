"""A BERT encoder's layers in 8-bit integers, run by ONNX Runtime."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench.exceptions import InputError
from bench.model.packing import Indices

_CONTRIBUTED = "com.microsoft"
_LARGEST_WEIGHT = 64
"""Above this weight, a processor without VNNI overflows its sums of pairs, and would give other vectors."""


def require_runtime() -> None:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise InputError("precision=int8 needs two more packages. Install them with: pip install onnx onnxruntime")


def _rounded(weight: Tensor) -> tuple[Tensor, Tensor]:
    """The weights as integers [inputs, outputs], and a scale for each output."""
    scales = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
    return (weight.T / scales).round().to(torch.int8), scales


class _Graph:
    """An ONNX graph. Its methods add nodes, and return the names of their results."""

    def __init__(self) -> None:
        import onnx

        self._onnx = onnx
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def _constant(self, values: Tensor) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(values.detach().contiguous().numpy(), name))
        return name

    def _node(self, operator: str, *inputs: str | Tensor, results: int = 1, **attributes: Any) -> list[str]:
        given = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        names = [f"{len(self._nodes)}.{number}" for number in range(results)]
        domain, _, name = operator.rpartition(".")
        self._nodes.append(self._onnx.helper.make_node(name, given, names, domain=domain, **attributes))
        return names

    def _linear(self, items: str, layer: nn.Linear) -> list[str]:
        """A linear layer. The items get one scale, when they arrive."""
        return self._node(f"{_CONTRIBUTED}.DynamicQuantizeMatMul", items, *_rounded(layer.weight), "", layer.bias)

    def _attention(self, attention: Any, hidden: str) -> list[str]:
        items, scale, zero = self._node("DynamicQuantizeLinear", hidden, results=3)
        parts = attention.query, attention.key, attention.value
        weights, scales = _rounded(torch.cat([part.weight for part in parts]))
        given = items, weights, torch.cat([part.bias for part in parts]), scale, scales, "", zero
        return self._node(f"{_CONTRIBUTED}.QAttention", *given, num_heads=attention.num_attention_heads)

    def _added(self, output: Any, items: str, residual: str) -> str:
        total, norm = self._node("Add", *self._linear(items, output.dense), residual), output.LayerNorm
        return self._node("LayerNormalization", *total, norm.weight, norm.bias, epsilon=norm.eps)[0]

    def layer(self, layer: Any, hidden: str) -> str:
        (attended,) = self._attention(layer.attention.self, hidden)
        hidden = self._added(layer.attention.output, attended, hidden)
        (wide,) = self._node(f"{_CONTRIBUTED}.Gelu", *self._linear(hidden, layer.intermediate.dense))
        return self._added(layer.output, wide, hidden)

    def serialised(self, first: str, results: Sequence[str], width: int) -> bytes:
        helper = self._onnx.helper
        given, *outputs = (
            helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, [1, "tokens", width])
            for name in (first, *results)
        )
        graph = helper.make_graph(self._nodes, "layers", [given], outputs, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIBUTED, 1)]
        return bytes(helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())


class Int8Layers:
    """An encoder's layers. Each sequence runs alone and sets its own scales, so its batch does not change it."""

    def __init__(self, model: Any, layers_read: int) -> None:
        require_runtime()
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports to its makers
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        graph, names = _Graph(), ["embedded"]
        for layer in model.encoder.layer:
            names.append(graph.layer(layer, names[-1]))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # each of our threads takes whole sequences
        # Its optimiser would fuse each sum with its LayerNorm, into an operator that is several times slower.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would keep a plan for every length
        serialised = graph.serialised(names[0], names[-layers_read:], model.config.hidden_size)
        self._session = onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])

    def __call__(self, embedded: Tensor, lengths: Indices) -> list[Tensor]:
        """The token vectors [T, H] of the layers that are read."""
        sequences = np.split(embedded.numpy(), np.cumsum(lengths)[:-1])
        states = [self._session.run(None, {"embedded": sequence[None]}) for sequence in sequences]
        return [torch.from_numpy(np.concatenate(layer, 1)[0]) for layer in zip(*states, strict=True)]
