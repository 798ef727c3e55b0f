"""From a table's rows to its documents: which rows belong together, and what they say of their document."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from bench.data.documents import Document, Segment, Vote
from bench.data.heads import Head, Place
from bench.data.tables.ids import check_ids
from bench.data.tables.join import Joined
from bench.data.tables.rows import Row
from bench.grouping import grouped

MAX_SEGMENTS = 10_000
"""In a document whose segments are coded, since they attend to each other."""
MAX_CHARACTERS = 1_000_000
Value = TypeVar("Value")


def by_document(named_rows: Iterable[tuple[str, Row]], limited: bool) -> dict[str, list[Row]]:
    """Each document's id → its rows, of which a `limited` one has at most `MAX_SEGMENTS`."""
    documents: dict[str, list[Row]] = {}
    for name, row in named_rows:
        rows = documents.setdefault(name, [])
        if rows and rows[0].file != row.file:
            raise row.error(f"this document is also in {rows[0].place}. Keep each document in one file.")
        if limited and len(rows) == MAX_SEGMENTS:
            raise row.error(f"this document has over {MAX_SEGMENTS:,} segments. Split it into several.")
        rows.append(row)
    check_ids({name: rows[0] for name, rows in documents.items()}, "document")
    return documents


def segment_of(row: Row, role: str | None = None) -> Segment:
    text = "\n".join(filter(None, (row[column] for column in row.parts("text").values()))) or row["text"]
    if len(text) + len(row["title"]) > MAX_CHARACTERS:
        raise row.error(f"the text is longer than {MAX_CHARACTERS:,} characters. Split it over several rows.")
    return Segment(text, role, title=row["title"])


def agreed(stated: Iterable[tuple[Row, Value]], what: str) -> Value | None:
    """The one value that a document's rows give. An empty one says nothing."""
    firsts: dict[Value, Row] = {}
    for row, value in stated:
        if value and firsts.setdefault(value, row) and len(firsts) > 1:
            raise row.error(f"this document has another {what} in {next(iter(firsts.values())).place}. Keep one.")
    return next(iter(firsts), None)


def by_unit(given: Iterable[tuple[Joined, Vote]], head: Head, what: str) -> dict[Place, Vote]:
    """One rater's answers. A label may stand on any or all of a document's rows, and each code on a row of its own."""
    answers: dict[Place, Vote] = {}
    for place, pairs in grouped(given, lambda pair: pair[0].place_in(head)).items():
        if head.exclusive:
            answers[place] = agreed(((joined.row, answer) for joined, answer in pairs), what) or ""
        else:
            answers[place] = frozenset[str]().union(*(answer for _, answer in pairs))
    return answers


def with_groups(documents: Sequence[Document], rows: Sequence[Sequence[Row]], column: str) -> list[Document]:
    """The documents, each with the group that its `rows` name in a column."""
    groups = [agreed(((row, row[column]) for row in its_rows), "group") for its_rows in rows]
    named = grouped((row for its_rows in rows for row in its_rows if row[column]), lambda row: row[column])
    check_ids({name: alike[0] for name, alike in named.items()}, "group", strict=True)
    # A document with no group stays apart from a group that has its id as a name. No cell starts with a space.
    return [
        replace(document, group=group or (f" {document.id}" if document.id in named else None))
        for document, group in zip(documents, groups, strict=True)
    ]
