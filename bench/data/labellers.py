"""Labellers: whatever gives a document a label, or abstains. No message here quotes a keyword or a pattern."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bench.data.documents import Document, Schema
from bench.data.text import tidy
from bench.exceptions import InputError, unknown

MAX_LABELLERS = 100_000
CROWD = "(crowd)"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, kana and Han, which put no space between words."""


@dataclass(frozen=True)
class Labeller:
    """Give one of `column`, `keywords`, `pattern` and `descriptions`."""

    column: str | None = None
    """Its votes are data: the task's `read` puts them in `Document.votes`, and a cohort has them in this column."""
    keywords: tuple[str, ...] = ()
    """It votes `label` where the text has one of these, as whole words in any case."""
    pattern: str | None = None
    """It votes `label` where this regular expression is found."""
    label: str | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """Label → words. It votes for the label whose description is nearest to the text, by cosine."""
    encoder: str = "all-MiniLM-L6-v2"
    """For `descriptions`."""


def _plain(text: str) -> str:
    return tidy(text).replace("’", "'").casefold()


def _finder(labeller: Labeller) -> re.Pattern[str]:
    if labeller.pattern is not None:
        return re.compile(labeller.pattern)
    letter = f"[^\\W{_UNSPACED}]"
    words = (
        f"(?<!{letter})" * bool(re.match(letter, word))
        + re.escape(word)
        + f"(?!{letter})" * bool(re.match(letter, word[-1]))
        for word in map(_plain, labeller.keywords)
    )
    return re.compile("|".join(words))


def _fault(labeller: Labeller, schema: Schema) -> str | None:
    kinds = [labeller.column, labeller.keywords, labeller.pattern, labeller.descriptions]
    if sum(map(bool, kinds)) != 1:
        return "give it exactly one of column, keywords, pattern and descriptions."
    if (labeller.label is None) == bool(labeller.keywords or labeller.pattern):
        return "keywords and a pattern need the `label` that they vote for, and other labellers take none."
    for label in {labeller.label, *labeller.descriptions} - {None, *schema.labels}:
        return unknown("label", label or "", schema.labels)
    if not all(map(tidy, [*labeller.keywords, *labeller.descriptions.values()])) or len(labeller.descriptions) == 1:
        return "a keyword or description is empty, or only one label is described."
    if "\b" in (labeller.pattern or ""):
        return "its pattern has a backspace. Put a pattern with backslashes in 'single quotes'."
    try:
        _finder(labeller)
    except re.error as error:
        return f"its pattern is no regular expression: look at character {(error.pos or 0) + 1}."
    except (OverflowError, RecursionError):
        return "its pattern repeats or nests too much."
    return None


def check_labellers(labellers: Mapping[str, Labeller], schema: Schema) -> None:
    if labellers and not schema.labels:
        raise InputError("labellers vote on a document's label. Declare the `labels`.")
    for name, labeller in labellers.items():
        if fault := _fault(labeller, schema):
            raise InputError(f"the labeller '{name}': {fault}")


def whole_text(document: Document) -> str:
    return "\n".join(part for segment in document.segments for part in (segment.title, segment.text) if part)


def with_votes(documents: Iterable[Document], votes: Mapping[str, Sequence[str | None]]) -> list[Document]:
    """`votes` has, for each further labeller, a vote or None for each document."""
    return (
        [
            replace(
                document, votes={**document.votes, **{name: vote for name, own in votes.items() if (vote := own[i])}}
            )
            for i, document in enumerate(documents)
        ]
        if votes
        else list(documents)
    )


def without_votes(document: Document) -> Document:
    if not document.votes and not any(segment.votes for segment in document.segments):
        return document
    return replace(document, votes={}, segments=tuple(replace(segment, votes={}) for segment in document.segments))


def with_rule_votes(documents: Sequence[Document], labellers: Mapping[str, Labeller]) -> list[Document]:
    """Adds the votes of keywords and patterns."""
    votes = {}
    if rules := {name: labeller for name, labeller in labellers.items() if labeller.label is not None}:
        texts = list(map(whole_text, documents))
        plain = ["\n".join(map(_plain, text.split("\n"))) for text in texts]
        for name, labeller in rules.items():
            found = map(_finder(labeller).search, plain if labeller.keywords else texts)
            votes[name] = [labeller.label if match else None for match in found]
    return with_votes(documents, votes)


@dataclass(frozen=True)
class Tally:
    """One labeller's votes: all of them; where another labeller votes too, or votes otherwise; on gold, and right."""

    documents: int
    """Those that it could have voted on. For a crowd, that times its size."""
    votes: int
    overlaps: int
    conflicts: int
    judged: int
    right: int


def tallies(documents: Sequence[Document], declared: Iterable[str], name_crowd: bool) -> dict[str, Tally]:
    """Labellers that are not declared are a crowd, whose members are summed unless `name_crowd`."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter, {name: Counter() for name in declared})
    named, crowd = set(counts), set()
    for document in documents:
        overlap, conflict = len(document.votes) > 1, len(set(document.votes.values())) > 1
        for name, vote in document.votes.items():
            if not (name_crowd or name in named):
                crowd.add(name)
                name = CROWD
            judged = document.label is not None
            counts[name].update(
                votes=1, overlaps=overlap, conflicts=conflict, judged=judged, right=vote == document.label
            )
    kinds = "votes", "overlaps", "conflicts", "judged", "right"
    return {
        name: Tally(
            len(documents) * (len(crowd) if name == CROWD and crowd else 1), *(int(own[kind]) for kind in kinds)
        )
        for name, own in counts.items()
    }


def columns_of(labellers: Mapping[str, Labeller]) -> dict[str, str]:
    return {name: labeller.column for name, labeller in labellers.items() if labeller.column}
