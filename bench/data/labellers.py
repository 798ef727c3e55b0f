"""Labellers: whatever gives a document a label or a segment codes, or abstains."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

import regex

from bench.data.documents import Document, Vote
from bench.data.heads import CODES, LABEL, Head, Unit
from bench.data.schema import Schema
from bench.data.text import tidy
from bench.exceptions import InputError, unknown

MAX_LABELLERS = 100_000
CROWD = "(crowd)"
_LABEL = Schema().label
_MOST_REPEATS = 10**6
"""`regex` writes out a counted repeat in memory."""
_IN_FINGERPRINTS = ("column", "keywords", "pattern", "label", "descriptions", "encoder")


@dataclass(frozen=True)
class Layout:
    """How a file of votes is written, where that differs from the plain names and from the task's main table."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name → the file's."""
    where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Column → digests of the values with which a row counts."""
    encoding: str | None = None
    header_row: int = 1
    first_row: int = 0
    sheet: str | None = None


@dataclass(frozen=True)
class Labeller:
    """Give one of `column`, `file`, `keywords`, `pattern` and `descriptions`."""

    column: str | None = None
    """Its votes are data: the task's `read` puts them in `votes`, and a cohort has them in this column."""
    keywords: tuple[str, ...] = ()
    """It votes `label` or `code` where the text has one of these, as whole words in any case. `*` is any letters."""
    pattern: str | None = None
    """It votes `label` or `code` where this regular expression is found."""
    label: str | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """Label → words. It votes for the label whose description is nearest to the text, by cosine."""
    encoder: str = "all-MiniLM-L6-v2"
    """For `descriptions`."""
    code: str | None = None
    """A class of a head on segments, by its full name."""
    on: str | None = None
    """A head's name. Without a head `codes`, that name stands for all the heads on segments.

    By default it votes on segments with `code`, for a file with a `codes` column, and on a task with no labels.
    """
    file: str | None = None
    """A task file's table with a row for each vote."""
    values: Mapping[str, str] = field(default_factory=dict)
    """For a column or a file: its own answer → a label, codes, or "" to abstain."""
    otherwise: Literal["abstain"] | None = None
    """What an unreadable answer does. By default it is refused."""
    layout: Layout = Layout()

    def heads(self, schema: Schema) -> tuple[Head, ...]:
        """The heads that it votes on, as far as the declaration says: a file may turn out to have others' columns."""
        if self.on == LABEL or (schema.labels and not self.on and self.code is None):
            return (schema.label,)
        heads = [head for head in schema.segment_heads if head.name == self.on] or schema.segment_heads
        return tuple(head for head in heads if self.code in (None, *head.full_names))

    @property
    def answer(self) -> str:
        """The class that a rule votes for."""
        return self.label or self.code or ""

    @property
    def is_rule(self) -> bool:
        return bool(self.keywords or self.pattern)


def declared_on_label(labellers: Mapping[str, Labeller], schema: Schema) -> dict[str, object]:
    """For a fingerprint of the data: what decides the votes on the label, with no path."""
    return {
        name: {key: value for key, value in asdict(labeller).items() if key in _IN_FINGERPRINTS}
        | {"encoder": Path(labeller.encoder).name}
        for name, labeller in labellers.items()
        if schema.label in labeller.heads(schema) and not labeller.file
    }


