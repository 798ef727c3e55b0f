"""The model of a learner, or of a method that replaces fitting."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.labellers import keeping_votes
from bench.data.schema import Schema
from bench.model.encoder import Encoder
from bench.scoring.calibration import Calibration, calibrated
from bench.scoring.predictions import Probabilities, by_document
from bench.training.inputs import VectorSource
from bench.training.learner import Learner
from bench.training.method import Method, overrides


def reads_vectors(fitter: Method) -> bool:
    """Whether it predicts from the encoder's vectors. A learner that follows a label model does if that one does."""
    if not isinstance(fitter, Learner):
        return overrides(fitter, "predict_encoded")
    return "encoder" in ((fitter.label_model if fitter.follows else fitter).needs.settings or ())


@dataclass
class Replacement:
    method: Method
    schema: Schema
    arrays: Mapping[str, NDArray[Any]]
    encoder: Encoder | None
    """Where the method predicts from its vectors."""
    trained: Collection[str]
    """The names of the heads that it has fitted."""
    calibration: Calibration = field(default_factory=dict)

    def predict(self, documents: Sequence[Document], vectors: VectorSource = Encoder.vectors) -> list[Probabilities]:
        if not documents:
            return []
        if not self.method.needs.test_votes:
            documents = [keeping_votes(document, lambda _: False) for document in documents]
        own = None
        if self.encoder is not None:
            encoded = vectors(self.encoder, [segment for document in documents for segment in document.segments])
            own = np.split(encoded, np.cumsum([len(document.segments) for document in documents])[:-1])
        if isinstance(self.method, Learner):
            chances: dict[str, NDArray[Any]] = {
                head.name: self.method.predict_head(head, self.arrays, documents, _of_units(head, documents, own))
                for head in self.schema.heads
                if head.name in self.trained
            }
            found = by_document(self.schema, documents, chances)
        elif own is None:
            found = self.method.predict(self.schema, self.arrays, documents)
        else:
            found = self.method.predict_encoded(self.schema, self.arrays, documents, own)
        return calibrated(self.schema, self.calibration, found)


def _of_units(
    head: Head, documents: Sequence[Document], vectors: Sequence[NDArray[np.float32]] | None
) -> NDArray[np.float32] | None:
    if vectors is None:
        return None
    means = [own[span].mean(0) for d, own in zip(documents, vectors, strict=True) for span in head.spans(d)]
    return np.array(means, np.float32).reshape(-1, vectors[0].shape[1])
