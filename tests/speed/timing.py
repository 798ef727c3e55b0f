import time
from functools import partial
from pathlib import Path
from statistics import median

import torch

from bench.model import cpu
from bench.runs.options import Options
from bench.runs.plan import Job
from bench.runs.session import Session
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


def limit(backbone, bf16):
    """Tokens a second, if encoding were only its layers' products, at the best rate that this device multiplies."""
    dtype, size = torch.bfloat16 if bf16 else torch.float32, 8192 if GPU else 1536
    layer, items = (
        torch.nn.Linear(size, size).requires_grad_(False),
        torch.randn(size, size, dtype=dtype, device=DEVICE),
    )
    products = [] if GPU else [cpu.FrozenLinear(dtype, layer)]
    best = min(seconds(partial(product, items)) for product in [*products, layer.to(DEVICE, dtype)] for _ in range(10))
    weights = sum(p.numel() for p in backbone.model.encoder.parameters() if p.dim() == 2)
    print(f"  the limit: {2 * size**3 / best / 1e9:,.0f} GFLOP/s, or {size**3 / best / weights:,.0f} tokens/s")
    return size**3 / best / weights


def race(contenders, repeats, amount=None, unit="", most=None):
    """Prints each one's median time, and how many times faster the first is."""
    times = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, work in contenders.items():
            times[name].append(seconds(work))
    ours = median(next(iter(times.values())))
    for name, own in times.items():
        rate = f", {amount / median(own):,.0f} {unit} a second" if amount else ""
        rate += f" ({amount / median(own) / most:.0%} of the limit)" if most else ""
        spread = f"{min(own):.3g} to {max(own):.3g}"
        print(
            f"  {name}: {median(own):.3g} s ({spread}){rate}; {median(own) / ours:.2f}× the product's time", flush=True
        )


def planned(options, task, **more):
    session = Session()
    plan = session.plan(Job(task, "baseline", 0, Options.of(data=options.data, **more)))
    return plan, plan.prepared