def _fault(labeller: Labeller, schema: Schema) -> str | None:
    """No message quotes a keyword or a pattern."""
    kinds = [labeller.column, labeller.file, labeller.keywords, labeller.pattern, labeller.descriptions]
    if sum(map(bool, kinds)) != 1:
        return "give it exactly one of column, file, keywords, pattern and descriptions."
    if (labeller.label is not None) + (labeller.code is not None) != labeller.is_rule:
        return (
            "keywords and a pattern need the `label` or the `code` that they vote for, and other labellers take none."
        )
    if labeller.on not in (None, LABEL, CODES, *(head.name for head in schema.heads)):
        return '`on` is "label" or "codes", or the name of a head.'
    if labeller.layout != Layout() and not labeller.file:
        return "the names of a file's columns, `where` and the like need a `file`."
    if (labeller.values or labeller.otherwise) and not (labeller.column or labeller.file):
        return "`values` and `otherwise` need a `column` or a `file`."
    if schema.label not in labeller.heads(schema):
        if not schema.segment_heads:
            return "it votes on codes, and the task has none. Declare the `codes`."
        if labeller.descriptions or labeller.label is not None:
            return "`descriptions` and `label` vote on a document's label. Declare the `labels`, and leave `on` out."
    elif not schema.labels or labeller.code is not None:
        return 'with on = "label", it needs a task with `labels`, and no `code`.'
    if strange := {labeller.label, *labeller.descriptions} - {None, *schema.labels}:
        return unknown("label", min(map(str, strange)), schema.labels)
    if labeller.code not in (None, *schema.segment_classes):
        return unknown("code", str(labeller.code), schema.segment_classes)
    if not labeller.heads(schema):
        return f"its `code` is not a class of the head '{labeller.on}'. Leave `on` out."
    if not all(map(tidy, [*labeller.keywords, *labeller.descriptions.values()])) or len(labeller.descriptions) == 1:
        return "a keyword or description is empty, or only one label is described."
    if "*" in map(tidy, labeller.keywords):
        return "a keyword is only *, which would match every text. For the sign itself, write '\\*'."
    if "\b" in (labeller.pattern or ""):
        return "its pattern has a backspace. Put a pattern with backslashes in 'single quotes'."
    if math.prod(sorted(map(int, regex.findall(r"\{([1-9]\d{0,9})", labeller.pattern or "")))[-3:]) > _MOST_REPEATS:
        return "its pattern repeats or nests too much."
    try:
        regex.compile(labeller.pattern or "")
    except regex.error as error:
        return f"its pattern is no regular expression: look near character {error.pos or 1}."
    except (ValueError, RecursionError):
        return "its pattern nests too much, or has flags that exclude each other."
    return None


def check_labellers(labellers: Mapping[str, Labeller], schema: Schema) -> None:
    for name, labeller in labellers.items():
        if fault := _fault(labeller, schema):
            raise InputError(f"the labeller '{name}': {fault}")


def owner_of(voter: str, labellers: Mapping[str, Labeller]) -> str:
    """The declared labeller that a voter is or belongs to, or else the crowd. A file's members are FILE/NAME."""
    if voter in labellers:
        return voter
    files = (name for name, labeller in labellers.items() if labeller.file and voter.startswith(f"{name}/"))
    return next(files, CROWD)


def chosen_labellers(setting: str, labellers: Mapping[str, Labeller], crowd: bool) -> list[str]:
    """Those that the setting `labellers` keeps. It calls the members of a `votes_file` `crowd`, all together."""
    known = {**({"crowd": CROWD} if crowd else {}), **{name: name for name in labellers}}
    names = [setting] if setting in known else [name.strip() for name in setting.split("+")]
    if not setting:
        return [*labellers, *([CROWD] if crowd else [])]
    if strange := [name for name in names if name not in known]:
        raise InputError(f"Bad setting labellers: {unknown('labeller', strange[0], known)} Join several with +.")
    return [known[name] for name in names]


def with_votes(
    documents: Iterable[Document], votes: Mapping[str, Sequence[Vote | None]], head: Head = _LABEL
) -> list[Document]:
    """The documents with further labellers' votes. Each labeller has a vote or None for each of the head's units."""
    documents = list(documents)
    if not votes:
        return documents
    units = dict(zip(head.places(documents), head.units(documents), strict=True))
    gold = {place: head.answer(unit) for place, unit in units.items()}
    cast = {
        place: {**head.votes(unit), **{name: column[i] for name, column in votes.items() if column[i] is not None}}
        for i, (place, unit) in enumerate(units.items())
    }
    return [head.answered(document, gold, cast) for document in documents]


def keeping_votes(document: Document, kept: Callable[[str], bool]) -> Document:
    """With the votes of those voters alone, on its label and on its codes."""
    segments = (
        replace(s, votes={name: vote for name, vote in s.votes.items() if kept(name)}) if s.votes else s
        for s in document.segments
    )
    votes = {name: vote for name, vote in document.votes.items() if kept(name)}
    return replace(document, votes=votes, segments=tuple(segments))


def voters_of(documents: Iterable[Document]) -> set[str]:
    return {name for d in documents for votes in (d.votes, *(s.votes for s in d.segments)) for name in votes}


def unanswered(head: Head, units: Iterable[Unit], labellers: Mapping[str, Labeller], chosen: Collection[str]) -> int:
    """How many units have no vote on this head of the `chosen` labellers, rules aside: those are mostly silent."""
    asked = {name for name in chosen if not (name in labellers and labellers[name].is_rule)}
    return sum(asked.isdisjoint(owner_of(voter, labellers) for voter in head.votes(unit)) for unit in units)
