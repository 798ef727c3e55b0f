"""Solves a network on frozen vectors by L-BFGS, on all its documents at once.

It minimises the sum of every loss over every unit, plus one penalty. So each document counts once, and 2,000 documents
with a label weigh more than 20. Beyond the vectors, its memory holds a few numbers for each segment.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from bench.display.console import warn
from bench.exceptions import Diverged
from bench.model.hardware import on_main
from bench.model.packing import to_device, within_budget
from bench.settings import Settings
from bench.training.batches import Batch, Example, collate
from bench.training.forward_pass import ForwardPass
from bench.training.inputs import FrozenInput
from bench.training.loop import History
from bench.training.losses import Output
from bench.training.network_model import NetworkModel
from bench.training.terms import Terms

NOT_CONVERGED = "The solver has not converged. Raise solver_iterations with --set."
_WEAK_PRIOR = 0.1
"""The precision with which a parameter with no penalty is held to its start. The bias of an unseen class needs one."""
_SHARING = 1.0
"""The precision of a head's direction in the shared layer, which starts apart from the others'. Less ties them."""
_CURVATURE = 0.05
"""A typical unit's p(1 − p). Like the next two, it changes how soon the solver ends, and not where."""
_SAMPLE, _AXES = 384, 64
_BUDGETS_AT_ONCE = 4
_THREAD_POOLS = ThreadpoolController()
Solutions = dict[int, list[Tensor]]
"""A `Loss.stage` → the parameters that solved it."""


@dataclass
class _Part:
    """Some whole documents. Without a shared layer, what the heads read never changes, and is kept as `fixed`."""

    layout: ForwardPass
    batch: Batch
    rows: Tensor
    fixed: tuple[Tensor, Tensor] | None


@dataclass
class _Variable:
    """A parameter under a Gaussian prior, and the units in which the objective curves alike in every direction."""

    parameter: nn.Parameter
    mean: Tensor
    precision: float
    axes: Tensor | None = None
    """[inputs, rank]: for weights on the vectors, the orthonormal directions in which those vary most."""
    variances: Tensor | None = None
    unit: float = 1.0
    shrunk: Tensor | float = 0.0

    def for_units(self, count: int) -> "_Variable":
        if self.variances is None:
            return replace(self, unit=(self.precision + _CURVATURE * count) ** -0.5)
        shrunk = 1 - (1 + _CURVATURE * count * self.variances / self.precision).rsqrt()
        return replace(self, unit=self.precision**-0.5, shrunk=shrunk)

    def scaled(self, step: Tensor) -> Tensor:
        return self.unit * (step if self.axes is None else step - step @ self.axes * self.shrunk @ self.axes.T)

    def slope(self) -> Tensor:
        assert self.parameter.grad is not None
        return self.scaled(self.parameter.grad).flatten()


def _main_axes(sample: Tensor) -> tuple[Tensor, Tensor]:
    """The main axes of some centred inputs [n, width], and the variance along each."""
    squares, mixtures = (part[..., -_AXES:].to(sample.device) for part in torch.linalg.eigh((sample @ sample.T).cpu()))
    squares = squares.clamp(min=1e-3 * sample.shape[1])
    return sample.T @ (mixtures * squares.rsqrt()), squares / len(sample)


