"""The two things that a task can predict: a label on each document, and codes on each segment of the coded role.

Both are outputs on units. They differ only here: a unit has one of several labels, but each code by itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document, Segment, Vote, unasked
from bench.data.schema import Schema
from bench.grouping import grouped

Unit = Document | Segment
Place = tuple[str, int | None]
"""A unit's name: its document's id and, for a segment, its position there."""
Target = tuple[float, ...] | None


@dataclass(frozen=True, slots=True)
class Targets:
    """What N units should give, whether it is gold or a method's soft target."""

    values: NDArray[np.float32]
    """[N, outputs]; zeros where nothing is known."""
    known: NDArray[np.bool_]
    weights: NDArray[np.float32]
    soft: bool
    """Whether any of them is a method's."""
    asked: NDArray[np.bool_]
    """[N, outputs]: which values are known. A unit that was coded before a code was added says nothing of that code."""

    @classmethod
    def joined(cls, parts: Sequence["Targets"]) -> "Targets":
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.known for part in parts]),
            np.concatenate([part.weights for part in parts]),
            any(part.soft for part in parts),
            np.concatenate([part.asked for part in parts]),
        )

    def blocks(self) -> Iterator[tuple[NDArray[np.bool_], list[int]]]:
        """Some units, and the outputs that are known on just those. There is one pair unless a code was added late."""
        alike = grouped(range(self.asked.shape[1]), lambda column: self.asked[:, column].tobytes())
        return ((self.asked[:, columns[0]], list(columns)) for columns in alike.values())


@dataclass(frozen=True)
class Head(ABC):
    """Arrays over some documents' units have those units end to end, in order."""

    schema: Schema
    name: ClassVar[Literal["label", "codes"]]
    unit: ClassVar[str]
    exclusive: ClassVar[bool]
    """Whether a unit has exactly one of the outputs."""

    @staticmethod
    def of(schema: Schema) -> tuple["Head", ...]:
        """Those that the task has. The last is the one that it is ranked on."""
        return tuple(head for head in (LabelHead(schema), CodeHead(schema)) if head.outputs)

    @property
    @abstractmethod
    def classes(self) -> tuple[str, ...]:
        """The labels, or the codes."""

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]:
        """The classes and, for codes, no_code."""

    @abstractmethod
    def units(self, documents: Sequence[Document]) -> Sequence[Unit]: ...

    @abstractmethod
    def spans(self, document: Document) -> list[slice]:
        """For each of its units, the segments that the unit is made of."""

    @property
    def role(self) -> str | None:
        """Whose segments it is about; None where that is everyone's."""
        return None if self.exclusive else self.schema.coded_role

    @property
    def questions(self) -> tuple[str, ...]:
        """What a rater decides: which class it is, or each code by itself."""
        return (self.name,) if self.exclusive else self.classes

    @abstractmethod
    def answer(self, unit: Any) -> Vote | None:
        """A unit's gold."""

    def votes(self, unit: Unit) -> Mapping[str, Vote]:
        """Labeller → its vote on a unit."""
        return unit.votes

    @abstractmethod
    def answered(
        self, document: Document, gold: Mapping[Place, Any], votes: Mapping[Place, Mapping[str, Any]]
    ) -> Document:
        """The document with this gold and these votes on its units, in place of those that they had."""

    @abstractmethod
    def gold(self, unit: Any) -> list[bool] | None:
        """Whether each output is on; None where the unit has no gold."""

    @abstractmethod
    def chances(self, logits: NDArray[Any]) -> NDArray[Any]:
        """[N, outputs], from logits of that shape."""

    @abstractmethod
    def completed(self, chances: NDArray[Any]) -> NDArray[Any]:
        """[N, outputs], from the probabilities of the classes."""

    @abstractmethod
    def _with(self, document: Document, targets: Iterator[Target], keep_gold: bool) -> Document: ...

    def places(self, documents: Sequence[Document]) -> list[Place]:
        return [(document.id, span.start) for document in documents for span in self.spans(document)]

    def sizes(self, documents: Sequence[Document]) -> NDArray[np.int64]:
        """How many units each document has."""
        return np.array([len(self.spans(document)) for document in documents], np.int64)

    def texts(self, documents: Sequence[Document]) -> list[str]:
        return [" ".join(s.text for s in d.segments[span]) for d in documents for span in self.spans(d)]

    def targets(self, documents: Sequence[Document]) -> Targets:
        """A unit's `target` where it has one, and otherwise its gold."""
        units = self.units(documents)
        rows = [self.gold(unit) if unit.target is None else unit.target for unit in units]
        known = np.array([row is not None for row in rows], bool)
        values = np.zeros((len(units), len(self.outputs)), np.float32)
        if known.any():
            values[known] = [row for row in rows if row is not None]
        weights = np.array([unit.weight for unit in units], np.float32)
        asked = known[:, None] & ~np.isnan(values)
        for row, unit in zip(asked, units, strict=True):
            if unit.target is None and (left := unasked(self.answer(unit))):
                row[:] = [output in self.classes and output not in left for output in self.outputs]
        return Targets(np.where(asked, values, 0), known, weights, any(u.target is not None for u in units), asked)

    def supervised(self, document: Document) -> bool:
        """Whether any of its units has gold or a target."""
        return any(unit.target is not None or self.gold(unit) is not None for unit in self.units([document]))

    def with_targets(
        self, documents: Sequence[Document], values: NDArray[Any], given: NDArray[np.bool_], keep_gold: bool
    ) -> list[Document]:
        """The `given` units get their row of `values` as a target, and the others have none.

        A unit's gold is removed or, with `keep_gold`, stays in place of a target.
        """
        targets = (tuple(row.tolist()) if wanted else None for row, wanted in zip(values, given, strict=True))
        return [self._with(document, targets, keep_gold) for document in documents]


