"""The reference line that reads no text."""

from collections.abc import Sequence

import numpy as np

from bench import Arrays, Document, Head, Learner, Needs, Run

from .least_squares import Matrix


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

    def predict_head(self, head: Head, arrays: Arrays, documents: Sequence[Document], vectors: Matrix | None) -> Matrix:
        row = arrays[head.full_name("shares")] if head.exclusive else head.completed(np.ones((1, len(head.classes))))
        return np.tile(row, (len(head.units(documents)), 1))