class Solver:
    def __init__(
        self, model: NetworkModel, source: FrozenInput, examples: Sequence[Example], terms: Terms, settings: Settings
    ) -> None:
        self._network, self._vectors, self._terms, self._settings = model.network, source.vectors, terms, settings
        self._device = device = model.hardware.device
        terms.note_views(examples)
        terms.modules.to(device)
        self._parts = []
        # Coded documents come first. Kept apart, they spare a first stage the documents that only rules read.
        has_rules = any(loss.stage for loss in terms.losses.values())
        coded = next((i for i, e in enumerate(examples) if has_rules and not e.codes.known.any()), 0)
        for some in filter(None, (examples[:coded], examples[coded:])):
            for run in within_budget([len(e.rows) for e in some], _BUDGETS_AT_ONCE * model.hardware.token_budget):
                layout, fixed = ForwardPass(some[run], terms.views, device), None
                if not self._network.shared:
                    fixed = self._network.read(source(layout.rows), layout.documents, layout.coded)
                self._parts.append(_Part(layout, collate(some[run]).to(device), to_device(layout.rows, device), fixed))

    def _hidden(self, parts: Sequence[_Part]) -> Tensor:
        """[rows, H]: the shared layer's outputs. Vectors too many for the GPU are multiplied where they lie."""
        shared, end = self._network.shared, 1 + max(part.layout.rows.max(initial=0) for part in parts)
        return shared(self._vectors[:end]).to(self._device) if shared else torch.zeros(())

    def _output(self, part: _Part, hidden: Tensor) -> Output:
        layout = part.layout
        read = part.fixed or self._network.read(hidden.index_select(0, part.rows), layout.documents, layout.coded)
        return layout.output(*self._network.heads(*read, layout.applies), *read)

    def _variables(self, anchored: bool) -> list[_Variable]:
        network, variables, draw = self._network, [], np.random.default_rng(0)
        for parameter, inputs in [*network.penalised_inputs(), *((p, 0) for p in self._terms.modules.parameters())]:
            start, precision = parameter.detach().clone(), self._settings.l2_penalty * inputs or _WEAK_PRIOR
            if not inputs:
                variables.append(_Variable(parameter, start, _SHARING if parameter.dim() == 2 else precision))
                continue
            if network.shared:
                sample = self._vectors[draw.permutation(len(self._vectors))[:_SAMPLE]].to(self._device)
                sample = (sample - network.shared.centre) * network.shared.scale
            else:
                assert self._parts[0].fixed is not None
                documents, segments = self._parts[0].fixed
                read = documents if network.label_head and parameter is network.label_head.weight else segments
                sample = read[draw.permutation(len(read))[:_SAMPLE]]
            variables.append(_Variable(parameter, start * anchored, precision, *_main_axes(sample)))
        return variables

    def _totals(self, names: Sequence[str], parts: Sequence[_Part]) -> Tensor:
        """Each loss's weighted sum. The gradient of them all is left on the parameters."""
        hidden = self._hidden(parts)
        leaf = hidden.detach().requires_grad_()
        weights = torch.tensor([self._terms.losses[name].weight for name in names], device=self._device)
        totals = torch.zeros_like(weights)
        for part in parts:
            sums = self._terms.sums(names, self._output(part, leaf), part.batch, self._network, leaf)
            weighted = torch.stack(list(sums.values())) * weights
            weighted.sum().backward()
            totals += weighted.detach()
        if leaf.grad is not None:
            (hidden * leaf.grad).sum().backward()  # given a gradient, `backward` would import sympy
        return totals

    def _minimise(
        self, names: Sequence[str], variables: Sequence[_Variable], starts: Sequence[Tensor]
    ) -> dict[str, float]:
        sizes, totals = [start.numel() for start in starts], dict[str, float]()
        parts = [part for part in self._parts if any(self._terms.losses[name].over(part.batch).any() for name in names)]

        def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            steps, penalty = torch.from_numpy(flat).float().to(self._device).split(sizes), 0.0
            for variable, start, step in zip(variables, starts, steps, strict=True):
                variable.parameter.data = start + variable.scaled(step.view_as(start))
                distance = variable.parameter.data - variable.mean
                variable.parameter.grad = variable.precision * distance
                penalty += variable.precision * distance.square().sum().item() / 2
            totals.update(zip(names, self._totals(names, parts).tolist(), strict=True))
            if diverged := [name for name in names if not math.isfinite(totals[name])]:
                raise Diverged(f"The loss '{diverged[0]}' is not finite. Lower its weight with --set, or clamp it.")
            slopes = torch.cat([variable.slope() for variable in variables])
            value = sum(totals[name] for name in names if self._terms.losses[name].trains) + penalty
            return value, slopes.cpu().double().numpy()

        def search() -> tuple[NDArray[np.float64], int]:
            limits = {"ftol": self._settings.solver_tolerance, "gtol": 0, "maxiter": self._settings.solver_iterations}
            with _THREAD_POOLS.limit(limits=1, user_api="blas"):  # its many small products lose by threads
                best = minimize(objective, np.zeros(sum(sizes)), jac=True, method="L-BFGS-B", options=limits)
            return best.x, best.nit

        solution, iterations = on_main(search)
        objective(solution)
        if iterations >= self._settings.solver_iterations:
            warn(NOT_CONVERGED)
        return {**totals, "iterations": iterations}

    def solve(self, anchored: bool, solutions: Solutions) -> History:
        """Solves the first stage's losses, and from there all of them. The curve has each weighted loss's mean.

        If `anchored`, the penalty pulls toward the weights as they now are. Toward zero, it would undo them.
        It starts from `solutions` where it has them, and otherwise adds its own.
        """
        losses, curve = self._terms.losses, []
        counts = {name: sum(int(loss.over(p.batch).sum()) for p in self._parts) for name, loss in losses.items()}
        priors = self._variables(anchored)
        stages = sorted({loss.stage for name, loss in losses.items() if counts[name] and loss.trains})
        if self._network.label_head is None and stages and stages[-1] in solutions:
            stages = stages[-1:]  # the first would only give it a start
        for stage in stages:
            names = [name for name, loss in losses.items() if loss.stage <= stage and counts[name]]
            if stage and self._network.label_head:
                with torch.no_grad():
                    hidden = self._hidden(self._parts)
                    for part in self._parts:
                        part.batch = replace(part.batch, label_logits=self._output(part, hidden).labels)
            variables = [v.for_units(max(counts[name] for name in names)) for v in priors]
            now = [variable.parameter.detach() for variable in variables]
            totals = self._minimise(names, variables, solutions.get(stage, now) if stage == stages[0] else now)
            solutions.setdefault(stage, [variable.parameter.detach() for variable in variables])
            curve.append({"stage": stage, **{name: total / counts.get(name, 1) for name, total in totals.items()}})
        return History(curve, stage=int(curve[-1]["stage"]) if curve else 0, best_epoch=len(curve))
