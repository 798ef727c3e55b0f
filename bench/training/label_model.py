"""The base of label models: methods that turn votes into soft targets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.votes import Poll, Votes
from bench.training.method import Arrays, Method, Needs
from bench.training.run import Run


def _can_learn(head: Head, votes: Votes) -> bool:
    """Whether there are votes to learn from. On a code that nobody found in training, the plain vote decides."""
    return bool(len(votes.columns) if head.exclusive else votes.columns[:, 1].any())


class LabelModel(Method):
    """A label model. Write `fit_votes` and `predict_votes`. The learner trains on the voted units, with no gold.

    They are called once for a head with exactly one class, and for each code as for a task with two labels.
    One that also learns from gold or text writes `fit_head` and `predict_head` in their place.
    """

    needs = Needs(votes=True, gold=False)

    def fit_votes(self, votes: Votes) -> Arrays:
        """The arrays that are the label model, from the votes of all training documents."""
        return {}

    def predict_votes(self, arrays: Arrays, votes: Votes) -> NDArray[Any]:
        """[N, C]: each label's probability. `votes` has the columns that `fit_votes` saw."""
        raise NotImplementedError

    @property
    def learns_from_gold(self) -> bool:
        return self.needs.gold and type(self).fit_head is not LabelModel.fit_head

    def heads(self, run: Run) -> Sequence[Head]:
        """The heads on which a training document has a vote and, if it learns from gold, one has gold."""
        documents = *run.train, *run.uncoded
        voted = [head for head in run.heads if any(map(head.votes, head.units(documents)))]
        return [head for head in voted if not self.learns_from_gold or any(map(head.supervised, documents))]

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Arrays:
        """One head's arrays, from all the training documents. Their names must differ between heads."""
        poll = run.poll(head, documents)
        arrays = {head.voters_array: poll.columns}
        for question, votes in enumerate(poll.questions(covered_only=True)):
            if _can_learn(head, votes):
                arrays |= {head.array_prefix(question) + name: array for name, array in self.fit_votes(votes).items()}
        return arrays

    def predict_head(
        self, head: Head, arrays: Arrays, documents: Sequence[Document], vectors: NDArray[np.float32] | None
    ) -> NDArray[Any]:
        """One head's probabilities, [units, outputs]. It gets `vectors` if its `needs` have the encoder's settings."""
        poll, chances = Poll.of(head, documents, arrays[head.voters_array]), []
        for question, votes in enumerate(poll.questions()):
            prefix = head.array_prefix(question)
            part = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
            chances.append(np.asarray(self.predict_votes(part, votes)) if _can_learn(head, votes) else votes.shares)
        return head.completed(poll.joined(chances))

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        """The documents with its targets. Gold stays if it learns from gold, and on a head with no votes."""
        heads, keeps_gold = self.heads(run), self.learns_from_gold
        present = {document.id: document for document in documents}
        gold = {name: document for name, document in present.items() if keeps_gold and not document.added}
        labelled = [gold.get(document.id, document) for document in (*run.train, *run.uncoded)]
        for head in heads:
            poll, arrays = run.poll(head, labelled), self.fit_head(run, head, (*run.train, *run.uncoded))
            vectors = run.unit_vectors(head, labelled) if "encoder" in (self.needs.settings or ()) else None
            taught = self.predict_head(head, arrays, labelled, vectors)
            if not keeps_gold:
                run.notes[head.full_name(f"{head.unit}s with a vote")] = int(poll.covered.sum())
                taught = np.where(poll.unasked, np.nan, taught)
            labelled = head.with_targets(labelled, taught, poll.covered | keeps_gold, keeps_gold)
        names = {document.id for document in labelled}
        return [
            *(document for document in documents if document.id not in names),
            *(
                document if run.schema.is_gold(document) else replace(document, added=True)
                for document in labelled
                if any(head.supervised(document) for head in (run.heads if document.id in present else heads))
            ),
        ]
