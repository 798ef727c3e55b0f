"""Yes-or-no questions: whether a document has a label, one of a set of labels or a code; or a segment a code."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bench.data.heads import LABEL
from bench.data.schema import Schema
from bench.data.tables.dialects import caseless
from bench.exceptions import InputError, unknown
from bench.scoring.metrics import Numbers


@dataclass(frozen=True)
class Question:
    kind: str
    name: str
    columns: tuple[int, ...]
    """Among its head's classes."""
    head: str = LABEL
    start: int = 0
    """Where those start in a held-out table, which has the classes of all heads."""
    of_segments: bool = False
    """Then its tables have a row for each segment."""

    def of(self, table: Numbers) -> Numbers:
        """[..., N], from a table with a column for each of its head's classes."""
        return np.asarray(table[..., list(self.columns)].sum(-1))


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
    matches = [question for question, names in spellings.items() if caseless(name) in map(caseless, names)]
    if not matches:
        raise InputError(f"--of: {unknown('label, positive set or code', name, (q.name for q in questions(schema)))}")
    if len(matches) > 1:
        raise InputError(f"--of {name} is ambiguous. Write {' or '.join(f'{q.kind}.{q.name}' for q in matches)}.")
    (question,) = matches
    if question.kind == "label" and schema.ordered and question.name != schema.labels[-1]:
        return Question("label", f"{question.name} or above", tuple(range(question.columns[0], len(schema.labels))))
    return question
