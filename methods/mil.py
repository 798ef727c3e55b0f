"""Multiple-instance learning (Dietterich et al. 1997; Angelidis and Lapata 2018, arXiv 1711.09645).

A code is high-risk if a joint rule forbids it under the lowest label. Where every label forbids or needs each such
code, as on `irf`, each is supervised by itself. In `noisy_or` (Maron and Lozano-Pérez 1998), the probability that a
document has a high-risk code is 1 − ∏(1 − p) over its segments.
"""

import math
from collections.abc import Sequence
from functools import cache

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from bench import Batch, Loss, MethodSettings, Needs, Output, Run, Schema, Task

from .multitask import LabelOptions, Multitask

_NO_SEGMENT = -30.0


def _bags(schema: Schema) -> list[tuple[str, ...]]:
    """The high-risk codes: each by itself where every label forbids or needs it, and otherwise all together."""
    high_risk = schema.ruled_out(schema.labels[0])
    is_settled = all({*schema.ruled_out(label), *schema.needed(label)} >= {*high_risk} for label in schema.labels)
    return [(code,) for code in high_risk] if is_settled else [high_risk]


class InstanceOptions(LabelOptions):
    lambda_mil: float = Field(0.1, ge=0, description="The weight of the multiple-instance loss.")


class MultipleInstance(Multitask):
    """E's gold label supervises the strongest high-risk segment: a higher document must have one, a lower one none."""

    name = "mil"
    citation = "Dietterich et al. 1997, doi:10.1016/S0004-3702(96)00034-3"
    needs = Needs(codes=True, labels=True)
    search = {**Multitask.search, "lambda_mil": (0.01, 0.1, 1.0, 5.0)}
    defaults = {**Multitask.defaults, "light": {**Multitask.defaults["light"], "lambda_mil": 1.0}}
    stage = 1
    Options: type[MethodSettings] = InstanceOptions

    def why_not(self, task: Task) -> str | None:
        high_risk = task.schema.ruled_out(task.schema.labels[0])
        return None if high_risk else "no joint rule marks a code as high-risk, by ruling it out under the lowest label"

    def document_logits(self, logits: Tensor, batch: Batch) -> Tensor:
        """The logit [D] that a document has a high-risk code, from those codes' logits [S, k]."""
        empty = logits.new_full(batch.labels.shape, _NO_SEGMENT)
        return empty.scatter_reduce(0, batch.owner, logits.amax(1), "amax", include_self=False)

    def losses(self, run: Run) -> Sequence[Loss]:
        schema, bags = run.schema, _bags(run.schema)

        @cache
        def constants(device: torch.device) -> tuple[Tensor, Tensor]:
            columns = torch.tensor([[schema.outputs.index(code) for code in bag] for bag in bags])
            has_one = [[not set(bag) <= set(schema.ruled_out(label)) for bag in bags] for label in schema.labels]
            return columns.to(device, non_blocking=True), torch.tensor(has_one).float().to(device, non_blocking=True)

        def cost(output: Output, batch: Batch) -> Tensor:
            columns, has_one = constants(output.codes.device)
            logits = torch.stack([self.document_logits(output.codes.index_select(1, bag), batch) for bag in columns], 1)
            return binary_cross_entropy_with_logits(logits, has_one[batch.labels], reduction="none").sum(1)

        return [*super().losses(run), Loss(self.name, cost, lambda b: b.labelled, self.options.lambda_mil, self.stage)]


class NoisyOr(MultipleInstance):
    """`mil` from the first step, where a document has a high-risk code unless every segment lacks one."""

    name = "noisy_or"
    citation = "Maron and Lozano-Pérez 1998, NIPS 10"
    stage = 0

    class Options(LabelOptions):
        lambda_mil: float = Field(1.0, ge=0, description="The weight of the multiple-instance loss.")

    def document_logits(self, logits: Tensor, batch: Batch) -> Tensor:
        """P = 1 − ∏(1 − p) = 1 − exp(−s), where s = Σ softplus(logit)."""
        total = logits.new_zeros(batch.labels.shape).index_add(0, batch.owner, softplus(logits).sum(1))
        total = total.clamp(min=math.exp(_NO_SEGMENT))
        return total + torch.log(-torch.expm1(-total))
