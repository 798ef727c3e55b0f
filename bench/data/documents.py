"""The one data model: a document is a sequence of segments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from bench.storage import digest

Part = Literal["train", "validation", "test"]
PARTS: tuple[Part, ...] = ("train", "validation", "test")

MASK = "\ue000"
"""Stands for the encoder's mask token in a segment's text. It is removed from all input: only a method can set it."""


Vote = str | frozenset[str]
"""A label; a segment's codes; or, from a rule, one code that it has, with nothing said of the others."""


class Partial(frozenset[str]):
    """A segment's codes from someone who was not asked about all of them. It says nothing of the `unasked` ones."""

    unasked: frozenset[str]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partial) and self.unasked == other.unasked and super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((frozenset(self), self.unasked))


def codes_of(given: Iterable[str], unasked: Iterable[str] = ()) -> frozenset[str]:
    """The `given` codes, with the others absent unless they are `unasked`."""
    codes = Partial(given)
    codes.unasked = frozenset(unasked) - codes
    return codes if codes.unasked else frozenset(codes)


def unasked(answer: Vote | None) -> frozenset[str]:
    return answer.unasked if isinstance(answer, Partial) else frozenset()


def spelled(answer: Vote | None) -> object:
    """An answer as JSON, for a digest."""
    if isinstance(answer, Partial):
        return [sorted(answer), sorted(answer.unasked)]
    return sorted(answer) if isinstance(answer, frozenset) else answer


@dataclass(frozen=True, slots=True)
class Segment:
    """A post or utterance as a task reads it; a passage or utterance as a method sees it."""

    text: str
    role: str | None = None
    codes: frozenset[str] | None = None
    """The gold of all heads. None is not annotated; the empty set is annotated with no code. See also `Partial`."""
    title: str = ""
    post: int = 0
    """Set by the engine: the position of the text that this segment was cut from."""
    sentences: tuple[str, ...] = ()
    """Set by the engine: the text, sentence by sentence."""
    votes: Mapping[str, Vote] = field(default_factory=dict, hash=False)
    """Labeller → its vote on the codes. One that abstains is absent."""
    target: tuple[float, ...] | None = None
    """Set by a method: a probability for each of `Schema.outputs`, which is trained on in place of `codes`.

    NaN leaves that output out.
    """
    weight: float = 1.0
    """Set by a method: how much its codes or target count."""

    def with_sentences(self, sentences: Iterable[str]) -> "Segment":
        """The same segment with other words."""
        kept = tuple(sentences)
        return Segment(" ".join(kept), self.role, self.codes, "", self.post, kept, self.votes, self.target, self.weight)


@dataclass(frozen=True)
class Document:
    """A user or a session."""

    id: str
    segments: tuple[Segment, ...]
    label: str | None = None
    group: str | None = None
    """Documents of one group share a fold."""
    split: Part | None = None
    """None where folds rotate."""
    added: bool = False
    """Set by a method on a document whose supervision is not gold. It gets no view, and is batched with E."""
    votes: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Labeller → the label that it gives. One that abstains is absent."""
    tie_break: int | None = None
    """Where a benchmark fixes how tied votes are decided: the tied label at this number modulo their count wins."""
    target: tuple[float, ...] | None = None
    """Set by a method: a probability for each label, which is trained on in place of `label`."""
    weight: float = 1.0
    """Set by a method: how much its label or target counts."""
    fold: int | None = None
    """Where a task's sheets have fixed the rotating folds. −1 only trains."""
    batched: bool = False
    """Whether it stands in one of those sheets, filled or not."""
    corrected: int = 0
    """How much of its gold a sheet of corrections has changed: its label, or so many segments."""

    @cached_property
    def coded(self) -> bool:
        """Whether any segment is annotated, which puts a gold document in U."""
        return any(segment.codes is not None for segment in self.segments)

    @property
    def has_gold(self) -> bool:
        """Whether it has a label or any codes."""
        return bool(self.label) or self.coded

    @property
    def words(self) -> int:
        return sum(len(segment.text.split()) + len(segment.title.split()) for segment in self.segments)


def fingerprint(documents: Iterable[Document]) -> str:
    """Names the content of documents, whatever file they were read from."""
    return digest(
        [
            digest(
                document.id,
                document.label,
                document.group or document.id,
                document.split,
                [(s.title, s.text, s.role, spelled(s.codes)) for s in document.segments],
                *([dict(document.votes)] if document.votes else []),
                *([document.fold] if document.batched or document.corrected else []),
            )
            for document in documents
        ]
    )
