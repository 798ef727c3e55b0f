"""COSINE: contrastive self-training after weak supervision (Yu et al. 2021, arXiv 2010.07835).

It has sharpened labels, entropy weights, a threshold, a contrastive loss and a confidence penalty. Our choices: three
rounds of pseudo-labels and, under `light`, a shared layer for the contrastive loss to act on. That loss pairs all the
documents of a step, so one rank computes each step. It is refused on codes, because sharpening and the contrastive loss
need one class for each unit.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import entr
from torch import Tensor

from bench import Batch, Document, Loss, Method, MethodSettings, Needs, Output, Probabilities, Run, Stage, Task


def sharpened(chances: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Soft labels, squared and divided by each label's frequency; and their weights, 1 − entropy / log C."""
    squares = chances**2 / (chances**2).sum(0).clip(1e-12)
    targets = squares / squares.sum(1, keepdims=True)
    return targets, (1 - entr(targets).sum(1) / np.log(targets.shape[1])).clip(0)


def contrast(output: Output, batch: Batch) -> Tensor:
    """Documents of one pseudo-label are drawn together, and others pushed a margin of 1 apart."""
    vectors = output.documents
    squared = (vectors[:, None] - vectors).square().mean(2)
    same = batch.labels[:, None] == batch.labels
    return torch.where(same, squared, (1 - (squared + 1e-9).sqrt()).relu().square()).mean(1)


def confidence(output: Output, batch: Batch) -> Tensor:
    """KL(uniform ‖ prediction), less a constant."""
    return -output.labels.log_softmax(1).mean(1)


class Cosine(Method):
    """Goes on by self-training on all documents, with a contrastive loss and a confidence penalty."""

    name = "cosine"
    citation = "Yu et al. 2021, arXiv 2010.07835"
    follows = "vote"
    needs = Needs(votes=True, gold=False)
    # Without a shared layer, the contrastive loss would meet only frozen vectors.
    defaults = {"light": {"shared_width": 64, "solver": "adam"}}
    search = {"cosine_threshold": (0.1, 0.3, 0.5, 0.7), "cosine_contrast": (0.0, 0.1, 1.0)}

    class Options(MethodSettings):
        cosine_rounds: int = Field(3, ge=1, le=100, description="How often the pseudo-labels are renewed.")
        cosine_threshold: float = Field(0.3, ge=0, lt=1, description="The least weight of a document that is used.")
        cosine_contrast: float = Field(0.1, ge=0, description="The weight of the contrastive loss.")
        cosine_confidence: float = Field(0.05, ge=0, description="The weight of the confidence penalty.")

    def why_not(self, task: Task) -> str | None:
        if task.schema.segment_heads:
            return "its sharpening and contrastive loss need one class for each unit, and a segment may have several"
        return None

    def _confident(self, run: Run, predict: Callable[[Sequence[Document]], list[Probabilities]]) -> list[Document]:
        documents = *run.train, *run.uncoded
        targets, weights = sharpened(np.array([guess.labels for guess in predict(documents)], np.float64))
        least = min(self.options.cosine_threshold, np.quantile(weights, 0.9))  # an unsure model keeps its surest tenth
        return [
            replace(document, label=None, target=tuple(target), weight=weight, added=True)
            for document, target, weight in zip(documents, targets.tolist(), weights.tolist(), strict=True)
            if weight >= least
        ]

    def later_stages(self, run: Run) -> Sequence[Stage]:
        options, settings = self.options, run.settings
        trainable = bool(settings.fine_tune or settings.shared_width or settings.context_layers)
        weight = options.cosine_contrast * trainable
        losses = (
            Loss("contrast", contrast, lambda batch: batch.labelled, weight, whole_step=True),
            Loss("confidence", confidence, lambda batch: batch.labelled, options.cosine_confidence),
        )
        epochs = max(1, settings.epochs // options.cosine_rounds)
        return [Stage(partial(self._confident, run), losses, settings={"epochs": epochs})] * options.cosine_rounds
