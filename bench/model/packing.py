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


def to_device(values: NDArray[np.generic] | Tensor, device: torch.device) -> Tensor:
    """Copies to a GPU without waiting for the work that is queued on it."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The concatenation of range(start, start + length) over both arrays."""
    offsets: Indices = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return offsets + np.arange(len(offsets))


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


def _buckets(descending: Indices, waste: int) -> Iterator[slice]:
    """Starts a new bucket once padding would waste more attention cells than another call costs."""
    start = 0
    while start < len(descending):
        wasted = np.cumsum(descending[start] ** 2 - descending[start:] ** 2)
        stop = start + int(np.searchsorted(wasted, waste, side="right"))
        yield slice(start, stop)
        start = stop


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float) -> Tensor:
    if not (dropout and query.is_cpu):
        return functional.scaled_dot_product_attention(query, key, value, mask, dropout)
    # A CPU has no fused kernel with dropout, and torch's stand-in leaves bf16 and draws its dropout slowly.
    scores = query * query.shape[-1] ** -0.5 @ key.transpose(-1, -2)
    scores = scores if mask is None else scores.add_(torch.where(mask, 0, -torch.inf).to(scores.dtype))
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
        # Unpadded, a CPU gives a sequence the same bits whatever its batch mates, and so whatever the cache held.
        waste = 1 << 21 if self.device.type != "cpu" else 1 << 13 if torch.is_grad_enabled() else 0
        for run in _buckets(self.lengths[order], waste):
            lengths, starts = self.lengths[order[run], None], self.starts[order[run], None]
            columns = np.arange(lengths[0, 0])
            mask = columns < lengths
            attended = None if mask.all() else to_device(mask, self.device)[:, None, None]
            buckets.append(_Bucket(len(lengths), len(columns), attended))
            sources.append((starts + np.minimum(columns, lengths - 1)).ravel())
            real.append(mask.ravel())
        source, kept = np.concatenate(sources), np.flatnonzero(np.concatenate(real))
        if np.array_equal(source, np.arange(len(kept))):
            return buckets, None, None
        back = np.empty_like(kept)
        back[source[kept]] = kept
        return buckets, to_device(source, self.device), to_device(back, self.device)

    def attend(self, qkv: Tensor, heads: int, dropout: float = 0.0) -> Tensor:
        """Self-attention within each sequence: queries, keys and values [T, 3W] → [T, W]."""
        buckets, source, back = self._plan
        padded = qkv if source is None else qkv.index_select(0, source)
        results = []
        for bucket, part in zip(buckets, padded.split([b.count * b.width for b in buckets]), strict=True):
            query, key, value = part.view(bucket.count, bucket.width, 3, heads, -1).permute(2, 0, 3, 1, 4).unbind()
            with sdpa_kernel(_CUDA_KERNELS) if qkv.is_cuda else nullcontext():
                attended = _attention(query, key, value, bucket.mask, dropout)
            results.append(attended.transpose(1, 2).reshape(len(part), -1))
        joined = results[0] if len(results) == 1 else torch.cat(results)
        return joined if back is None else joined.index_select(0, back)
