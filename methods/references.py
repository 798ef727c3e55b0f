"""The reference line that reads no text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import Document, Head, Learner, Needs, Run

Arrays = Mapping[str, NDArray[Any]]


class Majority(Learner):
    """Always the commonest training label, and every code on."""

    name = "majority"
    needs = Needs(settings=())
    calibrated = False

    def heads(self, run: Run, documents: Sequence[Document]) -> Sequence[Head]:
        return run.heads

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Arrays:
        counts = head.targets(documents).values.sum(0, dtype=np.float64)
        return {head.full_name("shares"): (counts / max(counts.sum(), 1)).astype(np.float32)} if head.exclusive else {}

    def predict_head(
        self, head: Head, arrays: Arrays, documents: Sequence[Document], vectors: NDArray[np.float32] | None
    ) -> NDArray[Any]:
        row = arrays[head.full_name("shares")] if head.exclusive else head.completed(np.ones((1, len(head.classes))))
        return np.tile(row, (len(head.units(documents)), 1))
