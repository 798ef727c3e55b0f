"""Whether a loss is a fixed, continuous function of the network's outputs, which a solver needs.

One that draws random numbers, changes with `Batch.progress`, jumps at a threshold or detaches part of its input is not.
Its gradient then does not add up to its change, along a line between two random outputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from bench.data.schema import Schema
from bench.training.batches import Batch
from bench.training.hook_checks import WatchedViews
from bench.training.losses import Loss, Output
from bench.training.terms import masked_cost

_STEPS = 16
_MOST_ERROR = 0.25
"""Corners, as of a maximum, give about a fifth of this share of the change."""


@dataclass(frozen=True)
class Probe:
    """Tries losses on a batch, at random outputs."""

    schema: Schema
    batch: Batch
    width: int
    views: Sequence[str]

    def _random(self, draw: torch.Generator) -> list[Tensor]:
        """The labels, codes, documents and segments of an output, and then of each view."""
        documents, segments = len(self.batch.labels), len(self.batch.owner)
        shapes = [(documents, len(self.schema.labels)), (segments, len(self.schema.outputs))]
        shapes += [(documents, self.width), (segments, self.width)]
        return [2 * torch.randn(shape, generator=draw) for shape in shapes * (1 + len(self.views))]

    def _cost(self, loss: Loss, values: Sequence[Tensor], progress: float = 0.0) -> Tensor:
        fours = (values[i : i + 4] for i in range(0, len(values), 4))
        output, *views = (
            Output(labels, codes, {}, documents, segments) for labels, codes, documents, segments in fours
        )
        output = replace(output, views=WatchedViews(dict(zip(self.views, views, strict=True)), set()))
        before = torch.randn(values[0].shape, generator=torch.Generator().manual_seed(0))
        return masked_cost(loss, output, replace(self.batch, progress=progress, label_logits=before)).double().sum()

    def _slopes(self, loss: Loss, values: Sequence[Tensor]) -> tuple[float, Sequence[Tensor | None]]:
        values = [value.clone().requires_grad_() for value in values]
        cost = self._cost(loss, values)
        slopes = torch.autograd.grad(cost, values, allow_unused=True) if cost.requires_grad else [None] * len(values)
        return cost.item(), slopes

    def reads_vectors(self, loss: Loss) -> bool:
        """Whether it reads `Output.documents` or `Output.segments`, and not just the logits."""
        slopes = self._slopes(loss, self._random(torch.Generator().manual_seed(1)))[1]
        return any(slope is not None for slope in (*slopes[2::4], *slopes[3::4]))

    def is_fixed(self, loss: Loss) -> bool:
        draw = torch.Generator().manual_seed(1)
        start, end = self._random(draw), self._random(draw)
        if loss.whole_step or any(self._cost(loss, start, at) != self._cost(loss, start) for at in (0.5, 1.0)):
            return False
        steps, line = [(b - a) / _STEPS for a, b in zip(start, end, strict=True)], []
        for i in range(_STEPS + 1):
            cost, slopes = self._slopes(loss, [a + i * step for a, step in zip(start, steps, strict=True)])
            parts = [(s * step).flatten() for s, step in zip(slopes, steps, strict=True) if s is not None]
            gains = torch.cat([torch.zeros(1), *parts])
            line.append((cost, gains.sum().item(), gains.norm().item()))
        costs, gain, typical = torch.tensor(line).T
        return bool((costs.diff() - (gain[1:] + gain[:-1]) / 2).abs().mean() <= _MOST_ERROR * typical.mean())
