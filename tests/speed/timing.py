import time
from pathlib import Path
from statistics import median

import torch

from bench.training.checkpoints import Checkpoint

GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")


class NoCheckpoint(Checkpoint):
    """The rivals write none either."""

    def __init__(self):
        super().__init__(Path("absent"))

    def save(self, state):
        pass


def seconds(work):
    if GPU:
        torch.cuda.synchronize()
    started = time.perf_counter()
    work()
    if GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - started


def race(contenders, repeats, amount=None, unit=""):
    """Prints each one's median time, and how many times faster the first is."""
    times = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, work in contenders.items():
            times[name].append(seconds(work))
    ours = median(next(iter(times.values())))
    for name, own in times.items():
        rate = f", {amount / median(own):,.0f} {unit} a second" if amount else ""
        spread = f"{min(own):.3g} to {max(own):.3g}"
        print(
            f"  {name}: {median(own):.3g} s ({spread}){rate}; {median(own) / ours:.2f}× the product's time", flush=True
        )
