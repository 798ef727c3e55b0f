"""A head is one thing that a task predicts: some classes, on each document or on the segments of a role.

Only this file knows how a unit stores a head's gold, votes and targets.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document, Segment, Vote, codes_of, unasked
from bench.grouping import grouped
from bench.logic.language import NO_CODE

Unit = Document | Segment
Place = tuple[str, int | None]
"""A unit's name: its document's id and, for a segment, its position there."""
LABEL, CODES = "label", "codes"
"""The heads of which a task's `labels` and `codes` are the short form."""
_LEAST_CHANCE = 1e-7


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
class Head:
    """Arrays over some documents' units have those units end to end, in order.

    A segment's `codes`, `votes` and `target` serve all the heads on segments. There, a class of any head but `codes` is
    named HEAD.CLASS.
    """

    name: str
    classes: tuple[str, ...]
    exclusive: bool
    """Whether a unit has exactly one of the classes, and not any number of them."""
    role: str | None = None
    """Whose segments it is about; None where that is everyone's."""
    unit: Literal["document", "segment"] = "segment"
    among: tuple[str, ...] = ()
    """Set by the schema where several heads are on segments: all their outputs."""

    def full_name(self, name: str) -> str:
        """A class as segments, rules and the codebook know it."""
        return name if self.name in (LABEL, CODES) else f"{self.name}.{name}"

    @cached_property
    def full_names(self) -> tuple[str, ...]:
        return tuple(map(self.full_name, self.classes))

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """The classes' full names and, unless it is exclusive, no_code."""
        return self.full_names if self.exclusive or not self.classes else (*self.full_names, self.full_name(NO_CODE))

    @cached_property
    def columns(self) -> slice:
        """Where its outputs stand among all those on its kind of unit."""
        start = self.among.index(self.outputs[0]) if self.among else 0
        return slice(start, start + len(self.outputs))

    @property
    def questions(self) -> tuple[str, ...]:
        """What a rater decides: which class it is, or each code by itself."""
        return (self.name,) if self.exclusive else self.full_names

    @property
    def no_code(self) -> tuple[str, ...]:
        """The output that says that a unit has none of the classes. An exclusive head has none."""
        return self.outputs[len(self.classes) :]

    @property
    def usual_metric(self) -> str:
        return "macro_f1" if self.exclusive else "micro_f1"

    @property
    def loss(self) -> str:
        """The name of the supervised loss that trains it."""
        return LABEL if self.unit == "document" else CODES

    @property
    def noun(self) -> str:
        """What a message calls one of its classes."""
        return {LABEL: "label", CODES: "code"}.get(self.name, f"{self.name} class")

    @property
    def plural(self) -> str:
        """What a task file and a saved model call its classes together."""
        return "labels" if self.name == LABEL else self.name

    @property
    def voters_array(self) -> str:
        """The name under which a saved label model keeps the columns of its poll."""
        return "alone.columns" if self.name == LABEL else f"{self.name}.{self.full_name('columns')}"

    def array_prefix(self, question: int) -> str:
        """What the names of a saved label model's arrays for one of the `questions` start with."""
        return "" if self.name == LABEL else f"{self.name}.{question}."

    @property
    def kind(self) -> str:
        """The key that declares its classes in a task file."""
        return "one_of" if self.exclusive else "any_of"

    def cell(self, answer: Vote | None) -> str:
        """An answer as a table spells it. With no answer, the cell is empty."""
        if isinstance(answer, frozenset):
            return ";".join(name for name in self.classes if name in answer) or "none"
        return answer or ""

    def overlaps(self, other: "Head") -> bool:
        """Whether some unit can have both heads."""
        return self.unit == other.unit and len({self.role, other.role} - {None}) < 2

    def described(self, codebook: Mapping[str, str]) -> dict[str, str]:
        """Class → its description, for those that have one."""
        return {
            name: codebook[full] for name, full in zip(self.classes, self.full_names, strict=True) if full in codebook
        }

    def spans(self, document: Document) -> list[slice]:
        """For each of its units, the segments that the unit is made of."""
        if self.unit == "document":
            return [slice(None)]
        return [slice(i, i + 1) for i, segment in enumerate(document.segments) if self.role in (None, segment.role)]

    def units(self, documents: Sequence[Document]) -> Sequence[Unit]:
        if self.unit == "document":
            return documents
        return [segment for d in documents for segment in d.segments if self.role in (None, segment.role)]

    def places(self, documents: Sequence[Document]) -> list[Place]:
        return [(document.id, span.start) for document in documents for span in self.spans(document)]

    def sizes(self, documents: Sequence[Document]) -> NDArray[np.int64]:
        """How many units each document has."""
        return np.array([len(self.units([document])) for document in documents], np.int64)

    def owners(self, documents: Sequence[Document]) -> NDArray[np.int64]:
        """For each unit, the position of its document."""
        return np.repeat(np.arange(len(documents)), self.sizes(documents))

    def texts(self, documents: Sequence[Document]) -> list[str]:
        return [" ".join(s.text for s in d.segments[span]) for d in documents for span in self.spans(d)]

    def answer(self, unit: Unit) -> Vote | None:
        """A unit's gold: a class, or a set of them unless the head is exclusive."""
        return unit.label if isinstance(unit, Document) else self._part_of(unit.codes)

    def votes(self, unit: Unit) -> Mapping[str, Vote]:
        """Labeller → its vote on a unit."""
        if self._stores_plainly:
            return unit.votes
        return {name: part for name, vote in unit.votes.items() if (part := self._part_of(vote)) is not None}

    def answered(self, document: Document, gold: Mapping[Place, Any], votes: Mapping[Place, Any]) -> Document:
        """The document with this gold and these votes on its units, in place of those that they had."""
        if self.unit == "document":
            return replace(document, label=gold.get((document.id, None)), votes=votes.get((document.id, None), {}))
        segments = list(document.segments)
        for place in self.places([document]):
            segment, cast = segments[place[1] or 0], votes.get(place, {})
            every = {name: self._joined(segment.votes.get(name), cast.get(name)) for name in (*segment.votes, *cast)}
            cast, codes = (
                {n: v for n, v in every.items() if v is not None},
                self._joined(segment.codes, gold.get(place)),
            )
            if (codes, cast) != (segment.codes, segment.votes):
                segments[place[1] or 0] = replace(segment, codes=codes, votes=cast)
        return replace(document, segments=tuple(segments))

    def gold(self, unit: Unit) -> list[float] | None:
        """For each output, 1, 0, or NaN where it was not asked about. None where the unit has no gold."""
        if (answer := self.answer(unit)) is None:
            return None
        if isinstance(answer, str):
            return [name == answer for name in self.classes]
        left = unasked(answer)
        return [*(np.nan if name in left else name in answer for name in self.classes), np.nan if left else not answer]

    def other_than(self, answer: Vote) -> Vote:
        """An answer that differs from this one on every question."""
        if isinstance(answer, str):
            return self.classes[self.classes.index(answer) - 1]
        return frozenset(self.classes) - answer

    def answer_from(self, on: NDArray[np.bool_]) -> Vote:
        """The answer that has these outputs on."""
        names = list(compress(self.classes, on))
        return names[0] if self.exclusive else frozenset(names)

    def target(self, unit: Unit) -> Sequence[float] | None:
        """The soft target that a method has given a unit on this head."""
        if unit.target is None or not self.among:
            return unit.target
        return None if np.isnan(unit.target[self.columns]).all() else unit.target[self.columns]

    def targets(self, documents: Sequence[Document]) -> Targets:
        """A unit's soft target where it has one, and otherwise its gold."""
        units = self.units(documents)
        soft = list(map(self.target, units))
        rows = [self.gold(unit) if target is None else target for unit, target in zip(units, soft, strict=True)]
        known = np.array([row is not None for row in rows], bool)
        values = np.full((len(units), len(self.outputs)), np.nan, np.float32)
        if known.any():
            values[known] = [row for row in rows if row is not None]
        weights = np.array([unit.weight for unit in units], np.float32)
        asked = ~np.isnan(values)
        return Targets(np.where(asked, values, 0), known, weights, any(row is not None for row in soft), asked)

    def gold_table(self, documents: Sequence[Document]) -> NDArray[np.float64]:
        """[units, classes]: the targets, with NaN where they are unknown."""
        targets = self.targets(documents)
        return np.where(targets.asked, targets.values, np.nan)[:, : len(self.classes)].astype(np.float64)

    def by_question(self, table: NDArray[Any]) -> NDArray[Any]:
        """[N, questions, answers], from the probabilities [N, classes or outputs]. A code's answers are no and yes."""
        table = table[:, : len(self.classes)].astype(np.float64)
        return table[:, None] if self.exclusive else np.stack([1 - table, table], -1)

    def supervised(self, document: Document) -> bool:
        """Whether any of its units has gold or a target."""
        return any(self.target(unit) is not None or self.answer(unit) is not None for unit in self.units([document]))

    def with_targets(
        self, documents: Sequence[Document], values: NDArray[Any], given: NDArray[np.bool_], keep_gold: bool
    ) -> list[Document]:
        """The `given` units get their row of `values` as a target, and the others have none.

        A unit's gold is removed or, with `keep_gold`, stays in place of a target.
        """
        rows = (tuple(row.tolist()) if wanted else None for row, wanted in zip(values, given, strict=True))

        def taught(unit: Any) -> Any:
            row = next(rows)
            if keep_gold and self.answer(unit) is not None:
                return unit
            if isinstance(unit, Document):
                return replace(unit, label=None, target=row)
            if self.among:
                every = list(unit.target or [np.nan] * len(self.among))
                every[self.columns] = row or [np.nan] * len(self.outputs)
                row = None if np.isnan(every).all() else tuple(every)
            return replace(unit, codes=self._joined(unit.codes, None), target=row)

        if self.unit == "document":
            return list(map(taught, documents))
        return [
            replace(d, segments=tuple(taught(s) if self.role in (None, s.role) else s for s in d.segments))
            for d in documents
        ]

    def chances(self, logits: NDArray[Any]) -> NDArray[Any]:
        """[N, outputs], from logits of that shape."""
        from scipy.special import expit, softmax

        return np.asarray(softmax(logits, axis=1) if self.exclusive else expit(logits))

    def logits(self, chances: NDArray[Any]) -> NDArray[np.float64]:
        """The inverse of `chances`, kept finite."""
        from scipy.special import logit

        exact, least = chances.astype(np.float64), _LEAST_CHANCE
        return np.asarray(np.log(exact.clip(least**4)) if self.exclusive else logit(exact.clip(least, 1 - least)))

    def completed(self, chances: NDArray[Any]) -> NDArray[Any]:
        """[N, outputs], from the probabilities of the classes.

        no_code is as likely as the likeliest code is not, so the two never disagree at a threshold of 0.5.
        """
        return chances if self.exclusive else np.column_stack([chances, 1 - chances.max(1)])

    @property
    def _stores_plainly(self) -> bool:
        return self.name in (LABEL, CODES) and not self.among

    def _part_of(self, stored: Vote | None) -> Vote | None:
        """This head's answer, from a segment's codes or a vote on them."""
        if stored is None or self._stores_plainly:
            return stored
        pairs = list(zip(self.classes, self.full_names, strict=True))
        given = [name for name, full in pairs if (full == stored if isinstance(stored, str) else full in stored)]
        if self.exclusive or isinstance(stored, str):
            return given[0] if given else None
        left = [name for name, full in pairs if full in unasked(stored)]
        return None if len(left) == len(pairs) else codes_of(given, left)

    def _joined(self, stored: Any, answer: Vote | None) -> Any:
        """A segment's codes, or a vote on them, with this head's part replaced. None where nothing is left."""
        if self._stores_plainly:
            return answer
        if isinstance(stored, str) and stored not in self.full_names:
            return stored
        if isinstance(answer, str) and not self.exclusive:
            return self.full_name(answer)
        others = {name for name in self.among if name not in self.outputs and name.rpartition(".")[2] != NO_CODE}
        given, left = (others & stored, others & unasked(stored)) if isinstance(stored, frozenset) else (set(), others)
        if answer is None:
            return codes_of(given, left.union(self.full_names)) if left != others else None
        chosen = [answer] if isinstance(answer, str) else answer
        return codes_of(given.union(map(self.full_name, chosen)), left.union(map(self.full_name, unasked(answer))))


def sharing_a_column(heads: Sequence[Head]) -> list[Head]:
    """The heads that one column of answers can serve: for each role, the first."""
    kept: list[Head] = []
    for head in heads:
        kept += [] if any(map(head.overlaps, kept)) else [head]
    return kept
