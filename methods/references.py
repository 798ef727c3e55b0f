"""The reference line that reads no text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import Document, Method, Needs, Probabilities, Run, Schema

Arrays = Mapping[str, NDArray[Any]]


class Majority(Method):
    """Always the commonest training label, and every code on."""

    name = "majority"
    kind = "reference"
    needs = Needs(settings=())
    calibrated = False

    def fit(self, run: Run) -> Arrays:
        labels = [document.label for document in (*run.train, *run.label_only)]
        counts = np.array([labels.count(label) for label in run.schema.labels])
        return {"shares": (counts / max(counts.sum(), 1)).astype(np.float32)}

    def predict(self, schema: Schema, arrays: Arrays, documents: Sequence[Document]) -> list[Probabilities]:
        row = np.array([output in schema.codes for output in schema.outputs], dtype=np.float32)
        return [Probabilities(arrays["shares"], np.tile(row, (len(schema.coded_positions(d)), 1))) for d in documents]
