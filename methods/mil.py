"""Multiple-instance learning by max-pooling (Dietterich et al. 1997; Angelidis and Lapata 2018, arXiv 1711.09645)."""

from collections.abc import Sequence
from functools import cache

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from bench import Batch, Loss, Needs, Output, Run, Task

from .multitask import LabelOptions, Multitask

_NO_SEGMENT = -30.0


class MultipleInstance(Multitask):
    """E's gold label supervises the strongest high-risk segment: a higher document must have one, a lower one none."""

    name = "mil"
    citation = "Dietterich et al. 1997, doi:10.1016/S0004-3702(96)00034-3"
    needs = Needs(codes=True, labels=True)
    search = {**Multitask.search, "lambda_mil": (0.01, 0.1, 1.0)}

    class Options(LabelOptions):
        lambda_mil: float = Field(0.1, ge=0, description="The weight of the multiple-instance loss.")

    def why_not(self, task: Task) -> str | None:
        high_risk = task.schema.ruled_out(task.schema.labels[0])
        return None if high_risk else "no joint rule marks a code as high-risk, by ruling it out under the lowest label"

    def losses(self, run: Run) -> Sequence[Loss]:
        schema = run.schema
        high_risk = schema.ruled_out(schema.labels[0])

        @cache
        def constants(device: torch.device) -> tuple[Tensor, Tensor]:
            columns = [schema.codes.index(code) for code in high_risk]
            has_one = [float(not set(high_risk) <= set(schema.ruled_out(label))) for label in schema.labels]
            return torch.tensor(columns, device=device), torch.tensor(has_one, device=device)

        def cost(output: Output, batch: Batch) -> Tensor:
            columns, has_one = constants(output.codes.device)
            segments = output.codes.index_select(1, columns).amax(1)
            empty = segments.new_full(batch.labels.shape, _NO_SEGMENT)
            strongest = empty.scatter_reduce(0, batch.owner, segments, "amax", include_self=False)
            return binary_cross_entropy_with_logits(strongest, has_one[batch.labels], reduction="none")

        return [*super().losses(run), Loss("mil", cost, lambda b: b.labelled, self.options.lambda_mil, stage=1)]
