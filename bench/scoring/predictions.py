"""What a model says about one document, before and after deciding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.schema import Schema


@dataclass(frozen=True)
class Prediction:
    label: int | None
    """An index into the schema's labels."""
    codes: NDArray[np.bool_]
    """[coded segments, outputs]: see `Schema.outputs`."""


@dataclass(frozen=True)
class Probabilities:
    labels: NDArray[np.float32]
    """[C]; empty where the task has no labels."""
    codes: NDArray[np.float32]
    """[coded segments, outputs], with 0 where a head is not about a segment; [0, 0] where no head is on segments."""
    label_offsets: NDArray[np.float32] | None = None
    """[C]. The decision thresholds, as what is added to each logit before deciding."""
    code_offsets: NDArray[np.float32] | None = None
    """[outputs]"""
    one_of: tuple[slice, ...] = ()
    """Set by calibration: the columns of each exclusive head on segments."""

    def for_deciding(self) -> "Probabilities":
        """The probabilities with their offsets: uncalibrated, but the likeliest label and 0.5 then decide."""
        labels, codes = self.labels, self.codes
        if self.label_offsets is not None:
            labels = labels * np.exp(self.label_offsets)
            labels = labels / labels.sum()
        if self.code_offsets is not None:
            on = codes * np.exp(self.code_offsets)
            codes = on / (on + (1 - codes))
            for columns in self.one_of:
                codes[:, columns] = on[:, columns] / on[:, columns].sum(1, keepdims=True).clip(1e-30)
        return Probabilities(labels, codes, one_of=self.one_of)

    def threshold(self) -> Prediction:
        """Each exclusive head's likeliest class, and each other output above 0.5, once the offsets are applied."""
        shifted = self.for_deciding()
        codes = shifted.codes > 0.5
        for columns in self.one_of:
            part = shifted.codes[:, columns]
            codes[:, columns] = np.eye(part.shape[1], dtype=bool)[part.argmax(1)] & part.any(1, keepdims=True)
        return Prediction(int(shifted.labels.argmax()) if len(self.labels) else None, codes)


def average(each: Sequence[Probabilities]) -> Probabilities:
    """The mean of several models' probabilities for one document, with their thresholds."""

    def mean(name: str) -> Any:
        values = [value for one in each if (value := getattr(one, name)) is not None]
        return np.sum(values, 0) / np.float32(len(each)) if values else None

    return replace(each[0], **{name: mean(name) for name in ("labels", "codes", "label_offsets", "code_offsets")})


def chances_of(
    schema: Schema, head: Head, documents: Sequence[Document], probabilities: Sequence[Probabilities]
) -> NDArray[Any]:
    """[units, outputs]: one head's part of these documents' probabilities."""
    if head.unit == "document":
        return np.array([item.labels for item in probabilities]).reshape(len(documents), len(head.outputs))
    table = np.concatenate([np.zeros((0, len(schema.outputs)), np.float32), *(item.codes for item in probabilities)])
    return (table[schema.applies(documents)[:, head.columns.start]] if head.among else table)[:, head.columns]


def decisions_of(
    schema: Schema, head: Head, documents: Sequence[Document], predictions: Sequence[Prediction]
) -> NDArray[np.bool_]:
    """[units, outputs]: the same of decisions. A document with no predicted label has no output on."""
    labels = np.arange(len(schema.labels))
    as_chances = [Probabilities(labels == item.label, item.codes) for item in predictions]  # type: ignore[arg-type]
    return chances_of(schema, head, documents, as_chances) > 0


def by_document(
    schema: Schema, documents: Sequence[Document], chances: Mapping[str, NDArray[Any]]
) -> list[Probabilities]:
    """Each document's probabilities, from heads' tables [units, outputs]. With no table, outputs are equally likely."""
    applies = schema.applies(documents)
    labels, codes = np.zeros((len(documents), len(schema.labels)), np.float32), np.zeros(applies.shape, np.float32)
    for head in schema.heads:
        table, rows = (labels, slice(None)) if head.unit == "document" else (codes, applies[:, head.columns.start])
        table[rows, head.columns] = chances.get(head.name, head.chances(np.zeros((1, len(head.outputs)))))
    ends = np.cumsum([len(schema.coded_positions(document)) for document in documents])
    return list(map(Probabilities, labels, np.split(codes, ends[:-1])))