class LabelHead(Head):
    name = "label"
    unit = "document"
    exclusive = True

    @property
    def classes(self) -> tuple[str, ...]:
        return self.schema.labels

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.schema.labels

    def units(self, documents: Sequence[Document]) -> Sequence[Unit]:
        return documents

    def spans(self, document: Document) -> list[slice]:
        return [slice(None)]

    def answer(self, unit: Document) -> Vote | None:
        return unit.label

    def answered(
        self, document: Document, gold: Mapping[Place, Any], votes: Mapping[Place, Mapping[str, Any]]
    ) -> Document:
        return replace(document, label=gold.get((document.id, None)), votes=votes.get((document.id, None), {}))

    def gold(self, unit: Document) -> list[bool] | None:
        return None if unit.label is None else [label == unit.label for label in self.schema.labels]

    def chances(self, logits: NDArray[Any]) -> NDArray[Any]:
        from scipy.special import softmax

        return np.asarray(softmax(logits, axis=1))

    def completed(self, chances: NDArray[Any]) -> NDArray[Any]:
        return chances

    def _with(self, document: Document, targets: Iterator[Target], keep_gold: bool) -> Document:
        target = next(targets)
        return document if keep_gold and document.label is not None else replace(document, label=None, target=target)


class CodeHead(Head):
    name = "codes"
    unit = "segment"
    exclusive = False

    @property
    def classes(self) -> tuple[str, ...]:
        return self.schema.codes

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.schema.outputs

    def units(self, documents: Sequence[Document]) -> Sequence[Unit]:
        return [document.segments[i] for document in documents for i in self.schema.coded_positions(document)]

    def spans(self, document: Document) -> list[slice]:
        return [slice(i, i + 1) for i in self.schema.coded_positions(document)]

    def answer(self, unit: Segment) -> Vote | None:
        return unit.codes

    def answered(
        self, document: Document, gold: Mapping[Place, Any], votes: Mapping[Place, Mapping[str, Any]]
    ) -> Document:
        answers = ((gold.get((document.id, i)), votes.get((document.id, i), {})) for i in range(len(document.segments)))
        segments = (
            s if (s.codes, s.votes) == (codes, cast) else replace(s, codes=codes, votes=cast)
            for s, (codes, cast) in zip(document.segments, answers, strict=True)
        )
        return replace(document, segments=tuple(segments))

    def gold(self, unit: Segment) -> list[bool] | None:
        return None if unit.codes is None else [*(code in unit.codes for code in self.schema.codes), not unit.codes]

    def chances(self, logits: NDArray[Any]) -> NDArray[Any]:
        from scipy.special import expit

        return np.asarray(expit(logits))

    def completed(self, chances: NDArray[Any]) -> NDArray[Any]:
        """no_code is as likely as the likeliest code is not, so the two never disagree at a threshold of 0.5."""
        return np.column_stack([chances, 1 - chances.max(1)])

    def _with(self, document: Document, targets: Iterator[Target], keep_gold: bool) -> Document:
        segments = list(document.segments)
        for i in self.schema.coded_positions(document):
            target = next(targets)
            if not (keep_gold and segments[i].codes is not None):
                segments[i] = replace(segments[i], codes=None, target=target)
        return replace(document, segments=tuple(segments))
