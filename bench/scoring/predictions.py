"""What a model says about one document, before and after deciding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document, Schema


@dataclass(frozen=True)
class Prediction:
    label: int | None
    """An index into the schema's labels."""
    codes: NDArray[np.bool_]
    """[coded segments, K + 1]: the codes, then no_code."""


@dataclass(frozen=True)
class Probabilities:
    labels: NDArray[np.float32]
    """[C]; empty where the task has no labels."""
    codes: NDArray[np.float32]
    """[coded segments, K + 1]; [0, 0] where the task has no codes."""

    def threshold(self) -> Prediction:
        """The likeliest label, and each output above 0.5."""
        return Prediction(int(self.labels.argmax()) if len(self.labels) else None, self.codes > 0.5)


def gold_codes(schema: Schema, document: Document) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The gold outputs [coded segments, K + 1], and which of those segments are annotated."""
    found = [document.segments[i].codes for i in schema.coded_positions(document)]
    rows = [[*(code in codes for code in schema.codes), not codes] for codes in found if codes is not None]
    annotated = np.array([codes is not None for codes in found], dtype=bool)
    gold = np.zeros((len(found), len(schema.outputs)), dtype=bool)
    if rows:
        gold[annotated] = rows
    return gold, annotated
