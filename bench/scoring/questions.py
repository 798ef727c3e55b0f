"""Yes-or-no questions: whether a document has a label, one of a set of labels or a code; or a segment a code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.data.tables.dialects import caseless
from bench.exceptions import InputError, unknown
from bench.scoring.metrics import Numbers
from bench.scoring.predictions import Prediction, Probabilities, gold_labels


def document_scores(schema: Schema, probabilities: Sequence[Probabilities]) -> Numbers:
    """[N, labels + codes]: each label's probability, then each code's highest. NaN where there is no coded segment."""
    none = np.full(len(schema.segment_classes), np.nan)
    return np.array(
        [[*p.labels, *(p.codes[:, ~schema.blank].max(0) if len(p.codes) else none)] for p in probabilities], np.float64
    )


def document_decisions(schema: Schema, predictions: Sequence[Prediction]) -> Numbers:
    """The same of decisions."""
    labels = np.arange(len(schema.labels))
    return document_scores(schema, [Probabilities(labels == p.label, p.codes.astype(np.float32)) for p in predictions])


def segment_gold(schema: Schema, documents: Sequence[Document]) -> Numbers:
    """[segments of the coded role, codes]: 1, 0, or NaN where it is unknown."""
    targets = schema.segment_targets(documents)
    return np.where(targets.asked, targets.values, np.nan)[:, ~schema.blank].astype(np.float64)


def document_gold(schema: Schema, documents: Sequence[Document]) -> Numbers:
    """As `document_scores`, of gold: 1, 0, or NaN. A document's codes are known if all its segments' are."""
    gold, size = np.full((len(documents), len(schema.labels) + len(schema.segment_classes)), np.nan), len(schema.labels)
    for row, document, label in zip(gold, documents, gold_labels(schema, documents), strict=True):
        if label >= 0:
            row[:size] = np.arange(size) == label
        if len(codes := segment_gold(schema, [document])):
            row[size:] = np.where(schema.applies([document])[:, ~schema.blank], codes, 0).max(0)
    return gold


@dataclass(frozen=True)
class Question:
    kind: str
    name: str
    columns: tuple[int, ...]
    of_segments: bool = False
    """Then its tables have a row for each segment, and a column for each code."""

    @property
    def head(self) -> str:
        return "codes" if self.kind == "code" else "label"

    def of(self, table: Numbers) -> Numbers:
        """[..., N] from `document_scores` or `document_gold`."""
        found: Numbers = table[..., list(self.columns)].sum(-1)
        return found


def questions(schema: Schema) -> Iterator[Question]:
    yield from (Question("label", name, (i,)) for i, name in enumerate(schema.labels))
    for name, members in schema.positive_sets.items():
        yield Question("positive_set", name, tuple(map(schema.labels.index, dict.fromkeys(members))))
    yield from (Question("code", name, (i,)) for i, name in enumerate(schema.segment_classes, len(schema.labels)))


def rate_questions(schema: Schema) -> list[Question]:
    return [Question("code", name, (i,), of_segments=True) for i, name in enumerate(schema.segment_classes)]


def screening_question(schema: Schema, name: str) -> Question:
    """A label takes those above it with it, where they are ordered."""
    found = [q for q in questions(schema) if caseless(name) in (caseless(q.name), caseless(f"{q.kind}.{q.name}"))]
    if not found:
        raise InputError(f"--of: {unknown('label, positive set or code', name, (q.name for q in questions(schema)))}")
    if len(found) > 1:
        raise InputError(f"--of {name} is ambiguous. Write {' or '.join(f'{q.kind}.{q.name}' for q in found)}.")
    (question,) = found
    if question.kind == "label" and schema.ordered and question.name != schema.labels[-1]:
        return Question("label", f"{question.name} or above", tuple(range(question.columns[0], len(schema.labels))))
    return question
