"""What a loss is, and the two supervised ones (Medina Grespan et al. 2023, equations 8 and 9)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from bench.data.heads import Targets
from bench.data.schema import Schema
from bench.training.batches import Batch

_MOST_POSITIVE_WEIGHT = 10.0


@dataclass(frozen=True)
class Output:
    """The network's fp32 logits for a batch."""

    labels: Tensor
    """[D, C]: their softmax is the label's probability."""
    codes: Tensor
    """[S, outputs]. Each one's sigmoid is its probability, in an exclusive head too."""
    views: Mapping[str, "Output"] = field(default_factory=dict)
    """Method name → the same for its view. A document without a view repeats its own logits."""
    documents: Tensor = field(default_factory=lambda: torch.empty(0, 0))
    """[D, `run.width`]: the vectors that the label head reads."""
    segments: Tensor = field(default_factory=lambda: torch.empty(0, 0))
    """[S, `run.width`]: those that the code head reads."""

    @cached_property
    def code_literals(self) -> Tensor:
        """[2 × outputs, S]: log p and log(1 − p) of each output in turn."""
        logits = self.codes.float().T
        return functional.logsigmoid(torch.stack([logits, -logits], dim=1)).flatten(0, 1)

    @cached_property
    def label_literals(self) -> Tensor:
        """[2C, D]: log p and log(1 − p) of each label in turn."""
        logs = self.labels.float().log_softmax(1).T
        if len(logs) == 2:
            return torch.stack([logs, logs.flip(0)], dim=1).flatten(0, 1)
        itself = torch.eye(len(logs), dtype=torch.bool, device=logs.device)[:, :, None]
        return torch.stack([logs, logs.masked_fill(itself, -torch.inf).logsumexp(1)], dim=1).flatten(0, 1)


@dataclass(frozen=True)
class Loss:
    """A named term of the objective: `weight` × the mean of `cost` where `over` is true.

    The solver takes the sum in place of the mean. The loop divides by the count of the whole step, so a result does not
    depend on how the step is cut into micro-batches or spread over devices.
    """

    name: str
    cost: Callable[[Output, Batch], Tensor]
    """A finite value for each document [D], or for each coded segment [S]."""
    over: Callable[[Batch], Tensor]
    """A mask of the same shape."""
    weight: float = 1.0
    stage: int = 0
    """1 joins only in the second stage, after the share `first_stage` of the epochs."""
    follows: str | None = None
    """Another loss, such as `label` or `codes`. This one counts only where that exists, and takes its weight too."""
    module: nn.Module | None = None
    """Parameters of its own, such as an extra head. They are trained, resumed and shared by ranks, but not saved."""
    whole_step: bool = False
    """Its cost compares documents with each other, so a step is never cut into micro-batches."""
    trains: bool = True
    """False for a number that is only measured. Its mean in the chosen epoch stands in the run's notes."""


def resolve(losses: Sequence[Loss]) -> list[Loss]:
    """Keeps the last loss of each name, and settles `follows`."""
    named = {loss.name: loss for loss in losses}
    weights: dict[str | None, float] = {name: loss.weight for name, loss in named.items()}
    weights[None] = 1.0
    weighted = (replace(loss, weight=loss.weight * weights.get(loss.follows, 0.0)) for loss in named.values())
    return [loss for loss in weighted if loss.weight]


def _totals(targets: Targets) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each output, the weight of the units where it is on, and where it is off."""
    weights = targets.weights.astype(np.float64)
    on, asked = weights @ targets.values, weights @ targets.asked
    return on, np.where(asked > 0, asked, weights.sum()) - on  # an output that nobody was asked about starts as off


def _balanced(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(counts.sum() / np.maximum(counts * np.count_nonzero(counts), 1))


class Supervised:
    """L_E and L_U, with class weights from the training set that `balance` is given."""

    def __init__(self, schema: Schema) -> None:
        self._one_of = schema.one_of_columns
        self._label_weights: Tensor | None = None
        self._positive_weights: Tensor | None = None

    def balance(self, label: Targets, codes: Targets, device: torch.device) -> None:
        """The classes of an exclusive head get equal weight. A code's positives weigh √(negatives / positives)."""
        on, off = _totals(codes)
        weights = np.sqrt(off.clip(0) / np.maximum(on, 1)).clip(1, _MOST_POSITIVE_WEIGHT)
        for columns in self._one_of:
            weights[columns] = _balanced(on[columns])
        self._label_weights = torch.tensor(_balanced(_totals(label)[0]), dtype=torch.float32, device=device)
        self._positive_weights = torch.tensor(weights, dtype=torch.float32, device=device)

    def prior_logits(self, label: Targets, codes: Targets) -> tuple[Tensor, Tensor]:
        """The logits of the labels and of the codes that cost least for a model which cannot read."""
        counts, (on, off) = _totals(label)[0] + 0.5, _totals(codes)
        odds, balanced = (on + 0.5) / (off + 0.5), self._positive_weights is not None
        if self._positive_weights is not None:
            counts, odds = np.ones_like(counts), odds * self._positive_weights.tolist()
        for columns in self._one_of:
            odds[columns] = 1 if balanced else (on[columns] + 0.5) / (on[columns] + 0.5).sum()
        return torch.tensor(np.log(counts / counts.sum())), torch.tensor(np.log(odds))

    def label_cost(self, output: Output, batch: Batch) -> Tensor:
        targets = batch.labels if batch.targets is None else batch.targets
        cost = functional.cross_entropy(output.labels, targets, self._label_weights, reduction="none")
        return cost if batch.weights is None else cost * batch.weights

    def code_cost(self, output: Output, batch: Batch) -> Tensor:
        """The cost of each segment, summed over its outputs as a rule loss is over its rules: so the λs compare."""
        cost = functional.binary_cross_entropy_with_logits(
            output.codes, batch.codes, pos_weight=self._positive_weights, reduction="none"
        )
        for columns in self._one_of:  # cross-entropy has no term for the classes that are off
            weights = 1 if self._positive_weights is None else self._positive_weights[columns]
            cost[:, columns] = -functional.logsigmoid(output.codes[:, columns]) * batch.codes[:, columns] * weights
        cost = (cost if batch.asked is None else cost * batch.asked).sum(1)
        return cost if batch.code_weights is None else cost * batch.code_weights

    def label_loss(self, weight: float = 1.0) -> Loss:
        return Loss("label", self.label_cost, lambda batch: batch.labelled, weight)

    def code_loss(self) -> Loss:
        return Loss("codes", self.code_cost, lambda batch: batch.annotated)
