"""Yes-or-no questions: whether a document has a label, one of a set of labels or a code; or a segment a code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.data.documents import Document
from bench.data.heads import LABEL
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
            applies = schema.applies([document])[:, ~schema.blank]
            row[size:] = np.where(applies.any(0), np.where(applies, codes, 0).max(0), np.nan)
    return gold


@dataclass(frozen=True)
class Question:
    kind: str
    name: str
    columns: tuple[int, ...]
    """Among its head's classes."""
    head: str = LABEL
    start: int = 0
    """Where those start in a table of all heads, such as `document_scores`."""
    of_segments: bool = False
    """Then its tables have a row for each segment."""

    def of(self, table: Numbers) -> Numbers:
        """[..., N], from a table with a column for each of its head's classes."""
        found: Numbers = table[..., list(self.columns)].sum(-1)
        return found


def questions(schema: Schema) -> Iterator[Question]:
    yield from (Question("label", name, (i,)) for i, name in enumerate(schema.labels))
    for name, members in schema.positive_sets.items():
        yield Question("positive_set", name, tuple(map(schema.labels.index, dict.fromkeys(members))))
    for question in rate_questions(schema):
        yield replace(question, start=len(schema.labels) + question.start, of_segments=False)


def rate_questions(schema: Schema) -> list[Question]:
    return [
        Question("code", name, (i,), head.name, schema.segment_classes.index(name) - i, of_segments=True)
        for head in schema.segment_heads
        for i, name in enumerate(head.full_names)
    ]


def screening_question(schema: Schema, name: str) -> Question:
    """A label takes those above it with it, where they are ordered."""
    spellings = {q: (q.name, f"{q.kind}.{q.name}", q.name.removeprefix(f"{q.head}.")) for q in questions(schema)}
    found = [question for question, names in spellings.items() if caseless(name) in map(caseless, names)]
    if not found:
        raise InputError(f"--of: {unknown('label, positive set or code', name, (q.name for q in questions(schema)))}")
    if len(found) > 1:
        raise InputError(f"--of {name} is ambiguous. Write {' or '.join(f'{q.kind}.{q.name}' for q in found)}.")
    (question,) = found
    if question.kind == "label" and schema.ordered and question.name != schema.labels[-1]:
        return Question("label", f"{question.name} or above", tuple(range(question.columns[0], len(schema.labels))))
    return question
