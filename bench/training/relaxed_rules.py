"""Rules as differentiable costs (Medina Grespan et al. 2023, section 4 and appendix D).

A truth value is a pair (true, false). The product logic keeps both as logarithms, so nothing overflows at any logit;
the other two keep probabilities. `any(...)` and the no_code rule's "some code" are maxima in every logic.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from bench.logic.language import Atom, Formula, Rule
from bench.training.batches import Batch
from bench.training.losses import Output

Pair = tuple[Tensor, Tensor]
Logic = Literal["product", "lukasiewicz", "godel"]


def _not(a: Pair) -> Pair:
    return a[1], a[0]


@dataclass(frozen=True)
class _Product:
    smooth: bool = False
    """Whether a cost grows as a square near 0 (Huber's loss). A solver stalls in a sharp corner."""

    def _rounded(self, cost: Tensor, within: float) -> Tensor:
        return smooth_l1_loss(cost, torch.zeros_like(cost), reduction="none", beta=within) if self.smooth else cost

    def conjunction(self, a: Pair, b: Pair) -> Pair:
        # 1 − ab = (1 − a) + a(1 − b), with no subtraction to lose precision in.
        return a[0] + b[0], torch.logaddexp(a[1], a[0] + b[1])

    def implication_cost(self, a: Pair, b: Pair) -> Tensor:
        """Equation 17: the smaller of the direct cost (11) and its contrapositive's (18)."""
        return self._rounded(torch.minimum(a[0] - b[0], b[1] - a[1]).relu(), 0.1)

    def equivalence_cost(self, a: Pair, b: Pair) -> Tensor:
        """Equation 14, with its contrapositive. Nearly every segment ends near its corner, so that is rounded more."""
        return self._rounded(torch.minimum((a[0] - b[0]).abs(), (a[1] - b[1]).abs()), 1.0)

    def cost(self, a: Pair) -> Tensor:
        return -a[0]

    def from_cost(self, cost: Tensor) -> Pair:
        # Below the floor the formula simply holds; the floor keeps log(0) and its gradient finite.
        return -cost, torch.log(-torch.expm1(-cost.clamp(min=math.exp(-30))))


class _Lukasiewicz:
    def conjunction(self, a: Pair, b: Pair) -> Pair:
        return self.from_cost((a[1] + b[1]).clamp(max=1))

    def implication_cost(self, a: Pair, b: Pair) -> Tensor:
        return (a[0] - b[0]).relu()

    def equivalence_cost(self, a: Pair, b: Pair) -> Tensor:
        return torch.maximum(self.implication_cost(a, b), self.implication_cost(b, a))

    def cost(self, a: Pair) -> Tensor:
        return a[1]

    def from_cost(self, cost: Tensor) -> Pair:
        return 1 - cost, cost


class _Godel(_Lukasiewicz):
    def conjunction(self, a: Pair, b: Pair) -> Pair:
        return torch.minimum(a[0], b[0]), torch.maximum(a[1], b[1])

    def implication_cost(self, a: Pair, b: Pair) -> Tensor:
        # The tolerance keeps two values that are both all but 0 from counting as a full violation.
        return b[1] * (a[0] > b[0] + 1e-6)


_LOGICS: dict[str, _Product | _Lukasiewicz] = {"product": _Product(), "lukasiewicz": _Lukasiewicz(), "godel": _Godel()}
_Shape = tuple[Any, ...]


class Relaxation:
    """The cost of some rules on each coded segment, summed over the rules: call it as a `Loss`'s `cost`.

    Rules of one shape, such as all `a -> b`, are computed together as columns of one tensor.
    """

    def __init__(self, rules: Sequence[Rule], codes: int, logic: Logic = "product", summed: bool = False) -> None:
        """`codes` is the last column of the outputs on segments: the number of codes, on a task with one such head.

        For a sum over all documents, `summed` rounds the product logic's corners, and a rule about the whole document,
        such as `label.high -> any(plan)`, costs once and not once for each segment.
        """
        self._logarithms, self._outputs = logic == "product", codes + 1
        self._logic = _Product(smooth=True) if summed and self._logarithms else _LOGICS[logic]
        leaves = defaultdict(list)
        for rule in rules:
            columns: list[tuple[int, int]] = []
            leaves[self._shape(rule.formula, columns), rule.scope, summed and not rule.on_segments].append(columns)
        self._shapes = [(shape, len(columns), len(columns[0])) for shape, columns in leaves.items()]
        # For each shape, in turn: [leaf, (true, false), rule]
        self._columns = torch.cat([torch.tensor(columns).permute(1, 2, 0).flatten() for columns in leaves.values()])
        self._joint = any(rule.joint for rule in rules)

    def _shape(self, formula: Formula, columns: list[tuple[int, int]], negated: bool = False) -> _Shape:
        """The formula with its literals numbered. Their columns in the table of literals are appended to `columns`."""
        if isinstance(formula, Atom):
            column = 2 * (formula.index + (self._outputs if formula.kind == "label" else 0))
            columns.append((column + negated, column + (not negated)))
            return ("leaf", len(columns) - 1)
        if formula.operator == "not":
            return self._shape(formula.operands[0], columns, not negated)
        if formula.operator == "some":
            first = len(columns)
            for operand in formula.operands:
                self._shape(operand, columns)
            shape: _Shape = ("some", first, len(columns))
        else:
            shape = (formula.operator, *(self._shape(operand, columns) for operand in formula.operands))
        return ("not", shape) if negated else shape

    def __call__(self, output: Output, batch: Batch) -> Tensor:
        """[S]: the summed cost on each coded segment."""
        table = output.code_literals
        if self._joint:
            table = torch.cat([table, output.label_literals.index_select(1, batch.owner)])
        self._columns = self._columns.to(table.device, non_blocking=True)
        picked = table.index_select(0, self._columns)
        parts = (picked if self._logarithms else picked.exp()).split([2 * n * size for _, n, size in self._shapes])
        costs = []
        for ((shape, scope, once), rules, size), part in zip(self._shapes, parts, strict=True):
            cost = self._cost(shape, part.view(size, 2, rules, len(batch.owner)), batch).sum(0)
            cost = cost / batch.over_document(torch.ones_like(cost), "sum") if once else cost
            costs.append(cost if scope is None or batch.applies is None else cost * batch.applies[:, scope])
        return reduce(torch.add, costs)

    def _cost(self, shape: _Shape, leaves: Tensor, batch: Batch) -> Tensor:
        if shape[0] not in ("implies", "iff"):
            return self._logic.cost(self._truth(shape, leaves, batch))
        a, b = (self._truth(operand, leaves, batch) for operand in shape[1:])
        return self._logic.implication_cost(a, b) if shape[0] == "implies" else self._logic.equivalence_cost(a, b)

    def _truth(self, shape: _Shape, leaves: Tensor, batch: Batch) -> Pair:
        """The truth of a shape. `leaves` is [leaf, 2, rule, S]."""
        operator, *operands = shape
        if operator == "leaf":
            true, false = leaves[operands[0]].unbind()
            return true, false
        if operator == "some":
            true, false = leaves[operands[0] : operands[1]].unbind(1)
            return true.amax(0), false.amin(0)
        if operator in ("implies", "iff"):
            return self._logic.from_cost(self._cost(shape, leaves, batch))
        values = [self._truth(operand, leaves, batch) for operand in operands]
        if operator == "not":
            return _not(values[0])
        if operator == "any":
            return batch.over_document(values[0][0], "amax"), batch.over_document(values[0][1], "amin")
        if operator == "and":
            return reduce(self._logic.conjunction, values)
        return _not(reduce(self._logic.conjunction, map(_not, values)))
