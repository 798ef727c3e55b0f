"""Gold and votes in every training step: the plainest way to use both."""

from collections.abc import Sequence

from bench import Document, Method, Needs, Run


class Mixed(Method):
    """Every step has a batch of gold documents and a batch with the label model's targets."""

    name = "mixed"
    follows = "vote"
    needs = Needs(votes=True, unlabelled_text=True, gradients=True)
    defaults = {profile: {"mixed_steps": True, "weak_batches": True} for profile in ("light", "finetune", "paper")}

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        return [*documents, *run.train]
