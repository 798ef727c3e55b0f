"""The base of learners, which turn a training set into a model, and the model that most of them return."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.labellers import keeping_votes
from bench.data.schema import Schema
from bench.model.encoder import Encoder
from bench.model.features import Vectors
from bench.scoring.predictions import Probabilities, by_document
from bench.training.inputs import VectorSource
from bench.training.method import Arrays, Kind, Method
from bench.training.model import Model
from bench.training.run import Run


class ArrayModel(Model):
    """A learner's arrays. Override `probabilities` to read a document's segments in a way of your own."""

    def __init__(self, learner: Any, schema: Schema, arrays: Arrays, encoder: Encoder | None = None) -> None:
        self.learner, self.schema, self.arrays, self.encoder = learner, schema, arrays, encoder
        self.trained, self.calibration = [head.name for head in schema.heads], {}

    def probabilities(
        self, documents: Sequence[Document], vectors: Sequence[Vectors] | None
    ) -> Mapping[str, NDArray[Any]]:
        """Head name → [units, outputs]. With an encoder, each document has `vectors` of shape [segments, width].

        By default, the learner's `predict_head` reads the mean vector of each unit.
        """

        def means(head: Head) -> Vectors | None:
            if vectors is None:
                return None
            pairs = zip(documents, vectors, strict=True)
            rows = [segments[span].mean(0) for document, segments in pairs for span in head.spans(document)]
            return np.array(rows, np.float32).reshape(-1, vectors[0].shape[1])

        heads = (head for head in self.schema.heads if head.name in self.trained)
        return {head.name: self.learner.predict_head(head, self.arrays, documents, means(head)) for head in heads}

    def inputs(
        self, documents: Sequence[Document], vectors: VectorSource
    ) -> tuple[Sequence[Document], Sequence[Vectors] | None]:
        """The arguments of `probabilities`. The votes are hidden unless the learner needs `test_votes`."""
        if not self.learner.needs.test_votes:
            documents = [keeping_votes(document, lambda _: False) for document in documents]
        if self.encoder is None:
            return documents, None
        encoded = vectors(self.encoder, [segment for document in documents for segment in document.segments])
        return documents, np.split(encoded, np.cumsum([len(document.segments) for document in documents])[:-1])

    def uncalibrated(self, documents: Sequence[Document], vectors: VectorSource) -> list[Probabilities]:
        return by_document(self.schema, documents, self.probabilities(*self.inputs(documents, vectors)))

    def to_arrays(self) -> Arrays:
        return self.arrays

    @classmethod
    def from_arrays(cls, learner: Method, schema: Schema, arrays: Arrays, encoder: Encoder | None) -> Self:
        return cls(learner, schema, arrays, encoder)


class Learner(Method):
    """A learner. Write `fit`, or just `fit_head` and `predict_head` where the heads share nothing.

    A learner takes the network's place, after any method that needs no gradients, as in `relabel+linear`.
    """

    kind: Kind = "reference"
    model_class: type[Model] = ArrayModel
    """The class that `fit` returns, which also loads a saved model."""
    calibrated: bool = True
    """Whether its probabilities get a calibration and thresholds. It is false where it trains nothing."""
    resumes_with: Encoder | None = None
    """The encoder that its next `fit`, a refit, goes on training. `adapt` then does not run again."""

    def training_documents(self, run: Run, training_set: Sequence[Document]) -> Sequence[Document]:
        """The documents that `fit` gets: the methods' training set, and the label-only documents.

        A learner that follows a label model gets all the training documents, with their votes.
        """
        present, others = {document.id for document in training_set}, run.uncoded if self.follows else run.label_only
        return [*training_set, *(document for document in others if document.id not in present)]

    def fit(self, run: Run, documents: Sequence[Document]) -> Model:
        """A model of these documents' gold and targets. `run.encoder` is the adapted one."""
        heads = self.heads(run, documents)
        arrays = {name: array for head in heads for name, array in self.fit_head(run, head, documents).items()}
        reads_vectors = "encoder" in ((self.label_model if self.follows else self).needs.settings or ())
        model = self.model_class.from_arrays(self, run.schema, arrays, run.encoder if reads_vectors else None)
        model.trained = [head.name for head in heads]
        return model

    def heads(self, run: Run, documents: Sequence[Document]) -> Sequence[Head]:
        """The heads that `fit_head` is called for. Any other gives every output the same probability."""
        return [head for head in run.heads if any(map(head.supervised, documents))]

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Arrays:
        """One head's arrays. Their names must differ between heads."""
        raise NotImplementedError

    def predict_head(
        self, head: Head, arrays: Arrays, documents: Sequence[Document], vectors: NDArray[np.float32] | None
    ) -> NDArray[Any]:
        """One head's probabilities, [units, outputs]. It gets `vectors` if its `needs` have the encoder's settings."""
        raise NotImplementedError
