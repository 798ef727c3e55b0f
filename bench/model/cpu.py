"""What makes a CPU quick: oneDNN's fused products, few shapes, and cheap dropout."""

import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.display.console import say
from bench.model.threads import this_thread

ONE_DNN: bool = torch.backends.mkldnn.is_available()
ENCODING_TOKENS = 2048
"""Batches of this size stay in the processor's cache."""
_SMALL_PRODUCT = 1 << 22
"""Multiplications that are over before oneDNN has built their kernel."""
_NOISE_SIZES = (1 << 22, 1 << 25)


def _has_native_bf16() -> bool:
    """Whether this CPU has bf16. oneDNN also accepts it on any AVX-512 processor, where it is slower than fp32."""
    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return False
    return platform.machine() in ("aarch64", "arm64") or torch.cpu._is_avx512_bf16_supported()


def _fuses_rightly(dtype: torch.dtype) -> bool:
    items = torch.linspace(-1, 1, 32).view(4, 8).to(dtype)
    with torch.random.fork_rng(devices=[]):
        layer = nn.Linear(8, 8)
    fused, plain = (FrozenLinear(dtype, layer, one_dnn=one_dnn) for one_dnn in (True, False))
    results, expected = ([f(items), f(items, gelu=True)] for f in (fused, plain))
    results.append(_product(items.T, items.T, None))
    expected.append(items.T @ items)
    return torch.allclose(torch.cat(results), torch.cat(expected), atol=0.05 if dtype == torch.bfloat16 else 1e-5)


@cache
def _one_dnn_dtypes() -> tuple[torch.dtype, ...]:
    """The dtypes in which oneDNN's operators work. They are private to torch, so any release may drop or change one."""
    if not ONE_DNN:
        return ()
    with suppress(AttributeError, RuntimeError, TypeError), torch.autocast("cpu", enabled=False):
        dtypes = (torch.float32, torch.bfloat16) if _has_native_bf16() else (torch.float32,)
        if all(map(_fuses_rightly, dtypes)):
            return dtypes
    say(f"torch {torch.__version__} has changed the oneDNN operators that make a CPU quick, so plain ones are used.")
    return ()


def has_bf16() -> bool:
    return torch.bfloat16 in _one_dnn_dtypes()


def rounded_rows(rows: int) -> int:
    """The rows to compute for so many. oneDNN builds a kernel for each new shape, and keeps the last thousand."""
    step = max(16, 1 << max(0, rows.bit_length() - 5))
    return -(-rows // step) * step


def is_eager(items: Tensor) -> bool:
    """Whether the items are on a CPU, and no compiler is there to fuse what is done with them."""
    return items.is_cpu and not torch.compiler.is_compiling()


@cache
def _noise(rate: float, dtype: torch.dtype, size: int) -> Tensor:
    """Zeros, and a factor that makes the mean 1 even after it is rounded."""
    factor = torch.tensor(1 / (1 - rate), dtype=dtype)
    return (torch.rand(size, generator=torch.Generator().manual_seed(0)) < 1 / factor.item()) * factor


def dropout(items: Tensor, rate: float) -> Tensor:
    """Dropout. A random number for each item is slow on a CPU, so there the mask is a stretch of a longer one."""
    if not (rate and is_eager(items)) or 2 * items.numel() > _NOISE_SIZES[-1]:
        return functional.dropout(items, rate)
    noise = _noise(rate, items.dtype, next(size for size in _NOISE_SIZES if size >= 2 * items.numel()))
    start = int(torch.randint(len(noise) - items.numel(), (), generator=this_thread.generator))
    return items * noise[start : start + items.numel()].view(items.shape)


def prefers_one_dnn(dtype: torch.dtype) -> bool:
    """Whether oneDNN is quicker. torch's own products leave half of an AMD's AVX-512 unused, but win with AVX2."""
    return dtype in _one_dnn_dtypes() and (dtype == torch.bfloat16 or torch.backends.cpu.get_cpu_capability() != "AVX2")


class _OneDnnProduct(torch.autograd.Function):
    """items × weightᵀ + bias, with gradients. torch leaves fp32 products to MKL."""

    @staticmethod
    def forward(context: Any, items: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(items, weight)
        product: Tensor = torch.ops.mkldnn._linear_pointwise(items, weight, bias, "none", [], "")
        return product

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        (items, weight), needed = context.saved_tensors, context.needs_input_grad
        return (
            _product(slopes, weight.T, None) if needed[0] else None,
            _product(slopes.T, items.T, None) if needed[1] else None,
            slopes.sum(0) if needed[2] else None,
        )


_product: Callable[[Tensor, Tensor, Tensor | None], Tensor] = _OneDnnProduct.apply


def linear(items: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    in_fp32 = is_eager(items) and not torch.is_autocast_enabled("cpu")
    if in_fp32 and len(items) * weight.numel() > _SMALL_PRODUCT and prefers_one_dnn(torch.float32):
        return _product(items, weight, bias)
    return functional.linear(items, weight, bias)


class FrozenLinear:
    """Linear layers side by side, with their weights cast and laid out once."""

    def __init__(self, dtype: torch.dtype, *layers: nn.Linear, one_dnn: bool | None = None) -> None:
        weight = torch.cat([layer.weight.detach() for layer in layers]).to(dtype)
        self._dtype, self._one_dnn = dtype, prefers_one_dnn(dtype) if one_dnn is None else one_dnn
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, ENCODING_TOKENS) if self._one_dnn else weight
        biases = [layer.bias.detach() for layer in layers if layer.bias is not None]
        self._bias = torch.cat(biases).to(dtype) if biases else None

    def __call__(self, items: Tensor, gelu: bool = False) -> Tensor:
        if not self._one_dnn:
            product = functional.linear(items, self._weight, self._bias)
            return functional.gelu(product) if gelu else product
        fused: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
        result: Tensor = torch.ops.mkldnn._linear_pointwise(items.to(self._dtype), self._weight, self._bias, *fused)
        return result


class FrozenLayer:
    """A BERT layer for encoding alone, all in one precision, with GELU fused into its products."""

    def __init__(self, layer: Any, activation: object, dtype: torch.dtype) -> None:
        attention, self._dtype = layer.attention, dtype
        self._qkv = FrozenLinear(dtype, attention.self.query, attention.self.key, attention.self.value)
        self._out, self._up, self._down = (
            FrozenLinear(dtype, part.dense) for part in (attention.output, layer.intermediate, layer.output)
        )
        self._norms = attention.output.LayerNorm, layer.output.LayerNorm
        self._activation = None if activation == "gelu" else layer.intermediate.intermediate_act_fn

    def before_attention(self, hidden: Tensor) -> Tensor:
        return self._qkv(hidden)

    def after_attention(self, attended: Tensor, hidden: Tensor) -> Tensor:
        hidden = self._norms[0](self._out(attended).add_(hidden.to(self._dtype)))
        wide = self._up(hidden, gelu=True) if self._activation is None else self._activation(self._up(hidden))
        normed: Tensor = self._norms[1](self._down(wide).add_(hidden))
        return normed
