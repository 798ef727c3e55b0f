"""FixMatch (Sohn et al. 2020, arXiv 2001.07685), with masked words as the strong augmentation.

Our choices: the document itself is the weak view, and the loss rises over the first quarter of training. Under `light`
the views repeat after three epochs, since each must be encoded. A penalised head is far less sure than it is right. So
outside `paper`, confidence is read at a baseline's calibrated temperature, and the threshold falls until
`fixmatch_share` of the documents would pass under that baseline. Tables show the share that passes.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from bench import Batch, Document, Loss, Method, MethodSettings, Needs, Output, Run

from .multiview import masked_words


def _unlabelled(run: Run) -> list[Document]:
    pool = enumerate(run.pool("unlabelled"))
    return [*run.unlabelled, *(Document(f"added from unlabelled: {i}", d.segments, added=True) for i, d in pool)]


class FixMatch(Method):
    """A confident prediction on an unlabelled document supervises a strongly masked view of it."""

    name = "fixmatch"
    citation = "Sohn et al. 2020, arXiv 2001.07685"
    needs = Needs(labels=True, no_codes=True, unlabelled_text=True, optional_pools=("unlabelled",))
    defaults = {
        "light": {"fixmatch_draws": 3, "fixmatch_calibrate": True},
        "finetune": {"fixmatch_calibrate": True},
        "paper": {"mixed_steps": True},
    }
    search = {
        "fixmatch_threshold": (0.7, 0.8, 0.9, 0.95),
        "fixmatch_rate": (0.15, 0.3, 0.5),
        "fixmatch_share": (0.0, 0.1, 0.3),
    }

    class Options(MethodSettings):
        fixmatch_threshold: float = Field(0.95, ge=0, lt=1, description="The least confidence that supervises.")
        fixmatch_rate: float = Field(0.3, gt=0, le=1, description="Share of the view's words that are masked.")
        fixmatch_weight: float = Field(1.0, ge=0, description="The weight of the loss on unlabelled documents.")
        fixmatch_draws: int = Field(
            0, ge=0, description="Epochs after which the views repeat, to spare encoding; 0 never."
        )
        fixmatch_calibrate: bool = Field(
            False, description="Read confidence at the temperature of a calibrated baseline."
        )
        fixmatch_share: float = Field(
            0.1, ge=0, le=1, description="The threshold then falls until this share would pass under that baseline."
        )

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        return [*_unlabelled(run), *documents]

    def epoch_views(
        self, run: Run, documents: Sequence[Document], epoch: int
    ) -> Mapping[str, Sequence[Document | None]]:
        draw = epoch % self.options.fixmatch_draws if self.options.fixmatch_draws else epoch

        def view(document: Document) -> Document:
            # Seeded by the text alone, so that a frozen encoder meets each view once for all seeds.
            masked = (
                masked_words(s, self.options.fixmatch_rate, random.Random(f"{draw} {s.text}"))
                for s in document.segments
            )
            return replace(document, segments=tuple(masked))

        return {self.name: [view(d) if d.label is None and d.target is None else None for d in documents]}

    def _scale_and_threshold(self, run: Run) -> tuple[float, float]:
        """The logits' scale and the threshold. A penalised head is less sure than it is right, so it needs a scale.

        On a hard task even a calibrated model is never 95% sure. There the threshold falls until a share passes.
        """
        if not self.options.fixmatch_calibrate:
            return 1.0, self.options.fixmatch_threshold
        teacher, documents = run.teacher(run.train), _unlabelled(run)
        some = run.random("confidence").sample(documents, min(len(documents), 1000))
        share, scaling = self.options.fixmatch_share, teacher.calibration.get("label")
        chances = np.array([item.labels for item in teacher(some)])
        if scaling and scaling.bias:  # the student's confidence is read without it
            chances = chances / np.exp(scaling.bias)
        surest = float(np.quantile(chances.max(1) / chances.sum(1), 1 - share)) if share else 1.0
        return scaling.scale if scaling else 1.0, min(self.options.fixmatch_threshold, surest)

    def losses(self, run: Run) -> Sequence[Loss]:
        scale, threshold = self._scale_and_threshold(run)

        def passes(output: Output, batch: Batch) -> Tensor:
            return ((scale * output.labels.detach()).softmax(1).amax(1) >= threshold).float()

        def cost(output: Output, batch: Batch) -> Tensor:
            on_view = cross_entropy(output.views[self.name].labels, output.labels.detach().argmax(1), reduction="none")
            return on_view * passes(output, batch) * min(1.0, 4 * batch.progress)

        return [
            Loss(self.name, cost, lambda batch: ~batch.labelled, self.options.fixmatch_weight),
            Loss("share that passes the threshold", passes, lambda batch: ~batch.labelled, trains=False),
        ]
