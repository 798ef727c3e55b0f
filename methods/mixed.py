"""Gold and votes in every training step: the plainest way to use both.

The solver has no steps, so there the votes together weigh as much as the gold.
"""

from collections.abc import Sequence
from dataclasses import replace

from bench import Document, Method, Needs, Run


class Mixed(Method):
    """Every step has a batch of gold documents and a batch with the label model's targets."""

    name = "mixed"
    follows = "vote"
    needs = Needs(votes=True, unlabelled_text=True, gradients=True)
    defaults = {profile: {"mixed_steps": True, "weak_batches": True} for profile in ("light", "finetune", "paper")}

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        """The voted and the gold documents. The solver has no steps, so there the votes weigh as much as the gold."""
        gold = {document.id for document in run.train}
        weak = [document for document in documents if document.id not in gold]
        if run.settings.solves and weak:
            weak = [_weighed(document, min(1.0, len(gold) / len(weak))) for document in weak]
        return [*weak, *run.train]


def _weighed(document: Document, factor: float) -> Document:
    """The document, with the weight of each of its soft targets multiplied."""
    segments = tuple(s if s.target is None else replace(s, weight=s.weight * factor) for s in document.segments)
    return replace(document, weight=document.weight * (1 if document.target is None else factor), segments=segments)
