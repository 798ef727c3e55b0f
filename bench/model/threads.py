"""A CPU's threads, each on whole passages. Threads that share every small operation mostly wait for each other."""

import ctypes
import platform
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any, TypeVar

import torch
from torch import Tensor

Item = TypeVar("Item")
Result = TypeVar("Result")
_M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -2, -3, -8


class _OfAThread(threading.local):
    generator: torch.Generator | None = None
    """What dropout draws from. Threads would draw from torch's own in another order each time."""


this_thread = _OfAThread()


@cache
def reuse_freed_memory() -> None:
    """Has glibc keep up to 1 GiB that is freed. It would hand a step's tensors back, and clear them for the next."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        for size in (32 << 20, 256 << 20):  # before 2.35, it refuses more than the first
            set_option(_M_MMAP_THRESHOLD, size)
        set_option(_M_TOP_PAD, 1 << 30)
        set_option(_M_ARENA_MAX, 1)


@contextmanager
def one_thread() -> Iterator[int]:
    """Limits torch to one thread, and yields how many there were.

    Threads wait for the slowest, which on a crowded machine can take a hundred times as long as a small operation.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item. A thread takes whole items, so none waits, and the result is the same for any number."""
    with one_thread() as threads:
        if min(threads, len(items)) == 1:
            return list(map(work, items))
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(work, items))


def _total(parts: Sequence[Tensor | None]) -> Tensor | None:
    """The sum of one weight's gradients, which may be sparse."""
    slopes = [part for part in parts if part is not None]
    return reduce(torch.add, slopes).to_dense() if slopes else None


class _SideBySide(torch.autograd.Function):
    """Each item has a graph of its own, which one thread runs forward and one runs backward."""

    @staticmethod
    def forward(context: Any, work: Callable[[Item], Tensor], items: Sequence[Item], *weights: Tensor) -> Tensor:
        autocast = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

        def traced(seeded: tuple[Item, int]) -> Tensor:
            this_thread.generator = torch.Generator().manual_seed(seeded[1])
            try:
                with torch.enable_grad(), torch.autocast("cpu", *autocast, cache_enabled=False):
                    return work(seeded[0])
            finally:
                this_thread.generator = None

        results = side_by_side(traced, list(zip(items, torch.randint(1 << 62, [len(items)]).tolist(), strict=True)))
        context.weights = weights
        context.save_for_backward(*results)  # so that their graphs are freed with this one
        return torch.cat(results)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        def gradients(pair: tuple[Tensor, Tensor]) -> tuple[Tensor | None, ...]:
            return tuple(torch.autograd.grad(pair[0], context.weights, pair[1], retain_graph=True, allow_unused=True))

        results = context.saved_tensors
        by_item = side_by_side(gradients, list(zip(results, slopes.split(list(map(len, results))), strict=True)))
        return None, None, *map(_total, zip(*by_item, strict=True))


def trained_side_by_side(work: Callable[[Item], Tensor], items: Sequence[Item], weights: Sequence[Tensor]) -> Tensor:
    """The results of `side_by_side`, end to end, with gradients for the weights."""
    apply: Callable[..., Tensor] = _SideBySide.apply
    return apply(work, items, *weights)
