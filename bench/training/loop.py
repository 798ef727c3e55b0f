"""The one training loop. Classifiers and masked-language-model adaptation both run in it, on any number of devices.

All randomness derives from (seed, epoch), so a checkpoint needs no generator's state.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn

from bench.display.console import progress
from bench.exceptions import Diverged
from bench.model.hardware import processes, seed_torch
from bench.storage import derive_seed
from bench.training.checkpoints import Checkpoint

Work = TypeVar("Work")


@dataclass(frozen=True)
class Step(Generic[Work]):
    """One optimiser step. Every process builds the same one, and takes every n-th micro-batch."""

    micro_batches: Sequence[Work]
    scales: Mapping[str, float]
    """For each loss that counts in this step: its weight / its count over all micro-batches."""
    rate: float = 1.0
    """The share of each learning rate that holds in this step."""


class Objective(nn.Module, Generic[Work]):
    """What the loop trains."""

    validates_cheaply = True
    """Whether it also validates where there is nothing to choose, for its learning curve."""

    def steps(self, stage: int, epoch: int) -> Iterable[Step[Work]]:
        raise NotImplementedError

    def sums(self, work: Work, names: Iterable[str]) -> dict[str, Tensor]:
        """The named losses, each summed over one micro-batch."""
        raise NotImplementedError

    def validate(self) -> float | None:
        """The validation score, of which higher is better. None keeps the last epoch."""
        raise NotImplementedError

    def optimiser(self) -> torch.optim.Optimizer:
        raise NotImplementedError

    def changing_state(self) -> dict[str, Tensor]:
        """What a checkpoint must hold."""
        return self.state_dict()

    def forward(self, work: Work, scales: Mapping[str, float]) -> Tensor:
        # Returning the loss itself lets DDP see exactly which parameters a step leaves unused.
        return torch.stack([total * scales[name] for name, total in self.sums(work, scales).items()])


def adamw(groups: list[dict[str, Any]], weight_decay: float) -> torch.optim.Optimizer:
    """The optimiser. A group with `decoupled_weight_decay` false takes its weight decay as an L2 penalty."""
    fused = groups[0]["params"][0].device.type in ("cpu", "cuda")
    rated = [{**group, "full_lr": group["lr"]} for group in groups]
    return torch.optim.Adam(rated, weight_decay=weight_decay, decoupled_weight_decay=True, fused=fused)


@dataclass
class History:
    """Where training stands."""

    curve: list[dict[str, float]] = field(default_factory=list)
    stage: int = 0
    stage_epochs: int = 0
    best_score: float | None = None
    best_epoch: int = 0
    stale_epochs: int = 0
    resumed_from: int | None = None

    def followed_by(self, later: "History") -> "History":
        """Both histories as one, whose stages and epochs count on."""
        epochs, stages = len(self.curve), self.stage + 1 if self.curve else 0
        return History(
            [*self.curve, *({**epoch, "stage": stages + epoch["stage"]} for epoch in later.curve)],
            stages + later.stage,
            best_epoch=epochs + later.best_epoch,
            resumed_from=self.resumed_from if later.resumed_from is None else epochs + later.resumed_from,
        )

    def is_best(self, score: float | None) -> bool:
        """Notes the epoch just run. A tie keeps the later epoch, but does not renew patience."""
        self.stage_epochs += 1
        better = score is None or self.best_score is None or score > self.best_score
        self.stale_epochs = 0 if better else self.stale_epochs + 1
        if better or score == self.best_score:
            self.best_score, self.best_epoch = score, len(self.curve)
        return self.best_epoch == len(self.curve)


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """A penalty drives unused weights toward zero, and a CPU is many times slower on the smallest numbers."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def train(
    objective: Objective[Work],
    stages: Sequence[int],
    patience: int,
    seed: int,
    checkpoint: Checkpoint,
    title: str,
    earliest: int = 0,
) -> History:
    """Runs each stage for its epochs, from the last weights of the one before, and keeps the last stage's best.

    Validation chooses only from the epoch `earliest` on.
    """
    accelerator = Accelerator(
        cpu=processes().device.type == "cpu",
        mixed_precision="no",  # objectives autocast their forward pass, and keep their losses in fp32
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)],
    )
    optimiser = objective.optimiser()
    history, best = History(), {}
    if state := checkpoint.load():
        objective.load_state_dict(state["model"], strict=False)
        optimiser.load_state_dict(state["optimiser"])
        history, best = History(**state["history"]), state["best"]
        history.resumed_from = len(history.curve)
    model = accelerator.prepare(objective)

    with progress(title, sum(stages)) as advance, _denormals_flushed():
        advance(len(history.curve))
        while True:
            if history.stage_epochs == stages[history.stage] or 0 < patience <= history.stale_epochs:
                if history.stage + 1 == len(stages):
                    break
                history = History(history.curve, history.stage + 1, resumed_from=history.resumed_from)
                continue
            epoch = len(history.curve) + 1
            seed_torch(derive_seed(seed, "dropout", epoch, accelerator.process_index))
            objective.train()
            losses = _epoch(accelerator, model, optimiser, objective.steps(history.stage, epoch))
            if diverged := [name for name, value in losses.items() if not math.isfinite(value)]:
                raise Diverged(
                    f"The loss '{diverged[0]}' is not finite in epoch {epoch}. Lower lr or the loss's weight with "
                    "--set, or try --set precision=fp32."
                )
            objective.eval()
            has_choice = earliest <= epoch and earliest < sum(stages)
            score = objective.validate() if has_choice or objective.validates_cheaply else None
            history.curve.append({"stage": history.stage, **losses, **({} if score is None else {"validation": score})})
            weights = objective.changing_state()
            if history.is_best(score if epoch >= earliest else None):
                is_last = (history.stage + 1, history.stage_epochs) == (len(stages), stages[-1])
                best = weights = weights if is_last else {name: value.clone() for name, value in weights.items()}
            checkpoint.save(
                {"model": weights, "optimiser": optimiser.state_dict(), "history": vars(history), "best": best}
            )
            advance(1)
    objective.load_state_dict(best, strict=False)
    objective.eval()
    return history


def _epoch(
    accelerator: Any, model: nn.Module, optimiser: torch.optim.Optimizer, steps: Iterable[Step[Work]]
) -> dict[str, float]:
    """Returns each weighted loss, averaged over its steps. They are read from the device once, at the end."""
    rank, size = accelerator.process_index, accelerator.num_processes
    totals: dict[tuple[str, ...], Tensor] = {}
    taken = Counter[str]()
    for step in steps:
        if not (names := tuple(step.scales)):
            continue
        mine = step.micro_batches[rank::size]
        # A process with no share still has to join the others' all-reduce.
        scales = step.scales if mine else dict.fromkeys(names, 0.0)
        mine = mine or step.micro_batches[-1:]
        for i, work in enumerate(mine, 1):
            with nullcontext() if i == len(mine) else accelerator.no_sync(model):
                terms = model(work, scales)
                accelerator.backward(terms.sum() * size)  # DDP averages over processes; the step wants their sum
            totals[names] = totals[names] + terms.detach() if names in totals else terms.detach()
        for group in optimiser.param_groups:
            group["lr"] = group["full_lr"] * step.rate
        optimiser.step()
        optimiser.zero_grad()
        taken.update(names)
    means = dict.fromkeys(taken, 0.0)
    for names, total in totals.items():
        for name, value in zip(names, accelerator.reduce(total, "sum").tolist(), strict=True):
            means[name] += value / taken[name]
    return means
