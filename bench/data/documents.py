"""The one data model: a document is a sequence of segments."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Literal

from bench.logic.language import NO_CODE, Rule, parse_rules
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
    """None is not annotated; the empty set is annotated with no code. See also `Partial`."""
    title: str = ""
    post: int = 0
    """Set by the engine: the position of the text that this segment was cut from."""
    sentences: tuple[str, ...] = ()
    """Set by the engine: the text, sentence by sentence."""
    votes: Mapping[str, Vote] = field(default_factory=dict, hash=False)
    """Labeller → its vote on the codes. One that abstains is absent."""
    target: tuple[float, ...] | None = None
    """Set by a method: a probability for each code and then no_code, which is trained on in place of `codes`.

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
    def words(self) -> int:
        return sum(len(segment.text.split()) + len(segment.title.split()) for segment in self.segments)


@dataclass(frozen=True)
class Schema:
    """What a task predicts, and how that is scored. Records and saved models carry it."""

    labels: tuple[str, ...] = ()
    """Lowest first."""
    codes: tuple[str, ...] = ()
    coded_role: str | None = None
    """None where every segment is coded."""
    rules: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Group → rules, as text. The no_code group comes by itself."""
    metric: str = ""
    """What ranks methods and chooses the epoch: by default micro_f1 with codes, and macro_f1 without."""
    positive_sets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Name → labels; adds `<name>_f1`, the F1 of those labels taken together."""
    graded: bool = False
    """Adds the graded precision, recall and F1."""
    ordered: bool = False
    """The labels are levels of one scale. Adds `kappa`."""
    counts_absent: bool = False
    """A macro average counts, as 0, a class that is in neither the gold nor the predictions. CLPsych's does."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "metric", self.metric or ("micro_f1" if self.codes else "macro_f1"))

    @property
    def outputs(self) -> tuple[str, ...]:
        """The columns of the code head: the codes, then no_code."""
        return (*self.codes, NO_CODE) if self.codes else ()

    @property
    def has_passages(self) -> bool:
        """Whether texts are cut into passages. Where segments have codes, each must stay whole."""
        return not self.codes

    @cached_property
    def parsed_rules(self) -> tuple[Rule, ...]:
        return parse_rules(self.rules, self.codes, self.labels)

    @property
    def rule_groups(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule.group for rule in self.parsed_rules))

    def ruled_out(self, label: str) -> tuple[str, ...]:
        """The codes that the joint rules forbid under a label."""
        from bench.logic.crisp import ruled_out

        return tuple(self.codes[i] for i in ruled_out(self.parsed_rules, len(self.codes), self.labels.index(label)))

    def declared(self) -> dict[str, object]:
        """The fields that are not at their defaults, so that a field added later changes no key."""
        defaults = {f.name: f.default for f in fields(self)}
        return {name: value for name, value in asdict(self).items() if value != defaults[name] and value != {}}

    def is_gold(self, document: Document) -> bool:
        """Whether it has what the task is ranked on: codes or, on a task without codes, a label."""
        return document.coded if self.codes else document.label is not None

    def head_of(self, metric: str) -> Literal["label", "codes"]:
        """The head that a metric reads."""
        return "codes" if self.codes and not metric.startswith("document_") else "label"

    def coded_positions(self, document: Document) -> list[int]:
        """Where the coded role speaks: the segments that get code predictions."""
        if not self.codes:
            return []
        return [i for i, segment in enumerate(document.segments) if self.coded_role in (None, segment.role)]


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
