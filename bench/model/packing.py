"""Sequences laid end to end. Linear layers see no padding at all; attention pads only among like lengths."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench.model import cpu

Indices = NDArray[np.int64]
_CUDA_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""Not cuDNN's, which plans anew for each shape; here almost every step has new ones."""
_LANES = 16
"""A CPU pads attention to a multiple of this. Its softmax is slow on a remainder, and each new shape needs a kernel."""
_SHORT = 512
_CPU_CELLS, _GPU_WASTE = 1 << 15, 1 << 21
"""In cells of attention, for each head."""


def to_device(values: NDArray[np.generic] | Tensor, device: torch.device) -> Tensor:
    """Copies to a GPU without waiting for the work that is queued on it."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The concatenation of range(start, start + length) over both arrays."""
    offsets: Indices = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return offsets + np.arange(len(offsets))


def with_rows(items: Tensor, rows: int) -> Tensor:
    """The items, and zeros after them as far as that many rows."""
    return items if len(items) == rows else functional.pad(items, (0, 0, 0, rows - len(items)))


def within_budget(sizes: Sequence[int] | Indices, budget: int) -> Iterator[slice]:
    """Cuts items, in order, into runs whose sizes sum to at most `budget`; a larger item stands alone."""
    ends = np.cumsum(sizes)
    start = 0
    while start < len(ends):
        stop = max(start + 1, int(np.searchsorted(ends, ends[start] - sizes[start] + budget, side="right")))
        yield slice(start, stop)
        start = stop


@dataclass(frozen=True)
class _Bucket:
    count: int
    width: int
    mask: Tensor | None
    """[count, 1, 1, width], true on real items; None where nothing is padded."""


def _buckets(descending: Indices, on_cpu: bool) -> Iterator[tuple[slice, int]]:
    """Runs of sequences that attend together, and the width to which they are padded.

    A CPU pads a sequence by its own length alone, so that it gets the same bits whatever its batch, and keeps a bucket
    within the processor's cache. A GPU starts a new one once padding would waste more than another call costs.
    """
    start = 0
    while start < len(descending):
        rest = descending[start:]
        if on_cpu:
            width = -(-int(rest[0]) // _LANES) * _LANES
            count = min(int(np.count_nonzero(rest > width - _LANES)), max(1, _CPU_CELLS // max(1, width) ** 2))
        else:
            width = int(rest[0])
            count = int(np.searchsorted(np.cumsum(width**2 - rest**2), _GPU_WASTE, side="right"))
        yield slice(start, start := start + count), width


def _attention(qkv: Tensor, mask: Tensor | None, dropout: float) -> Tensor:
    """[3, count, heads, width, size] → [count, heads, width, size]."""
    if not qkv.is_cpu or not (dropout or (qkv.dtype == torch.bfloat16 and qkv.shape[3] <= _SHORT)):
        with sdpa_kernel(_CUDA_KERNELS) if qkv.is_cuda else nullcontext():
            query, key, value = qkv.unbind()
            return functional.scaled_dot_product_attention(query, key, value, mask, dropout)
    # A CPU's fused kernel has no dropout, and on short texts in bf16 it is slower than these steps.
    query, key, value = qkv.contiguous().unbind()
    scores = query * query.shape[-1] ** -0.5 @ key.mT
    if mask is not None:  # a softmax gives these no gradient anyway
        scores.detach()[..., -_LANES:].add_(mask[..., -_LANES:].to(scores.dtype).log())
    return cpu.dropout(scores.softmax(-1), dropout) @ value


class Packing:
    """The layout of N sequences, of T items in all, in a tensor [T, ...]."""

    def __init__(self, lengths: Indices, device: torch.device) -> None:
        self.lengths, self.device = lengths, device
        self.starts = np.cumsum(lengths) - lengths
        self.owner = to_device(np.repeat(np.arange(len(lengths)), lengths), device)
        self.positions = to_device(ranges(np.zeros_like(lengths), lengths), device)
        self._sizes = to_device(lengths.astype(np.float32), device)[:, None]

    def mean(self, items: Tensor) -> Tensor:
        """Each sequence's mean: [T, W] → [N, W], in fp32."""
        if len(items) == len(self.lengths) and self.lengths.all():
            return items.float()
        total = items.new_zeros((len(self.lengths), items.shape[1]), dtype=torch.float32)
        return total.index_add(0, self.owner, items.float()) / self._sizes

    @cached_property
    def _plan(self) -> tuple[list[_Bucket], Tensor | None, Tensor | None]:
        order = np.argsort(-self.lengths, kind="stable")
        buckets, sources, real = [], [], []
        for run, width in _buckets(self.lengths[order], self.device.type == "cpu"):
            lengths, starts = self.lengths[order[run], None], self.starts[order[run], None]
            columns = np.arange(width)
            mask = columns < lengths
            attended = None if mask.all() else to_device(mask, self.device)[:, None, None]
            buckets.append(_Bucket(len(lengths), width, attended))
            sources.append((starts + np.minimum(columns, lengths - 1)).ravel())
            real.append(mask.ravel())
        source, kept = np.concatenate(sources), np.flatnonzero(np.concatenate(real))
        if np.array_equal(source, np.arange(len(kept))):
            return buckets, None, None
        back = np.empty_like(kept)
        back[source[kept]] = kept
        return buckets, to_device(source, self.device), to_device(back, self.device)

    def attend(self, qkv: Tensor, heads: int, dropout: float = 0.0) -> Tensor:
        """Self-attention within each sequence: queries, keys and values [T, 3W] → [T, W]. Further rows give zeros."""
        buckets, source, back = self._plan
        padded = qkv[: len(self.owner)] if source is None else qkv.index_select(0, source)
        results = []
        for bucket, part in zip(buckets, padded.split([b.count * b.width for b in buckets]), strict=True):
            by_head = part.view(bucket.count, bucket.width, 3, heads, -1).permute(2, 0, 3, 1, 4)
            results.append(_attention(by_head, bucket.mask, dropout).transpose(1, 2).reshape(len(part), -1))
        joined = results[0] if len(results) == 1 else torch.cat(results)
        return with_rows(joined if back is None else joined.index_select(0, back), len(qkv))
