"""What a model says about one document, before and after deciding."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.heads import CodeHead
from bench.data.schema import Schema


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
    label_offsets: NDArray[np.float32] | None = None
    """[C]. The decision thresholds, as what is added to each logit before deciding."""
    code_offsets: NDArray[np.float32] | None = None
    """[K + 1]"""

    def for_deciding(self) -> "Probabilities":
        """With the offsets applied: no longer calibrated, but the likeliest label and 0.5 are then the thresholds."""
        labels, codes = self.labels, self.codes
        if self.label_offsets is not None:
            labels = labels * np.exp(self.label_offsets)
            labels = labels / labels.sum()
        if self.code_offsets is not None:
            on = codes * np.exp(self.code_offsets)
            codes = on / (on + (1 - codes))
        return Probabilities(labels, codes)

    def threshold(self) -> Prediction:
        """The likeliest label, and each output above 0.5, once the offsets are applied."""
        shifted = self.for_deciding()
        return Prediction(int(shifted.labels.argmax()) if len(self.labels) else None, shifted.codes > 0.5)


def average(each: Sequence[Probabilities]) -> Probabilities:
    """Of several models on one document, with their thresholds."""

    def mean(name: str) -> Any:
        values = [value for one in each if (value := getattr(one, name)) is not None]
        return np.sum(values, 0) / np.float32(len(each)) if values else None

    return Probabilities(*(mean(field.name) for field in fields(Probabilities)))


def gold_labels(schema: Schema, documents: Sequence[Document]) -> NDArray[np.int64]:
    """Each one's index among the labels, or −1."""
    places = {label: i for i, label in enumerate(schema.labels)}
    return np.array([places.get(document.label or "", -1) for document in documents], np.int64)


def code_pairs(
    schema: Schema, documents: Sequence[Document], probabilities: Sequence[Probabilities]
) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.bool_]]:
    """The probabilities and the gold of the codes on the annotated segments, and which were asked about: all [S, K]."""
    gold = CodeHead(schema).targets(documents)
    chances = np.concatenate([item.codes for item in probabilities])
    return chances[gold.known, :-1], gold.values[gold.known, :-1] > 0, gold.asked[gold.known, :-1]
